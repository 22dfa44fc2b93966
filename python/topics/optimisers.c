/* Optimisers, whose state is a dict, and gradient clipping. */
#include "binding.h"

typedef struct {
    tn_list *parameters, *gradients, *state;
    double rate;
} step;

static step as_step(call *c, PyObject *const *arg) {
    if (!PyDict_Check(arg[2]))
        call_raise(c, PyExc_TypeError, "state must be a dict, got %S", Py_TYPE(arg[2]));
    step made = {.parameters = as_targets(c, arg[0])};
    made.gradients = as_list(c, arg[1]);
    made.state = as_targets(c, arg[2]);
    made.rate = as_double(c, arg[3]);
    return made;
}

/* Puts what a first step has added to the state into the caller's dict. */
static PyObject *finish_step(call *c, const step *taken, PyObject *state) {
    if (call_ok(c) && tn_list_count(taken->state) != (size_t)PyDict_Size(state)) {
        PyObject *entries = call_keep(c, give_list(c, taken->state, FORM_DICT));
        if (entries && PyDict_Update(state, entries) < 0) call_check(c);
    }
    return give_none(c);
}

FUNCTION(sgd_step, "parameters, gradients, state, /, rate, *, momentum=0.0, weight_decay=0.0, nesterov=False",
         "Updates the parameters in place by gradient descent. `state` starts as an empty dict.") {
    step taken = as_step(c, arg);
    tn_sgd_options options = {.size = sizeof options, .momentum = as_double(c, arg[4])};
    options.weight_decay = as_double(c, arg[5]);
    options.nesterov = as_bool(c, arg[6]);
    tn_sgd_step(call_work(c), taken.parameters, taken.gradients, taken.state, taken.rate, &options);
    return finish_step(c, &taken, arg[2]);
}

static PyObject *adam(call *c, PyObject *const *arg,
                      tn_status (*operation)(tn_scope *, tn_list *, tn_list *, tn_list *, double,
                                             const tn_adam_options *)) {
    step taken = as_step(c, arg);
    tn_adam_options options = *TN_OPTIONS(tn_adam_options, .beta1 = as_double(c, arg[4]));
    options.beta2 = as_double(c, arg[5]);
    options.epsilon = as_double(c, arg[6]);
    options.weight_decay = as_double(c, arg[7]);
    operation(call_work(c), taken.parameters, taken.gradients, taken.state, taken.rate, &options);
    return finish_step(c, &taken, arg[2]);
}

#define ADAM_PARAMETERS \
    "parameters, gradients, state, /, rate, *, beta1=0.9, beta2=0.999, epsilon=1e-08, weight_decay=0.0"

FUNCTION(adam_step, ADAM_PARAMETERS,
         "Updates the parameters in place by Adam. `state` starts as an empty dict.") {
    return adam(c, arg, tn_adam_step);
}

FUNCTION(adamw_step, ADAM_PARAMETERS,
         "The same as adam_step, but weight decay shrinks the parameters directly.") {
    return adam(c, arg, tn_adamw_step);
}

FUNCTION(gradient_norm, "gradients, /",
         "The Euclidean length of all the gradients taken as one vector, as float64.") {
    tn_list *gradients = as_list(c, arg[0]);
    return give_tensor(c, tn_gradient_norm(call_work(c), gradients));
}

FUNCTION(clip_gradients, "gradients, /, max_norm",
         "The gradients in the same form, scaled down together if their norm exceeds `max_norm`.") {
    tn_list *gradients = as_list(c, arg[0]);
    double max_norm = as_double(c, arg[1]);
    return give_list(c, tn_clip_gradients(call_work(c), gradients, max_norm), form_of(arg[0]));
}

TOPIC(optimisers) {
    static PyMethodDef functions[] = {ENTRY(sgd_step),      ENTRY(adam_step),      ENTRY(adamw_step),
                                      ENTRY(gradient_norm), ENTRY(clip_gradients), {0}};
    return PyModule_AddFunctions(module, functions);
}
