/* The layers of networks, as plain functions. Layouts are PyTorch's, so its weights work unchanged. */
#ifndef TENON_LAYERS_H
#define TENON_LAYERS_H

#include <tenon/convolution.h>
#include <tenon/pooling.h>
#include <tenon/products.h>
#include <tenon/random.h>

/** The rows of `table`, a matrix, that the integers `ids` name: [..., width]. A negative id is an error. */
TN_API tn_tensor *tn_embedding(tn_scope *s, tn_tensor *table, tn_tensor *ids);

/**
 * (x - mean) / sqrt(variance + epsilon) * weight + bias. The mean and the population variance are over the
 * last axes of `x`, which must have the shape of `weight`, or over the last axis if `weight` is NULL. `bias`
 * broadcasts to those axes, or is NULL.
 */
TN_API tn_tensor *tn_layer_norm(tn_scope *s, tn_tensor *x, tn_tensor *weight, tn_tensor *bias,
                                double epsilon);

/** x / sqrt(mean(x^2) + epsilon) * weight, over the same axes as tn_layer_norm. `weight` may be NULL. */
TN_API tn_tensor *tn_rms_norm(tn_scope *s, tn_tensor *x, tn_tensor *weight, double epsilon);

/** For tn_batch_norm. */
typedef struct tn_batch_norm_options {
    size_t size;
    /** Floats [channels], both or neither. They may be variables, but no gradient flows to them. */
    tn_tensor *running_mean, *running_variance;
    double momentum TN_DEFAULT_(0.1); /**< The batch's share in an update, from 0 to 1; by default 0.1. */
    bool training;
    bool channels_last;
    bool preset TN_DEFAULT_(true); /**< Set by TN_OPTIONS. Without it, a zero means the default. */
    uint8_t reserved[5];
} tn_batch_norm_options;
#define TN_DEFAULTS_tn_batch_norm_options_ (.momentum = 0.1)

/**
 * The formula of tn_layer_norm for `x` [batch, channels, ...], with a mean and a variance for each channel.
 * `weight` and `bias` are each [channels] or NULL. It uses the running statistics if they are given and
 * `training` is false. Otherwise it uses those of the batch, which must have more than one value for each
 * channel.
 *
 * Training moves the running statistics, in place, toward the batch's mean and its sample variance, whose
 * divisor is one less than the count. A call that fails, or has an empty batch, leaves them as they were.
 */
TN_API tn_tensor *tn_batch_norm(tn_scope *s, tn_tensor *x, tn_tensor *weight, tn_tensor *bias, double epsilon,
                                const tn_batch_norm_options *options);

/**
 * The formula of tn_layer_norm for `x` [batch, channels, ...], with a mean and a variance for each of
 * `groups` equal groups of consecutive channels in each sample. `weight` and `bias` are each [channels] or
 * NULL.
 */
TN_API tn_tensor *tn_group_norm(tn_scope *s, tn_tensor *x, int64_t groups, tn_tensor *weight, tn_tensor *bias,
                                double epsilon, const tn_layout_options *options);

/** As tn_group_norm, with a group for each channel. */
TN_API tn_tensor *tn_instance_norm(tn_scope *s, tn_tensor *x, tn_tensor *weight, tn_tensor *bias,
                                   double epsilon, const tn_layout_options *options);

/** For tn_rope. */
typedef struct tn_rope_options {
    size_t size;
    double base;            /**< Above 0; by default 10000. Pair i has the frequency base^(-2 i / size). */
    tn_tensor *frequencies; /**< [size / 2] radians for each position, in place of those of `base`. */
    bool interleaved; /**< Pair elements 2 i and 2 i + 1. By default i and i + size / 2, as Llama does. */
    uint8_t reserved[7];
} tn_rope_options;

/**
 * Rotary position embedding. Rotates each pair of the floats `x` [..., size] by its position times its
 * frequency, an angle that is computed in f64. `size` is even. `positions` are integers or floats that
 * broadcast to the other axes: [length] for [heads, length, size], and [length, 1] for [length, heads, size].
 * The result has the dtype and the shape of `x`.
 */
TN_API tn_tensor *tn_rope(tn_scope *s, tn_tensor *x, tn_tensor *positions, const tn_rope_options *options);

/**
 * Zeroes each float with this probability, from 0 to 1, and scales the rest by 1 / (1 - probability). With 0,
 * as for evaluation, it gives `x` itself and draws nothing.
 */
TN_API tn_tensor *tn_dropout(tn_scope *s, tn_generator *generator, tn_tensor *x, double probability);

#endif
