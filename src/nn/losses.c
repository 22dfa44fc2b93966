/* Losses. They are made of other operations, from which they take their gradients. */
#include "nn/embedding.h"
#include "ops/fusion.h"

#include <tenon/axis.h>
#include <tenon/elementwise.h>
#include <tenon/index.h>
#include <tenon/train.h>
#include <tenon/view.h>

/* The sum of `x` over the whole fusion, divided by `divisor`: a scalar of `dtype`. */
static tn_tensor *total_over(fusion *f, term x, int64_t divisor, tn_dtype dtype) {
    tn_scope *s = f->s;
    tn_tensor *total = tn_reshape(s, fusion_reduce(f, x, REDUCE_SUM, ~(axis_set)0), TN_SCALAR);
    return tn_astype(s, tn_divide(s, total, tn_int(s, divisor)), dtype);
}

/* Each target's probability times its logarithm. A class that is ruled out on both sides adds 0, not NaN. */
static term weighted_logarithms(fusion *f, tn_tensor *logarithms, tn_tensor *targets) {
    term logarithm = term_of(f, logarithms), target = term_of(f, targets), zero = term_int(0);
    term ruled_out = term_binary(f, OP_logical_and, term_binary(f, OP_equal, target, zero),
                                 term_unary(f, OP_isinf, logarithm));
    return term_binary(f, OP_multiply, target, term_where(f, ruled_out, zero, logarithm));
}

static term chosen_logarithms(fusion *f, tn_tensor *logarithms, tn_tensor *classes) {
    tn_scope *s = f->s;
    embedding_refuse_negative(s, classes, "classes");
    return term_of(f, tn_take_along_axis(s, logarithms, tn_expand_dims(s, classes, TN_AXES(-1)), -1));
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
    tn_tensor *logarithms = tn_log_softmax(s, tn_astype(s, logits, dtype_working(dtype)), -1);
    fusion f;
    fusion_begin(&f, s);
    term each = (soft ? weighted_logarithms : chosen_logarithms)(&f, logarithms, targets);
    term loss = term_unary(&f, OP_negative, each);
    return op_end(&call, total_over(&f, loss, shape_product(samples, 0, logits->rank - 1), dtype));
}

tn_tensor *tn_mean_squared_error(tn_scope *s, tn_tensor *predictions, tn_tensor *targets) {
    op_call call;
    if (!op_begin(&call, s, "mean_squared_error", OPERANDS(predictions, targets))) return NULL;
    if (!shape_equal(tn_shape(predictions), tn_shape(targets)))
        tn_fail(s, TN_ERR_SHAPE, "the predictions %s and the targets %s differ in shape", LABEL(predictions),
                LABEL(targets));
    tn_dtype dtype = dtype_real(op_promote(s, call.operands));
    fusion f;
    fusion_begin(&f, s);
    term predicted = term_cast(&f, term_of(&f, predictions), dtype_working(dtype));
    term gap = term_binary(&f, OP_subtract, predicted, term_of(&f, targets));
    return op_end(&call, total_over(&f, term_unary(&f, OP_square, gap), predictions->count, dtype));
}
