/* Views that skip, reverse or repeat elements. */
#include "ops/call.h"

#include <tenon/view.h>

typedef struct {
    int axis;
    int64_t start, step, count;
} slice_range;

static tn_tensor *view_range(tn_scope *s, const tn_tensor *x, slice_range range) {
    if (!scope_ok(s)) return NULL;
    shape_buffer shape = shape_copy(tn_shape(x)), strides = shape_copy(tn_strides(x));
    shape.values[range.axis] = range.count;
    if (range.count > 1) strides.values[range.axis] *= range.step;
    return tensor_view(s, x, shape_ints(&shape), strides.values,
                       range.count ? range.start * x->strides[range.axis] : 0);
}

static void slice_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    grads[0] = tn_zeros(s, dy->dtype, tn_shape(node->inputs[0]));
    tn_assign(s, view_range(s, grads[0], *(const slice_range *)node->settings), dy);
}

static int64_t clamped(int64_t place, int64_t size, bool backward) {
    return smaller(larger(place < 0 ? place + size : place, -backward), size - backward);
}

tn_tensor *tn_slice(tn_scope *s, tn_tensor *x, int axis, int64_t start, int64_t stop, int64_t step) {
    op_call call;
    if (!op_begin(&call, s, "slice", OPERANDS(x))) return NULL;
    axis = axis_resolve(s, axis, x->rank);
    if (step == 0) tn_fail(s, TN_ERR_ARGUMENT, "the step is 0");
    if (axis < 0 || step == 0) return op_end(&call, NULL);

    bool backward = step < 0;
    start = clamped(start, x->shape[axis], backward);
    stop = backward && stop == TN_END ? -1 : clamped(stop, x->shape[axis], backward);
    int64_t distance = backward ? start - stop : stop - start;
    slice_range range = {axis, start, step, distance > 0 ? magnitude((distance - 1) / step) + 1 : 0};
    grad_rule rule = {slice_backward, 0, &range, sizeof range, NULL};
    return op_end(&call, op_record(&call, view_range(s, x, range), &rule));
}

tn_tensor *tn_select(tn_scope *s, tn_tensor *x, int axis, int64_t index) {
    op_call call;
    if (!op_begin(&call, s, "select", OPERANDS(x))) return NULL;
    int64_t size = tn_dim(s, x, axis);
    if (index < -size || index >= size)
        tn_fail(s, TN_ERR_INDEX, "index %" PRId64 " is out of range for axis %d of %s", index, axis,
                LABEL(x));
    tn_tensor *one = tn_slice(s, x, axis, index, TN_END, INT64_MAX);
    return op_end(&call, tn_squeeze(s, one, TN_AXES(axis)));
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

static void flip_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    grads[0] = view_flipped(s, dy, *(const axis_set *)node->settings);
}

tn_tensor *tn_flip(tn_scope *s, tn_tensor *x, tn_ints axes) {
    op_call call;
    if (!op_begin(&call, s, "flip", OPERANDS(x))) return NULL;
    axis_set flipped = axes_resolve(s, axes, x->rank);
    grad_rule rule = {flip_backward, 0, &flipped, sizeof flipped, NULL};
    return op_end(&call, op_record(&call, view_flipped(s, op_strong(s, x), flipped), &rule));
}

/* tn_grad sums any gradient down to the shape of its input. */
static void broadcast_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    (void)s;
    (void)node;
    grads[0] = dy;
}

tn_tensor *tn_broadcast_to(tn_scope *s, tn_tensor *x, tn_ints shape) {
    op_call call;
    if (!op_begin(&call, s, "broadcast_to", OPERANDS(x))) return NULL;
    if (shape_check(s, shape, 1) >= 0 && !shape_broadcasts_to(tn_shape(x), shape))
        tn_fail(s, TN_ERR_SHAPE, "%s does not broadcast to %s", LABEL(x), SHAPE_LABEL(shape));
    int64_t strides[TN_MAX_RANK];
    for (int axis = 0; scope_ok(s) && axis < (int)shape.count; axis++)
        strides[axis] = tensor_broadcast_stride(x, axis, (int)shape.count);
    tn_tensor *out = tensor_view(s, op_strong(s, x), shape, strides, 0);
    if (out && out->count > x->count) out->read_only = true;
    return op_end(&call, op_record(&call, out, &(grad_rule){.backward = broadcast_backward}));
}
