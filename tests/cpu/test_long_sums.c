/* Sums of many terms in sparse operations do not drift. Term by term in f32, these would be wrong by 0.1% or
 * more. */
#include "support/matrices.h"

enum { MANY = 150000 };

static tn_tensor *tenths(tn_dtype dtype, tn_ints shape) {
    return tn_full(s, dtype, shape, tn_float(s, 0.1));
}

static tn_tensor *ones(tn_ints shape) {
    return tn_ones(s, TN_F32, shape);
}

/* One row, with an entry in each column. */
static tn_sparse *row_of(tn_tensor *values) {
    int64_t count = tn_dim(s, values, 0);
    return tn_sparse_from_coo(s, TN_SHAPE(1, count), tn_zeros(s, TN_I32, TN_SHAPE(count)),
                              tn_arange(s, TN_I32, 0, count, 1), values);
}

/* One position, with all the entries. */
static tn_sparse *heap_of(tn_tensor *values) {
    tn_tensor *zeros = tn_zeros(s, TN_I32, TN_SHAPE(tn_dim(s, values, 0)));
    return tn_sparse_from_coo(s, TN_SHAPE(1, 1), zeros, zeros, values);
}

#define assert_all(t, value) check_all(t, value, __LINE__)

static void check_all(tn_tensor *t, double value, int line) {
    assert_true(tn_count(t) > 0);
    tn_dtype dtype = tn_dtype_of(t);
    check_same(t, tn_full(s, dtype, tn_shape(t), tn_float(s, value)), dtype == TN_F32 ? 5e-7 : 1e-13, 0,
               __FILE__, line);
}

static tn_tensor *gradient(tn_tensor *result, tn_tensor *variable) {
    tn_tensor *loss = tn_sum(s, result, TN_ALL_AXES, TN_DROP_AXES);
    return tn_list_at(s, tn_grad(s, loss, TN_LIST(s, {"x", variable}), NULL), 0);
}

TEST(a_row_of_three_million_tenths_comes_to_three_hundred_thousand) {
    tn_sparse *a = row_of(tenths(TN_F32, TN_SHAPE(3000000)));
    assert_all(tn_spmm(s, a, ones(TN_SHAPE(3000000))), 300000);
    assert_all(tn_spmm(s, a, ones(TN_SHAPE(3000000, 2))), 300000);
}

TEST(so_do_unsorted_rows) {
    tn_tensor *rows = tn_remainder(s, tn_arange(s, TN_I32, 0, 2 * MANY, 1), tn_int(s, 2));
    tn_sparse *a = tn_sparse_from_coo(s, TN_SHAPE(2, 2), rows, rows, tenths(TN_F32, TN_SHAPE(2 * MANY)));
    assert_all(tn_spmm(s, a, ones(TN_SHAPE(2))), MANY / 10.0);
}

TEST(long_rows_hold_at_every_size_of_panel_and_with_channels) {
    const int64_t widths[] = {3, 16, 17, 40, 64, 131};
    for (size_t i = 0; i < LENGTH(widths); i++) {
        assert_all(tn_spmm(s, heap_of(tenths(TN_F32, TN_SHAPE(MANY))), ones(TN_SHAPE(1, widths[i]))),
                   MANY / 10.0);
        assert_all(tn_spmm(s, heap_of(tenths(TN_F64, TN_SHAPE(MANY / 10))), ones(TN_SHAPE(1, widths[i]))),
                   MANY / 100.0);
    }
    assert_all(tn_bspmm(s, heap_of(tenths(TN_F32, TN_SHAPE(MANY, 3))), ones(TN_SHAPE(1, 5, 3))), MANY / 10.0);
}

TEST(so_do_long_dot_products) {
    tn_sparse *a = heap_of(ones(TN_SHAPE(2)));
    tn_sparse *plain = tn_sddmm(s, a, tenths(TN_F32, TN_SHAPE(1, 10 * MANY)), ones(TN_SHAPE(10 * MANY, 1)));
    assert_all(tn_sparse_values(s, plain), MANY);
    tn_sparse *by_channel = tn_bsddmm(s, a, tenths(TN_F32, TN_SHAPE(1, MANY, 3)), ones(TN_SHAPE(MANY, 1, 3)));
    assert_all(tn_sparse_values(s, by_channel), MANY / 10.0);
}

TEST(so_do_sparse_products_whichever_factor_brings_the_terms) {
    tn_tensor *many = tenths(TN_F32, TN_SHAPE(MANY));
    tn_sparse *column = tn_sparse_coalesce(s, tn_sparse_transpose(s, row_of(ones(TN_SHAPE(MANY)))));
    tn_sparse *one = heap_of(ones(TN_SHAPE(1)));
    assert_all(tn_sparse_values(s, tn_spspmm(s, row_of(many), column)), MANY / 10.0);
    assert_all(tn_sparse_values(s, tn_spspmm(s, heap_of(many), one)), MANY / 10.0);
    assert_all(tn_sparse_values(s, tn_spspmm(s, one, heap_of(many))), MANY / 10.0);
}

TEST(so_do_the_gradients_of_products) {
    tn_sparse *column = tn_sparse_transpose(s, row_of(tenths(TN_F32, TN_SHAPE(MANY))));
    tn_tensor *x = tn_variable(s, ones(TN_SHAPE(1, 2))), *v = tn_variable(s, ones(TN_SHAPE(1)));
    assert_all(gradient(tn_spmm(s, column, x), x), MANY / 10.0);
    tn_sparse *sampled = tn_sddmm(s, column, ones(TN_SHAPE(MANY, 2)), tn_matrix_transpose(s, x));
    assert_all(gradient(tn_sparse_values(s, sampled), x), MANY / 10.0);
    assert_all(gradient(tn_spmm(s, heap_of(v), tenths(TN_F32, TN_SHAPE(1, 10 * MANY))), v), MANY);
    assert_all(gradient(tn_sparse_values(s, tn_spspmm(s, column, heap_of(v))), v), MANY / 10.0);
    assert_all(gradient(tn_sparse_values(s, tn_sparse_multiply_vector(s, column, v)), v), MANY / 10.0);
}

TEST(so_do_reductions_softmax_and_scattering) {
    for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++) {
        tn_sparse *a = row_of(tenths(dtype, TN_SHAPE(MANY)));
        assert_all(tn_sparse_sum(s, a, TN_AXES(1)), MANY / 10.0);
        assert_all(tn_sparse_mean(s, a, TN_AXES(1)), 0.1);
        assert_all(tn_sparse_values(s, tn_sparse_softmax(s, a, 1)), 1.0 / MANY);
        assert_all(tn_sparse_to_dense(s, heap_of(tn_sparse_values(s, a))), MANY / 10.0);
    }
    tn_tensor *x = tn_variable(s, tn_zeros(s, TN_F32, TN_SHAPE(1))),
              *places = tn_zeros(s, TN_I32, TN_SHAPE(MANY));
    assert_all(tn_scatter_add(s, x, places, tn_float(s, 0.1), 0), MANY / 10.0);
    assert_all(gradient(tn_multiply(s, tn_take(s, x, places, 0), tn_float(s, 0.1)), x), MANY / 10.0);
}

/* The first time, values go through the sort; the second, they are folded. */
TEST(long_runs_of_duplicates_come_to_the_same_bits_either_way) {
    tn_tensor *rows = random_tensor(TN_I32, TN_SHAPE(5000), 0, 3);
    for (tn_dtype dtype = TN_F32; dtype <= TN_F64; dtype++) {
        tn_sparse *a =
            tn_sparse_from_coo(s, TN_SHAPE(3, 3), rows, rows, random_tensor(dtype, TN_SHAPE(5000), -1, 1));
        tn_tensor *first = tn_sparse_values(s, tn_sparse_coalesce(s, a));
        assert_same(tn_sparse_values(s, tn_sparse_coalesce(s, a)), first);
    }
}

RUN_TESTS(CASE(so_do_unsorted_rows), CASE(a_row_of_three_million_tenths_comes_to_three_hundred_thousand),
          CASE(long_rows_hold_at_every_size_of_panel_and_with_channels), CASE(so_do_long_dot_products),
          CASE(so_do_sparse_products_whichever_factor_brings_the_terms),
          CASE(so_do_the_gradients_of_products), CASE(so_do_reductions_softmax_and_scattering),
          CASE(long_runs_of_duplicates_come_to_the_same_bits_either_way))
