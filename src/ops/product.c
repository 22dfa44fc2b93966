/*
 * Products and running products, and their gradients. They are carried in f64 where a first pass shows that
 * to be enough, and otherwise in wide numbers, which round in the same way.
 */
#include "ops/axis.h"
#include "ops/complex.h"
#include "ops/reduce.h"
#include "ops/wide.h"

#include <tenon/arrange.h>
#include <tenon/axis.h>
#include <tenon/elementwise.h>

/*
 * Whether no product of elements of one group is past 2^500 or, but for zeros, below its reciprocal. Narrower
 * floats may go as low as they like: what underflows in f64 cannot climb back into their range.
 */
static bool fits_f64(tn_scope *s, group_folder *fold, const void *groups, tn_tensor *x) {
    if (!scope_ok(s) || !dtype_is_float(x->dtype) || !x->count) return true;
    fusion f;
    fusion_begin(&f, s);
    term size = term_unary(&f, OP_abs, term_of(&f, tn_detach(s, x))), least = term_int(1);
    if (x->dtype == TN_F64)
        least = term_where(&f, term_binary(&f, OP_equal, size, term_int(0)), least,
                           term_unary(&f, OP_reciprocal, size));
    tn_tensor *reach =
        fold(s, groups, fusion_map(&f, term_binary(&f, OP_maximum, size, least)), REDUCE_PRODUCT);
    return tn_item_float(s, tn_max(s, reach, TN_ALL_AXES, TN_DROP_AXES)) < 0x1p500;
}

/* In a group of thousands even the fractions overflow, and their logarithms are added instead. */
static wide wide_product(tn_scope *s, group_folder *fold, const void *groups, wide x) {
    tn_tensor *logs = wide_log_fraction(s, x), *zero = tn_int(s, 0);
    tn_tensor *is_long = tn_greater(s, fold(s, groups, logs, REDUCE_SUM), tn_int(s, 1000));
    tn_tensor *by_logarithm = tn_logical_and(s, is_long, tn_greater(s, logs, zero));
    tn_tensor *factors = tn_where(s, by_logarithm, tn_sign(s, x.fraction), x.fraction);
    logs = tn_where(s, by_logarithm, logs, zero);
    /* Multiples of 2^-20 add up exactly, and what is left is too small for its rounding to count. */
    tn_tensor *coarse = tn_subtract(s, tn_add(s, logs, tn_float(s, 0x1p32)), tn_float(s, 0x1p32));
    tn_tensor *high = fold(s, groups, coarse, REDUCE_SUM), *whole = tn_floor(s, high);
    tn_tensor *low = fold(s, groups, tn_subtract(s, logs, coarse), REDUCE_SUM);
    tn_tensor *rest = tn_pow(s, tn_int(s, 2), tn_add(s, tn_subtract(s, high, whole), low));
    return wide_scaled(s, tn_multiply(s, fold(s, groups, factors, REDUCE_PRODUCT), rest),
                       tn_add(s, fold(s, groups, x.exponent, REDUCE_SUM), whole));
}

/* The product of the others, found without dividing by a zero. */
tn_tensor *reduce_product_gradient(tn_scope *s, group_folder *fold, const void *groups, tn_tensor *x,
                                   tn_tensor *dy) {
    tn_tensor *is_zero = tn_equal(s, x, tn_int(s, 0)), *nonzero = tn_where(s, is_zero, tn_int(s, 1), x);
    fusion f;
    fusion_begin(&f, s);
    term gradient;
    if (fits_f64(s, fold, groups, nonzero)) {
        term product = term_of(&f, fold(s, groups, nonzero, REDUCE_PRODUCT));
        term others = term_binary(&f, OP_divide, product, term_of(&f, nonzero));
        gradient = term_binary(&f, OP_multiply, term_of(&f, dy), others);
    } else {
        wide each = wide_of(s, nonzero), others = wide_over(s, wide_product(s, fold, groups, each), each);
        gradient = term_of(&f, wide_value(s, wide_times(s, wide_of(s, dy), others)));
    }
    term zeros = term_of(&f, fold(s, groups, is_zero, REDUCE_SUM));
    term no_other_zero = term_binary(&f, OP_equal, zeros, term_of(&f, is_zero));
    return fusion_sum_to(&f, term_where(&f, no_other_zero, gradient, term_int(0)), x);
}

static void prod_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    grads[0] = reduce_product_gradient(s, reduce_fold_axes, node->settings, node->inputs[0], dy);
}

/* log2 of each element's size, unrecorded. Scaling by whole powers of two keeps a composite within range. */
static tn_tensor *log_sizes(tn_scope *s, tn_tensor *x) {
    return wide_log_fraction(s, (wide){tn_detach(s, x), NULL});
}

/* Each round multiplies one half of an axis by the other. With no division, it is right at zeros too. */
static tn_tensor *prod_composite(tn_scope *s, const grad_node *node, tn_tensor *const *inputs) {
    wide x = {tn_astype(s, inputs[0], TN_F64), tn_int(s, 0)};
    for (int axis = 0; axis < inputs[0]->rank; axis++) {
        while (axis_in(*(const axis_set *)node->settings, axis) && tn_dim(s, x.fraction, axis) > 1) {
            int64_t half = x.fraction->shape[axis] / 2;
            tn_tensor *taken = tn_round(s, log_sizes(s, x.fraction));
            tn_tensor *all = wide_value(s, (wide){x.fraction, tn_negative(s, taken)});
            tn_tensor *pairs =
                tn_multiply(s, tn_slice(s, all, axis, 0, half, 1), tn_slice(s, all, axis, half, 2 * half, 1));
            x.fraction = tn_concat(s, TN_TENSORS(pairs, tn_slice(s, all, axis, 2 * half, TN_END, 1)), axis);
            x.exponent = tn_add(s, x.exponent, reduce_fold_axes(s, node->settings, taken, REDUCE_SUM));
        }
    }
    return wide_value(s, x);
}

tn_tensor *tn_prod(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode) {
    reduce_call r;
    if (!reduce_begin_complex(&r, s, "prod", x, axes, mode)) return NULL;
    if (dtype_is_complex(x->dtype)) return reduce_end(&r, complex_product(s, r.x, r.axes), x->dtype);
    tn_tensor *out = fits_f64(s, reduce_fold_axes, &r.axes, r.x)
                         ? reduce_fold_axes(s, &r.axes, r.x, REDUCE_PRODUCT)
                         : wide_value(s, wide_product(s, reduce_fold_axes, &r.axes, wide_of(s, r.x)));
    grad_rule rule = {prod_backward, READS_INPUT(0), &r.axes, sizeof r.axes, NULL};
    return reduce_end(&r, record_composite(s, out, &x, 1, &rule, prod_composite), dtype_summed(x->dtype));
}

static bool products_fit_f64(tn_scope *s, tn_tensor *x, int axis) {
    axis_set axes = axis < 0 ? 0 : (axis_set)1 << axis;
    return fits_f64(s, reduce_fold_axes, &axes, x);
}

/* Each fraction gives up the powers of two that the running product of the fractions would gain by it. */
static wide wide_running_product(tn_scope *s, wide x, scan_settings scan) {
    tn_tensor *gained = tn_floor(s, tn_cumulative_sum(s, wide_log_fraction(s, x), scan.axis, true));
    tn_tensor *given = tn_diff(s, gained, scan.axis, 1);
    tn_tensor *factors = wide_value(s, (wide){x.fraction, tn_negative(s, given)});
    return (wide){axis_scan(s, factors, scan, REDUCE_PRODUCT),
                  axis_scan(s, tn_add(s, x.exponent, given), scan, REDUCE_SUM)};
}

static wide wide_slice(tn_scope *s, wide x, int axis, int64_t start, int64_t stop) {
    return (wide){tn_slice(s, x.fraction, axis, start, stop, 1),
                  tn_slice(s, x.exponent, axis, start, stop, 1)};
}

/*
 * The gradient at x[i] is the product before it times later[i] = dy[i] + x[i + 1] * later[i + 1]. Each round
 * doubles the number of terms in `later`, and the number of elements whose product is in `span`.
 */
static tn_tensor *wide_running_gradient(tn_scope *s, tn_tensor *x, tn_tensor *dy, int axis) {
    wide each = wide_of(s, x), later = wide_of(s, dy), span = wide_slice(s, each, axis, 1, TN_END);
    tn_mark mark = tn_scope_mark(s);
    for (int64_t reach = 1; reach < x->shape[axis] && scope_ok(s); reach *= 2) {
        wide head = wide_slice(s, later, axis, 0, -reach);
        wide sum = wide_plus(s, head, wide_times(s, span, wide_slice(s, later, axis, reach, TN_END)));
        tn_assign(s, head.fraction, sum.fraction);
        tn_assign(s, head.exponent, sum.exponent);
        span = wide_times(s, wide_slice(s, span, axis, 0, -reach), wide_slice(s, span, axis, reach, TN_END));
        tn_scope_tidy(s, mark, TN_KEEP(span.fraction, span.exponent));
    }
    wide before = wide_running_product(s, wide_slice(s, each, axis, 0, -1), (scan_settings){axis, true});
    return wide_value(s, wide_times(s, before, later));
}

/* Dividing each product by an element serves up to a slice's first zero. That one is replaced by 1 instead.
 */
static tn_tensor *running_gradient(tn_scope *s, tn_tensor *x, tn_tensor *dy, int axis) {
    tn_tensor *zero = tn_int(s, 0), *one = tn_int(s, 1);
    tn_tensor *is_zero = tn_equal(s, x, zero), *zeros = tn_cumulative_sum(s, is_zero, axis, false);
    tn_tensor *is_before = tn_equal(s, zeros, zero);
    tn_tensor *is_first = tn_logical_and(s, is_zero, tn_equal(s, zeros, one));
    tn_tensor *products =
        axis_scan(s, tn_where(s, is_first, one, x), (scan_settings){axis, false}, REDUCE_PRODUCT);
    tn_tensor *terms = tn_multiply(s, dy, products);
    tn_tensor *before = tn_divide(s, axis_sum_from_end(s, tn_where(s, is_before, terms, zero), axis), x);
    return tn_where(s, is_before, before, tn_where(s, is_first, axis_sum_from_end(s, terms, axis), zero));
}

static void cumulative_prod_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const scan_settings *scan = node->settings;
    tn_tensor *x = node->inputs[0];
    dy = tn_slice(s, dy, scan->axis, scan->include_initial, TN_END, 1);
    grads[0] = products_fit_f64(s, x, scan->axis) && products_fit_f64(s, dy, -1)
                   ? running_gradient(s, tn_astype(s, x, TN_F64), dy, scan->axis)
                   : wide_running_gradient(s, x, dy, scan->axis);
}

/* Each round doubles the number of factors behind each element. */
static tn_tensor *cumulative_prod_composite(tn_scope *s, const grad_node *node, tn_tensor *const *inputs) {
    const scan_settings *scan = node->settings;
    tn_tensor *x = tn_astype(s, inputs[0], TN_F64);
    tn_tensor *gained = tn_round(s, tn_cumulative_sum(s, log_sizes(s, x), scan->axis, true));
    x = wide_value(s, (wide){x, tn_negative(s, tn_diff(s, gained, scan->axis, 1))});
    for (int64_t reach = 1; x && reach < x->shape[scan->axis]; reach *= 2)
        x = tn_multiply(s, x, axis_pad(s, tn_slice(s, x, scan->axis, 0, -reach, 1), scan->axis, reach, 0, 1));
    gained = tn_slice(s, gained, scan->axis, !scan->include_initial, TN_END, 1);
    return wide_value(s, (wide){axis_pad(s, x, scan->axis, scan->include_initial, 0, 1), gained});
}

tn_tensor *tn_cumulative_prod(tn_scope *s, tn_tensor *x, int axis, bool include_initial) {
    op_call call;
    if (!op_begin_complex(&call, s, "cumulative_prod", OPERANDS(x))) return NULL;
    scan_settings scan = {axis_resolve(s, axis, x->rank), include_initial};
    if (dtype_is_complex(x->dtype))
        return op_end(&call, complex_running_product(s, x, scan.axis, include_initial));
    tn_tensor *out = products_fit_f64(s, x, scan.axis)
                         ? axis_scan(s, x, scan, REDUCE_PRODUCT)
                         : wide_value(s, wide_running_product(s, wide_of(s, x), scan));
    grad_rule rule = {cumulative_prod_backward, READS_INPUT(0), &scan, sizeof scan, NULL};
    out = tn_astype(s, out, dtype_summed(x->dtype));
    return op_end(&call, record_composite(s, out, &x, 1, &rule, cumulative_prod_composite));
}
