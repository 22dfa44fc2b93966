/* The matrix product, for other operations to build on. */
#ifndef TENON_OPS_MATMUL_H
#define TENON_OPS_MATMUL_H

#include "ops/call.h"

/*
 * Writes the product of `a` and `b`, whose shapes fit as tn_matmul asks, into `out`; nothing is recorded. All
 * three are of one dtype that the back end takes. `out` may be a view, as long as its rows are contiguous.
 */
void matmul_into(tn_scope *s, tn_tensor *out, const tn_tensor *a, const tn_tensor *b);

/* The dtype in which two operands meet. Fails and returns 0 unless it is one of numbers. */
tn_dtype matmul_promote(tn_scope *s, tn_tensor *a, tn_tensor *b);

#endif
