/* The geometry of sliding windows, as views. */
#include "nn/window.h"

#include "ops/axis.h"

#include <tenon/view.h>

void window_require(tn_scope *s, const char *name, int64_t value, int64_t lowest) {
    if (value < lowest || value > INT32_MAX)
        tn_fail(s, value < lowest ? TN_ERR_ARGUMENT : TN_ERR_LIMIT,
                "%s must be from %" PRId64 " to %d, got %" PRId64, name, lowest, INT32_MAX, value);
}

window window_over(tn_scope *s, const tn_tensor *x, window settings) {
    window w = settings;
    if (!w.stride) w.stride = 1;
    if (!w.dilation) w.dilation = 1;
    window_require(s, "the window's size", w.taps, 1);
    window_require(s, "the stride", w.stride, 1);
    window_require(s, "the padding", w.padding, 0);
    window_require(s, "the extra padding", w.extra_padding, -larger(w.padding, 0));
    window_require(s, "the dilation", w.dilation, 1);
    if (!scope_ok(s)) return w;
    w.length = x->shape[w.axis];
    int64_t span = window_span(&w), overhang = w.ceil_mode ? w.stride - 1 : 0, room;
    if (__builtin_add_overflow(w.length, 2 * w.padding + w.extra_padding + overhang, &room))
        tn_fail(s, TN_ERR_LIMIT, "padding takes axis %d of %s past 63 bits", w.axis, LABEL(x));
    else if (span > room)
        tn_fail(s, TN_ERR_SHAPE,
                "the window spans %" PRId64 ", but axis %d of %s is %" PRId64 " with its padding", span,
                w.axis, LABEL(x), room - overhang);
    else
        w.places = (room - span) / w.stride + 1;
    if (w.ceil_mode && w.places > 1 && (w.places - 1) * w.stride >= w.length + w.padding) w.places--;
    return w;
}

tn_tensor *window_pad(tn_scope *s, tn_tensor *x, const window *w, double fill) {
    int64_t after = larger((w->places - 1) * w->stride + window_span(w) - w->padding - w->length, 0);
    return axis_pad(s, x, w->axis, w->padding, after, fill);
}

tn_tensor *window_unfold(tn_scope *s, const tn_tensor *padded, const window *w) {
    if (!scope_ok(s)) return NULL;
    shape_buffer shape = shape_copy(tn_shape(padded)), strides = shape_copy(tn_strides(padded));
    int64_t step = padded->strides[w->axis];
    shape.values[w->axis] = w->places;
    strides.values[w->axis] = w->places > 1 ? step * w->stride : 0;
    shape.values[shape.rank++] = w->taps;
    strides.values[strides.rank++] = w->taps > 1 ? step * w->dilation : 0;
    return tensor_view(s, padded, shape_ints(&shape), strides.values, 0);
}

/* Where a tap falls in the unpadded input at place 0. */
static int64_t tap_offset(const window *w, int64_t tap) {
    return tap * w->dilation - w->padding;
}

window_range window_reach(const window *w, int64_t tap, window_range places) {
    int64_t offset = tap_offset(w, tap);
    int64_t first = larger(places.first, divide_up(larger(-offset, 0), w->stride));
    int64_t end = smaller(places.first + places.count, divide_up(larger(w->length - offset, 0), w->stride));
    return (window_range){first, larger(end - first, 0)};
}

tn_tensor *window_tap(tn_scope *s, tn_tensor *x, const window *w, int64_t tap, window_range places) {
    int64_t start = tap_offset(w, tap) + places.first * w->stride;
    return tn_slice(s, x, w->axis, start, start + (places.count - 1) * w->stride + 1, w->stride);
}

tn_tensor *window_slice(tn_scope *s, tn_tensor *t, int axis, window_range range) {
    return tn_slice(s, t, axis, range.first, range.first + range.count, 1);
}
