/*
 * Writing element-wise work as a formula that runs in one pass, with broadcasting, promotion and the gradient
 * seen to. Use it between op_begin and op_end:
 *
 *     fusion f;
 *     fusion_begin(&f, s);
 *     term gap = term_binary(&f, OP_subtract, term_of(&f, a), term_of(&f, b));
 *     tn_tensor *total = fusion_reduce(&f, term_unary(&f, OP_square, gap), REDUCE_SUM, axes);
 *
 * Running a fusion ends its terms. It holds up to PROGRAM_FORWARD_STEPS steps, casts and constants included.
 */
#ifndef TENON_OPS_FUSION_H
#define TENON_OPS_FUSION_H

#include "ops/call.h"

typedef struct {
    tn_scope *s;
    program program;
} fusion;

/* A value in a fusion. One of 16-bit floats is carried in f32, and rounded when it is stored. */
typedef struct {
    tn_dtype dtype;
    int step;
    scalar weak; /* a weak term has no step until it meets a dtype */
} term;

void fusion_begin(fusion *f, tn_scope *s);

/* Widens the fusion's shape, as an input of this shape would. */
void fusion_cover(fusion *f, tn_ints shape);

term term_of(fusion *f, tn_tensor *t);

static inline term term_weak(scalar value) {
    return (term){value.dtype, 0, value};
}

static inline term term_float(double value) {
    return term_weak((scalar){TN_F32, .real = value});
}

static inline term term_int(int64_t value) {
    return term_weak((scalar){TN_I64, .integer = value});
}

term term_cast(fusion *f, term x, tn_dtype dtype);
term term_unary(fusion *f, operation op, term x);
term term_binary(fusion *f, operation op, term a, term b);
term term_where(fusion *f, term condition, term a, term b);
term term_clip(fusion *f, term x, term low, term high);

/* Fails because `op` `takes` something other than `dtype`. */
void term_refuse(fusion *f, operation op, const char *takes, tn_dtype dtype);

/* a - b in f64. Even for 64-bit integers its sign is right, and it is exact if it is small. */
term term_difference(fusion *f, term a, term b);

/* The step that holds `x` in exactly `dtype`. */
int term_step(fusion *f, term x, tn_dtype dtype);

/* A new tensor of the fusion's shape, recorded if an input is. */
tn_tensor *fusion_map(fusion *f, term x);

/* The program that writes `x` to `out`, for a back-end entry that runs one as part of its work. NULL on
 * failure. */
const program *fusion_program(fusion *f, term x, tn_tensor *out);

/*
 * Folds `x` along `axes` of the fusion's shape, which stay with size 1. The result is of reduction_dtype. A
 * sum is recorded if an input is; the other reductions never are, and take nothing complex.
 */
tn_tensor *fusion_reduce(fusion *f, term x, reduction kind, axis_set axes);

/* After one of those, the term that it ran, from which the fusion can go on. */
term fusion_result(const fusion *f);

/*
 * Writes each term, cast as need be, into its target; nothing is recorded. All terms see the inputs as they
 * were, whatever overlaps. The targets have passed op_begin_write, are of one shape that the inputs broadcast
 * to, and are at most PROGRAM_OUTPUTS. With several, each term must be computed rather than be an input as it
 * stands.
 */
void fusion_store(fusion *f, const term *terms, tn_tensor *const *targets, int count);

/* Writes nothing, but afterwards the same fusion_store takes no memory, unless its inputs overlap a target.
 */
void fusion_prepare_store(fusion *f, const term *terms, tn_tensor *const *targets, int count);

/* Writes `x` into `target`, with all the checks of tn_assign. */
void fusion_assign(fusion *f, tn_tensor *target, term x);

/* Writes `source` into `target` through a fusion of its own, with no check but for overlap. */
void fusion_copy(tn_scope *s, tn_tensor *target, tn_tensor *source);

/* The same, but adds it to what is there. */
void fusion_add(tn_scope *s, tn_tensor *target, tn_tensor *source);

/* Sums `x` over the axes along which `like` would broadcast, and gives it the shape and dtype of `like`. */
tn_tensor *fusion_sum_to(fusion *f, term x, const tn_tensor *like);

#endif
