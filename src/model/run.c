/* Running a model: matching lists to its signatures, and deciding what must be copied. */
#include "base/scope.h"
#include "model/model.h"

#include <string.h>

/* The place in `list` of the signature's entry: the one with its name, or an unnamed one in its place. */
static int64_t place_of(const tn_signature *signature, size_t index, const tn_list *list) {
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
        int64_t place = place_of(signature, i, list);
        const char *name = tn_signature_at(signature, i)->name;
        if (place < 0 && name) tn_fail(s, TN_ERR_INDEX, "'%.200s' is missing", name);
        if (place < 0) tn_fail(s, TN_ERR_INDEX, "entry %zu is missing", i);
        tensors[i] = tn_list_at(s, list, (size_t)place);
        as_given &= (size_t)place == i && tn_list_name(list, i);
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

/* The inputs as they are checked: a scalar stands in for one that may have any shape. */
static tn_list *list_to_check(tn_scope *s, const tn_model *model, tn_tensor *const *inputs) {
    tn_list *list = tn_list_new(s);
    for (size_t i = 0; scope_ok(s) && i < tn_signature_count(model->inputs); i++) {
        bool shapeless = model->shapeless && model->shapeless[i];
        tn_list_append(s, list, tn_signature_at(model->inputs, i)->name,
                       shapeless ? tn_empty(s, tn_dtype_of(inputs[i]), TN_SCALAR) : inputs[i]);
    }
    return list;
}

static void prepare_inputs(tn_scope *s, const tn_model *model, tn_list *list, tn_tensor **inputs) {
    bool as_given = match(s, model->inputs, list, inputs) && !model->shapeless;
    if (tn_signature_check(s, model->inputs, as_given ? list : list_to_check(s, model, inputs))) {
        explain(s, "takes", model->inputs, list);
        return;
    }
    for (size_t i = 0; i < tn_signature_count(model->inputs); i++) {
        tn_tensor *t = inputs[i];
        if (tn_rank(t) == 0) t = tn_astype(s, t, tn_dtype_of(t)); /* a weak scalar would not keep its dtype */
        if (tn_device_of(t) != model->runner.device) t = tn_to_device(s, t, model->runner.device);
        bool needs_copy = !tn_is_contiguous(t) || (model->runner.keeps_inputs && tn_is_borrowed(t));
        inputs[i] = needs_copy ? tn_copy(s, t) : t;
    }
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
    size_t count = tn_signature_count(model->inputs) + tn_signature_count(model->outputs);
    tn_tensor **operands = scope_scratch(s, count, sizeof(tn_tensor *));
    if (!operands) return NULL;
    memset((void *)operands, 0, count * sizeof(tn_tensor *));
    prepare_inputs(s, model, inputs, operands);
    return scope_ok(s) ? operands : NULL;
}

static tn_list *run(tn_scope *s, const tn_model *model, tn_tensor **operands) {
    if (!scope_ok(s)) return NULL;
    size_t input_count = tn_signature_count(model->inputs);
    tn_tensor **outputs = operands + input_count;
    model->runner.run(s, model->runner.context, operands, outputs);
    for (size_t i = 0; scope_ok(s) && i < tn_signature_count(model->outputs); i++) {
        if (!outputs[i]) tn_fail(s, TN_ERR_BACKEND, "the runner left output %zu unset", i);
        if (meets_any(outputs[i], operands, input_count)) outputs[i] = tn_copy(s, outputs[i]);
    }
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
    size_t input_count = tn_signature_count(model->inputs);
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
    if (!targets) return;
    match(s, model->outputs, outputs, targets);
    offer_targets(s, model, targets, operands);
    if (scope_ok(s) && !model->outputs_are_hints)
        tn_signature_check(s, model->outputs, list_under(s, model->outputs, targets));
    if (!scope_ok(s)) {
        explain(s, "gives", model->outputs, outputs);
        return;
    }
    tn_list *results = run(s, model, operands);
    tn_tensor **made = operands + tn_signature_count(model->inputs);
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
