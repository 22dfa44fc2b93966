/* Rows for the element-wise operations. */
#include "backend/operations.h"
#include "support/cases.h"

/* Operations on bool or integers get them from the float inputs. */
static tn_tensor *as(unsigned takes, tn_tensor *x) {
    if (takes == TAKES_BOOLS) return tn_greater(s, x, tn_int(s, 0));
    return takes & 1U << TN_KIND_FLOAT ? x : tn_astype(s, tn_multiply(s, x, tn_int(s, 9)), TN_I32);
}

#define RUN_1(name, takes) RUN(run_##name, tn_##name(s, as(takes, in[0])))
#define RUN_2(name, takes) RUN(run_##name, tn_##name(s, as(takes, in[0]), as(takes, in[1])))
#define RUN_ANY(name, operands, takes, gives) RUN_##operands(name, TAKES_##takes)
ELEMENTWISE_OPERATIONS(RUN_ANY)

RUN(where, tn_where(s, tn_greater(s, in[0], in[1]), in[0], in[1]))
RUN(where_rows, tn_where_rows(s, tn_greater(s, tn_select(s, in[0], 1, 0), tn_int(s, 0)), in[0], in[1]))
RUN(clip, tn_clip(s, in[0], in[1], in[2]))
RUN(round_to, tn_round_to(s, in[0], -1))
RUN(same_twice, tn_multiply(s, in[0], in[0]))
RUN(squared, tn_pow(s, in[0], tn_int(s, 2)))

#define UNARY(name) ROW(name, run_##name, INPUT(3, 4))
#define UNARY_BETWEEN(name, low, high) ROW(name, run_##name, INPUT_BETWEEN(low, high, 3, 4))
#define BINARY(name) ROW(name, run_##name, INPUT(3, 1, 4), INPUT(2, 4))
/* Near a divisor of 0 the steps lie so close that a finite difference would cross one. */
#define STEPPED(name)                                                \
    ROW(name, run_##name, INPUT(3, 1, 4), INPUT_BETWEEN(0.2, 2, 4)), \
        ROW(name, run_##name, INPUT(3, 1, 4), INPUT_BETWEEN(-2, -0.2, 4))
#define EXACT(name) CONSTANT_ROW(name, "gives no floats", run_##name, INPUT(3, 1, 4), INPUT(2, 4))

/* clang-format off */
CASES(elementwise) = {
    BINARY(add), BINARY(subtract), BINARY(multiply), BINARY(divide), STEPPED(floor_divide), STEPPED(remainder),
    BINARY(maximum), BINARY(minimum), BINARY(atan2), BINARY(hypot), BINARY(logaddexp), BINARY(copysign),
    BINARY(nextafter),
    UNARY(negative), UNARY(positive), UNARY(abs), UNARY(square), UNARY(sign), UNARY(ceil), UNARY(floor),
    UNARY(round), UNARY(trunc), UNARY(relu), UNARY(reciprocal), UNARY(exp), UNARY(expm1), UNARY(sin), UNARY(cos),
    UNARY(atan), UNARY(sinh), UNARY(cosh), UNARY(tanh), UNARY(asinh), UNARY(erf), UNARY(sigmoid), UNARY(gelu),
    UNARY(silu), UNARY(gelu_tanh), UNARY(softplus), BINARY(leaky_relu), BINARY(elu),
    UNARY_BETWEEN(sqrt, 0.1, 4), UNARY_BETWEEN(log, 0.1, 4), UNARY_BETWEEN(log1p, -0.9, 4),
    UNARY_BETWEEN(log2, 0.1, 4), UNARY_BETWEEN(log10, 0.1, 4), UNARY_BETWEEN(tan, -1.4, 1.4),
    UNARY_BETWEEN(asin, -0.9, 0.9), UNARY_BETWEEN(acos, -0.9, 0.9), UNARY_BETWEEN(atanh, -0.9, 0.9),
    UNARY_BETWEEN(acosh, 1.1, 4),
    EXACT(equal), EXACT(not_equal), EXACT(less), EXACT(less_equal), EXACT(greater), EXACT(greater_equal),
    EXACT(isnan), EXACT(isinf), EXACT(isfinite), EXACT(signbit), EXACT(logical_and), EXACT(logical_or),
    EXACT(logical_xor), EXACT(logical_not), EXACT(bitwise_and), EXACT(bitwise_or), EXACT(bitwise_xor),
    EXACT(bitwise_invert), EXACT(bitwise_left_shift), EXACT(bitwise_right_shift),
    ROW(pow, run_pow, INPUT_BETWEEN(0.2, 3, 3, 1, 4), INPUT(2, 4)),
    ROW(round_to, round_to, INPUT_BETWEEN(-40, 40, 5)),
    ROW(pow, squared, INPUT(5)),
    ROW(multiply, same_twice, INPUT(5)),
    ROW(where, where, INPUT(3, 1, 4), INPUT(2, 4)),
    ROW(where_rows, where_rows, INPUT(6, 4), INPUT(4)),
    ROW(clip, clip, INPUT(5, 4), INPUT_BETWEEN(-1, 0, 4), INPUT_BETWEEN(0, 1, 5, 1)),
    {0},
};
/* clang-format on */
