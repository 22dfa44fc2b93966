/* Softmax over the stored entries of each row or column. */
#include "ops/fusion.h"
#include "sparse/matrix.h"

#include <tenon/elementwise.h>
#include <tenon/grad.h>

/* y * dy - y * sum(y * dy). With y taken out as a factor, the difference could overflow. */
static void softmax_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    tn_tensor *y = node->result, *weighted = tn_multiply(s, dy, y);
    tn_tensor *expected = group_fold_each(s, node->settings, weighted, REDUCE_SUM);
    fusion f;
    fusion_begin(&f, s);
    term share = term_binary(&f, OP_multiply, term_of(&f, y), term_of(&f, expected));
    grads[0] = fusion_map(&f, term_binary(&f, OP_subtract, term_of(&f, weighted), share));
}

static tn_tensor *softmax(tn_scope *s, grouping lines, tn_tensor *x) {
    tn_tensor *plain = tn_detach(s, x), *largest = group_fold_each(s, &lines, plain, REDUCE_MAX);
    fusion f;
    fusion_begin(&f, s);
    term gap = term_binary(&f, OP_subtract, term_of(&f, plain), term_of(&f, largest));
    tn_tensor *weights = fusion_map(&f, term_unary(&f, OP_exp, gap));
    tn_tensor *y = tn_divide(s, weights, group_fold_each(s, &lines, weights, REDUCE_SUM));
    grad_rule rule = {softmax_backward, READS_RESULT, &lines, sizeof lines, lines.view.pattern};
    return record_result(s, y, &x, 1, &rule);
}

tn_sparse *tn_sparse_softmax(tn_scope *s, tn_sparse *a, int axis) {
    op_call call;
    if (!op_begin(&call, s, "sparse_softmax", MATRIX(a))) return NULL;
    pattern_view g = pattern_along(a->view, axis_resolve(s, axis, 2) == 0);
    if (pattern_is_mostly_empty(g)) g = pattern_compacted(s, g, NULL, NULL);
    tn_dtype dtype = dtype_real(a->values->dtype);
    tn_tensor *y = softmax(s, by_line(g), tn_astype(s, a->values, dtype_working(dtype)));
    return op_end(&call, sparse_new(s, a->view, tn_astype(s, y, dtype)));
}
