/* Giving lines new numbers, to close up the empty ones. */
#include "base/pool.h"
#include "sparse/matrix.h"

#include <tenon/view.h>

/* Numbers the `present` lines, which are sorted and distinct. Returns the line that has each number. */
static tn_tensor *assign_numbers(tn_scope *s, const tn_tensor *present, const tn_tensor *leading,
                                 const tn_tensor *numbers) {
    tn_tensor *origins = index_array_new(s, tn_count(leading) + tn_count(present), true);
    if (!origins) return NULL;
    const int64_t *lines = index_data(present), *first = index_data(leading);
    int64_t *number = index_data(numbers), *origin = index_data(origins), count = 0;
    for (int64_t k = 0; k < present->count; k++)
        number[k] = -1;
    for (; leading && count < leading->count; count++) {
        if (count % POOL_GRAIN == 0 && !scope_poll(s)) return NULL;
        int64_t k = index_search(present, origin[count] = first[count]);
        if (k < present->count && lines[k] == first[count]) number[k] = count;
    }
    for (int64_t k = 0; k < present->count; k++)
        if (number[k] < 0) origin[number[k] = count++] = lines[k];
    return tn_slice(s, origins, 0, 0, count, 1);
}

pattern_view pattern_compacted(tn_scope *s, pattern_view g, tn_tensor *leading, tn_tensor **origins) {
    tn_tensor *sorted = pattern_host_array(s, g, ARRAY_SORTED_LINES),
              *runs = host_patterns()->runs(s, sorted, sorted);
    tn_tensor *present = op_contiguous(s, sparse_pick(s, sorted, tn_slice(s, runs, 0, 0, -1, 1)), TN_I64);
    tn_tensor *numbers = index_array_new(s, tn_count(present), true);
    tn_tensor *old = assign_numbers(s, present, leading ? op_contiguous(s, leading, TN_I64) : NULL, numbers);
    if (origins) *origins = old;
    if (!old) return (pattern_view){0};
    tn_tensor *order = pattern_host_array(s, g, ARRAY_ORDER);
    tn_tensor *run_of = host_patterns()->unsort(s, host_patterns()->expand(s, runs, sorted->count), order);
    return pattern_new(s, TN_SHAPE(old->count, pattern_size(g, 1)), sparse_pick(s, numbers, run_of),
                       pattern_host_array(s, pattern_along(g, 1), ARRAY_LINES), 0);
}

static void require_distinct(tn_scope *s, tn_tensor *lines, int64_t size) {
    lines = op_contiguous(s, lines, TN_I64);
    tn_tensor *sorted =
        host_patterns()->sort(s, (entry_arrays){lines, lines, NULL}, (sort_plan){.size = size}).lines;
    if (!(host_patterns()->survey(s, sorted, sorted) & FACT_DISTINCT))
        tn_fail(s, TN_ERR_INDEX, "leading holds an index more than once");
}

tn_sparse *tn_sparse_compact(tn_scope *s, tn_sparse *a, tn_tensor *leading, int axis, tn_tensor **origins) {
    if (origins) *origins = NULL;
    op_call call;
    if (!op_begin(&call, s, "sparse_compact", MATRIX(a))) return NULL;
    axis = axis_resolve(s, axis, 2);
    if (!scope_require(s, origins, "origins") || !origins) return op_end(&call, NULL);
    int64_t size = a->shape[axis];
    leading = sparse_checked_indices(s, leading, "leading", &size);
    require_distinct(s, leading, size);
    tn_tensor *old = NULL;
    pattern_view g = pattern_compacted(s, pattern_along(a->view, axis), leading, &old);
    old = handle_retain(tn_to_device(s, old, s->device));
    tn_sparse *result = op_end(&call, sparse_new(s, pattern_along(g, axis), a->values));
    *origins = scope_share(s, old);
    tn_release(old);
    return *origins ? result : NULL;
}
