/*
 * Picking elements by index. Indices are of any integer dtype, count from the end if negative, and are all
 * checked before anything is read or written.
 */
#ifndef TENON_INDEX_H
#define TENON_INDEX_H

#include <tenon/list.h>

/** The slices of `x` at `indices` along `axis`. The axes of `indices`, of any rank, stand where it did. */
TN_API tn_tensor *tn_take(tn_scope *s, tn_tensor *x, tn_tensor *indices, int axis);

/** Picks within each vector along `axis`. `indices` has the rank of `x`, and the other axes broadcast. */
TN_API tn_tensor *tn_take_along_axis(tn_scope *s, tn_tensor *x, tn_tensor *indices, int axis);

/**
 * A copy of `x` with `values` added to the slices that tn_take would pick, to whose shape they broadcast. A
 * repeated index adds each time, in order. `x` and `values` are promoted, and must not both be bool.
 */
TN_API tn_tensor *tn_scatter_add(tn_scope *s, tn_tensor *x, tn_tensor *indices, tn_tensor *values, int axis);

/** Where `x`, of rank 1 or more, is not zero, in row-major order: one i64 vector for each axis. */
TN_API tn_list *tn_nonzero(tn_scope *s, tn_tensor *x);

#endif
