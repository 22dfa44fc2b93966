/* Reading the elements at given positions. */
#include "sparse/lookup.h"

#include "base/pool.h"

#include <tenon/arrange.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/view.h>

bool line_table_open(tn_scope *s, pattern_view g, line_table *t) {
    bool has_pointers = !pattern_is_mostly_empty(g);
    const tn_tensor *starts = pattern_host_array(s, g, has_pointers ? ARRAY_POINTERS : ARRAY_SORTED_LINES),
                    *order = pattern_host_array(s, g, ARRAY_ORDER),
                    *across = pattern_host_array(s, g, ARRAY_SORTED_ACROSS);
    if (!starts || !across) return false;
    *t = (line_table){starts->data,  across->data,    index_data(order),
                      across->count, g.pattern->wide, has_pointers};
    return true;
}

int lookup_axis(tn_scope *s, pattern_view g) {
    /* A pattern's own first axis is asked first, which spares a compressed one from listing its lines. */
    if (pattern_is_sorted(s, pattern_along(g, g.axis))) return g.axis;
    return pattern_is_sorted(s, pattern_along(g, !g.axis)) ? !g.axis : 0;
}

static const char *const AXIS_NAMES[] = {"row", "column"};

int64_t lookup_place(tn_scope *s, const tn_sparse *a, int axis, int64_t place) {
    if (place >= -a->shape[axis] && place < a->shape[axis]) return place < 0 ? place + a->shape[axis] : place;
    tn_fail(s, TN_ERR_INDEX, "%s %" PRId64 " is out of range for %s", AXIS_NAMES[axis], place,
            SPARSE_LABEL(a));
    return 0;
}

tn_tensor *lookup_places(tn_scope *s, const tn_sparse *a, int axis, tn_tensor *places) {
    if (scope_require(s, places, axis ? "columns" : "rows") && !dtype_is_integer(places->dtype))
        tn_fail(s, TN_ERR_DTYPE, "%s indices must be integers, got %s", AXIS_NAMES[axis], LABEL(places));
    s->device = TN_CPU;
    const int64_t *given = index_data(op_contiguous(s, tn_to_device(s, places, TN_CPU), TN_I64));
    tn_tensor *out = op_allocate(s, TN_I64, tn_shape(places));
    for (int64_t i = 0; out && i < out->count && (i % POOL_GRAIN ? scope_ok(s) : scope_poll(s)); i++) {
        if (given[i] < 0 && dtype_is_unsigned(places->dtype))
            tn_fail(s, TN_ERR_INDEX, "%s %" PRIu64 " is out of range for %s", AXIS_NAMES[axis],
                    (uint64_t)given[i], SPARSE_LABEL(a));
        ((int64_t *)out->data)[i] = lookup_place(s, a, axis, given[i]);
    }
    return scope_ok(s) ? out : NULL;
}

typedef struct {
    line_table table;
    const int64_t *lines, *across;
    int64_t *firsts, *counts; /* of the sorted entries at each position */
} search_job;

static void search_positions(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const search_job job = *(const search_job *)context;
    const line_table *t = &job.table;
    for (int64_t i = begin; i < end; i++) {
        if (i + LINES_AHEAD < end) line_table_prefetch(t, job.lines[i + LINES_AHEAD], t->across, t->wide);
        span line = line_table_find(t, job.lines[i]);
        int64_t first = span_search(t->across, t->wide, line, job.across[i]), stop = first;
        while (stop < line.stop && index_get(t->across, stop, t->wide) == job.across[i])
            stop++;
        job.firsts[i] = first;
        job.counts[i] = stop - first;
    }
}

/* A matrix of one column, whose row `i` has the entries of `a` at the position lines[i], across[i]. */
static tn_sparse *entries_at(tn_scope *s, const tn_sparse *a, int axis, const tn_tensor *lines,
                             const tn_tensor *across) {
    search_job job = {.lines = index_data(lines), .across = index_data(across)};
    if (!line_table_open(s, pattern_along(a->view, axis), &job.table)) return NULL;
    int64_t count = tn_count(lines);
    tn_tensor *pointers = index_array_new(s, count + 1, true);
    job.firsts = scope_scratch(s, count, sizeof *job.firsts);
    if (!scope_ok(s)) return NULL;
    int64_t *at = index_data(pointers);
    job.counts = at + 1;
    if (!pool_run_cancellable(s, count, POOL_GRAIN / 8, search_positions, &job)) return NULL;
    at[0] = 0;
    for (int64_t i = 0; i < count; i++)
        at[i + 1] += at[i];
    tn_tensor *picks = index_array_new(s, at[count], true);
    for (int64_t i = 0; picks && i < count && (i % 64 || scope_poll(s)); i++)
        for (int64_t k = at[i]; k < at[i + 1]; k++)
            ((int64_t *)picks->data)[k] = line_table_entry(&job.table, job.firsts[i] + k - at[i]);
    pattern_view g =
        pattern_from_pointers(s, TN_SHAPE(count, 1), pointers, tn_zeros(s, TN_I32, tn_shape(picks)), 0);
    return sparse_new(s, g, sparse_pick(s, a->values, picks));
}

/* For contiguous rows and columns that are in range. The result has one axis for them all. */
static tn_tensor *elements_at(tn_scope *s, const tn_sparse *a, tn_tensor *const places[2]) {
    int axis = lookup_axis(s, a->view);
    tn_tensor *sums = tn_sparse_sum(s, entries_at(s, a, axis, places[axis], places[!axis]), TN_AXES(1));
    return tn_astype(s, sums, a->values->dtype);
}

tn_tensor *tn_sparse_elements(tn_scope *s, tn_sparse *a, tn_tensor *rows, tn_tensor *columns) {
    op_call call;
    if (!op_begin(&call, s, "sparse_elements", MATRIX(a))) return NULL;
    tn_tensor *places[2];
    places[0] = lookup_places(s, a, 0, rows);
    places[1] = lookup_places(s, a, 1, columns);
    shape_buffer shape = shape_copy(tn_shape(places[0]));
    if (!shape_broadcast(&shape, tn_shape(places[1])))
        tn_fail(s, TN_ERR_INDEX, "the indices do not broadcast: %s and %s", LABEL(rows), LABEL(columns));
    op_require_result_rank(s, shape.rank + a->values->rank - 1);
    for (int i = 0; i < 2; i++)
        places[i] = tn_contiguous(s, tn_broadcast_to(s, places[i], shape_ints(&shape)));
    if (!scope_ok(s)) return op_end(&call, NULL);

    if (a->values->rank == 2) shape.values[shape.rank++] = a->values->shape[1];
    return op_end(&call, tn_reshape(s, elements_at(s, a, places), shape_ints(&shape)));
}

tn_tensor *tn_sparse_diagonal(tn_scope *s, tn_sparse *a, int64_t offset) {
    op_call call;
    if (!op_begin(&call, s, "sparse_diagonal", MATRIX(a))) return NULL;
    diagonal_run run = diagonal_run_of(a->shape[0], a->shape[1], offset);
    s->device = TN_CPU;
    tn_tensor *places[2] = {tn_arange(s, TN_I64, run.row, run.row + run.length, 1),
                            tn_arange(s, TN_I64, run.column, run.column + run.length, 1)};
    return op_end(&call, elements_at(s, a, places));
}
