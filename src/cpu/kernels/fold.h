/* Kernels that fold a block of elements into running results. */
#ifndef TENON_CPU_KERNELS_FOLD_H
#define TENON_CPU_KERNELS_FOLD_H

#include "backend/program.h"
#include "cpu/kernels/copy.h"

/* The rows of `x` are contiguous, and `row_stride` bytes apart. The results are of reduction_dtype. */
typedef void fold_kernel(void *results, const void *x, int64_t row_stride, int64_t rows, int64_t columns);

typedef struct {
    fold_kernel *across; /* a result for each row */
    fold_kernel *down;   /* a result for each column */
} fold_pair;

/* Adds the sum of a * b along each contiguous row to its f64 result. Products round as tn_multiply's do. */
typedef void dot_fold_kernel(double *results, block a, block b, int64_t rows, int64_t columns);

struct fold_kernels {
    fold_pair folds[REDUCTION_COUNT][DTYPE_END]; /* by the dtype of `x`; of the 16-bit floats, only sums, and
                                                    of f16 only across */
    dot_fold_kernel *dots[DTYPE_END];
};

DECLARE_KERNELS(struct fold_kernels, fold_kernels)

#endif
