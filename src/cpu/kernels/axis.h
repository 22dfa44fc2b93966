/* Kernels for running results and for softmax. */
#ifndef TENON_CPU_KERNELS_AXIS_H
#define TENON_CPU_KERNELS_AXIS_H

#include "backend/program.h"
#include "cpu/isa.h"

enum { SCAN_WIDTH = 512 };

/*
 * Scans `width` neighbouring slices, at most SCAN_WIDTH, whose elements are `stride` elements apart. With
 * `initial`, each slice of `out` is one longer, and starts with the identity.
 */
typedef void scan_kernel(void *out, const void *x, int64_t length, int64_t stride, int64_t width,
                         bool initial);

/* Each works on contiguous rows, with one of `maxima` (of their dtype) and of `sums` for each row. */
typedef struct {
    /* out = exp(x - maximum) */
    void (*exponentiate)(void *out, const void *x, const void *maxima, int64_t rows, int64_t columns);
    /* out /= sum */
    void (*scale)(void *out, const double *sums, int64_t rows, int64_t columns);
    /* out = x - maximum - log(sum) */
    void (*shift)(void *out, const void *x, const void *maxima, const double *sums, int64_t rows,
                  int64_t columns);
} softmax_steps;

struct axis_kernels {
    scan_kernel *scans[REDUCTION_COUNT][DTYPE_END];
    softmax_steps softmax[DTYPE_END];
};

DECLARE_KERNELS(struct axis_kernels, axis_kernels)

#endif
