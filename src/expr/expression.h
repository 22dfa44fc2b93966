/* A parsed formula: instructions for a stack of values, and the reduction that may end it. */
#ifndef TENON_EXPR_EXPRESSION_H
#define TENON_EXPR_EXPRESSION_H

#include "ops/fusion.h"

#include <tenon/expr.h>

typedef enum {
    PUSH_NUMBER,
    PUSH_NAME,
    APPLY,         /* `operation`, on as many values as it takes */
    APPLY_CHAINED, /* the same on two, then the second again: the middle of a < b < c */
    APPLY_CAST,
    APPLY_WHERE, /* condition, a, b */
    APPLY_IF,    /* a, condition, b */
    APPLY_CLIP,
} instruction_kind;

typedef struct {
    instruction_kind kind;
    int column;
    union {
        scalar number;
        const char *name;
        operation operation;
        tn_dtype dtype;
    };
} instruction;

enum { INSTRUCTION_OPERANDS = 3 };

static inline bool instruction_has_operation(const instruction *next) {
    return next->kind == APPLY || next->kind == APPLY_CHAINED;
}

static inline bool instruction_compares(const instruction *next) {
    const operation_info *facts = instruction_has_operation(next) ? &operation_table[next->operation] : NULL;
    return facts && facts->gives == GIVES_BOOL && facts->operands == 2;
}

static inline bool instruction_is_condition(const instruction *next, int operand) {
    return (next->kind == APPLY_WHERE && operand == 0) || (next->kind == APPLY_IF && operand == 1);
}

/* How many values an instruction other than a push takes. */
int instruction_operands(const instruction *next);

/* What it makes of them. */
term instruction_term(fusion *f, const instruction *next, const term in[]);

/* A reduction that a formula may be wrapped in. */
typedef struct {
    const char *name;
    tn_tensor *(*unfused)(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode);
    reduction kind;
    bool of_truth; /* whether it sees elements only as true or false */
} outer_reduction;

/* The one whose name is these characters, or NULL. */
const outer_reduction *outer_reduction_named(const char *name, size_t length);

/* Reduces `x` as `outer` says, with no temporary unless a gradient needs one. */
tn_tensor *outer_reduction_apply(const outer_reduction *outer, fusion *f, term x, tn_ints axes,
                                 tn_axes_mode mode);

struct tn_expression {
    handle handle;
    instruction *instructions;
    size_t count, capacity;
    const outer_reduction *reduction; /* or NULL */
    bool wide;                        /* an integer that becomes a float becomes one that holds it */
    bool all_axes;
    shape_buffer axes;
    tn_axes_mode mode;
    char names[]; /* what the instructions point into */
};

/* `first`, and then the members of `variables`, which may be NULL, that an epilogue names. */
op_operands epilogue_operands(tn_scope *s, const tn_expression *e, tn_list *variables, op_operands first);

/* Whether building an epilogue's term may read the elements of `y`, to check a power's exponents. */
bool epilogue_reads_elements(const tn_expression *e);

/* The value of an epilogue. `tensors` are those that epilogue_operands added. */
term epilogue_term(fusion *f, const tn_expression *e, tn_list *variables, tn_tensor *const *tensors, term y);

/* An instruction on nothing but weak scalars, as Python does it: in 64 bits, and still weak. */
term constant_apply(tn_scope *s, const instruction *next, const term in[]);

/* The value of pi, e, inf or nan; its dtype is 0 for any other name. */
scalar constant_named(const char *name);

#endif
