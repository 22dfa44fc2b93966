/* A larger matrix from smaller ones: side by side, along a diagonal, or as a Kronecker product. */
#include "base/pool.h"
#include "sparse/matrix.h"

#include <tenon/arrange.h>
#include <tenon/elementwise.h>
#include <tenon/view.h>

typedef struct {
    const tn_tensor *lines;
    tn_tensor *out;
    int64_t at, offset;
} move_job;

static void move_lines(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const move_job job = *(const move_job *)context;
    const void *from = job.lines->data;
    void *to = job.out->data;
    if (job.out->dtype == TN_I32)
        for (int64_t k = begin; k < end; k++)
            ((int32_t *)to)[job.at + k] = (int32_t)job.offset + ((const int32_t *)from)[k];
    else
        for (int64_t k = begin; k < end; k++)
            ((int64_t *)to)[job.at + k] = job.offset + index_get(from, k, job.lines->dtype == TN_I64);
}

/* Each block's lines along `axis`; if it `grows`, moved past those of the blocks before it. */
static tn_tensor *joined_lines(tn_scope *s, tn_sparse *const *blocks, size_t count, int axis, bool grows,
                               tn_tensor *out) {
    move_job job = {.out = out};
    for (size_t i = 0; i < count; i++) {
        job.lines = pattern_host_array(s, pattern_along(blocks[i]->view, axis), ARRAY_LINES);
        if (!pool_run_cancellable(s, tn_count(job.lines), POOL_GRAIN, move_lines, &job)) return NULL;
        job.at += job.lines->count;
        if (grows) job.offset += blocks[i]->shape[axis];
    }
    return out;
}

/* Adds block `i` to the shape so far. */
static void add_block(tn_scope *s, int64_t shape[2], tn_sparse *const *blocks, size_t i, axis_set growing) {
    const tn_sparse *block = blocks[i];
    if (!block) tn_fail(s, TN_ERR_ARGUMENT, "block %zu is NULL", i);
    for (int axis = 0; block && axis < 2; axis++) {
        if (!axis_in(growing, axis) && block->shape[axis] != blocks[0]->shape[axis])
            tn_fail(s, TN_ERR_SHAPE, "block %zu is %s, which differs from %s in its %s", i,
                    SPARSE_LABEL(block), SPARSE_LABEL(blocks[0]), axis ? "columns" : "rows");
        if (!axis_in(growing, axis))
            shape[axis] = block->shape[axis];
        else if (__builtin_add_overflow(shape[axis], block->shape[axis], &shape[axis]))
            tn_fail(s, TN_ERR_LIMIT, "the sizes of the blocks add up to more than 63 bits");
    }
}

static tn_sparse *joined(tn_scope *s, tn_sparse *const *blocks, size_t count, axis_set growing) {
    if (count == 0) tn_fail(s, TN_ERR_ARGUMENT, "there are no blocks");
    tn_tensor **parts = scope_require(s, blocks, "blocks") ? scope_scratch(s, count, sizeof *parts) : NULL;
    int64_t shape[2] = {0, 0};
    for (size_t i = 0; parts && i < count && scope_ok(s); i++) {
        add_block(s, shape, blocks, i, growing);
        parts[i] = sparse_operand(blocks[i]);
    }
    tn_tensor *values = tn_concat(s, (tn_tensors){parts, count}, 0), *lines[2];
    if (!values) return NULL;
    int64_t entries = values->shape[0];
    for (int axis = 0; axis < 2; axis++)
        lines[axis] =
            joined_lines(s, blocks, count, axis, axis_in(growing, axis),
                         index_array_new(s, entries, index_needs_wide(shape[0], shape[1], entries)));
    return sparse_new(s, pattern_new(s, (tn_ints){shape, 2}, lines[0], lines[1], 0), values);
}

tn_sparse *tn_sparse_block_diagonal(tn_scope *s, tn_sparse *const *blocks, size_t count) {
    op_call call;
    if (!op_begin(&call, s, "sparse_block_diagonal", NO_OPERANDS)) return NULL;
    return op_end(&call, joined(s, blocks, count, axes_resolve(s, TN_ALL_AXES, 2)));
}

tn_sparse *tn_sparse_concat(tn_scope *s, tn_sparse *const *blocks, size_t count, int axis) {
    op_call call;
    if (!op_begin(&call, s, "sparse_concat", NO_OPERANDS)) return NULL;
    return op_end(&call, joined(s, blocks, count, axes_resolve(s, TN_AXES(axis), 2)));
}

/* The line of each pair of entries, as [entries of a, entries of b]. */
static tn_tensor *kron_lines(tn_scope *s, const tn_sparse *a, const tn_sparse *b, int axis, tn_dtype dtype) {
    tn_tensor *outer = tn_astype(s, pattern_host_array(s, pattern_along(a->view, axis), ARRAY_LINES), dtype),
              *inner = tn_astype(s, pattern_host_array(s, pattern_along(b->view, axis), ARRAY_LINES), dtype);
    /* Without entries, the size of `b` need not fit the dtype. */
    outer = tn_multiply(s, outer, tn_int(s, tn_count(outer) ? b->shape[axis] : 0));
    return tn_add(s, tn_expand_dims(s, outer, TN_AXES(1)), inner);
}

tn_sparse *tn_sparse_kron(tn_scope *s, tn_sparse *a, tn_sparse *b) {
    op_call call;
    if (!op_begin(&call, s, "sparse_kron", MATRICES(a, b))) return NULL;
    int64_t shape[2], count;
    if (__builtin_mul_overflow(a->shape[0], b->shape[0], &shape[0]) ||
        __builtin_mul_overflow(a->shape[1], b->shape[1], &shape[1]) ||
        __builtin_mul_overflow(tn_sparse_count(a), tn_sparse_count(b), &count)) {
        tn_fail(s, TN_ERR_LIMIT, "the product of %s and %s is past 63 bits", SPARSE_LABEL(a),
                SPARSE_LABEL(b));
        return op_end(&call, NULL);
    }
    shape_buffer flat = sparse_values_shape(a->values, count), like_b = sparse_values_shape(b->values, count);
    if (!shape_equal(shape_ints(&flat), shape_ints(&like_b)))
        tn_fail(s, TN_ERR_SHAPE, "the channels of the values differ: %s and %s", SPARSE_LABEL(a),
                SPARSE_LABEL(b));
    tn_tensor *outer = tn_expand_dims(s, a->values, TN_AXES(1));
    tn_tensor *values =
        (op_promote(s, call.operands) == TN_BOOL ? tn_logical_and : tn_multiply)(s, outer, b->values);
    s->device = TN_CPU;
    tn_dtype dtype = index_dtype(index_needs_wide(shape[0], shape[1], count));
    pattern_view g =
        pattern_new(s, (tn_ints){shape, 2}, tn_reshape(s, kron_lines(s, a, b, 0, dtype), TN_SHAPE(count)),
                    tn_reshape(s, kron_lines(s, a, b, 1, dtype), TN_SHAPE(count)), 0);
    return op_end(&call, sparse_new(s, g, tn_reshape(s, values, shape_ints(&flat))));
}
