/* What the products of dense tensors share. */
#ifndef TENON_OPS_MATMUL_H
#define TENON_OPS_MATMUL_H

#include "ops/fusion.h"

/* The axes before an operand's matrices. */
static inline tn_ints matmul_batch(const tn_tensor *t) {
    return (tn_ints){t->shape, (size_t)larger(t->rank - 2, 0)};
}

/* Counts axes back from the last, which is 1. One that `t` lacks has size 1. */
static inline int64_t size_back(const tn_tensor *t, int back) {
    return back <= t->rank ? t->shape[t->rank - back] : 1;
}

/* The shape of the product. Fails if there is none. */
shape_buffer matmul_shape(tn_scope *s, const tn_tensor *a, const tn_tensor *b);

/* The dtype that two operands promote to. Fails and returns 0 unless it is one of numbers. */
tn_dtype matmul_promote(tn_scope *s, tn_tensor *a, tn_tensor *b);

/* The dtype that a product of `dtype` is summed in. The low bits of narrow integers come out the same. */
static inline tn_dtype matmul_sum_dtype(tn_dtype dtype) {
    return dtype_size(dtype) >= 4 ? dtype : dtype_is_float(dtype) ? TN_F32 : TN_I32;
}

/* tn_matrix_transpose, for an encoded matrix too. Only a product may be given that view. */
tn_tensor *matmul_transposed(tn_scope *s, tn_tensor *t);

/* The unrecorded product of operands that have been checked, with its sums cast to `dtype`. */
tn_tensor *matmul_as(tn_scope *s, tn_tensor *a, tn_tensor *b, tn_dtype dtype);

/* An input of a fusion that stands for the sums of a product. It has their dtype and shape, but no elements.
 */
tn_tensor *matmul_placeholder(tn_scope *s, tn_tensor *a, tn_tensor *b);

/*
 * fusion_map for a fusion of the product's shape that has its placeholder as an input. Where the back end
 * can, it runs as the product's epilogue. No gradient goes through the product.
 */
tn_tensor *matmul_map(fusion *f, term x, tn_tensor *a, tn_tensor *b);

#endif
