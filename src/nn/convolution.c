/* The convolutional layers: their checks, layouts, epilogues and gradients. */
#include "nn/convolution.h"

#include "expr/expression.h"
#include "nn/window.h"

#include <tenon/convolution.h>
#include <tenon/reduce.h>
#include <tenon/view.h>

/* The order of the operands. The weight is first, since it alone may be encoded. */
enum { WEIGHT, X, BIAS };

typedef struct {
    int rank; /* of `x`, the weight and the result */
    bool transposed, channels_last, direct;
    convolution_axis axes[2];
    int64_t groups;
    tn_dtype dtype; /* of the sums */
} layer;

static int channel_axis(const layer *l) {
    return l->channels_last ? l->rank - 1 : 1;
}

/* The axis of the height (0) or of the width (1). With rank 3 there is no height, and this is -1. */
static int side_axis(const layer *l, int side) {
    return l->rank == 3 && side == 0 ? -1 : l->rank - 2 + side - l->channels_last;
}

/* An unrecorded view of `t`, broadcast to `shape`, with the axes that the back end takes. */
static tn_tensor *as_images(tn_scope *s, const layer *l, const tn_tensor *t, tn_ints shape) {
    if (!scope_ok(s)) return NULL;
    int axes[4] = {0, side_axis(l, 0), side_axis(l, 1), channel_axis(l)};
    int64_t sizes[4], strides[4];
    for (int i = 0; i < 4; i++) {
        sizes[i] = axes[i] < 0 ? 1 : shape.values[axes[i]];
        strides[i] = axes[i] < 0 ? 0 : tensor_broadcast_stride(t, axes[i], l->rank);
    }
    return tensor_view(s, t, (tn_ints){sizes, 4}, strides, 0);
}

/* The transpose is the same convolution, in which the layer's input stands as `y` and its result as `x`. */
static convolution convolution_of(tn_scope *s, const layer *l, tn_tensor *in, tn_tensor *weight,
                                  tn_tensor *out) {
    in = as_images(s, l, in, tn_shape(in));
    out = as_images(s, l, out, tn_shape(out));
    return (convolution){.x = l->transposed ? out : in,
                         .weight = as_images(s, l, weight, tn_shape(weight)),
                         .y = l->transposed ? in : out,
                         .down = l->axes[0],
                         .across = l->axes[1],
                         .groups = l->groups,
                         .direct = l->direct};
}

/* The weight, x and the sums are alike in this: each one's gradient is a product of the other two. */
enum { SUMS = 2, FACTORS };

typedef struct {
    layer layer;
    int written;
} product_settings;

static grad_backward product_backward;

/* A new tensor in the place of factors[written], of which only the shape counts. */
static tn_tensor *product_for(tn_scope *s, const layer *l, int written, tn_tensor *const factors[FACTORS]) {
    tn_tensor *t[FACTORS] = {factors[WEIGHT], factors[X], factors[SUMS]};
    t[written] = op_allocate(s, l->dtype, tn_shape(t[written]));
    t[WEIGHT] = tn_dequantize(s, t[WEIGHT]);
    convolution c = convolution_of(s, l, t[X], t[WEIGHT], t[SUMS]);
    if (written == WEIGHT)
        convolution_write_weight(s, c);
    else
        ((written == X) == l->transposed ? convolution_write_y : convolution_write_x)(s, c);
    product_settings settings = {*l, written};
    grad_rule rule = {product_backward, READS_ALL_INPUTS & ~READS_INPUT(written), &settings, sizeof settings,
                      NULL};
    return record_result(s, t[written], t, FACTORS, &rule);
}

static void product_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const product_settings *settings = node->settings;
    tn_tensor *factors[FACTORS] = {node->inputs[WEIGHT], node->inputs[X], node->inputs[SUMS]};
    factors[settings->written] = dy;
    for (int i = 0; i < FACTORS; i++)
        if (grad_wanted(node, (size_t)i)) grads[i] = product_for(s, &settings->layer, i, factors);
}

static void layer_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const layer *l = node->settings;
    tn_tensor *factors[FACTORS] = {node->inputs[WEIGHT], node->inputs[X], dy};
    if (grad_wanted(node, X)) grads[X] = product_for(s, l, X, factors);
    if (grad_wanted(node, WEIGHT)) grads[WEIGHT] = product_for(s, l, WEIGHT, factors);
    if (node->input_count <= BIAS || !grad_wanted(node, BIAS)) return;
    tn_tensor *by_channel = tn_moveaxis(s, dy, TN_AXES(channel_axis(l)), TN_AXES(-1));
    grads[BIAS] = tn_sum(s, by_channel, l->rank == 3 ? TN_AXES(0, 1) : TN_AXES(0, 1, 2), TN_DROP_AXES);
}

/* Records `out` as the convolution of the first two `operands`, plus the third if there are three. */
static tn_tensor *recorded(tn_scope *s, const layer *l, tn_tensor *out, tn_tensor *const *operands,
                           size_t count) {
    uint64_t reads =
        (operands[WEIGHT]->node ? READS_INPUT(X) : 0) | (operands[X]->node ? READS_INPUT(WEIGHT) : 0);
    return record_result(s, out, operands, count, &(grad_rule){layer_backward, reads, l, sizeof *l, NULL});
}

/* Writes `y`, a term of the sums' placeholder, as the back end's epilogue. */
static void convolve_with(fusion *f, const layer *l, convolution c, term y) {
    tn_ints shape = shape_ints(&f->program.shape);
    if (!fusion_program(f, y, c.y)) return;
    for (int i = 0; i < f->program.input_count; i++) {
        tn_tensor **input = &f->program.inputs[i];
        if ((*input)->storage) *input = as_images(f->s, l, *input, shape);
    }
    if (scope_ok(f->s)) convolution_by_kernels(f->s, c, &f->program);
}

/* `own` counts the layer's operands, which the epilogue's follow. */
static tn_tensor *run(tn_scope *s, const layer *l, op_operands operands, size_t own, tn_ints shape,
                      const tn_conv2d_options *o) {
    tn_dtype dtype = op_promote(s, (op_operands){operands.tensors, own, NULL});
    tn_tensor *x = operands.tensors[X], *weight = operands.tensors[WEIGHT];
    /* The gradient of an epilogue needs the sums, so they are then stored. */
    bool apart = o->epilogue &&
                 (record_needed(s, operands.tensors, operands.count) || epilogue_reads_elements(o->epilogue));
    const backend *device = backend_of(s);
    bool kernels =
        !l->transposed && l->dtype == TN_F32 && device && device->convolution && x->count && weight->count;
    bool stored = apart || !kernels;
    if (tensor_encoding(weight) &&
        !(kernels && weight->storage->encoded_row * weight->shape[0] == weight->count))
        weight = tn_dequantize(s, weight);
    tn_tensor *out = op_allocate(s, stored ? l->dtype : dtype, shape), *sums = out;
    convolution c = convolution_of(s, l, x, weight, out);
    if (stored) (l->transposed ? convolution_write_x : convolution_write_y)(s, c);
    if (!scope_ok(s)) return NULL;
    if (apart) sums = recorded(s, l, out, operands.tensors, BIAS);
    if (!o->bias && !o->epilogue && out->dtype == dtype && stored)
        return recorded(s, l, out, operands.tensors, own);
    if (!stored) sums = tensor_over(s, NULL, NULL, l->dtype, shape, NULL);

    fusion f;
    fusion_begin(&f, s);
    term y = term_of(&f, sums);
    if (o->bias) {
        tn_ints along_channels = {(int64_t[]){o->bias->count, 1, 1}, (size_t)(l->rank - channel_axis(l))};
        y = term_binary(&f, OP_add, y, term_of(&f, tn_reshape(s, o->bias, along_channels)));
    }
    if (o->epilogue) y = epilogue_term(&f, o->epilogue, o->operands, operands.tensors + own, y);
    if (scope_ok(s) && !shape_equal(shape_ints(&f.program.shape), shape))
        tn_fail(s, TN_ERR_SHAPE, "the epilogue's operands widen the result %s to %s", SHAPE_LABEL(shape),
                SHAPE_LABEL(shape_ints(&f.program.shape)));
    y = term_cast(&f, y, dtype);
    if (apart) return fusion_map(&f, y);
    if (stored)
        out = fusion_map(&f, y);
    else
        convolve_with(&f, l, c, y);
    return recorded(s, l, out, operands.tensors, own);
}

/* Checks the settings of one side, fills in its axis, and returns the result's size along it. */
static int64_t check_side(tn_scope *s, layer *l, const tn_tensor *x, const tn_tensor *weight,
                          const tn_conv2d_options *o, int side) {
    int axis = side_axis(l, side);
    int64_t length = x->shape[axis], taps = weight->shape[axis], padding = o->padding[side];
    int64_t stride = o->stride[side] ? o->stride[side] : 1,
            dilation = o->dilation[side] ? o->dilation[side] : 1;
    window_require(s, "the window's size", taps, 1);
    window_require(s, "the stride", stride, 1);
    window_require(s, "the padding", padding, 0);
    window_require(s, "the dilation", dilation, 1);
    if (scope_ok(s)) window_require(s, "the extra padding", o->extra_padding[side], -padding);
    window_require(s, "the output padding", o->output_padding[side], 0);
    if (o->output_padding[side] && !l->transposed)
        tn_fail(s, TN_ERR_ARGUMENT, "only a transposed convolution takes output padding");
    if (!scope_ok(s)) return 0;
    l->axes[side] = (convolution_axis){-padding, stride, dilation};
    int64_t span = (taps - 1) * dilation + 1, both = 2 * padding + o->extra_padding[side];
    if (length > INT64_MAX / 4 / (l->transposed ? stride : 1)) {
        tn_fail(s, TN_ERR_LIMIT, "axis %d of %s is too long", axis, LABEL(x));
        return 0;
    }
    if (!l->transposed) {
        if (span > length + both)
            tn_fail(s, TN_ERR_SHAPE,
                    "the window spans %" PRId64 ", but axis %d of %s is %" PRId64 " with its padding", span,
                    axis, LABEL(x), length + both);
        return (length + both - span) / stride + 1;
    }
    int64_t size = (length - 1) * stride + span - both + o->output_padding[side];
    if (size < 1) tn_fail(s, TN_ERR_SHAPE, "the padding leaves nothing of axis %d of %s", axis, LABEL(x));
    return size;
}

/* Returns the result's number of channels. */
static int64_t check_channels(tn_scope *s, const layer *l, const tn_tensor *x, const tn_tensor *weight,
                              const tn_tensor *bias) {
    window_require(s, "groups", l->groups, 1);
    if (!scope_ok(s)) return 0;
    int64_t channels = x->shape[channel_axis(l)], whole = weight->shape[0], parts;
    bool fits = !__builtin_mul_overflow(weight->shape[channel_axis(l)], l->groups, &parts);
    const char *part = l->transposed ? "outputs / groups" : "channels / groups";
    const char *taps = l->rank == 3 ? "taps" : "rows, columns";
    if (!fits || whole % l->groups || channels != (l->transposed ? whole : parts))
        tn_fail(s, TN_ERR_SHAPE, "the weight %s is [%s, %s, %s], and does not take %s with groups = %" PRId64,
                LABEL(weight), l->transposed ? "channels" : "outputs", l->channels_last ? taps : part,
                l->channels_last ? part : taps, LABEL(x), l->groups);
    int64_t outputs = l->transposed ? parts : whole;
    if (bias && !shape_equal(tn_shape(bias), TN_SHAPE(outputs)))
        tn_fail(s, TN_ERR_SHAPE, "the bias %s does not match the outputs of the weight %s", LABEL(bias),
                LABEL(weight));
    return outputs;
}

/* Fills in the rest of the layer, and returns the result's shape. */
static shape_buffer check(tn_scope *s, layer *l, op_operands own, const tn_conv2d_options *o) {
    const tn_tensor *x = own.tensors[X], *weight = own.tensors[WEIGHT];
    shape_buffer shape = shape_copy(tn_shape(x));
    if (!op_require_rank(s, x, "x", l->rank, l->rank) ||
        !op_require_rank(s, weight, "weight", l->rank, l->rank))
        return shape;
    l->channels_last = o->channels_last;
    l->direct = o->direct;
    l->groups = o->groups ? o->groups : 1;
    l->axes[0] = (convolution_axis){0, 1, 1};
    shape.values[channel_axis(l)] = check_channels(s, l, x, weight, o->bias);
    for (int side = 4 - l->rank; side < 2; side++)
        shape.values[side_axis(l, side)] = check_side(s, l, x, weight, o, side);
    tn_dtype dtype = op_promote(s, own);
    if (dtype && dtype_is_float(dtype))
        l->dtype = dtype_working(dtype);
    else
        tn_fail(s, TN_ERR_DTYPE, "needs floats, got %s and %s", LABEL(x), LABEL(weight));
    return shape;
}

/* A layer of one dimension takes the width of each pair. */
static tn_conv2d_options read_options(tn_scope *s, int rank, const void *options) {
    tn_conv2d_options o = {0};
    tn_conv1d_options line = {0};
    if (rank == 4) scope_read_options(s, &o, sizeof o, options);
    if (rank == 4 || !scope_read_options(s, &line, sizeof line, options)) return o;
    return (tn_conv2d_options){.bias = line.bias,
                               .stride[1] = line.stride,
                               .padding[1] = line.padding,
                               .dilation[1] = line.dilation,
                               .groups = line.groups,
                               .extra_padding[1] = line.extra_padding,
                               .output_padding[1] = line.output_padding,
                               .epilogue = line.epilogue,
                               .operands = line.operands,
                               .channels_last = line.channels_last};
}

static tn_tensor *convolve(tn_scope *s, const char *name, layer l, tn_tensor *x, tn_tensor *weight,
                           const void *options) {
    scope_call outer;
    if (!scope_enter(&outer, s, name)) return NULL;
    tn_conv2d_options o = read_options(s, l.rank, options);
    op_operands operands = {(tn_tensor *[]){weight, x, o.bias}, o.bias ? 3 : 2, "weight, x, bias"};
    size_t own = operands.count;
    if (scope_require(s, x, "x") && scope_require(s, weight, "weight") && o.epilogue)
        operands = epilogue_operands(s, o.epilogue, o.operands, operands);
    op_call call;
    if (!op_begin_with_weights(&call, s, name, operands, 1)) return scope_leave(&outer, NULL);
    shape_buffer shape = check(s, &l, (op_operands){call.operands.tensors, own, NULL}, &o);
    tn_tensor *out = scope_ok(s) ? run(s, &l, call.operands, own, shape_ints(&shape), &o) : NULL;
    return scope_leave(&outer, op_end(&call, out));
}

tn_tensor *tn_conv1d(tn_scope *s, tn_tensor *x, tn_tensor *weight, const tn_conv1d_options *options) {
    return convolve(s, "conv1d", (layer){.rank = 3}, x, weight, options);
}

tn_tensor *tn_conv2d(tn_scope *s, tn_tensor *x, tn_tensor *weight, const tn_conv2d_options *options) {
    return convolve(s, "conv2d", (layer){.rank = 4}, x, weight, options);
}

tn_tensor *tn_conv_transpose1d(tn_scope *s, tn_tensor *x, tn_tensor *weight,
                               const tn_conv1d_options *options) {
    return convolve(s, "conv_transpose1d", (layer){.rank = 3, .transposed = true}, x, weight, options);
}

tn_tensor *tn_conv_transpose2d(tn_scope *s, tn_tensor *x, tn_tensor *weight,
                               const tn_conv2d_options *options) {
    return convolve(s, "conv_transpose2d", (layer){.rank = 4, .transposed = true}, x, weight, options);
}
