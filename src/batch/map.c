/* Running a function over an epoch, and putting its results back in the order of the data. */
#include "base/arithmetic.h"
#include "base/scope.h"
#include "batch/batcher.h"

#include <inttypes.h>
#include <string.h>
#include <tenon/tenon.h>

typedef struct {
    tn_signature *first; /* of the first batch's results */
    tn_list *numbers;    /* a vector for each batch */
    bool is_padded;      /* the batches are, so any axis of a result may be */
    tn_list *parts;      /* the results of each batch in turn */
} batch_results;

static bool is_like(const tn_signature_entry *first, const char *name, const tn_tensor *t) {
    return first && strcmp(first->name ? first->name : "", name ? name : "") == 0 &&
           first->dtype == tn_dtype_of(t) && first->shape.count == tn_shape(t).count;
}

static void add_results(tn_scope *s, batch_results *all, tn_list *results, tn_tensor *numbers) {
    if (!scope_require(s, results, "the function's result")) return;
    tn_signature *signature = tn_list_signature(s, results);
    if (!all->first) all->first = signature;
    bool alike = tn_list_count(results) == tn_signature_count(all->first);
    for (size_t i = 0; scope_ok(s) && i < tn_list_count(results); i++) {
        tn_tensor *part = tn_list_at(s, results, i);
        if (tn_rank(part) == 0 || tn_dim(s, part, 0) != tn_count(numbers))
            tn_fail(s, TN_ERR_SHAPE,
                    "each result needs a row for each of %" PRId64 " samples, but they are %s",
                    tn_count(numbers), tn_signature_text(signature));
        alike = alike && is_like(tn_signature_at(all->first, i), tn_list_name(results, i), part);
        /* A copy, since the function may reuse its buffer, or return a small view of something large. */
        tn_list_append(s, all->parts, NULL, tn_copy(s, part));
    }
    if (!alike)
        tn_fail(s, TN_ERR_SHAPE, "the results are %s, but the first batch's were %s",
                tn_signature_text(signature), tn_signature_text(all->first));
    tn_list_append(s, all->numbers, NULL, tn_to_device(s, numbers, TN_CPU));
}

/* For each sample as it came, its row in the result. */
static tn_tensor *rows_of(tn_scope *s, tn_list *numbers) {
    size_t count = tn_list_count(numbers);
    tn_tensor **vectors = scope_scratch(s, count, sizeof *vectors);
    for (size_t k = 0; vectors && k < count; k++)
        vectors[k] = tn_list_at(s, numbers, k);
    tn_tensor *order = tn_argsort(s, tn_concat(s, (tn_tensors){vectors, count}, 0), 0, TN_ASCENDING);
    return tn_argsort(s, order, 0, TN_ASCENDING);
}

/* Whether `axis` of one entry has each batch's number of samples, as it does where they meet one another. */
static bool counts_samples(tn_scope *s, const batch_results *all, size_t entry, size_t axis) {
    bool counts = true, varies = false;
    int64_t first = tn_signature_at(all->first, entry)->shape.values[0];
    for (size_t k = entry; scope_ok(s) && k < tn_list_count(all->parts);
         k += tn_signature_count(all->first)) {
        tn_ints sizes = tn_shape(tn_list_at(s, all->parts, k));
        counts = counts && sizes.count && sizes.values[axis] == sizes.values[0];
        varies = varies || (sizes.count && sizes.values[0] != first);
    }
    return counts && varies;
}

/* Zeros with room for one entry of every batch. */
static tn_tensor *room_for(tn_scope *s, const batch_results *all, size_t entry, int64_t samples) {
    const tn_signature_entry *first = tn_signature_at(all->first, entry);
    int64_t shape[TN_MAX_RANK] = {samples};
    for (size_t k = entry; k < tn_list_count(all->parts); k += tn_signature_count(all->first)) {
        tn_ints sizes = tn_shape(tn_list_at(s, all->parts, k));
        for (size_t axis = 1; axis < sizes.count; axis++)
            shape[axis] = larger(shape[axis], sizes.values[axis]);
    }
    for (size_t axis = 1; !all->is_padded && axis < first->shape.count; axis++)
        if (counts_samples(s, all, entry, axis))
            tn_fail(s, TN_ERR_SHAPE,
                    "axis %zu of result %zu is as long as each batch, so the samples are not independent",
                    axis, entry);
    tn_tensor *zeros = tn_zeros(s, first->dtype, (tn_ints){shape, first->shape.count});
    return tn_to_device(s, zeros, tn_device_of(tn_list_at(s, all->parts, entry)));
}

/* The start of every axis of `whole` but the first, with the sizes of `part`. */
static tn_tensor *corner_of(tn_scope *s, tn_tensor *whole, tn_tensor *part) {
    for (int axis = 1; axis < tn_rank(part); axis++)
        whole = tn_slice(s, whole, axis, 0, tn_dim(s, part, axis), 1);
    return whole;
}

/* The inputs are the samples' rows, and then the parts, which have as many between them. */
static void join_backward(tn_scope *s, void *context, tn_tensor *const *inputs, tn_tensor *result,
                          tn_tensor *dy, tn_tensor **gradients) {
    (void)context, (void)result;
    for (int64_t done = 0, k = 1; scope_ok(s) && done < tn_count(inputs[0]); k++) {
        int64_t end = done + tn_dim(s, inputs[k], 0);
        gradients[k] = tn_take(s, corner_of(s, dy, inputs[k]), tn_slice(s, inputs[0], 0, done, end, 1), 0);
        done = end;
    }
}

static tn_tensor *join(tn_scope *s, const batch_results *all, size_t entry, tn_tensor *rows) {
    tn_tensor *whole = room_for(s, all, entry, tn_count(rows));
    rows = tn_to_device(s, rows, tn_device_of(whole));
    size_t count = tn_list_count(all->numbers);
    tn_tensor **inputs = scope_scratch(s, count + 1, sizeof *inputs);
    if (!inputs) return NULL;
    inputs[0] = rows;
    bool is_recorded = false;
    int64_t done = 0;
    for (size_t k = 0; scope_ok(s) && k < count; k++) {
        tn_tensor *part = inputs[k + 1] =
            tn_list_at(s, all->parts, k * tn_signature_count(all->first) + entry);
        is_recorded |= tn_is_recorded(part);
        tn_mark mark = tn_scope_mark(s);
        int64_t end = done + tn_dim(s, part, 0);
        tn_index_assign(s, corner_of(s, whole, part), TN_INDEX(TN_BY(tn_slice(s, rows, 0, done, end, 1))),
                        tn_detach(s, part));
        done = end;
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    if (!is_recorded) return whole;
    return tn_with_gradient(s, whole, (tn_tensors){inputs, count + 1},
                            TN_OPTIONS(tn_gradient_rule, .backward = join_backward, .differentiable = true));
}

tn_list *tn_batcher_map(tn_scope *s, tn_batcher *batcher,
                        tn_list *(*function)(tn_scope *s, void *context, tn_list *batch), void *context) {
    scope_call call;
    if (!scope_enter(&call, s, "batcher_map")) return NULL;
    if (!function) tn_fail(s, TN_ERR_ARGUMENT, "function is NULL");
    if (scope_require(s, batcher, "batcher") && !batcher->keep_last)
        tn_fail(s, TN_ERR_ARGUMENT, "the batcher needs keep_last, or samples would go missing");
    if (!function || !scope_share(s, batcher)) return scope_leave(&call, NULL);

    batch_results all = {.numbers = tn_list_new(s), .is_padded = batcher->pads, .parts = tn_list_new(s)};
    tn_mark mark = tn_scope_mark(s);
    for (numbered_batch batch; (batch = batcher_advance(s, batcher)).entries;) {
        add_results(s, &all, function(s, context, batch.entries), batch.numbers);
        scope_add_context(s, "batch %" PRId64, batcher->position.batch - 1);
        tn_scope_tidy(s, mark, TN_KEEP(all.first));
    }
    tn_list *results = tn_list_new(s);
    tn_tensor *rows = all.first ? rows_of(s, all.numbers) : NULL;
    for (size_t i = 0; scope_ok(s) && i < tn_signature_count(all.first); i++)
        tn_list_append(s, results, tn_signature_at(all.first, i)->name, join(s, &all, i, rows));
    return scope_leave(&call, results);
}
