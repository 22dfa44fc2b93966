/* Joining, splitting, repeating and padding. Results are new tensors, except where they are called views. */
#ifndef TENON_ARRANGE_H
#define TENON_ARRANGE_H

#include <tenon/list.h>

/**
 * Joins one or more tensors along an axis, the only one on which their shapes may differ. They are promoted.
 */
TN_API tn_tensor *tn_concat(tn_scope *s, tn_tensors parts, int axis);

/**
 * Joins one or more tensors of one shape along a new axis, which is `axis` of the result. They are promoted.
 */
TN_API tn_tensor *tn_stack(tn_scope *s, tn_tensors parts, int axis);

/** A view of each slice along `axis`, without that axis. */
TN_API tn_list *tn_unstack(tn_scope *s, tn_tensor *x, int axis);

/** Views of `sections` equal parts along `axis`, whose length must be a multiple of that. */
TN_API tn_list *tn_split(tn_scope *s, tn_tensor *x, int64_t sections, int axis);

/** Views of the parts before, between and after `indices` along `axis`, each cut as by tn_slice. */
TN_API tn_list *tn_split_at(tn_scope *s, tn_tensor *x, tn_ints indices, int axis);

/**
 * Repeats each slice along `axis`. `repeats` is one integer for all slices, or a vector with one for each.
 */
TN_API tn_tensor *tn_repeat(tn_scope *s, tn_tensor *x, tn_tensor *repeats, int axis);

/** Repeats the whole of `x` along each axis. The shape and `repeats` line up at the end, padded with ones. */
TN_API tn_tensor *tn_tile(tn_scope *s, tn_tensor *x, tn_ints repeats);

/**
 * Moves elements toward the end of each of `axes`, and those that fall off to the start. `shifts` has one
 * number for all the axes or one for each. With TN_ALL_AXES, one shift moves them along row-major order.
 */
TN_API tn_tensor *tn_roll(tn_scope *s, tn_tensor *x, tn_ints shifts, tn_ints axes);

/**
 * Surrounds `x` with the rank-0 `value`, cast as by tn_astype. `before` and `after` give the widths, one for
 * each axis and none negative.
 */
TN_API tn_tensor *tn_pad(tn_scope *s, tn_tensor *x, tn_ints before, tn_ints after, tn_tensor *value);

/** How to pad, shown for the elements 1 2 3. */
typedef enum tn_pad_mode {
    TN_PAD_REFLECT = 0, /**< 3 2 1 2 3 2 1 */
    TN_PAD_EDGE = 1,    /**< 1 1 1 2 3 3 3 */
    TN_PAD_WRAP = 2     /**< 2 3 1 2 3 1 2 */
} tn_pad_mode;

/**
 * As tn_pad, using elements of `x` itself. A width may exceed its axis, but an empty axis cannot be padded.
 */
TN_API tn_tensor *tn_pad_with(tn_scope *s, tn_tensor *x, tn_ints before, tn_ints after, tn_pad_mode mode);

/**
 * The shape that all `count` shapes broadcast to. Writes it to `sizes`, and returns its rank; 0 on failure.
 */
TN_API int tn_broadcast_shapes(tn_scope *s, const tn_ints *shapes, size_t count, int64_t sizes[TN_MAX_RANK]);

/** A view of each tensor, in the shape that all broadcast to. */
TN_API tn_list *tn_broadcast_arrays(tn_scope *s, tn_tensors tensors);

/** Whether the first two vectors of a grid run along its columns and rows, or along its rows and columns. */
typedef enum tn_grid_order { TN_GRID_XY = 0, TN_GRID_IJ = 1 } tn_grid_order;

/** A view of each vector, repeated over a grid that has an axis for each. */
TN_API tn_list *tn_meshgrid(tn_scope *s, tn_tensors vectors, tn_grid_order order);

#endif
