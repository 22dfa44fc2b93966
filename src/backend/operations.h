/*
 * The table of element-wise operations. The public functions, the expression language, the Python binding and
 * the tests are all made from it. Each row has its formula and derivative in formulas.def.
 */
#ifndef TENON_BACKEND_OPERATIONS_H
#define TENON_BACKEND_OPERATIONS_H

#include <tenon/dtype.h>

/* X(name, operands, the dtypes that it takes once they are promoted, the dtype that it gives) */
#define PLAIN_OPERATIONS(X)                   \
    X(add, 2, NUMBERS, SAME)                  \
    X(subtract, 2, NUMBERS, SAME)             \
    X(multiply, 2, NUMBERS, SAME)             \
    X(floor_divide, 2, NUMBERS, SAME)         \
    X(remainder, 2, NUMBERS, SAME)            \
    X(pow, 2, NUMBERS, SAME)                  \
    X(negative, 1, NUMBERS, SAME)             \
    X(positive, 1, NUMBERS, SAME)             \
    X(abs, 1, NUMBERS, SAME)                  \
    X(square, 1, NUMBERS, SAME)               \
    X(sign, 1, NUMBERS, SAME)                 \
    X(ceil, 1, NUMBERS, SAME)                 \
    X(floor, 1, NUMBERS, SAME)                \
    X(round, 1, NUMBERS, SAME)                \
    X(trunc, 1, NUMBERS, SAME)                \
    X(relu, 1, NUMBERS, SAME)                 \
    X(maximum, 2, ANYTHING, SAME)             \
    X(minimum, 2, ANYTHING, SAME)             \
    X(equal, 2, ANYTHING, BOOL)               \
    X(not_equal, 2, ANYTHING, BOOL)           \
    X(less, 2, ANYTHING, BOOL)                \
    X(less_equal, 2, ANYTHING, BOOL)          \
    X(greater, 2, ANYTHING, BOOL)             \
    X(greater_equal, 2, ANYTHING, BOOL)       \
    X(isnan, 1, ANYTHING, BOOL)               \
    X(isinf, 1, ANYTHING, BOOL)               \
    X(isfinite, 1, ANYTHING, BOOL)            \
    X(signbit, 1, ANYTHING, BOOL)             \
    X(logical_and, 2, BOOLS, SAME)            \
    X(logical_or, 2, BOOLS, SAME)             \
    X(logical_xor, 2, BOOLS, SAME)            \
    X(logical_not, 1, BOOLS, SAME)            \
    X(bitwise_and, 2, BITS, SAME)             \
    X(bitwise_or, 2, BITS, SAME)              \
    X(bitwise_xor, 2, BITS, SAME)             \
    X(bitwise_invert, 1, BITS, SAME)          \
    X(bitwise_left_shift, 2, INTEGERS, SAME)  \
    X(bitwise_right_shift, 2, INTEGERS, SAME) \
    X(divide, 2, ANYTHING, REAL)              \
    X(atan2, 2, ANYTHING, REAL)               \
    X(hypot, 2, ANYTHING, REAL)               \
    X(logaddexp, 2, ANYTHING, REAL)           \
    X(copysign, 2, ANYTHING, REAL)            \
    X(nextafter, 2, ANYTHING, REAL)           \
    X(sqrt, 1, ANYTHING, REAL)                \
    X(reciprocal, 1, ANYTHING, REAL)          \
    X(exp, 1, ANYTHING, REAL)                 \
    X(expm1, 1, ANYTHING, REAL)               \
    X(log, 1, ANYTHING, REAL)                 \
    X(log1p, 1, ANYTHING, REAL)               \
    X(log2, 1, ANYTHING, REAL)                \
    X(log10, 1, ANYTHING, REAL)               \
    X(sin, 1, ANYTHING, REAL)                 \
    X(cos, 1, ANYTHING, REAL)                 \
    X(tan, 1, ANYTHING, REAL)                 \
    X(asin, 1, ANYTHING, REAL)                \
    X(acos, 1, ANYTHING, REAL)                \
    X(atan, 1, ANYTHING, REAL)                \
    X(sinh, 1, ANYTHING, REAL)                \
    X(cosh, 1, ANYTHING, REAL)                \
    X(tanh, 1, ANYTHING, REAL)                \
    X(asinh, 1, ANYTHING, REAL)               \
    X(acosh, 1, ANYTHING, REAL)               \
    X(atanh, 1, ANYTHING, REAL)               \
    X(erf, 1, ANYTHING, REAL)                 \
    X(softplus, 1, ANYTHING, REAL)            \
    X(sigmoid, 1, ANYTHING, REAL)             \
    X(silu, 1, ANYTHING, REAL)                \
    X(gelu, 1, ANYTHING, REAL)                \
    X(gelu_tanh, 1, ANYTHING, REAL)

/* The second operand of the last two is a parameter, for which the Python binding has a default. */
#define ELEMENTWISE_OPERATIONS(X) \
    PLAIN_OPERATIONS(X) X(leaky_relu, 2, ANYTHING, REAL) X(elu, 2, ANYTHING, REAL)

/*
 * From real numbers to complex ones and back. ops/complex_terms.c says which of the operations above take
 * complex numbers too. None of that has a line in formulas.def: see complex_maths.h and complex_steps.c.
 */
#define COMPLEX_OPERATIONS(X)   \
    X(real, 1, ANYTHING, PART)  \
    X(imag, 1, ANYTHING, PART)  \
    X(conj, 1, ANYTHING, SAME)  \
    X(angle, 1, ANYTHING, PART) \
    X(complex, 2, ANYTHING, COMPLEX)

/*
 * Steps that have no public function: nextafter for 16-bit floats, where working in f32 and rounding would
 * give the wrong answer; and taking a power of two out of a float and putting one back, as C's logb and ldexp
 * do.
 */
#define INTERNAL_OPERATIONS(X)           \
    X(nextafter_f16, 2, ANYTHING, REAL)  \
    X(nextafter_bf16, 2, ANYTHING, REAL) \
    X(exponent, 1, ANYTHING, REAL)       \
    X(ldexp, 2, ANYTHING, REAL)

#define OPERATION_ID(name, operands, takes, gives) OP_##name,
typedef enum {
    ELEMENTWISE_OPERATIONS(OPERATION_ID) COMPLEX_OPERATIONS(OPERATION_ID) INTERNAL_OPERATIONS(OPERATION_ID)
        OP_COUNT
} operation;

/* Sets of real kinds. */
enum {
    TAKES_BOOLS = 1 << TN_KIND_BOOL,
    TAKES_INTEGERS = 1 << TN_KIND_SIGNED | 1 << TN_KIND_UNSIGNED,
    TAKES_BITS = TAKES_BOOLS | TAKES_INTEGERS,
    TAKES_NUMBERS = TAKES_INTEGERS | 1 << TN_KIND_FLOAT,
    TAKES_ANYTHING = TAKES_BOOLS | TAKES_NUMBERS,
};

typedef enum {
    GIVES_SAME,
    GIVES_BOOL,
    GIVES_REAL, /* works in floats, and takes anything else as f32 */
    GIVES_PART,
    GIVES_COMPLEX,
} operation_result;

typedef struct {
    const char *name;
    int operands;
    unsigned takes;
    operation_result gives;
} operation_info;

extern const operation_info operation_table[OP_COUNT];

/* What the derivative by one operand reads. None of these means that it is zero. */
enum {
    DERIVATIVE_A = 1,
    DERIVATIVE_B = 2,
    DERIVATIVE_Y = 4,
    DERIVATIVE_DY = 8,
    DERIVATIVE_IS_ONE = 16, /* the gradient passes through as it is, and there is no formula */
};

extern const uint8_t operation_derivatives[OP_COUNT][2];

#endif
