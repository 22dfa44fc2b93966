/* Covering a block of a product with register tiles. */
#include "cpu/tiles.h"

#include "base/arithmetic.h"
#include "cpu/prefetch.h"

/* More of each row at once than this would hold up the next tile for longer than it saves. */
enum { MOST_FETCHED_BYTES = 8 * LINE_BYTES };

tiles tiles_for(tn_dtype dtype) {
    const struct tile_kernels *kernels = tile_kernels();
    int64_t size = dtype_size(dtype), lanes = kernels->vector_bytes >> __builtin_ctzll((uint64_t)size);
    return (tiles){kernels, kernels->by_dtype[dtype], size, lanes, lanes * kernels->vectors};
}

/* Runs one strip of rows over all the panels. Before each, it asks for `share` more bytes of the next
 * strip's. */
static ALWAYS_INLINE void multiply_strip(const tiles *with, tile *t, int64_t panel_step, int64_t share) {
    tile_kernel *const *by_width = with->set->tiles[t->rows - 1];
    tile_kernel *widest = by_width[with->kernels->vectors];
    int64_t columns = t->columns, panel = with->panel, panel_bytes = panel * with->size;
    if (t->rows == 1 && panel_step == panel_bytes) {
        t->columns = columns & -(ROW_VECTORS * with->lanes);
        with->set->row(t);
        if (!(columns -= t->columns)) return;
        t->b.data += t->columns * with->size;
        t->out.data += t->columns * with->size;
    }
    for (int64_t fetched = 0; columns >= panel; columns -= panel, fetched += share) {
        for (int64_t i = 0; share && fetched < t->depth * with->size && i < TILE_ROWS; i++)
            prefetch_lines_l2(t->a.data, (t->rows + i) * t->a.row_stride + fetched, share);
        widest(t);
        if (columns == panel) return;
        t->b.data += panel_step;
        t->out.data += panel_bytes;
    }
    int64_t vectors = columns >> __builtin_ctzll((uint64_t)with->lanes);
    if (vectors) by_width[vectors](t);
    t->columns = columns - vectors * with->lanes;
    if (!t->columns) return;
    t->b.data += vectors * with->kernels->vector_bytes;
    t->out.data += vectors * with->kernels->vector_bytes;
    by_width[0](t);
}

/* The last two strips share their rows, since one of a row or two has too few sums to keep a core busy. */
static int64_t strip_rows(int64_t left) {
    return left <= TILE_ROWS ? left : left < 2L * TILE_ROWS ? (left + 1) / 2 : TILE_ROWS;
}

static ALWAYS_INLINE void multiply(const tiles *with, const tile *t, int64_t panel_step, int64_t share) {
    if (!panel_step) panel_step = with->panel * with->size;
    for (int64_t row = 0, count; row < t->rows; row += count) {
        count = strip_rows(t->rows - row);
        tile strip = {
            block_from(t->out, row, 0), block_from(t->a, row, 0), t->b, count, t->depth, t->columns, t->add};
        multiply_strip(with, &strip, panel_step, row + count < t->rows ? share : 0);
    }
}

void tiles_multiply(const tiles *with, const tile *t, int64_t panel_step) {
    multiply(with, t, panel_step, 0);
}

void tiles_multiply_fetching(const tiles *with, const tile *t, int64_t panel_step) {
    int64_t share = round_up(divide_up(t->depth * with->size * with->panel, t->columns), LINE_BYTES);
    multiply(with, t, panel_step, t->a.column_stride == with->size ? smaller(share, MOST_FETCHED_BYTES) : 0);
}
