/* Packing entries into items, summing duplicates, and unpacking. Each is compiled apart for narrow items. */
#include "cpu/kernels/sparse_sort.h"

#include "tensor/convert.h"

#include <math.h>
#include <string.h>

static const widths NARROW = {0};

static ALWAYS_INLINE widths widest(const entry_coding *c) {
    return (widths){c->wide.index, c->wide.payload, true};
}

static ALWAYS_INLINE uint64_t low_bits(uint64_t number, int bits) {
    return number & (((uint64_t)1 << bits) - 1);
}

static ALWAYS_INLINE void count_as(const entry_coding *c, int64_t *counts, int64_t begin, int64_t end,
                                   bool wide) {
    const void *lines = c->in.lines->data;
    int shift = c->key_bits - c->across_bits;
    UNROLL_4 for (int64_t k = begin; k < end; k++) counts[index_get(lines, k, wide) >> shift]++;
}

static void count_buckets(const entry_coding *c, int64_t *counts, int64_t begin, int64_t end) {
    if (c->wide.index)
        count_as(c, counts, begin, end, true);
    else
        count_as(c, counts, begin, end, false);
}

static ALWAYS_INLINE void pack_as(const entry_coding *c, char *items, int64_t *cursors, int64_t begin,
                                  int64_t end, widths wide) {
    const void *lines = c->in.lines->data, *across = c->in.across->data, *payload = index_data(c->in.payload);
    int across_bits = c->across_bits, key_bits = c->key_bits;
    for (int64_t k = begin; k < end; k++) {
        uint64_t position = (uint64_t)index_get(lines, k, wide.index) << across_bits |
                            low_bits((uint64_t)index_get(across, k, wide.index), across_bits);
        int64_t place = cursors[position >> key_bits]++,
                load = payload ? index_get(payload, k, wide.payload) : k;
        __builtin_prefetch(items + (place + PACK_AHEAD) * item_bytes(wide.item), 1);
        item_set(items, place, (item){low_bits(position, key_bits), (uint64_t)load}, wide.item);
    }
}

static void pack(const entry_coding *c, char *items, int64_t *cursors, int64_t begin, int64_t end) {
    if (c->wide.item)
        pack_as(c, items, cursors, begin, end, widest(c));
    else
        pack_as(c, items, cursors, begin, end, NARROW);
}

static ALWAYS_INLINE double short_sum(const char *items, int64_t count, double scale, widths wide) {
    double total = -0.0;
    for (int64_t k = 0; k < count; k++) {
        uint64_t bits = item_get(items, k, wide.item).payload;
        total += scale * (wide.payload ? f64_of_bits(bits) : f32_of_bits((uint32_t)bits));
    }
    return total;
}

static double sum_by_halves(const char *items, int64_t count, double scale, widths wide) {
    if (count <= SHORT_SUM) return short_sum(items, count, scale, wide);
    int64_t half = count / 2;
    return sum_by_halves(items, half, scale, wide) +
           sum_by_halves(items + half * item_bytes(wide.item), count - half, scale, wide);
}

/* The bits of the sum of `count` items' payloads, taken in the order in which a fold takes it. */
static ALWAYS_INLINE uint64_t payload_sum(const char *items, int64_t count, bool real, widths wide) {
    if (real) {
        double total =
            count <= SHORT_SUM ? short_sum(items, count, 1, wide) : sum_by_halves(items, count, 1, wide);
        /* Only a sum of f64 can overflow on its way. */
        if (wide.payload && !isfinite(total)) total = sum_by_halves(items, count, 0x1p-64, wide) * 0x1p64;
        return wide.payload ? bits_of_f64(total) : bits_of_f32((float)total);
    }
    uint64_t whole = 0;
    for (int64_t k = 0; k < count; k++)
        whole += item_get(items, k, wide.item).payload;
    return whole;
}

static ALWAYS_INLINE bool repeats(const char *items, int64_t k, bool wide) {
    return item_get(items, k, wide).key == item_get(items, k + 1, wide).key;
}

/* Gives the last item of each run of one key the run's sum. Runs are listed first, which takes no branch. */
static ALWAYS_INLINE void sum_into_last(char *items, int64_t count, int64_t *list, bool real, widths wide) {
    int64_t *end = list;
    UNROLL_4 for (int64_t k = 0; k < count - 1; k++) {
        *end = k;
        end += repeats(items, k, wide.item);
    }
    while (list < end) {
        int64_t first = *list++, last = first + 1;
        for (; list < end && *list == last; list++)
            last++;
        uint64_t sum = payload_sum(items + first * item_bytes(wide.item), last + 1 - first, real, wide);
        item_set(items, last, (item){item_get(items, last, wide.item).key, sum}, wide.item);
    }
}

static ALWAYS_INLINE int64_t sum_runs_as(char *to, char *items, char *spare, int64_t count, bool real,
                                         widths wide) {
    sum_into_last(items, count, (int64_t *)spare, real, wide);
    int64_t kept = 0, bytes = item_bytes(wide.item);
    UNROLL_4 for (int64_t k = 0; k < count - 1; k++) {
        bool stays = !repeats(items, k, wide.item);
        memmove(to + kept * bytes, items + k * bytes, (size_t)bytes);
        kept += stays;
    }
    item_set(to, kept, item_get(items, count - 1, wide.item), wide.item);
    return kept + 1;
}

static int64_t sum_runs(const entry_coding *c, char *to, char *items, char *spare, int64_t count) {
    if (count == 0) return 0;
    bool real = dtype_is_float(c->in.payload->dtype);
    return c->wide.item ? sum_runs_as(to, items, spare, count, real, widest(c))
                        : sum_runs_as(to, items, spare, count, real, NARROW);
}

static ALWAYS_INLINE void unpack_as(const entry_coding *c, const char *items, int64_t bucket, int64_t begin,
                                    int64_t end, widths wide) {
    void *lines = c->out.lines->data, *across = c->out.across->data, *payload = c->out.payload->data;
    int across_bits = c->across_bits;
    int64_t first_line = bucket << (c->key_bits - across_bits);
    for (int64_t k = 0; k < end - begin; k++) {
        item x = item_get(items, k, wide.item);
        index_set(lines, begin + k, first_line + (int64_t)(x.key >> across_bits), wide.index);
        index_set(across, begin + k, (int64_t)low_bits(x.key, across_bits), wide.index);
        index_set(payload, begin + k, (int64_t)x.payload, wide.payload);
    }
}

static void unpack(const entry_coding *c, const char *items, int64_t bucket, int64_t begin, int64_t end) {
    if (c->wide.item)
        unpack_as(c, items, bucket, begin, end, widest(c));
    else
        unpack_as(c, items, bucket, begin, end, NARROW);
}

const struct entry_kernels KERNEL_TABLE(entry_kernels) = {count_buckets, pack, sum_runs, unpack};
