/*
 * The gradient of a convolution's weight. A task sums one slice of some panels over a part of the pixels. The
 * parts follow from shapes alone, and are added at the end.
 */
#include "base/memory.h"
#include "base/pool.h"
#include "cpu/convolution.h"

#include <string.h>

enum { BLOCK_PIXELS = 196, PIECE_COLUMNS = 64, ENOUGH_TASKS = 16 };

typedef struct {
    const convolution_job *job;
    float *sums; /* [part][group][panel][tap][channel][output] */
    int64_t parts, panel_floats;
} gradient_sums;

static void store_panels(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const gradient_sums *g = context;
    const convolution_job *job = g->job;
    const image_batch *f = &job->filters;
    for (int64_t panel = begin; panel < end; panel++) {
        float *sums = g->sums + panel * g->panel_floats;
        for (int64_t part = 1; part < g->parts; part++) {
            const float *more = sums + part * job->groups * job->panels * g->panel_floats;
            for (int64_t i = 0; i < g->panel_floats; i++)
                sums[i] += more[i];
        }
        int64_t column = panel % job->panels * job->panel,
                first = panel / job->panels * job->outputs + column;
        int64_t taps = f->height * f->width, outputs = smaller(job->panel, job->outputs - column);
        block by_channel = {(char *)sums, job->panel * FLOAT_BYTES, FLOAT_BYTES},
              by_tap = {(char *)sums, f->channels * by_channel.row_stride, FLOAT_BYTES};
        /* Each copy is a transposition, if taps or channels lie side by side in the weight. */
        if (image_has_adjacent_pixels(f))
            for (int64_t k = 0; k < f->channels; k++, by_tap.data += by_channel.row_stride)
                copy_kernels()->copy[FLOAT_BYTES](
                    (block){image_pixel(f, first, 0, 0) + k * f->channel_step, f->pixel_step, f->image_step},
                    by_tap, taps, outputs);
        else
            for (int64_t k = 0; k < taps; k++, by_channel.data += by_tap.row_stride)
                copy_kernels()->copy[FLOAT_BYTES]((block){image_pixel(f, first, k / f->width, k % f->width),
                                                          f->channel_step, f->image_step},
                                                  by_channel, f->channels, outputs);
    }
}

void convolution_store_gradient(tn_scope *s, const convolution_job *job, float *sums, int64_t parts) {
    gradient_sums g = {job, sums, parts, job->c->weight->count / job->filters.count * job->panel};
    pool_run_cancellable(s, job->groups * job->panels, divide_up(POOL_GRAIN, g.panel_floats), store_panels,
                         &g);
}

typedef struct {
    const convolution_job *job;
    window_plan plan;
    convolution_cut cut; /* its rows are the slices */
    int64_t parts, blocks, block_pixels;
    float *sums;
    char *room; /* by thread: a table, and a panel of the result's gradient */
    int64_t table_bytes, room_bytes;
} gradient_tasks;

/* Copies a panel of the result's gradient, for a piece whose rows are pixels. */
static void gather_gradient(const convolution_job *job, float *to, convolution_piece p, int64_t column) {
    const image_batch *y = &job->y;
    int64_t channels = smaller(job->panel, job->outputs - column);
    for (int64_t pixel = p.row, end = p.row + p.rows, count; pixel < end;
         pixel += count, to += count * job->panel) {
        int64_t row = pixel / y->width;
        count = smaller(y->width - pixel % y->width, end - pixel);
        char *first = image_pixel(y, row / y->height, row % y->height, pixel % y->width);
        block from = {first + (p.group * job->outputs + column) * y->channel_step, y->pixel_step,
                      y->channel_step};
        convolution_gather(job, to, from, count, channels);
    }
}

static void sum_piece(const gradient_tasks *t, convolution_piece p, int64_t part, char *room) {
    const convolution_job *job = t->job;
    window_slice slice = convolution_slice_at(&t->plan, p.row);
    int64_t panel_floats = t->plan.runs * t->plan.length * job->panel;
    float *sums =
        t->sums + (part * job->groups + p.group) * job->panels * panel_floats + slice.start * job->panel;
    float *dy = (float *)(room + t->table_bytes);
    for (int64_t i = part; i < t->blocks && !scope_should_stop(job->s); i += t->parts) {
        p.row = i * t->block_pixels;
        p.rows = smaller(t->block_pixels, job->pixels - p.row);
        convolution_fill_table(job, &t->plan, p, slice, p.rows, (uintptr_t *)room);
        for (int64_t column = p.column; column < p.column + p.columns; column += job->panel) {
            gather_gradient(job, dy, p, column);
            convolution_kernels()->sum_runs(&(run_sums){sums + column / job->panel * panel_floats,
                                                        (uintptr_t *)room, dy, slice.runs, slice.length,
                                                        p.rows, i > part});
        }
    }
}

static void sum_pieces(void *context, int64_t begin, int64_t end, int worker) {
    const gradient_tasks *t = context;
    for (int64_t task = begin, pieces = t->cut.tasks / t->parts; task < end; task++)
        sum_piece(t, convolution_piece_at(t->job, &t->cut, task % pieces), task / pieces,
                  t->room + worker * t->room_bytes);
}

void convolution_gradient_by_windows(tn_scope *s, const convolution_job *job) {
    gradient_tasks t = {job, convolution_plan_windows(s, job),
                        .blocks = divide_up(job->pixels, BLOCK_PIXELS)};
    t.block_pixels = smaller(BLOCK_PIXELS, job->pixels);
    t.cut = (convolution_cut){t.plan.slices, t.plan.slices, divide_up(job->outputs, PIECE_COLUMNS), 0, 1};
    int64_t pieces = job->groups * t.cut.row_pieces * t.cut.panel_pieces, depth = t.plan.runs * t.plan.length;
    t.parts = smaller(divide_up(ENOUGH_TASKS, pieces), divide_up(t.blocks, 4));
    t.cut.tasks = t.parts * pieces;
    t.cut.grain = divide_up(POOL_GRAIN, job->pixels / t.parts * t.plan.slice_runs * t.plan.slice_length);
    t.sums =
        scope_scratch(s, t.parts * job->groups * job->panels * depth, (uint64_t)job->panel * FLOAT_BYTES);
    t.table_bytes = convolution_table_bytes(&t.plan, t.block_pixels);
    t.room_bytes = t.table_bytes + round_up(t.block_pixels * job->panel * FLOAT_BYTES, MEMORY_ALIGNMENT);
    t.room = convolution_room(s, &t.cut, t.room_bytes);
    if (pool_run_cancellable(s, t.cut.tasks, t.cut.grain, sum_pieces, &t))
        convolution_store_gradient(s, job, t.sums, t.parts);
}
