/* Functions and models over a whole dataset. */
#include "support/testing.h"

enum { SAMPLES = 11, WIDTH = 6 };

static int64_t length_of(int64_t sample) {
    return 1 + sample * 7 % 5;
}

/* Sample i is i + 1, as many times as its length, and then zeros. */
static tn_tensor *ragged_rows(int64_t width) {
    tn_tensor *x = tn_zeros(s, TN_I64, TN_SHAPE(SAMPLES, width));
    int64_t *values = tn_data_mut(s, x, TN_I64);
    for (int64_t i = 0; i < SAMPLES; i++)
        for (int64_t k = 0; k < length_of(i); k++)
            values[i * width + k] = i + 1;
    return x;
}

static tn_batcher *batcher_with(const tn_batcher_options *options) {
    return tn_batcher_from_list(s, TN_LIST(s, {"x", ragged_rows(WIDTH)}), options);
}

static void sum_and_echo(tn_scope *inner, void *runs, tn_tensor *const *in, tn_tensor **out) {
    ++*(int *)runs;
    out[0] = tn_sum(inner, in[0], TN_AXES(1), TN_DROP_AXES);
    out[1] = tn_copy(inner, in[0]);
}

static tn_model *model_for(const char *inputs, int *runs) {
    return tn_model_new(s, tn_signature_parse(s, inputs),
                        tn_signature_parse(s, "sum: i64[?], echo: i64[?, ?]"),
                        TN_OPTIONS(tn_runner, .run = sum_and_echo, .context = runs));
}

TEST(outputs_come_in_the_original_order_whatever_the_batches_and_the_model) {
    const char *signatures[] = {"x: i64[batch, seq]", "x: i64[1, seq]", "x: i64[3, seq]", "x: i64[20, seq]"};
    const int expected_runs[] = {3, 11, 5, 3};
    for (size_t kind = 0; kind < LENGTH(signatures); kind++)
        for (int flags = 0; flags < 8; flags++) {
            int runs = 0;
            tn_batcher *batcher = batcher_with(
                TN_OPTIONS(tn_batcher_options, .batch_size = 4, .keep_last = true, .shuffle = flags & 1,
                           .mask = "x", .bucket_window = flags & 2 ? INT64_MAX : 0, .prefetch = flags & 4));
            tn_list *outputs = tn_model_run_all(s, model_for(signatures[kind], &runs), batcher, NULL);
            assert_same(tn_list_get(s, outputs, "echo"), ragged_rows(5));
            const number *sums = values_of(tn_list_get(s, outputs, "sum"));
            for (int64_t i = 0; i < SAMPLES; i++)
                assert_int_equal(sums[i], (i + 1) * length_of(i));
            assert_int_equal(runs, expected_runs[kind]);
        }
}

static tn_list *keep_the_mean(tn_scope *inner, void *seen, tn_list *batch, tn_list *outputs) {
    tn_tensor *x = tn_list_get(inner, batch, "x");
    *(int64_t *)seen += tn_dim(inner, x, 0);
    tn_tensor *lengths = tn_sum(inner, tn_astype(inner, x, TN_BOOL), TN_AXES(1), TN_DROP_AXES);
    return TN_LIST(inner, {"mean", tn_divide(inner, tn_list_get(inner, outputs, "sum"), lengths)});
}

TEST(a_shard_is_finished_batch_by_batch_and_an_empty_one_gives_nothing) {
    int runs = 0;
    int64_t seen = 0;
    tn_model *model = model_for("x: i64[2, ?]", &runs);
    tn_batcher *batcher = batcher_with(
        TN_OPTIONS(tn_batcher_options, .batch_size = 3, .keep_last = true, .shard = 1, .shard_count = 3));
    tn_list *outputs = tn_model_run_all(
        s, model, batcher, TN_OPTIONS(tn_run_all_options, .finish = keep_the_mean, .context = &seen));
    assert_tensor(tn_list_get(s, outputs, "mean"), TN_F32, TN_SHAPE(4), VALUES(2, 5, 8, 11));
    assert_int_equal(seen, 4);
    outputs = tn_model_run_all(s, model, batcher, NULL);
    assert_true(outputs && tn_list_count(outputs) == 0);
}

static tn_list *misbehave(tn_scope *inner, void *how, tn_list *batch) {
    tn_tensor *x = tn_list_at(inner, batch, 0);
    bool last = tn_dim(inner, x, 0) < 8;
    switch (*(char *)how) {
    case 'r': return TN_LIST(inner, {"x", tn_slice(inner, x, 0, 0, 1, 1)});
    case 'd': return TN_LIST(inner, {"x", tn_astype(inner, x, last ? TN_F32 : TN_I64)});
    case 'c': return last ? tn_list_new(inner) : batch;
    default: return NULL;
    }
}

static tn_list *map_with(char how) {
    return tn_batcher_map(s, batcher_with(TN_OPTIONS(tn_batcher_options, .batch_size = 8, .keep_last = true)),
                          misbehave, &how);
}

TEST(results_that_cannot_be_joined_are_refused) {
    assert_fails(map_with('r'), TN_ERR_SHAPE, "batch 0: each result needs a row for each of 8 samples");
    assert_fails(map_with('d'), TN_ERR_SHAPE, "batch 1: the results are x: f32[3, 6], but");
    assert_fails(map_with('c'), TN_ERR_SHAPE, "the first batch's were x: i64[8, 6]");
    assert_fails(map_with('n'), TN_ERR_ARGUMENT, "result is NULL");
    assert_fails(tn_batcher_map(s, batcher_with(NULL), misbehave, NULL), TN_ERR_ARGUMENT, "needs keep_last");
    assert_fails(tn_batcher_map(s, batcher_with(NULL), NULL, NULL), TN_ERR_ARGUMENT, "function is NULL");
    assert_fails(tn_batcher_map(s, NULL, misbehave, NULL), TN_ERR_ARGUMENT, "batcher is NULL");
    assert_fails(tn_model_run_all(s, NULL, batcher_with(NULL), NULL), TN_ERR_ARGUMENT, "model is NULL");
}

RUN_TESTS(CASE(outputs_come_in_the_original_order_whatever_the_batches_and_the_model),
          CASE(a_shard_is_finished_batch_by_batch_and_an_empty_one_gives_nothing),
          CASE(results_that_cannot_be_joined_are_refused))
