/* Packed f32. */
#include "cpu/kernels/encodings/panel.h"

#define ENCODING f32
enum { HALVES = 0 };

static ALWAYS_INLINE f32_vector unpack(blocks b, int index) {
    return (f32_vector)word_at(b, index);
}

#include "cpu/kernels/encodings/packed.inc"
