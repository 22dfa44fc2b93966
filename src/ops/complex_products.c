/* Products of complex numbers, made of other operations: of matrices, along axes, and running. */
#include "ops/complex.h"
#include "ops/matmul.h"

#include <tenon/arrange.h>
#include <tenon/complex.h>
#include <tenon/elementwise.h>
#include <tenon/products.h>
#include <tenon/view.h>

/* `x` with `axis` and the next made into one. */
static tn_tensor *merged(tn_scope *s, tn_tensor *x, int axis) {
    if (!scope_ok(s)) return NULL;
    if (axis < 0) axis += x->rank;
    shape_buffer shape = shape_reduced(s, tn_shape(x), (axis_set)1 << axis, TN_DROP_AXES);
    shape.values[axis] *= x->shape[axis];
    return tn_reshape(s, x, shape_ints(&shape));
}

/* A real matrix times a complex one, whose rows are read as real rows of twice the length. */
static tn_tensor *real_times(tn_scope *s, tn_tensor *a, tn_tensor *b) {
    tn_tensor *rows = tn_matmul(s, a, merged(s, complex_parts(s, b), -2));
    if (!rows) return NULL;
    int64_t sizes[TN_MAX_RANK + 1];
    for (int axis = 0; axis < rows->rank; axis++)
        sizes[axis] = rows->shape[axis];
    sizes[rows->rank - 1] /= 2;
    sizes[rows->rank] = 2;
    return complex_of_parts(s, tn_reshape(s, rows, (tn_ints){sizes, (size_t)rows->rank + 1}));
}

/* i * z, or that plus `addend`. Multiplying would turn an infinity into NaN. */
static tn_tensor *times_i(tn_scope *s, tn_tensor *z, tn_tensor *addend) {
    fusion f;
    fusion_begin(&f, s);
    term x = term_of(&f, z), real = term_unary(&f, OP_negative, term_unary(&f, OP_imag, x));
    term rotated = term_binary(&f, OP_complex, real, term_unary(&f, OP_real, x));
    return fusion_map(&f, addend ? term_binary(&f, OP_add, term_of(&f, addend), rotated) : rotated);
}

/* One real product does all the multiplying, and only the smaller operand is laid out anew. */
static tn_tensor *matrix_product(tn_scope *s, tn_tensor *a, tn_tensor *b) {
    if (!scope_ok(s)) return NULL;
    if (!dtype_is_complex(a->dtype)) return real_times(s, a, b);
    if (!dtype_is_complex(b->dtype)) {
        tn_tensor *transposed = real_times(s, tn_matrix_transpose(s, b), tn_matrix_transpose(s, a));
        return tn_contiguous(s, tn_matrix_transpose(s, transposed));
    }
    if (b->count <= a->count) {
        tn_tensor *pairs = tn_stack(s, TN_TENSORS(b, times_i(s, b, NULL)), -2);
        return real_times(s, merged(s, complex_parts(s, a), -2), merged(s, pairs, -3));
    }
    int64_t rows = size_back(a, 2);
    tn_tensor *both = real_times(s, tn_concat(s, TN_TENSORS(tn_real(s, a), tn_imag(s, a)), -2), b);
    return times_i(s, tn_slice(s, both, -2, rows, TN_END, 1), tn_slice(s, both, -2, 0, rows, 1));
}

static tn_tensor *as_matrices(tn_scope *s, tn_tensor *x, tn_dtype dtype, int new_axis) {
    if (x->rank == 1) x = tn_expand_dims(s, x, TN_AXES(new_axis));
    return tn_astype(s, x, dtype_is_complex(tn_dtype_of(x)) ? dtype : dtype_part(dtype));
}

tn_tensor *complex_matmul(tn_scope *s, tn_tensor *a, tn_tensor *b) {
    tn_dtype dtype = matmul_promote(s, a, b);
    shape_buffer shape = matmul_shape(s, a, b);
    if (tensor_encoding(a) || tensor_encoding(b))
        tn_fail(s, TN_ERR_DTYPE, "an encoded weight meets only real numbers, got %s and %s", LABEL(a),
                LABEL(b));
    tn_tensor *left = as_matrices(s, a, dtype, 0);
    return tn_reshape(s, matrix_product(s, left, as_matrices(s, b, dtype, 1)), shape_ints(&shape));
}

/* The product of elements 0 and 1 along `axis`, of 2 and 3, and so on. */
static tn_tensor *pair_products(tn_scope *s, tn_tensor *x, int axis) {
    return tn_multiply(s, tn_slice(s, x, axis, 0, -1, 2), tn_slice(s, x, axis, 1, TN_END, 2));
}

/* `head`, and after it the last element of `x` along `axis`. */
static tn_tensor *with_last(tn_scope *s, tn_tensor *head, tn_tensor *x, int axis) {
    return tn_concat(s, TN_TENSORS(head, tn_slice(s, x, axis, -1, TN_END, 1)), axis);
}

/* Ones, of the shape of `x` with size 1 on `axis`. They come from `x`, so they are recorded if it is. */
static tn_tensor *empty_product(tn_scope *s, tn_tensor *x, int axis) {
    return tn_add(s, tn_sum(s, tn_slice(s, x, axis, 0, 0, 1), TN_AXES(axis), TN_KEEP_AXES), tn_int(s, 1));
}

tn_tensor *complex_product(tn_scope *s, tn_tensor *x, axis_set axes) {
    tn_mark mark = tn_scope_mark(s);
    x = tn_full(s, TN_C128, tn_shape(x), x);
    for (int axis = 0; x && axis < x->rank; axis++) {
        if (!axis_in(axes, axis)) continue;
        if (!x->shape[axis]) x = empty_product(s, x, axis);
        while (x && x->shape[axis] > 1) {
            tn_tensor *pairs = pair_products(s, x, axis);
            x = x->shape[axis] % 2 ? with_last(s, pairs, x, axis) : pairs;
            tn_scope_tidy(s, mark, TN_KEEP(x));
        }
    }
    return x;
}

/* The running products at odd places are those of the pairs. Each at an even place is one step on from those.
 */
static tn_tensor *running(tn_scope *s, tn_tensor *x, int axis) {
    int64_t length = tn_dim(s, x, axis);
    if (length < 2) return tn_copy(s, x);
    tn_tensor *odd = running(s, pair_products(s, x, axis), axis);
    tn_tensor *later =
        tn_multiply(s, tn_slice(s, odd, axis, 0, (length - 1) / 2, 1), tn_slice(s, x, axis, 2, TN_END, 2));
    tn_tensor *even = tn_concat(s, TN_TENSORS(tn_slice(s, x, axis, 0, 1, 1), later), axis);
    tn_tensor *pairs = tn_stack(s, TN_TENSORS(tn_slice(s, even, axis, 0, length / 2, 1), odd), axis + 1);
    return length % 2 ? with_last(s, merged(s, pairs, axis), even, axis) : merged(s, pairs, axis);
}

tn_tensor *complex_running_product(tn_scope *s, tn_tensor *x, int axis, bool include_initial) {
    tn_tensor *out = running(s, tn_astype(s, x, TN_C128), axis);
    if (include_initial) out = tn_concat(s, TN_TENSORS(empty_product(s, x, axis), out), axis);
    return tn_astype(s, out, x->dtype);
}
