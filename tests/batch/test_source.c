/* Batchers over a source. */
#include "support/testing.h"

/*
 * A source that follows a script, with a letter for each sample: '.' is sound, 'F' fails, 'D', 'S' and 'N'
 * have another dtype, shape or name, 'E' is empty, 'C' closes the batcher and 'R' asks it for a batch.
 */
typedef struct {
    const char *script;
    tn_batcher *batcher;
    int32_t buffer[2]; /* reused for every sample */
    int position, calls, releases;
    bool cannot_restart;
} actor;

static tn_list *act(tn_scope *inner, void *context) {
    actor *a = context;
    assert_true(inner != s && tn_error(inner) == TN_OK && a->releases == 0);
    a->calls++;
    char step = a->script[a->position];
    if (!step) return NULL;
    int index = a->position++;
    a->buffer[0] = index;
    a->buffer[1] = 10 * index;
    if (step == 'F') tn_fail(inner, TN_ERR_IO, "cannot read %d", index);
    if (step == 'E') return tn_list_new(inner);
    if (step == 'C') tn_batcher_close(a->batcher);
    if (step == 'R') tn_batcher_next(inner, a->batcher);
    assert_int_equal(a->releases, 0);
    tn_tensor *x = tn_borrow(inner, step == 'D' ? TN_U32 : TN_I32, step == 'S' ? TN_SHAPE(1, 2) : TN_SHAPE(2),
                             a->buffer, sizeof a->buffer);
    return TN_LIST(inner, {step == 'N' ? "z" : "x", x}, {"y", tn_int(inner, index)});
}

static void rewind_actor(tn_scope *inner, void *context) {
    actor *a = context;
    if (a->cannot_restart) tn_fail(inner, TN_ERR_IO, "cannot seek");
    a->position = 0;
}

static void release_actor(void *context) {
    ((actor *)context)->releases++;
}

#define SOURCE(a) \
    TN_OPTIONS(tn_source, .next = act, .restart = rewind_actor, .release = release_actor, .context = a)

static actor *actor_for(const char *script) {
    actor *a = test_memory(1, sizeof *a);
    a->script = script;
    return a;
}

/* Freed by the test's scope after the actor is, so a test ends by closing it. */
static tn_batcher *batcher_for(actor *a, int64_t batch_size, bool keep_last) {
    return a->batcher = tn_batcher_from_source(
               s, SOURCE(a),
               TN_OPTIONS(tn_batcher_options, .batch_size = batch_size, .keep_last = keep_last));
}

static void assert_next_holds(tn_batcher *batcher, numbers samples) {
    tn_list *batch = tn_batcher_next(s, batcher);
    int64_t count = (int64_t)samples.count;
    number *x = test_memory(2 * samples.count, sizeof *x);
    for (size_t i = 0; i < samples.count; i++) {
        x[2 * i] = samples.values[i];
        x[2 * i + 1] = 10 * samples.values[i];
    }
    assert_tensor(tn_list_get(s, batch, "x"), TN_I32, TN_SHAPE(count, 2), ((numbers){x, 2 * samples.count}));
    assert_tensor(tn_list_get(s, batch, "y"), TN_I64, TN_SHAPE(count), samples);
}

static void assert_ended(tn_batcher *batcher) {
    assert_null(tn_batcher_next(s, batcher));
    assert_ok();
}

TEST(samples_are_stacked_though_their_buffer_is_reused) {
    actor *a = actor_for(".....");
    tn_batcher *batcher = batcher_for(a, 2, true);
    assert_int_equal(a->calls, 0);
    assert_next_holds(batcher, VALUES(0, 1));
    assert_int_equal(a->calls, 2);
    assert_next_holds(batcher, VALUES(2, 3));
    assert_next_holds(batcher, VALUES(4));
    assert_ended(batcher);
    tn_batcher_close(batcher);
}

TEST(the_end_stays_the_end_until_a_restart) {
    actor *a = actor_for("...");
    tn_batcher *batcher = batcher_for(a, 2, false);
    assert_next_holds(batcher, VALUES(0, 1));
    assert_ended(batcher);
    a->script = "......";
    assert_ended(batcher);
    assert_int_equal(a->calls, 4);
    assert_int_equal(tn_batcher_restart(s, batcher), TN_OK);
    assert_next_holds(batcher, VALUES(0, 1));
    tn_batcher_close(batcher);
}

TEST(no_batch_is_empty_and_a_huge_batch_size_costs_nothing) {
    tn_batcher *none = batcher_for(actor_for(""), 2, true),
               *few = batcher_for(actor_for(".."), INT64_MAX, true);
    assert_ended(none);
    assert_next_holds(few, VALUES(0, 1));
    assert_ended(few);
    tn_batcher_close(none);
    tn_batcher_close(few);
}

TEST(a_bad_sample_takes_its_slot_and_fails_its_batch_with_the_first_error) {
    const struct {
        const char *script, *words;
        tn_status status;
    } rows[] = {
        {"...F.F...", "batcher_next: sample 3: cannot read 3", TN_ERR_IO},
        {".....F...", "batcher_next: sample 5: cannot read 5", TN_ERR_IO},
        {"....DF...", "sample 4: entry 'x': expected i32[2], got u32[2]", TN_ERR_DTYPE},
        {"....S....", "sample 4: entry 'x': expected i32[2], got i32[1, 2]", TN_ERR_SHAPE},
        {"....N....", "sample 4: entry 0: expected the name 'x', got 'z'", TN_ERR_INDEX},
        {"...EEE...", "sample 3: it has no entries", TN_ERR_ARGUMENT},
        {"....R....", "sample 4: batcher_next: the batcher is being used from inside", TN_ERR_ARGUMENT},
    };
    for (size_t i = 0; i < LENGTH(rows); i++) {
        tn_batcher *batcher = batcher_for(actor_for(rows[i].script), 3, false);
        assert_next_holds(batcher, VALUES(0, 1, 2));
        assert_null(tn_batcher_next(s, batcher));
        assert_fails(tn_batcher_next(s, batcher), rows[i].status, rows[i].words);
        assert_next_holds(batcher, VALUES(6, 7, 8));
        assert_ended(batcher);
        tn_batcher_close(batcher);
    }
}

TEST(an_error_in_a_dropped_last_batch_is_reported) {
    tn_batcher *batcher = batcher_for(actor_for(".F"), 3, false);
    for (int epoch = 0; epoch < 2; epoch++) {
        assert_fails(tn_batcher_next(s, batcher), TN_ERR_IO, "sample 1: cannot read 1");
        assert_ended(batcher);
        tn_batcher_restart(s, batcher);
    }
    tn_batcher_close(batcher);
}

TEST(a_source_that_fails_to_restart_has_ended) {
    actor *a = actor_for("....");
    a->cannot_restart = true;
    tn_batcher *batcher = batcher_for(a, 2, false);
    assert_fails(tn_batcher_restart(s, batcher), TN_ERR_IO, "batcher_restart: cannot seek");
    assert_ended(batcher);
    tn_batcher_close(batcher);
}

TEST(closing_releases_the_source_once_even_in_a_failed_scope) {
    actor *a = actor_for("....");
    tn_mark mark = tn_scope_mark(s);
    tn_batcher *batcher = batcher_for(a, 2, false);
    tn_fail(s, TN_ERR_IO, "elsewhere");
    tn_batcher_close(batcher);
    assert_int_equal(a->releases, 1);
    tn_batcher_close(batcher);
    tn_error_clear(s);
    assert_fails(tn_batcher_next(s, batcher), TN_ERR_ARGUMENT, "closed");
    assert_fails(tn_batcher_restart(s, batcher), TN_ERR_ARGUMENT, "closed");
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    assert_true(a->calls == 0 && a->releases == 1);
}

TEST(a_source_may_close_its_own_batcher) {
    actor *a = actor_for(".C..");
    assert_fails(tn_batcher_next(s, batcher_for(a, 4, true)), TN_ERR_ARGUMENT, "closed in mid-batch");
    assert_true(a->calls == 2 && a->releases == 1);
}

TEST(a_batcher_that_cannot_be_made_still_releases_its_source) {
    actor *a = actor_for("");
    assert_fails(batcher_for(a, -1, false), TN_ERR_ARGUMENT, "negative");
    assert_fails(tn_batcher_from_source(s, SOURCE(a), TN_OPTIONS(tn_batcher_options, .shard = 1)),
                 TN_ERR_ARGUMENT, "no shard 1");
    assert_fails(
        tn_batcher_from_source(s, TN_OPTIONS(tn_source, .release = release_actor, .context = a), NULL),
        TN_ERR_ARGUMENT, "next function is NULL");
    assert_null(tn_batcher_from_source(NULL, SOURCE(a), NULL));
    assert_int_equal(a->releases, 4);
    assert_fails(tn_batcher_from_source(s, NULL, NULL), TN_ERR_ARGUMENT, "source is NULL");
}

static tn_list *endless(tn_scope *inner, void *context) {
    (void)context;
    return TN_LIST(inner, {NULL, tn_ones(inner, TN_F32, TN_SHAPE(100))});
}

TEST(an_endless_source_runs_in_constant_memory) {
    tn_batcher *batcher = tn_batcher_from_source(s, TN_OPTIONS(tn_source, .next = endless), NULL);
    assert_fails(tn_batcher_restart(s, batcher), TN_ERR_UNSUPPORTED, "no restart");
    tn_mark mark = tn_scope_mark(s);
    size_t bytes = 0;
    for (int i = 0; i < 100; i++) {
        assert_int_equal(tn_count(tn_list_at(s, tn_batcher_next(s, batcher), 0)), 1600);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        if (i == 0) bytes = tn_scope_bytes(s);
    }
    assert_int_equal(tn_scope_bytes(s), bytes);
}

static tn_list *endless_failures(tn_scope *inner, void *calls) {
    ++*(int64_t *)calls;
    tn_fail(inner, TN_ERR_IO, "unplugged");
    return NULL;
}

TEST(a_huge_batch_of_an_endless_source_ends_after_a_failure) {
    const tn_batcher_options *huge = TN_OPTIONS(tn_batcher_options, .batch_size = INT64_MAX);
    int64_t calls = 0;
    const tn_source *broken = TN_OPTIONS(tn_source, .next = endless_failures, .context = &calls);
    assert_fails(tn_batcher_next(s, tn_batcher_from_source(s, broken, huge)), TN_ERR_IO,
                 "sample 0: unplugged");
    assert_int_equal(calls, 1 + (1 << 20));

    tn_scope *tight = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 1 << 16));
    tn_batcher_next(tight, tn_batcher_from_source(tight, TN_OPTIONS(tn_source, .next = endless), huge));
    assert_int_equal(tn_error(tight), TN_ERR_MEMORY);
    tn_scope_free(tight);
}

static tn_list *one_large_sample(tn_scope *inner, void *position) {
    int64_t index = (*(int64_t *)position)++;
    return TN_LIST(inner,
                   {"x", tn_full(inner, TN_I64, TN_SHAPE(index == 3 ? 20000 : 1), tn_int(inner, index))});
}

TEST(resuming_without_enough_memory_fails_rather_than_go_on_from_elsewhere) {
    int64_t position = 0;
    tn_scope *tight = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 1 << 16));
    const tn_source *source = TN_OPTIONS(tn_source, .next = one_large_sample, .context = &position);
    const tn_batcher_options *options = TN_OPTIONS(tn_batcher_options, .batch_size = 2, .pad = true,
                                                   .shuffle = true, .shuffle_buffer = 4, .start = {0, 12});
    assert_null(tn_batcher_next(tight, tn_batcher_from_source(tight, source, options)));
    assert_int_equal(tn_error(tight), TN_ERR_MEMORY);
    tn_scope_free(tight);
}

TEST(running_out_of_memory_at_any_point_releases_the_source_once) {
    tn_status status = TN_ERR_MEMORY;
    for (size_t cap = 64; status; cap += 64) {
        actor a = {.script = "...."};
        tn_scope *tight = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = cap));
        tn_list *batch =
            tn_batcher_next(tight, tn_batcher_from_source(tight, SOURCE(&a),
                                                          TN_OPTIONS(tn_batcher_options, .batch_size = 3)));
        status = tn_error(tight);
        assert_true(batch ? status == TN_OK : status == TN_ERR_MEMORY);
        assert_true(a.calls == 0 || a.calls == 3);
        tn_scope_free(tight);
        assert_int_equal(a.releases, 1);
    }
}

RUN_TESTS(CASE(samples_are_stacked_though_their_buffer_is_reused),
          CASE(the_end_stays_the_end_until_a_restart),
          CASE(no_batch_is_empty_and_a_huge_batch_size_costs_nothing),
          CASE(a_bad_sample_takes_its_slot_and_fails_its_batch_with_the_first_error),
          CASE(an_error_in_a_dropped_last_batch_is_reported), CASE(a_source_that_fails_to_restart_has_ended),
          CASE(closing_releases_the_source_once_even_in_a_failed_scope),
          CASE(a_source_may_close_its_own_batcher),
          CASE(a_batcher_that_cannot_be_made_still_releases_its_source),
          CASE(an_endless_source_runs_in_constant_memory),
          CASE(a_huge_batch_of_an_endless_source_ends_after_a_failure),
          CASE(resuming_without_enough_memory_fails_rather_than_go_on_from_elsewhere),
          CASE(running_out_of_memory_at_any_point_releases_the_source_once))
