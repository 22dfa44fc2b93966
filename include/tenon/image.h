/* From pixels to a model's input. */
#ifndef TENON_IMAGE_H
#define TENON_IMAGE_H

#include <tenon/tensor.h>

/** What to do with an image whose proportions are not the result's. */
typedef enum tn_image_fit {
    TN_IMAGE_STRETCH = 0,  /**< Scale each side on its own. */
    TN_IMAGE_CROP = 1,     /**< Scale it to cover the result, and keep the centre. */
    TN_IMAGE_LETTERBOX = 2 /**< Scale it to lie within the result, and fill the rest. */
} tn_image_fit;

/** For tn_prepare_image. */
typedef struct tn_image_options {
    size_t size;
    int64_t height, width; /**< Of the result; 0 for the image's own. */
    int64_t shorter_side;  /**< For TN_IMAGE_CROP: scale the shorter side to this instead, as 256 for 224. */
    tn_ints channels; /**< The image's channel for each of the result's: 2, 1, 0 for BGR. None for all. */
    /**
     * For each channel of the result, which is (level / 255 - mean) / deviation. A deviation of 0 means 1.
     */
    double mean[4], deviation[4];
    tn_image_fit fit; /**< By default, stretch. */
    tn_dtype dtype; /**< A float dtype; 0 for f32. TN_U8 gives the levels, and takes no mean or deviation. */
    uint8_t fill;   /**< The level wherever the image does not reach. */
    bool channels_last; /**< Give [height, width, channels]. */
    uint8_t reserved[6];
} tn_image_options;

/**
 * Takes u8 pixels in host memory, as [height, width], [height, width, channels] or a batch of the latter.
 * Gives [channels, height, width], or a batch of that, on the scope's device. Resizing is bilinear with
 * antialiasing, rounded to whole levels. A side may have up to 2^24 pixels, and the result up to 4 channels.
 */
TN_API tn_tensor *tn_prepare_image(tn_scope *s, tn_tensor *pixels, const tn_image_options *options);

#endif
