/* A feed that passes each batch through the user's function. */
#include "base/scope.h"
#include "batch/feed.h"

#include <inttypes.h>

typedef struct {
    feed feed;
    tn_batcher_options options;
    tn_batcher_position position;
} transform_feed;

static void transform_destroy(void *object) {
    tn_release(((feed *)object)->inner);
}

static numbered_batch transform_next(tn_scope *s, feed *base) {
    transform_feed *self = (transform_feed *)base;
    numbered_batch batch = base->inner->next(s, base->inner);
    if (!batch.entries && scope_ok(s)) return batch;
    tn_batcher_position at = self->position;
    self->position.batch++;
    tn_generator *random = order_generator(s, &self->options, at);
    if (base->closed) tn_fail(s, TN_ERR_ARGUMENT, "the batcher was closed in mid-batch");
    if (!scope_ok(s)) return (numbered_batch){0};

    batch.entries = self->options.transform(s, self->options.context, batch.entries, random);
    scope_require(s, batch.entries, "its result");
    scope_add_context(s, "the transform of batch %" PRId64, at.batch);
    return batch;
}

static void transform_restart(tn_scope *s, feed *base) {
    transform_feed *self = (transform_feed *)base;
    self->position = (tn_batcher_position){self->position.epoch + 1, 0};
    base->inner->restart(s, base->inner);
}

feed *feed_transformed(tn_scope *s, feed *inner, const tn_batcher_options *options) {
    transform_feed *self = handle_new(s, sizeof *self, 0, transform_destroy);
    if (!self) return NULL;
    self->feed.next = transform_next;
    self->feed.restart = transform_restart;
    self->feed.inner = handle_retain(inner);
    self->options = *options;
    self->position = options->start;
    return &self->feed;
}
