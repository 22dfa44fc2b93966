/* Indexing by NumPy's rules: places, ranges and new axes make a view, and tensors then select from that. */
#include "ops/selection.h"
#include "ops/slicer.h"

#include <string.h>
#include <tenon/index.h>

/* An index, part of the way through its items. */
typedef struct {
    tn_scope *s;
    tn_tensor *view;
    int axis; /* of the view, where the next item applies */
    int count;
    tn_tensor *arrays[TN_MAX_RANK];
    int array_axes[TN_MAX_RANK];
    int arrays_at; /* how many other axes come before those of the arrays in the result */
} indexing;

static bool is_mask(const tn_index_item *item) {
    return item->kind == TN_INDEX_BY && item->tensor->dtype == TN_BOOL;
}

static bool check_item(tn_scope *s, tn_tensor *x, const tn_index_item *item, size_t number) {
    if (item->kind < TN_INDEX_AT || item->kind > TN_INDEX_BY)
        tn_fail(s, TN_ERR_ARGUMENT, "item %zu is of no known kind: %d", number, (int)item->kind);
    if (item->reserved) tn_fail(s, TN_ERR_UNSUPPORTED, "the reserved field of item %zu is not zero", number);
    if (item->kind == TN_INDEX_BY && !item->tensor)
        tn_fail(s, TN_ERR_ARGUMENT, "the tensor of item %zu is NULL", number);
    /* It is an operand like any other, which must share the device. */
    op_call call;
    if (item->kind == TN_INDEX_BY && op_begin_any(&call, s, "index", OPERANDS(x, item->tensor)))
        op_finish(&call);
    return scope_ok(s);
}

/* Checks the items, and returns the number of axes that are left to an ellipsis. */
static int unnamed_axes(tn_scope *s, tn_tensor *x, tn_index_items items) {
    int64_t named = 0, ellipses = 0;
    for (size_t i = 0; i < items.count && scope_require(s, items.values, "items"); i++) {
        const tn_index_item *item = &items.values[i];
        if (!check_item(s, x, item, i)) return 0;
        ellipses += item->kind == TN_INDEX_ELLIPSIS;
        if (item->kind != TN_INDEX_ELLIPSIS && item->kind != TN_INDEX_NEW_AXIS)
            named += is_mask(item) ? item->tensor->rank : 1;
    }
    if (ellipses > 1) tn_fail(s, TN_ERR_INDEX, "there is more than one ellipsis");
    if (named > x->rank) tn_fail(s, TN_ERR_INDEX, "too many indices: %" PRId64 " for %s", named, LABEL(x));
    return x->rank - (int)named;
}

static void add_array(indexing *ix, tn_tensor *indices) {
    if (!scope_ok(ix->s)) return;
    ix->arrays[ix->count] = indices;
    ix->array_axes[ix->count++] = ix->axis++;
}

/* Makes `count` axes of a contiguous view into one. */
static void merge_axes(indexing *ix, int count) {
    const tn_tensor *view = ix->view;
    shape_buffer shape = {0};
    for (int axis = 0; axis < view->rank; axis++) {
        if (axis > ix->axis && axis < ix->axis + count)
            shape.values[shape.rank - 1] *= view->shape[axis];
        else
            shape.values[shape.rank++] = view->shape[axis];
    }
    ix->view = tn_reshape(ix->s, ix->view, shape_ints(&shape));
}

static void add_mask(indexing *ix, tn_tensor *mask) {
    tn_scope *s = ix->s;
    tn_ints covered = {ix->view->shape + ix->axis, (size_t)mask->rank};
    for (int axis = 0; axis < mask->rank; axis++)
        if (mask->shape[axis] != 0 && mask->shape[axis] != covered.values[axis])
            tn_fail(s, TN_ERR_INDEX, "the mask %s does not match the axes %s that it indexes", LABEL(mask),
                    SHAPE_LABEL(covered));
    /* Flat places, where they will do, spare working out each coordinate. */
    bool flat = mask->rank == 0 || ix->view->contiguous;
    if (mask->rank == 0)
        ix->view = tn_expand_dims(s, ix->view, TN_AXES(ix->axis));
    else if (flat)
        merge_axes(ix, mask->rank);
    tn_list *coordinates = tn_nonzero(s, flat ? tn_reshape(s, mask, TN_SHAPE(mask->count)) : mask);
    for (size_t i = 0; i < tn_list_count(coordinates); i++)
        add_array(ix, tn_list_at(s, coordinates, i));
}

/* What the places, ranges and new axes leave, in which the axes of the tensors are whole. */
static tn_tensor *view_for(tn_scope *s, tn_tensor *x, tn_index_items items, int unnamed) {
    slicer c;
    slicer_begin(&c, s, x);
    for (size_t i = 0; i < items.count && scope_ok(s); i++) {
        const tn_index_item *item = &items.values[i];
        switch (item->kind) {
        case TN_INDEX_AT: slicer_at(&c, item->start); break;
        case TN_INDEX_RANGE: slicer_range(&c, item->start, item->stop, item->step); break;
        case TN_INDEX_NEW_AXIS: slicer_new_axis(&c); break;
        case TN_INDEX_ELLIPSIS: slicer_whole(&c, unnamed); break;
        default: slicer_whole(&c, is_mask(item) ? item->tensor->rank : 1);
        }
    }
    return slicer_end(&c);
}

static bool picks(const tn_index_item *item) {
    return item->kind == TN_INDEX_AT || item->kind == TN_INDEX_BY;
}

static void apply_items(indexing *ix, tn_scope *s, tn_tensor *x, tn_index_items items) {
    ix->s = s;
    ix->axis = ix->count = ix->arrays_at = 0;
    int unnamed = unnamed_axes(s, x, items), groups = 0;
    ix->view = view_for(s, x, items, unnamed);
    for (size_t i = 0; i < items.count && scope_ok(s); i++) {
        const tn_index_item *item = &items.values[i];
        if (picks(item) && (i == 0 || !picks(item - 1))) ix->arrays_at = groups++ ? 0 : ix->axis;
        if (item->kind == TN_INDEX_BY)
            (is_mask(item) ? add_mask : add_array)(ix, item->tensor);
        else if (item->kind != TN_INDEX_AT)
            ix->axis += item->kind == TN_INDEX_ELLIPSIS ? unnamed : 1;
    }
}

static selection selection_of(const indexing *ix) {
    tn_scope *s = ix->s;
    selection picked = {0};
    shape_buffer common = {0};
    axis_set indexed = 0;
    for (int i = 0; i < ix->count && scope_ok(s); i++) {
        shape_buffer before = common;
        if (!shape_broadcast(&common, tn_shape(ix->arrays[i])))
            tn_fail(s, TN_ERR_INDEX, "the indices do not broadcast: %s and %s",
                    SHAPE_LABEL(shape_ints(&before)), LABEL(ix->arrays[i]));
        indexed |= (axis_set)1 << ix->array_axes[i];
    }
    int rank = tn_rank(ix->view);
    for (int axis = 0; axis < rank; axis++) {
        for (int i = 0; axis == ix->arrays_at && i < common.rank; i++)
            selection_add_axis(s, &picked, common.values[i], NO_AXIS);
        if (!axis_in(indexed, axis)) selection_add_axis(s, &picked, ix->view->shape[axis], axis);
    }
    for (int i = 0; i < ix->count; i++)
        selection_add_indices(s, &picked, ix->arrays[i], ix->array_axes[i], rank - ix->count - ix->arrays_at);
    return picked;
}

/* Where the elements of a view lie in the tensor that it is taken from. */
typedef struct {
    int64_t shape[TN_MAX_RANK], strides[TN_MAX_RANK], offset;
    size_t rank;
} layout;

static void add_axis(layout *l, int64_t size, int64_t stride) {
    l->shape[l->rank] = size;
    l->strides[l->rank++] = stride;
}

/*
 * Lays out in one pass the view that basic items take of a tensor which needs no record. Returns false for
 * anything else, and for every mistake, which apply_items then names.
 */
static inline bool lay_out(layout *l, const tn_tensor *x, tn_index_items items) {
    if (!x || x->node || !x->storage || x->storage->encoding || tensor_is_weak(x) || !items.values ||
        items.count > (size_t)(TN_MAX_RANK - x->rank))
        return false;
    l->offset = 0;
    l->rank = 0;
    int axis = 0;
    for (const tn_index_item *item = items.values, *end = item + items.count; item < end; item++) {
        if (item->reserved) return false;
        if (item->kind == TN_INDEX_AT && axis < x->rank) {
            int64_t place = item->start < 0 ? item->start + x->shape[axis] : item->start;
            if (place < 0 || place >= x->shape[axis]) return false;
            l->offset += place * x->strides[axis++];
        } else if (item->kind == TN_INDEX_RANGE && axis < x->rank && item->step) {
            slice_part part = slice_part_of_range(x->shape[axis], item->start, item->stop, item->step);
            l->offset += part.start * x->strides[axis];
            add_axis(l, part.count, part.step * x->strides[axis++]);
        } else if (item->kind == TN_INDEX_NEW_AXIS) {
            add_axis(l, 1, 0);
        } else if (item->kind == TN_INDEX_ELLIPSIS) {
            int stop = x->rank;
            for (const tn_index_item *later = item + 1; later < end; later++) {
                if (later->kind == TN_INDEX_ELLIPSIS) return false;
                stop -= later->kind != TN_INDEX_NEW_AXIS;
            }
            for (; axis < stop; axis++)
                add_axis(l, x->shape[axis], x->strides[axis]);
        } else {
            return false;
        }
    }
    for (; axis < x->rank; axis++)
        add_axis(l, x->shape[axis], x->strides[axis]);
    return true;
}

static tn_tensor *index_by_any(tn_scope *s, tn_tensor *x, tn_index_items items) {
    op_call call;
    if (!op_begin_any(&call, s, "index", OPERANDS(x))) return NULL;
    indexing ix;
    apply_items(&ix, s, x, items);
    if (!ix.count) return op_end(&call, ix.view);
    selection picked = selection_of(&ix);
    return op_end(&call, selection_read(s, ix.view, &picked));
}

tn_tensor *tn_index(tn_scope *s, tn_tensor *x, tn_index_items items) {
    layout l;
    if (!scope_ok(s) || !lay_out(&l, x, items)) return index_by_any(s, x, items);
    scope_call call;
    if (!scope_enter(&call, s, "index")) return NULL;
    /* No axis has grown, so the shape needs no check. */
    tn_tensor *view = tensor_over(s, x->storage, x->data, x->dtype, (tn_ints){l.shape, l.rank}, l.strides);
    if (view) {
        if (view->count) view->data += l.offset * dtype_size(x->dtype);
        view->read_only = x->read_only;
    }
    return scope_leave(&call, view);
}

/* As in NumPy, leading axes of size 1 do not stop a source from fitting. */
static tn_tensor *trimmed(tn_scope *s, tn_tensor *source, int rank) {
    while (tn_rank(source) > rank && source->shape[0] == 1)
        source = tn_select(s, source, 0, 0);
    return source;
}

/* Whether `source` is one element in the host's memory that `target` takes as it is, or a number that it
 * takes. */
static bool is_plain_element(const tn_tensor *source, const tn_tensor *target) {
    if (source->rank || source->node || target->storage->device != TN_CPU) return false;
    return tensor_is_weak(source) ? dtype_level(source->dtype) <= dtype_level(target->dtype) &&
                                        !dtype_is_half(target->dtype) && !dtype_is_complex(target->dtype)
                                  : source->dtype == target->dtype;
}

/* For one element, building a program would take several times as long as all the rest. */
static void assign_element(tn_scope *s, tn_tensor *target, int64_t offset, const tn_tensor *source) {
    element number =
        tensor_is_weak(source) ? scalar_to_element(s, source->weak, target->dtype) : (element){0};
    int64_t size = dtype_size(target->dtype);
    if (op_begin_write(s, target, source))
        memmove(target->data + offset * size, tensor_is_weak(source) ? (char *)&number : source->data,
                (size_t)size);
}

tn_status tn_index_assign(tn_scope *s, tn_tensor *target, tn_index_items items, tn_tensor *source) {
    op_call call;
    if (!op_begin_any(&call, s, "index_assign", OPERANDS(target, source))) return tn_error(s);
    layout l;
    if (is_plain_element(source, target) && lay_out(&l, target, items) && l.rank == 0) {
        assign_element(s, target, l.offset, source);
        return op_finish(&call);
    }
    indexing ix;
    apply_items(&ix, s, target, items);
    if (!op_begin_write(s, target, source)) return op_finish(&call);
    if (ix.count) {
        selection picked = selection_of(&ix);
        selection_write(s, ix.view, &picked, trimmed(s, source, picked.shape.rank));
    } else {
        tn_assign(s, ix.view, trimmed(s, source, ix.view->rank));
    }
    return op_finish(&call);
}
