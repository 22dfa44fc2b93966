/* Padding with a value, or with the tensor's own elements. */
#include "ops/axis.h"
#include "ops/fusion.h"
#include "ops/slicer.h"

#include <tenon/arrange.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/index.h>

/* The part of a padded tensor where `x` lies. */
static tn_tensor *interior(tn_scope *s, const tn_tensor *padded, const tn_tensor *x, const int64_t *before) {
    int64_t offset = 0;
    for (int axis = 0; axis < x->rank && x->count && scope_ok(s); axis++)
        offset += before[axis] * padded->strides[axis];
    return tensor_view(s, padded, tn_shape(x), tn_strides(padded).values, offset);
}

static void pad_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const tn_tensor *x = node->inputs[0];
    const int64_t *before = node->settings;
    slicer c;
    slicer_begin(&c, s, dy);
    for (int axis = 0; axis < x->rank; axis++)
        slicer_range(&c, before[axis], before[axis] + x->shape[axis], 1);
    grads[0] = slicer_end(&c);
    if (!grad_wanted(node, 1)) return;
    tn_tensor *is_border = tn_ones(s, TN_BOOL, tn_shape(dy));
    tn_assign(s, interior(s, is_border, x, before), tn_bool(s, false));
    grads[1] = tn_where(s, is_border, dy, tn_int(s, 0));
}

static shape_buffer padded_shape(tn_scope *s, const tn_tensor *x, tn_ints before, tn_ints after) {
    if (ints_check(s, before, "widths") && ints_check(s, after, "widths") &&
        ((int)before.count != x->rank || (int)after.count != x->rank))
        tn_fail(s, TN_ERR_SHAPE, "widths %s and %s do not name each axis of %s", SHAPE_LABEL(before),
                SHAPE_LABEL(after), LABEL(x));
    shape_buffer shape = shape_copy(tn_shape(x));
    for (int axis = 0; axis < x->rank && scope_ok(s); axis++) {
        int64_t *size = &shape.values[axis];
        if (before.values[axis] < 0 || after.values[axis] < 0)
            tn_fail(s, TN_ERR_ARGUMENT, "a width on axis %d is negative", axis);
        else if (__builtin_add_overflow(*size, before.values[axis], size) ||
                 __builtin_add_overflow(*size, after.values[axis], size))
            tn_fail(s, TN_ERR_LIMIT, "the size of axis %d overflows 64 bits", axis);
    }
    return shape;
}

tn_tensor *tn_pad(tn_scope *s, tn_tensor *x, tn_ints before, tn_ints after, tn_tensor *value) {
    op_call call;
    if (!op_begin_complex(&call, s, "pad", OPERANDS(x, value))) return NULL;
    op_require_rank(s, value, "value", 0, 0);
    shape_buffer shape = padded_shape(s, x, before, after);
    tn_tensor *out = tn_full(s, x->dtype, shape_ints(&shape), value);
    fusion_copy(s, interior(s, out, x, before.values), x);
    grad_rule rule = {pad_backward, 0, before.values, before.count * sizeof *before.values, NULL};
    return op_end(&call, op_record(&call, out, &rule));
}

tn_tensor *axis_pad(tn_scope *s, tn_tensor *x, int axis, int64_t before, int64_t after, double value) {
    if (!before && !after) return x;
    shape_buffer first = {tn_rank(x), {0}}, last = first;
    first.values[axis] = before;
    last.values[axis] = after;
    return tn_pad(s, x, shape_ints(&first), shape_ints(&last), tn_float(s, value));
}

/* The slices that continue `x` along `axis` at places [begin, end). */
static tn_tensor *continued(tn_scope *s, tn_tensor *x, int axis, int64_t begin, int64_t end,
                            tn_pad_mode mode) {
    int64_t last = tn_dim(s, x, axis) - 1;
    fusion f;
    fusion_begin(&f, s);
    term place = term_of(&f, tn_arange(s, TN_I64, begin, end, 1));
    if (mode == TN_PAD_EDGE || last < 1) {
        place = term_clip(&f, place, term_int(0), term_int(last));
    } else if (mode == TN_PAD_WRAP) {
        place = term_binary(&f, OP_remainder, place, term_int(last + 1));
    } else {
        /* A period past 63 bits is as good as none, and only a broadcast axis could have one. */
        place = term_unary(&f, OP_abs, place);
        if (last <= INT64_MAX / 2) place = term_binary(&f, OP_remainder, place, term_int(2 * last));
        term gap = term_unary(&f, OP_abs, term_binary(&f, OP_subtract, place, term_int(last)));
        place = term_binary(&f, OP_subtract, term_int(last), gap);
    }
    return tn_take(s, x, fusion_map(&f, place), axis);
}

tn_tensor *tn_pad_with(tn_scope *s, tn_tensor *x, tn_ints before, tn_ints after, tn_pad_mode mode) {
    op_call call;
    if (!op_begin_complex(&call, s, "pad", OPERANDS(x))) return NULL;
    if ((unsigned)mode > TN_PAD_WRAP) tn_fail(s, TN_ERR_ARGUMENT, "%d is not a known mode", (int)mode);
    shape_buffer shape = padded_shape(s, x, before, after);
    for (int axis = 0; axis < x->rank; axis++)
        if (!x->shape[axis] && shape.values[axis])
            tn_fail(s, TN_ERR_SHAPE, "the empty axis %d of %s has nothing to pad with", axis, LABEL(x));
    if (!scope_ok(s) || shape_check(s, shape_ints(&shape), dtype_size(x->dtype)) <= 0)
        return op_end(&call, tn_pad(s, x, before, after, tn_int(s, 0)));
    tn_tensor *y = x;
    for (int axis = x->rank - 1; axis >= 0; axis--) {
        int64_t length = x->shape[axis];
        if (shape.values[axis] == length) continue;
        tn_tensor *head = continued(s, y, axis, -before.values[axis], 0, mode);
        y = tn_concat(
            s, TN_TENSORS(head, y, continued(s, y, axis, length, length + after.values[axis], mode)), axis);
    }
    return op_end(&call, y == x ? tn_copy(s, x) : y);
}
