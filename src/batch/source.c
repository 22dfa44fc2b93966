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

typedef struct {
    feed feed;
    tn_batcher_options options; /* `start` is the epoch, and the batches still to be passed over */
    tn_source source;
    tn_scope *private_scope;
    tn_mark empty;    /* of that scope */
    int64_t position; /* the samples of this epoch so far, failed ones and other shards' included */
    int64_t failures; /* since the last sample that did not fail */
    bool ended;
    tn_generator *random; /* this epoch's, once it is needed */
    shelf buffer;         /* for shuffling */
    shelf window;         /* for the next batches */
    bool arranged;        /* the window has been filled, and is to be taken from its end */
    char mask[];          /* the text of that option */
} source_feed;

static void forget_epoch(source_feed *self) {
    shelf_clear(&self->buffer);
    shelf_clear(&self->window);
    tn_release(self->random);
    self->random = NULL;
    self->arranged = false;
    self->position = self->failures = 0;
}

static void source_destroy(void *object) {
    source_feed *self = object;
    forget_epoch(self);
    if (self->source.release) self->source.release(self->source.context);
    tn_release(self->options.pad_values);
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

/* A copy of what the source just gave, or of its failure. A lack of memory cannot wait, and fails `s`. */
static numbered_sample sample_from(tn_scope *s, source_feed *self, tn_list *entries) {
    tn_scope *inner = self->private_scope;
    numbered_sample sample = {.number = self->position};
    if (!scope_ok(s)) return sample;
    if (tn_list_count(entries) == 0) tn_fail(inner, TN_ERR_ARGUMENT, "it has no entries");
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

/* Reads this shard's next sample, unless the source has ended. Once `s` has failed, it is only counted. */
static bool pull(tn_scope *s, source_feed *self, numbered_sample *sample) {
    while (!self->ended && !self->feed.closed) {
        tn_list *entries = self->source.next(self->private_scope, self->source.context);
        self->ended = !entries && scope_ok(self->private_scope);
        bool wanted = !self->ended && self->position % self->options.shard_count == self->options.shard;
        if (wanted) *sample = sample_from(s, self, entries);
        end_callback(self);
        self->position++;
        if (wanted) return true;
    }
    if (self->feed.closed) tn_fail(s, TN_ERR_ARGUMENT, "the batcher was closed in mid-batch");
    return false;
}

static numbered_batch next_as_read(tn_scope *s, source_feed *self) {
    collation samples = {.options = &self->options};
    int64_t count = 0, slots = self->options.batch_size;
    for (numbered_sample sample; count < slots && pull(s, self, &sample);) {
        collation_add(s, &samples, sample);
        count++;
        if (!scope_ok(s)) slots = smaller(slots, count + MOST_SLOTS_AFTER_FAILURE);
    }
    return feed_accepts(&self->options, count) ? collation_stack(s, &samples) : (numbered_batch){0};
}

typedef bool sample_reader(tn_scope *s, source_feed *self, numbered_sample *sample);

/* Stops at the end of the source or when `s` fails, after which another call can go on. */
static void fill(tn_scope *s, source_feed *self, shelf *target, int64_t count, sample_reader *read) {
    tn_mark mark = tn_scope_mark(s);
    for (numbered_sample sample = {0};
         scope_ok(s) && (int64_t)target->count < count && read(s, self, &sample);) {
        shelf_put(s, target, sample);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

static bool draw(tn_scope *s, source_feed *self, numbered_sample *sample) {
    fill(s, self, &self->buffer, self->options.shuffle_buffer, pull);
    if (!self->buffer.count) return false;
    tn_tensor *drawn = tn_random_integer(s, self->random, TN_I64, TN_SCALAR, 0, (int64_t)self->buffer.count);
    int64_t place = tn_item_int(s, drawn);
    if (scope_ok(s)) *sample = shelf_take(s, &self->buffer, (size_t)place);
    return scope_ok(s);
}

/* The places in the window, as they are to be visited. */
static tn_tensor *window_order(tn_scope *s, source_feed *self) {
    int64_t count = (int64_t)self->window.count;
    if (!self->options.bucket_window) return tn_arange(s, TN_I64, 0, count, 1);
    int64_t *lengths = scope_scratch(s, self->window.count, sizeof *lengths);
    for (int64_t i = 0; lengths && i < count; i++)
        lengths[i] = sample_length(s, self->window.samples[i]);
    tn_tensor *vector = tn_borrow(s, TN_I64, TN_SHAPE(count), lengths, self->window.count * sizeof *lengths);
    return order_by_length(s, &self->options, vector, self->random);
}

static void arrange_window(tn_scope *s, source_feed *self) {
    tn_tensor *order = tn_contiguous(s, tn_to_device(s, window_order(s, self), TN_CPU));
    const int64_t *places = tn_data(s, order, TN_I64);
    shelf arranged = {0};
    for (int64_t i = tn_count(order); scope_ok(s) && i-- > 0;)
        shelf_put(s, &arranged, self->window.samples[places[i]]);
    self->arranged = scope_ok(s);
    shelf_clear(self->arranged ? &self->window : &arranged);
    if (self->arranged) self->window = arranged;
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

    collation samples = {.options = options};
    int64_t count = smaller(options->batch_size, (int64_t)self->window.count);
    for (int64_t i = 0; i < count; i++)
        collation_add(s, &samples, shelf_take(s, &self->window, self->window.count - 1));
    self->arranged = self->window.count > 0;
    return feed_accepts(options, count) ? collation_stack(s, &samples) : (numbered_batch){0};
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

static void source_restart(tn_scope *s, feed *base) {
    source_feed *self = (source_feed *)base;
    self->source.restart(self->private_scope, self->source.context);
    pass_on_error(s, self->private_scope);
    end_callback(self);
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
    self->feed.next = source_next;
    self->feed.restart = source_restart;
    self->source = *source;
    self->empty = tn_scope_mark(self->private_scope);
    return &self->feed;
}
