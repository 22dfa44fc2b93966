/* Block copies: rows, fills, transposes and anything else. */
#include "cpu/kernels/copy.h"

#include "base/arithmetic.h"
#include "cpu/kernels/runs.h"
#include "cpu/kernels/vector.h"

enum { SHORT_ROW = 8 };

/*
 * Transposes a block square by square, in registers, where interleaving the two halves log2(side) times does
 * it. The last square on each axis steps back to end at the edge, and writes some elements twice. Does
 * nothing, and returns false, if the block is smaller than a square.
 */
#define LIST(...) __VA_ARGS__
#define TRANSPOSE(name, T, side, low, high)                                                            \
    static ALWAYS_INLINE void name##_square(char *to, int64_t to_stride, const char *from,             \
                                            int64_t from_stride) {                                     \
        typedef T row __attribute__((vector_size((side) * sizeof(T))));                                \
        row rows[side], mixed[side];                                                                   \
        UNROLL for (int i = 0; i < (side); i++) memcpy(&rows[i], from + i * from_stride, sizeof(row)); \
        UNROLL for (int round = 0; round < __builtin_ctz(side); round++) {                             \
            UNROLL for (int64_t i = 0; i < (side) / 2; i++) {                                          \
                mixed[2 * i] = VECTOR_SHUFFLE(row, rows[i], rows[i + (side) / 2], LIST low);           \
                mixed[2 * i + 1] = VECTOR_SHUFFLE(row, rows[i], rows[i + (side) / 2], LIST high);      \
            }                                                                                          \
            UNROLL for (int i = 0; i < (side); i++) rows[i] = mixed[i];                                \
        }                                                                                              \
        UNROLL for (int i = 0; i < (side); i++) memcpy(to + i * to_stride, &rows[i], sizeof(row));     \
    }                                                                                                  \
    BY_SQUARES(name, side)
#define BY_SQUARES(name, side)                                                                       \
    static bool name(block to, block from, int64_t rows, int64_t columns) {                          \
        if (rows < (side) || columns < (side)) return false;                                         \
        for (int64_t j = 0; j < columns; j += (side))                                                \
            for (int64_t i = 0, column = smaller(j, columns - (side)); i < rows; i += (side)) {      \
                int64_t row = smaller(i, rows - (side));                                             \
                name##_square(block_at(to, row, column), to.row_stride, block_at(from, row, column), \
                              from.column_stride);                                                   \
            }                                                                                        \
        return true;                                                                                 \
    }

TRANSPOSE(transpose_8, uint8_t, 16, (0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
          (8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31))
TRANSPOSE(transpose_16, uint16_t, 8, (0, 8, 1, 9, 2, 10, 3, 11), (4, 12, 5, 13, 6, 14, 7, 15))
TRANSPOSE(transpose_32, uint32_t, 4, (0, 4, 1, 5), (2, 6, 3, 7))
TRANSPOSE(transpose_64, uint64_t, 2, (0, 2), (1, 3))

/* Only AVX-512 interleaves wider rows in one step. Its squares take whole cache lines. */
#if VECTOR_BYTES == 64
TRANSPOSE(transpose_lines_32, uint32_t, 16, (0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
          (8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31))
TRANSPOSE(transpose_lines_64, uint64_t, 8, (0, 8, 1, 9, 2, 10, 3, 11), (4, 12, 5, 13, 6, 14, 7, 15))
#endif

#if VECTOR_BYTES == 32
/* AVX2 interleaves within the halves of a vector, so each half takes a square of its own. */
static ALWAYS_INLINE void transpose_lines_32_square(char *to, int64_t to_stride, const char *from,
                                                    int64_t from_stride) {
    UNROLL for (int64_t half = 0; half < 2; half++) {
        __m256i rows[4], mixed[4];
        UNROLL for (int i = 0; i < 4; i++) {
            const char *low = from + i * from_stride + 16 * half;
            rows[i] = _mm256_loadu2_m128i((const void *)(low + 4 * from_stride), (const void *)low);
        }
        UNROLL for (int round = 0; round < 2; round++) {
            UNROLL for (int64_t i = 0; i < 2; i++) {
                mixed[2 * i] = _mm256_unpacklo_epi32(rows[i], rows[i + 2]);
                mixed[2 * i + 1] = _mm256_unpackhi_epi32(rows[i], rows[i + 2]);
            }
            UNROLL for (int i = 0; i < 4; i++) rows[i] = mixed[i];
        }
        UNROLL for (int i = 0; i < 4; i++)
            _mm256_storeu_si256((void *)(to + (4 * half + i) * to_stride), rows[i]);
    }
}
BY_SQUARES(transpose_lines_32, 8)
#endif

/* Transposes, if `from` runs down its columns and `to` along its rows. Returns whether it did. */
static ALWAYS_INLINE bool transpose(block to, block from, int64_t rows, int64_t columns, int64_t size) {
    if (to.column_stride != size || from.row_stride != size || from.column_stride == 0) return false;
#if VECTOR_BYTES == 64
    if (size >= 4 && (size == 4 ? transpose_lines_32 : transpose_lines_64)(to, from, rows, columns))
        return true;
#elif VECTOR_BYTES == 32
    if (size == 4 && transpose_lines_32(to, from, rows, columns)) return true;
#endif
    return (size == 1   ? transpose_8
            : size == 2 ? transpose_16
            : size == 4 ? transpose_32
                        : transpose_64)(to, from, rows, columns);
}

/* Steps of 0, -1, 2 and 3 are common enough to be given loops that vectorise. */
#define COPY(T)                                                                                          \
    static NEVER_INLINE void copy_row_##T(void *out, int64_t to_step, const void *in, int64_t from_step, \
                                          int64_t count) {                                               \
        T *to = out;                                                                                     \
        const T *from = in;                                                                              \
        if (to_step == 1 && from_step == 1) {                                                            \
            memcpy(to, from, (size_t)count * sizeof(T));                                                 \
        } else if (to_step == 1 && from_step == 0) {                                                     \
            T value = *from;                                                                             \
            VECTORISE for (int64_t i = 0; i < count; i++) to[i] = value;                                 \
        } else if (to_step == 1 && from_step == -1) {                                                    \
            VECTORISE for (int64_t i = 0; i < count; i++) to[i] = from[-i];                              \
        } else if (to_step == 1 && from_step == 2) {                                                     \
            VECTORISE for (int64_t i = 0; i < count; i++) to[i] = from[2 * i];                           \
        } else if (to_step == 1 && from_step == 3 && sizeof(T) == 4) {                                   \
            VECTORISE for (int64_t i = 0; i < count; i++) to[i] = from[3 * i];                           \
        } else {                                                                                         \
            _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) to[i * to_step] =                \
                from[i * from_step];                                                                     \
        }                                                                                                \
    }                                                                                                    \
    static void copy_rows_##T(block to, block from, int64_t rows, int64_t columns) {                     \
        if (columns < SHORT_ROW && rows > columns) {                                                     \
            copy_rows_##T(block_transposed(to), block_transposed(from), columns, rows);                  \
            return;                                                                                      \
        }                                                                                                \
        for (int64_t row = 0; row < rows; row++)                                                         \
            copy_row_##T((T *)(to.data + row * to.row_stride), to.column_stride / (int64_t)sizeof(T),    \
                         (const T *)(from.data + row * from.row_stride),                                 \
                         from.column_stride / (int64_t)sizeof(T), columns);                              \
    }                                                                                                    \
    static void copy_##T(block to, block from, int64_t rows, int64_t columns) {                          \
        if (!transpose(to, from, rows, columns, sizeof(T)) &&                                            \
            !transpose(block_transposed(to), block_transposed(from), columns, rows, sizeof(T)))          \
            copy_rows_##T(to, from, rows, columns);                                                      \
    }

COPY(uint8_t)
COPY(uint16_t)
COPY(uint32_t)
COPY(uint64_t)

static void copy_16_bytes(block to, block from, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            memcpy(block_at(to, row, column), block_at(from, row, column), 16);
}

/* Only whole cache lines are streamed: a part of one would make the processor read it after all. */
static NEVER_INLINE void stream_row(char *to, const char *from, size_t bytes) {
    size_t head = -(uintptr_t)to % LINE_BYTES < bytes ? -(uintptr_t)to % LINE_BYTES : bytes;
    size_t tail = head + (bytes - head) / LINE_BYTES * LINE_BYTES;
    if (head) memcpy(to, from, head);
    for (size_t i = head; i < tail; i += VECTOR_BYTES) {
        u64_vector v;
        memcpy(&v, from + i, sizeof v);
        vector_stream(to + i, v);
    }
    if (tail < bytes) memcpy(to + tail, from + tail, bytes - tail);
}

static void stream(block to, block from, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++)
        stream_row(block_at(to, row, 0), block_at(from, row, 0), (size_t)(columns * from.column_stride));
}

const struct run_kernels KERNEL_TABLE(run_kernels) = {
    {[1] = copy_row_uint8_t, [2] = copy_row_uint16_t, [4] = copy_row_uint32_t, [8] = copy_row_uint64_t},
    stream_row,
};

const struct copy_kernels KERNEL_TABLE(copy_kernels) = {
    {[1] = copy_uint8_t, [2] = copy_uint16_t, [4] = copy_uint32_t, [8] = copy_uint64_t, [16] = copy_16_bytes},
    stream,
    vector_finish_streaming,
};
