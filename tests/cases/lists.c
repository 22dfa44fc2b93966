/* Signatures and batchers. */
#include "support/cases.h"

static tn_tensor *first_batch(tn_tensor *column, bool shuffle) {
    tn_batcher *batcher = tn_batcher_from_list(
        s, TN_LIST(s, {"x", column}), TN_OPTIONS(tn_batcher_options, .batch_size = 3, .shuffle = shuffle));
    return tn_list_at(s, tn_batcher_next(s, batcher), 0);
}

static tn_list *same_sample(tn_scope *inner, void *context) {
    return TN_LIST(inner, {"x", context});
}

static tn_tensor *batch_from_source(tn_tensor *const *in) {
    tn_batcher *batcher =
        tn_batcher_from_source(s, TN_OPTIONS(tn_source, .next = same_sample, .context = in[0]), NULL);
    return tn_list_at(s, tn_batcher_next(s, batcher), 0);
}

RUN(batch_in_order, first_batch(in[0], false))
RUN(shuffled_batch, first_batch(in[0], true))

CASES(lists) = {
    ROW(batcher_next, batch_in_order, INPUT(5, 2)),
    ROW(batcher_next, shuffled_batch, INPUT(5, 2)),
    ROW(batcher_next, batch_from_source, INPUT(2)),
    NO_GRADIENT(signature_zeros, "it makes constants"),
    {0},
};
