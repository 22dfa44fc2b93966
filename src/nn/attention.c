/* Scaled dot-product attention: its checks, and the way through the back end's kernel. */
#include "nn/attention.h"

#include "ops/matmul.h"

#include <math.h>
#include <tenon/attention.h>
#include <tenon/view.h>

shape_buffer attention_shape(const attention *a, int64_t heads, int64_t rows, int64_t columns) {
    shape_buffer shape = a->batch;
    shape.values[shape.rank++] = heads;
    shape.values[shape.rank++] = rows;
    shape.values[shape.rank++] = columns;
    return shape;
}

static void count_heads(tn_scope *s, attention *a) {
    int64_t of_q = size_back(a->q, 3), of_k = size_back(a->k, 3), of_v = size_back(a->v, 3);
    a->key_heads = of_k == 1 ? of_v : of_k;
    a->heads = of_q == 1 ? a->key_heads : of_q;
    if (of_v != 1 && of_v != a->key_heads)
        tn_fail(s, TN_ERR_SHAPE, "k %s and v %s differ in their heads", LABEL(a->k), LABEL(a->v));
    else if (a->key_heads ? a->heads % a->key_heads : a->heads)
        tn_fail(s, TN_ERR_SHAPE, "the heads of q %s are no multiple of those of k %s", LABEL(a->q),
                LABEL(a->k));
}

static void check_mask(tn_scope *s, const attention *a, int rank) {
    shape_buffer shape = attention_shape(a, a->heads, a->queries, a->keys);
    tn_ints scores = {shape.values + shape.rank - rank, (size_t)rank};
    if (a->mask->dtype != TN_BOOL && !dtype_is_float(a->mask->dtype))
        tn_fail(s, TN_ERR_DTYPE, "the mask must be bool or of floats, got %s", LABEL(a->mask));
    if (!shape_broadcasts_to(tn_shape(a->mask), scores))
        tn_fail(s, TN_ERR_SHAPE, "the mask %s does not broadcast to the scores %s", LABEL(a->mask),
                SHAPE_LABEL(scores));
}

/* Fills in the sizes. Returns the rank of the result. */
static int measure(tn_scope *s, attention *a) {
    const tn_tensor *given[] = {a->q, a->k, a->v};
    int rank = 2;
    for (int i = 0; i < 3 && op_require_rank(s, given[i], (const char *[]){"q", "k", "v"}[i], 2, TN_MAX_RANK);
         i++) {
        rank = (int)larger(rank, given[i]->rank);
        if (!dtype_is_float(given[i]->dtype))
            tn_fail(s, TN_ERR_DTYPE, "needs floats, got %s", LABEL(given[i]));
        if (!shape_broadcast(&a->batch, (tn_ints){given[i]->shape, (size_t)larger(given[i]->rank - 3, 0)}))
            tn_fail(s, TN_ERR_SHAPE, "the batch axes of q %s, k %s and v %s do not broadcast", LABEL(a->q),
                    LABEL(a->k), LABEL(a->v));
    }
    count_heads(s, a);
    a->queries = size_back(a->q, 2);
    a->keys = size_back(a->k, 2);
    a->size = size_back(a->q, 1);
    a->value_size = size_back(a->v, 1);
    if (size_back(a->k, 1) != a->size)
        tn_fail(s, TN_ERR_SHAPE, "q %s and k %s differ in their last axis", LABEL(a->q), LABEL(a->k));
    if (size_back(a->v, 2) != a->keys)
        tn_fail(s, TN_ERR_SHAPE, "k %s and v %s differ in length", LABEL(a->k), LABEL(a->v));
    if (a->mask && scope_ok(s)) check_mask(s, a, rank);
    return rank;
}

static tn_tensor *allocate(tn_scope *s, tn_dtype dtype, shape_buffer shape) {
    return op_allocate(s, dtype, shape_ints(&shape));
}

static void attention_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    attention a = *(const attention *)node->settings;
    a.q = node->inputs[QUERIES];
    a.k = node->inputs[KEYS];
    a.v = node->inputs[VALUES];
    a.mask = node->input_count > MASK ? node->inputs[MASK] : NULL;
    shape_buffer keys = attention_shape(&a, a.key_heads, a.keys, a.size);
    shape_buffer values = attention_shape(&a, a.key_heads, a.keys, a.value_size);
    grads[QUERIES] = allocate(s, TN_F32, attention_shape(&a, a.heads, a.queries, a.size));
    grads[KEYS] = tn_zeros(s, TN_F32, shape_ints(&keys));
    grads[VALUES] = tn_zeros(s, TN_F32, shape_ints(&values));
    if (scope_ok(s)) backend_of(s)->attention->backward(s, &a, node->result, node->held, dy, grads);
}

static tn_tensor *kernel_composite(tn_scope *s, const grad_node *node, tn_tensor *const *inputs) {
    return attention_at_once(s, node->settings, (op_operands){inputs, node->input_count, NULL}, TN_F32);
}

static tn_tensor *by_kernel(op_call *call, const attention *a, tn_dtype dtype) {
    tn_scope *s = call->scope.s;
    tn_tensor *out = allocate(s, dtype, attention_shape(a, a->heads, a->queries, a->value_size));
    bool recorded = record_needed(s, call->operands.tensors, call->operands.count);
    tn_tensor *statistics =
        recorded ? allocate(s, TN_F32, attention_shape(a, a->heads, a->queries, 2)) : NULL;
    if (scope_ok(s)) backend_of(s)->attention->forward(s, a, out, statistics);
    grad_rule rule = {attention_backward, READS_ALL_INPUTS | READS_RESULT, a, sizeof *a, statistics};
    return record_composite(s, out, call->operands.tensors, call->operands.count, &rule, kernel_composite);
}

static tn_tensor *by_any_way(op_call *call, const attention *a, tn_dtype dtype) {
    tn_scope *s = call->scope.s;
    shape_buffer shape = attention_shape(a, a->heads, a->queries, a->value_size);
    int64_t count = shape_check(s, shape_ints(&shape), dtype_size(dtype));
    const backend *device = backend_of(s);
    if (!device || count <= 0 || !a->keys)
        return record_constant(s, tn_zeros(s, dtype, shape_ints(&shape)), call->operands.tensors,
                               call->operands.count);
    bool sizes_suit = a->size && larger(a->size, a->value_size) <= ATTENTION_MOST_SIZE;
    bool has_kernel =
        device->attention && dtype != TN_F64 && sizes_suit && !(a->mask && a->mask->node && s->recording);
    return has_kernel ? by_kernel(call, a, dtype) : attention_composite(s, a, call->operands, dtype);
}

static tn_tensor *attend(op_call *call, const tn_attention_options *o) {
    tn_scope *s = call->scope.s;
    tn_tensor *const *in = call->operands.tensors;
    attention a = {.q = in[QUERIES], .k = in[KEYS], .v = in[VALUES], .mask = o->mask, .causal = o->causal};
    int rank = measure(s, &a);
    if (!isfinite(o->scale)) tn_fail(s, TN_ERR_ARGUMENT, "the scale is %g, but must be finite", o->scale);
    a.scale = o->scale != 0 ? o->scale : 1 / sqrt((double)larger(a.size, 1));
    tn_dtype dtype = op_promote(s, (op_operands){in, MASK, NULL});
    tn_tensor *out = scope_ok(s) ? by_any_way(call, &a, dtype) : NULL;
    return rank == 2 ? tn_squeeze(s, out, TN_AXES(0)) : out;
}

tn_tensor *tn_attention(tn_scope *s, tn_tensor *q, tn_tensor *k, tn_tensor *v,
                        const tn_attention_options *options) {
    tn_attention_options o = {0};
    op_call call;
    if (!op_read_options(s, "attention", &o, offsetof(tn_attention_options, reserved), options)) return NULL;
    tn_tensor *mask = o.mask;
    if (!op_begin(&call, s, "attention", mask ? OPERANDS(q, k, v, mask) : OPERANDS(q, k, v))) return NULL;
    return op_end(&call, attend(&call, &o));
}
