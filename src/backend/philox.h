/*
 * Random numbers as functions of their place in a stream. The generator is Philox-4x32-10, from Salmon,
 * Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3" (2011). Plain enough to vectorise, and
 * to be CUDA text.
 */
#ifndef TENON_BACKEND_PHILOX_H
#define TENON_BACKEND_PHILOX_H

#ifndef __CUDACC_RTC__
#include "backend/maths.h"
#endif

#define HALF_TURN 3.14159265358979323846

/* The seed is the key. The counter has the block's number in its low half, and the stream's in its high. */
typedef struct {
    uint64_t seed, stream, block;
} philox_place;

typedef struct {
    uint32_t a, b, c, d;
} philox_block;

/* The block that lies `ahead` blocks on. */
static inline philox_block philox(philox_place from, uint64_t ahead) {
    uint64_t number = from.block + ahead;
    uint32_t a = (uint32_t)number, b = (uint32_t)(number >> 32);
    uint32_t c = (uint32_t)from.stream, d = (uint32_t)(from.stream >> 32);
#ifndef __CUDACC_RTC__
#pragma GCC unroll 10
#endif
    for (uint32_t round = 0; round < 10; round++) {
        uint64_t first = (uint64_t)a * 0xD2511F53U, second = (uint64_t)c * 0xCD9E8D57U;
        a = (uint32_t)(second >> 32) ^ b ^ ((uint32_t)from.seed + round * 0x9E3779B9U);
        b = (uint32_t)second;
        c = (uint32_t)(first >> 32) ^ d ^ ((uint32_t)(from.seed >> 32) + round * 0xBB67AE85U);
        d = (uint32_t)first;
    }
    philox_block block = {a, b, c, d};
    return block;
}

/* The top half of a 128-bit product. */
static inline uint64_t product_high(uint64_t x, uint64_t y) {
    uint64_t x_low = (uint32_t)x, x_high = x >> 32, y_low = (uint32_t)y, y_high = y >> 32;
    uint64_t middle = x_high * y_low + (x_low * y_low >> 32);
    return x_high * y_high + (middle >> 32) + ((x_low * y_high + (uint32_t)middle) >> 32);
}

/* The block as a fraction, `a` first, times `span` and rounded down. The bias is under 2^-64. */
static inline uint64_t philox_below(philox_block x, uint64_t span) {
    uint64_t high = (uint64_t)x.a << 32 | x.b, low = (uint64_t)x.c << 32 | x.d;
    uint64_t fraction = high * span;
    return product_high(high, span) + (fraction + product_high(low, span) < fraction);
}

static inline float fraction_f32(uint32_t word) {
    return (float)(int32_t)(word >> 8) * 0x1p-24F;
}

static inline double fraction_f64(uint32_t high, uint32_t low) {
    return (double)(int32_t)(high >> 1) * 0x1p-31 + (double)(int32_t)((high & 1) << 21 | low >> 11) * 0x1p-53;
}

/* Four multiples of 2^-24 in [0, 1). */
static inline void philox_uniform_f32(philox_block x, float *out) {
    out[0] = fraction_f32(x.a);
    out[1] = fraction_f32(x.b);
    out[2] = fraction_f32(x.c);
    out[3] = fraction_f32(x.d);
}

/* Two multiples of 2^-53 in [0, 1). */
static inline void philox_uniform_f64(philox_block x, double *out) {
    out[0] = fraction_f64(x.a, x.b);
    out[1] = fraction_f64(x.c, x.d);
}

/* The Box-Muller transform. The angle spans half a turn, where Taylor's series do; one bit picks the half. */
static inline void normal_pair_f32(uint32_t for_radius, uint32_t for_angle, float *out) {
    float radius = sqrtf(-2 * log_f32(((float)(int32_t)(for_radius >> 1) + 0.5F) * 0x1p-31F));
    float t = (fraction_f32(for_angle) - 0.5F) * (float)HALF_TURN, u = t * t;
    float sine_tail = 1.F / 362880 - u * (1.F / 39916800.F - u * (1.F / 6227020800.F));
    float cosine_tail = 1.F / 40320 - u * (1.F / 3628800 - u * (1.F / 479001600.F));
    float sine = t * (1 - u * (1.F / 6 - u * (1.F / 120 - u * (1.F / 5040 - u * sine_tail))));
    float cosine = 1 - u * (1.F / 2 - u * (1.F / 24 - u * (1.F / 720 - u * cosine_tail)));
    out[0] = (for_angle & 1 ? -radius : radius) * cosine;
    out[1] = radius * sine;
}

/* Four standard normal numbers. */
static inline void philox_normal_f32(philox_block x, float *out) {
    normal_pair_f32(x.a, x.b, out);
    normal_pair_f32(x.c, x.d, out + 2);
}

/* Two standard normal numbers. */
static inline void philox_normal_f64(philox_block x, double *out) {
    double radius = sqrt(-2 * log(1 - fraction_f64(x.a, x.b))),
           angle = 2 * HALF_TURN * fraction_f64(x.c, x.d);
    out[0] = radius * cos(angle);
    out[1] = radius * sin(angle);
}

#endif
