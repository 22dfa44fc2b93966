/* The element-wise steps of attention. */
#include "cpu/kernels/attention.h"

#include "backend/maths.h"
#include "base/arithmetic.h"
#include "cpu/kernels/vector.h"

enum { WIDTH = LANES(float) };

/*
 * exp(x) for an x that is not positive, in two thirds of the steps of decay_f32. Beside a largest weight of
 * 1, one below the normal floats may as well be 0, and an error of 3e-7 is below that of the scores.
 */
static ALWAYS_INLINE f32_vector weight_of(f32_vector x) {
    const f32_vector rounder = f32_splat(WHOLE_NUMBERS + 127);
    x = f32_greater(f32_splat(-88), x);
    f32_vector shifted = f32_muladd(x, f32_splat((float)(1 / LN_2)), rounder);
    f32_vector r = f32_muladd(shifted - rounder, f32_splat((float)-LN_2), x);
    f32_vector p = f32_splat(0.008289863F);
    p = f32_muladd(p, r, f32_splat(0.041898564F));
    p = f32_muladd(p, r, f32_splat(0.16667648F));
    p = f32_muladd(p, r, f32_splat(0.49999145F));
    p = f32_muladd(p, r, f32_splat(0.9999997F));
    return f32_muladd(p, r, f32_splat(1)) * (f32_vector)((u32_vector)shifted << 23);
}

/* The largest of `count` vectors that are `stride` floats apart, and of `start`. */
static ALWAYS_INLINE f32_vector largest_of(const float *x, int64_t stride, int64_t count, f32_vector start) {
    f32_vector largest[4] = {start, start, start, start};
    int64_t at = 0;
    for (; at + 4 <= count; at += 4) {
        UNROLL for (int64_t i = 0; i < 4; i++) largest[i] =
            f32_greater(f32_load(x + (at + i) * stride), largest[i]);
    }
    for (; at < count; at++)
        largest[0] = f32_greater(f32_load(x + at * stride), largest[0]);
    return f32_greater(f32_greater(largest[0], largest[1]), f32_greater(largest[2], largest[3]));
}

/* Makes the same vectors weights, and returns their sum. */
static ALWAYS_INLINE f32_vector weigh(float *x, int64_t stride, int64_t count, f32_vector maximum) {
    f32_vector sum = {0};
    _Pragma("GCC unroll 2") for (int64_t at = 0; at < count; at++) {
        f32_vector weight = weight_of(f32_load(x + at * stride) - maximum);
        f32_store(x + at * stride, weight);
        sum += weight;
    }
    return sum;
}

static void weigh_columns(float *scores, int64_t keys, int64_t queries, running_softmax r) {
    for (int64_t j = 0; j < queries; j += WIDTH) {
        f32_vector before = f32_load(r.maxima + j), maximum = largest_of(scores + j, queries, keys, before);
        f32_vector factor = weight_of(before - maximum);
        f32_store(r.maxima + j, maximum);
        f32_store(r.sums + j, f32_load(r.sums + j) * factor + weigh(scores + j, queries, keys, maximum));
        if (!vector_has_bits((u64_vector)(before != maximum))) continue;
        for (float *value = r.values + j; value < r.values + r.value_size * queries; value += queries)
            f32_store(value, f32_load(value) * factor);
    }
}

static void hide_later(float *scores, int64_t first, int64_t keys, int64_t queries, const int32_t *last) {
    const i32_vector hidden = (i32_vector)f32_splat(-INFINITY);
    for (int64_t key = first; key < keys; key++)
        for (int64_t j = 0; j < queries; j += WIDTH) {
            int32_t *at = (int32_t *)scores + key * queries + j;
            i32_vector later = i32_load(last + j) < (int32_t)key;
            i32_store(at, (hidden & later) | (i32_load(at) & ~later));
        }
}

static void scale_columns(float *x, int64_t rows, int64_t queries, const float *factors) {
    for (int64_t at = 0; at < rows * queries; at += queries)
        for (int64_t j = 0; j < queries; j += WIDTH)
            f32_store(x + at + j, f32_load(x + at + j) * f32_load(factors + j));
}

static void scale(float *x, int64_t count, float factor) {
    VECTORISE for (int64_t i = 0; i < count; i++) x[i] *= factor;
}

static void weigh_row(float *scores, int64_t keys, running_softmax r) {
    int64_t vectors = divide_up(keys, WIDTH);
    for (int64_t i = keys; i < vectors * WIDTH; i++)
        scores[i] = -INFINITY;
    f32_vector largest = largest_of(scores, WIDTH, vectors, f32_splat(*r.maxima));
    float maximum = largest[0];
    UNROLL for (int i = 1; i < WIDTH; i++) maximum = largest[i] > maximum ? largest[i] : maximum;
    float factor = weight_of(f32_splat(*r.maxima - maximum))[0];
    *r.maxima = maximum;
    *r.sums = *r.sums * factor + f32_total(weigh(scores, WIDTH, vectors, f32_splat(maximum)));
    scale(r.values, r.value_size, factor);
}

static void mask(float *scores, const float *mask, int64_t count, bool was_bool) {
    if (was_bool) {
        VECTORISE for (int64_t i = 0; i < count; i++) {
            float score = scores[i];
            scores[i] = mask[i] != 0 ? score : -INFINITY;
        }
    } else {
        VECTORISE for (int64_t i = 0; i < count; i++) scores[i] += mask[i];
    }
}

static void differentiate(float *scores, float *gradients, int64_t keys, int64_t queries, const float *maxima,
                          const float *factors, const float *centres) {
    for (int64_t j = 0; j < queries; j += WIDTH) {
        f32_vector maximum = f32_load(maxima + j), factor = f32_load(factors + j),
                   centre = f32_load(centres + j);
        for (int64_t at = j; at < keys * queries; at += queries) {
            f32_vector weight = weight_of(f32_load(scores + at) - maximum) * factor;
            f32_store(scores + at, weight);
            f32_store(gradients + at, weight * (f32_load(gradients + at) - centre));
        }
    }
}

const struct attention_kernels KERNEL_TABLE(attention_kernels) = {
    weigh_columns, hide_later, scale_columns, weigh_row, scale, mask, differentiate};
