/* Normalisations. */
#include "onnx/operators/family.h"

#include <string.h>

static double epsilon(onnx_call *c) {
    return onnx_float(c, "epsilon", 1e-5);
}

/* Whether `parameter` has just the shape of the axes from `axis` on, as the public norms need of a weight. */
static bool spans(tn_tensor *parameter, tn_tensor *x, int axis) {
    tn_ints given = tn_shape(parameter), wanted = onnx_sizes(x, axis, TN_MAX_RANK);
    return given.count && given.count == wanted.count &&
           !memcmp(given.values, wanted.values, given.count * sizeof(int64_t));
}

/* For the parameters that only broadcast to `x`. `bias` may be NULL. */
static tn_tensor *affine(onnx_call *c, tn_tensor *normalized, tn_tensor *bias) {
    tn_scope *s = c->s;
    tn_ints shape = tn_shape(c->inputs[0]);
    tn_tensor *y = tn_multiply(s, tn_reshape(s, normalized, shape), tn_broadcast_to(s, c->inputs[1], shape));
    return bias ? tn_add(s, y, tn_broadcast_to(s, bias, shape)) : y;
}

static tn_tensor *layer_norm(onnx_call *c) {
    tn_scope *s = c->s;
    tn_tensor *x = c->inputs[0], *bias = onnx_input(c, 2);
    int axis = onnx_axis_attribute(c, -1);
    if (c->output_count > 1) {
        tn_ints axes = onnx_span(c, axis, tn_rank(x));
        tn_dtype stash = onnx_type(c, "stash_type", TN_F32);
        tn_tensor *wide = onnx_widen(c, x);
        tn_tensor *variance = tn_add(s, tn_var(s, wide, axes, 0, TN_KEEP_AXES), tn_float(s, epsilon(c)));
        onnx_give(c, 1, tn_astype(s, tn_mean(s, wide, axes, TN_KEEP_AXES), stash));
        onnx_give(c, 2, tn_astype(s, tn_reciprocal(s, tn_sqrt(s, variance)), stash));
    }
    if (spans(c->inputs[1], x, axis) && (!bias || spans(bias, x, axis)))
        return tn_layer_norm(s, x, c->inputs[1], bias, epsilon(c));
    return affine(c, tn_layer_norm(s, onnx_matrix(c, x, axis), NULL, NULL, epsilon(c)), bias);
}

static tn_tensor *rms_norm(onnx_call *c) {
    tn_scope *s = c->s;
    tn_tensor *x = c->inputs[0], *weight = c->inputs[1];
    int axis = onnx_axis_attribute(c, -1);
    tn_tensor *y = spans(weight, x, axis)
                       ? tn_rms_norm(s, x, weight, epsilon(c))
                       : affine(c, tn_rms_norm(s, onnx_matrix(c, x, axis), NULL, epsilon(c)), NULL);
    return tn_astype(s, y, tn_dtype_of(weight));
}

static const char *refuse_batch_norm(onnx_call *c) {
    const onnx_attribute *spatial = onnx_attribute_find(c, "spatial");
    if (spatial && spatial->kind == ONNX_INT && !spatial->integer) return "spatial 0";
    return c->opset < 14 && c->output_count > 1 ? "training before opset 14" : NULL;
}

static tn_tensor *moving_average(onnx_call *c, tn_tensor *running, tn_tensor *present) {
    tn_scope *s = c->s;
    tn_tensor *momentum = tn_float(s, onnx_float(c, "momentum", 0.9));
    tn_tensor *moved =
        tn_eval(s, "running * momentum + present * (1 - momentum)",
                TN_LIST(s, {"running", running}, {"present", present}, {"momentum", momentum}));
    return tn_astype(s, moved, tn_dtype_of(running));
}

static tn_tensor *batch_norm(onnx_call *c) {
    tn_scope *s = c->s;
    tn_tensor *x = c->inputs[0], *mean = c->inputs[3], *variance = c->inputs[4];
    if (tn_rank(x) == 1) x = tn_expand_dims(s, x, TN_AXES(1));
    if (onnx_int(c, "training_mode", 0)) {
        tn_ints axes = ONNX_JOIN(c, TN_AXES(0), onnx_span(c, 2, tn_rank(x)));
        onnx_give(c, 1, moving_average(c, mean, tn_mean(s, x, axes, TN_DROP_AXES)));
        onnx_give(c, 2, moving_average(c, variance, tn_var(s, x, axes, 0, TN_DROP_AXES)));
        mean = variance = NULL;
    }
    bool last = onnx_lies_channels_last(x);
    tn_tensor *y =
        tn_batch_norm(s, last ? onnx_channels_last(s, x) : x, c->inputs[1], c->inputs[2], epsilon(c),
                      TN_OPTIONS(tn_batch_norm_options, .running_mean = mean, .running_variance = variance,
                                 .channels_last = last));
    y = last ? onnx_channels_first(s, y) : tn_reshape(s, y, tn_shape(c->inputs[0]));
    return tn_astype(s, y, tn_dtype_of(x));
}

static tn_tensor *instance_norm(onnx_call *c) {
    return tn_instance_norm(c->s, c->inputs[0], c->inputs[1], c->inputs[2], epsilon(c), NULL);
}

/* Before opset 21 the parameters are one for each group. */
static tn_tensor *group_norm(onnx_call *c) {
    tn_scope *s = c->s;
    int64_t groups = onnx_positive(c, "num_groups", 0);
    tn_tensor *each = tn_int(s, c->opset < 21 ? tn_dim(s, c->inputs[0], 1) / groups : 1);
    return tn_group_norm(s, c->inputs[0], groups, tn_repeat(s, c->inputs[1], each, 0),
                         tn_repeat(s, c->inputs[2], each, 0), epsilon(c), NULL);
}

static tn_tensor *standardize(onnx_call *c) {
    tn_scope *s = c->s;
    tn_tensor *x = c->inputs[0];
    tn_ints given = onnx_ints(c, "axes"), axes = !given.values ? TN_AXES(0, 2, 3)
                                                 : given.count ? onnx_axis_set(c, given)
                                                               : TN_ALL_AXES;
    tn_tensor *deviation =
        tn_add(s, tn_std(s, x, axes, 0, TN_KEEP_AXES), tn_float(s, onnx_float(c, "epsilon", 1e-9)));
    return tn_divide(s, tn_subtract(s, x, tn_mean(s, x, axes, TN_KEEP_AXES)), deviation);
}

static tn_tensor *unit_vectors(onnx_call *c) {
    tn_scope *s = c->s;
    tn_tensor *x = c->inputs[0];
    int axis = onnx_axis_attribute(c, -1);
    if (onnx_int(c, "p", 2) == 2) return tn_normalize(s, x, axis);
    onnx_require(c, onnx_int(c, "p", 2) == 1, TN_ERR_FORMAT, "attribute 'p' must be 1 or 2");
    tn_tensor *norm = tn_sum(s, tn_abs(s, x), TN_AXES(axis), TN_KEEP_AXES);
    return tn_eval(s, "x / where(norm == 0, 1, norm)", TN_LIST(s, {"x", x}, {"norm", norm}));
}

/* The mean of the squares over neighbouring channels is a pooling along that axis. */
static tn_tensor *local_response(onnx_call *c) {
    tn_scope *s = c->s;
    tn_tensor *x = c->inputs[0];
    int64_t size = onnx_positive(c, "size", 0), pixels = tn_shape_count(s, onnx_sizes(x, 2, TN_MAX_RANK));
    tn_tensor *squares = tn_reshape(s, tn_square(s, x), TN_SHAPE(tn_dim(s, x, 0), tn_dim(s, x, 1), pixels));
    tn_tensor *mean =
        tn_avg_pool2d(s, squares, size, 1,
                      TN_OPTIONS(tn_pool2d_options, .stride = {1, 1}, .padding = {(size - 1) / 2, 0},
                                 .extra_padding = {(size - 1) % 2, 0}));
    return tn_eval(s, "x / (bias + alpha * mean) ** beta",
                   TN_LIST(s, {"x", x}, {"mean", tn_reshape(s, mean, tn_shape(x))},
                           {"bias", tn_float(s, onnx_float(c, "bias", 1))},
                           {"alpha", tn_float(s, onnx_float(c, "alpha", 1e-4))},
                           {"beta", tn_float(s, onnx_float(c, "beta", 0.75))}));
}

const onnx_operator onnx_norms[] = {
    {"LayerNormalization", 1, 2, 3, layer_norm, "axis epsilon stash_type=#", .extra_outputs = 2},
    {"RMSNormalization", 23, 2, 2, rms_norm, .attributes = "axis epsilon stash_type=#"},
    {"BatchNormalization", 7, 5, 5, batch_norm, "epsilon momentum spatial training_mode", .extra_outputs = 2,
     .refuse = refuse_batch_norm},
    {"InstanceNormalization", 6, 3, 3, instance_norm, .attributes = "epsilon"},
    {"GroupNormalization", 18, 3, 3, group_norm, .attributes = "epsilon num_groups stash_type=#"},
    {"MeanVarianceNormalization", 9, 1, 1, standardize, "axes epsilon", .widens = true},
    {"LpNormalization", 1, 1, 1, unit_vectors, "axis p", .widens = true},
    {"LRN", 1, 1, 1, local_response, "alpha beta bias size", .widens = true},
    {0}};
