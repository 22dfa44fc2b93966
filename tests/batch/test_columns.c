/* Batchers over columns. */
#include "support/testing.h"

#include <string.h>

/* Sample i is x = [i, -i] and y = i. */
static tn_list *columns_of(int64_t length) {
    tn_tensor *x = tn_empty(s, TN_F32, TN_SHAPE(length, 2)), *y = tn_empty(s, TN_I64, TN_SHAPE(length));
    float *xs = tn_data_mut(s, x, TN_F32);
    int64_t *ys = tn_data_mut(s, y, TN_I64);
    for (int64_t i = 0; i < length; i++) {
        xs[2 * i] = (float)i;
        xs[2 * i + 1] = (float)-i;
        ys[i] = i;
    }
    return TN_LIST(s, {"x", laid_out(x, TRANSPOSED)}, {"y", y});
}

/* Notes the samples that are left in the epoch, checking that each batch is whole. Returns their count. */
static int64_t visit(tn_batcher *batcher, int64_t batch_size, int64_t *order) {
    int64_t count = 0;
    for (tn_list *batch; (batch = tn_batcher_next(s, batcher));) {
        int64_t rows = tn_dim(s, tn_list_get(s, batch, "y"), 0);
        assert_true(rows > 0 && rows <= batch_size && count % batch_size == 0);
        const number *x = values_of(tn_list_get(s, batch, "x")), *y = values_of(tn_list_get(s, batch, "y"));
        for (int64_t i = 0; i < rows; i++) {
            assert_true(x[2 * i] == y[i] && x[2 * i + 1] == -y[i]);
            order[count++] = (int64_t)y[i];
        }
    }
    assert_ok();
    return count;
}

static void check_epoch(int64_t length, int64_t batch_size, bool keep_last, bool shuffle) {
    tn_batcher *batcher = tn_batcher_from_list(
        s, columns_of(length),
        TN_OPTIONS(tn_batcher_options, .batch_size = batch_size, .keep_last = keep_last, .shuffle = shuffle));
    int64_t order[16] = {0}, visits[16] = {0}, count = visit(batcher, batch_size, order);
    assert_int_equal(count, keep_last ? length : length - length % batch_size);
    for (int64_t i = 0; i < count; i++) {
        assert_int_equal(++visits[order[i]], 1);
        assert_true(shuffle || order[i] == i);
    }
    assert_null(tn_batcher_next(s, batcher));
    assert_int_equal(tn_batcher_restart(s, batcher), TN_OK);
    assert_int_equal(visit(batcher, batch_size, order), count);
}

TEST(an_epoch_visits_each_sample_once_and_drops_or_keeps_the_short_batch) {
    const int64_t sizes[] = {1, 2, 3, 4, 9, INT64_MAX};
    for (int64_t length = 0; length < 10; length++)
        for (size_t i = 0; i < LENGTH(sizes); i++)
            for (int flags = 0; flags < 4; flags++)
                check_epoch(length, sizes[i], flags & 1, flags & 2);
}

TEST(the_default_is_views_of_sixteen_samples) {
    tn_list *columns = columns_of(40);
    const int64_t *y = tn_data(s, tn_list_get(s, columns, "y"), TN_I64);
    tn_batcher *batcher = tn_batcher_from_list(s, columns, NULL);
    tn_list_append(s, columns, "late", tn_int(s, 0));
    for (int i = 0; i < 2; i++) {
        tn_list *batch = tn_batcher_next(s, batcher);
        assert_string_equal(tn_signature_text(tn_list_signature(s, batch)), "x: f32[16, 2], y: i64[16]");
        assert_ptr_equal(tn_data(s, tn_list_get(s, batch, "y"), TN_I64), y + 16 * i);
    }
    assert_null(tn_batcher_next(s, batcher));
}

static tn_batcher *shuffled(uint64_t seed) {
    return tn_batcher_from_list(s, columns_of(64),
                                TN_OPTIONS(tn_batcher_options, .shuffle = true, .seed = seed));
}

TEST(the_order_depends_on_the_seed_and_the_epoch_and_nothing_else) {
    int64_t orders[4][64], again[64];
    for (int seed = 0; seed < 2; seed++) {
        tn_batcher *batcher = shuffled(seed);
        visit(batcher, 16, orders[2 * seed]);
        tn_batcher_restart(s, batcher);
        visit(batcher, 16, orders[2 * seed + 1]);
    }
    for (int i = 0; i < 4; i++)
        for (int k = 0; k < i; k++)
            assert_true(memcmp(orders[i], orders[k], sizeof again) != 0);
    tn_batcher *interrupted = shuffled(1);
    tn_batcher_next(s, interrupted);
    tn_batcher_restart(s, interrupted);
    visit(interrupted, 16, again);
    assert_memory_equal(again, orders[3], sizeof again);
}

TEST(a_batcher_outlives_its_scope_and_a_batch_its_batcher) {
    const int32_t values[] = {1, 2, 3};
    tn_scope *first = tn_scope_new(NULL);
    tn_list *columns =
        TN_LIST(first, {NULL, tn_from_data(first, TN_I32, TN_SHAPE(3), values, sizeof values)});
    tn_batcher *batcher =
        tn_batcher_from_list(first, columns, TN_OPTIONS(tn_batcher_options, .batch_size = 2));
    tn_retain(batcher);
    tn_scope_free(first);
    tn_list *batch = tn_batcher_next(s, batcher);
    tn_batcher_close(batcher);
    assert_fails(tn_batcher_next(s, batcher), TN_ERR_ARGUMENT, "closed");
    tn_release(batcher);
    assert_tensor(tn_list_at(s, batch, 0), TN_I32, TN_SHAPE(2), VALUES(1, 2));
}

TEST(bad_columns_and_options_are_refused) {
    tn_tensor *two = VECTOR(TN_U8, 1, 2);
    tn_list *good = TN_LIST(s, {"a", two});
    assert_fails(tn_batcher_from_list(s, TN_LIST(s, {"a", two}, {"b", VECTOR(TN_U8, 1, 2, 3)}), NULL),
                 TN_ERR_SHAPE, "column 1 ('b'): it has 3 samples, but column 0 has 2");
    assert_fails(tn_batcher_from_list(s, TN_LIST(s, {"a", tn_int(s, 1)}), NULL), TN_ERR_SHAPE, "rank 0");
    assert_fails(tn_batcher_from_list(s, tn_list_new(s), NULL), TN_ERR_ARGUMENT, "no columns");
    assert_fails(tn_batcher_from_list(s, NULL, NULL), TN_ERR_ARGUMENT, "columns is NULL");
    assert_fails(tn_batcher_from_list(s, good, TN_OPTIONS(tn_batcher_options, .batch_size = -1)),
                 TN_ERR_ARGUMENT, "batch_size is negative");
    assert_fails(tn_batcher_from_list(s, good, TN_OPTIONS(tn_batcher_options, .reserved = {1})),
                 TN_ERR_UNSUPPORTED, "unknown");
    assert_fails(tn_batcher_next(s, NULL), TN_ERR_ARGUMENT, "batcher is NULL");
    assert_fails(tn_batcher_restart(s, NULL), TN_ERR_ARGUMENT, "batcher is NULL");
    tn_batcher_close(NULL);
}

TEST(pad_values_names_the_columns_that_are_trimmed) {
    tn_tensor *mask = tensor_of(TN_BOOL, TN_SHAPE(2, 3), VALUES(1, 0, 0, 1, 1, 0));
    tn_list *columns =
        TN_LIST(s, {"mask", mask}, {"named", tensor_of(TN_I8, TN_SHAPE(2, 3), VALUES(1, 2, 3, 4, 5, 6))},
                {"unnamed", mask}, {"y", VECTOR(TN_I8, 0, 1)});
    tn_batcher_options options = {.size = sizeof options,
                                  .batch_size = 2,
                                  .mask = "mask",
                                  .pad_values = TN_LIST(s, {"named", tn_int(s, 0)})};
    tn_list *batch = tn_batcher_next(s, tn_batcher_from_list(s, columns, &options));
    assert_tensor(tn_list_get(s, batch, "named"), TN_I8, TN_SHAPE(2, 2), VALUES(1, 2, 4, 5));
    assert_same(tn_list_get(s, batch, "unnamed"), mask);

    options.pad_values = TN_LIST(s, {"y", tn_int(s, 0)});
    assert_fails(tn_batcher_from_list(s, columns, &options), TN_ERR_SHAPE, "'y', which is no column as wide");
    options.pad_values = TN_LIST(s, {"z", tn_int(s, 0)});
    assert_fails(tn_batcher_from_list(s, columns, &options), TN_ERR_INDEX, "'z', which is no column as wide");
}

RUN_TESTS(CASE(pad_values_names_the_columns_that_are_trimmed),
          CASE(an_epoch_visits_each_sample_once_and_drops_or_keeps_the_short_batch),
          CASE(the_default_is_views_of_sixteen_samples),
          CASE(the_order_depends_on_the_seed_and_the_epoch_and_nothing_else),
          CASE(a_batcher_outlives_its_scope_and_a_batch_its_batcher),
          CASE(bad_columns_and_options_are_refused))
