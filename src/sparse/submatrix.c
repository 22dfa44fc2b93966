/* The entries that lie in some rows and some columns. */
#include "base/pool.h"
#include "ops/slicer.h"
#include "sparse/lookup.h"

#include <string.h>
#include <tenon/sort.h>

/* Some lines of one axis, all in range: `places` if it has them, and otherwise a range. */
typedef struct {
    int64_t start, step, count;
    tn_tensor *places; /* packed i64 on the host */
} choice;

static choice choice_of_places(tn_tensor *places) {
    return (choice){.step = 1, .count = tn_count(places), .places = places};
}

static choice choice_of_run(int64_t start, int64_t stop) {
    return (choice){start, 1, stop - start, NULL};
}

static int64_t choice_at(const choice *c, int64_t i) {
    return c->places ? ((const int64_t *)c->places->data)[i] : c->start + i * c->step;
}

/* A choice turned round, to tell for an entry's place along its line what that becomes. */
typedef struct {
    choice chosen;
    int64_t low, high;               /* the chosen places lie from the first up to the second */
    bool narrows;                    /* entries beyond those are to be cut off first */
    const int64_t *sorted, *numbers; /* the places in order, and which of the chosen each is */
    const int64_t *pointers;         /* where each place of the axis starts among those, or NULL to search */
} matcher;

/* `lookups` is about how many entries it will be asked for, which may pay for a table of the whole axis. */
static matcher matcher_of(tn_scope *s, choice c, int64_t size, double lookups) {
    matcher m = {.chosen = c};
    if (c.places && c.count) {
        tn_tensor *numbers = tn_argsort(s, c.places, 0, TN_ASCENDING),
                  *sorted = sparse_pick(s, c.places, numbers);
        if (!sorted) return m;
        m.sorted = index_data(sorted);
        m.numbers = index_data(numbers);
        m.low = m.sorted[0];
        m.high = m.sorted[c.count - 1] + 1;
        if ((double)size < 8 * (lookups + (double)c.count))
            m.pointers = index_data(host_patterns()->compress(s, sorted, size));
    } else if (c.count) {
        m.low = smaller(c.start, choice_at(&c, c.count - 1));
        m.high = larger(c.start, choice_at(&c, c.count - 1)) + 1;
    }
    m.narrows = m.high - m.low < (m.pointers ? size / 2 : size);
    return m;
}

enum { BLOCK = 64 };

/* The result is walked twice: to count its entries, and then, with somewhere to put them, to write them. */
typedef struct {
    const tn_scope *s;
    const choice *chosen_lines;
    const matcher *matcher;
    line_table from;
    const char *values; /* plain ones, which are the payload; otherwise that is each entry's stored place */
    bool wide, wide_payload;
    int64_t count, *pointers;
    void *lines, *across, *payload;
    int64_t block[BLOCK];
} walk;

static ALWAYS_INLINE void put(walk *w, int64_t k, int64_t across) {
    int64_t at = w->count++;
    if (!w->across) return;
    int64_t entry = line_table_entry(&w->from, k);
    index_set(w->across, at, across, w->wide);
    if (!w->values)
        index_set(w->payload, at, entry, w->wide_payload);
    else if (w->wide_payload)
        memcpy((char *)w->payload + 8 * at, w->values + 8 * entry, 8);
    else
        memcpy((char *)w->payload + 4 * at, w->values + 4 * entry, 4);
}

static bool goes_on(const walk *w, int64_t k) {
    return (k + 1) % POOL_GRAIN || !scope_should_stop(w->s);
}

static void put_run(walk *w, span entries, int64_t first) {
    int64_t length = entries.stop - entries.start;
    if (w->across && (first || !w->values || w->from.order || w->wide != w->from.wide)) {
        for (int64_t k = entries.start; k < entries.stop && goes_on(w, k); k++)
            put(w, k, index_get(w->from.across, k, w->from.wide) - first);
        return;
    }
    if (w->across && length) {
        int64_t index = w->wide ? 8 : 4, value = w->wide_payload ? 8 : 4;
        memcpy((char *)w->across + index * w->count, (const char *)w->from.across + index * entries.start,
               (size_t)(index * length));
        memcpy((char *)w->payload + value * w->count, w->values + value * entries.start,
               (size_t)(value * length));
    }
    w->count += length;
}

static void put_stepped(walk *w, span entries, const choice *c) {
    for (int64_t k = entries.start; k < entries.stop && goes_on(w, k); k++) {
        int64_t distance = index_get(w->from.across, k, w->from.wide) - c->start;
        if (distance % c->step == 0) put(w, k, distance / c->step);
    }
}

static void put_matches(walk *w, span entries, const matcher *m) {
    for (int64_t k = entries.start; k < entries.stop && goes_on(w, k); k++) {
        int64_t place = index_get(w->from.across, k, w->from.wide);
        span found = span_between(m->sorted, true, (span){0, m->chosen.count}, place, place + 1);
        for (int64_t i = found.start; i < found.stop; i++)
            put(w, k, m->numbers[i]);
    }
}

/* The same by the table. Whether an entry is chosen cannot be predicted, so those that are are listed first.
 */
static void put_looked_up(walk *w, span entries, const matcher *m) {
    int64_t *chosen = w->block;
    for (int64_t k = entries.start; k < entries.stop && !scope_should_stop(w->s);) {
        int64_t count = 0, matches = 0;
        for (int64_t stop = smaller(k + BLOCK, entries.stop); k < stop; k++) {
            const int64_t *found = m->pointers + index_get(w->from.across, k, w->from.wide);
            chosen[count] = k;
            count += found[1] > found[0];
            matches += found[1] - found[0];
        }
        if (!w->across) w->count += matches;
        for (int64_t c = 0; w->across && c < count; c++) {
            const int64_t *found = m->pointers + index_get(w->from.across, chosen[c], w->from.wide);
            for (int64_t i = found[0]; i < found[1]; i++)
                put(w, chosen[c], m->numbers[i]);
        }
    }
}

/* The same entries, for a line that is much longer than the choice. */
static void put_searched(walk *w, span entries, const matcher *m) {
    for (int64_t i = 0; i < m->chosen.count && goes_on(w, i); i++) {
        span found = span_between(w->from.across, w->from.wide, entries, m->sorted[i], m->sorted[i] + 1);
        for (int64_t k = found.start; k < found.stop; k++)
            put(w, k, m->numbers[i]);
    }
}

static void put_line(walk *w, span entries, const matcher *m) {
    if (m->narrows) entries = span_between(w->from.across, w->from.wide, entries, m->low, m->high);
    if (entries.start == entries.stop) return;
    if (!m->sorted && m->chosen.step == 1)
        put_run(w, entries, m->chosen.start);
    else if (!m->sorted)
        put_stepped(w, entries, &m->chosen);
    else if ((entries.stop - entries.start) / 16 > m->chosen.count)
        put_searched(w, entries, m);
    else if (m->pointers)
        put_looked_up(w, entries, m);
    else
        put_matches(w, entries, m);
}

/* After the line that has `entries`, the first of a range that is not known to be empty. */
static int64_t skip_empty(const line_table *t, const choice *lines, span entries) {
    int64_t next = lines->step > 0 ? entries.stop : entries.start - 1;
    if (next < 0 || next >= t->count) return lines->count;
    int64_t distance = magnitude(index_get(t->starts, next, t->wide) - lines->start);
    return (distance - 1) / magnitude(lines->step) + 1;
}

/* While it counts, it leaves each line's own count in the pointer after it. */
static void put_lines(walk *w, int64_t begin, int64_t end) {
    const choice *lines = w->chosen_lines;
    const matcher *m = w->matcher;
    w->count = w->across && w->pointers ? w->pointers[begin] : 0;
    for (int64_t i = begin; i < end && !scope_should_stop(w->s);) {
        span entries = line_table_find(&w->from, choice_at(lines, i));
        if (lines->places && i + LINES_AHEAD < lines->count && (w->across || m->sorted || m->narrows)) {
            int64_t ahead = choice_at(lines, i + LINES_AHEAD);
            line_table_prefetch(&w->from, ahead, w->from.across, w->from.wide);
            line_table_prefetch(&w->from, ahead, w->values, w->wide_payload);
        }
        int64_t before = w->count;
        put_line(w, entries, m);
        for (int64_t at = before; w->lines && at < w->count; at++)
            index_set(w->lines, at, i, w->wide);
        if (w->pointers && !w->across) {
            w->pointers[i + 1] = w->count;
            w->count = 0;
        }
        i = w->pointers ? i + 1 : skip_empty(&w->from, lines, entries);
    }
}

static void put_some_lines(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    walk own = *(const walk *)context;
    put_lines(&own, begin, end);
}

/* Only pointers let threads start in the middle. */
static bool put_all_lines(tn_scope *s, walk *w, int64_t line_length) {
    if (w->pointers)
        pool_run_cancellable(s, w->chosen_lines->count, divide_up(POOL_GRAIN, line_length + 8),
                             put_some_lines, w);
    else if (scope_ok(s))
        put_lines(w, 0, w->chosen_lines->count);
    return scope_poll(s);
}

/* Turns the lines' counts into pointers. */
static void add_up_lines(tn_scope *s, walk *w) {
    w->pointers[0] = 0;
    for (int64_t i = 1; i <= w->chosen_lines->count && scope_ok(s); i++) {
        if (__builtin_add_overflow(w->count, w->pointers[i], &w->count))
            tn_fail(s, TN_ERR_LIMIT, "the number of entries selected is past 63 bits");
        w->pointers[i] = w->count;
    }
}

/* The entries come line by line along `axis`. */
static tn_sparse *submatrix(tn_scope *s, const tn_sparse *a, int axis, choice lines, choice across) {
    if (!scope_ok(s)) return NULL;
    s->device = TN_CPU;
    pattern_view from = pattern_along(a->view, axis);
    double share = (double)lines.count / (double)larger(a->shape[axis], 1);
    matcher m = matcher_of(s, across, a->shape[!axis], share * (double)from.pattern->count);
    walk w = {s, &lines, &m, .count = 0};
    if (!line_table_open(s, from, &w.from)) return NULL;
    /* A range of a mostly empty matrix may be too long for a pointer to each line. */
    tn_tensor *pointers =
        lines.places || w.from.has_pointers ? index_array_new(s, lines.count + 1, true) : NULL;
    w.pointers = index_data(pointers);
    int64_t line_length = w.from.count / larger(a->shape[axis], 1);
    if (put_all_lines(s, &w, line_length) && pointers) add_up_lines(s, &w);

    bool plain = tn_device_of(a->values) == TN_CPU && sparse_values_are_plain(s, a->values);
    w.wide = index_needs_wide(lines.count, across.count, w.count);
    tn_tensor *new_lines = pointers ? NULL : index_array_new(s, w.count, w.wide),
              *new_across = index_array_new(s, w.count, w.wide),
              *payload = host_vector_new(s, plain ? a->values->dtype : index_dtype(w.from.wide), w.count);
    if (!scope_ok(s)) return NULL;
    w.values = plain ? a->values->data : NULL;
    w.wide_payload = dtype_size(payload->dtype) == 8;
    w.lines = index_data(new_lines);
    w.across = index_data(new_across);
    w.payload = index_data(payload);
    put_all_lines(s, &w, line_length);

    tn_ints shape = TN_SHAPE(lines.count, across.count);
    pattern_view g = pointers ? pattern_from_pointers(s, shape, pointers, new_across, 0)
                              : pattern_new(s, shape, new_lines, new_across, 0);
    return sparse_new(s, pattern_along(g, axis), plain ? payload : sparse_pick(s, a->values, payload));
}

static choice choice_by(tn_scope *s, const tn_sparse *a, int axis, tn_tensor *by) {
    const char *name = axis ? "columns" : "rows";
    if (!scope_require(s, by, name) || !op_require_rank(s, by, name, 1, 1)) return choice_of_run(0, 0);
    if (by->dtype == TN_BOOL && by->count != a->shape[axis])
        tn_fail(s, TN_ERR_INDEX, "the mask %s does not match the %s of %s", LABEL(by), name, SPARSE_LABEL(a));
    if (by->dtype == TN_BOOL) by = tn_list_at(s, tn_nonzero(s, by), 0);
    return choice_of_places(lookup_places(s, a, axis, by));
}

static choice choice_of_item(tn_scope *s, const tn_sparse *a, int axis, tn_index_item item) {
    if (item.reserved) tn_fail(s, TN_ERR_UNSUPPORTED, "the reserved field of an item is not zero");
    if (item.kind == TN_INDEX_BY) return choice_by(s, a, axis, item.tensor);
    if (item.kind == TN_INDEX_AT) {
        int64_t place = lookup_place(s, a, axis, item.start);
        return choice_of_run(place, place + 1);
    }
    if (item.kind != TN_INDEX_RANGE)
        tn_fail(s, TN_ERR_ARGUMENT, "an item must be TN_AT, TN_RANGE or TN_BY, got kind %d", (int)item.kind);
    if (!item.step) tn_fail(s, TN_ERR_ARGUMENT, "the step must not be 0");
    if (!scope_ok(s)) return choice_of_run(0, 0);
    slice_part part = slice_part_of_range(a->shape[axis], item.start, item.stop, item.step);
    return (choice){part.start, part.step, part.count, NULL};
}

tn_sparse *tn_sparse_submatrix(tn_scope *s, tn_sparse *a, tn_index_item rows, tn_index_item columns) {
    op_call call;
    if (!op_begin(&call, s, "sparse_submatrix", MATRIX(a))) return NULL;
    choice chosen[2];
    chosen[0] = choice_of_item(s, a, 0, rows);
    chosen[1] = choice_of_item(s, a, 1, columns);
    /* Sorting by the other axis, once, pays if it spares many lines, and a much smaller share of its own is
     * chosen. */
    enum { MANY = 16 };
    int axis = lookup_axis(s, a->view);
    double lines = (double)chosen[axis].count, others = (double)chosen[!axis].count;
    if (lines > MANY && MANY * others * (double)a->shape[axis] < lines * (double)a->shape[!axis])
        axis = !axis;
    return op_end(&call, submatrix(s, a, axis, chosen[axis], chosen[!axis]));
}

tn_sparse *tn_sparse_take(tn_scope *s, tn_sparse *a, tn_tensor *indices, int axis) {
    op_call call;
    if (!op_begin(&call, s, "sparse_take", MATRIX(a))) return NULL;
    axis = axis_resolve(s, axis, 2) == 1;
    int64_t size = a->shape[axis];
    s->device = TN_CPU;
    choice lines =
        choice_of_places(op_contiguous(s, sparse_checked_indices(s, indices, "indices", &size), TN_I64));
    return op_end(&call, submatrix(s, a, axis, lines, choice_of_run(0, a->shape[!axis])));
}

tn_sparse *tn_sparse_slice(tn_scope *s, tn_sparse *a, int axis, int64_t start, int64_t stop) {
    op_call call;
    if (!op_begin(&call, s, "sparse_slice", MATRIX(a))) return NULL;
    axis = axis_resolve(s, axis, 2) == 1;
    if (start < 0 || start > stop || stop > a->shape[axis]) {
        tn_fail(s, TN_ERR_INDEX, "%" PRId64 " up to %" PRId64 " is out of range for axis %d of %s", start,
                stop, axis, SPARSE_LABEL(a));
        return op_end(&call, NULL);
    }
    return op_end(&call,
                  submatrix(s, a, axis, choice_of_run(start, stop), choice_of_run(0, a->shape[!axis])));
}
