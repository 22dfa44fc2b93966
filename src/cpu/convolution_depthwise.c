/*
 * Depthwise convolution, with vectors along the channels. An image whose channels lie that way is read in
 * place. Of any other, a region of one panel at a time is first copied into a band, with its padding.
 */
#include "base/memory.h"
#include "base/pool.h"
#include "cpu/convolution.h"

#include <string.h>

enum {
    BAND_BYTES = 64 << 10,
    REGION_PIXELS = 256, /* without a band */
    REGION_COLUMNS = 2048,
    BUFFERED_COLUMNS = 128,
    MOST_PARTS = 8,
    GRADIENT_PANELS = 4, /* that take each region in turn, since memory gives neighbouring lines together */
};

/* Whole rows of the results of one image, or a part of one row. */
typedef struct {
    int64_t image, row, rows, column, columns;
} region;

typedef struct {
    const convolution_job *job;
    const struct convolution_kernels *kernels;
    bool banded;
    int64_t taps, rows, columns; /* the last two of a whole region */
    int64_t down, across;        /* the regions in an image */
    image_batch band;            /* less its data */
    const float *zeros;
    convolution_cut cut;
    char *room; /* by thread: the band, a panel for each pixel of a region, and three tables */
    int64_t results_at, tables_at, room_bytes;
    float *sums; /* of a gradient: [part][panel][tap][channel] */
    int64_t parts;
} depthwise_tasks;

static depthwise_tasks plan(const convolution_job *job, bool banded) {
    const convolution *c = job->c;
    const image_batch *y = &job->y, *f = &job->filters;
    depthwise_tasks t = {job, convolution_kernels(), banded, .taps = f->height * f->width};
    int64_t pixel_bytes = job->panel * FLOAT_BYTES;
    int64_t most =
        larger(y->height > 1 ? REGION_COLUMNS : REGION_PIXELS, convolution_span(c->across, f->width, 1));
    t.across = divide_up(y->width, larger(most / c->across.stride, 1));
    t.columns = divide_up(y->width, t.across);
    t.across = divide_up(y->width, t.columns);
    int64_t width = convolution_span(c->across, f->width, t.columns),
            reach = convolution_span(c->down, f->height, 1);
    /* A band has at least as many rows of its own as it shares with the next. */
    int64_t rows = banded ? larger(BAND_BYTES / pixel_bytes / width - reach, reach) / c->down.stride
                          : REGION_PIXELS / t.columns;
    t.rows = t.across > 1 ? 1 : divide_up(y->height, divide_up(y->height, larger(rows, 1)));
    t.down = divide_up(y->height, t.rows);
    int64_t height = convolution_span(c->down, f->height, t.rows);
    if (banded)
        t.band = (image_batch){NULL,        1,          height, width, job->panel, 0, width * pixel_bytes,
                               pixel_bytes, FLOAT_BYTES};
    t.results_at = round_up(t.band.height * t.band.row_step, MEMORY_ALIGNMENT);
    return t;
}

static void make_room(tn_scope *s, depthwise_tasks *t, int64_t result_floats) {
    t->tables_at = t->results_at + round_up(result_floats * FLOAT_BYTES, MEMORY_ALIGNMENT);
    t->room_bytes =
        t->tables_at + round_up(3L * TILE_ROWS * t->taps * (int64_t)sizeof(uintptr_t), MEMORY_ALIGNMENT);
    t->room = convolution_room(s, &t->cut, t->room_bytes);
}

static region region_at(const depthwise_tasks *t, int64_t index) {
    int64_t row = index / t->across % t->down * t->rows, column = index % t->across * t->columns;
    return (region){index / t->across / t->down, row, smaller(t->rows, t->job->y.height - row), column,
                    smaller(t->columns, t->job->y.width - column)};
}

/* Copies a panel of the pixels of `r`, which may reach past the image, to rows `pitch` floats apart. */
static void gather(const depthwise_tasks *t, float *to, int64_t pitch, const image_batch *from, region r,
                   int64_t channel) {
    int64_t panel = t->job->panel, channels = smaller(panel, from->channels - channel);
    int64_t before = smaller(larger(-r.column, 0), r.columns);
    int64_t inside = larger(smaller(r.column + r.columns, from->width) - (r.column + before), 0);
    size_t pixel_bytes = (size_t)panel * FLOAT_BYTES;
    for (int64_t row = r.row; row < r.row + r.rows; row++, to += pitch) {
        if (!inside || !image_has_pixel(from, row, 0)) {
            memset(to, 0, (size_t)r.columns * pixel_bytes);
            continue;
        }
        memset(to, 0, (size_t)before * pixel_bytes);
        memset(to + (before + inside) * panel, 0, (size_t)(r.columns - before - inside) * pixel_bytes);
        block pixels = {image_pixel(from, r.image, row, r.column + before) + channel * from->channel_step,
                        from->pixel_step, from->channel_step};
        convolution_gather(t->job, to + before * panel, pixels, inside, channels);
    }
}

/* The pixels that the windows of `r` cover. */
static region read_by(const convolution_job *job, region r) {
    convolution_axis down = job->c->down, across = job->c->across;
    return (region){
        r.image, down.first + r.row * down.stride, convolution_span(down, job->filters.height, r.rows),
        across.first + r.column * across.stride, convolution_span(across, job->filters.width, r.columns)};
}

static void fill_band(const depthwise_tasks *t, char *room, region r, int64_t channel) {
    gather(t, (float *)room, t->band.row_step / FLOAT_BYTES, &t->job->x, read_by(t->job, r), channel);
}

/* The addresses that `count` windows side by side read in the first image of `x`, from this pixel on. */
static void fill_table(const depthwise_tasks *t, uintptr_t *table, const image_batch *x, int64_t top,
                       int64_t left, int64_t count) {
    const convolution_job *job = t->job;
    convolution_axis down = job->c->down, across = job->c->across;
    int64_t last = convolution_span(across, job->filters.width, count) - 1;
    for (int64_t i = 0, row = top; i < job->filters.height; i++, row += down.dilation)
        for (int64_t j = 0; j < job->filters.width; j++)
            for (int64_t k = 0; k < TILE_ROWS; k++) {
                int64_t column = left + smaller(j * across.dilation + k * across.stride, last);
                *table++ = image_has_pixel(x, row, column) ? (uintptr_t)image_pixel(x, 0, row, column)
                                                           : (uintptr_t)t->zeros;
            }
}

/* A table that serves every strip of so many rows that is clear of the padding. */
typedef struct {
    uintptr_t *table;
    const char *corner; /* the first pixel that it reads; NULL until it is filled */
} shared_table;

/* Sets the table and the shift of a strip whose first window is at this pixel. */
static void find_table(const depthwise_tasks *t, window_strip *w, const image_batch *x, int64_t row,
                       int64_t column, shared_table *shared, uintptr_t *own) {
    const convolution_job *job = t->job;
    int64_t last_row = row + convolution_span(job->c->down, job->filters.height, 1) - 1;
    int64_t last_column = column + convolution_span(job->c->across, job->filters.width, w->rows) - 1;
    if (!image_has_pixel(x, row, column) || !image_has_pixel(x, last_row, last_column)) {
        fill_table(t, own, x, row, column, w->rows);
        w->table = own;
        w->shift = 0;
        return;
    }
    if (!shared->corner) {
        fill_table(t, shared->table, x, row, column, w->rows);
        shared->corner = image_pixel(x, 0, row, column);
    }
    w->table = shared->table;
    w->shift = (uintptr_t)(image_pixel(x, 0, row, column) - shared->corner);
}

/* Sums some channels of a region, whose first window is at this pixel of the first image of `x`. */
static void sum_region(const depthwise_tasks *t, region r, const image_batch *x, int64_t top, int64_t left,
                       convolution_piece p, char *room) {
    const convolution_job *job = t->job;
    convolution_axis down = job->c->down, across = job->c->across;
    int64_t pitch = job->y.width, pixel = (r.image * job->y.height + r.row) * pitch + r.column;
    even_parts strips = even_parts_of(r.columns, TILE_ROWS);
    uintptr_t *own = (uintptr_t *)(room + t->tables_at);
    shared_table shared[2] = {{own + TILE_ROWS * t->taps, NULL}, {own + 2L * TILE_ROWS * t->taps, NULL}};
    window_strip w = {.runs = job->filters.height,
                      .length = job->filters.width,
                      .slides = across.stride == across.dilation,
                      .ahead.step = t->banded || x->width < 3L * TILE_ROWS * across.stride
                                        ? 0
                                        : 2L * TILE_ROWS * across.stride * x->pixel_step,
                      .weights = convolution_weights_at(job, 0, p.column),
                      .panel_step = job->panel_step,
                      .columns = convolution_whole_columns(job, p.columns)};
    block buffer = {room + t->results_at, w.columns * FLOAT_BYTES, FLOAT_BYTES};
    tile_epilogue fused = convolution_tile_epilogue(job, buffer, pixel, p.column);
    w.fused = &fused;
    for (int64_t i = 0; i < r.rows && !scope_should_stop(job->s); i++) {
        w.row = i * pitch;
        for (int64_t strip = 0, column = left; strip < strips.count; strip++) {
            w.rows = even_part(strips, strip);
            find_table(t, &w, x, top + i * down.stride, column, &shared[w.rows - strips.least], own);
            t->kernels->depthwise(&w);
            w.row += w.rows;
            column += w.rows * across.stride;
        }
    }
    convolution_finish(job, buffer, pixel, r.rows * r.columns, p.column, p.columns);
}

static void run_pieces(void *context, int64_t begin, int64_t end, int worker) {
    const depthwise_tasks *t = context;
    const convolution_job *job = t->job;
    char *room = t->room + worker * t->room_bytes;
    for (int64_t task = begin; task < end; task++) {
        convolution_piece p = convolution_piece_at(job, &t->cut, task);
        region r = region_at(t, p.row), read = read_by(job, r);
        image_batch x = t->banded ? t->band : job->x;
        x.data = t->banded ? room : image_pixel(&x, r.image, 0, 0) + p.column * FLOAT_BYTES;
        if (t->banded) fill_band(t, room, r, p.column);
        sum_region(t, r, &x, t->banded ? 0 : read.row, t->banded ? 0 : read.column, p, room);
    }
}

static bool needs_band(const convolution_job *job, const image_batch *b) {
    return b->channel_step != FLOAT_BYTES || job->outputs != convolution_whole_columns(job, job->outputs);
}

void convolution_by_channel(tn_scope *s, const convolution_job *job) {
    bool banded = needs_band(job, &job->x);
    depthwise_tasks t = plan(job, banded);
    int64_t most_panels = banded ? 1 : job->in_place ? job->panels : BUFFERED_COLUMNS / job->panel;
    t.cut = convolution_cut_up(job, job->y.count * t.down * t.across, 1, most_panels,
                               t.rows * t.columns * (t.taps + 8), 1);
    t.zeros = convolution_zeros(s, job->panels * job->panel);
    make_room(s, &t, job->in_place ? 0 : t.rows * t.columns * most_panels * job->panel);
    pool_run_cancellable(s, t.cut.tasks, t.cut.grain, run_pieces, &t);
}

/* Where a tap lies in a window over `x`, for each of a whole number of SUMMED_TAPS. */
static void fill_offsets(const depthwise_tasks *t, int64_t *offsets, const image_batch *x) {
    const convolution *c = t->job->c;
    int64_t width = t->job->filters.width;
    for (int64_t tap = 0; tap < round_up(t->taps, SUMMED_TAPS); tap++)
        offsets[tap] = tap >= t->taps ? 0
                                      : tap / width * c->down.dilation * x->row_step +
                                            tap % width * c->across.dilation * x->pixel_step;
}

/* Adds what a region gives to the sums of the panel from `channel` on, through the band or in place. */
static void sum_taps(const depthwise_tasks *t, float *sums, region r, int64_t channel, bool banded,
                     char *room) {
    if (!r.rows || !r.columns) return;
    const convolution_job *job = t->job;
    const image_batch *x = banded ? &t->band : &job->x, *y = &job->y;
    int64_t *offsets = (int64_t *)(room + t->tables_at);
    fill_offsets(t, offsets, x);
    block windows = {room, r.rows > 1 ? job->c->down.stride * x->row_step : 0,
                     r.columns > 1 ? job->c->across.stride * x->pixel_step : 0};
    block dy = {room + t->results_at, r.columns * t->band.pixel_step, t->band.pixel_step};
    if (banded) {
        fill_band(t, room, r, channel);
        gather(t, (float *)dy.data, r.columns * job->panel, y, r, channel);
    } else {
        region read = read_by(job, r);
        windows.data = image_pixel(x, r.image, read.row, read.column) + channel * FLOAT_BYTES;
        dy = (block){image_pixel(y, r.image, r.row, r.column) + channel * FLOAT_BYTES, y->row_step,
                     y->pixel_step};
    }
    t->kernels->sum_taps(&(tap_sums){sums, offsets, windows, dy, t->taps, r.rows, r.columns,
                                     smaller(job->panel, job->outputs - channel)});
}

/* Narrows some places along an axis to those whose windows are clear of the padding. */
static void keep_inside(int64_t *first, int64_t *count, convolution_axis a, int64_t taps, int64_t length) {
    int64_t end = *first + *count, starts = length - convolution_span(a, taps, 1) + 1 - a.first;
    *first = smaller(larger(*first, divide_up(larger(-a.first, 0), a.stride)), end);
    *count = larger(smaller(end, divide_up(larger(starts, 0), a.stride)) - *first, 0);
}

/* If the images can be read in place, only the frame of windows that reach the padding needs the band. */
static void sum_region_taps(const depthwise_tasks *t, float *sums, region r, int64_t channel, char *room) {
    const convolution_job *job = t->job;
    region in = r;
    keep_inside(&in.row, &in.rows, job->c->down, job->filters.height, job->x.height);
    keep_inside(&in.column, &in.columns, job->c->across, job->filters.width, job->x.width);
    if (needs_band(job, &job->x) || needs_band(job, &job->y) || 2 * in.columns < r.columns)
        in.rows = 0, in.row = r.row;
    int64_t below = in.row + in.rows, right = in.column + in.columns;
    region parts[] = {in,
                      {r.image, r.row, in.row - r.row, r.column, r.columns},
                      {r.image, in.row, in.rows, r.column, in.column - r.column},
                      {r.image, in.row, in.rows, right, r.column + r.columns - right},
                      {r.image, below, r.row + r.rows - below, r.column, r.columns}};
    _Pragma("GCC unroll 1") for (size_t i = 0; i < COUNT_OF(parts); i++)
        sum_taps(t, sums, parts[i], channel, i > 0, room);
}

/* A task takes some panels of a part of the regions. */
static void sum_gradients(void *context, int64_t begin, int64_t end, int worker) {
    const depthwise_tasks *t = context;
    const convolution_job *job = t->job;
    char *room = t->room + worker * t->room_bytes;
    int64_t regions = job->y.count * t->down * t->across;
    for (int64_t task = begin; task < end; task++) {
        int64_t part = task / t->cut.panel_pieces;
        convolution_piece p = convolution_piece_at(job, &t->cut, task % t->cut.panel_pieces);
        float *sums = t->sums + (part * job->panels * job->panel + p.column) * t->taps;
        memset(sums, 0, (size_t)(round_up(p.columns, job->panel) * t->taps) * FLOAT_BYTES);
        for (int64_t i = part; i < regions && !scope_should_stop(job->s); i += t->parts)
            for (int64_t column = 0; column < p.columns; column += job->panel)
                sum_region_taps(t, sums + column * t->taps, region_at(t, i), p.column + column, room);
    }
}

void convolution_gradient_by_channel(tn_scope *s, const convolution_job *job) {
    depthwise_tasks t = plan(job, true);
    t.parts = smaller(job->y.count * t.down * t.across, MOST_PARTS);
    int64_t pieces = divide_up(job->panels, GRADIENT_PANELS);
    t.cut = (convolution_cut){1, 1, pieces, t.parts * pieces,
                              divide_up(POOL_GRAIN, job->pixels / t.parts * job->panel)};
    t.sums = scope_scratch(s, t.parts * job->panels, (uint64_t)(t.taps * job->panel) * FLOAT_BYTES);
    make_room(s, &t, t.rows * t.columns * job->panel);
    if (pool_run_cancellable(s, t.cut.tasks, t.cut.grain, sum_gradients, &t))
        convolution_store_gradient(s, job, t.sums, t.parts);
}
