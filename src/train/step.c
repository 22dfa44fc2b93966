/* Matching an optimiser's parameters with their gradients and their state. */
#include "train/step.h"

#include "tensor/list.h"

#include <stdio.h>
#include <string.h>
#include <tenon/grad.h>

bool step_begin(step_call *step, tn_scope *s, const char *name) {
    *step = (step_call){0};
    if (!op_begin(&step->call, s, name, NO_OPERANDS)) return false;
    step->was_recording = tn_set_recording(s, false);
    return true;
}

tn_status step_finish(step_call *step) {
    tn_set_recording(step->call.scope.s, step->was_recording);
    return op_finish(&step->call);
}

static const char *name_at(const tn_list *list, size_t index) {
    const char *name = tn_list_name(list, index);
    return name ? name : "";
}

static void require_device(tn_scope *s, const tn_tensor *t, const char *what) {
    if (tn_device_of(t) != s->device)
        tn_fail(s, TN_ERR_ARGUMENT, "%s is on %s but the first parameter on %s; move it with to_device", what,
                DEVICE_LABEL(tn_device_of(t)), DEVICE_LABEL(s->device));
}

static step_entry paired(tn_scope *s, tn_list *parameters, tn_list *gradients, size_t i) {
    step_entry e = {tn_list_at(s, parameters, i), tn_list_at(s, gradients, i), {0}};
    if (!scope_ok(s)) return e;
    if (i == 0) s->device = tn_device_of(e.parameter);
    if (strcmp(name_at(parameters, i), name_at(gradients, i)) != 0)
        tn_fail(s, TN_ERR_ARGUMENT, "the gradient in its place is named '%s'", name_at(gradients, i));
    if (!dtype_is_float(e.parameter->dtype) || !dtype_is_float(e.gradient->dtype))
        tn_fail(s, TN_ERR_DTYPE, "%s and its gradient %s must be of floats", LABEL(e.parameter),
                LABEL(e.gradient));
    if (!shape_equal(tn_shape(e.parameter), tn_shape(e.gradient)))
        tn_fail(s, TN_ERR_SHAPE, "%s and its gradient %s differ in shape", LABEL(e.parameter),
                LABEL(e.gradient));
    require_device(s, e.parameter, "it");
    require_device(s, e.gradient, "its gradient");
    op_require_writable(s, e.parameter, NULL);
    scope_add_context(s, "parameter %zu ('%s')", i, name_at(parameters, i));
    return e;
}

/* A parameter without a name goes by its place. */
static const char *moment_name(tn_scope *s, const tn_list *parameters, size_t index, const char *moment) {
    const char *name = name_at(parameters, index);
    size_t size = strlen(name) + strlen(moment) + sizeof "#18446744073709551615.";
    char *text = scope_scratch(s, size, 1);
    if (text && *name) snprintf(text, size, "%s.%s", name, moment);
    if (text && !*name) snprintf(text, size, "#%zu.%s", index, moment);
    return text;
}

/* The entry of `state` with this name, which is added as zeros if the state is `fresh`. */
static tn_tensor *state_entry(tn_scope *s, tn_list *state, bool fresh, const char *name, tn_dtype dtype,
                              tn_ints shape) {
    if (fresh) tn_list_append(s, state, name, tn_zeros(s, dtype, shape));
    tn_tensor *t = tn_list_get(s, state, name);
    if (t && (t->dtype != dtype || !shape_equal(tn_shape(t), shape)))
        tn_fail(s, t->dtype != dtype ? TN_ERR_DTYPE : TN_ERR_SHAPE, "expected %s, got %s",
                shape_describe(dtype, shape).text, LABEL(t));
    require_device(s, t, "it");
    op_require_writable(s, t, NULL);
    if (name) scope_add_context(s, "state '%s'", name);
    return t;
}

static void find_state(step_call *step, tn_list *parameters, tn_list *state, const state_layout *layout) {
    tn_scope *s = step->call.scope.s;
    /* New state is handed over only once all of it has been made. */
    bool fresh = tn_list_count(state) == 0;
    tn_list *found = fresh ? tn_list_new(s) : state;
    for (size_t i = 0; i < step->count; i++) {
        step_entry *e = &step->entries[i];
        for (size_t k = 0; k < layout->moment_count && scope_ok(s); k++)
            e->moments[k] = state_entry(s, found, fresh, moment_name(s, parameters, i, layout->moments[k]),
                                        dtype_working(e->parameter->dtype), tn_shape(e->parameter));
    }
    if (layout->counts_steps && step->count && scope_ok(s))
        step->counter = state_entry(s, found, fresh, "step", TN_I64, TN_SCALAR);
    if (fresh && scope_ok(s)) list_exchange(state, found);
}

bool step_prepare(step_call *step, tn_list *parameters, tn_list *gradients, tn_list *state,
                  const state_layout *layout) {
    tn_scope *s = step->call.scope.s;
    scope_require(s, parameters, "parameters");
    scope_require(s, gradients, "gradients");
    scope_require(s, state, "state");
    step->count = tn_list_count(parameters);
    if (tn_list_count(gradients) != step->count)
        tn_fail(s, TN_ERR_ARGUMENT, "there are %zu parameters but %zu gradients", step->count,
                tn_list_count(gradients));
    step->entries = scope_scratch(s, step->count, sizeof *step->entries);
    for (size_t i = 0; i < step->count && scope_ok(s); i++)
        step->entries[i] = paired(s, parameters, gradients, i);
    if (scope_ok(s)) find_state(step, parameters, state, layout);

    /* Only now, so that a step that is refused spoils no record. */
    for (size_t i = 0; i < step->count && scope_ok(s); i++) {
        op_begin_write(s, step->entries[i].parameter, NULL);
        for (size_t k = 0; k < layout->moment_count; k++)
            op_begin_write(s, step->entries[i].moments[k], NULL);
    }
    if (step->counter) op_begin_write(s, step->counter, NULL);
    return scope_ok(s);
}
