/* Running a model over a whole dataset. */
#ifndef TENON_DATASET_H
#define TENON_DATASET_H

#include <tenon/batch.h>
#include <tenon/model.h>

/** For tn_model_run_all. */
typedef struct tn_run_all_options {
    size_t size;
    /** Sees each batch with its outputs, and returns what to keep: `outputs`, or any list of as many rows. */
    tn_list *(*finish)(tn_scope *s, void *context, tn_list *batch, tn_list *outputs);
    void *context; /**< For `finish`. */
} tn_run_all_options;

/**
 * tn_batcher_map with tn_model_run: the outputs for all samples, in their original order. The batcher must
 * have `keep_last`, and may have any batch size. If the first axis of an input is fixed, the model gets that
 * many samples at a time, with the last repeated to fill a short run.
 */
TN_API tn_list *tn_model_run_all(tn_scope *s, tn_model *model, tn_batcher *batcher,
                                 const tn_run_all_options *options);

#endif
