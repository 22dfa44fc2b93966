/* The steps of a quicksort of signed integer keys, and the ways from elements to keys and back. */
#ifndef TENON_CPU_KERNELS_QUICKSORT_H
#define TENON_CPU_KERNELS_QUICKSORT_H

#include "cpu/isa.h"

#include <stdint.h>
#include <tenon/scope.h>

enum { POLL_KEYS = 1 << 20 }; /* between two looks for cancellation */

typedef struct {
    int64_t low, high;
} key_bounds;

/* How the bits of an element, sign-extended to the width of a key, become that key. */
typedef struct {
    int64_t flip;      /* the bits to complement last */
    int64_t magnitude; /* the bits below a float's sign; 0 for integers */
    int64_t infinity;
} key_coding;

/* -0 decodes to +0, and a NaN to some other. */
enum { LOST_ZERO = 1, LOST_NAN = 2 };

/* Kernels that take a scope return early, with any result, once it is cancelled. */
typedef struct {
    int64_t size;  /* of a key, in bytes */
    int64_t lanes; /* the keys in a vector */
    int64_t few;   /* the most keys for `sort_few`; `sample` and `partition` need more */
    void (*sort_few)(void *keys, int64_t count);
    /* Estimates the median. Returns whether the keys may all be equal. */
    bool (*sample)(int64_t *median, const void *keys, int64_t count);
    /* Moves the keys that are at most `pivot` to the front, and returns how many they are. */
    int64_t (*partition)(const tn_scope *s, void *keys, int64_t count, int64_t pivot);
    key_bounds (*bounds)(const tn_scope *s, const void *keys, int64_t count);
    /* Writes `count` keys in all: `low + i` counts[i] times, for each i from 0. */
    void (*repeat)(void *keys, int64_t count, int64_t low, const uint32_t *counts);

    /* Both may work in place. `encode` returns what it met that `decode` cannot give back. */
    unsigned (*encode)(void *keys, const void *x, int64_t count, const key_coding *c);
    void (*decode)(void *x, const void *keys, int64_t count, const key_coding *c);
} quicksort_steps;

/* An item is a 64-bit key with an index in its lowest bits, and `(key - low) >> shift` above them. */
typedef struct {
    int64_t low;
    int shift, index_bits;
} item_layout;

#define ITEM_OF(layout, key, index)                                                          \
    ((((key) - (uint64_t)(layout).low) >> (layout).shift << (layout).index_bits | (index)) ^ \
     (uint64_t)INT64_MIN)

struct quicksort_kernels {
    quicksort_steps narrow, wide; /* of 32 and of 64 bits */
    /* Both do [begin, end), and may work in place. */
    void (*pack)(int64_t *items, const int64_t *keys, int64_t begin, int64_t end, item_layout layout);
    void (*unpack)(int64_t *indices, const int64_t *items, int64_t begin, int64_t end, int index_bits);
};

DECLARE_KERNELS(struct quicksort_kernels, quicksort_kernels)

#endif
