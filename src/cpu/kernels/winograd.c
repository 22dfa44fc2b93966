/*
 * The kernels of Winograd's F(4 x 4, 3 x 3), as in Lavin and Gray, "Fast algorithms for convolutional neural
 * networks". Along each axis the points are 0, A, -A, B, -B and infinity. The usual A = 1 and B = 2 would
 * lose more bits. The divisors of the interpolation are applied last, where they cost nothing.
 */
#include "cpu/kernels/convolution_tile.h"

#define A 0.625
#define B 1.5

enum { SIDE = WINOGRAD_SIDE, DEPTH = PANEL > 16 ? 32 : 64, WEIGHT_STEP = (DEPTH + 1) * PANEL };

/* factor x + y */
static ALWAYS_INLINE f32_vector plus(double factor, f32_vector x, f32_vector y) {
    return f32_muladd(f32_splat((float)factor), x, y);
}

static ALWAYS_INLINE void pixels_to_points(f32_vector to[SIDE], const f32_vector d[SIDE]) {
    f32_vector even_a = plus(-B * B, d[2], d[4]), odd_a = plus(-B * B, d[1], d[3]);
    f32_vector even_b = plus(-A * A, d[2], d[4]), odd_b = plus(-A * A, d[1], d[3]);
    to[0] = plus(-A * A, plus(-B * B, d[0], d[2]), even_a);
    to[1] = plus(A, odd_a, even_a);
    to[2] = plus(-A, odd_a, even_a);
    to[3] = plus(B, odd_b, even_b);
    to[4] = plus(-B, odd_b, even_b);
    to[5] = plus(-A * A, odd_a, plus(-B * B, d[3], d[5]));
}

static ALWAYS_INLINE void points_to_results(f32_vector to[WINOGRAD_RESULTS], const f32_vector m[SIDE]) {
    const double by_a = 1 / (2 * A * A * (A * A - B * B)), by_b = 1 / (2 * B * B * (B * B - A * A));
    f32_vector even_a = (m[1] + m[2]) * (float)by_a, odd_a = (m[1] - m[2]) * (float)(by_a * A);
    f32_vector even_b = m[3] + m[4], odd_b = m[3] - m[4];
    to[0] = plus(1 / (A * A * B * B), m[0], plus(by_b, even_b, even_a));
    to[1] = plus(by_b * B, odd_b, odd_a);
    to[2] = plus(by_b * B * B, even_b, even_a * (float)(A * A));
    to[3] = plus(by_b * B * B * B, odd_b, plus(A * A, odd_a, m[5]));
}

static void transform_pixels(float *to, int64_t point_step, const float *const pixels[WINOGRAD_POINTS],
                             int64_t channels) {
    for (int64_t k = 0; k < channels; k += WIDTH) {
        f32_vector half[SIDE][SIDE], line[SIDE], points[SIDE];
        UNROLL for (int y = 0; y < SIDE; y++) {
            UNROLL for (int x = 0; x < SIDE; x++) line[x] = f32_load(pixels[y * SIDE + x] + k);
            pixels_to_points(half[y], line);
        }
        float *slice = to + k / DEPTH * WINOGRAD_POINTS * point_step + k % DEPTH;
        UNROLL for (int64_t x = 0; x < SIDE; x++) {
            UNROLL for (int y = 0; y < SIDE; y++) line[y] = half[y][x];
            pixels_to_points(points, line);
            UNROLL for (int64_t y = 0; y < SIDE; y++)
                f32_store(slice + (y * SIDE + x) * point_step, points[y]);
        }
    }
}

static void measure_pixels(float *sizes, const float *const pixels[WINOGRAD_POINTS], int64_t channels) {
    for (int64_t y = 0; y < SIDE; y++) {
        f32_vector sums[SIDE] = {{0}};
        for (int64_t k = 0; k < channels; k += WIDTH)
            UNROLL for (int x = 0; x < SIDE; x++) sums[x] +=
                (f32_vector)((i32_vector)f32_load(pixels[y * SIDE + x] + k) & INT32_MAX);
        UNROLL for (int x = 0; x < SIDE; x++) sizes[y * SIDE + x] = f32_total(sums[x]);
    }
}

/*
 * A row of points of the weights: the polynomials down their columns at `point`, or with `one_tap` just that
 * row of taps. Doing this for every call is quicker than reading four times the bytes from memory.
 */
static ALWAYS_INLINE void transform_weights(float *to, const float *from, int64_t tap_step, int64_t count,
                                            float point, bool one_tap) {
    for (int64_t k = 0; k < count; k += PANEL) {
        /* Taps may share a set of the cache, so each line is read whole. */
        f32_vector g[3][TILE_VECTORS];
        EACH_SUM(3, TILE_VECTORS) {
            const float *top = from + i * tap_step + k + j * WIDTH;
            g[i][j] = f32_load(top);
            if (!one_tap)
                g[i][j] = plus(point, plus(point, f32_load(top + 6 * tap_step), f32_load(top + 3 * tap_step)),
                               g[i][j]);
        }
        f32_vector points[SIDE][TILE_VECTORS];
        UNROLL for (int j = 0; j < TILE_VECTORS; j++) {
            f32_vector even_a = plus(A * A, g[2][j], g[0][j]), even_b = plus(B * B, g[2][j], g[0][j]);
            points[0][j] = g[0][j];
            points[1][j] = plus(A, g[1][j], even_a);
            points[2][j] = plus(-A, g[1][j], even_a);
            points[3][j] = plus(B, g[1][j], even_b);
            points[4][j] = plus(-B, g[1][j], even_b);
            points[5][j] = g[2][j];
        }
        EACH_SUM(SIDE, TILE_VECTORS) f32_store(to + i * WEIGHT_STEP + k + j * WIDTH, points[i][j]);
    }
}

static ALWAYS_INLINE void multiply_tile(const winograd_product *p, float *out, const float *squares,
                                        const float *weights, look_ahead *ahead, int64_t count, int rows) {
    tile_sums sums;
    const float *a[TILE_ROWS];
    UNROLL for (int64_t i = 0; i < rows; i++) a[i] = squares + (i < count ? i : 0) * DEPTH;
    prefetch_lines(out, 0, (int64_t)rows * TILE_VECTORS * VECTOR_BYTES);
    EACH_SUM(rows, TILE_VECTORS) sums[i][j] = f32_splat(0);
    add_product(sums, a, weights, p->channels, ahead, rows, TILE_VECTORS);
    block to = {(char *)out, PANEL * sizeof(float), sizeof(float)};
    finish_sums(sums, &(tile_epilogue){to, {to}, p->add, false}, 0, 0, count, rows, TILE_VECTORS);
}

static void multiply(const winograd_product *p) {
    static const float finite_points[] = {0, (float)A, (float)-A, (float)B, (float)-B};
    const even_parts strips = even_parts_of(p->count, TILE_ROWS);
    const int64_t floats = p->channels * PANEL, quarter = floats / 4 * (int64_t)sizeof(float);
    for (int64_t point = 0; point < WINOGRAD_POINTS; point++) {
        int64_t row = point / SIDE, column = point % SIDE;
        if (column == 0 && row % (SIDE - 1) == 0)
            transform_weights(p->room, p->weights + (row ? 6 : 0) * p->tap_step, p->tap_step, floats, 0,
                              true);
        else if (column == 0)
            transform_weights(p->room, p->weights, p->tap_step, floats, finite_points[row], false);
        /* Each point asks for a quarter of a tap. */
        look_ahead ahead = {(const char *)(p->next_weights + point / 4 * p->tap_step) + point % 4 * quarter,
                            divide_up(PANEL * sizeof(float) / 4, strips.count)};
        const float *weights = p->room + column * WEIGHT_STEP, *squares = p->squares + point * p->square_step;
        float *out = p->sums + point * p->sum_step;
        for (int64_t strip = 0; strip < strips.count; strip++) {
            int64_t rows = even_part(strips, strip);
            if (rows == 6)
                multiply_tile(p, out, squares, weights, &ahead, 6, 6);
            else if (rows == 5)
                multiply_tile(p, out, squares, weights, &ahead, 5, 5);
            else
                multiply_tile(p, out, squares, weights, &ahead, rows, 4);
            out += rows * PANEL;
            squares += rows * DEPTH;
        }
    }
}

static bool transform_sums(const float *sums, int64_t point_step, const tile_epilogue *e, int64_t row,
                           int64_t pitch, int rows, int width, int64_t columns) {
    enum { RESULTS = WINOGRAD_RESULTS };
    f32_vector results[RESULTS][TILE_ROWS][TILE_VECTORS], corners = f32_splat(0);
    for (int64_t j = 0; j * WIDTH < columns; j++) {
        f32_vector half[SIDE][RESULTS], line[SIDE], across[RESULTS];
        UNROLL for (int64_t x = 0; x < SIDE; x++) {
            UNROLL for (int64_t y = 0; y < SIDE; y++) line[y] =
                f32_load(sums + (y * SIDE + x) * point_step + j * WIDTH);
            points_to_results(half[x], line);
        }
        UNROLL for (int y = 0; y < RESULTS; y++) {
            UNROLL for (int x = 0; x < SIDE; x++) line[x] = half[x][y];
            points_to_results(across, line);
            UNROLL for (int x = 0; x < RESULTS; x++) results[y][x][j] = across[x];
            /* Every point has a part in some corner. */
            if (y == 0 || y == RESULTS - 1) corners += across[0] + across[RESULTS - 1];
        }
    }
    if (vector_has_bits((u64_vector)(corners * 0 != 0))) return false;
    for (int y = 0; y < rows; y++) {
        tile_sums line;
        if (columns == PANEL) {
            EACH_SUM(RESULTS, TILE_VECTORS) line[i][j] = results[y][i][j];
            finish_sums(line, e, row + y * pitch, 0, width, RESULTS, TILE_VECTORS);
            continue;
        }
        for (int64_t v = 0; v * WIDTH < columns; v++) {
            EACH_SUM(RESULTS, 1) line[i][j] = results[y][i][v];
            finish_sums(line, e, row + y * pitch, v * WIDTH, width, RESULTS, 1);
        }
    }
    return true;
}

const struct winograd_kernels KERNEL_TABLE(winograd_kernels) = {DEPTH, transform_pixels, measure_pixels,
                                                                multiply, transform_sums};
