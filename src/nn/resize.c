/* Resizing, one axis at a time: each new element is a weighted sum of old ones, which a table names. */
#include "nn/window.h"
#include "ops/fusion.h"

#include <math.h>
#include <tenon/elementwise.h>
#include <tenon/index.h>
#include <tenon/resize.h>
#include <tenon/view.h>

enum { FEW_TAPS = 4 }; /* up to this many are the inputs of one formula */

/* The scale is kept as a fraction, so that a position which is a whole number comes out as one. */
typedef struct {
    const tn_resize_options *options;
    int axis;
    int64_t length, size; /* before and after */
    double grown, from;   /* the scale is grown / from */
    double start, end;    /* of a crop */
} resizing;

static double position_of(const resizing *r, int64_t index) {
    double i = (double)index, last = (double)(r->length - 1), steps = (double)(r->size - 1);
    double centred = (i + 0.5) * r->from / r->grown - 0.5;
    switch (r->options->coordinates) {
    case TN_COORDINATES_ASYMMETRIC: return i * r->from / r->grown;
    case TN_COORDINATES_ALIGN_CORNERS: return r->size > 1 ? i * last / steps : 0;
    case TN_COORDINATES_HALF_PIXEL_SYMMETRIC:
        return centred + ((double)r->length - (double)r->size * r->from / r->grown) / 2;
    case TN_COORDINATES_PYTORCH_HALF_PIXEL: return r->size > 1 ? centred : 0;
    case TN_COORDINATES_CROP:
        if (r->size == 1) return (r->start + r->end) / 2 * last;
        return index == r->size - 1 ? r->end * last
                                    : r->start * last + i * (r->end - r->start) * last / steps;
    default: return centred;
    }
}

static bool is_inside(const resizing *r, double position) {
    return position >= 0 && position <= (double)(r->length - 1);
}

/* The element at a whole position, or the one at the nearer end. */
static int64_t clamped(const resizing *r, double position) {
    return is_inside(r, position) ? (int64_t)position : position > 0 ? r->length - 1 : 0;
}

static double rounded(double position, tn_resize_rounding rounding) {
    switch (rounding) {
    case TN_NEAREST_CEIL: return ceil(position);
    case TN_NEAREST_HALF_DOWN: return ceil(position - 0.5);
    case TN_NEAREST_HALF_UP: return floor(position + 0.5);
    default: return floor(position);
    }
}

/* The cubic is from Keys, "Cubic convolution interpolation for digital image processing", 1981. */
static double filter(const tn_resize_options *o, double distance) {
    double d = fabs(distance), a = o->cubic_coefficient;
    if (o->mode == TN_RESIZE_LINEAR) return d < 1 ? 1 - d : 0;
    if (d < 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

/* Indices and weights are [taps, size]. */
typedef struct {
    int64_t taps, *indices;
    double stretch, *weights;
} filter_table;

static void fill_column(const resizing *r, const filter_table *t, int64_t column) {
    double position = position_of(r, column), first = floor(position) + 1 - (double)t->taps / 2, total = 0;
    int64_t nearest = clamped(r, floor(position + 0.5));
    for (int64_t tap = 0, at = column; tap < t->taps; tap++, at += r->size) {
        double source = first + (double)tap, weight = filter(r->options, (source - position) / t->stretch);
        if (r->options->border == TN_BORDER_EXCLUDE && !is_inside(r, source)) weight = 0;
        /* A tap of no weight must not bring in a NaN from outside the filter. */
        t->indices[at] = weight == 0 ? nearest : clamped(r, source);
        total += t->weights[at] = weight;
    }
    for (int64_t tap = 0, at = column; tap < t->taps; tap++, at += r->size)
        t->weights[at] = total != 0 ? t->weights[at] / total : tap == 0;
}

/* The shape in which `rows` vectors of the new size each broadcast along the axis of `x`. */
static shape_buffer along_axis(const resizing *r, const tn_tensor *x, int64_t rows) {
    shape_buffer shape = {x->rank - r->axis + 1, {rows, r->size}};
    for (int axis = 2; axis < shape.rank; axis++)
        shape.values[axis] = 1;
    return shape;
}

static tn_tensor *weighted_sum(tn_scope *s, tn_tensor *x, tn_tensor *indices, tn_tensor *weights, int axis) {
    int64_t taps = tn_dim(s, indices, 0);
    fusion f;
    fusion_begin(&f, s);
    if (taps > FEW_TAPS) {
        term terms =
            term_binary(&f, OP_multiply, term_of(&f, tn_take(s, x, indices, axis)), term_of(&f, weights));
        tn_tensor *sums = fusion_reduce(&f, terms, REDUCE_SUM, (axis_set)1 << axis);
        return tn_astype(s, tn_squeeze(s, sums, TN_AXES(axis)), x->dtype);
    }
    term sum = {0};
    for (int64_t tap = 0; tap < taps; tap++) {
        term values = term_of(&f, tn_take(s, x, tn_select(s, indices, 0, tap), axis));
        values = term_binary(&f, OP_multiply, values, term_of(&f, tn_select(s, weights, 0, tap)));
        sum = tap ? term_binary(&f, OP_add, sum, values) : values;
    }
    return fusion_map(&f, sum);
}

static tn_tensor *filtered(tn_scope *s, const resizing *r, tn_tensor *x) {
    filter_table t = {.stretch = r->options->antialias ? fmax(r->from / r->grown, 1) : 1};
    double taps = 2 * ceil(t.stretch * (r->options->mode == TN_RESIZE_CUBIC ? 2 : 1));
    /* Only a scale that has little to do with the sizes can come near this. */
    if (taps * (double)r->size > 64 * ((double)r->length + (double)r->size)) {
        tn_fail(s, TN_ERR_LIMIT,
                "the scale %g is too small for antialiasing %" PRId64 " elements to %" PRId64,
                r->grown / r->from, r->length, r->size);
        return NULL;
    }
    t.taps = (int64_t)fmin(taps, 0x1p62);
    int64_t count = shape_check(s, TN_SHAPE(t.taps, r->size), sizeof(double));
    t.indices = scope_scratch(s, count, sizeof *t.indices);
    t.weights = scope_scratch(s, count, sizeof *t.weights);
    for (int64_t column = 0; column < r->size && scope_poll(s); column++)
        fill_column(r, &t, column);
    shape_buffer shape = along_axis(r, x, t.taps);
    tn_tensor *indices = tn_from_data(s, TN_I64, TN_SHAPE(t.taps, r->size), t.indices, (size_t)count * 8);
    tn_tensor *weights = tn_from_data(s, TN_F64, shape_ints(&shape), t.weights, (size_t)count * 8);
    return weighted_sum(s, x, indices, tn_astype(s, weights, x->dtype), r->axis);
}

static tn_tensor *nearest(tn_scope *s, const resizing *r, tn_tensor *x) {
    int64_t *indices = scope_scratch(s, r->size, sizeof *indices);
    for (int64_t i = 0; i < r->size && scope_poll(s); i++)
        indices[i] = clamped(r, rounded(position_of(r, i), r->options->rounding));
    return tn_take(s, x, tn_from_data(s, TN_I64, TN_SHAPE(r->size), indices, (size_t)r->size * 8), r->axis);
}

static tn_tensor *filled_outside(tn_scope *s, const resizing *r, tn_tensor *x) {
    bool *inside = scope_scratch(s, r->size, sizeof *inside);
    for (int64_t i = 0; i < r->size && scope_poll(s); i++)
        inside[i] = is_inside(r, position_of(r, i));
    if (!scope_ok(s)) return NULL;
    shape_buffer shape = along_axis(r, x, 1);
    tn_tensor *mask =
        tn_select(s, tn_from_data(s, TN_BOOL, shape_ints(&shape), inside, (size_t)r->size), 0, 0);
    return tn_where(s, mask, x, tn_full(s, x->dtype, TN_SCALAR, tn_float(s, r->options->fill)));
}

static bool is_cropped(const resizing *r) {
    return r->start != 0 || r->end != 1;
}

static bool moves(const resizing *r) {
    return r->size != r->length || r->grown != r->from || is_cropped(r);
}

/* Axes that shrink go first, and the last axis, which is the slowest to gather along, when x is smallest. */
static tn_tensor *resized(tn_scope *s, const resizing *axes, int count, tn_tensor *x) {
    tn_tensor *y = x;
    tn_mark mark = tn_scope_mark(s);
    for (int turn = 0; turn < 2 * count && scope_ok(s); turn++) {
        const resizing *r = &axes[turn < count ? turn : 2 * count - 1 - turn];
        if (!moves(r) || (r->size < r->length) != (turn < count)) continue;
        y = (r->options->mode == TN_RESIZE_NEAREST ? nearest : filtered)(s, r, y);
        tn_scope_tidy(s, mark, TN_KEEP(y));
    }
    for (const resizing *r = axes; r < axes + count; r++)
        if (is_cropped(r)) y = filled_outside(s, r, y);
    return y == x ? tn_copy(s, x) : y;
}

static void require_choice(tn_scope *s, const char *name, int value, int highest) {
    if (value < 0 || value > highest) tn_fail(s, TN_ERR_ARGUMENT, "%d is not a known %s", value, name);
}

static void settle_options(tn_scope *s, tn_resize_options *o) {
    require_choice(s, "mode", (int)o->mode, TN_RESIZE_CUBIC);
    require_choice(s, "kind of coordinates", (int)o->coordinates, TN_COORDINATES_CROP);
    require_choice(s, "rounding", (int)o->rounding, TN_NEAREST_HALF_UP);
    require_choice(s, "border", (int)o->border, TN_BORDER_EXCLUDE);
    if (!o->coordinates)
        o->coordinates = o->mode == TN_RESIZE_NEAREST ? TN_COORDINATES_ASYMMETRIC : TN_COORDINATES_HALF_PIXEL;
    if (!o->border) o->border = o->antialias ? TN_BORDER_EXCLUDE : TN_BORDER_REPEAT;
    if (o->cubic_coefficient == 0) o->cubic_coefficient = o->antialias ? -0.5 : -0.75;
    if (!(o->cubic_coefficient >= -3 && o->cubic_coefficient < 0))
        tn_fail(s, TN_ERR_ARGUMENT, "the cubic coefficient is %g, but must be from -3 to below 0",
                o->cubic_coefficient);
    if (o->antialias && o->mode == TN_RESIZE_NEAREST)
        tn_fail(s, TN_ERR_ARGUMENT, "antialiasing needs the linear or the cubic mode");
    if ((o->coordinates == TN_COORDINATES_CROP) != (o->region != NULL))
        tn_fail(s, TN_ERR_ARGUMENT, "a region and the coordinates of a crop need each other");
}

static resizing resizing_of(tn_scope *s, const tn_tensor *x, tn_ints sizes, size_t i,
                            const tn_resize_options *o) {
    int axis = x->rank - (int)(sizes.count - i);
    resizing r = {o, axis, x->shape[axis], sizes.values[i], (double)sizes.values[i], (double)x->shape[axis],
                  0, 1};
    window_require(s, "a size", r.size, 0);
    if (r.size && !r.length) tn_fail(s, TN_ERR_SHAPE, "the empty axis %d of %s cannot grow", axis, LABEL(x));
    if (o->scales) r.grown = o->scales[i], r.from = 1;
    if (o->scales && !(r.grown > 0 && isfinite(r.grown)))
        tn_fail(s, TN_ERR_ARGUMENT, "a scale is %g, but must be finite and above 0", r.grown);
    if (o->region) r.start = o->region[i], r.end = o->region[sizes.count + i];
    if (!isfinite(r.start) || !isfinite(r.end))
        tn_fail(s, TN_ERR_ARGUMENT, "the region from %g to %g is not finite", r.start, r.end);
    return r;
}

tn_tensor *tn_resize(tn_scope *s, tn_tensor *x, tn_ints sizes, const tn_resize_options *options) {
    op_call call;
    if (!op_begin(&call, s, "resize", OPERANDS(x))) return NULL;
    tn_resize_options o = {0};
    if (scope_read_options(s, &o, offsetof(tn_resize_options, reserved), options)) settle_options(s, &o);
    if (o.mode != TN_RESIZE_NEAREST && !dtype_is_float(x->dtype))
        tn_fail(s, TN_ERR_DTYPE, "x must be of floats unless the mode is nearest, got %s", LABEL(x));
    if (!ints_check(s, sizes, "sizes") || !op_require_rank(s, x, "x", (int)sizes.count, TN_MAX_RANK - 1))
        return op_end(&call, NULL);
    resizing axes[TN_MAX_RANK];
    shape_buffer shape = shape_copy(tn_shape(x));
    for (size_t i = 0; i < sizes.count; i++) {
        axes[i] = resizing_of(s, x, sizes, i, &o);
        shape.values[axes[i].axis] = axes[i].size;
    }
    if (!scope_ok(s) || shape_check(s, shape_ints(&shape), dtype_size(x->dtype)) <= 0) {
        tn_tensor *nothing = tn_slice(s, tn_expand_dims(s, x, TN_AXES(0)), 0, 0, 0, 1);
        return op_end(&call, tn_reshape(s, tn_copy(s, nothing), shape_ints(&shape)));
    }
    tn_tensor *working = o.mode == TN_RESIZE_NEAREST ? x : tn_astype(s, x, dtype_working(x->dtype));
    return op_end(&call, tn_astype(s, resized(s, axes, (int)sizes.count, working), x->dtype));
}
