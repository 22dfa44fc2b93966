/* Putting samples together as a batch. */
#include "base/scope.h"
#include "batch/feed.h"

#include <tenon/tenon.h>

void collation_add(tn_scope *s, collation *samples, tn_list *sample) {
    if (tn_list_count(sample) == 0) tn_fail(s, TN_ERR_ARGUMENT, "it has no entries");
    if (!samples->signature) *samples = (collation){tn_list_signature(s, sample), tn_list_new(s)};
    tn_mark mark = tn_scope_mark(s);
    tn_signature_check(s, samples->signature, sample);
    for (size_t i = 0; i < tn_list_count(sample); i++)
        tn_list_append(s, samples->tensors, NULL, tn_copy(s, tn_list_at(s, sample, i)));
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}

tn_list *collation_stack(tn_scope *s, const collation *samples) {
    if (!scope_ok(s)) return NULL;
    size_t entries = tn_signature_count(samples->signature),
           count = tn_list_count(samples->tensors) / entries;
    tn_tensor **pieces = scope_scratch(s, count, sizeof *pieces);
    tn_list *batch = tn_list_new(s);
    for (size_t i = 0; scope_ok(s) && i < entries; i++) {
        for (size_t k = 0; k < count; k++)
            pieces[k] = tn_list_at(s, samples->tensors, k * entries + i);
        tn_list_append(s, batch, tn_signature_at(samples->signature, i)->name,
                       tn_stack(s, (tn_tensors){pieces, count}, 0));
    }
    return batch;
}
