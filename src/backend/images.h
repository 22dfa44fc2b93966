/* The entries for images. Only the host has them. */
#ifndef TENON_BACKEND_IMAGES_H
#define TENON_BACKEND_IMAGES_H

#include "tensor/tensor.h"

enum { IMAGE_MOST_CHANNELS = 4, IMAGE_LEVELS = 256 };

typedef struct {
    int64_t height, width; /* of the whole image once scaled, of which the result shows the centre */
    int64_t origin[IMAGE_MOST_CHANNELS]; /* the image's channel for each of the result's */
    const tn_tensor *values;             /* [channels, IMAGE_LEVELS], contiguous: what each level becomes */
    uint8_t fill;                        /* the level wherever the image does not reach */
} image_plan;

struct image_entries {
    /*
     * Bilinear with antialiasing, rounded to whole levels. Both tensors are [images, height, width, channels]
     * and not empty. `pixels` is contiguous u8; `out` has any strides, and the dtype of the plan's values.
     */
    void (*resize)(tn_scope *s, tn_tensor *out, const tn_tensor *pixels, const image_plan *plan);
};

#endif
