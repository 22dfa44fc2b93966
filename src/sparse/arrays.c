/* The passes over arrays of indices that turn one form of a pattern into another. */
#include "sparse/arrays.h"

#include "base/pool.h"
#include "cpu/fetch.h"

#include <string.h>

tn_tensor *index_array_new(tn_scope *s, int64_t count, bool wide) {
    tn_device device = s->device;
    s->device = TN_CPU;
    tn_tensor *array = op_allocate(s, index_dtype(wide), TN_SHAPE(count));
    s->device = device;
    return array;
}

int64_t index_search(const tn_tensor *sorted, int64_t value) {
    int64_t low = 0, high = sorted->count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (index_get(sorted->data, middle, sorted->dtype == TN_I64) < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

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

#define FACTS_BROKEN(name, T)                                                           \
    static unsigned name(const T *lines, const T *across, int64_t begin, int64_t end) { \
        T falls = 0, repeats = 0;                                                       \
        for (int64_t k = larger(begin, 1); k < end; k++) {                              \
            T down = lines[k] - lines[k - 1], along = across[k] - across[k - 1];        \
            falls |= down | (along & -(T)(down == 0));                                  \
            repeats |= -(T)((down | along) == 0);                                       \
        }                                                                               \
        return (falls < 0 ? FACT_SORTED : 0) | (repeats ? FACT_DISTINCT : 0);           \
    }

FACTS_BROKEN(narrow_facts_broken, int32_t)
FACTS_BROKEN(wide_facts_broken, int64_t)

static void survey_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    pass *p = context;
    if (!(atomic_load(&p->facts) & FACT_SORTED)) return;
    const void *lines = p->first->data, *across = p->second->data;
    atomic_fetch_and(&p->facts, ~(p->wide ? wide_facts_broken(lines, across, begin, end)
                                          : narrow_facts_broken(lines, across, begin, end)));
}

unsigned arrays_survey(tn_scope *s, const tn_tensor *lines, const tn_tensor *across) {
    if (!scope_ok(s)) return 0;
    pass p = pass_over(lines, across);
    atomic_init(&p.facts, FACTS_COALESCED);
    pool_run(s, lines->count, POOL_GRAIN, survey_task, &p);
    return atomic_load(&p.facts);
}

static void equal_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    pass *p = context;
    int64_t size = dtype_size(p->first->dtype), at = begin * size;
    if (!atomic_load(&p->differ) &&
        memcmp(p->first->data + at, p->second->data + at, (size_t)((end - begin) * size)))
        atomic_store(&p->differ, true);
}

bool arrays_equal(tn_scope *s, const tn_tensor *first, const tn_tensor *second) {
    if (!scope_ok(s)) return false;
    pass p = pass_over(first, second);
    if (first != second) pool_run(s, first->count, 4L * POOL_GRAIN, equal_task, &p);
    return !atomic_load(&p.differ);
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
    IN_FOURS for (int64_t k = start; k < stop; k++)
        index_set(pointers, index_get(lines, k, wide) + 1, k + 1, wide);
    for (int64_t line = begin; line < end; line++) {
        start = larger(start, index_get(pointers, line + 1, wide));
        index_set(pointers, line + 1, start, wide);
    }
}

tn_tensor *arrays_compress(tn_scope *s, const tn_tensor *lines, int64_t size) {
    if (!scope_ok(s)) return NULL;
    pass p = pass_over(lines, NULL);
    p.out = index_array_new(s, size + (size < INT64_MAX), p.wide);
    if (!p.out) return NULL;
    index_set(p.out->data, 0, 0, p.wide);
    pool_run(s, size, divide_up(POOL_GRAIN, 1 + lines->count / larger(size, 1)), compress_task, &p);
    return p.out;
}

static void expand_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const pass *p = context;
    void *lines = p->out->data;
    bool wide = p->wide;
    for (int64_t line = index_search(p->first, begin + 1) - 1, k = begin; k < end; line++)
        for (int64_t stop = smaller(index_get(p->first->data, line + 1, wide), end); k < stop; k++)
            index_set(lines, k, line, wide);
}

tn_tensor *arrays_expand(tn_scope *s, const tn_tensor *pointers, int64_t count) {
    if (!scope_ok(s)) return NULL;
    pass p = pass_over(pointers, NULL);
    p.out = index_array_new(s, count, p.wide);
    if (p.out) pool_run(s, count, POOL_GRAIN, expand_task, &p);
    return p.out;
}

static ALWAYS_INLINE bool starts_run(const void *lines, const void *across, int64_t k, bool wide) {
    return (index_get(lines, k, wide) ^ index_get(lines, k - 1, wide)) |
           (index_get(across, k, wide) ^ index_get(across, k - 1, wide));
}

static void count_runs_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const pass *p = context;
    int64_t total = begin == 0;
    for (int64_t k = larger(begin, 1); k < end; k++)
        total += starts_run(p->first->data, p->second->data, k, p->wide);
    p->totals[begin / POOL_GRAIN + 1] = total;
}

/* Every place is written, and only those that start a run are moved past. */
static void write_runs_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const pass *p = context;
    const void *lines = p->first->data, *across = p->second->data;
    void *runs = p->out->data;
    bool wide = p->wide;
    int64_t run = p->totals[begin / POOL_GRAIN], stop = p->totals[divide_up(end, POOL_GRAIN)];
    for (int64_t k = begin; run < stop; k++) {
        index_set(runs, run, k, wide);
        run += k == 0 || starts_run(lines, across, k, wide);
    }
}

tn_tensor *arrays_runs(tn_scope *s, const tn_tensor *lines, const tn_tensor *across) {
    if (!scope_ok(s)) return NULL;
    pass p = pass_over(lines, across);
    int64_t chunks = divide_up(lines->count, POOL_GRAIN);
    p.totals = scope_scratch(s, (size_t)chunks + 1, sizeof *p.totals);
    if (!p.totals) return NULL;
    pool_run(s, lines->count, POOL_GRAIN, count_runs_task, &p);
    p.totals[0] = 0;
    for (int64_t chunk = 0; chunk < chunks; chunk++)
        p.totals[chunk + 1] += p.totals[chunk];
    p.out = index_array_new(s, p.totals[chunks] + 1, p.wide);
    if (!p.out) return NULL;
    pool_run(s, lines->count, POOL_GRAIN, write_runs_task, &p);
    index_set(p.out->data, p.totals[chunks], lines->count, p.wide);
    return p.out;
}

static void unsort_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const pass *p = context;
    for (int64_t k = begin; k < end; k++)
        index_set(p->out->data, index_get(p->second->data, k, p->wide), index_get(p->first->data, k, p->wide),
                  p->wide);
}

tn_tensor *arrays_unsort(tn_scope *s, tn_tensor *values, const tn_tensor *order) {
    if (!scope_ok(s)) return NULL;
    if (!order) return values;
    pass p = pass_over(values, order);
    p.out = index_array_new(s, values->count, p.wide);
    if (p.out) pool_run(s, values->count, POOL_GRAIN, unsort_task, &p);
    return p.out;
}
