/* Kernels that see elements of any dtype as keys: integers that ascend in a given order. */
#ifndef TENON_CPU_KERNELS_KEYS_H
#define TENON_CPU_KERNELS_KEYS_H

#include "backend/axis.h"
#include "cpu/isa.h"

enum { KEY_BLOCK = 64 };

typedef struct {
    /* The key of each element. */
    void (*keys)(int64_t *keys, const void *x, int64_t count, sort_order order);
    /* The least key in each of `blocks` runs of KEY_BLOCK elements. */
    void (*minima)(int64_t *minima, const void *x, int64_t blocks, sort_order order);
    /* The first place of the least key in each of `rows` runs of `length` elements. NaN must come first. */
    void (*firsts)(int64_t *places, const void *x, int64_t rows, int64_t length, sort_order order);
    /* As the entry `search`. */
    void (*search)(int64_t *places, const void *sorted, int64_t length, const void *values, int64_t count,
                   bool after_equals);
} keyed_dtype;

struct key_kernels {
    keyed_dtype by_dtype[DTYPE_END];
};

DECLARE_KERNELS(struct key_kernels, key_kernels)

#endif
