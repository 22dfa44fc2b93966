/* Loading 16-bit floats as vectors of f32. Addresses need no alignment. */
#ifndef TENON_CPU_KERNELS_HALVES_H
#define TENON_CPU_KERNELS_HALVES_H

#include "cpu/kernels/vector.h"
#include "tensor/convert.h"
#include "tensor/dtype.h"

static ALWAYS_INLINE u32_vector u32_load_u16(const void *from) {
#if defined(__AVX512F__)
    return (u32_vector)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
#elif defined(__AVX2__)
    return (u32_vector)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
#else
    uint16_t __attribute__((vector_size(VECTOR_BYTES / 2))) halves;
    memcpy(&halves, from, sizeof halves);
    return __builtin_convertvector(halves, u32_vector);
#endif
}

static ALWAYS_INLINE f32_vector f32_load_bf16(const void *from) {
    return (f32_vector)(u32_load_u16(from) << 16);
}

static ALWAYS_INLINE f32_vector f32_load_f16(const void *from) {
#if defined(__AVX512F__)
    return _mm512_cvtph_ps(_mm256_loadu_si256(from));
#elif defined(__F16C__)
    return _mm256_cvtph_ps(_mm_loadu_si128(from));
#elif defined(__aarch64__)
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
#else
    u32_vector halves = u32_load_u16(from);
    i32_vector size = (i32_vector)(halves & 0x7fff), is_subnormal = size < 0x400;
    i32_vector normal = ((size << 13) + (112 << 23)) | ((size >= 0x7c00) & 0x7f800000);
    i32_vector subnormal = (i32_vector)(__builtin_convertvector(size, f32_vector) * 0x1p-24F);
    return (f32_vector)((u32_vector)((subnormal & is_subnormal) | (normal & ~is_subnormal)) |
                        (halves & 0x8000) << 16);
#endif
}

/* From f32, f16 or bf16, as the constant `dtype` says. */
static ALWAYS_INLINE f32_vector f32_load_from(const void *from, tn_dtype dtype) {
    return dtype == TN_F32 ? f32_load(from) : dtype == TN_F16 ? f32_load_f16(from) : f32_load_bf16(from);
}

/* The first `count` of them, with zeros after. Nothing else is touched. */
static ALWAYS_INLINE f32_vector f32_load_first_from(const void *from, int count, tn_dtype dtype) {
    if (dtype == TN_F32) return f32_load_first(from, count);
    uint16_t halves[LANES(float)] = {0};
    memcpy(halves, from, (size_t)count * sizeof *halves);
    return f32_load_from(halves, dtype);
}

#endif
