/* Sparse times dense, and dense times dense at sparse positions, for each dtype. */
#include "cpu/kernels/sparse.h"

#include "base/arithmetic.h"
#include "cpu/kernels/vector.h"

enum {
    AHEAD = 32,       /* how many entries on a dense row is asked for, before it is needed */
    LINE_BYTES = 64,  /* of the cache */
    FETCH_BYTES = 512 /* past this much of a row, the processor's own prefetching has caught on */
};

static ALWAYS_INLINE void fetch(const void *row, int64_t bytes) {
    for (int64_t at = 0; at < smaller(bytes, FETCH_BYTES); at += LINE_BYTES)
        __builtin_prefetch((const char *)row + at, 0, 2);
    if (bytes % LINE_BYTES) __builtin_prefetch((const char *)row + bytes - 1);
}

/* A vector's first `bytes`, a multiple of 4, with zeros after them. Nothing else is read. */
static ALWAYS_INLINE u32_vector load_start(const void *from, int bytes) {
#if defined(__AVX512F__)
    return (u32_vector)_mm512_maskz_loadu_epi32((__mmask16)((1U << bytes / 4) - 1), from);
#elif defined(__AVX2__)
    return (u32_vector)_mm256_maskload_epi32(from,
                                             (__m256i)((i32_vector){0, 4, 8, 12, 16, 20, 24, 28} < bytes));
#else
    const uint32_t *words = from;
    if (bytes == VECTOR_BYTES) return u32_load(words);
    return (u32_vector){words[0], bytes > 4 ? words[1] : 0, bytes > 8 ? words[2] : 0, 0};
#endif
}

static ALWAYS_INLINE void store_start(void *to, u32_vector v, int bytes) {
#if defined(__AVX512F__)
    _mm512_mask_storeu_epi32(to, (__mmask16)((1U << bytes / 4) - 1), (__m512i)v);
#else
    uint32_t words[LANES(uint32_t)];
    u32_store(bytes == VECTOR_BYTES ? to : words, v);
    if (bytes < VECTOR_BYTES) memcpy(to, words, (size_t)bytes);
#endif
}

static ALWAYS_INLINE u64_vector u64_muladd(u64_vector a, u64_vector b, u64_vector c) {
    return a * b + c;
}

#define NAME f32
#define T float
#include "cpu/kernels/sparse.inc"

#define NAME f64
#define T double
#include "cpu/kernels/sparse.inc"

#define NAME u64
#define T uint64_t
#include "cpu/kernels/sparse.inc"

const struct sparse_kernels KERNEL_TABLE(sparse_kernels) = {
    .spmm = {[TN_F32] = f32_spmm, [TN_F64] = f64_spmm, [TN_I64] = u64_spmm},
    .sddmm = {[TN_F32] = f32_sddmm, [TN_F64] = f64_sddmm, [TN_I64] = u64_sddmm},
};
