/* The softmax of attention, taken a block of keys at a time with a running maximum. */
#ifndef TENON_CPU_KERNELS_ATTENTION_H
#define TENON_CPU_KERNELS_ATTENTION_H

#include "cpu/isa.h"

#include <stdint.h>

/* What some queries have gathered from the keys so far. A maximum starts as -FLT_MAX, and the rest as 0. */
typedef struct {
    float *maxima, *sums;
    float *values; /* weighted by exp(score - maximum) */
    int64_t value_size;
} running_softmax;

struct attention_kernels {
    /*
     * Turns scores into exp(score - maximum), and brings what was gathered before to the new maximum. The
     * scores and the values have a column for each of `queries`, which are whole vectors.
     */
    void (*weigh_columns)(float *scores, int64_t keys, int64_t queries, running_softmax r);
    /* Hides, in that layout, the scores of keys from `first` on that come after each query's last. */
    void (*hide_later)(float *scores, int64_t first, int64_t keys, int64_t queries, const int32_t *last);
    /* Multiplies each column by its factor. */
    void (*scale_columns)(float *x, int64_t rows, int64_t queries, const float *factors);
    /* As weigh_columns, for the row of one query, which has room to fill its last vector. */
    void (*weigh_row)(float *scores, int64_t keys, running_softmax r);
    void (*scale)(float *x, int64_t count, float factor);
    /* Adds a mask to the scores; or, if it was bool and is now ones and zeros, hides those at its zeros. */
    void (*mask)(float *scores, const float *mask, int64_t count, bool was_bool);
    /*
     * Turns scores into weights, by each query's maximum and factor, and the gradient at those into the
     * gradient at the scores. `centres` are the sums of weight times gradient. Laid out as for weigh_columns.
     */
    void (*differentiate)(float *scores, float *gradients, int64_t keys, int64_t queries, const float *maxima,
                          const float *factors, const float *centres);
};

DECLARE_KERNELS(struct attention_kernels, attention_kernels)

#endif
