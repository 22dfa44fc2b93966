/* Sparse times sparse, and its gradient. */
#include "sparse/matrix.h"

#include <tenon/elementwise.h>
#include <tenon/grad.h>

/* With the values unrecorded. */
static csr_matrix compressed(tn_scope *s, grid g, tn_tensor *values, tn_dtype dtype) {
    values = op_packed(s, sparse_pick(s, tn_detach(s, values), grid_array(s, g, ARRAY_ORDER)), dtype);
    return (csr_matrix){grid_csr(s, g), grid_size(g, 1), values,
                        grid_is_sorted(s, g) && !grid_has_duplicates(s, g)};
}

static tn_tensor *left_gradient(tn_scope *s, grid a, grid b, grid c, tn_tensor *b_values, tn_tensor *dy) {
    tn_tensor *da = op_allocate(s, TN_F64, TN_SHAPE(a.pattern->count));
    csr_view left = grid_csr(s, a);
    csr_matrix right = compressed(s, b, b_values, TN_F64), dc = compressed(s, c, dy, TN_F64);
    const struct sparse_entries *entries = backend_sparse(s);
    if (entries) entries->spspmm_gradient(s, da, &left, &right, &dc);
    return da;
}

/* What a record keeps of the factors and the result. */
typedef struct {
    handle handle;
    grid a, b, c;
} held_grids;

static void held_grids_destroy(void *object) {
    held_grids *held = object;
    tn_release(held->a.pattern);
    tn_release(held->b.pattern);
    tn_release(held->c.pattern);
}

static void spspmm_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const held_grids *g = node->held;
    if (grad_wanted(node, 0)) grads[0] = left_gradient(s, g->a, g->b, g->c, node->inputs[1], dy);
    if (grad_wanted(node, 1))
        grads[1] = left_gradient(s, grid_along(g->b, 1), grid_along(g->a, 1), grid_along(g->c, 1),
                                 node->inputs[0], dy);
}

static tn_tensor *recorded(tn_scope *s, tn_tensor *values, const tn_sparse *a, const tn_sparse *b, grid c) {
    held_grids *held = handle_new(s, sizeof *held, 0, held_grids_destroy);
    if (!held) return NULL;
    held->a = (grid){handle_retain(a->grid.pattern), a->grid.axis};
    held->b = (grid){handle_retain(b->grid.pattern), b->grid.axis};
    held->c = (grid){handle_retain(c.pattern), c.axis};
    grad_rule rule = {.backward = spspmm_backward, .reads = READS_ALL_INPUTS, .held = held};
    return record_result(s, values, (tn_tensor *[]){a->values, b->values}, 2, &rule);
}

/* For matrices none of whose sizes is out of proportion to its entries. */
static tn_sparse *multiply(tn_scope *s, const tn_sparse *a, const tn_sparse *b, tn_dtype dtype) {
    if (!scope_ok(s)) return NULL;
    csr_matrix left = compressed(s, a->grid, a->values, dtype),
               right = compressed(s, b->grid, b->values, dtype);
    const struct sparse_entries *entries = backend_sparse(s);
    csr_arrays product = entries ? entries->spspmm(s, &left, &right) : (csr_arrays){0};
    grid c = grid_from_pointers(s, TN_SHAPE(a->shape[0], b->shape[1]), product.pointers, product.columns,
                                FACTS_COALESCED);
    return sparse_new(s, c, recorded(s, product.values, a, b, c));
}

static tn_sparse *compacted(tn_scope *s, const tn_sparse *a, int axis, tn_tensor **origins) {
    if (!scope_ok(s)) return NULL;
    return sparse_new(s, grid_along(grid_compacted(s, grid_along(a->grid, axis), NULL, origins), axis),
                      a->values);
}

/* Leaves out the empty lines of all three axes, which keeps the others in order, and numbers them back after.
 */
static tn_sparse *multiply_compacted(tn_scope *s, const tn_sparse *a, tn_sparse *b, tn_dtype dtype) {
    tn_tensor *rows = NULL, *inner = NULL, *columns = NULL;
    const tn_sparse *left = compacted(s, compacted(s, a, 0, &rows), 1, &inner);
    tn_sparse *c = multiply(s, left, compacted(s, tn_sparse_take(s, b, inner, 0), 1, &columns), dtype);
    grid g =
        grid_new(s, TN_SHAPE(a->shape[0], b->shape[1]), sparse_pick(s, rows, tn_sparse_row_indices(s, c)),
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
    bool scattered = grid_is_mostly_empty(a->grid) || grid_is_mostly_empty(b->grid) ||
                     grid_is_mostly_empty(grid_along(b->grid, 1));
    tn_sparse *c = scattered ? multiply_compacted(s, a, b, working) : multiply(s, a, b, working);
    tn_tensor *values = tn_astype(s, sparse_operand(c), dtype);
    return op_end(&call, tn_sparse_with_values(s, c, values));
}
