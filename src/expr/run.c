/* Running a formula: its instructions become one fusion, or several in a row if it is too long for one. */
#include "backend/complex_steps.h"
#include "expr/expression.h"

#include <string.h>
#include <tenon/reduce.h>

/* The most steps that an instruction adds, with its inputs and casts, and that storing a value does. */
enum { INSTRUCTION_STEPS = 9, COMPARISON_STEPS = 15, COMPLEX_STEPS = 24, CLIP_STEPS = 30, STORE_STEPS = 2 };

/* A tensor joins the fusion only when an instruction uses it. */
typedef struct {
    tn_tensor *waiting;
    term term;
} value;

typedef struct {
    fusion *fusion;
    tn_tensor *const *tensors; /* for each variable that the formula has yet to name */
    value *stack;
    size_t depth;
    tn_mark mark;  /* above it are the values that have been spilled */
    const term *y; /* in an epilogue, what that name stands for */
    bool wide;
} machine;

/* A variable hides a constant of its name. */
static bool is_variable(const tn_list *variables, const char *name) {
    return !constant_named(name).dtype || tn_list_find(variables, name) >= 0;
}

static bool is_y(const instruction *next) {
    return next->kind == PUSH_NAME && strcmp(next->name, "y") == 0;
}

static term term_at(machine *m, size_t place) {
    const value *v = &m->stack[place];
    return v->waiting ? term_of(m->fusion, v->waiting) : v->term;
}

static void push(machine *m, term t) {
    m->stack[m->depth++] = (value){NULL, t};
}

/* Computes the values on the stack, frees those spilled before that are used up, and starts a new fusion. */
static void spill(machine *m) {
    tn_scope *s = m->fusion->s;
    tn_list *alive = tn_list_new(s);
    for (size_t i = 0; i < m->depth; i++) {
        value *v = &m->stack[i];
        if (!v->waiting && !v->term.weak.dtype) {
            fusion part = *m->fusion;
            v->waiting = fusion_map(&part, v->term);
        }
        if (v->waiting) tn_list_append(s, alive, NULL, v->waiting);
    }
    tn_scope_tidy(s, m->mark, TN_KEEP(alive));
    fusion_begin(m->fusion, s);
}

int instruction_operands(const instruction *next) {
    if (instruction_has_operation(next)) return operation_table[next->operation].operands;
    return next->kind == APPLY_CAST ? 1 : INSTRUCTION_OPERANDS;
}

term instruction_term(fusion *f, const instruction *next, const term in[]) {
    switch (next->kind) {
    case APPLY_CAST: return term_cast(f, in[0], next->dtype);
    case APPLY_WHERE: return term_where(f, in[0], in[1], in[2]);
    case APPLY_IF: return term_where(f, in[1], in[0], in[2]);
    case APPLY_CLIP: return term_clip(f, in[0], in[1], in[2]);
    default: return term_binary(f, next->operation, in[0], in[instruction_operands(next) - 1]);
    }
}

/* Whether an instruction takes or gives complex numbers. */
static bool is_complex(const machine *m, const instruction *next) {
    bool found = next->kind == APPLY_CAST ? dtype_is_complex(next->dtype)
                                          : next->kind == APPLY && next->operation == OP_complex;
    for (const value *v = m->stack + m->depth - instruction_operands(next); v < m->stack + m->depth; v++)
        found |= dtype_is_complex(v->waiting ? v->waiting->dtype : v->term.dtype);
    return found;
}

static int most_steps(const machine *m, const instruction *next) {
    if (is_complex(m, next)) return COMPLEX_STEPS;
    if (instruction_compares(next)) return COMPARISON_STEPS;
    return next->kind == APPLY_CLIP ? CLIP_STEPS : INSTRUCTION_STEPS;
}

/* An integer of more than a byte as the float that holds it. */
static term widened(fusion *f, term x) {
    size_t size = tn_dtype_size(x.dtype);
    return dtype_is_integer(x.dtype) && size > 1 ? term_cast(f, x, size > 2 ? TN_F64 : TN_F32) : x;
}

/* Widens the integers that an instruction makes a float of. A number still follows a tensor beside it. */
static void widen_operands(fusion *f, const instruction *next, term in[]) {
    const operation_info *info = instruction_has_operation(next) ? &operation_table[next->operation] : NULL;
    if (next->kind == APPLY_CAST || (info && info->gives == GIVES_BOOL)) return;
    bool gives_float = info && (info->gives == GIVES_REAL || info->gives == GIVES_COMPLEX ||
                                next->operation == OP_angle),
         has_tensor = false;
    for (int i = 0; i < instruction_operands(next); i++) {
        if (instruction_is_condition(next, i)) continue;
        gives_float |= dtype_is_inexact(in[i].dtype);
        has_tensor |= !in[i].weak.dtype;
    }
    for (int i = 0; gives_float && i < instruction_operands(next); i++)
        if (!instruction_is_condition(next, i) && !(has_tensor && in[i].weak.dtype))
            in[i] = widened(f, in[i]);
}

static void execute(machine *m, const instruction *next) {
    fusion *f = m->fusion;
    int count = instruction_operands(next), steps = most_steps(m, next) + (m->wide ? count + 1 : 0);
    bool full = complex_weighted_steps(&f->program) + steps + STORE_STEPS > PROGRAM_FORWARD_STEPS ||
                f->program.input_count + count > PROGRAM_FORWARD_INPUTS;
    if (full && m->y) tn_fail(f->s, TN_ERR_LIMIT, "the epilogue is too long to run in one pass");
    if (full && !m->y) spill(m);
    if (!scope_ok(f->s)) return;
    term in[INSTRUCTION_OPERANDS] = {{0}};
    bool stays_weak = next->kind != APPLY_CAST;
    m->depth -= (size_t)count;
    for (int i = 0; i < count; i++) {
        in[i] = term_at(m, m->depth + (size_t)i);
        stays_weak &= in[i].weak.dtype != 0;
    }
    if (m->wide && !stays_weak) widen_operands(f, next, in);
    push(m, stays_weak ? constant_apply(f->s, next, in) : instruction_term(f, next, in));
    if (next->kind == APPLY_CHAINED) push(m, in[1]);
}

/* Leaves the formula's value, short of its reduction, as a term of the machine's fusion. */
static term evaluate(machine *m, const tn_expression *e, tn_list *variables) {
    tn_scope *s = m->fusion->s;
    m->stack = scope_scratch(s, e->count, sizeof *m->stack);
    m->mark = tn_scope_mark(s);
    m->wide = e->wide;
    for (const instruction *next = e->instructions; next < e->instructions + e->count && scope_ok(s);
         next++) {
        if (next->kind == PUSH_NUMBER)
            push(m, term_weak(next->number));
        else if (next->kind != PUSH_NAME)
            execute(m, next);
        else if (m->y && is_y(next))
            push(m, *m->y);
        else if (is_variable(variables, next->name))
            m->stack[m->depth++] = (value){.waiting = *m->tensors++};
        else
            push(m, term_weak(constant_named(next->name)));
        scope_add_context(s, "column %d", next->column);
    }
    if (!scope_ok(s)) return (term){0};
    term x = term_at(m, 0);
    if (e->wide && x.weak.dtype && dtype_is_inexact(x.dtype))
        return term_cast(m->fusion, x, tn_result_type(x.dtype, TN_F64));
    return e->wide && e->reduction && e->reduction->unfused == tn_mean ? widened(m->fusion, x) : x;
}

static tn_tensor *finish(machine *m, const tn_expression *e, term x) {
    if (!e->reduction) return fusion_map(m->fusion, x);
    return outer_reduction_apply(e->reduction, m->fusion, x, e->all_axes ? TN_ALL_AXES : shape_ints(&e->axes),
                                 e->mode);
}

/* `first`, and then the variables that the formula names. */
static op_operands operands_for(tn_scope *s, const tn_expression *e, tn_list *variables, op_operands first,
                                bool is_epilogue) {
    tn_tensor **tensors = scope_scratch(s, first.count + e->count, sizeof(tn_tensor *));
    if (!tensors) return NO_OPERANDS;
    size_t count = 0;
    for (; count < first.count; count++)
        tensors[count] = first.tensors[count];
    for (const instruction *next = e->instructions; next < e->instructions + e->count && scope_ok(s);
         next++) {
        if (next->kind != PUSH_NAME || !is_variable(variables, next->name) || (is_epilogue && is_y(next)))
            continue;
        tensors[count++] = tn_list_get(s, variables, next->name);
        scope_add_context(s, "column %d", next->column);
    }
    return (op_operands){tensors, count, NULL};
}

static tn_tensor *run(tn_scope *s, const tn_expression *e, tn_list *variables, tn_tensor *out) {
    op_call call;
    if (!scope_require(s, e, "expression") || !scope_require(s, variables, "variables")) return NULL;
    op_operands operands = operands_for(s, e, variables, (op_operands){&out, out != NULL, NULL}, false);
    if (!operands.tensors || !op_begin_any(&call, s, "eval", operands)) return NULL;
    fusion f;
    fusion_begin(&f, s);
    machine m = {.fusion = &f, .tensors = operands.tensors + (out != NULL)};
    term x = evaluate(&m, e, variables);
    if (!out) return op_end(&call, finish(&m, e, x));
    if (e->reduction)
        tn_assign(s, out, finish(&m, e, x));
    else
        fusion_assign(&f, out, x);
    return op_end(&call, NULL);
}

op_operands epilogue_operands(tn_scope *s, const tn_expression *e, tn_list *variables, op_operands first) {
    if (e->reduction)
        tn_fail(s, TN_ERR_ARGUMENT, "an epilogue is element-wise, and cannot end in %s", e->reduction->name);
    if (tn_list_find(variables, "y") >= 0)
        tn_fail(s, TN_ERR_ARGUMENT, "in an epilogue 'y' is the product, so no operand may have that name");
    return operands_for(s, e, variables ? variables : tn_list_new(s), first, true);
}

bool epilogue_reads_elements(const tn_expression *e) {
    for (const instruction *next = e->instructions + 1; next < e->instructions + e->count; next++)
        if (next->kind == APPLY && next->operation == OP_pow && next[-1].kind != PUSH_NUMBER) return true;
    return false;
}

term epilogue_term(fusion *f, const tn_expression *e, tn_list *variables, tn_tensor *const *tensors, term y) {
    term x = evaluate(&(machine){.fusion = f, .tensors = tensors, .y = &y}, e, variables);
    return op_require_taken(f->s, x.dtype, OP_TAKES_REAL) ? x : (term){0};
}

tn_tensor *tn_expression_run(tn_scope *s, tn_expression *expression, tn_list *variables) {
    scope_call call;
    if (!scope_enter(&call, s, "expression_run")) return NULL;
    return scope_leave(&call, run(s, expression, variables, NULL));
}

tn_status tn_expression_run_into(tn_scope *s, tn_expression *expression, tn_list *variables, tn_tensor *out) {
    scope_call call;
    if (!scope_enter(&call, s, "expression_run_into")) return tn_error(s);
    if (scope_require(s, out, "out")) run(s, expression, variables, out);
    return scope_finish(&call);
}

tn_tensor *tn_eval(tn_scope *s, const char *expression, tn_list *variables) {
    scope_call call;
    if (!scope_enter(&call, s, "eval")) return NULL;
    return scope_leave(&call, run(s, tn_expression_compile(s, expression), variables, NULL));
}
