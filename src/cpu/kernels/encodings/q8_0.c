/* Q8_0: a scale, and 32 signed bytes. */
#include "cpu/kernels/encodings/quantised.h"

#define ENCODING q8_0
#define ENCODE_BLOCK encode_bytes
enum { HALVES = 1, HALVES_LAST = false, BITS = 8, ZERO = 128, GROUPS = 1, HAS_MINIMUM = false };

static ALWAYS_INLINE void unpack(weight_step *w, blocks b, __attribute__((unused)) int step) {
    w->scales[0] = half_at(b, 0);
    UNROLL for (int i = 0; i < QUADS; i++) w->levels[i] = word_at(b, i) ^ 0x80808080;
}

static ALWAYS_INLINE void encode_bytes(uint8_t *to, const float *x, int bits) {
    value_range range = range_of(x);
    float scale = fmaxf(fabsf(range.highest), fabsf(range.lowest)) / (float)((1 << (bits - 1)) - 1);
    float inverse = inverse_of(scale);
    put_half(to, scale);
    /* Halves round away from zero. Adding 0.5 itself would also carry the float just below it. */
    VECTORISE for (int i = 0; i < STEP; i++) to[2 + i] =
        (uint8_t)(int32_t)(x[i] * inverse + copysignf(0x1.fffffep-2F, x[i]));
}

#include "cpu/kernels/encodings/quantised.inc"
