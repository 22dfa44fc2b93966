/* Reductions: sums, extremes and truth. */
#include "ops/reduce.h"

#include <math.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/view.h>

bool reduce_begin_complex(reduce_call *r, tn_scope *s, const char *name, tn_tensor *x, tn_ints axes,
                          tn_axes_mode mode) {
    if (!op_begin_complex(&r->call, s, name, OPERANDS(x))) return false;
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

bool reduce_begin(reduce_call *r, tn_scope *s, const char *name, tn_tensor *x, tn_ints axes,
                  tn_axes_mode mode) {
    if (!reduce_begin_complex(r, s, name, x, axes, mode)) return false;
    return op_require_taken(s, x->dtype, OP_TAKES_REAL) || op_finish(&r->call) == TN_OK;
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

tn_tensor *reduce_fold_axes(tn_scope *s, const void *axes, tn_tensor *x, reduction kind) {
    return reduce_fold(s, x, tn_dtype_of(x), kind, *(const axis_set *)axes);
}

bool reduce_may_have_overflowed(const tn_tensor *sums) {
    if (!sums || !sums->count) return false;
    if (tn_device_of(sums) != TN_CPU) return true;
    for (int64_t i = 0; i < sums->count; i++)
        if (!isfinite(((const double *)sums->data)[i])) return true;
    return false;
}

void reduce_fix_overflow(tn_scope *s, tn_tensor *out, tn_tensor *shrunk, double divisor) {
    fusion f;
    fusion_begin(&f, s);
    term first = term_of(&f, out);
    term second = term_binary(&f, OP_divide, term_of(&f, shrunk), term_float(divisor * REDUCE_SHRINK));
    term fixed = term_where(&f, term_unary(&f, OP_isfinite, first), first, second);
    fusion_store(&f, &fixed, &out, 1);
}

static tn_tensor *sum_over(fusion *f, term x, axis_set axes, int64_t divisor, bool may_overflow) {
    tn_scope *s = f->s;
    tn_tensor *sums = fusion_reduce(f, x, REDUCE_SUM, axes);
    tn_tensor *out = divisor == 1 ? sums : tn_divide(s, sums, tn_int(s, divisor));
    if (!may_overflow || !divisor || !reduce_may_have_overflowed(out)) return out;
    bool was_recording = tn_set_recording(s, false);
    term shrunk = term_binary(f, OP_multiply, fusion_result(f), term_float(REDUCE_SHRINK));
    reduce_fix_overflow(s, out, fusion_reduce(f, shrunk, REDUCE_SUM, axes), (double)divisor);
    tn_set_recording(s, was_recording);
    return out;
}

tn_tensor *reduce_sum(fusion *f, term x, axis_set axes) {
    return sum_over(f, x, axes, 1, x.dtype == TN_F64);
}

tn_tensor *reduce_mean(fusion *f, term x, axis_set axes) {
    const shape_buffer *shape = &f->program.shape;
    if (shape_check(f->s, shape_ints(shape), 1) < 0) return NULL;
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (axis_in(axes, axis)) count *= shape->values[axis];
    return sum_over(f, dtype_is_inexact(x.dtype) ? x : term_cast(f, x, TN_F64), axes, count,
                    x.dtype == TN_F64);
}

tn_tensor *tn_sum(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode) {
    reduce_call r;
    if (!reduce_begin_complex(&r, s, "sum", x, axes, mode)) return NULL;
    fusion f;
    fusion_begin(&f, s);
    return reduce_end(&r, reduce_sum(&f, term_of(&f, r.x), r.axes), dtype_summed(x->dtype));
}

/* Ties share the gradient equally. */
tn_tensor *reduce_extreme_gradient(tn_scope *s, group_folder *fold, const void *groups, tn_tensor *x,
                                   tn_tensor *result, tn_tensor *dy) {
    tn_tensor *chosen = tn_logical_or(s, tn_equal(s, x, result), tn_isnan(s, x));
    return tn_where(s, chosen, tn_divide(s, dy, fold(s, groups, chosen, REDUCE_SUM)), tn_int(s, 0));
}

static void extreme_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    grads[0] =
        reduce_extreme_gradient(s, reduce_fold_axes, node->settings, node->inputs[0], node->result, dy);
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
    if (!reduce_begin_complex(&r, s, name, x, axes, mode)) return NULL;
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
