/* The back-end entries for attention in f32. */
#ifndef TENON_BACKEND_ATTENTION_H
#define TENON_BACKEND_ATTENTION_H

#include "backend/backend.h"

/* A kernel may count its working memory for rows this long with no fear of overflow. */
enum { ATTENTION_MOST_SIZE = 1 << 30 };

/* Operands are f32 or 16-bit floats of any layout, and the mask may also be bool or f64. No size is 0. */
typedef struct {
    const tn_tensor *q, *k, *v, *mask; /* `mask` may be NULL */
    shape_buffer batch;                /* what the axes before the heads broadcast to */
    int64_t heads, key_heads, queries, keys, size, value_size;
    double scale;
    bool causal;
} attention;

/*
 * Each tensor here is contiguous, with the whole batch. `out` is [..., heads, queries, value size].
 * `statistics` is f32 [..., heads, queries, 2]: a query's largest score, and what its weights are scaled by.
 */
struct attention_entries {
    /* `statistics` may be NULL. */
    void (*forward)(tn_scope *s, const attention *a, tn_tensor *out, tn_tensor *statistics);
    /* Writes the f32 gradients at q, k and v. Those at k and v have `key_heads` heads, and start as zeros. */
    void (*backward)(tn_scope *s, const attention *a, const tn_tensor *out, const tn_tensor *statistics,
                     const tn_tensor *dy, tn_tensor *const grads[3]);
};

#endif
