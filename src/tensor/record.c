/* Making, checking and freeing records. */
#include "tensor/record.h"

#include "base/arithmetic.h"
#include "base/scope.h"

#include <string.h>

void record_free(grad_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        tn_release(node->inputs[i]);
        tn_release(node->parents[i]);
    }
    tn_release(node->result);
    tn_release(node->held);
    node->input_count = 0;
    node->result = NULL;
    node->held = NULL;
    node->freed = true;
}

static void record_destroy(void *object) {
    record_free(object);
}

bool grad_refuse_recording(tn_scope *s) {
    if (s->recording)
        tn_fail(s, TN_ERR_UNSUPPORTED,
                "this gradient cannot be differentiated again; leave out the option record");
    return scope_ok(s);
}

bool record_needed(const tn_scope *s, tn_tensor *const *inputs, size_t count) {
    if (!scope_ok(s) || !s->recording) return false;
    for (size_t i = 0; i < count; i++)
        if (inputs[i]->node) return true;
    return false;
}

static grad_node *record_new(tn_scope *s, size_t inputs, size_t settings_size) {
    size_t extra = (inputs + 1) * sizeof(uint64_t) + 2 * inputs * sizeof(void *) + settings_size;
    grad_node *node = handle_new(s, sizeof *node, extra, record_destroy);
    if (!node) return NULL;
    node->operation = s->operation;
    node->versions = (uint64_t *)(node + 1);
    node->inputs = (tn_tensor **)(node->versions + inputs + 1);
    node->parents = (grad_node **)(node->inputs + inputs);
    node->settings = node->parents + inputs;
    node->settings_size = settings_size;
    return node;
}

/* An unrecorded copy of `t`, in which what is broadcast stays so. */
static tn_tensor *snapshot(tn_scope *s, const tn_tensor *t) {
    shape_buffer distinct = shape_copy(tn_shape(t)), strides = {0};
    for (int axis = 0; axis < t->rank; axis++)
        if (t->count && !t->strides[axis]) distinct.values[axis] = 1;
    tn_tensor *copy = tn_copy(s, tensor_view(s, t, shape_ints(&distinct), t->strides, 0));
    for (int axis = 0; copy && axis < t->rank; axis++)
        strides.values[axis] = tensor_broadcast_stride(copy, axis, t->rank);
    return tensor_view(s, copy, tn_shape(t), strides.values, 0);
}

/* A new reference to an alias of `t`; or, if it will not be read, to its dtype and shape alone. */
static tn_tensor *save(tn_scope *s, const tn_tensor *t, bool read, uint64_t *version) {
    if (read && t->storage->is_volatile) t = snapshot(s, t);
    if (!t) return NULL;
    *version = atomic_load(&t->storage->version);
    tn_tensor *saved = read ? tensor_alias(s, t) : tensor_over(s, NULL, NULL, t->dtype, tn_shape(t), NULL);
    if (saved) saved->weak = t->weak;
    return handle_retain(saved);
}

static tn_tensor *attach(tn_scope *s, const tn_tensor *t, grad_node *node) {
    tn_tensor *recorded = tensor_alias(s, t);
    if (recorded) recorded->node = handle_retain(node);
    return recorded;
}

tn_tensor *record_result(tn_scope *s, tn_tensor *result, tn_tensor *const *inputs, size_t count,
                         const grad_rule *rule) {
    if (!result || !record_needed(s, inputs, count) || !dtype_is_inexact(result->dtype)) return result;
    if (dtype_is_float8(result->dtype)) {
        tn_fail(s, TN_ERR_DTYPE, "no gradient can follow a tensor into %s; detach it first", LABEL(result));
        return NULL;
    }
    grad_node *node = record_new(s, count, rule->settings_size);
    if (!node) return NULL;
    node->backward = rule->backward;
    node->held = handle_retain(rule->held);
    if (rule->settings_size) memcpy(node->parents + count, rule->settings, rule->settings_size);
    for (size_t i = 0; i < count; i++) {
        bool read = rule->reads & READS_INPUT(smaller((int64_t)i, 62));
        node->inputs[i] = save(s, inputs[i], read, &node->versions[i]);
        node->parents[i] = handle_retain(inputs[i]->node);
    }
    node->input_count = count;
    if (rule->reads & READS_RESULT) node->result = save(s, result, true, &node->versions[count]);
    return attach(s, result, node);
}

tn_tensor *record_composite(tn_scope *s, tn_tensor *result, tn_tensor *const *inputs, size_t count,
                            const grad_rule *rule, grad_composite *composite) {
    tn_tensor *recorded = record_result(s, result, inputs, count, rule);
    if (recorded && recorded != result) recorded->node->composite = composite;
    return recorded;
}

tn_tensor *record_view(tn_scope *s, tn_tensor *result, tn_tensor *x, const grad_rule *rule, grad_view *view) {
    tn_tensor *recorded = record_result(s, result, &x, 1, rule);
    if (recorded && recorded != result) recorded->node->view = view;
    return recorded;
}

tn_tensor *record_gather(tn_scope *s, tn_tensor *result, tn_tensor *const *inputs, size_t count,
                         const grad_rule *rule, int64_t repeats, grad_view *pick) {
    tn_tensor *recorded = record_result(s, result, inputs, count, rule);
    if (!recorded || recorded == result) return recorded;
    recorded->node->gathered = larger(repeats, 1);
    recorded->node->view = pick;
    return recorded;
}

static void constant_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    (void)s, (void)node, (void)dy, (void)grads;
}

tn_tensor *record_constant(tn_scope *s, tn_tensor *result, tn_tensor *const *inputs, size_t count) {
    return record_result(s, result, inputs, count, &(grad_rule){.backward = constant_backward});
}

tn_tensor *record_variable(tn_scope *s, tn_tensor *t) {
    return attach(s, t, record_new(s, 0, 0));
}

static tn_tensor *reattached(tn_scope *s, tn_tensor *saved, grad_node *node) {
    return handle_retain(saved && saved->storage && node ? attach(s, saved, node) : saved);
}

grad_node *record_reopened(tn_scope *s, grad_node *node) {
    size_t count = node->input_count;
    grad_node *copy = record_new(s, count, node->settings_size);
    if (!copy) return NULL;
    copy->operation = node->operation;
    copy->backward = node->backward;
    copy->view = node->view;
    copy->gathered = node->gathered;
    copy->held = handle_retain(node->held);
    memcpy(copy->parents + count, node->settings, node->settings_size);
    memcpy(copy->versions, node->versions, (count + 1) * sizeof *node->versions);
    for (size_t i = 0; i < count; i++) {
        copy->inputs[i] = reattached(s, node->inputs[i], node->parents[i]);
        copy->parents[i] = handle_retain(node->parents[i]);
    }
    copy->input_count = count;
    copy->result = reattached(s, node->result, node);
    return scope_ok(s) ? copy : NULL;
}

bool record_check(tn_scope *s, const grad_node *node) {
    for (size_t i = 0; i <= node->input_count; i++) {
        const tn_tensor *saved = i < node->input_count ? node->inputs[i] : node->result;
        if (saved && saved->storage && atomic_load(&saved->storage->version) != node->versions[i])
            tn_fail(s, TN_ERR_ARGUMENT, "the gradient of %s needs its %s %s, which has been written to since",
                    node->operation, i < node->input_count ? "operand" : "result", LABEL(saved));
    }
    return scope_ok(s);
}
