/* Batches from columns in memory: views in order, or one gather from each column when shuffled. */
#include "base/arithmetic.h"
#include "base/scope.h"
#include "batch/feed.h"

#include <inttypes.h>
#include <tenon/tenon.h>

typedef struct {
    feed feed;
    tn_batcher_options options;
    tn_list *columns;
    int64_t length, position;
    uint64_t epoch;
    tn_tensor *order; /* the epoch's samples as they are visited; NULL until a shuffled batch needs it */
} column_feed;

static void columns_destroy(void *object) {
    column_feed *self = object;
    tn_release(self->columns);
    tn_release(self->order);
}

/* Each epoch has its own stream, so its order does not depend on how far the earlier ones were read. */
static tn_tensor *epoch_order(tn_scope *s, column_feed *self) {
    if (!self->order) {
        tn_generator *generator = tn_generator_new(s, self->options.seed, self->epoch);
        self->order = handle_retain(tn_random_permutation(s, generator, self->length));
    }
    return self->order;
}

static tn_list *columns_next(tn_scope *s, feed *base) {
    column_feed *self = (column_feed *)base;
    int64_t start = self->position, count = smaller(self->options.batch_size, self->length - start);
    if (!feed_accepts(&self->options, count)) return NULL;
    self->position += count;

    tn_tensor *rows =
        self->options.shuffle ? tn_slice(s, epoch_order(s, self), 0, start, start + count, 1) : NULL;
    tn_list *batch = tn_list_new(s);
    for (size_t i = 0; scope_ok(s) && i < tn_list_count(self->columns); i++) {
        tn_tensor *column = tn_list_at(s, self->columns, i);
        tn_tensor *part = rows ? tn_take(s, column, tn_to_device(s, rows, tn_device_of(column)), 0)
                               : tn_slice(s, column, 0, start, start + count, 1);
        tn_list_append(s, batch, tn_list_name(self->columns, i), part);
    }
    return batch;
}

static void columns_restart(tn_scope *s, feed *base) {
    (void)s;
    column_feed *self = (column_feed *)base;
    self->position = 0;
    self->epoch++;
    tn_release(self->order);
    self->order = NULL;
}

static void add_column(tn_scope *s, column_feed *self, const char *name, tn_tensor *column) {
    if (tn_rank(column) == 0) tn_fail(s, TN_ERR_SHAPE, "it has rank 0, and so no axis of samples");
    int64_t length = tn_dim(s, column, 0);
    if (tn_list_count(self->columns) == 0) self->length = length;
    if (length != self->length)
        tn_fail(s, TN_ERR_SHAPE, "it has %" PRId64 " samples, but column 0 has %" PRId64, length,
                self->length);
    tn_list_append(s, self->columns, name, column);
}

feed *feed_from_columns(tn_scope *s, tn_list *columns, const tn_batcher_options *options) {
    if (scope_require(s, columns, "columns") && tn_list_count(columns) == 0)
        tn_fail(s, TN_ERR_ARGUMENT, "there are no columns");
    column_feed *self = handle_new(s, sizeof *self, 0, columns_destroy);
    if (!self) return NULL;
    self->feed.next = columns_next;
    self->feed.restart = columns_restart;
    self->options = *options;
    /* A list of its own, since the caller may append to theirs. */
    self->columns = handle_retain(tn_list_new(s));
    for (size_t i = 0; scope_ok(s) && i < tn_list_count(columns); i++) {
        const char *name = tn_list_name(columns, i);
        add_column(s, self, name, tn_list_at(s, columns, i));
        scope_add_context(s, "column %zu ('%s')", i, name ? name : "");
    }
    return scope_ok(s) ? &self->feed : NULL;
}
