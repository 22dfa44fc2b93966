/* Layer and RMS normalisation and their gradients, against plain loops in long double. */
#include "support/testing.h"

/* The pool takes its size once, on first use. */
POOL_THREADS(3)

/* `x` and `dy` are matrices. */
typedef struct {
    bool centres;
    tn_tensor *x, *weight, *bias, *dy;
    double epsilon;
} problem;

/* The result, and the gradient by each operand that there is. */
static tn_list *outcome(tn_scope *in, problem p) {
    tn_tensor *x = tn_variable(in, p.x), *weight = p.weight ? tn_variable(in, p.weight) : NULL;
    tn_tensor *bias = p.bias ? tn_variable(in, p.bias) : NULL;
    tn_tensor *y =
        p.centres ? tn_layer_norm(in, x, weight, bias, p.epsilon) : tn_rms_norm(in, x, weight, p.epsilon);
    tn_list *variables = TN_LIST(in, {"x", x});
    if (weight) tn_list_append(in, variables, "weight", weight);
    if (bias) tn_list_append(in, variables, "bias", bias);
    tn_list *all = tn_grad(in, y, variables, TN_OPTIONS(tn_grad_options, .gradient = p.dy));
    tn_list_append(in, all, "y", y);
    return all;
}

static double tolerance_of(tn_dtype dtype) {
    return dtype == TN_F64 ? 1e-13 : dtype == TN_F32 ? 2e-6 : dtype == TN_F16 ? 0x1p-10 : 0x1p-7;
}

/* Each element is a sum, and is held to the size of its terms. */
static void assert_part(tn_list *all, const char *name, const number *expected, const number *sizes,
                        tn_dtype working) {
    if (tn_list_find(all, name) < 0) return;
    tn_tensor *t = tn_list_get(s, all, name);
    const number *found = values_of(t);
    double tolerance = fmax(tolerance_of(tn_dtype_of(t)), tolerance_of(working));
    number least = tn_dtype_of(t) == TN_F16 ? 0x1p-24 : tn_dtype_of(t) == TN_F64 ? 0x1p-1074 : 0x1p-133;
    for (int64_t i = 0; i < tn_count(t); i++)
        if (!(fabsl(found[i] - expected[i]) <= tolerance * sizes[i] + least) &&
            found[i] != rounded_to(tn_dtype_of(t), expected[i]))
            fail_msg("%s[%ld] of %ld is %Lg, not %Lg", name, (long)i, (long)tn_count(t), found[i],
                     expected[i]);
}

static void check(problem p) {
    tn_mark mark = tn_scope_mark(s);
    size_t count = (size_t)tn_count(p.x), width = (size_t)tn_shape(p.x).values[1];
    enum { Y, DX, DWEIGHT, DBIAS, PARTS };
    number *expected[PARTS], *sizes[PARTS];
    for (int k = 0; k < PARTS; k++)
        expected[k] = test_memory(count, sizeof(number)), sizes[k] = test_memory(count, sizeof(number));
    number *u = values_of(p.x), *dy = values_of(p.dy);
    number *w = values_of(p.weight ? p.weight : tn_ones(s, TN_F64, TN_SHAPE((int64_t)width)));
    number *b = values_of(p.bias ? p.bias : tn_zeros(s, TN_F64, TN_SHAPE((int64_t)width)));
    for (size_t row = 0; row < count; row += width) {
        number first = p.centres ? u[row] : 0, mean = 0, variance = 0, drift = 0, slope = 0, largest = 0;
        for (size_t i = row; p.centres && i < row + width; i++)
            mean += (u[i] -= first) / width;
        for (size_t i = row; i < row + width; i++)
            u[i] -= mean, variance += u[i] * u[i] / width;
        number scale = 1 / sqrtl(variance + p.epsilon);
        for (size_t i = 0, at = row; i < width; i++, at++) {
            u[at] *= scale;
            drift += p.centres ? dy[at] * w[i] / width : 0;
            slope += dy[at] * w[i] * u[at] / width;
            largest = fmaxl(largest, fabsl(dy[at] * w[i]));
        }
        for (size_t i = 0, at = row; i < width; i++, at++) {
            number size = fabsl(u[at]) + sqrtl(variance) * scale;
            expected[Y][at] = u[at] * w[i] + b[i], sizes[Y][at] = size * fabsl(w[i]) + fabsl(b[i]);
            expected[DX][at] = (dy[at] * w[i] - drift - u[at] * slope) * scale,
            sizes[DX][at] = largest * (1 + size) * scale;
            expected[DWEIGHT][i] += dy[at] * u[at], sizes[DWEIGHT][i] += fabsl(dy[at]) * size;
            expected[DBIAS][i] += dy[at], sizes[DBIAS][i] += fabsl(dy[at]);
        }
    }
    tn_list *all = outcome(s, p);
    assert_ok();
    const char *names[PARTS] = {"y", "x", "weight", "bias"};
    for (int k = 0; k < PARTS; k++)
        assert_part(all, names[k], expected[k], sizes[k], tn_dtype_of(p.dy));
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}

static problem random_problem(bool centres, tn_dtype dtype, tn_dtype of_weight, int64_t rows, int64_t width) {
    return (problem){.centres = centres,
                     .x = random_tensor(dtype, TN_SHAPE(rows, width), -2, 3),
                     .weight = random_tensor(of_weight, TN_SHAPE(width), -1, 1),
                     .bias = centres ? random_tensor(of_weight, TN_SHAPE(width), -1, 1) : NULL,
                     .dy = random_tensor(tn_result_type(dtype, of_weight), TN_SHAPE(rows, width), -1, 1),
                     .epsilon = 1e-3};
}

TEST(every_width_with_and_without_each_operand) {
    const int64_t wide[] = {127, 128, 129, 511, 513, 1024, 2049, 9000};
    for (int64_t i = 0; i < 70 + (int64_t)LENGTH(wide); i++)
        for (int variant = 0; variant < 8; variant++) {
            problem p = random_problem(variant & 1, TN_F32, TN_F32, 3, i < 70 ? i + 1 : wide[i - 70]);
            if (variant & 2) p.weight = NULL;
            if (variant & 4) p.bias = NULL;
            check(p);
        }
}

TEST(every_pair_of_dtypes_in_every_layout) {
    const tn_dtype dtypes[] = {TN_F16, TN_BF16, TN_F32, TN_F64};
    for (int pair = 0; pair < 16; pair++)
        for (int how = 0; how < 2 * LAYOUT_COUNT; how++) {
            problem p = random_problem(how % 2, dtypes[pair / 4], dtypes[pair % 4], 5, 37);
            p.x = laid_out(p.x, (layout)(how / 2));
            p.weight = laid_out(p.weight, (layout)(how / 2));
            p.dy = laid_out(p.dy, (layout)random_below(LAYOUT_COUNT));
            check(p);
        }
    for (int shape = 0; shape < 3; shape++) {
        problem p = random_problem(true, TN_F32, TN_F32, 5, 37);
        p.dy = tn_broadcast_to(
            s, random_tensor(TN_F32, TN_SHAPE(shape == 1 ? 5 : 1, shape == 2 ? 37 : 1), 1, 2), tn_shape(p.x));
        check(p);
    }
}

static tn_tensor *times_power_of_two(tn_tensor *t, int exponent) {
    number *values = values_of(t);
    for (int64_t i = 0; i < tn_count(t); i++)
        values[i] = ldexpl(values[i], exponent);
    return tensor_of(tn_dtype_of(t), tn_shape(t), (numbers){values, (size_t)tn_count(t)});
}

TEST(the_whole_range_of_exponents) {
    assert_tensor_near(
        tn_layer_norm(s, VECTOR(TN_F32, -3e19, 0, 3e19), VECTOR(TN_F32, 1, 1, 1), tn_int(s, 0), 1e-5), TN_F32,
        TN_SHAPE(3), VALUES(-sqrtl(1.5), 0, sqrtl(1.5)), 2e-7, 0);
    const struct {
        tn_dtype dtype, of_weight;
        int lowest, highest, step;
    } ranges[] = {{TN_F16, TN_F16, -22, 14, 4},
                  {TN_BF16, TN_BF16, -130, 126, 16},
                  {TN_F32, TN_F32, -146, 126, 4},
                  {TN_F32, TN_F64, -146, 126, 16}, /* the composite */
                  {TN_F64, TN_F64, -1058, 1022, 32}};
    for (size_t k = 0; k < LENGTH(ranges); k++)
        for (int exponent = ranges[k].lowest; exponent <= ranges[k].highest; exponent += ranges[k].step)
            for (int variant = 0; variant < 8; variant++) {
                problem p = random_problem(variant & 1, ranges[k].dtype, ranges[k].of_weight, 2, 19);
                p.x = times_power_of_two(p.x, exponent);
                /* Beside epsilon a tiny row is itself tiny, and no smaller than its dtype's precision allows.
                 */
                if (variant & 2 || exponent < ranges[k].lowest / 2 - 32) p.epsilon = 0;
                if (variant & 4 && ranges[k].dtype != TN_F64) p.dy = times_power_of_two(p.dy, exponent);
                check(p);
            }
}

TEST(a_large_gradient_times_a_large_weight_does_not_overflow) {
    for (int centres = 0; centres < 2; centres++)
        for (int exponent = -80; exponent <= 80; exponent += 160) {
            problem p = random_problem(centres, TN_F32, TN_F32, 2, 19);
            p.x = times_power_of_two(p.x, exponent / 2);
            p.weight = times_power_of_two(p.weight, exponent);
            p.dy = times_power_of_two(p.dy, exponent);
            p.epsilon = 0;
            check(p);
        }
}

TEST(a_large_mean_does_not_swamp_the_spread) {
    for (int wide = 0; wide < 2; wide++) {
        tn_dtype dtype = wide ? TN_F64 : TN_F32;
        for (int exponent = 1; exponent < (wide ? 53 : 24); exponent += 2) {
            problem p = random_problem(true, dtype, dtype, 3, 301);
            p.x = tn_add(s, p.x, tn_float(s, ldexp(1.3, exponent)));
            check(p);
        }
        const double constants[] = {0.1, 1e-30, 12345.678, wide ? 1e308 : 3e38};
        for (size_t i = 0; i < LENGTH(constants); i++)
            assert_near(tn_layer_norm(s, tn_full(s, dtype, TN_SHAPE(301), tn_float(s, constants[i])), NULL,
                                      NULL, 1e-5),
                        tn_zeros(s, dtype, TN_SHAPE(301)), 0, 1e-300);
    }
}

TEST(a_row_that_is_not_finite_spoils_no_other) {
    for (int wide = 0; wide < 2; wide++) {
        tn_dtype dtype = wide ? TN_F64 : TN_F32;
        tn_tensor *x = tensor_of(dtype, TN_SHAPE(3, 2), VALUES(NAN, 1, -2, 2, INFINITY, 1));
        assert_tensor(tn_layer_norm(s, x, NULL, NULL, 0), dtype, TN_SHAPE(3, 2),
                      VALUES(NAN, NAN, -1, 1, NAN, NAN));
        assert_tensor(tn_rms_norm(s, x, NULL, 0), dtype, TN_SHAPE(3, 2), VALUES(NAN, NAN, -1, 1, NAN, 0));
    }
}

TEST(many_rows_give_the_same_bits_on_any_number_of_threads) {
    const problem problems[] = {random_problem(true, TN_F32, TN_BF16, 700, 203),
                                random_problem(false, TN_BF16, TN_BF16, 40, 4100),
                                random_problem(true, TN_F32, TN_F32, 30000, 3)};
    for (size_t i = 0; i < LENGTH(problems); i++) {
        check(problems[i]);
        tn_scope *alone = one_thread_scope();
        assert_true(is_same_list(outcome(s, problems[i]), outcome(alone, problems[i])));
        tn_scope_free(alone);
    }
}

TEST(results_too_large_to_cache_are_the_same) {
    problem one = random_problem(true, TN_F32, TN_F32, 1, 1024), many = one;
    many.x = tn_broadcast_to(s, one.x, TN_SHAPE(3100, 1024));
    many.dy = tn_broadcast_to(s, one.dy, TN_SHAPE(3100, 1024));
    tn_list *expected = outcome(s, one), *found = outcome(s, many);
    assert_true(tn_allclose(s, tn_list_get(s, found, "y"), tn_list_get(s, expected, "y"), 0, 0));
    assert_true(tn_allclose(s, tn_list_get(s, found, "x"), tn_list_get(s, expected, "x"), 0, 0));
}

RUN_TESTS(CASE(every_width_with_and_without_each_operand), CASE(every_pair_of_dtypes_in_every_layout),
          CASE(the_whole_range_of_exponents), CASE(a_large_gradient_times_a_large_weight_does_not_overflow),
          CASE(a_large_mean_does_not_swamp_the_spread), CASE(a_row_that_is_not_finite_spoils_no_other),
          CASE(many_rows_give_the_same_bits_on_any_number_of_threads),
          CASE(results_too_large_to_cache_are_the_same))
