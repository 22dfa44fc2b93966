/* From pixels to a model's input in one pass. */
#include "backend/images.h"
#include "ops/call.h"

#include <math.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/image.h>
#include <tenon/view.h>

enum { LONGEST_SIDE = 1 << 24 };

typedef struct {
    int64_t height, width, channels;
} extent;

static extent extent_of(tn_scope *s, tn_tensor *pixels) {
    int rank = tn_rank(pixels);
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

/* Returns how many the result has. */
static int64_t plan_channels(tn_scope *s, image_plan *plan, extent from, const tn_image_options *o) {
    size_t count = o->channels.count ? o->channels.count : (size_t)from.channels;
    if (count > IMAGE_MOST_CHANNELS)
        tn_fail(s, TN_ERR_LIMIT,
                "the result would have %zu channels, and the most is %d; are the image's last?", count,
                IMAGE_MOST_CHANNELS);
    for (size_t c = 0; scope_ok(s) && c < count; c++) {
        plan->origin[c] = o->channels.count ? o->channels.values[c] : (int64_t)c;
        if (plan->origin[c] < 0 || plan->origin[c] >= from.channels)
            tn_fail(s, TN_ERR_INDEX, "there is no channel %" PRId64 " among %" PRId64, plan->origin[c],
                    from.channels);
        if (!isfinite(o->mean[c]) || !isfinite(o->deviation[c]) || o->deviation[c] < 0)
            tn_fail(s, TN_ERR_ARGUMENT, "each mean and deviation must be finite, and no deviation negative");
        if (o->dtype == TN_U8 && (o->mean[c] != 0 || o->deviation[c] != 0))
            tn_fail(s, TN_ERR_ARGUMENT, "a u8 result takes no mean or deviation");
    }
    return (int64_t)count;
}

/* What each level of each channel becomes, rounded once. */
static tn_tensor *level_values(tn_scope *s, int64_t channels, const tn_image_options *o) {
    tn_tensor *exact = op_allocate(s, TN_F64, TN_SHAPE(channels, IMAGE_LEVELS));
    for (int64_t c = 0; exact && c < channels; c++) {
        double *values = (double *)exact->data + c * IMAGE_LEVELS,
               deviation = o->deviation[c] > 0 ? o->deviation[c] : 1;
        for (int level = 0; level < IMAGE_LEVELS; level++)
            values[level] = o->dtype == TN_U8 ? level : (level / 255.0 - o->mean[c]) / deviation;
    }
    return tn_astype(s, exact, o->dtype);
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

/* A batch, whether or not `pixels` is one. */
static tn_tensor *prepared(tn_scope *s, tn_tensor *pixels, const tn_image_options *o) {
    extent from = extent_of(s, pixels);
    check_options(s, o, from);
    image_plan plan = {.fill = o->fill};
    extent to = {o->height ? o->height : from.height, o->width ? o->width : from.width,
                 plan_channels(s, &plan, from, o)};
    if (!scope_ok(s)) return NULL;
    extent scaled = scaled_extent(from, to, o);
    plan.height = scaled.height;
    plan.width = scaled.width;
    plan.values = level_values(s, to.channels, o);

    int64_t images = pixels->rank == 4 ? pixels->shape[0] : 1;
    pixels =
        tn_reshape(s, tn_contiguous(s, pixels), TN_SHAPE(images, from.height, from.width, from.channels));
    tn_tensor *out = op_allocate(s, o->dtype,
                                 o->channels_last ? TN_SHAPE(images, to.height, to.width, to.channels)
                                                  : TN_SHAPE(images, to.channels, to.height, to.width));
    tn_tensor *by_pixel = o->channels_last ? out : tn_permute_dims(s, out, TN_AXES(0, 2, 3, 1));
    const struct image_entries *device = backend_images(s);
    if (device && images) device->resize(s, by_pixel, pixels, &plan);
    return out;
}

tn_tensor *tn_prepare_image(tn_scope *s, tn_tensor *pixels, const tn_image_options *options) {
    op_call call;
    if (!op_begin(&call, s, "prepare_image", OPERANDS(pixels))) return NULL;
    tn_image_options o = {0};
    scope_read_options(s, &o, offsetof(tn_image_options, reserved), options);
    if (!o.dtype) o.dtype = TN_F32;
    tn_tensor *out = prepared(s, pixels, &o);
    if (pixels->rank < 4) out = tn_select(s, out, 0, 0);
    return op_end(&call, tn_to_device(s, out, call.scope.outer_device));
}
