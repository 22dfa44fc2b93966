/* Views that skip, reverse or repeat elements. */
#include "ops/slicer.h"

#include <tenon/view.h>

tn_tensor *tn_slice(tn_scope *s, tn_tensor *x, int axis, int64_t start, int64_t stop, int64_t step) {
    op_call call;
    if (!op_begin_any(&call, s, "slice", OPERANDS(x))) return NULL;
    slicer c;
    slicer_begin(&c, s, x);
    slicer_whole(&c, axis_resolve(s, axis, x->rank));
    slicer_range(&c, start, stop, step);
    return op_end(&call, slicer_end(&c));
}

tn_tensor *tn_select(tn_scope *s, tn_tensor *x, int axis, int64_t index) {
    op_call call;
    if (!op_begin_any(&call, s, "select", OPERANDS(x))) return NULL;
    slicer c;
    slicer_begin(&c, s, x);
    slicer_whole(&c, axis_resolve(s, axis, x->rank));
    slicer_at(&c, index);
    return op_end(&call, slicer_end(&c));
}

static tn_tensor *view_flipped(tn_scope *s, const tn_tensor *x, axis_set axes) {
    if (!scope_ok(s)) return NULL;
    shape_buffer strides = shape_copy(tn_strides(x));
    int64_t offset = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (!axis_in(axes, axis)) continue;
        offset += (x->shape[axis] - 1) * x->strides[axis];
        strides.values[axis] = -x->strides[axis];
    }
    return tensor_view(s, x, tn_shape(x), strides.values, offset);
}

static tn_tensor *flip_view(tn_scope *s, const grad_node *node, tn_tensor *x) {
    return view_flipped(s, x, *(const axis_set *)node->settings);
}

static void flip_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    grad_rule rule = {flip_backward, 0, node->settings, sizeof(axis_set), NULL};
    grads[0] = record_view(s, flip_view(s, node, dy), dy, &rule, flip_view);
}

tn_tensor *tn_flip(tn_scope *s, tn_tensor *x, tn_ints axes) {
    op_call call;
    if (!op_begin_any(&call, s, "flip", OPERANDS(x))) return NULL;
    axis_set flipped = axes_resolve(s, axes, x->rank);
    grad_rule rule = {flip_backward, 0, &flipped, sizeof flipped, NULL};
    return op_end(&call, record_view(s, view_flipped(s, op_strong(s, x), flipped), x, &rule, flip_view));
}

/* tn_grad sums any gradient down to the shape of its input. */
static void broadcast_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    (void)s;
    (void)node;
    grads[0] = dy;
}

tn_tensor *tn_broadcast_to(tn_scope *s, tn_tensor *x, tn_ints shape) {
    op_call call;
    if (!op_begin_any(&call, s, "broadcast_to", OPERANDS(x))) return NULL;
    if (shape_check(s, shape, 1) >= 0 && !shape_broadcasts_to(tn_shape(x), shape))
        tn_fail(s, TN_ERR_SHAPE, "%s does not broadcast to %s", LABEL(x), SHAPE_LABEL(shape));
    int64_t strides[TN_MAX_RANK];
    for (int axis = 0; scope_ok(s) && axis < (int)shape.count; axis++)
        strides[axis] = tensor_broadcast_stride(x, axis, (int)shape.count);
    tn_tensor *out = tensor_view(s, op_strong(s, x), shape, strides, 0);
    if (out && out->count > x->count) out->read_only = true;
    return op_end(&call, op_record(&call, out, &(grad_rule){.backward = broadcast_backward}));
}
