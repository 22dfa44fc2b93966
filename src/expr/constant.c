/* The parts of a formula that are only numbers. They stay weak, so that x * (1/3) has the dtype of x. */
#include "expr/expression.h"

#include <math.h>
#include <string.h>

scalar constant_named(const char *name) {
    static const struct {
        const char *name;
        double value;
    } constants[] = {{"pi", M_PI}, {"e", M_E}, {"inf", INFINITY}, {"nan", NAN}};
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (strcmp(name, constants[i].name) == 0) return (scalar){TN_F32, .real = constants[i].value};
    return (scalar){0};
}

/* Runs the operation's own kernel on the host, in `dtype`. */
static scalar computed(tn_scope *s, operation op, term a, term b, tn_dtype dtype) {
    op_call call;
    if (!op_begin(&call, s, "eval", NO_OPERANDS)) return (scalar){0};
    s->device = TN_CPU;
    fusion f;
    fusion_begin(&f, s);
    tn_tensor *result = fusion_map(&f, term_binary(&f, op, term_cast(&f, a, dtype), b));
    element value = {.u64 = 0};
    tn_read_bytes(s, result, &value, sizeof value);
    tn_dtype gave = tn_dtype_of(result);
    op_finish(&call);
    if (gave == TN_F64) return (scalar){TN_F32, .real = value.f64};
    return (scalar){gave, .natural = gave == TN_BOOL ? value.u8 : value.u64};
}

static bool can_overflow(operation op) {
    return op == OP_add || op == OP_subtract || op == OP_multiply || op == OP_pow || op == OP_negative ||
           op == OP_square || op == OP_abs;
}

term constant_apply(tn_scope *s, operation op, term a, term b) {
    tn_dtype dtype = dtype_promote(s, a.dtype, true, b.dtype, true);
    bool negative_power = op == OP_pow && b.dtype == TN_I64 && b.weak.integer < 0;
    if (dtype_is_float(dtype) || operation_table[op].gives == GIVES_REAL || negative_power) dtype = TN_F64;
    scalar value = computed(s, op, a, b, dtype);
    if (dtype_is_integer(dtype) && can_overflow(op)) {
        /* The wrapped bits are right if the number fits either 64-bit dtype; its rough size says which. */
        double rough = computed(s, op, a, b, TN_F64).real;
        double as_signed = fabs((double)value.integer - rough),
               as_unsigned = fabs((double)value.natural - rough);
        value.dtype = as_signed <= as_unsigned ? TN_I64 : TN_U64;
        if (fmin(as_signed, as_unsigned) > 0x1p20)
            tn_fail(s, TN_ERR_DTYPE, "the integer does not fit in 64 bits; write it as a float");
    }
    return term_weak(value);
}
