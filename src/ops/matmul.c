/* The matrix product, with broadcasting over batches. */
#include "ops/matmul.h"

#include "backend/products.h"
#include "ops/fusion.h"

#include <tenon/arrange.h>
#include <tenon/products.h>
#include <tenon/view.h>

/* The axes before an operand's matrices. */
static tn_ints batch_of(const tn_tensor *t) {
    return (tn_ints){t->shape, (size_t)larger(t->rank - 2, 0)};
}

/* These count axes back from the last, which is 1. One that `t` lacks has size 1. */
static int64_t size_back(const tn_tensor *t, int back) {
    return back <= t->rank ? t->shape[t->rank - back] : 1;
}

static int64_t stride_back(const tn_tensor *t, int back, int64_t if_single) {
    return size_back(t, back) == 1 ? if_single : t->strides[t->rank - back];
}

static void add_batch_axis(product *p, product_axis inner) {
    if (inner.size == 1) return;
    product_axis *outer = p->batch_rank ? &p->batch[p->batch_rank - 1] : NULL;
    if (outer && outer->a_stride == inner.size * inner.a_stride &&
        outer->b_stride == inner.size * inner.b_stride && outer->out_stride == inner.size * inner.out_stride)
        inner.size *= p->batch[--p->batch_rank].size;
    p->batch[p->batch_rank++] = inner;
}

/* Evenly stacked matrices that all meet the same `b` are one tall matrix. */
static void stack_rows(product *p) {
    if (!p->batch_rank) return;
    product_axis inner = p->batch[p->batch_rank - 1];
    bool even = inner.a_stride == p->m * p->a.row_stride && inner.out_stride == p->m * p->out.row_stride;
    if (inner.b_stride || !(even || p->m == 1)) return;
    if (p->m == 1) {
        p->a.row_stride = inner.a_stride;
        p->out.row_stride = inner.out_stride;
    }
    p->m *= inner.size;
    p->batch_rank--;
}

static void describe(product *p, tn_tensor *out, const tn_tensor *a, const tn_tensor *b) {
    bool has_rows = a->rank > 1, has_columns = b->rank > 1;
    int batch_rank = out->rank - has_rows - has_columns;
    p->dtype = out->dtype;
    p->m = size_back(a, 2);
    p->k = size_back(a, 1);
    p->n = has_columns ? size_back(b, 1) : 1;
    p->a = (product_matrix){a->data, stride_back(a, 2, 1), stride_back(a, 1, 1)};
    p->b =
        (product_matrix){b->data, stride_back(b, 1 + has_columns, 1), has_columns ? stride_back(b, 1, 1) : 1};
    p->out = (product_matrix){out->data, p->m > 1 ? out->strides[batch_rank] : p->n, 1};
    p->batch_rank = 0;
    for (int axis = 0; axis < batch_rank; axis++) {
        int back = batch_rank - axis + 2;
        add_batch_axis(p, (product_axis){out->shape[axis], stride_back(a, back, 0), stride_back(b, back, 0),
                                         out->strides[axis]});
    }
    stack_rows(p);
}

static void multiply_into(tn_scope *s, tn_tensor *out, const tn_tensor *a, const tn_tensor *b, bool paired) {
    const struct product_entries *entries = backend_products(s);
    if (!entries || !out->count) return;
    if (!a->count) {
        fusion_copy(s, out, tn_int(s, 0));
        return;
    }
    product p;
    describe(&p, out, a, b);
    p.paired = paired;
    entries->matmul(s, &p);
}

tn_dtype matmul_promote(tn_scope *s, tn_tensor *a, tn_tensor *b) {
    tn_dtype dtype = op_promote(s, OPERANDS(a, b));
    if (dtype == TN_BOOL) tn_fail(s, TN_ERR_DTYPE, "needs numbers, got %s and %s", LABEL(a), LABEL(b));
    return scope_ok(s) ? dtype : 0;
}

static shape_buffer product_shape(tn_scope *s, const tn_tensor *a, const tn_tensor *b) {
    shape_buffer shape = shape_copy(batch_of(a));
    if (a->rank == 0 || b->rank == 0)
        tn_fail(s, TN_ERR_SHAPE, "both operands must have rank 1 or more: %s and %s", LABEL(a), LABEL(b));
    else if (size_back(a, 1) != size_back(b, b->rank > 1 ? 2 : 1))
        tn_fail(s, TN_ERR_SHAPE, "inner sizes differ: %s and %s", LABEL(a), LABEL(b));
    else if (!shape_broadcast(&shape, batch_of(b)))
        tn_fail(s, TN_ERR_SHAPE, "the batch axes do not broadcast: %s and %s", LABEL(a), LABEL(b));
    if (a->rank > 1) shape.values[shape.rank++] = size_back(a, 2);
    if (b->rank > 1) shape.values[shape.rank++] = size_back(b, 1);
    return shape;
}

/* `t` in the dtype that a product of `dtype` is carried in. The low bits of narrow integers come out the
 * same. */
static tn_tensor *widened(tn_scope *s, tn_tensor *t, tn_dtype dtype) {
    if (t->dtype != dtype) t = tn_astype(s, t, dtype);
    return dtype_size(dtype) >= 4 ? t : tn_astype(s, t, dtype_is_float(dtype) ? TN_F32 : TN_I32);
}

/* Whether the back end would gain by taking bf16 two at a time. A thin product is bound by memory anyway. */
static bool goes_in_pairs(tn_scope *s, const tn_tensor *a, const tn_tensor *b) {
    enum { SHORTEST_SIDE = 32 };
    if (a->dtype != TN_BF16 || b->dtype != TN_BF16 || b->rank < 2) return false;
    const struct product_entries *entries = backend_products(s);
    return entries && entries->takes_pairs && entries->takes_pairs() &&
           smaller(size_back(a, 2), smaller(size_back(a, 1), size_back(b, 1))) >= SHORTEST_SIDE;
}

/* The bf16 of `t`, with a zero to make the last axis even, seen as half as many f32. */
static tn_tensor *in_pairs(tn_scope *s, tn_tensor *t) {
    shape_buffer shape = shape_copy(tn_shape(t)), before = {.rank = shape.rank}, after = before;
    int last = shape.rank - 1;
    if (last < 0) return NULL;
    after.values[last] = shape.values[last] % 2;
    shape.values[last] = divide_up(shape.values[last], 2);
    tn_tensor *even = tn_pad(s, t, shape_ints(&before), shape_ints(&after), tn_int(s, 0));
    return even ? tensor_over(s, even->storage, even->data, TN_F32, shape_ints(&shape), NULL) : NULL;
}

/* `t` with its `summed` batch axes merged into the last axis but one. */
static tn_tensor *stacked(tn_scope *s, tn_tensor *t, tn_ints batch, axis_set summed) {
    if (!summed || !t) return t;
    int rank = (int)batch.count;
    shape_buffer full = shape_copy(batch), merged = full, order = {0};
    full.values[full.rank++] = merged.values[merged.rank++] = size_back(t, 2);
    full.values[full.rank++] = merged.values[merged.rank++] = size_back(t, 1);
    for (int axis = 0; axis < rank; axis++)
        if (!axis_in(summed, axis)) order.values[order.rank++] = axis;
    for (int axis = 0; axis < rank + 2; axis++)
        if (axis >= rank || axis_in(summed, axis)) order.values[order.rank++] = axis;
    t = tn_permute_dims(s, tn_broadcast_to(s, t, shape_ints(&full)), shape_ints(&order));
    for (int axis = 0; axis < rank && t; axis++) {
        if (!axis_in(summed, axis)) continue;
        merged.values[rank] *= merged.values[axis];
        merged.values[axis] = 1;
    }
    return tn_reshape(s, t, shape_ints(&merged));
}

/*
 * The transpose of `left` times `right`, summed over the axes along which `like` was broadcast to `batch`.
 * Those join the inner axis, so a weight that a whole batch shares gets one product and no batch of them.
 */
static tn_tensor *gradient_for(tn_scope *s, const tn_tensor *like, tn_ints batch, tn_tensor *left,
                               tn_tensor *right) {
    axis_set summed = 0;
    for (int axis = 0; axis < (int)batch.count; axis++)
        if (size_back(like, (int)batch.count - axis + 2) != batch.values[axis]) summed |= (axis_set)1 << axis;
    left = tn_matrix_transpose(s, stacked(s, left, batch, summed));
    return tn_reshape(s, tn_matmul(s, left, stacked(s, right, batch, summed)), tn_shape(like));
}

static void matmul_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    tn_tensor *a = node->inputs[0], *b = node->inputs[1];
    if (b->rank == 1) dy = tn_expand_dims(s, dy, TN_AXES(-1));
    if (a->rank == 1) dy = tn_expand_dims(s, dy, TN_AXES(-2));
    if (!dy) return;
    if (grad_wanted(node, 0)) {
        tn_tensor *rows = b->rank == 1 ? tn_expand_dims(s, b, TN_AXES(0)) : tn_matrix_transpose(s, b);
        grads[0] = gradient_for(s, a, batch_of(dy), tn_matrix_transpose(s, dy), rows);
    }
    if (grad_wanted(node, 1))
        grads[1] = gradient_for(s, b, batch_of(dy), a->rank == 1 ? tn_expand_dims(s, a, TN_AXES(0)) : a, dy);
}

tn_tensor *tn_matmul(tn_scope *s, tn_tensor *a, tn_tensor *b) {
    op_call call;
    if (!op_begin(&call, s, "matmul", OPERANDS(a, b))) return NULL;
    shape_buffer shape = product_shape(s, a, b);
    tn_dtype dtype = matmul_promote(s, a, b);
    if (!dtype) return op_end(&call, NULL);
    bool paired = goes_in_pairs(s, a, b);
    tn_tensor *left = paired ? in_pairs(s, a) : widened(s, a, dtype);
    tn_tensor *right =
        paired ? tn_matrix_transpose(s, in_pairs(s, tn_matrix_transpose(s, b))) : widened(s, b, dtype);
    tn_tensor *out = op_allocate(s, tn_dtype_of(left), shape_ints(&shape));
    multiply_into(s, out, left, right, paired);
    if (tn_dtype_of(out) != dtype) out = tn_astype(s, out, dtype);
    grad_rule rule = {.backward = matmul_backward,
                      .reads = (b->node ? READS_INPUT(0) : 0) | (a->node ? READS_INPUT(1) : 0)};
    return op_end(&call, op_record(&call, out, &rule));
}
