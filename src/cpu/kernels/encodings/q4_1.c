/* Q4_1: a scale, a minimum, and 32 levels of 4 bits. */
#include "cpu/kernels/encodings/quantised.h"

#define ENCODING q4_1
#define ENCODE_BLOCK encode_from_minimum
enum { HALVES = 2, HALVES_LAST = false, BITS = 4, ZERO = 0, GROUPS = 1, HAS_MINIMUM = true };

static ALWAYS_INLINE void unpack(weight_step *w, blocks b, __attribute__((unused)) int step) {
    w->scales[0] = half_at(b, 0);
    w->minimum = half_at(b, 1);
    unpack_nibbles(w, b, 0);
}

#include "cpu/kernels/encodings/quantised.inc"
