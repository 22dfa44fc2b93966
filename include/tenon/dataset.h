/* Running a model over a whole dataset. */
#ifndef TENON_DATASET_H
#define TENON_DATASET_H

#include <tenon/batch.h>
#include <tenon/model.h>

/** For tn_model_run_all. */
typedef struct tn_run_all_options {
    size_t size;
    /**
     * Receives each batch and its outputs, and returns what to keep: `outputs`, or any list with as many
     * rows.
     */
    tn_list *(*finish)(tn_scope *s, void *context, tn_list *batch, tn_list *outputs);
    void *context; /**< Passed to `finish`. */
} tn_run_all_options;

/**
 * Runs the model on each batch, as tn_batcher_map does, and returns the outputs for all samples in their
 * original order. The batcher must have `keep_last`, and may have any batch size. If an input's first axis is
 * fixed, the model gets that many samples at a time, and a short group is filled by repeating its last
 * sample.
 */
TN_API tn_list *tn_model_run_all(tn_scope *s, tn_model *model, tn_batcher *batcher,
                                 const tn_run_all_options *options);

#endif
