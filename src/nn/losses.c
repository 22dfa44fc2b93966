/* Losses. Each is a mean that is worked out in f64, and is in range whenever that mean is. */
#include "nn/embedding.h"
#include "ops/reduce.h"

#include <math.h>
#include <tenon/axis.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/index.h>
#include <tenon/train.h>
#include <tenon/view.h>

static term times(fusion *f, term x, double factor) {
    return factor == 1 ? x : term_binary(f, OP_multiply, x, term_float(factor));
}

static term scaled(fusion *f, tn_tensor *t, double factor) {
    return times(f, term_cast(f, term_of(f, t), TN_F64), factor);
}

/* The sum of `x` over the whole fusion, divided by `divisor`: a scalar of `dtype`. */
static tn_tensor *total_over(fusion *f, term x, double divisor, tn_dtype dtype) {
    tn_scope *s = f->s;
    tn_tensor *total = tn_reshape(s, fusion_reduce(f, x, REDUCE_SUM, ~(axis_set)0), TN_SCALAR);
    return tn_astype(s, tn_divide(s, total, tn_float(s, divisor)), dtype);
}

/* -log softmax(x) is largest - x + logarithm, with one of each for a sample. */
typedef struct {
    tn_tensor *largest, *logarithm;
} partition;

static axis_set class_axis(const tn_tensor *logits) {
    return (axis_set)1 << (logits->rank - 1);
}

static int64_t sample_count(const tn_tensor *logits) {
    return shape_product(tn_shape(logits), 0, logits->rank - 1);
}

static partition partition_of(tn_scope *s, tn_tensor *logits, tn_dtype working) {
    tn_tensor *largest = reduce_fold(s, logits, working, REDUCE_MAX, class_axis(logits));
    fusion f;
    fusion_begin(&f, s);
    term x = term_cast(&f, term_of(&f, logits), working);
    term weight = term_unary(&f, OP_exp, term_binary(&f, OP_subtract, x, term_of(&f, largest)));
    return (partition){largest, tn_log(s, fusion_reduce(&f, weight, REDUCE_SUM, class_axis(logits)))};
}

/* Half of -log softmax at the logits `x`, since the whole can overflow. */
static term half_surprise(fusion *f, tn_tensor *x, partition p) {
    term gap = term_binary(f, OP_subtract, scaled(f, p.largest, 0.5), scaled(f, x, 0.5));
    return term_binary(f, OP_add, gap, scaled(f, p.logarithm, 0.5));
}

/* A class that is ruled out on both sides adds 0, not NaN. */
static term half_surprise_if_possible(fusion *f, tn_tensor *logits, tn_tensor *targets, partition p) {
    term surprise = half_surprise(f, logits, p), zero = term_int(0);
    term ruled_out = term_binary(f, OP_logical_and, term_binary(f, OP_equal, term_of(f, targets), zero),
                                 term_unary(f, OP_isinf, surprise));
    return term_where(f, ruled_out, zero, surprise);
}

/* (softmax * sum(targets) - targets) * share, where a class stands for a target of 1 in its place. */
static tn_tensor *logits_gradient(tn_scope *s, tn_tensor *logits, tn_tensor *targets, tn_tensor *share) {
    tn_dtype working = tn_dtype_of(share);
    tn_tensor *softmax = tn_softmax(s, tn_astype(s, logits, working), -1);
    fusion f;
    fusion_begin(&f, s);
    term predicted = term_of(&f, softmax), target;
    if (dtype_is_float(targets->dtype)) {
        tn_tensor *mass =
            tn_astype(s, reduce_fold(s, targets, working, REDUCE_SUM, class_axis(logits)), working);
        predicted = term_binary(&f, OP_multiply, predicted, term_of(&f, mass));
        target = term_of(&f, targets);
    } else {
        tn_tensor *chosen = tn_expand_dims(s, tn_astype(s, targets, TN_I64), TN_AXES(-1));
        tn_tensor *classes = tn_arange(s, TN_I64, 0, logits->shape[logits->rank - 1], 1);
        target = term_binary(&f, OP_equal, term_of(&f, chosen), term_of(&f, classes));
    }
    term excess = term_binary(&f, OP_subtract, predicted, term_cast(&f, target, working));
    return fusion_map(&f,
                      term_cast(&f, term_binary(&f, OP_multiply, excess, term_of(&f, share)), logits->dtype));
}

static void cross_entropy_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    tn_tensor *logits = node->inputs[0], *targets = node->inputs[1];
    tn_dtype working = dtype_working(dy->dtype);
    tn_tensor *share = tn_divide(s, tn_astype(s, dy, working), tn_int(s, sample_count(logits)));
    if (grad_wanted(node, 0)) grads[0] = logits_gradient(s, logits, targets, share);
    if (!grad_wanted(node, 1)) return;
    partition p = partition_of(s, logits, working);
    fusion f;
    fusion_begin(&f, s);
    term half =
        term_binary(&f, OP_multiply, half_surprise_if_possible(&f, logits, targets, p), term_of(&f, share));
    grads[1] = fusion_map(&f, term_cast(&f, times(&f, half, 2), targets->dtype));
}

static tn_tensor *cross_entropy_of(tn_scope *s, tn_tensor *logits, tn_tensor *targets, tn_dtype dtype) {
    bool soft = dtype_is_float(tn_dtype_of(targets));
    if (!scope_ok(s)) return NULL;
    int64_t samples = sample_count(logits);
    if (!targets->count) return tn_full(s, dtype, TN_SCALAR, tn_float(s, samples ? 0 : NAN));
    if (!soft) embedding_refuse_negative(s, targets, "classes");
    tn_tensor *chosen =
        soft ? NULL : tn_take_along_axis(s, logits, tn_expand_dims(s, targets, TN_AXES(-1)), -1);
    partition p = partition_of(s, logits, dtype_working(dtype));
    fusion f;
    fusion_begin(&f, s);
    term half = soft ? half_surprise_if_possible(&f, logits, targets, p) : half_surprise(&f, chosen, p);
    half = times(&f, half, 1 / (double)samples);
    return total_over(&f, soft ? term_binary(&f, OP_multiply, half, term_of(&f, targets)) : half, 0.5, dtype);
}

tn_tensor *tn_cross_entropy(tn_scope *s, tn_tensor *logits, tn_tensor *targets) {
    op_call call;
    if (!op_begin(&call, s, "cross_entropy", OPERANDS(logits, targets))) return NULL;
    if (!op_require_rank(s, logits, "logits", 1, TN_MAX_RANK)) return op_end(&call, NULL);
    bool soft = dtype_is_float(targets->dtype);
    tn_ints samples = {logits->shape, (size_t)logits->rank - 1};
    if (!shape_equal(tn_shape(targets), soft ? tn_shape(logits) : samples))
        tn_fail(s, TN_ERR_SHAPE, "logits %s need integer targets %s or float ones of their own shape, got %s",
                LABEL(logits), SHAPE_LABEL(samples), LABEL(targets));
    tn_dtype dtype = dtype_real(soft ? op_promote(s, call.operands) : logits->dtype);
    tn_tensor *loss = cross_entropy_of(s, tn_detach(s, logits), tn_detach(s, targets), dtype);
    return op_end(
        &call,
        op_record(&call, loss, &(grad_rule){.backward = cross_entropy_backward, .reads = READS_ALL_INPUTS}));
}

static term scaled_gap(fusion *f, tn_tensor *predictions, tn_tensor *targets, double scale) {
    if (scale == 1) return term_difference(f, term_of(f, predictions), term_of(f, targets));
    return term_binary(f, OP_subtract, scaled(f, predictions, scale), scaled(f, targets, scale));
}

static void squared_error_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    double scale = dy->dtype == TN_F64 ? 0.5 : 1;
    tn_tensor *share = tn_divide(s, tn_astype(s, dy, TN_F64), tn_int(s, node->inputs[0]->count));
    for (size_t i = 0; i < 2; i++) {
        if (!grad_wanted(node, i)) continue;
        fusion f;
        fusion_begin(&f, s);
        term gap = scaled_gap(&f, node->inputs[i], node->inputs[1 - i], scale);
        term slope = times(&f, term_binary(&f, OP_multiply, gap, term_of(&f, share)), 2 / scale);
        grads[i] = fusion_map(&f, term_cast(&f, slope, node->inputs[i]->dtype));
    }
}

tn_tensor *tn_mean_squared_error(tn_scope *s, tn_tensor *predictions, tn_tensor *targets) {
    op_call call;
    if (!op_begin(&call, s, "mean_squared_error", OPERANDS(predictions, targets))) return NULL;
    if (!shape_equal(tn_shape(predictions), tn_shape(targets)))
        tn_fail(s, TN_ERR_SHAPE, "the predictions %s and the targets %s differ in shape", LABEL(predictions),
                LABEL(targets));
    tn_dtype dtype = dtype_real(op_promote(s, call.operands));
    /* f64 has nothing wider, so it is scaled by a power of two that keeps the sum below the mean. */
    double count = (double)predictions->count, scale = 1;
    while (dtype == TN_F64 && count * scale * scale > 1)
        scale /= 2;
    fusion f;
    fusion_begin(&f, s);
    term gap = scaled_gap(&f, tn_detach(s, predictions), tn_detach(s, targets), scale);
    tn_tensor *loss = total_over(&f, term_unary(&f, OP_square, gap), count * scale * scale, dtype);
    grad_rule rule = {.backward = squared_error_backward, .reads = READS_ALL_INPUTS};
    return op_end(&call, op_record(&call, loss, &rule));
}
