/* Activations, and softmax with its relatives. */
#include "onnx/operators/family.h"

#include <string.h>

/* Celu's exponential must not overflow in the branch that is not taken, or its gradient would be NaN. */
static const onnx_activation activations[] = {
    {"Relu", .formula = "relu(x)"},
    {"Tanh", .formula = "tanh(x)"},
    {"Sigmoid", .formula = "sigmoid(x)"},
    {"Softplus", .formula = "softplus(x)"},
    {"Softsign", .formula = "x / (1 + abs(x))"},
    {"Mish", .formula = "x * tanh(softplus(x))"},
    {"HardSwish", .formula = "x * clip(x / 6 + 0.5, 0, 1)"},
    {"HardSigmoid", "clip(a * x + b, 0, 1)", {{"alpha", 0.2}, {"beta", 0.5}}},
    {"LeakyRelu", "leaky_relu(x, a)", {{"alpha", 0.01}}},
    {"ThresholdedRelu", "where(x > a, x, 0)", {{"alpha", 1}}},
    {"Elu", "elu(x, a)", {{"alpha", 1}}},
    {"Celu", "where(x > 0, x, a * expm1(where(x > 0, 0, x) / a))", {{"alpha", 1}}},
    {"Selu", "b * elu(x, a)", {{"alpha", 1.6732632423543772}, {"gamma", 1.0507009873554805}}},
    {"Swish", "x * sigmoid(a * x)", {{"alpha", 1}}},
    {"Shrink", "where(x < -a, x + b, where(x > a, x - b, 0))", {{"lambd", 0.5}, {"bias", 0}}},
    {"Affine", "a * x + b", {{"alpha", 1}, {"beta", 0}}},
    {"ScaledTanh", "a * tanh(b * x)", {{"alpha", 1}, {"beta", 1}}}};

const onnx_activation *onnx_activation_find(const char *name) {
    for (size_t i = 0; i < COUNT_OF(activations); i++)
        if (!strcmp(activations[i].name, name)) return &activations[i];
    return NULL;
}

tn_tensor *onnx_activate(tn_scope *s, const onnx_activation *activation, tn_tensor *x) {
    tn_tensor *a = tn_float(s, activation->parameters[0].value),
              *b = tn_float(s, activation->parameters[1].value);
    return tn_astype(s, tn_eval(s, activation->formula, TN_LIST(s, {"x", x}, {"a", a}, {"b", b})),
                     tn_dtype_of(x));
}

static tn_tensor *activate_as(onnx_call *c, const char *name) {
    onnx_activation activation = *onnx_activation_find(name);
    for (int i = 0; i < 2 && activation.parameters[i].name; i++)
        activation.parameters[i].value =
            onnx_float(c, activation.parameters[i].name, activation.parameters[i].value);
    return onnx_activate(c->s, &activation, c->inputs[0]);
}

static tn_tensor *activate(onnx_call *c) {
    return activate_as(c, c->op->name);
}

static tn_tensor *parametric_relu(tn_scope *s, tn_tensor *x, tn_tensor *slope) {
    if (onnx_is_float(x)) return tn_leaky_relu(s, x, slope);
    return tn_where(s, tn_less(s, x, tn_int(s, 0)), tn_multiply(s, x, slope), x);
}

static tn_tensor *gelu(onnx_call *c) {
    return (onnx_is(c, "approximate", "tanh") ? tn_gelu_tanh : tn_gelu)(c->s, c->inputs[0]);
}

static tn_tensor *gated_gelu(onnx_call *c) {
    return tn_multiply(c->s, gelu(c), c->inputs[1]);
}

static tn_tensor *gated_swish(onnx_call *c) {
    return tn_multiply(c->s, activate_as(c, "Swish"), c->inputs[1]);
}

static tn_tensor *hardmax(tn_scope *s, tn_tensor *x, int axis) {
    if (!tn_count(x)) return x;
    tn_tensor *hot = tn_one_hot(s, tn_dtype_of(x), tn_argmax(s, x, axis, TN_DROP_AXES), tn_dim(s, x, axis));
    return tn_moveaxis(s, hot, TN_AXES(-1), TN_AXES(axis));
}

tn_tensor *onnx_log_softmax(tn_scope *s, tn_tensor *x, int axis) {
    tn_tensor *y = tn_log_softmax(s, x, axis);
    if (tn_dtype_of(x) != TN_F64) return y;
    tn_tensor *p = tn_exp(s, y), *half = tn_float(s, 0.5), *likeliest = tn_greater(s, p, half);
    tn_tensor *rest = tn_sum(s, tn_where(s, likeliest, tn_int(s, 0), p), TN_AXES(axis), TN_KEEP_AXES);
    return tn_where(s, likeliest, tn_log1p(s, tn_negative(s, tn_minimum(s, rest, half))), y);
}

enum { SOFTMAX, LOG_SOFTMAX, HARDMAX };

/* Before opset 13, all the axes from `axis` on count as one. */
static tn_tensor *along_axis(onnx_call *c) {
    static tn_tensor *(*const functions[])(tn_scope *, tn_tensor *, int) = {tn_softmax, onnx_log_softmax,
                                                                            hardmax};
    tn_scope *s = c->s;
    tn_tensor *x = c->inputs[0];
    int axis = onnx_axis_attribute(c, c->opset < 13 ? 1 : -1);
    if (c->opset >= 13) return functions[c->op->variant](s, x, axis);
    return tn_reshape(s, functions[c->op->variant](s, onnx_matrix(c, x, axis), 1), tn_shape(x));
}

const onnx_operator onnx_activations[] = {
    {"Relu", 6, 1, 1, .unary = tn_relu},
    {"Tanh", 6, 1, 1, .unary = tn_tanh},
    {"Sigmoid", 6, 1, 1, .unary = tn_sigmoid},
    {"Gelu", 20, 1, 1, gelu, .attributes = "approximate=none|tanh"},
    {"PRelu", 7, 2, 2, .binary = parametric_relu},
    {"Softplus", 1, 1, 1, .unary = tn_softplus},
    {"Softsign", 1, 1, 1, activate, .widens = true},
    {"Mish", 18, 1, 1, activate, .widens = true},
    {"HardSwish", 14, 1, 1, activate, .widens = true},
    {"HardSigmoid", 6, 1, 1, activate, "alpha beta", .widens = true},
    {"LeakyRelu", 6, 1, 1, activate, "alpha", .widens = true},
    {"ThresholdedRelu", 10, 1, 1, activate, "alpha", .widens = true},
    {"Elu", 6, 1, 1, activate, "alpha", .widens = true},
    {"Celu", 12, 1, 1, activate, "alpha", .widens = true},
    {"Selu", 6, 1, 1, activate, "alpha gamma", .widens = true},
    {"Swish", 24, 1, 1, activate, "alpha", .widens = true},
    {"Shrink", 9, 1, 1, activate, "lambd bias", .widens = true},
    {"GeGLU", 29, 2, 2, gated_gelu, "approximate=none|tanh", .widens = true},
    {"SwiGLU", 28, 2, 2, gated_swish, "alpha", .widens = true},
    {"Softmax", 1, 1, 1, along_axis, "axis", .variant = SOFTMAX},
    {"LogSoftmax", 1, 1, 1, along_axis, "axis", .variant = LOG_SOFTMAX},
    {"Hardmax", 1, 1, 1, along_axis, "axis", .variant = HARDMAX},
    {0}};
