/*
 * Convolution in one and two dimensions, and its transpose. Layouts are PyTorch's, so its weights work
 * unchanged. With the option `channels_last`, which is the fastest on a CPU, axis 1 of `x`, of the weight and
 * of the result is their last axis instead. The operands must promote to a float dtype.
 *
 * A weight may be encoded. One that is used many times is best given to tn_pack first.
 */
#ifndef TENON_CONVOLUTION_H
#define TENON_CONVOLUTION_H

#include <tenon/expr.h>

/** For tn_conv2d and tn_conv_transpose2d. A pair is {height, width}, and neither may exceed 2^31 - 1. */
typedef struct tn_conv2d_options {
    size_t size;
    tn_tensor *bias;           /**< [outputs]; by default none. */
    int64_t stride[2];         /**< The distance between windows; by default 1. */
    int64_t padding[2];        /**< Zeros on both sides. */
    int64_t dilation[2];       /**< The distance between a window's elements; by default 1. */
    int64_t groups;            /**< Independent groups of channels and outputs; by default 1. */
    int64_t extra_padding[2];  /**< Added to `padding` at the bottom and right; at least -padding. */
    int64_t output_padding[2]; /**< Only for the transpose: rows and columns added to the result's end. */
    /**
     * An element-wise formula such as "relu(y + residual)", in which `y` is the convolution with its bias.
     * It sees the sums before they are rounded, and does not change the result's dtype.
     */
    tn_expression *epilogue;
    tn_list *operands; /**< The other tensors that the epilogue names. They broadcast to the result. */
    bool channels_last;
    /**
     * Always use direct convolution. Otherwise a CPU may use Winograd's algorithm for 3 x 3 windows, which
     * rounds more: whole numbers do not give exact sums.
     */
    bool direct;
    uint8_t reserved[6];
} tn_conv2d_options;

/**
 * Slides `weight` [outputs, channels / groups, rows, columns], not flipped, over the images `x`
 * [batch, channels, height, width], and gives [batch, outputs, output height, output width]. The window must
 * fit the padded image.
 */
TN_API tn_tensor *tn_conv2d(tn_scope *s, tn_tensor *x, tn_tensor *weight, const tn_conv2d_options *options);

/**
 * The transpose of tn_conv2d: each element of `x` adds its multiple of a window of `weight` [channels,
 * outputs / groups, rows, columns] to the result, from which the padding is then cut. The result's height
 * must be 1 or more: (height - 1) stride + (rows - 1) dilation + 1 - 2 padding - extra_padding +
 * output_padding.
 */
TN_API tn_tensor *tn_conv_transpose2d(tn_scope *s, tn_tensor *x, tn_tensor *weight,
                                      const tn_conv2d_options *options);

/** For tn_conv1d and tn_conv_transpose1d. The members mean what those of tn_conv2d_options do. */
typedef struct tn_conv1d_options {
    size_t size;
    tn_tensor *bias;
    int64_t stride, padding, dilation, groups, extra_padding, output_padding;
    tn_expression *epilogue;
    tn_list *operands;
    bool channels_last;
    uint8_t reserved[7];
} tn_conv1d_options;

/** As tn_conv2d, for `x` [batch, channels, length] and `weight` [outputs, channels / groups, kernel size]. */
TN_API tn_tensor *tn_conv1d(tn_scope *s, tn_tensor *x, tn_tensor *weight, const tn_conv1d_options *options);

/**
 * As tn_conv_transpose2d, for `x` [batch, channels, length] and `weight`
 * [channels, outputs / groups, kernel size].
 */
TN_API tn_tensor *tn_conv_transpose1d(tn_scope *s, tn_tensor *x, tn_tensor *weight,
                                      const tn_conv1d_options *options);

#endif
