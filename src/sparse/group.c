/* Folding groups of entries, and its adjoint: spreading a value over each group. */
#include "ops/reduce.h"
#include "sparse/matrix.h"

#include <tenon/arrange.h>
#include <tenon/axis.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/index.h>
#include <tenon/view.h>

static void spread_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    grads[0] = group_fold(s, *(const grouping *)node->settings, dy, REDUCE_SUM);
}

tn_tensor *group_spread(tn_scope *s, grouping groups, tn_tensor *x) {
    tn_tensor *out = sparse_pick(s, tn_detach(s, x), pattern_array(s, groups.view, groups.members));
    grad_rule rule = {spread_backward, 0, &groups, sizeof groups, groups.view.pattern};
    return record_result(s, out, &x, 1, &rule);
}

static void sum_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    grads[0] = group_spread(s, *(const grouping *)node->settings, dy);
}

tn_tensor *group_fold_each(tn_scope *s, const void *groups, tn_tensor *values, reduction kind) {
    const grouping *by = groups;
    return group_spread(s, *by, group_fold(s, *by, values, kind));
}

/* In f64, where the product of all may fit when only that of the others fits an f32. */
static void product_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const grouping *groups = node->settings;
    grads[0] = reduce_product_gradient(s, group_fold_each, groups, tn_astype(s, node->inputs[0], TN_F64),
                                       group_spread(s, *groups, dy));
}

/* Running products within each group, each round of which doubles the factors. Unlike dividing, it is right
 * at zeros. */
static tn_tensor *product_composite(tn_scope *s, const grad_node *node, tn_tensor *const *inputs) {
    const grouping *groups = node->settings;
    tn_tensor *order = pattern_array(s, groups->view, ARRAY_ORDER), *one = tn_int(s, 1);
    tn_tensor *x = sparse_pick(s, tn_astype(s, inputs[0], TN_F64), order);
    tn_tensor *members = sparse_pick(s, pattern_array(s, groups->view, groups->members), order);
    tn_tensor *pointers = pattern_array(s, groups->view, groups->pointers),
              *sizes = tn_diff(s, pointers, 0, 1);
    int64_t longest = tn_item_int(s, tn_max(s, sizes, TN_ALL_AXES, TN_DROP_AXES));
    for (int64_t reach = 1; reach < longest; reach *= 2) {
        tn_tensor *alike =
            tn_equal(s, tn_slice(s, members, 0, reach, TN_END, 1), tn_slice(s, members, 0, 0, -reach, 1));
        tn_tensor *earlier = tn_where_rows(s, alike, tn_slice(s, x, 0, 0, -reach, 1), one);
        tn_tensor *later = tn_multiply(s, tn_slice(s, x, 0, reach, TN_END, 1), earlier);
        x = tn_concat(s, TN_TENSORS(tn_slice(s, x, 0, 0, reach, 1), later), 0);
    }
    tn_tensor *lasts = tn_take(s, x, tn_subtract(s, tn_slice(s, pointers, 0, 1, TN_END, 1), one), 0);
    return tn_where_rows(s, tn_greater(s, sizes, tn_int(s, 0)), lasts, tn_int(s, 0));
}

static void extreme_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const grouping *groups = node->settings;
    grads[0] = reduce_extreme_gradient(s, group_fold_each, groups, node->inputs[0],
                                       group_spread(s, *groups, node->result), group_spread(s, *groups, dy));
}

static void fix_overflow(tn_scope *s, tn_tensor *out, const csr_view *a, tn_tensor *values) {
    tn_tensor *shrunk = tn_multiply(s, tn_detach(s, values), tn_float(s, REDUCE_SHRINK));
    tn_tensor *sums = op_allocate(s, TN_F64, tn_shape(out));
    if (!sums) return;
    backend_sparse(s)->fold(s, sums, a, shrunk, REDUCE_SUM);
    reduce_fix_overflow(s, out, sums, 1);
}

tn_tensor *group_fold(tn_scope *s, grouping groups, tn_tensor *values, reduction kind) {
    static const grad_rule rules[REDUCTION_COUNT] = {
        [REDUCE_SUM] = {.backward = sum_backward},
        [REDUCE_PRODUCT] = {.backward = product_backward, .reads = READS_INPUT(0)},
        [REDUCE_MIN] = {.backward = extreme_backward, .reads = READS_INPUT(0) | READS_RESULT},
        [REDUCE_MAX] = {.backward = extreme_backward, .reads = READS_INPUT(0) | READS_RESULT},
    };
    const tn_tensor *pointers = pattern_array(s, groups.view, groups.pointers);
    if (!pointers) return NULL;
    const pattern *p = groups.view.pattern;
    csr_view a = {
        .rows = pointers->count - 1, .count = p->count, .wide = p->wide, .pointers = pointers->data};
    if (groups.pointers != ARRAY_POINTERS || !pattern_is_grouped(s, groups.view))
        a.order = index_data(pattern_array(s, groups.view, ARRAY_ORDER));

    tn_dtype dtype = dtype_working(dtype_summed(values->dtype));
    shape_buffer shape = sparse_values_shape(values, a.rows);
    values = op_contiguous(s, values, dtype);
    tn_tensor *out = op_allocate(s, dtype, shape_ints(&shape));
    const struct sparse_entries *entries = backend_sparse(s);
    if (entries && out->count) entries->fold(s, out, &a, values, kind);
    if (scope_ok(s) && kind == REDUCE_SUM && dtype == TN_F64 && reduce_may_have_overflowed(out))
        fix_overflow(s, out, &a, values);
    grad_rule rule = {rules[kind].backward, rules[kind].reads, &groups, sizeof groups, groups.view.pattern};
    return record_composite(s, out, &values, 1, &rule, kind == REDUCE_PRODUCT ? product_composite : NULL);
}

tn_tensor *group_sizes(tn_scope *s, grouping groups, int rank) {
    tn_tensor *pointers = pattern_array(s, groups.view, groups.pointers);
    tn_tensor *sizes = tn_maximum(s, tn_diff(s, pointers, 0, 1), tn_int(s, 1));
    return rank == 2 ? tn_expand_dims(s, sizes, TN_AXES(1)) : sizes;
}
