/* Batchers: from samples, each a list, to lists whose entries are stacked along a new first axis. */
#ifndef TENON_BATCH_H
#define TENON_BATCH_H

#include <tenon/list.h>

/** Hands out the batches of one epoch after another. Used by one thread at a time. */
typedef struct tn_batcher tn_batcher;

typedef struct tn_batcher_options {
    size_t size;
    int64_t batch_size; /**< The samples in a batch; 0 for 16. */
    uint64_t seed;      /**< With the number of the epoch, it fixes the shuffled order. */
    bool keep_last;     /**< Return a short last batch instead of dropping it. */
    bool shuffle;       /**< Visit columns in a new random order in each epoch. */
    uint8_t reserved[6];
} tn_batcher_options;

/**
 * Where samples come from; make one with TN_OPTIONS. Its functions are called one at a time. `next` and
 * `restart` get a private scope, which is emptied after each call, and report a failure there.
 */
typedef struct tn_source {
    size_t size;
    /** A sample, or NULL at the end or after tn_fail. It is copied at once, so its buffer may be reused. */
    tn_list *(*next)(tn_scope *s, void *context);
    /** Goes back to the first sample. NULL for a source that cannot. */
    void (*restart)(tn_scope *s, void *context);
    /** May be NULL. Called exactly once: when the batcher is closed or freed, or cannot be made. */
    void (*release)(void *context);
    void *context;
} tn_source;

/**
 * Batches over columns, whose first axes count the samples and must be equally long. The batcher keeps the
 * columns alive. A batch in order is a view of them, and a shuffled one is a copy.
 */
TN_API tn_batcher *tn_batcher_from_list(tn_scope *s, tn_list *columns, const tn_batcher_options *options);

/** Batches over a source, which may be endless and is read only as batches are asked for. */
TN_API tn_batcher *tn_batcher_from_source(tn_scope *s, const tn_source *source,
                                          const tn_batcher_options *options);

/**
 * The next batch, which is never empty; NULL on an error, or at the end and from then until a restart.
 *
 * A sample that fails, or differs from its batch's first in names, dtypes or shapes, still takes its slot.
 * That batch fails, even one that would be dropped, with the first error and the sample's number in the
 * epoch, from 0. Once the error is cleared, the batches go on as if nothing had happened.
 */
TN_API tn_list *tn_batcher_next(tn_scope *s, tn_batcher *batcher);

/** Starts the next epoch, from anywhere in this one. */
TN_API tn_status tn_batcher_restart(tn_scope *s, tn_batcher *batcher);

/**
 * Releases the source or the columns now, whatever the state of any scope. Batches stay valid, but asking for
 * another is an error. NULL, and a batcher that is closed already, are ignored.
 */
TN_API void tn_batcher_close(tn_batcher *batcher);

#endif
