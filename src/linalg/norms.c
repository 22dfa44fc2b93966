/* Norms of vectors and of matrices. */
#include "linalg/matrices.h"
#include "ops/reduce.h"

#include <math.h>

/* sum((|x| / scale)^order)^(1 / order) * scale, in f64. `scale` may be NULL. */
static tn_tensor *power_sum(tn_scope *s, tn_tensor *x, tn_tensor *scale, axis_set axes, double order) {
    fusion f;
    fusion_begin(&f, s);
    term size = term_of(&f, x);
    size = term_cast(&f, dtype_is_complex(size.dtype) ? term_unary(&f, OP_abs, size) : size, TN_F64);
    if (scale) size = term_binary(&f, OP_divide, size, term_of(&f, scale));
    term power = order == 2 ? term_unary(&f, OP_square, size)
                            : term_binary(&f, OP_pow, term_unary(&f, OP_abs, size), term_float(order));
    tn_tensor *sum = fusion_reduce(&f, power, REDUCE_SUM, axes);
    tn_tensor *root = order == 2 ? tn_sqrt(s, sum) : tn_pow(s, sum, tn_float(s, 1 / order));
    return scale ? tn_multiply(s, root, scale) : root;
}

/* Whether no square behind these Euclidean norms of f64 can have left the range. A GPU is not waited for. */
static bool squares_fitted(const tn_tensor *norms) {
    if (!norms || tn_device_of(norms) != TN_CPU) return false;
    for (int64_t i = 0; i < norms->count; i++)
        if (!(((const double *)norms->data)[i] > 0x1p-450 && ((const double *)norms->data)[i] < INFINITY))
            return false;
    return true;
}

static tn_tensor *p_norm(const reduce_call *r, tn_tensor *x, double order) {
    tn_scope *s = r->call.scope.s;
    if (order == 2 || !r->count) {
        tn_tensor *plain = power_sum(s, x, NULL, r->axes, order);
        if (!r->count || dtype_part(tn_dtype_of(x)) != TN_F64 || squares_fitted(plain)) return plain;
    }
    /* In units of the element that weighs most, no power is above 1. */
    tn_tensor *most = reduce_fold(s, tn_abs(s, x), TN_F64, order > 0 ? REDUCE_MAX : REDUCE_MIN, r->axes);
    tn_tensor *usable = tn_logical_and(s, tn_isfinite(s, most), tn_greater(s, most, tn_int(s, 0)));
    return power_sum(s, x, tn_where(s, usable, most, tn_int(s, 1)), r->axes, order);
}

/* sign(x) (|x| / norm)^(order - 1), or zero where the element or the norm is. */
static void p_norm_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    double order = *(const double *)node->settings;
    tn_tensor *zero = tn_int(s, 0), *one = tn_int(s, 1), *vanishes = tn_equal(s, node->result, zero);
    tn_tensor *slope = tn_divide(s, node->inputs[0], tn_where(s, vanishes, one, node->result));
    if (order != 2) {
        tn_tensor *size = tn_abs(s, tn_where(s, tn_equal(s, slope, zero), one, slope));
        slope = tn_multiply(s, tn_divide(s, slope, size), tn_pow(s, size, tn_float(s, order - 1)));
    }
    grads[0] = tn_multiply(s, slope, tn_where(s, vanishes, zero, dy));
}

/* The largest or smallest of some magnitudes, where the largest of none is 0. */
static tn_tensor *extreme(tn_scope *s, tn_tensor *sizes, tn_ints axes, bool largest, bool none,
                          tn_axes_mode mode) {
    return (!largest ? tn_min : none ? tn_sum : tn_max)(s, sizes, axes, mode);
}

tn_tensor *tn_vector_norm(tn_scope *s, tn_tensor *x, tn_ints axes, double order, tn_axes_mode mode) {
    reduce_call r;
    if (!reduce_begin_complex(&r, s, "vector_norm", x, axes, mode)) return NULL;
    if (isnan(order)) tn_fail(s, TN_ERR_ARGUMENT, "the order is NaN");
    tn_dtype dtype = dtype_part(dtype_real(x->dtype));
    x = tn_astype(s, r.x, dtype_real(x->dtype));
    if (order == 1) return reduce_end(&r, tn_sum(s, tn_abs(s, x), axes, TN_KEEP_AXES), dtype);
    if (isinf(order))
        return reduce_end(&r, extreme(s, tn_abs(s, x), axes, order > 0, !r.count, TN_KEEP_AXES), dtype);
    if (order == 0) {
        tn_tensor *count = tn_astype(s, tn_count_nonzero(s, x, axes, TN_KEEP_AXES), dtype);
        return reduce_end(&r, record_constant(s, count, &x, 1), dtype);
    }
    tn_tensor *norm = tn_astype(s, p_norm(&r, tn_detach(s, x), order), dtype_working(dtype));
    grad_rule rule = {p_norm_backward, READS_INPUT(0) | READS_RESULT, &order, sizeof order, NULL};
    return reduce_end(&r, record_result(s, norm, &x, 1, &rule), dtype);
}

tn_tensor *tn_matrix_norm(tn_scope *s, tn_tensor *x, tn_matrix_norm_kind kind, tn_axes_mode mode) {
    op_call call;
    if (!op_begin_complex(&call, s, "matrix_norm", OPERANDS(x))) return NULL;
    if ((unsigned)kind > TN_NORM_NUCLEAR)
        tn_fail(s, TN_ERR_ARGUMENT, "there is no norm of kind %d", (int)kind);
    if (!matrices_require(s, x, "x")) return op_end(&call, NULL);
    tn_ints both = TN_AXES(-2, -1);
    if (kind == TN_NORM_FROBENIUS) return op_end(&call, tn_vector_norm(s, x, both, 2, mode));
    if (!tn_count(x) && !shape_product(matrices_batch(x), 0, x->rank - 2))
        return op_end(&call, tn_vector_norm(s, x, both, 1, mode));
    bool by_column = kind == TN_NORM_MAX_COLUMN || kind == TN_NORM_MIN_COLUMN;
    tn_tensor *sizes = kind >= TN_NORM_MAX_SINGULAR
                           ? matrices_row(s, tn_svdvals(s, x))
                           : tn_vector_norm(s, x, TN_AXES(by_column ? -2 : -1), 1, TN_KEEP_AXES);
    if (kind == TN_NORM_NUCLEAR) return op_end(&call, tn_sum(s, sizes, both, mode));
    bool largest = kind == TN_NORM_MAX_COLUMN || kind == TN_NORM_MAX_ROW || kind == TN_NORM_MAX_SINGULAR;
    return op_end(&call, extreme(s, sizes, both, largest, !tn_count(sizes), mode));
}
