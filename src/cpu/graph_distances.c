/*
 * Weighted distances from one node, over a radix heap.
 *
 * Nodes whose distances fall in one narrow band are first taken in any order, as in delta-stepping, so that
 * their rows can be fetched ahead. A node may then be improved and scanned again. If that happens too often,
 * the search starts afresh in Dijkstra's exact order, which scans each row once. Rounding is monotonic, so
 * both give the same bits: the least over all paths of the weights summed from the source.
 */
#include "base/arithmetic.h"
#include "base/handle.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/prefetch.h"
#include "cpu/sparse.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    DIGIT_BITS = 6,
    DIGITS = 1 << DIGIT_BITS,
    LEVELS = 11, /* digits in a key */
    FIRST_ROOM = 32,
    AHEAD = 4,
    SAMPLES = 63,
    MOST_SCANS = 2, /* of the whole graph, before bands are given up */
};

/* Stale once its node has a shorter distance. */
typedef struct {
    double distance;
    int64_t node;
} visit;

typedef struct {
    visit *visits;
    size_t count, room;
} bucket;

/* A visit waits at the level of the highest digit in which its key differs from `least`, under that digit. */
typedef struct {
    handle handle;
    double scale; /* bands in a unit of distance; 0 for the exact order */
    uint64_t least, filled[LEVELS];
    bucket buckets[LEVELS][DIGITS];
} radix_heap;

static void heap_destroy(void *object) {
    radix_heap *heap = object;
    for (int level = 0; level < LEVELS; level++)
        for (int digit = 0; digit < DIGITS; digit++)
            memory_free(heap->buckets[level][digit].visits);
}

static ALWAYS_INLINE uint64_t key_of(const radix_heap *heap, double distance) {
    double band = distance * heap->scale;
    if (heap->scale > 0) return (uint64_t)(band < 0x1p62 ? (int64_t)band : INT64_C(1) << 62);
    uint64_t bits; /* which rise as the numbers do */
    memcpy(&bits, &distance, sizeof bits);
    return bits & INT64_MAX;
}

/* Loses the visit if it fails the scope. */
static ALWAYS_INLINE void push(tn_scope *s, radix_heap *heap, visit v) {
    uint64_t key = key_of(heap, v.distance);
    unsigned level = (unsigned)(63 - __builtin_clzll((key ^ heap->least) | 1)) / DIGIT_BITS;
    unsigned digit = (key >> (level * DIGIT_BITS)) % DIGITS;
    bucket *b = &heap->buckets[level][digit];
    if (b->count == b->room && !memory_reserve(s, &b->visits, &b->room, b->count + FIRST_ROOM, sizeof v))
        return;
    b->visits[b->count++] = v;
    heap->filled[level] |= UINT64_C(1) << digit;
}

/* The bucket of the least key, which the caller empties; NULL if there are no visits. */
static bucket *nearest(tn_scope *s, radix_heap *heap, const double *distances) {
    for (int level = 0; level < LEVELS && scope_ok(s);) {
        if (!heap->filled[level]) {
            level++;
            continue;
        }
        int digit = __builtin_ctzll(heap->filled[level]), shift = level * DIGIT_BITS;
        bucket *b = &heap->buckets[level][digit];
        heap->filled[level] &= heap->filled[level] - 1;
        heap->least = ((heap->least >> shift) / DIGITS * DIGITS + (uint64_t)digit) << shift;
        if (level == 0) return b;
        for (size_t i = 0; i < b->count && (i % POOL_GRAIN < POOL_GRAIN - 1 || scope_poll(s)); i++)
            if (b->visits[i].distance == distances[b->visits[i].node]) push(s, heap, b->visits[i]);
        b->count = 0;
        level = 0;
    }
    return NULL;
}

static ALWAYS_INLINE double weight_at(const void *weights, int64_t k, bool single) {
    return single ? ((const float *)weights)[k] : ((const double *)weights)[k];
}

/* Returns whether it came to the end within `budget` nodes and edges. */
static ALWAYS_INLINE bool scan(tn_scope *s, radix_heap *heap, const csr_view *a, const void *weights,
                               double *distances, int64_t budget, bool wide, bool single) {
    const void *pointers = a->pointers, *columns = a->columns;
    int64_t work = 0, polled = 0;
    for (bucket *b; (b = nearest(s, heap, distances)); b->count = 0)
        for (size_t i = 0; i < b->count; i++) {
            if (i + AHEAD + AHEAD < b->count)
                prefetch_lines(pointers, b->visits[i + AHEAD + AHEAD].node * (wide ? 8 : 4), 1);
            if (i + AHEAD < b->count) {
                int64_t start = index_get(pointers, b->visits[i + AHEAD].node, wide);
                prefetch_lines(columns, start * (wide ? 8 : 4), LINE_BYTES + 1);
                prefetch_lines(weights, start * (single ? 4 : 8), LINE_BYTES + 1);
            }
            visit v = b->visits[i];
            if (v.distance != distances[v.node]) continue;
            int64_t begin = index_get(pointers, v.node, wide), end = index_get(pointers, v.node + 1, wide);
            for (int64_t k = begin; k < end; k++) {
                visit next = {v.distance + weight_at(weights, k, single), index_get(columns, k, wide)};
                if (__builtin_expect(next.distance >= distances[next.node], true)) continue;
                distances[next.node] = next.distance;
                push(s, heap, next);
            }
            work += end - begin + 1;
            if (work - polled < POOL_GRAIN) continue;
            if (work > budget || !scope_poll(s)) return false;
            polled = work;
        }
    return true;
}

static void fill_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    for (int64_t node = begin; node < end; node++)
        ((double *)context)[node] = INFINITY;
}

/* NULL on failure, and if the bands prove too wide. */
static tn_tensor *search(tn_scope *s, const csr_view *a, const tn_tensor *weights, int64_t source,
                         double scale) {
    tn_tensor *out = host_vector_new(s, TN_F64, a->rows);
    pool_run_cancellable(s, a->rows, (int64_t)16 * POOL_GRAIN, fill_task, index_data(out));
    radix_heap *heap = handle_new(s, sizeof *heap, 0, heap_destroy);
    if (!heap) return NULL;
    double *distances = index_data(out);
    heap->scale = scale;
    distances[source] = 0;
    push(s, heap, (visit){0, source});
    int64_t budget = scale > 0 ? MOST_SCANS * (a->rows + a->count) : INT64_MAX;
    bool single = weights->dtype == TN_F32;
    bool ended = a->wide  ? scan(s, heap, a, weights->data, distances, budget, true, single)
                 : single ? scan(s, heap, a, weights->data, distances, budget, false, true)
                          : scan(s, heap, a, weights->data, distances, budget, false, false);
    return ended && scope_ok(s) ? out : NULL;
}

static int by_value(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* So that a node has about one edge that is lighter than a band is wide, if the weights are spread evenly. */
static double band_scale(const csr_view *a, const tn_tensor *weights) {
    double sample[SAMPLES];
    int64_t count = smaller(a->count, SAMPLES);
    if (!count) return 0;
    for (int64_t i = 0; i < count; i++)
        sample[i] = weight_at(weights->data, i * (a->count / count) + i % (a->count / count),
                              weights->dtype == TN_F32);
    qsort(sample, (size_t)count, sizeof *sample, by_value);
    double width = fmax(sample[0], sample[count / 2] * (double)a->rows / (double)a->count);
    return width >= DBL_MIN ? 1 / width : 0;
}

tn_tensor *cpu_distances(tn_scope *s, const csr_view *a, const tn_tensor *weights, int64_t source) {
    if (!scope_ok(s)) return NULL;
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *out = search(s, a, weights, source, band_scale(a, weights));
    if (out) return out;
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    return search(s, a, weights, source, 0);
}
