/* Q5_K: as Q4_K, with a fifth bit for each level. All 8 steps share the bytes of those. */
#include "cpu/kernels/encodings/quantised.h"

#define ENCODING q5_k
enum { HALVES = 2, HALVES_LAST = false, BITS = 5, ZERO = 0, GROUPS = 1, HAS_MINIMUM = true };

static ALWAYS_INLINE void unpack(weight_step *w, blocks b, int step) {
    enum { FIFTHS = 3, NIBBLES = 11 }; /* the words where they start */
    unpack_k_scales(w, b, step);
    UNROLL for (int i = 0; i < QUADS; i++) {
        w->levels[i] = bits_of(word_at(b, NIBBLES + step / 2 * QUADS + i), step % 2 * 4, 4, 0) |
                       bits_of(word_at(b, FIFTHS + i), step, 1, 4);
    }
}

#include "cpu/kernels/encodings/quantised.inc"
