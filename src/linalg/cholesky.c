/* The Cholesky factor. */
#include "linalg/decomposition.h"

#include <tenon/create.h>

/* From dL = L phi(L^-1 dA L^-H), where phi takes the lower triangle and halves the diagonal. */
static void cholesky_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    bool upper = *(const tn_triangle *)node->settings == TN_UPPER;
    tn_tensor *u = upper ? node->result : matrices_adjoint(s, node->result);
    tn_tensor *inner = tn_matmul(s, u, upper ? matrices_adjoint(s, dy) : dy);
    tn_tensor *phi = matrices_by_diagonal(s, matrices_rows(dy), tn_multiply(s, inner, tn_float(s, 0.5)),
                                          tn_tril(s, inner, -1));
    tn_tensor *half = decomposition_solve_triangular(s, u, phi, TN_UPPER);
    tn_tensor *whole = decomposition_solve_triangular(s, u, matrices_adjoint(s, half), TN_UPPER);
    grads[0] = matrices_hermitian_part(s, whole);
}

tn_tensor *tn_cholesky(tn_scope *s, tn_tensor *x, tn_triangle triangle) {
    decomposition d;
    if (!decomposition_begin(&d, s, "cholesky", x, SQUARE_MATRICES)) return NULL;
    decomposition_check_triangle(s, triangle);
    int64_t n = matrices_rows(x);
    lapack_job job = {
        LAPACK_CHOLESKY,           n, n, .upper = triangle == TN_UPPER, .failure = "is not positive definite",
        .batch = matrices_batch(x)};
    job.a = decomposition_triangle(s, d.a, triangle);
    if (lapack_require_finite(s, job.a)) lapack_run(s, &job);
    grad_rule rule = {cholesky_backward, READS_RESULT, &triangle, sizeof triangle, NULL};
    return decomposition_end(&d, record_result(s, job.a, &d.a, 1, &rule));
}
