/* Selecting, sampling, renumbering and stacking rows and columns. */
#include "support/matrices.h"

#define INDICES(...) VECTOR(TN_I64, __VA_ARGS__)
#define NO_INDICES tn_zeros(s, TN_I64, TN_SHAPE(0))

static tn_sparse *example(void) {
    return matrix_of(TN_I32, TN_SHAPE(5, 4), VALUES(3, 0, 3, 1, 3), VALUES(2, 1, 0, 2, 2),
                     VALUES(1, 2, 3, 4, 5));
}

TEST(lines_are_taken_in_the_order_asked_for) {
    assert_matrix(tn_sparse_take(s, example(), INDICES(3, 2, 0, 0, 4), 0), TN_I32, TN_SHAPE(5, 4),
                  VALUES(0, 0, 0, 2, 3), VALUES(0, 2, 2, 1, 1), VALUES(3, 1, 5, 2, 2));
    assert_matrix(tn_sparse_take(s, example(), INDICES(2, 0), -1), TN_I32, TN_SHAPE(5, 2), VALUES(1, 3, 3, 3),
                  VALUES(0, 0, 0, 1), VALUES(4, 1, 5, 3));
    assert_matrix(tn_sparse_take(s, example(), NO_INDICES, 0), TN_I32, TN_SHAPE(0, 4), NO_VALUES, NO_VALUES,
                  NO_VALUES);
}

TEST(selection_matches_that_of_the_dense_form) {
    tn_mark mark = tn_scope_mark(s);
    for (int round = 0; round < 60; round++) {
        int axis = round % 2;
        tn_sparse *a = random_matrix(TN_F32, 11, 11, random_below(70), round % 3);
        if (round % 5 == 0) a = tn_sparse_coalesce(s, a);
        tn_tensor *dense = tn_sparse_to_dense(s, a),
                  *indices = random_tensor(TN_U8, TN_SHAPE(random_below(20)), 0, 11);
        assert_same(tn_sparse_to_dense(s, tn_sparse_take(s, a, indices, axis)),
                    tn_take(s, dense, indices, axis));
        int64_t stop = random_below(12), start = random_below(stop + 1);
        assert_same(tn_sparse_to_dense(s, tn_sparse_slice(s, a, axis, start, stop)),
                    tn_slice(s, dense, axis, start, stop, 1));
        tn_tensor *origins, *leading = tn_arange(s, TN_I16, stop - 1, start - 1, -1);
        tn_sparse *compact = tn_sparse_compact(s, a, leading, axis, &origins);
        assert_same(tn_sparse_to_dense(s, compact), tn_take(s, dense, origins, axis));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

TEST(compact_puts_leading_lines_first_and_drops_other_empty_ones) {
    tn_tensor *origins;
    assert_matrix(tn_sparse_compact(s, example(), NO_INDICES, 0, &origins), TN_I32, TN_SHAPE(3, 4),
                  VALUES(2, 0, 2, 1, 2), VALUES(2, 1, 0, 2, 2), VALUES(1, 2, 3, 4, 5));
    assert_tensor(origins, TN_I64, TN_SHAPE(3), VALUES(0, 1, 3));
    assert_matrix(tn_sparse_compact(s, example(), INDICES(3, 1), 1, &origins), TN_I32, TN_SHAPE(5, 4),
                  VALUES(3, 0, 3, 1, 3), VALUES(3, 1, 2, 3, 3), VALUES(1, 2, 3, 4, 5));
    assert_tensor(origins, TN_I64, TN_SHAPE(4), VALUES(3, 1, 0, 2));
}

TEST(empty_blocks_at_the_end_do_not_vanish) {
    tn_sparse *swap = matrix_of(TN_F32, TN_SHAPE(2, 2), VALUES(0, 1), VALUES(1, 0), VALUES(1, 1));
    tn_sparse *stacked =
        tn_sparse_block_diagonal(s, (tn_sparse *[]){swap, random_matrix(TN_F32, 3, 3, 0, 0)}, 2);
    assert_matrix(stacked, TN_F32, TN_SHAPE(5, 5), VALUES(0, 1), VALUES(1, 0), VALUES(1, 1));
    assert_tensor(tn_list_get(s, tn_sparse_to_csr(s, stacked), "pointers"), TN_I32, TN_SHAPE(6),
                  VALUES(0, 1, 2, 2, 2, 2));
}

TEST(blocks_are_promoted_and_widen_the_indices) {
    tn_sparse *tall = matrix_of(TN_I8, TN_SHAPE(INT32_MAX, 2), VALUES(5), VALUES(1), VALUES(7));
    tn_sparse *flat =
        tn_sparse_transpose(s, matrix_of(TN_F32, TN_SHAPE(3, 2), VALUES(2), VALUES(1), VALUES(0.5)));
    assert_matrix(tn_sparse_block_diagonal(s, (tn_sparse *[]){tall, flat}, 2), TN_F32,
                  TN_SHAPE(INT32_MAX + 2LL, 5), VALUES(5, INT32_MAX + 1LL), VALUES(1, 4), VALUES(7, 0.5));
}

static tn_sparse *sample(tn_sparse *a, tn_tensor *indices, int axis, int64_t fanout, bool replace,
                         bool weighted) {
    return tn_sparse_sample(s, tn_generator_new(s, 7, 0), a, indices, axis, fanout,
                            TN_OPTIONS(tn_sparse_sample_options, .replace = replace, .weighted = weighted));
}

TEST(a_sample_has_as_many_of_each_lines_entries_as_it_may) {
    tn_sparse *a = tn_sparse_coalesce(s, random_matrix(TN_U8, 30, 30, 200, 0));
    tn_tensor *lines = tn_arange(s, TN_I32, 0, 30, 1);
    const number *weights = summed_densely(a), *stored = stored_densely(a);
    for (int way = 0; way < 8; way++) {
        bool replace = way & 1, weighted = way & 2, turned = way & 4;
        tn_sparse *drawn =
            sample(turned ? tn_sparse_transpose(s, a) : a, lines, turned, 4, replace, weighted);
        if (turned) drawn = tn_sparse_transpose(s, drawn);
        const number *times = stored_densely(drawn), *values = summed_densely(drawn);
        for (int row = 0; row < 30; row++) {
            number available = 0, taken = 0;
            for (int at = row * 30; at < row * 30 + 30; at++) {
                bool can = weighted ? weights[at] > 0 : stored[at] > 0;
                assert_true(times[at] <= (replace ? 4 : 1) * can && values[at] == times[at] * weights[at]);
                available += can;
                taken += times[at];
            }
            assert_true(taken == (replace && available ? 4 : fminl(4, available)));
        }
    }
}

/* Each of two draws from five entries, many times over. The bound is five standard deviations. */
static void check_frequencies(bool replace, bool weighted, numbers expected) {
    enum { TRIALS = 20000 };
    tn_sparse *a = matrix_of(TN_F32, TN_SHAPE(1, 5), VALUES(0, 0, 0, 0, 0), VALUES(4, 3, 2, 1, 0),
                             VALUES(1, 0, 5, 2, 2));
    entry_list e = entries_of(sample(a, tn_zeros(s, TN_I8, TN_SHAPE(TRIALS)), 0, 2, replace, weighted));
    number counts[5] = {0};
    for (int64_t k = 0; k < e.count; k++)
        counts[(int)e.column[k]]++;
    for (int column = 0; column < 5; column++)
        assert_true(fabsl(counts[column] / TRIALS - expected.values[column]) <= 5 * sqrt(0.5 / TRIALS));
}

TEST(entries_are_drawn_with_the_right_chances) {
    check_frequencies(false, false, VALUES(0.4, 0.4, 0.4, 0.4, 0.4));
    check_frequencies(true, false, VALUES(0.4, 0.4, 0.4, 0.4, 0.4));
    check_frequencies(true, true, VALUES(0.4, 0.4, 1, 0, 0.2));
    number chance[] = {0.2, 0.2, 0.5, 0, 0.1}, included[5];
    for (int i = 0; i < 5; i++) {
        included[i] = chance[i];
        for (int first = 0; first < 5; first++)
            included[i] += first == i ? 0 : chance[first] * chance[i] / (1 - chance[first]);
    }
    check_frequencies(false, true, (numbers){included, 5});
}

TEST(a_seed_repeats_a_sample_and_a_generator_moves_on) {
    tn_sparse *a = random_matrix(TN_F32, 1, 1000, 1000, 0);
    tn_generator *generator = tn_generator_new(s, 7, 0);
    tn_tensor *first = tn_sparse_column_indices(s, tn_sparse_sample(s, generator, a, INDICES(0), 0, 9, NULL));
    tn_tensor *second =
        tn_sparse_column_indices(s, tn_sparse_sample(s, generator, a, INDICES(0), 0, 9, NULL));
    assert_same(tn_sparse_column_indices(s, sample(a, INDICES(0), 0, 9, false, false)), first);
    assert_false(tn_allclose(s, first, second, 0, 0));
    assert_int_equal(tn_sparse_count(sample(a, INDICES(0), 0, INT64_MAX, false, false)), 1000);
    assert_int_equal(tn_sparse_count(sample(a, INDICES(0), 0, 0, true, false)), 0);
}

TEST(bad_selections_are_refused) {
    tn_sparse *a = example(), *vast = random_matrix(TN_F32, INT64_MAX, 1, 0, 0);
    tn_tensor *origins;
    assert_fails(tn_sparse_take(s, a, INDICES(4), 1), TN_ERR_INDEX, "indices holds 4");
    assert_fails(tn_sparse_take(s, a, INDICES(0), 2), TN_ERR_SHAPE, "axis");
    assert_fails(tn_sparse_take(s, a, NULL, 0), TN_ERR_ARGUMENT, "indices is NULL");
    assert_fails(tn_sparse_slice(s, a, 0, 2, 1), TN_ERR_INDEX, "2 up to 1");
    assert_fails(tn_sparse_slice(s, a, 0, -1, 1), TN_ERR_INDEX, "out of range");
    assert_fails(tn_sparse_slice(s, a, 1, 0, 5), TN_ERR_INDEX, "out of range");
    assert_fails(tn_sparse_slice(s, a, 2, 0, 1), TN_ERR_SHAPE, "axis");
    assert_fails(tn_sparse_compact(s, a, INDICES(1, 2, 1), 0, &origins), TN_ERR_INDEX, "more than once");
    assert_null(origins);
    assert_fails(tn_sparse_compact(s, a, INDICES(5), 0, &origins), TN_ERR_INDEX, "leading holds 5");
    assert_fails(tn_sparse_compact(s, a, NO_INDICES, 7, &origins), TN_ERR_SHAPE, "axis");
    assert_fails(tn_sparse_compact(s, a, NO_INDICES, 0, NULL), TN_ERR_ARGUMENT, "origins is NULL");
    assert_fails(tn_sparse_block_diagonal(s, &a, 0), TN_ERR_ARGUMENT, "no blocks");
    assert_fails(tn_sparse_block_diagonal(s, NULL, 1), TN_ERR_ARGUMENT, "blocks is NULL");
    assert_fails(tn_sparse_block_diagonal(s, (tn_sparse *[]){a, NULL}, 2), TN_ERR_ARGUMENT,
                 "block 1 is NULL");
    assert_fails(tn_sparse_block_diagonal(s, (tn_sparse *[]){a, vast}, 2), TN_ERR_LIMIT, "63 bits");
    assert_fails(tn_sparse_block_diagonal(s, (tn_sparse *[]){a, random_matrix(TN_I32, 2, 2, 2, 2)}, 2),
                 TN_ERR_SHAPE, "i32[2, 2]");
}

TEST(bad_samples_are_refused) {
    tn_sparse *a = example();
    assert_fails(sample(a, INDICES(0), 0, -1, false, false), TN_ERR_ARGUMENT, "fanout is negative");
    assert_fails(sample(a, INDICES(0, 0), 0, INT64_MAX, true, false), TN_ERR_LIMIT, "63 bits");
    assert_fails(sample(tn_sparse_negative(s, a), INDICES(0), 0, 1, false, true), TN_ERR_ARGUMENT, "got -2");
    assert_fails(sample(tn_sparse_multiply_scalar(s, a, tn_float(s, NAN)), INDICES(0), 0, 1, false, true),
                 TN_ERR_ARGUMENT, "finite");
    assert_fails(sample(random_matrix(TN_U8, 2, 2, 2, 2), INDICES(0), 0, 1, false, true), TN_ERR_SHAPE,
                 "scalar values");
    assert_fails(tn_sparse_sample(s, NULL, a, INDICES(0), 0, 1, NULL), TN_ERR_ARGUMENT, "generator is NULL");
}

TEST(a_few_columns_are_found_in_long_rows) {
    tn_tensor *dense = random_tensor(TN_I32, TN_SHAPE(3, 400), 0, 5), *rows = INDICES(2, 0),
              *columns = INDICES(399, 7, 0, 7, 200);
    tn_sparse *part = tn_sparse_submatrix(s, tn_sparse_from_dense(s, dense), TN_BY(rows), TN_BY(columns));
    assert_same(tn_sparse_to_dense(s, part), tn_take(s, tn_take(s, dense, rows, 0), columns, 1));
}

RUN_TESTS(CASE(a_few_columns_are_found_in_long_rows), CASE(lines_are_taken_in_the_order_asked_for),
          CASE(selection_matches_that_of_the_dense_form),
          CASE(compact_puts_leading_lines_first_and_drops_other_empty_ones),
          CASE(empty_blocks_at_the_end_do_not_vanish), CASE(blocks_are_promoted_and_widen_the_indices),
          CASE(a_sample_has_as_many_of_each_lines_entries_as_it_may),
          CASE(entries_are_drawn_with_the_right_chances),
          CASE(a_seed_repeats_a_sample_and_a_generator_moves_on), CASE(bad_selections_are_refused),
          CASE(bad_samples_are_refused))
