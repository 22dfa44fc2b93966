/*
 * Depthwise convolution with vectors along the rows, where each channel is a plane of its own. A band of a
 * plane is first copied with its padding, which costs much less than transposing the image and the result.
 */
#include "base/memory.h"
#include "base/pool.h"
#include "cpu/convolution.h"

#include <string.h>

enum { BAND_FLOATS = 4096, MOST_WIDTH = 4096 };

static bool is_plane(const image_batch *b) {
    return b->pixel_step == FLOAT_BYTES && b->row_step == b->width * FLOAT_BYTES;
}

bool convolution_suits_planes(const convolution_job *job) {
    const tile_epilogue *e = &job->fused;
    bool bias_at_most = e->addend_count == 0 || (e->addend_count == 1 && e->addends[0].row_stride == 0);
    return convolution_has_unit_steps(job) && is_plane(&job->x) && is_plane(&job->y) &&
           job->c->y->dtype == TN_F32 && job->y.width >= 2 * job->lanes && job->y.width <= MOST_WIDTH &&
           job->y.height >= PLANE_ROWS && bias_at_most;
}

typedef struct {
    const convolution_job *job;
    int64_t rows, bands; /* of results in a band, and in a plane */
    int64_t pitch, room_bytes;
    char *room;
} plane_tasks;

/* The padding at the sides is the same for every band, and is not written again. */
static void fill_band(const plane_tasks *t, float *band, const char *plane, int64_t top, int64_t rows) {
    const image_batch *x = &t->job->x;
    int64_t left = t->job->c->across.first, begin = larger(left, 0), end = smaller(left + t->pitch, x->width);
    if (begin >= end) return;
    size_t bytes = (size_t)(end - begin) * FLOAT_BYTES;
    for (int64_t i = 0; i < rows; i++) {
        float *to = band + i * t->pitch + (begin - left);
        if (image_has_pixel(x, top + i, 0))
            memcpy(to, plane + (top + i) * x->row_step + begin * FLOAT_BYTES, bytes);
        else
            memset(to, 0, bytes);
    }
}

static void run_bands(void *context, int64_t begin, int64_t end, int worker) {
    const plane_tasks *t = context;
    const convolution_job *job = t->job;
    const image_batch *x = &job->x, *y = &job->y;
    float *band = memset(t->room + worker * t->room_bytes, 0, (size_t)t->room_bytes);
    for (int64_t task = begin; task < end; task++) {
        int64_t row = task % t->bands * t->rows, plane = task / t->bands;
        int64_t image = plane / y->channels, channel = plane % y->channels;
        char *out = image_pixel(y, image, row, 0) + channel * y->channel_step;
        plane_product p = {.out = {out, y->row_step, FLOAT_BYTES},
                           .band = band,
                           .pitch = t->pitch,
                           .weights = convolution_weights_at(job, 0, channel) + channel % job->panel,
                           .taps_down = job->filters.height,
                           .taps_across = job->filters.width,
                           .rows = smaller(t->rows, y->height - row),
                           .columns = y->width,
                           .relu = job->fused.relu};
        if (job->fused.addend_count) p.bias = *(const float *)block_at(job->fused.addends[0], 0, channel);
        fill_band(t, band, image_pixel(x, image, 0, 0) + channel * x->channel_step, job->c->down.first + row,
                  p.rows + p.taps_down - 1);
        convolution_kernels()->plane(&p);
        if (job->epilogue)
            convolution_finish(job, (block){out, FLOAT_BYTES, y->channel_step},
                               (image * y->height + row) * y->width, p.rows * y->width, channel, 1);
    }
}

void convolution_by_planes(tn_scope *s, const convolution_job *job) {
    const image_batch *y = &job->y, *f = &job->filters;
    plane_tasks t = {job, .pitch = y->width + f->width - 1};
    t.rows = round_up(smaller(larger(BAND_FLOATS / t.pitch, f->height), y->height), PLANE_ROWS);
    t.bands = divide_up(y->height, t.rows);
    t.room_bytes = round_up((t.rows + f->height - 1) * t.pitch * FLOAT_BYTES, MEMORY_ALIGNMENT);
    convolution_cut cut = {.tasks = y->count * y->channels * t.bands,
                           .grain =
                               divide_up(32L * POOL_GRAIN, t.rows * y->width * (f->height * f->width + 8))};
    t.room = convolution_room(s, &cut, t.room_bytes);
    pool_run_cancellable(s, cut.tasks, cut.grain, run_bands, &t);
}
