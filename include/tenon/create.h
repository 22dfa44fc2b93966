/* Making tensors that follow a pattern. */
#ifndef TENON_CREATE_H
#define TENON_CREATE_H

#include <tenon/tensor.h>

/** As tn_empty, tn_zeros, tn_ones and tn_full, with the dtype, shape and device of `x`. */
TN_API tn_tensor *tn_empty_like(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_zeros_like(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_ones_like(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_full_like(tn_scope *s, tn_tensor *x, tn_tensor *value);

/**
 * The integers from `start` up or down to `stop`, which is left out, by a `step` that is not 0. An integer
 * `dtype` must hold them all.
 */
TN_API tn_tensor *tn_arange(tn_scope *s, tn_dtype dtype, int64_t start, int64_t stop, int64_t step);

/** The ceil((stop - start) / step) numbers start + i * step, computed in f64 and cast to `dtype`. */
TN_API tn_tensor *tn_arange_float(tn_scope *s, tn_dtype dtype, double start, double stop, double step);

/**
 * `count` evenly spaced numbers from `start`. With `endpoint` the last is `stop`; without, the next would be.
 */
TN_API tn_tensor *tn_linspace(tn_scope *s, tn_dtype dtype, double start, double stop, int64_t count,
                              bool endpoint);

/** A matrix with ones on one diagonal. The main one is 0, and those above it are positive. */
TN_API tn_tensor *tn_eye(tn_scope *s, tn_dtype dtype, int64_t rows, int64_t columns, int64_t diagonal);

/** A copy of the matrices on the last two axes, with zeros above (tril) or below (triu) that diagonal. */
TN_API tn_tensor *tn_tril(tn_scope *s, tn_tensor *x, int64_t diagonal);
TN_API tn_tensor *tn_triu(tn_scope *s, tn_tensor *x, int64_t diagonal);

/**
 * Adds to the integers `labels` a last axis of size `classes`, with a one at each label. A label that is
 * negative, or not below `classes`, is TN_ERR_INDEX.
 */
TN_API tn_tensor *tn_one_hot(tn_scope *s, tn_dtype dtype, tn_tensor *labels, int64_t classes);

#endif
