/* Matching an optimiser's parameters with their gradients and their state, and then taking the step. */
#include "train/step.h"

#include "ops/fusion.h"
#include "tensor/list.h"
#include "tensor/ties.h"
#include "train/sharing.h"
#include "train/update.h"

#include <stdio.h>
#include <string.h>
#include <tenon/create.h>
#include <tenon/grad.h>

static const char REMAINDER[] = "remainder";

bool step_begin(step_call *step, tn_scope *s, const char *name) {
    *step = (step_call){0};
    if (!op_begin(&step->call, s, name, NO_OPERANDS)) return false;
    step->was_recording = tn_set_recording(s, false);
    return true;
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
    tn_tensor *parameter = tn_list_at(s, parameters, i);
    step_entry e = {
        .name = name_at(parameters, i), .gradient = tn_list_at(s, gradients, i), .targets = {parameter}};
    if (!scope_ok(s)) return e;
    if (i == 0) s->device = tn_device_of(parameter);
    /* The kernels read a gradient's elements, which an encoded one does not have. */
    op_call check;
    if (op_begin(&check, s, "step", OPERANDS(e.gradient))) op_finish(&check);
    if (strcmp(name_at(parameters, i), name_at(gradients, i)) != 0)
        tn_fail(s, TN_ERR_ARGUMENT, "the gradient in its place is named '%s'", name_at(gradients, i));
    op_require_taken(s, parameter->dtype, OP_TAKES_REAL);
    bool is_stepped = dtype_is_float(parameter->dtype);
    if (is_stepped && !dtype_is_float(e.gradient->dtype))
        tn_fail(s, TN_ERR_DTYPE, "%s and its gradient %s must be of floats", LABEL(parameter),
                LABEL(e.gradient));
    if (!shape_equal(tn_shape(parameter), tn_shape(e.gradient)))
        tn_fail(s, TN_ERR_SHAPE, "%s and its gradient %s differ in shape", LABEL(parameter),
                LABEL(e.gradient));
    require_device(s, parameter, "it");
    require_device(s, e.gradient, "its gradient");
    if (is_stepped)
        op_require_writable(s, parameter, NULL);
    else
        e.gradient = NULL;
    scope_add_context(s, "parameter %zu ('%s')", i, name_at(parameters, i));
    return e;
}

/* A parameter without a name goes by its place. */
static const char *state_name(tn_scope *s, const char *parameter, size_t index, const char *part) {
    size_t size = strlen(parameter) + strlen(part) + sizeof "#18446744073709551615.";
    char *text = scope_scratch(s, size, 1);
    if (text && *parameter) snprintf(text, size, "%s.%s", parameter, part);
    if (text && !*parameter) snprintf(text, size, "#%zu.%s", index, part);
    return text;
}

/* The caller's state gains its new entries only when the step is taken. */
static tn_tensor *add_to_state(tn_scope *s, step_call *step, const char *name, tn_tensor *t) {
    if (!step->next_state) {
        step->next_state = tn_list_new(s);
        for (size_t i = 0; i < tn_list_count(step->state); i++)
            tn_list_append(s, step->next_state, tn_list_name(step->state, i), tn_list_at(s, step->state, i));
    }
    return tn_list_append(s, step->next_state, name, t) ? NULL : t;
}

/* The entry of the state with this name. If it `may_lack` one, that starts as zeros. */
static tn_tensor *state_entry(tn_scope *s, step_call *step, bool may_lack, const char *name, tn_dtype dtype,
                              tn_ints shape) {
    if (!scope_ok(s)) return NULL;
    tn_tensor *t = may_lack && tn_list_find(step->state, name) < 0
                       ? add_to_state(s, step, name, tn_zeros(s, dtype, shape))
                       : tn_list_get(s, step->state, name);
    if (t && (t->dtype != dtype || !shape_equal(tn_shape(t), shape)))
        tn_fail(s, t->dtype != dtype ? TN_ERR_DTYPE : TN_ERR_SHAPE, "expected %s, got %s",
                shape_describe(dtype, shape).text, LABEL(t));
    require_device(s, t, "it");
    op_require_writable(s, t, NULL);
    scope_add_context(s, "state '%s'", name);
    return t;
}

/* Whether no optimiser has made the state its own. Remainders serve them all. */
static bool is_fresh(const tn_list *state) {
    for (size_t i = 0; i < tn_list_count(state); i++) {
        const char *part = strrchr(name_at(state, i), '.');
        if (!part || strcmp(part + 1, REMAINDER) != 0) return false;
    }
    return true;
}

static void refuse_tied_state(tn_scope *s, tn_list *state) {
    const size_t *firsts = ties_find(s, state, NULL);
    for (size_t i = 0; firsts && i < tn_list_count(state); i++)
        if (firsts[i] != i)
            tn_fail(s, TN_ERR_ARGUMENT, "the state's '%s' and '%s' are one tensor; give each its own",
                    name_at(state, firsts[i]), name_at(state, i));
}

static void find_state(tn_scope *s, step_call *step, const state_layout *layout) {
    bool fresh = is_fresh(step->state);
    refuse_tied_state(s, step->state);
    for (size_t i = 0; i < step->count && scope_ok(s); i++) {
        step_entry *e = &step->entries[i];
        const tn_tensor *parameter = e->targets[UPDATE_PARAMETER];
        const char *parts[UPDATE_TARGETS] = {NULL, layout->mean, layout->square,
                                             dtype_is_half(parameter->dtype) ? REMAINDER : NULL};
        for (int k = 0; k < UPDATE_TARGETS && e->gradient; k++)
            if (parts[k])
                e->targets[k] =
                    state_entry(s, step, fresh || k == UPDATE_REMAINDER, state_name(s, e->name, i, parts[k]),
                                dtype_working(parameter->dtype), tn_shape(parameter));
    }
    if (layout->counts_steps && step->count)
        step->counter = state_entry(s, step, fresh, "step", TN_I64, TN_SCALAR);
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
    bool any = !step->count;
    for (size_t i = 0; i < step->count && scope_ok(s); i++)
        any |= (step->entries[i] = paired(s, parameters, gradients, i)).gradient != NULL;
    if (!any) tn_fail(s, TN_ERR_DTYPE, "some of the parameters must be of floats");
    step->state = state;
    if (scope_ok(s)) sharing_tie(step, parameters, gradients);
    if (scope_ok(s)) find_state(s, step, layout);
    if (scope_ok(s)) sharing_isolate(step);
    return scope_ok(s);
}

static void count_step(tn_scope *s, tn_tensor *counter, bool dry_run) {
    fusion f;
    fusion_begin(&f, s);
    term next = term_binary(&f, OP_add, term_of(&f, counter), term_int(1));
    (dry_run ? fusion_prepare_store : fusion_store)(&f, &next, &counter, 1);
}

/* A GPU compiles and loads a kernel when it is first used, which takes memory. */
static void dry_run_step(tn_scope *s, const step_call *step, const update_rule *rule) {
    for (const step_entry *e = step->entries; e < step->entries + step->count; e++)
        if (e->gradient) update_entry(s, rule, e, true);
    if (step->counter) count_step(s, step->counter, true);
}

static void take_step(tn_scope *s, step_call *step, const update_rule *rule) {
    if (step->next_state) list_exchange(step->state, step->next_state);
    for (step_entry *e = step->entries; e < step->entries + step->count; e++) {
        if (!dtype_is_float(e->targets[UPDATE_PARAMETER]->dtype)) continue;
        for (int k = 0; k < UPDATE_TARGETS; k++)
            if (e->targets[k]) op_begin_write(s, e->targets[k], NULL);
        if (e->gradient) update_entry(s, rule, e, false);
    }
    if (step->counter && op_begin_write(s, step->counter, NULL)) count_step(s, step->counter, false);
}

tn_status step_finish(step_call *step, const update_rule *rule) {
    tn_scope *s = step->call.scope.s;
    const backend *device = backend_of(s);
    if (device && device->prepare_map) dry_run_step(s, step, rule);
    if (scope_commit(s)) take_step(s, step, rule);
    tn_set_recording(s, step->was_recording);
    return op_finish(&step->call);
}
