/*
 * Putting the first k elements of each row in order. They lie in the k blocks with the least keys, which one
 * vector pass finds. What those blocks hold then goes through the radix sort, which stops at place k.
 */
#include "cpu/argsort.h"

#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/kernels/keys.h"
#include "cpu/kernels/radix.h"

enum { LONG_ROW = 4 * POOL_GRAIN }; /* is worth sharing between threads */

/* Shares the work between the threads of `team`, or does it here if that is NULL. Returns whether to go on.
 */
static bool share(tn_scope *team, int64_t count, int64_t grain, pool_task *task, void *context) {
    if (team) return pool_run_cancellable(team, count, grain, task, context);
    task(context, 0, count, 0);
    return true;
}

static void sort_buckets(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    radix_kernels()->sort_buckets(context, begin, end);
}

static const char *sort_shared(tn_scope *team, const radix_array *p) {
    radix_buckets b;
    b.whole = *p;
    share(team, radix_kernels()->distribute(&b), 1, sort_buckets, &b);
    return p->items;
}

typedef struct {
    const tn_scope *s;
    const keyed_dtype *kernels;
    const struct radix_kernels *radix;
    sort_order order;
    const char *x;
    int64_t *indices;
    int64_t size, length, wanted;
    int64_t blocks;  /* the whole ones in a row; 0 if too few to rule any out */
    tn_scope *team;  /* set if the threads share each row, rather than take one each */
    int64_t *minima; /* for each worker, `blocks` */
    bool wide;       /* keys or places need more than 32 bits */
    char *items;     /* for each worker, twice `capacity` */
    int64_t capacity;
} argsort_job;

/* Returns where the items then are. */
static ALWAYS_INLINE const char *sort_array(const argsort_job *job, const radix_array *p) {
    return job->team && p->count >= LONG_ROW ? sort_shared(job->team, p) : job->radix->sort(p);
}

typedef struct {
    const argsort_job *job;
    const char *x;
    int64_t *minima;
} sort_row;

static void find_minima(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const sort_row *l = context;
    l->job->kernels->minima(l->minima + begin, l->x + begin * KEY_BLOCK * l->job->size, end - begin,
                            l->job->order);
}

/* An item's key has no sign, so it counts from the least that a key can be. */
static ALWAYS_INLINE uint64_t key_bias(bool wide) {
    return (uint64_t)1 << (wide ? 63 : 31);
}

static ALWAYS_INLINE void collect_as(const sort_row *l, radix_array *p, int64_t begin, int64_t end,
                                     int64_t bound, bool wide) {
    int64_t keys[KEY_BLOCK], count = p->count;
    char *items = p->items;
    for (int64_t at = begin; at < end; at += KEY_BLOCK) {
        if ((at + KEY_BLOCK) % LONG_ROW == 0 && scope_should_stop(p->s)) break;
        int64_t run = smaller(KEY_BLOCK, end - at);
        l->job->kernels->keys(keys, l->x + at * l->job->size, run, l->job->order);
        for (int64_t i = 0; i < run; i++) {
            item_set(items, count, (item){(uint64_t)keys[i] + key_bias(wide), (uint64_t)(at + i)}, wide);
            count += keys[i] <= bound;
        }
    }
    p->count = count;
}

/* Adds to the array those elements in [begin, end) whose keys are at most `bound`. */
static void collect(const sort_row *l, radix_array *p, int64_t begin, int64_t end, int64_t bound) {
    if (p->wide)
        collect_as(l, p, begin, end, bound, true);
    else
        collect_as(l, p, begin, end, bound, false);
}

/* Collects from the `wanted` best blocks. Returns a key that no wanted element exceeds. */
static int64_t collect_best_blocks(sort_row *l, radix_array *p) {
    const argsort_job *job = l->job;
    const int64_t *minima = l->minima;
    radix_array best = *p;
    best.count = job->blocks;
    if (!share(job->team, best.count, LONG_ROW / KEY_BLOCK, find_minima, l)) return 0;
    for (int64_t block = 0; block < best.count; block++)
        item_set(best.items, block, (item){(uint64_t)minima[block] + key_bias(best.wide), (uint64_t)block},
                 best.wide);
    int64_t last = (int64_t)item_get(sort_array(job, &best), best.wanted - 1, best.wide).payload,
            bound = minima[last];
    /* Blocks that were left out of order could hold more than there is room for. */
    if (best.count >= LONG_ROW && scope_should_stop(p->s)) return 0;
    for (int64_t block = 0; block < best.count; block++)
        if (minima[block] < bound || (minima[block] == bound && block <= last))
            collect(l, p, block * KEY_BLOCK, (block + 1) * KEY_BLOCK, bound);
    return bound;
}

static void argsort_rows(void *context, int64_t begin, int64_t end, int worker) {
    const argsort_job *job = context;
    int64_t room = job->capacity * item_bytes(job->wide), wanted = job->wanted;
    char *items = job->items + 2 * room * worker;
    for (int64_t number = begin; number < end; number++) {
        sort_row l = {job, job->x + number * job->length * job->size, job->minima + job->blocks * worker};
        radix_array p = {
            .s = job->s, .items = items, .spare = items + room, .wanted = wanted, .wide = job->wide};
        int64_t bound = job->blocks ? collect_best_blocks(&l, &p) : INT64_MAX;
        collect(&l, &p, job->blocks * KEY_BLOCK, job->length, bound);
        if (p.count < wanted) return; /* cancelled */
        const char *sorted = sort_array(job, &p);
        int64_t *indices = job->indices + number * wanted;
        for (int64_t i = 0; i < wanted; i++)
            indices[i] = (int64_t)item_get(sorted, i, p.wide).payload;
    }
}

static void find_firsts(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const argsort_job *job = context;
    job->kernels->firsts(job->indices + begin, job->x + begin * job->length * job->size, end - begin,
                         job->length, job->order);
}

void cpu_argsort(tn_scope *s, tn_tensor *indices, const tn_tensor *x, sort_order order) {
    argsort_job job = {.s = s,
                       .radix = radix_kernels(),
                       .kernels = &key_kernels()->by_dtype[x->dtype],
                       .order = order,
                       .x = x->data,
                       .indices = (int64_t *)indices->data,
                       .size = dtype_size(x->dtype),
                       .length = x->shape[x->rank - 1],
                       .wanted = indices->shape[x->rank - 1]};
    int64_t rows = x->count / job.length, workers = tn_scope_threads(s);
    if (rows < workers && job.length >= LONG_ROW) {
        job.team = s;
        workers = 1;
    } else if (job.wanted == 1 && order.nan_first) {
        pool_run_cancellable(s, rows, divide_up(2L * POOL_GRAIN, job.length), find_firsts, &job);
        return;
    }
    job.blocks = job.length / KEY_BLOCK >= job.wanted ? job.length / KEY_BLOCK : 0;
    job.capacity = job.blocks ? larger(job.blocks, (job.wanted + 1) * KEY_BLOCK) : job.length;
    job.minima = scope_scratch(s, workers * job.blocks, sizeof *job.minima);
    job.wide = job.size > 4 || job.length > UINT32_MAX;
    job.items = scope_scratch(s, workers * job.capacity, 2 * (uint64_t)item_bytes(job.wide));
    if (!scope_ok(s)) return;
    int64_t cost = job.blocks ? job.length + job.capacity : 8 * job.length;
    share(job.team ? NULL : s, rows, divide_up(POOL_GRAIN, cost), argsort_rows, &job);
    scope_poll(s);
}
