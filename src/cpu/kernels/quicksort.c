/* The quicksort's steps for both widths of key, and the packing of keys with their indices. */
#include "cpu/kernels/quicksort.h"

#include "base/arithmetic.h"
#include "base/scope.h"
#include "cpu/kernels/permute.h"

enum {
    MOST_ROWS = VECTOR_REGISTERS / 2, /* the vectors that a sorting network holds */
    BLOCK_ROWS = MOST_ROWS / 2,       /* the vectors that a partition reads from one end */
};

#ifdef __AVX512F__
#define HAS_MASKS true /* for loads and stores */
#define FEWEST_ROWS 1
#else
#define HAS_MASKS false
/* Between one row and this many, further networks would save less than their code costs. */
#define FEWEST_ROWS (128 / VECTOR_BYTES)
#endif

#define KEEP_LOOP _Pragma("GCC unroll 1")

/* Wide vectors pick their lanes by a register, which keeps the code small. Narrow ones need constants. */
#if VECTOR_BYTES == 16
#define ACROSS_LANES UNROLL
#else
#define ACROSS_LANES KEEP_LOOP
#endif

#define KEY_BITS 32
#include "cpu/kernels/quicksort.inc"
#undef KEY_BITS
#define KEY_BITS 64
#include "cpu/kernels/quicksort.inc"

static void pack(int64_t *items, const int64_t *keys, int64_t begin, int64_t end, item_layout layout) {
    u64_vector indices = (u64_vector)i64_lane_numbers() + (uint64_t)begin;
    for (int64_t at = begin; at < end; at += LANES(int64_t), indices += LANES(int64_t)) {
        u64_vector v = (u64_vector)i64_load_some(keys + at, end - at);
        i64_store_some(items + at, (i64_vector)ITEM_OF(layout, v, indices), end - at);
    }
}

static void unpack(int64_t *indices, const int64_t *items, int64_t begin, int64_t end, int index_bits) {
    int64_t mask = INT64_MAX >> (63 - index_bits);
    for (int64_t at = begin; at < end; at += LANES(int64_t))
        i64_store_some(indices + at, i64_load_some(items + at, end - at) & mask, end - at);
}

#define STEPS(name, T)                                                                      \
    {                                                                                       \
        sizeof(T), LANES(T), LANES(T) * (int64_t)MOST_ROWS, name##_sort_few, name##_sample, \
            name##_partition, name##_bounds, name##_repeat, name##_encode, name##_decode    \
    }

const struct quicksort_kernels KERNEL_TABLE(quicksort_kernels) = {STEPS(i32, int32_t), STEPS(i64, int64_t),
                                                                  pack, unpack};
