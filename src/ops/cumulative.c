/* Running sums and products, and the differences that undo a running sum. */
#include "backend/lanes.h"
#include "ops/call.h"

#include <tenon/axis.h>
#include <tenon/elementwise.h>
#include <tenon/view.h>

typedef struct {
    int axis;
    bool include_initial;
} scan_settings;

/* Each element's sum with all that follow it. */
static tn_tensor *sum_from_end(tn_scope *s, tn_tensor *x, int axis) {
    return tn_flip(s, tn_cumulative_sum(s, tn_flip(s, x, TN_AXES(axis)), axis, false), TN_AXES(axis));
}

static void sum_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const scan_settings *scan = node->settings;
    grads[0] = sum_from_end(s, tn_slice(s, dy, scan->axis, scan->include_initial, TN_END, 1), scan->axis);
}

/* Dividing each product by an element serves up to a lane's first zero. That one is replaced by 1 instead. */
static void prod_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const scan_settings *scan = node->settings;
    int axis = scan->axis;
    dy = tn_slice(s, dy, axis, scan->include_initial, TN_END, 1);
    tn_tensor *zero = tn_int(s, 0), *one = tn_int(s, 1), *x = tn_astype(s, node->inputs[0], TN_F64);
    tn_tensor *is_zero = tn_equal(s, x, zero), *zeros = tn_cumulative_sum(s, is_zero, axis, false);
    tn_tensor *is_before = tn_equal(s, zeros, zero);
    tn_tensor *is_first = tn_logical_and(s, is_zero, tn_equal(s, zeros, one));
    tn_tensor *terms = tn_multiply(s, dy, tn_cumulative_prod(s, tn_where(s, is_first, one, x), axis, false));
    tn_tensor *before = tn_divide(s, sum_from_end(s, tn_where(s, is_before, terms, zero), axis), x);
    grads[0] = tn_where(s, is_before, before, tn_where(s, is_first, sum_from_end(s, terms, axis), zero));
}

static tn_tensor *cumulative(tn_scope *s, const char *name, reduction kind, tn_tensor *x, int axis,
                             bool include_initial) {
    op_call call;
    if (!op_begin(&call, s, name, OPERANDS(x))) return NULL;
    scan_settings scan = {axis_resolve(s, axis, x->rank), include_initial};
    /* Through f64, a 16-bit result is rounded only once. */
    tn_dtype dtype = dtype_summed(x->dtype), carried = dtype_is_half(dtype) ? TN_F64 : dtype;
    tn_tensor *packed = op_packed(s, x, carried);
    if (!packed) return op_end(&call, NULL);
    shape_buffer shape = shape_copy(tn_shape(x));
    shape.values[scan.axis] += include_initial;
    tn_tensor *out = op_allocate(s, carried, shape_ints(&shape));
    const struct lane_entries *device = backend_lanes(s);
    if (device && out->count) device->scan(s, out, packed, scan.axis, kind);
    grad_rule rule = kind == REDUCE_SUM
                         ? (grad_rule){sum_backward, 0, &scan, sizeof scan, NULL}
                         : (grad_rule){prod_backward, READS_INPUT(0), &scan, sizeof scan, NULL};
    return op_end(&call, op_record(&call, tn_astype(s, out, dtype), &rule));
}

tn_tensor *tn_cumulative_sum(tn_scope *s, tn_tensor *x, int axis, bool include_initial) {
    return cumulative(s, "cumulative_sum", REDUCE_SUM, x, axis, include_initial);
}

tn_tensor *tn_cumulative_prod(tn_scope *s, tn_tensor *x, int axis, bool include_initial) {
    return cumulative(s, "cumulative_prod", REDUCE_PRODUCT, x, axis, include_initial);
}

tn_tensor *tn_diff(tn_scope *s, tn_tensor *x, int axis, int64_t n) {
    op_call call;
    if (!op_begin(&call, s, "diff", OPERANDS(x))) return NULL;
    int64_t length = tn_dim(s, x, axis);
    if (n < 0) tn_fail(s, TN_ERR_ARGUMENT, "n is %" PRId64 ", but must be 0 or more", n);
    if (n == 0 || n >= length || x->count == 0)
        return op_end(&call, tn_copy(s, tn_slice(s, x, axis, n, TN_END, 1)));
    tn_mark mark = tn_scope_mark(s);
    for (int64_t i = 0; i < n && scope_ok(s); i++) {
        tn_tensor *later = tn_slice(s, x, axis, 1, TN_END, 1), *earlier = tn_slice(s, x, axis, 0, -1, 1);
        x = tn_dtype_of(x) == TN_BOOL ? tn_not_equal(s, later, earlier) : tn_subtract(s, later, earlier);
        tn_scope_tidy(s, mark, TN_KEEP(x));
    }
    return op_end(&call, x);
}
