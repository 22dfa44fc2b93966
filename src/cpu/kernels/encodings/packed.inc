/*
 * The kernels of a packed encoding, whose block is two floats. Its file defines ENCODING and HALVES, and
 * `unpack`, which gives the first or the second of a block.
 */
enum { BLOCK_BYTES = JOIN(BYTES_IN_, ENCODING) * PANEL, SLICE_BLOCKS = 256 };

static void decode(float *to, const char *panel, int64_t first, int64_t count) {
    const char *start = panel + first / 2 * BLOCK_BYTES;
    for (int64_t k = 0; k < count; k += 2, start += BLOCK_BYTES) {
        prefetch_lines(start, FETCH_AHEAD_BYTES, BLOCK_BYTES);
        UNROLL for (int i = 0; i < 2; i++) {
            UNROLL for (int64_t v = 0; v < TILE_VECTORS; v++) {
                f32_store(to + (k + i) * PANEL + v * WIDTH, unpack(blocks_at(start, HALVES, v), i));
            }
        }
    }
}

/* A few rows of sums: those of neighbouring rows of activations with one panel, or of one row with several. */
typedef struct {
    int64_t row, row_gap, panel, panel_gap;
} strip;

typedef f32_vector row_totals[TILE_VECTORS];

/* Adds the slice from block `begin` on to `totals`. Two rows need twice the sums, to hide the additions' latency. */
static ALWAYS_INLINE void add_slice(row_totals totals[], const panel_product *p, strip s, int64_t begin, int rows) {
    const bool twice = rows <= 2 && s.row_gap;
    const int64_t row_blocks = p->blocks, end = smaller(begin + SLICE_BLOCKS, row_blocks);
    const float *x = (const float *)p->activations + 2 * s.row * row_blocks;
    const char *panel = p->panels + s.panel * row_blocks * BLOCK_BYTES;
    f32_vector sums[2][TILE_ROWS][TILE_VECTORS];
    EACH_SUM(rows) sums[0][row][v] = sums[1][row][v] = f32_splat(0);
    /* Each strip of rows asks for its share of the next slice, so that memory is busy throughout. */
    const int64_t pace = divide_up(BLOCK_BYTES, divide_up(p->rows, TILE_ROWS));
    int64_t ahead = end * BLOCK_BYTES + s.row / TILE_ROWS * pace * (end - begin);
    for (int64_t at = begin; at < end; at++, ahead += pace) {
        if (s.row_gap) prefetch_lines_l2(panel, ahead, LINE_BYTES);
        if (s.row_gap && pace > LINE_BYTES) prefetch_lines_l2(panel, ahead + LINE_BYTES, BLOCK_BYTES - LINE_BYTES);
        UNROLL for (int i = 0; i < 2; i++) {
            EACH_SUM(rows) {
                const char *start = panel + (row * s.panel_gap * row_blocks + at) * BLOCK_BYTES;
                if (i == 0 && v == 0 && !s.row_gap) prefetch_lines(start, PANEL_AHEAD_BYTES, BLOCK_BYTES);
                f32_vector *sum = &sums[twice * i][row][v], factor = f32_splat(x[2 * (row * s.row_gap * row_blocks + at) + i]);
                *sum = f32_muladd(factor, unpack(blocks_at(start, HALVES, v), i), *sum);
            }
        }
    }
    EACH_SUM(rows) {
        f32_vector sum = twice ? sums[0][row][v] + sums[1][row][v] : sums[0][row][v];
        totals[row][v] = begin ? totals[row][v] + sum : sum;
    }
}

static ALWAYS_INLINE void add_any_slice(row_totals totals[], const panel_product *p, strip s, int64_t begin, int64_t rows) {
    switch (rows) {
    case 1: add_slice(totals, p, s, begin, 1); break;
    case 2: add_slice(totals, p, s, begin, 2); break;
    case 3: add_slice(totals, p, s, begin, 3); break;
    case 4: add_slice(totals, p, s, begin, 4); break;
    case 5: add_slice(totals, p, s, begin, 5); break;
    default: add_slice(totals, p, s, begin, TILE_ROWS);
    }
}

static void multiply_row(const panel_product *p) {
    _Static_assert((int)PANEL_STREAMS <= (int)TILE_ROWS, "a strip has a row for each stream");
    row_totals totals[TILE_ROWS];
    for (int64_t turn = 0; panels_at_turn(p, turn).count; turn++) {
        panel_group g = panels_at_turn(p, turn);
        for (int64_t begin = 0; begin < p->blocks; begin += SLICE_BLOCKS)
            add_any_slice(totals, p, (strip){0, 0, g.first, g.gap}, begin, smaller(g.count, PANEL_STREAMS));
        for (int i = 0; i < g.count; i++)
            store_results(p, 0, g.first + i * g.gap, totals[i]);
    }
}

/* A slice of a panel stays in the cache while every strip passes over it. */
static void multiply_rows(const panel_product *p) {
    row_totals totals[PACKED_ROWS];
    for (int64_t panel = 0; panel * PANEL < p->columns; panel++)
        for (int64_t begin = 0; begin < p->blocks; begin += SLICE_BLOCKS)
            for (int64_t row = 0; row < p->rows; row += TILE_ROWS) {
                const bool is_last = begin + SLICE_BLOCKS >= p->blocks;
                const int64_t end = smaller(row + TILE_ROWS, p->rows);
                for (int64_t i = row; i < end && is_last; i++)
                    prefetch_lines(block_at(p->out, i, panel * PANEL), 0, sizeof *totals);
                add_any_slice(totals + row, p, (strip){row, 1, panel, 0}, begin, end - row);
                for (int64_t i = row; i < end && is_last; i++)
                    store_results(p, i, panel, totals[i]);
            }
}

static void multiply(const panel_product *p) {
    (p->rows == 1 ? multiply_row : multiply_rows)(p);
}

const struct encoding_kernels KERNEL_TABLE(JOIN(ENCODING, _encoding)) = {
    .halves = HALVES,
    .decode = decode,
    .multiply = {multiply, multiply},
};
