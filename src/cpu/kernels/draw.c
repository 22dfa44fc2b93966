/* Random numbers, a vector of blocks at a time. */
#include "cpu/kernels/draw.h"

#define DRAW(name, T)                                                                            \
    __attribute__((flatten)) static void name(void *out, philox_place from, int64_t blocks) {    \
        for (int64_t i = 0; i < blocks; i++)                                                     \
            philox_##name(philox(from, (uint64_t)i), (T *)((char *)out + i * DRAW_BLOCK_BYTES)); \
    }

DRAW(uniform_f32, float)
DRAW(uniform_f64, double)
DRAW(normal_f32, float)
DRAW(normal_f64, double)

__attribute__((flatten)) static void integer(uint64_t *out, philox_place from, int64_t blocks, uint64_t low,
                                             uint64_t span) {
    for (int64_t i = 0; i < blocks; i++)
        out[i] = low + philox_below(philox(from, (uint64_t)i), span);
}

const struct draw_kernels KERNEL_TABLE(draw_kernels) = {uniform_f32, uniform_f64, normal_f32, normal_f64,
                                                        integer};
