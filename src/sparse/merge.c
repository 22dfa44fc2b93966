/*
 * The merge is cut into segments with equally many entries. One pass compares positions, without branches,
 * and notes where each entry goes within its segment. Once the sizes are known, another moves the entries
 * there.
 */
#include "sparse/merge.h"

#include "base/pool.h"

#include <string.h>
#include <tenon/elementwise.h>
#include <tenon/index.h>
#include <tenon/view.h>

enum { SEGMENT_ENTRIES = 8192 };

typedef struct {
    const void *rows, *columns, *values;
    int64_t count;
    uint16_t *notes;  /* for a union, each entry's place in its segment; else each match's entry there */
    tn_tensor *links; /* the same for the whole merge, unless the values are merged directly */
} side;

/* Where a segment starts in each operand, and in the result. */
typedef struct {
    int64_t at[2], out;
} boundary;

typedef struct {
    operation op;
    bool wide, unites;
    side sides[2];
    boundary *boundaries;
    tn_tensor *rows, *columns, *values;
} merge;

/* Whether entry `i` of `a` lies at or before entry `j` of `b`. */
static SPECIALISED bool not_after(const side *a, int64_t i, const side *b, int64_t j, bool wide) {
    int64_t row = index_get(a->rows, i, wide), other_row = index_get(b->rows, j, wide);
    int64_t column = index_get(a->columns, i, wide), other_column = index_get(b->columns, j, wide);
    if (wide) return (row < other_row) | ((row == other_row) & (column <= other_column));
    return (row << 32 | column) <= (other_row << 32 | other_column);
}

/* The point of the merge with `before` entries behind it, or one more, so as not to part a match. */
static boundary boundary_at(const merge *m, int64_t before) {
    const side *a = &m->sides[0], *b = &m->sides[1];
    before = smaller(before, a->count + b->count);
    int64_t i = larger(before - b->count, 0), high = smaller(before, a->count);
    while (i < high) {
        int64_t middle = i + (high - i) / 2;
        if (not_after(a, middle, b, before - middle - 1, m->wide))
            i = middle + 1;
        else
            high = middle;
    }
    int64_t j = before - i;
    return (boundary){{i, j + (i > 0 && j < b->count && not_after(b, j, a, i - 1, m->wide))}, 0};
}

/* Progress through one segment. */
typedef struct {
    int64_t i, j, found;
    boundary start, end;
} cursor;

static SPECIALISED int64_t safe_steps(const cursor *c) {
    return smaller(c->end.at[0] - c->i, c->end.at[1] - c->j);
}

/* A note is written at every step, and stays only when the step moves past it. */
static SPECIALISED void step(cursor *c, const side *a, const side *b, bool wide, bool unites) {
    bool from_a = not_after(a, c->i, b, c->j, wide), from_b = not_after(b, c->j, a, c->i, wide);
    if (unites) {
        a->notes[c->i] = b->notes[c->j] = (uint16_t)c->found++;
    } else {
        a->notes[c->found] = (uint16_t)c->i;
        b->notes[c->found] = (uint16_t)c->j;
        c->found += from_a & from_b;
    }
    c->i += from_a;
    c->j += from_b;
}

/* Returns the size of the segment's result. */
static SPECIALISED int64_t finish(cursor c, const side *a, const side *b, bool wide, bool unites) {
    while (safe_steps(&c))
        step(&c, a, b, wide, unites);
    if (!unites) return c.found - c.start.at[0];
    for (; c.i < c.end.at[0]; c.i++)
        a->notes[c.i] = (uint16_t)c.found++;
    for (; c.j < c.end.at[1]; c.j++)
        b->notes[c.j] = (uint16_t)c.found++;
    return c.found;
}

/* Each step waits for the one before, so two segments are walked at once. */
static SPECIALISED void compare_pair(const merge *m, int64_t first, bool wide, bool unites) {
    const side a = m->sides[0], b = m->sides[1];
    boundary start = boundary_at(m, first * SEGMENT_ENTRIES),
             middle = boundary_at(m, (first + 1) * SEGMENT_ENTRIES);
    boundary end = boundary_at(m, (first + 2) * SEGMENT_ENTRIES);
    cursor one = {start.at[0], start.at[1], unites ? 0 : start.at[0], start, middle};
    cursor two = {middle.at[0], middle.at[1], unites ? 0 : middle.at[0], middle, end};
    for (int64_t steps; (steps = smaller(safe_steps(&one), safe_steps(&two)));) {
        while (steps--) {
            step(&one, &a, &b, wide, unites);
            step(&two, &a, &b, wide, unites);
        }
    }
    middle.out = finish(one, &a, &b, wide, unites);
    end.out = finish(two, &a, &b, wide, unites);
    m->boundaries[first + 1] = middle;
    m->boundaries[first + 2] = end;
}

static void compare_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)end;
    (void)worker;
    const merge *m = context;
    if (m->wide)
        compare_pair(m, begin, true, m->unites);
    else if (m->unites)
        compare_pair(m, begin, false, true);
    else
        compare_pair(m, begin, false, false);
}

static void move_union(const merge *m, const boundary *from, int which) {
    const side own = m->sides[which];
    void *rows = m->rows->data, *columns = m->columns->data, *links = index_data(own.links);
    int64_t begin = from[0].at[which], end = from[1].at[which], out = from->out;
    bool wide = m->wide;
    for (int64_t k = begin; k < end; k++) {
        index_set(rows, out + own.notes[k], index_get(own.rows, k, wide), wide);
        index_set(columns, out + own.notes[k], index_get(own.columns, k, wide), wide);
    }
    for (int64_t k = begin; links && k < end; k++)
        index_set(links, k, out + own.notes[k], wide);
}

/* An intersection's note has the low bits of an entry, which lies less than their range past `start`. */
static SPECIALISED int64_t noted_entry(uint16_t note, int64_t start) {
    return start + (uint16_t)(note - start);
}

static void move_intersection(const merge *m, const boundary *from, int which) {
    const side own = m->sides[which];
    const uint16_t *notes = own.notes + from->at[0];
    void *rows = m->rows->data, *columns = m->columns->data, *links = index_data(own.links);
    int64_t start = from->at[which], out = from->out, count = from[1].out - out;
    bool wide = m->wide;
    for (int64_t k = 0; which == 0 && k < count; k++) {
        index_set(rows, out + k, index_get(own.rows, noted_entry(notes[k], start), wide), wide);
        index_set(columns, out + k, index_get(own.columns, noted_entry(notes[k], start), wide), wide);
    }
    for (int64_t k = 0; links && k < count; k++)
        index_set(links, out + k, noted_entry(notes[k], start), wide);
}

/* The direct way with values, while the segment is in the cache. It gives the same bits as linked_values. */
#define MOVE_VALUES(name, T)                                                                    \
    static void name(const merge *m, const boundary *from) {                                    \
        const T *a = m->sides[0].values, *b = m->sides[1].values;                               \
        const uint16_t *a_notes = m->sides[0].notes, *b_notes = m->sides[1].notes;              \
        T *out = (T *)m->values->data + from->out, sign = m->op == OP_subtract ? -1 : 1;        \
        int64_t i = from->at[0], j = from->at[1], count = from[1].out - from->out;              \
        if (!m->unites) {                                                                       \
            for (int64_t k = 0; k < count; k++)                                                 \
                out[k] = a[noted_entry(a_notes[i + k], i)] * b[noted_entry(b_notes[i + k], j)]; \
            return;                                                                             \
        }                                                                                       \
        memset(out, 0, (size_t)count * sizeof *out);                                            \
        for (int64_t end = from[1].at[0]; i < end; i++)                                         \
            out[a_notes[i]] += a[i];                                                            \
        for (int64_t end = from[1].at[1]; j < end; j++)                                         \
            out[b_notes[j]] += sign * b[j];                                                     \
    }

MOVE_VALUES(move_f32, float)
MOVE_VALUES(move_f64, double)

static void move_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const merge *m = context;
    for (const boundary *from = m->boundaries + begin; from < m->boundaries + end; from++) {
        for (int which = 0; which < 2; which++)
            (m->unites ? move_union : move_intersection)(m, from, which);
        if (m->values) (m->values->dtype == TN_F32 ? move_f32 : move_f64)(m, from);
    }
}

/* Through dense operations, which serve any dtype, lanes and device, and are recorded. */
static tn_tensor *linked_values(tn_scope *s, const merge *m, tn_tensor *a, tn_tensor *b) {
    if (!m->unites)
        return tn_multiply(s, sparse_pick(s, a, m->sides[0].links), sparse_pick(s, b, m->sides[1].links));
    shape_buffer shape = sparse_values_shape(a, m->rows->count);
    tn_tensor *out = tn_broadcast_to(s, tn_zeros(s, a->dtype, TN_SCALAR), shape_ints(&shape));
    out = tn_scatter_add(s, out, tn_to_device(s, m->sides[0].links, s->device), a, 0);
    b = m->op == OP_subtract ? tn_negative(s, b) : b;
    return tn_scatter_add(s, out, tn_to_device(s, m->sides[1].links, s->device), b, 0);
}

static side side_of(tn_scope *s, const tn_sparse *a, bool wide, int64_t notes) {
    tn_tensor *rows = op_packed(s, grid_host_array(s, a->grid, ARRAY_LINES), index_dtype(wide));
    tn_tensor *columns =
        op_packed(s, grid_host_array(s, grid_along(a->grid, 1), ARRAY_LINES), index_dtype(wide));
    return (side){index_data(rows),
                  index_data(columns),
                  a->values->data,
                  tn_sparse_count(a),
                  scope_scratch(s, (size_t)notes, sizeof(uint16_t)),
                  NULL};
}

static bool merges_directly(const tn_scope *s, tn_tensor *a, tn_tensor *b) {
    return s->device == TN_CPU && (a->dtype == TN_F32 || a->dtype == TN_F64) && a->rank == 1 &&
           a->contiguous && b->contiguous && !record_needed(s, (tn_tensor *[]){a, b}, 2);
}

tn_sparse *sparse_merge(tn_scope *s, operation op, const tn_sparse *a, const tn_sparse *b) {
    int64_t entries = tn_sparse_count(a) + tn_sparse_count(b);
    int64_t segments = round_up(divide_up(entries, SEGMENT_ENTRIES), 2);
    merge m = {
        .op = op, .wide = index_needs_wide(a->shape[0], a->shape[1], entries), .unites = op != OP_multiply};
    m.sides[0] = side_of(s, a, m.wide, tn_sparse_count(a));
    m.sides[1] = side_of(s, b, m.wide, tn_sparse_count(m.unites ? b : a));
    m.boundaries = scope_scratch(s, (size_t)segments + 1, sizeof *m.boundaries);
    if (!m.boundaries) return NULL;
    m.boundaries[0] = (boundary){{0, 0}, 0};
    pool_run(s, segments, 2, compare_task, &m);
    for (int64_t segment = 0; segment < segments; segment++)
        m.boundaries[segment + 1].out += m.boundaries[segment].out;

    int64_t count = m.boundaries[segments].out;
    m.rows = index_array_new(s, count, m.wide);
    m.columns = index_array_new(s, count, m.wide);
    if (merges_directly(s, a->values, b->values))
        m.values = op_allocate(s, a->values->dtype, TN_SHAPE(count));
    for (int which = 0; which < 2 && !m.values; which++)
        m.sides[which].links = index_array_new(s, m.unites ? m.sides[which].count : count, m.wide);
    if (!scope_ok(s)) return NULL;
    pool_run(s, segments, 2, move_task, &m);
    tn_tensor *values = m.values ? m.values : linked_values(s, &m, a->values, b->values);
    return sparse_new(s, grid_new(s, tn_sparse_shape(a), m.rows, m.columns, FACTS_COALESCED), values);
}
