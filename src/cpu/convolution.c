/* Choosing the way to run a convolution, and sharing its work out. */
#include "cpu/convolution.h"

#include "cpu/cpu.h"

#include <string.h>

enum { TASK_WORK = 1 << 18 }; /* multiplications that are worth another thread */

image_batch image_batch_of(const tn_tensor *t) {
    int64_t size = dtype_size(t->dtype), *n = t->shape, *step = t->strides;
    return (image_batch){t->data,        n[0],           n[1],
                         n[2],           n[3],           step[0] * size,
                         step[1] * size, step[2] * size, n[3] > 1 ? step[3] * size : size};
}

convolution_cut convolution_cut_up(const convolution_job *job, int64_t rows, int64_t most_rows,
                                   int64_t most_panels, int64_t row_work, int64_t panel_rows) {
    convolution_cut cut = {rows, divide_up(rows, most_rows), divide_up(job->panels, most_panels), 0, 0};
    double work = (double)rows * (double)(job->panels * job->panel) * (double)(row_work + 8);
    for (int64_t threads = tn_scope_threads(job->s);;) {
        double each = work / (double)(cut.row_pieces * cut.panel_pieces);
        cut.tasks = job->groups * cut.row_pieces * cut.panel_pieces;
        cut.grain = each < TASK_WORK ? (int64_t)(TASK_WORK / each) + 1 : 1;
        if (cut.tasks % threads == 0 || cut.tasks >= 8 * threads || each < 2 * TASK_WORK) return cut;
        int64_t height = rows / cut.row_pieces, width = job->panels / cut.panel_pieces;
        if (width > 1 && (height == 1 || width * panel_rows > height))
            cut.panel_pieces++;
        else if (height > 1)
            cut.row_pieces++;
        else
            return cut;
    }
}

/* Where part number `index` of `parts` begins. */
static int64_t part_start(int64_t total, int64_t parts, int64_t index) {
    return total / parts * index + smaller(index, total % parts);
}

convolution_piece convolution_piece_at(const convolution_job *job, const convolution_cut *cut, int64_t task) {
    int64_t across = task % cut->panel_pieces, rest = task / cut->panel_pieces, down = rest / job->groups;
    int64_t row = part_start(cut->rows, cut->row_pieces, down);
    int64_t column = part_start(job->panels, cut->panel_pieces, across) * job->panel;
    int64_t end = smaller(part_start(job->panels, cut->panel_pieces, across + 1) * job->panel, job->outputs);
    return (convolution_piece){rest % job->groups, row,
                               part_start(cut->rows, cut->row_pieces, down + 1) - row, column, end - column};
}

char *convolution_room(tn_scope *s, const convolution_cut *cut, int64_t bytes) {
    return scope_scratch(s, cut->tasks <= cut->grain ? 1 : (uint64_t)tn_scope_threads(s), bytes);
}

const float *convolution_zeros(tn_scope *s, int64_t count) {
    float *zeros = scope_scratch(s, count, sizeof *zeros);
    return zeros ? memset(zeros, 0, (size_t)count * sizeof *zeros) : NULL;
}

void convolution_gather(const convolution_job *job, float *to, block from, int64_t count, int64_t channels) {
    block panels = {(char *)to, job->panel * FLOAT_BYTES, FLOAT_BYTES};
    if (channels < job->panel) memset(to, 0, (size_t)(count * panels.row_stride));
    if (channels == job->panel && from.column_stride == FLOAT_BYTES)
        convolution_kernels()->gather_panels(to, from.data, from.row_stride, count);
    else
        copy_kernels()->copy[FLOAT_BYTES](panels, from, count, channels);
}

bool convolution_has_little_padding(const convolution_job *job) {
    const image_batch *x = &job->x, *y = &job->y;
    double height = (double)convolution_span(job->c->down, job->filters.height, y->height);
    double width = (double)convolution_span(job->c->across, job->filters.width, y->width);
    return height * width <= 16 * (double)(x->height * x->width + y->height * y->width) + 4096;
}

static convolution_job job_for(const tn_scope *s, const convolution *c) {
    convolution_job job = {s,
                           c,
                           image_batch_of(c->x),
                           image_batch_of(c->y),
                           image_batch_of(c->weight),
                           .panel = encoding_panel()};
    job.lanes = job.panel / tile_kernels()->vectors;
    job.pixels = c->y->count / job.y.channels;
    job.by_channel = convolution_is_depthwise(c) && convolution_has_little_padding(&job);
    job.groups = job.by_channel ? 1 : c->groups;
    job.outputs = job.y.channels / job.groups;
    job.panels = divide_up(job.outputs, job.panel);
    return job;
}

static void convolve(tn_scope *s, const convolution *c, const program *epilogue) {
    convolution_job job = job_for(s, c);
    convolution_plan_epilogue(&job, epilogue);
    convolution_find_weights(s, &job);
    if (!scope_ok(s)) return;
    if (job.by_channel && convolution_suits_planes(&job))
        convolution_by_planes(s, &job);
    else if (job.by_channel)
        convolution_by_channel(s, &job);
    else if (convolution_suits_winograd(&job))
        convolution_by_winograd(s, &job);
    else
        convolution_by_windows(s, &job);
}

static void weight_gradient(tn_scope *s, const convolution *c) {
    convolution_job job = job_for(s, c);
    (job.by_channel ? convolution_gradient_by_channel : convolution_gradient_by_windows)(s, &job);
}

const struct convolution_entries cpu_convolution = {convolve, weight_gradient};
