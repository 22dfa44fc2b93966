/*
 * Convolution by Winograd's algorithm. A task transforms the pixels of some squares once, and then takes them
 * through its panels. The transforms mix a square's pixels, so one that is far larger than others, or not
 * finite, would spoil results whose windows do not hold it. Such a square is summed again directly.
 */
#include "base/memory.h"
#include "base/pool.h"
#include "cpu/convolution.h"

#include <math.h>

enum {
    SQUARE_BYTES = 512 << 10, /* of a piece's transformed pixels, as far as these two bounds allow: */
    FEWEST_SQUARES = 32,
    MOST_SQUARES = 9 * TILE_ROWS,
    RESULTS = WINOGRAD_RESULTS,
    FEWEST_CHANNELS = 16,
    MOST_CONTRAST = 256, /* of a square's size to that of its least window; 4 if the image is even */
    WEIGHT_SQUARES = 3,  /* transforming the weights takes as long as multiplying so many squares */
    GAP = MEMORY_ALIGNMENT / FLOAT_BYTES, /* after each point, or all would share a set of the cache */
};

typedef struct {
    const convolution_job *job;
    const struct winograd_kernels *kernels;
    window_plan windows;
    convolution_cut cut;
    const float *zeros;
    int64_t down, across;          /* the squares in an image */
    int64_t square_step, sum_step; /* as in winograd_product */
    char *room;                    /* by thread, with these parts: */
    int64_t sums_at, weights_at, results_at, windows_at, room_bytes;
} winograd_tasks;

static int64_t square_count(const image_batch *y) {
    return y->count * divide_up(y->height, RESULTS) * divide_up(y->width, RESULTS);
}

bool convolution_suits_winograd(const convolution_job *job) {
    const image_batch *f = &job->filters;
    /* A square takes 36 multiplications, and a pixel 9. */
    bool pays = (larger(square_count(&job->y), 4) + WEIGHT_SQUARES) * 5 < job->pixels;
    return !job->c->direct && !job->narrow && f->height == 3 && f->width == 3 &&
           convolution_has_unit_steps(job) && f->channels % job->lanes == 0 &&
           smaller(f->channels, job->outputs) >= FEWEST_CHANNELS && pays;
}

/* The first result of a square. */
typedef struct {
    int64_t image, row, column;
} corner;

static corner corner_of(const winograd_tasks *t, int64_t square) {
    int64_t row = square / t->across;
    return (corner){row / t->down, row % t->down * RESULTS, square % t->across * RESULTS};
}

/* Whether no window would drown in the rounding of the other pixels of its square. */
static bool is_even(const winograd_tasks *t, corner at, const float *const pixels[WINOGRAD_POINTS]) {
    float sizes[WINOGRAD_SIDE][WINOGRAD_SIDE], threes[WINOGRAD_SIDE][RESULTS], total = 0, least = INFINITY;
    t->kernels->measure_pixels(&sizes[0][0], pixels, t->job->filters.channels);
    for (int y = 0; y < WINOGRAD_SIDE; y++) {
        for (int x = 0; x < RESULTS; x++)
            threes[y][x] = sizes[y][x] + sizes[y][x + 1] + sizes[y][x + 2];
        total += threes[y][0] + threes[y][RESULTS - 1];
    }
    for (int64_t y = 0; y < smaller(RESULTS, t->job->y.height - at.row); y++)
        for (int64_t x = 0; x < smaller(RESULTS, t->job->y.width - at.column); x++) {
            float window = threes[y][x] + threes[y + 1][x] + threes[y + 2][x];
            least = window < least ? window : least;
        }
    return total / MOST_CONTRAST <= least;
}

static void transform_squares(const winograd_tasks *t, convolution_piece p, float *squares, bool even[]) {
    const convolution_job *job = t->job;
    for (int64_t i = 0; i < p.rows; i++) {
        corner at = corner_of(t, p.row + i);
        const float *pixels[WINOGRAD_POINTS], **next = pixels;
        int64_t top = job->c->down.first + at.row, left = job->c->across.first + at.column;
        for (int64_t row = top; row < top + WINOGRAD_SIDE; row++)
            for (int64_t column = left; column < left + WINOGRAD_SIDE; column++)
                *next++ = image_has_pixel(&job->x, row, column)
                              ? (const float *)image_pixel(&job->x, at.image, row, column) +
                                    p.group * job->filters.channels
                              : t->zeros;
        t->kernels->transform_pixels(squares + i * t->kernels->depth, t->square_step, pixels,
                                     job->filters.channels);
        even[i] = is_even(t, at, pixels);
    }
}

/* Finishes the first squares of `p`, which has one panel, that lie side by side. Returns how many those are.
 */
static int64_t end_squares(const winograd_tasks *t, convolution_piece p, const float *sums, const bool *even,
                           char *room) {
    const convolution_job *job = t->job;
    corner at = corner_of(t, p.row);
    int64_t pitch = job->y.width, width = smaller(p.rows * RESULTS, pitch - at.column);
    int64_t pixel = (at.image * job->y.height + at.row) * pitch + at.column,
            column = p.group * job->outputs + p.column;
    int64_t columns = convolution_whole_columns(job, p.columns);
    int rows = (int)smaller(RESULTS, job->y.height - at.row);
    block buffer = {room + t->results_at, job->panel * FLOAT_BYTES, FLOAT_BYTES};
    tile_epilogue fused = convolution_tile_epilogue(job, buffer, pixel, column);
    for (int64_t x = 0; x < width; x += RESULTS, sums += job->panel) {
        int count = (int)smaller(RESULTS, width - x);
        if (*even++ && t->kernels->transform_sums(sums, t->sum_step, &fused, x, pitch, rows, count, columns))
            continue;
        for (int64_t from = x; from < x + rows * pitch; from += pitch) {
            tile_epilogue e = convolution_tile_epilogue(
                job, job->in_place ? buffer : block_from(buffer, from, 0), pixel + from, column);
            convolution_piece line = {p.group, pixel + from, count, p.column, p.columns};
            convolution_sum_windows(job, &t->windows, line, &e, room + t->windows_at);
        }
    }
    for (int64_t y = 0, step = width == pitch ? rows : 1; y < rows && !job->in_place; y += step)
        convolution_finish(job, block_from(buffer, y * pitch, 0), pixel + y * pitch, step * width, column,
                           p.columns);
    return divide_up(width, RESULTS);
}

static void run_piece(const winograd_tasks *t, convolution_piece p, char *room) {
    const convolution_job *job = t->job;
    int64_t channels = job->filters.channels, depth = t->kernels->depth, end = p.column + p.columns;
    bool even[MOST_SQUARES];
    transform_squares(t, p, (float *)room, even);
    winograd_product step = {.sums = (float *)(room + t->sums_at),
                             .sum_step = t->sum_step,
                             .square_step = t->square_step,
                             .tap_step = channels * job->panel,
                             .room = (float *)(room + t->weights_at),
                             .count = p.rows};
    for (int64_t column = p.column; column < end && !scope_should_stop(job->s); column += job->panel) {
        const float *weights = convolution_weights_at(job, p.group, column);
        const float *next =
            convolution_weights_at(job, p.group, column + job->panel < end ? column + job->panel : p.column);
        for (int64_t k = 0; k < channels; k += depth) {
            step.squares = (const float *)room + k / depth * WINOGRAD_POINTS * t->square_step;
            step.weights = weights + k * job->panel;
            step.next_weights = k + depth < channels ? step.weights + depth * job->panel : next;
            step.channels = smaller(depth, channels - k);
            step.add = k > 0;
            t->kernels->multiply(&step);
        }
        for (int64_t i = 0; i < p.rows;) {
            convolution_piece rest = {p.group, p.row + i, p.rows - i, column,
                                      smaller(job->panel, end - column)};
            i += end_squares(t, rest, step.sums + i * job->panel, even + i, room);
        }
    }
}

static void run_pieces(void *context, int64_t begin, int64_t end, int worker) {
    const winograd_tasks *t = context;
    for (int64_t task = begin; task < end; task++)
        run_piece(t, convolution_piece_at(t->job, &t->cut, task), t->room + worker * t->room_bytes);
}

static int64_t after(int64_t start, int64_t floats) {
    return start + round_up(floats * FLOAT_BYTES, MEMORY_ALIGNMENT);
}

void convolution_by_winograd(tn_scope *s, const convolution_job *job) {
    int64_t channels = job->filters.channels, squares = square_count(&job->y);
    winograd_tasks t = {.job = job,
                        .kernels = winograd_kernels(),
                        .windows = convolution_plan_windows(s, job),
                        .zeros = convolution_zeros(s, channels),
                        .down = divide_up(job->y.height, RESULTS),
                        .across = divide_up(job->y.width, RESULTS)};
    int64_t most = smaller(larger(SQUARE_BYTES / (WINOGRAD_POINTS * channels * FLOAT_BYTES), FEWEST_SQUARES),
                           MOST_SQUARES);
    t.cut = convolution_cut_up(job, squares, most, job->panels, WINOGRAD_POINTS * channels, 4);
    int64_t rows = divide_up(squares, t.cut.row_pieces), depth = t.kernels->depth;
    t.square_step = rows * depth + GAP;
    t.sum_step = round_up(rows * job->panel, 2L * GAP) + GAP;
    t.sums_at = after(0, divide_up(channels, depth) * WINOGRAD_POINTS * t.square_step);
    t.weights_at = after(t.sums_at, WINOGRAD_POINTS * t.sum_step);
    t.results_at = after(t.weights_at, WINOGRAD_SIDE * (depth + 1) * job->panel);
    t.windows_at = after(t.results_at, job->in_place ? 0 : RESULTS * job->y.width * job->panel);
    t.room_bytes = t.windows_at + convolution_table_bytes(&t.windows, RESULTS);
    t.room = convolution_room(s, &t.cut, t.room_bytes);
    pool_run_cancellable(s, t.cut.tasks, t.cut.grain, run_pieces, &t);
}
