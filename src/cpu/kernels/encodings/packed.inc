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
static ALWAYS_INLINE void add_slice(f32_vector totals[][TILE_VECTORS], const panel_product *p,
                                    const char *panel, int64_t begin, int64_t end, int rows) {
    const bool twice = rows <= 2;
    const float *x = p->activations;
    f32_vector sums[2][PACKED_ROWS][TILE_VECTORS];
    UNROLL for (int row = 0; row < rows; row++) {
        UNROLL for (int v = 0; v < TILE_VECTORS; v++) sums[0][row][v] = sums[1][row][v] = f32_splat(0);
    }
    for (int64_t at = begin, row_blocks = p->blocks; at < end; at++) {
        const char *start = panel + at * BLOCK_BYTES;
        fetch_lines(start, PANEL_AHEAD_BYTES, BLOCK_BYTES);
        UNROLL for (int i = 0; i < 2; i++) {
            f32_vector weights[TILE_VECTORS];
            UNROLL for (int v = 0; v < TILE_VECTORS; v++) weights[v] = unpack(blocks_at(start, HALVES, v), i);
            UNROLL for (int row = 0; row < rows; row++) {
                f32_vector factor = f32_splat(x[2 * (row * row_blocks + at) + i]), *sum = sums[twice * i][row];
                UNROLL for (int v = 0; v < TILE_VECTORS; v++) sum[v] = f32_muladd(factor, weights[v], sum[v]);
            }
        }
    }
    UNROLL for (int row = 0; row < rows; row++) {
        UNROLL for (int v = 0; v < TILE_VECTORS; v++) totals[row][v] += sums[0][row][v] + sums[1][row][v];
    }
}

static ALWAYS_INLINE void multiply_rows(const panel_product *p, int rows) {
    const char *panel = p->panels;
    for (int64_t column = 0; column < p->columns; column += PANEL, panel += p->blocks * BLOCK_BYTES) {
        f32_vector totals[PACKED_ROWS][TILE_VECTORS];
        memset(totals, 0, (size_t)rows * sizeof *totals);
        for (int64_t begin = 0; begin < p->blocks; begin += SLICE_BLOCKS)
            add_slice(totals, p, panel, begin, smaller(begin + SLICE_BLOCKS, p->blocks), rows);
        for (int row = 0; row < rows; row++)
            store_results(block_at(p->out, row, column), totals[row], p->columns - column);
    }
}

static void multiply(const panel_product *p) {
    switch (p->rows) {
    case 1: multiply_rows(p, 1); break;
    case 2: multiply_rows(p, 2); break;
    case 3: multiply_rows(p, 3); break;
    default: multiply_rows(p, PACKED_ROWS);
    }
}

const struct encoding_kernels KERNEL_TABLE(JOIN(ENCODING, _encoding)) = {
    .halves = HALVES,
    .decode = decode,
    .multiply = {multiply, multiply},
};
