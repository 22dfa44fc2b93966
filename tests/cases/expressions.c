/* Rows for fused expressions. */
#include "support/cases.h"

#define ABC TN_LIST(s, {"a", in[0]}, {"b", in[1]}, {"c", in[2]})
#define INPUTS INPUT(3, 4), INPUT(4), INPUT(3, 1)

RUN(chain, tn_eval(s, "where(a > 0, a*b + c, 0.01*a)", ABC))
RUN(shared_parts, tn_eval(s, "exp(-(a - b)**2) * tanh(a - b) / (1 + c*c)", ABC))
RUN(summed, tn_eval(s, "mean(sigmoid(a*b) * c, axis=0)", ABC))
RUN(largest, tn_eval(s, "max(a*b - c, axis=-1, keepdims=True)", ABC))
RUN(compiled, tn_expression_run(s, tn_expression_compile(s, "clip(a*b, -1, 1) + abs(c)"), ABC))

CASES(expressions) = {
    ROW(eval, chain, INPUTS),   ROW(eval, shared_parts, INPUTS),       ROW(eval, summed, INPUTS),
    ROW(eval, largest, INPUTS), ROW(expression_run, compiled, INPUTS), {0},
};
