/* Arithmetic along an axis: cumulative sums and products, differences, softmax and unit vectors. */
#ifndef TENON_AXIS_H
#define TENON_AXIS_H

#include <tenon/reduce.h>

/**
 * Cumulative sums and products, of the dtype that tn_sum gives. Floats accumulate in f64. With
 * `include_initial` the axis is one longer, and starts with 0 or 1.
 */
TN_API tn_tensor *tn_cumulative_sum(tn_scope *s, tn_tensor *x, int axis, bool include_initial);
TN_API tn_tensor *tn_cumulative_prod(tn_scope *s, tn_tensor *x, int axis, bool include_initial);

/** x[i + 1] - x[i] along `axis`, applied `n` times, or until the axis is empty. For bool, !=. */
TN_API tn_tensor *tn_diff(tn_scope *s, tn_tensor *x, int axis, int64_t n);

/**
 * exp(x) / sum(exp(x)) along `axis`, and its logarithm, without overflow. Integers and bool give f32. An
 * element of -inf gets probability 0. A slice of nothing but -inf, or with +inf or NaN in it, is all NaN.
 */
TN_API tn_tensor *tn_softmax(tn_scope *s, tn_tensor *x, int axis);
TN_API tn_tensor *tn_log_softmax(tn_scope *s, tn_tensor *x, int axis);

/** Scales each vector along `axis` to Euclidean length 1. A zero vector stays zero. Integers give f32. */
TN_API tn_tensor *tn_normalize(tn_scope *s, tn_tensor *x, int axis);

#endif
