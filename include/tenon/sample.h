/* Sampling: choosing a language model's next token from its logits. */
#ifndef TENON_SAMPLE_H
#define TENON_SAMPLE_H

#include <tenon/random.h>

/** For tn_sample. The options apply in this order. The most likely token is always kept. */
typedef struct tn_sample_options {
    size_t size;
    /** Divides the logits; by default 1. 0 means greedy decoding, which does not advance the generator. */
    double temperature TN_DEFAULT_(1);
    int64_t top_k; /**< Keep this many of the most likely tokens; 0 for all. */
    /**
     * Keep the smallest set of most likely tokens whose probability, among those left, reaches this. From 0
     * to 1; by default 1.
     */
    double top_p TN_DEFAULT_(1);
    double min_p;                  /**< Drop tokens below this times the top probability. From 0 to 1. */
    bool preset TN_DEFAULT_(true); /**< Set by TN_OPTIONS. If false, a zero field means its default. */
    uint8_t reserved[7];
} tn_sample_options;
#define TN_DEFAULTS_tn_sample_options_ (.temperature = 1, .top_p = 1)

/**
 * Draws an i64 id from the softmax of each row of `logits`, a float tensor [..., vocabulary] that is read as
 * f32. Ties go to the lower id. A token at -inf is never drawn. A row that is all -inf, or contains NaN or
 * +inf, is TN_ERR_ARGUMENT.
 */
TN_API tn_tensor *tn_sample(tn_scope *s, tn_generator *generator, tn_tensor *logits,
                            const tn_sample_options *options);

#endif
