/* Losses. Each takes logits or predictions, and is also differentiable with respect to float targets. */
#ifndef TENON_LOSSES_H
#define TENON_LOSSES_H

#include <tenon/tensor.h>

/** How the samples' losses are combined. */
typedef enum tn_loss_reduction { TN_LOSS_MEAN = 0, TN_LOSS_SUM = 1, TN_LOSS_NONE = 2 } tn_loss_reduction;

/**
 * The mean over samples of -log softmax(logits)[class], with the classes along the last axis. `targets` holds
 * an integer class for each sample, or is floats of the shape of `logits`: each class's probability. A sample
 * of class -100 is ignored, and the mean of no samples is NaN.
 */
TN_API tn_tensor *tn_cross_entropy(tn_scope *s, tn_tensor *logits, tn_tensor *targets);

/** For tn_cross_entropy_with. */
typedef struct tn_cross_entropy_options {
    size_t size;
    /**
     * [classes], which scale each class's term and have no gradient. With integer targets, the mean then
     * divides by the sum of the samples' weights.
     */
    tn_tensor *weight;
    int64_t ignore_index TN_DEFAULT_(-100); /**< The class that is ignored; by default -100. */
    double label_smoothing;                 /**< From 0 to 1: the share that is spread over all classes. */
    tn_loss_reduction reduction;
    bool preset TN_DEFAULT_(true); /**< Set by TN_OPTIONS. Without it, a zero means the default. */
    uint8_t reserved[3];
} tn_cross_entropy_options;
#define TN_DEFAULTS_tn_cross_entropy_options_ (.ignore_index = -100)

/** As tn_cross_entropy, with options. A sample that is ignored has a loss and a gradient of 0. */
TN_API tn_tensor *tn_cross_entropy_with(tn_scope *s, tn_tensor *logits, tn_tensor *targets,
                                        const tn_cross_entropy_options *options);

/** For tn_binary_cross_entropy. Both weights broadcast to the logits. */
typedef struct tn_binary_cross_entropy_options {
    size_t size;
    tn_tensor *weight;          /**< Scales each element's loss. */
    tn_tensor *positive_weight; /**< Scales the first term alone. */
    tn_loss_reduction reduction;
    uint8_t reserved[4];
} tn_binary_cross_entropy_options;

/**
 * The mean of -t log sigmoid(x) - (1 - t) log sigmoid(-x). It takes the `logits` x, and not probabilities.
 * The `targets` t, from 0 to 1 and of any dtype, have the same shape.
 */
TN_API tn_tensor *tn_binary_cross_entropy(tn_scope *s, tn_tensor *logits, tn_tensor *targets,
                                          const tn_binary_cross_entropy_options *options);

/**
 * The mean of (predictions - targets)^2. The shapes must be equal: broadcasting here is usually a mistake.
 */
TN_API tn_tensor *tn_mean_squared_error(tn_scope *s, tn_tensor *predictions, tn_tensor *targets);

#endif
