/* Layers and losses that are made of other operations, from which they take their gradients. */
#include "ops/reduce.h"

#include <tenon/axis.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/index.h>
#include <tenon/layers.h>
#include <tenon/train.h>
#include <tenon/view.h>

/* As an index, a marker for "no class" such as -1 would silently count from the end. */
static void refuse_negative(tn_scope *s, tn_tensor *indices, const char *name) {
    if (!dtype_is_signed(indices->dtype) || indices->count == 0) return;
    int64_t lowest = tn_item_int(s, tn_min(s, indices, TN_ALL_AXES, TN_DROP_AXES));
    if (lowest < 0) tn_fail(s, TN_ERR_INDEX, "%s must not be negative, got %" PRId64, name, lowest);
}

tn_tensor *tn_embedding(tn_scope *s, tn_tensor *table, tn_tensor *ids) {
    op_call call;
    if (!op_begin(&call, s, "embedding", OPERANDS(table, ids))) return NULL;
    op_require_rank(s, table, "table", 2, 2);
    refuse_negative(s, ids, "ids");
    return op_end(&call, tn_take(s, table, ids, 0));
}

static term centred(fusion *f, tn_tensor *x, tn_tensor *mean) {
    term centre = term_of(f, mean);
    return term_binary(f, OP_subtract, term_cast(f, term_of(f, x), centre.dtype), centre);
}

/* The last axes of `x`, which `weight` must match. */
static axis_set normalised_axes(tn_scope *s, const tn_tensor *x, const tn_tensor *weight,
                                const tn_tensor *bias) {
    int first = x->rank - weight->rank;
    if (first < 0 || !shape_equal((tn_ints){x->shape + first, (size_t)weight->rank}, tn_shape(weight)))
        tn_fail(s, TN_ERR_SHAPE, "the weight %s does not match the last axes of %s", LABEL(weight), LABEL(x));
    if (!shape_broadcasts_to(tn_shape(bias), tn_shape(weight)))
        tn_fail(s, TN_ERR_SHAPE, "the bias %s does not broadcast to the weight %s", LABEL(bias),
                LABEL(weight));
    return scope_ok(s) ? ((axis_set)1 << x->rank) - ((axis_set)1 << first) : 0;
}

tn_tensor *tn_layer_norm(tn_scope *s, tn_tensor *x, tn_tensor *weight, tn_tensor *bias, double epsilon) {
    op_call call;
    if (!op_begin(&call, s, "layer_norm", OPERANDS(x, weight, bias))) return NULL;
    op_require_rank(s, weight, "weight", 1, TN_MAX_RANK);
    if (!(epsilon >= 0)) tn_fail(s, TN_ERR_ARGUMENT, "epsilon is %g, but must be 0 or more", epsilon);
    axis_set axes = normalised_axes(s, x, weight, bias);
    tn_dtype dtype = dtype_real(op_promote(s, call.operands)), working = dtype_working(dtype);
    tn_tensor *count = tn_int(s, weight->count);
    tn_tensor *mean =
        tn_astype(s, tn_divide(s, reduce_fold(s, x, working, REDUCE_SUM, axes), count), working);

    /* The gaps sum to zero, so the variance has no gradient through the mean. */
    fusion f;
    fusion_begin(&f, s);
    term square = term_unary(&f, OP_square, centred(&f, x, tn_detach(s, mean)));
    tn_tensor *variance = tn_divide(s, fusion_reduce(&f, square, REDUCE_SUM, axes), count);
    tn_tensor *deviation = tn_sqrt(s, tn_add(s, variance, tn_float(s, epsilon)));
    tn_tensor *scale = tn_astype(s, tn_reciprocal(s, deviation), working);

    fusion_begin(&f, s);
    term unit = term_binary(&f, OP_multiply, centred(&f, x, mean), term_of(&f, scale));
    term y =
        term_binary(&f, OP_add, term_binary(&f, OP_multiply, unit, term_of(&f, weight)), term_of(&f, bias));
    return op_end(&call, fusion_map(&f, term_cast(&f, y, dtype)));
}

tn_tensor *tn_dropout(tn_scope *s, tn_generator *generator, tn_tensor *x, double probability) {
    op_call call;
    if (!op_begin(&call, s, "dropout", OPERANDS(x))) return NULL;
    scope_require(s, generator, "generator");
    if (!dtype_is_float(x->dtype)) tn_fail(s, TN_ERR_DTYPE, "x must be of floats, got %s", LABEL(x));
    if (!(probability >= 0 && probability <= 1))
        tn_fail(s, TN_ERR_ARGUMENT, "the probability is %g, but must be from 0 to 1", probability);
    if (probability == 0) return op_end(&call, op_strong(s, x));

    /* The gradient keeps the mask, which is a quarter of the size of the draws. */
    tn_tensor *draws = tn_random_uniform(s, generator, TN_F32, tn_shape(x), 0, 1);
    tn_tensor *kept = tn_greater_equal(s, draws, tn_float(s, probability));
    fusion f;
    fusion_begin(&f, s);
    term wide = term_cast(&f, term_of(&f, x), dtype_working(x->dtype));
    term scaled = term_binary(&f, OP_multiply, wide, term_float(probability < 1 ? 1 / (1 - probability) : 0));
    term y = term_where(&f, term_of(&f, kept), scaled, term_int(0));
    return op_end(&call, fusion_map(&f, term_cast(&f, y, x->dtype)));
}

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
    refuse_negative(s, classes, "classes");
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
