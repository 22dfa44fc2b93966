/* Vectors as wide as the instruction set being compiled, with what C's operators on them lack. */
#ifndef TENON_CPU_KERNELS_VECTOR_H
#define TENON_CPU_KERNELS_VECTOR_H

#include "cpu/prefetch.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#include <immintrin.h>
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#elif defined(__AVX2__)
#include <immintrin.h>
#define VECTOR_BYTES 32
#define VECTOR_REGISTERS 16
#elif defined(__aarch64__)
#include <arm_neon.h>
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 32
#else
#ifdef __SSE2__
#include <emmintrin.h>
#elif defined(__wasm_simd128__)
#include <wasm_simd128.h>
#endif
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 16
#endif

/* The width of a product's tile. Its six rows of sums take three quarters of the registers. */
#define TILE_VECTORS (VECTOR_REGISTERS / 8)

/* Before a plain loop whose turns do not depend on each other. It needs no OpenMP runtime. */
#define VECTORISE _Pragma("omp simd")
#ifdef TENON_ASAN
#define UNROLL /* with a check in every copy, some kernels would take a minute to compile */
#elif defined(__clang__)
#define UNROLL \
    _Pragma("clang loop unroll(full)") /* given a count, it would unroll before the bounds are known */
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif

#define LANES(T) ((int)(VECTOR_BYTES / sizeof(T)))

typedef int32_t word_vector __attribute__((vector_size(VECTOR_BYTES)));

/* The first 32-bit words of a vector, from one to all, with zeros after them. Nothing else is touched. */
static ALWAYS_INLINE word_vector load_words(const void *from, int words) {
#if defined(__AVX512F__)
    return (word_vector)_mm512_maskz_loadu_epi32((__mmask16)_bzhi_u32(~0U, (unsigned)words), from);
#elif defined(__AVX2__)
    return (word_vector)_mm256_maskload_epi32(from, (__m256i)((word_vector){0, 1, 2, 3, 4, 5, 6, 7} < words));
#else
    const int32_t *word = from;
    if (words == 4) return (word_vector){word[0], word[1], word[2], word[3]};
    return (word_vector){word[0], words > 1 ? word[1] : 0, words > 2 ? word[2] : 0, 0};
#endif
}

static ALWAYS_INLINE void store_words(void *to, word_vector v, int words) {
#if defined(__AVX512F__)
    _mm512_mask_storeu_epi32(to, (__mmask16)_bzhi_u32(~0U, (unsigned)words), (__m512i)v);
#else
    /* AVX2's masked store is slow on AMD's processors. */
    if (words == LANES(int32_t))
        memcpy(to, &v, sizeof v);
    else
        UNROLL for (int i = 0; i < LANES(int32_t) - 1; i++) if (i < words)((int32_t *)to)[i] = v[i];
#endif
}

/*
 * Defines the type name##_vector, with name##_load, _store, _splat, _load_first and _store_first (of `count`
 * lanes), and _total. Addresses need no alignment.
 */
#define VECTOR_OF(name, T)                                                            \
    typedef T name##_vector __attribute__((vector_size(VECTOR_BYTES)));               \
    static ALWAYS_INLINE name##_vector name##_load(const T *from) {                   \
        name##_vector v;                                                              \
        memcpy(&v, from, sizeof v);                                                   \
        return v;                                                                     \
    }                                                                                 \
    static ALWAYS_INLINE void name##_store(T *to, name##_vector v) {                  \
        memcpy(to, &v, sizeof v);                                                     \
    }                                                                                 \
    static ALWAYS_INLINE name##_vector name##_splat(T x) {                            \
        return x - (name##_vector){0};                                                \
    }                                                                                 \
    static ALWAYS_INLINE name##_vector name##_load_first(const T *from, int count) {  \
        return (name##_vector)load_words(from, count * (int)sizeof(T) / 4);           \
    }                                                                                 \
    static ALWAYS_INLINE void name##_store_first(T *to, name##_vector v, int count) { \
        store_words(to, (word_vector)v, count *(int)sizeof(T) / 4);                   \
    }                                                                                 \
    static ALWAYS_INLINE T name##_total(name##_vector v) {                            \
        T __attribute__((vector_size(16))) pieces[VECTOR_BYTES / 16];                 \
        memcpy(pieces, &v, sizeof v);                                                 \
        UNROLL for (int i = 1; i < VECTOR_BYTES / 16; i++) pieces[0] += pieces[i];    \
        T total = pieces[0][0];                                                       \
        UNROLL for (int i = 1; i < (int)(16 / sizeof(T)); i++) total += pieces[0][i]; \
        return total;                                                                 \
    }

VECTOR_OF(f32, float)
VECTOR_OF(f64, double)
VECTOR_OF(i32, int32_t)
VECTOR_OF(i64, int64_t)
VECTOR_OF(u32, uint32_t)
VECTOR_OF(u64, uint64_t)

/* a * b + c, rounded once where the processor can. The compiler is never left to choose. */
static ALWAYS_INLINE f32_vector f32_muladd(f32_vector a, f32_vector b, f32_vector c) {
#if defined(__AVX512F__)
    return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

static ALWAYS_INLINE f64_vector f64_muladd(f64_vector a, f64_vector b, f64_vector c) {
#if defined(__AVX512F__)
    return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
    return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
    return vfmaq_f64(c, a, b);
#else
    return a * b + c;
#endif
}

static ALWAYS_INLINE u32_vector u32_muladd(u32_vector a, u32_vector b, u32_vector c) {
    return a * b + c;
}

static ALWAYS_INLINE u64_vector u64_muladd(u64_vector a, u64_vector b, u64_vector c) {
    return a * b + c;
}

/* The greater of each lane, and `b` where either is NaN. */
static ALWAYS_INLINE f32_vector f32_greater(f32_vector a, f32_vector b) {
#if defined(__AVX512F__)
    return _mm512_max_ps(a, b);
#elif defined(__AVX2__)
    return _mm256_max_ps(a, b);
#elif defined(__wasm_simd128__)
    return (f32_vector)wasm_f32x4_pmax((v128_t)b, (v128_t)a);
#else
    i32_vector first = a > b;
    return (f32_vector)(((i32_vector)a & first) | ((i32_vector)b & ~first));
#endif
}

/* As many floats as there are lanes of f64. */
static ALWAYS_INLINE f64_vector f64_load_f32(const float *from) {
#if defined(__AVX512F__)
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
#elif defined(__AVX2__)
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
    float __attribute__((vector_size(8))) pair;
    memcpy(&pair, from, sizeof pair);
    return __builtin_convertvector(pair, f64_vector);
#endif
}

static ALWAYS_INLINE bool vector_has_bits(u64_vector v) {
#if defined(__AVX512F__)
    return _mm512_test_epi64_mask((__m512i)v, (__m512i)v) != 0;
#elif defined(__AVX2__)
    return !_mm256_testz_si256((__m256i)v, (__m256i)v);
#elif defined(__wasm_simd128__)
    return wasm_v128_any_true((v128_t)v);
#else
    return (v[0] | v[1]) != 0;
#endif
}

/* Stores to an aligned address without reading its line into the cache. End with vector_finish_streaming. */
static ALWAYS_INLINE void vector_stream(void *to, u64_vector v) {
#if defined(__AVX512F__)
    _mm512_stream_si512(to, (__m512i)v);
#elif defined(__AVX2__)
    _mm256_stream_si256(to, (__m256i)v);
#elif defined(__SSE2__)
    _mm_stream_si128(to, (__m128i)v);
#else
    memcpy(to, &v, sizeof v);
#endif
}

static inline void vector_finish_streaming(void) {
#ifdef __SSE2__
    _mm_sfence();
#endif
}

/* The lanes of `a` and then `b` that the constant indices name. I is the integer vector of their layout. */
#ifdef __clang__
#define VECTOR_SHUFFLE(I, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define VECTOR_SHUFFLE(I, a, b, ...) __builtin_shuffle(a, b, (I){__VA_ARGS__})
#endif

#endif
