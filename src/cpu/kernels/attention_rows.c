/* Scoring keys and gathering values for a few queries. */
#include "cpu/kernels/attention_rows.h"

#include "base/arithmetic.h"
#include "cpu/kernels/halves.h"

enum { WIDTH = LANES(float), KEYS = 4, QUERIES = 3, VECTORS = 4 }; /* the sides of the tiles */

typedef float quad __attribute__((vector_size(16)));

#define QUAD_PICKS(first) first, (first) + 2, WIDTH + (first), WIDTH + (first) + 2
#if VECTOR_BYTES == 64
#define PICKS(first) \
    QUAD_PICKS(first), QUAD_PICKS((first) + 4), QUAD_PICKS((first) + 8), QUAD_PICKS((first) + 12)
#elif VECTOR_BYTES == 32
#define PICKS(first) QUAD_PICKS(first), QUAD_PICKS((first) + 4)
#else
#define PICKS(first) QUAD_PICKS(first)
#endif

/* In each four lanes, the sums of neighbours: two of `a`, and then two of `b`. */
static ALWAYS_INLINE f32_vector add_neighbours(f32_vector a, f32_vector b) {
    return VECTOR_SHUFFLE(i32_vector, a, b, PICKS(0)) + VECTOR_SHUFFLE(i32_vector, a, b, PICKS(1));
}

static ALWAYS_INLINE void store_totals(float *to, const f32_vector sums[KEYS]) {
    union {
        f32_vector whole;
        quad quads[WIDTH / KEYS];
    } totals = {add_neighbours(add_neighbours(sums[0], sums[1]), add_neighbours(sums[2], sums[3]))};
    quad total = totals.quads[0];
    UNROLL for (int i = 1; i < WIDTH / KEYS; i++) total += totals.quads[i];
    memcpy(to, &total, sizeof total);
}

static ALWAYS_INLINE int64_t element_bytes(tn_dtype dtype) {
    return dtype == TN_F32 ? 4 : 2;
}

/* A vector from element `at` of a row on, or only `part` of one. */
static ALWAYS_INLINE f32_vector load(const void *row, int64_t at, int part, tn_dtype dtype) {
    const char *from = (const char *)row + at * element_bytes(dtype);
    return part ? f32_load_first_from(from, part, dtype) : f32_load_from(from, dtype);
}

/* Each pass over the keys asks for its queries' share of the upcoming rows, so that memory is never idle. */
typedef struct {
    block rows;
    int64_t pace; /* in 256ths of a row for each key */
} share;

static ALWAYS_INLINE share share_of(const attention_rows *r, int64_t first, int queries) {
    return (share){block_from(r->upcoming, first * r->keys / r->queries, 0),
                   divide_up(256L * queries, r->queries)};
}

static ALWAYS_INLINE const char *row_of(share upcoming, int64_t key) {
    return block_at(upcoming.rows, key * upcoming.pace >> 8, 0);
}

static ALWAYS_INLINE void add_products(f32_vector sums[][KEYS], const float *vectors, int64_t size,
                                       const char *const rows[KEYS], int64_t at, int part, int queries,
                                       tn_dtype dtype) {
    f32_vector query[QUERIES];
    UNROLL for (int i = 0; i < queries; i++) query[i] = load(vectors + i * size, at, part, TN_F32);
    UNROLL for (int j = 0; j < KEYS; j++) {
        f32_vector key = load(rows[j], at, part, dtype);
        UNROLL for (int i = 0; i < queries; i++) sums[i][j] = f32_muladd(query[i], key, sums[i][j]);
    }
}

static ALWAYS_INLINE void score_queries(const attention_rows *r, int64_t first, int queries, tn_dtype dtype) {
    const attention_rows own = *r;
    const share upcoming = share_of(r, first, queries);
    const float *vectors = own.vectors + first * own.size;
    for (int64_t key = 0; key < own.keys; key += KEYS) {
        const char *rows[KEYS];
        f32_vector sums[QUERIES][KEYS];
        UNROLL for (int j = 0; j < KEYS; j++) {
            rows[j] = block_at(own.rows, smaller(key + j, own.keys - 1), 0);
            UNROLL for (int i = 0; i < queries; i++) sums[i][j] = f32_splat(0);
        }
        int64_t at = 0;
        for (; at + WIDTH <= own.size; at += WIDTH) {
            if (at * element_bytes(dtype) % LINE_BYTES == 0) {
                UNROLL for (int j = 0; j < KEYS; j++)
                    prefetch_lines(row_of(upcoming, key + j), at * element_bytes(dtype), 1);
            }
            add_products(sums, vectors, own.size, rows, at, 0, queries, dtype);
        }
        if (at < own.size)
            add_products(sums, vectors, own.size, rows, at, (int)(own.size - at), queries, dtype);
        UNROLL for (int i = 0; i < queries; i++)
            store_totals(own.scores + (first + i) * ROW_KEYS + key, sums[i]);
    }
}

/* `vectors` of columns from `at` on, or `part` of one. */
static ALWAYS_INLINE void gather_columns(const attention_rows *r, int64_t first, int queries, int64_t at,
                                         int vectors, int part, tn_dtype dtype) {
    const attention_rows own = *r;
    const share upcoming = share_of(r, first, queries);
    f32_vector sums[QUERIES][VECTORS];
    UNROLL for (int i = 0; i < queries; i++) {
        UNROLL for (int j = 0; j < vectors; j++) sums[i][j] = f32_splat(0);
    }
    for (int64_t key = 0; key < own.keys; key++) {
        prefetch_lines(row_of(upcoming, key), at * element_bytes(dtype),
                       vectors * element_bytes(dtype) * WIDTH);
        f32_vector weights[QUERIES];
        UNROLL for (int i = 0; i < queries; i++) weights[i] =
            f32_splat(own.scores[(first + i) * ROW_KEYS + key]);
        UNROLL for (int j = 0; j < vectors; j++) {
            f32_vector value = load(block_at(own.rows, key, 0), at + j * WIDTH, part, dtype);
            UNROLL for (int i = 0; i < queries; i++) sums[i][j] = f32_muladd(weights[i], value, sums[i][j]);
        }
    }
    UNROLL for (int i = 0; i < queries; i++) {
        UNROLL for (int j = 0; j < vectors; j++) {
            float *to = own.vectors + (first + i) * own.size + at + j * WIDTH;
            f32_vector total = sums[i][j] + load(to, 0, part, TN_F32);
            part ? f32_store_first(to, total, part) : f32_store(to, total);
        }
    }
}

static ALWAYS_INLINE void gather_queries(const attention_rows *r, int64_t first, int queries,
                                         tn_dtype dtype) {
    int64_t at = 0;
    for (; at + VECTORS * WIDTH <= r->size; at += VECTORS * WIDTH)
        gather_columns(r, first, queries, at, VECTORS, 0, dtype);
    for (; at + WIDTH <= r->size; at += WIDTH)
        gather_columns(r, first, queries, at, 1, 0, dtype);
    if (at < r->size) gather_columns(r, first, queries, at, 1, (int)(r->size - at), dtype);
}

/* One query alone has too few sums to keep a core busy, so four are two and two. */
#define DEFINE_KERNEL(step, name, dtype)                                                          \
    static void step##_##name(const attention_rows *r) {                                          \
        for (int64_t first = 0, count; first < r->queries; first += count) {                      \
            count = r->queries - first == QUERIES + 1 ? 2 : smaller(r->queries - first, QUERIES); \
            if (count == 1) step##_queries(r, first, 1, dtype);                                   \
            if (count == 2) step##_queries(r, first, 2, dtype);                                   \
            if (count == QUERIES) step##_queries(r, first, QUERIES, dtype);                       \
        }                                                                                         \
    }

#define FOR_EACH_FLOAT(X, step) X(step, f32, TN_F32) X(step, f16, TN_F16) X(step, bf16, TN_BF16)
#define LIST_KERNEL(step, name, dtype) [dtype] = step##_##name,

FOR_EACH_FLOAT(DEFINE_KERNEL, score)
FOR_EACH_FLOAT(DEFINE_KERNEL, gather)

const struct attention_row_kernels KERNEL_TABLE(attention_row_kernels) = {
    {FOR_EACH_FLOAT(LIST_KERNEL, score)}, {FOR_EACH_FLOAT(LIST_KERNEL, gather)}};
