/* The element-wise operations: those of the table, and selection. */
#include "ops/fusion.h"

#include <tenon/complex.h>
#include <tenon/elementwise.h>
#include <tenon/view.h>

/* Whether a fusion would find nothing to refuse, cast, broadcast or record. */
static bool is_plain(operation op, const tn_tensor *a, const tn_tensor *b) {
    const operation_info *facts = &operation_table[op];
    unsigned kinds = facts->gives == GIVES_REAL || op == OP_pow ? 1U << TN_KIND_FLOAT : facts->takes;
    bool plain = op < OP_real && a->dtype == b->dtype && kinds >> dtype_table[a->dtype].kind & 1 &&
                 !dtype_is_half(a->dtype) && a->count && a->rank == b->rank && !a->node && !b->node &&
                 !tensor_is_weak(a) && !tensor_is_weak(b);
    for (int axis = 0; plain && axis < a->rank; axis++)
        plain = a->shape[axis] == b->shape[axis];
    return plain;
}

/* Writes out the program that a fusion would build, which for a few elements takes longer than running it. */
static tn_tensor *apply_plainly(tn_scope *s, operation op, tn_tensor *a, tn_tensor *b) {
    tn_dtype dtype = operation_table[op].gives == GIVES_BOOL ? TN_BOOL : a->dtype;
    const backend *device = backend_of(s);
    tn_tensor *out = op_allocate_checked(s, device, dtype, (tn_ints){a->shape, (size_t)a->rank}, a->count);
    if (!out) return NULL;
    program p;
    program_of_one(&p, op, a, b, out);
    device->map(s, &p);
    return out;
}

static tn_tensor *apply(tn_scope *s, operation op, op_operands operands) {
    op_call call;
    if (!op_begin_complex(&call, s, operation_table[op].name, operands)) return NULL;
    tn_tensor *first = operands.tensors[0], *last = operands.tensors[operands.count - 1];
    if (is_plain(op, first, last)) return op_end(&call, apply_plainly(s, op, first, last));
    fusion f;
    fusion_begin(&f, s);
    term a = term_of(&f, first), b = operands.count == 2 ? term_of(&f, last) : a;
    return op_end(&call, fusion_map(&f, term_binary(&f, op, a, b)));
}

#define DEFINE_1(name)                                \
    tn_tensor *tn_##name(tn_scope *s, tn_tensor *x) { \
        return apply(s, OP_##name, OPERANDS(x));      \
    }
#define DEFINE_2(name)                                              \
    tn_tensor *tn_##name(tn_scope *s, tn_tensor *a, tn_tensor *b) { \
        return apply(s, OP_##name, OPERANDS(a, b));                 \
    }
#define DEFINE(name, operands, takes, gives) DEFINE_##operands(name)
ELEMENTWISE_OPERATIONS(DEFINE)
COMPLEX_OPERATIONS(DEFINE)

static tn_tensor *apply_to_three(tn_scope *s, const char *name, term (*formula)(fusion *, term, term, term),
                                 op_operands operands) {
    op_call call;
    if (!op_begin_complex(&call, s, name, operands)) return NULL;
    fusion f;
    fusion_begin(&f, s);
    term terms[3];
    for (int i = 0; i < 3; i++)
        terms[i] = term_of(&f, operands.tensors[i]);
    return op_end(&call, fusion_map(&f, formula(&f, terms[0], terms[1], terms[2])));
}

tn_tensor *tn_where(tn_scope *s, tn_tensor *condition, tn_tensor *a, tn_tensor *b) {
    return apply_to_three(s, "where", term_where, OPERANDS(condition, a, b));
}

tn_tensor *tn_clip(tn_scope *s, tn_tensor *x, tn_tensor *low, tn_tensor *high) {
    return apply_to_three(s, "clip", term_clip, OPERANDS(x, low, high));
}

tn_tensor *tn_where_rows(tn_scope *s, tn_tensor *condition, tn_tensor *a, tn_tensor *b) {
    op_call call;
    if (!op_begin_complex(&call, s, "where_rows", OPERANDS(condition, a, b))) return NULL;
    op_require_dtype(s, condition, "the condition", TN_BOOL);
    shape_buffer shape = shape_copy(tn_shape(a));
    if (!shape_broadcast(&shape, tn_shape(b)))
        tn_fail(s, TN_ERR_SHAPE, "shapes do not broadcast: %s and %s", LABEL(a), LABEL(b));
    if (condition->rank != 1)
        tn_fail(s, TN_ERR_SHAPE, "the condition must be a vector, got %s; where takes any rank",
                LABEL(condition));
    else if (shape.rank == 0 || shape.values[0] != condition->count)
        tn_fail(s, TN_ERR_SHAPE, "the condition %s is not as long as the first axis of %s", LABEL(condition),
                SHAPE_LABEL(shape_ints(&shape)));
    for (int axis = 1; axis < shape.rank; axis++)
        shape.values[axis] = 1;
    return op_end(&call, tn_where(s, tn_reshape(s, condition, shape_ints(&shape)), a, b));
}
