/* What operations along one axis share: bringing it to the end and back, padding it, and running results. */
#ifndef TENON_OPS_AXIS_H
#define TENON_OPS_AXIS_H

#include "backend/axis.h"
#include "ops/call.h"

#include <tenon/grad.h>
#include <tenon/view.h>

/* An unrecorded, packed form of `x` in `dtype`, with `axis` last. NULL on failure. */
static inline tn_tensor *axis_to_rows(tn_scope *s, tn_tensor *x, int axis, tn_dtype dtype) {
    if (tn_is_recorded(x)) x = tn_detach(s, x);
    return op_contiguous(s, axis == tn_rank(x) - 1 ? x : tn_moveaxis(s, x, TN_AXES(axis), TN_AXES(-1)),
                         dtype);
}

/* A packed form of `rows` in `dtype`, with its last axis at `axis`. */
static inline tn_tensor *axis_from_rows(tn_scope *s, tn_tensor *rows, int axis, tn_dtype dtype) {
    bool in_place = axis == tn_rank(rows) - 1;
    return op_contiguous(s, in_place ? rows : tn_moveaxis(s, rows, TN_AXES(-1), TN_AXES(axis)), dtype);
}

/* tn_pad along one axis that has been resolved; `x` itself if both widths are 0. */
tn_tensor *axis_pad(tn_scope *s, tn_tensor *x, int axis, int64_t before, int64_t after, double value);

/* The indices of the first `k` elements in `order`, along an axis that has been resolved. */
tn_tensor *axis_first_indices(tn_scope *s, tn_tensor *x, int axis, int64_t k, sort_order order);

/* The `count` elements from place `first` of a stable sort along such an axis, with their gradient. */
tn_tensor *axis_sorted(tn_scope *s, tn_tensor *x, int axis, int64_t first, int64_t count, bool descending);

typedef struct {
    int axis;
    bool include_initial;
} scan_settings;

/* Running sums or products, unrecorded and as the back end gives them. Those of 16-bit floats are f64. */
tn_tensor *axis_scan(tn_scope *s, tn_tensor *x, scan_settings scan, reduction kind);

/* Each element's sum with all that follow it. */
tn_tensor *axis_sum_from_end(tn_scope *s, tn_tensor *x, int axis);

#endif
