/* What decompositions share. */
#include "linalg/decomposition.h"

#include "ops/fusion.h"

#include <tenon/arrange.h>
#include <tenon/create.h>

static tn_tensor *on_host(tn_scope *s, tn_tensor *t, tn_dtype dtype) {
    return tn_astype(s, tn_to_device(s, t, TN_CPU), dtype_working(dtype));
}

static bool begin(decomposition *d, tn_scope *s, const char *name, op_operands operands, matrix_form form) {
    if (!op_begin_complex(&d->call, s, name, operands)) return false;
    tn_tensor *a = operands.tensors[0];
    d->dtype = dtype_real(op_promote(s, operands));
    d->device = s->device;
    s->device = TN_CPU;
    (form == SQUARE_MATRICES ? matrices_require_square : matrices_require)(s, a,
                                                                           operands.count > 1 ? "a" : "x");
    lapack_require(s);
    d->a = on_host(s, a, d->dtype);
    if (!scope_ok(s)) return op_end(&d->call, NULL);
    d->batch = shape_copy(matrices_batch(a));
    return true;
}

bool decomposition_begin(decomposition *d, tn_scope *s, const char *name, tn_tensor *x, matrix_form form) {
    return begin(d, s, name, OPERANDS(x), form);
}

bool decomposition_begin_system(decomposition *d, tn_scope *s, const char *name, tn_tensor *a, tn_tensor *b,
                                matrix_form form) {
    if (!begin(d, s, name, OPERANDS(a, b), form)) return false;
    op_require_rank(s, b, "b", 1, TN_MAX_RANK);
    d->b_is_vector = b->rank == 1;
    d->b = on_host(s, d->b_is_vector ? matrices_column(s, b) : b, d->dtype);
    if (d->b && matrices_rows(d->b) != matrices_rows(a))
        tn_fail(s, TN_ERR_SHAPE, "a %s and b %s differ in their rows%s", LABEL(a), LABEL(b),
                b->shape[b->rank - 1] == matrices_rows(a) ? "; a batch of vectors needs a last axis of size 1"
                                                          : "");
    if (d->b && !shape_broadcast(&d->batch, matrices_batch(d->b)))
        tn_fail(s, TN_ERR_SHAPE, "the batches of %s and %s do not broadcast", LABEL(a), LABEL(b));
    return scope_ok(s) || op_end(&d->call, NULL);
}

static tn_tensor *for_caller(const decomposition *d, tn_tensor *result) {
    tn_scope *s = d->call.scope.s;
    if (dtype_is_half(d->dtype) && tn_dtype_of(result) == TN_F32) result = tn_astype(s, result, d->dtype);
    return tn_to_device(s, result, d->device);
}

tn_tensor *decomposition_end(decomposition *d, tn_tensor *result) {
    return op_end(&d->call, for_caller(d, result));
}

tn_list *decomposition_end_list(decomposition *d, const char *const *names, tn_tensors results) {
    tn_scope *s = d->call.scope.s;
    tn_list *list = tn_list_new(s);
    for (size_t i = 0; i < results.count; i++)
        tn_list_append(s, list, names[i], for_caller(d, results.values[i]));
    return op_end(&d->call, list);
}

bool decomposition_check_triangle(tn_scope *s, tn_triangle triangle) {
    if (triangle != TN_LOWER && triangle != TN_UPPER)
        tn_fail(s, TN_ERR_ARGUMENT, "the triangle must be TN_LOWER or TN_UPPER, got %d", (int)triangle);
    return scope_ok(s);
}

bool decomposition_check_size(tn_scope *s, tn_factor_size size) {
    if (size != TN_REDUCED && size != TN_COMPLETE)
        tn_fail(s, TN_ERR_ARGUMENT, "the size must be TN_REDUCED or TN_COMPLETE, got %d", (int)size);
    return scope_ok(s);
}

tn_tensor *decomposition_triangle(tn_scope *s, tn_tensor *x, tn_triangle triangle) {
    return (triangle == TN_UPPER ? tn_triu : tn_tril)(s, tn_detach(s, x), 0);
}

tn_tensor *decomposition_to_columns(tn_scope *s, tn_tensor *x) {
    tn_tensor *transposed = tn_matrix_transpose(s, tn_detach(s, x));
    tn_tensor *columns = lapack_allocate(s, tn_dtype_of(transposed), tn_shape(transposed));
    if (columns) fusion_copy(s, columns, transposed);
    /* LAPACK scales by the largest modulus, which may overflow where neither part does. */
    lapack_require_finite(s, dtype_is_complex(tn_dtype_of(x)) ? tn_abs(s, columns) : columns);
    return scope_ok(s) ? columns : NULL;
}

tn_tensor *decomposition_from_columns(tn_scope *s, tn_tensor *columns) {
    return tn_contiguous(s, tn_matrix_transpose(s, columns));
}

/* A record has one result, so the factors are recorded end to end in one vector, and cut from that. */
typedef struct {
    factors_backward *backward;
    int count;
    tn_dtype dtypes[MOST_FACTORS];
    shape_buffer shapes[MOST_FACTORS];
} factor_layout;

static void cut_factors(tn_scope *s, const factor_layout *layout, tn_tensor *joined, tn_tensor **factors) {
    int64_t at = 0;
    for (int i = 0; i < layout->count; i++) {
        tn_ints shape = shape_ints(&layout->shapes[i]);
        int64_t count = shape_product(shape, 0, (int)shape.count);
        factors[i] = tn_reshape(s, tn_slice(s, joined, 0, at, at + count, 1), shape);
        if (!dtype_is_complex(layout->dtypes[i])) factors[i] = matrices_real(s, factors[i]);
        at += count;
    }
}

static void joined_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const factor_layout *layout = node->settings;
    tn_tensor *factors[MOST_FACTORS], *gradients[MOST_FACTORS];
    cut_factors(s, layout, node->result, factors);
    cut_factors(s, layout, dy, gradients);
    if (scope_ok(s)) grads[0] = layout->backward(s, node->inputs[0], factors, gradients);
}

void decomposition_record(tn_scope *s, tn_tensor *x, tn_tensor **factors, int count,
                          factors_backward *backward, bool reads_x) {
    if (!record_needed(s, &x, 1)) return;
    factor_layout layout = {.backward = backward, .count = count};
    for (int i = 0; i < count; i++) {
        layout.dtypes[i] = tn_dtype_of(factors[i]);
        layout.shapes[i] = shape_copy(tn_shape(factors[i]));
        factors[i] = tn_reshape(s, factors[i], TN_SHAPE(tn_count(factors[i])));
    }
    grad_rule rule = {joined_backward, READS_RESULT | (reads_x ? READS_INPUT(0) : 0), &layout, sizeof layout,
                      NULL};
    tn_tensor *joined = tn_concat(s, (tn_tensors){factors, (size_t)count}, 0);
    cut_factors(s, &layout, record_result(s, joined, &x, 1, &rule), factors);
    for (int i = 0; i < count; i++)
        factors[i] = tn_copy(s, factors[i]);
}

tn_tensor *decomposition_reduced_gradient(tn_scope *s, tn_tensor *gradient, int axis, int64_t k) {
    int64_t size = tn_dim(s, gradient, axis);
    if (size == k) return gradient;
    tn_tensor *used = tn_not_equal(s, tn_slice(s, gradient, axis, k, size, 1), tn_int(s, 0));
    if (tn_item_int(s, tn_any(s, used, TN_ALL_AXES, TN_DROP_AXES)))
        tn_fail(s, TN_ERR_ARGUMENT,
                "the vectors past the first %" PRId64
                " are not unique, and have no gradient; use the reduced form",
                k);
    return tn_slice(s, gradient, axis, 0, k, 1);
}
