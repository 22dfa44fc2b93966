/* Kernels that turn blocks of a random stream into numbers. */
#ifndef TENON_CPU_KERNELS_DRAW_H
#define TENON_CPU_KERNELS_DRAW_H

#include "backend/philox.h"
#include "cpu/isa.h"

enum { DRAW_BLOCK_BYTES = 16 };

/* Writes DRAW_BLOCK_BYTES for each block. */
typedef void draw_kernel(void *out, philox_place from, int64_t blocks);

struct draw_kernels {
    draw_kernel *uniform_f32, *uniform_f64, *normal_f32, *normal_f64;
    void (*integer)(uint64_t *out, philox_place from, int64_t blocks, uint64_t low, uint64_t span);
};

DECLARE_KERNELS(struct draw_kernels, draw_kernels)

#endif
