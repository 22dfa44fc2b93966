/* Q4_K: 8 steps with a scale and a minimum each, and levels of 4 bits. Two steps share their bytes. */
#include "cpu/kernels/encodings/quantised.h"

#define ENCODING q4_k
enum { HALVES = 2, HALVES_LAST = false, BITS = 4, ZERO = 0, GROUPS = 1, HAS_MINIMUM = true };

static ALWAYS_INLINE void unpack(weight_step *w, blocks b, int step) {
    enum { NIBBLES = 3 }; /* the word where they start */
    unpack_k_scales(w, b, step);
    UNROLL for (int i = 0; i < QUADS; i++) {
        w->levels[i] = bits_of(word_at(b, NIBBLES + step / 2 * QUADS + i), step % 2 * 4, 4, 0);
    }
}

#include "cpu/kernels/encodings/quantised.inc"
