/*
 * The indices of the first k elements of each row. They lie in the k blocks with the least keys, which one
 * vector pass finds. Each key is then packed with its index into an item, and sorting the items is stable.
 */
#include "base/arithmetic.h"
#include "base/scope.h"
#include "cpu/kernels/keys.h"
#include "cpu/quicksort.h"
#include "cpu/radix.h"
#include "cpu/sort.h"

#include <string.h>

enum { SHORT_ROW = KEY_BLOCK / 2, BATCH_KEYS = 1024, FEWEST_FOR_RADIX = 64 };

typedef struct {
    sorter by;
    const keyed_dtype *kernels;
    const struct quicksort_kernels *packing;
    sort_order order;
    const char *x;
    int64_t *indices;
    int64_t size, length, wanted;
    int64_t blocks; /* the whole ones in a row; 0 if too few to rule any out */
    int64_t batch_rows;
    int64_t capacity; /* the most keys that a batch keeps */
    int64_t *scratch; /* for each worker, `room` numbers */
    int64_t room;
    bool prefers_radix;
} argsort_job;

/* One row, or several short ones, with `count` keys each. */
typedef struct {
    const argsort_job *job;
    const char *x;
    int64_t *keys, *items, *indices;
    int64_t *places, *minima; /* with blocks: where each key came from, and the least key of each block */
    int64_t rows, count;
    item_layout layout;
} batch;

static void find_keys(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const batch *r = context;
    r->job->kernels->keys(r->keys + begin, r->x + begin * r->job->size, end - begin, r->job->order);
}

static void find_minima(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const batch *r = context;
    r->job->kernels->minima(r->minima + begin, r->x + begin * KEY_BLOCK * r->job->size, end - begin,
                            r->job->order);
}

static void pack(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const batch *r = context;
    r->job->packing->pack(r->items, r->keys, begin, end, r->layout);
}

static void unpack(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const batch *r = context;
    r->job->packing->unpack(r->indices, r->items, begin, end, r->layout.index_bits);
    for (int64_t i = begin; r->places && i < end; i++)
        r->indices[i] = r->places[r->indices[i]];
}

/* Keeps those keys of a block that are at most `bound`. */
static void collect(batch *r, int64_t block, int64_t bound) {
    const argsort_job *job = r->job;
    int64_t found[KEY_BLOCK], at = block * KEY_BLOCK, run = smaller(KEY_BLOCK, job->length - at);
    int64_t *keys = r->keys, *places = r->places, count = r->count;
    job->kernels->keys(found, r->x + at * job->size, run, job->order);
    for (int64_t i = 0; i < run; i++) {
        keys[count] = found[i];
        places[count] = at + i;
        count += found[i] <= bound;
    }
    r->count = count;
}

/* Only work on many keys is ever cut short. A shared pass that was has failed the scope already. */
static bool is_cancelled(const batch *r, int64_t after_count) {
    const tn_scope *s = r->job->by.s;
    return after_count >= LONG_ROW && (!scope_ok(s) || scope_should_stop(s));
}

/* Collects from the `wanted` best blocks, and from what follows the last whole one. */
static bool collect_best_blocks(batch *r) {
    const argsort_job *job = r->job;
    int64_t blocks = job->blocks, wanted = job->wanted;
    if (!sorter_along_row(&job->by, blocks, LONG_ROW / KEY_BLOCK, find_minima, r)) return false;
    memcpy(r->items, r->minima, (size_t)blocks * sizeof *r->items);
    quicksort(&job->by, r->items, blocks, wanted - 1, wanted);
    if (is_cancelled(r, blocks)) return false;
    int64_t bound = r->items[wanted - 1], ties = 0;
    for (int64_t i = 0; i < wanted; i++)
        ties += r->items[i] == bound;
    for (int64_t block = 0; block < blocks; block++) {
        if (r->minima[block] > bound || (r->minima[block] == bound && ties-- <= 0)) continue;
        if (is_cancelled(r, job->capacity)) return false;
        collect(r, block, bound);
    }
    if (blocks * KEY_BLOCK < job->length) collect(r, blocks, bound);
    return r->count >= wanted;
}

static int64_t index_mask(item_layout layout) {
    return INT64_MAX >> (63 - layout.index_bits);
}

static int bit_length(uint64_t x) {
    return x ? 64 - __builtin_clzll(x) : 0;
}

/*
 * An item may lack its key's lowest bits. Each run of items that agree in the rest is packed again with the
 * next bits, and sorted. The first `wanted` items are in order so far.
 */
static bool break_ties(const batch *r, int64_t *items, int64_t count, int64_t wanted, item_layout layout) {
    if (!layout.shift) return true;
    layout.shift = (int)larger(layout.shift - (64 - layout.index_bits), 0);
    int64_t mask = index_mask(layout), last = items[wanted - 1] | mask, known = wanted;
    for (int64_t i = wanted; i < count; i++) {
        if (items[i] <= last) items[known++] = items[i];
    }
    for (int64_t begin = 0, end = 1; begin < wanted; begin = end++) {
        if (end % LONG_ROW == 0 && is_cancelled(r, end)) return false;
        while (end < known && items[end] <= (items[begin] | mask))
            end++;
        if (end - begin == 1) continue;
        bool in_order = true;
        for (int64_t i = begin; i < end; i++) {
            if ((i + 1) % LONG_ROW == 0 && is_cancelled(r, end)) return false;
            int64_t index = items[i] & mask;
            items[i] = (int64_t)ITEM_OF(layout, (uint64_t)r->keys[index], (uint64_t)index);
            in_order &= i == begin || items[i - 1] < items[i];
        }
        int64_t run = end - begin, needed = smaller(run, wanted - begin);
        if (!in_order) quicksort(&r->job->by, items + begin, run, 0, needed);
        if (is_cancelled(r, run) || !break_ties(r, items + begin, run, needed, layout)) return false;
    }
    return true;
}

/* The indices of a batch's items count from its first row. */
static void unpack_short_rows(const batch *r) {
    int64_t mask = index_mask(r->layout), wanted = r->job->wanted, count = r->count;
    for (int64_t i = 0; i < wanted; i++)
        for (int64_t row = 0; row < r->rows; row++)
            r->indices[row * wanted + i] = (r->items[row * count + i] & mask) - row * count;
}

/* For keys that differ in 32 bits at most. Their own array is the spare room. */
static void order_by_radix(const batch *r, int64_t low) {
    for (int64_t i = 0; i < r->count; i++) {
        if ((i + 1) % POLL_KEYS == 0 && is_cancelled(r, i)) return;
        item_set(r->items, i, (item){(uint64_t)(r->keys[i] - low), (uint64_t)i}, false);
    }
    const char *sorted = radix_sort(&(radix_array){
        .s = r->job->by.s, .items = (char *)r->items, .spare = (char *)r->keys, .count = r->count});
    for (int64_t i = 0; i < r->count; i++)
        r->indices[i] = (int64_t)item_get(sorted, i, false).payload;
}

static void order_keys(batch *r) {
    const argsort_job *job = r->job;
    const sorter *by = &job->by;
    int64_t count = r->count, total = r->rows * count, stride = sorter_stride(by, r->rows, count);
    key_bounds b =
        job->size > 4 ? by->steps->bounds(by->s, r->keys, total) : (key_bounds){INT32_MIN, INT32_MAX};
    int index_bits = bit_length((uint64_t)total - 1),
        key_bits = bit_length((uint64_t)b.high - (uint64_t)b.low);
    if (job->prefers_radix && key_bits <= 32 && index_bits <= 32) {
        if (!is_cancelled(r, count)) order_by_radix(r, b.low);
        return;
    }
    r->layout = (item_layout){b.low, (int)larger(key_bits + index_bits - 64, 0), index_bits};
    if (!sorter_along_row(by, total, POOL_GRAIN, pack, r)) return;
    for (int64_t start = 0; start < stride; start++)
        for (int64_t row = start; row < r->rows; row += stride)
            quicksort(by, r->items + row * count, count, 0, job->wanted);
    if (is_cancelled(r, count)) return;
    for (int64_t row = 0; row < r->rows && r->layout.shift; row++)
        if (!break_ties(r, r->items + row * count, count, job->wanted, r->layout)) return;
    if (r->rows > 1)
        unpack_short_rows(r);
    else
        sorter_along_row(by, job->wanted, POOL_GRAIN, unpack, r);
}

static void argsort_rows(void *context, int64_t begin, int64_t end, int worker) {
    const argsort_job *job = context;
    int64_t *scratch = job->scratch + job->room * worker;
    for (int64_t row = begin; row < end; row += job->batch_rows) {
        batch r = {.job = job,
                   .x = job->x + row * job->length * job->size,
                   .indices = job->indices + row * job->wanted,
                   .rows = smaller(job->batch_rows, end - row)};
        r.items = job->wanted < job->length ? scratch : r.indices;
        r.keys = job->wanted < job->length ? scratch + job->capacity : job->room ? scratch : r.indices;
        if (job->blocks) {
            r.places = r.keys + job->capacity;
            r.minima = r.places + job->capacity;
            if (collect_best_blocks(&r)) order_keys(&r);
        } else {
            r.count = job->length;
            if (sorter_along_row(&job->by, r.rows * r.count, POOL_GRAIN, find_keys, &r)) order_keys(&r);
        }
    }
}

static void find_firsts(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const argsort_job *job = context;
    job->kernels->firsts(job->indices + begin, job->x + begin * job->length * job->size, end - begin,
                         job->length, job->order);
}

/* A whole row is sorted among its indices, and its keys are kept only if items cannot hold all their bits. */
static int64_t room_needed(const argsort_job *job) {
    if (job->blocks) return 3 * job->capacity + job->blocks;
    if (job->wanted < job->length) return 2 * job->capacity;
    return job->size > 4 || job->length > UINT32_MAX || job->prefers_radix ? job->capacity : 0;
}

void cpu_argsort(tn_scope *s, tn_tensor *indices, const tn_tensor *x, sort_order order) {
    int64_t length = x->shape[x->rank - 1], rows = x->count / length;
    argsort_job job = {.by = sorter_for(s, &quicksort_kernels()->wide, rows, length),
                       .kernels = &key_kernels()->by_dtype[x->dtype],
                       .packing = quicksort_kernels(),
                       .order = order,
                       .x = x->data,
                       .indices = (int64_t *)indices->data,
                       .size = dtype_size(x->dtype),
                       .length = length,
                       .wanted = indices->shape[x->rank - 1]};
    if (!job.by.shared && job.wanted == 1 && order.nan_first) {
        pool_run_cancellable(s, rows, divide_up(2L * POOL_GRAIN, length), find_firsts, &job);
        return;
    }
    job.blocks = length / KEY_BLOCK >= job.wanted ? length / KEY_BLOCK : 0;
    job.batch_rows = length < SHORT_ROW ? smaller(BATCH_KEYS / length, rows) : 1;
    job.capacity = job.blocks ? larger(job.blocks, (job.wanted + 1) * KEY_BLOCK) : job.batch_rows * length;
    /* With two items to a vector, the quicksort needs several threads to match the radix sort. */
    job.prefers_radix = job.by.steps->lanes <= 2 && job.wanted == length && length >= FEWEST_FOR_RADIX &&
                        !(job.by.shared && tn_scope_threads(s) >= 4);
    job.room = round_up(room_needed(&job), 16); /* so that workers share no cache line */
    job.scratch = scope_scratch(s, (job.by.shared ? 1 : tn_scope_threads(s)) * job.room, sizeof *job.scratch);
    if (!scope_ok(s)) return;
    int64_t cost = job.blocks ? length + job.capacity : 4 * length;
    sorter_over_rows(&job.by, rows, divide_up(POOL_GRAIN, cost), argsort_rows, &job);
}
