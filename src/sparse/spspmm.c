/* Sparse times sparse, and its gradient. */
#include "sparse/matrix.h"

#include <tenon/elementwise.h>
#include <tenon/grad.h>

/* With the values unrecorded. */
static csr_matrix compressed(tn_scope *s, pattern_view g, tn_tensor *values, tn_dtype dtype) {
    values = op_contiguous(s, sparse_pick(s, tn_detach(s, values), pattern_array(s, g, ARRAY_ORDER)), dtype);
    return (csr_matrix){pattern_csr(s, g), pattern_size(g, 1), values,
                        pattern_is_sorted(s, g) && !pattern_has_duplicates(s, g)};
}

static tn_tensor *left_gradient(tn_scope *s, pattern_view a, pattern_view b, pattern_view c,
                                tn_tensor *b_values, tn_tensor *dy) {
    tn_tensor *da = op_allocate(s, TN_F64, TN_SHAPE(a.pattern->count));
    csr_view left = pattern_csr(s, a);
    csr_matrix right = compressed(s, b, b_values, TN_F64), dc = compressed(s, c, dy, TN_F64);
    const struct sparse_entries *entries = backend_sparse(s);
    if (entries) entries->spspmm_gradient(s, da, &left, &right, &dc);
    return da;
}

/* The factors and their product are alike in this: the gradient at each one's values comes from the other
 * two. */
enum { LEFT, RIGHT, PRODUCT, ROLES };

typedef struct {
    handle handle;
    pattern_view views[ROLES];
} held_patterns;

static void held_patterns_destroy(void *object) {
    held_patterns *held = object;
    for (int role = 0; role < ROLES; role++)
        tn_release(held->views[role].pattern);
}

static held_patterns *hold(tn_scope *s, pattern_view a, pattern_view b, pattern_view c) {
    held_patterns *held = handle_new(s, sizeof *held, 0, held_patterns_destroy);
    const pattern_view views[ROLES] = {a, b, c};
    for (int role = 0; held && role < ROLES; role++)
        held->views[role] = (pattern_view){handle_retain(views[role].pattern), views[role].axis};
    return held;
}

static csr_arrays product_of(tn_scope *s, pattern_view a, tn_tensor *a_values, pattern_view b,
                             tn_tensor *b_values, tn_dtype dtype) {
    csr_matrix left = compressed(s, a, a_values, dtype), right = compressed(s, b, b_values, dtype);
    const struct sparse_entries *entries = backend_sparse(s);
    return entries ? entries->spspmm(s, &left, &right) : (csr_arrays){0};
}

static tn_tensor *values_for(tn_scope *s, const pattern_view g[ROLES], int role,
                             tn_tensor *const values[ROLES]) {
    if (role == PRODUCT) return product_of(s, g[LEFT], values[LEFT], g[RIGHT], values[RIGHT], TN_F64).values;
    if (role == LEFT) return left_gradient(s, g[LEFT], g[RIGHT], g[PRODUCT], values[RIGHT], values[PRODUCT]);
    return left_gradient(s, pattern_along(g[RIGHT], 1), pattern_along(g[LEFT], 1),
                         pattern_along(g[PRODUCT], 1), values[LEFT], values[PRODUCT]);
}

static grad_backward spspmm_backward;

/* Records `out`, the values for `role`, as coming from the others'. */
static tn_tensor *recorded(tn_scope *s, tn_tensor *out, held_patterns *held, int role,
                           tn_tensor *const values[ROLES]) {
    tn_tensor *inputs[ROLES] = {values[LEFT], values[RIGHT], values[PRODUCT]};
    inputs[role] = out;
    grad_rule rule = {spspmm_backward, READS_ALL_INPUTS & ~READS_INPUT(role), &role, sizeof role, held};
    return record_result(s, out, inputs, ROLES, &rule);
}

static void spspmm_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    held_patterns *held = node->held;
    tn_tensor *values[ROLES] = {node->inputs[LEFT], node->inputs[RIGHT], node->inputs[PRODUCT]};
    values[*(const int *)node->settings] = dy;
    for (int role = 0; role < ROLES; role++)
        if (grad_wanted(node, (size_t)role))
            grads[role] = recorded(s, values_for(s, held->views, role, values), held, role, values);
}

/* For matrices none of whose sizes is out of proportion to its entries. */
static tn_sparse *multiply(tn_scope *s, const tn_sparse *a, const tn_sparse *b, tn_dtype dtype) {
    if (!scope_ok(s)) return NULL;
    csr_arrays product = product_of(s, a->view, a->values, b->view, b->values, dtype);
    pattern_view c = pattern_from_pointers(s, TN_SHAPE(a->shape[0], b->shape[1]), product.pointers,
                                           product.columns, FACTS_COALESCED);
    tn_tensor *values[ROLES] = {a->values, b->values, NULL};
    return sparse_new(s, c, recorded(s, product.values, hold(s, a->view, b->view, c), PRODUCT, values));
}

static tn_sparse *compacted(tn_scope *s, const tn_sparse *a, int axis, tn_tensor **origins) {
    if (!scope_ok(s)) return NULL;
    return sparse_new(
        s, pattern_along(pattern_compacted(s, pattern_along(a->view, axis), NULL, origins), axis), a->values);
}

/* Leaves out the empty lines of all three axes, which keeps the others in order, and numbers them back after.
 */
static tn_sparse *multiply_compacted(tn_scope *s, const tn_sparse *a, tn_sparse *b, tn_dtype dtype) {
    tn_tensor *rows = NULL, *inner = NULL, *columns = NULL;
    const tn_sparse *left = compacted(s, compacted(s, a, 0, &rows), 1, &inner);
    tn_sparse *c = multiply(s, left, compacted(s, tn_sparse_take(s, b, inner, 0), 1, &columns), dtype);
    pattern_view g =
        pattern_new(s, TN_SHAPE(a->shape[0], b->shape[1]), sparse_pick(s, rows, tn_sparse_row_indices(s, c)),
                    sparse_pick(s, columns, tn_sparse_column_indices(s, c)), FACTS_COALESCED);
    return sparse_new(s, g, sparse_operand(c));
}

tn_sparse *tn_spspmm(tn_scope *s, tn_sparse *a, tn_sparse *b) {
    op_call call;
    if (!op_begin(&call, s, "spspmm", MATRICES(a, b))) return NULL;
    if (sparse_require_scalar_values(s, a) && sparse_require_scalar_values(s, b) &&
        a->shape[1] != b->shape[0])
        tn_fail(s, TN_ERR_SHAPE, "inner sizes differ: %s and %s", SPARSE_LABEL(a), SPARSE_LABEL(b));
    tn_dtype dtype = op_promote(s, call.operands), working = sparse_product_dtype(dtype);
    const struct sparse_entries *entries = backend_sparse(s);
    if (entries && !entries->spspmm) backend_lacks_kernel(s);
    if (!scope_ok(s)) return op_end(&call, NULL);
    bool scattered = pattern_is_mostly_empty(a->view) || pattern_is_mostly_empty(b->view) ||
                     pattern_is_mostly_empty(pattern_along(b->view, 1));
    tn_sparse *c = scattered ? multiply_compacted(s, a, b, working) : multiply(s, a, b, working);
    tn_tensor *values = tn_astype(s, sparse_operand(c), dtype);
    return op_end(&call, tn_sparse_with_values(s, c, values));
}
