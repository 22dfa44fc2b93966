/* Finding what shares memory in a step, by sorting the spans of its tensors. */
#include "train/sharing.h"

#include "ops/fusion.h"
#include "tensor/ties.h"

#include <stdlib.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>

typedef struct {
    tensor_span span;
    tn_dtype kind; /* only spans of one kind are taken to meet */
    step_entry *entry;
    tn_tensor **tensor; /* where the entry holds it */
} placed;

static int compare_placed(const void *first, const void *second) {
    const placed *a = first, *b = second;
    if (a->kind != b->kind) return (int)a->kind - (int)b->kind;
    if (a->span.begin != b->span.begin) return a->span.begin < b->span.begin ? -1 : 1;
    return (a->tensor > b->tensor) - (a->tensor < b->tensor);
}

static void place(placed *all, size_t *count, step_entry *entry, tn_tensor **tensor, tn_dtype kind) {
    if (tn_count(*tensor)) all[(*count)++] = (placed){tensor_span_of(*tensor), kind, entry, tensor};
}

/* Visits each group of two or more spans that meet, directly or through others. `whole` covers the group. */
static void for_each_group(tn_scope *s, placed *all, size_t count,
                           void (*visit)(tn_scope *s, const placed *group, size_t count, tensor_span whole)) {
    qsort(all, count, sizeof *all, compare_placed);
    for (size_t first = 0, end; first < count && scope_ok(s); first = end) {
        tensor_span whole = all[first].span;
        for (end = first + 1;
             end < count && all[end].kind == all[first].kind && all[end].span.begin < whole.end; end++)
            if (all[end].span.end > whole.end) whole.end = all[end].span.end;
        if (end - first > 1) visit(s, all + first, end - first, whole);
    }
}

/* The gradient at a recorded view is already part of its variable's, so the two cannot be added. */
static void refuse_derived(tn_scope *s, const step_entry *a, const step_entry *b) {
    const grad_node *first = a->targets[UPDATE_PARAMETER]->node, *second = b->targets[UPDATE_PARAMETER]->node;
    if (first && second && !first->backward != !second->backward)
        tn_fail(s, TN_ERR_ARGUMENT,
                "'%s' is a recorded view in the memory of the variable '%s'; list only variables",
                (first->backward ? a : b)->name, (first->backward ? b : a)->name);
}

/*
 * Adds the gradients up in a buffer that is laid out like the parameters' memory. Entries that share an
 * element, as a matrix and its transpose do, then all write the same value to it.
 */
static void pool_gradients(tn_scope *s, const placed *group, size_t count, tensor_span whole) {
    int64_t size = dtype_size(group->kind), length = (int64_t)(whole.end - whole.begin) / size;
    tn_tensor *buffer = tn_zeros(s, dtype_working(group->kind), TN_SHAPE(length));
    for (const placed *p = group; p < group + count && scope_ok(s); p++) {
        const tn_tensor *parameter = *p->tensor;
        refuse_derived(s, group->entry, p->entry);
        tn_tensor *part = tensor_view(s, buffer, tn_shape(parameter), parameter->strides,
                                      (int64_t)((uintptr_t)parameter->data - whole.begin) / size);
        fusion_add(s, part, p->entry->gradient);
        p->entry->gradient = part;
    }
}

/*
 * tn_grad gives a variable its whole gradient under each of its names, so only one of those counts. Separate
 * variables over one tensor each have a share. What is not recorded goes by whether the gradients are one.
 */
static void merge_ties(tn_scope *s, step_call *step, tn_list *parameters, tn_list *gradients) {
    const size_t *firsts = ties_find(s, parameters, NULL), *first_gradients = ties_of_gradients(s, gradients);
    uintptr_t *keys = scope_scratch(s, step->count, sizeof *keys);
    if (!keys) return;
    for (size_t i = 0; i < step->count; i++) {
        const grad_node *node = step->entries[i].targets[UPDATE_PARAMETER]->node;
        keys[i] = node ? (uintptr_t)node : 2 * first_gradients[i] + 1;
    }
    const size_t *first_shares = ties_find(s, parameters, keys);
    for (size_t i = 0; i < step->count && scope_ok(s); i++) {
        step_entry *e = &step->entries[i], *first = &step->entries[firsts[i]];
        if (e == first || !e->gradient) continue;
        refuse_derived(s, first, e);
        if (first_shares[i] == i)
            first->gradient =
                tn_add(s, tn_astype(s, first->gradient, dtype_working(first->gradient->dtype)), e->gradient);
        e->gradient = NULL;
    }
}

void sharing_tie(step_call *step, tn_list *parameters, tn_list *gradients) {
    tn_scope *s = step->call.scope.s;
    merge_ties(s, step, parameters, gradients);
    placed *all = scope_scratch(s, step->count, sizeof *all);
    if (!all) return;
    size_t count = 0;
    for (step_entry *e = step->entries; e < step->entries + step->count; e++)
        if (e->gradient)
            place(all, &count, e, &e->targets[UPDATE_PARAMETER], e->targets[UPDATE_PARAMETER]->dtype);
    for_each_group(s, all, count, pool_gradients);
}

static void copy_if_written(tn_scope *s, const placed *group, size_t count, tensor_span whole) {
    (void)whole;
    bool written = false;
    for (const placed *p = group; p < group + count; p++)
        written |= p->tensor != &p->entry->gradient;
    for (const placed *p = group; written && p < group + count; p++)
        *p->tensor = tn_copy(s, *p->tensor);
}

void sharing_isolate(step_call *step) {
    tn_scope *s = step->call.scope.s;
    placed *all = scope_scratch(s, step->count, (UPDATE_TARGETS + 1) * sizeof *all);
    if (!all) return;
    size_t count = 0;
    for (step_entry *e = step->entries; e < step->entries + step->count; e++) {
        if (!e->gradient) continue;
        place(all, &count, e, &e->gradient, 0);
        for (int k = 0; k < UPDATE_TARGETS; k++) {
            e->sources[k] = e->targets[k];
            place(all, &count, e, &e->sources[k], 0);
        }
    }
    for_each_group(s, all, count, copy_if_written);
}
