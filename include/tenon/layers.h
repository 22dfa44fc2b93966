/*
 * The layers of networks, as plain functions. Layouts are PyTorch's, so its weights serve as they are. Each
 * pair in the options is {height, width}, and no member of one may exceed 2^31 - 1.
 */
#ifndef TENON_LAYERS_H
#define TENON_LAYERS_H

#include <tenon/random.h>

/**
 * x weight^T + bias, for `x` [..., inputs], `weight` [outputs, inputs] and `bias` [outputs]. For no bias, use
 * tn_matmul.
 */
TN_API tn_tensor *tn_linear(tn_scope *s, tn_tensor *x, tn_tensor *weight, tn_tensor *bias);

/** The rows of `table`, a matrix, that the integers `ids` name: [..., width]. A negative id is an error. */
TN_API tn_tensor *tn_embedding(tn_scope *s, tn_tensor *table, tn_tensor *ids);

/**
 * (x - mean) / sqrt(variance + epsilon) * weight + bias. The mean and the population variance are over the
 * last axes of `x`, which must have the shape of `weight`. `bias` broadcasts to that shape.
 */
TN_API tn_tensor *tn_layer_norm(tn_scope *s, tn_tensor *x, tn_tensor *weight, tn_tensor *bias,
                                double epsilon);

/**
 * Zeroes each float with this probability, from 0 to 1, and scales the rest by 1 / (1 - probability). With 0,
 * as for evaluation, it gives `x` itself and draws nothing.
 */
TN_API tn_tensor *tn_dropout(tn_scope *s, tn_generator *generator, tn_tensor *x, double probability);

/** For tn_conv2d. */
typedef struct tn_conv2d_options {
    size_t size;
    tn_tensor *bias;     /**< [outputs]; by default none. */
    int64_t stride[2];   /**< From one window to the next; by default 1. */
    int64_t padding[2];  /**< Zeros on both sides. */
    int64_t dilation[2]; /**< From one element of a window to the next; by default 1. */
    int64_t groups;      /**< Runs of channels and of outputs that meet only each other; by default 1. */
} tn_conv2d_options;

/**
 * Slides `weight` [outputs, channels / groups, rows, columns], not flipped, over the images `x` [batch,
 * channels, height, width], and gives [batch, outputs, places down, places across]. The operands must meet in
 * a float dtype, and the window must fit the padded image.
 */
TN_API tn_tensor *tn_conv2d(tn_scope *s, tn_tensor *x, tn_tensor *weight, const tn_conv2d_options *options);

/** For tn_max_pool2d and tn_avg_pool2d. */
typedef struct tn_pool2d_options {
    size_t size;
    int64_t stride[2];   /**< By default the window's size. */
    int64_t padding[2];  /**< On both sides; at most half the window's size. */
    int64_t dilation[2]; /**< By default 1. */
} tn_pool2d_options;

/**
 * The largest in each window of `rows` by `columns` over the last two axes of the floats `x`. Padding is
 * never chosen, and NaN always is. The gradient goes to the first of equals, in row-major order.
 */
TN_API tn_tensor *tn_max_pool2d(tn_scope *s, tn_tensor *x, int64_t rows, int64_t columns,
                                const tn_pool2d_options *options);

/** As tn_max_pool2d, with the mean of each window, in which padding counts as zeros. */
TN_API tn_tensor *tn_avg_pool2d(tn_scope *s, tn_tensor *x, int64_t rows, int64_t columns,
                                const tn_pool2d_options *options);

#endif
