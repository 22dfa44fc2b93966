/* Decompositions against the identities that define them, and what they refuse. */
#include "support/system.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

POOL_THREADS(3)

#define MATRIX(dtype, m, n, ...) tensor_of(dtype, TN_SHAPE(m, n), VALUES(__VA_ARGS__))

/* Each call that takes square matrices refuses `x` in the same way. */
static void check_all_refuse(tn_tensor *x, tn_status status, const char *words) {
    static tn_tensor *(*const plain[])(tn_scope *, tn_tensor *) = {tn_inv, tn_det, tn_svdvals, tn_eigvalsh,
                                                                   tn_eigvals};
    static tn_list *(*const several[])(tn_scope *, tn_tensor *) = {tn_slogdet, tn_eigh, tn_eig};
    for (size_t i = 0; i < LENGTH(plain); i++)
        assert_fails(plain[i](s, x), status, words);
    for (size_t i = 0; i < LENGTH(several); i++)
        assert_fails(several[i](s, x), status, words);
    assert_fails(tn_solve(s, x, x), status, words);
    assert_fails(tn_solve_triangular(s, x, x, TN_LOWER), status, words);
    assert_fails(tn_cholesky(s, x, TN_LOWER), status, words);
    assert_fails(tn_qr(s, x, TN_REDUCED), status, words);
    assert_fails(tn_svd(s, x, TN_COMPLETE), status, words);
    assert_fails(tn_matrix_rank(s, x, NULL), status, words);
    assert_fails(tn_pinv(s, x, NULL), status, words);
    assert_fails(tn_lstsq(s, x, x, NULL), status, words);
    assert_fails(tn_matrix_power(s, x, -1), status, words);
    assert_fails(tn_matrix_norm(s, x, TN_NORM_NUCLEAR, TN_DROP_AXES), status, words);
}

#ifndef TENON_HAVE_LAPACK

TEST(without_lapack_every_decomposition_names_the_package) {
    check_all_refuse(MATRIX(TN_F32, 2, 2, 2, 1, 1, 2), TN_ERR_UNSUPPORTED, "libopenblas-serial-dev");
}

RUN_TESTS(CASE(without_lapack_every_decomposition_names_the_package))

#else

static const tn_dtype DTYPES[] = {TN_F32, TN_F64, TN_C64, TN_C128};

static tn_tensor *drawn(tn_dtype dtype, tn_ints shape) {
    tn_tensor *x = random_tensor(TN_F64, shape, -1, 1);
    if (tn_dtype_kind(dtype) == TN_KIND_COMPLEX) x = tn_complex(s, x, random_tensor(TN_F64, shape, -1, 1));
    return tn_astype(s, x, dtype);
}

static tn_tensor *adjoint(tn_tensor *x) {
    return tn_matrix_transpose(s, tn_conj(s, x));
}

static tn_tensor *times(tn_tensor *a, tn_tensor *b) {
    return tn_matmul(s, a, b);
}

static tn_tensor *columns_times(tn_tensor *x, tn_tensor *values) {
    return tn_multiply(s, x, tn_expand_dims(s, values, TN_AXES(-2)));
}

static tn_tensor *identity(tn_dtype dtype, int64_t n) {
    return tn_eye(s, dtype, n, n, 0);
}

/* Within 200 roundings of numbers near 1. */
#define assert_close(a, b) assert_true(roundings_apart(a, b) < 200)
static double roundings_apart(tn_tensor *a, tn_tensor *b) {
    tn_tensor *gap = tn_max(s, tn_abs(s, tn_subtract(s, a, b)), TN_ALL_AXES, TN_DROP_AXES);
    assert_ok();
    return tn_item_float(s, gap) / (tn_dtype_of(gap) == TN_F32 ? 0x1p-23 : 0x1p-52);
}

static tn_tensor *positive_definite(tn_dtype dtype, int64_t count, int64_t n) {
    tn_tensor *x = drawn(dtype, TN_SHAPE(count, n, n));
    return tn_add(s, tn_divide(s, times(x, adjoint(x)), tn_int(s, n)), identity(dtype, n));
}

/* Sides on both sides of 16, past which LAPACK takes over from plain loops. */
static const int64_t SIDES[] = {1, 3, 4, 16, 17, 40};

static void check_systems(tn_dtype dtype, int64_t n) {
    tn_tensor *h = positive_definite(dtype, 2, n), *a = tn_roll(s, h, TN_INTS(1), TN_AXES(-1));
    tn_tensor *b = drawn(dtype, TN_SHAPE(3, 1, n, 2)), *v = drawn(dtype, TN_SHAPE(n));
    assert_close(times(a, tn_solve(s, a, b)), b);
    assert_close(tn_vecdot(s, adjoint(tn_matrix_transpose(s, a)),
                           tn_expand_dims(s, tn_solve(s, a, v), TN_AXES(1)), -1),
                 v);
    assert_close(times(a, tn_inv(s, a)), identity(dtype, n));
    assert_close(times(tn_tril(s, h, 0), tn_solve_triangular(s, h, b, TN_LOWER)), b);
    assert_close(times(tn_triu(s, h, 0), tn_solve_triangular(s, h, b, TN_UPPER)), b);
    tn_tensor *lower = tn_cholesky(s, tn_tril(s, h, 0), TN_LOWER);
    assert_close(times(tn_tril(s, lower, 0), adjoint(lower)), h);
    assert_close(tn_cholesky(s, tn_triu(s, h, 0), TN_UPPER), adjoint(lower));
    /* Rolling the columns is n - 1 swaps. */
    tn_tensor *size = tn_prod(s, tn_square(s, tn_diagonal(s, lower, 0)), TN_AXES(-1), TN_DROP_AXES);
    tn_tensor *sign = tn_int(s, n % 2 ? 1 : -1);
    assert_close(tn_divide(s, tn_det(s, a), size), sign);
    assert_close(tn_list_get(s, tn_slogdet(s, a), "sign"), sign);
    assert_close(tn_list_get(s, tn_slogdet(s, a), "logabsdet"), tn_log(s, tn_abs(s, size)));
}

TEST(solutions_inverses_and_factors_satisfy_their_equations) {
    for (size_t d = 0; d < LENGTH(DTYPES); d++)
        for (size_t i = 0; i < LENGTH(SIDES); i++)
            check_systems(DTYPES[d], SIDES[i]);
}

static void check_orthogonal_factors(tn_tensor *x, tn_factor_size size) {
    int64_t m = tn_dim(s, x, -2), n = tn_dim(s, x, -1), k = m < n ? m : n;
    tn_dtype dtype = tn_dtype_of(x);
    tn_list *qr = tn_qr(s, x, size), *svd = tn_svd(s, x, size);
    tn_tensor *q = tn_list_get(s, qr, "Q"), *u = tn_list_get(s, svd, "U"), *vh = tn_list_get(s, svd, "Vh");
    assert_close(times(q, tn_triu(s, tn_list_get(s, qr, "R"), 0)), x);
    assert_close(times(adjoint(q), q), identity(dtype, size == TN_COMPLETE ? m : k));
    assert_close(times(adjoint(u), u), identity(dtype, size == TN_COMPLETE ? m : k));
    assert_close(times(vh, adjoint(vh)), identity(dtype, size == TN_COMPLETE ? n : k));
    assert_close(times(columns_times(tn_slice(s, u, -1, 0, k, 1), tn_list_get(s, svd, "S")),
                       tn_slice(s, vh, -2, 0, k, 1)),
                 x);
    assert_close(tn_svdvals(s, x), tn_list_get(s, svd, "S"));
    assert_close(times(x, times(tn_pinv(s, x, NULL), x)), x);
}

TEST(orthogonal_factors_give_back_the_matrix) {
    static const int64_t shapes[][2] = {{1, 1}, {3, 2}, {2, 5}, {60, 7}, {30, 45}};
    for (size_t d = 0; d < LENGTH(DTYPES); d++)
        for (size_t i = 0; i < 2 * LENGTH(shapes); i++)
            check_orthogonal_factors(drawn(DTYPES[d], TN_SHAPE(2, shapes[i / 2][0], shapes[i / 2][1])),
                                     (tn_factor_size)(i % 2));
}

TEST(eigenvectors_are_only_stretched) {
    for (size_t d = 0; d < LENGTH(DTYPES); d++)
        for (size_t i = 0; i < LENGTH(SIDES); i++) {
            tn_tensor *h = positive_definite(DTYPES[d], 2, SIDES[i]), *x = drawn(DTYPES[d], tn_shape(h));
            tn_list *eigh = tn_eigh(s, tn_tril(s, h, 0)), *eig = tn_eig(s, x);
            tn_tensor *v = tn_list_get(s, eigh, "eigenvectors"), *w = tn_list_get(s, eig, "eigenvectors");
            assert_close(times(columns_times(v, tn_list_get(s, eigh, "eigenvalues")), adjoint(v)), h);
            assert_close(tn_eigvalsh(s, h), tn_list_get(s, eigh, "eigenvalues"));
            assert_close(times(x, w), columns_times(w, tn_list_get(s, eig, "eigenvalues")));
            assert_close(tn_vecdot(s, w, w, -2), tn_int(s, 1));
            assert_close(tn_mean(s, tn_eigvals(s, x), TN_AXES(-1), TN_DROP_AXES),
                         tn_divide(s, tn_trace(s, x, 0), tn_int(s, SIDES[i])));
        }
}

TEST(a_bad_matrix_is_named_by_its_place_in_the_batch) {
    for (int64_t n = 2; n <= 20; n += 18) {
        tn_tensor *x = tn_copy(s, tn_broadcast_to(s, identity(TN_F32, n), TN_SHAPE(3, 50, n, n)));
        float *elements = tn_data_mut(s, x, TN_F32);
        elements[57 * n * n] = elements[149 * n * n] = 0;
        assert_fails(tn_inv(s, x), TN_ERR_ARGUMENT, "inv: matrix [1, 7] of the batch is singular");
        assert_fails(tn_solve_triangular(s, x, x, TN_UPPER), TN_ERR_ARGUMENT,
                     "[1, 7] of the batch is singular");
        assert_fails(tn_cholesky(s, x, TN_LOWER), TN_ERR_ARGUMENT,
                     "[1, 7] of the batch is not positive definite");
        elements[(103 * n + 1) * n] = n == 2 ? NAN : -INFINITY;
        check_all_refuse(x, TN_ERR_ARGUMENT, "matrix [2, 3] of the batch is not finite");
    }
    assert_fails(tn_cholesky(s, MATRIX(TN_F64, 2, 2, 1, 3, 3, 1), TN_LOWER), TN_ERR_ARGUMENT,
                 "the matrix is not positive definite");
    assert_same(tn_cholesky(s, MATRIX(TN_F64, 2, 2, 4, NAN, 2, 10), TN_LOWER),
                MATRIX(TN_F64, 2, 2, 2, 0, 1, 3));
    tn_tensor *vast = MATRIX(TN_F32, 2, 2, 3e38, 1, 1, 1);
    assert_fails(tn_svdvals(s, tn_complex(s, vast, vast)), TN_ERR_ARGUMENT, "is not finite");
}

TEST(bad_shapes_and_settings_are_refused) {
    tn_tensor *wide = tn_ones(s, TN_F32, TN_SHAPE(2, 3)), *eye = identity(TN_F32, 3);
    check_all_refuse(VECTOR(TN_F32, 1), TN_ERR_SHAPE, "must have rank 2 or more");
    assert_fails(tn_det(s, wide), TN_ERR_SHAPE, "must be square");
    assert_fails(tn_solve(s, eye, wide), TN_ERR_SHAPE, "a batch of vectors needs a last axis of size 1");
    assert_fails(tn_cholesky(s, eye, (tn_triangle)2), TN_ERR_ARGUMENT, "TN_LOWER or TN_UPPER");
    assert_fails(tn_qr(s, eye, (tn_factor_size)2), TN_ERR_ARGUMENT, "TN_REDUCED or TN_COMPLETE");
    assert_fails(tn_pinv(s, eye, TN_OPTIONS(tn_rank_options, .rtol = tn_float(s, NAN))), TN_ERR_ARGUMENT,
                 "rtol");
    assert_fails(tn_pinv(s, eye, TN_OPTIONS(tn_rank_options, .rtol = wide)), TN_ERR_SHAPE, "rtol");
    assert_fails(tn_svd(s, tn_ones(s, TN_F32, TN_SHAPE(50000, 1)), TN_COMPLETE), TN_ERR_LIMIT, "32-bit");
}

TEST(empty_matrices_have_empty_or_unit_factors) {
    tn_tensor *none = tn_zeros(s, TN_F64, TN_SHAPE(0, 0)), *thin = tn_zeros(s, TN_F64, TN_SHAPE(2, 0));
    assert_same(tn_cholesky(s, none, TN_LOWER), none);
    assert_same(tn_inv(s, none), none);
    assert_tensor(tn_det(s, none), TN_F64, TN_SCALAR, VALUES(1));
    assert_same(tn_list_get(s, tn_qr(s, thin, TN_COMPLETE), "Q"), MATRIX(TN_F64, 2, 2, 1, 0, 0, 1));
    assert_same(tn_list_get(s, tn_svd(s, thin, TN_COMPLETE), "U"), MATRIX(TN_F64, 2, 2, 1, 0, 0, 1));
    assert_tensor(tn_matrix_rank(s, thin, NULL), TN_I64, TN_SCALAR, VALUES(0));
    assert_tensor(tn_list_get(s, tn_lstsq(s, thin, VECTOR(TN_F64, 3, 4), NULL), "residuals"), TN_F64,
                  TN_SCALAR, VALUES(25));
}

static tn_tensor *gradient(tn_tensor *result, tn_tensor *x) {
    return tn_list_at(s, tn_grad(s, tn_sum(s, result, TN_ALL_AXES, TN_DROP_AXES), TN_LIST(s, {"x", x}), NULL),
                      0);
}

TEST(a_singular_matrix_has_a_determinant_a_rank_and_a_least_solution) {
    tn_tensor *x = tn_variable(s, MATRIX(TN_F64, 2, 2, 1, 2, 3, 6));
    tn_tensor *doubled = MATRIX(TN_F64, 2, 2, 1, 2, 2, 4);
    assert_tensor(tn_det(s, x), TN_F64, TN_SCALAR, VALUES(0));
    assert_close(gradient(tn_det(s, x), x), MATRIX(TN_F64, 2, 2, 6, -3, -2, 1));
    assert_tensor(tn_list_get(s, tn_slogdet(s, x), "sign"), TN_F64, TN_SCALAR, VALUES(0));
    assert_tensor(tn_list_get(s, tn_slogdet(s, x), "logabsdet"), TN_F64, TN_SCALAR, VALUES(-INFINITY));
    tn_list *fit = tn_lstsq(s, doubled, VECTOR(TN_F64, 7, 9), NULL);
    assert_close(tn_list_get(s, fit, "solution"), VECTOR(TN_F64, 1, 2));
    assert_close(tn_list_get(s, fit, "residuals"), tn_int(s, 5));
    assert_tensor(tn_list_get(s, fit, "rank"), TN_I64, TN_SCALAR, VALUES(1));
    assert_close(tn_list_get(s, fit, "singular_values"), VECTOR(TN_F64, 5, 0));
}

TEST(a_determinant_leaves_the_range_only_if_its_answer_does) {
    tn_tensor *x = columns_times(identity(TN_F64, 4), VECTOR(TN_F64, 0x1p900, -0x1p900, 0x1p-900, 0x1p-899));
    assert_tensor(tn_det(s, x), TN_F64, TN_SCALAR, VALUES(-2));
}

static void check_det_gradient(tn_tensor *matrix, double dy, tn_tensor *expected, double tolerance) {
    tn_tensor *x = tn_variable(s, matrix);
    tn_tensor *dx = gradient(tn_multiply(s, tn_real(s, tn_det(s, x)), tn_float(s, dy)), x);
    assert_near(tn_real(s, dx), tn_real(s, expected), tolerance, 0);
    assert_near(tn_imag(s, dx), tn_imag(s, expected), tolerance, 0);
}

static tn_tensor *diagonal(tn_dtype dtype, double a, double b, double c) {
    return tn_astype(s, MATRIX(TN_F64, 3, 3, a, 0, 0, 0, b, 0, 0, 0, c), dtype);
}

TEST(the_gradient_of_a_determinant_leaves_the_range_only_if_its_answer_does) {
    for (size_t i = 0; i < LENGTH(DTYPES); i++) {
        tn_dtype dtype = DTYPES[i];
        double big = dtype == TN_F32 || dtype == TN_C64 ? 0x1p55 : 0x1p400, small = 1 / big;
        check_det_gradient(diagonal(dtype, big, -big, big), 1,
                           diagonal(dtype, -big * big, big * big, -big * big), 1e-12);
        check_det_gradient(diagonal(dtype, small, small, small), big, diagonal(dtype, small, small, small),
                           1e-12);
        check_det_gradient(diagonal(dtype, big, big, 1), big, diagonal(dtype, big * big, big * big, INFINITY),
                           1e-12);
    }
    check_det_gradient(diagonal(TN_F64, 0x1p-1060, 1, 2), 1, diagonal(TN_F64, 2, 0x1p-1059, 0x1p-1060),
                       1e-12);
    check_det_gradient(diagonal(TN_F64, 0x1p600, 0x1p600, 0), 0x1p-600, diagonal(TN_F64, 0, 0, 0x1p600),
                       1e-12);
}

TEST(the_gradient_of_a_determinant_holds_when_only_rounding_keeps_it_from_zero) {
    tn_tensor *x = MATRIX(TN_F64, 3, 3, .1, .2, .3, .4, .5, .6, .7, .8, .9);
    tn_tensor *cofactors = MATRIX(TN_F64, 3, 3, -3, 6, -3, 6, -12, 6, -3, 6, -3);
    for (size_t i = 0; i < LENGTH(DTYPES); i++)
        check_det_gradient(tn_astype(s, x, DTYPES[i]), 100, tn_astype(s, cofactors, DTYPES[i]), 1e-4);
}

TEST(repeated_values_spoil_only_the_gradients_of_their_own_vectors) {
    tn_tensor *x = tn_variable(s, MATRIX(TN_F64, 3, 3, 1, 0, 0, 0, 1, 0, 0, 0, 3)),
              *eye = identity(TN_F64, 3);
    assert_close(gradient(tn_eigvalsh(s, x), x), eye);
    assert_close(gradient(tn_svdvals(s, x), x), eye);
    assert_close(gradient(tn_trace(s, tn_pinv(s, x, NULL), 0), x),
                 columns_times(eye, VECTOR(TN_F64, -1, -1, -1.0 / 9)));
    tn_tensor *top = tn_select(s, tn_list_at(s, tn_eigh(s, x), 1), 1, 2);
    assert_close(gradient(tn_outer(s, top, top), x), MATRIX(TN_F64, 3, 3, 0, 0, 0.5, 0, 0, 0.5, 0.5, 0.5, 0));
    tn_tensor *undefined = gradient(tn_list_at(s, tn_eigh(s, x), 1), x);
    assert_false(tn_item_int(s, tn_all(s, tn_isfinite(s, undefined), TN_ALL_AXES, TN_DROP_AXES)));
    tn_tensor *tall = tn_variable(s, MATRIX(TN_F64, 2, 1, 3, 4));
    assert_close(gradient(tn_list_get(s, tn_svd(s, tall, TN_COMPLETE), "S"), tall),
                 MATRIX(TN_F64, 2, 1, 0.6, 0.8));
    assert_fails(gradient(tn_list_get(s, tn_svd(s, tall, TN_COMPLETE), "U"), tall), TN_ERR_ARGUMENT,
                 "not unique");
}

enum { FENCE = 1 << 16 };

/* Each block ends where unreadable memory begins. */
static void *allocate_fenced(void *context, size_t bytes) {
    (void)context;
    size_t rounded = (bytes + FENCE - 1) / FENCE * FENCE;
    char *start = mmap(NULL, rounded + FENCE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start, rounded, PROT_READ | PROT_WRITE)) return NULL;
    return start + rounded - bytes;
}

static void release_fenced(void *context, void *memory, size_t bytes) {
    (void)context;
    size_t rounded = (bytes + FENCE - 1) / FENCE * FENCE;
    munmap((char *)memory + bytes - rounded, rounded + FENCE);
}

TEST(lapack_reads_nothing_past_its_buffers) {
    static const int64_t shapes[][2] = {{34, 34}, {35, 50}, {70, 35}, {35, 70}, {35, 35}};
    tn_scope *fenced =
        tn_scope_new(TN_OPTIONS(tn_scope_options, .allocator = {allocate_fenced, release_fenced, NULL}));
    for (size_t i = 0; i < LENGTH(DTYPES) * LENGTH(shapes); i++) {
        const int64_t *shape = shapes[i / LENGTH(DTYPES)];
        tn_tensor *x = drawn(DTYPES[i % LENGTH(DTYPES)], TN_SHAPE(shape[0], shape[1]));
        assert_non_null(tn_svd(fenced, x, TN_REDUCED));
        assert_non_null(tn_qr(fenced, x, TN_COMPLETE));
        if (shape[0] != shape[1]) continue;
        assert_non_null(tn_eigh(fenced, x));
        assert_non_null(tn_eig(fenced, x));
        assert_non_null(tn_inv(fenced, x));
        assert_non_null(tn_solve(fenced, x, tn_select(s, x, 0, 0)));
        assert_non_null(
            tn_cholesky(fenced, positive_definite(tn_dtype_of(x), 1, shape[0]), (tn_triangle)(shape[0] % 2)));
    }
    tn_scope_free(fenced);
}

TEST(the_number_of_threads_changes_no_bit) {
    tn_scope *alone = one_thread_scope();
    tn_tensor *many = positive_definite(TN_F64, 2000, 4);
    assert_true(is_same(tn_inv(s, many), tn_inv(alone, many)));
    assert_true(is_same(tn_cholesky(s, many, TN_LOWER), tn_cholesky(alone, many, TN_LOWER)));
    tn_scope_free(alone);
}

#if TEST_HAS_FORK
typedef struct {
    tn_tensor *x, *expected;
    atomic_int rounds, wrong;
    atomic_bool stop;
} caller;

static void *keep_inverting(void *context) {
    caller *c = context;
    while (!c->stop) {
        tn_scope *own = tn_scope_new(TN_OPTIONS(tn_scope_options, .threads = 1));
        c->wrong += !is_same(tn_inv(own, c->x), c->expected);
        c->rounds++;
        tn_scope_free(own);
    }
    return NULL;
}

static void start_caller(caller *c, pthread_t *thread) {
    *c = (caller){.x = drawn(TN_F64, TN_SHAPE(50, 20, 20))};
    c->expected = tn_inv(s, c->x);
    assert_int_equal(pthread_create(thread, NULL, keep_inverting, c), 0);
}

TEST(callers_at_once_and_the_child_of_a_fork_each_get_their_own_result) {
    caller callers[3];
    pthread_t threads[LENGTH(callers)];
    for (size_t i = 0; i < LENGTH(callers); i++)
        start_caller(&callers[i], &threads[i]);
    while (callers[0].rounds < 50)
        usleep(1000);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        tn_scope *own = tn_scope_new(TN_OPTIONS(tn_scope_options, .threads = 1));
        _exit(!is_same(tn_inv(own, callers[0].x), callers[0].expected));
    }
    for (size_t i = 0; i < LENGTH(callers); i++) {
        callers[i].stop = true;
        pthread_join(threads[i], NULL);
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    assert_int_equal(callers[0].wrong + callers[1].wrong + callers[2].wrong, 0);
}
#endif

RUN_TESTS(CASE(solutions_inverses_and_factors_satisfy_their_equations),
          CASE(orthogonal_factors_give_back_the_matrix), CASE(eigenvectors_are_only_stretched),
          CASE(a_bad_matrix_is_named_by_its_place_in_the_batch), CASE(bad_shapes_and_settings_are_refused),
          CASE(empty_matrices_have_empty_or_unit_factors),
          CASE(a_singular_matrix_has_a_determinant_a_rank_and_a_least_solution),
          CASE(a_determinant_leaves_the_range_only_if_its_answer_does),
          CASE(the_gradient_of_a_determinant_leaves_the_range_only_if_its_answer_does),
          CASE(the_gradient_of_a_determinant_holds_when_only_rounding_keeps_it_from_zero),
          CASE(repeated_values_spoil_only_the_gradients_of_their_own_vectors),
          CASE(lapack_reads_nothing_past_its_buffers), CASE(the_number_of_threads_changes_no_bit),
          CASE_IF(TEST_HAS_FORK, callers_at_once_and_the_child_of_a_fork_each_get_their_own_result))

#endif
