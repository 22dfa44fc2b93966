/* Arithmetic on each stored entry, which leaves the pattern as it is. */
#include "sparse/matrix.h"

#include <tenon/elementwise.h>
#include <tenon/view.h>

typedef tn_tensor *dense_operation(tn_scope *s, tn_tensor *a, tn_tensor *b);

static tn_sparse *with_scalar(tn_scope *s, const char *name, dense_operation *apply, tn_sparse *a,
                              tn_tensor *number) {
    op_call call;
    if (!op_begin(&call, s, name, MATRIX_AND(a, number))) return NULL;
    op_require_rank(s, number, "number", 0, 0);
    return op_end(&call, sparse_new(s, a->view, apply(s, a->values, number)));
}

tn_sparse *tn_sparse_multiply_scalar(tn_scope *s, tn_sparse *a, tn_tensor *number) {
    return with_scalar(s, "sparse_multiply_scalar", tn_multiply, a, number);
}

tn_sparse *tn_sparse_divide_scalar(tn_scope *s, tn_sparse *a, tn_tensor *number) {
    return with_scalar(s, "sparse_divide_scalar", tn_divide, a, number);
}

tn_sparse *tn_sparse_pow_scalar(tn_scope *s, tn_sparse *a, tn_tensor *number) {
    return with_scalar(s, "sparse_pow_scalar", tn_pow, a, number);
}

tn_sparse *tn_sparse_negative(tn_scope *s, tn_sparse *a) {
    op_call call;
    if (!op_begin(&call, s, "sparse_negative", MATRIX(a))) return NULL;
    return op_end(&call, sparse_new(s, a->view, tn_negative(s, a->values)));
}

/* The axis of `a` that `v` runs along; -1 on failure. */
static int vector_axis(tn_scope *s, const tn_sparse *a, const tn_tensor *v) {
    if (!op_require_rank(s, v, "v", 1, a->values->rank + 1)) return -1;
    int64_t rows = v->rank == 1 ? 1 : v->shape[0], columns = v->shape[v->rank > 1];
    bool channels_fit = v->rank < 3 || v->shape[2] == a->values->shape[1];
    if (channels_fit && rows == 1 && columns == a->shape[1]) return 1;
    if (channels_fit && columns == 1 && rows == a->shape[0]) return 0;
    tn_fail(s, TN_ERR_SHAPE, "%s is neither a row nor a column for %s", LABEL(v), SPARSE_LABEL(a));
    return -1;
}

static tn_sparse *with_vector(tn_scope *s, const char *name, dense_operation *apply, tn_sparse *a,
                              tn_tensor *v) {
    op_call call;
    if (!op_begin(&call, s, name, MATRIX_AND(a, v))) return NULL;
    int axis = vector_axis(s, a, v);
    if (axis < 0) return op_end(&call, NULL);
    int64_t shape[] = {a->shape[axis], v->rank == 3 ? v->shape[2] : 1};
    v = tn_reshape(s, v, (tn_ints){shape, (size_t)a->values->rank});
    /* The terms of the gradient at `v` are not to be rounded to 16 bits, whose range they may lack. */
    tn_dtype dtype = op_promote(s, call.operands);
    bool widens = scope_ok(s) && dtype_is_half(dtype) && record_needed(s, &v, 1);
    tn_tensor *spread =
        group_spread(s, by_line(pattern_along(a->view, axis)), widens ? tn_astype(s, v, TN_F32) : v);
    tn_tensor *values = apply(s, a->values, spread);
    return op_end(&call, sparse_new(s, a->view, widens ? tn_astype(s, values, dtype) : values));
}

tn_sparse *tn_sparse_add_vector(tn_scope *s, tn_sparse *a, tn_tensor *v) {
    return with_vector(s, "sparse_add_vector", tn_add, a, v);
}

tn_sparse *tn_sparse_subtract_vector(tn_scope *s, tn_sparse *a, tn_tensor *v) {
    return with_vector(s, "sparse_subtract_vector", tn_subtract, a, v);
}

tn_sparse *tn_sparse_multiply_vector(tn_scope *s, tn_sparse *a, tn_tensor *v) {
    return with_vector(s, "sparse_multiply_vector", tn_multiply, a, v);
}

tn_sparse *tn_sparse_divide_vector(tn_scope *s, tn_sparse *a, tn_tensor *v) {
    return with_vector(s, "sparse_divide_vector", tn_divide, a, v);
}

tn_sparse *tn_sparse_invert_diagonal(tn_scope *s, tn_sparse *a) {
    op_call call;
    if (!op_begin(&call, s, "sparse_invert_diagonal", MATRIX(a))) return NULL;
    if (a->shape[0] != a->shape[1]) tn_fail(s, TN_ERR_SHAPE, "%s is not square", SPARSE_LABEL(a));
    bool on_diagonal = pattern_same_positions(s, a->view, pattern_along(a->view, 1));
    if (!on_diagonal || tn_sparse_count(a) != a->shape[0] || pattern_has_duplicates(s, a->view))
        tn_fail(s, TN_ERR_ARGUMENT, "%s must store each position of its diagonal once, and no other",
                SPARSE_LABEL(a));
    return op_end(&call, sparse_new(s, a->view, tn_reciprocal(s, a->values)));
}
