/* Picking elements by their indices along one axis, and finding indices. */
#include "backend/indexing.h"
#include "ops/selection.h"

#include <tenon/elementwise.h>
#include <tenon/index.h>
#include <tenon/view.h>

/* Whole slices: the axes of `indices` stand where `axis` did. */
static selection slices(tn_scope *s, const tn_tensor *x, tn_tensor *indices, int axis) {
    selection picked = {0};
    axis = axis_resolve(s, axis, x->rank);
    for (int own = 0; own < x->rank; own++) {
        if (own != axis) selection_add_axis(s, &picked, x->shape[own], own);
        for (int i = 0; own == axis && i < indices->rank; i++)
            selection_add_axis(s, &picked, indices->shape[i], NO_AXIS);
    }
    selection_add_indices(s, &picked, indices, axis, x->rank - 1 - axis);
    return picked;
}

tn_tensor *selection_take(tn_scope *s, tn_tensor *x, tn_tensor *indices, int axis, bool in_range) {
    op_call call;
    if (!op_begin_any(&call, s, "take", OPERANDS(x, indices))) return NULL;
    selection picked = slices(s, x, indices, axis);
    picked.in_range = in_range;
    return op_end(&call, selection_read(s, x, &picked));
}

tn_tensor *tn_take(tn_scope *s, tn_tensor *x, tn_tensor *indices, int axis) {
    return selection_take(s, x, indices, axis, false);
}

/* Elements within each vector along `axis`: the other axes broadcast. */
static selection elements(tn_scope *s, const tn_tensor *x, tn_tensor *indices, int axis) {
    selection picked = {0};
    axis = axis_resolve(s, axis, x->rank);
    if (!op_require_rank(s, indices, "indices", x->rank, x->rank)) return picked;
    for (int own = 0; own < x->rank; own++) {
        bool walked = own != axis && x->shape[own] != 1;
        if (walked && indices->shape[own] != 1 && indices->shape[own] != x->shape[own])
            tn_fail(s, TN_ERR_SHAPE, "%s and indices %s do not broadcast on axis %d", LABEL(x),
                    LABEL(indices), own);
        selection_add_axis(s, &picked, (walked ? x : indices)->shape[own], walked ? own : NO_AXIS);
    }
    selection_add_indices(s, &picked, indices, axis, 0);
    return picked;
}

tn_tensor *tn_take_along_axis(tn_scope *s, tn_tensor *x, tn_tensor *indices, int axis) {
    op_call call;
    if (!op_begin_any(&call, s, "take_along_axis", OPERANDS(x, indices))) return NULL;
    selection picked = elements(s, x, indices, axis);
    return op_end(&call, selection_read(s, x, &picked));
}

static tn_dtype added_dtype(tn_scope *s, tn_tensor *x, tn_tensor *values) {
    tn_dtype dtype = op_promote(s, OPERANDS(x, values));
    if (dtype == TN_BOOL) tn_fail(s, TN_ERR_DTYPE, "adds integers or floats, got %s", LABEL(x));
    return dtype;
}

tn_tensor *tn_scatter_add(tn_scope *s, tn_tensor *x, tn_tensor *indices, tn_tensor *values, int axis) {
    op_call call;
    if (!op_begin_complex(&call, s, "scatter_add", OPERANDS(x, indices, values))) return NULL;
    tn_dtype dtype = added_dtype(s, x, values);
    if (x->rank > 1 && indices->rank == x->rank && values->rank == x->rank)
        tn_fail(s, TN_ERR_SHAPE,
                "x, indices and values all have rank %d, as for PyTorch's scatter_add, which is "
                "scatter_add_along_axis here; to add whole slices, give values a first axis of size 1",
                x->rank);
    selection picked = slices(s, x, indices, axis);
    return op_end(&call, selection_add(s, x, &picked, values, dtype));
}

tn_tensor *tn_scatter_add_along_axis(tn_scope *s, tn_tensor *x, tn_tensor *indices, tn_tensor *values,
                                     int axis) {
    op_call call;
    if (!op_begin_complex(&call, s, "scatter_add_along_axis", OPERANDS(x, indices, values))) return NULL;
    tn_dtype dtype = added_dtype(s, x, values);
    selection picked = elements(s, x, indices, axis);
    return op_end(&call, selection_add(s, x, &picked, values, dtype));
}

static tn_tensor *flat_places(tn_scope *s, tn_tensor *x) {
    tn_tensor *mask = op_contiguous(s, x, TN_BOOL);
    int64_t count = tn_item_int(s, tn_count_nonzero(s, mask, TN_ALL_AXES, TN_DROP_AXES));
    const struct index_entries *device = backend_indexing(s);
    tn_tensor *places = op_allocate(s, TN_I64, TN_SHAPE(count));
    if (places && count) device->nonzero(s, places, mask);
    return places;
}

tn_list *tn_nonzero(tn_scope *s, tn_tensor *x) {
    op_call call;
    if (!op_begin_complex(&call, s, "nonzero", OPERANDS(x))) return NULL;
    if (!op_require_rank(s, x, "x", 1, TN_MAX_RANK)) return op_end(&call, NULL);
    tn_list *coordinates = tn_list_new(s);
    tn_tensor *rest = flat_places(s, x);
    for (int axis = 0; axis < x->rank - 1; axis++) {
        tn_tensor *step = tn_int(s, shape_product(tn_shape(x), axis + 1, x->rank));
        tn_tensor *coordinate = tn_floor_divide(s, rest, step);
        tn_list_append(s, coordinates, NULL, coordinate);
        rest = tn_subtract(s, rest, tn_multiply(s, coordinate, step));
    }
    tn_list_append(s, coordinates, NULL, rest);
    return op_end(&call, coordinates);
}
