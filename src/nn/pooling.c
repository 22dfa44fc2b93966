/* Max and average pooling: where the windows lie, and whether the back end has a kernel for them. */
#include "nn/pooling.h"

#include "backend/layers.h"
#include "ops/axis.h"

#include <math.h>
#include <tenon/arrange.h>
#include <tenon/index.h>
#include <tenon/pooling.h>
#include <tenon/reduce.h>
#include <tenon/view.h>

enum {
    FEWEST_CHANNELS = 8, /* that fill enough of the kernel's vectors */
    KERNEL_LEAD = 8,     /* how many elements the kernel reads while the composite reads one */
};

/* An adaptive window has no padding, and as many taps as the longest place may need. */
typedef struct {
    window windows[2];
    bool is_max, is_adaptive, exclude_padding, channels_last;
} pooling;

/* The number of a window's taps that fall before `position`, if its first is at `start`. */
static int64_t taps_before(const window *w, int64_t start, int64_t position) {
    return smaller(w->taps, divide_up(larger(position - start, 0), w->dilation));
}

static pool_span sliding_span(const pooling *p, const window *w, int64_t place) {
    int64_t start = place * w->stride - w->padding, skipped = taps_before(w, start, 0);
    int64_t count = taps_before(w, start, w->length) - skipped;
    int64_t padded = taps_before(w, start, w->length + w->padding + w->extra_padding);
    return (pool_span){count ? start + skipped * w->dilation : 0, count, p->exclude_padding ? count : padded};
}

/* In two parts, since place * length could overflow. */
static pool_span adaptive_span(const window *w, int64_t place) {
    int64_t whole = w->length / w->places, rest = w->length % w->places;
    int64_t first = place * whole + place * rest / w->places;
    int64_t count = (place + 1) * whole + divide_up((place + 1) * rest, w->places) - first;
    return (pool_span){first, count, count};
}

static pool_span span_at(const pooling *p, const window *w, int64_t place) {
    return p->is_adaptive ? adaptive_span(w, place) : sliding_span(p, w, place);
}

/* What each place's sum is divided by, along the window's axis. NULL if that is always the number of taps. */
static tn_tensor *divisors_of(tn_scope *s, const pooling *p, const window *w, const tn_tensor *x) {
    if (p->is_max || !(p->is_adaptive || p->exclude_padding || w->ceil_mode)) return NULL;
    int64_t *divisors = scope_scratch(s, w->places, sizeof *divisors);
    bool differ = false;
    for (int64_t place = 0; place < w->places && scope_poll(s); place++)
        differ |= (divisors[place] = span_at(p, w, place).divisor) != w->taps;
    if (!differ) return NULL;
    shape_buffer shape = {x->rank - w->axis, {w->places, 1, 1}};
    tn_tensor *counts =
        tn_from_data(s, TN_I64, shape_ints(&shape), divisors, (size_t)w->places * sizeof *divisors);
    return tn_astype(s, counts, x->dtype);
}

/* Copies adaptive spans of unequal length one after another, each filled up to the window's taps. */
static tn_tensor *evened_out(tn_scope *s, const pooling *p, const window *w, tn_tensor *x) {
    int64_t count = w->places * w->taps, *indices = scope_scratch(s, count, sizeof *indices);
    for (int64_t place = 0; place < w->places && scope_poll(s); place++) {
        pool_span span = adaptive_span(w, place);
        for (int64_t tap = 0; tap < w->taps; tap++)
            indices[place * w->taps + tap] = tap < span.count ? span.first + tap : w->length;
    }
    x = axis_pad(s, x, w->axis, 0, 1, p->is_max ? -INFINITY : 0);
    return tn_take(s, x, tn_from_data(s, TN_I64, TN_SHAPE(count), indices, (size_t)count * sizeof *indices),
                   w->axis);
}

static tn_tensor *pool_side(tn_scope *s, const pooling *p, window w, tn_tensor *x) {
    if (!scope_ok(s)) return NULL;
    tn_tensor *divisors = divisors_of(s, p, &w, x);
    if (p->is_adaptive && w.length != w.places * w.taps) {
        x = evened_out(s, p, &w, x);
        w.length = w.places * w.taps;
    }
    return pooling_along(s, x, &w, p->is_max, divisors);
}

/* The kernel reads every element of every window, which the composite's two passes do not. */
static const struct layer_entries *kernels_for(tn_scope *s, const pooling *p, tn_tensor *x) {
    const window *down = &p->windows[0], *across = &p->windows[1];
    double both = (double)down->taps * (double)across->taps;
    double each =
        (double)across->taps * (double)x->shape[down->axis] / (double)down->places + (double)down->taps;
    bool suits = p->channels_last && x->dtype == TN_F32 && x->count &&
                 x->shape[x->rank - 1] >= FEWEST_CHANNELS && both <= KERNEL_LEAD * each;
    const backend *device = backend_of(s);
    return device && suits && !record_needed(s, &x, 1) ? device->layers : NULL;
}

static tn_tensor *pool_by_kernel(tn_scope *s, const struct layer_entries *kernels, const pooling *p,
                                 tn_tensor *x, tn_ints shape) {
    pool_operands operands = {.x = tn_contiguous(s, x), .is_max = p->is_max};
    tn_tensor *out = op_allocate(s, TN_F32, shape);
    for (int side = 0; side < 2; side++) {
        const window *w = &p->windows[side];
        pool_span *spans = scope_scratch(s, w->places, sizeof *spans);
        for (int64_t place = 0; place < w->places && scope_poll(s); place++)
            spans[place] = span_at(p, w, place);
        operands.spans[side] = spans;
        operands.steps[side] = w->dilation;
    }
    if (scope_ok(s)) kernels->pool(s, out, &operands);
    return out;
}

static tn_tensor *pool_working(tn_scope *s, const pooling *p, tn_tensor *x) {
    if (!scope_ok(s)) return NULL;
    const window *down = &p->windows[0], *across = &p->windows[1];
    shape_buffer shape = shape_copy(tn_shape(x));
    shape.values[down->axis] = down->places;
    shape.values[across->axis] = across->places;
    int64_t count = shape_check(s, shape_ints(&shape), dtype_size(x->dtype));
    if (count <= 0) return tn_reshape(s, tn_copy(s, x), shape_ints(&shape));
    const struct layer_entries *kernels = kernels_for(s, p, x);
    if (kernels) return pool_by_kernel(s, kernels, p, x, shape_ints(&shape));
    if (p->is_adaptive && !p->is_max && down->places == 1 && across->places == 1)
        return tn_mean(s, x, TN_AXES(down->axis, across->axis), TN_KEEP_AXES);
    /* In this order, the first of equal maxima is the first in row-major order. */
    return pool_side(s, p, *down, pool_side(s, p, *across, x));
}

static tn_tensor *pool(tn_scope *s, const pooling *p, tn_tensor *x) {
    return tn_astype(s, pool_working(s, p, tn_astype(s, x, dtype_working(x->dtype))), x->dtype);
}

static bool require_images(tn_scope *s, const tn_tensor *x, bool channels_last) {
    if (!dtype_is_float(x->dtype)) tn_fail(s, TN_ERR_DTYPE, "x must be of floats, got %s", LABEL(x));
    return op_require_rank(s, x, "x", 2 + channels_last, TN_MAX_RANK - 1);
}

static window sliding_window(tn_scope *s, const tn_tensor *x, int side, int64_t taps,
                             const tn_pool2d_options *o) {
    window w = window_over(s, x,
                           (window){.axis = x->rank - 2 - o->channels_last + side,
                                    .taps = taps,
                                    .stride = o->stride[side] ? o->stride[side] : taps,
                                    .padding = o->padding[side],
                                    .extra_padding = o->extra_padding[side],
                                    .dilation = o->dilation[side],
                                    .ceil_mode = o->ceil_mode});
    if (!scope_ok(s)) return w;
    int64_t widest = w.padding + larger(w.extra_padding, 0);
    if (widest >= window_span(&w))
        tn_fail(s, TN_ERR_ARGUMENT, "the padding %" PRId64 " must be less than the window's span %" PRId64,
                widest, window_span(&w));
    return w;
}

static tn_tensor *pool_sliding(tn_scope *s, const char *name, bool is_max, tn_tensor *x, int64_t rows,
                               int64_t columns, const tn_pool2d_options *options) {
    op_call call;
    if (!op_begin(&call, s, name, OPERANDS(x))) return NULL;
    tn_pool2d_options o = {0};
    if (!scope_read_options(s, &o, offsetof(tn_pool2d_options, reserved), options) ||
        !require_images(s, x, o.channels_last))
        return op_end(&call, NULL);
    pooling p = {.is_max = is_max, .exclude_padding = o.exclude_padding, .channels_last = o.channels_last};
    p.windows[0] = sliding_window(s, x, 0, rows, &o);
    p.windows[1] = sliding_window(s, x, 1, columns, &o);
    return op_end(&call, pool(s, &p, x));
}

tn_tensor *tn_max_pool2d(tn_scope *s, tn_tensor *x, int64_t rows, int64_t columns,
                         const tn_pool2d_options *options) {
    return pool_sliding(s, "max_pool2d", true, x, rows, columns, options);
}

tn_tensor *tn_avg_pool2d(tn_scope *s, tn_tensor *x, int64_t rows, int64_t columns,
                         const tn_pool2d_options *options) {
    return pool_sliding(s, "avg_pool2d", false, x, rows, columns, options);
}

static window adaptive_window(tn_scope *s, const tn_tensor *x, int axis, const char *name, int64_t places) {
    int64_t length = x->shape[axis];
    window_require(s, name, places, 1);
    if (!length) tn_fail(s, TN_ERR_SHAPE, "axis %d of %s is empty", axis, LABEL(x));
    if (!scope_ok(s)) return (window){0};
    int64_t taps = divide_up(length, places) + (length % places != 0);
    return (window){
        .axis = axis, .taps = taps, .stride = taps, .dilation = 1, .length = length, .places = places};
}

static tn_tensor *pool_adaptive(tn_scope *s, const char *name, bool is_max, tn_tensor *x, int64_t height,
                                int64_t width, const tn_layout_options *options) {
    op_call call;
    if (!op_begin(&call, s, name, OPERANDS(x))) return NULL;
    tn_layout_options o = {0};
    if (!scope_read_options(s, &o, offsetof(tn_layout_options, reserved), options) ||
        !require_images(s, x, o.channels_last))
        return op_end(&call, NULL);
    pooling p = {.is_max = is_max, .is_adaptive = true, .channels_last = o.channels_last};
    p.windows[0] = adaptive_window(s, x, x->rank - 2 - o.channels_last, "the height", height);
    p.windows[1] = adaptive_window(s, x, x->rank - 1 - o.channels_last, "the width", width);
    return op_end(&call, pool(s, &p, x));
}

tn_tensor *tn_adaptive_max_pool2d(tn_scope *s, tn_tensor *x, int64_t height, int64_t width,
                                  const tn_layout_options *options) {
    return pool_adaptive(s, "adaptive_max_pool2d", true, x, height, width, options);
}

tn_tensor *tn_adaptive_avg_pool2d(tn_scope *s, tn_tensor *x, int64_t height, int64_t width,
                                  const tn_layout_options *options) {
    return pool_adaptive(s, "adaptive_avg_pool2d", false, x, height, width, options);
}
