/*
 * Views: other ways to look at the same elements. A write through a view shows in all that share its storage.
 * Making one reads no element.
 */
#ifndef TENON_VIEW_H
#define TENON_VIEW_H

#include <tenon/tensor.h>

/**
 * The same elements in row-major order under another shape, of which one size may be -1. Copies only if no
 * strides can express it.
 */
TN_API tn_tensor *tn_reshape(tn_scope *s, tn_tensor *x, tn_ints shape);

/** Axis `i` of the result is axis `axes[i]` of `x`. */
TN_API tn_tensor *tn_permute_dims(tn_scope *s, tn_tensor *x, tn_ints axes);

/** Swaps the last two axes. */
TN_API tn_tensor *tn_matrix_transpose(tn_scope *s, tn_tensor *x);

/** Moves each axis in `source` to its position in `destination`; the others keep their order. */
TN_API tn_tensor *tn_moveaxis(tn_scope *s, tn_tensor *x, tn_ints source, tn_ints destination);

/** Adds axes of size 1, at the positions that `axes` names in the result. */
TN_API tn_tensor *tn_expand_dims(tn_scope *s, tn_tensor *x, tn_ints axes);

/** Removes the named axes, which must have size 1; with TN_ALL_AXES, every axis of size 1. */
TN_API tn_tensor *tn_squeeze(tn_scope *s, tn_tensor *x, tn_ints axes);

/** Reverses the named axes, or all with TN_ALL_AXES. */
TN_API tn_tensor *tn_flip(tn_scope *s, tn_tensor *x, tn_ints axes);

/** As a slice's `stop`: go on to the end, in the direction of the step. */
#define TN_END INT64_MAX

/** Python's `start:stop:step` along one axis: negative indices count from the end, and both are clamped. */
TN_API tn_tensor *tn_slice(tn_scope *s, tn_tensor *x, int axis, int64_t start, int64_t stop, int64_t step);

/** The slice at `index` along one axis, counted from the end if negative. The result lacks that axis. */
TN_API tn_tensor *tn_select(tn_scope *s, tn_tensor *x, int axis, int64_t index);

/** Repeats `x` to fill `shape`, using no memory. A result that repeats anything is read-only. */
TN_API tn_tensor *tn_broadcast_to(tn_scope *s, tn_tensor *x, tn_ints shape);

#endif
