/* Reading, writing and adding through a selection, and the gradients of those. */
#include "ops/selection.h"

#include "backend/indexing.h"
#include "ops/complex.h"

#include <string.h>
#include <tenon/elementwise.h>
#include <tenon/view.h>

void selection_add_axis(tn_scope *s, selection *picked, int64_t size, int walks) {
    if (!op_require_result_rank(s, picked->shape.rank + 1)) return;
    picked->walks[picked->shape.rank] = (int8_t)walks;
    picked->shape.values[picked->shape.rank++] = size;
}

void selection_add_indices(tn_scope *s, selection *picked, tn_tensor *indices, int axis, int axes_after) {
    if (scope_ok(s) && !dtype_is_integer(indices->dtype))
        tn_fail(s, TN_ERR_DTYPE, "indices must be integers, got %s", LABEL(indices));
    if (!op_require_result_rank(s, tn_rank(indices) + axes_after)) return;
    shape_buffer shape = shape_copy(tn_shape(indices));
    while (axes_after--)
        shape.values[shape.rank++] = 1;
    picked->axes[picked->count] = (int8_t)axis;
    picked->indices[picked->count++] = tn_reshape(s, indices, shape_ints(&shape));
}

static void fail_for_index(tn_scope *s, tn_tensor *indices, int64_t place, int64_t size) {
    tn_tensor *index = tn_astype(s, tensor_view(s, indices, TN_SCALAR, NULL, place), TN_I64);
    int64_t value = tn_item_int(s, index);
    bool negative = value < 0 && dtype_is_signed(indices->dtype);
    tn_fail(s, TN_ERR_INDEX, "index %s%" PRIu64 " is out of range for an axis of size %" PRId64,
            negative ? "-" : "", negative ? 0 - (uint64_t)value : (uint64_t)value, size);
}

static tn_tensor *checked_offsets(tn_scope *s, tn_tensor *indices, int64_t size, int64_t stride) {
    const struct index_entries *device = backend_indexing(s);
    indices = op_contiguous(s, indices, indices->dtype);
    tn_tensor *offsets = op_allocate(s, TN_I64, tn_shape(indices));
    int64_t outside = tn_count(offsets) ? device->locate(s, offsets, indices, size, stride) : -1;
    if (outside >= 0) fail_for_index(s, indices, outside, size);
    return offsets;
}

/* With no check, for whose outcome a GPU would have to be waited on. */
static tn_tensor *trusted_offsets(tn_scope *s, tn_tensor *indices, int64_t stride) {
    fusion f;
    fusion_begin(&f, s);
    term places = term_cast(&f, term_of(&f, indices), TN_I64);
    return fusion_map(&f, term_binary(&f, OP_multiply, places, term_int(stride)));
}

/* How far each picked element of `x` is from the origin. */
static tn_tensor *offsets_in(tn_scope *s, const tn_tensor *x, const selection *picked) {
    tn_tensor *total = NULL;
    for (int i = 0; i < picked->count && scope_ok(s); i++) {
        int64_t size = x->shape[picked->axes[i]], stride = x->strides[picked->axes[i]];
        tn_tensor *offsets = picked->in_range ? trusted_offsets(s, picked->indices[i], stride)
                                              : checked_offsets(s, picked->indices[i], size, stride);
        total = total ? tn_add(s, total, offsets) : offsets;
    }
    return total;
}

static tn_tensor *origin_in(tn_scope *s, const tn_tensor *x, const selection *picked) {
    int64_t strides[TN_MAX_RANK];
    for (int axis = 0; axis < picked->shape.rank && scope_ok(s); axis++)
        strides[axis] = picked->walks[axis] == NO_AXIS ? 0 : x->strides[picked->walks[axis]];
    return tensor_view(s, x, shape_ints(&picked->shape), strides, 0);
}

static void scatter(tn_scope *s, tn_tensor *target, const selection *picked, tn_tensor *values,
                    scatter_mode mode) {
    if (mode == SCATTER_ADD && scope_ok(s) && dtype_is_complex(target->dtype)) {
        for (int part = 0; part < 2; part++)
            scatter(s, complex_part(s, target, part), picked, complex_part(s, values, part), mode);
        return;
    }
    tn_tensor *offsets = offsets_in(s, target, picked), *origin = origin_in(s, target, picked);
    if (origin && origin->count) backend_indexing(s)->scatter(s, origin, offsets, values, mode);
}

/* The most values that can meet in one element. */
static int64_t most_terms(const selection *picked) {
    int64_t terms = 1;
    for (int axis = 0; axis < picked->shape.rank; axis++)
        if (picked->walks[axis] == NO_AXIS) terms *= picked->shape.values[axis];
    return terms;
}

static selection restored(const grad_node *node) {
    selection picked = *(const selection *)node->settings;
    memcpy(picked.indices, node->inputs + node->input_count - picked.count,
           (size_t)picked.count * sizeof(tn_tensor *));
    return picked;
}

static tn_tensor *read_again(tn_scope *s, const grad_node *node, tn_tensor *x) {
    selection picked = restored(node);
    return selection_read(s, x, &picked);
}

/* The indices follow the operands in the record, which sees to it that they are not overwritten. */
static tn_tensor *record(tn_scope *s, tn_tensor *result, op_operands operands, const selection *picked,
                         grad_backward *backward) {
    if (!record_needed(s, operands.tensors, operands.count)) return result;
    tn_tensor *inputs[2 + TN_MAX_RANK];
    memcpy(inputs, operands.tensors, operands.count * sizeof(tn_tensor *));
    memcpy(inputs + operands.count, picked->indices, (size_t)picked->count * sizeof(tn_tensor *));
    grad_rule rule = {backward, READS_ALL_INPUTS & -READS_INPUT(operands.count), picked, sizeof *picked,
                      NULL};
    size_t count = operands.count + (size_t)picked->count;
    return operands.count == 1
               ? record_gather(s, result, inputs, count, &rule, most_terms(picked), read_again)
               : record_result(s, result, inputs, count, &rule);
}

static void read_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    selection picked = restored(node);
    scatter(s, grads[0], &picked, tn_astype(s, dy, dtype_working(dy->dtype)), SCATTER_ADD);
}

tn_tensor *selection_read(tn_scope *s, tn_tensor *x, const selection *picked) {
    tn_tensor *offsets = offsets_in(s, x, picked), *origin = origin_in(s, x, picked);
    tn_tensor *out = op_allocate(s, tn_dtype_of(x), tn_shape(origin));
    if (out && out->count) backend_indexing(s)->gather(s, out, origin, offsets);
    return record(s, out, OPERANDS(x), picked, read_backward);
}

static bool values_fit(tn_scope *s, const selection *picked, const tn_tensor *values) {
    if (scope_ok(s) && !shape_broadcasts_to(tn_shape(values), shape_ints(&picked->shape)))
        tn_fail(s, TN_ERR_SHAPE, "the values %s do not broadcast to the indexed shape %s", LABEL(values),
                SHAPE_LABEL(shape_ints(&picked->shape)));
    return scope_ok(s);
}

void selection_write(tn_scope *s, tn_tensor *target, const selection *picked, tn_tensor *values) {
    if (!values_fit(s, picked, values)) return;
    if (values->dtype != target->dtype || tensor_is_weak(values) || tensor_overlaps(target, values)) {
        tn_tensor *copy = op_allocate(s, target->dtype, tn_shape(values));
        tn_assign(s, copy, values);
        values = copy;
    }
    scatter(s, target, picked, values, SCATTER_SET);
}

static void add_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    grads[0] = dy;
    if (grad_wanted(node, 1)) grads[1] = read_again(s, node, dy);
}

tn_tensor *selection_add(tn_scope *s, tn_tensor *x, const selection *picked, tn_tensor *values,
                         tn_dtype dtype) {
    if (!values_fit(s, picked, values) || shape_check(s, shape_ints(&picked->shape), 1) < 0) return NULL;
    tn_dtype working = dtype_working(dtype);
    tn_tensor *total = tn_full(s, op_running_dtype(dtype, (double)most_terms(picked)), tn_shape(x), x);
    scatter(s, total, picked, tn_astype(s, values, working), SCATTER_ADD);
    return record(s, tn_astype(s, total, dtype), OPERANDS(x, values), picked, add_backward);
}
