/* Distances in edges from one node, by a breadth-first search. */
#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/prefetch.h"
#include "cpu/sparse.h"

#include <math.h>
#include <string.h>

enum {
    AHEAD = 8,       /* nodes in the queue between asking for a row and reading it */
    WIDE_SHARE = 32, /* a level with one node in this many is worth a pass over them all */
    MOST_PARTS = 8,
    POLLED_NODES = 1024,
};

typedef struct {
    const tn_scope *s;
    const csr_view *a;
    void *levels; /* each node's, or -1; as wide as the indices */
    void *queue;  /* with a place to spare; the present level lies from `head` up to `tail` */
    int64_t level, head, tail;
    /* Each part of a wide level marks the nodes that it reaches in its own array, so that no line is shared.
     */
    uint8_t *reached;
    int64_t parts;
    double *hops;
} search;

static ALWAYS_INLINE void fetch_rows(const csr_view *a, const void *queue, int64_t at, int64_t end,
                                     bool wide) {
    if (at + AHEAD + AHEAD >= end) return;
    prefetch_lines(a->pointers, index_get(queue, at + AHEAD + AHEAD, wide) * (wide ? 8 : 4), 1);
    prefetch_lines(a->columns,
                   index_get(a->pointers, index_get(queue, at + AHEAD, wide), wide) * (wide ? 8 : 4), 1);
}

/* Queues the new neighbours of the nodes up to `end`. */
static ALWAYS_INLINE void expand(search *job, int64_t end, bool wide) {
    const csr_view a = *job->a;
    void *queue = job->queue, *levels = job->levels;
    int64_t tail = job->tail, level = job->level + 1;
    for (int64_t at = job->head; at < end; at++) {
        fetch_rows(&a, queue, at, end, wide);
        int64_t node = index_get(queue, at, wide), stop = index_get(a.pointers, node + 1, wide);
        for (int64_t k = index_get(a.pointers, node, wide); k < stop; k++) {
            int64_t next = index_get(a.columns, k, wide);
            if (index_get(levels, next, wide) >= 0) continue;
            index_set(levels, next, level, wide);
            index_set(queue, tail++, next, wide);
        }
    }
    job->head = end;
    job->tail = tail;
}

static void take_narrow_level(tn_scope *s, search *job) {
    for (int64_t end = job->tail; job->head < end && scope_poll(s);)
        if (job->a->wide)
            expand(job, smaller(job->head + POLLED_NODES, end), true);
        else
            expand(job, smaller(job->head + POLLED_NODES, end), false);
}

static ALWAYS_INLINE void mark(const search *job, int64_t part, bool wide) {
    const csr_view a = *job->a;
    const void *queue = job->queue;
    uint8_t *reached = memset(job->reached + part * a.rows, 0, (size_t)a.rows);
    for (int64_t at = job->head + part * POLLED_NODES; at < job->tail && !scope_should_stop(job->s);
         at += (job->parts - 1) * POLLED_NODES)
        for (int64_t end = smaller(at + POLLED_NODES, job->tail); at < end; at++) {
            fetch_rows(&a, queue, at, end, wide);
            int64_t node = index_get(queue, at, wide), stop = index_get(a.pointers, node + 1, wide);
            for (int64_t k = index_get(a.pointers, node, wide); k < stop; k++)
                reached[index_get(a.columns, k, wide)] = 1;
        }
}

static void mark_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const search *job = context;
    for (int64_t part = begin; part < end; part++)
        if (job->a->wide)
            mark(job, part, true);
        else
            mark(job, part, false);
}

/* The next level is queued in order, so that its rows are read as they lie. */
static void take_wide_level(tn_scope *s, search *job) {
    int64_t nodes = job->a->rows, tail = job->tail, step = job->level + 2; /* from -1 to the next level */
    if (!job->reached) job->reached = scope_scratch(s, job->parts * nodes, 1);
    if (!pool_run_cancellable(s, job->parts, 1, mark_task, job)) return;
    uint8_t *reached = job->reached;
    for (const uint8_t *other = reached + nodes, *end = reached + job->parts * nodes; other < end;
         other += nodes)
        for (int64_t node = 0; node < nodes; node++)
            reached[node] |= other[node];
    void *queue = job->queue, *levels = job->levels;
    bool wide = job->a->wide;
    for (int64_t node = 0; node < nodes; node++) {
        int64_t level = index_get(levels, node, wide), fresh = reached[node] & (level < 0);
        index_set(levels, node, level + fresh * step, wide);
        index_set(queue, tail, node, wide);
        tail += fresh;
    }
    job->head = job->tail;
    job->tail = tail;
}

static void widen_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const search job = *(const search *)context;
    bool wide = job.a->wide;
    for (int64_t node = begin; node < end; node++) {
        int64_t level = index_get(job.levels, node, wide);
        job.hops[node] = level < 0 ? INFINITY : (double)level;
    }
}

tn_tensor *cpu_hops(tn_scope *s, const csr_view *a, int64_t source) {
    tn_tensor *out = host_vector_new(s, TN_F64, a->rows), *levels = index_array_new(s, a->rows, a->wide);
    tn_tensor *queue = levels ? index_array_new(s, a->rows + 1, a->wide) : NULL;
    if (!queue) return NULL;
    search job = {s, a, levels->data, queue->data, .tail = 1, .hops = index_data(out)};
    job.parts = a->count > (int64_t)16 * POOL_GRAIN ? smaller(tn_scope_threads(s), MOST_PARTS) : 1;
    memset(job.levels, -1, (size_t)a->rows * (a->wide ? 8 : 4));
    index_set(job.levels, source, 0, a->wide);
    index_set(job.queue, 0, source, a->wide);
    for (; job.head < job.tail && job.tail < a->rows && scope_ok(s); job.level++)
        if (job.tail - job.head > a->rows / WIDE_SHARE)
            take_wide_level(s, &job);
        else
            take_narrow_level(s, &job);
    return pool_run_cancellable(s, a->rows, (int64_t)4 * POOL_GRAIN, widen_task, &job) ? out : NULL;
}
