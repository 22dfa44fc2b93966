/*
 * The gradients in formulas.def that need care: a factor can leave the range, or lose its digits, though the
 * gradient does not. They are worked out in wide numbers. Plain enough to vectorise, and to be CUDA text.
 */
#ifndef TENON_BACKEND_SLOPES_H
#define TENON_BACKEND_SLOPES_H

#include "backend/maths.h"

/* The number `fraction` * 2^exponent. Zero, infinity and NaN are in the fraction. */
typedef struct {
    float fraction;
    int32_t exponent;
} wide_f32;

typedef struct {
    double fraction;
    int32_t exponent;
} wide_f64;

static ALWAYS_INLINE int32_t within(int32_t n, int32_t limit) {
    n = n < limit ? n : limit;
    return n > -limit ? n : -limit;
}

static ALWAYS_INLINE int32_t stored_exponent_f32(float x) {
    return (int32_t)(bits_of_f32(x) >> 23 & 0xff) - 127;
}

static ALWAYS_INLINE int32_t stored_exponent_f64(double x) {
    return (int32_t)(bits_of_f64(x) >> 52 & 0x7ff) - 1023;
}

static ALWAYS_INLINE float power_of_two_f32(int32_t n) {
    return f32_of_bits((uint32_t)(n + 127) << 23);
}

static ALWAYS_INLINE double power_of_two_f64(int32_t n) {
    return f64_of_bits((uint64_t)(uint32_t)(n + 1023) << 52);
}

/* What a * a loses in rounding. */
static ALWAYS_INLINE float square_error_f32(float a) {
    return exact_multiply_add(a, a, -(a * a));
}

static ALWAYS_INLINE double square_error_f64(double a) {
    return fma(a, a, -(a * a));
}

/* exp(high + low). Past the limit, no float could bring the result back into range. */
static ALWAYS_INLINE wide_f32 wide_exp_f32(float high, float low) {
    const float limit = 250;
    scaled_f32 e = exp_scaled(copysignf(at_most(fabsf(high), limit), high), fabsf(high) < limit ? low : 0);
    wide_f32 result = {e.fraction, ((int32_t)(e.exponent << 16) >> 16) - 254};
    return result;
}

/* Taylor's series, since a call to libm would keep the loop scalar. */
static ALWAYS_INLINE wide_f64 wide_exp_f64(double high, double low) {
    const double limit = 1600, ln_2_high = 0.6931471803691238, ln_2_low = 1.9082149292705877e-10;
    const double rounder = 6755399441055744.0; /* as WHOLE_NUMBERS is for f32 */
    double x = copysign(limit < fabs(high) ? limit : fabs(high), high);
    double shifted = x * (1 / LN_2) + rounder, n = shifted - rounder;
    double r = x - n * ln_2_high + ((fabs(high) < limit ? low : 0) - n * ln_2_low), square = r * r;
    double even = 1.0 / 3628800 + square * (1.0 / 479001600),
           odd = 1.0 / 39916800 + square * (1.0 / 6227020800);
    even = 1.0 / 2 + square * (1.0 / 24 + square * (1.0 / 720 + square * (1.0 / 40320 + square * even)));
    odd = 1.0 / 6 + square * (1.0 / 120 + square * (1.0 / 5040 + square * (1.0 / 362880 + square * odd)));
    wide_f64 result = {1 + (r + square * (even + r * odd)),
                       (int32_t)((uint32_t)bits_of_f64(shifted) << 16) >> 16};
    return result;
}

/* The normal distribution's tail beyond `a`, over exp(-a^2 / 2). */
static ALWAYS_INLINE float tail_ratio_f32(float a) {
    return 1 / tail_divisor(a);
}

static inline double tail_ratio_f64(double a) {
    if (a > FAR_TAIL) return far_tail_series(a) * ONE_OVER_ROOT_TWO_PI / a;
    double ratio = normal_cdf_f64(-a) * exp(a * a / 2);
    return ratio + ratio * square_error_f64(a) / 2;
}

#define T float
#define OWN(function) function##_f32
#define LIBM(function) function##f
#define MOST_EXPONENT 126
#include "backend/slopes.inc"

#define T double
#define OWN(function) function##_f64
#define LIBM(function) function
#define MOST_EXPONENT 1022
#include "backend/slopes.inc"

/* The rest call libm an element at a time, so f64 serves f32 as well. */

static inline int is_finite_and_not_zero(double x) {
    return x != 0 && fabs(x) < (double)INFINITY;
}

static inline wide_f64 wide_power(double a, double b) {
    double y = pow(a, b);
    int32_t exponent = stored_exponent_f64(y);
    if (within(exponent, 1022) == exponent || y != y) return widen_f64(y);
    wide_f64 root = widen_f64(pow(fabs(a), b / 4)), square = times_f64(root, root);
    square = times_f64(square, square);
    square.fraction = copysign(square.fraction, y);
    return square;
}

/* Not by way of a^(b - 1), which would magnify the rounding of b - 1. */
static inline double base_slope(double dy, double a, double b) {
    if (b == 0) return 0;
    if (!is_finite_and_not_zero(a) || !is_finite_and_not_zero(b)) return dy * (b * pow(a, b - 1));
    return apply_f64(dy, times_f64(over_f64(wide_power(a, b), widen_f64(a)), widen_f64(b)));
}

static inline double exponent_slope(double dy, double a, double b) {
    return a == 0 && b >= 0 ? 0 : apply_f64(dy, times_f64(wide_power(a, b), widen_f64(log(a))));
}

static inline double divisor_slope(double dy, double a, double b) {
    double quotient = floored_quotient(a, b);
    return fabs(quotient) < (double)INFINITY ? -dy * quotient : ratio_f64(-dy, a, b, 1);
}

#endif
