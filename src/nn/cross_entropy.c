/* Cross-entropy over classes. It is worked out in f64, and is in range whenever its result is. */
#include "nn/embedding.h"
#include "nn/losses.h"
#include "ops/reduce.h"

#include <math.h>
#include <tenon/axis.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/index.h>
#include <tenon/view.h>

/* The operands of a record are the logits, the targets, and the weight if there is one. */
typedef struct {
    int64_t ignored;
    double smoothing;
    tn_loss_reduction reduction;
    bool ignores; /* whether any sample is of the ignored class */
} entropy_settings;

/* What has one value for each sample has a last axis of size 1. */
typedef struct {
    entropy_settings settings;
    tn_tensor *logits, *weight;
    tn_tensor *probabilities, *classes; /* one of the two; an ignored sample is of class 0 here */
    tn_tensor *kept;                    /* NULL if all samples are */
    axis_set class_axis;
} entropy;

static entropy entropy_of(tn_scope *s, tn_tensor *const *inputs, size_t count, entropy_settings settings) {
    entropy e = {settings, inputs[0], count > 2 ? tn_detach(s, inputs[2]) : NULL,
                 .class_axis = (axis_set)1 << (inputs[0]->rank - 1)};
    if (dtype_is_float(inputs[1]->dtype)) {
        e.probabilities = inputs[1];
        return e;
    }
    e.classes = tn_expand_dims(s, inputs[1], TN_AXES(-1));
    if (!settings.ignores) return e;
    e.kept = tn_not_equal(s, tn_astype(s, e.classes, TN_I64), tn_int(s, settings.ignored));
    e.classes = tn_where(s, e.kept, e.classes, tn_int(s, 0));
    return e;
}

static term if_kept(fusion *f, const entropy *e, term x) {
    return e->kept ? term_where(f, term_of(f, e->kept), x, term_int(0)) : x;
}

static term weighted(fusion *f, term x, tn_tensor *weight) {
    return weight ? term_binary(f, OP_multiply, x, term_cast(f, term_of(f, weight), x.dtype)) : x;
}

static tn_tensor *weights_of_samples(tn_scope *s, const entropy *e) {
    return e->weight ? tn_take(s, e->weight, e->classes, 0) : NULL;
}

/* What the sum over samples is divided by: a scalar. */
static tn_tensor *divisor_of(tn_scope *s, const entropy *e) {
    if (!scope_ok(s) || e->settings.reduction != TN_LOSS_MEAN) return tn_int(s, 1);
    if (!e->classes || !(e->kept || e->weight))
        return tn_int(s, shape_product(tn_shape(e->logits), 0, e->logits->rank - 1));
    fusion f;
    fusion_begin(&f, s);
    term share = if_kept(&f, e, e->weight ? loss_scaled(&f, weights_of_samples(s, e), 1) : term_float(1));
    return loss_total(&f, term_cast(&f, share, TN_F64), 1, TN_F64);
}

/* Each class's factor in a sample's loss: its target, smoothed and weighted. */
static term target_term(fusion *f, const entropy *e, tn_dtype dtype) {
    tn_scope *s = f->s;
    int64_t count = tn_dim(s, e->logits, -1);
    term target = term_of(f, e->classes ? tn_astype(s, e->classes, TN_I64) : e->probabilities);
    if (e->classes) target = term_binary(f, OP_equal, target, term_of(f, tn_arange(s, TN_I64, 0, count, 1)));
    target = loss_times(f, term_cast(f, target, dtype), 1 - e->settings.smoothing);
    if (e->settings.smoothing > 0)
        target = term_binary(f, OP_add, target, term_float(e->settings.smoothing / (double)count));
    return weighted(f, target, e->weight);
}

/* -log softmax(x) is largest - x + logarithm, with one of each for a sample. */
typedef struct {
    tn_tensor *largest, *logarithm;
} partition;

static partition partition_of(tn_scope *s, const entropy *e, tn_dtype working) {
    tn_tensor *largest = reduce_fold(s, e->logits, working, REDUCE_MAX, e->class_axis);
    fusion f;
    fusion_begin(&f, s);
    term x = term_cast(&f, term_of(&f, e->logits), working);
    term weight = term_unary(&f, OP_exp, term_binary(&f, OP_subtract, x, term_of(&f, largest)));
    return (partition){largest, tn_log(s, fusion_reduce(&f, weight, REDUCE_SUM, e->class_axis))};
}

/* Half of -log softmax at the logits `x`, since the whole can overflow. */
static term half_surprisal(fusion *f, tn_tensor *x, partition p) {
    term gap = term_binary(f, OP_subtract, loss_scaled(f, p.largest, 0.5), loss_scaled(f, x, 0.5));
    return term_binary(f, OP_add, gap, loss_scaled(f, p.logarithm, 0.5));
}

/* A class that is ruled out on both sides adds 0, not NaN. */
static term half_surprisal_if_possible(fusion *f, tn_tensor *logits, term target, partition p) {
    term surprisal = half_surprisal(f, logits, p), zero = term_int(0);
    term ruled_out = term_binary(f, OP_logical_and, term_binary(f, OP_equal, target, zero),
                                 term_unary(f, OP_isinf, surprisal));
    return term_where(f, ruled_out, zero, surprisal);
}

static bool is_one_class(const entropy *e) {
    return e->classes && e->settings.smoothing == 0;
}

/* (softmax * sum(targets) - targets) * share */
static tn_tensor *logits_gradient(tn_scope *s, const entropy *e, tn_tensor *share) {
    tn_dtype working = tn_dtype_of(share);
    tn_tensor *softmax = tn_softmax(s, tn_astype(s, e->logits, working), -1);
    fusion f;
    fusion_begin(&f, s);
    tn_tensor *mass = is_one_class(e)
                          ? weights_of_samples(s, e)
                          : fusion_reduce(&f, target_term(&f, e, working), REDUCE_SUM, e->class_axis);
    fusion_begin(&f, s);
    term predicted = weighted(&f, term_of(&f, softmax), mass ? tn_astype(s, mass, working) : NULL);
    term excess = term_binary(&f, OP_subtract, predicted, target_term(&f, e, working));
    term gradient = if_kept(&f, e, weighted(&f, excess, share));
    return fusion_map(&f, term_cast(&f, gradient, tn_dtype_of(e->logits)));
}

static void cross_entropy_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const entropy_settings *settings = node->settings;
    entropy e = entropy_of(s, node->inputs, node->input_count, *settings);
    tn_dtype working = dtype_working(dy->dtype);
    tn_tensor *share = tn_astype(s, tn_divide(s, tn_astype(s, dy, working), divisor_of(s, &e)), working);
    if (settings->reduction == TN_LOSS_NONE) share = tn_expand_dims(s, share, TN_AXES(-1));
    if (grad_wanted(node, 0)) grads[0] = logits_gradient(s, &e, share);
    if (!grad_wanted(node, 1)) return;
    partition p = partition_of(s, &e, working);
    fusion f;
    fusion_begin(&f, s);
    term half = half_surprisal_if_possible(&f, e.logits, target_term(&f, &e, TN_F64), p);
    half = weighted(&f, weighted(&f, half, e.weight), share);
    grads[1] = fusion_map(
        &f, term_cast(&f, loss_times(&f, half, 2 * (1 - settings->smoothing)), node->inputs[1]->dtype));
}

static tn_tensor *loss_of(tn_scope *s, const entropy *e, tn_dtype dtype) {
    /* This also checks the classes. */
    tn_tensor *chosen = e->classes ? tn_take_along_axis(s, e->logits, e->classes, -1) : NULL;
    tn_tensor *share = tn_reciprocal(s, tn_astype(s, divisor_of(s, e), TN_F64));
    partition p = partition_of(s, e, dtype_working(dtype));
    fusion f;
    fusion_begin(&f, s);
    term half;
    if (is_one_class(e)) {
        half = weighted(&f, if_kept(&f, e, half_surprisal(&f, chosen, p)), share);
        half = weighted(&f, half, weights_of_samples(s, e));
    } else {
        term target = target_term(&f, e, TN_F64);
        half = weighted(&f, if_kept(&f, e, half_surprisal_if_possible(&f, e->logits, target, p)), share);
        half = term_binary(&f, OP_multiply, half, target);
    }
    if (e->settings.reduction != TN_LOSS_NONE) return loss_total(&f, half, 0.5, dtype);
    tn_tensor *halves = tn_squeeze(s, fusion_reduce(&f, half, REDUCE_SUM, e->class_axis), TN_AXES(-1));
    return tn_astype(s, tn_multiply(s, halves, tn_int(s, 2)), dtype);
}

static void check_operands(tn_scope *s, const tn_tensor *logits, const tn_tensor *targets,
                           const tn_cross_entropy_options *o) {
    tn_ints samples = {logits->shape, (size_t)logits->rank - 1};
    if (!shape_equal(tn_shape(targets), dtype_is_float(targets->dtype) ? tn_shape(logits) : samples))
        tn_fail(s, TN_ERR_SHAPE, "logits %s need integer targets %s or float ones of their own shape, got %s",
                LABEL(logits), SHAPE_LABEL(samples), LABEL(targets));
    if (o->weight && !shape_equal(tn_shape(o->weight), TN_SHAPE(logits->shape[logits->rank - 1])))
        tn_fail(s, TN_ERR_SHAPE, "the weight %s must have one element for each class of the logits %s",
                LABEL(o->weight), LABEL(logits));
    if (!(o->label_smoothing >= 0 && o->label_smoothing <= 1))
        tn_fail(s, TN_ERR_ARGUMENT, "the label smoothing is %g, but must be from 0 to 1", o->label_smoothing);
    loss_require_reduction(s, o->reduction);
}

static bool has_class(tn_scope *s, tn_tensor *targets, int64_t wanted) {
    if (dtype_is_float(targets->dtype) || (wanted < 0 && !dtype_is_signed(targets->dtype))) return false;
    tn_tensor *matches = tn_equal(s, tn_astype(s, targets, TN_I64), tn_int(s, wanted));
    return tn_item_int(s, tn_any(s, matches, TN_ALL_AXES, TN_DROP_AXES));
}

static tn_tensor *loss_of_nothing(tn_scope *s, const tn_tensor *logits, tn_loss_reduction kind,
                                  tn_dtype dtype) {
    tn_ints samples = {logits->shape, (size_t)logits->rank - 1};
    bool is_nan = kind == TN_LOSS_MEAN && !shape_product(samples, 0, logits->rank - 1);
    return tn_full(s, dtype, kind == TN_LOSS_NONE ? samples : TN_SCALAR, tn_float(s, is_nan ? NAN : 0));
}

tn_tensor *tn_cross_entropy_with(tn_scope *s, tn_tensor *logits, tn_tensor *targets,
                                 const tn_cross_entropy_options *options) {
    const char *name = "cross_entropy";
    tn_cross_entropy_options o = {0};
    op_call call;
    if (!op_read_options(s, name, &o, offsetof(tn_cross_entropy_options, reserved), options) ||
        !op_begin(&call, s, name, o.weight ? OPERANDS(logits, targets, o.weight) : OPERANDS(logits, targets)))
        return NULL;
    if (op_require_rank(s, logits, "logits", 1, TN_MAX_RANK)) check_operands(s, logits, targets, &o);
    if (!scope_ok(s)) return op_end(&call, NULL);
    bool soft = dtype_is_float(targets->dtype);
    tn_dtype dtype = dtype_real(soft ? op_promote(s, OPERANDS(logits, targets)) : logits->dtype);
    entropy_settings settings = {o.preset || o.ignore_index ? o.ignore_index : -100, o.label_smoothing,
                                 o.reduction, false};
    settings.ignores = has_class(s, targets, settings.ignored);
    bool was_recording = tn_set_recording(s, false);
    entropy e = entropy_of(s, call.operands.tensors, call.operands.count, settings);
    if (e.classes) embedding_refuse_negative(s, e.classes, "classes");
    tn_tensor *loss = targets->count ? loss_of(s, &e, dtype) : loss_of_nothing(s, logits, o.reduction, dtype);
    tn_set_recording(s, was_recording);
    grad_rule rule = {cross_entropy_backward, READS_ALL_INPUTS, &settings, sizeof settings, NULL};
    return op_end(&call, op_record(&call, loss, &rule));
}

tn_tensor *tn_cross_entropy(tn_scope *s, tn_tensor *logits, tn_tensor *targets) {
    return tn_cross_entropy_with(s, logits, targets, NULL);
}
