/* Kernels that fold a block of elements into running results. */
#ifndef TENON_CPU_KERNELS_FOLD_H
#define TENON_CPU_KERNELS_FOLD_H

#include "backend/program.h"
#include "cpu/isa.h"

/* The rows of `x` are contiguous, and `row_stride` bytes apart. The results are of reduction_dtype. */
typedef void fold_kernel(void *results, const void *x, int64_t row_stride, int64_t rows, int64_t columns);

typedef struct {
    fold_kernel *across; /* a result for each row */
    fold_kernel *down;   /* a result for each column */
} fold_pair;

struct fold_kernels {
    fold_pair folds[REDUCTION_COUNT]
                   [DTYPE_END]; /* by the dtype of `x`; of the 16-bit floats, only the sum of bf16 */
};

DECLARE_KERNELS(struct fold_kernels, fold_kernels)

#endif
