/* What the products of dense tensors share. */
#ifndef TENON_OPS_MATMUL_H
#define TENON_OPS_MATMUL_H

#include "ops/call.h"

/* The dtype in which two operands meet. Fails and returns 0 unless it is one of numbers. */
tn_dtype matmul_promote(tn_scope *s, tn_tensor *a, tn_tensor *b);

#endif
