/* The sparse kernels against plain loops. The numbers are small and whole, so the results are exact. */
#include "support/matrices.h"
#include "support/references.h"
#include "support/system.h"

#include <sys/mman.h>

static const tn_dtype kernel_dtypes[] = {TN_F32, TN_F64, TN_I64};

/* Every width up to two of the widest vectors, and those around each size of panel. */
static int64_t next_width(int64_t width) {
    return width < 35 || width % 16 != 1 ? width + 1 : width + 14;
}

static void check_all(tn_tensor *got, tn_dtype dtype, tn_ints shape, number *expected) {
    size_t count = (size_t)tn_shape_count(s, shape);
    for (size_t i = 0; i < count; i++)
        expected[i] = rounded_to(dtype, expected[i]);
    assert_tensor_near(got, dtype, shape, ((numbers){expected, count}), 0, 1e-30);
}

static void check_spmm(tn_sparse *a, int64_t width, layout how) {
    entry_list e = entries_of(a);
    tn_tensor *values = tn_sparse_values(s, a);
    size_t rank = (size_t)tn_rank(values) + 1;
    tn_tensor *x =
        random_whole(tn_dtype_of(values), (tn_ints){TN_SHAPE(e.columns, width, e.channels).values, rank});
    const number *dense = values_of(x);
    int64_t length = width * e.channels;
    number *expected = test_memory((size_t)(e.rows * length), sizeof *expected);
    for (int64_t k = 0; k < e.count; k++)
        for (int64_t i = 0; i < length; i++)
            expected[(int64_t)e.row[k] * length + i] +=
                e.values[k * e.channels + i % e.channels] * dense[(int64_t)e.column[k] * length + i];
    a = tn_sparse_with_values(s, a, laid_out(values, how));
    check_all((rank == 2 ? tn_spmm : tn_bspmm)(s, a, laid_out(x, how)), tn_dtype_of(x),
              (tn_ints){TN_SHAPE(e.rows, width, e.channels).values, rank}, expected);
}

static void check_sddmm(tn_sparse *a, int64_t depth, layout how) {
    entry_list e = entries_of(a);
    tn_tensor *values = tn_sparse_values(s, a);
    tn_dtype dtype = tn_dtype_of(values);
    size_t rank = (size_t)tn_rank(values) + 1;
    tn_tensor *left = random_whole(dtype, (tn_ints){TN_SHAPE(e.rows, depth, e.channels).values, rank});
    tn_tensor *right = random_whole(dtype, (tn_ints){TN_SHAPE(depth, e.columns, e.channels).values, rank});
    const number *x = values_of(left), *y = values_of(right);
    number *expected = test_memory((size_t)(e.count * e.channels), sizeof *expected);
    for (int64_t i = 0; i < e.count * e.channels; i++) {
        int64_t row = (int64_t)e.row[i / e.channels], column = (int64_t)e.column[i / e.channels],
                channel = i % e.channels;
        for (int64_t d = 0; d < depth; d++)
            expected[i] += e.values[i] * x[(row * depth + d) * e.channels + channel] *
                           y[(d * e.columns + column) * e.channels + channel];
    }
    tn_sparse *got = (rank == 2 ? tn_sddmm : tn_bsddmm)(s, a, laid_out(left, how), laid_out(right, how));
    check_all(tn_sparse_values(s, got), dtype, tn_shape(values), expected);
}

TEST(products_match_plain_loops_at_every_width) {
    tn_mark mark = tn_scope_mark(s);
    for (size_t i = 0; i < LENGTH(kernel_dtypes); i++) {
        for (int64_t width = 0; width < 180; width = next_width(width)) {
            tn_sparse *a = random_matrix(kernel_dtypes[i], 9, 7, 30, 0);
            check_spmm(a, width, CONTIGUOUS);
            check_spmm(tn_sparse_coalesce(s, a), width, CONTIGUOUS);
            check_sddmm(a, width, CONTIGUOUS);
            tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        }
    }
}

TEST(products_match_plain_loops_for_any_channels) {
    for (size_t i = 0; i < LENGTH(kernel_dtypes); i++) {
        for (int64_t channels = 1; channels <= 17; channels++) {
            tn_sparse *a = random_matrix(kernel_dtypes[i], 9, 7, 30, channels);
            check_spmm(a, channels % 5, CONTIGUOUS);
            check_sddmm(a, channels % 5, CONTIGUOUS);
        }
    }
}

TEST(products_take_every_dtype_and_layout) {
    FOR_EACH_DTYPE(dtype) {
        for (layout how = 0; how < LAYOUT_COUNT; how++) {
            tn_sparse *a = random_matrix(dtype, 9, 7, 30, how % 2 ? 3 : 0);
            check_spmm(a, 5, how);
            check_spmm(tn_sparse_transpose(s, a), 1, how);
            check_sddmm(a, 5, how);
        }
    }
}

TEST(products_are_shared_among_threads_without_a_gap) {
    tn_sparse *a = random_matrix(TN_F32, 9000, 50, 20000, 0);
    check_spmm(a, 1, CONTIGUOUS);
    check_spmm(a, 3, CONTIGUOUS);
    check_spmm(tn_sparse_transpose(s, a), 3, CONTIGUOUS);
    check_sddmm(a, 3, CONTIGUOUS);
}

/* Rows of every length, so that they end everywhere in a block of products, and some span several. */
TEST(products_with_a_vector_hold_for_rows_of_any_length) {
    enum { ROWS = 90, LONGEST = 1500 };
    number *row = test_memory((size_t)ROWS * LONGEST, sizeof *row),
           *column = test_memory((size_t)ROWS * LONGEST, sizeof *column);
    size_t count = 0;
    for (int i = 0; i < ROWS; i++) {
        for (int k = 0; k < (i % 30 == 1 ? 256 : i == 80 ? LONGEST : i % 7 ? i : 0); k++, count++) {
            row[count] = i;
            column[count] = k;
        }
    }
    for (size_t i = 0; i < LENGTH(kernel_dtypes); i++) {
        const number *values = values_of(random_whole(kernel_dtypes[i], TN_SHAPE((int64_t)count)));
        tn_sparse *a = matrix_of(kernel_dtypes[i], TN_SHAPE(ROWS + 3, LONGEST), (numbers){row, count},
                                 (numbers){column, count}, (numbers){values, count});
        check_spmm(a, 1, CONTIGUOUS);
        check_spmm(tn_sparse_transpose(s, a), 1, CONTIGUOUS);
    }
}

/* Short rows of every length, among which some longer ones stand. */
TEST(products_with_a_vector_hold_where_rows_are_short) {
    for (size_t i = 0; i < LENGTH(kernel_dtypes); i++)
        check_spmm(tn_sparse_coalesce(s, random_matrix(kernel_dtypes[i], 900, 70, 3000, 0)), 1, CONTIGUOUS);
}

/* Rows drawn from a band of any reach, so that the parts are few or many, and their spans overlap. */
TEST(unsorted_products_with_a_vector_hold_in_any_number_of_parts) {
    enum { COUNT = 70000 };
    const int64_t reaches[] = {9, 5000, 60000};
    for (size_t i = 0; i < LENGTH(reaches); i++) {
        tn_tensor *rows = tn_add(s, tn_arange(s, TN_I32, 7, COUNT + 7, 1),
                                 random_tensor(TN_I32, TN_SHAPE(COUNT), 0, (double)reaches[i]));
        tn_sparse *a = tn_sparse_from_coo(s, TN_SHAPE(COUNT + reaches[i] + 20, 50), rows,
                                          random_tensor(TN_I32, TN_SHAPE(COUNT), 0, 49),
                                          random_whole(kernel_dtypes[i], TN_SHAPE(COUNT)));
        check_spmm(a, 1, CONTIGUOUS);
        check_spmm(tn_sparse_transpose(s, a), 1, CONTIGUOUS);
        a = tn_sparse_with_values(s, a, random_tensor(TN_F64, TN_SHAPE(COUNT), -1, 1));
        tn_tensor *x = random_tensor(TN_F64, TN_SHAPE(tn_sparse_shape(a).values[0]), -1, 1);
        tn_scope *alone = one_thread_scope();
        assert_same(tn_spmm(alone, tn_sparse_transpose(s, a), x), tn_spmm(s, tn_sparse_transpose(s, a), x));
        tn_scope_free(alone);
    }
}

/* Around the length at which a sum is taken in runs, and the number of channels that go in one strip. */
TEST(long_sums_match_plain_loops) {
    for (size_t i = 0; i < LENGTH(kernel_dtypes); i++) {
        tn_dtype dtype = kernel_dtypes[i];
        const int64_t counts[] = {256, 257, 288, 289}, depths[] = {256, 257, 513, 1024, 1025, 1537};
        for (size_t k = 0; k < LENGTH(counts); k++)
            for (int64_t width = 2; width < 180; width += 1 + width / 2)
                check_spmm(random_matrix(dtype, 1, 9, counts[k], 0), width, CONTIGUOUS);
        check_spmm(tn_sparse_coalesce(s, random_matrix(dtype, 8, 900, 2000, 0)), 21, CONTIGUOUS);
        check_spmm(random_matrix(dtype, 4, 9, 900, 3), 90, CONTIGUOUS);
        check_spmm(random_matrix(dtype, 1, 2, 300, 259), 2, CONTIGUOUS);
        for (size_t k = 0; k < LENGTH(depths); k++)
            check_sddmm(random_matrix(dtype, 3, 2, 4, 0), depths[k], CONTIGUOUS);
        check_sddmm(random_matrix(dtype, 3, 2, 4, 3), 300, CONTIGUOUS);
        check_sddmm(random_matrix(dtype, 1, 1, 2, 259), 257, CONTIGUOUS);
    }
}

/* The product's positions and sums, where the columns of `b` are `stride` apart. */
static void check_spspmm(tn_sparse *a, tn_sparse *b, int64_t stride) {
    entry_list left = entries_of(a), right = entries_of(b);
    number *sums = test_memory((size_t)(left.rows * right.columns), sizeof *sums);
    bool *stored = test_memory((size_t)(left.rows * right.columns), sizeof *stored);
    for (int64_t i = 0; i < left.count; i++) {
        for (int64_t j = 0; j < right.count; j++) {
            if (left.column[i] != right.row[j]) continue;
            int64_t at = (int64_t)(left.row[i] * right.columns + right.column[j]);
            sums[at] += left.values[i] * right.values[j];
            stored[at] = true;
        }
    }
    tn_tensor *columns = tn_multiply(s, tn_sparse_column_indices(s, b), tn_int(s, stride));
    b = tn_sparse_from_coo(s, TN_SHAPE(right.rows, right.columns * stride), tn_sparse_row_indices(s, b),
                           columns, tn_sparse_values(s, b));
    entry_list got = entries_of(tn_spspmm(s, a, b));
    int64_t k = 0;
    for (int64_t at = 0; at < left.rows * right.columns; at++) {
        if (!stored[at]) continue;
        int64_t row = at / right.columns, column = at % right.columns * stride;
        assert_true(k < got.count && got.row[k] == row && got.column[k] == column &&
                    got.values[k] == sums[at]);
        k++;
    }
    assert_int_equal(k, got.count);
}

TEST(sparse_products_hold_for_rows_of_any_number_of_terms) {
    const int64_t counts[] = {1, 15, 16, 17, 33, 255, 256, 511, 512, 513, 1024, 1100};
    for (size_t i = 0; i < LENGTH(kernel_dtypes); i++) {
        for (size_t k = 0; k < LENGTH(counts); k++) {
            tn_dtype dtype = kernel_dtypes[i];
            check_spspmm(matrix_of(dtype, TN_SHAPE(3, 1), VALUES(0, 2, 2), VALUES(0, 0, 0), VALUES(2, 3, -1)),
                         random_matrix(dtype, 1, 700, counts[k], 0), 1);
            check_spspmm(random_matrix(dtype, 6, 40, 90, 0), random_matrix(dtype, 40, 200, counts[k], 0), 1);
        }
    }
}

/* Around each vector's worth, and the most that are compared with each other. Some share a column. */
TEST(sparse_products_hold_for_rows_of_few_terms) {
    for (size_t i = 0; i < LENGTH(kernel_dtypes); i++) {
        tn_dtype dtype = kernel_dtypes[i];
        tn_sparse *a = matrix_of(dtype, TN_SHAPE(3, 3), VALUES(0, 2, 2), VALUES(0, 1, 0), VALUES(2, 3, -1));
        for (int64_t count = 0; count < 134; count++) {
            tn_sparse *blocks[] = {random_matrix(dtype, 1, 150, count, 0), random_matrix(dtype, 1, 3, 1, 0),
                                   random_matrix(dtype, 1, 9, 20, 0)};
            check_spspmm(a, tn_sparse_block_diagonal(s, blocks, LENGTH(blocks)), 1);
        }
        check_spspmm(random_matrix(dtype, 70, 60, 300, 0), random_matrix(dtype, 60, 30, 300, 0), 1);
    }
}

TEST(sparse_products_hold_where_many_terms_meet) {
    check_spspmm(random_matrix(TN_F32, 5, 40, 1500, 0), random_matrix(TN_F32, 40, 70, 200, 0), 1);
    check_spspmm(random_matrix(TN_F32, 5, 40, 1500, 0),
                 tn_sparse_coalesce(s, random_matrix(TN_F32, 40, 70, 200, 0)), 1);
}

/* Around the widths at which the set of a row's columns gains a word or a level. */
TEST(sparse_products_hold_at_any_width) {
    const int64_t widths[][2] = {{64, 1}, {65, 1}, {4096, 1}, {4097, 1}, {4369, 15}, {4096, 16}, {5000, 60}};
    for (size_t i = 0; i < LENGTH(widths); i++)
        check_spspmm(random_matrix(TN_F32, 5, 30, 40, 0), random_matrix(TN_F32, 30, widths[i][0], 20000, 0),
                     widths[i][1]);
    check_spspmm(random_matrix(TN_F32, 2, 3000, 9, 0), random_matrix(TN_F32, 3000, 4200, 270000, 0), 1000);
}

TEST(products_of_empty_matrices_are_zeros) {
    check_spmm(random_matrix(TN_F32, 3, 4, 0, 0), 5, CONTIGUOUS);
    check_spmm(random_matrix(TN_F32, 3, 0, 0, 0), 5, CONTIGUOUS);
    check_spmm(random_matrix(TN_F32, 0, 4, 0, 2), 5, CONTIGUOUS);
    check_sddmm(random_matrix(TN_F32, 3, 0, 0, 0), 5, CONTIGUOUS);
}

TEST(what_lies_beside_a_row_does_not_reach_it) {
    tn_sparse *a = matrix_of(TN_F32, TN_SHAPE(2, 2), VALUES(0), VALUES(0), VALUES(2));
    tn_sparse *diagonal = tn_sparse_identity(s, TN_F32, TN_SHAPE(3, 3));
    assert_same(tn_spmm(s, diagonal, VECTOR(TN_F32, 1, NAN, 3)), VECTOR(TN_F32, 1, NAN, 3));
    tn_tensor *x = tensor_of(TN_F32, TN_SHAPE(2, 3), VALUES(1, 2, 3, NAN, INFINITY, NAN));
    assert_tensor(tn_spmm(s, a, x), TN_F32, TN_SHAPE(2, 3), VALUES(2, 4, 6, 0, 0, 0));
    assert_tensor(tn_sparse_values(s, tn_sddmm(s, a, x, tn_matrix_transpose(s, x))), TN_F32, TN_SHAPE(1),
                  VALUES(28));
}

#if TEST_HAS_64_BITS
/* Only the pages that the entries name are ever touched. */
TEST(products_reach_past_32_bits) {
    const int64_t far = ((int64_t)1 << 31) + 5;
    size_t bytes = (size_t)(far + 1) * 2 * sizeof(float);
    float *data =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_true(data != MAP_FAILED);
    data[1] = 1;
    data[far] = 2;
    data[2 * far] = 3;
    data[2 * far + 1] = 4;
    tn_sparse *a =
        matrix_of(TN_F32, TN_SHAPE(2, far + 1), VALUES(1, 0, 1), VALUES(far, far, 0), VALUES(1, 10, 100));
    tn_tensor *x = tn_borrow(s, TN_F32, TN_SHAPE(far + 1, 2), data, bytes);
    assert_tensor(tn_spmm(s, a, x), TN_F32, TN_SHAPE(2, 2), VALUES(30, 40, 3, 104));
    assert_tensor(tn_spmm(s, a, tn_borrow(s, TN_F32, TN_SHAPE(far + 1), data, bytes / 2)), TN_F32,
                  TN_SHAPE(2), VALUES(20, 2));
    tn_sparse *sampled =
        tn_sddmm(s, a, tensor_of(TN_F32, TN_SHAPE(2, 2), VALUES(1, 0, 1, 1)), tn_matrix_transpose(s, x));
    assert_tensor(tn_sparse_values(s, sampled), TN_F32, TN_SHAPE(3), VALUES(7, 30, 100));
    munmap(data, bytes);
}
#endif

/* For each row and channel: the sum, the product, the least, the greatest and the mean. */
static void fold_rows(entry_list e, number *results[5]) {
    number *counts = test_memory((size_t)(e.rows * e.channels), sizeof *counts);
    for (int i = 0; i < 5; i++)
        results[i] = test_memory((size_t)(e.rows * e.channels), sizeof(number));
    for (int64_t i = 0; i < e.count * e.channels; i++) {
        int64_t at = (int64_t)e.row[i / e.channels] * e.channels + i % e.channels;
        number value = e.values[i];
        bool first = counts[at]++ == 0;
        results[0][at] += value;
        results[1][at] = first ? value : results[1][at] * value;
        results[2][at] = first ? value : fminl(results[2][at], value);
        results[3][at] = first ? value : fmaxl(results[3][at], value);
        results[4][at] = results[0][at] / counts[at];
    }
}

TEST(folds_match_plain_loops_for_every_dtype) {
    FOR_EACH_DTYPE(dtype) {
        tn_kind kind = tn_dtype_kind(dtype);
        tn_dtype summed = kind == TN_KIND_FLOAT ? dtype : kind == TN_KIND_UNSIGNED ? TN_U64 : TN_I64;
        for (int channels = 0; channels < 4; channels++) {
            tn_sparse *a = random_matrix(dtype, 30, 20, 40, channels);
            a = tn_sparse_with_values(s, a, laid_out(tn_sparse_values(s, a), (layout)channels));
            int axis = channels % 2;
            entry_list e = entries_of(axis ? a : tn_sparse_transpose(s, a));
            number *expected[5];
            fold_rows(e, expected);
            tn_ints shape = {TN_SHAPE(e.rows, channels).values, channels ? 2 : 1};
            check_all(tn_sparse_sum(s, a, TN_AXES(axis)), summed, shape, expected[0]);
            check_all(tn_sparse_prod(s, a, TN_AXES(axis)), summed, shape, expected[1]);
            check_all(tn_sparse_min(s, a, TN_AXES(axis - 2)), dtype, shape, expected[2]);
            check_all(tn_sparse_max(s, a, TN_AXES(axis)), dtype, shape, expected[3]);
            check_all(tn_sparse_mean(s, a, TN_AXES(axis)), kind == TN_KIND_FLOAT ? dtype : TN_F32, shape,
                      expected[4]);
        }
    }
}

RUN_TESTS(CASE(products_with_a_vector_hold_where_rows_are_short),
          CASE(unsorted_products_with_a_vector_hold_in_any_number_of_parts),
          CASE(sparse_products_hold_for_rows_of_few_terms), CASE(long_sums_match_plain_loops),
          CASE(products_with_a_vector_hold_for_rows_of_any_length),
          CASE(sparse_products_hold_for_rows_of_any_number_of_terms), CASE(sparse_products_hold_at_any_width),
          CASE(sparse_products_hold_where_many_terms_meet), CASE(products_match_plain_loops_at_every_width),
          CASE(products_match_plain_loops_for_any_channels), CASE(products_take_every_dtype_and_layout),
          CASE(products_are_shared_among_threads_without_a_gap), CASE(products_of_empty_matrices_are_zeros),
          CASE(what_lies_beside_a_row_does_not_reach_it),
          CASE_IF(TEST_HAS_64_BITS, products_reach_past_32_bits),
          CASE(folds_match_plain_loops_for_every_dtype))
