/*
 * Pooling of floats over the last two axes, or with `channels_last`, which is the fastest on a CPU, over the
 * two before the last. Each pair in the options is {height, width}, and no member of one may exceed 2^31 - 1.
 */
#ifndef TENON_POOLING_H
#define TENON_POOLING_H

#include <tenon/tensor.h>

/** For tn_max_pool2d and tn_avg_pool2d. The padding on each side must be less than the window's span. */
typedef struct tn_pool2d_options {
    size_t size;
    int64_t stride[2];        /**< By default the window's size. */
    int64_t padding[2];       /**< On both sides. */
    int64_t dilation[2];      /**< By default 1. */
    int64_t extra_padding[2]; /**< Added to `padding` at the bottom and right; at least -padding. */
    /** Round the output size up, unless the last window would then start past the image. */
    bool ceil_mode;
    bool exclude_padding; /**< Take a mean over only the elements of the image. */
    bool channels_last;
    uint8_t reserved[5];
} tn_pool2d_options;

/**
 * The maximum of each window of `rows` by `columns`. Padding is never selected, and NaN propagates. In a tie,
 * the gradient goes to the first element in row-major order.
 */
TN_API tn_tensor *tn_max_pool2d(tn_scope *s, tn_tensor *x, int64_t rows, int64_t columns,
                                const tn_pool2d_options *options);

/**
 * As tn_max_pool2d, with the mean of each window. Padding counts as zeros by default. The part of a window
 * that `ceil_mode` extends beyond the padding never counts.
 */
TN_API tn_tensor *tn_avg_pool2d(tn_scope *s, tn_tensor *x, int64_t rows, int64_t columns,
                                const tn_pool2d_options *options);

/** For layers whose only option is where the channels are. */
typedef struct tn_layout_options {
    size_t size;
    bool channels_last;
    uint8_t reserved[7];
} tn_layout_options;

/**
 * Pooling to a given `height` and `width`, each 1 or more. Along an axis of n elements, output i of m covers
 * the elements from floor(i n / m) to before ceil((i + 1) n / m). So 1 by 1 is global pooling. The image must
 * not be empty.
 */
TN_API tn_tensor *tn_adaptive_max_pool2d(tn_scope *s, tn_tensor *x, int64_t height, int64_t width,
                                         const tn_layout_options *options);
TN_API tn_tensor *tn_adaptive_avg_pool2d(tn_scope *s, tn_tensor *x, int64_t height, int64_t width,
                                         const tn_layout_options *options);

#endif
