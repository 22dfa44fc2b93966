/* Reading an encoded weight, for the operations that take one. */
#ifndef TENON_OPS_ENCODING_H
#define TENON_OPS_ENCODING_H

#include "ops/call.h"

/* All its values, cast to `dtype`. */
tn_tensor *encoding_decode(tn_scope *s, const tn_tensor *weight, tn_dtype dtype);

/* The rows of the matrix `weight` that the integers `ids` name. */
tn_tensor *encoding_take_rows(tn_scope *s, const tn_tensor *weight, tn_tensor *ids);

#endif
