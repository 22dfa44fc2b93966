/* SGD, Adam and AdamW. Each update is one formula that writes a parameter and its moments in one pass. */
#include "ops/fusion.h"
#include "train/step.h"

#include <math.h>
#include <tenon/train.h>

static void require_below(tn_scope *s, const char *name, double value, double limit) {
    if (!(value >= 0 && value < limit))
        tn_fail(s, TN_ERR_ARGUMENT, "%s is %g, but must be 0 or more and below %g", name, value, limit);
}

static term times(fusion *f, double factor, term x) {
    return term_binary(f, OP_multiply, x, term_float(factor));
}

/* `t` in the dtype in which the entry's update is worked out. */
static term working(fusion *f, const step_entry *e, tn_tensor *t) {
    return term_cast(f, term_of(f, t), dtype_working(e->parameter->dtype));
}

static term decayed_gradient(fusion *f, const step_entry *e, double weight_decay) {
    term gradient = working(f, e, e->gradient);
    if (weight_decay == 0) return gradient;
    return term_binary(f, OP_add, gradient, times(f, weight_decay, working(f, e, e->parameter)));
}

static void sgd_update(tn_scope *s, const step_entry *e, double rate, const tn_sgd_options *o) {
    fusion f;
    fusion_begin(&f, s);
    term gradient = decayed_gradient(&f, e, o->weight_decay), velocity = gradient, direction = gradient;
    if (o->momentum > 0) {
        velocity = term_binary(&f, OP_add, times(&f, o->momentum, term_of(&f, e->moments[0])), gradient);
        direction =
            o->nesterov ? term_binary(&f, OP_add, times(&f, o->momentum, velocity), gradient) : velocity;
    }
    term next = term_binary(&f, OP_subtract, working(&f, e, e->parameter), times(&f, rate, direction));
    fusion_store(&f, (term[]){next, velocity}, (tn_tensor *[]){e->parameter, e->moments[0]},
                 1 + (o->momentum > 0));
}

tn_status tn_sgd_step(tn_scope *s, tn_list *parameters, tn_list *gradients, tn_list *state, double rate,
                      const tn_sgd_options *options) {
    step_call step;
    if (!step_begin(&step, s, "sgd_step")) return tn_error(s);
    tn_sgd_options o = {0};
    if (!scope_read_options(s, &o, offsetof(tn_sgd_options, reserved), options)) return step_finish(&step);
    require_below(s, "the rate", rate, INFINITY);
    require_below(s, "momentum", o.momentum, 1);
    require_below(s, "weight_decay", o.weight_decay, INFINITY);
    state_layout layout = {{"velocity"}, o.momentum > 0, false};
    if (step_prepare(&step, parameters, gradients, state, &layout))
        for (size_t i = 0; i < step.count; i++)
            sgd_update(s, &step.entries[i], rate, &o);
    return step_finish(&step);
}

/*
 * With c1 = 1 - beta1^t and c2 = sqrt(1 - beta2^t), Adam's change rate * (mean / c1) / (sqrt(square) / c2 +
 * epsilon) is stride * mean / (sqrt(square) + offset), for stride = rate * c2 / c1 and offset = epsilon * c2.
 * Those two are worked out on the device, where t lives: once in f32 and once in f64.
 */
typedef struct {
    tn_adam_options options;
    double coupled_decay, shrink;
    tn_tensor *stride[2], *offset[2]; /* by whether the dtype is f64 */
} adam;

static term correction(fusion *f, double beta, term t) {
    return term_binary(f, OP_subtract, term_int(1), term_binary(f, OP_pow, term_float(beta), t));
}

static void adam_advance(tn_scope *s, adam *a, tn_tensor *counter, double rate) {
    for (int wide = 0; wide < 2; wide++) {
        a->stride[wide] = op_allocate(s, wide ? TN_F64 : TN_F32, TN_SCALAR);
        a->offset[wide] = op_allocate(s, wide ? TN_F64 : TN_F32, TN_SCALAR);
    }
    fusion f;
    fusion_begin(&f, s);
    term next = term_binary(&f, OP_add, term_of(&f, counter), term_int(1));
    fusion_store(&f, &next, &counter, 1);

    fusion_begin(&f, s);
    term t = term_cast(&f, term_of(&f, counter), TN_F64);
    term c1 = correction(&f, a->options.beta1, t);
    term c2 = term_unary(&f, OP_sqrt, correction(&f, a->options.beta2, t));
    term stride = times(&f, rate, term_binary(&f, OP_divide, c2, c1));
    term offset = times(&f, a->options.epsilon, c2);
    fusion_store(&f, (term[]){stride, stride, offset, offset},
                 (tn_tensor *[]){a->stride[0], a->stride[1], a->offset[0], a->offset[1]}, 4);
}

static term moving_average(fusion *f, tn_tensor *average, double beta, term x) {
    return term_binary(f, OP_add, times(f, beta, term_of(f, average)), times(f, 1 - beta, x));
}

static void adam_update(tn_scope *s, const step_entry *e, const adam *a) {
    bool wide = e->parameter->dtype == TN_F64;
    fusion f;
    fusion_begin(&f, s);
    term gradient = decayed_gradient(&f, e, a->coupled_decay), start = working(&f, e, e->parameter);
    term mean = moving_average(&f, e->moments[0], a->options.beta1, gradient);
    term square = moving_average(&f, e->moments[1], a->options.beta2, term_unary(&f, OP_square, gradient));
    term spread = term_binary(&f, OP_add, term_unary(&f, OP_sqrt, square), term_of(&f, a->offset[wide]));
    term direction = term_binary(&f, OP_divide, mean, spread);
    term change = term_binary(&f, OP_multiply, direction, term_of(&f, a->stride[wide]));
    term next = term_binary(&f, OP_subtract, a->shrink == 1 ? start : times(&f, a->shrink, start), change);
    fusion_store(&f, (term[]){next, mean, square},
                 (tn_tensor *[]){e->parameter, e->moments[0], e->moments[1]}, 3);
}

static void read_adam_options(tn_scope *s, tn_adam_options *o, const tn_adam_options *given) {
    if (!scope_read_options(s, o, offsetof(tn_adam_options, reserved), given)) return;
    const tn_adam_options *defaults = TN_OPTIONS(tn_adam_options, );
    if (!o->preset && o->beta1 == 0) o->beta1 = defaults->beta1;
    if (!o->preset && o->beta2 == 0) o->beta2 = defaults->beta2;
    if (!o->preset && o->epsilon == 0) o->epsilon = defaults->epsilon;
    require_below(s, "beta1", o->beta1, 1);
    require_below(s, "beta2", o->beta2, 1);
    require_below(s, "epsilon", o->epsilon, INFINITY);
    require_below(s, "weight_decay", o->weight_decay, INFINITY);
}

static tn_status adam_step(tn_scope *s, bool decoupled, tn_list *parameters, tn_list *gradients,
                           tn_list *state, double rate, const tn_adam_options *options) {
    static const state_layout layout = {{"mean", "square"}, 2, true};
    step_call step;
    if (!step_begin(&step, s, decoupled ? "adamw_step" : "adam_step")) return tn_error(s);
    adam a = {0};
    read_adam_options(s, &a.options, options);
    require_below(s, "the rate", rate, INFINITY);
    a.coupled_decay = decoupled ? 0 : a.options.weight_decay;
    a.shrink = decoupled ? 1 - rate * a.options.weight_decay : 1;
    if (step_prepare(&step, parameters, gradients, state, &layout) && step.count) {
        adam_advance(s, &a, step.counter, rate);
        for (size_t i = 0; i < step.count; i++)
            adam_update(s, &step.entries[i], &a);
    }
    return step_finish(&step);
}

tn_status tn_adam_step(tn_scope *s, tn_list *parameters, tn_list *gradients, tn_list *state, double rate,
                       const tn_adam_options *options) {
    return adam_step(s, false, parameters, gradients, state, rate, options);
}

tn_status tn_adamw_step(tn_scope *s, tn_list *parameters, tn_list *gradients, tn_list *state, double rate,
                        const tn_adam_options *options) {
    return adam_step(s, true, parameters, gradients, state, rate, options);
}
