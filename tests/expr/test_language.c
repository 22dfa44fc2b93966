/* What formulas mean, and how bad ones are refused. Expected numbers are Python's. */
#include "support/testing.h"

#include <stdio.h>
#include <string.h>

static tn_tensor *alone(const char *text) {
    return tn_eval(s, text, tn_list_new(s));
}

static tn_tensor *on(const char *text, tn_tensor *x) {
    return tn_eval(s, text, TN_LIST(s, {"x", x}));
}

/* `start` and then `end`, each `times` times, around `middle`. */
static const char *nested(const char *start, const char *middle, const char *end, int times) {
    char *text = test_memory((strlen(start) + strlen(end)) * (size_t)times + strlen(middle) + 1, 1),
         *at = text;
    for (int i = 0; i <= 2 * times; i++)
        at = stpcpy(at, i < times ? start : i == times ? middle : end);
    return text;
}

TEST(operators_bind_as_in_python) {
    static const struct {
        const char *text;
        double value;
    } cases[] = {
        {"x + 3 * 4", 14},
        {"(x + 3) * 4", 20},
        {"x - 3 - 4", -5},
        {"-x ** 2", -4},
        {"x ** 3 ** 2", 512},
        {"16 / x / 4", 2},
        {"-7 // x", -4},
        {"-7 % x * 3", 3},
        {"1 << x + 1", 8},
        {"6 & x | 1", 3},
        {"1 | 6 ^ x & 3", 5},
        {"~x + 1", -2},
        {"- -x", 2},
        {"x & 3 == 2", 1},
        {"1 < x < 3", 1},
        {"3 > x > 1 > 1", 0},
        {"1 < x != 3 >= 3", 1},
        {"not x > 3", 1},
        {"x > 3 and x > 1 or x == 2", 1},
        {"x == 2 or x > 1 and x > 3", 1},
        {"not x == 2 or True", 1},
        {"5 if x > 1 else 6 + 1", 5},
        {"1 if x < 0 else 2 if x < 1 else 3", 3},
        {"4.0 ** -x * 8", 0.5},
        {"maximum(x, 7,)", 7},
        {"\tx\n+ 1 ", 3},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        double got = tn_item_float(s, on(cases[i].text, VECTOR(TN_I32, 2)));
        if (got != cases[i].value) fail_msg("%s gave %g %s", cases[i].text, got, tn_error_message(s));
    }
}

TEST(numbers_are_read_as_in_python) {
    assert_tensor(alone("0x1F + 0o17 + 0b11 + 1_000"), TN_I64, TN_SCALAR, VALUES(1049));
    assert_tensor(alone("0x1e+1"), TN_I64, TN_SCALAR, VALUES(31));
    assert_tensor(alone("f64(.5 + 2. + 1e-1 + 2.5E+1)"), TN_F64, TN_SCALAR, VALUES(.5 + 2. + 1e-1 + 2.5E+1));
    assert_tensor(alone("18446744073709551615"), TN_U64, TN_SCALAR, VALUES(UINT64_MAX));
    assert_tensor(alone("-9223372036854775808"), TN_I64, TN_SCALAR, VALUES(INT64_MIN));
    assert_tensor(alone("2 ** 63"), TN_U64, TN_SCALAR, VALUES(0x1p63));
    assert_fails(alone("10 ** 20"), TN_ERR_DTYPE, "column 4: the integer does not fit in 64 bits");
}

TEST(parts_that_are_only_numbers_stay_weak_and_exact) {
    assert_tensor(on("x * (2 + 1)", VECTOR(TN_U8, 100)), TN_U8, TN_SHAPE(1), VALUES(44));
    assert_tensor(on("x * (1/3) * 2**-1", VECTOR(TN_F64, 1)), TN_F64, TN_SHAPE(1), VALUES(1.0 / 6));
    assert_tensor(on("x * sqrt(2) + 0 * pi", VECTOR(TN_F64, 1)), TN_F64, TN_SHAPE(1), VALUES(M_SQRT2));
    assert_tensor(on("x * -0.5", VECTOR(TN_F16, 3)), TN_F16, TN_SHAPE(1), VALUES(-1.5));
    assert_tensor(tn_eval(s, "e + x", TN_LIST(s, {"e", tn_int(s, 4)}, {"x", VECTOR(TN_I8, 1)})), TN_I8,
                  TN_SHAPE(1), VALUES(5));
    assert_fails(on("x + 300", VECTOR(TN_U8, 1)), TN_ERR_DTYPE, "column 3: 300 does not fit in u8");
}

TEST(a_reduction_may_wrap_the_formula) {
    tn_tensor *x = tensor_of(TN_I8, TN_SHAPE(2, 3), VALUES(1, 2, 3, 100, 0, -6));
    assert_tensor(on("sum(x + 1)", x), TN_I64, TN_SCALAR, VALUES(106));
    assert_tensor(on("mean(x, axis=0)", x), TN_F32, TN_SHAPE(3), VALUES(50.5, 1, -1.5));
    assert_tensor(on("prod(x, axis=-1, keepdims=True)", x), TN_I64, TN_SHAPE(2, 1), VALUES(6, 0));
    assert_tensor(on("max(-x, keepdims=False, axis=(0, 1))", x), TN_I8, TN_SCALAR, VALUES(6));
    assert_tensor(on("min(x, axis=None)", x), TN_I8, TN_SCALAR, VALUES(-6));
    assert_tensor(on("all(x, axis=(1,))", x), TN_BOOL, TN_SHAPE(2), VALUES(1, 0));
    assert_tensor(on("any(x < 0, axis=1)", x), TN_BOOL, TN_SHAPE(2), VALUES(0, 1));
    assert_tensor(on("count_nonzero(x)", x), TN_I64, TN_SCALAR, VALUES(5));
    assert_tensor(tn_eval(s, "sum * 2", TN_LIST(s, {"sum", tn_int(s, 2)})), TN_I64, TN_SCALAR, VALUES(4));
    tn_tensor *empty = tn_zeros(s, TN_F32, TN_SHAPE(2, 0));
    assert_tensor(on("sum(x + 1, axis=1)", empty), TN_F32, TN_SHAPE(2), VALUES(0, 0));
    assert_fails(on("max(x + 1)", empty), TN_ERR_SHAPE, "empty axis");
    assert_fails(on("sum(x, axis=2)", x), TN_ERR_SHAPE, "axis 2 is out of range");
}

TEST(a_syntax_error_gives_its_column) {
    static const char *const cases[][2] = {
        {"", "column 1: expected a value, but the text ends"},
        {"x +* 2", "column 4: expected a value, got '*'"},
        {"(x + 1", "column 7: expected ')'"},
        {"x + 1)", "column 6: expected an operator or the end, got ')'"},
        {"2 x", "column 3: expected an operator"},
        {"x = 1", "column 3: expected an operator or the end, got '='"},
        {"x \xc3\x97 2", "column 3: expected an operator or the end, got '\xc3\x97'"},
        {"x + 1.5f", "column 5: '1.5f' is not a number"},
        {"x + 0x", "column 5: '0x' is not a number"},
        {"x & 010", "column 5: 010 has a leading zero"},
        {"1.2.3", "column 1: '1.2.3' is not a number"},
        {"99999999999999999999", "column 1: 99999999999999999999 does not fit"},
        {"1 + foo(x)", "column 5: there is no function 'foo'"},
        {"exp(x, x)", "column 1: exp takes 1 argument, got 2"},
        {"where()", "column 1: where takes 3 arguments, got 0"},
        {"x if x", "column 7: expected 'else'"},
        {"1 + not x", "column 5: expected a value, got 'not'"},
        {"x - mean(x)", "column 5: mean is a reduction"},
        {"sum(x) + 1", "column 1: sum is a reduction"},
        {"max(x, 0)", "use maximum"},
        {"sum(x, axis=1.5)", "column 13: expected an axis"},
        {"sum(x, keepdims=1)", "column 17: expected True or False"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_fails(tn_expression_compile(s, cases[i][0]), TN_ERR_FORMAT, cases[i][1]);
}

TEST(bad_operands_are_named) {
    tn_list *variables = TN_LIST(s, {"a", VECTOR(TN_F32, 1, 2)}, {"b", VECTOR(TN_F32, 1, 2, 3)});
    assert_fails(tn_eval(s, "a + c", variables), TN_ERR_INDEX,
                 "eval: column 5: there is no 'c'; the names are 'a', 'b'");
    assert_fails(tn_eval(s, "a + b", variables), TN_ERR_SHAPE,
                 "column 3: shapes do not broadcast: f32[2] and f32[3]");
    assert_fails(tn_eval(s, "a & a", variables), TN_ERR_DTYPE, "bitwise_and takes integers or bool, got f32");
    assert_fails(tn_eval(s, "i8(a) ** i8(-a)", variables), TN_ERR_ARGUMENT, "negative power -2");
    assert_fails(tn_eval(s, NULL, variables), TN_ERR_ARGUMENT, "the formula is NULL");
    assert_fails(tn_eval(s, "1", NULL), TN_ERR_ARGUMENT, "variables is NULL");
    assert_fails(tn_expression_run(s, NULL, variables), TN_ERR_ARGUMENT, "expression is NULL");
}

TEST(length_and_depth_have_limits) {
    tn_tensor *x = VECTOR(TN_I32, 1);
    assert_tensor(on(nested("(", "x", ")", 256), x), TN_I32, TN_SHAPE(1), VALUES(1));
    assert_tensor(on(nested("x*3+(", "x", ")", 256), x), TN_I32, TN_SHAPE(1), VALUES(769));
    assert_tensor(on(nested("x+", "x ", "", 32767), x), TN_I32, TN_SHAPE(1), VALUES(32768));
    assert_fails(on(nested("x+", "x", "", 32768), x), TN_ERR_LIMIT, "65536 bytes");
    static const char *const ways[][2] = {
        {"(", ")"}, {"-", ""}, {"abs(", ")"}, {"x**", ""}, {"x if x else ", ""}};
    for (size_t i = 0; i < LENGTH(ways); i++)
        assert_fails(on(nested(ways[i][0], "x", ways[i][1], 257), x), TN_ERR_LIMIT,
                     "deeper than the limit of 256");
}

TEST(many_variables_and_their_gradients) {
    tn_list *variables = tn_list_new(s);
    char text[2000] = "0", name[16];
    for (int i = 1; i <= 100; i++) {
        snprintf(name, sizeof name, "v%d", i);
        snprintf(text + strlen(text), sizeof text - strlen(text), "+%d*%s", i, name);
        tn_list_append(s, variables, name, tn_variable(s, VECTOR(TN_F64, 2)));
    }
    tn_tensor *total = tn_eval(s, text, variables);
    assert_tensor(total, TN_F64, TN_SHAPE(1), VALUES(10100));
    tn_list *grads = tn_grad(s, total, variables, NULL);
    for (size_t i = 0; i < 100; i++)
        assert_tensor(tn_list_at(s, grads, i), TN_F64, TN_SHAPE(1), VALUES(i + 1));
}

TEST(no_temporary_is_made) {
    enum { COUNT = 1 << 18, BYTES = 4 * COUNT };
    tn_list *variables = TN_LIST(s, {"x", tn_ones(s, TN_F32, TN_SHAPE(COUNT))});
    const char *texts[] = {"sum(exp(x - 1) * x + 2)", "where(x > 0, x*x + x, 0.01*x)",
                           nested("x+", "x", "", 500)};
    const size_t caps[] = {BYTES / 8, BYTES + BYTES / 8,
                           2 * BYTES + BYTES / 4}; /* a long one holds two parts */
    for (size_t i = 0; i < LENGTH(texts); i++) {
        tn_scope *tight = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = caps[i]));
        tn_eval(tight, texts[i], variables);
        assert_string_equal(tn_error_message(tight), "");
        tn_scope_free(tight);
    }
}

TEST(a_compiled_formula_runs_again_and_into_a_buffer) {
    tn_expression *twice = tn_expression_compile(s, "x + y");
    tn_tensor *x = tensor_of(TN_F32, TN_SHAPE(2, 2), VALUES(1, 2, 30, 4)), *small = VECTOR(TN_I8, 1, 2);
    assert_tensor(tn_expression_run(s, twice, TN_LIST(s, {"x", small}, {"y", small})), TN_I8, TN_SHAPE(2),
                  VALUES(2, 4));
    tn_list *overlapping = TN_LIST(s, {"x", x}, {"y", tn_matrix_transpose(s, x)});
    assert_int_equal(tn_expression_run_into(s, twice, overlapping, x), TN_OK);
    assert_tensor(x, TN_F32, TN_SHAPE(2, 2), VALUES(2, 32, 32, 8));

    tn_tensor *sums = VECTOR(TN_F64, 0, 0);
    tn_expression_run_into(s, tn_expression_compile(s, "sum(x, axis=1)"), overlapping, sums);
    assert_tensor(sums, TN_F64, TN_SHAPE(2), VALUES(34, 40));
    assert_fails(tn_expression_run_into(s, twice, overlapping, sums), TN_ERR_SHAPE,
                 "does not broadcast to f64[2]");
    assert_fails(tn_expression_run_into(s, twice, overlapping, tn_zeros(s, TN_I32, TN_SHAPE(2, 2))),
                 TN_ERR_DTYPE, "would lose");
    assert_fails(tn_expression_run_into(s, twice, overlapping, tn_broadcast_to(s, sums, TN_SHAPE(2, 2))),
                 TN_ERR_READ_ONLY, "broadcast");
    assert_fails(tn_expression_run_into(s, twice, tn_variables(s, overlapping), x), TN_ERR_ARGUMENT,
                 "recorded");
    assert_fails(tn_expression_run_into(s, twice, overlapping, NULL), TN_ERR_ARGUMENT, "out is NULL");
}

TEST(a_choice_among_numbers_stays_weak_and_exact) {
    tn_list *variables = TN_LIST(s, {"x", VECTOR(TN_F64, 1)}, {"flag", tn_bool(s, true)});
    assert_tensor(tn_eval(s, "x * (0.1 if flag else 2)", variables), TN_F64, TN_SHAPE(1), VALUES(0.1));
    assert_tensor(on("x * clip(0.7, 0, 0.1)", VECTOR(TN_F64, 1)), TN_F64, TN_SHAPE(1), VALUES(0.1));
    assert_tensor(on("x + where(1 > 2, 5, 7)", VECTOR(TN_I8, 1)), TN_I8, TN_SHAPE(1), VALUES(8));
    assert_fails(alone("2 if 1 else 3"), TN_ERR_DTYPE, "column 3: the condition must be bool");
}

TEST(integers_that_are_only_numbers_do_not_wrap) {
    assert_tensor(on("x & (1 << 63)", VECTOR(TN_U64, UINT64_MAX)), TN_U64, TN_SHAPE(1), VALUES(0x1p63));
    assert_tensor(alone("-1 << 63"), TN_I64, TN_SCALAR, VALUES(INT64_MIN));
    assert_tensor(alone("0 << 5000"), TN_I64, TN_SCALAR, VALUES(0));
    assert_tensor(alone("2**63 // 2 * -1"), TN_I64, TN_SCALAR, VALUES(-0x1p62));
    assert_fails(alone("1 << 64"), TN_ERR_DTYPE, "column 3: the integer does not fit in 64 bits");
    const char *const too_large[] = {"3 << 63",          "-2**63 - 1",    "~2**63",
                                     "(2**63 + 1) * -1", "square(2**63)", "3**2**63"};
    for (size_t i = 0; i < LENGTH(too_large); i++)
        assert_fails(alone(too_large[i]), TN_ERR_DTYPE, "does not fit in 64 bits");
}

TEST(integers_past_i64_meet_negative_ones_as_in_python) {
    static const struct {
        const char *text;
        number value;
    } cases[] = {
        {"2**63 + -1", INT64_MAX},
        {"2**63 - -1", 0x1p63L + 1},
        {"2**63 * -1", INT64_MIN},
        {"2**63 // -3", -3074457345618258603},
        {"2**63 % -3", -1},
        {"-1 % 2**63", INT64_MAX},
        {"-2**63 // -1", 0x1p63},
        {"abs(-2**63)", 0x1p63},
        {"(-1) ** (2**63 + 1)", -1},
        {"2**63 & -2", 0x1p63},
        {"2**63 | -2", -2},
        {"-5 ^ 3", -8},
        {"-1 >> 2**63", -1},
        {"maximum(2**63, -1)", 0x1p63},
        {"minimum(2**63, -1)", -1},
        {"clip(-5, -1, 2**63)", -1},
        {"2**63 if -1 >= 2**63 else -1", -1},
        {"where(-1 < 2**63 != -2**63, 2**63, -1)", 0x1p63},
        {"where(2**63 <= -1 or 2**63 == -2**63 or -1 > 2**63, 1, 0)", 0},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_tensor(alone(cases[i].text), cases[i].value > INT64_MAX ? TN_U64 : TN_I64, TN_SCALAR,
                      VALUES(cases[i].value));
}

RUN_TESTS(CASE(operators_bind_as_in_python), CASE(numbers_are_read_as_in_python),
          CASE(parts_that_are_only_numbers_stay_weak_and_exact), CASE(a_reduction_may_wrap_the_formula),
          CASE(a_syntax_error_gives_its_column), CASE(bad_operands_are_named),
          CASE(length_and_depth_have_limits), CASE(many_variables_and_their_gradients),
          CASE(no_temporary_is_made), CASE(a_compiled_formula_runs_again_and_into_a_buffer),
          CASE(a_choice_among_numbers_stays_weak_and_exact), CASE(integers_that_are_only_numbers_do_not_wrap),
          CASE(integers_past_i64_meet_negative_ones_as_in_python))
