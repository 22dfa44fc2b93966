/*
 * The radix sort of entries. A position is one number, with the line in its high bits. One pass over memory
 * deals the entries into buckets by the top bits. Each bucket then fits the cache, where it is sorted from
 * the lowest digit up.
 */
#include "sparse/arrays.h"

#include "base/pool.h"
#include "cpu/fetch.h"
#include "tensor/convert.h"

#include <string.h>
#include <tenon/index.h>

enum { BUCKET_ITEMS = 16384, BUCKET_BITS = 10, DIGIT_BITS = 10, CHUNK_ITEMS = 65536, FETCH_AHEAD = 8 };

/* The bits of a position that its bucket does not tell, and those of its cargo. */
typedef struct {
    uint64_t key, cargo;
} item;

/* Which numbers take 8 bytes rather than 4. An item's do if any others do. */
typedef struct {
    bool index, cargo, item;
} widths;

static const widths NARROW = {0};

typedef struct {
    entry_arrays in, out;
    sort_plan plan;
    widths wide;
    int across_bits, key_bits;
    int64_t buckets;
    int64_t *cursors;       /* [chunks, buckets] */
    int64_t *starts, *kept; /* [buckets + 1]: where each starts among the items, and in the result */
    char *items, *spare;
    int64_t spare_per_worker; /* or 0, if each bucket has its own */
} radix;

static ALWAYS_INLINE uint64_t low_bits(uint64_t number, int bits) {
    return number & (((uint64_t)1 << bits) - 1);
}

static ALWAYS_INLINE int64_t item_bytes(widths wide) {
    return wide.item ? sizeof(item) : sizeof(uint64_t);
}

/* A narrow item is moved as one word. */
static ALWAYS_INLINE item item_get(const void *items, int64_t k, widths wide) {
    if (wide.item) return ((const item *)items)[k];
    uint64_t word = ((const uint64_t *)items)[k];
    return (item){(uint32_t)word, word >> 32};
}

static ALWAYS_INLINE void item_set(void *items, int64_t k, item x, widths wide) {
    if (wide.item)
        ((item *)items)[k] = x;
    else
        ((uint64_t *)items)[k] = x.key | x.cargo << 32;
}

static ALWAYS_INLINE void count_chunk(const radix *r, int64_t begin, int64_t end, widths wide) {
    int64_t *counts = r->cursors + begin / CHUNK_ITEMS * r->buckets;
    const void *lines = r->in.lines->data;
    int shift = r->key_bits - r->across_bits;
    memset(counts, 0, (size_t)r->buckets * sizeof *counts);
    IN_FOURS for (int64_t k = begin; k < end; k++) counts[index_get(lines, k, wide.index) >> shift]++;
}

/* Turns counts into places. Returns the size of the largest bucket. */
static int64_t place_buckets(const radix *r, int64_t chunks) {
    int64_t place = r->starts[0] = 0, largest = 0;
    for (int64_t bucket = 0; bucket < r->buckets; bucket++) {
        for (int64_t chunk = 0; chunk < chunks; chunk++) {
            int64_t *cursor = &r->cursors[chunk * r->buckets + bucket], count = *cursor;
            *cursor = place;
            place += count;
        }
        r->starts[bucket + 1] = place;
        largest = larger(largest, place - r->starts[bucket]);
    }
    return largest;
}

static ALWAYS_INLINE void deal_chunk(const radix *r, int64_t begin, int64_t end, widths wide) {
    int64_t *cursors = r->cursors + begin / CHUNK_ITEMS * r->buckets;
    const void *lines = r->in.lines->data, *across = r->in.across->data, *cargo = index_data(r->in.cargo);
    int across_bits = r->across_bits, key_bits = r->key_bits;
    char *items = r->items;
    for (int64_t k = begin; k < end; k++) {
        uint64_t position = (uint64_t)index_get(lines, k, wide.index) << across_bits |
                            low_bits((uint64_t)index_get(across, k, wide.index), across_bits);
        int64_t place = cursors[position >> key_bits]++, load = cargo ? index_get(cargo, k, wide.cargo) : k;
        __builtin_prefetch(items + (place + FETCH_AHEAD) * item_bytes(wide), 1);
        item_set(items, place, (item){low_bits(position, key_bits), (uint64_t)load}, wide);
    }
}

static ALWAYS_INLINE int64_t take_place(void *places, uint64_t digit, widths wide) {
    return wide.item ? ((int64_t *)places)[digit]++ : ((uint32_t *)places)[digit]++;
}

static ALWAYS_INLINE void sort_by_digit(char *to, const char *from, int64_t count, int shift, int bits,
                                        widths wide) {
    int64_t places[1 << DIGIT_BITS]; /* narrow items need only half of it */
    memset(places, 0, (size_t)(wide.item ? 8 : 4) << bits);
    IN_FOURS for (int64_t k = 0; k < count; k++) {
        take_place(places, low_bits(item_get(from, k, wide).key >> shift, bits), wide);
    }
    for (int64_t digit = 0, place = 0; digit < 1 << bits; digit++) {
        int64_t size = index_get(places, digit, wide.item);
        index_set(places, digit, place, wide.item);
        place += size;
    }
    IN_FOURS for (int64_t k = 0; k < count; k++) {
        int64_t place = take_place(places, low_bits(item_get(from, k, wide).key >> shift, bits), wide);
        memcpy(to + place * item_bytes(wide), from + k * item_bytes(wide), (size_t)item_bytes(wide));
    }
}

/* The bits of the sum of `count` items' cargoes, carried as a fold carries it. */
static ALWAYS_INLINE uint64_t cargo_sum(const char *items, int64_t count, bool real, widths wide) {
    uint64_t whole = 0;
    double total = -0.0;
    for (int64_t k = 0; k < count; k++) {
        uint64_t bits = item_get(items, k, wide).cargo;
        whole += bits;
        if (real) total += wide.cargo ? f64_of_bits(bits) : f32_of_bits((uint32_t)bits);
    }
    return !real ? whole : wide.cargo ? bits_of_f64(total) : bits_of_f32((float)total);
}

static ALWAYS_INLINE bool repeats(const char *items, int64_t k, widths wide) {
    return item_get(items, k, wide).key == item_get(items, k + 1, wide).key;
}

/* Gives the last item of each run of one key the run's sum. Runs are listed first, which takes no branch. */
static ALWAYS_INLINE void sum_runs(char *items, int64_t count, int64_t *list, bool real, widths wide) {
    int64_t *end = list;
    IN_FOURS for (int64_t k = 0; k < count - 1; k++) {
        *end = k;
        end += repeats(items, k, wide);
    }
    while (list < end) {
        int64_t first = *list++, last = first + 1;
        for (; list < end && *list == last; list++)
            last++;
        uint64_t sum = cargo_sum(items + first * item_bytes(wide), last + 1 - first, real, wide);
        item_set(items, last, (item){item_get(items, last, wide).key, sum}, wide);
    }
}

/* `to` may be `from`. Returns how many are kept. */
static ALWAYS_INLINE int64_t keep_last_of_runs(char *to, const char *from, int64_t count, widths wide) {
    if (count == 0) return 0;
    int64_t kept = 0;
    IN_FOURS for (int64_t k = 0; k < count - 1; k++) {
        bool stays = !repeats(from, k, wide);
        memmove(to + kept * item_bytes(wide), from + k * item_bytes(wide), (size_t)item_bytes(wide));
        kept += stays;
    }
    item_set(to, kept, item_get(from, count - 1, wide), wide);
    return kept + 1;
}

static ALWAYS_INLINE void unpack(const radix *r, int64_t bucket, const char *items, widths wide) {
    void *lines = r->out.lines->data, *across = r->out.across->data, *cargo = r->out.cargo->data;
    int across_bits = r->across_bits;
    int64_t start = r->kept[bucket], count = r->kept[bucket + 1] - start;
    int64_t first_line = bucket << (r->key_bits - across_bits);
    for (int64_t k = 0; k < count; k++) {
        item x = item_get(items, k, wide);
        index_set(lines, start + k, first_line + (int64_t)(x.key >> across_bits), wide.index);
        index_set(across, start + k, (int64_t)low_bits(x.key, across_bits), wide.index);
        index_set(cargo, start + k, (int64_t)x.cargo, wide.cargo);
    }
}

/* Summed items go back to the bucket, since their place in the result is not yet known. */
static ALWAYS_INLINE void sort_bucket(const radix *r, int64_t bucket, int worker, widths wide) {
    int64_t start = r->starts[bucket], count = r->starts[bucket + 1] - start;
    char *home = r->items + start * item_bytes(wide), *items = home;
    char *spare = r->spare + (r->spare_per_worker ? worker * r->spare_per_worker : start) * item_bytes(wide);
    for (int shift = r->plan.sorted_across ? r->across_bits : 0, bits; shift < r->key_bits && count > 1;
         shift += bits) {
        bits = (int)divide_up(r->key_bits - shift, divide_up(r->key_bits - shift, DIGIT_BITS));
        char *sorted = spare;
        sort_by_digit(sorted, items, count, shift, bits, wide);
        spare = items;
        items = sorted;
    }
    if (r->plan.sums) {
        sum_runs(items, count, (int64_t *)spare, dtype_is_float(r->in.cargo->dtype), wide);
        r->kept[bucket + 1] = keep_last_of_runs(home, items, count, wide);
    } else {
        unpack(r, bucket, items, wide);
    }
}

/* A task that makes `call`, compiled apart for narrow items. */
#define TASK(name, call)                                                      \
    static void name(void *context, int64_t begin, int64_t end, int worker) { \
        (void)end, (void)worker;                                              \
        const radix *r = context;                                             \
        if (r->wide.item) {                                                   \
            const widths wide = {r->wide.index, r->wide.cargo, true};         \
            call;                                                             \
        } else {                                                              \
            const widths wide = NARROW;                                       \
            call;                                                             \
        }                                                                     \
    }

TASK(count_task, count_chunk(r, begin, end, wide))
TASK(deal_task, deal_chunk(r, begin, end, wide))
TASK(sort_task, sort_bucket(r, begin, worker, wide))
TASK(unpack_task, unpack(r, begin, r->items + r->starts[begin] * item_bytes(wide), wide))

static bool allocate_result(tn_scope *s, radix *r, int64_t count) {
    r->out.lines = index_array_new(s, count, r->wide.index);
    r->out.across = index_array_new(s, count, r->wide.index);
    r->out.cargo = r->plan.cargo_owner ? op_allocate(r->plan.cargo_owner, r->in.cargo->dtype, TN_SHAPE(count))
                                       : index_array_new(s, count, r->wide.index);
    return scope_ok(s) && r->out.cargo;
}

static void deal(tn_scope *s, radix *r) {
    int64_t count = r->in.lines->count, chunks = divide_up(count, CHUNK_ITEMS), threads = tn_scope_threads(s);
    r->cursors = scope_scratch(s, (size_t)(chunks * r->buckets), sizeof *r->cursors);
    r->starts = scope_scratch(s, (size_t)r->buckets + 1, sizeof *r->starts);
    r->kept = r->plan.sums ? scope_scratch(s, (size_t)r->buckets + 1, sizeof *r->kept) : r->starts;
    r->items = scope_scratch(s, (size_t)count + FETCH_AHEAD, (size_t)item_bytes(r->wide));
    if (!scope_ok(s)) return;
    pool_run(s, count, CHUNK_ITEMS, count_task, r);
    int64_t largest = place_buckets(r, chunks);
    r->spare_per_worker = largest * threads <= count ? largest : 0;
    r->spare = scope_scratch(s, (size_t)smaller(largest * threads, count), (size_t)item_bytes(r->wide));
    if (r->spare) pool_run(s, count, CHUNK_ITEMS, deal_task, r);
}

static void sort_buckets(tn_scope *s, radix *r) {
    if (!scope_ok(s)) return;
    if (!r->plan.sums) {
        if (allocate_result(s, r, r->in.lines->count)) pool_run(s, r->buckets, 1, sort_task, r);
        return;
    }
    pool_run(s, r->buckets, 1, sort_task, r);
    r->kept[0] = 0;
    for (int64_t bucket = 0; bucket < r->buckets; bucket++)
        r->kept[bucket + 1] += r->kept[bucket];
    if (allocate_result(s, r, r->kept[r->buckets])) pool_run(s, r->buckets, 1, unpack_task, r);
}

static entry_arrays sort(tn_scope *s, entry_arrays in, sort_plan plan) {
    if (!scope_ok(s)) return (entry_arrays){0};
    radix r = {.in = in, .plan = plan, .across_bits = index_bits(plan.across_size)};
    int64_t bucket_bits = smaller(index_bits(in.lines->count / BUCKET_ITEMS), BUCKET_BITS);
    int shift = (int)larger(index_bits(plan.size) - bucket_bits, 0);
    r.buckets = (larger(plan.size - 1, 0) >> shift) + 1;
    r.key_bits = r.across_bits + shift;
    r.wide.index = in.lines->dtype == TN_I64;
    r.wide.cargo = in.cargo ? dtype_size(in.cargo->dtype) == 8 : r.wide.index;
    r.wide.item = r.wide.index || r.wide.cargo || r.key_bits > 32;

    tn_mark mark = tn_scope_mark(s);
    deal(s, &r);
    sort_buckets(s, &r);
    tn_scope_tidy(s, mark, TN_KEEP(r.out.lines, r.out.across, plan.cargo_owner ? NULL : r.out.cargo));
    return r.out;
}

entry_arrays arrays_sort(tn_scope *s, entry_arrays in, sort_plan plan) {
    if (index_bits(plan.size) + index_bits(plan.across_size) < 64) return sort(s, in, plan);
    /* Positions too large for one number are sorted across, and then by line. */
    tn_tensor *order =
        sort(s, (entry_arrays){in.across, in.across, NULL}, (sort_plan){.size = plan.across_size}).cargo;
    tn_tensor *lines = tn_take(s, in.lines, order, 0);
    entry_arrays out = sort(s, (entry_arrays){lines, lines, order}, (sort_plan){.size = plan.size});
    out.across = tn_take(s, in.across, out.cargo, 0);
    return out;
}
