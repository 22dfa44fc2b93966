/* The register tile that the kernels of convolution share. Sizes of type int are constants where they are
 * used. */
#ifndef TENON_CPU_KERNELS_CONVOLUTION_TILE_H
#define TENON_CPU_KERNELS_CONVOLUTION_TILE_H

#include "base/arithmetic.h"
#include "cpu/kernels/convolution.h"
#include "cpu/kernels/vector.h"

enum { WIDTH = LANES(float), PANEL = TILE_VECTORS * WIDTH, HALF = TILE_VECTORS / 2 };

typedef f32_vector tile_sums[TILE_ROWS][TILE_VECTORS];

/* The head of a loop over a tile's sums. */
#define EACH_SUM(rows, vectors) \
    UNROLL for (int64_t i = 0; i < (rows); i++) UNROLL for (int64_t j = 0; j < (vectors); j++)

/*
 * Adds the product of `depth` elements of each row of `a` and as many rows of a panel. If this loop were
 * unrolled, GCC would spill a sum, which costs a third of the speed.
 */
static ALWAYS_INLINE void add_product(tile_sums sums, const float *const a[], const float *b, int64_t depth,
                                      look_ahead *ahead, int rows, int vectors) {
    _Pragma("GCC unroll 1") for (int64_t k = 0; k < depth; k++, b += PANEL, ahead->next += ahead->step) {
        f32_vector across[TILE_VECTORS];
        prefetch_lines_l2(ahead->next, 0, 1);
        UNROLL for (int64_t j = 0; j < vectors; j++) across[j] = f32_load(b + j * WIDTH);
        UNROLL for (int i = 0; i < rows; i++) {
            f32_vector factor = f32_splat(a[i][k]);
            UNROLL for (int j = 0; j < vectors; j++) sums[i][j] = f32_muladd(factor, across[j], sums[i][j]);
            keep_order();
        }
    }
}

/* Finishes the first `count` of `rows`. */
static ALWAYS_INLINE void finish_sums(tile_sums sums, const tile_epilogue *e, int64_t row, int64_t column,
                                      int64_t count, int rows, int vectors) {
    for (int k = 0; k < e->addend_count; k++) {
        const int64_t stride = e->addends[k].row_stride;
        const char *from = e->addends[k].data + row * stride + column * (int64_t)sizeof(float);
        EACH_SUM(rows, vectors)
        if (i < count) sums[i][j] += f32_load((const float *)(from + i * stride) + j * WIDTH);
    }
    if (e->relu)
        EACH_SUM(rows, vectors) sums[i][j] = (f32_vector)((i32_vector)sums[i][j] & ~(sums[i][j] <= 0));
    const int64_t stride = e->out.row_stride;
    char *to = e->out.data + row * stride + column * (int64_t)sizeof(float);
    EACH_SUM(rows, vectors) if (i < count) f32_store((float *)(to + i * stride) + j * WIDTH, sums[i][j]);
}

#endif
