/* Submatrices, elements, diagonals, formulas and joins, held to the same operations on the dense form. */
#include "support/matrices.h"

#define INDICES(...) VECTOR(TN_I64, __VA_ARGS__)
#define DENSE(a) tn_sparse_to_dense(s, a)

static const tn_dtype DTYPES[] = {TN_F32, TN_F64, TN_I16, TN_F16};

/* In stored order, by rows or by columns, as the round has it. */
static tn_sparse *some_matrix(int round, int64_t rows, int64_t columns, int64_t channels) {
    tn_sparse *a = random_matrix(DTYPES[round % 4], rows, columns, random_below(rows * columns), channels);
    if (round % 3 == 1) return tn_sparse_coalesce(s, a);
    return round % 3 ? tn_sparse_transpose(s, tn_sparse_coalesce(s, tn_sparse_transpose(s, a))) : a;
}

static tn_index_item some_item(int64_t size) {
    int64_t start = random_below(3 * size) - 2 * size, stop = random_below(3 * size) - size;
    switch (random_below(6)) {
    case 0: return TN_WHOLE;
    case 1: return TN_RANGE(start, stop, 1 + random_below(3));
    case 2: return TN_RANGE(stop, start, -1 - random_below(3));
    case 3: return TN_BY(random_tensor(TN_I8, TN_SHAPE(random_below(3)), (double)-size, (double)size));
    case 4: return TN_BY(random_tensor(TN_U16, TN_SHAPE(random_below(40)), 0, (double)size));
    default: return TN_BY(tn_greater(s, random_tensor(TN_F32, TN_SHAPE(size), -1, 1), tn_int(s, 0)));
    }
}

TEST(a_submatrix_is_that_of_the_dense_form) {
    tn_mark mark = tn_scope_mark(s);
    for (int round = 0; round < 400; round++) {
        int64_t rows = 1 + random_below(round % 2 ? 90 : 4), columns = 1 + random_below(round % 2 ? 4 : 90);
        tn_sparse *a = some_matrix(round / 2, rows, columns, round % 5 ? 0 : 2);
        tn_index_item first = some_item(rows), second = some_item(columns);
        assert_same(DENSE(tn_sparse_submatrix(s, a, first, second)),
                    tn_index(s, tn_index(s, DENSE(a), TN_INDEX(first)), TN_INDEX(TN_WHOLE, second)));
        assert_same(DENSE(tn_sparse_submatrix(s, a, TN_AT(-1), second)),
                    tn_index(s, tn_slice(s, DENSE(a), 0, -1, TN_END, 1), TN_INDEX(TN_WHOLE, second)));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

TEST(ranges_of_a_mostly_empty_matrix_skip_the_empty_lines) {
    enum { SPREAD = 4000 };
    tn_mark mark = tn_scope_mark(s);
    for (int round = 0; round < 40; round++) {
        tn_sparse *small = random_matrix(TN_F32, 9, 2, 12, 0);
        tn_tensor *rows = tn_multiply(s, tn_sparse_row_indices(s, small), tn_int(s, SPREAD + round % 2));
        tn_sparse *a = tn_sparse_from_coo(s, TN_SHAPE(9 * SPREAD, 2), rows,
                                          tn_sparse_column_indices(s, small), tn_sparse_values(s, small));
        int64_t step = 1 + random_below(4), start = random_below(9 * SPREAD);
        tn_index_item range = TN_RANGE(start, TN_END, round % 4 < 2 ? step : -step);
        assert_same(DENSE(tn_sparse_submatrix(s, a, range, TN_WHOLE)),
                    tn_index(s, DENSE(a), TN_INDEX(range)));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

TEST(elements_places_and_triangles_are_those_of_the_dense_form) {
    tn_mark mark = tn_scope_mark(s);
    for (int round = 0; round < 60; round++) {
        tn_sparse *a = some_matrix(round, 5, 7, 0), *vector_valued = some_matrix(round, 5, 7, 2);
        tn_tensor *rows = random_tensor(TN_I32, TN_SHAPE(3, 1), -5, 5),
                  *columns = random_tensor(TN_I64, TN_SHAPE(random_below(6)), -7, 7);
        assert_same(tn_sparse_elements(s, vector_valued, rows, columns),
                    tn_index(s, DENSE(vector_valued), TN_INDEX(TN_BY(rows), TN_BY(columns))));
        int64_t offset = round < 2 ? (round ? INT64_MAX : INT64_MIN) : random_below(17) - 8;
        assert_same(tn_sparse_diagonal(s, a, offset), tn_diagonal(s, DENSE(a), offset));
        assert_same(tn_sparse_argmax(s, a, round % 2), tn_argmax(s, DENSE(a), round % 2, TN_DROP_AXES));
        assert_same(tn_sparse_argmin(s, a, round % 2), tn_argmin(s, DENSE(a), round % 2, TN_DROP_AXES));
        assert_same(DENSE(tn_sparse_tril(s, a, offset)), tn_tril(s, DENSE(a), offset));
        assert_same(DENSE(tn_sparse_triu(s, a, offset)), tn_triu(s, DENSE(a), offset));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

TEST(formulas_reductions_and_joins_are_those_of_the_dense_form) {
    tn_mark mark = tn_scope_mark(s);
    for (int round = 0; round < 48; round++) {
        int axis = round % 2;
        tn_sparse *a = some_matrix(round, 3, 4, round % 5 ? 0 : 2),
                  *b = some_matrix(1, 3, 4, round % 5 ? 0 : 2);
        tn_list *dense = TN_LIST(s, {"a", DENSE(a)}, {"b", DENSE(b)}, {"t", tn_int(s, 1)});
        assert_same(DENSE(tn_sparse_eval(s, "abs(a)", a, NULL, NULL)), tn_eval(s, "abs(a)", dense));
        assert_same(DENSE(tn_sparse_eval(s, "a > b + t", a, b, TN_LIST(s, {"t", tn_int(s, 1)}))),
                    tn_eval(s, "a > b + t", dense));
        tn_ints axes = round % 7 ? TN_AXES(axis) : TN_AXES(0, 1);
        assert_same(tn_sparse_max_with_zeros(s, a, axes), tn_max(s, DENSE(a), axes, TN_DROP_AXES));
        assert_same(tn_sparse_min_with_zeros(s, a, axes), tn_min(s, DENSE(a), axes, TN_DROP_AXES));
        assert_near(tn_sparse_mean_with_zeros(s, b, axes), tn_mean(s, DENSE(b), axes, TN_DROP_AXES), 1e-15,
                    0);
        assert_same(DENSE(tn_sparse_concat(s, (tn_sparse *[]){a, b}, 2, axis - 2)),
                    tn_concat(s, TN_TENSORS(DENSE(a), DENSE(b)), axis));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

TEST(diagonals_and_kronecker_products_give_their_entries_in_order) {
    tn_sparse *band = tn_sparse_from_diagonals(
        s, TN_INFER_SHAPE, TN_TENSORS(VECTOR(TN_F64, 1, 2), tn_int(s, 7), VECTOR(TN_I8, 3, 4, 5)),
        TN_INTS(1, 0, -2));
    assert_matrix(band, TN_F64, TN_SHAPE(3, 3), VALUES(0, 0, 1, 1, 2, 2), VALUES(0, 1, 1, 2, 0, 2),
                  VALUES(7, 1, 7, 2, 3, 7));
    tn_sparse *a = matrix_of(TN_I32, TN_SHAPE(2, 70000), VALUES(1, 0), VALUES(69999, 0), VALUES(2, 3));
    assert_matrix(tn_sparse_kron(s, a, a), TN_I32, TN_SHAPE(4, 4900000000), VALUES(3, 2, 1, 0),
                  VALUES(4899999999, 4899930000, 69999, 0), VALUES(4, 6, 6, 9));
    assert_tensor(tn_matmul_sparse(s, VECTOR(TN_I32, 1, 10, 100), band), TN_F64, TN_SHAPE(3),
                  VALUES(307, 71, 720));
}

TEST(diagonals_may_leave_rows_empty_and_lie_outside) {
    int64_t n = (int64_t)1 << 40;
    tn_tensors fills = TN_TENSORS(tn_int(s, 1), tn_int(s, 2), tn_int(s, 3), tn_int(s, 4));
    assert_matrix(tn_sparse_from_diagonals(s, TN_SHAPE(n, n), fills, TN_INTS(1 - n, n, n - 2, n - 1)), TN_I64,
                  TN_SHAPE(n, n), VALUES(0, 0, 1, (double)n - 1),
                  VALUES((double)n - 2, (double)n - 1, (double)n - 1, 0), VALUES(3, 4, 3, 1));
    assert_matrix(tn_sparse_from_diagonals(s, TN_SHAPE(5, 2), fills, TN_INTS(-3, 1, -4, -1)), TN_I64,
                  TN_SHAPE(5, 2), VALUES(0, 1, 2, 3, 4, 4), VALUES(1, 0, 1, 0, 0, 1),
                  VALUES(2, 4, 4, 1, 3, 1));
}

TEST(a_row_takes_no_memory_for_the_rest_of_the_matrix) {
    tn_sparse *a = random_matrix(TN_F32, 50000, 50000, 200000, 0);
    /* The pattern's sorted forms are charged to the scope that made it. */
    tn_scope *small = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 1 << 15));
    tn_sparse_submatrix(small, a, TN_AT(-1), TN_WHOLE);
    tn_sparse_submatrix(small, a, TN_WHOLE, TN_BY(INDICES(7, -7)));
    tn_sparse_submatrix(small, a, TN_RANGE(40000, 40010, 3), TN_BY(INDICES(49999, 0)));
    tn_sparse_elements(small, a, INDICES(0, 5), INDICES(1, 2));
    assert_string_equal(tn_error_message(small), "");
    tn_scope_free(small);
}

TEST(mistakes_are_named) {
    tn_sparse *a = random_matrix(TN_F32, 3, 4, 5, 0), *vector_valued = random_matrix(TN_F32, 3, 4, 5, 2);
    tn_sparse *huge = matrix_of(TN_F32, TN_SHAPE(INT64_MAX, 1), NO_VALUES, NO_VALUES, NO_VALUES);
    assert_fails(tn_sparse_submatrix(s, a, TN_AT(-4), TN_WHOLE), TN_ERR_INDEX, "row -4");
    assert_fails(tn_sparse_submatrix(s, a, TN_WHOLE, TN_BY(INDICES(4))), TN_ERR_INDEX, "column 4");
    assert_fails(tn_sparse_submatrix(s, a, TN_BY(VECTOR(TN_BOOL, 1, 0)), TN_WHOLE), TN_ERR_INDEX, "mask");
    assert_fails(tn_sparse_submatrix(s, a, TN_BY(NULL), TN_WHOLE), TN_ERR_ARGUMENT, "rows is NULL");
    assert_fails(tn_sparse_submatrix(s, a, TN_NEW_AXIS, TN_WHOLE), TN_ERR_ARGUMENT, "must be TN_AT");
    assert_fails(tn_sparse_submatrix(s, a, TN_RANGE(0, 1, 0), TN_WHOLE), TN_ERR_ARGUMENT, "step");
    assert_fails(tn_sparse_elements(s, a, VECTOR(TN_F32, 1), INDICES(0)), TN_ERR_DTYPE, "integers");
    assert_fails(tn_sparse_eval(s, "cos(a)", a, NULL, NULL), TN_ERR_ARGUMENT, "would be dense");
    assert_fails(tn_sparse_eval(s, "0", a, NULL, NULL), TN_ERR_ARGUMENT, "must name a matrix");
    assert_fails(tn_sparse_kron(s, a, vector_valued), TN_ERR_SHAPE, "channels");
    assert_fails(tn_sparse_kron(s, a, huge), TN_ERR_LIMIT, "63 bits");
    assert_fails(tn_sparse_concat(s, (tn_sparse *[]){huge, huge}, 2, 0), TN_ERR_LIMIT, "63 bits");
    assert_fails(tn_sparse_concat(s, (tn_sparse *[]){a, huge}, 2, 1), TN_ERR_SHAPE, "in its rows");
    assert_fails(tn_sparse_from_diagonals(s, TN_INFER_SHAPE, TN_TENSORS(INDICES(1)), TN_INTS(INT64_MIN)),
                 TN_ERR_LIMIT, "63 bits");
    assert_fails(tn_matmul_sparse(s, INDICES(1, 2, 3), vector_valued), TN_ERR_SHAPE, "scalar values");
}

RUN_TESTS(CASE(a_submatrix_is_that_of_the_dense_form),
          CASE(ranges_of_a_mostly_empty_matrix_skip_the_empty_lines),
          CASE(elements_places_and_triangles_are_those_of_the_dense_form),
          CASE(formulas_reductions_and_joins_are_those_of_the_dense_form),
          CASE(diagonals_and_kronecker_products_give_their_entries_in_order),
          CASE(diagonals_may_leave_rows_empty_and_lie_outside),
          CASE(a_row_takes_no_memory_for_the_rest_of_the_matrix), CASE(mistakes_are_named))
