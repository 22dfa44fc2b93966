/* Summing a piece of a product slice by slice: packing each slice's operands, and multiplying them. */
#include "base/arithmetic.h"
#include "base/scope.h"
#include "cpu/matmul.h"

#include <stdalign.h>
#include <string.h>

/* The rows of a panel that are written at once, so that a transposing copy stays in the first cache. */
enum { TRANSPOSED_ROWS = 64 };

/* The rows of `a` that pass over a slice between two polls, if they are read in place. */
enum { POLLED_ROWS = 16 * MATMUL_PACKED_ROWS };

/* The rows that a slice takes in a panel. */
static int64_t panel_rows(const matmul_plan *plan, const matmul_piece *slice) {
    return plan->paired ? divide_up(slice->depth, 2) : round_up(slice->depth, slice->b.encoding ? 2 : 1);
}

/* Where the columns of `from` are contiguous they hold the pairs already, which are transposed as words. */
static void transpose_pairs(block panel, block from, int64_t rows, int64_t width) {
    alignas(64) uint16_t columns[MOST_PANEL_BYTES / sizeof(float)][TRANSPOSED_ROWS];
    if (rows % 2 || from.column_stride % 4 || (uintptr_t)from.data % 4) {
        copy_kernels()->copy[sizeof(uint16_t)]((block){(char *)columns, sizeof columns[0], sizeof(uint16_t)},
                                               block_transposed(from), width, rows);
        for (int64_t j = 0; rows % 2 && j < width; j++)
            columns[j][rows] = 0;
        from.data = (char *)columns;
        from.column_stride = sizeof columns[0];
    }
    from.row_stride = sizeof(uint32_t);
    copy_kernels()->copy[sizeof(uint32_t)](panel, from, divide_up(rows, 2), width);
}

static void pack_panel(const matmul_plan *plan, const matmul_piece *slice, int64_t column, char *room) {
    const tiles *with = &plan->tiles;
    int64_t width = smaller(with->panel, slice->column + slice->columns - column);
    block panel = {room, with->panel * with->size, with->size};
    if (matmul_has_panels(plan)) {
        const char *encoded = slice->b.elements.data + column / with->panel * matrix_panel_bytes(&plan->b);
        encoding_kernels_for(plan->b.encoding)->decode((float *)room, encoded, slice->k, slice->depth);
        return;
    }
    for (int64_t k = 0; k < slice->depth; k += TRANSPOSED_ROWS) {
        int64_t rows = smaller(TRANSPOSED_ROWS, slice->depth - k);
        if (!plan->paired) {
            matrix_read(block_from(panel, k, 0), plan->dtype, &slice->b, slice->k + k, column, rows, width);
            continue;
        }
        if (!slice->b.encoding && slice->b.elements.row_stride == sizeof(uint16_t)) {
            transpose_pairs(block_from(panel, k / 2, 0), block_from(slice->b.elements, slice->k + k, column),
                            rows, width);
            continue;
        }
        alignas(64) uint16_t halves[TRANSPOSED_ROWS * (MOST_PANEL_BYTES / sizeof(float))];
        block single = {(char *)halves, with->panel * 2, 2};
        matrix_read(single, TN_BF16, &slice->b, slice->k + k, column, rows, width);
        with->kernels->pair_rows((uint32_t *)block_at(panel, k / 2, 0), halves, rows);
    }
}

/* Gives the tile its `b`, packed if need be. Returns the bytes from one panel to the next. */
static int64_t place_b(const matmul_plan *plan, const matmul_piece *slice, tile *t, char *room) {
    const tiles *with = &plan->tiles;
    const matrix *b = &slice->b;
    if (!plan->pack_b && !b->encoding) {
        t->b = block_from(b->elements, slice->k, slice->column);
        return 0;
    }
    t->b = (block){room, with->panel * with->size, with->size};
    if (!plan->pack_b) {
        t->b.data = b->elements.data + slice->column / with->panel * matrix_panel_bytes(b) +
                    slice->k * with->panel * dtype_size(b->dtype);
        return matrix_panel_bytes(b);
    }
    pack_kernel *pack = b->dtype == plan->dtype ? with->kernels->pack
                        : plan->dtype == TN_F32 ? with->kernels->pack_widening[b->dtype]
                                                : NULL;
    bool dealt = pack && !plan->paired && !b->encoding && b->elements.column_stride == dtype_size(b->dtype);
    int64_t whole = dealt ? slice->columns / with->panel : 0;
    int64_t panel_step = panel_rows(plan, slice) * t->b.row_stride;
    if (whole) pack(room, block_from(b->elements, slice->k, slice->column), slice->depth, whole);
    for (int64_t panel = whole; panel * with->panel < slice->columns; panel++)
        pack_panel(plan, slice, slice->column + panel * with->panel, room + panel * panel_step);
    return panel_step;
}

/* Some of the slice's rows of `a`, where they lie or packed into `room`. */
static block place_a(const matmul_plan *plan, const matmul_piece *slice, int64_t first, int64_t rows,
                     char *room) {
    if (!plan->pack_a) return block_from(slice->a.elements, slice->row + first, slice->k);
    tn_dtype dtype = plan->paired ? TN_BF16 : plan->dtype;
    block packed = {room, plan->a_bytes / MATMUL_PACKED_ROWS, dtype_size(dtype)};
    matrix_read(packed, dtype, &slice->a, slice->row + first, slice->k, rows, slice->depth);
    for (int64_t row = 0; plan->paired && slice->depth % 2 && row < rows; row++)
        memset(block_at(packed, row, slice->depth), 0, sizeof(uint16_t));
    packed.column_stride = plan->tiles.size;
    return packed;
}

/* Takes each strip of a symmetric product only as far as the vector that holds its diagonal. */
static void multiply_to_diagonal(const matmul_plan *plan, const tile *t, int64_t first_row,
                                 int64_t panel_step) {
    for (int64_t done = 0, rows; done < t->rows; done += rows) {
        int64_t left = t->rows - done;
        rows = divide_up(left, divide_up(left, TILE_ROWS));
        int64_t columns = smaller(t->columns, round_up(first_row + done + rows, plan->tiles.lanes));
        tile strip = {
            block_from(t->out, done, 0), block_from(t->a, done, 0), t->b, rows, t->depth, columns, t->add};
        tiles_multiply(&plan->tiles, &strip, panel_step);
    }
}

/* A row of `a` is a column of `b`, so where that has been packed, it is read from there. */
static bool multiply_symmetric(const tn_scope *s, const matmul_plan *plan, const matmul_piece *slice, tile *t,
                               int64_t panel_step, char *room) {
    int64_t panel = plan->tiles.panel;
    for (int64_t first = larger(slice->column - slice->row, 0); first < slice->rows; first += t->rows) {
        if (scope_should_stop(s)) return false;
        int64_t column = slice->row + first - slice->column;
        bool packed = plan->pack_a && plan->pack_b && column < slice->columns;
        t->rows =
            smaller(packed ? smaller(panel - column % panel, slice->columns - column) : MATMUL_PACKED_ROWS,
                    slice->rows - first);
        t->a = packed ? block_transposed(block_from(t->b, 0, column % panel))
                      : place_a(plan, slice, first, t->rows, room);
        if (packed) t->a.data += column / panel * panel_step;
        t->out = block_from(slice->sums, first, 0);
        multiply_to_diagonal(plan, t, column, panel_step);
    }
    return true;
}

static bool multiply_slice(const tn_scope *s, const matmul_plan *plan, const matmul_piece *slice, bool add,
                           char *room) {
    tile t = {.depth = plan->paired ? divide_up(slice->depth, 2) : slice->depth,
              .columns = slice->columns,
              .add = add};
    char *b_room = plan->pack_b ? room + plan->a_bytes : NULL;
    int64_t panel_step = 0;
    if (plan->method == MATMUL_DOTS && plan->pack_b) {
        matrix columns = matrix_transposed(slice->b);
        t.b = (block){b_room, plan->tiles.size, plan->b_bytes / plan->n};
        matrix_read(block_transposed(t.b), plan->dtype, &columns, slice->column, slice->k, slice->columns,
                    slice->depth);
    } else {
        panel_step = place_b(plan, slice, &t, b_room);
    }
    if (plan->symmetric) return multiply_symmetric(s, plan, slice, &t, panel_step, room);
    bool far = !plan->pack_a && plan->m * plan->k * plan->tiles.size > plan->tiles.kernels->cache_bytes;
    int64_t group = plan->pack_a ? MATMUL_PACKED_ROWS : POLLED_ROWS;
    for (int64_t first = 0; first < slice->rows; first += group) {
        if ((first || add) && scope_should_stop(s)) return false;
        t.rows = smaller(group, slice->rows - first);
        t.a = place_a(plan, slice, first, t.rows, room);
        t.out = block_from(slice->sums, first, 0);
        if (plan->method == MATMUL_DOTS)
            dot_kernels()->by_dtype[plan->pack_a ? plan->dtype : slice->a.dtype](&t);
        else
            (far ? tiles_multiply_fetching : tiles_multiply)(&plan->tiles, &t, panel_step);
    }
    return true;
}

bool matmul_by_slices(const tn_scope *s, const matmul_plan *plan, const matmul_piece *piece, char *room) {
    matmul_piece slice = *piece;
    for (int64_t done = 0; done < piece->depth; done += plan->depth) {
        slice.k = piece->k + done;
        slice.depth = smaller(plan->depth, piece->depth - done);
        if (!multiply_slice(s, plan, &slice, done > 0, room)) return false;
    }
    return true;
}
