/*
 * Kernels read each window where it lies, through a table of the addresses of its runs, in which padding is
 * the address of some zeros. A run of a whole row may lie partly in the padding, so then the images are
 * copied.
 */
#include "base/memory.h"
#include "base/pool.h"
#include "cpu/convolution.h"

#include <string.h>

enum { MOST_RUNS = 32 }; /* in a slice */

/* The length of the fewest equal steps, of at most `most`, that cover `total`. */
static int64_t even_length(int64_t total, int64_t most) {
    return divide_up(total, divide_up(total, most));
}

typedef struct {
    const convolution_job *job;
    image_batch to; /* with an image for each group of each of the job's */
} padding_job;

static void pad_rows(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const convolution_job *job = ((const padding_job *)context)->job;
    const image_batch *to = &((const padding_job *)context)->to, *x = &job->x;
    int64_t first = job->c->across.first, left = larger(-first, 0);
    int64_t pixels = smaller(to->width, x->width - first) - left;
    memset(to->data + begin * to->row_step, 0, (size_t)((end - begin) * to->row_step));
    for (int64_t i = begin; i < end && pixels > 0; i++) {
        int64_t plane = i / to->height, row = i % to->height + job->c->down.first;
        if (!image_has_pixel(x, row, 0)) continue;
        const char *from = image_pixel(x, plane / job->groups, row, first + left) +
                           plane % job->groups * to->channels * x->channel_step;
        memcpy(to->data + i * to->row_step + left * to->pixel_step, from, (size_t)(pixels * to->pixel_step));
    }
}

/* Makes the plan read a copy of all that the windows cover. */
static void pad_images(tn_scope *s, const convolution_job *job, window_plan *plan) {
    image_batch *to = &plan->x;
    to->height = convolution_span(job->c->down, job->filters.height, job->y.height);
    to->width = convolution_span(job->c->across, job->filters.width, job->y.width);
    to->channels = job->filters.channels;
    to->row_step = to->width * to->pixel_step;
    plan->group_step = to->height * to->row_step;
    to->image_step = job->groups * plan->group_step;
    plan->top = plan->left = 0;
    int64_t rows = to->count * job->groups * to->height;
    to->data = scope_scratch(s, rows, to->row_step);
    pool_run_cancellable(s, rows, divide_up(4L * FLOAT_BYTES * POOL_GRAIN, to->row_step), pad_rows,
                         &(padding_job){job, *to});
}

window_plan convolution_plan_windows(tn_scope *s, const convolution_job *job) {
    const image_batch *f = &job->filters;
    convolution_axis across = job->c->across;
    window_plan plan = {job->x, f->channels * job->x.channel_step, job->c->down.first, across.first,
                        .zeros = NULL};
    bool overhangs =
        across.first < 0 || across.first + convolution_span(across, f->width, job->y.width) > job->x.width;
    plan.by_rows = f->channels < CONVOLUTION_SHORT_RUN && f->width > 1 && across.dilation == 1 &&
                   job->x.pixel_step == f->channels * FLOAT_BYTES &&
                   (!overhangs || convolution_has_little_padding(job));
    if (plan.by_rows && overhangs) pad_images(s, job, &plan);
    plan.runs = plan.by_rows ? f->height : f->height * f->width;
    plan.length = plan.by_rows ? f->width * f->channels : f->channels;
    plan.slice_length = even_length(plan.length, CONVOLUTION_SLICE);
    plan.slice_runs = even_length(plan.runs, smaller(larger(CONVOLUTION_SLICE / plan.length, 1), MOST_RUNS));
    plan.slices = divide_up(plan.runs, plan.slice_runs) * divide_up(plan.length, plan.slice_length);
    plan.zeros = convolution_zeros(s, plan.slice_length);
    return plan;
}

window_slice convolution_slice_at(const window_plan *plan, int64_t index) {
    int64_t in_run = divide_up(plan->length, plan->slice_length);
    int64_t run = index / in_run * plan->slice_runs, first = index % in_run * plan->slice_length;
    return (window_slice){run, smaller(plan->slice_runs, plan->runs - run), first,
                          smaller(plan->slice_length, plan->length - first), run * plan->length + first};
}

int64_t convolution_table_bytes(const window_plan *plan, int64_t pixels) {
    return round_up(round_up(pixels, TILE_ROWS) * plan->slice_runs * (int64_t)sizeof(uintptr_t),
                    MEMORY_ALIGNMENT);
}

void convolution_fill_table(const convolution_job *job, const window_plan *plan, convolution_piece piece,
                            window_slice slice, int64_t width, uintptr_t *restrict table) {
    const convolution_axis down = job->c->down, across = job->c->across;
    const image_batch x = plan->x, y = job->y;
    const uintptr_t start = (uintptr_t)(x.data + piece.group * plan->group_step),
                    zeros = (uintptr_t)plan->zeros;
    int64_t rows[MOST_RUNS], columns[MOST_RUNS]; /* of each run's first tap, within a window */
    uintptr_t offsets[MOST_RUNS];
    for (int64_t k = 0, in_row = plan->by_rows ? 1 : job->filters.width; k < slice.runs; k++) {
        rows[k] = (slice.run + k) / in_row * down.dilation;
        columns[k] = (slice.run + k) % in_row * across.dilation;
        offsets[k] = (uintptr_t)rows[k] * (uintptr_t)x.row_step +
                     (uintptr_t)columns[k] * (uintptr_t)x.pixel_step + (uintptr_t)slice.first * FLOAT_BYTES;
    }
    int64_t last_row = (job->filters.height - 1) * down.dilation,
            last_column = (job->filters.width - 1) * across.dilation;
    int64_t image = piece.row / y.width / y.height, row = piece.row / y.width % y.height,
            column = piece.row % y.width;
    even_parts strips = even_parts_of(piece.rows, width);
    for (int64_t strip = 0; strip < strips.count; strip++, table += slice.runs * width) {
        int64_t pixels = even_part(strips, strip);
        for (int64_t i = 0; i < pixels; i++) {
            int64_t top = plan->top + row * down.stride, left = plan->left + column * across.stride;
            uintptr_t corner = start + (uintptr_t)(image * x.image_step) +
                               (uintptr_t)top * (uintptr_t)x.row_step +
                               (uintptr_t)left * (uintptr_t)x.pixel_step;
            if (image_has_pixel(&x, top, left) && image_has_pixel(&x, top + last_row, left + last_column))
                for (int64_t k = 0; k < slice.runs; k++)
                    table[k * width + i] = corner + offsets[k];
            else
                for (int64_t k = 0; k < slice.runs; k++)
                    table[k * width + i] =
                        image_has_pixel(&x, top + rows[k], left + columns[k]) ? corner + offsets[k] : zeros;
            if (++column < y.width) continue;
            column = 0;
            if (++row < y.height) continue;
            row = 0;
            image++;
        }
        for (int64_t i = pixels; i < width; i++)
            for (int64_t k = 0; k < slice.runs; k++)
                table[k * width + i] = zeros;
    }
}
