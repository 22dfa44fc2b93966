/* Vectors as wide as the instruction set being compiled, with what C's operators on them lack. */
#ifndef TENON_CPU_KERNELS_VECTOR_H
#define TENON_CPU_KERNELS_VECTOR_H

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
#endif
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 16
#endif

/* Before a plain loop whose turns do not depend on each other. It needs no OpenMP runtime. */
#define VECTORISE _Pragma("omp simd")
#define UNROLL _Pragma("GCC unroll 32")
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Defines the type name##_vector, with name##_load, _store and _splat. Addresses need no alignment. */
#define VECTOR_OF(name, T)                                              \
    typedef T name##_vector __attribute__((vector_size(VECTOR_BYTES))); \
    static ALWAYS_INLINE name##_vector name##_load(const T *from) {     \
        name##_vector v;                                                \
        memcpy(&v, from, sizeof v);                                     \
        return v;                                                       \
    }                                                                   \
    static ALWAYS_INLINE void name##_store(T *to, name##_vector v) {    \
        memcpy(to, &v, sizeof v);                                       \
    }                                                                   \
    static ALWAYS_INLINE name##_vector name##_splat(T x) {              \
        return x - (name##_vector){0};                                  \
    }

VECTOR_OF(f32, float)
VECTOR_OF(f64, double)
VECTOR_OF(i32, int32_t)
VECTOR_OF(i64, int64_t)
VECTOR_OF(u32, uint32_t)
VECTOR_OF(u64, uint64_t)

#define LANES(T) ((int)(VECTOR_BYTES / sizeof(T)))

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
