/* Sparse results and gradients that are in range are right, however large or small what lies on the way. */
#include "support/matrices.h"

#include <float.h>
#include <stdlib.h>

static const tn_dtype dtypes[] = {TN_F32, TN_F64};

static int top_exponent(tn_dtype dtype) {
    return dtype == TN_F32 ? 120 : 1000;
}

static tn_sparse *row_of(tn_tensor *values) {
    int64_t count = tn_dim(s, values, 0);
    return tn_sparse_from_coo(s, TN_SHAPE(1, count), tn_zeros(s, TN_I32, TN_SHAPE(count)),
                              tn_arange(s, TN_I32, 0, count, 1), values);
}

static tn_tensor *gradient(tn_tensor *result, tn_tensor *dy, tn_tensor *variable) {
    const tn_grad_options *options = TN_OPTIONS(tn_grad_options, .gradient = dy);
    return tn_list_at(s, tn_grad(s, result, TN_LIST(s, {"x", variable}), options), 0);
}

static tn_tensor *filled(tn_dtype dtype, tn_ints shape, int exponent) {
    return tn_full(s, dtype, shape, tn_float(s, ldexp(3, exponent)));
}

/* Every element is `terms` products of three factors like those. */
static void check_sum_of_products(tn_tensor *got, tn_dtype dtype, int exponent, int64_t terms) {
    if (abs(exponent) > top_exponent(dtype) - 8) return;
    assert_same(got, tn_full(s, dtype, tn_shape(got), tn_float(s, ldexp(27.0 * (double)terms, exponent))));
}

/* A full 2 by 2 matrix, out of order. `e` has the exponents of its values, the two factors and the gradient.
 */
static void check_sddmm(tn_dtype dtype, const int e[4], int64_t value_channels, int64_t factor_channels) {
    size_t rank = factor_channels ? 3 : 2;
    tn_tensor *inputs[] = {
        filled(dtype, (tn_ints){TN_SHAPE(4, value_channels).values, value_channels ? 2 : 1}, e[0]),
        filled(dtype, (tn_ints){TN_SHAPE(2, 5, factor_channels).values, rank}, e[1]),
        filled(dtype, (tn_ints){TN_SHAPE(5, 2, factor_channels).values, rank}, e[2])};
    for (int k = 0; k < 3; k++) {
        tn_tensor *in[] = {inputs[0], inputs[1], inputs[2]};
        in[k] = tn_variable(s, in[k]);
        tn_sparse *a = tn_sparse_from_coo(s, TN_SHAPE(2, 2), VECTOR(TN_I32, 1, 0, 0, 1),
                                          VECTOR(TN_I32, 1, 1, 0, 0), in[0]);
        tn_tensor *out = tn_sparse_values(s, (factor_channels ? tn_bsddmm : tn_sddmm)(s, a, in[1], in[2]));
        check_sum_of_products(out, dtype, e[0] + e[1] + e[2], 5);
        check_sum_of_products(gradient(out, filled(dtype, tn_shape(out), e[3]), in[k]), dtype,
                              e[0] + e[1] + e[2] + e[3] - e[k], 5 * tn_count(out) / tn_count(in[k]));
    }
}

TEST(sddmm_and_its_gradients_hold_over_the_whole_range_of_exponents) {
    tn_mark mark = tn_scope_mark(s);
    for (size_t i = 0; i < LENGTH(dtypes); i++) {
        for (int choice = 0; choice < 625; choice++) {
            int e[4];
            for (int k = 0, rest = choice; k < 4; k++, rest /= 5)
                e[k] = (rest % 5 - 2) * top_exponent(dtypes[i]) / 2;
            check_sddmm(dtypes[i], e, choice & 1 ? 2 : 0, choice & 2 ? 2 : 0);
            tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        }
    }
}

TEST(terms_in_range_and_out_of_it_add_up_in_one_gradient) {
    tn_tensor *left = tn_variable(s, VECTOR(TN_F32, 1));
    tn_sparse *a = row_of(VECTOR(TN_F32, 0x1p100, 2, 0x1p-100, 0));
    tn_tensor *out = tn_sparse_values(s, tn_sddmm(s, a, left, VECTOR(TN_F32, 0x1p-126, 0x1p70, 0x1p100, 1)));
    assert_same(gradient(out, VECTOR(TN_F32, 0x1p100, 2, 0x1p-100, 1), left),
                VECTOR(TN_F32, 0x1p74 + 0x1p72));
}

TEST(a_product_may_leave_the_range_on_its_way) {
    for (size_t i = 0; i < LENGTH(dtypes); i++) {
        for (int64_t count = 2; count < 2000; count *= 5) {
            tn_tensor *up =
                tn_full(s, dtypes[i], TN_SHAPE(count), tn_float(s, ldexp(1, top_exponent(dtypes[i]))));
            tn_tensor *down = tn_reciprocal(s, up), *last = VECTOR(dtypes[i], -3),
                      *zero = VECTOR(dtypes[i], 0);
            assert_same(tn_sparse_prod(s, row_of(tn_concat(s, TN_TENSORS(up, down, last), 0)), TN_AXES(1)),
                        last);
            assert_same(tn_sparse_prod(s, row_of(tn_concat(s, TN_TENSORS(down, last, up), 0)), TN_AXES(1)),
                        last);
            assert_same(tn_sparse_prod(s, row_of(tn_concat(s, TN_TENSORS(up, zero), 0)), TN_AXES(1)), zero);
            assert_same(tn_sparse_prod(s, row_of(up), TN_AXES(1)), VECTOR(dtypes[i], INFINITY));
            assert_same(tn_sparse_prod(s, row_of(down), TN_AXES(1)), zero);
        }
    }
}

TEST(so_may_the_gradient_of_one) {
    for (size_t i = 0; i < LENGTH(dtypes); i++) {
        number large = ldexp(1, top_exponent(dtypes[i])), small = 1 / large;
        tn_tensor *x = tn_variable(s, VECTOR(dtypes[i], small, small)), *one = VECTOR(dtypes[i], 1);
        assert_same(gradient(tn_sparse_prod(s, row_of(x), TN_AXES(1)), one, x),
                    VECTOR(dtypes[i], small, small));
        x = tn_variable(s, VECTOR(dtypes[i], large, large, 2));
        assert_same(gradient(tn_sparse_prod(s, row_of(x), TN_AXES(1)), VECTOR(dtypes[i], small), x),
                    VECTOR(dtypes[i], 2, 2, large));
    }
}

TEST(so_may_a_sum_of_a_row_or_of_duplicates) {
    for (size_t i = 0; i < LENGTH(dtypes); i++) {
        number most = dtypes[i] == TN_F32 ? FLT_MAX : DBL_MAX;
        tn_tensor *x = VECTOR(dtypes[i], 1, most, most, -most), *rows = VECTOR(TN_I32, 1, 0, 0, 0);
        tn_sparse *a = tn_sparse_from_coo(s, TN_SHAPE(2, 2), rows, rows, x);
        for (int turn = 0; turn < 2; turn++)
            assert_same(tn_sparse_values(s, tn_sparse_coalesce(s, a)), VECTOR(dtypes[i], most, 1));
        assert_same(tn_sparse_sum(s, a, TN_AXES(1)), VECTOR(dtypes[i], most, 1));
    }
}

TEST(a_mean_is_in_range_when_the_sum_is_not) {
    tn_tensor *x = tn_variable(s, VECTOR(TN_F64, DBL_MAX, DBL_MAX)),
              *mean = tn_sparse_mean(s, row_of(x), TN_AXES(1));
    assert_same(mean, VECTOR(TN_F64, DBL_MAX));
    assert_same(gradient(mean, VECTOR(TN_F64, DBL_MAX), x), VECTOR(TN_F64, DBL_MAX / 2, DBL_MAX / 2));
    assert_same(tn_sparse_mean(s, row_of(VECTOR(TN_F64, DBL_MIN, DBL_MIN)), TN_AXES(1)),
                VECTOR(TN_F64, DBL_MIN));
    assert_same(tn_sparse_mean(s, row_of(VECTOR(TN_F32, FLT_MAX, FLT_MAX)), TN_AXES(1)),
                VECTOR(TN_F32, FLT_MAX));
    assert_same(tn_sparse_mean_with_zeros(s, row_of(x), TN_AXES(1)), VECTOR(TN_F64, DBL_MAX));
}

TEST(the_gradient_of_softmax_takes_any_gradient_that_is_finite) {
    tn_tensor *x = tn_variable(s, VECTOR(TN_F32, 0, 0, 0, 0));
    tn_tensor *y = tn_sparse_values(s, tn_sparse_softmax(s, row_of(x), 1));
    number most = 0x1.8p127;
    assert_same(gradient(y, VECTOR(TN_F32, most, -most, -most, -most), x),
                VECTOR(TN_F32, most * 3 / 8, -most / 8, -most / 8, -most / 8));
}

TEST(the_terms_of_a_vectors_gradient_need_not_fit_16_bits) {
    tn_tensor *v = tn_variable(s, tn_ones(s, TN_F16, TN_SHAPE(1, 1)));
    tn_tensor *small = tn_full(s, TN_F16, TN_SHAPE(4096), tn_float(s, 0x1p-13));
    tn_tensor *out = tn_sparse_values(s, tn_sparse_multiply_vector(s, row_of(small), v));
    assert_same(out, small);
    assert_tensor(gradient(out, small, v), TN_F16, TN_SHAPE(1, 1), VALUES(0x1p-14));
    out = tn_sparse_values(s, tn_sparse_divide_vector(s, row_of(VECTOR(TN_F16, 512, -511)), v));
    assert_tensor(gradient(out, VECTOR(TN_F16, 512, 512), v), TN_F16, TN_SHAPE(1, 1), VALUES(-512));
}

RUN_TESTS(CASE(sddmm_and_its_gradients_hold_over_the_whole_range_of_exponents),
          CASE(terms_in_range_and_out_of_it_add_up_in_one_gradient),
          CASE(a_product_may_leave_the_range_on_its_way), CASE(so_may_the_gradient_of_one),
          CASE(so_may_a_sum_of_a_row_or_of_duplicates), CASE(a_mean_is_in_range_when_the_sum_is_not),
          CASE(the_gradient_of_softmax_takes_any_gradient_that_is_finite),
          CASE(the_terms_of_a_vectors_gradient_need_not_fit_16_bits))
