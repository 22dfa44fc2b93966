/*
 * Totals of the gradients of parts. A pass that is recorded writes in place all the same: a total is linear
 * in its terms, so the record of adding one reads no elements.
 */
#include "grad/parts.h"

#include "ops/fusion.h"

#include <tenon/grad.h>
#include <tenon/view.h>

static visit *first_parent(const walk *w, const visit *v) {
    return walk_visit(w, v->node->parents[0]);
}

/* Whether the gradient of a view can go straight to what it views. */
static bool passes_through(const visit *v) {
    return v->node->view && !v->node->gathered && !v->is_variable;
}

void parts_count(const walk *w) {
    for (size_t i = w->ordered; i-- > 0;) {
        const visit *v = &w->visits[w->order[i]];
        if (v->node->gathered && v->goes_on) first_parent(w, v)->gathered += (double)v->node->gathered;
        if (passes_through(v)) first_parent(w, v)->gathered += v->gathered;
    }
}

/* A gradient of the whole that nothing else holds can take the parts, which saves two passes over it. */
static void start_total(tn_scope *s, visit *v) {
    const tn_tensor *like = v->below->node->inputs[0];
    tn_tensor *whole = v->gradient;
    tn_dtype dtype = op_running_dtype(like->dtype, v->gathered);
    v->dtype = like->dtype;
    if (whole && whole->dtype == dtype && tensor_is_unshared(whole)) {
        v->total = whole;
        v->gradient = NULL;
    } else {
        v->total = handle_retain(tn_zeros(s, dtype, tn_shape(like)));
    }
}

/* The total of the first input of `part`. Up a chain of views, each total is that view of the next. */
static tn_tensor *total_behind(tn_scope *s, const walk *w, visit *part) {
    visit *v = part;
    do {
        visit *below = v;
        v = first_parent(w, below);
        v->below = below;
    } while (!v->total && passes_through(v));
    if (!v->total) start_total(s, v);
    while (v->below != part && scope_ok(s)) {
        tn_tensor *whole = v->total;
        v = v->below;
        v->total = handle_retain(v->node->view(s, v->node, whole));
        v->shares_total = v->total != NULL;
        if (!v->total) start_total(s, v);
    }
    return scope_ok(s) ? v->total : NULL;
}

/* Takes from `whole` the part that `part` is the record of. NULL if no strides can express it. */
static tn_tensor *taken_from(tn_scope *s, const grad_node *part, tn_tensor *whole) {
    tn_tensor *taken = whole ? part->view(s, part, whole) : NULL;
    grad_rule rule = {part->backward, 0, part->settings, part->settings_size, part->held};
    return part->gathered ? taken : record_view(s, taken, whole, &rule, part->view);
}

/* The inputs are the total so far and a term. The record holds that of the term's part, unless it is the
 * whole. */
static void term_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const grad_node *part = node->held;
    grads[0] = grads[1] = dy;
    if (!part || !record_check(s, part)) return;
    grads[1] = taken_from(s, part, dy);
    if (!grads[1]) grads[1] = taken_from(s, part, grads[0] = tn_contiguous(s, dy));
}

/* Records that `addend` has gone into the total of `v`, at `part` or else all over. */
static void record_term(tn_scope *s, visit *v, tn_tensor *addend, grad_node *part) {
    if (!record_needed(s, &addend, 1)) return;
    grad_rule rule = {.backward = term_backward, .held = part ? record_reopened(s, part) : NULL};
    tn_tensor *total = handle_retain(record_result(s, v->total, (tn_tensor *[]){v->total, addend}, 2, &rule));
    tn_release(v->total);
    v->total = total;
}

void parts_add(tn_scope *s, const walk *w, visit *v, tn_tensor *dy) {
    bool was_recording = tn_set_recording(s, false);
    tn_tensor *total = total_behind(s, w, v);
    if (total && v->node->gathered)
        v->node->backward(s, v->node, dy, &total);
    else if (total)
        fusion_add(s, v->node->view(s, v->node, total), dy);
    tn_set_recording(s, was_recording);
    record_term(s, first_parent(w, v), dy, v->node);
}

void parts_settle(tn_scope *s, const walk *w, visit *v) {
    op_call call;
    if (!v->total || !op_begin_complex(&call, s, "grad", OPERANDS(v->total))) return;
    if (v->gradient) {
        fusion_add(s, v->total, v->gradient);
        record_term(s, v, v->gradient, NULL);
    }
    if (v->shares_total) record_term(s, first_parent(w, v), v->total, v->node);
    op_finish(&call);
    tn_release(v->gradient);
    v->gradient = v->shares_total ? NULL : handle_retain(v->total);
    tn_release(v->total);
    v->total = NULL;
}
