/* Kernels for rotary position embedding. */
#ifndef TENON_CPU_KERNELS_ROPE_H
#define TENON_CPU_KERNELS_ROPE_H

#include "cpu/isa.h"

#include <stdint.h>

struct rope_kernels {
    /* The cosines of `position` times each frequency, and after them the sines. */
    void (*angles)(float *table, double position, const double *frequencies, int64_t pairs);
    /* Rotates one row by such a table, by whether its pairs are interleaved. `y` may be `x`. */
    void (*rotate[2])(float *y, const float *x, const float *table, int64_t pairs);
};

DECLARE_KERNELS(struct rope_kernels, rope_kernels)

#endif
