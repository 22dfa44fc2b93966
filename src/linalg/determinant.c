/* Determinants. */
#include "backend/maths.h"
#include "linalg/decomposition.h"
#include "ops/wide.h"

#include <float.h>
#include <tenon/create.h>

/* Gives the determinant, or else its sign and the logarithm of its size. */
static void determine(tn_scope *s, tn_tensor *x, tn_tensor **value, tn_tensor **logarithm) {
    lapack_job job = decomposition_lu(s, x, true, NULL);
    job.routine = LAPACK_DETERMINANT;
    *value = job.left = tn_ones(s, x->dtype, matrices_batch(x));
    if (logarithm) *logarithm = job.right = tn_zeros(s, dtype_part(x->dtype), matrices_batch(x));
    lapack_run(s, &job);
}

static tn_tensor *times_each(tn_scope *s, tn_tensor *numbers, tn_tensor *matrices) {
    return tn_multiply(s, tn_expand_dims(s, numbers, TN_AXES(-2, -1)), matrices);
}

/* From the same factors as the determinant, so that the error of a tiny pivot cancels in their product. */
static tn_tensor *inverse_adjoint(tn_scope *s, tn_tensor *x) {
    int64_t n = tn_dim(s, x, -1);
    return matrices_adjoint(s, decomposition_solve(s, x, tn_eye(s, tn_dtype_of(x), n, n, 0)));
}

static bool all_true(tn_scope *s, tn_tensor *x) {
    return tn_item_int(s, tn_all(s, x, TN_ALL_AXES, TN_DROP_AXES));
}

/* x * 2^exponent */
static tn_tensor *scaled(tn_scope *s, tn_tensor *x, tn_tensor *exponent) {
    if (!dtype_is_complex(tn_dtype_of(x))) return wide_value(s, (wide){x, exponent});
    tn_tensor *real = scaled(s, tn_real(s, x), exponent);
    return tn_complex(s, real, scaled(s, tn_imag(s, x), exponent));
}

/*
 * dy times the conjugate cofactors, three ways. This one is the quickest, but gives NULL if the determinant,
 * its product with dy or the inverse is out of range.
 */
static tn_tensor *gradient_by_inverse(tn_scope *s, tn_tensor *x, tn_tensor *det, tn_tensor *dy) {
    tn_tensor *least = tn_float(s, dtype_part(x->dtype) == TN_F64 ? DBL_MIN : FLT_MIN);
    tn_tensor *weight = tn_multiply(s, dy, matrices_conj(s, det));
    tn_tensor *weight_size = tn_where(s, tn_astype(s, dy, TN_BOOL), tn_abs(s, weight), least);
    if (!all_true(s, tn_greater_equal(s, tn_minimum(s, tn_abs(s, det), weight_size), least))) return NULL;
    tn_tensor *gradient = times_each(s, weight, inverse_adjoint(s, x));
    return all_true(s, tn_isfinite(s, gradient)) ? gradient : NULL;
}

/* The other two take dy as a fraction and an exponent. This one gives NULL if the inverse is not finite. */
static tn_tensor *gradient_by_logarithm(tn_scope *s, tn_tensor *x, wide dy) {
    tn_tensor *inverse = inverse_adjoint(s, x);
    if (!all_true(s, tn_isfinite(s, inverse))) return NULL;
    tn_list *det = tn_slogdet(s, x);
    tn_tensor *bits = tn_divide(s, tn_list_at(s, det, 1), tn_float(s, LN_2));
    tn_tensor *exponent = tn_round(s, tn_detach(s, bits));
    tn_tensor *size = tn_pow(s, tn_int(s, 2), tn_subtract(s, bits, exponent));
    tn_tensor *weight =
        tn_multiply(s, dy.fraction, tn_multiply(s, matrices_conj(s, tn_list_at(s, det, 0)), size));
    exponent = tn_expand_dims(s, tn_add(s, exponent, dy.exponent), TN_AXES(-2, -1));
    return scaled(s, times_each(s, weight, inverse), exponent);
}

/* This one holds for singular matrices. The power of two takes the place of the value that is left out. */
static tn_tensor *gradient_by_svd(tn_scope *s, tn_tensor *x, wide dy) {
    tn_list *svd = tn_svd(s, x, TN_REDUCED);
    tn_tensor *u = tn_list_at(s, svd, 0), *values = tn_list_at(s, svd, 1), *vh = tn_list_at(s, svd, 2);
    tn_tensor *power = scaled(s, tn_int(s, 1), tn_expand_dims(s, dy.exponent, TN_AXES(-2, -1)));
    tn_tensor *but_one = matrices_by_diagonal(s, tn_dim(s, x, -1), power, matrices_column(s, values));
    tn_tensor *others = tn_prod(s, but_one, TN_AXES(-2), TN_KEEP_AXES);
    tn_tensor *phase = matrices_conj(s, tn_det(s, tn_matmul(s, u, vh)));
    return times_each(s, tn_multiply(s, dy.fraction, phase), tn_matmul(s, tn_multiply(s, u, others), vh));
}

static void det_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    grads[0] = gradient_by_inverse(s, node->inputs[0], node->result, dy);
    if (grads[0]) return;
    tn_dtype dtype = tn_result_type(dy->dtype, TN_F64);
    tn_tensor *x = tn_astype(s, node->inputs[0], dtype), *factor = tn_astype(s, dy, dtype);
    tn_tensor *exponent = tn_floor(s, wide_log_fraction(s, (wide){tn_detach(s, factor), NULL}));
    wide parts = {scaled(s, factor, tn_negative(s, exponent)), exponent};
    grads[0] = gradient_by_logarithm(s, x, parts);
    if (!grads[0]) grads[0] = gradient_by_svd(s, x, parts);
}

tn_tensor *tn_det(tn_scope *s, tn_tensor *x) {
    decomposition d;
    if (!decomposition_begin(&d, s, "det", x, SQUARE_MATRICES)) return NULL;
    tn_tensor *det;
    determine(s, d.a, &det, NULL);
    grad_rule rule = {.backward = det_backward, .reads = READS_INPUT(0) | READS_RESULT};
    return decomposition_end(&d, record_result(s, det, &d.a, 1, &rule));
}

static tn_tensor *slogdet_backward(tn_scope *s, tn_tensor *x, tn_tensor *const *factors,
                                   tn_tensor *const *gradients) {
    /* The sign can only turn, so just the imaginary part of this counts. */
    tn_tensor *turn = tn_multiply(s, matrices_conj(s, factors[0]), gradients[0]);
    tn_tensor *weight = tn_add(s, gradients[1], tn_subtract(s, turn, matrices_real(s, turn)));
    return times_each(s, weight, inverse_adjoint(s, x));
}

tn_list *tn_slogdet(tn_scope *s, tn_tensor *x) {
    decomposition d;
    if (!decomposition_begin(&d, s, "slogdet", x, SQUARE_MATRICES)) return NULL;
    tn_tensor *parts[2];
    determine(s, d.a, &parts[0], &parts[1]);
    decomposition_record(s, d.a, parts, 2, slogdet_backward, true);
    return decomposition_end_list(&d, (const char *[]){"sign", "logabsdet"}, (tn_tensors){parts, 2});
}
