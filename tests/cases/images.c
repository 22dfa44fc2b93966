/* Images. */
#include "support/cases.h"

RUN(resized,
    tn_prepare_image(s, tn_to_device(s, tn_astype(s, in[0], TN_U8), TN_CPU),
                     TN_OPTIONS(tn_image_options, .height = 3, .width = 4, .fit = TN_IMAGE_LETTERBOX)))

CASES(images) = {
    CONSTANT_ROW(prepare_image, "pixels are integers", resized, INPUT_BETWEEN(0, 255, 5, 9, 3)),
    {0},
};
