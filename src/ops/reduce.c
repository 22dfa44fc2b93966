/* Reductions: sums, products, extremes and truth. */
#include "ops/reduce.h"

#include <tenon/elementwise.h>
#include <tenon/view.h>

bool reduce_begin(reduce_call *r, tn_scope *s, const char *name, tn_tensor *x, tn_ints axes,
                  tn_axes_mode mode) {
    if (!op_begin(&r->call, s, name, OPERANDS(x))) return false;
    r->x = op_strong(s, x);
    r->axes = axes_resolve(s, axes, x->rank);
    r->shape = shape_reduced(s, tn_shape(x), r->axes, mode);
    r->count = 1;
    for (int axis = 0; axis < x->rank; axis++)
        if (axis_in(r->axes, axis)) r->count *= x->shape[axis];
    if (scope_ok(s)) return true;
    op_finish(&r->call);
    return false;
}

tn_tensor *reduce_end(reduce_call *r, tn_tensor *result, tn_dtype dtype) {
    tn_scope *s = r->call.scope.s;
    result = tn_astype(s, result, dtype);
    return op_end(&r->call,
                  tn_rank(result) == r->shape.rank ? result : tn_reshape(s, result, shape_ints(&r->shape)));
}

tn_tensor *reduce_fold(tn_scope *s, tn_tensor *x, tn_dtype as, reduction kind, axis_set axes) {
    fusion f;
    fusion_begin(&f, s);
    return fusion_reduce(&f, term_cast(&f, term_of(&f, x), as), kind, axes);
}

tn_tensor *tn_sum(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode) {
    reduce_call r;
    if (!reduce_begin(&r, s, "sum", x, axes, mode)) return NULL;
    return reduce_end(&r, reduce_fold(s, x, x->dtype, REDUCE_SUM, r.axes), dtype_summed(x->dtype));
}

static tn_tensor *fold_axes(tn_scope *s, const void *axes, tn_tensor *x, reduction kind) {
    return reduce_fold(s, x, tn_dtype_of(x), kind, *(const axis_set *)axes);
}

/* The product of the others, found without dividing by a zero. */
tn_tensor *reduce_product_gradient(tn_scope *s, group_folder *fold, const void *groups, tn_tensor *x,
                                   tn_tensor *dy) {
    tn_tensor *is_zero = tn_equal(s, x, tn_int(s, 0)), *nonzero = tn_where(s, is_zero, tn_int(s, 1), x);
    tn_tensor *product = fold(s, groups, nonzero, REDUCE_PRODUCT),
              *zeros = fold(s, groups, is_zero, REDUCE_SUM);
    fusion f;
    fusion_begin(&f, s);
    term others = term_binary(&f, OP_divide, term_of(&f, product), term_of(&f, nonzero));
    term no_other_zero = term_binary(&f, OP_equal, term_of(&f, zeros), term_of(&f, is_zero));
    term gradient = term_binary(&f, OP_multiply, term_of(&f, dy), others);
    return fusion_sum_to(&f, term_where(&f, no_other_zero, gradient, term_int(0)), x);
}

static void prod_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    grads[0] = reduce_product_gradient(s, fold_axes, node->settings, node->inputs[0], dy);
}

tn_tensor *tn_prod(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode) {
    reduce_call r;
    if (!reduce_begin(&r, s, "prod", x, axes, mode)) return NULL;
    tn_tensor *out = reduce_fold(s, x, x->dtype, REDUCE_PRODUCT, r.axes);
    grad_rule rule = {prod_backward, READS_INPUT(0), &r.axes, sizeof r.axes, NULL};
    return reduce_end(&r, op_record(&r.call, out, &rule), dtype_summed(x->dtype));
}

/* Ties share the gradient equally. */
tn_tensor *reduce_extreme_gradient(tn_scope *s, group_folder *fold, const void *groups, tn_tensor *x,
                                   tn_tensor *result, tn_tensor *dy) {
    tn_tensor *chosen = tn_logical_or(s, tn_equal(s, x, result), tn_isnan(s, x));
    return tn_where(s, chosen, tn_divide(s, dy, fold(s, groups, chosen, REDUCE_SUM)), tn_int(s, 0));
}

static void extreme_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    grads[0] = reduce_extreme_gradient(s, fold_axes, node->settings, node->inputs[0], node->result, dy);
}

static tn_tensor *extreme(tn_scope *s, const char *name, reduction kind, tn_tensor *x, tn_ints axes,
                          tn_axes_mode mode) {
    reduce_call r;
    if (!reduce_begin(&r, s, name, x, axes, mode)) return NULL;
    if (r.count == 0) tn_fail(s, TN_ERR_SHAPE, "an empty axis of %s has no %s", LABEL(x), name);
    tn_tensor *out = reduce_fold(s, x, x->dtype, kind, r.axes);
    grad_rule rule = {extreme_backward, READS_INPUT(0) | READS_RESULT, &r.axes, sizeof r.axes, NULL};
    return reduce_end(&r, op_record(&r.call, out, &rule), x->dtype);
}

tn_tensor *tn_min(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode) {
    return extreme(s, "min", REDUCE_MIN, x, axes, mode);
}

tn_tensor *tn_max(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode) {
    return extreme(s, "max", REDUCE_MAX, x, axes, mode);
}

static tn_tensor *fold_truth(tn_scope *s, const char *name, reduction kind, tn_tensor *x, tn_ints axes,
                             tn_axes_mode mode) {
    reduce_call r;
    if (!reduce_begin(&r, s, name, x, axes, mode)) return NULL;
    return reduce_end(&r, reduce_fold(s, x, TN_BOOL, kind, r.axes), reduction_dtype(kind, TN_BOOL));
}

tn_tensor *tn_all(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode) {
    return fold_truth(s, "all", REDUCE_MIN, x, axes, mode);
}

tn_tensor *tn_any(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode) {
    return fold_truth(s, "any", REDUCE_MAX, x, axes, mode);
}

tn_tensor *tn_count_nonzero(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode) {
    return fold_truth(s, "count_nonzero", REDUCE_SUM, x, axes, mode);
}
