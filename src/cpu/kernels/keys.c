/* Keys of elements, the least of them, and binary search. A key is worked out as wide as its element. */
#include "cpu/kernels/keys.h"

#include "base/arithmetic.h"
#include "cpu/kernels/vector.h"

enum {
    SEARCHES = 8, /* that go on side by side, so that their cache misses overlap */
    STRETCH = 4 * KEY_BLOCK,
};

/*
 * A rank orders elements too, but parts the two zeros, and has NaN at both ends. The rank of a rank is an
 * element with the same key. Complementing a key reverses the order and, unlike negating it, cannot overflow.
 */
#define INTEGER_KEY(name, K, ascending)                        \
    static ALWAYS_INLINE K name##_rank(K x) {                  \
        return (K)(ascending);                                 \
    }                                                          \
    static ALWAYS_INLINE K name##_key(K x, sort_order order) { \
        return (K)(name##_rank(x) ^ -(K)order.descending);     \
    }

/* The bits of a float are a sign and a magnitude, and those of NaN lie beyond those of infinity. */
#define FLOAT_KEY(name, K, most, infinity)                          \
    static ALWAYS_INLINE K name##_rank(K x) {                       \
        return (K)(x ^ (x >> (8 * sizeof x - 1) & (most)));         \
    }                                                               \
    static ALWAYS_INLINE K name##_key(K x, sort_order order) {      \
        K size = x & (most), sign = (K)(x >> (8 * sizeof x - 1));   \
        K key = (K)(((size ^ sign) - sign) ^ -(K)order.descending); \
        K of_nan = (K)((most) ^ -(K)order.nan_first);               \
        return size > (infinity) ? of_nan : key;                    \
    }

#define KEYS(name, K)                                                                        \
    static void name##_keys(int64_t *keys, const void *x, int64_t count, sort_order order) { \
        VECTORISE for (int64_t i = 0; i < count; i++) keys[i] =                              \
            (int64_t)name##_key(((const K *)x)[i], order);                                   \
    }

#define MINIMA(name, K, most)                                                                     \
    static ALWAYS_INLINE K name##_least(const K *run, sort_order order) {                         \
        K least = (most);                                                                         \
        for (int i = 0; i < KEY_BLOCK; i++) {                                                     \
            K key = name##_key(run[i], order);                                                    \
            least = key < least ? key : least;                                                    \
        }                                                                                         \
        return least;                                                                             \
    }                                                                                             \
    static void name##_minima(int64_t *minima, const void *x, int64_t blocks, sort_order order) { \
        for (int64_t block = 0; block < blocks; block++)                                          \
            minima[block] = (int64_t)name##_least((const K *)x + block * KEY_BLOCK, order);       \
    }

/*
 * When NaN comes first, the least key is that of the lowest or of the highest rank, and ranks cost less than
 * keys. This finds the best stretch by them, and then the place in it. The last stretch overlaps the one
 * before, so as to be whole.
 */
#define FIRSTS(name, K, most)                                                                           \
    static ALWAYS_INLINE K name##_best_element(const K *run, int64_t count, sort_order order) {         \
        K lowest = (most), highest = (K) ~(most);                                                       \
        for (int64_t i = 0; i < count; i++) {                                                           \
            K rank = name##_rank(run[i]);                                                               \
            lowest = rank < lowest ? rank : lowest;                                                     \
            highest = rank > highest ? rank : highest;                                                  \
        }                                                                                               \
        K one = name##_rank(lowest), other = name##_rank(highest);                                      \
        return name##_key(one, order) < name##_key(other, order) ? one : other;                         \
    }                                                                                                   \
    static ALWAYS_INLINE int64_t name##_place_of(const K *run, int64_t count, K wanted, bool by_key) {  \
        const sort_order any = {false, false};                                                          \
        const K key = name##_key(wanted, any);                                                          \
        int32_t first = (int32_t)count;                                                                 \
        for (int32_t i = 0; i < count; i++) {                                                           \
            int32_t place = i | (by_key ? name##_key(run[i], any) != key : run[i] != wanted) * STRETCH; \
            first = place < first ? place : first;                                                      \
        }                                                                                               \
        return first;                                                                                   \
    }                                                                                                   \
    static ALWAYS_INLINE int64_t name##_first_of_many(const K *run, int64_t length, int64_t stretch,    \
                                                      sort_order order) {                               \
        K least = name##_key(run[0], order), winner = run[0];                                           \
        int64_t best = 0;                                                                               \
        for (int64_t at = 0; at < length; at += stretch) {                                              \
            int64_t start = smaller(at, length - stretch);                                              \
            prefetch_lines(run + at, FETCH_AHEAD_BYTES, stretch * (int64_t)sizeof(K));                  \
            K found = name##_best_element(run + start, stretch, order), key = name##_key(found, order); \
            best += (start - best) & -(int64_t)(key < least);                                           \
            winner ^= (K)((winner ^ found) & -(K)(key < least));                                        \
            least = key < least ? key : least;                                                          \
        }                                                                                               \
        /* Only zeros, NaN and truth share keys, and none of those minds its sign. */                   \
        if (name##_key((K)(winner ^ ~(most)), order) == least)                                          \
            return best + name##_place_of(run + best, stretch, winner, true);                           \
        return best + name##_place_of(run + best, stretch, winner, false);                              \
    }                                                                                                   \
    static ALWAYS_INLINE int64_t name##_first_of_few(const K *run, int64_t length, sort_order order) {  \
        K least = name##_key(run[0], order);                                                            \
        int64_t best = 0;                                                                               \
        for (int64_t i = 1; i < length; i++) {                                                          \
            K key = name##_key(run[i], order);                                                          \
            best += (i - best) & -(int64_t)(key < least);                                               \
            least = key < least ? key : least;                                                          \
        }                                                                                               \
        return best;                                                                                    \
    }                                                                                                   \
    static void name##_firsts(int64_t *places, const void *x, int64_t rows, int64_t length,             \
                              sort_order order) {                                                       \
        for (int64_t row = 0; row < rows; row++) {                                                      \
            const K *run = (const K *)x + row * length;                                                 \
            places[row] = length < KEY_BLOCK      ? name##_first_of_few(run, length, order)             \
                          : length < 2L * STRETCH ? name##_first_of_many(run, length, KEY_BLOCK, order) \
                                                  : name##_first_of_many(run, length, STRETCH, order);  \
        }                                                                                               \
    }

/* Each answer lies from places[i] to `open` past it, and `open` shrinks alike whatever the data. */
#define SEARCH(name, K)                                                                                \
    static void name##_search(int64_t *places, const void *sorted, int64_t length, const void *values, \
                              int64_t count, bool after_equals) {                                      \
        const sort_order order = {false, false};                                                       \
        memset(places, 0, (size_t)count * sizeof *places);                                             \
        for (int64_t at = 0; at < count; at += SEARCHES) {                                             \
            for (int64_t open = length; open > 0; open /= 2) {                                         \
                int64_t step = open - open / 2;                                                        \
                for (int64_t i = at; i < smaller(at + SEARCHES, count); i++) {                         \
                    K key = name##_key(((const K *)sorted)[places[i] + step - 1], order);              \
                    K wanted = name##_key(((const K *)values)[i], order);                              \
                    places[i] += step & -(int64_t)((key < wanted) | (after_equals & (key == wanted))); \
                }                                                                                      \
            }                                                                                          \
        }                                                                                              \
    }

#define KERNELS(name, K, most) KEYS(name, K) MINIMA(name, K, most) FIRSTS(name, K, most) SEARCH(name, K)
#define INTEGERS(name, bits, ascending) \
    INTEGER_KEY(name, int##bits##_t, ascending) KERNELS(name, int##bits##_t, INT##bits##_MAX)
#define FLOATS(name, bits, infinity) \
    FLOAT_KEY(name, int##bits##_t, INT##bits##_MAX, infinity) KERNELS(name, int##bits##_t, INT##bits##_MAX)

INTEGERS(truth, 8, x != 0)
INTEGERS(i8, 8, x)
INTEGERS(i16, 16, x)
INTEGERS(i32, 32, x)
INTEGERS(i64, 64, x)
INTEGERS(u8, 8, x ^ INT8_MIN)
INTEGERS(u16, 16, x ^ INT16_MIN)
INTEGERS(u32, 32, x ^ INT32_MIN)
INTEGERS(u64, 64, x ^ INT64_MIN)
FLOATS(f16, 16, 0x7c00)
FLOATS(bf16, 16, 0x7f80)
FLOATS(f32, 32, 0x7f800000)
FLOATS(f64, 64, 0x7ff0000000000000)

#define ROW(dtype, name) [TN_##dtype] = {name##_keys, name##_minima, name##_firsts, name##_search}

const struct key_kernels KERNEL_TABLE(key_kernels) = {{
    ROW(BOOL, truth),
    ROW(I8, i8),
    ROW(I16, i16),
    ROW(I32, i32),
    ROW(I64, i64),
    ROW(U8, u8),
    ROW(U16, u16),
    ROW(U32, u32),
    ROW(U64, u64),
    ROW(F16, f16),
    ROW(BF16, bf16),
    ROW(F32, f32),
    ROW(F64, f64),
}};
