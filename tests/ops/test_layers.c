/* linear, conv2d and pooling, with their gradients, against plain loops. */
#include "support/testing.h"

typedef struct {
    int64_t length, taps, stride, padding, dilation;
} side;

static int64_t places_along(side a) {
    return (a.length + 2 * a.padding - (a.taps - 1) * a.dilation - 1) / a.stride + 1;
}

/* What a tap reads at a place, as an index into one image; -1 in the padding. Both count in row-major order.
 */
static int64_t pixel_at(side down, side across, int64_t place, int64_t tap) {
    int64_t row =
        place / places_along(across) * down.stride + tap / across.taps * down.dilation - down.padding;
    int64_t column =
        place % places_along(across) * across.stride + tap % across.taps * across.dilation - across.padding;
    return row < 0 || row >= down.length || column < 0 || column >= across.length
               ? -1
               : row * across.length + column;
}

static side random_side(int64_t most_taps, bool for_pooling) {
    side a = {
        .taps = 1 + random_below(most_taps), .stride = 1 + random_below(3), .dilation = 1 + random_below(3)};
    a.padding = random_below(for_pooling ? a.taps / 2 + 1 : 5);
    a.length = (a.taps - 1) * a.dilation + 1 - 2 * a.padding + random_below(12);
    if (a.length < 1) a.length = 1;
    return a;
}

/* Whole numbers keep sums exact, and give maxima ties. */
static tn_tensor *whole(tn_dtype dtype, tn_ints shape) {
    tn_tensor *t = tn_astype(s, random_tensor(TN_I8, shape, -3, 4), dtype);
    return tn_variable(s, laid_out(t, (layout)random_below(LAYOUT_COUNT)));
}

static number *zeros_for(tn_tensor *t) {
    return test_memory((size_t)tn_count(t), sizeof(number));
}

static void assert_values(tn_tensor *t, tn_tensor *like, number *expected, double tolerance) {
    for (int64_t i = 0; i < tn_count(like); i++)
        expected[i] = rounded_to(tn_dtype_of(like), expected[i]);
    numbers values = {expected, (size_t)tn_count(like)};
    assert_tensor_near(t, tn_dtype_of(like), tn_shape(like), values, tolerance, tolerance);
}

static tn_list *gradients_of(tn_tensor *out, tn_tensor *dy, tn_list *variables) {
    return tn_grad(s, out, variables, TN_OPTIONS(tn_grad_options, .gradient = dy));
}

static void check_conv2d(tn_dtype dtype, int64_t images, int64_t groups, int64_t inputs, int64_t outputs,
                         side down, side across) {
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *x = whole(dtype, TN_SHAPE(images, groups * inputs, down.length, across.length));
    tn_tensor *weight = whole(dtype, TN_SHAPE(groups * outputs, inputs, down.taps, across.taps));
    tn_tensor *bias = whole(dtype, TN_SHAPE(groups * outputs));
    tn_tensor *dy =
        whole(dtype, TN_SHAPE(images, groups * outputs, places_along(down), places_along(across)));
    const number *xs = values_of(x), *ws = values_of(weight), *bs = values_of(bias), *dys = values_of(dy);
    number *ys = zeros_for(dy), *dxs = zeros_for(x), *dws = zeros_for(weight), *dbs = zeros_for(bias);
    int64_t places = places_along(down) * places_along(across), taps = down.taps * across.taps;
    for (int64_t i = 0; i < tn_count(dy); i++) {
        int64_t output = i / places % (groups * outputs), first_channel = i / places / outputs * inputs;
        ys[i] = bs[output];
        dbs[output] += dys[i];
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t pixel = pixel_at(down, across, i % places, tap);
            for (int64_t c = 0; c < inputs && pixel >= 0; c++) {
                int64_t in_x = (first_channel + c) * down.length * across.length + pixel;
                int64_t in_weight = (output * inputs + c) * taps + tap;
                ys[i] += xs[in_x] * ws[in_weight];
                dxs[in_x] += dys[i] * ws[in_weight];
                dws[in_weight] += dys[i] * xs[in_x];
            }
        }
    }
    tn_tensor *out =
        tn_conv2d(s, x, weight,
                  TN_OPTIONS(tn_conv2d_options, .bias = bias, .stride = {down.stride, across.stride},
                             .padding = {down.padding, across.padding},
                             .dilation = {down.dilation, across.dilation}, .groups = groups));
    tn_list *grads = gradients_of(out, dy, TN_LIST(s, {"x", x}, {"weight", weight}, {"bias", bias}));
    assert_values(out, dy, ys, 1e-12);
    assert_values(tn_list_get(s, grads, "x"), x, dxs, 1e-12);
    assert_values(tn_list_get(s, grads, "weight"), weight, dws, 1e-12);
    assert_values(tn_list_get(s, grads, "bias"), bias, dbs, 1e-12);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}

TEST(conv2d_is_right_over_strides_padding_dilation_and_groups) {
    for (int trial = 0; trial < 200; trial++) {
        int64_t images = random_below(4), groups = 1 + random_below(3), inputs = random_below(4),
                outputs = 1 + random_below(4);
        side down = random_side(4, false), across = random_side(4, false);
        check_conv2d((tn_dtype)(TN_F16 + trial % 4), images, groups, inputs, outputs, down, across);
    }
}

TEST(conv2d_is_right_across_the_seams_of_its_patches) {
    side wide = {20, 15, 1, 7, 1};
    check_conv2d(TN_F32, 5, 1, 5, 1, wide, wide);                                       /* some images each */
    check_conv2d(TN_F32, 2, 2, 8, 1, wide, wide);                                       /* some rows */
    check_conv2d(TN_F32, 2, 1, 70, 1, (side){2, 2, 1, 1, 2}, (side){600, 30, 2, 9, 1}); /* part of a row */
}

TEST(conv2d_needs_little_memory_beyond_its_operands) {
    /* All the windows of this image at once would take 127 MB. */
    tn_scope *capped = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 16 << 20, .threads = 2));
    tn_tensor *x = tn_variable(s, tn_ones(s, TN_F32, TN_SHAPE(1, 1, 522, 522)));
    tn_tensor *weight = tn_variable(s, tn_ones(s, TN_F32, TN_SHAPE(1, 1, 11, 11)));
    tn_tensor *loss = tn_sum(capped, tn_conv2d(capped, x, weight, NULL), TN_ALL_AXES, TN_DROP_AXES);
    tn_list *grads = tn_grad(capped, loss, TN_LIST(s, {"x", x}, {"weight", weight}), NULL);
    assert_string_equal(tn_error_message(capped), "");
    assert_same(tn_list_get(s, grads, "weight"), tn_full(s, TN_F32, tn_shape(weight), tn_int(s, 512L * 512)));
    tn_scope_free(capped);
}

TEST(conv2d_names_what_is_wrong) {
    tn_tensor *x = tn_ones(s, TN_F32, TN_SHAPE(1, 4, 5, 5)),
              *weight = tn_ones(s, TN_F32, TN_SHAPE(6, 4, 3, 3));
    const struct {
        const tn_conv2d_options *options;
        tn_status status;
        const char *words;
    } faults[] = {
        {TN_OPTIONS(tn_conv2d_options, .groups = 2), TN_ERR_SHAPE,
         "does not take f32[1, 4, 5, 5] with groups = 2"},
        {TN_OPTIONS(tn_conv2d_options, .groups = -1), TN_ERR_ARGUMENT, "groups must be"},
        {TN_OPTIONS(tn_conv2d_options, .stride = {1, -1}), TN_ERR_ARGUMENT, "the stride must be"},
        {TN_OPTIONS(tn_conv2d_options, .padding = {-1, 0}), TN_ERR_ARGUMENT, "the padding must be"},
        {TN_OPTIONS(tn_conv2d_options, .padding = {INT64_MAX, 0}), TN_ERR_LIMIT, "the padding must be"},
        {TN_OPTIONS(tn_conv2d_options, .padding = {INT32_MAX, INT32_MAX}), TN_ERR_LIMIT, "conv2d: "},
        {TN_OPTIONS(tn_conv2d_options, .dilation = {3, 1}), TN_ERR_SHAPE, "the window spans 7, but axis 2"},
        {TN_OPTIONS(tn_conv2d_options, .bias = x), TN_ERR_SHAPE, "the bias f32[1, 4, 5, 5]"},
    };
    for (size_t i = 0; i < LENGTH(faults); i++)
        assert_fails(tn_conv2d(s, x, weight, faults[i].options), faults[i].status, faults[i].words);
    assert_fails(tn_conv2d(s, tn_select(s, x, 0, 0), weight, NULL), TN_ERR_SHAPE, "x must have rank 4");
    assert_fails(tn_conv2d(s, x, tn_slice(s, weight, 3, 0, 0, 1), NULL), TN_ERR_ARGUMENT,
                 "the window's size");
    assert_fails(tn_conv2d(s, tn_astype(s, x, TN_U8), tn_astype(s, weight, TN_I8), NULL), TN_ERR_DTYPE,
                 "needs floats");
    assert_fails(tn_conv2d(s, x, NULL, NULL), TN_ERR_ARGUMENT, "weight is NULL");
}

static void check_pooling(tn_dtype dtype, bool is_max, int64_t images, side down, side across) {
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *x = whole(dtype, TN_SHAPE(images, down.length, across.length));
    tn_tensor *dy = whole(dtype, TN_SHAPE(images, places_along(down), places_along(across)));
    const number *xs = values_of(x), *dys = values_of(dy);
    number *ys = zeros_for(dy), *dxs = zeros_for(x);
    int64_t places = places_along(down) * places_along(across), taps = down.taps * across.taps;
    for (int64_t i = 0; i < tn_count(dy); i++) {
        int64_t best = -1;
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t pixel = pixel_at(down, across, i % places, tap),
                    at = i / places * down.length * across.length + pixel;
            if (pixel < 0) continue;
            if (best < 0 || xs[at] > xs[best]) best = at;
            ys[i] += xs[at] / taps;
            if (!is_max) dxs[at] += dys[i] / taps;
        }
        if (is_max) ys[i] = best < 0 ? -INFINITY : xs[best];
        if (is_max && best >= 0) dxs[best] += dys[i];
    }
    const tn_pool2d_options *options =
        TN_OPTIONS(tn_pool2d_options, .stride = {down.stride, across.stride},
                   .padding = {down.padding, across.padding}, .dilation = {down.dilation, across.dilation});
    tn_tensor *out = (is_max ? tn_max_pool2d : tn_avg_pool2d)(s, x, down.taps, across.taps, options);
    double tolerance = is_max || dtype == TN_F64 ? 1e-12 : dtype == TN_F32 ? 1e-6 : 1.0 / 128;
    assert_values(out, dy, ys, tolerance);
    assert_values(tn_list_at(s, gradients_of(out, dy, TN_LIST(s, {"x", x})), 0), x, dxs, tolerance);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}

TEST(pooling_is_right_over_strides_padding_and_dilation) {
    for (int trial = 0; trial < 400; trial++) {
        side down = random_side(trial % 3 ? 4 : 11, true), across = random_side(trial % 5 ? 4 : 11, true);
        check_pooling((tn_dtype)(TN_F16 + trial / 2 % 4), trial % 2, random_below(4), down, across);
    }
}

TEST(windows_of_pooling_abut_by_default) {
    tn_tensor *x = tensor_of(TN_F32, TN_SHAPE(2, 5), VALUES(1, 2, 3, 4, 99, 5, 8, 7, 6, 99));
    assert_tensor(tn_max_pool2d(s, x, 2, 2, NULL), TN_F32, TN_SHAPE(1, 2), VALUES(8, 7));
    assert_tensor(tn_avg_pool2d(s, x, 2, 2, NULL), TN_F32, TN_SHAPE(1, 2), VALUES(4, 5));
}

TEST(max_pooling_chooses_nan_and_never_the_padding) {
    tn_tensor *x = tn_variable(s, tensor_of(TN_F32, TN_SHAPE(1, 5), VALUES(-INFINITY, 9, NAN, 1, 2)));
    tn_tensor *out = tn_max_pool2d(s, x, 1, 2, TN_OPTIONS(tn_pool2d_options, .padding = {0, 1}));
    assert_tensor(out, TN_F32, TN_SHAPE(1, 3), VALUES(-INFINITY, NAN, 2));
    tn_list *grads =
        gradients_of(out, tensor_of(TN_F32, TN_SHAPE(1, 3), VALUES(1, 2, INFINITY)), TN_LIST(s, {"x", x}));
    assert_tensor(tn_list_at(s, grads, 0), TN_F32, TN_SHAPE(1, 5), VALUES(1, 0, 2, 0, INFINITY));
}

TEST(pooling_names_what_is_wrong) {
    tn_tensor *x = tn_ones(s, TN_F32, TN_SHAPE(4, 4));
    assert_fails(tn_max_pool2d(s, x, 0, 2, NULL), TN_ERR_ARGUMENT, "max_pool2d: the window's size must be");
    assert_fails(tn_avg_pool2d(s, x, 2, 5, NULL), TN_ERR_SHAPE, "avg_pool2d: the window spans 5");
    assert_fails(tn_max_pool2d(s, x, 3, 3, TN_OPTIONS(tn_pool2d_options, .padding = {2, 0})), TN_ERR_ARGUMENT,
                 "more than half");
    assert_fails(tn_max_pool2d(s, tn_select(s, x, 0, 0), 1, 1, NULL), TN_ERR_SHAPE, "rank 2 to 31");
    assert_fails(tn_max_pool2d(s, tn_astype(s, x, TN_U8), 1, 1, NULL), TN_ERR_DTYPE, "must be of floats");
    assert_fails(tn_avg_pool2d(s, NULL, 1, 1, NULL), TN_ERR_ARGUMENT, "x is NULL");
}

TEST(linear_takes_a_row_of_weights_for_each_output) {
    tn_tensor *weight = tensor_of(TN_F32, TN_SHAPE(3, 2), VALUES(1, 2, 3, 4, 5, 6)),
              *bias = VECTOR(TN_F32, 0.5, 0, -1);
    tn_tensor *x = tensor_of(TN_U8, TN_SHAPE(2, 1, 2), VALUES(1, 10, 0, 1));
    assert_tensor(tn_linear(s, x, weight, bias), TN_F32, TN_SHAPE(2, 1, 3), VALUES(21.5, 43, 64, 2.5, 4, 5));
    assert_tensor(tn_linear(s, tn_zeros(s, TN_F32, TN_SHAPE(0, 2)), weight, bias), TN_F32, TN_SHAPE(0, 3),
                  NO_VALUES);
    assert_fails(tn_linear(s, bias, weight, bias), TN_ERR_SHAPE,
                 "linear: the weight f32[3, 2] is [outputs, inputs]");
    assert_fails(tn_linear(s, x, weight, VECTOR(TN_F32, 1)), TN_ERR_SHAPE, "the bias f32[1]");
    assert_tensor(tn_linear(s, x, weight, NULL), TN_F32, TN_SHAPE(2, 1, 3), VALUES(21, 43, 65, 2, 4, 6));
}

RUN_TESTS(CASE(conv2d_is_right_over_strides_padding_dilation_and_groups),
          CASE(conv2d_is_right_across_the_seams_of_its_patches),
          CASE(conv2d_needs_little_memory_beyond_its_operands), CASE(conv2d_names_what_is_wrong),
          CASE(pooling_is_right_over_strides_padding_and_dilation), CASE(windows_of_pooling_abut_by_default),
          CASE(max_pooling_chooses_nan_and_never_the_padding), CASE(pooling_names_what_is_wrong),
          CASE(linear_takes_a_row_of_weights_for_each_output))
