/* Sparse times dense, and dense times dense at sparse positions. Each is the other's gradient. */
#include "ops/fusion.h"
#include "sparse/matrix.h"

#include <tenon/elementwise.h>
#include <tenon/view.h>

/* Long rows are multiplied in pieces, which a fold then adds up in f64. */
static void spmm_in_pieces(tn_scope *s, tn_tensor *out, pattern_view g, const tn_tensor *values,
                           const tn_tensor *x) {
    csr_view a = pattern_csr(s, g);
    const tn_tensor *pieces = pattern_array(s, g, ARRAY_PIECES),
                    *by_row = pattern_array(s, g, ARRAY_LINE_PIECES);
    csr_view rows = {
        .rows = a.rows, .count = tn_count(pieces) - 1, .wide = a.wide, .pointers = index_data(by_row)};
    a.rows = rows.count;
    a.pointers = index_data(pieces);
    tn_tensor *sums = op_allocate(s, x->dtype, TN_SHAPE(a.rows, x->shape[1], x->shape[2]));
    if (sums) backend_sparse(s)->spmm(s, sums, &a, values, x);
    if (scope_ok(s)) backend_sparse(s)->fold(s, out, &rows, sums, REDUCE_SUM);
}

/* These three are the back end's entries of their names, for contiguous operands of one dtype. */

static tn_tensor *spmm(tn_scope *s, pattern_view g, const tn_tensor *values, const tn_tensor *x) {
    const struct sparse_entries *entries = backend_sparse(s);
    if (!entries) return NULL;
    tn_tensor *out = op_allocate(s, x->dtype, TN_SHAPE(pattern_size(g, 0), x->shape[1], x->shape[2]));
    if (!tn_count(out)) return out;
    if (entries->scatter_spmv && out->count == out->shape[0] && !pattern_is_grouped(s, g)) {
        coo_view a = pattern_coo(s, g);
        const tn_tensor *spans = pattern_array(s, g, ARRAY_SPANS);
        if (spans) entries->scatter_spmv(s, out, &a, spans, values, x);
        return out;
    }
    csr_view a = pattern_rows(s, g);
    if (entries->needs_short_rows && dtype_is_float(x->dtype) && pattern_has_long_lines(s, g))
        spmm_in_pieces(s, out, g, values, x);
    else if (scope_ok(s))
        entries->spmm(s, out, &a, values, x);
    return out;
}

static tn_tensor *sddmm(tn_scope *s, pattern_view g, const tn_tensor *left, const tn_tensor *right) {
    if (!scope_ok(s)) return NULL;
    tn_tensor *out = op_allocate(s, left->dtype, TN_SHAPE(g.pattern->count, left->shape[2]));
    coo_view a = pattern_coo(s, g);
    const struct sparse_entries *entries = backend_sparse(s);
    if (entries && out->count) entries->sddmm(s, out, &a, left, right);
    return out;
}

static tn_tensor *weigh(tn_scope *s, pattern_view g, weighted_dots of) {
    tn_tensor *out = op_allocate(s, tn_dtype_of(of.weights), tn_shape(of.weights));
    coo_view a = pattern_coo(s, g);
    const struct sparse_entries *entries = backend_sparse(s);
    if (entries && out->count) entries->weigh(s, out, &a, &of);
    return out;
}

static grad_backward spmm_backward, dots_backward;

/* The gradient at each factor reads only the other. */
static tn_tensor *recorded_product(tn_scope *s, pattern_view g, tn_tensor *out, tn_tensor *a, tn_tensor *b,
                                   grad_backward *backward) {
    if (!scope_ok(s)) return NULL;
    uint64_t reads = (a->node ? READS_INPUT(1) : 0) | (b->node ? READS_INPUT(0) : 0);
    return record_result(s, out, (tn_tensor *[]){a, b}, 2,
                         &(grad_rule){backward, reads, &g, sizeof g, g.pattern});
}

static tn_tensor *recorded_spmm(tn_scope *s, pattern_view g, tn_tensor *values, tn_tensor *x) {
    return recorded_product(s, g, spmm(s, g, values, x), values, x, spmm_backward);
}

static tn_tensor *recorded_dots(tn_scope *s, pattern_view g, tn_tensor *left, tn_tensor *right) {
    return recorded_product(s, g, sddmm(s, g, left, right), left, right, dots_backward);
}

static void spmm_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    pattern_view g = *(const pattern_view *)node->settings;
    dy = tn_contiguous(s, dy);
    if (grad_wanted(node, 0)) grads[0] = recorded_dots(s, g, dy, node->inputs[1]);
    if (grad_wanted(node, 1)) grads[1] = recorded_spmm(s, pattern_along(g, 1), node->inputs[0], dy);
}

static void dots_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    pattern_view g = *(const pattern_view *)node->settings;
    dy = tn_contiguous(s, dy);
    if (grad_wanted(node, 0)) grads[0] = recorded_spmm(s, g, dy, node->inputs[1]);
    if (grad_wanted(node, 1)) grads[1] = recorded_spmm(s, pattern_along(g, 1), dy, node->inputs[0]);
}

/* u * v, but 0 where that is out of range, summed over the channels that `like` lacks. */
static tn_tensor *products_in_range(tn_scope *s, tn_tensor *u, tn_tensor *v, const tn_tensor *like) {
    fusion f;
    fusion_begin(&f, s);
    term product = term_binary(&f, OP_multiply, term_of(&f, u), term_of(&f, v));
    term tiny =
        term_binary(&f, OP_less, term_unary(&f, OP_abs, product), term_float(least_normal(like->dtype)));
    term out_of_range = term_binary(&f, OP_logical_or, tiny, term_unary(&f, OP_isinf, product));
    return tn_contiguous(s, fusion_sum_to(&f, term_where(&f, out_of_range, term_int(0), product), like));
}

/* The spmm whose values are u * v, of which `in_range` has most. */
static tn_tensor *spmm_of_products(tn_scope *s, pattern_view g, const tn_tensor *in_range, const tn_tensor *u,
                                   const tn_tensor *v, const tn_tensor *x) {
    tn_tensor *out = spmm(s, g, in_range, x);
    csr_view a = tn_count(out) ? pattern_rows(s, g) : (csr_view){0};
    if (scope_ok(s) && out->count) backend_sparse(s)->add_out_of_range(s, out, &a, u, v, x);
    return out;
}

enum { WEIGHTS, LEFT, RIGHT, DOTS };

static void sddmm_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    pattern_view g = *(const pattern_view *)node->settings;
    tn_tensor *const *in = node->inputs;
    dy = tn_contiguous(s, dy);
    if (grad_wanted(node, WEIGHTS))
        grads[WEIGHTS] = weigh(s, g, (weighted_dots){dy, in[DOTS], in[LEFT], in[RIGHT]});
    if (!grad_wanted(node, LEFT) && !grad_wanted(node, RIGHT)) return;
    const tn_tensor *in_range = products_in_range(s, dy, in[WEIGHTS], in[DOTS]);
    if (grad_wanted(node, LEFT)) grads[LEFT] = spmm_of_products(s, g, in_range, dy, in[WEIGHTS], in[RIGHT]);
    if (grad_wanted(node, RIGHT))
        grads[RIGHT] = spmm_of_products(s, pattern_along(g, 1), in_range, dy, in[WEIGHTS], in[LEFT]);
}

static tn_tensor *sddmm_composite(tn_scope *s, const grad_node *node, tn_tensor *const *inputs) {
    pattern_view g = *(const pattern_view *)node->settings;
    return tn_multiply(s, inputs[WEIGHTS], recorded_dots(s, g, inputs[LEFT], inputs[RIGHT]));
}

/* Three floats meet in each term here, and any two of them may leave the range when the whole does not. */
static tn_tensor *recorded_sddmm(tn_scope *s, pattern_view g, tn_tensor *weights, tn_tensor *left,
                                 tn_tensor *right) {
    tn_tensor *dots = sddmm(s, g, left, right);
    if (!scope_ok(s) || !dtype_is_float(dots->dtype)) return tn_multiply(s, weights, dots);
    if (weights->shape[1] == 1) weights = tn_contiguous(s, tn_broadcast_to(s, weights, tn_shape(dots)));
    tn_tensor *out = weigh(s, g, (weighted_dots){weights, dots, left, right});
    if (!out) return NULL;
    uint64_t reads = (weights->node ? READS_INPUT(DOTS) | READS_INPUT(LEFT) | READS_INPUT(RIGHT) : 0) |
                     (left->node ? READS_INPUT(WEIGHTS) | READS_INPUT(RIGHT) : 0) |
                     (right->node ? READS_INPUT(WEIGHTS) | READS_INPUT(LEFT) : 0);
    return record_composite(s, out, (tn_tensor *[]){weights, left, right, dots}, 4,
                            &(grad_rule){sddmm_backward, reads, &g, sizeof g, g.pattern}, sddmm_composite);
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
    tn_tensor *values = tn_contiguous(s, factor(s, a->values, dtype, 2));
    tn_tensor *out = recorded_spmm(s, a->view, values, tn_contiguous(s, factor(s, x, dtype, 3)));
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
        tn_fail(s, TN_ERR_SHAPE, "the channels differ: %s and %s", SPARSE_LABEL(a), LABEL(x));
    return times_dense(&call, a, x);
}

/* The result has vector values if `a` has, or if the factors have channels. */
static tn_sparse *sampled(op_call *call, const tn_sparse *a, tn_tensor *left, tn_tensor *right) {
    tn_scope *s = call->scope.s;
    if (!op_require_rank(s, right, "right", left->rank, left->rank)) return op_end(call, NULL);
    tn_dtype dtype = op_promote(s, call->operands);
    tn_tensor *by_row = factor(s, left, dtype, 3), *by_column = factor(s, right, dtype, 3);
    if (right->rank > 1) by_column = tn_permute_dims(s, by_column, TN_AXES(1, 0, 2));
    if (!scope_ok(s)) return op_end(call, NULL);
    int64_t channels = left->rank == 3 && a->values->rank == 2 ? a->values->shape[1] : by_row->shape[2];
    if (!shape_equal(tn_shape(by_row), TN_SHAPE(a->shape[0], by_row->shape[1], channels)) ||
        !shape_equal(tn_shape(by_column), TN_SHAPE(a->shape[1], by_row->shape[1], channels)))
        tn_fail(s, TN_ERR_SHAPE, "%s times %s does not give %s", LABEL(left), LABEL(right), SPARSE_LABEL(a));
    tn_tensor *values = recorded_sddmm(s, a->view, tn_contiguous(s, factor(s, a->values, dtype, 2)),
                                       tn_contiguous(s, by_row), tn_contiguous(s, by_column));
    if (left->rank < 3) values = tn_reshape(s, values, tn_shape(a->values));
    return op_end(call, sparse_new(s, a->view, tn_astype(s, values, dtype)));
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
