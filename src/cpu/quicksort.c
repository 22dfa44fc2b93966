/*
 * A part of the keys is split at a sampled median until a sorting network can take it. After a lopsided split
 * the next is at the middle of the keys' range. So any two splits take an eighth off a part's length or a bit
 * off its range, and no input costs more than O(n log n). Many keys in a narrow range are counted instead.
 */
#include "cpu/quicksort.h"

#include "base/arithmetic.h"
#include "base/scope.h"
#include "cpu/prefetch.h"

#include <string.h>

enum {
    PARTS_FOR_A_THREAD = 8,
    MOST_PARTS = 256,
    FEWEST_COUNTED = 8, /* fewer distinct values are parted sooner than counted */
    MOST_COUNTED = 2048,
};

typedef struct {
    int64_t begin, end;
    key_bounds bounds; /* perhaps loose */
    bool lopsided;
} part;

typedef struct {
    const sorter *by;
    char *keys;
    int64_t first, end;
} sorting;

sorter sorter_for(tn_scope *s, const quicksort_steps *steps, int64_t rows, int64_t length) {
    return (sorter){s, steps, rows < tn_scope_threads(s) && length >= LONG_ROW};
}

int64_t sorter_stride(const sorter *by, int64_t rows, int64_t length) {
    return smaller(divide_up(by->steps->few, length), rows);
}

static bool run(tn_scope *s, bool on_pool, int64_t count, int64_t grain, pool_task *task, void *context) {
    if (on_pool) return pool_run_cancellable(s, count, grain, task, context);
    for (int64_t at = 0; at < count; at += grain) {
        task(context, at, smaller(at + grain, count), 0);
        if (count > grain && scope_should_stop(s)) return false;
    }
    return true;
}

bool sorter_along_row(const sorter *by, int64_t count, int64_t grain, pool_task *task, void *context) {
    return run(by->s, by->shared && count > grain, count, grain, task, context);
}

bool sorter_over_rows(const sorter *by, int64_t count, int64_t grain, pool_task *task, void *context) {
    return run(by->s, !by->shared, count, grain, task, context) && scope_poll(by->s);
}

static int64_t length_of(const part *p) {
    return p->end - p->begin;
}

static bool needs_work(const sorting *job, const part *p) {
    return length_of(p) > 1 && p->bounds.low < p->bounds.high && p->begin < job->end && p->end > job->first &&
           !(length_of(p) >= LONG_ROW && scope_should_stop(job->by->s));
}

/* Leaves the longer side in `p`, and returns the shorter. */
static NEVER_INLINE part split(const sorting *job, part *p) {
    const quicksort_steps *steps = job->by->steps;
    char *keys = job->keys + p->begin * steps->size;
    int64_t count = length_of(p), pivot = 0;
    if (p->lopsided || steps->sample(&pivot, keys, count)) p->bounds = steps->bounds(job->by->s, keys, count);
    int64_t low = p->bounds.low, high = p->bounds.high;
    if (low == high) return (part){0};
    pivot = p->lopsided ? low + (int64_t)(((uint64_t)high - (uint64_t)low) / 2) : smaller(pivot, high - 1);
    int64_t middle = p->begin + steps->partition(job->by->s, keys, count, pivot);
    part left = {p->begin, middle, {low, pivot}, false}, right = {middle, p->end, {pivot + 1, high}, false};
    bool left_is_longer = length_of(&left) > length_of(&right), was_lopsided = p->lopsided;
    *p = left_is_longer ? left : right;
    p->lopsided = !was_lopsided && length_of(p) > count - count / 8;
    return left_is_longer ? right : left;
}

static ALWAYS_INLINE int64_t key_at(const void *keys, int64_t i, int64_t size) {
    return size == 4 ? ((const int32_t *)keys)[i] : ((const int64_t *)keys)[i];
}

/* Whether the part's range is narrow, and each value in it likely to occur several times. */
static bool suits_counting(const part *p) {
    uint64_t range = (uint64_t)p->bounds.high - (uint64_t)p->bounds.low;
    return range >= FEWEST_COUNTED && range < MOST_COUNTED && length_of(p) >= 8 * (int64_t)range &&
           length_of(p) <= POLL_KEYS;
}

static NEVER_INLINE void sort_by_counting(const sorting *job, const part *p) {
    const quicksort_steps *steps = job->by->steps;
    int64_t size = steps->size, low = p->bounds.low, values = p->bounds.high - low + 1;
    char *keys = job->keys + p->begin * size;
    uint32_t counts[MOST_COUNTED];
    memset(counts, 0, (size_t)values * sizeof *counts);
    UNROLL_4 for (int64_t i = 0, count = length_of(p); i < count; i++) counts[key_at(keys, i, size) - low]++;
    steps->repeat(keys, length_of(p), low, counts);
}

/* Recurses on the shorter side only, so at most log2(n) deep. */
static NEVER_INLINE void sort_part(const sorting *job, part p) {
    const quicksort_steps *steps = job->by->steps;
    while (needs_work(job, &p)) {
        if (length_of(&p) <= steps->few) {
            steps->sort_few(job->keys + p.begin * steps->size, length_of(&p));
            return;
        }
        if (suits_counting(&p)) {
            sort_by_counting(job, &p);
            return;
        }
        sort_part(job, split(job, &p));
    }
}

typedef struct {
    const sorting *job;
    int64_t count;
    part parts[MOST_PARTS];
} shared_parts;

static void split_task(void *context, int64_t number, int64_t end, int worker) {
    (void)end, (void)worker;
    shared_parts *all = context;
    part *p = &all->parts[number];
    bool is_worth_it = length_of(p) >= POOL_GRAIN && needs_work(all->job, p);
    p[all->count] = is_worth_it ? split(all->job, p) : (part){0};
}

static void sort_task(void *context, int64_t number, int64_t end, int worker) {
    (void)end, (void)worker;
    const shared_parts *all = context;
    sort_part(all->job, all->parts[number]);
}

/* Each round doubles the parts, until there are enough to keep the threads level. */
static NEVER_INLINE void sort_shared(const sorting *job, part whole) {
    shared_parts all = {job, 1, {whole}};
    int64_t enough = smaller((int64_t)PARTS_FOR_A_THREAD * tn_scope_threads(job->by->s), MOST_PARTS);
    for (; all.count < enough; all.count *= 2)
        if (!sorter_along_row(job->by, all.count, 1, split_task, &all)) return;
    sorter_along_row(job->by, all.count, 1, sort_task, &all);
}

static bool is_in_order(const sorter *by, const void *keys, int64_t count) {
    int64_t size = by->steps->size;
    for (int64_t at = 1; at < count && !(at > 1 && scope_should_stop(by->s)); at += POLL_KEYS)
        for (int64_t i = at, end = smaller(at + POLL_KEYS, count); i < end; i++)
            if (key_at(keys, i - 1, size) > key_at(keys, i, size)) return false;
    return true;
}

void quicksort(const sorter *by, void *keys, int64_t count, int64_t first, int64_t end) {
    if (count <= by->steps->few) {
        by->steps->sort_few(keys, count);
        return;
    }
    if (is_in_order(by, keys, count)) return;
    sorting job = {by, keys, first, end};
    int64_t most = by->steps->size == 4 ? INT32_MAX : INT64_MAX;
    part whole = {0, count, {~most, most}, false};
    if (by->shared && count >= LONG_ROW)
        sort_shared(&job, whole);
    else
        sort_part(&job, whole);
}
