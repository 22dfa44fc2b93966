/* Kernels that multiply one tile of a matrix product in registers. */
#ifndef TENON_CPU_KERNELS_TILE_H
#define TENON_CPU_KERNELS_TILE_H

#include "cpu/kernels/copy.h"
#include "tensor/dtype.h"

enum { TILE_ROWS = 6, TILE_MOST_VECTORS = 4, DOT_ROWS = 4 };

/* out = a b, or out += a b, where `a` has `depth` columns. */
typedef struct {
    block out, a, b;
    int64_t depth;
    int64_t columns; /* read only by the kernels for less than a vector */
    bool add;
} tile;

/* An element is summed in the same order by every kernel of a table, so the cut into tiles changes no bit. */
typedef void tile_kernel(const tile *t);

typedef struct {
    /* By rows less one, and by whole vectors of columns, or 0 for a part of one. The rows of `out` and of `b`
     * are contiguous. */
    tile_kernel *tiles[TILE_ROWS][TILE_MOST_VECTORS + 1];
    /* One column, of one row and of DOT_ROWS. The rows of `a` and the column of `b` are contiguous. */
    tile_kernel *dots[2];
} tile_set;

struct tile_kernels {
    int64_t vector_bytes, vectors; /* the widest tile is this many vectors, which is a panel */
    int64_t cache_bytes; /* how much of `b` processors of this class keep in the second-level cache */
    const tile_set *by_dtype[DTYPE_END];
    const tile_set *pairs; /* for paired products, where isa_favours_bf16 */
    /* Deals contiguous rows of whole panels out, so that each panel's rows follow each other. */
    void (*pack)(char *to, block from, int64_t rows, int64_t panels);
};

DECLARE_KERNELS(struct tile_kernels, tile_kernels)

#endif
