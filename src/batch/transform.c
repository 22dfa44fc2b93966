/* A feed that passes each batch through a neighbour sampler, the user's function, or both. */
#include "base/scope.h"
#include "batch/feed.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    feed feed;
    tn_batcher_options options;
    tn_batcher_position position;
    numbered_batch held; /* references to a batch whose transform was cancelled */
} transform_feed;

static void hold(transform_feed *self, numbered_batch batch) {
    numbered_batch old = self->held;
    self->held = (numbered_batch){handle_retain(batch.entries), handle_retain(batch.numbers)};
    tn_release(old.entries);
    tn_release(old.numbers);
}

static void transform_destroy(void *object) {
    hold(object, (numbered_batch){0});
    tn_release(((transform_feed *)object)->options.sampler);
    tn_release(((feed *)object)->inner);
}

static tn_list *sampled(tn_scope *s, tn_neighbor_sampler *sampler, tn_list *entries, tn_generator *random) {
    tn_list *result = tn_sample_neighbors(s, random, sampler, tn_list_at(s, entries, 0));
    for (size_t i = 1; i < tn_list_count(entries); i++) {
        /* Its index in the result depends on the sampler, so one without a name is called by the index that
         * it had: column_1, column_2 and so on. */
        char numbered[32];
        snprintf(numbered, sizeof numbered, "column_%zu", i);
        const char *name = tn_list_name(entries, i);
        tn_list_append(s, result, name ? name : numbered, tn_list_at(s, entries, i));
    }
    return result;
}

static tn_list *transformed(tn_scope *s, transform_feed *self, tn_list *entries, const char *kind) {
    tn_generator *random = order_generator(s, &self->options, self->position);
    if (self->feed.closed) tn_fail(s, TN_ERR_ARGUMENT, "the batcher was closed in mid-batch");
    if (!scope_ok(s)) return NULL;
    tn_list *result = self->options.sampler ? sampled(s, self->options.sampler, entries, random) : entries;
    const char *step = scope_ok(s) ? "transform" : "sampling";
    if (self->options.transform && scope_ok(s))
        result = self->options.transform(s, self->options.context, result, random);
    scope_require(s, result, "its result");
    scope_add_context(s, "the %s of %sbatch %" PRId64, step, kind, self->position.batch);
    return result;
}

static numbered_batch transform_next(tn_scope *s, feed *base) {
    transform_feed *self = (transform_feed *)base;
    if (!self->held.entries) {
        numbered_batch batch = base->inner->next(s, base->inner);
        if (scope_ok(s)) hold(self, batch);
    }
    if (!self->held.entries && scope_ok(s)) return (numbered_batch){0};
    tn_tensor *numbers = scope_share(s, self->held.numbers);
    tn_list *entries = transformed(s, self, scope_share(s, self->held.entries), "");
    if (is_cancelled(s)) return (numbered_batch){0};
    hold(self, (numbered_batch){0});
    self->position.batch++;
    return (numbered_batch){entries, numbers};
}

static tn_list *transform_empty(tn_scope *s, feed *base) {
    tn_list *entries = base->inner->empty(s, base->inner);
    return tn_list_count(entries) ? transformed(s, (transform_feed *)base, entries, "empty ") : entries;
}

static void transform_restart(tn_scope *s, feed *base) {
    transform_feed *self = (transform_feed *)base;
    base->inner->restart(s, base->inner);
    if (is_cancelled(s)) return;
    hold(self, (numbered_batch){0});
    self->position = (tn_batcher_position){self->position.epoch + 1, 0};
}

feed *feed_transformed(tn_scope *s, feed *inner, const tn_batcher_options *options) {
    transform_feed *self = handle_new(s, sizeof *self, 0, transform_destroy);
    if (!self) return NULL;
    self->feed.next = transform_next;
    self->feed.empty = transform_empty;
    self->feed.restart = transform_restart;
    self->feed.inner = handle_retain(inner);
    self->options = *options;
    tn_retain(options->sampler);
    self->position = options->start;
    return &self->feed;
}
