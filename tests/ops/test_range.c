/* Reductions, running results and their gradients over the whole range of each dtype, against long double. */
#include "support/references.h"

enum { LANES = 200, LONGEST = 5 };

/* One row. A reference fills in the results and the gradient, and the sizes that errors are measured by. */
typedef struct {
    int n;
    const number *x, *dy;
    number y[LONGEST], dx[LONGEST], y_size, dx_size;
} row_case;

static number total(const number *x, int n) {
    return n ? total(x, n - 1) + x[n - 1] : 0;
}

static number largest(const number *x, int n) {
    return n ? fmaxl(largest(x, n - 1), fabsl(x[n - 1])) : 0;
}

static number product_without(const number *x, int n, int skipped) {
    return n ? product_without(x, n - 1, skipped) * (n - 1 == skipped ? 1 : x[n - 1]) : 1;
}

static void sum_reference(row_case *l) {
    l->y[0] = total(l->x, l->n);
    l->y_size = largest(l->x, l->n);
    for (int i = 0; i < l->n; i++)
        l->dx[i] = l->dy[0];
}

static void mean_reference(row_case *l) {
    sum_reference(l);
    l->y[0] /= l->n;
    for (int i = 0; i < l->n; i++)
        l->dx[i] /= l->n;
}

static void prod_reference(row_case *l) {
    l->y[0] = product_without(l->x, l->n, -1);
    for (int i = 0; i < l->n; i++)
        l->dx[i] = l->dy[0] * product_without(l->x, l->n, i);
}

static void var_reference(row_case *l) {
    for (int i = 0; i < l->n; i++) {
        number gap = 0;
        for (int j = 0; j < l->n; j++)
            gap += (l->x[i] - l->x[j]) / l->n;
        l->y[0] += gap * gap / l->n;
        l->dx[i] = l->dy[0] * 2 * gap / l->n;
    }
    l->dx_size = largest(l->dx, l->n);
}

static void std_reference(row_case *l) {
    var_reference(l);
    l->y[0] = sqrtl(l->y[0]);
    for (int i = 0; i < l->n; i++)
        l->dx[i] = l->y[0] ? l->dx[i] / (2 * l->y[0]) : 0;
    l->dx_size = largest(l->dx, l->n);
}

static void normalize_reference(row_case *l) {
    number length = 0, along = 0;
    for (int i = 0; i < l->n; i++)
        length = hypotl(length, l->x[i]);
    for (int i = 0; i < l->n; i++)
        along += l->dy[i] * (l->y[i] = l->x[i] / length);
    for (int i = 0; i < l->n; i++)
        l->dx[i] = (l->dy[i] - l->y[i] * along) / length;
    l->dx_size = largest(l->dy, l->n) / length;
}

static void cumulative_sum_reference(row_case *l) {
    for (int i = 0; i < l->n; i++) {
        l->y[i] = total(l->x, i + 1);
        l->dx[i] = total(l->dy + i, l->n - i);
    }
    l->y_size = largest(l->x, l->n);
    l->dx_size = largest(l->dy, l->n);
}

static void cumulative_prod_reference(row_case *l) {
    for (int j = 0; j < l->n; j++) {
        l->y[j] = product_without(l->x, j + 1, -1);
        for (int i = 0; i <= j; i++)
            l->dx[i] += l->dy[j] * product_without(l->x, j + 1, i);
    }
}

#define REDUCTION(name, ...)                     \
    static tn_tensor *run_##name(tn_tensor *x) { \
        return tn_##name(s, x, __VA_ARGS__);     \
    }
REDUCTION(sum, TN_AXES(1), TN_KEEP_AXES)
REDUCTION(mean, TN_AXES(1), TN_KEEP_AXES)
REDUCTION(prod, TN_AXES(1), TN_KEEP_AXES)
REDUCTION(var, TN_AXES(1), 0, TN_KEEP_AXES)
REDUCTION(std, TN_AXES(1), 0, TN_KEEP_AXES)
REDUCTION(normalize, 1)
REDUCTION(cumulative_sum, 1, false)
REDUCTION(cumulative_prod, 1, false)

typedef struct {
    const char *name;
    tn_tensor *(*run)(tn_tensor *x);
    void (*reference)(row_case *l);
    bool positive; /* its errors are relative, so its terms must not cancel */
} rule;

/* A row's elements have any exponents, or all about the same one, which is often the highest. */
static tn_tensor *drawn(tn_dtype dtype, int64_t n, bool positive) {
    number *values = test_memory((size_t)(LANES * n), sizeof *values), size = 0;
    number most = rounded_to(dtype, dtype == TN_F64 ? 1.7e308 : dtype == TN_F16 ? 6e4 : 3.3e38);
    for (int64_t i = 0; i < LANES * n; i++) {
        if (i % n == 0) size = random_below(2) ? 0 : random_below(3) ? random_float(dtype) : most;
        while (values[i] == 0)
            values[i] = rounded_to(dtype, size ? size * random_between(-1, 1) : random_float(dtype));
        if (positive) values[i] = fabsl(values[i]);
    }
    return tensor_of(dtype, TN_SHAPE(LANES, n), (numbers){values, (size_t)(LANES * n)});
}

static void check(const char *name, const char *part, tn_dtype dtype, number got, number exact, number size) {
    if (distance_in_ulp(dtype, got, exact, fmaxl(fabsl(exact), size)) > (dtype == TN_F64 ? 8 : 1))
        fail_msg("%s of %s in %s: %.20Lg, expected %.20Lg", part, name, tn_dtype_name(dtype), got, exact);
}

static tn_tensor *gradient_of(tn_tensor *y, tn_tensor *x, tn_tensor *dy) {
    return tn_list_at(s, tn_grad(s, y, TN_LIST(s, {"x", x}), TN_OPTIONS(tn_grad_options, .gradient = dy)), 0);
}

static void sweep(const rule *r, tn_dtype dtype, int n) {
    tn_tensor *input = tn_variable(s, drawn(dtype, n, r->positive)), *result = r->run(input);
    int64_t results = tn_dim(s, result, 1);
    tn_tensor *given = drawn(dtype, results, r->positive);
    const number *x = values_of(input), *y = values_of(result), *dy = values_of(given);
    const number *dx = values_of(gradient_of(result, input, given));
    for (int64_t row = 0; row < LANES; row++) {
        row_case l = {.n = n, .x = x + row * n, .dy = dy + row * results};
        r->reference(&l);
        for (int i = 0; i < results; i++)
            check(r->name, "the result", dtype, y[row * results + i], l.y[i], l.y_size);
        for (int i = 0; i < n; i++)
            check(r->name, "the gradient", dtype, dx[row * n + i], l.dx[i], l.dx_size);
    }
}

TEST(results_and_gradients_are_accurate_wherever_they_are_in_range) {
#define RULE(name, positive) \
    { #name, run_##name, name##_reference, positive }
    static const rule rules[] = {
        RULE(sum, false), RULE(mean, false),      RULE(prod, false),           RULE(var, false),
        RULE(std, false), RULE(normalize, false), RULE(cumulative_sum, false), RULE(cumulative_prod, true)};
    tn_mark mark = tn_scope_mark(s);
    for (size_t i = 0; i < LENGTH(rules); i++)
        for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++)
            for (int n = 1; n <= LONGEST; n++) {
                sweep(&rules[i], dtype, n);
                tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
            }
}

static tn_tensor *row_of(tn_tensor *x) {
    return tn_variable(s, tn_expand_dims(s, x, TN_AXES(0)));
}

TEST(a_product_that_underflows_has_a_gradient) {
    tn_tensor *x = row_of(VECTOR(TN_F64, 1e-200, 1e-200));
    assert_near(gradient_of(run_prod(x), x, NULL), x, 3e-16, 0);
    x = row_of(VECTOR(TN_F64, 0x1p-600, 0x1p-600, 0, 0x1p700));
    assert_same(gradient_of(run_prod(x), x, NULL), row_of(VECTOR(TN_F64, 0, 0, 0x1p-500, 0)));
    assert_same(gradient_of(run_cumulative_prod(x), x, row_of(VECTOR(TN_F64, 0, 1, 0, 1))),
                row_of(VECTOR(TN_F64, 0x1p-600, 0x1p-600, 0x1p-500, 0)));
}

TEST(zeros_infinities_and_nan_keep_their_meaning_beside_extremes) {
    tn_tensor *x =
        tensor_of(TN_F64, TN_SHAPE(5, 3),
                  VALUES(1e308, 1e308, -0.0, 1e-300, 1e-300, -INFINITY, 0, 1, INFINITY, 2, NAN, 1, 2, 3, 7));
    assert_tensor(run_prod(x), TN_F64, TN_SHAPE(5, 1), VALUES(-0.0, -INFINITY, NAN, NAN, 42));
    assert_same(tn_slice(s, run_cumulative_prod(x), 1, 2, 3, 1), run_prod(x));
    assert_tensor(run_sum(row_of(VECTOR(TN_F64, 1e308, 1e308, -INFINITY))), TN_F64, TN_SHAPE(1, 1),
                  VALUES(-INFINITY));
}

TEST(a_long_product_may_leave_the_range_and_come_back) {
    enum { HALF = 3000 };
    for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++) {
        tn_tensor *pair = VECTOR(dtype, -30, 1.0 / 30);
        tn_tensor *x = row_of(tn_repeat(s, pair, tn_int(s, HALF), 0));
        const number *factors = values_of(pair), whole = powl(factors[0] * factors[1], HALF);
        double tolerance = dtype == TN_F32 ? 2e-7 : 2 * HALF * 0x1p-52;
        tn_tensor *last = tn_select(s, run_cumulative_prod(x), 1, -1), *product = run_prod(x);
        assert_near(last, VECTOR(dtype, whole), tolerance, 0);
        assert_near(product, row_of(VECTOR(dtype, whole)), tolerance, 0);
        tn_tensor *others =
            tn_repeat(s, VECTOR(dtype, whole / factors[0], whole / factors[1]), tn_int(s, HALF), 0);
        assert_near(gradient_of(product, x, NULL), row_of(others), tolerance, 0);
        assert_near(gradient_of(last, x, NULL), row_of(others), tolerance, 0);
    }
}

TEST(the_reductions_of_a_formula_stay_in_range) {
    tn_list *huge = TN_LIST(s, {"x", VECTOR(TN_F64, 0x1p1023, 0x1p1023, -0x1p1023, 0x1p1023)});
    assert_tensor(tn_eval(s, "mean(abs(x))", huge), TN_F64, TN_SCALAR, VALUES(0x1p1023));
    tn_list *mixed = TN_LIST(s, {"x", VECTOR(TN_F64, 0x1p600, 0x1p600, 0x1p-700)});
    assert_tensor(tn_eval(s, "prod(-x)", mixed), TN_F64, TN_SCALAR, VALUES(-0x1p500));
    tn_list *halves = TN_LIST(s, {"x", VECTOR(TN_F16, 512, 0x1p-8)});
    assert_tensor(tn_eval(s, "prod(x * x)", halves), TN_F16, TN_SCALAR, VALUES(4));
}

TEST(large_numbers_do_not_swamp_their_spread) {
    tn_tensor *times = tensor_of(TN_I64, TN_SHAPE(1, 2), VALUES(1700000000000000001, 1700000000000000005));
    assert_tensor(run_var(times), TN_F32, TN_SHAPE(1, 1), VALUES(4));
    assert_tensor(run_var(row_of(VECTOR(TN_F64, 1.1e300, 1.1e300, 1.1e300))), TN_F64, TN_SHAPE(1, 1),
                  VALUES(0));
    assert_near(tn_softmax(s, VECTOR(TN_I32, 1700000001, 1700000002), 0),
                tn_softmax(s, VECTOR(TN_F32, 0, 1), 0), 1e-6, 0);
}

TEST(large_integers_are_not_rounded_before_they_cancel) {
    const tn_dtype dtypes[] = {TN_I32, TN_U32, TN_I64, TN_U64};
    for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++) {
        tn_tensor *time = VECTOR(dtypes[i], 1700000001), *start = tn_variable(s, VECTOR(TN_F32, 1700000000));
        assert_same(tn_subtract(s, time, tn_float(s, 1700000000.5)), VECTOR(TN_F32, 0.5));
        assert_same(tn_add(s, tn_negative(s, start), time), VECTOR(TN_F32, 1));
        assert_same(tn_remainder(s, time, VECTOR(TN_F16, 60)), VECTOR(TN_F16, 21));
        assert_near(tn_sin(s, time), VECTOR(TN_F32, sinl(1700000001)), 1e-6, 0);
        assert_same(gradient_of(tn_subtract(s, time, start), start, VECTOR(TN_F32, 2)), VECTOR(TN_F32, -2));
    }
}

/* Of two elements, every gradient is a product of sigmoids of the gap. */
TEST(a_saturated_softmax_keeps_its_gradient) {
    for (tn_dtype dtype = TN_F16; dtype <= TN_F64; dtype++)
        for (int gap = 1; gap <= (dtype == TN_F16 ? 8 : dtype == TN_F64 ? 512 : 64); gap *= 2) {
            tn_tensor *x = tn_variable(s, VECTOR(dtype, 0, -gap)), *first = VECTOR(dtype, 1, 0);
            number low = 1 / (1 + expl(gap)), high = 1 - low;
            double tolerance = ldexp(tn_dtype_size(dtype) == 2 ? 2 : 8, -tn_dtype_digits(dtype));
            assert_near(gradient_of(tn_softmax(s, x, 0), x, first), VECTOR(dtype, high * low, -high * low),
                        tolerance, 0);
            assert_near(gradient_of(tn_log_softmax(s, x, 0), x, first), VECTOR(dtype, low, -low),
                        2 * tolerance, 0);
            assert_near(gradient_of(tn_logsumexp(s, x, TN_ALL_AXES, TN_DROP_AXES), x, NULL),
                        VECTOR(dtype, high, low), tolerance, 0);
        }
}

TEST(more_ties_than_f16_can_count_share_a_gradient) {
    tn_tensor *x = tn_variable(s, tn_zeros(s, TN_F16, TN_SHAPE(1 << 17)));
    tn_tensor *shares = gradient_of(tn_max(s, x, TN_ALL_AXES, TN_KEEP_AXES), x, VECTOR(TN_F16, 1024));
    assert_same(tn_slice(s, shares, 0, 0, 1, 1), VECTOR(TN_F16, 0x1p-7));
}

RUN_TESTS(CASE(results_and_gradients_are_accurate_wherever_they_are_in_range),
          CASE(a_product_that_underflows_has_a_gradient),
          CASE(zeros_infinities_and_nan_keep_their_meaning_beside_extremes),
          CASE(a_long_product_may_leave_the_range_and_come_back),
          CASE(the_reductions_of_a_formula_stay_in_range), CASE(large_numbers_do_not_swamp_their_spread),
          CASE(large_integers_are_not_rounded_before_they_cancel),
          CASE(a_saturated_softmax_keeps_its_gradient), CASE(more_ties_than_f16_can_count_share_a_gradient))
