/* Batchers, Tenon's data loaders: they stack samples, each a list of tensors, along a new first axis. */
#ifndef TENON_BATCH_H
#define TENON_BATCH_H

#include <tenon/neighbors.h>

/** Produces batches, one epoch after another. Only one thread at a time may use it. */
typedef struct tn_batcher tn_batcher;

/** A batcher's position: the number of restarts, and of batches since the last one, including failed ones. */
typedef struct tn_batcher_position {
    int64_t epoch, batch;
} tn_batcher_position;

/** For tn_batcher_from_list and tn_batcher_from_source. No count may be negative. */
typedef struct tn_batcher_options {
    size_t size;
    int64_t batch_size; /**< The number of samples in a batch; 0 for 16. */
    uint64_t seed;      /**< With the epoch number, this determines all random choices. */
    /**
     * The name of a mask [samples, length] that is zero on padding.
     *
     * With a source, the mask is appended to each batch. It follows the first entry whose length varies, and
     * up to 256 samples may be read ahead to find that entry.
     *
     * With columns, the mask must be one of them. It and the other padded columns are trimmed to the batch's
     * longest sample. A column counts as padded if its shape starts with the mask's, and it either holds
     * positions, or has a single value in all its padding and is not one-hot.
     */
    const char *mask;
    /**
     * Scalar fill values for a source's entries, by name; the default is zero. Implies `pad`. With columns,
     * only the names matter: exactly these columns are trimmed with the mask.
     */
    tn_list *pad_values;
    /**
     * Sort this many samples at a time by length, rounded down to whole batches; INT64_MAX for the whole
     * epoch. With columns, this needs `mask`.
     */
    int64_t bucket_window;
    int64_t shuffle_buffer; /**< The size of a source's shuffle buffer, in samples; 0 for 1024. */
    /**
     * Take samples `shard`, `shard + shard_count` and so on. All shards need the same seed. A count of 0
     * means 1.
     */
    int64_t shard, shard_count;
    /**
     * Resume at a position from a batcher with the same data and options. A source is read again up to there.
     */
    tn_batcher_position start;
    /**
     * Prepare up to this many batches, at most 1024, on a thread that starts at the epoch's first
     * tn_batcher_next. Callbacks then run on that thread, and must not use the batcher. Close the batcher
     * before freeing anything that they use.
     */
    int64_t prefetch;
    /** Returns a replacement for `batch`. `generator` is specific to the seed, epoch, shard and batch. */
    tn_list *(*transform)(tn_scope *s, void *context, tn_list *batch, tn_generator *generator);
    void *context;       /**< Passed to `transform`. */
    tn_dtype mask_dtype; /**< The dtype of a source's mask; 0 for bool. */
    bool keep_last;      /**< Return a short last batch instead of dropping it. */
    bool shuffle;        /**< Visit the samples in a new random order in each epoch. */
    /** Pad each entry of a source's samples along its first axis. `mask` and `bucket_window` imply it. */
    bool pad;
    uint8_t reserved[1];
    /**
     * Treat each batch's first entry as seed nodes, and replace it with the result of tn_sample_neighbors,
     * before any `transform`. The batcher keeps the sampler alive.
     */
    tn_neighbor_sampler *sampler;
} tn_batcher_options;

/**
 * A stream of samples; create one with TN_OPTIONS. Its callbacks never run concurrently. `next` and `restart`
 * receive a private scope, which is emptied after each call, and report errors in it. That scope is never
 * cancelled. If `next` itself fails with TN_ERR_CANCELLED, it is asked for the same sample again.
 */
typedef struct tn_source {
    size_t size;
    /**
     * Returns a sample, or NULL at the end or after tn_fail. The sample is copied, so its buffer may be
     * reused.
     */
    tn_list *(*next)(tn_scope *s, void *context);
    /** Goes back to the first sample. NULL for a source that cannot. */
    void (*restart)(tn_scope *s, void *context);
    /** May be NULL. Called exactly once: when the batcher is closed or freed, or cannot be made. */
    void (*release)(void *context);
    void *context;
} tn_source;

/**
 * A batcher over columns, whose first axes index the samples and must have the same size. It keeps the
 * columns alive. An unshuffled batch is a view of them, and a shuffled one is a copy.
 */
TN_API tn_batcher *tn_batcher_from_list(tn_scope *s, tn_list *columns, const tn_batcher_options *options);

/** A batcher over a source, which may be endless. It reads ahead only as far as the options require. */
TN_API tn_batcher *tn_batcher_from_source(tn_scope *s, const tn_source *source,
                                          const tn_batcher_options *options);

/**
 * The next batch, which is never empty. Returns NULL on an error, and from the end of the epoch until a
 * restart.
 *
 * A sample is bad if it fails, or differs from the first in its batch in names, dtypes or shapes. It still
 * takes its slot, and its batch fails, even one that would be dropped, with the first error and the sample's
 * zero-based index in the epoch. Once the error is cleared, later batches are unaffected, except that a batch
 * ends at most 2^20 samples after a bad one. In bucketing, a bad sample counts as the shortest. Running out
 * of memory, and any failure after 2^16 consecutive ones, fails the call that reads the sample, which in a
 * shuffled or bucketed source then takes no slot.
 *
 * A cancelled call consumes nothing: the next call returns the same batch.
 */
TN_API tn_list *tn_batcher_next(tn_scope *s, tn_batcher *batcher);

/**
 * A batch with no samples, for a shard that has ended before the others. It has the names, dtypes and other
 * axes of a real batch, and passes through the sampler and the transform on the caller's thread. After
 * tn_batcher_next has reached the end of the epoch, each empty batch advances the position, so that all
 * shards agree on it. Without `keep_last`, returns NULL with no error. If a source has not yet produced a
 * batch, returns a list with no entries.
 */
TN_API tn_list *tn_batcher_empty_batch(tn_scope *s, tn_batcher *batcher);

/** Starts the next epoch, even if this one is unfinished. If the call is cancelled, this epoch continues. */
TN_API tn_status tn_batcher_restart(tn_scope *s, tn_batcher *batcher);

/**
 * The position, for the option `start`. Prefetched batches count only once they are returned. Zero for NULL.
 */
TN_API tn_batcher_position tn_batcher_tell(const tn_batcher *batcher);

/**
 * Calls `function` in `s` on each remaining batch of the epoch, and concatenates the results in the samples'
 * original order. Each result must have one row per sample. Other axes that differ between batches are padded
 * with zeros, but an axis that follows the batch size, as in `x @ x.T`, is an error unless the batcher pads.
 * The batcher must have `keep_last`. The results keep their autograd graph, so turn recording off for
 * inference. If no batch remains, returns an empty list.
 */
TN_API tn_list *tn_batcher_map(tn_scope *s, tn_batcher *batcher,
                               tn_list *(*function)(tn_scope *s, void *context, tn_list *batch),
                               void *context);

/**
 * Waits for any callback on the prefetch thread, and releases the source or the columns. It works even if a
 * scope has an error. Existing batches stay valid, but asking for another is an error. Does nothing for NULL
 * or a closed batcher.
 */
TN_API void tn_batcher_close(tn_batcher *batcher);

#endif
