/* Padding, buckets, shuffling, shards, transforms and resuming, over columns and over a source. */
#include "support/testing.h"

#include <stdlib.h>

enum { SAMPLES = 103, WIDTH = 40, FAILED = -1 };

static int64_t length_of(int64_t sample) {
    return 1 + sample * 17 % WIDTH;
}

/* Sample i has "id" i, and "x" of i + 1 as many times as its length. */
typedef struct {
    int64_t position, bad;
} stream;

static tn_list *next_sample(tn_scope *inner, void *context) {
    stream *from = context;
    int64_t i = from->position++;
    if (from->bad && i == from->bad) tn_fail(inner, TN_ERR_IO, "it is damaged");
    if (i >= SAMPLES) return NULL;
    return TN_LIST(inner, {"id", tn_int(inner, i)},
                   {"x", tn_full(inner, TN_I64, TN_SHAPE(length_of(i)), tn_int(inner, i + 1))});
}

static void rewind_stream(tn_scope *inner, void *context) {
    (void)inner;
    ((stream *)context)->position = 0;
}

static tn_batcher *over_source(tn_batcher_options options, int64_t bad) {
    stream *from = malloc(sizeof *from);
    *from = (stream){0, bad};
    options.size = sizeof options;
    return tn_batcher_from_source(s,
                                  TN_OPTIONS(tn_source, .next = next_sample, .restart = rewind_stream,
                                             .release = free, .context = from),
                                  &options);
}

static tn_batcher *over_columns(tn_batcher_options options) {
    tn_tensor *x = tn_zeros(s, TN_I64, TN_SHAPE(SAMPLES, WIDTH));
    int64_t *values = tn_data_mut(s, x, TN_I64);
    for (int64_t i = 0; i < SAMPLES; i++)
        for (int64_t k = 0; k < length_of(i); k++)
            values[i * WIDTH + k] = i + 1;
    options.size = sizeof options;
    tn_tensor *ids = tn_arange(s, TN_I64, 0, SAMPLES, 1);
    return tn_batcher_from_list(s, TN_LIST(s, {"id", ids}, {"x", x}, {"mask", tn_astype(s, x, TN_BOOL)}),
                                &options);
}

static tn_batcher *over(bool source, tn_batcher_options options) {
    options.mask = "mask";
    return source ? over_source(options, 0) : over_columns(options);
}

typedef struct {
    int64_t ids[SAMPLES + 1], count; /* FAILED stands for a whole batch */
    int64_t padding, cells;
} visit;

static void note_batch(visit *seen, tn_list *batch) {
    tn_tensor *rows = tn_list_get(s, batch, "x");
    const number *ids = values_of(tn_list_get(s, batch, "id")), *x = values_of(rows),
                 *mask = values_of(tn_list_get(s, batch, "mask"));
    int64_t width = tn_dim(s, rows, 1), longest = 0;
    for (int64_t i = 0; i < tn_dim(s, rows, 0); i++) {
        int64_t id = seen->ids[seen->count++] = (int64_t)ids[i], length = length_of(id);
        for (int64_t k = 0; k < width; k++)
            assert_true(mask[i * width + k] == (k < length) && x[i * width + k] == (k < length ? id + 1 : 0));
        longest = length > longest ? length : longest;
        seen->padding += width - length;
        seen->cells += width;
    }
    assert_int_equal(width, longest);
}

/* Checks and notes up to `most` batches. */
static void read_on(visit *seen, tn_batcher *batcher, int most) {
    assert_ok();
    for (tn_list *batch; most-- > 0 && ((batch = tn_batcher_next(s, batcher)) || tn_error(s));) {
        if (batch)
            note_batch(seen, batch);
        else {
            assert_fails(batch, TN_ERR_IO, "sample 50: it is damaged");
            seen->ids[seen->count++] = FAILED;
        }
    }
}

static visit epoch_of(tn_batcher *batcher) {
    visit seen = {0};
    read_on(&seen, batcher, SAMPLES + 1);
    assert_int_equal(tn_batcher_restart(s, batcher), TN_OK);
    return seen;
}

static tn_batcher_options mixture(int flags) {
    return (tn_batcher_options){.batch_size = 4,
                                .seed = 5,
                                .keep_last = true,
                                .mask = "mask",
                                .shuffle = flags & 2,
                                .shuffle_buffer = flags & 2 ? 9 : 0,
                                .bucket_window = flags & 4 ? 22 : 0,
                                .prefetch = flags & 8 ? 2 : 0};
}

TEST(shards_together_hold_each_sample_once) {
    const int64_t counts[] = {1, 3, SAMPLES + 2};
    for (int flags = 0; flags < 16; flags++)
        for (size_t i = 0; i < (flags < 2 ? 3u : 2u); i++) {
            int visits[SAMPLES] = {0};
            tn_batcher_options options = mixture(flags);
            options.shard_count = counts[i];
            for (; options.shard < counts[i]; options.shard++) {
                visit seen = epoch_of(over(flags & 1, options));
                assert_in_range(seen.count, SAMPLES / counts[i], SAMPLES / counts[i] + 1);
                for (int64_t k = 0; k < seen.count; k++)
                    visits[seen.ids[k]]++;
            }
            for (int64_t k = 0; k < SAMPLES; k++)
                assert_int_equal(visits[k], 1);
        }
}

TEST(two_epochs_on_two_shards_are_four_different_orders) {
    for (int source = 0; source < 2; source++) {
        visit seen[4];
        for (int64_t shard = 0; shard < 2; shard++) {
            tn_batcher *batcher =
                over(source, (tn_batcher_options){.shuffle = true, .shard = shard, .shard_count = 2});
            seen[2 * shard] = epoch_of(batcher);
            seen[2 * shard + 1] = epoch_of(batcher);
        }
        /* By their places in the shards, which would be equal if the shards shared a stream. */
        for (int a = 0; a < 4; a++)
            for (int b = 0; b < a; b++) {
                int alike = 0;
                for (int k = 0; k < 48; k++)
                    alike += seen[a].ids[k] / 2 == seen[b].ids[k] / 2;
                assert_in_range(alike, 0, 8);
            }
    }
}

TEST(a_resumed_epoch_equals_an_uninterrupted_one) {
    for (int flags = 0; flags < 16; flags++)
        for (int stop = 0; stop < 17; stop += 4) {
            tn_batcher_options options = mixture(flags);
            options.shard_count = 2;
            tn_batcher *first = flags & 1 ? over_source(options, 50) : over_columns(options);
            epoch_of(first);
            visit whole = {0};
            read_on(&whole, first, stop);
            visit resumed = whole;
            options.start = tn_batcher_tell(first);
            tn_batcher *second = flags & 1 ? over_source(options, 50) : over_columns(options);
            read_on(&whole, first, SAMPLES);
            read_on(&resumed, second, SAMPLES);
            assert_memory_equal(&whole, &resumed, sizeof whole);
            assert_int_equal(tn_batcher_restart(s, first) + tn_batcher_restart(s, second), TN_OK);
            whole = epoch_of(first), resumed = epoch_of(second);
            assert_memory_equal(&whole, &resumed, sizeof whole);
        }
}

TEST(buckets_cut_the_padding_and_drop_no_length_by_choice) {
    for (int source = 0; source < 2; source++) {
        visit plain = epoch_of(over(source, (tn_batcher_options){.batch_size = 5}));
        visit sorted =
            epoch_of(over(source, (tn_batcher_options){.batch_size = 5, .bucket_window = INT64_MAX}));
        assert_true(plain.padding * 3 > plain.cells && sorted.padding * 20 < sorted.cells);
        assert_int_equal(sorted.count, 100);
        for (int k = 0; k < 100; k++)
            assert_true(sorted.ids[k] < 100 &&
                        (!k || length_of(sorted.ids[k - 1]) <= length_of(sorted.ids[k])));

        visit mixed = epoch_of(
            over(source, (tn_batcher_options){.batch_size = 5, .shuffle = true, .bucket_window = INT64_MAX}));
        int descents = 0;
        for (int k = 5; k < 100; k += 5)
            descents += length_of(mixed.ids[k]) < length_of(mixed.ids[k - 1]);
        assert_true(descents > 3 && mixed.padding * 20 < mixed.cells);
    }
}

TEST(a_shuffle_buffer_reads_only_so_far_ahead) {
    visit seen = epoch_of(over_source(mixture(2), 0));
    assert_int_equal(seen.count, SAMPLES);
    for (int64_t k = 0; k < SAMPLES; k++)
        assert_true(seen.ids[k] <= k + 9);
}

TEST(a_failed_sample_takes_its_slot_in_a_shuffled_source) {
    for (int prefetch = 0; prefetch <= 8; prefetch += 8) {
        visit sound = epoch_of(over_source(mixture(2 | prefetch), 0)), expected = {0};
        for (int64_t first = 0; first < SAMPLES; first += 4) {
            int64_t start = expected.count;
            bool spoilt = false;
            for (int64_t k = first; k < first + 4 && k < SAMPLES; k++)
                spoilt |= (expected.ids[expected.count++] = sound.ids[k]) == 50;
            if (spoilt) expected.ids[start] = FAILED, expected.count = start + 1;
        }
        visit seen = epoch_of(over_source(mixture(2 | prefetch), 50));
        assert_int_equal(seen.count, expected.count);
        assert_memory_equal(seen.ids, expected.ids, (size_t)seen.count * sizeof *seen.ids);
    }
}

TEST(a_failed_sample_is_the_shortest_of_its_bucket_window) {
    visit sound = epoch_of(over_source(mixture(4), 0)), seen = epoch_of(over_source(mixture(4), 50));
    assert_int_equal(seen.count, SAMPLES - 4 + 1);
    assert_memory_equal(seen.ids, sound.ids, 40 * sizeof *seen.ids);
    assert_int_equal(seen.ids[40], FAILED);
    assert_memory_equal(seen.ids + 57, sound.ids + 60, (SAMPLES - 60) * sizeof *seen.ids);
}

TEST(a_failure_in_a_dropped_bucket_is_reported) {
    tn_batcher *batcher =
        over_source((tn_batcher_options){.batch_size = 50, .bucket_window = INT64_MAX}, 101);
    for (int i = 0; i < 2; i++)
        assert_non_null(tn_batcher_next(s, batcher));
    assert_fails(tn_batcher_next(s, batcher), TN_ERR_IO, "sample 101: it is damaged");
    assert_null(tn_batcher_next(s, batcher));
}

static tn_list *always_fail(tn_scope *inner, void *status) {
    tn_fail(inner, *(tn_status *)status, "it is gone");
    return NULL;
}

TEST(endless_failure_and_a_lack_of_memory_do_not_wait_for_their_window) {
    tn_status status = TN_ERR_MEMORY;
    tn_batcher *batcher =
        tn_batcher_from_source(s, TN_OPTIONS(tn_source, .next = always_fail, .context = &status),
                               TN_OPTIONS(tn_batcher_options, .bucket_window = INT64_MAX));
    assert_fails(tn_batcher_next(s, batcher), TN_ERR_MEMORY, "sample 0: it is gone");
    status = TN_ERR_IO;
    assert_fails(tn_batcher_next(s, batcher), TN_ERR_IO, "sample 65536: it is gone");
}

TEST(padding_takes_its_values_by_name_and_the_mask_its_dtype) {
    tn_batcher_options options = {.batch_size = 2,
                                  .shard_count = 33,
                                  .mask = "real",
                                  .mask_dtype = TN_I32,
                                  .pad_values = TN_LIST(s, {"x", tn_int(s, -100)})};
    tn_list *batch = tn_batcher_next(s, over_source(options, 0));
    assert_tensor(tn_list_get(s, batch, "x"), TN_I64, TN_SHAPE(2, 2), VALUES(1, -100, 34, 34));
    assert_tensor(tn_list_get(s, batch, "real"), TN_I32, TN_SHAPE(2, 2), VALUES(1, 0, 1, 1));
    assert_fails(over_columns((tn_batcher_options){.pad_values = options.pad_values}), TN_ERR_ARGUMENT,
                 "need a mask");
    options.pad_values = TN_LIST(s, {"x", tn_float(s, 0.5)});
    assert_fails(tn_batcher_next(s, over_source(options, 0)), TN_ERR_DTYPE,
                 "'x' is i64, which cannot hold its pad value 0.5");
    options.pad_values = TN_LIST(s, {"x", tn_uint(s, UINT64_MAX)});
    assert_fails(tn_batcher_next(s, over_source(options, 0)), TN_ERR_DTYPE, "cannot hold");
    options.pad_values = TN_LIST(s, {"y", tn_int(s, 1)});
    assert_fails(tn_batcher_next(s, over_source(options, 0)), TN_ERR_INDEX, "pad_values has 'y'");
    assert_fails(tn_batcher_next(s, over_source((tn_batcher_options){0}, 0)), TN_ERR_SHAPE, "sample 1");
}

static tn_list *draw(tn_scope *inner, void *refuse, tn_list *batch, tn_generator *random) {
    if (refuse && tn_item_int(inner, tn_list_get(inner, batch, "id")) == 1)
        tn_fail(inner, TN_ERR_FORMAT, "no ones");
    return TN_LIST(inner, {"noise", tn_random_integer(inner, random, TN_I64, TN_SCALAR, 0, INT64_MAX)});
}

static int64_t next_noise(tn_batcher *batcher) {
    return tn_item_int(s, tn_list_get(s, tn_batcher_next(s, batcher), "noise"));
}

TEST(a_transform_has_its_own_random_numbers_for_each_batch_epoch_and_shard) {
    int64_t noise[8];
    tn_batcher_options options = {.batch_size = 1, .transform = draw, .shard_count = 2, .prefetch = 1};
    for (int i = 0; i < 8; options.shard++) {
        tn_batcher *batcher = over_columns(options);
        for (int epoch = 0; epoch < 2; epoch++, tn_batcher_restart(s, batcher)) {
            noise[i++] = next_noise(batcher);
            noise[i++] = next_noise(batcher);
        }
    }
    for (int a = 0; a < 8; a++)
        for (int b = 0; b < a; b++)
            assert_int_not_equal(noise[a], noise[b]);
    options.shard = 1;
    options.start = (tn_batcher_position){1, 1};
    assert_int_equal(next_noise(over_columns(options)), noise[7]);

    tn_batcher *batcher = over_columns(
        (tn_batcher_options){.batch_size = 1, .transform = draw, .context = noise, .start = {0, 1}});
    assert_fails(tn_batcher_next(s, batcher), TN_ERR_FORMAT, "the transform of batch 1: no ones");
    assert_non_null(tn_batcher_next(s, batcher));
}

TEST(bad_options_are_refused_and_a_start_past_the_end_is_the_end) {
    assert_fails(over_columns((tn_batcher_options){.shard = 2, .shard_count = 2}), TN_ERR_ARGUMENT,
                 "no shard 2");
    assert_fails(over_columns((tn_batcher_options){.start = {0, -1}}), TN_ERR_ARGUMENT,
                 "start.batch is negative");
    assert_fails(over_columns((tn_batcher_options){.start = {INT64_MAX, 0}}), TN_ERR_LIMIT, "start must be");
    assert_fails(over_columns((tn_batcher_options){.prefetch = 1025}), TN_ERR_LIMIT, "the most is 1024");
    assert_fails(over_columns((tn_batcher_options){.bucket_window = 9}), TN_ERR_ARGUMENT, "need a mask");
    assert_fails(over_columns((tn_batcher_options){.mask = "id"}), TN_ERR_SHAPE, "[samples, length]");
    assert_fails(over_columns((tn_batcher_options){.mask = "absent"}), TN_ERR_INDEX, "absent");
    assert_fails(over_source((tn_batcher_options){.shuffle_buffer = 2}, 0), TN_ERR_ARGUMENT, "needs shuffle");
    for (int source = 0; source < 2; source++) {
        assert_int_equal(epoch_of(over(source, (tn_batcher_options){.start = {0, INT64_MAX / 2}})).count, 0);
        tn_batcher_options huge = {.keep_last = true, .shard = 7, .shard_count = INT64_MAX};
        assert_int_equal(epoch_of(over(source, huge)).ids[0], 7);
    }
}

RUN_TESTS(CASE(shards_together_hold_each_sample_once),
          CASE(two_epochs_on_two_shards_are_four_different_orders),
          CASE(a_resumed_epoch_equals_an_uninterrupted_one),
          CASE(buckets_cut_the_padding_and_drop_no_length_by_choice),
          CASE(a_shuffle_buffer_reads_only_so_far_ahead),
          CASE(a_failed_sample_takes_its_slot_in_a_shuffled_source),
          CASE(a_failed_sample_is_the_shortest_of_its_bucket_window),
          CASE(a_failure_in_a_dropped_bucket_is_reported),
          CASE(endless_failure_and_a_lack_of_memory_do_not_wait_for_their_window),
          CASE(padding_takes_its_values_by_name_and_the_mask_its_dtype),
          CASE(a_transform_has_its_own_random_numbers_for_each_batch_epoch_and_shard),
          CASE(bad_options_are_refused_and_a_start_past_the_end_is_the_end))
