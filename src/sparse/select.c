/* Selecting rows or columns with a sample of each one's entries. */
#include "sparse/matrix.h"

#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/sort.h>
#include <tenon/view.h>

static line_spans spans_of(tn_scope *s, pattern_view g, tn_tensor *indices) {
    int64_t size = pattern_size(g, 0);
    indices = sparse_checked_indices(s, indices, "indices", &size);
    if (pattern_is_mostly_empty(g)) {
        tn_tensor *lines = pattern_host_array(s, g, ARRAY_SORTED_LINES);
        indices = tn_astype(s, indices, index_dtype(g.pattern->wide));
        return (line_spans){tn_searchsorted(s, lines, indices, TN_LEFT),
                            tn_searchsorted(s, lines, indices, TN_RIGHT)};
    }
    tn_tensor *pointers = pattern_host_array(s, g, ARRAY_POINTERS);
    return (line_spans){sparse_pick(s, pointers, indices),
                        sparse_pick(s, tn_slice(s, pointers, 0, 1, TN_END, 1), indices)};
}

/* The axis has been resolved. */
static tn_sparse *lines_at(tn_scope *s, const tn_sparse *a, tn_tensor *indices, int axis, sampling *how,
                           tn_generator *generator) {
    if (!scope_ok(s)) return NULL;
    s->device = TN_CPU;
    pattern_view from = pattern_along(a->view, axis);
    line_spans spans = spans_of(s, from, indices);
    tn_tensor *order = pattern_host_array(s, from, ARRAY_ORDER);
    how->order = order;
    tn_tensor *pointers = host_patterns()->pick_pointers(s, spans, how);
    if (!pointers) return NULL;
    int64_t lines = pointers->count - 1;
    how->seed = sparse_draw_seed(s, generator);
    tn_tensor *picks = host_patterns()->pick(s, spans, pointers, how);

    tn_tensor *across = sparse_pick(s, pattern_host_array(s, from, ARRAY_SORTED_ACROSS), picks);
    pattern_view g = pattern_from_pointers(s, TN_SHAPE(lines, pattern_size(from, 1)), pointers, across, 0);
    tn_tensor *values = sparse_pick(s, a->values, order ? sparse_pick(s, order, picks) : picks);
    return sparse_new(s, pattern_along(g, axis), values);
}

tn_sparse *tn_sparse_sample(tn_scope *s, tn_generator *generator, tn_sparse *a, tn_tensor *indices, int axis,
                            int64_t fanout, const tn_sparse_sample_options *options) {
    op_call call;
    if (!op_begin(&call, s, "sparse_sample", MATRIX(a))) return NULL;
    tn_sparse_sample_options o = {0};
    scope_read_options(s, &o, offsetof(tn_sparse_sample_options, reserved), options);
    if (fanout < 0) tn_fail(s, TN_ERR_ARGUMENT, "the fanout is negative: %" PRId64, fanout);
    if (o.weighted && s->device != TN_CPU) backend_lacks_kernel(s);
    scope_require(s, generator, "generator");
    sampling how = {.fanout = fanout, .replace = o.replace};
    if (o.weighted && sparse_require_scalar_values(s, a))
        how.weights = tn_astype(s, tn_detach(s, a->values), a->values->dtype == TN_F32 ? TN_F32 : TN_F64);
    return op_end(&call, lines_at(s, a, indices, axis_resolve(s, axis, 2), &how, generator));
}
