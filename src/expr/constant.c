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

static bool is_condition(const instruction *next, int operand) {
    return (next->kind == APPLY_WHERE && operand == 0) || (next->kind == APPLY_IF && operand == 1);
}

/* Runs the instruction's own kernel on the host, with its values in `dtype`. */
static scalar computed(tn_scope *s, const instruction *next, const term in[], tn_dtype dtype) {
    op_call call;
    if (!op_begin(&call, s, "eval", NO_OPERANDS)) return (scalar){0};
    s->device = TN_CPU;
    fusion f;
    fusion_begin(&f, s);
    term cast[INSTRUCTION_OPERANDS] = {{0}};
    for (int i = 0; i < instruction_operands(next); i++)
        cast[i] = is_condition(next, i) ? in[i] : term_cast(&f, in[i], dtype);
    tn_tensor *result = fusion_map(&f, instruction_term(&f, next, cast));
    element value = {.u64 = 0};
    tn_read_bytes(s, result, &value, sizeof value);
    tn_dtype gave = tn_dtype_of(result);
    op_finish(&call);
    if (gave == TN_F64) return (scalar){TN_F32, .real = value.f64};
    return (scalar){gave, .natural = gave == TN_BOOL ? value.u8 : value.u64};
}

static tn_dtype dtype_for(tn_scope *s, const instruction *next, const term in[]) {
    tn_dtype dtype = TN_BOOL;
    for (int i = 0; i < instruction_operands(next); i++)
        if (!is_condition(next, i)) dtype = dtype_promote(s, dtype, true, in[i].dtype, true);
    if (dtype_is_float(dtype)) return TN_F64;
    if (!instruction_has_operation(next)) return dtype;
    bool negative_power = next->operation == OP_pow && in[1].dtype == TN_I64 && in[1].weak.integer < 0;
    return operation_table[next->operation].gives == GIVES_REAL || negative_power ? TN_F64 : dtype;
}

static bool can_overflow(operation op) {
    return op == OP_add || op == OP_subtract || op == OP_multiply || op == OP_pow || op == OP_negative ||
           op == OP_square || op == OP_abs || op == OP_bitwise_left_shift;
}

/* Roughly what an operation on integers would give if they did not wrap. */
static double unwrapped(tn_scope *s, const instruction *next, const term in[]) {
    if (next->operation != OP_bitwise_left_shift) return computed(s, next, in, TN_F64).real;
    double count = scalar_to_element(s, in[1].weak, TN_F64).f64;
    return count < 0 ? 0 : ldexp(scalar_to_element(s, in[0].weak, TN_F64).f64, (int)fmin(count, 128));
}

term constant_apply(tn_scope *s, const instruction *next, const term in[]) {
    scalar value = computed(s, next, in, dtype_for(s, next, in));
    if (!dtype_is_integer(value.dtype)) return term_weak(value);
    if (instruction_has_operation(next) && can_overflow(next->operation)) {
        /* The wrapped bits are right if the number fits either 64-bit dtype; its rough size says which. */
        double rough = unwrapped(s, next, in);
        double as_signed = fabs((double)value.integer - rough),
               as_unsigned = fabs((double)value.natural - rough);
        value.dtype = as_signed <= as_unsigned ? TN_I64 : TN_U64;
        if (fmin(as_signed, as_unsigned) > 0x1p20)
            tn_fail(s, TN_ERR_DTYPE, "the integer does not fit in 64 bits; write it as a float");
    }
    if (value.integer >= 0) value.dtype = TN_I64; /* as if it had been written out */
    return term_weak(value);
}
