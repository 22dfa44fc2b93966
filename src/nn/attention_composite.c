/* Attention as other operations. Where the scores would be many, the queries are taken a run at a time. */
#include "nn/attention.h"
#include "ops/fusion.h"

#include <math.h>
#include <tenon/arrange.h>
#include <tenon/axis.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/products.h>
#include <tenon/view.h>

/* The most scores at once, unless one query has more: on the CPU they should stay cached, and a GPU needs
 * filling. */
enum { CPU_SCORES = 1 << 20, DEVICE_SCORES = 1 << 26 };

typedef struct {
    attention a;
    tn_dtype dtype;
    int64_t run; /* of queries */
} settings;

/* The part of q or of the mask that is for queries [first, first + count). */
static tn_tensor *rows_for(tn_scope *s, tn_tensor *t, int64_t first, int64_t count) {
    return tn_rank(t) < 2 || t->shape[t->rank - 2] == 1 ? t : tn_slice(s, t, -2, first, first + count, 1);
}

static tn_tensor *with_shape(tn_scope *s, tn_tensor *t, shape_buffer shape) {
    return tn_reshape(s, t, shape_ints(&shape));
}

static tn_tensor *masked(tn_scope *s, const attention *a, tn_tensor *scores, tn_tensor *mask, int64_t first,
                         int64_t count) {
    tn_tensor *hidden = tn_float(s, -INFINITY);
    if (mask)
        scores = mask->dtype == TN_BOOL ? tn_where(s, mask, scores, hidden)
                                        : tn_add(s, scores, tn_astype(s, mask, tn_dtype_of(scores)));
    if (!a->causal) return scores;
    int64_t last = first + a->keys - a->queries;
    tn_tensor *last_seen = tn_expand_dims(s, tn_arange(s, TN_I64, last, last + count, 1), TN_AXES(1));
    return tn_where(s, tn_less_equal(s, tn_arange(s, TN_I64, 0, a->keys, 1), last_seen), scores, hidden);
}

/* `q` and `mask` are their rows for `count` queries from `first` on. The result is in the working dtype. */
static tn_tensor *attend(tn_scope *s, const settings *c, tn_tensor *const in[4], int64_t first,
                         int64_t count) {
    const attention *a = &c->a;
    int64_t sharing = a->heads / a->key_heads;
    shape_buffer full = attention_shape(a, a->heads, count, a->size);
    tn_tensor *q = tn_multiply(s, tn_astype(s, in[QUERIES], dtype_working(c->dtype)), tn_float(s, a->scale));
    /* The heads that share their keys are stacked into one matrix. */
    q = with_shape(s, tn_broadcast_to(s, q, shape_ints(&full)),
                   attention_shape(a, a->key_heads, sharing * count, a->size));
    tn_tensor *scores = tn_matmul(s, q, tn_matrix_transpose(s, in[KEYS]));
    scores = masked(s, a, with_shape(s, scores, attention_shape(a, a->heads, count, a->keys)), in[MASK],
                    first, count);

    tn_tensor *zero = tn_int(s, 0);
    tn_tensor *fully_masked =
        tn_all(s, tn_equal(s, scores, tn_float(s, -INFINITY)), TN_AXES(-1), TN_KEEP_AXES);
    tn_tensor *weights =
        tn_where(s, fully_masked, zero, tn_softmax(s, tn_where(s, fully_masked, zero, scores), -1));
    weights = with_shape(s, weights, attention_shape(a, a->key_heads, sharing * count, a->keys));
    return with_shape(s, tn_matmul(s, weights, in[VALUES]),
                      attention_shape(a, a->heads, count, a->value_size));
}

static void take_run(tn_scope *s, tn_tensor *const *whole, size_t operands, int64_t first, int64_t count,
                     tn_tensor *run[4]) {
    for (size_t i = 0; i < 4; i++) {
        run[i] = i < operands ? whole[i] : NULL;
        if (run[i] && (i == QUERIES || i == MASK)) run[i] = rows_for(s, run[i], first, count);
    }
}

/* Each run is done again, this time recorded, and differentiated by itself. */
static void runs_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const settings *c = node->settings;
    tn_dtype working = dtype_working(c->dtype);
    for (size_t i = 0; i < node->input_count; i++)
        if (grad_wanted(node, i)) grads[i] = tn_zeros(s, working, tn_shape(node->inputs[i]));
    tn_mark mark = tn_scope_mark(s);
    for (int64_t first = 0; first < c->a.queries && scope_ok(s); first += c->run) {
        int64_t count = smaller(c->run, c->a.queries - first);
        tn_tensor *in[4], *totals[4];
        take_run(s, node->inputs, node->input_count, first, count, in);
        take_run(s, grads, node->input_count, first, count, totals);
        tn_list *variables = tn_list_new(s);
        for (size_t i = 0; i < 4; i++)
            if (totals[i])
                tn_list_append(s, variables, NULL, in[i] = tn_variable(s, tn_astype(s, in[i], working)));
        bool was_recording = tn_set_recording(s, true);
        tn_tensor *out = attend(s, c, in, first, count);
        tn_set_recording(s, was_recording);
        tn_tensor *at_out = tn_astype(s, rows_for(s, dy, first, count), working);
        tn_list *found = tn_grad(s, out, variables, TN_OPTIONS(tn_grad_options, .gradient = at_out));
        for (size_t i = 0, next = 0; i < 4; i++)
            if (totals[i]) tn_assign(s, totals[i], tn_add(s, totals[i], tn_list_at(s, found, next++)));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

tn_tensor *attention_at_once(tn_scope *s, const attention *a, op_operands operands, tn_dtype dtype) {
    tn_tensor *in[4];
    take_run(s, operands.tensors, operands.count, 0, a->queries, in);
    return tn_astype(s, attend(s, &(settings){*a, dtype, a->queries}, in, 0, a->queries), dtype);
}

static tn_tensor *runs_composite(tn_scope *s, const grad_node *node, tn_tensor *const *inputs) {
    const settings *c = node->settings;
    return attention_at_once(s, &c->a, (op_operands){inputs, node->input_count, NULL}, c->dtype);
}

static tn_tensor *in_runs(tn_scope *s, const settings *c, op_operands operands) {
    const attention *a = &c->a;
    shape_buffer shape = attention_shape(a, a->heads, a->queries, a->value_size);
    tn_tensor *out = op_allocate(s, c->dtype, shape_ints(&shape));
    bool was_recording = tn_set_recording(s, false);
    tn_mark mark = tn_scope_mark(s);
    for (int64_t first = 0; first < a->queries && scope_ok(s); first += c->run) {
        int64_t count = smaller(c->run, a->queries - first);
        tn_tensor *in[4];
        take_run(s, operands.tensors, operands.count, first, count, in);
        tn_assign(s, rows_for(s, out, first, count), attend(s, c, in, first, count));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    tn_set_recording(s, was_recording);
    grad_rule rule = {runs_backward, READS_ALL_INPUTS, c, sizeof *c, NULL};
    return record_composite(s, out, operands.tensors, operands.count, &rule, runs_composite);
}

tn_tensor *attention_composite(tn_scope *s, const attention *a, op_operands operands, tn_dtype dtype) {
    shape_buffer of_query = attention_shape(a, a->heads, 1, a->keys);
    int64_t scores = shape_check(s, shape_ints(&of_query), dtype_size(dtype));
    if (scores < 0) return NULL;
    settings c = {*a, dtype, larger((s->device == TN_CPU ? CPU_SCORES : DEVICE_SCORES) / scores, 1)};
    return c.run < a->queries ? in_runs(s, &c, operands) : attention_at_once(s, a, operands, dtype);
}
