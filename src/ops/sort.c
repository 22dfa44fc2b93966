/* The places of extremes, top-k and sorting. Values that need a gradient are gathered by index. */
#include "ops/axis.h"

#include <tenon/index.h>
#include <tenon/sort.h>

/* The shape of `rows`, but for the length of the last axis. */
static tn_tensor *allocate_like(tn_scope *s, tn_tensor *rows, int64_t length, tn_dtype dtype) {
    if (!rows) return NULL;
    shape_buffer shape = shape_copy(tn_shape(rows));
    shape.values[shape.rank - 1] = length;
    return op_allocate(s, dtype, shape_ints(&shape));
}

tn_tensor *axis_first_indices(tn_scope *s, tn_tensor *x, int axis, int64_t k, sort_order order) {
    tn_tensor *rows = axis_to_rows(s, x, axis, tn_dtype_of(x));
    tn_tensor *indices = allocate_like(s, rows, k, TN_I64);
    const struct axis_entries *device = backend_axis(s);
    if (device && indices->count) device->argsort(s, indices, rows, order);
    return axis_from_rows(s, indices, axis, TN_I64);
}

tn_tensor *axis_sorted(tn_scope *s, tn_tensor *x, int axis, int64_t first, int64_t count, bool descending) {
    const struct axis_entries *device = backend_axis(s);
    if (!device) return NULL;
    if (!device->sort || tn_is_recorded(x)) {
        tn_tensor *indices =
            axis_first_indices(s, x, axis, first + count, (sort_order){.descending = descending});
        return tn_take_along_axis(s, x, tn_slice(s, indices, axis, first, TN_END, 1), axis);
    }
    tn_tensor *rows = axis_to_rows(s, x, axis, x->dtype);
    tn_tensor *out = allocate_like(s, rows, count, x->dtype);
    if (out && out->count) device->sort(s, out, rows, first, descending);
    return axis_from_rows(s, out, axis, x->dtype);
}

static tn_tensor *extreme_index(tn_scope *s, const char *name, tn_tensor *x, int axis, tn_axes_mode mode,
                                bool largest) {
    op_call call;
    if (!op_begin(&call, s, name, OPERANDS(x))) return NULL;
    axis = axis_resolve(s, axis, x->rank);
    if (axis < 0) return op_end(&call, NULL);
    if (x->shape[axis] == 0) tn_fail(s, TN_ERR_SHAPE, "axis %d of %s is empty", axis, LABEL(x));
    shape_buffer shape = shape_reduced(s, tn_shape(x), (axis_set)1 << axis, mode);
    tn_tensor *index =
        axis_first_indices(s, x, axis, 1, (sort_order){.descending = largest, .nan_first = true});
    return op_end(&call, tn_reshape(s, index, shape_ints(&shape)));
}

tn_tensor *tn_argmax(tn_scope *s, tn_tensor *x, int axis, tn_axes_mode mode) {
    return extreme_index(s, "argmax", x, axis, mode, true);
}

tn_tensor *tn_argmin(tn_scope *s, tn_tensor *x, int axis, tn_axes_mode mode) {
    return extreme_index(s, "argmin", x, axis, mode, false);
}

tn_list *tn_topk(tn_scope *s, tn_tensor *x, int64_t k, int axis, tn_extreme which) {
    op_call call;
    if (!op_begin(&call, s, "topk", OPERANDS(x))) return NULL;
    axis = axis_resolve(s, axis, x->rank);
    if (axis >= 0 && (k < 0 || k > x->shape[axis]))
        tn_fail(s, TN_ERR_ARGUMENT, "k is %" PRId64 ", but must be from 0 to the length of axis %d of %s", k,
                axis, LABEL(x));
    bool largest = which == TN_LARGEST;
    if (!largest && which != TN_SMALLEST)
        tn_fail(s, TN_ERR_ARGUMENT, "%d is neither TN_LARGEST nor TN_SMALLEST", (int)which);
    tn_tensor *indices =
        axis_first_indices(s, x, axis, k, (sort_order){.descending = largest, .nan_first = largest});
    tn_tensor *values = tn_take_along_axis(s, x, indices, axis);
    return op_end(&call, TN_LIST(s, {"values", values}, {"indices", indices}));
}

static bool is_descending(tn_scope *s, tn_direction direction) {
    if (direction != TN_ASCENDING && direction != TN_DESCENDING)
        tn_fail(s, TN_ERR_ARGUMENT, "%d is neither TN_ASCENDING nor TN_DESCENDING", (int)direction);
    return direction == TN_DESCENDING;
}

tn_tensor *tn_argsort(tn_scope *s, tn_tensor *x, int axis, tn_direction direction) {
    op_call call;
    if (!op_begin(&call, s, "argsort", OPERANDS(x))) return NULL;
    axis = axis_resolve(s, axis, x->rank);
    sort_order order = {.descending = is_descending(s, direction)};
    return op_end(&call, axis_first_indices(s, x, axis, tn_dim(s, x, axis), order));
}

tn_tensor *tn_sort(tn_scope *s, tn_tensor *x, int axis, tn_direction direction) {
    op_call call;
    if (!op_begin(&call, s, "sort", OPERANDS(x))) return NULL;
    axis = axis_resolve(s, axis, x->rank);
    bool descending = is_descending(s, direction);
    return op_end(&call, axis_sorted(s, x, axis, 0, tn_dim(s, x, axis), descending));
}
