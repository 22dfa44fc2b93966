/* The passes over arrays of indices that turn one form of a pattern into another. */
#include "cpu/sparse.h"

#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/cpu.h"
#include "cpu/kernels/positions.h"
#include "cpu/prefetch.h"

#include <string.h>

typedef struct {
    const tn_tensor *first, *second;
    bool wide;
    tn_tensor *out;
    int64_t *totals; /* one for each chunk */
    atomic_uint facts;
    atomic_bool differ;
} pass;

static pass pass_over(const tn_tensor *first, const tn_tensor *second) {
    return (pass){.first = first, .second = second, .wide = first->dtype == TN_I64};
}

/* The array that `task` writes; NULL if it was left unfinished, so that no pattern keeps it. */
static tn_tensor *filled(tn_scope *s, int64_t count, int64_t grain, pool_task *task, pass *p) {
    return pool_run_cancellable(s, count, grain, task, p) ? p->out : NULL;
}

static const position_passes *passes_for(const pass *p) {
    return &position_kernels()->by_width[p->wide];
}

static void survey_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    pass *p = context;
    if (!(atomic_load(&p->facts) & FACT_GROUPED)) return;
    atomic_fetch_and(&p->facts, ~passes_for(p)->facts_broken(p->first->data, p->second->data, begin, end));
}

static unsigned survey(tn_scope *s, const tn_tensor *lines, const tn_tensor *across) {
    if (!scope_ok(s)) return 0;
    pass p = pass_over(lines, across);
    atomic_init(&p.facts, FACTS_COALESCED);
    return pool_run_cancellable(s, lines->count, POOL_GRAIN, survey_task, &p) ? atomic_load(&p.facts) : 0;
}

static void equal_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    pass *p = context;
    int64_t size = dtype_size(p->first->dtype), at = begin * size;
    if (!atomic_load(&p->differ) &&
        memcmp(p->first->data + at, p->second->data + at, (size_t)((end - begin) * size)))
        atomic_store(&p->differ, true);
}

static bool equal(tn_scope *s, const tn_tensor *first, const tn_tensor *second) {
    if (!scope_ok(s)) return false;
    pass p = pass_over(first, second);
    if (first == second) return true;
    return pool_run_cancellable(s, first->count, 4L * POOL_GRAIN, equal_task, &p) && !atomic_load(&p.differ);
}

/* Each line first learns where it ends, if it has entries; the empty ones then take after those before. */
static void compress_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const pass *p = context;
    const void *lines = p->first->data;
    void *pointers = p->out->data;
    bool wide = p->wide;
    int64_t start = index_search(p->first, begin), stop = index_search(p->first, end);
    for (int64_t line = begin; line < end; line++)
        index_set(pointers, line + 1, 0, wide);
    UNROLL_4 for (int64_t k = start; k < stop; k++)
        index_set(pointers, index_get(lines, k, wide) + 1, k + 1, wide);
    for (int64_t line = begin; line < end; line++) {
        start = larger(start, index_get(pointers, line + 1, wide));
        index_set(pointers, line + 1, start, wide);
    }
}

static tn_tensor *compress(tn_scope *s, const tn_tensor *lines, int64_t size) {
    if (!scope_ok(s)) return NULL;
    pass p = pass_over(lines, NULL);
    p.out = index_array_new(s, size + (size < INT64_MAX), p.wide);
    if (!p.out) return NULL;
    index_set(p.out->data, 0, 0, p.wide);
    return filled(s, size, divide_up(POOL_GRAIN, 1 + lines->count / larger(size, 1)), compress_task, &p);
}

static void expand_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const pass *p = context;
    passes_for(p)->expand(p->out->data, p->first->data, index_search(p->first, begin + 1) - 1, begin, end);
}

static tn_tensor *expand(tn_scope *s, const tn_tensor *pointers, int64_t count) {
    if (!scope_ok(s)) return NULL;
    pass p = pass_over(pointers, NULL);
    p.out = index_array_new(s, count, p.wide);
    return filled(s, count, POOL_GRAIN, expand_task, &p);
}

static void spans_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const pass *p = context;
    passes_for(p)->span(p->out->data, begin / SPAN_ENTRIES, p->first->data, begin, end);
}

static tn_tensor *spans(tn_scope *s, const tn_tensor *lines) {
    if (!scope_ok(s)) return NULL;
    pass p = pass_over(lines, NULL);
    p.out = index_array_new(s, 2 * divide_up(lines->count, SPAN_ENTRIES), p.wide);
    return filled(s, lines->count, SPAN_ENTRIES, spans_task, &p);
}

static ALWAYS_INLINE bool starts_run(const void *lines, const void *across, int64_t k, bool wide) {
    return (index_get(lines, k, wide) ^ index_get(lines, k - 1, wide)) |
           (index_get(across, k, wide) ^ index_get(across, k - 1, wide));
}

static void count_runs_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const pass *p = context;
    p->totals[begin / POOL_GRAIN + 1] =
        passes_for(p)->count_runs(p->first->data, p->second->data, begin, end);
}

/* Every place is written, and only those that start a run are moved past. */
static void write_runs_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const pass *p = context;
    const void *lines = p->first->data, *across = p->second->data;
    void *starts = p->out->data;
    bool wide = p->wide;
    int64_t run = p->totals[begin / POOL_GRAIN], stop = p->totals[divide_up(end, POOL_GRAIN)];
    for (int64_t k = begin; run < stop; k++) {
        index_set(starts, run, k, wide);
        run += k == 0 || starts_run(lines, across, k, wide);
    }
}

static tn_tensor *runs(tn_scope *s, const tn_tensor *lines, const tn_tensor *across) {
    if (!scope_ok(s)) return NULL;
    pass p = pass_over(lines, across);
    int64_t chunks = divide_up(lines->count, POOL_GRAIN);
    p.totals = scope_scratch(s, (uint64_t)chunks + 1, sizeof *p.totals);
    if (!pool_run_cancellable(s, lines->count, POOL_GRAIN, count_runs_task, &p)) return NULL;
    p.totals[0] = 0;
    for (int64_t chunk = 0; chunk < chunks; chunk++)
        p.totals[chunk + 1] += p.totals[chunk];
    p.out = index_array_new(s, p.totals[chunks] + 1, p.wide);
    if (!p.out) return NULL;
    index_set(p.out->data, p.totals[chunks], lines->count, p.wide);
    return filled(s, lines->count, POOL_GRAIN, write_runs_task, &p);
}

static void unsort_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const pass *p = context;
    for (int64_t k = begin; k < end; k++)
        index_set(p->out->data, index_get(p->second->data, k, p->wide), index_get(p->first->data, k, p->wide),
                  p->wide);
}

static tn_tensor *unsort(tn_scope *s, tn_tensor *values, const tn_tensor *order) {
    if (!scope_ok(s)) return NULL;
    if (!order) return values;
    pass p = pass_over(values, order);
    p.out = index_array_new(s, values->count, p.wide);
    return filled(s, values->count, POOL_GRAIN, unsort_task, &p);
}

const struct pattern_entries cpu_patterns = {.survey = survey,
                                             .equal = equal,
                                             .compress = compress,
                                             .expand = expand,
                                             .spans = spans,
                                             .runs = runs,
                                             .components = cpu_components,
                                             .hops = cpu_hops,
                                             .distances = cpu_distances,
                                             .unsort = unsort,
                                             .sort = cpu_sort_entries,
                                             .merge = cpu_merge,
                                             .pick_pointers = cpu_pick_pointers,
                                             .pick = cpu_pick,
                                             .number = cpu_number};
