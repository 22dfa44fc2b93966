/* Selecting rows or columns by index or by range. */
#include "sparse/select.h"

#include <tenon/elementwise.h>
#include <tenon/view.h>

bool selection_begin(tn_scope *s, selection *chosen, const tn_sparse *a, tn_tensor *indices, int axis) {
    axis = axis_resolve(s, axis, 2);
    if (axis < 0) return false;
    int64_t size = a->shape[axis];
    const int64_t *lines =
        index_data(op_packed(s, sparse_checked_indices(s, indices, "indices", &size), TN_I64));
    grid g = grid_along(a->grid, axis);
    bool searches = grid_is_mostly_empty(g), wide = g.pattern->wide;
    const tn_tensor *guide = grid_host_array(s, g, searches ? ARRAY_SORTED_LINES : ARRAY_POINTERS);
    span *spans = scope_scratch(s, (size_t)tn_count(indices), sizeof *spans);
    if (!spans) return false;
    for (int64_t i = 0; i < indices->count; i++) {
        int64_t start = searches ? index_search(guide, lines[i]) : index_get(guide->data, lines[i], wide);
        int64_t stop =
            searches ? index_search(guide, lines[i] + 1) : index_get(guide->data, lines[i] + 1, wide);
        spans[i] = (span){start, stop - start, stop - start};
    }
    *chosen = (selection){.a = a, .axis = axis, .grid = g, .count = indices->count, .spans = spans};
    return true;
}

int64_t *selection_allocate(tn_scope *s, selection *chosen) {
    chosen->pointers = index_array_new(s, chosen->count + 1, true);
    int64_t *pointers = index_data(chosen->pointers);
    if (!pointers) return NULL;
    pointers[0] = 0;
    for (int64_t i = 0; i < chosen->count; i++)
        if (__builtin_add_overflow(pointers[i], chosen->spans[i].taken, &pointers[i + 1]))
            tn_fail(s, TN_ERR_LIMIT, "the number of entries selected is past 63 bits");
    chosen->picks = index_array_new(s, pointers[chosen->count], true);
    return index_data(chosen->picks);
}

tn_sparse *selection_end(tn_scope *s, const selection *chosen) {
    grid from = chosen->grid;
    tn_tensor *across = sparse_pick(s, grid_host_array(s, from, ARRAY_SORTED_ACROSS), chosen->picks);
    tn_tensor *order = grid_host_array(s, from, ARRAY_ORDER);
    tn_tensor *entries = order ? sparse_pick(s, order, chosen->picks) : chosen->picks;
    grid g = grid_from_pointers(s, TN_SHAPE(chosen->count, grid_size(from, 1)), chosen->pointers, across, 0);
    return sparse_new(s, grid_along(g, chosen->axis), sparse_pick(s, chosen->a->values, entries));
}

tn_sparse *tn_sparse_take(tn_scope *s, tn_sparse *a, tn_tensor *indices, int axis) {
    op_call call;
    if (!op_begin(&call, s, "sparse_take", MATRIX(a))) return NULL;
    selection chosen;
    int64_t *picks = selection_begin(s, &chosen, a, indices, axis) ? selection_allocate(s, &chosen) : NULL;
    if (!picks) return op_end(&call, NULL);
    for (const span *line = chosen.spans; line < chosen.spans + chosen.count; line++)
        for (int64_t k = 0; k < line->length; k++)
            *picks++ = line->start + k;
    return op_end(&call, selection_end(s, &chosen));
}

tn_sparse *tn_sparse_slice(tn_scope *s, tn_sparse *a, int axis, int64_t start, int64_t stop) {
    op_call call;
    if (!op_begin(&call, s, "sparse_slice", MATRIX(a))) return NULL;
    axis = axis_resolve(s, axis, 2);
    if (axis >= 0 && (start < 0 || start > stop || stop > a->shape[axis]))
        tn_fail(s, TN_ERR_INDEX, "%" PRId64 " up to %" PRId64 " is out of range for axis %d of %s", start,
                stop, axis, SPARSE_LABEL(a));
    grid from = grid_along(a->grid, axis == 1);
    tn_tensor *lines = grid_host_array(s, from, ARRAY_SORTED_LINES),
              *order = grid_host_array(s, from, ARRAY_ORDER);
    if (!scope_ok(s)) return op_end(&call, NULL);
    int64_t first = index_search(lines, start), last = index_search(lines, stop);
    lines = tn_subtract(s, tn_slice(s, lines, 0, first, last, 1), tn_int(s, start));
    tn_tensor *across =
        tn_copy(s, tn_slice(s, grid_host_array(s, from, ARRAY_SORTED_ACROSS), 0, first, last, 1));
    tn_tensor *values = order ? sparse_pick(s, a->values, tn_slice(s, order, 0, first, last, 1))
                              : tn_copy(s, tn_slice(s, a->values, 0, first, last, 1));
    grid g = grid_new(s, TN_SHAPE(stop - start, grid_size(from, 1)), lines, across, 0);
    return op_end(&call, sparse_new(s, grid_along(g, axis), values));
}
