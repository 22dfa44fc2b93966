/* Packed bf16. A block is one word, as the instruction for pairs of bf16 takes it. */
#include "cpu/kernels/encodings/panel.h"

#define ENCODING bf16
enum { HALVES = 0 };

static ALWAYS_INLINE f32_vector unpack(blocks b, int index) {
    return (f32_vector)(index ? word_at(b, 0) & 0xffff0000 : word_at(b, 0) << 16);
}

#include "cpu/kernels/encodings/packed.inc"
