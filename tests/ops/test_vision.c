/* Resizing, padding with a tensor's own elements, and the suppression of boxes. */
#include "support/testing.h"

#define RESIZE(x, size, ...) tn_resize(s, x, TN_SHAPE(size), TN_OPTIONS(tn_resize_options, __VA_ARGS__))

static number clamp(number position, int64_t length) {
    return fminl(fmaxl(position, 0), length - 1);
}

static number blended(const number *image, int64_t height, int64_t width, number row, number column) {
    number sum = 0;
    for (int64_t i = 0; i < height; i++)
        for (int64_t j = 0; j < width; j++)
            sum += image[i * width + j] * fmaxl(1 - fabsl(clamp(row, height) - i), 0) *
                   fmaxl(1 - fabsl(clamp(column, width) - j), 0);
    return sum;
}

TEST(linear_resizing_blends_the_four_nearest_in_any_layout) {
    for (int trial = 0; trial < 60; trial++) {
        int64_t sizes[4];
        for (int i = 0; i < 4; i++)
            sizes[i] = 1 + random_below(9);
        int64_t height = sizes[0], width = sizes[1], rows = sizes[2], columns = sizes[3];
        tn_dtype dtype = (tn_dtype)(TN_F16 + trial % 4);
        tn_tensor *x =
            laid_out(random_tensor(dtype, TN_SHAPE(height, width), -1, 1), (layout)(trial % LAYOUT_COUNT));
        number *image = values_of(x), expected[81];
        for (int64_t i = 0; i < rows; i++)
            for (int64_t j = 0; j < columns; j++)
                expected[i * columns + j] = blended(image, height, width, (i + 0.5L) * height / rows - 0.5L,
                                                    (j + 0.5L) * width / columns - 0.5L);
        tn_tensor *y =
            tn_resize(s, x, TN_SHAPE(rows, columns), TN_OPTIONS(tn_resize_options, .mode = TN_RESIZE_LINEAR));
        numbers values = {expected, (size_t)(rows * columns)};
        assert_tensor_near(y, dtype, TN_SHAPE(rows, columns), values, 0,
                           ldexp(4, -tn_dtype_digits(dtype)) + 1e-14);
    }
}

TEST(the_nearest_is_chosen_exactly_in_any_dtype) {
    tn_tensor *x = VECTOR(TN_U8, 10, 20, 30);
    assert_same(tn_resize(s, x, TN_SHAPE(6), NULL), VECTOR(TN_U8, 10, 10, 20, 20, 30, 30));
    assert_same(RESIZE(x, 6, .rounding = TN_NEAREST_CEIL), VECTOR(TN_U8, 10, 20, 20, 30, 30, 30));
    assert_same(RESIZE(x, 2, .rounding = TN_NEAREST_HALF_DOWN), VECTOR(TN_U8, 10, 20));
    assert_same(RESIZE(x, 2, .rounding = TN_NEAREST_HALF_UP), VECTOR(TN_U8, 10, 30));
    /* 49 times the f64 nearest to 1 / 49 is below 1. */
    assert_same(tn_resize(s, x, TN_SHAPE(147), NULL), tn_repeat(s, x, tn_int(s, 49), 0));
}

TEST(a_crop_is_filled_outside_and_a_filter_reads_nothing_beyond_its_reach) {
    tn_tensor *x = VECTOR(TN_F32, 0, 4, 8);
    assert_same(RESIZE(x, 4, .mode = TN_RESIZE_LINEAR, .coordinates = TN_COORDINATES_CROP,
                       .region = (const double[]){0.5, 1.25}, .fill = -1),
                VECTOR(TN_F32, 4, 6, 8, -1));
    assert_same(RESIZE(VECTOR(TN_F32, 1, 2, NAN), 5, .mode = TN_RESIZE_LINEAR,
                       .coordinates = TN_COORDINATES_ALIGN_CORNERS),
                VECTOR(TN_F32, 1, 1.5, 2, NAN, NAN));
}

TEST(resizing_names_what_is_wrong) {
    tn_tensor *x = VECTOR(TN_F32, 1, 2), *nothing = tn_resize(s, x, TN_SHAPE(0), NULL);
    assert_tensor(nothing, TN_F32, TN_SHAPE(0), NO_VALUES);
    assert_fails(tn_resize(s, nothing, TN_SHAPE(1), NULL), TN_ERR_SHAPE, "cannot grow");
    assert_fails(tn_resize(s, x, TN_SHAPE(1, 1), NULL), TN_ERR_SHAPE, "rank 2 to 31");
    assert_fails(tn_resize(s, x, TN_SHAPE(-1), NULL), TN_ERR_ARGUMENT, "a size must be from 0");
    assert_fails(RESIZE(VECTOR(TN_U8, 1), 2, .mode = TN_RESIZE_CUBIC), TN_ERR_DTYPE, "must be of floats");
    assert_fails(RESIZE(x, 2, .mode = (tn_resize_mode)3), TN_ERR_ARGUMENT, "3 is not a known mode");
    assert_fails(RESIZE(x, 2, .antialias = true), TN_ERR_ARGUMENT, "antialiasing needs");
    assert_fails(RESIZE(x, 2, .scales = (const double[]){NAN}), TN_ERR_ARGUMENT, "finite and above 0");
    assert_fails(RESIZE(x, 2, .coordinates = TN_COORDINATES_CROP), TN_ERR_ARGUMENT, "a region");
    assert_fails(
        RESIZE(x, 2, .mode = TN_RESIZE_LINEAR, .antialias = true, .scales = (const double[]){1e-300}),
        TN_ERR_LIMIT, "too small");
}

TEST(padding_continues_a_tensor_however_wide_it_is) {
    tn_tensor *x = VECTOR(TN_I8, 1, 2, 3), *one = VECTOR(TN_BOOL, 1),
              *nothing = tn_zeros(s, TN_F32, TN_SHAPE(0, 2));
    assert_same(tn_pad_with(s, x, TN_INTS(5), TN_INTS(3), TN_PAD_REFLECT),
                VECTOR(TN_I8, 2, 1, 2, 3, 2, 1, 2, 3, 2, 1, 2));
    assert_same(tn_pad_with(s, x, TN_INTS(2), TN_INTS(1), TN_PAD_EDGE), VECTOR(TN_I8, 1, 1, 1, 2, 3, 3));
    assert_same(tn_pad_with(s, x, TN_INTS(4), TN_INTS(1), TN_PAD_WRAP),
                VECTOR(TN_I8, 3, 1, 2, 3, 1, 2, 3, 1));
    assert_same(tn_pad_with(s, one, TN_INTS(0), TN_INTS(2), TN_PAD_REFLECT), VECTOR(TN_BOOL, 1, 1, 1));
    assert_tensor(tn_pad_with(s, nothing, TN_INTS(0, 1), TN_INTS(0, 1), TN_PAD_WRAP), TN_F32, TN_SHAPE(0, 4),
                  NO_VALUES);
    assert_fails(tn_pad_with(s, nothing, TN_INTS(1, 0), TN_INTS(0, 0), TN_PAD_EDGE), TN_ERR_SHAPE,
                 "nothing to pad with");
    assert_fails(tn_pad_with(s, x, TN_INTS(-1), TN_INTS(0), TN_PAD_EDGE), TN_ERR_ARGUMENT, "negative");
    assert_fails(tn_pad_with(s, x, TN_INTS(1), TN_INTS(0), (tn_pad_mode)3), TN_ERR_ARGUMENT,
                 "not a known mode");
}

static bool covers(const number *box, int x, int y) {
    return (box[0] <= x) != (box[2] <= x) && (box[1] <= y) != (box[3] <= y);
}

/* By counting the cells of a grid. */
static bool overlap_exceeds_a_quarter(const number *a, const number *b) {
    int both = 0, either = 0;
    for (int cell = 0; cell < 36; cell++) {
        both += covers(a, cell / 6, cell % 6) && covers(b, cell / 6, cell % 6);
        either += covers(a, cell / 6, cell % 6) || covers(b, cell / 6, cell % 6);
    }
    return 4 * both > either;
}

TEST(suppression_keeps_the_best_of_the_boxes_that_overlap) {
    enum { COUNT = 30 };
    for (int trial = 0; trial < 24; trial++) {
        tn_tensor *boxes = random_tensor(TN_I32, TN_SHAPE(COUNT, 4), 0, 7),
                  *scores = random_tensor(TN_I8, TN_SHAPE(COUNT), 0, 9);
        tn_tensor *classes = random_tensor(TN_U8, TN_SHAPE(COUNT), 0, 1 + trial % 2);
        const number *corners = values_of(boxes), *score = values_of(scores), *class = values_of(classes);
        number kept[COUNT];
        int64_t count = 0, lowest = trial % 3, limit = trial % 4 ? COUNT : 5;
        for (int64_t level = 8; level >= lowest; level--)
            for (int64_t i = 0; i < COUNT && count < limit; i++) {
                bool keep = score[i] == level;
                for (int64_t k = 0; k < count && keep; k++) {
                    int64_t other = (int64_t)kept[k];
                    keep = class[other] != class[i] ||
                           !overlap_exceeds_a_quarter(corners + 4 * other, corners + 4 * i);
                }
                if (keep) kept[count++] = i;
            }
        const tn_suppression_options *options =
            TN_OPTIONS(tn_suppression_options, .classes = trial % 2 ? classes : NULL,
                       .candidates = lowest ? tn_greater_equal(s, scores, tn_int(s, lowest)) : NULL,
                       .limit = limit % COUNT);
        numbers values = {kept, (size_t)count};
        assert_tensor(tn_non_max_suppression(s, boxes, scores, 0.25, options), TN_I64, TN_SHAPE(count),
                      values);
    }
}

TEST(suppression_takes_no_boxes_and_names_what_is_wrong) {
    tn_tensor *boxes = tn_zeros(s, TN_F32, TN_SHAPE(2, 4)), *scores = VECTOR(TN_F32, NAN, 1);
    assert_same(tn_non_max_suppression(s, boxes, scores, 0, NULL), VECTOR(TN_I64, 1, 0));
    assert_tensor(
        tn_non_max_suppression(s, tn_slice(s, boxes, 0, 0, 0, 1), tn_slice(s, scores, 0, 0, 0, 1), 0.5, NULL),
        TN_I64, TN_SHAPE(0), NO_VALUES);
    assert_fails(tn_non_max_suppression(s, scores, scores, 0.5, NULL), TN_ERR_SHAPE, "[count, 4]");
    assert_fails(tn_non_max_suppression(s, boxes, boxes, 0.5, NULL), TN_ERR_SHAPE, "one for each");
    assert_fails(tn_non_max_suppression(s, boxes, scores, 2, NULL), TN_ERR_ARGUMENT, "from 0 to 1");
    assert_fails(
        tn_non_max_suppression(s, boxes, scores, 0.5, TN_OPTIONS(tn_suppression_options, .classes = scores)),
        TN_ERR_DTYPE, "must be integers");
}

RUN_TESTS(CASE(linear_resizing_blends_the_four_nearest_in_any_layout),
          CASE(the_nearest_is_chosen_exactly_in_any_dtype),
          CASE(a_crop_is_filled_outside_and_a_filter_reads_nothing_beyond_its_reach),
          CASE(resizing_names_what_is_wrong), CASE(padding_continues_a_tensor_however_wide_it_is),
          CASE(suppression_keeps_the_best_of_the_boxes_that_overlap),
          CASE(suppression_takes_no_boxes_and_names_what_is_wrong))
