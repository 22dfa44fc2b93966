/* Q5_0: a scale, and 32 levels of 5 bits. */
#include "cpu/kernels/encodings/quantised.h"

#define ENCODING q5_0
#define ENCODE_BLOCK encode_about_zero
#define REORDER reorder_fifth_bits
enum { HALVES = 1, HALVES_LAST = false, BITS = 5, ZERO = 16, GROUPS = 1, HAS_MINIMUM = false };

static ALWAYS_INLINE void unpack(weight_step *w, blocks b, __attribute__((unused)) int step) {
    w->scales[0] = half_at(b, 0);
    unpack_five_bits(w, b);
}

#include "cpu/kernels/encodings/quantised.inc"
