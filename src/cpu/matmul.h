/*
 * How the CPU goes about a matrix product. A task takes one piece of `out` and walks along k in slices. A
 * slice of `b` is packed into panels that stay in the second-level cache, while strips of `a` pass over them.
 *
 * Only `method`, `depth` and `parts` bear on the order of a sum, and they follow from the shapes and strides.
 * So the pieces are free to suit the number of threads.
 */
#ifndef TENON_CPU_MATMUL_H
#define TENON_CPU_MATMUL_H

#include "backend/products.h"
#include "cpu/kernels/tile.h"

/* The rows of `a` that are packed at once. */
enum { MATMUL_PACKED_ROWS = 8 * TILE_ROWS };

typedef enum {
    MATMUL_TILES, /* vectors run along the rows of `out` */
    MATMUL_DOTS,  /* `out` is too narrow for that, and they run along k */
} matmul_method;

typedef struct {
    const struct tile_kernels *kernels;
    int64_t size, lanes, panel; /* the bytes in an element, and the elements in a vector and in a panel */

    block a, b, out; /* the product, or its transpose */
    int64_t m, n, k;
    bool transposed;

    matmul_method method;
    bool pack_a, pack_b;
    int64_t depth;             /* of a slice */
    int64_t parts, part_depth; /* a long k is cut into parts, whose results are then added */

    int64_t row_pieces, column_pieces;
    int64_t tasks, grain;
    int64_t a_bytes, b_bytes; /* each thread's room for packing */
} matmul_plan;

void matmul_make_plan(matmul_plan *plan, const product *p, int threads);

/* Hands the product to CBLAS. Returns false if the build has none, or if it does not suit this product. */
bool matmul_by_cblas(const product *p);

#endif
