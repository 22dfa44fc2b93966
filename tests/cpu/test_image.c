/* From pixels to a model's input. The Python tests hold resizing to Pillow's. */
#include "support/testing.h"

#define PREPARED(pixels, ...) tn_prepare_image(s, pixels, TN_OPTIONS(tn_image_options, __VA_ARGS__))

static tn_tensor *row_of(numbers levels) {
    return tensor_of(TN_U8, TN_SHAPE(1, (int64_t)levels.count), levels);
}

TEST(channels_are_chosen_scaled_and_moved_to_the_front) {
    tn_tensor *rgba = tensor_of(TN_U8, TN_SHAPE(1, 2, 4), VALUES(0, 51, 102, 9, 153, 204, 255, 9));
    assert_tensor_near(
        PREPARED(rgba, .channels = TN_INTS(2, 1, 0), .mean = {0.4, 0, 1}, .deviation = {0.5, 0, 2}), TN_F32,
        TN_SHAPE(3, 1, 2), VALUES(0, 1.2, 0.2, 0.8, -0.5, -0.2), 0, 1e-6);
    assert_same(PREPARED(rgba, .dtype = TN_U8, .channels_last = true), rgba);
    assert_tensor(PREPARED(row_of(VALUES(0, 255)), .channels = TN_INTS(0, 0), .dtype = TN_F16), TN_F16,
                  TN_SHAPE(2, 1, 2), VALUES(0, 1, 0, 1));
}

TEST(growing_interpolates_and_shrinking_weighs_every_pixel) {
    assert_tensor(PREPARED(row_of(VALUES(0, 100)), .width = 4, .dtype = TN_U8), TN_U8, TN_SHAPE(1, 1, 4),
                  VALUES(0, 25, 75, 100));
    /* The weights are 3, 3 and 1 sevenths. */
    assert_tensor(PREPARED(row_of(VALUES(70, 0, 140, 210)), .width = 2, .dtype = TN_U8), TN_U8,
                  TN_SHAPE(1, 1, 2), VALUES(50, 150));
}

TEST(a_crop_keeps_the_centre_and_a_letterbox_fills_the_rest) {
    tn_tensor *wide = row_of(VALUES(1, 2, 3));
    assert_tensor(PREPARED(wide, .width = 1, .fit = TN_IMAGE_CROP, .dtype = TN_U8), TN_U8, TN_SHAPE(1, 1, 1),
                  VALUES(2));
    assert_tensor(PREPARED(wide, .height = 3, .fit = TN_IMAGE_LETTERBOX, .fill = 9, .dtype = TN_U8), TN_U8,
                  TN_SHAPE(1, 3, 3), VALUES(9, 9, 9, 1, 2, 3, 9, 9, 9));
}

TEST(a_flat_image_stays_flat_at_any_size) {
    for (int turn = 0; turn < 300; turn++) {
        tn_tensor *white =
            tn_full(s, TN_U8, TN_SHAPE(1 + random_below(40), 1 + random_below(40), 3), tn_int(s, 255));
        int64_t height = 1 + random_below(40), width = 1 + random_below(40);
        assert_same(
            PREPARED(white, .height = height, .width = width, .fit = (tn_image_fit)(turn % 3), .fill = 255),
            tn_ones(s, TN_F32, TN_SHAPE(3, height, width)));
    }
}

TEST(a_batch_in_any_layout_is_its_images_one_by_one) {
    const tn_image_options *options = TN_OPTIONS(tn_image_options, .height = 40, .width = 90);
    tn_tensor *images = random_tensor(TN_U8, TN_SHAPE(3, 70, 50, 3), 0, 256);
    for (layout how = 0; how < LAYOUT_COUNT; how++)
        assert_same(tn_select(s, tn_prepare_image(s, laid_out(images, how), options), 0, 2),
                    tn_prepare_image(s, tn_select(s, images, 0, 2), options));
    assert_tensor(tn_prepare_image(s, tn_slice(s, images, 0, 0, 0, 1), options), TN_F32,
                  TN_SHAPE(0, 3, 40, 90), NO_VALUES);
}

TEST(millions_of_pixels_shrink_to_their_level) {
    tn_tensor *row = tn_full(s, TN_U8, TN_SHAPE(1, 1 << 22), tn_int(s, 201));
    assert_tensor(PREPARED(row, .width = 1, .dtype = TN_U8), TN_U8, TN_SHAPE(1, 1, 1), VALUES(201));
    assert_tensor(PREPARED(tn_matrix_transpose(s, row), .height = 1, .dtype = TN_U8), TN_U8,
                  TN_SHAPE(1, 1, 1), VALUES(201));
    tn_tensor *half = tn_multiply(
        s, tn_astype(s, tn_less(s, tn_arange(s, TN_I32, 0, 1000, 1), tn_int(s, 500)), TN_U8), tn_int(s, 200));
    assert_tensor(PREPARED(tn_reshape(s, half, TN_SHAPE(1, -1)), .width = 1, .dtype = TN_U8), TN_U8,
                  TN_SHAPE(1, 1, 1), VALUES(100));
    assert_tensor(PREPARED(tn_reshape(s, half, TN_SHAPE(-1, 1)), .height = 1, .dtype = TN_U8), TN_U8,
                  TN_SHAPE(1, 1, 1), VALUES(100));
}

TEST(a_result_of_f64_has_its_precision_and_range) {
    assert_tensor(PREPARED(row_of(VALUES(1, 200)), .dtype = TN_F64, .deviation = {0x1p-200}), TN_F64,
                  TN_SHAPE(1, 1, 2), VALUES(1 / 255.0 * 0x1p200, 200 / 255.0 * 0x1p200));
}

TEST(bad_input_is_refused) {
    tn_tensor *good = row_of(VALUES(1, 2));
    assert_fails(tn_prepare_image(s, NULL, NULL), TN_ERR_ARGUMENT, "pixels is NULL");
    assert_fails(tn_prepare_image(s, tn_astype(s, good, TN_F32), NULL), TN_ERR_DTYPE,
                 "must be u8, but are f32");
    assert_fails(tn_prepare_image(s, VECTOR(TN_U8, 1), NULL), TN_ERR_SHAPE, "rank 2, 3 or 4");
    assert_fails(tn_prepare_image(s, tn_zeros(s, TN_U8, TN_SHAPE(0, 3)), NULL), TN_ERR_SHAPE, "empty");
    assert_fails(tn_prepare_image(s, tn_zeros(s, TN_U8, TN_SHAPE(3, 8, 8)), NULL), TN_ERR_LIMIT,
                 "8 channels");
    assert_fails(PREPARED(good, .height = -1), TN_ERR_ARGUMENT, "negative");
    assert_fails(PREPARED(good, .width = INT64_MAX), TN_ERR_LIMIT, "a side may have");
    assert_fails(PREPARED(good, .fit = (tn_image_fit)3), TN_ERR_ARGUMENT, "no fit 3");
    assert_fails(PREPARED(good, .shorter_side = 2), TN_ERR_ARGUMENT, "only for a crop");
    assert_fails(PREPARED(good, .channels = TN_INTS(1)), TN_ERR_INDEX, "no channel 1");
    assert_fails(PREPARED(good, .mean = {NAN}), TN_ERR_ARGUMENT, "finite");
    assert_fails(PREPARED(good, .mean = {1}, .dtype = TN_U8), TN_ERR_ARGUMENT, "takes no mean");
    assert_fails(PREPARED(good, .dtype = TN_I32), TN_ERR_DTYPE, "u8 or of a float");
}

RUN_TESTS(CASE(channels_are_chosen_scaled_and_moved_to_the_front),
          CASE(growing_interpolates_and_shrinking_weighs_every_pixel),
          CASE(a_crop_keeps_the_centre_and_a_letterbox_fills_the_rest),
          CASE(a_flat_image_stays_flat_at_any_size), CASE(a_batch_in_any_layout_is_its_images_one_by_one),
          CASE(millions_of_pixels_shrink_to_their_level), CASE(a_result_of_f64_has_its_precision_and_range),
          CASE(bad_input_is_refused))
