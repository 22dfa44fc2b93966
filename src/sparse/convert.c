/* The same matrix in another form: dense, compressed, coalesced, or without some entries. */
#include "ops/fusion.h"
#include "sparse/matrix.h"

#include <tenon/elementwise.h>
#include <tenon/index.h>
#include <tenon/view.h>

/* Where `x` is not zero in some channel: a vector of places for each of its first `rank` axes. */
static tn_list *nonzero_places(tn_scope *s, tn_tensor *x, int rank) {
    return tn_nonzero(s, x->rank > rank ? tn_any(s, x, TN_AXES(rank), TN_DROP_AXES) : x);
}

/* Places in a dense matrix whose size has been checked. */
static tn_tensor *flattened(tn_scope *s, tn_tensor *rows, tn_tensor *columns, int64_t width) {
    return tn_add(s, tn_multiply(s, tn_astype(s, rows, TN_I64), tn_int(s, width)), columns);
}

tn_sparse *tn_sparse_from_dense(tn_scope *s, tn_tensor *x) {
    op_call call;
    if (!op_begin(&call, s, "sparse_from_dense", OPERANDS(x))) return NULL;
    if (!op_require_rank(s, x, "x", 2, 3)) return op_end(&call, NULL);
    tn_list *places = nonzero_places(s, x, 2);
    tn_tensor *rows = tn_list_at(s, places, 0), *columns = tn_list_at(s, places, 1);
    int64_t flat_shape[] = {x->shape[0] * x->shape[1], x->shape[x->rank - 1]};
    tn_tensor *flat = tn_reshape(s, x, (tn_ints){flat_shape, (size_t)x->rank - 1});
    tn_tensor *values = tn_take(s, flat, flattened(s, rows, columns, x->shape[1]), 0);
    pattern_view g = pattern_new(s, (tn_ints){x->shape, 2}, tn_to_device(s, rows, TN_CPU),
                                 tn_to_device(s, columns, TN_CPU), FACTS_COALESCED);
    return op_end(&call, sparse_new(s, g, values));
}

tn_tensor *tn_sparse_to_dense(tn_scope *s, tn_sparse *a) {
    op_call call;
    if (!op_begin(&call, s, "sparse_to_dense", MATRIX(a))) return NULL;
    shape_buffer shape = sparse_dense_shape(a);
    tn_dtype dtype = a->values->dtype, summed = dtype == TN_BOOL ? TN_U8 : dtype;
    a = shape_check(s, shape_ints(&shape), dtype_size(dtype)) < 0 ? NULL : sparse_coalesced(s, a, dtype);
    if (!a) return op_end(&call, NULL);
    shape_buffer flat_shape = sparse_values_shape(a->values, a->shape[0] * a->shape[1]);
    tn_tensor *zeros = tn_broadcast_to(s, tn_zeros(s, summed, TN_SCALAR), shape_ints(&flat_shape));
    tn_tensor *places =
        flattened(s, tn_sparse_row_indices(s, a), tn_sparse_column_indices(s, a), a->shape[1]);
    tn_tensor *flat = tn_scatter_add(s, zeros, places, tn_astype(s, a->values, summed), 0);
    return op_end(&call, tn_reshape(s, tn_astype(s, flat, dtype), shape_ints(&shape)));
}

static tn_list *to_compressed(tn_scope *s, const char *name, tn_sparse *a, int axis) {
    op_call call;
    if (!op_begin(&call, s, name, MATRIX(a))) return NULL;
    pattern_view g = pattern_along(a->view, axis);
    return op_end(&call, TN_LIST(s, {"pointers", pattern_array(s, g, ARRAY_POINTERS)},
                                 {"indices", pattern_array(s, g, ARRAY_SORTED_ACROSS)},
                                 {"values", sparse_pick(s, a->values, pattern_array(s, g, ARRAY_ORDER))}));
}

tn_list *tn_sparse_to_csr(tn_scope *s, tn_sparse *a) {
    return to_compressed(s, "sparse_to_csr", a, 0);
}

tn_list *tn_sparse_to_csc(tn_scope *s, tn_sparse *a) {
    return to_compressed(s, "sparse_to_csc", a, 1);
}

static tn_tensor *coalesced_values(tn_scope *s, pattern_view g, tn_tensor *values) {
    tn_tensor *carried = sparse_values_are_plain(s, values) ? pattern_coalesce_carrying(s, g, values) : NULL;
    if (carried || !scope_ok(s)) return carried;
    if (!pattern_has_duplicates(s, g)) return sparse_pick(s, values, pattern_array(s, g, ARRAY_ORDER));
    return tn_astype(s, group_fold(s, by_position(g), values, REDUCE_SUM), values->dtype);
}

tn_sparse *sparse_coalesced(tn_scope *s, const tn_sparse *a, tn_dtype dtype) {
    tn_tensor *values = coalesced_values(s, a->view, tn_astype(s, a->values, dtype));
    return sparse_new(s, pattern_coalesced(s, a->view), values);
}

tn_sparse *tn_sparse_coalesce(tn_scope *s, tn_sparse *a) {
    op_call call;
    if (!op_begin(&call, s, "sparse_coalesce", MATRIX(a))) return NULL;
    return op_end(&call, sparse_coalesced(s, a, a->values->dtype));
}

/* The entries at the places `kept`, in that order. */
static tn_sparse *keeping(tn_scope *s, const tn_sparse *a, tn_tensor *kept) {
    tn_tensor *rows = sparse_pick(s, pattern_host_array(s, a->view, ARRAY_LINES), kept);
    tn_tensor *columns = sparse_pick(s, pattern_host_array(s, pattern_along(a->view, 1), ARRAY_LINES), kept);
    pattern_view g = pattern_new(s, tn_sparse_shape(a), rows, columns, 0);
    return sparse_new(s, g, sparse_pick(s, a->values, kept));
}

tn_sparse *tn_sparse_drop_zeros(tn_scope *s, tn_sparse *a) {
    op_call call;
    if (!op_begin(&call, s, "sparse_drop_zeros", MATRIX(a))) return NULL;
    tn_tensor *kept = tn_list_at(s, nonzero_places(s, a->values, 1), 0);
    return op_end(&call, tn_count(kept) == tn_sparse_count(a) ? a : keeping(s, a, kept));
}

static tn_sparse *triangle(tn_scope *s, const char *name, operation within, tn_sparse *a, int64_t diagonal) {
    op_call call;
    if (!op_begin(&call, s, name, MATRIX(a))) return NULL;
    tn_tensor *rows = pattern_host_array(s, a->view, ARRAY_LINES),
              *columns = pattern_host_array(s, pattern_along(a->view, 1), ARRAY_LINES);
    s->device = TN_CPU;
    fusion f;
    fusion_begin(&f, s);
    term offset = term_binary(&f, OP_subtract, term_of(&f, columns), term_of(&f, rows));
    term edge = term_int(smaller(larger(diagonal, -a->shape[0]), a->shape[1]));
    tn_tensor *inside = fusion_map(&f, term_binary(&f, within, offset, edge));
    return op_end(&call, keeping(s, a, tn_list_at(s, tn_nonzero(s, inside), 0)));
}

tn_sparse *tn_sparse_tril(tn_scope *s, tn_sparse *a, int64_t diagonal) {
    return triangle(s, "sparse_tril", OP_less_equal, a, diagonal);
}

tn_sparse *tn_sparse_triu(tn_scope *s, tn_sparse *a, int64_t diagonal) {
    return triangle(s, "sparse_triu", OP_greater_equal, a, diagonal);
}
