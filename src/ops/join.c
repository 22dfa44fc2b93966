/* Joining tensors along an axis. */
#include "ops/fusion.h"

#include <tenon/arrange.h>
#include <tenon/view.h>

static bool join_begin(op_call *call, tn_scope *s, const char *name, tn_tensors parts) {
    if (!op_begin_any(call, s, name, (op_operands){parts.values, parts.count, NULL})) return false;
    if (parts.count) return true;
    tn_fail(s, TN_ERR_ARGUMENT, "there are no tensors to join");
    op_finish(call);
    return false;
}

/* The view of `whole` that has the shape of `part`, and begins at `start` on `axis`. */
static tn_tensor *window(tn_scope *s, const tn_tensor *whole, const tn_tensor *part, int axis,
                         int64_t start) {
    return tensor_view(s, whole, tn_shape(part), whole->strides, start * whole->strides[axis]);
}

static void concat_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    int axis = *(const int *)node->settings;
    int64_t start = 0;
    for (size_t i = 0; i < node->input_count; start += node->inputs[i++]->shape[axis])
        if (grad_wanted(node, i))
            grads[i] = tn_slice(s, dy, axis, start, start + node->inputs[i]->shape[axis], 1);
}

static shape_buffer concat_shape(tn_scope *s, tn_tensors parts, int axis) {
    const tn_tensor *first = parts.values[0];
    shape_buffer shape = shape_copy(tn_shape(first));
    for (size_t i = 1; i < parts.count && scope_ok(s); i++) {
        const tn_tensor *part = parts.values[i];
        bool fits = part->rank == first->rank;
        for (int other = 0; fits && other < first->rank; other++)
            fits = other == axis || part->shape[other] == first->shape[other];
        if (!fits)
            tn_fail(s, TN_ERR_SHAPE, "tensor %zu is %s, which differs from %s on more than axis %d", i,
                    LABEL(part), LABEL(first), axis);
        else if (__builtin_add_overflow(shape.values[axis], part->shape[axis], &shape.values[axis]))
            tn_fail(s, TN_ERR_LIMIT, "the size of axis %d overflows 64 bits", axis);
    }
    return shape;
}

tn_tensor *tn_concat(tn_scope *s, tn_tensors parts, int axis) {
    op_call call;
    if (!join_begin(&call, s, "concat", parts)) return NULL;
    axis = axis_resolve(s, axis, parts.values[0]->rank);
    shape_buffer shape = concat_shape(s, parts, axis);
    tn_tensor *out = op_allocate(s, op_promote(s, call.operands), shape_ints(&shape));
    tn_mark mark = tn_scope_mark(s);
    int64_t start = 0;
    for (size_t i = 0; i < parts.count && scope_ok(s); start += parts.values[i++]->shape[axis]) {
        fusion_copy(s, window(s, out, parts.values[i], axis, start), parts.values[i]);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    return op_end(&call, op_record(&call, out, &(grad_rule){concat_backward, 0, &axis, sizeof axis, NULL}));
}

/* Slice number `index` of `whole` along `axis`, unrecorded. */
static tn_tensor *layer(tn_scope *s, const tn_tensor *whole, int axis, size_t index) {
    shape_buffer shape = shape_reduced(s, tn_shape(whole), (axis_set)1 << axis, TN_DROP_AXES);
    shape_buffer strides = shape_reduced(s, tn_strides(whole), (axis_set)1 << axis, TN_DROP_AXES);
    return tensor_view(s, whole, shape_ints(&shape), strides.values, (int64_t)index * whole->strides[axis]);
}

static void stack_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    for (size_t i = 0; i < node->input_count; i++)
        if (grad_wanted(node, i)) grads[i] = tn_select(s, dy, *(const int *)node->settings, (int64_t)i);
}

tn_tensor *tn_stack(tn_scope *s, tn_tensors parts, int axis) {
    op_call call;
    if (!join_begin(&call, s, "stack", parts)) return NULL;
    const tn_tensor *first = parts.values[0];
    for (size_t i = 1; i < parts.count && scope_ok(s); i++)
        if (!shape_equal(tn_shape(parts.values[i]), tn_shape(first)))
            tn_fail(s, TN_ERR_SHAPE, "tensor %zu is %s, which differs in shape from %s", i,
                    LABEL(parts.values[i]), LABEL(first));
    axis = axis_resolve(s, axis, first->rank + 1);
    int64_t sizes[TN_MAX_RANK + 1];
    for (int own = 0; own <= first->rank && scope_ok(s); own++)
        sizes[own] = own == axis ? (int64_t)parts.count : first->shape[own - (own > axis)];
    tn_tensor *out = op_allocate(s, op_promote(s, call.operands), (tn_ints){sizes, (size_t)first->rank + 1});
    tn_mark mark = tn_scope_mark(s);
    for (size_t i = 0; i < parts.count && scope_ok(s); i++) {
        fusion_copy(s, layer(s, out, axis, i), parts.values[i]);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    return op_end(&call, op_record(&call, out, &(grad_rule){stack_backward, 0, &axis, sizeof axis, NULL}));
}
