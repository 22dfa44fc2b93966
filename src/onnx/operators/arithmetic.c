/* Arithmetic, comparisons, logic and casts, element by element. */
#include "onnx/operators/family.h"

#include <float.h>
#include <math.h>

/* The remainder with the sign of `a`. */
static tn_tensor *truncated_remainder(tn_scope *s, tn_tensor *a, tn_tensor *b) {
    return tn_eval(s,
                   onnx_is_float(a) ? "copysign(abs(a) % abs(b), a)"
                                    : "where((a % b != 0) & ((a < 0) != (b < 0)), a % b - b, a % b)",
                   TN_LIST(s, {"a", a}, {"b", b}));
}

tn_tensor *onnx_divide(tn_scope *s, tn_tensor *a, tn_tensor *b) {
    if (onnx_is_float(a) || onnx_is_float(b)) return tn_divide(s, a, b);
    return tn_floor_divide(s, tn_subtract(s, a, truncated_remainder(s, a, b)), b);
}

static tn_tensor *modulo(onnx_call *c) {
    return (onnx_int(c, "fmod", 0) ? truncated_remainder : tn_remainder)(c->s, c->inputs[0], c->inputs[1]);
}

/* A negative power rounds toward zero, so only those of 1 and -1 are not 0. */
static tn_tensor *integer_power(tn_scope *s, tn_tensor *base, tn_tensor *exponent) {
    tn_list *named = TN_LIST(s, {"x", base}, {"n", exponent});
    tn_list_append(s, named, "m",
                   tn_astype(s, tn_eval(s, "where(n < 0, n & 1, n)", named), tn_dtype_of(base)));
    return tn_eval(s, "where((n < 0) & (abs(x) != 1), 0, pow(x, m))", named);
}

/* The exponent may be of any dtype, and the result has the base's. */
static tn_tensor *power(tn_scope *s, tn_tensor *base, tn_tensor *exponent) {
    if (!onnx_is_float(base) && !onnx_is_float(exponent)) return integer_power(s, base, exponent);
    tn_dtype dtype = tn_dtype_of(base), working = dtype == tn_dtype_of(exponent) ? dtype : TN_F64;
    return tn_astype(s, tn_pow(s, tn_astype(s, base, working), tn_astype(s, exponent, working)), dtype);
}

static tn_tensor *shift(onnx_call *c) {
    onnx_require(c, onnx_attribute_find(c, "direction"), TN_ERR_FORMAT, "attribute 'direction' is missing");
    bool left = onnx_is(c, "direction", "LEFT");
    return (left ? tn_bitwise_left_shift : tn_bitwise_right_shift)(c->s, c->inputs[0], c->inputs[1]);
}

static tn_tensor *fold(onnx_call *c) {
    tn_tensor *result = c->inputs[0];
    tn_mark mark = tn_scope_mark(c->s);
    for (size_t i = 1; i < c->input_count; i++) {
        result = c->op->binary(c->s, result, c->inputs[i]);
        tn_scope_tidy(c->s, mark, TN_KEEP(result));
    }
    return result;
}

static tn_tensor *mean(onnx_call *c) {
    return onnx_divide(c->s, fold(c), tn_int(c->s, (int64_t)c->input_count));
}

/* A bound that is left out is the dtype's last finite value, so an infinity does not pass. */
static tn_tensor *bound(onnx_call *c, const char *name, size_t index, tn_extreme side) {
    static const double largest[] = {
        [TN_F16] = 0x1.ffcp15, [TN_BF16] = 0x1.fep127, [TN_F32] = FLT_MAX, [TN_F64] = DBL_MAX};
    tn_tensor *given = onnx_input(c, index);
    tn_dtype dtype = tn_dtype_of(c->inputs[0]);
    if (onnx_attribute_find(c, name)) return tn_float(c->s, onnx_float(c, name, 0));
    if (given) {
        onnx_require(c, tn_count(given) == 1, TN_ERR_SHAPE, "'%s' must be a scalar", name);
        return tn_rank(given) ? tn_reshape(c->s, given, TN_SCALAR) : given;
    }
    if (dtype >= COUNT_OF(largest) || largest[dtype] == 0) return onnx_extreme(c, dtype, side);
    return tn_float(c->s, side == TN_LARGEST ? largest[dtype] : -largest[dtype]);
}

static tn_tensor *clip(onnx_call *c) {
    tn_tensor *low = bound(c, "min", 1, TN_SMALLEST), *high = bound(c, "max", 2, TN_LARGEST);
    return tn_clip(c->s, c->inputs[0], low, high);
}

static tn_tensor *is_infinite(onnx_call *c) {
    tn_scope *s = c->s;
    tn_tensor *x = c->inputs[0];
    bool negative = onnx_int(c, "detect_negative", 1), positive = onnx_int(c, "detect_positive", 1);
    if (negative && positive) return tn_isinf(s, x);
    return tn_equal(s, x, tn_float(s, positive ? INFINITY : negative ? -INFINITY : NAN));
}

static tn_tensor *where(onnx_call *c) {
    return tn_where(c->s, c->inputs[0], c->inputs[1], c->inputs[2]);
}

static tn_tensor *error_function(tn_scope *s, tn_tensor *x) {
    return tn_astype(s, tn_erf(s, x), tn_dtype_of(x));
}

static tn_tensor *cast(onnx_call *c) {
    return onnx_cast(c->s, c->inputs[0], onnx_type(c, "to", 0));
}

static tn_tensor *cast_like(onnx_call *c) {
    return tn_astype(c->s, c->inputs[0], tn_dtype_of(c->inputs[1]));
}

static tn_tensor *cast_bits(onnx_call *c) {
    tn_tensor *x = c->inputs[0];
    tn_dtype to = onnx_type(c, "to", 0);
    onnx_require(c, tn_dtype_size(to) == tn_dtype_size(tn_dtype_of(x)), TN_ERR_DTYPE,
                 "%s and %s differ in size", tn_dtype_name(tn_dtype_of(x)), tn_dtype_name(to));
    void *bytes = scope_scratch(c->s, tn_bytes(x), 1);
    tn_read_bytes(c->s, x, bytes, tn_bytes(x));
    return tn_from_data(c->s, to, tn_shape(x), bytes, tn_bytes(x));
}

const onnx_operator onnx_arithmetic[] = {
    {"Add", 7, 2, 2, .binary = tn_add},
    {"Sub", 7, 2, 2, .binary = tn_subtract},
    {"Mul", 7, 2, 2, .binary = tn_multiply},
    {"Div", 7, 2, 2, .binary = onnx_divide},
    {"Pow", 7, 2, 2, .binary = power},
    {"Mod", 10, 2, 2, modulo, .attributes = "fmod"},
    {"Sum", 6, 1, ONNX_MANY, fold, .binary = tn_add, .widens = true},
    {"Mean", 6, 1, ONNX_MANY, mean, .binary = tn_add, .widens = true},
    {"Max", 6, 1, ONNX_MANY, fold, .binary = tn_maximum},
    {"Min", 6, 1, ONNX_MANY, fold, .binary = tn_minimum},
    {"Clip", 6, 1, 3, clip, .attributes = "min max"},
    {"Where", 9, 3, 3, .run = where},
    {"Abs", 6, 1, 1, .unary = tn_abs},
    {"Neg", 6, 1, 1, .unary = tn_negative},
    {"Sign", 9, 1, 1, .unary = tn_sign},
    {"Ceil", 6, 1, 1, .unary = tn_ceil},
    {"Floor", 6, 1, 1, .unary = tn_floor},
    {"Round", 11, 1, 1, .unary = tn_round},
    {"Reciprocal", 6, 1, 1, .unary = tn_reciprocal},
    {"Sqrt", 6, 1, 1, .unary = tn_sqrt},
    {"Exp", 6, 1, 1, .unary = tn_exp},
    {"Expm1", 29, 1, 1, .unary = tn_expm1},
    {"Log", 6, 1, 1, .unary = tn_log},
    {"Log1p", 29, 1, 1, .unary = tn_log1p},
    {"Erf", 9, 1, 1, .unary = error_function},
    {"Sin", 7, 1, 1, .unary = tn_sin},
    {"Cos", 7, 1, 1, .unary = tn_cos},
    {"Tan", 7, 1, 1, .unary = tn_tan},
    {"Asin", 7, 1, 1, .unary = tn_asin},
    {"Acos", 7, 1, 1, .unary = tn_acos},
    {"Atan", 7, 1, 1, .unary = tn_atan},
    {"Sinh", 9, 1, 1, .unary = tn_sinh},
    {"Cosh", 9, 1, 1, .unary = tn_cosh},
    {"Asinh", 9, 1, 1, .unary = tn_asinh},
    {"Acosh", 9, 1, 1, .unary = tn_acosh},
    {"Atanh", 9, 1, 1, .unary = tn_atanh},
    {"Equal", 7, 2, 2, .binary = tn_equal},
    {"Less", 7, 2, 2, .binary = tn_less},
    {"LessOrEqual", 12, 2, 2, .binary = tn_less_equal},
    {"Greater", 7, 2, 2, .binary = tn_greater},
    {"GreaterOrEqual", 12, 2, 2, .binary = tn_greater_equal},
    {"IsNaN", 9, 1, 1, .unary = tn_isnan},
    {"IsInf", 10, 1, 1, is_infinite, .attributes = "detect_negative detect_positive"},
    {"And", 7, 2, 2, .binary = tn_logical_and},
    {"Or", 7, 2, 2, .binary = tn_logical_or},
    {"Xor", 7, 2, 2, .binary = tn_logical_xor},
    {"Not", 1, 1, 1, .unary = tn_logical_not},
    {"BitwiseAnd", 18, 2, 2, .binary = tn_bitwise_and},
    {"BitwiseOr", 18, 2, 2, .binary = tn_bitwise_or},
    {"BitwiseXor", 18, 2, 2, .binary = tn_bitwise_xor},
    {"BitwiseNot", 18, 1, 1, .unary = tn_bitwise_invert},
    {"BitShift", 11, 2, 2, shift, .attributes = "direction=LEFT|RIGHT"},
    /* `saturate` and `round_mode` concern only 8-bit floats. */
    {"Cast", 6, 1, 1, cast, .attributes = "to=# saturate round_mode"},
    {"CastLike", 15, 2, 2, cast_like, .attributes = "saturate round_mode"},
    {"BitCast", 26, 1, 1, cast_bits, .attributes = "to=#"},
    {0}};
