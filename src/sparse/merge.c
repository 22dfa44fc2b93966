/*
 * The merge is cut into segments with equally many entries. One pass compares positions, and notes two bits
 * for each entry. Once the sizes are known, another follows those to move the entries.
 */
#include "sparse/merge.h"

#include "base/pool.h"
#include "cpu/kernels/sparse_merge.h"

#include <tenon/elementwise.h>
#include <tenon/index.h>
#include <tenon/view.h>

/* A segment may have one more entry, so as not to part a match. */
enum { SEGMENT_ENTRIES = 32768, SEGMENT_WORDS = SEGMENT_ENTRIES / STEPS_IN_WORD + 1 };

typedef struct {
    operation op;
    bool wide, unites;
    int column_bits;
    coo_view sides[2];
    tn_tensor *operands[2];
    merge_segment *segments;
    merge_steps *steps;
    tn_tensor *rows, *columns;
    tn_tensor *values, *links[2]; /* the one or the other */
} merge;

/* The point of the merge with `before` entries behind it, or one more. */
static merge_point point_at(const merge *m, int64_t before) {
    const coo_view *a = &m->sides[0], *b = &m->sides[1];
    before = smaller(before, a->count + b->count);
    int64_t i = larger(before - b->count, 0), high = smaller(before, a->count);
    while (i < high) {
        int64_t middle = i + (high - i) / 2;
        if (coo_compare(a, middle, b, before - middle - 1) <= 0)
            i = middle + 1;
        else
            high = middle;
    }
    int64_t j = before - i;
    return (merge_point){{i, j + (i > 0 && j < b->count && coo_compare(a, i - 1, b, j) == 0)}, 0};
}

/* Leaves the size of the segment's result in `end.out`. */
static void compare_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const merge *m = context;
    merge_point from = point_at(m, begin), to = point_at(m, end);
    merge_segment *segment = &m->segments[begin / SEGMENT_ENTRIES];
    *segment = (merge_segment){m->steps + begin / SEGMENT_ENTRIES * SEGMENT_WORDS, from, to, m->unites};
    int64_t matches = merge_kernels()->compare(segment, m->sides, m->column_bits);
    segment->end.out = m->unites ? to.at[0] - from.at[0] + to.at[1] - from.at[1] - matches : matches;
}

static void move_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)end;
    (void)worker;
    const merge *m = context;
    const merge_segment *segment = &m->segments[begin];
    const struct merge_kernels *kernels = merge_kernels();
    const coo_view *a = &m->sides[0], *b = &m->sides[1];
    kernels->combine[m->rows->dtype](segment, OP_positive, m->rows->data, a->rows, b->rows);
    kernels->combine[m->rows->dtype](segment, OP_positive, m->columns->data, a->columns, b->columns);
    if (m->values)
        kernels->combine[m->values->dtype](segment, m->op, m->values->data, m->operands[0]->data,
                                           m->operands[1]->data);
    for (int side = 0; side < 2 && !m->values; side++)
        kernels->link(segment, side, m->links[side]->data, m->wide);
}

/* Through dense operations, which serve any dtype, lanes and device, and are recorded. The bits are the same.
 */
static tn_tensor *linked_values(tn_scope *s, const merge *m) {
    tn_tensor *a = m->operands[0], *b = m->operands[1];
    if (!m->unites) return tn_multiply(s, sparse_pick(s, a, m->links[0]), sparse_pick(s, b, m->links[1]));
    shape_buffer shape = sparse_values_shape(a, m->rows->count);
    tn_tensor *out = tn_broadcast_to(s, tn_zeros(s, a->dtype, TN_SCALAR), shape_ints(&shape));
    out = tn_scatter_add(s, out, tn_to_device(s, m->links[0], s->device), a, 0);
    b = m->op == OP_subtract ? tn_negative(s, b) : b;
    return tn_scatter_add(s, out, tn_to_device(s, m->links[1], s->device), b, 0);
}

static coo_view side_of(tn_scope *s, grid g, bool wide) {
    tn_tensor *rows = op_packed(s, grid_host_array(s, g, ARRAY_LINES), index_dtype(wide));
    tn_tensor *columns = op_packed(s, grid_host_array(s, grid_along(g, 1), ARRAY_LINES), index_dtype(wide));
    return (coo_view){g.pattern->count, wide, index_data(rows), index_data(columns)};
}

tn_sparse *sparse_merge(tn_scope *s, operation op, const tn_sparse *a, const tn_sparse *b) {
    int64_t entries = tn_sparse_count(a) + tn_sparse_count(b), segments = divide_up(entries, SEGMENT_ENTRIES);
    bool wide = index_needs_wide(a->shape[0], a->shape[1], entries);
    merge m = {.op = op,
               .wide = wide,
               .unites = op != OP_multiply,
               .column_bits = index_bits(a->shape[1]),
               .operands = {a->values, b->values}};
    m.sides[0] = side_of(s, a->grid, wide);
    m.sides[1] = side_of(s, b->grid, wide);
    m.segments = scope_scratch(s, (size_t)segments, sizeof *m.segments);
    m.steps = scope_scratch(s, (size_t)(entries / STEPS_IN_WORD + segments + 1), sizeof *m.steps);
    if (!scope_ok(s)) return NULL;
    pool_run(s, entries, SEGMENT_ENTRIES, compare_task, &m);
    int64_t count = 0;
    for (merge_segment *segment = m.segments; segment < m.segments + segments; segment++) {
        segment->start.out = count;
        count = segment->end.out += count;
    }

    m.rows = index_array_new(s, count, wide);
    m.columns = index_array_new(s, count, wide);
    if (sparse_values_are_plain(s, a->values) && sparse_values_are_plain(s, b->values))
        m.values = op_allocate(s, a->values->dtype, TN_SHAPE(count));
    for (int side = 0; side < 2 && !m.values; side++)
        m.links[side] = index_array_new(s, m.unites ? m.sides[side].count : count, wide);
    if (!scope_ok(s)) return NULL;
    pool_run(s, segments, 1, move_task, &m);
    tn_tensor *values = m.values ? m.values : linked_values(s, &m);
    return sparse_new(s, grid_new(s, tn_sparse_shape(a), m.rows, m.columns, FACTS_COALESCED), values);
}
