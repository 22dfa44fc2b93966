/* Making a slicer's view, and its gradient. */
#include "ops/slicer.h"

#include <tenon/view.h>

void slicer_begin(slicer *c, tn_scope *s, tn_tensor *x) {
    c->s = s;
    c->x = x;
    c->axis = c->rank = c->count = 0;
}

static void add_part(slicer *c, slice_part part) {
    if (part.gives_axis && c->rank == TN_MAX_RANK)
        tn_fail(c->s, TN_ERR_LIMIT, "new axes take %s past the limit of %d", LABEL(c->x), TN_MAX_RANK);
    if (!scope_ok(c->s)) return;
    c->parts[c->count++] = part;
    c->axis += part.takes_axis;
    c->rank += part.gives_axis;
}

void slicer_whole(slicer *c, int axes) {
    for (int i = 0; i < axes && scope_ok(c->s); i++)
        add_part(c, (slice_part){0, 1, c->x->shape[c->axis], true, true});
}

void slicer_at(slicer *c, int64_t index) {
    if (!scope_ok(c->s)) return;
    int64_t size = c->x->shape[c->axis];
    if (index < -size || index >= size)
        tn_fail(c->s, TN_ERR_INDEX, "index %" PRId64 " is out of range for axis %d of %s", index, c->axis,
                LABEL(c->x));
    add_part(c, (slice_part){index < 0 ? index + size : index, 1, 1, true, false});
}

void slicer_range(slicer *c, int64_t start, int64_t stop, int64_t step) {
    if (step == 0) tn_fail(c->s, TN_ERR_ARGUMENT, "the step is 0");
    if (step == 0 || !scope_ok(c->s)) return;
    add_part(c, slice_part_of_range(c->x->shape[c->axis], start, stop, step));
}

void slicer_new_axis(slicer *c) {
    add_part(c, (slice_part){0, 0, 1, false, true});
}

/* The parts take each axis of `x`. */
static tn_tensor *view_of(tn_scope *s, const tn_tensor *x, const slice_part *parts, int count) {
    if (!scope_ok(s)) return NULL;
    int64_t shape[TN_MAX_RANK], strides[TN_MAX_RANK], offset = 0;
    size_t rank = 0;
    for (int i = 0, axis = 0; i < count; i++) {
        int64_t stride = parts[i].takes_axis ? x->strides[axis++] : 0;
        offset += parts[i].start * stride;
        if (!parts[i].gives_axis) continue;
        shape[rank] = parts[i].count;
        strides[rank++] = parts[i].step * stride;
    }
    return tensor_view(s, x, (tn_ints){shape, rank}, strides, offset);
}

static bool only_reshapes(const slicer *c, const tn_tensor *x, const tn_tensor *view) {
    for (int i = 0; i < c->count; i++)
        if (c->parts[i].step < 0) return false;
    return view->count == x->count;
}

static tn_tensor *slicer_view(tn_scope *s, const grad_node *node, tn_tensor *x) {
    const slicer *c = node->settings;
    return view_of(s, x, c->parts, c->count);
}

static void whole_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    grads[0] = tn_reshape(s, dy, tn_shape(node->inputs[0]));
}

tn_tensor *slicer_end(slicer *c) {
    slicer_whole(c, c->x->rank - c->axis);
    tn_tensor *view = view_of(c->s, op_strong(c->s, c->x), c->parts, c->count);
    if (!view || !c->x->node) return view;
    grad_rule rule = {only_reshapes(c, c->x, view) ? whole_backward : NULL, 0, c,
                      offsetof(slicer, parts) + (size_t)c->count * sizeof *c->parts, NULL};
    return record_view(c->s, view, c->x, &rule, slicer_view);
}
