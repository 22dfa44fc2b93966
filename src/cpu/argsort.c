/*
 * Putting the first k elements of each lane in order. They lie in the k blocks with the least keys, which one
 * vector pass finds. What those blocks hold then goes through a radix sort that stops at place k.
 */
#include "cpu/argsort.h"

#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/kernels/keys.h"

#include <string.h>

enum {
    FEW_ITEMS = 24, /* are sorted by insertion */
    DIGIT_BITS = 8,
    LONG_LANE = 4 * POOL_GRAIN, /* is worth sharing between threads */
};

typedef struct {
    int64_t key, place;
} item;

/* Items of which the first `wanted` are to be put in order, and as much room again. */
typedef struct {
    item *items, *spare;
    int64_t count, wanted;
} pile;

typedef struct {
    pile whole;
    int64_t ends[1 << DIGIT_BITS];
} buckets;

static void sort_by_insertion(item *items, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        item next = items[i];
        int64_t at = i;
        for (; at > 0 && items[at - 1].key > next.key; at--)
            items[at] = items[at - 1];
        items[at] = next;
    }
}

static int bit_length(uint64_t x) {
    return 64 - __builtin_clzll(x);
}

/* Deals a pile into buckets that divide its range of keys evenly. Returns how many, or 0 if it is in order.
 */
static int64_t deal(buckets *b) {
    item *items = b->whole.items;
    int64_t count = b->whole.count, low = items[0].key, high = low;
    bool in_order = true;
    for (int64_t i = 1; i < count; i++) {
        in_order &= items[i].key >= high;
        low = smaller(low, items[i].key);
        high = larger(high, items[i].key);
    }
    if (in_order) return 0;

    uint64_t base = (uint64_t)low, range = (uint64_t)high - base;
    int64_t shift = larger(bit_length(range) - smaller(bit_length((uint64_t)count), DIGIT_BITS), 0);
    int64_t used = (int64_t)(range >> shift) + 1;
    memset(b->ends, 0, (size_t)used * sizeof *b->ends);
    for (int64_t i = 0; i < count; i++)
        b->ends[((uint64_t)items[i].key - base) >> shift]++;
    for (int64_t digit = 0, start = 0; digit < used; digit++) {
        int64_t size = b->ends[digit];
        b->ends[digit] = start;
        start += size;
    }
    for (int64_t i = 0; i < count; i++)
        b->whole.spare[b->ends[((uint64_t)items[i].key - base) >> shift]++] = items[i];
    memcpy(items, b->whole.spare, (size_t)count * sizeof *items);
    return shift ? used : 0;
}

/* Shares the work between the threads of `team`, or does it here if that is NULL. */
static void share(const tn_scope *team, int64_t count, int64_t grain, pool_task *task, void *context) {
    if (team)
        pool_run(team, count, grain, task, context);
    else
        task(context, 0, count, 0);
}

static pool_task sort_buckets;

/* Stable. Each level takes at least five bits off the range of the keys, which bounds the depth at 13. */
static void sort_pile(const tn_scope *team, pile p) {
    if (p.count <= FEW_ITEMS) {
        sort_by_insertion(p.items, p.count);
        return;
    }
    buckets b;
    b.whole = p;
    share(p.count >= LONG_LANE ? team : NULL, deal(&b), 1, sort_buckets, &b);
}

static void sort_buckets(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const buckets *b = context;
    const pile *p = &b->whole;
    for (int64_t digit = begin; digit < end; digit++) {
        int64_t start = digit ? b->ends[digit - 1] : 0, count = b->ends[digit] - start;
        if (start >= p->wanted) break;
        if (count > 1) sort_pile(NULL, (pile){p->items + start, p->spare + start, count, p->wanted - start});
    }
}

typedef struct {
    const keyed_dtype *kernels;
    lane_order order;
    const char *x;
    int64_t *indices;
    int64_t size, length, wanted;
    int64_t blocks;       /* the whole ones in a lane; 0 if too few to rule any out */
    const tn_scope *team; /* set if the threads share each lane, rather than take one each */
    int64_t *minima;      /* for each worker, `blocks` */
    item *items;          /* for each worker, twice `capacity` */
    int64_t capacity;
} argsort_job;

typedef struct {
    const argsort_job *job;
    const char *x;
    int64_t *minima;
} lane;

static void find_minima(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const lane *l = context;
    l->job->kernels->minima(l->minima + begin, l->x + begin * KEY_BLOCK * l->job->size, end - begin,
                            l->job->order);
}

/* Adds to the pile those elements in [begin, end) whose keys are at most `bound`. */
static void collect(const lane *l, pile *p, int64_t begin, int64_t end, int64_t bound) {
    int64_t keys[KEY_BLOCK], count = p->count;
    for (int64_t at = begin; at < end; at += KEY_BLOCK) {
        int64_t run = smaller(KEY_BLOCK, end - at);
        l->job->kernels->keys(keys, l->x + at * l->job->size, run, l->job->order);
        for (int64_t i = 0; i < run; i++) {
            p->items[count] = (item){keys[i], at + i};
            count += keys[i] <= bound;
        }
    }
    p->count = count;
}

/* Collects from the `wanted` best blocks. Returns a key that no wanted element exceeds. */
static int64_t collect_best_blocks(lane *l, pile *p) {
    const argsort_job *job = l->job;
    share(job->team, job->blocks, LONG_LANE / KEY_BLOCK, find_minima, l);
    for (int64_t block = 0; block < job->blocks; block++)
        p->items[block] = (item){l->minima[block], block};
    sort_pile(job->team, (pile){p->items, p->spare, job->blocks, p->wanted});
    item last = p->items[p->wanted - 1];
    for (int64_t block = 0; block < job->blocks; block++)
        if (l->minima[block] < last.key || (l->minima[block] == last.key && block <= last.place))
            collect(l, p, block * KEY_BLOCK, (block + 1) * KEY_BLOCK, last.key);
    return last.key;
}

static void argsort_lanes(void *context, int64_t begin, int64_t end, int worker) {
    const argsort_job *job = context;
    item *items = job->items + 2 * job->capacity * worker;
    for (int64_t number = begin; number < end; number++) {
        lane l = {job, job->x + number * job->length * job->size, job->minima + job->blocks * worker};
        pile p = {items, items + job->capacity, 0, job->wanted};
        int64_t bound = job->blocks ? collect_best_blocks(&l, &p) : INT64_MAX;
        collect(&l, &p, job->blocks * KEY_BLOCK, job->length, bound);
        sort_pile(job->team, p);
        for (int64_t i = 0; i < job->wanted; i++)
            job->indices[number * job->wanted + i] = items[i].place;
    }
}

static void find_firsts(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const argsort_job *job = context;
    job->kernels->firsts(job->indices + begin, job->x + begin * job->length * job->size, end - begin,
                         job->length, job->order);
}

void cpu_argsort(tn_scope *s, tn_tensor *indices, const tn_tensor *x, lane_order order) {
    argsort_job job = {.kernels = &key_kernels()->by_dtype[x->dtype],
                       .order = order,
                       .x = x->data,
                       .indices = (int64_t *)indices->data,
                       .size = dtype_size(x->dtype),
                       .length = x->shape[x->rank - 1],
                       .wanted = indices->shape[x->rank - 1]};
    int64_t lanes = x->count / job.length, workers = tn_scope_threads(s);
    if (lanes < workers && job.length >= LONG_LANE) {
        job.team = s;
        workers = 1;
    } else if (job.wanted == 1 && order.nan_first) {
        pool_run(s, lanes, divide_up(2L * POOL_GRAIN, job.length), find_firsts, &job);
        return;
    }
    job.blocks = job.length / KEY_BLOCK >= job.wanted ? job.length / KEY_BLOCK : 0;
    job.capacity = job.blocks ? larger(job.blocks, (job.wanted + 1) * KEY_BLOCK) : job.length;
    job.minima = scope_scratch(s, (size_t)(workers * job.blocks), sizeof *job.minima);
    job.items = scope_scratch(s, (size_t)(workers * job.capacity), 2 * sizeof *job.items);
    if (!scope_ok(s)) return;
    int64_t cost = job.blocks ? job.length + job.capacity : 8 * job.length;
    share(job.team ? NULL : s, lanes, divide_up(POOL_GRAIN, cost), argsort_lanes, &job);
}
