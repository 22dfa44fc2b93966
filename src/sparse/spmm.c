/* Sparse times dense, and dense times dense at sparse positions. Each is the other's gradient. */
#include "sparse/matrix.h"

#include <tenon/elementwise.h>
#include <tenon/view.h>

/* As the back end's entries of these names, for operands of one dtype and any layout. Both are recorded. */
static tn_tensor *spmm(tn_scope *s, grid g, tn_tensor *values, tn_tensor *x);
static tn_tensor *sddmm(tn_scope *s, grid g, tn_tensor *left, tn_tensor *right);

static void spmm_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    grid g = *(const grid *)node->settings;
    dy = tn_contiguous(s, dy);
    if (grad_wanted(node, 0)) grads[0] = sddmm(s, g, dy, node->inputs[1]);
    if (grad_wanted(node, 1)) grads[1] = spmm(s, grid_along(g, 1), node->inputs[0], dy);
}

static void sddmm_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    grid g = *(const grid *)node->settings;
    dy = tn_contiguous(s, dy);
    if (grad_wanted(node, 0)) grads[0] = spmm(s, g, dy, node->inputs[1]);
    if (grad_wanted(node, 1)) grads[1] = spmm(s, grid_along(g, 1), dy, node->inputs[0]);
}

/* The gradient at each factor reads only the other. */
static tn_tensor *record_product(tn_scope *s, tn_tensor *out, grid g, tn_tensor *a, tn_tensor *b,
                                 grad_backward *backward) {
    uint64_t reads = (a->node ? READS_INPUT(1) : 0) | (b->node ? READS_INPUT(0) : 0);
    return record_result(s, out, (tn_tensor *[]){a, b}, 2,
                         &(grad_rule){backward, reads, &g, sizeof g, g.pattern});
}

static tn_tensor *spmm(tn_scope *s, grid g, tn_tensor *values, tn_tensor *x) {
    if (!scope_ok(s)) return NULL;
    tn_tensor *out = op_allocate(s, x->dtype, TN_SHAPE(grid_size(g, 0), x->shape[1], x->shape[2]));
    csr_view a = tn_count(out) ? grid_csr(s, g) : (csr_view){0};
    values = tn_contiguous(s, values);
    x = tn_contiguous(s, x);
    const struct sparse_entries *entries = backend_sparse(s);
    if (!entries) return NULL;
    if (out->count) entries->spmm(s, out, &a, values, x);
    return record_product(s, out, g, values, x, spmm_backward);
}

static tn_tensor *sddmm(tn_scope *s, grid g, tn_tensor *left, tn_tensor *right) {
    if (!scope_ok(s)) return NULL;
    tn_tensor *out = op_allocate(s, left->dtype, TN_SHAPE(g.pattern->count, left->shape[2]));
    coo_view a = grid_coo(s, g);
    left = tn_contiguous(s, left);
    right = tn_contiguous(s, right);
    const struct sparse_entries *entries = backend_sparse(s);
    if (!entries) return NULL;
    if (out->count) entries->sddmm(s, out, &a, left, right);
    return record_product(s, out, g, left, right, sddmm_backward);
}

/* `t` in the dtype of a product that gives `dtype`, with axes of size 1 added at the end up to `rank`. */
static tn_tensor *factor(tn_scope *s, tn_tensor *t, tn_dtype dtype, int rank) {
    shape_buffer shape = shape_copy(tn_shape(t));
    while (shape.rank < rank)
        shape.values[shape.rank++] = 1;
    return tn_reshape(s, tn_astype(s, t, sparse_product_dtype(dtype)), shape_ints(&shape));
}

static tn_tensor *times_dense(op_call *call, const tn_sparse *a, tn_tensor *x) {
    tn_scope *s = call->scope.s;
    if (!scope_ok(s)) return op_end(call, NULL);
    if (x->shape[0] != a->shape[1])
        tn_fail(s, TN_ERR_SHAPE, "inner sizes differ: %s and %s", SPARSE_LABEL(a), LABEL(x));
    tn_dtype dtype = op_promote(s, call->operands);
    shape_buffer shape = sparse_values_shape(x, a->shape[0]);
    tn_tensor *out = spmm(s, a->grid, factor(s, a->values, dtype, 2), factor(s, x, dtype, 3));
    return op_end(call, tn_reshape(s, tn_astype(s, out, dtype), shape_ints(&shape)));
}

tn_tensor *tn_spmm(tn_scope *s, tn_sparse *a, tn_tensor *x) {
    op_call call;
    if (!op_begin(&call, s, "spmm", MATRIX_AND(a, x))) return NULL;
    sparse_require_scalar_values(s, a);
    op_require_rank(s, x, "x", 1, 2);
    return times_dense(&call, a, x);
}

tn_tensor *tn_bspmm(tn_scope *s, tn_sparse *a, tn_tensor *x) {
    op_call call;
    if (!op_begin(&call, s, "bspmm", MATRIX_AND(a, x))) return NULL;
    if (op_require_rank(s, a->values, "the values", 2, 2) && op_require_rank(s, x, "x", 3, 3) &&
        x->shape[2] != a->values->shape[1])
        tn_fail(s, TN_ERR_SHAPE, "the lanes differ: %s and %s", SPARSE_LABEL(a), LABEL(x));
    return times_dense(&call, a, x);
}

/* The result has vector values if `a` has, or if the factors have lanes. */
static tn_sparse *sampled(op_call *call, const tn_sparse *a, tn_tensor *left, tn_tensor *right) {
    tn_scope *s = call->scope.s;
    if (!op_require_rank(s, right, "right", left->rank, left->rank)) return op_end(call, NULL);
    tn_dtype dtype = op_promote(s, call->operands);
    tn_tensor *by_row = factor(s, left, dtype, 3), *by_column = factor(s, right, dtype, 3);
    if (right->rank > 1) by_column = tn_permute_dims(s, by_column, TN_AXES(1, 0, 2));
    if (!scope_ok(s)) return op_end(call, NULL);
    int64_t lanes = left->rank == 3 && a->values->rank == 2 ? a->values->shape[1] : by_row->shape[2];
    if (!shape_equal(tn_shape(by_row), TN_SHAPE(a->shape[0], by_row->shape[1], lanes)) ||
        !shape_equal(tn_shape(by_column), TN_SHAPE(a->shape[1], by_row->shape[1], lanes)))
        tn_fail(s, TN_ERR_SHAPE, "%s times %s does not give %s", LABEL(left), LABEL(right), SPARSE_LABEL(a));
    tn_tensor *values = tn_multiply(s, factor(s, a->values, dtype, 2), sddmm(s, a->grid, by_row, by_column));
    if (left->rank < 3) values = tn_reshape(s, values, tn_shape(a->values));
    return op_end(call, sparse_new(s, a->grid, tn_astype(s, values, dtype)));
}

tn_sparse *tn_sddmm(tn_scope *s, tn_sparse *a, tn_tensor *left, tn_tensor *right) {
    op_call call;
    if (!op_begin(&call, s, "sddmm", MATRIX_AND(a, left, right))) return NULL;
    op_require_rank(s, left, "left", 1, 2);
    return sampled(&call, a, left, right);
}

tn_sparse *tn_bsddmm(tn_scope *s, tn_sparse *a, tn_tensor *left, tn_tensor *right) {
    op_call call;
    if (!op_begin(&call, s, "bsddmm", MATRIX_AND(a, left, right))) return NULL;
    op_require_rank(s, left, "left", 3, 3);
    return sampled(&call, a, left, right);
}
