/* Softmax and its relatives. Each takes the largest element away first, so that no exponential overflows. */
#include "ops/lanes.h"
#include "ops/reduce.h"

#include <tenon/axis.h>
#include <tenon/elementwise.h>

/* y * (dy - sum(dy * y)) */
static void softmax_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    axis_set axes = (axis_set)1 << *(const int *)node->settings;
    fusion f;
    fusion_begin(&f, s);
    term weighted = term_binary(&f, OP_multiply, term_of(&f, dy), term_of(&f, node->result));
    tn_tensor *mean = tn_astype(s, fusion_reduce(&f, weighted, REDUCE_SUM, axes), dtype_working(dy->dtype));
    fusion_begin(&f, s);
    term excess = term_binary(&f, OP_subtract, term_of(&f, dy), term_of(&f, mean));
    grads[0] = fusion_map(&f, term_binary(&f, OP_multiply, term_of(&f, node->result), excess));
}

/* dy - exp(y) * sum(dy) */
static void log_softmax_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    axis_set axes = (axis_set)1 << *(const int *)node->settings;
    tn_tensor *total =
        tn_astype(s, reduce_fold(s, dy, dy->dtype, REDUCE_SUM, axes), dtype_working(dy->dtype));
    fusion f;
    fusion_begin(&f, s);
    term probability = term_unary(&f, OP_exp, term_of(&f, node->result));
    term share = term_binary(&f, OP_multiply, probability, term_of(&f, total));
    grads[0] = fusion_map(&f, term_binary(&f, OP_subtract, term_of(&f, dy), share));
}

static tn_tensor *softmax(tn_scope *s, const char *name, tn_tensor *x, int axis, bool logarithm) {
    op_call call;
    if (!op_begin(&call, s, name, OPERANDS(x))) return NULL;
    axis = axis_resolve(s, axis, x->rank);
    tn_dtype dtype = dtype_real(x->dtype);
    tn_tensor *lanes = lanes_of(s, x, axis, dtype_working(dtype));
    tn_tensor *out = op_allocate(s, dtype_working(dtype), tn_shape(lanes));
    const struct lane_entries *device = backend_lanes(s);
    if (device && out->count) device->softmax(s, out, lanes, logarithm);
    grad_rule rule = {logarithm ? log_softmax_backward : softmax_backward, READS_RESULT, &axis, sizeof axis,
                      NULL};
    return op_end(&call, op_record(&call, lanes_restored(s, out, axis, dtype), &rule));
}

tn_tensor *tn_softmax(tn_scope *s, tn_tensor *x, int axis) {
    return softmax(s, "softmax", x, axis, false);
}

tn_tensor *tn_log_softmax(tn_scope *s, tn_tensor *x, int axis) {
    return softmax(s, "log_softmax", x, axis, true);
}

/* Made of reductions, which take any axes in any layout and share even one long lane between threads. */
tn_tensor *tn_logsumexp(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode) {
    reduce_call r;
    if (!reduce_begin(&r, s, "logsumexp", x, axes, mode)) return NULL;
    tn_dtype dtype = dtype_real(x->dtype), working = dtype_working(dtype);
    tn_tensor *largest = reduce_fold(s, x, working, REDUCE_MAX, r.axes);
    tn_tensor *shift = tn_where(s, tn_isfinite(s, largest), largest, tn_int(s, 0));
    fusion f;
    fusion_begin(&f, s);
    term gap = term_binary(&f, OP_subtract, term_cast(&f, term_of(&f, x), working), term_of(&f, shift));
    tn_tensor *total = fusion_reduce(&f, term_unary(&f, OP_exp, gap), REDUCE_SUM, r.axes);
    return reduce_end(&r, tn_add(s, tn_log(s, total), shift), dtype);
}
