/* Q5_1: a scale, a minimum, and 32 levels of 5 bits. */
#include "cpu/kernels/encodings/quantised.h"

#define ENCODING q5_1
#define ENCODE_BLOCK encode_from_minimum
#define REORDER reorder_fifth_bits
enum { HALVES = 2, HALVES_LAST = false, BITS = 5, ZERO = 0, GROUPS = 1, HAS_MINIMUM = true };

static ALWAYS_INLINE void unpack(weight_step *w, blocks b, __attribute__((unused)) int step) {
    w->scales[0] = half_at(b, 0);
    w->minimum = half_at(b, 1);
    unpack_five_bits(w, b);
}

#include "cpu/kernels/encodings/quantised.inc"
