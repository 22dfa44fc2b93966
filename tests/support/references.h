/* What each element-wise operation should give, worked out in long double, and how far off a result is. */
#ifndef TENON_TESTS_REFERENCES_H
#define TENON_TESTS_REFERENCES_H

#include "backend/operations.h"
#include "support/testing.h"

typedef struct {
    const char *name;
    operation id;
    int operands;
    unsigned takes;
    operation_result gives;
    tn_tensor *(*run)(tn_tensor *a, tn_tensor *b); /* the public function; one of one operand ignores `b` */
} public_operation;

/* Row number `index` of the table of element-wise operations, or NULL past its end. */
const public_operation *operation_at(size_t index);

/* The unrounded result for operands of `dtype`. Fails the test if the operation has no reference. */
number reference_value(const public_operation *op, tn_dtype dtype, number a, number b);

/* The most that a float result may be off, in ULP, as docs/accuracy.md promises. */
double allowed_error(const public_operation *op, tn_dtype dtype);

/* The distance in ULP of a float `dtype`. Infinite for a wrong NaN, or a zero of the wrong sign. */
double error_in_ulp(const public_operation *op, tn_dtype dtype, number got, number exact);

/* The same for any result, in ULP of `size`, and with no regard to the sign of zero. */
double distance_in_ulp(tn_dtype dtype, number got, number exact, number size);

/* A finite float of either sign and any exponent, subnormals included, but not zero. */
number random_float(tn_dtype dtype);

/* Values at which operations tend to go wrong: the ends of the range, zeros, ties, subnormals, NaN. */
numbers special_values(tn_dtype dtype);

/* A tensor with axes in a random order, each with a random step, direction and padding. */
tn_tensor *random_view(tn_dtype dtype, tn_ints shape, double low, double high);

#define FOR_EACH_DTYPE(name) for (tn_dtype name = TN_BOOL; (name) <= TN_F64; (name)++)

static inline bool is_float(tn_dtype dtype) {
    return tn_dtype_kind(dtype) == TN_KIND_FLOAT;
}

/* The ends of the range of an integer dtype, or of bool. */
number lowest_of(tn_dtype dtype);
number highest_of(tn_dtype dtype);

#endif
