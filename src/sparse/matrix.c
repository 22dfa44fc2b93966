/* The handle of a sparse matrix: making one, asking about it, and the checks that operations share. */
#include "sparse/matrix.h"

#include "ops/selection.h"

#include <tenon/elementwise.h>
#include <tenon/reduce.h>

static void sparse_destroy(void *object) {
    tn_sparse *a = object;
    tn_release(a->view.pattern);
    tn_release(a->values);
}

tn_sparse *sparse_new(tn_scope *s, pattern_view g, tn_tensor *values) {
    op_require_taken(s, tn_dtype_of(values), OP_TAKES_REAL);
    tn_sparse *a = handle_new(s, sizeof *a, 0, sparse_destroy);
    if (!a) return NULL;
    a->view = (pattern_view){handle_retain(g.pattern), g.axis};
    a->shape[0] = pattern_size(g, 0);
    a->shape[1] = pattern_size(g, 1);
    a->values = handle_retain(values);
    return a;
}

shape_buffer sparse_dense_shape(const tn_sparse *a) {
    int rank = a->values->rank;
    return (shape_buffer){rank + 1, {a->shape[0], a->shape[1], a->values->shape[rank - 1]}};
}

shape_label sparse_describe(const tn_sparse *a) {
    shape_buffer shape = sparse_dense_shape(a);
    return shape_describe(a->values->dtype, shape_ints(&shape));
}

shape_buffer sparse_values_shape(const tn_tensor *values, int64_t count) {
    shape_buffer shape = shape_copy(tn_shape(values));
    shape.values[0] = count;
    return shape;
}

bool sparse_require_scalar_values(tn_scope *s, const tn_sparse *a) {
    if (a->values->rank != 1) tn_fail(s, TN_ERR_SHAPE, "needs scalar values, got %s", LABEL(a->values));
    return scope_ok(s);
}

bool sparse_require_alike(tn_scope *s, const tn_sparse *a, const tn_sparse *b) {
    shape_buffer first = sparse_dense_shape(a), second = sparse_dense_shape(b);
    if (!shape_equal(shape_ints(&first), shape_ints(&second)))
        tn_fail(s, TN_ERR_SHAPE, "the %s differ: %s and %s",
                shape_equal(tn_sparse_shape(a), tn_sparse_shape(b)) ? "channels of the values" : "shapes",
                SPARSE_LABEL(a), SPARSE_LABEL(b));
    return scope_ok(s);
}

/* A u64 wraps. */
static int64_t extreme(tn_scope *s, tn_tensor *x,
                       tn_tensor *(*reduce)(tn_scope *, tn_tensor *, tn_ints, tn_axes_mode)) {
    return tn_item_int(s, tn_astype(s, reduce(s, x, TN_ALL_AXES, TN_DROP_AXES), TN_I64));
}

/* The greatest of a vector's integers when its bits are read as unsigned, so that negative ones are greater
 * still. */
static uint64_t greatest_bits(tn_scope *s, const tn_tensor *x) {
    tn_tensor *bits = tensor_view(s, x, tn_shape(x), x->strides, 0);
    if (bits && dtype_is_signed(x->dtype)) bits->dtype += TN_U8 - TN_I8;
    return (uint64_t)extreme(s, bits, tn_max);
}

tn_tensor *sparse_checked_indices(tn_scope *s, tn_tensor *indices, const char *name, int64_t *size) {
    if (!scope_require(s, indices, name) || !op_require_rank(s, indices, name, 1, 1)) return NULL;
    if (!dtype_is_integer(indices->dtype))
        tn_fail(s, TN_ERR_DTYPE, "%s must be of integers, got %s", name, LABEL(indices));
    indices = tn_to_device(s, indices, TN_CPU);
    if (!indices) return NULL;
    int64_t most = indices->count ? (int64_t)greatest_bits(s, indices) : -1;
    bool negative = indices->count && dtype_is_signed(indices->dtype) &&
                    (uint64_t)most >> (8 * dtype_size(indices->dtype) - 1);
    int64_t least = negative ? extreme(s, indices, tn_min) : 0;
    if (most < 0 && dtype_is_unsigned(indices->dtype) && indices->count)
        tn_fail(s, TN_ERR_INDEX, "%s holds %" PRIu64 ", which is past 63 bits", name, (uint64_t)most);
    if (*size < 0) *size = larger(most + (most < INT64_MAX), 0);
    if (least < 0) tn_fail(s, TN_ERR_INDEX, "%s holds %" PRId64 ", which is negative", name, least);
    if (most >= *size)
        tn_fail(s, TN_ERR_INDEX, "%s holds %" PRId64 ", which is out of range for a size of %" PRId64, name,
                most, *size);
    return scope_ok(s) ? indices : NULL;
}

tn_tensor *sparse_pick(tn_scope *s, tn_tensor *x, tn_tensor *picks) {
    if (!scope_ok(s)) return NULL;
    if (!picks) return x;
    return selection_take(s, x, tn_to_device(s, picks, tn_device_of(x)), 0, true);
}

tn_ints tn_sparse_shape(const tn_sparse *a) {
    return a ? (tn_ints){a->shape, 2} : TN_SCALAR;
}

int64_t tn_sparse_count(const tn_sparse *a) {
    return a ? a->view.pattern->count : 0;
}

tn_tensor *tn_sparse_values(tn_scope *s, tn_sparse *a) {
    op_call call;
    if (!op_begin(&call, s, "sparse_values", MATRIX(a))) return NULL;
    return op_end(&call, a->values);
}

tn_tensor *tn_sparse_row_indices(tn_scope *s, tn_sparse *a) {
    op_call call;
    if (!op_begin(&call, s, "sparse_row_indices", MATRIX(a))) return NULL;
    return op_end(&call, pattern_array(s, a->view, ARRAY_LINES));
}

tn_tensor *tn_sparse_column_indices(tn_scope *s, tn_sparse *a) {
    op_call call;
    if (!op_begin(&call, s, "sparse_column_indices", MATRIX(a))) return NULL;
    return op_end(&call, pattern_array(s, pattern_along(a->view, 1), ARRAY_LINES));
}

bool tn_sparse_has_duplicates(tn_scope *s, tn_sparse *a) {
    op_call call;
    if (!op_begin(&call, s, "sparse_has_duplicates", MATRIX(a))) return false;
    bool found = pattern_has_duplicates(s, a->view);
    return op_finish(&call) == TN_OK && found;
}

tn_sparse *tn_sparse_transpose(tn_scope *s, tn_sparse *a) {
    op_call call;
    if (!op_begin(&call, s, "sparse_transpose", MATRIX(a))) return NULL;
    return op_end(&call, sparse_new(s, pattern_along(a->view, 1), a->values));
}

tn_sparse *tn_sparse_to_device(tn_scope *s, tn_sparse *a, tn_device device) {
    op_call call;
    if (!op_begin(&call, s, "sparse_to_device", MATRIX(a))) return NULL;
    return op_end(&call, sparse_new(s, a->view, tn_to_device(s, a->values, device)));
}
