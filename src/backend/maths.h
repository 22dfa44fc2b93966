/* The scalar functions that formulas.def calls. Plain enough to vectorise, and to be CUDA text. */
#ifndef TENON_BACKEND_MATHS_H
#define TENON_BACKEND_MATHS_H

#ifndef __CUDACC_RTC__
#include "tensor/convert.h"
#endif

#define LN_2 0.69314718055994530942
#define LN_10 2.30258509299404568402
#define ROOT_HALF 0.70710678118654752440
#define TWO_OVER_ROOT_PI 1.12837916709551257390
#define ONE_OVER_ROOT_TWO_PI 0.39894228040143267794

static inline uint64_t integer_power(uint64_t base, uint64_t exponent) {
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) power *= base;
    return power;
}

static inline double floored_remainder(double a, double b) {
    double rest = fmod(a, b);
    if (rest == 0) return copysign(0.0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Agrees with floored_remainder, where floor(a / b) could round up to the next whole number. */
static inline double floored_quotient(double a, double b) {
    if (!(fabs(a) < INFINITY && fabs(b) < INFINITY) || a == 0 || b == 0) return floor(a / b);
    double rest = fmod(a, b);
    double quotient = rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    return quotient == 0 ? 0 : quotient;
}

/* The neighbour of a 16-bit float of either layout. */
static inline uint16_t next_half(uint16_t bits, int upward) {
    if (!(bits & 0x7fff)) return upward ? 1 : 0x8001;
    return (uint16_t)((bits < 0x8000) == upward ? bits + 1 : bits - 1);
}

static inline double exp_f64(double x) {
    return exp(x);
}

static inline double log_f64(double x) {
    return log(x);
}

static inline double tanh_f64(double x) {
    return tanh(x);
}

static inline double erf_f64(double x) {
    return erf(x);
}

static inline double sigmoid_f64(double x) {
    double e = exp(-fabs(x));
    return (x < 0 ? e : 1) / (1 + e);
}

static inline double normal_cdf_f64(double x) {
    return erfc(-x * ROOT_HALF) / 2;
}

static inline float exp_f32(float x) {
    return expf(x);
}

static inline float log_f32(float x) {
    return logf(x);
}

static inline float tanh_f32(float x) {
    return tanhf(x);
}

static inline float erf_f32(float x) {
    return erff(x);
}

static inline float sigmoid_f32(float x) {
    return (float)sigmoid_f64(x);
}

static inline float normal_cdf_f32(float x) {
    return (float)normal_cdf_f64(x);
}

#endif
