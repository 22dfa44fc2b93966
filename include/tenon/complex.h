/* Making complex numbers and taking them apart. Each result is a copy. */
#ifndef TENON_COMPLEX_H
#define TENON_COMPLEX_H

#include <tenon/tensor.h>

/** A weak scalar, as tn_float gives. With an f64 or c128 operand it is c128, and otherwise c64. */
TN_API tn_tensor *tn_complex_scalar(tn_scope *s, double real, double imaginary);

/** `a` + i `b`, of real tensors that broadcast: c128 if they are promoted to f64, and otherwise c64. */
TN_API tn_tensor *tn_complex(tn_scope *s, tn_tensor *a, tn_tensor *b);

/** The real part, the imaginary part and the conjugate. Of a real `x` they are `x`, zeros and `x`. */
TN_API tn_tensor *tn_real(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_imag(tn_scope *s, tn_tensor *x);
TN_API tn_tensor *tn_conj(tn_scope *s, tn_tensor *x);

/** The angle from the positive real axis, between -pi and pi: tn_atan2 of the two parts. */
TN_API tn_tensor *tn_angle(tn_scope *s, tn_tensor *x);

#endif
