/* Arithmetic between two sparse matrices. */
#include "ops/fusion.h"
#include "sparse/matrix.h"

#include <tenon/elementwise.h>
#include <tenon/index.h>
#include <tenon/view.h>

/* Through dense operations, which serve any dtype, channels and device, and are recorded. The bits are the
 * same.
 */
static tn_tensor *linked_values(tn_scope *s, operation op, const merged_entries *m, tn_tensor *a,
                                tn_tensor *b) {
    if (op == OP_multiply)
        return tn_multiply(s, sparse_pick(s, a, m->links[0]), sparse_pick(s, b, m->links[1]));
    shape_buffer shape = sparse_values_shape(a, m->columns->count);
    tn_tensor *out = tn_broadcast_to(s, tn_zeros(s, a->dtype, TN_SCALAR), shape_ints(&shape));
    out = tn_scatter_add(s, out, tn_to_device(s, m->links[0], s->device), a, 0);
    b = op == OP_subtract ? tn_negative(s, b) : b;
    return tn_scatter_add(s, out, tn_to_device(s, m->links[1], s->device), b, 0);
}

static tn_tensor *array_of(tn_scope *s, pattern_view g, array_kind kind, bool wide) {
    return op_contiguous(s, pattern_host_array(s, g, kind), index_dtype(wide));
}

/* For coalesced matrices that are alike, and of one dtype. */
static tn_sparse *merged(tn_scope *s, operation op, const tn_sparse *a, const tn_sparse *b) {
    int64_t entries = tn_sparse_count(a) + tn_sparse_count(b);
    bool wide = index_needs_wide(a->shape[0], a->shape[1], entries), compresses = a->shape[0] < entries;
    bool plain = sparse_values_are_plain(s, a->values) && sparse_values_are_plain(s, b->values);
    merge_side sides[2];
    for (int side = 0; side < 2; side++) {
        const tn_sparse *of = side ? b : a;
        sides[side] =
            (merge_side){{tn_sparse_count(of), wide, index_data(array_of(s, of->view, ARRAY_LINES, wide)),
                          index_data(array_of(s, pattern_along(of->view, 1), ARRAY_LINES, wide))},
                         compresses ? array_of(s, of->view, ARRAY_POINTERS, wide) : NULL,
                         plain ? of->values : NULL};
    }
    merged_entries m = host_patterns()->merge(s, op, sides, a->shape[1]);
    if (!m.rows) return NULL;
    tn_tensor *values = plain ? m.values : linked_values(s, op, &m, a->values, b->values);
    pattern_view g = (compresses ? pattern_from_pointers : pattern_new)(s, tn_sparse_shape(a), m.rows,
                                                                        m.columns, FACTS_COALESCED);
    return sparse_new(s, g, values);
}

static tn_sparse *combine(tn_scope *s, const char *name, operation op, tn_sparse *a, tn_sparse *b) {
    op_call call;
    if (!op_begin(&call, s, name, MATRICES(a, b))) return NULL;
    tn_dtype dtype = op_promote(s, call.operands);
    if (sparse_require_alike(s, a, b) && dtype == TN_BOOL)
        tn_fail(s, TN_ERR_DTYPE, "needs numbers, got %s and %s", SPARSE_LABEL(a), SPARSE_LABEL(b));
    a = sparse_coalesced(s, a, dtype);
    b = sparse_coalesced(s, b, dtype);
    if (!a || !b) return op_end(&call, NULL);
    if (!pattern_same_positions(s, a->view, b->view)) return op_end(&call, merged(s, op, a, b));
    fusion f;
    fusion_begin(&f, s);
    term result = term_binary(&f, op, term_of(&f, a->values), term_of(&f, b->values));
    return op_end(&call, sparse_new(s, a->view, fusion_map(&f, result)));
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
    if (pattern_same_positions(s, a->view, b->view)) return b->values;
    if (!pattern_same_positions(s, pattern_coalesced(s, a->view), pattern_coalesced(s, b->view)))
        tn_fail(s, TN_ERR_ARGUMENT, "the two store different positions, and a missing one is no divisor");
    tn_tensor *sorted = sparse_pick(s, b->values, pattern_array(s, b->view, ARRAY_ORDER));
    return pattern_is_sorted(s, a->view) ? sorted : group_spread(s, by_position(a->view), sorted);
}

tn_sparse *tn_sparse_divide(tn_scope *s, tn_sparse *a, tn_sparse *b) {
    op_call call;
    if (!op_begin(&call, s, "sparse_divide", MATRICES(a, b))) return NULL;
    if (sparse_require_alike(s, a, b) &&
        (pattern_has_duplicates(s, a->view) || pattern_has_duplicates(s, b->view)))
        tn_fail(s, TN_ERR_ARGUMENT, "an operand has duplicate entries; coalesce it first");
    return op_end(&call, sparse_new(s, a->view, tn_divide(s, a->values, aligned_values(s, a, b))));
}
