/* Batches from a source's callbacks. Samples pass a shard's filter, a shuffle buffer and a bucket window. */
#include "base/arithmetic.h"
#include "base/scope.h"
#include "batch/feed.h"

#include <inttypes.h>
#include <string.h>
#include <tenon/tenon.h>

/* The slots that a failed batch still fills. Without a bound, a huge batch of an endless source hangs. */
enum { MOST_SLOTS_AFTER_FAILURE = 1 << 20 };

/* Failures in a row that wait for their batch. More would let a source that only fails fill a huge window. */
enum { MOST_FAILURES_HELD = 1 << 16 };

/* The samples at the start of an epoch that may be read early, to find out which entry's length varies. */
enum { MOST_LOOK_AHEAD = 256 };

typedef struct {
    feed feed;
    tn_batcher_options options; /* `start` is the epoch, and the batches still to be passed over */
    tn_source source;
    tn_scope *private_scope;
    tn_mark empty;     /* of that scope */
    int64_t position;  /* the samples of this epoch so far, failed ones and other shards' included */
    int64_t failures;  /* since the last sample that did not fail */
    int64_t own_count; /* of those, this shard's */
    int64_t batch_start,
        owed; /* in the order as read: the samples before this batch, and a failed one's slots to pass */
    bool ended;
    length_survey survey;
    bool has_masked;      /* a mask has been made, and another entry's would have differed */
    sample_buffer ahead;  /* read for the survey */
    tn_generator *random; /* this epoch's, once it is needed */
    sample_buffer buffer; /* for shuffling */
    sample_buffer window; /* for the next batches */
    bool arranged;        /* the window has been filled, and is to be taken from its end */
    tn_list *outline;     /* the first batch without its samples, if there is `keep_last` */
    char mask[];          /* the text of that option */
} source_feed;

static void forget_epoch(source_feed *self) {
    sample_buffer_clear(&self->buffer);
    sample_buffer_clear(&self->window);
    tn_release(self->random);
    self->random = NULL;
    self->arranged = false;
    sample_buffer_clear(&self->ahead);
    survey_clear(&self->survey);
    self->has_masked = false;
    self->position = self->failures = self->own_count = self->batch_start = self->owed = 0;
}

static void source_destroy(void *object) {
    source_feed *self = object;
    forget_epoch(self);
    if (self->source.release) self->source.release(self->source.context);
    tn_release(self->options.pad_values);
    tn_release(self->outline);
    tn_scope_free(self->private_scope);
}

static void pass_on_error(tn_scope *s, const tn_scope *inner) {
    if (tn_error(inner)) tn_fail(s, tn_error(inner), "%s", tn_error_message(inner));
}

static void end_callback(source_feed *self) {
    tn_error_clear(self->private_scope);
    tn_scope_tidy(self->private_scope, self->empty, TN_KEEP_NOTHING);
}

static tn_list *copy_of(tn_scope *s, tn_list *entries) {
    tn_list *copy = tn_list_new(s);
    for (size_t i = 0; i < tn_list_count(entries); i++)
        tn_list_append(s, copy, tn_list_name(entries, i), tn_copy(s, tn_list_at(s, entries, i)));
    return scope_ok(s) ? copy : NULL;
}

static bool needs_lengths(const source_feed *self) {
    return self->options.mask || self->options.bucket_window;
}

/* Fails the sample if it shows that the masks so far were another entry's. */
static void survey_sample(source_feed *self, tn_list *entries) {
    size_t before = self->survey.entry;
    survey_add(self->private_scope, &self->survey, entries);
    if (self->has_masked && self->survey.entry != before)
        tn_fail(self->private_scope, TN_ERR_SHAPE,
                "entry %zu varies in length only now, and the masks so far were of entry %zu; put first the "
                "entry that the mask is for, or give the other one size",
                self->survey.entry, before);
}

/* A copy of what the source just gave, or of its failure. A lack of memory cannot wait, and fails `s`. */
static numbered_sample sample_from(tn_scope *s, source_feed *self, tn_list *entries) {
    tn_scope *inner = self->private_scope;
    numbered_sample sample = {.number = self->position};
    if (!scope_ok(s)) return sample;
    if (tn_list_count(entries) == 0) tn_fail(inner, TN_ERR_ARGUMENT, "it has no entries");
    if (scope_ok(inner) && needs_lengths(self)) survey_sample(self, entries);
    self->failures = scope_ok(inner) ? 0 : self->failures + 1;
    if (scope_ok(inner))
        sample.entries = copy_of(s, entries);
    else if (tn_error(inner) != TN_ERR_MEMORY && self->failures <= MOST_FAILURES_HELD)
        sample.failure = sample_failure_of(s, inner);
    else
        pass_on_error(s, inner);
    scope_add_context(s, "sample %" PRId64, sample.number);
    return sample;
}

/* Polls, in a scope that has failed too. */
static bool must_stop(tn_scope *s) {
    bool is_stopping = scope_should_stop(s);
    if (is_stopping) scope_stop(s);
    return is_stopping;
}

/* One of these gives a sample only once it has committed the step that `fill` is in. */
typedef bool sample_reader(tn_scope *s, source_feed *self, numbered_sample *sample);

/* Reads this shard's next sample, unless the source has ended. Once `s` has failed, it is only counted. */
static bool read_source(tn_scope *s, source_feed *self, numbered_sample *sample) {
    while (!self->ended && !self->feed.closed && !must_stop(s)) {
        tn_list *entries = self->source.next(self->private_scope, self->source.context);
        if (is_cancelled(self->private_scope)) {
            pass_on_error(s, self->private_scope);
            end_callback(self);
            return false;
        }
        self->ended = !entries && scope_ok(self->private_scope);
        bool wanted = !self->ended && self->position % self->options.shard_count == self->options.shard;
        if (wanted) {
            s->committed |= scope_ok(s);
            *sample = sample_from(s, self, entries);
            self->own_count++;
        }
        end_callback(self);
        self->position++;
        if (wanted) return true;
    }
    if (self->feed.closed) tn_fail(s, TN_ERR_ARGUMENT, "the batcher was closed in mid-batch");
    return false;
}

/* Returns whether `target` has `count` samples. If `s` fails, another call can go on. */
static bool fill(tn_scope *s, source_feed *self, sample_buffer *target, int64_t count, sample_reader *read) {
    bool has_more = true;
    for (scope_call step;
         has_more && (int64_t)target->count < count && scope_enter(&step, s, "batcher_next");) {
        numbered_sample sample = {0};
        has_more = read(s, self, &sample);
        if (has_more) sample_buffer_put(s, target, sample);
        scope_finish(&step);
    }
    return (int64_t)target->count >= count;
}

static bool pull(tn_scope *s, source_feed *self, numbered_sample *sample) {
    sample_buffer *ahead = &self->ahead;
    bool is_early = needs_lengths(self) && self->own_count < MOST_LOOK_AHEAD;
    if (!is_early && !ahead->count) return read_source(s, self, sample);
    bool has_more = fill(s, self, ahead, 1, read_source);
    while (has_more && self->survey.is_open && self->own_count < MOST_LOOK_AHEAD)
        has_more = fill(s, self, ahead, (int64_t)ahead->count + 1, read_source);
    if (!ahead->count || !scope_commit(s)) return false;
    *sample = ahead->samples[0];
    scope_share(s, sample->entries ? (void *)sample->entries : sample->failure);
    sample_buffer_drop(ahead, 0, 1);
    return true;
}

/* Copies, since a view would keep the samples' memory. */
static tn_list *without_samples(tn_scope *s, tn_list *batch) {
    tn_list *none = tn_list_new(s);
    for (size_t i = 0; i < tn_list_count(batch); i++)
        tn_list_append(s, none, tn_list_name(batch, i),
                       tn_slice(s, tn_detach(s, tn_list_at(s, batch, i)), 0, 0, 0, 1));
    return copy_of(s, none);
}

/* Makes a batch of the window's last `count` samples, which stay there if that is cancelled. */
static numbered_batch stack(tn_scope *s, source_feed *self, const collation *samples, size_t count) {
    numbered_batch batch = {0};
    if (scope_ok(s) && feed_accepts(&self->options, (int64_t)count)) batch = collation_stack(s, samples);
    if (batch.entries && self->options.keep_last && !self->outline)
        self->outline = handle_retain(without_samples(s, batch.entries));
    if (is_cancelled(s)) return (numbered_batch){0};
    self->has_masked |=
        batch.entries && self->options.mask && (self->survey.has_varied || self->survey.is_open);
    sample_buffer_drop(&self->window, self->window.count - count, count);
    return batch;
}

/* The samples of this epoch that have reached a batch. */
static int64_t pulled(const source_feed *self) {
    return self->own_count - (int64_t)self->ahead.count;
}

/* Passes over the slots that a failed batch has yet to fill. */
static void pay_owed(tn_scope *s, source_feed *self) {
    tn_mark mark = tn_scope_mark(s);
    bool was_committed = s->committed;
    for (numbered_sample unused; self->owed > 0; self->owed--) {
        if (self->ahead.count)
            sample_buffer_drop(&self->ahead, 0, 1);
        else if (!read_source(s, self, &unused))
            break;
        s->committed = was_committed;
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        self->batch_start = pulled(self);
    }
}

static numbered_batch next_as_read(tn_scope *s, source_feed *self) {
    pay_owed(s, self);
    if (!scope_ok(s)) return (numbered_batch){0};
    collation samples = {.options = &self->options, .survey = &self->survey};
    int64_t size = self->options.batch_size;
    for (int64_t i = 0; scope_ok(s) && i < size && fill(s, self, &self->window, i + 1, pull); i++)
        collation_add(s, &samples, self->window.samples[i]);
    numbered_batch batch = stack(s, self, &samples, self->window.count);
    if (is_cancelled(s)) return batch;
    self->owed =
        scope_ok(s) ? 0 : smaller(size - (pulled(self) - self->batch_start), MOST_SLOTS_AFTER_FAILURE);
    self->batch_start = pulled(self);
    pay_owed(s, self);
    return batch;
}

static bool draw(tn_scope *s, source_feed *self, numbered_sample *sample) {
    fill(s, self, &self->buffer, self->options.shuffle_buffer, pull);
    if (!self->buffer.count || !scope_commit(s)) return false;
    tn_tensor *drawn = tn_random_integer(s, self->random, TN_I64, TN_SCALAR, 0, (int64_t)self->buffer.count);
    int64_t index = tn_item_int(s, drawn);
    if (scope_ok(s)) *sample = sample_buffer_take(s, &self->buffer, (size_t)index);
    return scope_ok(s);
}

/* 0 for a sample that has failed, or has no axis. */
static int64_t length_of(tn_scope *s, const source_feed *self, numbered_sample sample) {
    if (!sample.entries) return 0;
    tn_mark mark = tn_scope_mark(s);
    tn_signature *signature = tn_list_signature(s, sample.entries);
    const tn_signature_entry *entry = tn_signature_at(signature, survey_entry(&self->survey, signature));
    int64_t length = entry ? entry->shape.values[0] : 0;
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    return length;
}

/* The indices in the window, as they are to be visited. */
static tn_tensor *window_order(tn_scope *s, source_feed *self) {
    int64_t count = (int64_t)self->window.count;
    if (!self->options.bucket_window) return tn_arange(s, TN_I64, 0, count, 1);
    int64_t *lengths = scope_scratch(s, self->window.count, sizeof *lengths);
    for (int64_t i = 0; lengths && i < count; i++)
        lengths[i] = length_of(s, self, self->window.samples[i]);
    tn_tensor *vector = tn_borrow(s, TN_I64, TN_SHAPE(count), lengths, self->window.count * sizeof *lengths);
    return order_by_length(s, &self->options, vector, self->random);
}

static void arrange_window(tn_scope *s, source_feed *self) {
    scope_call step;
    if (!scope_enter(&step, s, "batcher_next")) return;
    scope_commit(s); /* a second try would draw other random numbers */
    tn_tensor *order = tn_contiguous(s, tn_to_device(s, window_order(s, self), TN_CPU));
    const int64_t *indices = tn_data(s, order, TN_I64);
    sample_buffer arranged = {0};
    for (int64_t i = tn_count(order); scope_ok(s) && i-- > 0;)
        sample_buffer_put(s, &arranged, self->window.samples[indices[i]]);
    self->arranged = scope_ok(s);
    sample_buffer_clear(self->arranged ? &self->window : &arranged);
    if (self->arranged) self->window = arranged;
    scope_finish(&step);
}

static numbered_batch next_rearranged(tn_scope *s, source_feed *self) {
    const tn_batcher_options *options = &self->options;
    if (!self->random)
        self->random = handle_retain(
            order_generator(s, options, (tn_batcher_position){options->start.epoch, WHOLE_EPOCH}));
    if (!self->arranged) {
        fill(s, self, &self->window, larger(options->bucket_window, options->batch_size),
             options->shuffle ? draw : pull);
        arrange_window(s, self);
    }
    if (!scope_ok(s)) return (numbered_batch){0};

    collation samples = {.options = options, .survey = &self->survey};
    size_t count = 0;
    for (; count < self->window.count && (int64_t)count < options->batch_size; count++)
        collation_add(s, &samples, self->window.samples[self->window.count - 1 - count]);
    numbered_batch batch = stack(s, self, &samples, count);
    self->arranged = self->window.count > 0;
    return batch;
}

static numbered_batch next_batch(tn_scope *s, source_feed *self) {
    return self->options.shuffle || self->options.bucket_window ? next_rearranged(s, self)
                                                                : next_as_read(s, self);
}

/*
 * Makes again the batches before the start, whose failures were reported the first time. A lack of memory may
 * be new, and would change all that follows, so it is reported.
 */
static void pass_over(tn_scope *s, source_feed *self) {
    tn_mark mark = tn_scope_mark(s);
    for (int64_t *left = &self->options.start.batch; *left > 0 && !self->feed.closed;) {
        bool at_end = !next_batch(s, self).entries && scope_ok(s);
        if (is_cancelled(s)) return;
        *left = at_end ? 0 : *left - 1;
        if (tn_error(s) == TN_ERR_MEMORY) return;
        tn_error_clear(s);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

static numbered_batch source_next(tn_scope *s, feed *base) {
    pass_over(s, (source_feed *)base);
    return scope_ok(s) ? next_batch(s, (source_feed *)base) : (numbered_batch){0};
}

static tn_list *source_empty(tn_scope *s, feed *base) {
    return copy_of(s, ((source_feed *)base)->outline);
}

static void source_restart(tn_scope *s, feed *base) {
    source_feed *self = (source_feed *)base;
    self->source.restart(self->private_scope, self->source.context);
    pass_on_error(s, self->private_scope);
    end_callback(self);
    if (is_cancelled(s)) return;
    forget_epoch(self);
    self->options.start = (tn_batcher_position){self->options.start.epoch + 1, 0};
    self->ended = !scope_ok(s); /* nobody knows where a source that failed to restart stands */
}

feed *feed_from_source(tn_scope *s, const tn_source *source, const tn_batcher_options *options) {
    if (!source->next) tn_fail(s, TN_ERR_ARGUMENT, "the source's next function is NULL");
    size_t mask_bytes = options->mask ? strlen(options->mask) + 1 : 0;
    source_feed *self = handle_new(s, sizeof *self, mask_bytes, source_destroy);
    if (!self) return NULL;
    self->options = *options;
    if (options->mask) self->options.mask = memcpy(self->mask, options->mask, mask_bytes);
    self->options.pad_values = options->pad_values ? handle_retain(copy_of(s, options->pad_values)) : NULL;
    self->private_scope = scope_new_sibling(s);
    if (!self->private_scope) return NULL;
    scope_detach(self->private_scope); /* a callback that is cut short might lose its sample */
    self->feed.next = source_next;
    self->feed.empty = source_empty;
    self->feed.restart = source_restart;
    self->source = *source;
    self->empty = tn_scope_mark(self->private_scope);
    return &self->feed;
}
