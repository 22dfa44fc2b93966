/* A batcher that is cancelled, wherever that strikes, goes on as if it had not been. */
#include "support/testing.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { SAMPLES = 13, BAD = 5, FAILED = -1 };

static tn_scope *victim;
static atomic_long countdown; /* of the allocations and callbacks before the cancellation */

static void step(void) {
    if (atomic_fetch_sub(&countdown, 1) == 0) tn_scope_cancel(victim);
}

static void *allocate(void *context, size_t bytes) {
    (void)context;
    step();
    return malloc(bytes);
}

static void release(void *context, void *memory, size_t bytes) {
    (void)context, (void)bytes;
    free(memory);
}

static tn_list *next_sample(tn_scope *inner, void *position) {
    step();
    int64_t i = (*(int64_t *)position)++;
    if (i == BAD) tn_fail(inner, TN_ERR_IO, "it is damaged");
    if (i >= SAMPLES) return NULL;
    return TN_LIST(inner, {"label", tn_zeros(inner, TN_U8, TN_SHAPE(2))},
                   {"x", tn_full(inner, TN_I64, TN_SHAPE(1 + i % 3), tn_int(inner, i + 1))});
}

static tn_list *add_noise(tn_scope *inner, void *context, tn_list *batch, tn_generator *random) {
    (void)context;
    tn_tensor *noise = tn_random_integer(inner, random, TN_I64, TN_SCALAR, 0, 1000);
    return TN_LIST(inner, {"x", tn_add(inner, tn_list_get(inner, batch, "x"), noise)});
}

typedef struct {
    int64_t sums[SAMPLES], batches;
} epoch;

/* Returns whether the cancellation struck. */
static bool read_epoch(int flags, long cancel_at, epoch *seen) {
    countdown = -1;
    victim = tn_scope_new(TN_OPTIONS(tn_scope_options, .allocator = {allocate, release, NULL}));
    int64_t position = 0;
    const tn_batcher_options *options = TN_OPTIONS(
        tn_batcher_options, .batch_size = 4, .keep_last = true, .mask = flags & 1 ? "mask" : "x",
        .shuffle = flags & 2, .bucket_window = flags & 4 ? 8 : 0, .transform = flags & 8 ? add_noise : NULL,
        .prefetch = flags & 16 ? 1 : 0, .start = {0, flags % 3 == 0});
    tn_tensor *x = tn_reshape(s, tn_arange(s, TN_I64, 1, 1 + SAMPLES, 1), TN_SHAPE(SAMPLES, 1));
    tn_batcher *batcher =
        flags & 1 ? tn_batcher_from_source(
                        victim, TN_OPTIONS(tn_source, .next = next_sample, .context = &position), options)
                  : tn_batcher_from_list(victim, TN_LIST(s, {"x", x}), options);
    countdown = cancel_at;
    *seen = (epoch){0};
    for (tn_list *batch; (batch = tn_batcher_next(victim, batcher)) || tn_error(victim);) {
        if (tn_error(victim) == TN_ERR_CANCELLED) {
            tn_scope_resume(victim);
            continue;
        }
        assert_int_equal(tn_error(victim), batch ? TN_OK : TN_ERR_IO);
        tn_error_clear(victim);
        seen->sums[seen->batches++] =
            batch ? tn_item_int(s, tn_sum(s, tn_list_get(s, batch, "x"), TN_ALL_AXES, TN_DROP_AXES)) : FAILED;
    }
    assert_int_equal(tn_batcher_tell(batcher).batch, options->start.batch + seen->batches);
    tn_scope_free(victim);
    return countdown < 0;
}

TEST(no_sample_is_lost_or_repeated) {
    for (int flags = 0; flags < 32; flags++) {
        tn_mark mark = tn_scope_mark(s);
        epoch expected, seen;
        read_epoch(flags, -1, &expected);
        long strikes = 0, stride = flags < 2 ? 1 : flags < 16 ? 3 : 37;
        for (; read_epoch(flags, strikes * stride, &seen); strikes++) {
            assert_memory_equal(&seen, &expected, sizeof seen);
            tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        }
        assert_true(strikes > 0);
    }
}

static tn_list *endless(tn_scope *inner, void *calls) {
    if (atomic_fetch_add((atomic_long *)calls, 1) == 100) tn_scope_cancel(s);
    return TN_LIST(inner, {"x", tn_int(inner, 1)});
}

TEST(a_batch_that_would_never_end_is_stopped) {
    for (int prefetch = 0; prefetch < 2; prefetch++) {
        atomic_long calls = 0;
        tn_batcher *batcher = tn_batcher_from_source(
            s, TN_OPTIONS(tn_source, .next = endless, .context = &calls),
            TN_OPTIONS(tn_batcher_options, .shard_count = INT64_MAX, .prefetch = prefetch));
        assert_fails(tn_batcher_next(s, batcher), TN_ERR_CANCELLED, "cancelled");
        tn_scope_resume(s);
        tn_batcher_close(batcher);
    }
}

RUN_TESTS(CASE(no_sample_is_lost_or_repeated), CASE(a_batch_that_would_never_end_is_stopped))
