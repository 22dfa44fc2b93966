/* Means, spreads, lengths and closeness. */
#include "ops/reduce.h"

#include <math.h>
#include <tenon/axis.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>

/* In f64, with the reduced axes kept. Integers are added as floats, so that they cannot wrap. */
static tn_tensor *mean_of(tn_scope *s, const reduce_call *r, tn_tensor *x) {
    tn_dtype as = dtype_is_float(r->x->dtype) ? r->x->dtype : TN_F64;
    return tn_divide(s, reduce_fold(s, x, as, REDUCE_SUM, r->axes), tn_int(s, r->count));
}

tn_tensor *tn_mean(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode) {
    reduce_call r;
    if (!reduce_begin(&r, s, "mean", x, axes, mode)) return NULL;
    return reduce_end(&r, mean_of(s, &r, x), dtype_real(x->dtype));
}

/* Two passes, so that a large mean does not swamp a small spread. */
static tn_tensor *variance_of(tn_scope *s, const reduce_call *r, double correction) {
    /* The gaps sum to zero, so no gradient is lost by holding the mean still. */
    tn_tensor *mean = mean_of(s, r, tn_detach(s, r->x));
    fusion f;
    fusion_begin(&f, s);
    term x = term_of(&f, r->x), gap = term_binary(&f, OP_subtract, x, term_of(&f, mean));
    tn_tensor *squares = fusion_reduce(&f, term_unary(&f, OP_square, gap), REDUCE_SUM, r->axes);
    double divisor = (double)r->count - correction;
    return tn_divide(s, squares, tn_float(s, divisor > 0 ? divisor : NAN));
}

tn_tensor *tn_var(tn_scope *s, tn_tensor *x, tn_ints axes, double correction, tn_axes_mode mode) {
    reduce_call r;
    if (!reduce_begin(&r, s, "var", x, axes, mode)) return NULL;
    return reduce_end(&r, variance_of(s, &r, correction), dtype_real(x->dtype));
}

/* The root of `square`, and `otherwise` for 0, where the root has no finite gradient. */
static tn_tensor *root_or(tn_scope *s, tn_tensor *square, int64_t otherwise) {
    fusion f;
    fusion_begin(&f, s);
    term x = term_of(&f, square), is_zero = term_binary(&f, OP_equal, x, term_int(0));
    return fusion_map(&f,
                      term_unary(&f, OP_sqrt, term_where(&f, is_zero, term_int(otherwise * otherwise), x)));
}

tn_tensor *tn_std(tn_scope *s, tn_tensor *x, tn_ints axes, double correction, tn_axes_mode mode) {
    reduce_call r;
    if (!reduce_begin(&r, s, "std", x, axes, mode)) return NULL;
    return reduce_end(&r, root_or(s, variance_of(s, &r, correction), 0), dtype_real(x->dtype));
}

/* Only the squares of f64 can leave the range of f64. Dividing by the largest first changes no direction. */
static tn_tensor *within_range(tn_scope *s, tn_tensor *x, axis_set axes) {
    if (x->dtype != TN_F64) return x;
    fusion f;
    fusion_begin(&f, s);
    tn_tensor *largest = fusion_reduce(&f, term_unary(&f, OP_abs, term_of(&f, x)), REDUCE_MAX, axes);
    return tn_divide(s, x, tn_where(s, tn_greater(s, largest, tn_int(s, 0)), largest, tn_int(s, 1)));
}

tn_tensor *tn_normalize(tn_scope *s, tn_tensor *x, int axis) {
    reduce_call r;
    if (!reduce_begin(&r, s, "normalize", x, TN_AXES(axis), TN_KEEP_AXES)) return NULL;
    /* Empty lanes can be too many to have a length each. */
    if (!x->count) return op_end(&r.call, tn_copy(s, tn_astype(s, x, dtype_real(x->dtype))));
    tn_tensor *scaled = within_range(s, x, r.axes);
    fusion f;
    fusion_begin(&f, s);
    term wide = term_cast(&f, term_of(&f, scaled), TN_F64);
    tn_tensor *length = root_or(s, fusion_reduce(&f, term_unary(&f, OP_square, wide), REDUCE_SUM, r.axes), 1);
    fusion_begin(&f, s);
    wide = term_of(&f, scaled);
    term unit = term_binary(&f, OP_divide, wide, term_of(&f, length));
    return op_end(&r.call, fusion_map(&f, term_cast(&f, unit, dtype_real(x->dtype))));
}

static term closeness(fusion *f, tn_tensor *a, tn_tensor *b, double rtol, double atol) {
    if (!(rtol >= 0 && atol >= 0)) tn_fail(f->s, TN_ERR_ARGUMENT, "rtol and atol must be 0 or more");
    term x = term_cast(f, term_of(f, a), TN_F64), y = term_cast(f, term_of(f, b), TN_F64);
    term gap = term_unary(f, OP_abs, term_binary(f, OP_subtract, x, y));
    term relative = term_binary(f, OP_multiply, term_unary(f, OP_abs, y), term_float(rtol));
    term near = term_binary(f, OP_less_equal, gap, term_binary(f, OP_add, relative, term_float(atol)));
    term finite_and_near = term_binary(f, OP_logical_and, near, term_unary(f, OP_isfinite, gap));
    return term_binary(f, OP_logical_or, finite_and_near, term_binary(f, OP_equal, x, y));
}

tn_tensor *tn_isclose(tn_scope *s, tn_tensor *a, tn_tensor *b, double rtol, double atol) {
    op_call call;
    if (!op_begin(&call, s, "isclose", OPERANDS(a, b))) return NULL;
    fusion f;
    fusion_begin(&f, s);
    return op_end(&call, fusion_map(&f, closeness(&f, a, b, rtol, atol)));
}

bool tn_allclose(tn_scope *s, tn_tensor *a, tn_tensor *b, double rtol, double atol) {
    op_call call;
    if (!op_begin(&call, s, "allclose", OPERANDS(a, b))) return false;
    fusion f;
    fusion_begin(&f, s);
    bool close = tn_item_int(s, fusion_reduce(&f, closeness(&f, a, b, rtol, atol), REDUCE_MIN, ~(axis_set)0));
    return op_finish(&call) == TN_OK && close;
}
