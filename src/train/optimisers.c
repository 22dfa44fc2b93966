/* SGD, Adam and AdamW: from their options to the rule of a step. */
#include "ops/fusion.h"
#include "train/step.h"

#include <math.h>
#include <tenon/train.h>

static void require_below(tn_scope *s, const char *name, double value, double limit) {
    if (!(value >= 0 && value < limit))
        tn_fail(s, TN_ERR_ARGUMENT, "%s is %g, but must be 0 or more and below %g", name, value, limit);
}

tn_status tn_sgd_step(tn_scope *s, tn_list *parameters, tn_list *gradients, tn_list *state, double rate,
                      const tn_sgd_options *options) {
    step_call step;
    if (!step_begin(&step, s, "sgd_step")) return tn_error(s);
    tn_sgd_options o = {0};
    scope_read_options(s, &o, offsetof(tn_sgd_options, reserved), options);
    require_below(s, "the rate", rate, INFINITY);
    require_below(s, "momentum", o.momentum, 1);
    require_below(s, "weight_decay", o.weight_decay, INFINITY);
    step_prepare(&step, parameters, gradients, state,
                 &(state_layout){.mean = o.momentum > 0 ? "velocity" : NULL});
    return step_finish(
        &step,
        &(update_rule){.beta1 = o.momentum, .decay = o.weight_decay, .nesterov = o.nesterov, .rate = rate});
}

static term correction(fusion *f, double beta, term t) {
    return term_binary(f, OP_subtract, term_int(1), term_binary(f, OP_pow, term_float(beta), t));
}

/*
 * With c1 = 1 - beta1^t and c2 = sqrt(1 - beta2^t), Adam's change rate * (mean / c1) / (sqrt(square) / c2 +
 * epsilon) has stride = rate * c2 / c1 and offset = epsilon * c2. Those are worked out on the device, where t
 * lives. The offset is never quite 0, so that a parameter whose gradients have all been 0 stays as it is.
 */
static void correct_bias(tn_scope *s, update_rule *rule, tn_tensor *counter) {
    for (int wide = 0; wide < 2; wide++) {
        rule->stride[wide] = op_allocate(s, wide ? TN_F64 : TN_F32, TN_SCALAR);
        rule->offset[wide] = op_allocate(s, wide ? TN_F64 : TN_F32, TN_SCALAR);
    }
    fusion f;
    fusion_begin(&f, s);
    term t = term_binary(&f, OP_add, term_cast(&f, term_of(&f, counter), TN_F64), term_int(1));
    term c1 = correction(&f, rule->beta1, t), c2 = term_unary(&f, OP_sqrt, correction(&f, rule->beta2, t));
    term stride = term_binary(&f, OP_multiply, term_binary(&f, OP_divide, c2, c1), term_float(rule->rate));
    term offset = term_binary(&f, OP_multiply, c2, term_float(rule->epsilon));
    term values[] = {stride, stride, term_binary(&f, OP_maximum, offset, term_float(FLT_TRUE_MIN)),
                     term_binary(&f, OP_maximum, offset, term_float(DBL_TRUE_MIN))};
    fusion_store(&f, values,
                 (tn_tensor *[]){rule->stride[0], rule->stride[1], rule->offset[0], rule->offset[1]}, 4);
}

static tn_adam_options read_adam_options(tn_scope *s, const tn_adam_options *given) {
    tn_adam_options o = {0};
    scope_read_options(s, &o, offsetof(tn_adam_options, reserved), given);
    const tn_adam_options *defaults = TN_OPTIONS(tn_adam_options, );
    if (!o.preset && o.beta1 == 0) o.beta1 = defaults->beta1;
    if (!o.preset && o.beta2 == 0) o.beta2 = defaults->beta2;
    if (!o.preset && o.epsilon == 0) o.epsilon = defaults->epsilon;
    require_below(s, "beta1", o.beta1, 1);
    require_below(s, "beta2", o.beta2, 1);
    require_below(s, "epsilon", o.epsilon, INFINITY);
    require_below(s, "weight_decay", o.weight_decay, INFINITY);
    return o;
}

static tn_status adam_step(tn_scope *s, bool decoupled, tn_list *parameters, tn_list *gradients,
                           tn_list *state, double rate, const tn_adam_options *options) {
    step_call step;
    if (!step_begin(&step, s, decoupled ? "adamw_step" : "adam_step")) return tn_error(s);
    tn_adam_options o = read_adam_options(s, options);
    require_below(s, "the rate", rate, INFINITY);
    update_rule rule = {.beta1 = o.beta1,
                        .beta2 = o.beta2,
                        .epsilon = o.epsilon,
                        .decay = decoupled ? 0 : o.weight_decay,
                        .shrinkage = decoupled ? rate * o.weight_decay : 0,
                        .rate = rate};
    if (step_prepare(&step, parameters, gradients, state, &(state_layout){"mean", "square", true}) &&
        step.counter)
        correct_bias(s, &rule, step.counter);
    return step_finish(&step, &rule);
}

tn_status tn_adam_step(tn_scope *s, tn_list *parameters, tn_list *gradients, tn_list *state, double rate,
                       const tn_adam_options *options) {
    return adam_step(s, false, parameters, gradients, state, rate, options);
}

tn_status tn_adamw_step(tn_scope *s, tn_list *parameters, tn_list *gradients, tn_list *state, double rate,
                        const tn_adam_options *options) {
    return adam_step(s, true, parameters, gradients, state, rate, options);
}
