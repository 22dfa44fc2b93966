/* Outer and cross products, and powers of matrices. */
#include "linalg/matrices.h"
#include "ops/fusion.h"

#include <tenon/arrange.h>

tn_tensor *tn_outer(tn_scope *s, tn_tensor *a, tn_tensor *b) {
    op_call call;
    if (!op_begin_complex(&call, s, "outer", OPERANDS(a, b))) return NULL;
    op_require_rank(s, a, "a", 1, 1);
    op_require_rank(s, b, "b", 1, 1);
    return op_end(&call, tn_multiply(s, matrices_column(s, a), b));
}

static term component_product(fusion *f, tn_tensor *a, int i, tn_tensor *b, int j, int axis) {
    term left = term_of(f, tn_select(f->s, a, axis, i % 3));
    return term_binary(f, OP_multiply, left, term_of(f, tn_select(f->s, b, axis, j % 3)));
}

static bool has_three_along(const tn_tensor *x, int axis) {
    return x->rank + axis >= 0 && x->shape[x->rank + axis] == 3;
}

tn_tensor *tn_cross(tn_scope *s, tn_tensor *a, tn_tensor *b, int axis) {
    op_call call;
    if (!op_begin_complex(&call, s, "cross", OPERANDS(a, b))) return NULL;
    int rank = (int)larger(a->rank, b->rank), from_end = axis_resolve(s, axis, rank) - rank;
    if (scope_ok(s) && !(has_three_along(a, from_end) && has_three_along(b, from_end)))
        tn_fail(s, TN_ERR_SHAPE, "%s and %s must both have size 3 along axis %d", LABEL(a), LABEL(b), axis);
    tn_tensor *components[3];
    for (int i = 0; i < 3; i++) {
        fusion f;
        fusion_begin(&f, s);
        term forward = component_product(&f, a, i + 1, b, i + 2, from_end);
        term backward = component_product(&f, a, i + 2, b, i + 1, from_end);
        components[i] = fusion_map(&f, term_binary(&f, OP_subtract, forward, backward));
    }
    return op_end(&call, tn_stack(s, (tn_tensors){components, 3}, from_end));
}

tn_tensor *tn_matrix_power(tn_scope *s, tn_tensor *x, int64_t exponent) {
    op_call call;
    if (!op_begin_complex(&call, s, "matrix_power", OPERANDS(x))) return NULL;
    if (!matrices_require_square(s, x, "x")) return op_end(&call, NULL);
    if (exponent == 0) {
        tn_tensor *identity = matrices_identity(s, x->dtype, matrices_batch(x), matrices_rows(x));
        return op_end(&call, record_constant(s, identity, &x, 1));
    }
    uint64_t bits = exponent < 0 ? -(uint64_t)exponent : (uint64_t)exponent;
    tn_tensor *base = exponent < 0 ? tn_inv(s, x) : x, *power = base;
    tn_mark mark = tn_scope_mark(s);
    for (int bit = 62 - __builtin_clzll(bits); bit >= 0; bit--) {
        power = tn_matmul(s, power, power);
        if (bits >> bit & 1) power = tn_matmul(s, power, base);
        tn_scope_tidy(s, mark, TN_KEEP(power));
    }
    return op_end(&call, power == x ? tn_copy(s, x) : power);
}
