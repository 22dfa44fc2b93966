/*
 * The kernels of a packed encoding, whose block is two floats. Its file defines ENCODING and HALVES, and
 * `unpack`, which gives the first or the second of a block.
 */
enum { BLOCK_BYTES = JOIN(BYTES_IN_, ENCODING) * PANEL, SLICE_BLOCKS = 256 };

static void decode(float *to, const char *panel, int64_t first, int64_t count) {
    const char *start = panel + first / 2 * BLOCK_BYTES;
    for (int64_t k = 0; k < count; k += 2, start += BLOCK_BYTES) {
        fetch_lines(start, PANEL_AHEAD_BYTES, BLOCK_BYTES);
        UNROLL for (int i = 0; i < 2; i++) {
            UNROLL for (int64_t v = 0; v < TILE_VECTORS; v++) {
                f32_store(to + (k + i) * PANEL + v * WIDTH, unpack(blocks_at(start, HALVES, v), i));
            }
        }
    }
}

/* Adds blocks [begin, end) to `totals`. A row or two need twice the sums, to hide the additions' latency. */
static ALWAYS_INLINE void add_slice(f32_vector totals[][TILE_VECTORS], const float *x, int64_t row_blocks,
                                    const char *panel, int64_t begin, int64_t end, int rows) {
    const bool twice = rows <= 2;
    f32_vector sums[2][STRIP_ROWS][TILE_VECTORS];
    EACH_SUM(rows) sums[0][row][v] = sums[1][row][v] = f32_splat(0);
    for (int64_t at = begin; at < end; at++) {
        const char *start = panel + at * BLOCK_BYTES;
        fetch_lines(start, PANEL_AHEAD_BYTES, BLOCK_BYTES);
        UNROLL for (int i = 0; i < 2; i++) {
            EACH_SUM(rows) {
                f32_vector *sum = &sums[twice * i][row][v], factor = f32_splat(x[2 * (row * row_blocks + at) + i]);
                *sum = f32_muladd(factor, unpack(blocks_at(start, HALVES, v), i), *sum);
            }
        }
    }
    EACH_SUM(rows) totals[row][v] += sums[0][row][v] + sums[1][row][v];
}

static ALWAYS_INLINE void multiply_strip(const panel_product *p, const char *panel, int64_t first, int64_t column, int rows) {
    const float *x = (const float *)p->activations + 2 * first * p->blocks;
    f32_vector totals[STRIP_ROWS][TILE_VECTORS];
    EACH_SUM(rows) totals[row][v] = f32_splat(0);
    for (int64_t begin = 0; begin < p->blocks; begin += SLICE_BLOCKS)
        add_slice(totals, x, p->blocks, panel, begin, smaller(begin + SLICE_BLOCKS, p->blocks), rows);
    for (int row = 0; row < rows; row++)
        store_results(block_at(p->out, first + row, column), totals[row], p->columns - column);
}

static void multiply(const panel_product *p) {
    const char *panel = p->panels;
    for (int64_t column = 0; column < p->columns; column += PANEL, panel += p->blocks * BLOCK_BYTES)
        for (int64_t row = 0; row < p->rows; row += STRIP_ROWS)
            switch (p->rows - row) {
            case 1: multiply_strip(p, panel, row, column, 1); break;
            case 2: multiply_strip(p, panel, row, column, 2); break;
            case 3: multiply_strip(p, panel, row, column, 3); break;
            default: multiply_strip(p, panel, row, column, STRIP_ROWS);
            }
}

const struct encoding_kernels KERNEL_TABLE(JOIN(ENCODING, _encoding)) = {
    .halves = HALVES,
    .decode = decode,
    .multiply = {multiply, multiply},
};
