/* Diagonals and traces. */
#include "ops/diagonal.h"
#include "linalg/matrices.h"

static tn_tensor *view_diagonal(tn_scope *s, const tn_tensor *x, int64_t offset) {
    if (!scope_ok(s)) return NULL;
    diagonal_run run = diagonal_run_of(matrices_rows(x), matrices_columns(x), offset);
    shape_buffer strides = shape_copy(tn_strides(x));
    int64_t down = x->strides[x->rank - 2], along = x->strides[x->rank - 1];
    strides.values[x->rank - 2] = run.length > 1 ? down + along : 1;
    return tensor_view(s, x, BATCH_OF(matrices_batch(x), run.length), strides.values,
                       run.length && x->count ? run.row * down + run.column * along : 0);
}

static tn_tensor *diagonal_view(tn_scope *s, const grad_node *node, tn_tensor *x) {
    return view_diagonal(s, x, *(const int64_t *)node->settings);
}

tn_tensor *tn_diagonal(tn_scope *s, tn_tensor *x, int64_t offset) {
    op_call call;
    if (!op_begin_any(&call, s, "diagonal", OPERANDS(x))) return NULL;
    matrices_require(s, x, "x");
    grad_rule rule = {.settings = &offset, .settings_size = sizeof offset};
    return op_end(&call, record_view(s, view_diagonal(s, x, offset), x, &rule, diagonal_view));
}

tn_tensor *tn_trace(tn_scope *s, tn_tensor *x, int64_t offset) {
    op_call call;
    if (!op_begin_complex(&call, s, "trace", OPERANDS(x))) return NULL;
    return op_end(&call, tn_sum(s, tn_diagonal(s, x, offset), TN_AXES(-1), TN_DROP_AXES));
}
