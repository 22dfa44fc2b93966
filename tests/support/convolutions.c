/* Checking a convolution and its gradients against a plain loop. */
#include "support/convolutions.h"

static int64_t slack(side a) {
    return a.length + 2 * a.padding + a.extra_padding - (a.taps - 1) * a.dilation - 1;
}

static int64_t places_along(side a) {
    return slack(a) / a.stride + 1;
}

/* A tensor [first, channels, rows, columns] of whole numbers, which keep sums exact. */
typedef struct {
    tn_tensor *given; /* as the layer takes it */
    double *values, *sums;
    int64_t count;
} operand;

static tn_tensor *as_given(const convolution_case *c, bool flat, tn_tensor *t) {
    if (c->channels_last) t = tn_permute_dims(s, t, TN_AXES(0, 2, 3, 1));
    return flat ? tn_select(s, t, c->channels_last ? 1 : 2, 0) : t;
}

static operand operand_of(const convolution_case *c, bool flat, tn_ints shape) {
    tn_tensor *t = tn_astype(s, random_tensor(TN_I8, shape, -3, 4), TN_F64);
    tn_tensor *given = tn_copy(s, tn_astype(s, shape.count == 4 ? as_given(c, flat, t) : t, c->dtype));
    if (c->any_layout) given = laid_out(given, (layout)random_below(LAYOUT_COUNT));
    return (operand){given, tn_data_mut(s, t, TN_F64), test_memory((size_t)tn_count(t), sizeof(double)),
                     tn_count(t)};
}

static void assert_sums(const convolution_case *c, tn_tensor *t, operand like) {
    assert_ok();
    assert_int_equal(tn_dtype_of(t), c->dtype);
    assert_int_equal(tn_rank(t), tn_rank(like.given));
    for (int axis = 0; axis < tn_rank(t); axis++)
        assert_int_equal(tn_dim(s, t, axis), tn_dim(s, like.given, axis));
    if (c->channels_last && tn_rank(t) > 1)
        t = tn_permute_dims(s, t, tn_rank(t) == 3 ? TN_AXES(0, 2, 1) : TN_AXES(0, 3, 1, 2));
    const double *got = tn_data(s, tn_copy(s, tn_astype(s, t, TN_F64)), TN_F64);
    double largest = 0;
    for (int64_t i = 0; i < like.count; i++)
        largest = fmax(largest, fabs(like.sums[i]));
    for (int64_t i = 0; i < like.count; i++)
        if (!(fabs(got[i] - (double)rounded_to(c->dtype, like.sums[i])) <= c->tolerance * largest))
            fail_msg("element %d of %d is %.9g, not %.9g", (int)i, (int)like.count, got[i], like.sums[i]);
}

/* The sum of x weight y over all windows is linear in each. Gives each the derivative by its elements. */
static void differentiate(const convolution_case *c, operand x, operand weight, operand y) {
    int64_t width = places_along(c->across), places = places_along(c->down) * width;
    int64_t taps = c->down.taps * c->across.taps, pixels = c->down.length * c->across.length;
    for (int64_t i = 0; i < y.count; i++)
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t row = i % places / width * c->down.stride + tap / c->across.taps * c->down.dilation;
            int64_t column = i % width * c->across.stride + tap % c->across.taps * c->across.dilation;
            row -= c->down.padding;
            column -= c->across.padding;
            if (row < 0 || row >= c->down.length || column < 0 || column >= c->across.length) continue;
            int64_t in_x = i / places / c->outputs * c->inputs * pixels + row * c->across.length + column;
            int64_t in_weight = i / places % (c->groups * c->outputs) * c->inputs * taps + tap;
            for (int64_t k = 0; k < c->inputs; k++, in_x += pixels, in_weight += taps) {
                y.sums[i] += x.values[in_x] * weight.values[in_weight];
                x.sums[in_x] += y.values[i] * weight.values[in_weight];
                weight.sums[in_weight] += y.values[i] * x.values[in_x];
            }
        }
}

static tn_tensor *convolved(const convolution_case *c, tn_tensor *x, tn_tensor *weight, tn_tensor *bias,
                            tn_tensor *other) {
    const char *formula = c->epilogue == RESIDUAL_AND_RELU ? "relu(y + other)"
                          : c->epilogue == RELU_ALONE      ? "relu(y)"
                                                           : "y * other";
    tn_expression *epilogue = c->epilogue >= RESIDUAL_AND_RELU ? tn_expression_compile(s, formula) : NULL;
    tn_list *operands = TN_LIST(s, {"other", other});
    side a = c->down, b = c->across;
    if (c->epilogue == NO_BIAS || c->epilogue == RELU_ALONE) bias = NULL;
    if (tn_rank(x) == 3)
        return (c->transposed ? tn_conv_transpose1d : tn_conv1d)(
            s, x, weight,
            TN_OPTIONS(tn_conv1d_options, .bias = bias, .stride = b.stride, .padding = b.padding,
                       .dilation = b.dilation, .groups = c->groups, .extra_padding = b.extra_padding,
                       .output_padding = c->transposed * (slack(b) % b.stride), .epilogue = epilogue,
                       .operands = operands, .channels_last = c->channels_last));
    return (c->transposed ? tn_conv_transpose2d : tn_conv2d)(
        s, x, weight,
        TN_OPTIONS(
            tn_conv2d_options, .bias = bias, .stride = {a.stride, b.stride},
            .padding = {a.padding, b.padding}, .dilation = {a.dilation, b.dilation}, .groups = c->groups,
            .extra_padding = {a.extra_padding, b.extra_padding},
            .output_padding = {c->transposed * (slack(a) % a.stride), c->transposed * (slack(b) % b.stride)},
            .epilogue = epilogue, .operands = operands, .channels_last = c->channels_last,
            .direct = c->direct));
}

void check_convolution(convolution_case c) {
    tn_mark mark = tn_scope_mark(s);
    bool flat = !c.down.taps;
    if (flat) c.down = (side){1, 1, 1, 0, 1, 0};
    tn_ints large = TN_SHAPE(c.images, c.groups * c.inputs, c.down.length, c.across.length);
    tn_ints small = TN_SHAPE(c.images, c.groups * c.outputs, places_along(c.down), places_along(c.across));
    const int64_t *shape = c.transposed ? large.values : small.values, pixels = shape[2] * shape[3];
    operand x = operand_of(&c, flat, large), y = operand_of(&c, flat, small);
    operand weight =
        operand_of(&c, flat, TN_SHAPE(c.groups * c.outputs, c.inputs, c.down.taps, c.across.taps));
    operand bias = operand_of(&c, flat, TN_SHAPE(shape[1]));
    operand other = operand_of(
        &c, flat, c.epilogue == SCALED_BY_PIXEL ? TN_SHAPE(1, 1, shape[2], shape[3]) : (tn_ints){shape, 4});
    differentiate(&c, x, weight, y);

    /* The values of `out` serve as the gradient at the result. */
    operand in = c.transposed ? y : x, out = c.transposed ? x : y;
    for (int64_t i = 0; i < out.count; i++) {
        if (c.epilogue == RELU_ALONE) out.sums[i] = fmax(out.sums[i], 0);
        if (c.epilogue != NO_BIAS && c.epilogue != RELU_ALONE)
            out.sums[i] += bias.values[i / pixels % shape[1]];
        if (c.epilogue != NO_BIAS) bias.sums[i / pixels % shape[1]] += out.values[i];
        if (c.epilogue == RESIDUAL_AND_RELU) out.sums[i] = fmax(out.sums[i] + other.values[i], 0);
        if (c.epilogue == SCALED_BY_PIXEL) out.sums[i] *= other.values[i % pixels];
    }
    tn_tensor *filters = c.packed ? tn_pack(s, weight.given) : weight.given;
    assert_sums(&c, convolved(&c, in.given, filters, bias.given, other.given), out);
    if (c.gradients && c.epilogue < RESIDUAL_AND_RELU) {
        tn_tensor *v[] = {tn_variable(s, in.given), tn_variable(s, weight.given), tn_variable(s, bias.given)};
        tn_list *variables = TN_LIST(s, {"x", v[0]});
        if (!c.packed) variables = TN_LIST(s, {"x", v[0]}, {"weight", v[1]});
        if (!c.packed && c.epilogue != NO_BIAS)
            variables = TN_LIST(s, {"x", v[0]}, {"weight", v[1]}, {"bias", v[2]});
        tn_list *grads = tn_grad(s, convolved(&c, v[0], c.packed ? filters : v[1], v[2], other.given),
                                 variables, TN_OPTIONS(tn_grad_options, .gradient = out.given));
        assert_sums(&c, tn_list_get(s, grads, "x"), in);
        if (!c.packed) assert_sums(&c, tn_list_get(s, grads, "weight"), weight);
        if (!c.packed && c.epilogue != NO_BIAS) assert_sums(&c, tn_list_get(s, grads, "bias"), bias);
    }
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}
