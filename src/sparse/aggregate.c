/* Aggregating each row's neighbours, and pooling the nodes of each graph of a batch. */
#include "sparse/matrix.h"

#include <tenon/axis.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/reduce.h>
#include <tenon/view.h>

/*
 * Which terms have won is never stored, which would take entries times features. It is told again from what
 * the extremes were made of. Those come first among a record's inputs, and the factors of a sum follow.
 */
typedef struct {
    pattern_view view;
    term_role role;
} winners;

static grad_backward winners_backward;

static tn_tensor *sum_winners(tn_scope *s, winners of, tn_tensor *const given[TERM_ROLES],
                              tn_tensor *const factors[TERM_ROLES]) {
    winning_terms terms = {.role = of.role};
    tn_tensor *inputs[2 * TERM_ROLES], *out = op_allocate(s, given[of.role]->dtype, tn_shape(given[of.role]));
    for (term_role role = 0; role < TERM_ROLES; role++) {
        terms.given[role] = inputs[role] = tn_detach(s, given[role]);
        terms.factors[role] = inputs[TERM_ROLES + role] = role == of.role ? out : factors[role];
    }
    csr_view a = pattern_rows(s, pattern_along(of.view, of.role == ROLE_X));
    if (scope_ok(s) && out->count) backend_sparse(s)->sum_winners(s, out, &a, &terms);
    if (!scope_ok(s) || !factors[(of.role + 1) % TERM_ROLES]) return out;
    grad_rule rule = {winners_backward, READS_ALL_INPUTS & ~READS_INPUT(TERM_ROLES + of.role), &of, sizeof of,
                      of.view.pattern};
    return record_result(s, out, inputs, COUNT_OF(inputs), &rule);
}

/* The three roles are alike in this: the gradient at each factor is the sum over the other two. */
static void winners_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const winners *of = node->settings;
    tn_tensor *const *in = node->inputs + TERM_ROLES, *factors[] = {in[0], in[1], in[2]};
    factors[of->role] = tn_contiguous(s, dy);
    for (term_role role = 0; role < TERM_ROLES; role++)
        if (grad_wanted(node, TERM_ROLES + role))
            grads[TERM_ROLES + role] = sum_winners(s, (winners){of->view, role}, node->inputs, factors);
}

/* Tied extremes share the gradient. */
static void extremes_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    pattern_view g = *(const pattern_view *)node->settings;
    tn_tensor *given[] = {node->inputs[ROLE_VALUES], node->inputs[ROLE_X], node->result};
    tn_tensor *ties = sum_winners(s, (winners){g, ROLE_RESULT}, given, (tn_tensor *[TERM_ROLES]){NULL});
    tn_tensor *factors[] = {given[ROLE_VALUES], given[ROLE_X],
                            tn_divide(s, dy, tn_maximum(s, ties, tn_int(s, 1)))};
    for (term_role role = ROLE_VALUES; role <= ROLE_X; role++)
        if (grad_wanted(node, role)) grads[role] = sum_winners(s, (winners){g, role}, given, factors);
}

/* The operands are on the scope's present device, and `x` is a matrix. */
static tn_tensor *extremes_here(tn_scope *s, pattern_view g, tn_tensor *values, tn_tensor *x, tn_dtype dtype,
                                reduction kind) {
    tn_tensor *inputs[] = {op_contiguous(s, values, dtype), op_contiguous(s, x, dtype)};
    csr_view a = pattern_rows(s, g);
    if (!scope_ok(s)) return NULL;
    tn_tensor *out = op_allocate(s, dtype, TN_SHAPE(a.rows, x->shape[1]));
    if (tn_count(out)) backend_sparse(s)->extremes(s, out, &a, inputs[ROLE_VALUES], inputs[ROLE_X], kind);
    grad_rule rule = {extremes_backward, READS_ALL_INPUTS | READS_RESULT, &g, sizeof g, g.pattern};
    return record_result(s, out, inputs, COUNT_OF(inputs), &rule);
}

/* The host stands in for a device that has no kernel. */
static tn_tensor *extremes(tn_scope *s, const tn_sparse *a, tn_tensor *x, tn_dtype dtype, reduction kind) {
    const struct sparse_entries *entries = backend_sparse(s);
    tn_device home = s->device, device = entries && entries->extremes ? home : TN_CPU;
    tn_tensor *values = tn_to_device(s, a->values, device);
    x = tn_to_device(s, x, device);
    s->device = device;
    tn_tensor *out = extremes_here(s, a->view, values, x, dtype_working(dtype_summed(dtype)), kind);
    s->device = home;
    return tn_astype(s, tn_to_device(s, out, home), dtype);
}

/* The sums are neither wrapped nor rounded to 16 bits before they are divided. */
static tn_tensor *means(tn_scope *s, tn_sparse *a, tn_tensor *x, tn_dtype dtype) {
    tn_dtype working = dtype_is_float(dtype) ? dtype_working(dtype) : TN_F64;
    tn_tensor *sums = tn_spmm(s, a, tn_astype(s, x, working));
    tn_tensor *counts = tn_astype(s, group_sizes(s, by_line(a->view), 2), working);
    return tn_astype(s, tn_divide(s, sums, counts), dtype_real(dtype));
}

static tn_tensor *aggregated(tn_scope *s, tn_sparse *a, tn_tensor *x, tn_aggregation how) {
    if ((unsigned)how > TN_AGGREGATE_MIN) tn_fail(s, TN_ERR_ARGUMENT, "there is no aggregation %d", (int)how);
    if (!scope_ok(s)) return NULL;
    tn_dtype dtype = op_promote(s, OPERANDS(a->values, x));
    shape_buffer shape = sparse_values_shape(x, a->shape[0]);
    x = tn_reshape(s, x,
                   TN_SHAPE(x->shape[0], tn_shape_count(s, (tn_ints){x->shape + 1, (size_t)x->rank - 1})));
    tn_tensor *out = how == TN_AGGREGATE_SUM ? tn_spmm(s, a, x)
                     : how == TN_AGGREGATE_MEAN
                         ? means(s, a, x, dtype)
                         : extremes(s, a, x, dtype, how == TN_AGGREGATE_MAX ? REDUCE_MAX : REDUCE_MIN);
    return tn_reshape(s, out, shape_ints(&shape));
}

tn_tensor *tn_sparse_aggregate(tn_scope *s, tn_sparse *a, tn_tensor *x, tn_aggregation how) {
    op_call call;
    if (!op_begin(&call, s, "sparse_aggregate", MATRIX_AND(a, x))) return NULL;
    if (sparse_require_scalar_values(s, a) && op_require_rank(s, x, "x", 1, TN_MAX_RANK) &&
        x->shape[0] != a->shape[1])
        tn_fail(s, TN_ERR_SHAPE, "x needs a row for each column of %s, got %s", SPARSE_LABEL(a), LABEL(x));
    return op_end(&call, aggregated(s, a, x, how));
}

/* A row for each graph, with an entry for each of its nodes. */
static pattern_view membership(tn_scope *s, tn_tensor *sizes, const tn_tensor *x) {
    int64_t nodes = x->shape[0], past = -1;
    tn_device home = s->device;
    sizes = sparse_checked_indices(s, sizes, "sizes", &past);
    /* In f64, which cannot wrap round to the right total. */
    double total = tn_item_float(s, tn_sum(s, tn_astype(s, sizes, TN_F64), TN_ALL_AXES, TN_DROP_AXES));
    if (total != (double)nodes)
        tn_fail(s, TN_ERR_SHAPE, "the sizes come to %.0f nodes, but x is %s", total, LABEL(x));
    s->device = TN_CPU;
    pattern_view g =
        pattern_from_pointers(s, TN_SHAPE(tn_count(sizes), nodes), tn_cumulative_sum(s, sizes, 0, true),
                              tn_arange(s, TN_I64, 0, nodes, 1), FACTS_COALESCED);
    s->device = home;
    return g;
}

tn_tensor *tn_sparse_pool(tn_scope *s, tn_tensor *x, tn_tensor *sizes, tn_aggregation how) {
    op_call call;
    if (!op_begin(&call, s, "sparse_pool", OPERANDS(x))) return NULL;
    if (!op_require_rank(s, x, "x", 1, TN_MAX_RANK)) return op_end(&call, NULL);
    pattern_view g = membership(s, sizes, x);
    tn_tensor *ones =
        tn_ones(s, how == TN_AGGREGATE_SUM ? dtype_summed(x->dtype) : x->dtype, TN_SHAPE(x->shape[0]));
    return op_end(&call, aggregated(s, sparse_new(s, g, ones), x, how));
}
