/* Running a model: matching lists to its signatures, and deciding what must be copied. */
#include "base/scope.h"
#include "model/model.h"

#include <string.h>
#include <tenon/grad.h>

/* The place in `list` of the signature's entry: the one with its name, or an unnamed one in its place. */
static int64_t index_of(const tn_signature *signature, size_t index, const tn_list *list) {
    const char *name = tn_signature_at(signature, index)->name, *there = tn_list_name(list, index);
    if (name && there && strcmp(name, there) == 0) return (int64_t)index;
    int64_t named = tn_list_find(list, name);
    if (named >= 0) return named;
    bool is_free = name ? !there : tn_signature_find(signature, there) < 0;
    return is_free && index < tn_list_count(list) ? (int64_t)index : -1;
}

/* Fills `tensors` from `list` in the signature's order. Returns whether it had that order and those names. */
static bool match(tn_scope *s, const tn_signature *signature, tn_list *list, tn_tensor **tensors) {
    size_t count = tn_signature_count(signature);
    bool as_given = true;
    for (size_t i = 0; scope_ok(s) && i < count; i++) {
        int64_t index = index_of(signature, i, list);
        const char *name = tn_signature_at(signature, i)->name;
        if (index < 0 && name) tn_fail(s, TN_ERR_INDEX, "'%.200s' is missing", name);
        if (index < 0) tn_fail(s, TN_ERR_INDEX, "entry %zu is missing", i);
        tensors[i] = tn_list_at(s, list, (size_t)index);
        as_given &= (size_t)index == i && tn_list_name(list, i);
    }
    if (tn_list_count(list) <= count) return as_given;
    for (size_t i = 0; i < tn_list_count(list); i++)
        if (tn_list_name(list, i) && tn_signature_find(signature, tn_list_name(list, i)) < 0)
            tn_fail(s, TN_ERR_INDEX, "the model has no '%.200s'", tn_list_name(list, i));
    tn_fail(s, TN_ERR_ARGUMENT, "there are %zu entries, not %zu", tn_list_count(list), count);
    return false;
}

static tn_list *list_under(tn_scope *s, const tn_signature *signature, tn_tensor *const *tensors) {
    tn_list *list = tn_list_new(s);
    for (size_t i = 0; scope_ok(s) && i < tn_signature_count(signature); i++)
        tn_list_append(s, list, tn_signature_at(signature, i)->name, tensors[i]);
    return list;
}

/* Adds both signatures to the scope's error. */
static void explain(tn_scope *s, const char *verb, const tn_signature *signature, tn_list *list) {
    tn_status status = s->status;
    tn_error_clear(s);
    tn_signature *given = tn_list_signature(s, list);
    if (!given) return;
    s->status = status;
    scope_add_context(s, "the model %s (%.230s), not (%.230s)", verb, tn_signature_text(signature),
                      tn_signature_text(given));
}

static size_t input_count_of(const tn_model *model) {
    return tn_signature_count(model->inputs) + tn_signature_count(model->optional_inputs);
}

static const tn_signature_entry *input_at(const tn_model *model, size_t index) {
    size_t needed = tn_signature_count(model->inputs);
    return index < needed ? tn_signature_at(model->inputs, index)
                          : tn_signature_at(model->optional_inputs, index - needed);
}

/* Moves the optional inputs from `list` to their places in `inputs`. Returns the rest, or `list` if it has
 * none. */
static tn_list *take_optional(tn_scope *s, const tn_model *model, tn_list *list, tn_tensor **inputs) {
    if (!tn_signature_count(model->optional_inputs)) return list;
    tn_list *rest = tn_list_new(s);
    for (size_t i = 0; scope_ok(s) && i < tn_list_count(list); i++) {
        int64_t index = tn_signature_find(model->optional_inputs, tn_list_name(list, i));
        if (index < 0)
            tn_list_append(s, rest, tn_list_name(list, i), tn_list_at(s, list, i));
        else
            inputs[tn_signature_count(model->inputs) + (size_t)index] = tn_list_at(s, list, i);
    }
    return tn_list_count(rest) == tn_list_count(list) ? list : rest;
}

/* Checks the inputs that are there, all at once for their symbols. A scalar stands in for a shapeless one. */
static tn_status check_each(tn_scope *s, const tn_model *model, tn_tensor *const *inputs) {
    tn_signature_entry *entries = scope_scratch(s, input_count_of(model), sizeof *entries);
    tn_list *list = tn_list_new(s);
    for (size_t i = 0; scope_ok(s) && i < input_count_of(model); i++) {
        if (!inputs[i]) continue;
        bool shapeless = model->shapeless && model->shapeless[i];
        entries[tn_list_count(list)] = *input_at(model, i);
        tn_list_append(s, list, input_at(model, i)->name,
                       shapeless ? tn_empty(s, tn_dtype_of(inputs[i]), TN_SCALAR) : inputs[i]);
    }
    bool all_needed = tn_list_count(list) == tn_signature_count(model->inputs);
    return tn_signature_check(
        s, all_needed ? model->inputs : tn_signature_of(s, entries, tn_list_count(list)), list);
}

static void prepare_inputs(tn_scope *s, const tn_model *model, tn_list *list, tn_tensor **inputs) {
    tn_list *needed = take_optional(s, model, list, inputs);
    bool as_given =
        scope_ok(s) && match(s, model->inputs, needed, inputs) && needed == list && !model->shapeless;
    if (as_given ? tn_signature_check(s, model->inputs, list) : check_each(s, model, inputs)) {
        explain(s, "takes", model->inputs, list);
        return;
    }
    for (size_t i = 0; i < input_count_of(model); i++) {
        tn_tensor *t = inputs[i];
        if (!t) continue;
        if (tn_rank(t) == 0) t = tn_astype(s, t, tn_dtype_of(t)); /* a weak scalar would not keep its dtype */
        if (tn_device_of(t) != model->runner.device) t = tn_to_device(s, t, model->runner.device);
        bool needs_copy = !tn_is_contiguous(t) || (model->runner.keeps_inputs && tn_is_borrowed(t));
        inputs[i] = needs_copy ? tn_copy(s, t) : t;
    }
}

static bool any_is_recorded(const tn_scope *s, tn_tensor *const *tensors, size_t count) {
    for (size_t i = 0; s->recording && i < count; i++)
        if (tn_is_recorded(tensors[i])) return true;
    return false;
}

static void refuse_gradient(tn_scope *s, void *context, tn_tensor *const *inputs, tn_tensor *result,
                            tn_tensor *dy, tn_tensor **gradients) {
    (void)context, (void)inputs, (void)result, (void)dy, (void)gradients;
    tn_fail(s, TN_ERR_UNSUPPORTED, "no gradient flows through this model; detach its inputs or its outputs");
}

/* Outputs with no record would pass for constants. These fail only a tn_grad that comes their way. */
static void bar_gradients(tn_scope *s, tn_tensor *const *inputs, size_t input_count, tn_tensor **outputs,
                          size_t output_count) {
    if (!any_is_recorded(s, inputs, input_count) || any_is_recorded(s, outputs, output_count)) return;
    tn_tensor **recorded = scope_scratch(s, input_count, sizeof *recorded);
    size_t count = 0;
    for (size_t i = 0; recorded && i < input_count; i++)
        if (tn_is_recorded(inputs[i])) recorded[count++] = inputs[i];
    for (size_t i = 0; i < output_count; i++)
        if (tn_dtype_kind(tn_dtype_of(outputs[i])) == TN_KIND_FLOAT)
            outputs[i] = tn_with_gradient(
                s, outputs[i], (tn_tensors){recorded, count},
                TN_OPTIONS(tn_gradient_rule, .backward = refuse_gradient, .differentiable = true));
}

/* Whether `t` meets any of `others`, which are contiguous or NULL. A view of one starts inside it. */
static bool meets_any(const tn_tensor *t, tn_tensor *const *others, size_t count) {
    uintptr_t start = (uintptr_t)tn_address(t);
    uintptr_t end = start + (tn_is_contiguous(t) ? tn_bytes(t) : 1);
    for (size_t i = 0; i < count; i++) {
        uintptr_t other = (uintptr_t)tn_address(others[i]);
        if (start < other + tn_bytes(others[i]) && other < end) return true;
    }
    return false;
}

/* The inputs and then the outputs, as a runner takes them. NULL on failure. */
static tn_tensor **begin_run(tn_scope *s, const tn_model *model, tn_list *inputs) {
    if (!scope_require(s, model, "model") || !scope_require(s, inputs, "inputs")) return NULL;
    s->device = model->runner.device;
    size_t count = input_count_of(model) + tn_signature_count(model->outputs);
    tn_tensor **operands = scope_scratch(s, count, sizeof(tn_tensor *));
    if (!operands) return NULL;
    memset((void *)operands, 0, count * sizeof(tn_tensor *));
    prepare_inputs(s, model, inputs, operands);
    return scope_ok(s) ? operands : NULL;
}

static tn_list *run(tn_scope *s, const tn_model *model, tn_tensor **operands) {
    if (!scope_ok(s)) return NULL;
    size_t input_count = input_count_of(model);
    tn_tensor **outputs = operands + input_count;
    model->runner.run(s, model->runner.context, operands, outputs);
    for (size_t i = 0; scope_ok(s) && i < tn_signature_count(model->outputs); i++) {
        if (!outputs[i]) tn_fail(s, TN_ERR_BACKEND, "the runner left output %zu unset", i);
        if (meets_any(outputs[i], operands, input_count)) outputs[i] = tn_copy(s, outputs[i]);
    }
    bar_gradients(s, operands, input_count, outputs, tn_signature_count(model->outputs));
    tn_list *results = list_under(s, model->outputs, outputs);
    if (scope_ok(s) && !model->outputs_are_hints && tn_signature_check(s, model->outputs, results))
        explain(s, "should give", model->outputs, results);
    return results;
}

tn_list *tn_model_run(tn_scope *s, tn_model *model, tn_list *inputs) {
    scope_call call;
    if (!scope_enter(&call, s, "model_run")) return NULL;
    return scope_leave(&call, run(s, model, begin_run(s, model, inputs)));
}

/* Checks the caller's tensors, and puts among the operands those that the runner can safely write. */
static void offer_targets(tn_scope *s, const tn_model *model, tn_tensor **targets, tn_tensor **operands) {
    size_t input_count = input_count_of(model);
    for (size_t i = 0; scope_ok(s) && i < tn_signature_count(model->outputs); i++) {
        tn_tensor *t = targets[i];
        if (tn_dtype_of(t) != tn_signature_at(model->outputs, i)->dtype)
            tn_fail(s, TN_ERR_DTYPE, "the dtype of output %zu differs", i);
        if (tn_is_read_only(t)) tn_fail(s, TN_ERR_READ_ONLY, "the tensor for output %zu is read-only", i);
        if (!tn_is_contiguous(t) || tn_device_of(t) != model->runner.device ||
            meets_any(t, operands, input_count + i))
            continue;
        if (tn_device_of(t) == TN_CPU) tn_data_mut(s, t, tn_dtype_of(t)); /* counts as the write */
        operands[input_count + i] = t;
    }
}

static bool same_shape(tn_ints a, tn_ints b) {
    return a.count == b.count && (!a.count || memcmp(a.values, b.values, a.count * sizeof *a.values) == 0);
}

static void run_into(tn_scope *s, const tn_model *model, tn_tensor **operands, tn_list *outputs) {
    size_t count = tn_signature_count(model->outputs);
    tn_tensor **targets = scope_scratch(s, count, sizeof(tn_tensor *));
    if (any_is_recorded(s, operands, input_count_of(model)))
        tn_fail(s, TN_ERR_ARGUMENT,
                "no gradient can follow a recorded input into a write; detach it, or switch recording off");
    if (!scope_ok(s)) return;
    match(s, model->outputs, outputs, targets);
    offer_targets(s, model, targets, operands);
    if (scope_ok(s) && !model->outputs_are_hints)
        tn_signature_check(s, model->outputs, list_under(s, model->outputs, targets));
    if (!scope_ok(s)) {
        explain(s, "gives", model->outputs, outputs);
        return;
    }
    tn_list *results = run(s, model, operands);
    tn_tensor **made = operands + input_count_of(model);
    for (size_t i = 0; scope_ok(s) && i < count; i++) {
        if (same_shape(tn_shape(made[i]), tn_shape(targets[i]))) continue;
        tn_signature *given = tn_list_signature(s, results);
        tn_fail(s, TN_ERR_SHAPE, "the shape of output %zu differs", i);
        explain(s, "gave", given, outputs);
    }
    for (size_t i = 0; scope_ok(s) && i < count; i++)
        if (made[i] != targets[i])
            tn_assign(s, targets[i], tn_to_device(s, made[i], tn_device_of(targets[i])));
}

tn_status tn_model_run_into(tn_scope *s, tn_model *model, tn_list *inputs, tn_list *outputs) {
    scope_call call;
    if (!scope_enter(&call, s, "model_run_into")) return tn_error(s);
    tn_tensor **operands = begin_run(s, model, inputs);
    if (operands && scope_require(s, outputs, "outputs")) run_into(s, model, operands, outputs);
    return scope_finish(&call);
}
