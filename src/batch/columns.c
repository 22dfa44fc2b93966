/* Batches from columns in memory: views in order, or one gather from each column in any other order. */
#include "base/arithmetic.h"
#include "base/scope.h"
#include "batch/feed.h"

#include <inttypes.h>
#include <string.h>
#include <tenon/tenon.h>

typedef struct {
    feed feed;
    tn_batcher_options options;
    tn_list *columns;
    int64_t length; /* of the columns */
    tn_batcher_position position;
    tn_tensor *order;   /* the shard's samples as this epoch visits them; NULL until a batch needs it */
    tn_tensor *lengths; /* of the samples, if there is a mask */
    bool is_cut[];      /* for each column, whether it ends with a batch's longest sample */
} column_feed;

static void columns_destroy(void *object) {
    column_feed *self = object;
    tn_release(self->columns);
    tn_release(self->order);
    tn_release(self->lengths);
}

static tn_tensor *rows_of(tn_scope *s, tn_tensor *column, tn_tensor *rows) {
    return tn_take(s, column, tn_to_device(s, rows, tn_device_of(column)), 0);
}

static void bucket(tn_scope *s, const column_feed *self, tn_tensor *order) {
    const tn_batcher_options *options = &self->options;
    tn_generator *random =
        order_generator(s, options, (tn_batcher_position){self->position.epoch, WHOLE_EPOCH});
    tn_mark mark = tn_scope_mark(s);
    for (int64_t start = 0, count; scope_ok(s) && start < tn_count(order); start += count) {
        count = smaller(options->bucket_window, tn_count(order) - start);
        tn_tensor *window = tn_slice(s, order, 0, start, start + count, 1);
        tn_tensor *indices = order_by_length(s, options, rows_of(s, self->lengths, window), random);
        tn_assign(s, window, rows_of(s, window, indices));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

/* Each epoch has its own stream, so its order does not depend on how far the earlier ones were read. */
static tn_tensor *epoch_order(tn_scope *s, column_feed *self) {
    if (self->order) return self->order;
    const tn_batcher_options *options = &self->options;
    tn_generator *random = tn_generator_new(s, options->seed, (uint64_t)self->position.epoch);
    tn_tensor *all = options->shuffle ? tn_random_permutation(s, random, self->length)
                                      : tn_arange(s, TN_I64, 0, self->length, 1);
    tn_tensor *order = tn_contiguous(s, tn_slice(s, all, 0, options->shard, TN_END, options->shard_count));
    if (options->bucket_window) bucket(s, self, order);
    if (scope_ok(s)) self->order = handle_retain(order);
    return self->order;
}

static numbered_batch batch_at(tn_scope *s, column_feed *self, int64_t start, int64_t count) {
    const tn_batcher_options *options = &self->options;
    bool gathered = options->shuffle || options->bucket_window;
    int64_t step = options->shard_count, first = options->shard + start * step;
    int64_t stop = first + (count - 1) * step + 1;
    tn_tensor *rows = gathered ? tn_slice(s, epoch_order(s, self), 0, start, start + count, 1)
                               : tn_arange(s, TN_I64, first, stop, step);
    int64_t longest = 0;
    if (self->lengths)
        longest = tn_item_int(s, tn_max(s, rows_of(s, self->lengths, rows), TN_ALL_AXES, TN_DROP_AXES));

    tn_list *batch = tn_list_new(s);
    for (size_t i = 0; scope_ok(s) && i < tn_list_count(self->columns); i++) {
        tn_tensor *column = tn_list_at(s, self->columns, i);
        if (self->is_cut[i]) column = tn_slice(s, column, 1, 0, longest, 1);
        tn_list_append(s, batch, tn_list_name(self->columns, i),
                       gathered ? rows_of(s, column, rows) : tn_slice(s, column, 0, first, stop, step));
    }
    return (numbered_batch){batch, rows};
}

static numbered_batch columns_next(tn_scope *s, feed *base) {
    column_feed *self = (column_feed *)base;
    const tn_batcher_options *options = &self->options;
    int64_t samples = divide_up(larger(self->length - options->shard, 0), options->shard_count);
    if (self->position.batch > samples / options->batch_size) return (numbered_batch){0};
    int64_t start = self->position.batch * options->batch_size;
    int64_t count = smaller(options->batch_size, samples - start);
    if (!feed_accepts(options, count)) return (numbered_batch){0};
    numbered_batch batch = batch_at(s, self, start, count);
    if (!is_cancelled(s)) self->position.batch++;
    return batch;
}

/* Padded columns are cut to the longest sample of all, a length that real batches have too. */
static tn_list *columns_empty(tn_scope *s, feed *base) {
    column_feed *self = (column_feed *)base;
    int64_t longest = TN_END;
    if (tn_count(self->lengths))
        longest = tn_item_int(s, tn_max(s, self->lengths, TN_ALL_AXES, TN_DROP_AXES));
    tn_list *batch = tn_list_new(s);
    for (size_t i = 0; scope_ok(s) && i < tn_list_count(self->columns); i++) {
        tn_tensor *column = tn_list_at(s, self->columns, i);
        if (self->is_cut[i]) column = tn_slice(s, column, 1, 0, longest, 1);
        tn_list_append(s, batch, tn_list_name(self->columns, i), tn_slice(s, column, 0, 0, 0, 1));
    }
    return batch;
}

static void columns_restart(tn_scope *s, feed *base) {
    (void)s;
    column_feed *self = (column_feed *)base;
    self->position = (tn_batcher_position){self->position.epoch + 1, 0};
    tn_release(self->order);
    self->order = NULL;
}

/* A sample runs to the last position that its mask marks. It counts as 1 long at least, so no batch is empty.
 */
static void measure(tn_scope *s, column_feed *self, const char *name) {
    tn_tensor *mask = tn_list_get(s, self->columns, name);
    if (tn_rank(mask) != 2 || tn_dim(s, mask, 1) == 0)
        tn_fail(s, TN_ERR_SHAPE, "the mask '%s' must be [samples, length], with a length above 0", name);
    tn_tensor *marked = tn_astype(s, mask, TN_BOOL);
    tn_tensor *padding = tn_argmax(s, tn_flip(s, marked, TN_AXES(1)), 1, TN_DROP_AXES);
    self->lengths =
        handle_retain(tn_where(s, tn_any(s, marked, TN_AXES(1), TN_DROP_AXES),
                               tn_subtract(s, tn_int(s, tn_dim(s, mask, 1)), padding), tn_int(s, 1)));
}

/* Cutting a column that is no sequence would lose data. The caller may name them; else their padding tells.
 */
static void choose_cuts(tn_scope *s, column_feed *self, const char *mask, tn_list *named) {
    int64_t width = tn_dim(s, tn_list_get(s, self->columns, mask), 1);
    for (size_t i = 0; scope_ok(s) && i < tn_list_count(named); i++) {
        const char *name = tn_list_name(named, i);
        int64_t index = tn_list_find(self->columns, name);
        tn_tensor *column = index < 0 ? NULL : tn_list_at(s, self->columns, (size_t)index);
        if (tn_rank(column) < 2 || tn_dim(s, column, 1) != width)
            tn_fail(s, column ? TN_ERR_SHAPE : TN_ERR_INDEX,
                    "pad_values has '%s', which is no column as wide as the mask", name ? name : "");
        else
            self->is_cut[index] = true;
    }
    tn_mark mark = tn_scope_mark(s);
    for (size_t i = 0; scope_ok(s) && i < tn_list_count(self->columns); i++) {
        tn_tensor *column = tn_list_at(s, self->columns, i);
        if ((int64_t)i == tn_list_find(self->columns, mask))
            self->is_cut[i] = true;
        else if (!named && tn_rank(column) > 1 && tn_dim(s, column, 1) == width)
            self->is_cut[i] = padding_fills(s, column, self->lengths);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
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
    if (options->pad && !options->mask)
        tn_fail(s, TN_ERR_ARGUMENT, "columns are padded already: they need a mask to be cut or bucketed");
    column_feed *self = handle_new(s, sizeof *self, tn_list_count(columns) * sizeof(bool), columns_destroy);
    if (!self) return NULL;
    memset(self->is_cut, 0, tn_list_count(columns) * sizeof(bool));
    self->feed.next = columns_next;
    self->feed.empty = columns_empty;
    self->feed.restart = columns_restart;
    self->options = *options;
    self->position = options->start;
    /* A list of its own, since the caller may append to theirs. */
    self->columns = handle_retain(tn_list_new(s));
    for (size_t i = 0; scope_ok(s) && i < tn_list_count(columns); i++) {
        const char *name = tn_list_name(columns, i);
        add_column(s, self, name, tn_list_at(s, columns, i));
        scope_add_context(s, "column %zu ('%s')", i, name ? name : "");
    }
    if (options->mask) {
        measure(s, self, options->mask);
        choose_cuts(s, self, options->mask, options->pad_values);
    }
    return scope_ok(s) ? &self->feed : NULL;
}
