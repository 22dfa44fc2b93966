/*
 * An array that fits the cache, and whose keys differ in few digits, is sorted from the lowest digit up. Any
 * other is distributed into buckets by its top digit, and each of those is sorted in turn. Distributing takes
 * at least five bits off the range of the keys, which bounds the depth at 13.
 */
#include "cpu/radix.h"

#include "base/arithmetic.h"
#include "base/scope.h"

#include <string.h>

enum {
    FEW_ITEMS = 24, /* are sorted by insertion */
    DIGIT_BITS = 10,
    TOP_BITS = 8,
    CACHED_ITEMS = 1 << 18,
    STRETCH = 1 << 20, /* items between two looks at the scope */
};

typedef struct {
    uint64_t low, high;
    bool in_order;
} key_range;

/* An array that has been distributed into buckets, which are in order among themselves. */
typedef struct {
    radix_array whole;
    int64_t ends[1 << TOP_BITS];
} radix_buckets;

static int bit_length(uint64_t x) {
    return 64 - __builtin_clzll(x);
}

static ALWAYS_INLINE uint64_t key_at(const char *items, int64_t k, bool wide) {
    return item_get(items, k, wide).key;
}

static ALWAYS_INLINE void move_item(char *to, int64_t place, const char *from, int64_t k, bool wide) {
    memcpy(to + place * item_bytes(wide), from + k * item_bytes(wide), (size_t)item_bytes(wide));
}

static ALWAYS_INLINE void insert_as(char *items, int64_t begin, int64_t end, bool wide) {
    for (int64_t i = begin + 1; i < end; i++) {
        char next[sizeof(item)];
        move_item(next, 0, items, i, wide);
        int64_t at = i;
        for (; at > begin && key_at(items, at - 1, wide) > key_at(next, 0, wide); at--)
            move_item(items, at, items, at - 1, wide);
        move_item(items, at, next, 0, wide);
    }
}

static void sort_by_insertion(const radix_array *p, int64_t begin, int64_t end) {
    if (p->wide)
        insert_as(p->items, begin, end, true);
    else
        insert_as(p->items, begin, end, false);
}

static ALWAYS_INLINE void sort_by_digit(char *to, const char *from, int64_t count, int shift, int bits,
                                        bool wide) {
    uint32_t places[1 << DIGIT_BITS];
    uint64_t mask = ((uint64_t)1 << bits) - 1;
    memset(places, 0, sizeof *places << bits);
    UNROLL_4 for (int64_t k = 0; k < count; k++) places[key_at(from, k, wide) >> shift & mask]++;
    for (uint32_t digit = 0, place = 0; digit <= mask; digit++) {
        uint32_t size = places[digit];
        places[digit] = place;
        place += size;
    }
    UNROLL_4 for (int64_t k = 0; k < count; k++) {
        move_item(to, places[key_at(from, k, wide) >> shift & mask]++, from, k, wide);
    }
}

static int digit_bits(const radix_array *p) {
    return (int)smaller(bit_length((uint64_t)p->count), DIGIT_BITS);
}

/* Whether sorting from the lowest digit up takes so few passes that distributing would cost more. */
static bool suits_digits(const radix_array *p, int key_bits) {
    int most_passes = bit_length((uint64_t)p->count) / 3;
    return p->count <= CACHED_ITEMS && key_bits - p->sorted_bits <= most_passes * digit_bits(p);
}

static char *sort_by_digits(const radix_array *p, int key_bits) {
    int left = key_bits - p->sorted_bits, most_bits = digit_bits(p);
    char *items = p->items, *spare = p->spare;
    for (int bits; left > 0; left -= bits) {
        bits = (int)divide_up(left, divide_up(left, most_bits));
        char *sorted = spare;
        if (p->wide)
            sort_by_digit(sorted, items, p->count, key_bits - left, bits, true);
        else
            sort_by_digit(sorted, items, p->count, key_bits - left, bits, false);
        spare = items;
        items = sorted;
    }
    return items;
}

/* The end of the stretch from item `k`, which is empty once the scope has been cancelled. */
static ALWAYS_INLINE int64_t stretch_end(const radix_array *p, int64_t k) {
    return p->count > STRETCH && scope_should_stop(p->s) ? k : smaller(k + STRETCH, p->count);
}

static ALWAYS_INLINE key_range range_as(const radix_array *p, bool wide) {
    const char *items = p->items;
    key_range r = {key_at(items, 0, wide), key_at(items, 0, wide), true};
    int64_t k = 1;
    for (int64_t end; r.in_order && k < (end = stretch_end(p, k)); r.in_order = k == end)
        for (; k < end && key_at(items, k, wide) >= r.high; k++)
            r.high = key_at(items, k, wide);
    for (int64_t end; k < (end = stretch_end(p, k));) {
        for (; k < end; k++) {
            uint64_t key = key_at(items, k, wide);
            r.low = key < r.low ? key : r.low;
            r.high = key > r.high ? key : r.high;
        }
    }
    r.in_order |= k < p->count; /* so that nothing more is done */
    return r;
}

static key_range range_of(const radix_array *p) {
    return p->wide ? range_as(p, true) : range_as(p, false);
}

/* The buckets divide the range of the keys evenly. */
static ALWAYS_INLINE int64_t distribute_as(radix_buckets *b, key_range r, bool wide) {
    const radix_array p = b->whole;
    int64_t *ends = b->ends, k = 0;
    int64_t bits = smaller(bit_length((uint64_t)p.count), TOP_BITS);
    int64_t shift = larger(bit_length(r.high - r.low) - bits, 0);
    int64_t used = (int64_t)((r.high - r.low) >> shift) + 1;
    memset(ends, 0, (size_t)used * sizeof *ends);
    for (int64_t end; k < (end = stretch_end(&p, k));)
        for (; k < end; k++)
            ends[(key_at(p.items, k, wide) - r.low) >> shift]++;
    if (k < p.count) return 0;
    for (int64_t digit = 0, start = 0; digit < used; digit++) {
        int64_t size = ends[digit];
        ends[digit] = start;
        start += size;
    }
    k = 0;
    for (int64_t end; k < (end = stretch_end(&p, k));)
        for (; k < end; k++)
            move_item(p.spare, ends[(key_at(p.items, k, wide) - r.low) >> shift]++, p.items, k, wide);
    if (k < p.count) return 0;
    memcpy(p.items, p.spare, (size_t)(p.count * item_bytes(wide)));
    return shift ? used : 0;
}

static int64_t distribute_range(radix_buckets *b, key_range r) {
    return b->whole.wide ? distribute_as(b, r, true) : distribute_as(b, r, false);
}

static char *sort_many(const radix_array *p);

/* Small buckets that lie side by side are sorted as one, since no item has to leave its own. */
static void sort_buckets(const radix_buckets *b, int64_t used) {
    const radix_array *p = &b->whole;
    int64_t start = 0, unsorted = 0, bytes = item_bytes(p->wide);
    for (int64_t digit = 0; digit < used; start = b->ends[digit++]) {
        if (b->ends[digit] - start <= FEW_ITEMS) continue;
        if (p->count > STRETCH && scope_should_stop(p->s)) return;
        sort_by_insertion(p, unsorted, start);
        unsorted = b->ends[digit];
        radix_array part = *p;
        part.items += start * bytes;
        part.spare += start * bytes;
        part.count = unsorted - start;
        part.key_bits = 0;
        if (sort_many(&part) != part.items) memcpy(part.items, part.spare, (size_t)(part.count * bytes));
    }
    sort_by_insertion(p, unsorted, start);
}

static NEVER_INLINE char *sort_many(const radix_array *p) {
    if (p->key_bits && suits_digits(p, p->key_bits)) return sort_by_digits(p, p->key_bits);
    key_range r = range_of(p);
    if (r.in_order) return p->items;
    int key_bits = bit_length(r.low ^ r.high);
    if (suits_digits(p, key_bits)) return sort_by_digits(p, key_bits);
    radix_buckets b;
    b.whole = *p;
    sort_buckets(&b, distribute_range(&b, r));
    return p->items;
}

char *radix_sort(const radix_array *p) {
    if (p->count > FEW_ITEMS) return sort_many(p);
    sort_by_insertion(p, 0, p->count);
    return p->items;
}
