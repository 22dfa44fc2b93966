/* The backward pass. It uses no recursion, so the length of a chain of records is bounded only by memory. */
#include "ops/fusion.h"
#include "grad/custom.h"

#include <string.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/view.h>

typedef struct {
    grad_node *node;     /* retained, since freeing one record lets go of its parents */
    tn_tensor *gradient; /* retained; the sum so far */
    tn_dtype dtype;      /* of its terms; a sum of 16-bit floats is carried in f32 */
    size_t next_parent;  /* how far the search has got */
    size_t child;        /* the visit that the search came from */
    bool is_variable, leads_to_variable;
} visit;

typedef struct {
    handle handle;
    visit *visits; /* from place 1, so that 0 can stand for none */
    size_t count, capacity;
    size_t *order; /* visits that lead to a variable, each after its parents */
    size_t ordered, order_capacity;
    size_t *buckets; /* from a node's address to its visit; at most half full */
    size_t bucket_count;
} walk;

static void walk_destroy(void *object) {
    walk *w = object;
    for (size_t i = 1; i <= w->count; i++) {
        tn_release(w->visits[i].node);
        tn_release(w->visits[i].gradient);
    }
    memory_free(w->visits);
    memory_free(w->order);
    memory_free(w->buckets);
}

static size_t *bucket_for(const walk *w, const grad_node *node) {
    for (size_t i = (uintptr_t)node * 0x9e3779b97f4a7c15 >> 24;; i++) {
        size_t *bucket = &w->buckets[i & (w->bucket_count - 1)];
        if (!*bucket || w->visits[*bucket].node == node) return bucket;
    }
}

static bool make_room(tn_scope *s, walk *w) {
    if (!memory_reserve(s, &w->visits, &w->capacity, w->count + 64, sizeof *w->visits)) return false;
    if (2 * w->count < w->bucket_count) return true;
    size_t count = w->bucket_count ? 4 * w->bucket_count : 128;
    size_t *buckets = memory_allocate(s, count, sizeof *buckets);
    if (!buckets) return false;
    memory_free(w->buckets);
    w->buckets = memset(buckets, 0, count * sizeof *buckets);
    w->bucket_count = count;
    for (size_t i = 1; i <= w->count; i++)
        *bucket_for(w, w->visits[i].node) = i;
    return true;
}

/* The place of the visit to `node`, which is added if it is new; 0 on failure. */
static size_t visit_for(tn_scope *s, walk *w, grad_node *node) {
    if (!scope_ok(s) || !make_room(s, w)) return 0;
    size_t *bucket = bucket_for(w, node);
    if (!*bucket) w->visits[ *bucket = ++w->count] = (visit){.node = handle_retain(node)};
    return *bucket;
}

static void mark_variables(tn_scope *s, walk *w, tn_list *variables) {
    for (size_t i = 0; i < tn_list_count(variables) && scope_ok(s); i++) {
        tn_tensor *variable = tn_list_at(s, variables, i);
        const char *name = tn_list_name(variables, i);
        if (!tn_is_recorded(variable))
            tn_fail(s, TN_ERR_ARGUMENT, "entry %zu ('%s') is not recorded; make it with variable", i,
                    name ? name : "");
        size_t place = visit_for(s, w, variable ? variable->node : NULL);
        if (place) w->visits[place].is_variable = w->visits[place].leads_to_variable = true;
    }
}

/* A depth-first search from the loss. Every record is checked here, before any is freed. */
static void find_order(tn_scope *s, walk *w, grad_node *loss) {
    size_t root = visit_for(s, w, loss), at = root;
    while (at && scope_ok(s)) {
        visit *v = &w->visits[at];
        if (v->next_parent < v->node->input_count) {
            grad_node *parent = v->node->parents[v->next_parent++];
            size_t place = parent ? visit_for(s, w, parent) : 0;
            if (place && w->visits[place].child)
                w->visits[at].leads_to_variable |= w->visits[place].leads_to_variable;
            else if (place)
                w->visits[place].child = at, at = place;
            continue;
        }
        /* Even if it is itself asked for: there is no telling which variables lay behind it. */
        if (v->node->freed)
            tn_fail(s, TN_ERR_ARGUMENT, "an earlier call freed the record of %s; give that call keep_records",
                    v->node->operation);
        if (v->leads_to_variable && record_check(s, v->node) &&
            memory_reserve(s, &w->order, &w->order_capacity, w->ordered + 1, sizeof *w->order))
            w->order[w->ordered++] = at;
        if (v->child) w->visits[v->child].leads_to_variable |= v->leads_to_variable;
        at = v->child;
    }
}

/* Gives a gradient the shape and dtype of the tensor that it belongs to. */
static tn_tensor *conformed(tn_scope *s, tn_tensor *gradient, const tn_tensor *like) {
    if (shape_broadcasts_to(tn_shape(gradient), tn_shape(like)))
        return tn_broadcast_to(s, tn_astype(s, gradient, like->dtype), tn_shape(like));
    fusion f;
    fusion_begin(&f, s);
    return fusion_sum_to(&f, term_of(&f, gradient), like);
}

static void accumulate(tn_scope *s, visit *v, tn_tensor *gradient) {
    v->dtype = tn_dtype_of(gradient);
    if (v->gradient) gradient = tn_add(s, tn_astype(s, v->gradient, dtype_working(v->dtype)), gradient);
    tn_release(v->gradient);
    v->gradient = handle_retain(gradient);
}

/*
 * Nothing flows from an empty result or into empty inputs, and a backward function could still take memory
 * for their other axes. A user's rule is called all the same, since it may do more than give gradients.
 */
static bool has_work(const grad_node *node, const tn_tensor *dy) {
    for (size_t i = 0; i < node->input_count && dy->count; i++)
        if (grad_wanted(node, i) && node->inputs[i]->count) return true;
    return custom_is_rule_of(node);
}

static void pass_back(tn_scope *s, walk *w, const visit *v) {
    const grad_node *node = v->node;
    op_call call;
    if (!v->gradient || !has_work(node, v->gradient) || !op_begin(&call, s, "grad", OPERANDS(v->gradient)))
        return;
    tn_tensor **grads = scope_scratch(s, node->input_count, sizeof(tn_tensor *));
    tn_tensor *dy = tn_astype(s, v->gradient, v->dtype);
    /* Checked again, since a user's rule may have written to something meanwhile. */
    if (grads && dy && record_check(s, node))
        node->backward(s, node, dy, memset(grads, 0, node->input_count * sizeof(tn_tensor *)));
    for (size_t i = 0; i < node->input_count && grads && scope_ok(s); i++) {
        if (!grads[i] || !node->parents[i]) continue;
        visit *parent = &w->visits[*bucket_for(w, node->parents[i])];
        s->device = tn_device_of(grads[i]);
        if (parent->leads_to_variable) accumulate(s, parent, conformed(s, grads[i], node->inputs[i]));
    }
    scope_add_context(s, "in %s", node->operation);
    op_finish(&call);
}

static void run_backward(tn_scope *s, walk *w, bool keep_records) {
    for (size_t i = w->ordered; i-- > 0 && scope_ok(s);) {
        visit *v = &w->visits[w->order[i]];
        pass_back(s, w, v);
        if (v->is_variable) continue;
        tn_release(v->gradient);
        v->gradient = NULL;
        if (!keep_records) record_free(v->node);
    }
}

static tn_tensor *first_gradient(tn_scope *s, tn_tensor *loss, tn_tensor *given) {
    if (!dtype_is_float(loss->dtype))
        tn_fail(s, TN_ERR_DTYPE, "the loss must be of floats, got %s", LABEL(loss));
    if (!given && loss->count != 1)
        tn_fail(s, TN_ERR_SHAPE, "the loss %s is not one number; reduce it, or give its gradient",
                LABEL(loss));
    if (given && !shape_equal(tn_shape(given), tn_shape(loss)))
        tn_fail(s, TN_ERR_SHAPE, "the gradient %s does not match the loss %s", LABEL(given), LABEL(loss));
    if (given && !tensor_is_weak(given) && tn_device_of(given) != tn_device_of(loss))
        tn_fail(s, TN_ERR_ARGUMENT, "the gradient is on %s but the loss on %s; move it with to_device",
                DEVICE_LABEL(tn_device_of(given)), DEVICE_LABEL(tn_device_of(loss)));
    return given ? tn_astype(s, tn_detach(s, given), loss->dtype) : tn_ones(s, loss->dtype, tn_shape(loss));
}

/* Each result gets memory of its own: one gradient may have reached several variables, or be the caller's. */
static tn_list *collect(tn_scope *s, walk *w, tn_list *variables) {
    tn_list *results = tn_list_new(s);
    for (size_t i = 0; i < tn_list_count(variables) && scope_ok(s); i++) {
        tn_tensor *variable = tn_list_at(s, variables, i);
        if (!variable) break;
        tn_tensor *gradient = w->visits[*bucket_for(w, variable->node)].gradient;
        s->device = tn_device_of(variable);
        if (!gradient)
            gradient = tn_zeros(s, variable->dtype, tn_shape(variable));
        else if (gradient->dtype != variable->dtype)
            gradient = tn_astype(s, gradient, variable->dtype);
        else if (!tensor_is_unshared(gradient))
            gradient = tn_copy(s, gradient);
        tn_list_append(s, results, tn_list_name(variables, i), gradient);
    }
    return results;
}

tn_list *tn_grad(tn_scope *s, tn_tensor *loss, tn_list *variables, const tn_grad_options *options) {
    op_call call;
    if (!op_begin(&call, s, "grad", OPERANDS(loss))) return NULL;
    tn_grad_options o = {0};
    walk *w = handle_new(s, sizeof *w, 0, walk_destroy);
    if (!scope_read_options(s, &o, offsetof(tn_grad_options, reserved), options) ||
        !scope_require(s, variables, "variables"))
        return op_end(&call, NULL);

    bool was_recording = tn_set_recording(s, false);
    tn_tensor *gradient = first_gradient(s, loss, o.gradient);
    mark_variables(s, w, variables);
    if (loss->node) find_order(s, w, loss->node);
    if (w->ordered && scope_ok(s)) accumulate(s, &w->visits[w->order[w->ordered - 1]], gradient);
    run_backward(s, w, o.keep_records);
    tn_list *results = collect(s, w, variables);
    tn_set_recording(s, was_recording);
    return op_end(&call, results);
}
