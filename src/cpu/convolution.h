/*
 * How the CPU goes about a convolution. Its result is a matrix, with a row for each pixel and a column for
 * each output, and a task takes a piece of that. The order of a sum follows from shapes and strides alone, so
 * the pieces are free to suit the number of threads.
 */
#ifndef TENON_CPU_CONVOLUTION_H
#define TENON_CPU_CONVOLUTION_H

#include "backend/convolution.h"
#include "base/arithmetic.h"
#include "base/scope.h"
#include "cpu/kernels/convolution.h"
#include "cpu/matrix.h"

enum {
    FLOAT_BYTES = sizeof(float),
    CONVOLUTION_SLICE = 1024,   /* the most elements of a window that are summed at a time */
    CONVOLUTION_SHORT_RUN = 16, /* with fewer channels than this, a run takes a row of taps */
};

/* A tensor's sizes, and its strides in bytes. */
typedef struct {
    char *data;
    int64_t count, height, width, channels;
    int64_t image_step, row_step, pixel_step, channel_step;
} image_batch;

image_batch image_batch_of(const tn_tensor *t);

static inline char *image_pixel(const image_batch *b, int64_t image, int64_t row, int64_t column) {
    return b->data + image * b->image_step + row * b->row_step + column * b->pixel_step;
}

static inline bool image_has_pixel(const image_batch *b, int64_t row, int64_t column) {
    return (uint64_t)row < (uint64_t)b->height && (uint64_t)column < (uint64_t)b->width;
}

/* Whether the pixels of a channel follow each other in memory, forwards or backwards, and are enough to
 * transpose. */
static inline bool image_has_adjacent_pixels(const image_batch *b) {
    return magnitude(b->pixel_step) == FLOAT_BYTES && b->row_step == b->width * b->pixel_step &&
           b->height * b->width >= 4;
}

typedef struct {
    const tn_scope *s;
    const convolution *c;
    image_batch x, y, filters;
    int64_t pixels, panel, lanes;    /* the last two are the floats in a panel and in a vector */
    bool by_channel;                 /* it is depthwise, and is run as one group */
    int64_t groups, outputs, panels; /* the last two in each group */

    bool narrow; /* it takes the kernel of that name */
    const float
        *weights; /* [group][panel][tap][channel][output], or if it is narrow [group][output][tap][channel] */
    int64_t panel_step; /* in floats */

    const program *epilogue; /* what is left of it after the fused part, or NULL */
    tile_epilogue fused;     /* for the whole result */
    bool in_place;           /* kernels write to y, rather than to a buffer that convolution_finish takes */
    bool ragged;         /* only rows that end within a vector keep them from it, so `fused` waits for that */
    int64_t even_pixels; /* so many at a time are evenly spaced in y and in the epilogue's inputs */
} convolution_job;

/* Sets `narrow`, `weights` and `panel_step`, from a packed weight as it lies or from a copy in working
 * memory. */
void convolution_find_weights(tn_scope *s, convolution_job *job);

/* Sets the last five members. */
void convolution_plan_epilogue(convolution_job *job, const program *epilogue);

/* The tile epilogue for the part of the result from this pixel and column on. `buffer` serves unless it is in
 * place.
 */
tile_epilogue convolution_tile_epilogue(const convolution_job *job, block buffer, int64_t pixel,
                                        int64_t column);

/* Takes what kernels have left in a buffer, which may be y itself, to y. Does nothing if they work in place.
 */
void convolution_finish(const convolution_job *job, block buffer, int64_t pixel, int64_t pixels,
                        int64_t column, int64_t columns);

/* A cut of each group's rows, which may be pixels or sets of them, and of its panels. */
typedef struct {
    int64_t rows, row_pieces, panel_pieces;
    int64_t tasks, grain;
} convolution_cut;

/*
 * Cuts into pieces of at most so many rows and panels, and further to keep the threads busy. `row_work`
 * counts the multiplications for a row and a column. It prefers pieces with `panel_rows` rows for each panel.
 */
convolution_cut convolution_cut_up(const convolution_job *job, int64_t rows, int64_t most_rows,
                                   int64_t most_panels, int64_t row_work, int64_t panel_rows);

typedef struct {
    int64_t group, row, rows;
    int64_t column, columns; /* within the group */
} convolution_piece;

convolution_piece convolution_piece_at(const convolution_job *job, const convolution_cut *cut, int64_t task);

/* Working memory of `bytes`, a multiple of MEMORY_ALIGNMENT, for each thread that the cut may employ. */
char *convolution_room(tn_scope *s, const convolution_cut *cut, int64_t bytes);

/* At least `count` floats of zero in working memory. */
const float *convolution_zeros(tn_scope *s, int64_t count);

static inline const float *convolution_weights_at(const convolution_job *job, int64_t group, int64_t column) {
    return job->weights + (group * job->panels + column / job->panel) * job->panel_step;
}

static inline bool convolution_has_unit_steps(const convolution_job *job) {
    convolution_axis down = job->c->down, across = job->c->across;
    return down.stride == 1 && down.dilation == 1 && across.stride == 1 && across.dilation == 1;
}

/* The elements that so many places read along an axis, from the first to the last. */
static inline int64_t convolution_span(convolution_axis a, int64_t taps, int64_t places) {
    return (places - 1) * a.stride + (taps - 1) * a.dilation + 1;
}

/* Whether the padding, which a copy may have to hold, is in proportion to the images. */
bool convolution_has_little_padding(const convolution_job *job);

/* The columns that kernels compute in order to give so many. */
static inline int64_t convolution_whole_columns(const convolution_job *job, int64_t columns) {
    return round_up(columns, job->lanes);
}

/* A window as runs of memory, and the slices of those that are summed at a time. */
typedef struct {
    image_batch x;                 /* the job's, or a copy with its padding */
    int64_t group_step, top, left; /* in that: the bytes from group to group, and the first window's corner */
    bool by_rows;                  /* a run is a row of the window, rather than one tap */
    int64_t runs, length, slice_runs, slice_length, slices;
    const float *zeros;
} window_plan;

window_plan convolution_plan_windows(tn_scope *s, const convolution_job *job);

/* Elements [first, first + length) of each of some runs, which are those from `start` on of the window. */
typedef struct {
    int64_t run, runs, first, length, start;
} window_slice;

window_slice convolution_slice_at(const window_plan *plan, int64_t index);

int64_t convolution_table_bytes(const window_plan *plan, int64_t pixels);

/* Fills in [strip][run][width] for a piece whose rows are pixels, in even strips of at most `width`. */
void convolution_fill_table(const convolution_job *job, const window_plan *plan, convolution_piece piece,
                            window_slice slice, int64_t width, uintptr_t *table);

/* Sums and finishes a piece whose rows are pixels. `room` is for a table. Returns false if it is cancelled.
 */
bool convolution_sum_windows(const convolution_job *job, const window_plan *plan, convolution_piece piece,
                             const tile_epilogue *fused, char *room);

void convolution_by_windows(tn_scope *s, const convolution_job *job);

bool convolution_suits_winograd(const convolution_job *job);
void convolution_by_winograd(tn_scope *s, const convolution_job *job);

bool convolution_suits_planes(const convolution_job *job);
void convolution_by_planes(tn_scope *s, const convolution_job *job);

void convolution_by_channel(tn_scope *s, const convolution_job *job);

/* These write the weight's gradient. */
void convolution_gradient_by_windows(tn_scope *s, const convolution_job *job);
void convolution_gradient_by_channel(tn_scope *s, const convolution_job *job);

/* Adds up `parts` gradients, each laid out as `weights` would be, into the weight. */
void convolution_store_gradient(tn_scope *s, const convolution_job *job, float *sums, int64_t parts);

/* Copies some channels of each of `count` pixels to a panel's width, with zeros after them. */
void convolution_gather(const convolution_job *job, float *to, block from, int64_t count, int64_t channels);

#endif
