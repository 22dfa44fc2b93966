/*
 * Products of dense tensors. Operands are integers or floats of any layout, and meet in the dtype that
 * tn_result_type gives. Integers wrap, and 16-bit floats are added up in f32 and rounded once.
 */
#ifndef TENON_PRODUCTS_H
#define TENON_PRODUCTS_H

#include <tenon/tensor.h>

/**
 * [..., m, k] times [..., k, n] gives [..., m, n]; the leading axes broadcast. A vector stands for one row as
 * `a` and for one column as `b`, and the result lacks that axis. Rank 0 is an error.
 */
TN_API tn_tensor *tn_matmul(tn_scope *s, tn_tensor *a, tn_tensor *b);

/**
 * Sums products over the axes `a_axes` of `a`, paired in order with `b_axes` of `b`, which have the same
 * sizes. The result has the other axes of `a`, and then those of `b`. With no axes it is the outer product.
 */
TN_API tn_tensor *tn_tensordot(tn_scope *s, tn_tensor *a, tn_tensor *b, tn_ints a_axes, tn_ints b_axes);

/**
 * The dot products of the vectors along `axis`, which each operand counts among its own axes; so a negative
 * one suits operands of different ranks. That axis has one size in both, and the others broadcast.
 */
TN_API tn_tensor *tn_vecdot(tn_scope *s, tn_tensor *a, tn_tensor *b, int axis);

#endif
