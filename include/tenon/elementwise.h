/*
 * Element-wise operations. Operands broadcast, and are promoted to the dtype that tn_result_type gives. A
 * dtype that an operation does not take is TN_ERR_DTYPE. Each result is new and contiguous.
 */
#ifndef TENON_ELEMENTWISE_H
#define TENON_ELEMENTWISE_H

#include <tenon/tensor.h>

/**
 * Arithmetic, on integers and floats. Integers wrap. The gradient of tn_sign is 0, as is that of tn_abs at 0.
 */
TN_API tn_tensor *tn_add(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_subtract(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_multiply(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_negative(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_positive(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_abs(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_square(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_sign(tn_scope *s, tn_tensor *x);

/** a / b. Integers and bool are taken as f32. */
TN_API tn_tensor *tn_divide(tn_scope *s, tn_tensor *a, tn_tensor *b);

/**
 * Division of integers or floats: the quotient rounds down, and the remainder has the sign of `b`. Integer
 * division by zero gives 0. With an infinite operand the quotient is a / b, as in the array API standard.
 */
TN_API tn_tensor *tn_floor_divide(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_remainder(tn_scope *s, tn_tensor *a, tn_tensor *b);

/** `a` to the power `b`, on integers and floats. A negative integer power of integers is an error. */
TN_API tn_tensor *tn_pow(tn_scope *s, tn_tensor *a, tn_tensor *b);

/** The larger or smaller operand, or NaN if either is. Equal ones share the gradient. */
TN_API tn_tensor *tn_maximum(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_minimum(tn_scope *s, tn_tensor *a, tn_tensor *b);

/** To a whole number of the same dtype. tn_round takes halves to the even neighbour. The gradient is 0. */
TN_API tn_tensor *tn_ceil(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_floor(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_round(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_trunc(tn_scope *s, tn_tensor *x);

/**
 * tn_round to this many decimal places; -1 rounds to tens. Floats are scaled in f64, and integers are exact.
 */
TN_API tn_tensor *tn_round_to(tn_scope *s, tn_tensor *x, int decimals);

/**
 * Comparisons and tests, which give bool. An integer and a float are compared exactly. NaN is unequal to
 * everything, and neither less nor greater.
 */
TN_API tn_tensor *tn_equal(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_not_equal(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_less(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_less_equal(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_greater(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_greater_equal(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_isnan(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_isinf(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_isfinite(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_signbit(tn_scope *s, tn_tensor *x);

/** Logic, on bool alone. */
TN_API tn_tensor *tn_logical_and(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_logical_or(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_logical_xor(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_logical_not(tn_scope *s, tn_tensor *x);

/** Bits, of integers and bool. */
TN_API tn_tensor *tn_bitwise_and(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_bitwise_or(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_bitwise_xor(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_bitwise_invert(tn_scope *s, tn_tensor *x);

/** Shifts of integers. A count that is negative or past the width shifts every bit out. */
TN_API tn_tensor *tn_bitwise_left_shift(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_bitwise_right_shift(tn_scope *s, tn_tensor *a, tn_tensor *b);

/** Functions of real numbers. Integers and bool are taken as f32. Outside its domain, one gives NaN. */
TN_API tn_tensor *tn_sqrt(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_reciprocal(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_exp(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_expm1(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_log(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_log1p(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_log2(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_log10(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_sin(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_cos(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_tan(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_asin(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_acos(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_atan(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_sinh(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_cosh(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_tanh(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_asinh(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_acosh(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_atanh(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_erf(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_atan2(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_hypot(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_logaddexp(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_copysign(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_nextafter(tn_scope *s, tn_tensor *a, tn_tensor *b);

/** max(x, 0), on integers and floats. NaN stays, and the gradient at 0 is 0. */
TN_API tn_tensor *tn_relu(tn_scope *s, tn_tensor *x);

/**
 * `a` where it is above 0. Elsewhere tn_leaky_relu gives b * a, usually with b = 0.01, and tn_elu gives
 * b * (exp(a) - 1), usually with b = 1. With a learned `b`, the first is PReLU. Integers and bool give f32.
 */
TN_API tn_tensor *tn_leaky_relu(tn_scope *s, tn_tensor *a, tn_tensor *b);
TN_API tn_tensor *tn_elu(tn_scope *s, tn_tensor *a, tn_tensor *b);

/** log(1 + exp(x)), without overflow. Integers and bool give f32. */
TN_API tn_tensor *tn_softplus(tn_scope *s, tn_tensor *x);

/** 1 / (1 + exp(-x)), and x times that. Integers and bool give f32. */
TN_API tn_tensor *tn_sigmoid(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_silu(tn_scope *s, tn_tensor *x);

/**
 * x times the normal distribution function of x, and its approximation by
 * x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))). Integers and bool give f32.
 */
TN_API tn_tensor *tn_gelu(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_gelu_tanh(tn_scope *s, tn_tensor *x);

/**
 * Takes `a` where `condition` is true and `b` elsewhere. All three broadcast; `condition` must be bool. The
 * gradient is selected too, so an infinite one puts no NaN in the other branch.
 */
TN_API tn_tensor *tn_where(tn_scope *s, tn_tensor *condition, tn_tensor *a, tn_tensor *b);

/**
 * Takes whole rows: `a` and `b` broadcast together, and `condition` is a bool vector as long as their first
 * axis.
 */
TN_API tn_tensor *tn_where_rows(tn_scope *s, tn_tensor *condition, tn_tensor *a, tn_tensor *b);

/**
 * Clamps `x` between `low` and `high`, in the dtype of `x`. NaN in any of the three gives NaN. A bound of a
 * higher kind than `x` (a float for integers, say) is an error. On a bound, the gradient goes to `x`.
 */
TN_API tn_tensor *tn_clip(tn_scope *s, tn_tensor *x, tn_tensor *low, tn_tensor *high);

/**
 * Replaces NaN, +inf and -inf in `x`. The replacements broadcast to it and are cast to its dtype. Each may be
 * NULL, for 0 and for the largest and the least finite number. The parts of a complex number are replaced
 * separately, by real numbers. Integers and bool are copied.
 */
TN_API tn_tensor *tn_nan_to_num(tn_scope *s, tn_tensor *x, tn_tensor *nan, tn_tensor *posinf,
                                tn_tensor *neginf);

#endif
