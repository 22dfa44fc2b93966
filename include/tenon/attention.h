/* Scaled dot-product attention. */
#ifndef TENON_ATTENTION_H
#define TENON_ATTENTION_H

#include <tenon/tensor.h>

/** For tn_attention. */
typedef struct tn_attention_options {
    size_t size;
    /** Broadcasts to [..., heads, queries, keys]. A bool is true where a key is visible; a float is added. */
    tn_tensor *mask;
    double scale; /**< What the dot products are multiplied by; by default 1 / sqrt(size). */
    /** A query sees no later key. The last query lines up with the last key, as it does with a cache. */
    bool causal;
    uint8_t reserved[7];
} tn_attention_options;

/**
 * softmax(q k^T * scale + mask) v, in memory that is linear in the lengths, as is its gradient. `q` is
 * [..., heads, queries, size], `k` is [..., key heads, keys, size] and `v` is
 * [..., key heads, keys, value size]. The leading axes broadcast, and matrices stand for one head. With fewer
 * key heads, each serves a group of consecutive query heads. A query that sees no key gives zeros.
 *
 * Operands are floats of any layout, such as views of a cache, and are read in place. The result is
 * [..., heads, queries, value size], of the dtype that the three promote to.
 */
TN_API tn_tensor *tn_attention(tn_scope *s, tn_tensor *q, tn_tensor *k, tn_tensor *v,
                               const tn_attention_options *options);

#endif
