/* The element-wise operations: those of the table, and selection. */
#include "ops/fusion.h"

#include <tenon/elementwise.h>
#include <tenon/view.h>

static bool is_few_and_plain(const tn_tensor *t) {
    return t->count > 0 && t->count <= FEW_ELEMENTS && t->contiguous && !tensor_is_weak(t) && !t->node;
}

/* Whether a fusion would have nothing to check, cast, broadcast or record, and take longer than the work. */
static bool needs_no_fusion(operation op, const tn_tensor *a, const tn_tensor *b) {
    if (!is_few_and_plain(a) || !is_few_and_plain(b) || a->dtype != b->dtype) return false;
    const operation_facts *facts = &operation_table[op];
    if (dtype_is_half(a->dtype) || !(facts->takes >> dtype_table[a->dtype].kind & 1)) return false;
    if (!dtype_is_float(a->dtype) && (facts->gives == GIVES_REAL || op == OP_pow)) return false;
    return shape_equal(tn_shape(a), tn_shape(b));
}

static tn_tensor *apply(tn_scope *s, operation op, op_operands operands) {
    op_call call;
    if (!op_begin(&call, s, operation_table[op].name, operands)) return NULL;
    tn_tensor *first = operands.tensors[0], *last = operands.tensors[operands.count - 1];
    const backend *device = needs_no_fusion(op, first, last) ? backend_of(s) : NULL;
    if (device && device->apply_to_few) {
        tn_dtype dtype = operation_table[op].gives == GIVES_BOOL ? TN_BOOL : first->dtype;
        tn_tensor *out = op_allocate(s, dtype, tn_shape(first));
        if (out) device->apply_to_few(op, out, first, last);
        return op_end(&call, out);
    }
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

static tn_tensor *apply_to_three(tn_scope *s, const char *name, term (*formula)(fusion *, term, term, term),
                                 op_operands operands) {
    op_call call;
    if (!op_begin(&call, s, name, operands)) return NULL;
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
    if (!op_begin(&call, s, "where_rows", OPERANDS(condition, a, b))) return NULL;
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
