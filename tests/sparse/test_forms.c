/* Making sparse matrices, and turning them into other forms. */
#include "support/matrices.h"
#include "support/references.h"

#include <stdlib.h>

#define INDICES(...) VECTOR(TN_I64, __VA_ARGS__)
#define FLOATS(...) VECTOR(TN_F32, __VA_ARGS__)

static const int64_t VAST = (int64_t)1 << 35;

TEST(entries_keep_their_order_and_duplicates) {
    for (tn_dtype dtype = TN_I8; dtype <= TN_U64; dtype++) {
        tn_tensor *row = laid_out(VECTOR(dtype, 2, 0, 2), REVERSED),
                  *col = laid_out(VECTOR(dtype, 1, 4, 1), STEPPED);
        tn_sparse *a = tn_sparse_from_coo(s, TN_INFER_SHAPE, row, col, FLOATS(7, 0, 9));
        assert_matrix(a, TN_F32, TN_SHAPE(3, 5), VALUES(2, 0, 2), VALUES(1, 4, 1), VALUES(7, 0, 9));
        assert_true(tn_sparse_has_duplicates(s, a));
    }
    assert_matrix(matrix_of(TN_U8, TN_INFER_SHAPE, NO_VALUES, NO_VALUES, NO_VALUES), TN_U8, TN_SHAPE(0, 0),
                  NO_VALUES, NO_VALUES, NO_VALUES);
}

TEST(values_are_shared_and_indices_cannot_be_spoilt) {
    tn_tensor *row = VECTOR(TN_I32, 0, 1), *values = FLOATS(1, 2);
    tn_sparse *a = tn_sparse_from_coo(s, TN_SHAPE(2, 2), row, row, values);
    tn_assign(s, row, tn_int(s, 99));
    tn_assign(s, values, tn_int(s, 5));
    assert_matrix(a, TN_F32, TN_SHAPE(2, 2), VALUES(0, 1), VALUES(0, 1), VALUES(5, 5));
    assert_fails(tn_assign(s, tn_sparse_row_indices(s, a), row), TN_ERR_READ_ONLY, "read-only");
    assert_fails(tn_data_mut(s, tn_list_get(s, tn_sparse_to_csc(s, a), "pointers"), TN_I32), TN_ERR_READ_ONLY,
                 "read-only");
    assert_ptr_equal(tn_sparse_row_indices(s, tn_sparse_negative(s, a)), tn_sparse_row_indices(s, a));
    assert_ptr_equal(tn_sparse_column_indices(s, tn_sparse_transpose(s, a)), tn_sparse_row_indices(s, a));
}

TEST(reading_a_matrix_does_not_sort_its_input) {
    static const int32_t columns[] = {2, 0};
    tn_tensor *col = tn_borrow(s, TN_I32, TN_SHAPE(2), columns, sizeof columns), *values = FLOATS(7, 8);
    tn_sparse *a = tn_sparse_from_csr(s, TN_INFER_SHAPE, INDICES(0, 2), col, values);
    assert_tensor(tn_sparse_to_dense(s, a), TN_F32, TN_SHAPE(1, 3), VALUES(8, 0, 7));
    assert_tensor(tn_spmm(s, a, FLOATS(1, 10, 100)), TN_F32, TN_SHAPE(1), VALUES(708));
    assert_matrix(a, TN_F32, TN_SHAPE(1, 3), VALUES(0, 0), VALUES(2, 0), VALUES(7, 8));
    assert_tensor(values, TN_F32, TN_SHAPE(2), VALUES(7, 8));
}

TEST(compressed_columns_are_read) {
    tn_sparse *a =
        tn_sparse_from_csc(s, TN_INFER_SHAPE, INDICES(0, 0, 2, 3, 3), INDICES(1, 0, 1), FLOATS(1, 2, 3));
    assert_matrix(a, TN_F32, TN_SHAPE(2, 4), VALUES(1, 0, 1), VALUES(1, 1, 2), VALUES(1, 2, 3));
}

TEST(diagonals_are_ordinary_patterns) {
    assert_matrix(tn_sparse_from_diagonal(s, TN_INFER_SHAPE, FLOATS(3, 4)), TN_F32, TN_SHAPE(2, 2),
                  VALUES(0, 1), VALUES(0, 1), VALUES(3, 4));
    assert_matrix(tn_sparse_identity(s, TN_I8, TN_SHAPE(VAST, 2, 2)), TN_I8, TN_SHAPE(VAST, 2), VALUES(0, 1),
                  VALUES(0, 1), VALUES(1, 1, 1, 1));
    assert_fails(tn_sparse_from_diagonal(s, TN_SHAPE(3, 4), FLOATS(3, 4)), TN_ERR_SHAPE, "3 entries");
    assert_fails(tn_sparse_identity(s, TN_F32, TN_SHAPE(3)), TN_ERR_SHAPE, "two or three");
    assert_fails(tn_sparse_identity(s, TN_F32, TN_SHAPE(3, -1)), TN_ERR_SHAPE, "negative");
    assert_fails(tn_sparse_identity(s, 0, TN_SHAPE(3, 3)), TN_ERR_DTYPE, "dtype");
}

TEST(dense_matrices_go_there_and_back) {
    FOR_EACH_DTYPE(dtype) {
        for (layout how = 0; how < LAYOUT_COUNT; how++) {
            tn_tensor *x = random_whole(dtype, how % 2 ? TN_SHAPE(5, 6, 2) : TN_SHAPE(5, 6));
            tn_sparse *a = tn_sparse_from_dense(s, laid_out(x, how));
            assert_true(is_coalesced(a));
            assert_same(tn_sparse_to_dense(s, a), x);
        }
    }
    assert_matrix(tn_sparse_from_dense(s, tensor_of(TN_F32, TN_SHAPE(2, 2), VALUES(-0.0, NAN, 3, 0))), TN_F32,
                  TN_SHAPE(2, 2), VALUES(0, 1), VALUES(1, 0), VALUES(NAN, 3));
    tn_tensor *empty = tn_zeros(s, TN_F32, TN_SHAPE(3, 0));
    assert_same(tn_sparse_to_dense(s, tn_sparse_from_dense(s, empty)), empty);
}

TEST(duplicates_are_summed_in_full_precision) {
    tn_tensor *zeros = tn_zeros(s, TN_I32, TN_SHAPE(3072));
    tn_sparse *a = tn_sparse_from_coo(s, TN_INFER_SHAPE, zeros, zeros, tn_ones(s, TN_F16, TN_SHAPE(3072)));
    assert_tensor(tn_sparse_to_dense(s, a), TN_F16, TN_SHAPE(1, 1), VALUES(3072));
    assert_tensor(tn_sparse_sum(s, a, TN_AXES(0)), TN_F16, TN_SHAPE(1), VALUES(3072));
    assert_tensor(tn_spmm(s, a, VECTOR(TN_F16, 1)), TN_F16, TN_SHAPE(1), VALUES(3072));
    a = tn_sparse_with_values(s, a, tn_ones(s, TN_BOOL, TN_SHAPE(3072)));
    assert_tensor(tn_sparse_to_dense(s, a), TN_BOOL, TN_SHAPE(1, 1), VALUES(1));
}

TEST(only_entries_that_are_zero_in_every_channel_are_dropped) {
    tn_sparse *a =
        matrix_of(TN_F32, TN_SHAPE(4, 4), VALUES(3, 0, 3, 1), VALUES(1, 2, 1, 0), VALUES(5, -0.0, NAN, 0));
    assert_matrix(tn_sparse_drop_zeros(s, a), TN_F32, TN_SHAPE(4, 4), VALUES(3, 3), VALUES(1, 1),
                  VALUES(5, NAN));
    a = tn_sparse_with_values(s, a, tensor_of(TN_I8, TN_SHAPE(4, 2), VALUES(0, 0, 0, 1, 0, 0, 2, 0)));
    assert_matrix(tn_sparse_drop_zeros(s, a), TN_I8, TN_SHAPE(4, 4), VALUES(0, 1), VALUES(2, 0),
                  VALUES(0, 1, 2, 0));
}

typedef struct {
    number row, column, entry;
} position;

static int compare_positions(const void *first, const void *second) {
    const position *a = first, *b = second;
    if (a->row != b->row) return a->row < b->row ? -1 : 1;
    if (a->column != b->column) return a->column < b->column ? -1 : 1;
    return (a->entry > b->entry) - (a->entry < b->entry);
}

static position *sorted_positions(entry_list e) {
    position *sorted = test_memory((size_t)e.count, sizeof *sorted);
    for (int64_t k = 0; k < e.count; k++)
        sorted[k] = (position){e.row[k], e.column[k], k};
    qsort(sorted, (size_t)e.count, sizeof *sorted, compare_positions);
    return sorted;
}

static void check_compressed(tn_list *form, entry_list e, const position *sorted) {
    const number *pointers = values_of(tn_list_get(s, form, "pointers"));
    const number *indices = values_of(tn_list_get(s, form, "indices")),
                 *values = values_of(tn_list_get(s, form, "values"));
    for (int64_t row = 0, k = 0; row <= e.rows; row++) {
        assert_true(pointers[row] == k);
        for (; k < e.count && sorted[k].row == row; k++)
            assert_true(indices[k] == sorted[k].column && values[k] == sorted[k].entry);
    }
}

static void check_sorting(tn_sparse *a) {
    a = tn_sparse_with_values(s, a, tn_arange(s, TN_I64, 0, tn_sparse_count(a), 1));
    entry_list e = entries_of(a), merged = entries_of(tn_sparse_coalesce(s, a));
    const position *sorted = sorted_positions(e);
    int64_t k = 0;
    for (int64_t i = 0; i < merged.count; i++) {
        number total = 0;
        assert_true(k < e.count && sorted[k].row == merged.row[i] && sorted[k].column == merged.column[i]);
        while (k < e.count && sorted[k].row == merged.row[i] && sorted[k].column == merged.column[i])
            total += sorted[k++].entry;
        assert_true(total == merged.values[i]);
    }
    assert_int_equal(k, e.count);
    assert_int_equal(tn_sparse_has_duplicates(s, a), merged.count < e.count);
    if (e.rows > 1 << 22) return; /* too many for pointers */
    check_compressed(tn_sparse_to_csr(s, a), e, sorted);
    check_compressed(tn_sparse_to_csc(s, tn_sparse_transpose(s, a)), e, sorted);
}

TEST(sorting_matches_qsort) {
    const int64_t cases[][3] = {{1, 1, 1},
                                {3, 3, 0},
                                {1, 5000, 700},
                                {40, 30, 900},
                                {3, 2, 40000},
                                {5000, 70, 140000},
                                {70000, 3000000, 40000},
                                {65536, 65536, 900},
                                {INT32_MAX, INT32_MAX, 900},
                                {100, VAST, 500},
                                {VAST, 1 << 28, 500},
                                {VAST, 2 * VAST, 35000},
                                {INT64_MAX, INT64_MAX, 100}};
    tn_mark mark = tn_scope_mark(s);
    for (size_t i = 0; i < LENGTH(cases); i++) {
        tn_sparse *a = random_matrix(TN_I8, cases[i][0], cases[i][1], cases[i][2], 0);
        check_sorting(a);
        check_sorting(tn_sparse_coalesce(s, a));
        check_sorting(tn_sparse_transpose(s, tn_sparse_coalesce(s, a)));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

/* The first time, values go through the sort with their positions. After that they are picked and folded. */
TEST(coalescing_again_gives_the_same_bits) {
    const int64_t cases[][3] = {{40, 30, 3000},
                                {300, 200, 70000},
                                {65536, 65536, 900},
                                {65536, 65537, 900},
                                {INT32_MAX, INT32_MAX, 900}};
    tn_mark mark = tn_scope_mark(s);
    FOR_EACH_DTYPE(dtype) {
        for (size_t i = 0; i < LENGTH(cases); i++) {
            tn_sparse *a = random_matrix(TN_I8, cases[i][0], cases[i][1], cases[i][2], 0);
            tn_tensor *values =
                tn_dtype_kind(dtype) == TN_KIND_FLOAT
                    ? random_tensor(dtype, TN_SHAPE(cases[i][2]), -9, 9)
                    : tn_astype(s, random_tensor(TN_I64, TN_SHAPE(cases[i][2]), -0x1p62, 0x1p62), dtype);
            a = tn_sparse_with_values(s, a, values);
            for (int turn = 0; turn < 2; turn++) {
                tn_sparse *first = tn_sparse_coalesce(s, a), *again = tn_sparse_coalesce(s, a);
                assert_true(is_coalesced(first));
                assert_same(tn_sparse_values(s, first), tn_sparse_values(s, again));
                assert_ptr_equal(tn_sparse_row_indices(s, first), tn_sparse_row_indices(s, again));
                a = tn_sparse_transpose(s, first);
            }
            tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        }
    }
}

TEST(sorted_duplicates_and_long_rows_survive_compressing) {
    tn_list *form = tn_sparse_to_csr(s, random_matrix(TN_I8, 3000, 9, 40000, 0));
    check_sorting(tn_sparse_from_csr(s, TN_SHAPE(3000, 9), tn_list_at(s, form, 0), tn_list_at(s, form, 1),
                                     tn_list_at(s, form, 2)));
}

TEST(bad_coordinates_are_refused) {
    tn_tensor *two = INDICES(0, 1), *values = FLOATS(1, 2);
    tn_ints shape = TN_SHAPE(2, 3);
    assert_fails(tn_sparse_from_coo(s, shape, INDICES(0, 2), two, values), TN_ERR_INDEX, "row holds 2");
    assert_fails(tn_sparse_from_coo(s, shape, two, INDICES(0, -1), values), TN_ERR_INDEX, "col holds -1");
    for (tn_dtype dtype = TN_I8; dtype <= TN_I64; dtype++)
        assert_fails(tn_sparse_from_coo(s, TN_INFER_SHAPE, two, VECTOR(dtype, -128, 127), values),
                     TN_ERR_INDEX, "col holds -128");
    assert_fails(tn_sparse_from_coo(s, shape, two, VECTOR(TN_U8, 0, 255), values), TN_ERR_INDEX,
                 "col holds 255");
    assert_fails(tn_sparse_from_coo(s, shape, two, INDICES(0, 0x100000000), values), TN_ERR_INDEX,
                 "4294967296");
    assert_fails(tn_sparse_from_coo(s, shape, two, VECTOR(TN_U64, 0, UINT64_MAX), values), TN_ERR_INDEX,
                 "col holds 18446744073709551615");
    assert_fails(tn_sparse_from_coo(s, TN_INFER_SHAPE, two, INDICES(0, INT64_MAX), values), TN_ERR_INDEX,
                 "col holds");
    assert_fails(tn_sparse_from_coo(s, shape, values, two, values), TN_ERR_DTYPE, "row must be of integers");
    assert_fails(tn_sparse_from_coo(s, shape, two, INDICES(0), values), TN_ERR_SHAPE, "differ in length");
    assert_fails(tn_sparse_from_coo(s, shape, tn_int(s, 0), two, values), TN_ERR_SHAPE,
                 "row must have rank 1");
    assert_fails(tn_sparse_from_coo(s, shape, two, two, FLOATS(1)), TN_ERR_SHAPE, "2 entries");
    assert_fails(tn_sparse_from_coo(s, shape, two, two, tn_float(s, 1)), TN_ERR_SHAPE,
                 "values must have rank");
    assert_fails(tn_sparse_from_coo(s, TN_SHAPE(2, -3), two, two, values), TN_ERR_SHAPE, "negative");
    assert_fails(tn_sparse_from_coo(s, TN_SHAPE(2, 3, 4), two, two, values), TN_ERR_SHAPE, "two sizes");
    assert_fails(tn_sparse_from_coo(s, shape, NULL, two, values), TN_ERR_ARGUMENT,
                 "sparse_from_coo: row is NULL");
    assert_fails(tn_sparse_from_coo(s, shape, two, two, NULL), TN_ERR_ARGUMENT, "values is NULL");
}

TEST(bad_pointers_are_refused) {
    tn_tensor *col = INDICES(0, 1), *values = FLOATS(1, 2);
    tn_ints shape = TN_SHAPE(2, 3);
    assert_fails(tn_sparse_from_csr(s, shape, INDICES(0, 2), col, values), TN_ERR_SHAPE, "one longer");
    assert_fails(tn_sparse_from_csr(s, TN_INFER_SHAPE, tn_zeros(s, TN_I32, TN_SHAPE(0)), col, values),
                 TN_ERR_SHAPE, "one longer");
    assert_fails(tn_sparse_from_csr(s, shape, INDICES(0, 3, 2), col, values), TN_ERR_INDEX, "never fall");
    assert_fails(tn_sparse_from_csr(s, shape, INDICES(1, 1, 2), col, values), TN_ERR_INDEX, "got 1 to 2");
    assert_fails(tn_sparse_from_csr(s, shape, INDICES(0, 1, 3), col, values), TN_ERR_INDEX, "got 0 to 3");
    assert_fails(tn_sparse_from_csr(s, shape, INDICES(0, -1, 2), col, values), TN_ERR_INDEX,
                 "pointers holds -1");
    assert_fails(tn_sparse_from_csc(s, shape, INDICES(0, 1, 2, 2), INDICES(0, 2), values), TN_ERR_INDEX,
                 "row holds 2");
    assert_fails(tn_sparse_from_csc(s, shape, NULL, col, values), TN_ERR_ARGUMENT, "pointers is NULL");
}

TEST(forms_that_cannot_fit_are_refused) {
    tn_sparse *a = matrix_of(TN_F32, TN_SHAPE(INT64_MAX, VAST), VALUES(1), VALUES(2), VALUES(3));
    assert_fails(tn_sparse_to_dense(s, a), TN_ERR_LIMIT, "sparse_to_dense");
    assert_fails(tn_sparse_to_csr(s, a), TN_ERR_LIMIT, "sparse_to_csr");
    assert_fails(tn_sparse_from_dense(s, FLOATS(1)), TN_ERR_SHAPE, "rank 2 to 3");
    assert_fails(tn_sparse_with_values(s, a, FLOATS(1, 2)), TN_ERR_SHAPE, "1 entries");
    assert_fails(tn_sparse_with_values(s, NULL, FLOATS(1)), TN_ERR_ARGUMENT, "a is NULL");
    assert_fails(tn_sparse_has_duplicates(s, NULL), TN_ERR_ARGUMENT, "a is NULL");
    assert_int_equal(tn_sparse_count(NULL), 0);
    assert_int_equal(tn_sparse_shape(NULL).count, 0);
}

RUN_TESTS(CASE(entries_keep_their_order_and_duplicates), CASE(values_are_shared_and_indices_cannot_be_spoilt),
          CASE(reading_a_matrix_does_not_sort_its_input), CASE(compressed_columns_are_read),
          CASE(diagonals_are_ordinary_patterns), CASE(dense_matrices_go_there_and_back),
          CASE(duplicates_are_summed_in_full_precision),
          CASE(only_entries_that_are_zero_in_every_channel_are_dropped), CASE(sorting_matches_qsort),
          CASE(coalescing_again_gives_the_same_bits),
          CASE(sorted_duplicates_and_long_rows_survive_compressing), CASE(bad_coordinates_are_refused),
          CASE(bad_pointers_are_refused), CASE(forms_that_cannot_fit_are_refused))
