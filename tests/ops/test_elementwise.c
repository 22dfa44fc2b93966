/* Selection, clipping, broadcasting and powers. The formulas themselves are tested in cpu/. */
#include "support/system.h"

TEST(where_broadcasts_all_three_operands) {
    tn_tensor *column = tensor_of(TN_BOOL, TN_SHAPE(2, 1), VALUES(1, 0)), *row = VECTOR(TN_I8, 1, 2, 3);
    assert_tensor(tn_where(s, column, row, tn_int(s, -1)), TN_I8, TN_SHAPE(2, 3),
                  VALUES(1, 2, 3, -1, -1, -1));
    assert_same(tn_where(s, tn_bool(s, false), row, VECTOR(TN_U8, 200)), VECTOR(TN_I16, 200, 200, 200));
    assert_tensor(tn_where(s, column, tn_zeros(s, TN_I8, TN_SHAPE(0)), tn_float(s, 1)), TN_F32,
                  TN_SHAPE(2, 0), NO_VALUES);
    assert_same(tn_where(s, VECTOR(TN_BOOL, 1, 0), VECTOR(TN_F32, -0.0, 3), VECTOR(TN_F32, 5, -0.0)),
                VECTOR(TN_F32, -0.0, -0.0));
    assert_fails(tn_where(s, row, row, row), TN_ERR_DTYPE, "where: the condition must be bool, got i8");
    assert_fails(tn_where(s, VECTOR(TN_BOOL, 1, 0), row, row), TN_ERR_SHAPE, "bool[2] and i8[3]");
    assert_fails(tn_where(s, column, row, NULL), TN_ERR_ARGUMENT, "b is NULL");
}

TEST(where_rows_picks_rows_and_where_picks_columns) {
    tn_tensor *condition = VECTOR(TN_BOOL, 1, 0, 0), *zero = tn_int(s, 0);
    tn_tensor *x = tensor_of(TN_F32, TN_SHAPE(3, 3), VALUES(1, 2, 3, 4, 5, 6, 7, 8, 9));
    assert_tensor(tn_where_rows(s, condition, x, zero), TN_F32, TN_SHAPE(3, 3),
                  VALUES(1, 2, 3, 0, 0, 0, 0, 0, 0));
    assert_tensor(tn_where(s, condition, x, zero), TN_F32, TN_SHAPE(3, 3), VALUES(1, 0, 0, 4, 0, 0, 7, 0, 0));
    assert_fails(tn_where_rows(s, tn_isnan(s, x), x, x), TN_ERR_SHAPE, "where takes any rank");
    assert_fails(tn_where_rows(s, VECTOR(TN_BOOL, 1), x, x), TN_ERR_SHAPE,
                 "not as long as the first axis of [3, 3]");
    assert_fails(tn_where_rows(s, condition, zero, zero), TN_ERR_SHAPE, "first axis of []");
    assert_fails(tn_where_rows(s, VECTOR(TN_U8, 1, 0, 0), x, x), TN_ERR_DTYPE, "must be bool");
}

TEST(broadcasting_expands_nothing_in_memory) {
    tn_tensor *column = tn_ones(s, TN_F64, TN_SHAPE(500, 1)), *row = tn_zeros(s, TN_I8, TN_SHAPE(500));
    tn_scope *tight = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 500 * 500 + 8192));
    assert_int_equal(tn_count(tn_less(tight, column, row)), 500 * 500);
    tn_scope_free(tight);
}

TEST(size_1_broadcasts_against_0_and_empty_operands_are_still_checked) {
    tn_tensor *none = tn_zeros(s, TN_F32, TN_SHAPE(0, 2));
    assert_same(tn_add(s, tn_ones(s, TN_F32, TN_SHAPE(1, 2)), none), none);
    assert_fails(tn_add(s, none, VECTOR(TN_F32, 1, 2, 3)), TN_ERR_SHAPE, "f32[0, 2] and f32[3]");
    tn_tensor *tall = tn_broadcast_to(s, tn_float(s, 1), TN_SHAPE(TEST_HAS_64_BITS ? 1LL << 40 : 1 << 20, 1));
    assert_vast_fails(tn_add(s, tall, tn_matrix_transpose(s, tall)), TN_ERR_LIMIT, "overflows");
}

TEST(clip_keeps_the_dtype_and_passes_nan_on) {
    tn_tensor *x = VECTOR(TN_F16, -5, 0.5, 5, NAN), *low = tn_int(s, 0), *high = tn_int(s, 1);
    assert_same(tn_clip(s, x, low, VECTOR(TN_F64, 1)), VECTOR(TN_F16, 0, 0.5, 1, NAN));
    assert_same(tn_clip(s, x, VECTOR(TN_F16, NAN, 0, 0, 0), high), VECTOR(TN_F16, NAN, 0.5, 1, NAN));
    assert_same(tn_clip(s, x, low, tn_float(s, NAN)), VECTOR(TN_F16, NAN, NAN, NAN, NAN));
    assert_same(tn_clip(s, VECTOR(TN_I64, -1, 0x1p60L + 1), low, tn_int(s, INT64_MAX)),
                VECTOR(TN_I64, 0, 0x1p60L + 1));
    assert_fails(tn_clip(s, VECTOR(TN_I64, 16777217), low, tn_float(s, 1e9)), TN_ERR_DTYPE,
                 "i64 cannot hold a bound of f32");
}

TEST(integers_have_no_negative_powers) {
    tn_tensor *x = VECTOR(TN_I32, 2, 3);
    assert_fails(tn_pow(s, x, tn_int(s, -1)), TN_ERR_ARGUMENT, "negative power -1");
    assert_fails(tn_pow(s, x, VECTOR(TN_I8, 1, -2)), TN_ERR_ARGUMENT, "negative power -2");
    assert_same(tn_pow(s, x, tn_int(s, 2)), VECTOR(TN_I32, 4, 9));
    assert_same(tn_pow(s, x, tn_float(s, 2)), VECTOR(TN_F32, 4, 9));
    assert_same(tn_pow(s, VECTOR(TN_F32, 2), tn_int(s, -1)), VECTOR(TN_F32, 0.5));
}

TEST(floor_divide_and_remainder_agree_with_python) {
    tn_tensor *a = VECTOR(TN_F64, 1, -7, 7, 6), *b = VECTOR(TN_F64, 0.1, 2, -2, -3);
    assert_same(tn_floor_divide(s, a, b), VECTOR(TN_F64, 9, -4, -4, -2));
    assert_same(tn_remainder(s, a, b), VECTOR(TN_F64, 0.09999999999999995, 1, -1, -0.0));
}

TEST(integers_round_exactly_with_halves_to_even) {
    assert_same(tn_round_to(s, VECTOR(TN_I16, 14, 15, 16, 25, -15, -25, -26), -1),
                VECTOR(TN_I16, 10, 20, 20, 20, -20, -20, -30));
    assert_same(tn_round_to(s, VECTOR(TN_I64, 9007199254740993149), -2), VECTOR(TN_I64, 9007199254740993100));
    assert_same(tn_round_to(s, VECTOR(TN_U64, 5000000000000000000, 5000000000000000001), -19),
                VECTOR(TN_U64, 0, 10000000000000000000U));
    assert_same(tn_round_to(s, VECTOR(TN_I64, INT64_MAX), -30), VECTOR(TN_I64, 0));
    assert_same(tn_round_to(s, VECTOR(TN_I8, 15), 2), VECTOR(TN_I8, 15));
}

RUN_TESTS(CASE(integers_round_exactly_with_halves_to_even), CASE(where_broadcasts_all_three_operands),
          CASE(where_rows_picks_rows_and_where_picks_columns), CASE(broadcasting_expands_nothing_in_memory),
          CASE(size_1_broadcasts_against_0_and_empty_operands_are_still_checked),
          CASE(clip_keeps_the_dtype_and_passes_nan_on), CASE(integers_have_no_negative_powers),
          CASE(floor_divide_and_remainder_agree_with_python))
