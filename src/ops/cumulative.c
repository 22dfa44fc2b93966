/* Running sums, and the differences that undo them. */
#include "ops/axis.h"
#include "ops/complex.h"
#include "ops/reduce.h"

#include <tenon/axis.h>
#include <tenon/elementwise.h>

tn_tensor *axis_scan(tn_scope *s, tn_tensor *x, scan_settings scan, reduction kind) {
    if (!scope_ok(s)) return NULL;
    /* Through f64, a 16-bit result is rounded only once. */
    tn_dtype carried = dtype_is_half(x->dtype) ? TN_F64 : dtype_summed(x->dtype);
    tn_tensor *packed = op_contiguous(s, x, carried);
    if (!packed) return NULL;
    shape_buffer shape = shape_copy(tn_shape(x));
    shape.values[scan.axis] += scan.include_initial;
    tn_tensor *out = op_allocate(s, carried, shape_ints(&shape));
    const struct axis_entries *device = backend_axis(s);
    if (device && out->count) device->scan(s, out, packed, scan.axis, kind);
    return out;
}

tn_tensor *axis_sum_from_end(tn_scope *s, tn_tensor *x, int axis) {
    return tn_flip(s, tn_cumulative_sum(s, tn_flip(s, x, TN_AXES(axis)), axis, false), TN_AXES(axis));
}

static void sum_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const scan_settings *scan = node->settings;
    grads[0] =
        axis_sum_from_end(s, tn_slice(s, dy, scan->axis, scan->include_initial, TN_END, 1), scan->axis);
}

tn_tensor *tn_cumulative_sum(tn_scope *s, tn_tensor *x, int axis, bool include_initial) {
    op_call call;
    if (!op_begin_complex(&call, s, "cumulative_sum", OPERANDS(x))) return NULL;
    scan_settings scan = {axis_resolve(s, axis, x->rank), include_initial};
    if (dtype_is_complex(x->dtype)) {
        tn_tensor *sums = tn_cumulative_sum(s, complex_parts(s, x), scan.axis, include_initial);
        return op_end(&call, complex_of_parts(s, sums));
    }
    tn_tensor *out = axis_scan(s, x, scan, REDUCE_SUM);
    /* A sum that has overflowed stays so to the end of its slice. */
    if (x->dtype == TN_F64 && x->count &&
        reduce_may_have_overflowed(tn_contiguous(s, tn_select(s, out, axis, -1)))) {
        tn_tensor *shrunk = tn_multiply(s, tn_detach(s, x), tn_float(s, REDUCE_SHRINK));
        reduce_fix_overflow(s, out, axis_scan(s, shrunk, scan, REDUCE_SUM), 1);
    }
    grad_rule rule = {sum_backward, 0, &scan, sizeof scan, NULL};
    return op_end(&call, op_record(&call, tn_astype(s, out, dtype_summed(x->dtype)), &rule));
}

tn_tensor *tn_diff(tn_scope *s, tn_tensor *x, int axis, int64_t n) {
    op_call call;
    if (!op_begin_complex(&call, s, "diff", OPERANDS(x))) return NULL;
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
