/* Square systems of equations, and inverses. */
#include "linalg/decomposition.h"

#include <tenon/create.h>

static const char SINGULAR[] = "is singular";

lapack_job decomposition_lu(tn_scope *s, tn_tensor *a, bool checks_finite, const char *if_singular) {
    if (!scope_ok(s)) return (lapack_job){0};
    int64_t n = matrices_rows(a);
    lapack_job job = {LAPACK_LU, n, n, .failure = if_singular, .batch = matrices_batch(a)};
    job.a = tn_copy(s, tn_detach(s, a));
    job.values = op_allocate(s, TN_I32, BATCH_OF(job.batch, n));
    if (checks_finite) lapack_require_finite(s, job.a);
    lapack_run(s, &job);
    return job;
}

/* Goes on from the factors in `job`. Each matrix is factored once, however many it is broadcast to. */
static tn_tensor *substituted(tn_scope *s, lapack_job job, lapack_routine routine, tn_tensor *b) {
    if (!scope_ok(s)) return NULL;
    shape_buffer batch = shape_copy(job.batch);
    shape_broadcast(&batch, matrices_batch(b));
    job.routine = routine;
    job.batch = shape_ints(&batch);
    job.columns = matrices_columns(b);
    job.left = tn_copy(s, tn_broadcast_to(s, tn_detach(s, b), BATCH_OF(job.batch, job.n, job.columns)));
    return lapack_run(s, &job) ? job.left : NULL;
}

static void solve_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    tn_tensor *a = node->inputs[0];
    grads[1] = decomposition_solve(s, matrices_adjoint(s, a), dy);
    if (grad_wanted(node, 0))
        grads[0] = matrices_outer_gradient(s, tn_negative(s, grads[1]), node->result, a);
}

static tn_tensor *solve(tn_scope *s, tn_tensor *a, tn_tensor *b, bool checks) {
    tn_tensor *x =
        substituted(s, decomposition_lu(s, a, checks, checks ? SINGULAR : NULL), LAPACK_LU_SOLVE, b);
    grad_rule rule = {.backward = solve_backward, .reads = READS_INPUT(0) | READS_RESULT};
    return record_result(s, x, (tn_tensor *[]){a, b}, 2, &rule);
}

tn_tensor *decomposition_solve(tn_scope *s, tn_tensor *a, tn_tensor *b) {
    return solve(s, a, b, false);
}

static tn_tensor *end_system(decomposition *d, tn_tensor *x) {
    return decomposition_end(d, d->b_is_vector ? tn_squeeze(d->call.scope.s, x, TN_AXES(-1)) : x);
}

tn_tensor *tn_solve(tn_scope *s, tn_tensor *a, tn_tensor *b) {
    decomposition d;
    if (!decomposition_begin_system(&d, s, "solve", a, b, SQUARE_MATRICES)) return NULL;
    return end_system(&d, solve(s, d.a, d.b, true));
}

static void triangular_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    tn_tensor *a = node->inputs[0];
    bool upper = *(const tn_triangle *)node->settings == TN_UPPER;
    grads[1] = decomposition_solve_triangular(s, matrices_adjoint(s, a), dy, upper ? TN_LOWER : TN_UPPER);
    if (!grad_wanted(node, 0)) return;
    tn_tensor *whole = matrices_outer_gradient(s, tn_negative(s, grads[1]), node->result, a);
    grads[0] = (upper ? tn_triu : tn_tril)(s, whole, 0);
}

static tn_tensor *solve_triangular(tn_scope *s, tn_tensor *a, tn_tensor *b, tn_triangle triangle,
                                   bool checks) {
    if (!scope_ok(s)) return NULL;
    int64_t n = matrices_rows(a);
    lapack_job job = {
        LAPACK_PIVOTS, n, n, .upper = triangle == TN_UPPER, .failure = SINGULAR, .batch = matrices_batch(a)};
    job.a = checks ? decomposition_triangle(s, a, triangle) : tn_contiguous(s, tn_detach(s, a));
    if (checks && lapack_require_finite(s, job.a)) lapack_run(s, &job);
    grad_rule rule = {triangular_backward, READS_INPUT(0) | READS_RESULT, &triangle, sizeof triangle, NULL};
    return record_result(s, substituted(s, job, LAPACK_TRIANGULAR, b), (tn_tensor *[]){a, b}, 2, &rule);
}

tn_tensor *decomposition_solve_triangular(tn_scope *s, tn_tensor *a, tn_tensor *b, tn_triangle triangle) {
    return solve_triangular(s, a, b, triangle, false);
}

tn_tensor *tn_solve_triangular(tn_scope *s, tn_tensor *a, tn_tensor *b, tn_triangle triangle) {
    decomposition d;
    if (!decomposition_begin_system(&d, s, "solve_triangular", a, b, SQUARE_MATRICES)) return NULL;
    decomposition_check_triangle(s, triangle);
    return end_system(&d, solve_triangular(s, d.a, d.b, triangle, true));
}

static void inv_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    tn_tensor *adjoint = matrices_adjoint(s, node->result);
    grads[0] = tn_negative(s, tn_matmul(s, adjoint, tn_matmul(s, dy, adjoint)));
}

tn_tensor *tn_inv(tn_scope *s, tn_tensor *x) {
    decomposition d;
    if (!decomposition_begin(&d, s, "inv", x, SQUARE_MATRICES)) return NULL;
    int64_t n = matrices_rows(x);
    lapack_job job = decomposition_lu(s, d.a, true, SINGULAR);
    tn_tensor *inverse =
        substituted(s, job, LAPACK_LU_SOLVE, x->count ? tn_eye(s, d.a->dtype, n, n, 0) : d.a);
    grad_rule rule = {.backward = inv_backward, .reads = READS_RESULT};
    return decomposition_end(&d, record_result(s, inverse, &d.a, 1, &rule));
}
