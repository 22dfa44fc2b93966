/*
 * Reductions over some axes, or over all with TN_ALL_AXES. Floats accumulate in f64, though short blocks of
 * bf16 are first summed in f32. A result overflows or underflows only if the answer does.
 */
#ifndef TENON_REDUCE_H
#define TENON_REDUCE_H

#include <tenon/tensor.h>

/** Whether reduced axes are dropped, or kept with size 1 as by NumPy's `keepdims`. */
typedef enum tn_axes_mode { TN_DROP_AXES = 0, TN_KEEP_AXES = 1 } tn_axes_mode;

/**
 * Sum and product. Floats keep their dtype, unsigned integers give u64, and the rest i64. For no elements
 * they are 0 and 1.
 */
TN_API tn_tensor *tn_sum(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode);
TN_API tn_tensor *tn_prod(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode);

/**
 * The smallest or largest element, or NaN if there is one. An empty axis is an error. Ties share the
 * gradient.
 */
TN_API tn_tensor *tn_min(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode);
TN_API tn_tensor *tn_max(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode);

/** The mean. Integers and bool give f32. For no elements it is NaN. */
TN_API tn_tensor *tn_mean(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode);

/**
 * Variance and standard deviation, in the dtype of tn_mean. The divisor is the count minus `correction`: 0
 * for a population, 1 for a sample. The result is NaN unless the divisor is positive.
 */
TN_API tn_tensor *tn_var(tn_scope *s, tn_tensor *x, tn_ints axes, double correction, tn_axes_mode mode);
TN_API tn_tensor *tn_std(tn_scope *s, tn_tensor *x, tn_ints axes, double correction, tn_axes_mode mode);

/** log(sum(exp(x))), without overflow. Integers and bool give f32. For no elements it is -inf. */
TN_API tn_tensor *tn_logsumexp(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode);

/** Whether all or any elements are nonzero, as bool, and how many are, as i64. */
TN_API tn_tensor *tn_all(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode);
TN_API tn_tensor *tn_any(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode);
TN_API tn_tensor *tn_count_nonzero(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode);

/**
 * Bool, and true where a == b, or both are finite and |a - b| <= atol + rtol * |b|. `a` and `b`
 * broadcast. NaN is close to nothing.
 */
TN_API tn_tensor *tn_isclose(tn_scope *s, tn_tensor *a, tn_tensor *b, double rtol, double atol);

/** Whether tn_isclose holds everywhere; false on failure. */
TN_API bool tn_allclose(tn_scope *s, tn_tensor *a, tn_tensor *b, double rtol, double atol);

#endif
