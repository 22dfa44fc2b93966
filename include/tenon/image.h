/* Image preprocessing: resizing and normalising pixels for a model. */
#ifndef TENON_IMAGE_H
#define TENON_IMAGE_H

#include <tenon/tensor.h>

/** How to handle an image whose aspect ratio differs from the output's. */
typedef enum tn_image_fit {
    TN_IMAGE_STRETCH = 0,  /**< Scale each side independently. */
    TN_IMAGE_CROP = 1,     /**< Scale it to cover the output, and keep the centre. */
    TN_IMAGE_LETTERBOX = 2 /**< Scale it to fit inside the output, and fill the margins. */
} tn_image_fit;

/** For tn_prepare_image. */
typedef struct tn_image_options {
    size_t size;
    int64_t height, width; /**< The output size; 0 for the image's own. */
    int64_t shorter_side;  /**< For TN_IMAGE_CROP: first scale the shorter side to this, such as 256. */
    tn_ints channels;      /**< The input channel for each output one: 2, 1, 0 for BGR. Empty for all. */
    /** One per output channel. The output is (pixel / 255 - mean) / deviation. A deviation of 0 means 1. */
    double mean[4], deviation[4];
    tn_image_fit fit;   /**< By default, stretch. */
    tn_dtype dtype;     /**< A float dtype; 0 for f32. TN_U8 gives pixels, with no mean or deviation. */
    uint8_t fill;       /**< The pixel value for areas that the image does not cover. */
    bool channels_last; /**< Give [height, width, channels]. */
    uint8_t reserved[6];
} tn_image_options;

/**
 * Takes u8 pixels in host memory, as [height, width], [height, width, channels] or a batch of the latter.
 * Returns [channels, height, width], or a batch of that, on the scope's device. Resizing is bilinear with
 * antialiasing, and rounds to whole pixel values. A side may have up to 2^24 pixels, and the output up to 4
 * channels.
 */
TN_API tn_tensor *tn_prepare_image(tn_scope *s, tn_tensor *pixels, const tn_image_options *options);

#endif
