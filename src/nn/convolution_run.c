/* Running a convolution's three products, by the back end's kernels or by the composite. */
#include "nn/convolution.h"
#include "ops/fusion.h"

#include <tenon/encoding.h>
#include <tenon/view.h>

static bool has_terms(const convolution *c) {
    return c->x->count && c->weight->count && c->y->count;
}

static void write_zeros(tn_scope *s, tn_tensor *t) {
    fusion_copy(s, t, tn_int(s, 0));
}

static bool has_kernels(tn_scope *s, const convolution *c, tn_dtype dtype) {
    const backend *device = backend_of(s);
    return device && device->convolution && dtype == TN_F32 && has_terms(c);
}

/* With few outputs for each channel, it is quicker to repeat the channels and be depthwise. */
enum { MOST_REPEATS = 4 };

/* Makes `x` as the back end takes it. */
static void conform(tn_scope *s, convolution *c) {
    int64_t channels = c->x->shape[3], repeats = c->y->shape[3] / channels;
    bool by_channel = c->groups == channels && channels > 1;
    if (by_channel && repeats > 1 && repeats <= MOST_REPEATS) {
        const int64_t *n = c->x->shape;
        tn_tensor *repeated = tn_broadcast_to(s, tn_expand_dims(s, c->x, TN_AXES(4)),
                                              TN_SHAPE(n[0], n[1], n[2], n[3], repeats));
        c->x = tn_reshape(s, op_contiguous(s, repeated, TN_F32), TN_SHAPE(n[0], n[1], n[2], -1));
        c->groups *= repeats;
    } else if (convolution_is_depthwise(c) || channels == 1 || c->x->strides[3] == 1) {
        c->x = tn_astype(s, c->x, TN_F32);
    } else {
        c->x = op_contiguous(s, c->x, TN_F32);
    }
}

void convolution_by_kernels(tn_scope *s, convolution c, const program *epilogue) {
    conform(s, &c);
    if (scope_ok(s)) backend_of(s)->convolution->convolve(s, &c, epilogue);
}

void convolution_write_y(tn_scope *s, convolution c) {
    if (!scope_ok(s)) return;
    if (has_kernels(s, &c, c.y->dtype))
        convolution_by_kernels(s, c, NULL);
    else if (has_terms(&c))
        convolution_composite_y(s, &c);
    else
        write_zeros(s, c.y);
}

void convolution_write_weight(tn_scope *s, convolution c) {
    if (!scope_ok(s)) return;
    if (has_kernels(s, &c, c.weight->dtype)) {
        conform(s, &c);
        c.y = tn_astype(s, c.y, TN_F32);
        if (scope_ok(s)) backend_of(s)->convolution->weight_gradient(s, &c);
    } else if (has_terms(&c)) {
        convolution_composite_weight(s, &c);
    } else {
        write_zeros(s, c.weight);
    }
}

/*
 * Along one axis, the elements of x that are a stride apart are all reached by the same taps. So they are a
 * convolution of y, with a stride of 1, by those taps in reverse.
 */
typedef struct {
    int64_t last_tap, taps, first_element, elements;
    convolution_axis axis;
} phase;

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

/* From one tap of a phase to its next. */
static int64_t tap_step(convolution_axis a) {
    return a.stride / common_divisor(a.stride, a.dilation);
}

static phase phase_from(convolution_axis a, int64_t first_tap, int64_t taps, int64_t length) {
    int64_t step = tap_step(a), count = divide_up(taps - first_tap, step);
    int64_t last_tap = first_tap + (count - 1) * step, reach = a.first + last_tap * a.dilation;
    int64_t first = (reach % a.stride + a.stride) % a.stride;
    convolution_axis axis = {(first - reach) / a.stride, 1, step * a.dilation / a.stride};
    return (phase){last_tap, count, first, divide_up(larger(length - first, 0), a.stride), axis};
}

/* With a group's channels and outputs exchanged: [channels, rows, columns, outputs / groups]. */
static tn_tensor *exchanged(tn_scope *s, const convolution *c) {
    const int64_t *shape = c->weight->shape;
    tn_tensor *by_group = tn_reshape(s, c->weight, TN_SHAPE(c->groups, -1, shape[1], shape[2], shape[3]));
    return tn_reshape(s, tn_permute_dims(s, by_group, TN_AXES(0, 4, 2, 3, 1)),
                      TN_SHAPE(c->groups * shape[3], shape[1], shape[2], -1));
}

static tn_tensor *taps_of(tn_scope *s, tn_tensor *weight, int axis, convolution_axis a, phase p) {
    int64_t step = tap_step(a);
    return tn_flip(s, tn_slice(s, weight, axis, p.last_tap % step, TN_END, step), TN_AXES(axis));
}

void convolution_write_x(tn_scope *s, convolution c) {
    if (!scope_ok(s)) return;
    int64_t rows = c.weight->shape[1], columns = c.weight->shape[2];
    int64_t phases_down = smaller(rows, tap_step(c.down)),
            phases_across = smaller(columns, tap_step(c.across));
    if (!has_terms(&c) || phases_down < c.down.stride || phases_across < c.across.stride) write_zeros(s, c.x);
    if (!has_terms(&c)) return;
    convolution part = {c.y, exchanged(s, &c), c.x, .groups = c.groups, .direct = c.direct};
    tn_tensor *weight = part.weight;
    if (has_kernels(s, &part, c.x->dtype)) conform(s, &part);
    tn_mark mark = tn_scope_mark(s);
    for (int64_t i = 0; i < phases_down * phases_across && scope_poll(s); i++) {
        phase down = phase_from(c.down, i / phases_across, rows, c.x->shape[1]);
        phase across = phase_from(c.across, i % phases_across, columns, c.x->shape[2]);
        if (!down.elements || !across.elements) continue;
        part.weight = taps_of(s, taps_of(s, weight, 1, c.down, down), 2, c.across, across);
        part.y = tn_slice(s, c.x, 1, down.first_element, TN_END, c.down.stride);
        part.y = tn_slice(s, part.y, 2, across.first_element, TN_END, c.across.stride);
        part.down = down.axis;
        part.across = across.axis;
        convolution_write_y(s, part);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}
