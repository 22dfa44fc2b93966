/* Resize, and Upsample before it. */
#include "onnx/operators/family.h"

#include <math.h>
#include <string.h>

/* What the node asks for, along every axis of its input. */
typedef struct {
    int rank;
    int64_t sizes[TN_MAX_RANK];
    double scales[TN_MAX_RANK], region[2 * TN_MAX_RANK];
} target;

static void read_reals(onnx_call *c, const char *name, tn_tensor *given, size_t count, double *values) {
    onnx_require(c, (size_t)tn_count(given) == count, TN_ERR_SHAPE, "%s has %lld values, and needs %zu", name,
                 (long long)tn_count(given), count);
    tn_read(c->s, tn_astype(c->s, given, TN_F64), TN_F64, values, count * sizeof *values);
}

static void set_size(onnx_call *c, target *t, int64_t axis, double size, double scale) {
    if (!onnx_require(c, size >= 0 && size <= INT32_MAX, TN_ERR_SHAPE, "a size must be from 0 to 2^31 - 1"))
        return;
    t->sizes[axis] = (int64_t)size;
    t->scales[axis] = scale;
}

static void target_sizes(onnx_call *c, tn_ints axes, tn_tensor *given, target *t) {
    double sizes[TN_MAX_RANK] = {0};
    read_reals(c, "sizes", given, axes.count, sizes);
    bool inside = onnx_is(c, "keep_aspect_ratio_policy", "not_larger");
    bool outside = onnx_is(c, "keep_aspect_ratio_policy", "not_smaller");
    double common = inside ? INFINITY : 0;
    for (size_t i = 0; i < axes.count; i++)
        common = (inside ? fmin : fmax)(common, sizes[i] / (double)t->sizes[axes.values[i]]);
    for (size_t i = 0; i < axes.count; i++) {
        double extent = (double)t->sizes[axes.values[i]];
        if (inside || outside)
            set_size(c, t, axes.values[i], round(extent * common), common);
        else
            set_size(c, t, axes.values[i], sizes[i], sizes[i] && extent ? sizes[i] / extent : 1);
    }
}

/* The product is of f32, as the scales are: 10 elements times 0.7 are 7. */
static void target_scales(onnx_call *c, tn_ints axes, tn_tensor *given, target *t) {
    double scales[TN_MAX_RANK] = {0};
    read_reals(c, "scales", given, axes.count, scales);
    for (size_t i = 0; i < axes.count; i++)
        set_size(c, t, axes.values[i], floorf((float)((double)t->sizes[axes.values[i]] * scales[i])),
                 scales[i]);
}

static bool read_target(onnx_call *c, target *t) {
    tn_tensor *x = c->inputs[0], *scales = onnx_input(c, c->opset < 11 ? 1 : 2), *sizes = onnx_input(c, 3);
    const onnx_attribute *stated = onnx_attribute_of(c, "scales", ONNX_FLOATS);
    if (stated)
        scales = tn_from_data(c->s, TN_F32, TN_SHAPE((int64_t)stated->count), stated->floats,
                              stated->count * sizeof(float));
    *t = (target){.rank = tn_rank(x)};
    for (int i = 0; i < t->rank; i++) {
        t->sizes[i] = tn_dim(c->s, x, i);
        t->scales[i] = t->region[t->rank + i] = 1;
    }
    tn_ints axes = onnx_axes(c, onnx_ints(c, "axes"), (size_t)t->rank);
    if (!onnx_require(c, !tn_count(scales) != !tn_count(sizes), TN_ERR_FORMAT,
                      "it needs either scales or sizes"))
        return false;
    if (tn_count(sizes))
        target_sizes(c, axes, sizes, t);
    else
        target_scales(c, axes, scales, t);
    if (onnx_is(c, "coordinate_transformation_mode", "tf_crop_and_resize")) {
        double region[2 * TN_MAX_RANK] = {0};
        read_reals(c, "roi", onnx_input(c, 1), 2 * axes.count, region);
        for (size_t i = 0; i < axes.count; i++) {
            t->region[axes.values[i]] = region[i];
            t->region[t->rank + axes.values[i]] = region[axes.count + i];
        }
    }
    return scope_ok(c->s);
}

/* The index among `names` of a string attribute's value. */
static int choice(onnx_call *c, const char *attribute, const char *const *names, int count, int otherwise) {
    for (int i = 0; i < count; i++)
        if (names[i] && onnx_is(c, attribute, names[i])) return i;
    return otherwise;
}

static tn_resize_options read_options(onnx_call *c) {
    static const char *const modes[] = {[TN_RESIZE_LINEAR] = "linear", [TN_RESIZE_CUBIC] = "cubic"};
    static const char *const roundings[] = {
        [TN_NEAREST_FLOOR] = "floor", [TN_NEAREST_CEIL] = "ceil", [TN_NEAREST_HALF_UP] = "round_prefer_ceil"};
    static const char *const coordinates[] = {[TN_COORDINATES_ASYMMETRIC] = "asymmetric",
                                              [TN_COORDINATES_ALIGN_CORNERS] = "align_corners",
                                              [TN_COORDINATES_HALF_PIXEL_SYMMETRIC] = "half_pixel_symmetric",
                                              [TN_COORDINATES_PYTORCH_HALF_PIXEL] = "pytorch_half_pixel",
                                              [TN_COORDINATES_CROP] = "tf_crop_and_resize"};
    bool old = c->opset < 11;
    tn_resize_options options = {
        .size = sizeof options,
        .fill = onnx_float(c, "extrapolation_value", 0),
        .cubic_coefficient = onnx_float(c, "cubic_coeff_a", -0.75),
        .mode = choice(c, "mode", modes, COUNT_OF(modes), TN_RESIZE_NEAREST),
        .coordinates = choice(c, "coordinate_transformation_mode", coordinates, COUNT_OF(coordinates),
                              old ? TN_COORDINATES_ASYMMETRIC : TN_COORDINATES_HALF_PIXEL),
        .rounding = choice(c, "nearest_mode", roundings, COUNT_OF(roundings),
                           old ? TN_NEAREST_FLOOR : TN_NEAREST_HALF_DOWN),
        .border = onnx_int(c, "exclude_outside", 0) ? TN_BORDER_EXCLUDE : TN_BORDER_REPEAT};
    options.antialias = onnx_int(c, "antialias", 0) && options.mode != TN_RESIZE_NEAREST;
    /* That mode is half a pixel further on than half_pixel, so its floor is the other's rounding. */
    if (onnx_is(c, "coordinate_transformation_mode", "tf_half_pixel_for_nn"))
        options.rounding = TN_NEAREST_HALF_UP;
    return options;
}

static bool has_string(const onnx_call *c, const char *name, const char *value) {
    const onnx_attribute *found = onnx_attribute_find(c, name);
    return found && found->kind == ONNX_STRING && !strcmp(found->string, value);
}

static const char *refuse_resize(onnx_call *c) {
    const onnx_attribute *a = onnx_attribute_find(c, "cubic_coeff_a");
    if (has_string(c, "mode", "cubic") && a && a->kind == ONNX_FLOAT && !(a->real >= -3 && a->real < 0))
        return "a cubic_coeff_a that is not from -3 to below 0";
    bool floors = has_string(c, "nearest_mode", "floor") && !has_string(c, "mode", "linear") &&
                  !has_string(c, "mode", "cubic");
    return has_string(c, "coordinate_transformation_mode", "tf_half_pixel_for_nn") && !floors
               ? "tf_half_pixel_for_nn without the nearest_mode 'floor'"
               : NULL;
}

static target with_channels_last(const target *t) {
    target moved = *t;
    for (int i = 1; i < 4; i++) {
        int from = i % 3 + 1;
        moved.sizes[i] = t->sizes[from];
        moved.scales[i] = t->scales[from];
        moved.region[i] = t->region[from];
        moved.region[4 + i] = t->region[4 + from];
    }
    return moved;
}

/* Before opset 11, ONNX Runtime takes the nearest element upward along an axis that shrinks. */
static tn_tensor *shrink_first(tn_scope *s, tn_tensor *x, target *t, tn_resize_options options) {
    target shrunk = *t;
    for (int i = 0; i < t->rank; i++) {
        if (t->scales[i] < 1) {
            t->scales[i] = 1;
        } else {
            shrunk.scales[i] = 1;
            shrunk.sizes[i] = tn_dim(s, x, i);
        }
    }
    options.scales = shrunk.scales;
    options.rounding = TN_NEAREST_CEIL;
    return tn_resize(s, x, (tn_ints){shrunk.sizes, (size_t)t->rank}, &options);
}

static tn_tensor *resize(onnx_call *c) {
    tn_scope *s = c->s;
    tn_tensor *x = c->inputs[0];
    target t;
    if (!read_target(c, &t)) return NULL;
    bool last = onnx_lies_channels_last(x);
    if (last) {
        t = with_channels_last(&t);
        x = onnx_channels_last(s, x);
    }
    tn_resize_options options = read_options(c);
    if (c->opset < 11 && options.mode == TN_RESIZE_NEAREST) x = shrink_first(s, x, &t, options);
    options.scales = t.scales;
    if (options.coordinates == TN_COORDINATES_CROP) options.region = t.region;
    bool rounds = options.mode != TN_RESIZE_NEAREST && !onnx_is_float(x);
    tn_tensor *y =
        tn_resize(s, rounds ? tn_astype(s, x, TN_F64) : x, (tn_ints){t.sizes, (size_t)t.rank}, &options);
    if (rounds) y = tn_astype(s, tn_round(s, y), tn_dtype_of(x));
    return last ? onnx_channels_first(s, y) : y;
}

const onnx_operator onnx_resizing[] = {
    {"Upsample", 7, 1, 2, resize, .attributes = "mode=nearest|linear scales"},
    {"Resize", 10, 2, 2, resize, .attributes = "mode=nearest|linear"},
    {"Resize", 11, 1, 4, resize,
     "antialias axes cubic_coeff_a exclude_outside extrapolation_value mode=nearest|linear|cubic "
     "coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|"
     "asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize "
     "keep_aspect_ratio_policy=stretch|not_larger|not_smaller "
     "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil",
     .refuse = refuse_resize},
    {0}};
