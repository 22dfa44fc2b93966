/* Building a fusion: the rules of broadcasting and promotion for element-wise work. */
#include "ops/complex.h"

#include <math.h>
#include <string.h>

static const term FAILED = {0};

void fusion_begin(fusion *f, tn_scope *s) {
    f->s = s;
    f->program.shape.rank = 0;
    f->program.input_count = f->program.output_count = f->program.step_count = 0;
}

/* Whether the fusion can take one more term, with the casts that it and storing it may bring. */
static bool has_room(fusion *f) {
    enum { MOST = PROGRAM_STEPS - 20 };
    if (f->program.step_count > MOST) tn_fail(f->s, TN_ERR_LIMIT, "a fused formula is past %d steps", MOST);
    return scope_ok(f->s);
}

/* Names an input that `shape` clashes with, which tells more than the shape of all so far. */
static void fail_to_broadcast(fusion *f, tn_dtype dtype, tn_ints shape) {
    shape_label other = shape_describe(0, shape_ints(&f->program.shape));
    for (int i = f->program.input_count - 1; i >= 0; i--) {
        const tn_tensor *input = f->program.inputs[i];
        shape_buffer trial = shape_copy(tn_shape(input));
        if (!shape_broadcast(&trial, shape)) other = shape_describe(input->dtype, tn_shape(input));
    }
    tn_fail(f->s, TN_ERR_SHAPE, "shapes do not broadcast: %s and %s", other.text,
            shape_describe(dtype, shape).text);
}

void fusion_cover(fusion *f, tn_ints shape) {
    if (scope_ok(f->s) && !shape_broadcast(&f->program.shape, shape)) fail_to_broadcast(f, 0, shape);
}

term term_of(fusion *f, tn_tensor *t) {
    if (!has_room(f)) return FAILED;
    if (tensor_is_weak(t)) return term_weak(t->weak);
    if (!shape_broadcast(&f->program.shape, tn_shape(t))) fail_to_broadcast(f, t->dtype, tn_shape(t));
    int step = program_input(&f->program, t);
    if (f->program.input_count > PROGRAM_FORWARD_INPUTS)
        tn_fail(f->s, TN_ERR_LIMIT, "a fused formula is past %d inputs", PROGRAM_FORWARD_INPUTS);
    return (term){t->dtype, step, {0}};
}

int term_step(fusion *f, term x, tn_dtype dtype) {
    if (!scope_ok(f->s) || !dtype_check_cast(f->s, x.dtype, dtype)) return 0;
    if (x.weak.dtype && dtype_is_complex(dtype)) {
        int real = term_step(f, x.dtype == TN_C64 ? term_float(x.weak.real) : x, dtype_part(dtype));
        return program_apply(&f->program, OP_complex, real,
                             term_step(f, term_float(x.weak.imaginary), dtype_part(dtype)));
    }
    if (x.weak.dtype) return program_constant(&f->program, dtype, scalar_to_element(f->s, x.weak, dtype));
    return program_cast(&f->program, x.step, dtype);
}

static double weak_value(term x) {
    return x.dtype == TN_F32   ? x.weak.real
           : x.dtype == TN_U64 ? (double)x.weak.natural
                               : (double)x.weak.integer;
}

typedef enum { STAYS_NORMAL, TURNS_SUBNORMAL, LEAVES_RANGE } fate;

/* What rounding to a float `dtype` would do to `x`, if that is weak. */
static fate fate_in(term x, tn_dtype dtype) {
    double size = x.weak.dtype ? fabs(weak_value(x)) : 0;
    if (size == 0 || (size >= 0x1p-14 && size <= 0x1p15) || !isfinite(size) || dtype == TN_F64)
        return STAYS_NORMAL;
    int digits = dtype_table[dtype].digits, highest = (1 << (8 * dtype_size(dtype) - digits - 1)) - 1;
    if (size >= ldexp(2 - ldexp(1, -digits), highest) || size <= ldexp(1, 1 - highest - digits))
        return LEAVES_RANGE;
    return size < ldexp(1, 1 - highest) ? TURNS_SUBNORMAL : STAYS_NORMAL;
}

/* The step that holds `x` in `working`, rounded to `dtype` on the way unless it is of that dtype already. */
static int step_through(fusion *f, term x, tn_dtype dtype, tn_dtype working) {
    bool converted = x.weak.dtype || x.dtype != dtype;
    return program_cast(&f->program, converted ? term_step(f, x, dtype) : x.step, working);
}

static tn_dtype promote(fusion *f, term a, term b) {
    return dtype_promote(f->s, a.dtype, a.weak.dtype != 0, b.dtype, b.weak.dtype != 0);
}

term term_cast(fusion *f, term x, tn_dtype dtype) {
    if (!has_room(f) || !dtype_check(f->s, dtype)) return FAILED;
    return (term){dtype, term_step(f, x, dtype), {0}};
}

void term_refuse(fusion *f, operation op, const char *takes, tn_dtype dtype) {
    const char *name = operation_table[op].name;
    bool named = scope_ok(f->s) && f->s->operation && strcmp(f->s->operation, name) == 0;
    tn_fail(f->s, TN_ERR_DTYPE, "%s takes %s, got %s", named ? "it" : name, takes, tn_dtype_name(dtype));
}

static void fail_for_dtype(fusion *f, operation op, tn_dtype dtype) {
    const operation_info *info = &operation_table[op];
    const char *takes = info->takes == TAKES_BOOLS      ? "bool"
                        : info->takes == TAKES_INTEGERS ? "integers"
                        : info->takes == TAKES_BITS     ? "integers or bool"
                                                        : "integers or floats";
    term_refuse(f, op, takes, dtype);
}

/* Looks at every exponent, in a pass of its own unless it is weak. */
static void refuse_negative_power(const fusion *f, term exponent) {
    int64_t lowest = exponent.weak.integer;
    if (!exponent.weak.dtype) {
        fusion trial = *f;
        lowest = tn_item_int(f->s, fusion_reduce(&trial, exponent, REDUCE_MIN, ~(axis_set)0));
    }
    if (lowest < 0)
        tn_fail(f->s, TN_ERR_ARGUMENT,
                "integers cannot be raised to the negative power %" PRId64 "; convert to a float first",
                lowest);
}

/* Takes from a 64-bit integer the nearest f64 that it can hold itself, and gives that. Leaves the rest. */
static term take_f64(fusion *f, term *x) {
    term high = term_cast(f, *x, TN_F64);
    int digits = dtype_table[x->dtype].digits;
    if (digits <= 53) {
        *x = FAILED;
        return high;
    }
    high = term_binary(f, OP_minimum, high, term_float(ldexp(1 - 0x1p-53, digits)));
    term rest = term_binary(f, OP_subtract, *x, term_cast(f, high, x->dtype));
    *x = term_cast(f, term_cast(f, rest, TN_I64), TN_F64);
    return high;
}

term term_difference(fusion *f, term a, term b) {
    term high = take_f64(f, &a), gap = term_binary(f, OP_subtract, high, take_f64(f, &b));
    if (a.dtype) gap = term_binary(f, OP_add, gap, a);
    return b.dtype ? term_binary(f, OP_subtract, gap, b) : gap;
}

/* The float in which two operands, one of them a float, compare as they stand; 0 if there is none. */
static tn_dtype exact_meeting(term a, term b) {
    term real = dtype_is_float(a.dtype) ? a : b, whole = dtype_is_float(a.dtype) ? b : a;
    double reach = whole.weak.dtype ? fabs(weak_value(whole)) : ldexp(1, dtype_table[whole.dtype].digits);
    bool narrow = real.weak.dtype ? (float)real.weak.real == real.weak.real : real.dtype != TN_F64;
    if (reach <= 0x1p24 && narrow) return TN_F32;
    /* Rounding takes no integer to or across a number below 2^53. */
    return reach < 0x1p53 || (real.weak.dtype && fabs(real.weak.real) < 0x1p53) ? TN_F64 : 0;
}

static term applied(fusion *f, operation op, term a, term b, tn_dtype dtype, tn_dtype working) {
    int first = step_through(f, a, dtype, working);
    int second = operation_table[op].operands == 1 ? first : step_through(f, b, dtype, working);
    int step = program_apply(&f->program, op, first, second);
    return (term){f->program.steps[step].dtype, step, {0}};
}

/* A weak float is rounded to `dtype`, so that x == 0.1 finds what 0.1 was stored as, unless that would lose
 * it. */
static term compared(fusion *f, operation op, term a, term b, tn_dtype dtype) {
    if (dtype_is_float(a.dtype) != dtype_is_float(b.dtype)) {
        dtype = exact_meeting(a, b);
        if (!dtype) return term_binary(f, op, term_difference(f, a, b), term_float(0));
    } else if (fate_in(a, dtype) == LEAVES_RANGE || fate_in(b, dtype) == LEAVES_RANGE) {
        dtype = TN_F64;
    }
    return applied(f, op, a, b, dtype, dtype_working(dtype));
}

/* Whether the result can be far smaller than the operands, and so hang on their last digits. */
static bool cancels(operation op) {
    return op == OP_add || op == OP_subtract || op == OP_floor_divide || op == OP_remainder || op == OP_sin ||
           op == OP_cos || op == OP_tan;
}

static bool needs_f64(operation op, term x, tn_dtype working) {
    if (x.weak.dtype) return fate_in(x, working) != STAYS_NORMAL;
    return cancels(op) && dtype_table[x.dtype].digits > dtype_table[working].digits;
}

/* Operands go straight to the dtype of the arithmetic, which is f64 where f32 would lose one of them. */
static term computed(fusion *f, operation op, term a, term b, tn_dtype dtype) {
    tn_dtype working = dtype_working(dtype);
    if (op == OP_nextafter) {
        op = dtype == TN_F16 ? OP_nextafter_f16 : dtype == TN_BF16 ? OP_nextafter_bf16 : op;
        return (term){dtype, applied(f, op, a, b, dtype, working).step, {0}};
    }
    tn_dtype wide = needs_f64(op, a, working) || needs_f64(op, b, working) ? TN_F64 : working;
    return (term){dtype, program_cast(&f->program, applied(f, op, a, b, wide, wide).step, working), {0}};
}

term term_binary(fusion *f, operation op, term a, term b) {
    const operation_info *info = &operation_table[op];
    tn_dtype dtype = has_room(f) ? promote(f, a, b) : 0;
    if (dtype_is_float8(dtype) && !op_require_taken(f->s, dtype, OP_TAKES_COMPLEX)) return FAILED;
    if (dtype_is_complex(dtype) || (dtype && op >= OP_real && op <= OP_complex))
        return complex_term(f, op, a, b, dtype);
    if (dtype && !(info->takes >> dtype_table[dtype].kind & 1)) fail_for_dtype(f, op, dtype);
    if (op == OP_pow && dtype_is_signed(dtype) && dtype_is_signed(b.dtype)) refuse_negative_power(f, b);
    if (!scope_ok(f->s)) return FAILED;

    /* The commonest power by far, and exactly a product. */
    if (op == OP_pow && b.weak.dtype && weak_value(b) == 2) op = OP_square;
    if (info->gives == GIVES_REAL) dtype = dtype_real(dtype);
    if (!dtype_is_float(dtype)) return applied(f, op, a, b, dtype, dtype);
    return info->gives == GIVES_BOOL ? compared(f, op, a, b, dtype) : computed(f, op, a, b, dtype);
}

term term_unary(fusion *f, operation op, term x) {
    return term_binary(f, op, x, x);
}

/* Whether `x` has a value of the 16-bit `dtype` as it stands, rather than one that is being carried in f32.
 */
static bool is_stored_as(const fusion *f, term x, tn_dtype dtype) {
    return x.weak.dtype ? fate_in(x, dtype) == STAYS_NORMAL : f->program.steps[x.step].dtype == dtype;
}

term term_where(fusion *f, term condition, term a, term b) {
    if (has_room(f) && condition.dtype != TN_BOOL)
        tn_fail(f->s, TN_ERR_DTYPE, "the condition must be bool, got %s", tn_dtype_name(condition.dtype));
    tn_dtype dtype = scope_ok(f->s) ? promote(f, a, b) : 0;
    int choice = term_step(f, condition, TN_BOOL);
    bool carried = dtype_is_half(dtype) && !(is_stored_as(f, a, dtype) && is_stored_as(f, b, dtype));
    int first = term_step(f, a, carried ? TN_F32 : dtype);
    int second = term_step(f, b, carried ? TN_F32 : dtype);
    return scope_ok(f->s) ? (term){dtype, program_select(&f->program, choice, first, second), {0}} : FAILED;
}

/* Selecting, unlike maximum and minimum, gives `x` the whole gradient where it sits on a bound. */
static term bounded(fusion *f, term x, operation beyond, term bound) {
    if (dtype_is_float(x.dtype) && !dtype_is_float(bound.dtype))
        bound =
            bound.weak.dtype ? term_float(weak_value(bound)) : term_cast(f, bound, dtype_working(x.dtype));
    term replace = term_binary(f, beyond, x, bound);
    if (dtype_is_float(bound.dtype) && (!bound.weak.dtype || bound.weak.real != bound.weak.real))
        replace = term_binary(f, OP_logical_or, replace, term_unary(f, OP_isnan, bound));
    return term_where(f, replace, bound, x);
}

term term_clip(fusion *f, term x, term low, term high) {
    /* Meeting a float bound would round large integers, even those that lie between the bounds. */
    tn_dtype bound = dtype_level(low.dtype) > dtype_level(high.dtype) ? low.dtype : high.dtype;
    if (dtype_is_complex(x.dtype))
        tn_fail(f->s, TN_ERR_DTYPE, "%s has no order to clip by", tn_dtype_name(x.dtype));
    if (dtype_level(bound) > dtype_level(x.dtype))
        tn_fail(f->s, TN_ERR_DTYPE, "%s cannot hold a bound of %s; convert one with astype",
                tn_dtype_name(x.dtype), tn_dtype_name(bound));
    term held = bounded(f, bounded(f, x, OP_less, low), OP_greater, high);
    return held.dtype == x.dtype ? held : term_cast(f, held, x.dtype);
}
