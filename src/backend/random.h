/*
 * The entries that draw random numbers. Each fills a contiguous `out` that is not empty from consecutive
 * blocks of a stream, by the formulas in philox.h, so any element can be worked out by itself.
 */
#ifndef TENON_BACKEND_RANDOM_H
#define TENON_BACKEND_RANDOM_H

#include "backend/philox.h"
#include "tensor/tensor.h"

struct random_entries {
    /* Of f32 or f64. A block gives the next 16 bytes, by philox_uniform_f32 or _f64. */
    void (*uniform)(tn_scope *s, tn_tensor *out, philox_place from);

    /* The same, by philox_normal_f32 or _f64. */
    void (*normal)(tn_scope *s, tn_tensor *out, philox_place from);

    /* Of i64. A block gives one element: low + philox_below(span), which wraps. */
    void (*integer)(tn_scope *s, tn_tensor *out, philox_place from, int64_t low, uint64_t span);
};

#endif
