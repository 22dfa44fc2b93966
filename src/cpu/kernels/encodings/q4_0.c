/* Q4_0: a scale, and 32 levels of 4 bits. */
#include "cpu/kernels/encodings/quantised.h"

#define ENCODING q4_0
#define ENCODE_BLOCK encode_about_zero
enum { HALVES = 1, HALVES_LAST = false, BITS = 4, ZERO = 8, GROUPS = 1, HAS_MINIMUM = false };

static ALWAYS_INLINE void unpack(weight_step *w, blocks b, __attribute__((unused)) int step) {
    w->scales[0] = half_at(b, 0);
    unpack_nibbles(w, b, 0);
}

#include "cpu/kernels/encodings/quantised.inc"
