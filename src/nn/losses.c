/* Losses that go element by element. */
#include "nn/losses.h"

#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/view.h>

term loss_times(fusion *f, term x, double factor) {
    return factor == 1 ? x : term_binary(f, OP_multiply, x, term_float(factor));
}

term loss_scaled(fusion *f, tn_tensor *t, double factor) {
    return loss_times(f, term_cast(f, term_of(f, t), TN_F64), factor);
}

tn_tensor *loss_total(fusion *f, term x, double divisor, tn_dtype dtype) {
    tn_scope *s = f->s;
    tn_tensor *total = tn_reshape(s, fusion_reduce(f, x, REDUCE_SUM, ~(axis_set)0), TN_SCALAR);
    return tn_astype(s, tn_divide(s, total, tn_float(s, divisor)), dtype);
}

void loss_require_reduction(tn_scope *s, tn_loss_reduction kind) {
    if ((unsigned)kind > TN_LOSS_NONE) tn_fail(s, TN_ERR_ARGUMENT, "%d is not a known reduction", (int)kind);
}

/* factor * softplus(x). An outcome that is ruled out on both sides adds 0, not NaN. */
static term surprisal(fusion *f, term x, term factor) {
    term ruled_out = term_binary(f, OP_logical_and, term_binary(f, OP_equal, factor, term_int(0)),
                                 term_unary(f, OP_isinf, x));
    return term_binary(f, OP_multiply, factor,
                       term_unary(f, OP_softplus, term_where(f, ruled_out, term_int(0), x)));
}

static tn_tensor *binary_losses(tn_scope *s, tn_tensor *logits, tn_tensor *targets,
                                const tn_binary_cross_entropy_options *o, tn_dtype dtype) {
    fusion f;
    fusion_begin(&f, s);
    term x = term_cast(&f, term_of(&f, logits), dtype), yes = term_cast(&f, term_of(&f, targets), dtype);
    term no = term_binary(&f, OP_subtract, term_int(1), yes);
    if (o->positive_weight) yes = term_binary(&f, OP_multiply, yes, term_of(&f, o->positive_weight));
    term loss = surprisal(&f, x, no);
    loss = term_binary(&f, OP_add, loss, surprisal(&f, term_unary(&f, OP_negative, x), yes));
    return fusion_map(&f, o->weight ? term_binary(&f, OP_multiply, loss, term_of(&f, o->weight)) : loss);
}

tn_tensor *tn_binary_cross_entropy(tn_scope *s, tn_tensor *logits, tn_tensor *targets,
                                   const tn_binary_cross_entropy_options *options) {
    tn_binary_cross_entropy_options o = {0};
    if (!op_read_options(s, "binary_cross_entropy", &o, offsetof(tn_binary_cross_entropy_options, reserved),
                         options))
        return NULL;
    tn_tensor *weights[] = {o.weight ? o.weight : logits, o.positive_weight ? o.positive_weight : logits};
    op_call call;
    if (!op_begin(&call, s, "binary_cross_entropy", OPERANDS(logits, targets, weights[0], weights[1])))
        return NULL;
    if (!shape_equal(tn_shape(logits), tn_shape(targets)))
        tn_fail(s, TN_ERR_SHAPE, "the logits %s and the targets %s differ in shape", LABEL(logits),
                LABEL(targets));
    for (size_t i = 0; i < COUNT_OF(weights); i++)
        if (!shape_broadcasts_to(tn_shape(weights[i]), tn_shape(logits)))
            tn_fail(s, TN_ERR_SHAPE, "the weight %s does not broadcast to the logits %s", LABEL(weights[i]),
                    LABEL(logits));
    loss_require_reduction(s, o.reduction);
    tn_dtype dtype = dtype_real(op_promote(s, OPERANDS(logits, targets)));
    if (!scope_ok(s)) return op_end(&call, NULL);
    tn_tensor *loss = binary_losses(s, logits, targets, &o, dtype_working(dtype));
    if (o.reduction != TN_LOSS_NONE)
        loss = (o.reduction == TN_LOSS_MEAN ? tn_mean : tn_sum)(s, loss, TN_ALL_AXES, TN_DROP_AXES);
    return op_end(&call, tn_astype(s, loss, dtype));
}

static term scaled_gap(fusion *f, tn_tensor *predictions, tn_tensor *targets, double scale) {
    if (scale == 1) return term_difference(f, term_of(f, predictions), term_of(f, targets));
    return term_binary(f, OP_subtract, loss_scaled(f, predictions, scale), loss_scaled(f, targets, scale));
}

static void squared_error_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    double scale = dy->dtype == TN_F64 ? 0.5 : 1;
    tn_tensor *share = tn_divide(s, tn_astype(s, dy, TN_F64), tn_int(s, node->inputs[0]->count));
    for (size_t i = 0; i < 2; i++) {
        if (!grad_wanted(node, i)) continue;
        fusion f;
        fusion_begin(&f, s);
        term gap = scaled_gap(&f, node->inputs[i], node->inputs[1 - i], scale);
        term slope = loss_times(&f, term_binary(&f, OP_multiply, gap, term_of(&f, share)), 2 / scale);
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
    tn_tensor *loss = loss_total(&f, term_unary(&f, OP_square, gap), count * scale * scale, dtype);
    grad_rule rule = {.backward = squared_error_backward, .reads = READS_ALL_INPUTS};
    return op_end(&call, op_record(&call, loss, &rule));
}
