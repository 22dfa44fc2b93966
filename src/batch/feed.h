/* Feeds: what a batcher draws its batches from. One that holds another can add to what that one does. */
#ifndef TENON_BATCH_FEED_H
#define TENON_BATCH_FEED_H

#include "base/handle.h"

#include <tenon/batch.h>
#include <tenon/signature.h>

typedef struct feed feed;

/* The start of every feed. What a feed makes in `s` goes when the batcher's call ends. */
struct feed {
    handle handle;
    /* The next batch, or NULL at the end or on an error. A batch that fails has used up its samples. */
    tn_list *(*next)(tn_scope *s, feed *self);
    /* Goes to the start of the next epoch. */
    void (*restart)(tn_scope *s, feed *self);
    /* Set by a close, which may come from a callback in mid-batch. No callback but release may follow. */
    bool closed;
};

/* Whether `count` samples are enough for a batch. */
static inline bool feed_accepts(const tn_batcher_options *options, int64_t count) {
    return count >= (options->keep_last ? 1 : options->batch_size);
}

/* Both take options that have been checked and given their defaults, and return NULL on failure. */
feed *feed_from_columns(tn_scope *s, tn_list *columns, const tn_batcher_options *options);
/* Takes over the duty to release the source, unless it fails. */
feed *feed_from_source(tn_scope *s, const tn_source *source, const tn_batcher_options *options);

/* Samples on their way to being one batch. All zero when empty; what it holds belongs to the scope. */
typedef struct {
    tn_signature *signature; /* the first sample's */
    tn_list *tensors;        /* copies of the entries of each sample in turn */
} collation;

/* Copies a sample in. Fails if it differs from the first. */
void collation_add(tn_scope *s, collation *samples, tn_list *sample);

/* Stacks each entry of at least one sample along a new first axis. */
tn_list *collation_stack(tn_scope *s, const collation *samples);

#endif
