/* The kernels of convolution against a plain loop, around the sizes at which their work is cut. */
#include "support/convolutions.h"

#define WINOGRAD_TOLERANCE 4e-6

static int64_t one_of(tn_ints choices) {
    return choices.values[random_below((int64_t)choices.count)];
}

/* Channels last and packed half of the time, since only then do kernels work in place. */
static convolution_case random_case(void) {
    bool usual = random_below(2);
    return (convolution_case){.dtype = usual || random_below(4) ? TN_F32 : TN_BF16,
                              .images = 1 + random_below(2),
                              .groups = 1,
                              .channels_last = usual || !random_below(3),
                              .packed = random_below(2),
                              .any_layout = !usual && random_below(2),
                              .gradients = true,
                              .epilogue = (case_epilogue)random_below(EPILOGUE_COUNT)};
}

static side random_side(int64_t taps, int64_t most_places) {
    side a = {0, taps, 1 + random_below(2), random_below(taps), 1 + !random_below(4), random_below(2)};
    a.length = (taps - 1) * a.dilation + 1 - a.padding + random_below(most_places * a.stride);
    return a;
}

TEST(windows_are_right_for_any_strip_and_any_part_of_a_panel) {
    for (int trial = 0; trial < 60; trial++) {
        convolution_case c = random_case();
        c.direct = true;
        c.groups = trial % 4 ? 1 : 2;
        c.inputs = one_of(TN_INTS(1, 3, 5, 16, 17));
        c.outputs = one_of(TN_INTS(1, 3, 4, 8, 15, 16, 24, 32, 64, 96));
        c.transposed = trial % 5 == 0;
        c.down = random_side(1 + random_below(3), 3);
        c.across = random_side(1 + random_below(4), 7);
        check_convolution(c);
    }
}

TEST(windows_are_right_across_slices_and_pieces) {
    side one = {1, 1, 1, 0, 1, 0}, three = {3, 3, 1, 1, 1, 0};
    const convolution_case sizes[] = {
        {.inputs = 1100, .outputs = 32, .down = one, .across = three},  /* parts of a run */
        {.inputs = 160, .outputs = 32, .down = three, .across = three}, /* some runs */
        {.inputs = 1, .outputs = 32, .down = {7, 7, 1, 1, 1, 0}, .across = {13, 7, 1, 1, 2, 0}}, /* many */
        {.inputs = 3, .outputs = 2, .down = one, .across = {400, 400, 40, 300, 1, 0}}, /* parts of a row */
        {.inputs = 2, .outputs = 32, .down = {23, 1, 1, 0, 1, 0}, .across = {21, 2, 1, 1, 1, 0}},
        {.inputs = 160, .outputs = 4, .down = three, .across = {7, 3, 1, 1, 1, 0}}, /* narrow */
        {.inputs = 200, .outputs = 288, .down = one, .across = {7, 1, 1, 0, 1, 0}},
    };
    for (size_t i = 0; i < 3 * LENGTH(sizes); i++) {
        convolution_case c = random_case(), size = sizes[i / 3];
        c.direct = true;
        c.inputs = size.inputs;
        c.outputs = size.outputs;
        c.down = size.down;
        c.across = size.across;
        check_convolution(c);
    }
}

TEST(few_outputs_take_every_epilogue) {
    side three = {3, 3, 1, 1, 1, 0};
    for (int epilogue = 0; epilogue < EPILOGUE_COUNT; epilogue++) {
        convolution_case c = random_case();
        c.epilogue = (case_epilogue)epilogue;
        c.packed = false;
        c.inputs = 160;
        c.outputs = 2;
        c.down = c.across = three;
        check_convolution(c);
    }
}

TEST(rows_that_end_within_a_vector_take_every_epilogue) {
    for (int i = 0; i < 2 * EPILOGUE_COUNT; i++)
        check_convolution((convolution_case){.dtype = TN_F32,
                                             .images = 2,
                                             .groups = i % 2 ? 19 : 1,
                                             .inputs = i % 2 ? 1 : 3,
                                             .outputs = i % 2 ? 1 : 21,
                                             .down = {4, 3, 1, 1, 1, 0},
                                             .across = {5, 3, 1, 1, 1, 0},
                                             .channels_last = true,
                                             .epilogue = (case_epilogue)(i / 2)});
}

TEST(depthwise_is_right_in_place_and_through_bands) {
    for (int trial = 0; trial < 60; trial++) {
        convolution_case c = random_case();
        bool wide = trial % 20 == 0, tall = trial % 20 == 1;
        c.groups = one_of(wide || tall ? TN_INTS(3, 32) : TN_INTS(2, 8, 17, 24, 32, 64, 160));
        c.inputs = 1;
        c.outputs = trial % 10 == 9 ? 2 : 1;
        c.transposed = trial % 7 == 6;
        c.down = random_side(one_of(TN_INTS(1, 3, 5)), 4);
        c.across = random_side(one_of(TN_INTS(2, 3, 7)), c.groups > 32 ? 7 : 20);
        if (wide) c.across.length = trial ? 2300 : 300;
        if (wide) c.down = (side){1 + (trial > 0), 1, 1, 0, 1, 0};
        if (tall) c.down.length = c.across.length = 37;
        check_convolution(c);
    }
}

TEST(depthwise_is_right_along_the_rows_of_planes) {
    for (int trial = 0; trial < 24; trial++) {
        convolution_case c = random_case();
        c.channels_last = false;
        c.groups = trial % 8 ? 2 : 32;
        c.inputs = c.outputs = 1;
        if (c.groups == 32) c.epilogue = BIAS_ONLY;
        c.down =
            (side){trial % 8 == 1 ? 75 : 12 + random_below(6), 1 + random_below(7), 1, random_below(4), 1, 0};
        c.across =
            (side){one_of(TN_INTS(20, 71)) + random_below(17), 1 + random_below(5), 1, random_below(6), 1, 1};
        check_convolution(c);
    }
}

TEST(padding_that_dwarfs_the_image_takes_no_memory) {
    side far = {3, 3, 1, 1000000, 1000000, 0};
    for (int trial = 0; trial < 6; trial++) {
        convolution_case c = random_case();
        c.groups = c.inputs = c.outputs = 1;
        *(trial % 3 ? &c.groups : &c.inputs) = 3;
        c.down = c.across = far;
        check_convolution(c);
    }
}

TEST(winograd_is_right_for_any_part_of_a_square) {
    for (int trial = 0; trial < 20; trial++) {
        convolution_case c = random_case();
        bool large = trial % 10 == 0;
        c.dtype = TN_F32;
        c.tolerance = WINOGRAD_TOLERANCE;
        c.groups = trial % 5 == 1 ? 2 : 1;
        c.inputs = trial % 5 == 2 ? 80 : 16;
        c.outputs = large ? 16 : one_of(TN_INTS(16, 17, 24, 32, 48, 80));
        c.transposed = trial % 7 == 3;
        c.down = (side){large ? 30 : 7 + random_below(4), 3, 1, random_below(3), 1, random_below(2)};
        c.across = (side){large ? 33 : 8 + random_below(4), 3, 1, random_below(3), 1, random_below(2)};
        check_convolution(c);
    }
}

static tn_tensor *padded_3x3(tn_scope *in, tn_tensor *x, tn_tensor *weight, bool direct,
                             const char *formula) {
    return tn_conv2d(in, x, weight,
                     TN_OPTIONS(tn_conv2d_options, .padding = {1, 1}, .channels_last = true, .direct = direct,
                                .epilogue = tn_expression_compile(s, formula)));
}

TEST(winograd_leaves_a_huge_pixel_to_the_windows_that_hold_it) {
    for (int trial = 0; trial < 16; trial++) {
        tn_tensor *x = trial % 4 ? random_tensor(TN_F32, TN_SHAPE(1, 10, 11, 16), -1, 1)
                                 : tn_zeros(s, TN_F32, TN_SHAPE(1, 10, 11, 16));
        tn_tensor *weight = random_tensor(TN_F32, TN_SHAPE(32, 3, 3, 16), 0.5, 1);
        ((float *)tn_data_mut(s, x, TN_F32))[random_below(tn_count(x))] = trial % 2 ? -99999 : 1e20F;
        const float *got = tn_data(s, padded_3x3(s, x, weight, false, "y"), TN_F32);
        const double *wanted = tn_data(s, padded_3x3(s, tn_astype(s, x, TN_F64), weight, true, "y"), TN_F64);
        assert_ok();
        for (int i = 0; i < 10 * 11 * 32; i++)
            if (!(fabs(got[i] - wanted[i]) < 1e-4 + 1e-5 * fabs(wanted[i])))
                fail_msg("element %d is %g, not %g", i, got[i], wanted[i]);
    }
}

TEST(winograd_leaves_what_is_not_finite_to_the_windows_that_hold_it) {
    static const float strays[] = {INFINITY, -INFINITY, NAN};
    for (int trial = 0; trial < 24; trial++) {
        tn_tensor *x = random_tensor(TN_F32, TN_SHAPE(1, 10, 11, 16), -1, 1);
        tn_tensor *weight = random_tensor(TN_F32, TN_SHAPE(32, 3, 3, 16), -1, 1),
                  *spoilt = trial % 4 ? x : weight;
        ((float *)tn_data_mut(s, spoilt, TN_F32))[random_below(tn_count(spoilt))] = strays[trial % 3];
        const char *formula = trial < 8 ? "y" : trial < 16 ? "relu(y)" : "2 * y";
        const float *got = tn_data(s, padded_3x3(s, x, weight, false, formula), TN_F32);
        const double *wanted =
            tn_data(s, padded_3x3(s, tn_astype(s, x, TN_F64), weight, true, formula), TN_F64);
        assert_ok();
        for (int i = 0; i < 10 * 11 * 32; i++)
            if (!(got[i] == wanted[i] || fabs(got[i] - wanted[i]) < 1e-4 ||
                  (isnan(got[i]) && isnan(wanted[i]))))
                fail_msg("element %d is %g, not %g", i, got[i], wanted[i]);
    }
}

TEST(winograd_does_not_overflow_where_the_windows_would_not) {
    tn_tensor *x = tn_full(s, TN_F32, TN_SHAPE(1, 8, 8, 16), tn_float(s, 0x1p127));
    tn_tensor *weight = tn_full(s, TN_F32, TN_SHAPE(16, 3, 3, 16), tn_float(s, 0x1p-100));
    assert_same(padded_3x3(s, x, weight, false, "y"), padded_3x3(s, x, weight, true, "y"));
}

TEST(the_number_of_threads_changes_no_bit) {
    tn_scope *alone = tn_scope_new(TN_OPTIONS(tn_scope_options, .threads = 1));
    tn_tensor *x = tn_variable(s, random_tensor(TN_F32, TN_SHAPE(1, 13, 14, 64), -1, 1));
    for (int kind = 0; kind < 3; kind++) {
        tn_tensor *weight =
            tn_variable(s, random_tensor(TN_F32, TN_SHAPE(64, 3, 3, kind == 2 ? 1 : 64), -1, 1));
        const tn_conv2d_options *options = TN_OPTIONS(tn_conv2d_options, .groups = kind == 2 ? 64 : 1,
                                                      .channels_last = true, .direct = kind == 1);
        tn_tensor *outcomes[2][3];
        for (int i = 0; i < 2; i++) {
            tn_scope *in = i ? s : alone;
            tn_tensor *y = outcomes[i][2] = tn_conv2d(in, x, weight, options);
            tn_list *grads = tn_grad(in, y, TN_LIST(s, {"x", x}, {"weight", weight}),
                                     TN_OPTIONS(tn_grad_options, .gradient = tn_detach(in, y)));
            outcomes[i][0] = tn_list_at(in, grads, 0);
            outcomes[i][1] = tn_list_at(in, grads, 1);
        }
        for (int i = 0; i < 3; i++)
            assert_same(outcomes[0][i], outcomes[1][i]);
    }
    tn_scope_free(alone);
}

RUN_TESTS(CASE(windows_are_right_for_any_strip_and_any_part_of_a_panel),
          CASE(windows_are_right_across_slices_and_pieces), CASE(few_outputs_take_every_epilogue),
          CASE(rows_that_end_within_a_vector_take_every_epilogue),
          CASE(depthwise_is_right_in_place_and_through_bands),
          CASE(depthwise_is_right_along_the_rows_of_planes),
          CASE(padding_that_dwarfs_the_image_takes_no_memory),
          CASE(winograd_is_right_for_any_part_of_a_square),
          CASE(winograd_leaves_a_huge_pixel_to_the_windows_that_hold_it),
          CASE(winograd_leaves_what_is_not_finite_to_the_windows_that_hold_it),
          CASE(winograd_does_not_overflow_where_the_windows_would_not),
          CASE(the_number_of_threads_changes_no_bit))
