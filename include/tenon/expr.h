/* Fused expressions: a formula in Python's syntax, run in one pass over memory. */
#ifndef TENON_EXPR_H
#define TENON_EXPR_H

#include <tenon/list.h>

/** A parsed formula, bound to no dtype, shape or device. May be run from many threads. */
typedef struct tn_expression tn_expression;

/**
 * Evaluates a formula such as "where(a > 0, a*b + c, 0.01*a)" on the tensors that it names. It may use
 * Python's operators, any element-wise function, and dtype names as casts, and may be wrapped in one
 * reduction, as in "sum(a*b, axis=1)". Broadcasting, dtypes and gradients are those of the separate
 * operations; numbers are weak scalars, as from tn_float.
 */
TN_API tn_tensor *tn_eval(tn_scope *s, const char *expression, tn_list *variables);

/**
 * Parses a formula, to be run many times. A syntax error is TN_ERR_FORMAT and gives its column. Text over 64
 * KiB, or nested deeper than 256, is TN_ERR_LIMIT.
 */
TN_API tn_expression *tn_expression_compile(tn_scope *s, const char *text);

/** As tn_eval, with a formula that is parsed already. */
TN_API tn_tensor *tn_expression_run(tn_scope *s, tn_expression *expression, tn_list *variables);

/**
 * As tn_expression_run, written into `out` under the rules of tn_assign. `out` may be one of the variables.
 */
TN_API tn_status tn_expression_run_into(tn_scope *s, tn_expression *expression, tn_list *variables,
                                        tn_tensor *out);

#endif
