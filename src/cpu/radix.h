/* A radix sort of keys with payloads: for sparse entries, and for argsort on narrow vectors. */
#ifndef TENON_CPU_RADIX_H
#define TENON_CPU_RADIX_H

#include "cpu/prefetch.h"

#include <stdbool.h>
#include <tenon/scope.h>

/* A wide item lies in memory like this. Of a narrow one, each number has 32 bits. */
typedef struct {
    uint64_t key, payload;
} item;

static ALWAYS_INLINE int64_t item_bytes(bool wide) {
    return wide ? sizeof(item) : sizeof(uint64_t);
}

/* A narrow item is moved as one word. */
static ALWAYS_INLINE item item_get(const void *items, int64_t k, bool wide) {
    if (wide) return ((const item *)items)[k];
    uint64_t word = ((const uint64_t *)items)[k];
    return (item){(uint32_t)word, word >> 32};
}

static ALWAYS_INLINE void item_set(void *items, int64_t k, item x, bool wide) {
    if (wide)
        ((item *)items)[k] = x;
    else
        ((uint64_t *)items)[k] = x.key | x.payload << 32;
}

/* Items to be put in order, and as much room again. */
typedef struct {
    const tn_scope *s; /* if it is cancelled, the items may be left in any order */
    char *items, *spare;
    int64_t count;
    bool wide;
    int sorted_bits; /* they are in order of this many low bits already */
    int key_bits;    /* their keys agree above this many; 0 if that is not known */
} radix_array;

/* Stable. Returns where the items then are: where they were, or in the spare room. */
char *radix_sort(const radix_array *p);

#endif
