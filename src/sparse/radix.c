/*
 * The radix sort of positions. One pass over memory deals them into buckets by the top bits of their line.
 * Each bucket then fits the cache, where it is sorted from the lowest digit up.
 */
#include "sparse/arrays.h"

#include "base/pool.h"

#include <string.h>

enum { BUCKET_ITEMS = 8192, BUCKET_BITS = 10, DIGIT_BITS = 10, CHUNK_ITEMS = 65536, FETCH_AHEAD = 8 };

/* An item is this many indices. */
enum { FIELD_LINE, FIELD_ACROSS, FIELD_ENTRY, FIELDS };

typedef struct {
    int field, shift, bits;
} digit;

typedef struct {
    const void *lines, *across;
    bool wide;
    int64_t count, buckets, item_bytes;
    int shift;        /* from a line to its bucket */
    int64_t *cursors; /* [chunks, buckets]; the last chunk's finish at the buckets' ends */
    const int64_t *ends;
    char *items, *spare;
    int64_t spare_per_worker; /* or 0, if each bucket has its own */
    digit digits[2 * (64 / DIGIT_BITS + 1)];
    int digit_count;
    sorted_arrays out;
} radix;

/* The bits in a number below `size`. */
static int bits_below(int64_t size) {
    return size > 1 ? 64 - __builtin_clzll((uint64_t)size - 1) : 0;
}

static void add_digits(radix *r, int field, int bits) {
    for (int64_t shift = 0, left = divide_up(bits, DIGIT_BITS); left > 0; left--) {
        int64_t width = divide_up(bits - shift, left);
        r->digits[r->digit_count++] = (digit){field, (int)shift, (int)width};
        shift += width;
    }
}

static void count_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const radix *r = context;
    int64_t *counts = r->cursors + begin / CHUNK_ITEMS * r->buckets;
    const void *lines = r->lines;
    int shift = r->shift;
    bool wide = r->wide;
    memset(counts, 0, (size_t)r->buckets * sizeof *counts);
    for (int64_t k = begin; k < end; k++)
        counts[index_get(lines, k, wide) >> shift]++;
}

/* Turns counts into places. Returns the size of the largest bucket. */
static int64_t place_buckets(const radix *r, int64_t chunks) {
    int64_t place = 0, largest = 0;
    for (int64_t bucket = 0; bucket < r->buckets; bucket++) {
        int64_t start = place;
        for (int64_t chunk = 0; chunk < chunks; chunk++) {
            int64_t *cursor = &r->cursors[chunk * r->buckets + bucket], count = *cursor;
            *cursor = place;
            place += count;
        }
        largest = larger(largest, place - start);
    }
    return largest;
}

static void deal_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const radix r = *(const radix *)context;
    int64_t *cursors = r.cursors + begin / CHUNK_ITEMS * r.buckets;
    for (int64_t k = begin; k < end; k++) {
        int64_t line = index_get(r.lines, k, r.wide);
        char *item = r.items + cursors[line >> r.shift]++ * r.item_bytes;
        __builtin_prefetch(item + FETCH_AHEAD * r.item_bytes, 1);
        index_set(item, FIELD_LINE, line, r.wide);
        index_set(item, FIELD_ACROSS, index_get(r.across, k, r.wide), r.wide);
        index_set(item, FIELD_ENTRY, k, r.wide);
    }
}

static SPECIALISED void sort_by_digit(char *to, const char *from, int64_t count, digit d, bool wide) {
    int64_t places[1 << DIGIT_BITS], mask = (1 << d.bits) - 1, bytes = wide ? FIELDS * 8 : FIELDS * 4;
    memset(places, 0, sizeof *places << d.bits);
    for (int64_t k = 0; k < count; k++)
        places[index_get(from + k * bytes, d.field, wide) >> d.shift & mask]++;
    for (int64_t value = 0, place = 0; value <= mask; value++) {
        place += places[value];
        places[value] = place - places[value];
    }
    for (int64_t k = 0; k < count; k++, from += bytes)
        memcpy(to + places[index_get(from, d.field, wide) >> d.shift & mask]++ * bytes, from, (size_t)bytes);
}

static SPECIALISED void sort_bucket(const radix *r, int64_t start, int64_t count, int worker, bool wide) {
    char *items = r->items + start * r->item_bytes;
    char *spare = r->spare + (r->spare_per_worker ? worker * r->spare_per_worker : start) * r->item_bytes;
    for (int i = 0; i < r->digit_count && count > 1; i++) {
        char *sorted = spare;
        sort_by_digit(sorted, items, count, r->digits[i], wide);
        spare = items;
        items = sorted;
    }
    void *lines = r->out.lines->data, *across = r->out.across->data, *order = r->out.order->data;
    for (int64_t k = 0; k < count; k++) {
        index_set(lines, start + k, index_get(items, k * FIELDS + FIELD_LINE, wide), wide);
        index_set(across, start + k, index_get(items, k * FIELDS + FIELD_ACROSS, wide), wide);
        index_set(order, start + k, index_get(items, k * FIELDS + FIELD_ENTRY, wide), wide);
    }
}

static void bucket_task(void *context, int64_t begin, int64_t end, int worker) {
    const radix *r = context;
    int64_t start = begin ? r->ends[begin - 1] : 0, count = r->ends[end - 1] - start;
    if (r->wide)
        sort_bucket(r, start, count, worker, true);
    else
        sort_bucket(r, start, count, worker, false);
}

sorted_arrays arrays_sort(tn_scope *s, const tn_tensor *lines, int64_t size, const tn_tensor *across,
                          int64_t across_size) {
    if (!scope_ok(s)) return (sorted_arrays){0};
    radix r = {.lines = lines->data, .across = across->data, .count = lines->count};
    r.wide = lines->dtype == TN_I64;
    r.item_bytes = FIELDS * dtype_size(lines->dtype);
    r.shift = (int)larger(bits_below(size) - smaller(bits_below(r.count / BUCKET_ITEMS), BUCKET_BITS), 0);
    r.buckets = (larger(size - 1, 0) >> r.shift) + 1;
    add_digits(&r, FIELD_ACROSS, bits_below(across_size));
    add_digits(&r, FIELD_LINE, r.shift);
    r.out = (sorted_arrays){index_array_new(s, r.count, r.wide), index_array_new(s, r.count, r.wide),
                            index_array_new(s, r.count, r.wide)};

    tn_mark mark = tn_scope_mark(s);
    int64_t chunks = divide_up(r.count, CHUNK_ITEMS), threads = tn_scope_threads(s);
    r.cursors = scope_scratch(s, (size_t)(chunks * r.buckets), sizeof *r.cursors);
    r.items = scope_scratch(s, (size_t)r.count + FETCH_AHEAD, (size_t)r.item_bytes);
    if (!scope_ok(s) || r.count == 0) return r.out;
    r.ends = r.cursors + (chunks - 1) * r.buckets;
    pool_run(s, r.count, CHUNK_ITEMS, count_task, &r);
    int64_t largest = place_buckets(&r, chunks);
    r.spare_per_worker = largest * threads <= r.count ? largest : 0;
    r.spare = scope_scratch(s, (size_t)smaller(largest * threads, r.count), (size_t)r.item_bytes);
    if (r.spare) {
        pool_run(s, r.count, CHUNK_ITEMS, deal_task, &r);
        pool_run(s, r.buckets, 1, bucket_task, &r);
    }
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    return r.out;
}
