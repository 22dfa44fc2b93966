/* The kernels that sum each window's own products. */
#include "cpu/kernels/convolution_tile.h"

static ALWAYS_INLINE void fetch_tile(block b, int64_t row, int64_t column, int rows, int vectors) {
    const char *first = b.data + row * b.row_stride + column * (int64_t)sizeof(float);
    UNROLL for (int i = 0; i < rows; i++)
        prefetch_lines(first + i * b.row_stride, 0, (int64_t)vectors * VECTOR_BYTES);
}

/* NOLINTBEGIN(performance-no-int-to-ptr): a table mixes addresses in an image with those of zeros. */
static ALWAYS_INLINE void dense_tile(const window_strip *w, int64_t column, int64_t count, int rows,
                                     int vectors) {
    const tile_epilogue *e = w->fused;
    const int64_t further = column / PANEL * w->panel_step, length = w->length;
    const float *weights = w->weights + further;
    look_ahead ahead = {w->ahead.next + further * (int64_t)sizeof(float), w->ahead.step};
    fetch_tile(e->out, w->row, w->column + column, rows, vectors);
    if (e->addend_count)
        fetch_tile(e->addends[e->addend_count - 1], w->row, w->column + column, rows, vectors);
    tile_sums sums;
    EACH_SUM(rows, vectors) sums[i][j] = f32_splat(0);
    for (const uintptr_t *run = w->table, *end = run + w->runs * TILE_ROWS; run < end; run += TILE_ROWS) {
        const float *a[TILE_ROWS];
        UNROLL for (int i = 0; i < rows; i++) a[i] = (const float *)run[i];
        add_product(sums, a, weights, length, &ahead, rows, vectors);
        weights += length * PANEL;
    }
    finish_sums(sums, e, w->row, w->column + column, count, rows, vectors);
}

static ALWAYS_INLINE void narrow_tile(const window_strip *w, int64_t row, int64_t column, int rows,
                                      int columns) {
    f32_vector sums[TILE_ROWS][3];
    EACH_SUM(rows, columns) sums[i][j] = f32_splat(0);
    const float *weights = w->weights + column * w->panel_step;
    const int64_t length = w->length, step = w->panel_step;
    for (const uintptr_t *run = w->table + row, *end = run + w->runs * TILE_ROWS; run < end; run += TILE_ROWS)
        _Pragma("GCC unroll 1") for (int64_t k = 0; k < length; k += WIDTH, weights += WIDTH)
            EACH_SUM(rows, columns) sums[i][j] =
                f32_muladd(f32_load((const float *)run[i] + k), f32_load(weights + j * step), sums[i][j]);
    EACH_SUM(rows, columns) {
        if (row + i >= w->rows) continue;
        float *to = (float *)block_at(w->fused->out, w->row + row + i, w->column + column + j);
        float sum = f32_total(sums[i][j]) + (w->fused->addend_count ? *to : 0);
        *to = w->fused->relu && sum <= 0 ? 0 : sum;
    }
}

/* Three taps that slide need each pixel only once, which halves the loads. */
static ALWAYS_INLINE void add_sliding_taps(tile_sums sums, const uintptr_t *tap, uintptr_t shift,
                                           const float *weights, int rows, int vectors) {
    UNROLL for (int64_t j = 0; j < vectors; j++) {
        f32_vector by_tap[3];
        UNROLL for (int64_t k = 0; k < 3; k++) by_tap[k] = f32_load(weights + k * PANEL + j * WIDTH);
        UNROLL for (int at = 0; at < rows + 2; at++) {
            uintptr_t address = tap[at < rows ? at : (at - rows + 1) * TILE_ROWS + rows - 1];
            f32_vector pixel = f32_load((const float *)(address + shift) + j * WIDTH);
            UNROLL for (int k = 0; k < 3; k++) {
                if (at >= k && at - k < rows) sums[at - k][j] = f32_muladd(pixel, by_tap[k], sums[at - k][j]);
            }
        }
    }
}

static ALWAYS_INLINE void depthwise_tile(const window_strip *w, int64_t column, int64_t count, int rows,
                                         int vectors) {
    const float *weights = w->weights + column / PANEL * w->panel_step;
    const uintptr_t shift = w->shift + (uintptr_t)column * sizeof(float), *tap = w->table;
    if (w->ahead.step) {
        const uintptr_t *last = tap + (w->runs * w->length - 1) * TILE_ROWS;
        UNROLL for (int i = 0; i < rows; i++)
            prefetch_lines((const char *)(last[i] + shift), w->ahead.step, (int64_t)vectors * VECTOR_BYTES);
        fetch_tile(w->fused->out, w->row + 2L * TILE_ROWS, column, rows, vectors);
    }
    tile_sums sums;
    EACH_SUM(rows, vectors) sums[i][j] = f32_splat(0);
    for (int64_t run = 0; run < w->runs; run++) {
        int64_t left = w->length;
        for (; left >= 3 && w->slides; left -= 3, tap += 3L * TILE_ROWS, weights += 3L * PANEL)
            add_sliding_taps(sums, tap, shift, weights, rows, vectors);
        for (; left > 0; left--, tap += TILE_ROWS, weights += PANEL)
            EACH_SUM(rows, vectors) {
                f32_vector pixel = f32_load((const float *)(tap[i] + shift) + j * WIDTH);
                sums[i][j] = f32_muladd(pixel, f32_load(weights + j * WIDTH), sums[i][j]);
            }
    }
    finish_sums(sums, w->fused, w->row, w->column + column, count, rows, vectors);
}

/* For elements [first, first + count) of one run. */
static ALWAYS_INLINE void sum_elements(const run_sums *r, int64_t run, int64_t first, int64_t count,
                                       int rows) {
    block out = {(char *)(r->sums + run * r->length * PANEL), PANEL * sizeof(float), sizeof(float)};
    fetch_tile(out, first, 0, rows, TILE_VECTORS);
    tile_sums sums;
    EACH_SUM(rows, TILE_VECTORS) sums[i][j] = f32_splat(0);
    const float *dy = r->dy;
    for (const uintptr_t *pixel = r->table + run * r->pixels, *end = pixel + r->pixels; pixel < end;
         pixel++, dy += PANEL) {
        const float *x = (const float *)*pixel + first;
        EACH_SUM(rows, TILE_VECTORS)
        sums[i][j] = f32_muladd(f32_splat(x[i < count ? i : 0]), f32_load(dy + j * WIDTH), sums[i][j]);
    }
    finish_sums(sums, &(tile_epilogue){out, {out}, r->add, false}, first, 0, count, rows, TILE_VECTORS);
}
/* NOLINTEND(performance-no-int-to-ptr) */

/* Fewer than four rows would take as long as four, since each sum waits for its last addition. */
#define DEFINE_STRIP(kind)                                             \
    static void kind(const window_strip *w) {                          \
        int64_t column = 0;                                            \
        for (; column + PANEL <= w->columns; column += PANEL)          \
            if (w->rows == 6)                                          \
                kind##_tile(w, column, 6, 6, TILE_VECTORS);            \
            else if (w->rows == 5)                                     \
                kind##_tile(w, column, 5, 5, TILE_VECTORS);            \
            else                                                       \
                kind##_tile(w, column, w->rows, 4, TILE_VECTORS);      \
        if (TILE_VECTORS > 2 && w->columns - column == 3 * WIDTH)      \
            kind##_tile(w, column, w->rows, 6, TILE_VECTORS - 1);      \
        else if (TILE_VECTORS > 2 && w->columns - column == 2 * WIDTH) \
            kind##_tile(w, column, w->rows, 6, 2);                     \
        else if (column < w->columns)                                  \
            kind##_tile(w, column, w->rows, 6, 1);                     \
    }

DEFINE_STRIP(dense)
DEFINE_STRIP(depthwise)

static void narrow(const window_strip *w) {
    int64_t column = 0;
    for (; column + 3 <= w->columns; column += 3)
        for (int64_t row = 0; row < w->rows; row += 3)
            narrow_tile(w, row, column, 3, 3);
    for (; column < w->columns; column++)
        narrow_tile(w, 0, column, TILE_ROWS, 1);
}

/* Adds `taps` of a column of a window. They slide down the tile's rows. */
static ALWAYS_INLINE void add_taps_down(tile_sums sums, const plane_product *p, const float *pixels,
                                        const float *weights, int taps, int vectors) {
    f32_vector by_tap[3];
    UNROLL for (int k = 0; k < taps; k++) by_tap[k] = f32_splat(weights[k * p->taps_across * PANEL]);
    EACH_SUM(PLANE_ROWS + taps - 1, vectors) {
        f32_vector pixel = f32_load(pixels + i * p->pitch + j * WIDTH);
        UNROLL for (int k = 0; k < taps; k++) {
            if (i >= k && i - k < PLANE_ROWS) sums[i - k][j] = f32_muladd(pixel, by_tap[k], sums[i - k][j]);
        }
    }
}

static ALWAYS_INLINE void plane_tile(const plane_product *p, int64_t row, int64_t column, int vectors) {
    tile_sums sums;
    EACH_SUM(PLANE_ROWS, vectors) sums[i][j] = f32_splat(p->bias);
    const float *corner = p->band + row * p->pitch + column;
    int64_t down = 0;
    for (; down + 3 <= p->taps_down; down += 3)
        for (int64_t across = 0; across < p->taps_across; across++)
            add_taps_down(sums, p, corner + down * p->pitch + across,
                          p->weights + (down * p->taps_across + across) * PANEL, 3, vectors);
    for (; down < p->taps_down; down++)
        for (int64_t across = 0; across < p->taps_across; across++)
            add_taps_down(sums, p, corner + down * p->pitch + across,
                          p->weights + (down * p->taps_across + across) * PANEL, 1, vectors);
    finish_sums(sums, &(tile_epilogue){p->out, .relu = p->relu}, row, column, p->rows - row, PLANE_ROWS,
                vectors);
}

/* The last tile of a row steps back to end at the edge. */
static void plane(const plane_product *p) {
    for (int64_t row = 0; row < p->rows; row += PLANE_ROWS)
        for (int64_t column = 0, width; column < p->columns; column += width) {
            width = p->columns - column > PANEL / 2 && p->columns >= PANEL ? PANEL : PANEL / 2;
            if (width == PANEL)
                plane_tile(p, row, smaller(column, p->columns - width), TILE_VECTORS);
            else
                plane_tile(p, row, smaller(column, p->columns - width), HALF);
        }
}

static void sum_runs(const run_sums *r) {
    const even_parts strips = even_parts_of(r->length, TILE_ROWS);
    for (int64_t run = 0; run < r->runs; run++)
        for (int64_t strip = 0, first = 0, rows; strip < strips.count; strip++, first += rows) {
            rows = even_part(strips, strip);
            if (rows == 6)
                sum_elements(r, run, first, 6, 6);
            else if (rows == 5)
                sum_elements(r, run, first, 5, 5);
            else
                sum_elements(r, run, first, rows, 4);
        }
}

static ALWAYS_INLINE void sum_some_taps(const tap_sums *t, int64_t first, int64_t channel, int vectors) {
    tile_sums sums;
    EACH_SUM(SUMMED_TAPS, vectors) sums[i][j] = f32_splat(0);
    for (int64_t row = 0; row < t->rows; row++)
        for (int64_t column = 0; column < t->columns; column++) {
            const char *pixel = block_at(t->x, row, column) + channel * (int64_t)sizeof(float);
            const float *dy = (const float *)block_at(t->dy, row, column) + channel;
            EACH_SUM(SUMMED_TAPS, vectors) {
                f32_vector x = f32_load((const float *)(pixel + t->offsets[first + i]) + j * WIDTH);
                sums[i][j] = f32_muladd(x, f32_load(dy + j * WIDTH), sums[i][j]);
            }
        }
    block out = {(char *)t->sums, PANEL * sizeof(float), sizeof(float)};
    finish_sums(sums, &(tile_epilogue){out, {out}, 1, false}, first, channel, t->taps - first, SUMMED_TAPS,
                vectors);
}

static void sum_taps(const tap_sums *t) {
    for (int64_t first = 0; first < t->taps; first += SUMMED_TAPS)
        if (t->channels > PANEL - WIDTH)
            sum_some_taps(t, first, 0, TILE_VECTORS);
        else
            for (int64_t channel = 0; channel < t->channels; channel += WIDTH)
                sum_some_taps(t, first, channel, 1);
}

static void finish_rows(const tile_epilogue *given, block sums, int64_t rows, int64_t columns) {
    const tile_epilogue e = *given; /* which the stores cannot change */
    for (int64_t column = 0; column < columns; column += WIDTH)
        for (int64_t row = 0; row < rows; row++) {
            int lanes = (int)smaller(columns - column, WIDTH);
            f32_vector sum = f32_load((const float *)block_at(sums, row, column));
            for (int k = 0; k < e.addend_count; k++)
                sum += f32_load_first((const float *)block_at(e.addends[k], row, column), lanes);
            if (e.relu) sum = (f32_vector)((i32_vector)sum & ~(sum <= 0));
            f32_store_first((float *)block_at(e.out, row, column), sum, lanes);
        }
}

static void gather_panels(float *to, const char *from, int64_t step, int64_t count) {
    for (int64_t i = 0; i < count; i++, to += PANEL, from += step)
        UNROLL for (int64_t j = 0; j < PANEL; j += WIDTH)
            f32_store(to + j, f32_load((const float *)from + j));
}

const struct convolution_kernels KERNEL_TABLE(convolution_kernels) = {
    dense, depthwise, narrow, plane, sum_runs, sum_taps, finish_rows, gather_panels};
