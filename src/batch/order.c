/* The order in which samples are visited. */
#include "base/scope.h"
#include "batch/feed.h"

#include <tenon/tenon.h>

tn_generator *order_generator(tn_scope *s, const tn_batcher_options *options, tn_batcher_position use) {
    /*
     * The seed itself is for the permutation that all shards share. A large odd step keeps these away from
     * the seeds next to it, which other runs are likely to use.
     */
    const uint64_t step = 0x9e3779b97f4a7c15;
    uint64_t part = ((uint64_t)use.batch + 1) * (uint64_t)options->shard_count + (uint64_t)options->shard;
    return tn_generator_new(s, options->seed + (part + 1) * step, (uint64_t)use.epoch);
}

tn_tensor *order_by_length(tn_scope *s, const tn_batcher_options *options, tn_tensor *lengths,
                           tn_generator *random) {
    int64_t size = options->batch_size, batches = tn_count(lengths) / size, whole = batches * size;
    /* A short batch to be dropped is not sorted, or it would always be the longest samples that went. */
    int64_t sorted = options->keep_last ? tn_count(lengths) : whole;
    tn_tensor *order = tn_argsort(s, tn_slice(s, lengths, 0, 0, sorted, 1), 0, TN_ASCENDING);
    tn_device device = tn_device_of(order);
    /* With no whole batch, the size may be one that no shape can have. */
    tn_tensor *rows =
        tn_reshape(s, tn_slice(s, order, 0, 0, whole, 1), TN_SHAPE(batches, batches ? size : 0));
    if (options->shuffle && batches > 1)
        rows = tn_take(s, rows, tn_to_device(s, tn_random_permutation(s, random, batches), device), 0);
    tn_tensor *rest = options->keep_last
                          ? tn_slice(s, order, 0, whole, TN_END, 1)
                          : tn_to_device(s, tn_arange(s, TN_I64, whole, tn_count(lengths), 1), device);
    return tn_concat(s, TN_TENSORS(tn_reshape(s, rows, TN_SHAPE(whole)), rest), 0);
}
