/* Packed f16. */
#include "cpu/kernels/encodings/panel.h"

#define ENCODING f16
enum { HALVES = 2 };

static ALWAYS_INLINE f32_vector unpack(blocks b, int index) {
    return half_at(b, index);
}

#include "cpu/kernels/encodings/packed.inc"
