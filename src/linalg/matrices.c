/* Shapes of batches of matrices, and the algebra that their gradients are written in. */
#include "linalg/matrices.h"

#include <tenon/create.h>

bool matrices_require(tn_scope *s, const tn_tensor *x, const char *name) {
    return op_require_rank(s, x, name, 2, TN_MAX_RANK);
}

bool matrices_require_square(tn_scope *s, const tn_tensor *x, const char *name) {
    if (matrices_require(s, x, name) && matrices_rows(x) != matrices_columns(x))
        tn_fail(s, TN_ERR_SHAPE, "%s must be square in its last two axes, got %s", name, LABEL(x));
    return scope_ok(s);
}

shape_buffer matrices_shape(tn_ints batch, tn_ints last) {
    shape_buffer shape = shape_copy(batch);
    for (size_t i = 0; i < last.count; i++)
        shape.values[shape.rank++] = last.values[i];
    return shape;
}

tn_tensor *matrices_identity(tn_scope *s, tn_dtype dtype, tn_ints batch, int64_t side) {
    tn_ints shape = BATCH_OF(batch, side, side);
    if (!shape_product(batch, 0, (int)batch.count)) return op_allocate(s, dtype, shape);
    return tn_copy(s, tn_broadcast_to(s, tn_eye(s, dtype, side, side, 0), shape));
}

tn_tensor *matrices_conj(tn_scope *s, tn_tensor *x) {
    return dtype_is_complex(tn_dtype_of(x)) ? tn_conj(s, x) : x;
}

tn_tensor *matrices_real(tn_scope *s, tn_tensor *x) {
    return dtype_is_complex(tn_dtype_of(x)) ? tn_real(s, x) : x;
}

tn_tensor *matrices_adjoint(tn_scope *s, tn_tensor *x) {
    return tn_matrix_transpose(s, matrices_conj(s, x));
}

tn_tensor *matrices_hermitian_part(tn_scope *s, tn_tensor *x) {
    return tn_multiply(s, tn_add(s, x, matrices_adjoint(s, x)), tn_float(s, 0.5));
}

tn_tensor *matrices_row(tn_scope *s, tn_tensor *v) {
    return tn_expand_dims(s, v, TN_AXES(-2));
}

tn_tensor *matrices_column(tn_scope *s, tn_tensor *v) {
    return tn_expand_dims(s, v, TN_AXES(-1));
}

tn_tensor *matrices_by_diagonal(tn_scope *s, int64_t side, tn_tensor *on, tn_tensor *off) {
    return tn_where(s, tn_eye(s, TN_BOOL, side, side, 0), on, off);
}

tn_tensor *matrices_quotient(tn_scope *s, tn_tensor *a, tn_tensor *b) {
    tn_tensor *zero = tn_int(s, 0);
    tn_tensor *both_zero = tn_logical_and(s, tn_equal(s, a, zero), tn_equal(s, b, zero));
    return tn_divide(s, a, tn_where(s, both_zero, tn_int(s, 1), b));
}

tn_tensor *matrices_over_gaps(tn_scope *s, tn_tensor *k, tn_tensor *values) {
    tn_tensor *gaps = tn_subtract(s, matrices_row(s, values), matrices_column(s, values));
    return matrices_quotient(s, matrices_by_diagonal(s, tn_dim(s, values, -1), tn_int(s, 0), k), gaps);
}

tn_tensor *matrices_outer_gradient(tn_scope *s, tn_tensor *a, tn_tensor *b, const tn_tensor *like) {
    if (like->rank > 2 || tn_rank(a) <= 2) return tn_matmul(s, a, matrices_adjoint(s, b));
    shape_buffer summed = {0};
    for (int axis = 0; axis < a->rank; axis++)
        if (axis != a->rank - 2) summed.values[summed.rank++] = axis;
    return tn_tensordot(s, a, matrices_conj(s, b), shape_ints(&summed), shape_ints(&summed));
}
