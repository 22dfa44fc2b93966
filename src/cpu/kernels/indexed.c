/* Checking indices, gathering and scattering. */
#include "cpu/kernels/indexed.h"

#include "base/arithmetic.h"
#include "cpu/kernels/vector.h"
#include "tensor/convert.h"

enum { MOST_ROWS_AHEAD = 16, ELEMENTS_AHEAD = 96, SHORT_ROW_BYTES = 32 };

/* `wrap` is what a negative index has added: nothing if the dtype is unsigned, so that 2^64 - 1 is not -1. */
#define LOCATE(T, wrap)                                                                             \
    static bool locate_##T(int64_t *restrict out, const void *indices, int64_t count, int64_t size, \
                           int64_t stride) {                                                        \
        uint64_t outside = 0;                                                                       \
        for (int64_t i = 0; i < count; i++) {                                                       \
            int64_t index = (int64_t)((const T *)indices)[i];                                       \
            uint64_t place = (uint64_t)(index + (index < 0 ? (wrap) : 0));                          \
            outside |= place >= (uint64_t)size;                                                     \
            out[i] = (int64_t)(place * (uint64_t)stride);                                           \
        }                                                                                           \
        return !outside;                                                                            \
    }

LOCATE(int8_t, size)
LOCATE(int16_t, size)
LOCATE(int32_t, size)
LOCATE(int64_t, size)
LOCATE(uint8_t, 0)
LOCATE(uint16_t, 0)
LOCATE(uint32_t, 0)
LOCATE(uint64_t, 0)

static ALWAYS_INLINE int64_t offset_at(const indexed_block *b, int64_t row, int64_t column) {
    return *(const int64_t *)block_at(b->offsets, row, column);
}

static ALWAYS_INLINE char *paired(const indexed_block *b, int64_t row, int64_t column, int64_t size) {
    return block_at(b->origin, row, column) + offset_at(b, row, column) * size;
}

/* Whether each row is contiguous on both sides, and long enough to be worth moving as one. */
static ALWAYS_INLINE bool has_runs(const indexed_block *b, int64_t origin_size, int64_t value_size) {
    return b->offsets.column_stride == 0 && b->origin.column_stride == origin_size &&
           b->values.column_stride == value_size && b->columns * value_size >= SHORT_ROW_BYTES;
}

/* The processor cannot guess where the next row starts, so it is told while this one is copied. */
static void gather_runs(const indexed_block *b, int64_t size) {
    int64_t bytes = b->columns * size, ahead = smaller(divide_up(FETCH_AHEAD_BYTES, bytes), MOST_ROWS_AHEAD);
    for (int64_t row = -ahead; row < b->rows; row++) {
        if (row + ahead < b->rows)
            prefetch_lines(paired(b, row + ahead, 0, size), 0, smaller(bytes, FETCH_AHEAD_BYTES));
        if (row >= 0) memcpy(block_at(b->values, row, 0), paired(b, row, 0, size), (size_t)bytes);
    }
}

/* The block is copied so that no store can be thought to change it. */
#define GATHER(T)                                                                             \
    static void gather_##T(const indexed_block *given) {                                      \
        const indexed_block b = *given;                                                       \
        if (has_runs(&b, sizeof(T), sizeof(T))) {                                             \
            gather_runs(given, sizeof(T));                                                    \
            return;                                                                           \
        }                                                                                     \
        for (int64_t row = 0; row < b.rows; row++)                                            \
            for (int64_t i = 0; i < b.columns; i++) {                                         \
                if (i + ELEMENTS_AHEAD < b.columns)                                           \
                    __builtin_prefetch(paired(&b, row, i + ELEMENTS_AHEAD, sizeof(T)), 0, 2); \
                *(T *)block_at(b.values, row, i) = *(const T *)paired(&b, row, i, sizeof(T)); \
            }                                                                                 \
    }

GATHER(uint8_t)
GATHER(uint16_t)
GATHER(uint32_t)
GATHER(uint64_t)
GATHER(complex_f64)

/* Offsets are often multiples of a power of two, so they are mixed before they are dealt out. */
static ALWAYS_INLINE bool is_ours(const indexed_block *b, int64_t row) {
    uint64_t mixed = (uint64_t)offset_at(b, row, 0) * 0x9E3779B97F4A7C15U >> 32;
    return mixed * b->parts >> 32 == b->part;
}

#define SCATTER(name, To, From, update)                                                                 \
    static void name(const indexed_block *given) {                                                      \
        const indexed_block b = *given;                                                                 \
        for (int64_t row = 0; row < b.rows; row++) {                                                    \
            if (!is_ours(&b, row)) continue;                                                            \
            if (has_runs(&b, sizeof(To), sizeof(From))) {                                               \
                char *to = paired(&b, row, 0, sizeof(To)), *from = block_at(b.values, row, 0);          \
                VECTORISE for (int64_t i = 0; i < b.columns; i++)((To *)to)[i] update((From *)from)[i]; \
            } else {                                                                                    \
                for (int64_t i = 0; i < b.columns; i++)                                                 \
                    *(To *)paired(&b, row, i, sizeof(To)) update *(From *)block_at(b.values, row, i);   \
            }                                                                                           \
        }                                                                                               \
    }

SCATTER(store_8, uint8_t, uint8_t, =)
SCATTER(store_16, uint16_t, uint16_t, =)
SCATTER(store_32, uint32_t, uint32_t, =)
SCATTER(store_64, uint64_t, uint64_t, =)
SCATTER(store_128, complex_f64, complex_f64, =)
SCATTER(add_8, uint8_t, uint8_t, +=)
SCATTER(add_16, uint16_t, uint16_t, +=)
SCATTER(add_32, uint32_t, uint32_t, +=)
SCATTER(add_64, uint64_t, uint64_t, +=)
SCATTER(add_f32, float, float, +=)
SCATTER(add_f64, double, double, +=)
SCATTER(add_f32_to_f64, double, float, +=)

static int64_t count_true(const uint8_t *mask, int64_t count) {
    uint32_t found = 0;
    for (int64_t i = 0; i < count; i++)
        found += mask[i] != 0;
    return found;
}

const struct indexed_kernels KERNEL_TABLE(indexed_kernels) = {
    {[TN_I8] = locate_int8_t,
     [TN_I16] = locate_int16_t,
     [TN_I32] = locate_int32_t,
     [TN_I64] = locate_int64_t,
     [TN_U8] = locate_uint8_t,
     [TN_U16] = locate_uint16_t,
     [TN_U32] = locate_uint32_t,
     [TN_U64] = locate_uint64_t},
    {[1] = gather_uint8_t,
     [2] = gather_uint16_t,
     [4] = gather_uint32_t,
     [8] = gather_uint64_t,
     [16] = gather_complex_f64},
    {[1] = store_8, [2] = store_16, [4] = store_32, [8] = store_64, [16] = store_128},
    {[1] = add_8, [2] = add_16, [4] = add_32, [8] = add_64},
    add_f32,
    add_f64,
    add_f32_to_f64,
    count_true,
};
