/* Batches from a source's callbacks, one sample at a time. */
#include "base/scope.h"
#include "batch/feed.h"

#include <inttypes.h>

typedef struct {
    feed feed;
    tn_batcher_options options;
    tn_source source;
    tn_scope *private_scope;
    tn_mark empty;    /* of that scope */
    int64_t position; /* the samples of this epoch so far, failed ones included */
    bool ended;
} source_feed;

static void source_destroy(void *object) {
    source_feed *self = object;
    if (self->source.release) self->source.release(self->source.context);
    tn_scope_free(self->private_scope);
}

/* Passes a callback's error, if it had one, on to `s`, and empties its scope. */
static void end_callback(tn_scope *s, source_feed *self) {
    tn_scope *inner = self->private_scope;
    if (tn_error(inner)) tn_fail(s, tn_error(inner), "%s", tn_error_message(inner));
    tn_error_clear(inner);
    tn_scope_tidy(inner, self->empty, TN_KEEP_NOTHING);
}

/* Fills one slot of the batch, unless the source has ended. Once `s` has failed, samples are only counted. */
static void pull(tn_scope *s, source_feed *self, collation *samples) {
    bool was_sound = scope_ok(s);
    tn_list *sample = self->source.next(self->private_scope, self->source.context);
    bool failed = tn_error(self->private_scope) != TN_OK;
    if (sample && !failed) collation_add(s, samples, sample);
    end_callback(s, self);
    if (was_sound) scope_add_context(s, "sample %" PRId64, self->position);
    if (sample || failed)
        self->position++;
    else
        self->ended = true;
}

static tn_list *source_next(tn_scope *s, feed *base) {
    source_feed *self = (source_feed *)base;
    collation samples = {0};
    int64_t start = self->position;
    while (self->position - start < self->options.batch_size && !self->ended && !base->closed)
        pull(s, self, &samples);
    if (base->closed) tn_fail(s, TN_ERR_ARGUMENT, "the batcher was closed in mid-batch");
    return feed_accepts(&self->options, self->position - start) ? collation_stack(s, &samples) : NULL;
}

static void source_restart(tn_scope *s, feed *base) {
    source_feed *self = (source_feed *)base;
    if (!self->source.restart) {
        tn_fail(s, TN_ERR_UNSUPPORTED, "the source has no restart function");
        return;
    }
    self->source.restart(self->private_scope, self->source.context);
    end_callback(s, self);
    self->position = 0;
    self->ended = !scope_ok(s); /* nobody knows where a source that failed to restart stands */
}

feed *feed_from_source(tn_scope *s, const tn_source *source, const tn_batcher_options *options) {
    if (!source->next) tn_fail(s, TN_ERR_ARGUMENT, "the source's next function is NULL");
    if (options->shuffle) tn_fail(s, TN_ERR_UNSUPPORTED, "only columns can be shuffled, not a source");
    source_feed *self = handle_new(s, sizeof *self, 0, source_destroy);
    if (!self) return NULL;
    self->private_scope = scope_new_sibling(s);
    if (!self->private_scope) return NULL;
    self->feed.next = source_next;
    self->feed.restart = source_restart;
    self->options = *options;
    self->source = *source;
    self->empty = tn_scope_mark(self->private_scope);
    return &self->feed;
}
