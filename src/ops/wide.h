/* Tensors of numbers that cannot overflow or underflow, for products whose parts leave the range of f64. */
#ifndef TENON_OPS_WIDE_H
#define TENON_OPS_WIDE_H

#include "ops/fusion.h"

/*
 * `fraction` * 2^exponent, both f64 and unrecorded. Zero, infinity and NaN are in the fraction, and the
 * exponent then means nothing.
 */
typedef struct {
    tn_tensor *fraction, *exponent;
} wide;

/* `x`, or `x` * 2^exponent, with a fraction from 1 to 2 in size. */
wide wide_of(tn_scope *s, tn_tensor *x);
wide wide_scaled(tn_scope *s, tn_tensor *x, tn_tensor *exponent);

wide wide_times(tn_scope *s, wide a, wide b);
wide wide_over(tn_scope *s, wide a, wide b);
wide wide_plus(tn_scope *s, wide a, wide b);

/* Rounded to f64. If it is given a fraction that is recorded, so is the result. */
tn_tensor *wide_value(tn_scope *s, wide x);

/* log2 of the size of each fraction, or 0 where that is not finite. */
tn_tensor *wide_log_fraction(tn_scope *s, wide x);

#endif
