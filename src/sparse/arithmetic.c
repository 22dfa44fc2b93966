/* Arithmetic between two sparse matrices. */
#include "ops/fusion.h"
#include "sparse/merge.h"

#include <tenon/elementwise.h>

static tn_sparse *combine(tn_scope *s, const char *name, operation op, tn_sparse *a, tn_sparse *b) {
    op_call call;
    if (!op_begin(&call, s, name, MATRICES(a, b))) return NULL;
    tn_dtype dtype = op_promote(s, call.operands);
    if (sparse_require_alike(s, a, b) && dtype == TN_BOOL)
        tn_fail(s, TN_ERR_DTYPE, "needs numbers, got %s and %s", SPARSE_LABEL(a), SPARSE_LABEL(b));
    a = sparse_coalesced(s, a, dtype);
    b = sparse_coalesced(s, b, dtype);
    if (!a || !b) return op_end(&call, NULL);
    if (!grid_same_positions(s, a->grid, b->grid)) return op_end(&call, sparse_merge(s, op, a, b));
    fusion f;
    fusion_begin(&f, s);
    term result = term_binary(&f, op, term_of(&f, a->values), term_of(&f, b->values));
    return op_end(&call, sparse_new(s, a->grid, fusion_map(&f, result)));
}

tn_sparse *tn_sparse_add(tn_scope *s, tn_sparse *a, tn_sparse *b) {
    return combine(s, "sparse_add", OP_add, a, b);
}

tn_sparse *tn_sparse_subtract(tn_scope *s, tn_sparse *a, tn_sparse *b) {
    return combine(s, "sparse_subtract", OP_subtract, a, b);
}

tn_sparse *tn_sparse_multiply(tn_scope *s, tn_sparse *a, tn_sparse *b) {
    return combine(s, "sparse_multiply", OP_multiply, a, b);
}

/* The values of `b` in the order of the entries of `a`. Neither has duplicates. */
static tn_tensor *aligned_values(tn_scope *s, const tn_sparse *a, const tn_sparse *b) {
    if (grid_same_positions(s, a->grid, b->grid)) return b->values;
    if (!grid_same_positions(s, grid_coalesced(s, a->grid), grid_coalesced(s, b->grid)))
        tn_fail(s, TN_ERR_ARGUMENT, "the two store different positions, and a missing one is no divisor");
    tn_tensor *sorted = sparse_pick(s, b->values, grid_array(s, b->grid, ARRAY_ORDER));
    return grid_is_sorted(s, a->grid) ? sorted : group_spread(s, by_position(a->grid), sorted);
}

tn_sparse *tn_sparse_divide(tn_scope *s, tn_sparse *a, tn_sparse *b) {
    op_call call;
    if (!op_begin(&call, s, "sparse_divide", MATRICES(a, b))) return NULL;
    if (sparse_require_alike(s, a, b) && (grid_has_duplicates(s, a->grid) || grid_has_duplicates(s, b->grid)))
        tn_fail(s, TN_ERR_ARGUMENT, "an operand has duplicate entries; coalesce it first");
    return op_end(&call, sparse_new(s, a->grid, tn_divide(s, a->values, aligned_values(s, a, b))));
}
