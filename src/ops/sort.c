/* The places of extremes, top-k and sorting. Values are gathered by index, which gives their gradient. */
#include "ops/axis.h"

#include <tenon/index.h>
#include <tenon/sort.h>

tn_tensor *axis_first_indices(tn_scope *s, tn_tensor *x, int axis, int64_t k, sort_order order) {
    tn_tensor *rows = axis_to_rows(s, x, axis, tn_dtype_of(x));
    if (!rows) return NULL;
    shape_buffer shape = shape_copy(tn_shape(rows));
    shape.values[shape.rank - 1] = k;
    tn_tensor *indices = op_allocate(s, TN_I64, shape_ints(&shape));
    const struct axis_entries *device = backend_axis(s);
    if (device && indices->count) device->argsort(s, indices, rows, order);
    return axis_from_rows(s, indices, axis, TN_I64);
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

tn_tensor *tn_argsort(tn_scope *s, tn_tensor *x, int axis, tn_direction direction) {
    op_call call;
    if (!op_begin(&call, s, "argsort", OPERANDS(x))) return NULL;
    axis = axis_resolve(s, axis, x->rank);
    if (direction != TN_ASCENDING && direction != TN_DESCENDING)
        tn_fail(s, TN_ERR_ARGUMENT, "%d is neither TN_ASCENDING nor TN_DESCENDING", (int)direction);
    sort_order order = {.descending = direction == TN_DESCENDING};
    return op_end(&call, axis_first_indices(s, x, axis, tn_dim(s, x, axis), order));
}

tn_tensor *tn_sort(tn_scope *s, tn_tensor *x, int axis, tn_direction direction) {
    op_call call;
    if (!op_begin(&call, s, "sort", OPERANDS(x))) return NULL;
    return op_end(&call, tn_take_along_axis(s, x, tn_argsort(s, x, axis, direction), axis));
}
