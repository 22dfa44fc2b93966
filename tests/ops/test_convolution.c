/* The convolutions and their gradients against a plain loop, over every setting; and their errors. */
#include "support/convolutions.h"

static side random_side(bool transposed) {
    side a = {.taps = 1 + random_below(4), .stride = 1 + random_below(4), .dilation = 1 + random_below(3)};
    a.padding = random_below(5);
    a.extra_padding = random_below(5) - a.padding;
    int64_t least = (a.taps - 1) * a.dilation + 1 - 2 * a.padding - a.extra_padding;
    a.length = (least > transposed ? least : transposed) + random_below(10);
    return a;
}

TEST(convolutions_are_right_over_all_their_settings) {
    for (int trial = 0; trial < 400; trial++) {
        convolution_case c = {.dtype = (tn_dtype)(TN_F16 + trial % 4),
                              .images = random_below(3) + (trial % 5 > 0),
                              .groups = 1 + random_below(3),
                              .inputs = random_below(3) + (trial % 7 > 0),
                              .outputs = 1 + random_below(3),
                              .transposed = random_below(2),
                              .channels_last = random_below(2),
                              .packed = trial % 4 < 3 && !random_below(4),
                              .any_layout = true,
                              .gradients = true,
                              .epilogue = (case_epilogue)random_below(EPILOGUE_COUNT)};
        if (random_below(3)) c.down = random_side(c.transposed);
        c.across = random_side(c.transposed);
        check_convolution(c);
    }
}

TEST(the_composite_is_right_across_the_seams_of_its_patches) {
    side wide = {20, 15, 1, 7, 1, 0};
    convolution_case cases[] = {
        {.images = 5, .groups = 1, .inputs = 5, .down = wide, .across = wide}, /* some images each */
        {.images = 2, .groups = 2, .inputs = 8, .down = wide, .across = wide}, /* some rows */
        {.images = 2, .groups = 1, .inputs = 70, .down = {2, 2, 1, 1, 2, 0}, .across = {600, 30, 2, 9, 1, 0}},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        cases[i].dtype = TN_F64;
        cases[i].outputs = 1;
        cases[i].gradients = true;
        check_convolution(cases[i]);
    }
}

TEST(a_quantised_weight_gives_what_its_values_do) {
    tn_tensor *x = random_tensor(TN_F32, TN_SHAPE(1, 4, 4, 32), -1, 1);
    const tn_conv2d_options *last = TN_OPTIONS(tn_conv2d_options, .channels_last = true);
    for (int64_t taps = 1; taps <= 2; taps++) {
        tn_tensor *weight =
            tn_quantize(s, random_tensor(TN_F32, TN_SHAPE(5, taps, taps, 32), -1, 1), TN_Q8_0);
        assert_same(tn_conv2d(s, x, weight, last), tn_conv2d(s, x, tn_dequantize(s, weight), last));
    }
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
        {TN_OPTIONS(tn_conv2d_options, .extra_padding = {0, -1}), TN_ERR_ARGUMENT,
         "the extra padding must be"},
        {TN_OPTIONS(tn_conv2d_options, .output_padding = {1, 0}), TN_ERR_ARGUMENT, "only a transposed"},
        {TN_OPTIONS(tn_conv2d_options, .channels_last = true), TN_ERR_SHAPE, "columns, channels / groups]"},
        {TN_OPTIONS(tn_conv2d_options, .epilogue = tn_expression_compile(s, "y + r"),
                    .operands = TN_LIST(s, {"r", tn_ones(s, TN_F32, TN_SHAPE(2, 1, 1, 1))})),
         TN_ERR_SHAPE, "widen the result"},
        {TN_OPTIONS(tn_conv2d_options, .bias = x), TN_ERR_SHAPE, "the bias f32[1, 4, 5, 5]"},
    };
    for (size_t i = 0; i < LENGTH(faults); i++)
        assert_fails(tn_conv2d(s, x, weight, faults[i].options), faults[i].status, faults[i].words);
    assert_fails(tn_conv2d(s, tn_select(s, x, 0, 0), weight, NULL), TN_ERR_SHAPE, "x must have rank 4");
    assert_fails(tn_conv2d(s, x, tn_slice(s, weight, 3, 0, 0, 1), NULL), TN_ERR_ARGUMENT,
                 "the window's size");
    assert_fails(tn_conv2d(s, tn_astype(s, x, TN_U8), tn_astype(s, weight, TN_I8), NULL), TN_ERR_DTYPE,
                 "needs floats");
    assert_fails(tn_conv1d(s, x, weight, NULL), TN_ERR_SHAPE, "conv1d: x must have rank 3");
    assert_fails(tn_conv_transpose2d(s, x, weight, NULL), TN_ERR_SHAPE,
                 "is [channels, outputs / groups, rows");
    assert_fails(tn_conv_transpose2d(s, x, tn_ones(s, TN_F32, TN_SHAPE(4, 1, 2, 2)),
                                     TN_OPTIONS(tn_conv2d_options, .padding = {3, 0})),
                 TN_ERR_SHAPE, "leaves nothing of axis 2");
    assert_fails(tn_conv2d(s, x, NULL, NULL), TN_ERR_ARGUMENT, "weight is NULL");
}

RUN_TESTS(CASE(convolutions_are_right_over_all_their_settings),
          CASE(the_composite_is_right_across_the_seams_of_its_patches),
          CASE(a_quantised_weight_gives_what_its_values_do),
          CASE(conv2d_needs_little_memory_beyond_its_operands), CASE(conv2d_names_what_is_wrong))
