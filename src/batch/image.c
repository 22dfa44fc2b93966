/* From pixels to a model's input in one pass. Each row is blended down the columns, then along itself. */
#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "batch/resampling.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <tenon/tenon.h>

enum { MOST_CHANNELS = 4, LONGEST_SIDE = 1 << 24, LEVELS = 256 };

typedef struct {
    int64_t height, width, channels;
} extent;

typedef struct {
    extent from, to;
    const uint8_t *pixels;
    const footprint *rows, *columns;
    int64_t origin[MOST_CHANNELS];      /* the image's channel for each of the result's */
    float value[MOST_CHANNELS][LEVELS]; /* what each level becomes */
    uint8_t fill;
    float *blends; /* a row of the image for each worker */
    float *out;
    int64_t row_step, column_step, channel_step;
} job;

static void blend_rows(float *restrict blend, const uint8_t *restrict image, int64_t length, footprint rows) {
    memset(blend, 0, (size_t)length * sizeof *blend);
    for (int64_t k = 0; k < rows.count; k++) {
        const uint8_t *row = image + (rows.first + k) * length;
        float weight = rows.weights[k];
        for (int64_t i = 0; i < length; i++)
            blend[i] += weight * (float)row[i];
    }
}

static int64_t level_at(const float *channel, int64_t step, footprint columns) {
    float level = 0.5f;
    for (int64_t k = 0; k < columns.count; k++)
        level += columns.weights[k] * channel[(columns.first + k) * step];
    return smaller((int64_t)level, LEVELS - 1);
}

static void make_rows(void *context, int64_t begin, int64_t end, int worker) {
    const job *j = context;
    int64_t length = j->from.width * j->from.channels;
    float *blend = j->blends + worker * length;
    for (int64_t row = begin; row < end; row++) {
        int64_t image = row / j->to.height, y = row % j->to.height;
        blend_rows(blend, j->pixels + image * j->from.height * length, length, j->rows[y]);
        float *out = j->out + image * j->to.height * j->to.width * j->to.channels + y * j->row_step;
        for (int64_t x = 0; x < j->to.width; x++) {
            bool inside = j->rows[y].count && j->columns[x].count;
            for (int64_t c = 0; c < j->to.channels; c++)
                out[x * j->column_step + c * j->channel_step] =
                    j->value[c][inside ? level_at(blend + j->origin[c], j->from.channels, j->columns[x])
                                       : j->fill];
        }
    }
}

static extent extent_of(tn_scope *s, tn_tensor *pixels) {
    int rank = tn_rank(pixels);
    if (!scope_require(s, pixels, "pixels")) return (extent){0};
    if (tn_dtype_of(pixels) != TN_U8)
        tn_fail(s, TN_ERR_DTYPE, "pixels must be u8, but are %s", tn_dtype_name(tn_dtype_of(pixels)));
    if (rank < 2 || rank > 4) tn_fail(s, TN_ERR_SHAPE, "pixels must have rank 2, 3 or 4, but have %d", rank);
    if (tn_device_of(pixels) != TN_CPU) tn_fail(s, TN_ERR_UNSUPPORTED, "pixels must be in host memory");
    int first = rank == 4;
    extent image = {tn_dim(s, pixels, first), tn_dim(s, pixels, first + 1),
                    rank > 2 ? tn_dim(s, pixels, -1) : 1};
    if (!image.height || !image.width || !image.channels) tn_fail(s, TN_ERR_SHAPE, "the image is empty");
    return image;
}

static void check_options(tn_scope *s, const tn_image_options *o, extent image) {
    if (o->height < 0 || o->width < 0 || o->shorter_side < 0)
        tn_fail(s, TN_ERR_ARGUMENT, "height, width and shorter_side must not be negative");
    int64_t asked = larger(larger(o->height, o->width), o->shorter_side);
    if (larger(asked, larger(image.height, image.width)) > LONGEST_SIDE || image.channels > LONGEST_SIDE)
        tn_fail(s, TN_ERR_LIMIT, "a side may have up to %d pixels", LONGEST_SIDE);
    if ((unsigned)o->fit > TN_IMAGE_LETTERBOX) tn_fail(s, TN_ERR_ARGUMENT, "there is no fit %d", (int)o->fit);
    if (o->shorter_side && o->fit != TN_IMAGE_CROP)
        tn_fail(s, TN_ERR_ARGUMENT, "shorter_side is only for a crop");
    if (o->dtype != TN_U8 && o->dtype != TN_F16 && o->dtype != TN_BF16 && o->dtype != TN_F32 &&
        o->dtype != TN_F64)
        tn_fail(s, TN_ERR_DTYPE, "the result must be u8 or of a float dtype");
    if (o->channels.count) scope_require(s, o->channels.values, "channels");
}

static void plan_channels(tn_scope *s, job *j, const tn_image_options *o) {
    size_t count = o->channels.count ? o->channels.count : (size_t)j->from.channels;
    if (count > MOST_CHANNELS)
        tn_fail(s, TN_ERR_LIMIT,
                "the result would have %zu channels, and the most is %d; are the image's last?", count,
                MOST_CHANNELS);
    j->to.channels = (int64_t)count;
    for (size_t c = 0; scope_ok(s) && c < count; c++) {
        j->origin[c] = o->channels.count ? o->channels.values[c] : (int64_t)c;
        if (j->origin[c] < 0 || j->origin[c] >= j->from.channels)
            tn_fail(s, TN_ERR_INDEX, "there is no channel %" PRId64 " among %" PRId64, j->origin[c],
                    j->from.channels);
        if (!isfinite(o->mean[c]) || !isfinite(o->deviation[c]) || o->deviation[c] < 0)
            tn_fail(s, TN_ERR_ARGUMENT, "each mean and deviation must be finite, and no deviation negative");
        if (o->dtype == TN_U8 && (o->mean[c] != 0 || o->deviation[c] != 0))
            tn_fail(s, TN_ERR_ARGUMENT, "a u8 result takes no mean or deviation");
        double deviation = o->deviation[c] > 0 ? o->deviation[c] : 1;
        for (int level = 0; level < LEVELS; level++)
            j->value[c][level] =
                (float)(o->dtype == TN_U8 ? level : (level / 255.0 - o->mean[c]) / deviation);
    }
}

/* The size of the whole image once scaled. A crop rounds its free side down, and a letterbox to nearest. */
static extent scaled_extent(extent from, extent to, const tn_image_options *o) {
    if (o->fit == TN_IMAGE_STRETCH) return to;
    if (o->shorter_side) to.height = to.width = o->shorter_side;
    bool crop = o->fit == TN_IMAGE_CROP, wider = from.width * to.height > from.height * to.width;
    if (wider == crop)
        to.width = larger((from.width * to.height + (crop ? 0 : from.height / 2)) / from.height, 1);
    else
        to.height = larger((from.height * to.width + (crop ? 0 : from.width / 2)) / from.width, 1);
    return to;
}

static tn_tensor *run(tn_scope *s, job *j, tn_tensor *pixels, const tn_image_options *o) {
    bool batched = tn_rank(pixels) == 4, last = o->channels_last;
    int64_t images = batched ? tn_dim(s, pixels, 0) : 1, length = j->from.width * j->from.channels;
    extent to = j->to, scaled = scaled_extent(j->from, to, o);
    tn_tensor *out = tn_empty(s, TN_F32,
                              last ? TN_SHAPE(images, to.height, to.width, to.channels)
                                   : TN_SHAPE(images, to.channels, to.height, to.width));
    j->out = tn_data_mut(s, out, TN_F32);
    j->row_step = last ? to.width * to.channels : to.width;
    j->column_step = last ? to.channels : 1;
    j->channel_step = last ? 1 : to.height * to.width;
    j->pixels = tn_data(s, tn_contiguous(s, pixels), TN_U8);
    j->rows = resampling_footprints(s, j->from.height, scaled.height, to.height);
    j->columns = resampling_footprints(s, j->from.width, scaled.width, to.width);
    j->blends = scope_scratch(s, (size_t)length, (size_t)tn_scope_threads(s) * sizeof *j->blends);
    if (!scope_ok(s)) return NULL;
    int64_t row_cost = length * divide_up(j->from.height, scaled.height) + to.width * to.channels;
    pool_run(s, images * to.height, POOL_GRAIN / row_cost, make_rows, j);
    return batched ? out : tn_select(s, out, 0, 0);
}

tn_tensor *tn_prepare_image(tn_scope *s, tn_tensor *pixels, const tn_image_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "prepare_image")) return NULL;
    tn_image_options o = {0};
    scope_read_options(s, &o, offsetof(tn_image_options, reserved), options);
    if (!o.dtype) o.dtype = TN_F32;
    job j = {.from = extent_of(s, pixels), .fill = o.fill};
    j.to = (extent){o.height ? o.height : j.from.height, o.width ? o.width : j.from.width, 0};
    check_options(s, &o, j.from);
    plan_channels(s, &j, &o);
    if (!scope_ok(s)) return scope_leave(&call, NULL);
    s->device = TN_CPU;
    return scope_leave(&call,
                       tn_to_device(s, tn_astype(s, run(s, &j, pixels, &o), o.dtype), call.outer_device));
}
