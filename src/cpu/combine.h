/* The step of each kind of reduction, for stamping out kernels. */
#ifndef TENON_CPU_COMBINE_H
#define TENON_CPU_COMBINE_H

#include "cpu/prefetch.h"
#include "tensor/convert.h"

#define SUM(a, b) ((a) + (b))
#define PRODUCT(a, b) ((a) * (b))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* MIN and MAX give `b` if either is NaN. A NaN in `a` is put back by its bits: given a second choice, GCC
 * branches. */
#define KEEPS_NAN(T, bits, nan)                                                                  \
    static ALWAYS_INLINE T keep_nan_##T(T a, T result) {                                         \
        return f##bits##_of_bits(bits_of_f##bits(result) | (-(uint##bits##_t)(a != a) & (nan))); \
    }
KEEPS_NAN(float, 32, 0x7fc00000)
KEEPS_NAN(double, 64, 0x7ff8000000000000)
#define KEEP_NAN(a, result) _Generic(a, float : keep_nan_float, double : keep_nan_double)(a, result)
#define MIN_OR_NAN(a, b) KEEP_NAN(a, MIN(a, b))
#define MAX_OR_NAN(a, b) KEEP_NAN(a, MAX(a, b))

#endif
