/* Building a fusion: the rules of broadcasting and promotion for element-wise work. */
#include "ops/fusion.h"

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
    if (!scope_ok(f->s)) return 0;
    if (x.weak.dtype) return program_constant(&f->program, dtype, scalar_to_element(f->s, x.weak, dtype));
    return program_cast(&f->program, x.step, dtype);
}

/* The step that holds `x` as a value of `dtype`, ready for arithmetic. */
static int working_step(fusion *f, term x, tn_dtype dtype) {
    bool converted = x.weak.dtype || x.dtype != dtype;
    return program_cast(&f->program, converted ? term_step(f, x, dtype) : x.step, dtype_working(dtype));
}

static tn_dtype promote(fusion *f, term a, term b) {
    return dtype_promote(f->s, a.dtype, a.weak.dtype != 0, b.dtype, b.weak.dtype != 0);
}

term term_cast(fusion *f, term x, tn_dtype dtype) {
    if (!has_room(f) || !dtype_check(f->s, dtype)) return FAILED;
    return (term){dtype, term_step(f, x, dtype), {0}};
}

static void fail_for_dtype(tn_scope *s, const operation_facts *facts, tn_dtype dtype) {
    const char *takes = facts->takes == TAKES_BOOLS      ? "bool"
                        : facts->takes == TAKES_INTEGERS ? "integers"
                        : facts->takes == TAKES_BITS     ? "integers or bool"
                                                         : "integers or floats";
    bool named = scope_ok(s) && s->operation && strcmp(s->operation, facts->name) == 0;
    tn_fail(s, TN_ERR_DTYPE, "%s takes %s, got %s", named ? "it" : facts->name, takes, tn_dtype_name(dtype));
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

term term_binary(fusion *f, operation op, term a, term b) {
    const operation_facts *facts = &operation_table[op];
    tn_dtype dtype = has_room(f) ? promote(f, a, b) : 0;
    if (dtype && !(facts->takes >> tn_dtype_kind(dtype) & 1)) fail_for_dtype(f->s, facts, dtype);
    if (op == OP_pow && dtype_is_signed(dtype) && dtype_is_signed(b.dtype)) refuse_negative_power(f, b);
    if (!scope_ok(f->s)) return FAILED;

    if (facts->gives == GIVES_REAL) dtype = dtype_real(dtype);
    if (op == OP_nextafter && dtype_is_half(dtype))
        op = dtype == TN_F16 ? OP_nextafter_f16 : OP_nextafter_bf16;
    /* The commonest power by far, and exactly a product. */
    bool squares =
        op == OP_pow && b.weak.dtype && (b.dtype == TN_F32 ? b.weak.real == 2 : b.weak.integer == 2);
    int first = working_step(f, a, dtype);
    int second = squares || facts->operands == 1 ? first : working_step(f, b, dtype);
    int step = program_apply(&f->program, squares ? OP_square : op, first, second);
    return (term){facts->gives == GIVES_BOOL ? TN_BOOL : dtype, step, {0}};
}

term term_unary(fusion *f, operation op, term x) {
    return term_binary(f, op, x, x);
}

term term_where(fusion *f, term condition, term a, term b) {
    if (has_room(f) && condition.dtype != TN_BOOL)
        tn_fail(f->s, TN_ERR_DTYPE, "the condition must be bool, got %s", tn_dtype_name(condition.dtype));
    tn_dtype dtype = scope_ok(f->s) ? promote(f, a, b) : 0;
    int choice = term_step(f, condition, TN_BOOL);
    int first = term_step(f, a, dtype);
    int second = term_step(f, b, dtype);
    return scope_ok(f->s) ? (term){dtype, program_select(&f->program, choice, first, second), {0}} : FAILED;
}

/* Selecting, unlike maximum and minimum, gives `x` the whole gradient where it sits on a bound. */
static term bounded(fusion *f, term x, operation beyond, term bound) {
    term replace = term_binary(f, beyond, x, bound);
    if (dtype_is_float(bound.dtype) && (!bound.weak.dtype || bound.weak.real != bound.weak.real))
        replace = term_binary(f, OP_logical_or, replace, term_unary(f, OP_isnan, bound));
    return term_where(f, replace, bound, x);
}

term term_clip(fusion *f, term x, term low, term high) {
    /* Meeting a float bound would round large integers, even those that lie between the bounds. */
    tn_dtype bound = dtype_level(low.dtype) > dtype_level(high.dtype) ? low.dtype : high.dtype;
    if (dtype_level(bound) > dtype_level(x.dtype))
        tn_fail(f->s, TN_ERR_DTYPE, "%s cannot hold a bound of %s; convert one with astype",
                tn_dtype_name(x.dtype), tn_dtype_name(bound));
    return term_cast(f, bounded(f, bounded(f, x, OP_less, low), OP_greater, high), x.dtype);
}
