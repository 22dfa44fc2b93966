/* Kernels that turn the entries of a sparse matrix into items for the radix sort, and back. */
#ifndef TENON_CPU_KERNELS_SPARSE_SORT_H
#define TENON_CPU_KERNELS_SPARSE_SORT_H

#include "backend/patterns.h"
#include "cpu/isa.h"
#include "cpu/radix.h"

enum { PACK_AHEAD = 8 }; /* how many items on a bucket's memory is asked for */

/* Which numbers take 8 bytes rather than 4. An item's do if any others do. */
typedef struct {
    bool index, payload, item;
} widths;

/*
 * A position is one number, with the line above `across_bits`. The lowest `key_bits` are its item's key, and
 * the others its bucket.
 */
typedef struct {
    entry_arrays in, out;
    widths wide;
    int across_bits, key_bits;
} entry_coding;

struct entry_kernels {
    /* Of entries [begin, end): adds up how many go to each bucket, or puts them at their buckets' cursors. */
    void (*count)(const entry_coding *c, int64_t *counts, int64_t begin, int64_t end);
    void (*pack)(const entry_coding *c, char *items, int64_t *cursors, int64_t begin, int64_t end);

    /*
     * Leaves in `to` an item for each run of one key, with the sum of its payloads, and returns how many.
     * `to` is either of the two rooms of the sorted array.
     */
    int64_t (*sum_runs)(const entry_coding *c, char *to, char *items, char *spare, int64_t count);

    /* Sets entries [begin, end) of the result from items of one bucket. */
    void (*unpack)(const entry_coding *c, const char *items, int64_t bucket, int64_t begin, int64_t end);
};

DECLARE_KERNELS(struct entry_kernels, entry_kernels)

#endif
