/* Arithmetic on sparse matrices, their products with each other, and their reductions. */
#include "support/matrices.h"
#include "support/references.h"

static const int64_t VAST = (int64_t)1 << 35;

/* `got` stores, in order, just the positions where `stored` is not 0, and has the `expected` values there. */
static void check_result(tn_sparse *got, tn_dtype dtype, const number *expected, const number *stored) {
    entry_list e = entries_of(got);
    assert_true(is_coalesced(got));
    assert_int_equal(tn_dtype_of(tn_sparse_values(s, got)), dtype);
    const number *values = summed_densely(got), *counts = stored_densely(got);
    for (int64_t i = 0; i < e.rows * e.columns * e.channels; i++) {
        assert_true(counts[i] == (stored[i] != 0));
        assert_true(values[i] == rounded_to(dtype, expected[i]));
    }
}

static void check_merges(tn_sparse *a, tn_sparse *b, tn_dtype dtype) {
    entry_list e = entries_of(a);
    const number *x = summed_densely(a), *y = summed_densely(b), *in_a = stored_densely(a),
                 *in_b = stored_densely(b);
    size_t size = (size_t)(e.rows * e.columns * e.channels);
    number *expected = test_memory(size, sizeof *expected), *stored = test_memory(size, sizeof *stored);
    tn_sparse *results[] = {tn_sparse_add(s, a, b), tn_sparse_subtract(s, a, b), tn_sparse_multiply(s, a, b)};
    for (int op = 0; op < 3; op++) {
        for (size_t i = 0; i < size; i++) {
            expected[i] = op == 0 ? x[i] + y[i] : op == 1 ? x[i] - y[i] : x[i] * y[i];
            stored[i] = op == 2 ? in_a[i] * in_b[i] : in_a[i] + in_b[i];
        }
        check_result(results[op], dtype, expected, stored);
    }
}

TEST(merges_match_dense_arithmetic_for_every_dtype) {
    for (tn_dtype dtype = TN_I8; dtype <= TN_F64; dtype++) {
        for (int channels = 0; channels < 3; channels++) {
            tn_sparse *a = random_matrix(dtype, 12, 9, random_below(60), channels);
            check_merges(a, random_matrix(dtype, 12, 9, random_below(60), channels), dtype);
            check_merges(a, tn_sparse_with_values(s, a, tn_flip(s, tn_sparse_values(s, a), TN_AXES(0))),
                         dtype);
        }
    }
    check_merges(random_matrix(TN_U8, 5, 5, 20, 0), random_matrix(TN_I8, 5, 5, 20, 0), TN_I16);
    check_merges(random_matrix(TN_I64, 5, 5, 20, 0), random_matrix(TN_F32, 5, 5, 20, 0), TN_F32);
}

TEST(merges_hold_across_segments_however_lopsided) {
    const int64_t counts[][2] = {{250000, 250000}, {40000, 3}, {3, 40000},
                                 {0, 20000},       {20000, 0}, {9000, 9000}};
    tn_mark mark = tn_scope_mark(s);
    for (size_t i = 0; i < LENGTH(counts); i++) {
        for (tn_dtype dtype = TN_I32; dtype <= TN_F32; dtype += TN_F32 - TN_I32) {
            tn_sparse *b = tn_sparse_transpose(s, random_matrix(dtype, 500, 400, counts[i][1], 0));
            check_merges(random_matrix(dtype, 400, 500, counts[i][0], 0), b, dtype);
            tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        }
    }
}

TEST(a_match_is_never_parted_by_the_end_of_a_segment) {
    tn_tensor *zeros = tn_zeros(s, TN_I32, TN_SHAPE(70000)), *ones = tn_ones(s, TN_F64, TN_SHAPE(70000));
    tn_sparse *a = tn_sparse_from_coo(s, TN_SHAPE(1, 70001), zeros, tn_arange(s, TN_I32, 0, 70000, 1), ones);
    tn_sparse *b = tn_sparse_from_coo(s, TN_SHAPE(1, 70001), zeros, tn_arange(s, TN_I32, 1, 70001, 1), ones);
    check_merges(a, b, TN_F64);
    check_merges(b, a, TN_F64);
}

TEST(positions_are_never_flattened_into_too_few_bits) {
    tn_ints shape = TN_SHAPE(70000, 70000);
    tn_sparse *a = matrix_of(TN_F32, shape, VALUES(69999), VALUES(69998), VALUES(1));
    assert_matrix(tn_sparse_add(s, a, a), TN_F32, shape, VALUES(69999), VALUES(69998), VALUES(2));
    assert_matrix(tn_sparse_add(s, a, tn_sparse_transpose(s, a)), TN_F32, shape, VALUES(69998, 69999),
                  VALUES(69999, 69998), VALUES(1, 1));
}

TEST(memory_follows_the_entries) {
    tn_scope_free(s);
    s = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 1 << 20));
    tn_ints shape = TN_SHAPE(VAST, 2 * VAST);
    number last = VAST - 1, far = 2 * VAST - 1;
    tn_sparse *a = matrix_of(TN_F32, shape, VALUES(last, 3), VALUES(far, VAST), VALUES(2, 3));
    tn_sparse *b = matrix_of(TN_F32, shape, VALUES(3, 3), VALUES(VAST, 0), VALUES(10, 10));
    assert_matrix(tn_sparse_add(s, a, b), TN_F32, shape, VALUES(3, 3, last), VALUES(0, VAST, far),
                  VALUES(10, 13, 2));
    assert_matrix(tn_sparse_multiply(s, a, b), TN_F32, shape, VALUES(3), VALUES(VAST), VALUES(30));
    assert_matrix(tn_sparse_divide(s, a, tn_sparse_coalesce(s, a)), TN_F32, shape, VALUES(last, 3),
                  VALUES(far, VAST), VALUES(1, 1));
    assert_matrix(tn_sparse_softmax(s, b, 1), TN_F32, shape, VALUES(3, 3), VALUES(VAST, 0), VALUES(0.5, 0.5));
    assert_matrix(tn_spspmm(s, a, tn_sparse_transpose(s, a)), TN_F32, TN_SHAPE(VAST, VAST), VALUES(3, last),
                  VALUES(3, last), VALUES(9, 4));
    assert_matrix(tn_sparse_take(s, a, VECTOR(TN_I64, 7, last), 0), TN_F32, TN_SHAPE(2, 2 * VAST), VALUES(1),
                  VALUES(far), VALUES(2));
    assert_matrix(tn_sparse_slice(s, a, 1, VAST, VAST + 9), TN_F32, TN_SHAPE(VAST, 9), VALUES(3), VALUES(0),
                  VALUES(3));
    assert_tensor(tn_sparse_sum(s, a, TN_ALL_AXES), TN_F32, TN_SCALAR, VALUES(5));
}

TEST(division_needs_the_same_positions) {
    tn_ints shape = TN_SHAPE(2, 2);
    tn_sparse *a =
        tn_sparse_from_csr(s, shape, VECTOR(TN_I8, 0, 2, 2), VECTOR(TN_I8, 0, 1), VECTOR(TN_F32, 6, 8));
    tn_sparse *b =
        tn_sparse_from_csr(s, shape, VECTOR(TN_I8, 0, 1, 2), VECTOR(TN_I8, 0, 1), VECTOR(TN_F32, 2, 4));
    assert_fails(tn_sparse_divide(s, a, b), TN_ERR_ARGUMENT, "different positions");
    assert_fails(tn_sparse_divide(s, a, matrix_of(TN_F32, shape, VALUES(0), VALUES(0), VALUES(1))),
                 TN_ERR_ARGUMENT, "different positions");
    b = matrix_of(TN_F32, shape, VALUES(0, 0), VALUES(1, 0), VALUES(2, 3));
    assert_matrix(tn_sparse_divide(s, a, b), TN_F32, shape, VALUES(0, 0), VALUES(0, 1), VALUES(2, 4));
}

TEST(stored_zeros_stay) {
    tn_ints shape = TN_SHAPE(2, 2);
    tn_sparse *a = matrix_of(TN_I32, shape, VALUES(0, 1), VALUES(1, 0), VALUES(0, 5));
    assert_matrix(tn_sparse_subtract(s, a, a), TN_I32, shape, VALUES(0, 1), VALUES(1, 0), VALUES(0, 0));
    assert_matrix(tn_sparse_pow_scalar(s, a, tn_int(s, 0)), TN_I32, shape, VALUES(0, 1), VALUES(1, 0),
                  VALUES(1, 1));
}

static void check_spspmm(tn_sparse *a, tn_sparse *b, tn_dtype dtype) {
    entry_list left = entries_of(a), right = entries_of(b);
    size_t size = (size_t)(left.rows * right.columns);
    number *expected = test_memory(size, sizeof *expected), *stored = test_memory(size, sizeof *stored);
    for (int64_t i = 0; i < left.count; i++) {
        for (int64_t j = 0; j < right.count; j++) {
            if (left.column[i] != right.row[j]) continue;
            int64_t at = (int64_t)(left.row[i] * right.columns + right.column[j]);
            expected[at] += left.values[i] * right.values[j];
            stored[at] = 1;
        }
    }
    check_result(tn_spspmm(s, a, b), dtype, expected, stored);
}

TEST(spspmm_matches_a_plain_loop) {
    FOR_EACH_DTYPE(dtype)
    check_spspmm(random_matrix(dtype, 8, 7, 20, 0), random_matrix(dtype, 7, 9, 20, 0), dtype);
    const int64_t sizes[][4] = {
        {3, 0, 4, 0},      {0, 3, 4, 0},        {3, 4, 0, 0},        {5, 5, 64, 200},   {5, 5, 65, 200},
        {9, 9, 4097, 900}, {2, 9, 50000, 3000}, {900, 40, 90, 3000}, {4, 5, 50000, 40}, {50000, 5, 4, 40}};
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        const int64_t *size = sizes[i];
        check_spspmm(random_matrix(TN_F32, size[0], size[1], size[3], 0),
                     random_matrix(TN_F64, size[1], size[2], size[3], 0), TN_F64);
    }
}

TEST(spspmm_of_scattered_entries_has_gradients) {
    tn_tensor *x = tn_variable(s, VECTOR(TN_F32, 2, 3, 5)),
              *y = tn_variable(s, VECTOR(TN_F32, 10, 100, 1000));
    tn_ints shape = TN_SHAPE(VAST, VAST);
    tn_sparse *a =
        tn_sparse_from_coo(s, shape, VECTOR(TN_I64, 9, 1, 4), VECTOR(TN_I64, VAST - 1, VAST - 1, 6), x);
    tn_sparse *b =
        tn_sparse_from_coo(s, shape, VECTOR(TN_I64, VAST - 1, 2, VAST - 1), VECTOR(TN_I64, 8, 8, 0), y);
    tn_list *grads =
        tn_grad(s, tn_sparse_sum(s, tn_spspmm(s, a, b), TN_ALL_AXES), TN_LIST(s, {"x", x}, {"y", y}), NULL);
    assert_tensor(tn_list_at(s, grads, 0), TN_F32, TN_SHAPE(3), VALUES(1010, 1010, 0));
    assert_tensor(tn_list_at(s, grads, 1), TN_F32, TN_SHAPE(3), VALUES(5, 0, 5));
}

TEST(spmm_heeds_the_strides_of_a_transposed_view) {
    tn_sparse *a = tn_sparse_from_dense(s, tensor_of(TN_F32, TN_SHAPE(2, 3), VALUES(0, 2, 0, 1, 0, 3)));
    tn_tensor *x = tn_matrix_transpose(s, tensor_of(TN_F32, TN_SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6)));
    assert_tensor(tn_spmm(s, a, x), TN_F32, TN_SHAPE(2, 2), VALUES(4, 10, 10, 22));
    tn_tensor *ones = tn_broadcast_to(s, VECTOR(TN_I8, 1), TN_SHAPE(3, 2));
    assert_tensor(tn_spmm(s, a, ones), TN_F32, TN_SHAPE(2, 2), VALUES(2, 2, 4, 4));
}

TEST(an_empty_product_is_still_checked_and_recorded) {
    tn_tensor *x = tn_variable(s, tn_ones(s, TN_F32, TN_SHAPE(2, 1)));
    tn_tensor *y = tn_spmm(s, random_matrix(TN_F32, 0, 2, 0, 0), x);
    tn_list *grads = tn_grad(s, tn_sum(s, y, TN_ALL_AXES, TN_DROP_AXES), TN_LIST(s, {"x", x}), NULL);
    assert_true(tn_is_recorded(y));
    assert_tensor(tn_list_at(s, grads, 0), TN_F32, TN_SHAPE(2, 1), VALUES(0, 0));
    assert_fails(tn_spmm(s, random_matrix(TN_F32, 0, 3, 0, 0), x), TN_ERR_SHAPE, "inner sizes differ");
}

TEST(a_write_to_values_that_a_gradient_needs_is_an_error) {
    tn_sparse *a = random_matrix(TN_F32, 3, 2, 4, 0);
    tn_tensor *x = tn_variable(s, VECTOR(TN_F32, 1, 2));
    tn_tensor *loss = tn_sum(s, tn_spmm(s, a, x), TN_ALL_AXES, TN_DROP_AXES);
    tn_assign(s, tn_sparse_values(s, a), tn_int(s, 1));
    assert_fails(tn_grad(s, loss, TN_LIST(s, {"x", x}), NULL), TN_ERR_ARGUMENT, "written");
}

static tn_tensor *gradient_of_rows(tn_tensor *(*reduce)(tn_scope *, tn_sparse *, tn_ints),
                                   tn_tensor *values) {
    tn_tensor *x = tn_variable(s, values);
    tn_sparse *a = tn_sparse_from_coo(s, TN_SHAPE(4, 1), VECTOR(TN_I8, 0, 0, 2, 2, 3, 3),
                                      tn_zeros(s, TN_I8, TN_SHAPE(6)), x);
    tn_tensor *loss = tn_sum(s, reduce(s, a, TN_AXES(1)), TN_ALL_AXES, TN_DROP_AXES);
    return tn_list_at(s, tn_grad(s, loss, TN_LIST(s, {"x", x}), NULL), 0);
}

TEST(zeros_do_not_upset_the_gradients_of_reductions) {
    tn_tensor *values = VECTOR(TN_F32, 0, -3, 0, 0, 2, 5);
    assert_tensor(gradient_of_rows(tn_sparse_max, values), TN_F32, TN_SHAPE(6), VALUES(1, 0, 0.5, 0.5, 0, 1));
    assert_tensor(gradient_of_rows(tn_sparse_prod, values), TN_F32, TN_SHAPE(6), VALUES(-3, 0, 0, 0, 5, 2));
}

TEST(long_columns_are_summed_without_drift) {
    tn_tensor *zeros = tn_zeros(s, TN_I32, TN_SHAPE(300000));
    tn_sparse *a = tn_sparse_from_coo(s, TN_INFER_SHAPE, zeros, zeros,
                                      tn_full(s, TN_F32, TN_SHAPE(300000), tn_float(s, 1000.1)));
    assert_tensor(tn_sparse_mean(s, a, TN_AXES(0)), TN_F32, TN_SHAPE(1), VALUES(1000.1F));
    assert_tensor_near(tn_sparse_sum(s, a, TN_AXES(0)), TN_F32, TN_SHAPE(1), VALUES(300030000), 1e-7, 0);
    zeros = tn_slice(s, zeros, 0, 0, 8192, 1);
    a = tn_sparse_softmax(s, tn_sparse_from_coo(s, TN_INFER_SHAPE, zeros, zeros, tn_astype(s, zeros, TN_F16)),
                          -1);
    assert_same(tn_sparse_values(s, a), tn_full(s, TN_F16, TN_SHAPE(8192), tn_float(s, 0x1p-13)));
}

TEST(a_vector_may_give_each_channel_its_own_number) {
    tn_sparse *a = tn_sparse_from_coo(s, TN_SHAPE(2, 3), VECTOR(TN_I8, 1, 0), VECTOR(TN_I8, 0, 2),
                                      tensor_of(TN_I32, TN_SHAPE(2, 2), VALUES(1, 2, 3, 4)));
    tn_tensor *v = tensor_of(TN_I32, TN_SHAPE(2, 1, 2), VALUES(10, 20, 30, 40));
    assert_matrix(tn_sparse_add_vector(s, a, laid_out(v, TRANSPOSED)), TN_I32, TN_SHAPE(2, 3), VALUES(1, 0),
                  VALUES(0, 2), VALUES(31, 42, 13, 24));
    assert_matrix(tn_sparse_multiply_vector(s, a, laid_out(VECTOR(TN_I32, 2, 0, 3), REVERSED)), TN_I32,
                  TN_SHAPE(2, 3), VALUES(1, 0), VALUES(0, 2), VALUES(2, 4, 9, 12));
    assert_fails(tn_sparse_add_vector(s, a, tn_ones(s, TN_I32, TN_SHAPE(2, 1, 3))), TN_ERR_SHAPE,
                 "neither a row nor");
    assert_fails(tn_sparse_add_vector(s, a, tn_int(s, 1)), TN_ERR_SHAPE, "v must have rank");
}

TEST(only_a_full_diagonal_is_inverted) {
    tn_ints shape = TN_SHAPE(2, 2);
    assert_matrix(
        tn_sparse_invert_diagonal(s, matrix_of(TN_I32, shape, VALUES(1, 0), VALUES(1, 0), VALUES(4, 0))),
        TN_F32, shape, VALUES(1, 0), VALUES(1, 0), VALUES(0.25, INFINITY));
    const numbers cases[][2] = {
        {VALUES(0, 1), VALUES(1, 0)}, {VALUES(1, 1), VALUES(1, 1)}, {VALUES(1), VALUES(1)}};
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_fails(
            tn_sparse_invert_diagonal(s, matrix_of(TN_F32, shape, cases[i][0], cases[i][1], cases[i][0])),
            TN_ERR_ARGUMENT, "diagonal once");
    assert_fails(tn_sparse_invert_diagonal(s, tn_sparse_identity(s, TN_F32, TN_SHAPE(2, 3))), TN_ERR_SHAPE,
                 "not square");
}

TEST(bad_operands_are_refused) {
    tn_sparse *a = random_matrix(TN_I8, 2, 3, 4, 0), *flags = random_matrix(TN_BOOL, 2, 3, 4, 0);
    tn_tensor *x = tn_ones(s, TN_F32, TN_SHAPE(2, 3));
    assert_fails(tn_sparse_add(s, a, NULL), TN_ERR_ARGUMENT, "sparse_add: b is NULL");
    assert_fails(tn_sparse_add(s, flags, flags), TN_ERR_DTYPE, "needs numbers");
    assert_fails(tn_sparse_add(s, a, random_matrix(TN_U64, 2, 3, 4, 0)), TN_ERR_DTYPE, "u64");
    assert_fails(tn_sparse_add(s, a, tn_sparse_transpose(s, a)), TN_ERR_SHAPE, "i8[2, 3] and i8[3, 2]");
    assert_fails(tn_sparse_add(s, a, random_matrix(TN_I8, 2, 3, 4, 1)), TN_ERR_SHAPE, "channels");
    assert_fails(tn_sparse_multiply_scalar(s, a, tn_int(s, 300)), TN_ERR_DTYPE, "300");
    assert_fails(tn_spmm(s, a, NULL), TN_ERR_ARGUMENT, "x is NULL");
    assert_fails(tn_spmm(s, a, tn_float(s, 1)), TN_ERR_SHAPE, "x must have rank");
    assert_fails(tn_spmm(s, a, tn_ones(s, TN_U64, TN_SHAPE(3))), TN_ERR_DTYPE, "u64");
    assert_fails(tn_spmm(s, random_matrix(TN_F32, 2, 2, 4, 3), x), TN_ERR_SHAPE, "scalar values");
    assert_fails(tn_spspmm(s, NULL, a), TN_ERR_ARGUMENT, "a is NULL");
    assert_fails(tn_sddmm(s, a, x, NULL), TN_ERR_ARGUMENT, "right is NULL");
    assert_fails(tn_sddmm(s, a, x, x), TN_ERR_SHAPE, "does not give");
    assert_fails(tn_sddmm(s, a, x, VECTOR(TN_F32, 1, 2, 3)), TN_ERR_SHAPE, "right must have rank 2");
    assert_fails(tn_bsddmm(s, a, x, x), TN_ERR_SHAPE, "left must have rank 3");
    assert_fails(tn_sparse_sum(s, a, TN_AXES(2)), TN_ERR_SHAPE, "axis");
    assert_fails(tn_sparse_sum(s, a, TN_SCALAR), TN_ERR_SHAPE, "needs an axis");
    assert_fails(tn_sparse_softmax(s, a, -3), TN_ERR_SHAPE, "axis");
}

RUN_TESTS(CASE(merges_match_dense_arithmetic_for_every_dtype),
          CASE(merges_hold_across_segments_however_lopsided),
          CASE(a_match_is_never_parted_by_the_end_of_a_segment),
          CASE(positions_are_never_flattened_into_too_few_bits), CASE(memory_follows_the_entries),
          CASE(division_needs_the_same_positions), CASE(stored_zeros_stay), CASE(spspmm_matches_a_plain_loop),
          CASE(spspmm_of_scattered_entries_has_gradients), CASE(spmm_heeds_the_strides_of_a_transposed_view),
          CASE(an_empty_product_is_still_checked_and_recorded),
          CASE(a_write_to_values_that_a_gradient_needs_is_an_error),
          CASE(zeros_do_not_upset_the_gradients_of_reductions), CASE(long_columns_are_summed_without_drift),
          CASE(a_vector_may_give_each_channel_its_own_number), CASE(only_a_full_diagonal_is_inverted),
          CASE(bad_operands_are_refused))
