/* A square matrix as a graph: which nodes its entries connect, and by how short a path. */
#include "sparse/matrix.h"

#include <stddef.h>
#include <tenon/grad.h>
#include <tenon/reduce.h>
#include <tenon/sort.h>
#include <tenon/view.h>

static bool require_square(tn_scope *s, const tn_sparse *a) {
    if (a->shape[0] != a->shape[1])
        tn_fail(s, TN_ERR_SHAPE, "a graph's matrix must be square, got %s", SPARSE_LABEL(a));
    return scope_ok(s);
}

tn_tensor *tn_sparse_connected_components(tn_scope *s, tn_sparse *a) {
    op_call call;
    if (!op_begin(&call, s, "sparse_connected_components", MATRIX(a))) return NULL;
    if (!require_square(s, a)) return op_end(&call, NULL);
    s->device = TN_CPU;
    coo_view edges = pattern_coo(s, a->view);
    tn_tensor *labels = host_patterns()->components(s, &edges, a->shape[0]);
    return op_end(&call, tn_to_device(s, labels, tn_device_of(a->values)));
}

static int64_t line_of_entry(tn_scope *s, pattern_view g, int64_t entry) {
    return tn_item_int(s, tn_select(s, pattern_host_array(s, g, ARRAY_LINES), 0, entry));
}

/* The values as f32 or f64, packed and on the host. */
static tn_tensor *checked_weights(tn_scope *s, const tn_sparse *a) {
    if (!sparse_require_scalar_values(s, a)) return NULL;
    tn_dtype dtype = dtype_is_float(a->values->dtype) ? dtype_working(a->values->dtype) : TN_F64;
    tn_tensor *weights = op_contiguous(s, tn_to_device(s, tn_detach(s, a->values), TN_CPU), dtype);
    double least = tn_count(weights) ? tn_item_float(s, tn_min(s, weights, TN_ALL_AXES, TN_DROP_AXES)) : 0;
    if (scope_ok(s) && !(least >= 0)) {
        int64_t entry = tn_item_int(s, tn_argmin(s, weights, 0, TN_DROP_AXES));
        int64_t from = line_of_entry(s, a->view, entry),
                to = line_of_entry(s, pattern_along(a->view, 1), entry);
        tn_fail(s, TN_ERR_ARGUMENT, "the edge from %" PRId64 " to %" PRId64 " has a weight that is %s", from,
                to, least < 0 ? "negative" : "NaN");
    }
    return weights;
}

tn_tensor *tn_sparse_shortest_paths(tn_scope *s, tn_sparse *a, int64_t source,
                                    const tn_sparse_paths_options *options) {
    op_call call;
    if (!op_begin(&call, s, "sparse_shortest_paths", MATRIX(a))) return NULL;
    tn_sparse_paths_options o = {0};
    scope_read_options(s, &o, offsetof(tn_sparse_paths_options, reserved), options);
    if (require_square(s, a) && (source < 0 || source >= a->shape[0]))
        tn_fail(s, TN_ERR_INDEX, "the source %" PRId64 " is out of range for %" PRId64 " nodes", source,
                a->shape[0]);
    if (!scope_ok(s)) return op_end(&call, NULL);
    s->device = TN_CPU;
    tn_tensor *weights = o.unweighted ? NULL : checked_weights(s, a);
    csr_view rows = pattern_rows(s, a->view);
    if (weights && rows.order) weights = sparse_pick(s, weights, pattern_host_array(s, a->view, ARRAY_ORDER));
    tn_tensor *distances = o.unweighted ? host_patterns()->hops(s, &rows, source)
                                        : host_patterns()->distances(s, &rows, weights, source);
    return op_end(&call, tn_to_device(s, distances, tn_device_of(a->values)));
}
