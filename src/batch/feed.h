/* Feeds: what a batcher draws its batches from. One that holds another can add to what that one does. */
#ifndef TENON_BATCH_FEED_H
#define TENON_BATCH_FEED_H

#include "batch/lengths.h"
#include "batch/sample.h"

#include <tenon/batch.h>
#include <tenon/signature.h>

typedef struct {
    tn_list *entries;   /* NULL at the end or on an error */
    tn_tensor *numbers; /* of its samples, in the data's order */
} numbered_batch;

typedef struct feed feed;

/* The start of every feed. What a feed makes in `s` goes when the batcher's call ends. */
struct feed {
    handle handle;
    /*
     * The next batch, starting at the options' `start`. A batch that fails has used up its samples, but one
     * that is cancelled comes again.
     */
    numbered_batch (*next)(tn_scope *s, feed *self);
    /* A new batch of no samples, which uses up none. It has no entries if they are not known yet. */
    tn_list *(*empty)(tn_scope *s, feed *self);
    /* Goes to the start of the next epoch, unless it is cancelled. */
    void (*restart)(tn_scope *s, feed *self);
    feed *inner; /* the one that it holds, or NULL */
    /* Set by a close, which may come from a callback or another thread. Only release may be called after. */
    atomic_bool closed;
};

/* These take options that have been checked and given their defaults, and return NULL on failure. */
feed *feed_from_columns(tn_scope *s, tn_list *columns, const tn_batcher_options *options);
/* Takes over the duty to release the source, unless it fails. */
feed *feed_from_source(tn_scope *s, const tn_source *source, const tn_batcher_options *options);
feed *feed_transformed(tn_scope *s, feed *inner, const tn_batcher_options *options);
feed *feed_prefetched(tn_scope *s, feed *inner, const tn_batcher_options *options);

static inline bool is_cancelled(const tn_scope *s) {
    return tn_error(s) == TN_ERR_CANCELLED;
}

/* Whether `count` samples are enough for a batch. */
static inline bool feed_accepts(const tn_batcher_options *options, int64_t count) {
    return count >= (options->keep_last ? 1 : options->batch_size);
}

/* The order of samples: order.c */

enum { WHOLE_EPOCH = -1 };

/* The random numbers of one shard for one batch, or for WHOLE_EPOCH. No two uses get the same. */
tn_generator *order_generator(tn_scope *s, const tn_batcher_options *options, tn_batcher_position use);

/* The indices in a window of samples, as they are to be visited. A batch to be dropped comes last. */
tn_tensor *order_by_length(tn_scope *s, const tn_batcher_options *options, tn_tensor *lengths,
                           tn_generator *random);

/* Padded columns: padding.c */

/* Whether `column` counts 0, 1, 2 up to `lengths`, or has one value past them and is no one-hot label. */
bool padding_fills(tn_scope *s, tn_tensor *column, tn_tensor *lengths);

/* From samples to a batch: collation.c */

/* Samples on their way to being one batch. All zero but the first two when empty; the scope owns the rest. */
typedef struct {
    const tn_batcher_options *options;
    const length_survey *survey;
    tn_signature *signature; /* what every sample must fit */
    tn_list *tensors;        /* of each sample in turn: its entries, then its number */
} collation;

/* Fails if the sample failed, or differs from the first. */
void collation_add(tn_scope *s, collation *samples, numbered_sample sample);

/* Stacks each entry of at least one sample along a new first axis. */
numbered_batch collation_stack(tn_scope *s, const collation *samples);

#endif
