/* Eigenvalues and eigenvectors. */
#include "linalg/decomposition.h"

static const char *const NAMES[] = {"eigenvalues", "eigenvectors"};
static const char DIVERGES[] = "has eigenvalues that do not converge";

static tn_tensor *eigh_backward(tn_scope *s, tn_tensor *x, tn_tensor *const *factors,
                                tn_tensor *const *gradients) {
    tn_tensor *v = factors[1], *vh = matrices_adjoint(s, v);
    tn_tensor *turns = matrices_over_gaps(s, tn_matmul(s, vh, gradients[1]), factors[0]);
    tn_tensor *inner = matrices_by_diagonal(s, matrices_rows(x), matrices_row(s, gradients[0]), turns);
    return matrices_hermitian_part(s, tn_matmul(s, v, tn_matmul(s, inner, vh)));
}

/* A record needs the vectors even if the caller does not. */
static void eigh(tn_scope *s, tn_tensor *x, bool vectors, tn_tensor *factors[2]) {
    int64_t n = matrices_rows(x);
    lapack_job job = {LAPACK_EIGH,
                      n,
                      n,
                      .vectors = vectors || record_needed(s, &x, 1),
                      .failure = DIVERGES,
                      .batch = matrices_batch(x)};
    job.a = decomposition_to_columns(s, decomposition_triangle(s, x, TN_LOWER));
    factors[0] = job.values = op_allocate(s, dtype_part(x->dtype), BATCH_OF(job.batch, n));
    lapack_run(s, &job);
    factors[1] = job.vectors ? decomposition_from_columns(s, job.a) : NULL;
    decomposition_record(s, x, factors, 2, eigh_backward, false);
}

static tn_tensor *eig_backward(tn_scope *s, tn_tensor *x, tn_tensor *const *factors,
                               tn_tensor *const *gradients) {
    /* Complex products need an axis to spare, which a real `x` of the highest rank does not leave. */
    int64_t n = matrices_rows(x);
    tn_tensor *v = tn_reshape(s, factors[1], TN_SHAPE(-1, n, n)), *vh = matrices_adjoint(s, v);
    tn_tensor *w = tn_reshape(s, factors[0], TN_SHAPE(-1, n)), *dw = tn_reshape(s, gradients[0], tn_shape(w));
    tn_tensor *dv = tn_reshape(s, gradients[1], tn_shape(v));
    /* Each vector keeps its length, so its gradient loses the part along it. */
    tn_tensor *along = tn_real(s, tn_vecdot(s, v, dv, -2));
    dv = tn_subtract(s, dv, tn_multiply(s, v, matrices_row(s, along)));
    tn_tensor *turns = matrices_over_gaps(s, tn_matmul(s, vh, dv), tn_conj(s, w));
    tn_tensor *inner = matrices_by_diagonal(s, n, matrices_row(s, dw), turns);
    return tn_reshape(s, decomposition_solve(s, vh, tn_matmul(s, inner, vh)), tn_shape(x));
}

static void eig(tn_scope *s, tn_tensor *x, bool vectors, tn_tensor *factors[2]) {
    int64_t n = matrices_rows(x);
    tn_dtype dtype = dtype_complex(x->dtype);
    lapack_job job = {LAPACK_EIG,
                      n,
                      n,
                      .failure = DIVERGES,
                      .batch = matrices_batch(x),
                      .a = decomposition_to_columns(s, x)};
    factors[0] = job.values = op_allocate(s, dtype, BATCH_OF(job.batch, n));
    if (vectors || record_needed(s, &x, 1)) job.right = lapack_allocate(s, dtype, tn_shape(x));
    lapack_run(s, &job);
    factors[1] = job.right ? decomposition_from_columns(s, job.right) : NULL;
    decomposition_record(s, x, factors, 2, eig_backward, false);
}

typedef void eigen_solver(tn_scope *s, tn_tensor *x, bool vectors, tn_tensor *factors[2]);

static tn_list *values_and_vectors(tn_scope *s, const char *name, tn_tensor *x, eigen_solver *solver) {
    decomposition d;
    if (!decomposition_begin(&d, s, name, x, SQUARE_MATRICES)) return NULL;
    tn_tensor *factors[2];
    solver(s, d.a, true, factors);
    return decomposition_end_list(&d, NAMES, (tn_tensors){factors, 2});
}

static tn_tensor *values_alone(tn_scope *s, const char *name, tn_tensor *x, eigen_solver *solver) {
    decomposition d;
    if (!decomposition_begin(&d, s, name, x, SQUARE_MATRICES)) return NULL;
    tn_tensor *factors[2];
    solver(s, d.a, false, factors);
    return decomposition_end(&d, factors[0]);
}

tn_list *tn_eigh(tn_scope *s, tn_tensor *x) {
    return values_and_vectors(s, "eigh", x, eigh);
}

tn_tensor *tn_eigvalsh(tn_scope *s, tn_tensor *x) {
    return values_alone(s, "eigvalsh", x, eigh);
}

tn_list *tn_eig(tn_scope *s, tn_tensor *x) {
    return values_and_vectors(s, "eig", x, eig);
}

tn_tensor *tn_eigvals(tn_scope *s, tn_tensor *x) {
    return values_alone(s, "eigvals", x, eig);
}
