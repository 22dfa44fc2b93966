/* Moving 32-bit words between the lanes of a vector. In a mask, bit `i` stands for lane `i`. */
#ifndef TENON_CPU_KERNELS_PERMUTE_H
#define TENON_CPU_KERNELS_PERMUTE_H

#include "cpu/kernels/vector.h"

enum { WORD_LANES = LANES(int32_t) };

static ALWAYS_INLINE word_vector lane_numbers(void) {
#if VECTOR_BYTES == 64
    return (word_vector){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
#elif VECTOR_BYTES == 32
    return (word_vector){0, 1, 2, 3, 4, 5, 6, 7};
#else
    return (word_vector){0, 1, 2, 3};
#endif
}

/* Lane `i` of the result is lane picks[i] of `v`. */
static ALWAYS_INLINE word_vector words_pick(word_vector v, word_vector picks) {
#if defined(__wasm_simd128__)
    return (word_vector)wasm_i8x16_swizzle((v128_t)v, (v128_t)(picks * 0x04040404 + 0x03020100));
#elif defined(__clang__)
    word_vector picked = v;
    UNROLL for (int i = 0; i < WORD_LANES; i++) picked[i] = v[picks[i]];
    return picked;
#else
    return __builtin_shuffle(v, picks);
#endif
}

static ALWAYS_INLINE word_vector words_min(word_vector a, word_vector b) {
#if defined(__AVX512F__)
    return (word_vector)_mm512_min_epi32((__m512i)a, (__m512i)b);
#elif defined(__AVX2__)
    return (word_vector)_mm256_min_epi32((__m256i)a, (__m256i)b);
#else
    return b ^ ((a ^ b) & (a < b));
#endif
}

/* The mask of the lanes that are negative. */
static ALWAYS_INLINE unsigned words_signs(word_vector v) {
#if defined(__AVX512F__)
    return _mm512_movepi32_mask((__m512i)v);
#elif defined(__AVX2__)
    return (unsigned)_mm256_movemask_ps((__m256)v);
#elif defined(__SSE2__)
    return (unsigned)_mm_movemask_ps((__m128)v);
#elif defined(__wasm_simd128__)
    return wasm_i32x4_bitmask((v128_t)v);
#else
    return (unsigned)i32_total(v >> 31 & 1 << lane_numbers());
#endif
}

static ALWAYS_INLINE int mask_count(unsigned mask) {
    /* The baseline has no instruction for it. */
    return WORD_LANES == 4 ? (int)(0x4332322132212110U >> 4 * mask & 15) : __builtin_popcount(mask);
}

#ifndef __AVX512F__
/* For each mask, the picks of a vector in four bits each. */
#define RANK(mask, i) ((unsigned)__builtin_popcount((mask) & ((1 << (i)) - 1)))
#define SPREAD_PICK(mask, i) (RANK(mask, i) << 4 * (i))
#define PACK_PLACE(mask, i) ((mask) >> (i)&1 ? RANK(mask, i) : RANK(mask, 8) + RANK(~(mask), i))
#define PACK_PICK(mask, i) ((unsigned)(i) << 4 * PACK_PLACE(mask, i))
#define PICKS_1(F, m) (F(m, 1) | F(m, 2) | F(m, 3) | F(m, 4) | F(m, 5) | F(m, 6) | F(m, 7))
#define PICKS_4(F, m) PICKS_1(F, m), PICKS_1(F, (m) + 1), PICKS_1(F, (m) + 2), PICKS_1(F, (m) + 3)
#define PICKS_16(F, m) PICKS_4(F, m), PICKS_4(F, (m) + 4), PICKS_4(F, (m) + 8), PICKS_4(F, (m) + 12)
#define PICKS_64(F, m) PICKS_16(F, m), PICKS_16(F, (m) + 16), PICKS_16(F, (m) + 32), PICKS_16(F, (m) + 48)
#define PICKS(F) \
    { PICKS_64(F, 0), PICKS_64(F, 64), PICKS_64(F, 128), PICKS_64(F, 192) }

static ALWAYS_INLINE word_vector words_pick_by_digits(word_vector v, uint32_t digits) {
    word_vector all = (word_vector)u32_splat(digits), shifts = 4 * lane_numbers();
#if defined(__SSE2__) && !defined(__AVX2__)
    /* These processors neither shift nor pick by a vector. */
    word_vector picked = {0};
    UNROLL for (int i = 0; i < WORD_LANES; i++) picked |= v[i] & ((all & 3 << shifts) == i << shifts);
    return picked;
#elif defined(__wasm_simd128__)
    /* All lanes shift alike here, so a product brings each one's digit to the same place. */
    return words_pick(v, all * (1 << (12 - shifts)) >> 12 & (WORD_LANES - 1));
#else
    return words_pick(v, all >> shifts & (WORD_LANES - 1));
#endif
}
#endif

/* The first lanes of `v` go to those of the mask, in order. The others are zero. */
static ALWAYS_INLINE word_vector words_spread(word_vector v, unsigned mask) {
#ifdef __AVX512F__
    return (word_vector)_mm512_maskz_expand_epi32((__mmask16)mask, (__m512i)v);
#else
    static const uint32_t picks[] = PICKS(SPREAD_PICK);
    word_vector bits = 1 << lane_numbers();
    return words_pick_by_digits(v, picks[mask]) & (((int)mask & bits) == bits);
#endif
}

/* The lanes of the mask go to the first ones, in order. The others follow, except with AVX-512. */
static ALWAYS_INLINE word_vector words_pack(word_vector v, unsigned mask) {
#ifdef __AVX512F__
    return (word_vector)_mm512_mask_compress_epi32((__m512i)v, (__mmask16)mask, (__m512i)v);
#else
    static const uint32_t picks[] = PICKS(PACK_PICK);
    return words_pick_by_digits(v, picks[mask]);
#endif
}

#endif
