/* Rounding activations to int8, for products with quantised weights. */
#include "cpu/kernels/encoding.h"
#include "cpu/kernels/vector.h"
#include "tensor/convert.h"

enum { HALF_STEP = STEP / 2 };

/* The bits of magnitudes are in their order, with NaN above infinity. */
static ALWAYS_INLINE float largest_magnitude(const float *x) {
    int32_t largest = 0;
    _Pragma("omp simd reduction(max : largest)") for (int i = 0; i < STEP; i++) {
        int32_t bits = (int32_t)(bits_of_f32(x[i]) & INT32_MAX);
        largest = bits > largest ? bits : largest;
    }
    return f32_of_bits((uint32_t)largest);
}

static ALWAYS_INLINE int32_t half_total(const int32_t *values) {
    i32_vector total = i32_load(values);
    UNROLL for (int i = LANES(int32_t); i < HALF_STEP; i += LANES(int32_t)) total += i32_load(values + i);
    return i32_total(total);
}

static void quantise(int8_step *to, int64_t stride, const float *row, int64_t steps, int zero, int groups) {
    /* Floats around 1.5 * 2^23 have no fraction, so adding that rounds, and leaves the result in the low
     * bits. */
    const float rounder = 0x1.8p23F;
    for (int64_t step = 0; step < steps; step++, to += stride, row += STEP) {
        float largest = largest_magnitude(row);
        if (!(largest > 0 && largest < INFINITY)) {
            *to = (int8_step){.scale = largest - largest};
            continue;
        }
        int32_t values[STEP];
        /* The reciprocal of a tiny magnitude would overflow. */
        VECTORISE for (int i = 0; i < STEP; i++) values[i] =
            (int32_t)bits_of_f32(row[i] / largest * INT8_MAX + rounder) - (int32_t)bits_of_f32(rounder);
        VECTORISE for (int i = 0; i < STEP; i++) to->values[i] = (int8_t)values[i];
        int32_t first = half_total(values), second = half_total(values + HALF_STEP);
        to->scale = largest / INT8_MAX;
        to->sum = to->scale * (float)(first + second);
        to->starts[0] = -zero * (groups == 1 ? first + second : first);
        to->starts[1] = -zero * second;
    }
}

const struct activation_kernels KERNEL_TABLE(activation_kernels) = {quantise};
