/* Operands of two dtypes: neither is spoilt by being brought to the other's. */
#include "support/references.h"

TEST(an_operand_need_not_fit_the_dtype_of_the_result) {
    tn_tensor *small = VECTOR(TN_F16, 0.001), *large = VECTOR(TN_F16, 40000);
    assert_same(tn_multiply(s, small, tn_int(s, 65536)), VECTOR(TN_F16, 65.5625));
    assert_same(tn_multiply(s, small, VECTOR(TN_I64, 65536)), VECTOR(TN_F16, 65.5625));
    assert_same(tn_divide(s, large, tn_float(s, 1e5)), VECTOR(TN_F16, 0.4));
    assert_same(tn_multiply(s, large, tn_float(s, 1e-8)), VECTOR(TN_F16, 4e-4));
    assert_same(tn_subtract(s, tn_int(s, 70000), large), VECTOR(TN_F16, 30000));
    assert_same(tn_subtract(s, VECTOR(TN_BF16, 256), tn_int(s, 257)), VECTOR(TN_BF16, -1));
    for (tn_dtype dtype = TN_BF16; dtype <= TN_F32; dtype++) {
        assert_same(tn_multiply(s, VECTOR(dtype, 0x1p-100), tn_float(s, 0x3p200)), VECTOR(dtype, 0x3p100));
        assert_same(tn_divide(s, VECTOR(dtype, 0x1p-100), tn_float(s, 0x1p-200)), VECTOR(dtype, 0x1p100));
    }
}

TEST(an_operand_need_not_fit_the_dtype_of_the_gradient) {
    tn_tensor *x = tn_variable(s, VECTOR(TN_F16, 0.001));
    tn_list *grads = tn_grad(s, tn_multiply(s, x, tn_int(s, 65536)), TN_LIST(s, {"x", x}),
                             TN_OPTIONS(tn_grad_options, .gradient = VECTOR(TN_F16, 0.25)));
    assert_same(tn_list_at(s, grads, 0), VECTOR(TN_F16, 16384));
}

TEST(a_formula_carries_16_bit_floats_through_selection) {
    tn_list *variables = TN_LIST(s, {"x", VECTOR(TN_F16, 512, -2)});
    assert_same(tn_eval(s, "x * 131072 / 65536", variables), VECTOR(TN_F16, 1024, -4));
    assert_same(tn_eval(s, "where(x > 0, x * x, 131072) / 64", variables), VECTOR(TN_F16, 4096, 2048));
    assert_same(tn_eval(s, "clip(x * x, 128, 131072) / 64", variables), VECTOR(TN_F16, 2048, 2));
}

TEST(a_weak_float_is_compared_as_it_would_be_stored_unless_that_would_lose_it) {
    for (tn_dtype dtype = TN_F16; dtype <= TN_F32; dtype++) {
        tn_tensor *x = VECTOR(dtype, 0, 0.1, INFINITY);
        assert_same(tn_equal(s, x, tn_float(s, 0.1)), VECTOR(TN_BOOL, 0, 1, 0));
        assert_same(tn_greater(s, x, tn_float(s, 1e50)), VECTOR(TN_BOOL, 0, 0, 1));
        assert_same(tn_less(s, x, tn_float(s, 1e-50)), VECTOR(TN_BOOL, 1, 0, 0));
    }
}

/* Ascending, around each power of two at which some dtype runs out. */
static tn_tensor *edges(tn_dtype dtype) {
    static const int powers[] = {0, 8, 11, 16, 24, 31, 53, 63, 64};
    static const number steps[] = {-1025, -1024, -1, -0.5, 0, 1, 2, 2048};
    number *values = test_memory(2 * LENGTH(powers) * LENGTH(steps) + 3, sizeof *values);
    size_t count = 0;
    for (size_t i = 0; i < 2 * LENGTH(powers) * LENGTH(steps); i++) {
        number value =
            (ldexpl(1, powers[i / 2 % LENGTH(powers)]) + steps[i / 2 / LENGTH(powers)]) * (i % 2 ? 1 : -1);
        if (is_float(dtype) ||
            (value >= lowest_of(dtype) && value <= highest_of(dtype) && value == floorl(value)))
            values[count++] = value;
    }
    if (is_float(dtype)) {
        values[count++] = -INFINITY;
        values[count++] = INFINITY;
        values[count++] = NAN;
    }
    return tn_sort(s, tensor_of(dtype, TN_SHAPE((int64_t)count), (numbers){values, count}), 0, TN_ASCENDING);
}

static void check_comparisons(tn_tensor *first, tn_tensor *second, const number *a, const number *b) {
    for (size_t row = 0; operation_at(row); row++) {
        const public_operation *op = operation_at(row);
        if (op->gives != GIVES_BOOL || op->operands != 2) continue;
        const number *got = values_of(op->run(first, second));
        for (int64_t i = 0; i < tn_count(first); i++)
            for (int64_t j = 0; j < tn_count(second); j++)
                if (*got++ != reference_value(op, TN_F64, a[i], b[j]))
                    fail_msg("%s(%.21Lg in %s, %.21Lg in %s)", op->name, a[i],
                             tn_dtype_name(tn_dtype_of(first)), b[j], tn_dtype_name(tn_dtype_of(second)));
    }
}

static void check_searches(tn_tensor *sorted, tn_tensor *values, const number *a, const number *b) {
    const number *left = values_of(tn_searchsorted(s, sorted, values, TN_LEFT));
    const number *right = values_of(tn_searchsorted(s, sorted, values, TN_RIGHT));
    const number *member = values_of(tn_isin(s, values, sorted));
    for (int64_t j = 0; j < tn_count(values); j++) {
        int64_t below = 0, equal = 0;
        for (int64_t i = 0; i < tn_count(sorted); i++) {
            below += a[i] < b[j] || (isnan(b[j]) && !isnan(a[i]));
            equal += a[i] == b[j] || (isnan(b[j]) && isnan(a[i]));
        }
        if (left[j] != below || right[j] != below + equal || member[j] != (equal && !isnan(b[j])))
            fail_msg("%.21Lg in %s among %s", b[j], tn_dtype_name(tn_dtype_of(values)),
                     tn_dtype_name(tn_dtype_of(sorted)));
    }
}

static void check_pair(tn_tensor *first, tn_tensor *second, const number *b) {
    const number *a = values_of(first);
    tn_tensor *column = tn_expand_dims(s, first, TN_AXES(1));
    check_comparisons(column, second, a, b);
    check_searches(first, second, a, b);
    const number *close = values_of(tn_isclose(s, column, second, 0, 0));
    for (int64_t i = 0; i < tn_count(first) * tn_count(second); i++)
        assert_true(close[i] == (a[i / tn_count(second)] == b[i % tn_count(second)]));
}

TEST(integers_and_floats_are_compared_exactly) {
    tn_mark mark = tn_scope_mark(s);
    FOR_EACH_DTYPE(first) {
        FOR_EACH_DTYPE(second) {
            if (is_float(first) != is_float(second))
                check_pair(edges(first), edges(second), values_of(edges(second)));
            tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        }
    }
}

static tn_tensor *weak_of(tn_dtype dtype, number value) {
    return dtype == TN_F64   ? tn_float(s, (double)value)
           : dtype == TN_U64 ? tn_uint(s, (uint64_t)value)
                             : tn_int(s, (int64_t)value);
}

TEST(weak_integers_and_floats_are_compared_exactly) {
    static const tn_dtype pairs[][2] = {{TN_U8, TN_F64},  {TN_I32, TN_F64},  {TN_I64, TN_F64},
                                        {TN_U64, TN_F64}, {TN_BF16, TN_I64}, {TN_F32, TN_I64},
                                        {TN_F64, TN_I64}, {TN_F64, TN_U64}};
    for (size_t i = 0; i < LENGTH(pairs); i++) {
        tn_tensor *tensor = edges(pairs[i][0]), *scalars = edges(pairs[i][1]);
        const number *values = values_of(scalars);
        tn_mark mark = tn_scope_mark(s);
        for (int64_t j = 0; j < tn_count(scalars); j++) {
            check_pair(tensor, weak_of(pairs[i][1], values[j]), &values[j]);
            tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        }
    }
}

TEST(a_formula_compares_integers_and_floats_exactly) {
    tn_list *variables =
        TN_LIST(s, {"t", VECTOR(TN_I64, 1700000001, 1700000002, 1700000003, 9007199254740993)},
                {"x", VECTOR(TN_F64, 9007199254740992)}, {"h", VECTOR(TN_F16, 1)});
    assert_same(tn_eval(s, "1700000001.5 < t <= x", variables), VECTOR(TN_BOOL, 0, 1, 1, 0));
    assert_same(tn_eval(s, "h < t <= x < t + 1 != h != t - 1 == x > -t", variables),
                VECTOR(TN_BOOL, 0, 0, 0, 0));
    assert_tensor(tn_eval(s, "9007199254740993 > 9007199254740992.0", variables), TN_BOOL, TN_SCALAR,
                  VALUES(1));
}

RUN_TESTS(CASE(an_operand_need_not_fit_the_dtype_of_the_result),
          CASE(an_operand_need_not_fit_the_dtype_of_the_gradient),
          CASE(a_formula_carries_16_bit_floats_through_selection),
          CASE(a_weak_float_is_compared_as_it_would_be_stored_unless_that_would_lose_it),
          CASE(integers_and_floats_are_compared_exactly), CASE(weak_integers_and_floats_are_compared_exactly),
          CASE(a_formula_compares_integers_and_floats_exactly))
