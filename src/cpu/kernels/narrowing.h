/* Storing vectors of f32 as f16, rounded to nearest. Addresses need no alignment. */
#ifndef TENON_CPU_KERNELS_NARROWING_H
#define TENON_CPU_KERNELS_NARROWING_H

#include "cpu/kernels/vector.h"

/* Without instructions for f16, a plain loop vectorises better than these. */
#if defined(__F16C__) || defined(__aarch64__)
#define HAS_F16_CASTS 1

static ALWAYS_INLINE void f32_store_f16(void *to, f32_vector v) {
#if defined(__AVX512F__)
    _mm256_storeu_si256(to, _mm512_cvtps_ph(v, 0));
#elif defined(__F16C__)
    _mm_storeu_si128(to, _mm256_cvtps_ph(v, 0));
#else
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(v)));
#endif
}
#endif

#endif
