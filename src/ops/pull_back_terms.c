/* The gradient of each element-wise operation in terms of the others. */
#include "backend/maths.h"
#include "ops/pull_back.h"

static term plus(fusion *f, term a, term b) {
    return term_binary(f, OP_add, a, b);
}

static term minus(fusion *f, term a, term b) {
    return term_binary(f, OP_subtract, a, b);
}

static term times(fusion *f, term a, term b) {
    return term_binary(f, OP_multiply, a, b);
}

static term over(fusion *f, term a, term b) {
    return term_binary(f, OP_divide, a, b);
}

static term negated(fusion *f, term x) {
    return term_unary(f, OP_negative, x);
}

static term is_zero(fusion *f, term x) {
    return term_binary(f, OP_equal, x, term_int(0));
}

static term is_positive(fusion *f, term x) {
    return term_binary(f, OP_greater, x, term_int(0));
}

static term zero_if(fusion *f, term condition, term x) {
    return term_where(f, condition, term_int(0), x);
}

/* Keeps a branch that is not taken finite, since its slope is still multiplied by zero. */
static term one_if(fusion *f, term condition, term x) {
    return term_where(f, condition, term_int(1), x);
}

static term one_less_square(fusion *f, term x) {
    return times(f, minus(f, term_int(1), x), plus(f, term_int(1), x));
}

/* Unlike sigmoid(x) * (1 - sigmoid(x)), this keeps its digits in both tails. */
static term sigmoid_slope(fusion *f, term x) {
    return times(f, term_unary(f, OP_sigmoid, x), term_unary(f, OP_sigmoid, negated(f, x)));
}

/* That of x * sigmoid(z), where `rate` is x times the slope of z. */
static term gated_slope(fusion *f, term z, term rate) {
    return plus(f, term_unary(f, OP_sigmoid, z), times(f, rate, sigmoid_slope(f, z)));
}

static term erf_slope(fusion *f, term x) {

    return times(f, term_unary(f, OP_exp, negated(f, term_unary(f, OP_square, x))),
                 term_float(TWO_OVER_ROOT_PI));
}

static term gelu_slope(fusion *f, term x) {
    term z = times(f, x, term_float(ROOT_HALF));
    term twice = plus(f, plus(f, term_int(1), term_unary(f, OP_erf, z)), times(f, z, erf_slope(f, z)));
    return times(f, twice, term_float(0.5));
}

static term gelu_tanh_slope(fusion *f, term x) {
    const double cubic = 0.044715;
    term line = times(f, x, term_float(GELU_LINEAR));
    term curve = times(f, line, times(f, term_unary(f, OP_square, x), term_float(cubic)));
    return gated_slope(f, plus(f, line, curve), plus(f, line, times(f, curve, term_int(3))));
}

/* A power of 0 is flat even at a base of 0, so the derivatives of a polynomial come to an end. */
static term base_slope(fusion *f, term a, term b) {
    term flat = term_binary(f, OP_logical_and, is_zero(f, a), is_zero(f, b));
    return times(f, b, term_binary(f, OP_pow, one_if(f, flat, a), minus(f, b, term_int(1))));
}

static term exponent_slope(fusion *f, term a, term b) {
    term flat =
        term_binary(f, OP_logical_and, is_zero(f, a), term_binary(f, OP_greater_equal, b, term_int(0)));
    term base = one_if(f, flat, a);
    return zero_if(f, flat, times(f, term_binary(f, OP_pow, base, b), term_unary(f, OP_log, base)));
}

/* `top` over the length of (a, b), once or twice; 0 at the origin. */
static term over_length(fusion *f, term top, term a, term b, bool twice) {
    term length = term_binary(f, OP_hypot, a, b), at_origin = is_zero(f, length);
    length = one_if(f, at_origin, length);
    top = over(f, top, length);
    return zero_if(f, at_origin, twice ? over(f, top, length) : top);
}

static term logaddexp_slope(fusion *f, term own, term other) {
    term both_infinite =
        term_binary(f, OP_logical_and, term_binary(f, OP_equal, own, other), term_unary(f, OP_isinf, own));
    return term_unary(f, OP_sigmoid, zero_if(f, both_infinite, minus(f, own, other)));
}

/* All of `dy` unless `own` loses to `other`, and half of it in a tie. */
static term contested(fusion *f, operation loses, term own, term other, term dy) {
    term share = term_where(f, term_binary(f, OP_equal, own, other), times(f, dy, term_float(0.5)), dy);
    return zero_if(f, term_binary(f, loses, own, other), share);
}

static term elu_gradient(fusion *f, int k, term a, term b, term dy) {
    term above = is_positive(f, a), below = zero_if(f, above, a);
    if (k) return zero_if(f, above, times(f, dy, term_unary(f, OP_expm1, below)));
    return term_where(f, above, dy, times(f, dy, times(f, b, term_unary(f, OP_exp, below))));
}

term pull_back_term(fusion *f, operation op, int k, term a, term b, term y, term dy) {
    term own = k ? b : a, other = k ? a : b, one = term_int(1), two = term_int(2);
    switch (op) {
    case OP_subtract:
    case OP_negative: return negated(f, dy);
    case OP_multiply: return times(f, dy, other);
    case OP_divide: return k ? negated(f, times(f, over(f, dy, b), over(f, a, b))) : over(f, dy, b);
    case OP_remainder: return negated(f, times(f, dy, term_binary(f, OP_floor_divide, a, b)));
    case OP_pow: return times(f, dy, k ? exponent_slope(f, a, b) : base_slope(f, a, b));
    case OP_abs: return times(f, dy, term_unary(f, OP_sign, a));
    case OP_square: return times(f, times(f, dy, a), two);
    case OP_maximum: return contested(f, OP_less, own, other, dy);
    case OP_minimum: return contested(f, OP_greater, own, other, dy);
    case OP_sqrt: return over(f, dy, times(f, y, two));
    case OP_reciprocal: return negated(f, over(f, over(f, dy, a), a));
    case OP_exp:
    case OP_expm1: return times(f, dy, term_unary(f, OP_exp, a));
    case OP_log: return over(f, dy, a);
    case OP_log1p: return over(f, dy, plus(f, one, a));
    case OP_log2: return over(f, over(f, dy, a), term_float(LN_2));
    case OP_log10: return over(f, over(f, dy, a), term_float(LN_10));
    case OP_logaddexp: return times(f, dy, logaddexp_slope(f, own, other));
    case OP_sin: return times(f, dy, term_unary(f, OP_cos, a));
    case OP_cos: return negated(f, times(f, dy, term_unary(f, OP_sin, a)));
    case OP_tan: return times(f, dy, plus(f, one, term_unary(f, OP_square, y)));
    case OP_asin: return over(f, dy, term_unary(f, OP_sqrt, one_less_square(f, a)));
    case OP_acos: return negated(f, over(f, dy, term_unary(f, OP_sqrt, one_less_square(f, a))));
    case OP_atan: return over(f, dy, plus(f, one, term_unary(f, OP_square, a)));
    case OP_atan2: return times(f, dy, over_length(f, k ? negated(f, a) : b, a, b, true));
    case OP_sinh: return times(f, dy, term_unary(f, OP_cosh, a));
    case OP_cosh: return times(f, dy, term_unary(f, OP_sinh, a));
    case OP_tanh: return times(f, dy, times(f, sigmoid_slope(f, times(f, a, two)), term_int(4)));
    case OP_asinh: return over(f, dy, term_binary(f, OP_hypot, a, one));
    case OP_acosh:
        return over(f, over(f, dy, term_unary(f, OP_sqrt, minus(f, a, one))),
                    term_unary(f, OP_sqrt, plus(f, a, one)));
    case OP_atanh: return over(f, dy, one_less_square(f, a));
    case OP_hypot: return times(f, dy, over_length(f, own, a, b, false));
    case OP_copysign:
        return zero_if(f, is_zero(f, a), term_where(f, term_binary(f, OP_equal, a, y), dy, negated(f, dy)));
    case OP_erf: return times(f, dy, erf_slope(f, a));
    case OP_sigmoid: return times(f, dy, sigmoid_slope(f, a));
    case OP_relu: return zero_if(f, term_binary(f, OP_less_equal, y, term_int(0)), dy);
    case OP_leaky_relu: return term_where(f, is_positive(f, a), k ? term_int(0) : dy, times(f, dy, other));
    case OP_elu: return elu_gradient(f, k, a, b, dy);
    case OP_softplus: return times(f, dy, term_unary(f, OP_sigmoid, a));
    case OP_gelu: return times(f, dy, gelu_slope(f, a));
    case OP_silu: return times(f, dy, gated_slope(f, a, a));
    case OP_gelu_tanh: return times(f, dy, gelu_tanh_slope(f, a));
    case OP_ldexp: return term_binary(f, OP_ldexp, dy, b);
    default: grad_refuse_recording(f->s); return dy;
    }
}
