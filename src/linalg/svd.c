/* The singular value decomposition. */
#include "linalg/decomposition.h"

/* For vectors `u` that do not fill their space: (I - U U^H) dU S^-1 V^H, given k = U^H dU. */
static tn_tensor *out_of_span(tn_scope *s, tn_tensor *u, tn_tensor *du, tn_tensor *k, tn_tensor *values,
                              tn_tensor *vh) {
    tn_tensor *outside = tn_subtract(s, du, tn_matmul(s, u, k));
    return tn_matmul(s, matrices_quotient(s, outside, matrices_row(s, values)), vh);
}

/* U and V turn together by differences of singular values, and against each other by their sums. */
static tn_tensor *svd_backward(tn_scope *s, tn_tensor *x, tn_tensor *const *factors,
                               tn_tensor *const *gradients) {
    int64_t m = matrices_rows(x), n = matrices_columns(x), k = smaller(m, n);
    tn_tensor *u = tn_slice(s, factors[0], -1, 0, k, 1), *vh = tn_slice(s, factors[2], -2, 0, k, 1);
    tn_tensor *values = factors[1], *du = decomposition_reduced_gradient(s, gradients[0], -1, k);
    tn_tensor *dv = matrices_adjoint(s, decomposition_reduced_gradient(s, gradients[2], -2, k));
    tn_tensor *uh = matrices_adjoint(s, u), *ku = tn_matmul(s, uh, du), *kv = tn_matmul(s, vh, dv);

    tn_tensor *together = matrices_hermitian_part(s, matrices_over_gaps(s, tn_add(s, ku, kv), values));
    tn_tensor *apart = tn_subtract(s, ku, kv);
    apart = matrices_quotient(s, tn_subtract(s, apart, matrices_hermitian_part(s, apart)),
                              tn_add(s, matrices_row(s, values), matrices_column(s, values)));
    tn_tensor *inner = tn_add(s, matrices_by_diagonal(s, k, matrices_row(s, gradients[1]), together), apart);
    tn_tensor *dx = tn_matmul(s, u, tn_matmul(s, inner, vh));
    if (m > k) return tn_add(s, dx, out_of_span(s, u, du, ku, values, vh));
    if (n > k)
        return tn_add(s, dx,
                      matrices_adjoint(s, out_of_span(s, matrices_adjoint(s, vh), dv, kv, values, uh)));
    return dx;
}

/* A record needs the vectors even if the caller does not. */
static void svd(tn_scope *s, tn_tensor *x, bool vectors, bool complete, tn_tensor *factors[3]) {
    int64_t m = matrices_rows(x), n = matrices_columns(x), k = smaller(m, n);
    lapack_job job = {LAPACK_SVD,
                      m,
                      n,
                      .vectors = vectors || record_needed(s, &x, 1),
                      .complete = complete,
                      .batch = matrices_batch(x),
                      .failure = "has singular values that do not converge",
                      .a = decomposition_to_columns(s, x)};
    factors[1] = job.values = op_allocate(s, dtype_part(x->dtype), BATCH_OF(job.batch, k));
    if (complete && k == 0) {
        job.left = matrices_identity(s, x->dtype, job.batch, m);
        job.right = matrices_identity(s, x->dtype, job.batch, n);
    } else if (job.vectors && lapack_require_size(s, &job)) {
        job.left = lapack_allocate(s, x->dtype, BATCH_OF(job.batch, complete ? m : k, m));
        job.right = lapack_allocate(s, x->dtype, BATCH_OF(job.batch, n, complete ? n : k));
    }
    lapack_run(s, &job);
    factors[0] = job.left ? decomposition_from_columns(s, job.left) : NULL;
    factors[2] = job.right ? decomposition_from_columns(s, job.right) : NULL;
    decomposition_record(s, x, factors, 3, svd_backward, false);
}

tn_list *tn_svd(tn_scope *s, tn_tensor *x, tn_factor_size size) {
    decomposition d;
    if (!decomposition_begin(&d, s, "svd", x, ANY_MATRICES)) return NULL;
    decomposition_check_size(s, size);
    tn_tensor *factors[3];
    svd(s, d.a, true, size == TN_COMPLETE, factors);
    return decomposition_end_list(&d, (const char *[]){"U", "S", "Vh"}, (tn_tensors){factors, 3});
}

tn_tensor *tn_svdvals(tn_scope *s, tn_tensor *x) {
    decomposition d;
    if (!decomposition_begin(&d, s, "svdvals", x, ANY_MATRICES)) return NULL;
    tn_tensor *factors[3];
    svd(s, d.a, false, false, factors);
    return decomposition_end(&d, factors[1]);
}
