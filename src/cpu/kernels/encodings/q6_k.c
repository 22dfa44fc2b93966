/* Q6_K: 256 levels of 6 bits, as nibbles and top bits, with a signed byte to scale each 16. */
#include "cpu/kernels/encodings/quantised.h"

#define ENCODING q6_k
enum { HALVES = 1, HALVES_LAST = true, BITS = 6, ZERO = 32, GROUPS = 2, HAS_MINIMUM = false };

static ALWAYS_INLINE void unpack(weight_step *w, blocks b, int step) {
    enum { TOPS = 32, SCALES = 48 }; /* the words where they start */
    int half = step / 4, quarter = step % 4;
    UNROLL for (int group = 0; group < GROUPS; group++) {
        i32_vector on_top = (i32_vector)(word_at(b, SCALES + step / 2) << (24 - 8 * (step % 2 * 2 + group)));
        w->scales[group] = half_at(b, 0) * as_floats((u32_vector)(on_top >> 24));
    }
    UNROLL for (int i = 0; i < QUADS; i++) {
        w->levels[i] = bits_of(word_at(b, (half * 2 + step % 2) * QUADS + i), quarter / 2 * 4, 4, 0) |
                       bits_of(word_at(b, TOPS + half * QUADS + i), quarter * 2, 2, 4);
    }
}

#include "cpu/kernels/encodings/quantised.inc"
