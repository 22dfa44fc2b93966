/* The batcher itself: its options, and when its feed may be called. */
#include "base/scope.h"
#include "batch/feed.h"

#include <inttypes.h>
#include <string.h>

enum { DEFAULT_BATCH_SIZE = 16 };

struct tn_batcher {
    handle handle;
    feed *feed; /* NULL once closed */
    bool busy;  /* the feed is running, and may be in a callback that calls back */
};

void tn_batcher_close(tn_batcher *batcher) {
    if (!batcher || !batcher->feed) return;
    feed *closing = batcher->feed;
    batcher->feed = NULL;
    closing->closed = true;
    tn_release(closing);
}

static void batcher_destroy(void *object) {
    tn_batcher_close(object);
}

static tn_batcher_options read_options(tn_scope *s, const tn_batcher_options *theirs) {
    tn_batcher_options options;
    scope_read_options(s, &options, sizeof options, theirs);
    if (options.batch_size < 0)
        tn_fail(s, TN_ERR_ARGUMENT, "batch_size is negative: %" PRId64, options.batch_size);
    if (memcmp(options.reserved, (uint8_t[sizeof options.reserved]){0}, sizeof options.reserved) != 0)
        tn_fail(s, TN_ERR_UNSUPPORTED, "a reserved option is unknown to Tenon %s", TN_VERSION);
    if (!options.batch_size) options.batch_size = DEFAULT_BATCH_SIZE;
    return options;
}

static tn_batcher *batcher_over(tn_scope *s, feed *batches) {
    tn_batcher *batcher = handle_new(s, sizeof *batcher, 0, batcher_destroy);
    if (batcher) batcher->feed = handle_retain(batches);
    return batcher;
}

tn_batcher *tn_batcher_from_list(tn_scope *s, tn_list *columns, const tn_batcher_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "batcher_from_list")) return NULL;
    tn_batcher_options settings = read_options(s, options);
    return scope_leave(&call, batcher_over(s, feed_from_columns(s, columns, &settings)));
}

tn_batcher *tn_batcher_from_source(tn_scope *s, const tn_source *source, const tn_batcher_options *options) {
    scope_call call;
    bool entered = scope_enter(&call, s, "batcher_from_source");
    /* Read even in a failed scope, since the source must be released whatever happens. */
    tn_source own;
    scope_read_options(s, &own, sizeof own, source);
    scope_require(s, source, "source");
    tn_batcher_options settings = read_options(s, options);
    feed *batches = feed_from_source(s, &own, &settings);
    if (!batches && own.release) own.release(own.context);
    return entered ? scope_leave(&call, batcher_over(s, batches)) : NULL;
}

/* Marks the batcher busy and returns its feed, which then lasts until the call ends, even if it is closed. */
static feed *occupy(tn_scope *s, tn_batcher *batcher) {
    if (!scope_require(s, batcher, "batcher")) return NULL;
    if (!batcher->feed) tn_fail(s, TN_ERR_ARGUMENT, "the batcher is closed");
    if (batcher->busy) tn_fail(s, TN_ERR_ARGUMENT, "the batcher is being used from inside its own source");
    feed *batches = scope_share(s, batcher->feed);
    if (batches) batcher->busy = true;
    return batches;
}

tn_list *tn_batcher_next(tn_scope *s, tn_batcher *batcher) {
    scope_call call;
    if (!scope_enter(&call, s, "batcher_next")) return NULL;
    feed *batches = occupy(s, batcher);
    if (!batches) return scope_leave(&call, NULL);
    tn_list *batch = batches->next(s, batches);
    batcher->busy = false;
    return scope_leave(&call, batch);
}

tn_status tn_batcher_restart(tn_scope *s, tn_batcher *batcher) {
    scope_call call;
    if (!scope_enter(&call, s, "batcher_restart")) return tn_error(s);
    feed *batches = occupy(s, batcher);
    if (!batches) return scope_finish(&call);
    batches->restart(s, batches);
    batcher->busy = false;
    return scope_finish(&call);
}
