/* Reductions' axes and precision; spreads, lengths and closeness. */
#include "support/testing.h"

TEST(axes_are_dropped_or_kept_and_none_is_not_all) {
    tn_tensor *x = tensor_of(TN_U8, TN_SHAPE(2, 1, 2), VALUES(200, 200, 3, 4));
    assert_tensor(tn_sum(s, x, TN_ALL_AXES, TN_DROP_AXES), TN_U64, TN_SCALAR, VALUES(407));
    assert_tensor(tn_sum(s, x, TN_AXES(-1), TN_DROP_AXES), TN_U64, TN_SHAPE(2, 1), VALUES(400, 7));
    assert_tensor(tn_sum(s, x, TN_AXES(1, 0), TN_KEEP_AXES), TN_U64, TN_SHAPE(1, 1, 2), VALUES(203, 204));
    assert_tensor(tn_sum(s, x, TN_SCALAR, TN_DROP_AXES), TN_U64, TN_SHAPE(2, 1, 2), VALUES(200, 200, 3, 4));
    assert_fails(tn_sum(s, x, TN_AXES(3), TN_DROP_AXES), TN_ERR_SHAPE,
                 "sum: axis 3 is out of range for rank 3");
    assert_fails(tn_mean(s, x, TN_AXES(0, -3), TN_DROP_AXES), TN_ERR_SHAPE, "axis 0 twice");
    assert_fails(tn_max(s, x, TN_ALL_AXES, (tn_axes_mode)2), TN_ERR_ARGUMENT, "mode 2");
    assert_fails(tn_std(s, NULL, TN_ALL_AXES, 0, TN_DROP_AXES), TN_ERR_ARGUMENT, "x is NULL");
}

TEST(sums_are_not_kept_in_16_bits) {
    for (tn_dtype half = TN_F16; half <= TN_BF16; half++)
        assert_same(tn_sum(s, tn_ones(s, half, TN_SHAPE(3000, 2)), TN_AXES(0), TN_DROP_AXES),
                    VECTOR(half, 3000, 3000));
    assert_same(tn_mean(s, VECTOR(TN_F16, 60000, 60000), TN_AXES(0), TN_KEEP_AXES), VECTOR(TN_F16, 60000));
}

TEST(sums_along_a_slow_axis_do_not_drift) {
    tn_tensor *x = tn_full(s, TN_F32, TN_SHAPE(300000, 2), tn_float(s, 1000.1));
    assert_same(tn_mean(s, x, TN_AXES(0), TN_DROP_AXES), VECTOR(TN_F32, 1000.1, 1000.1));
    assert_same(tn_std(s, x, TN_AXES(0), 0, TN_DROP_AXES), VECTOR(TN_F32, 0, 0));
    /* One after another, these would be off by 1e-11. */
    tn_tensor *tenths = tn_full(s, TN_F64, TN_SHAPE(1000000, 4), tn_float(s, 0.1));
    assert_near(tn_sum(s, tenths, TN_AXES(0), TN_DROP_AXES), VECTOR(TN_F64, 1e5, 1e5, 1e5, 1e5), 1e-13, 0);
}

TEST(a_large_mean_does_not_swamp_the_variance) {
    tn_tensor *x = VECTOR(TN_F64, 1e12 + 1, 1e12 + 2, 1e12 + 3, 1e12 + 6);
    assert_same(tn_var(s, x, TN_AXES(0), 0, TN_KEEP_AXES), VECTOR(TN_F64, 3.5));
    assert_same(tn_std(s, x, TN_AXES(0), 0.5, TN_KEEP_AXES), VECTOR(TN_F64, 2));
    assert_same(tn_var(s, tn_astype(s, x, TN_I64), TN_AXES(0), 2, TN_KEEP_AXES), VECTOR(TN_F32, 7));
    assert_same(tn_var(s, x, TN_AXES(0), 4, TN_KEEP_AXES), VECTOR(TN_F64, NAN));
    assert_same(tn_std(s, tn_zeros(s, TN_F16, TN_SHAPE(0)), TN_AXES(0), 0, TN_KEEP_AXES),
                VECTOR(TN_F16, NAN));
}

TEST(normalize_gives_unit_length_at_any_scale_and_leaves_zero) {
    static const struct {
        tn_dtype dtype;
        int exponent;
    } scales[] = {{TN_F16, 13}, {TN_F32, 120}, {TN_F32, -140}, {TN_F64, 1000}, {TN_F64, -1060}, {TN_I32, 20}};
    for (size_t i = 0; i < LENGTH(scales); i++) {
        number unit = ldexp(1, scales[i].exponent);
        tn_dtype dtype = scales[i].dtype;
        tn_tensor *x = tensor_of(dtype, TN_SHAPE(2, 2), VALUES(3 * unit, 0, -4 * unit, 0));
        assert_same(tn_normalize(s, x, 0),
                    tensor_of(dtype == TN_I32 ? TN_F32 : dtype, TN_SHAPE(2, 2), VALUES(0.6, 0, -0.8, 0)));
    }
    assert_fails(tn_normalize(s, tn_float(s, 1), 0), TN_ERR_SHAPE, "rank 0");
}

TEST(closeness_is_relative_to_the_second_operand) {
    tn_tensor *a = VECTOR(TN_F64, 1, 2, INFINITY, INFINITY, 1, NAN),
              *b = VECTOR(TN_F32, 2, 1, INFINITY, -INFINITY, INFINITY, NAN);
    assert_same(tn_isclose(s, a, b, 0.5, 0), VECTOR(TN_BOOL, 1, 0, 1, 0, 0, 0));
    assert_same(tn_isclose(s, a, b, 0, 1), VECTOR(TN_BOOL, 1, 1, 1, 0, 0, 0));
    assert_false(tn_allclose(s, a, a, 1, 1));
    assert_true(tn_allclose(s, VECTOR(TN_U8, 1, 3), tn_int(s, 2), 0, 1));
    assert_true(tn_allclose(s, tn_zeros(s, TN_F32, TN_SHAPE(0)), tn_int(s, 2), 0, 0));
    assert_fails(tn_allclose(s, a, b, -1, 0), TN_ERR_ARGUMENT, "0 or more");
}

RUN_TESTS(CASE(axes_are_dropped_or_kept_and_none_is_not_all), CASE(sums_are_not_kept_in_16_bits),
          CASE(sums_along_a_slow_axis_do_not_drift), CASE(a_large_mean_does_not_swamp_the_variance),
          CASE(normalize_gives_unit_length_at_any_scale_and_leaves_zero),
          CASE(closeness_is_relative_to_the_second_operand))
