/* Blending pixels, and looking up what each level becomes. */
#include "cpu/kernels/image.h"

#include "base/arithmetic.h"
#include "base/scope.h"
#include "cpu/kernels/vector.h"

static ALWAYS_INLINE footprint short_part(footprint whole, int64_t start) {
    return (footprint){whole.first + start, smaller(whole.count - start, SHORT_FOOTPRINT),
                       whole.weights + start};
}

static void blend_rows(float *restrict blend, const uint8_t *restrict image, int64_t length, footprint rows) {
    memset(blend, 0, (size_t)length * sizeof *blend);
    for (int64_t k = 0; k < rows.count; k++) {
        const uint8_t *row = image + (rows.first + k) * length;
        float weight = rows.weights[k];
        for (int64_t i = 0; i < length; i++)
            blend[i] += weight * (float)row[i];
    }
}

static void blend_many_rows(const tn_scope *s, resize_room room, const uint8_t *image, int64_t length,
                            footprint rows) {
    memset(room.totals, 0, (size_t)length * sizeof *room.totals);
    for (int64_t start = 0; start < rows.count && !scope_should_stop(s); start += SHORT_FOOTPRINT) {
        blend_rows(room.blend, image, length, short_part(rows, start));
        VECTORISE for (int64_t i = 0; i < length; i++) room.totals[i] += (double)room.blend[i];
    }
    VECTORISE for (int64_t i = 0; i < length; i++) room.blend[i] = (float)room.totals[i];
}

static ALWAYS_INLINE float blend_columns(float level, const float *channel, int64_t step, footprint columns) {
    for (int64_t k = 0; k < columns.count; k++)
        level += columns.weights[k] * channel[(columns.first + k) * step];
    return level;
}

static double blend_many_columns(const float *channel, int64_t step, footprint columns) {
    double level = 0;
    for (int64_t start = 0; start < columns.count; start += SHORT_FOOTPRINT)
        level += (double)blend_columns(0, channel, step, short_part(columns, start));
    return level;
}

static ALWAYS_INLINE int64_t level_at(const float *channel, int64_t step, footprint columns) {
    return smaller(columns.count <= SHORT_FOOTPRINT
                       ? (int64_t)blend_columns(0.5f, channel, step, columns)
                       : (int64_t)(blend_many_columns(channel, step, columns) + 0.5),
                   IMAGE_LEVELS - 1);
}

/* For a result whose elements have `size` bytes. Without a blend, the row is all fill. */
static ALWAYS_INLINE void make_channel(const resize_job *job, char *out, const float *blend, int64_t channel,
                                       int64_t size) {
    const char *values = job->plan->values->data + channel * IMAGE_LEVELS * size;
    const footprint *columns = job->columns, *end = columns + job->out->shape[2];
    int64_t step = job->pixels->shape[3], out_step = job->out->strides[2] * size, fill = job->plan->fill;
    const float *from = blend ? blend + job->plan->origin[channel] : NULL;
    for (int64_t at = 0; columns < end; columns++, at += out_step) {
        int64_t level = from && columns->count ? level_at(from, step, *columns) : fill;
        memcpy(out + at, values + level * size, (size_t)size);
    }
}

static void make_row(const resize_job *job, int64_t image, int64_t y, resize_room room) {
    const tn_tensor *out = job->out, *pixels = job->pixels;
    int64_t length = pixels->shape[2] * pixels->shape[3], size = dtype_size(out->dtype);
    const uint8_t *from = (const uint8_t *)pixels->data + image * pixels->shape[1] * length;
    footprint rows = job->rows[y];
    if (rows.count > SHORT_FOOTPRINT)
        blend_many_rows(job->s, room, from, length, rows);
    else
        blend_rows(room.blend, from, length, rows);
    const float *blend = rows.count ? room.blend : NULL;
    for (int64_t c = 0; c < out->shape[3]; c++) {
        char *to = out->data + (image * out->strides[0] + y * out->strides[1] + c * out->strides[3]) * size;
        switch (size) {
        case 1: make_channel(job, to, blend, c, 1); break;
        case 2: make_channel(job, to, blend, c, 2); break;
        case 4: make_channel(job, to, blend, c, 4); break;
        default: make_channel(job, to, blend, c, 8); break;
        }
    }
}

const struct image_kernels KERNEL_TABLE(image_kernels) = {make_row};
