/* The short-time Fourier transform and its inverse. Cutting frames and adding them up are each other's
 * adjoint. */
#include "backend/fourier.h"
#include "ops/fusion.h"

#include <tenon/arrange.h>
#include <tenon/elementwise.h>
#include <tenon/fft.h>
#include <tenon/grad.h>
#include <tenon/reduce.h>
#include <tenon/view.h>

/* As many frames as fit in so many samples, which are at least one frame. */
typedef struct {
    int64_t samples, frame, hop;
} framing;

static tn_tensor *frames_of(tn_scope *s, tn_tensor *x, framing f);
static tn_tensor *overlap_add(tn_scope *s, tn_tensor *frames, framing f);

static void frames_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    grads[0] = overlap_add(s, dy, *(const framing *)node->settings);
}

static void overlap_add_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    grads[0] = frames_of(s, dy, *(const framing *)node->settings);
}

/* An unrecorded view of [..., samples] as [..., frames, frame]. */
static tn_tensor *framed_view(tn_scope *s, const tn_tensor *x, framing f) {
    if (!scope_ok(s)) return NULL;
    int last = x->rank - 1;
    shape_buffer shape = shape_copy(tn_shape(x)),
                 strides = shape_copy((tn_ints){x->strides, (size_t)x->rank});
    shape.values[last] = 1 + (f.samples - f.frame) / f.hop;
    shape.values[shape.rank++] = f.frame;
    strides.values[last + 1] = x->strides[last];
    strides.values[last] *= smaller(f.hop, f.samples);
    return tensor_view(s, x, shape_ints(&shape), strides.values, 0);
}

static tn_tensor *frames_of(tn_scope *s, tn_tensor *x, framing f) {
    op_call call;
    if (!op_begin_complex(&call, s, "stft", OPERANDS(x))) return NULL;
    grad_rule rule = {frames_backward, 0, &f, sizeof f, NULL};
    return op_end(&call, op_record(&call, framed_view(s, x, f), &rule));
}

static void add_every(tn_scope *s, tn_tensor *places, tn_tensor *frames, int64_t first, int64_t step) {
    scope_call call;
    if (!scope_poll(s) || !scope_enter(&call, s, "istft")) return;
    tn_tensor *target = tn_slice(s, places, -2, first, TN_END, step);
    fusion_add(s, target, tn_slice(s, frames, -2, first, TN_END, step));
    scope_finish(&call);
}

/* Frames that are far enough apart do not meet, so each such set is added in one go. */
static tn_tensor *overlap_add(tn_scope *s, tn_tensor *frames, framing f) {
    op_call call;
    if (!op_begin_complex(&call, s, "istft", OPERANDS(frames))) return NULL;
    shape_buffer shape = shape_copy(tn_shape(frames));
    shape.values[--shape.rank - 1] = f.samples;
    tn_tensor *out = tn_zeros(s, frames->dtype, shape_ints(&shape)), *plain = tn_detach(s, frames);
    int64_t count = frames->shape[frames->rank - 2], apart = divide_up(f.frame, f.hop);
    tn_tensor *places = framed_view(s, out, f);
    for (int64_t first = 0; first < smaller(apart, count) && frames->count && scope_ok(s); first++)
        add_every(s, places, plain, first, apart);
    return op_end(&call, op_record(&call, out, &(grad_rule){overlap_add_backward, 0, &f, sizeof f, NULL}));
}

static tn_tensor *padded(tn_scope *s, tn_tensor *x, int64_t before, int64_t after, tn_stft_padding padding) {
    if (!x || (!before && !after)) return x;
    shape_buffer first = {x->rank, {0}}, last = first;
    first.values[x->rank - 1] = before;
    last.values[x->rank - 1] = after;
    if (padding == TN_STFT_ZEROS) return tn_pad(s, x, shape_ints(&first), shape_ints(&last), tn_int(s, 0));
    return tn_pad_with(s, x, shape_ints(&first), shape_ints(&last), (tn_pad_mode)padding);
}

typedef struct {
    op_call call;
    tn_stft_options o;
    tn_fft_options fft;
    int64_t frame, margin;
    tn_dtype dtype; /* the complex one */
} stft_call;

static bool check_options(tn_scope *s, const tn_stft_options *o, int64_t frame) {
    if (frame < 1) tn_fail(s, TN_ERR_ARGUMENT, "a frame must have 1 sample or more, got %" PRId64, frame);
    if (frame > FOURIER_LONGEST)
        tn_fail(s, TN_ERR_LIMIT, "a frame may have up to %" PRId64 " samples", FOURIER_LONGEST);
    if (o->hop < 0 || o->length < 0) tn_fail(s, TN_ERR_ARGUMENT, "hop and length must not be negative");
    if ((unsigned)o->padding > TN_STFT_UNPADDED)
        tn_fail(s, TN_ERR_ARGUMENT, "there is no padding %d", (int)o->padding);
    if (!o->window || !op_require_rank(s, o->window, "the window", 1, 1)) return scope_ok(s);
    if (dtype_is_complex(o->window->dtype))
        tn_fail(s, TN_ERR_DTYPE, "the window must be real, got %s", LABEL(o->window));
    if (o->window->count < 1 || o->window->count > frame)
        tn_fail(s, TN_ERR_SHAPE, "the window must have from 1 to %" PRId64 " elements, got %s", frame,
                LABEL(o->window));
    return scope_ok(s);
}

/* Leaves in the options a hop, and any window as long as a frame. If it returns false there is nothing to
 * end. */
static bool stft_begin(stft_call *c, tn_scope *s, const char *name, tn_tensor *x, int64_t frame,
                       const tn_stft_options *options) {
    tn_stft_options *o = &c->o;
    *o = (tn_stft_options){0};
    if (!op_read_options(s, name, o, offsetof(tn_stft_options, reserved), options) ||
        !op_begin_complex(&c->call, s, name, o->window ? OPERANDS(x, o->window) : OPERANDS(x)))
        return false;
    if (!check_options(s, o, frame)) return op_end(&c->call, NULL) != NULL;
    c->frame = frame;
    c->margin = o->padding == TN_STFT_UNPADDED ? 0 : frame / 2;
    c->dtype = dtype_complex(x->dtype);
    c->fft = (tn_fft_options){sizeof c->fft,
                              {&c->frame, 1},
                              o->two_sided ? TN_FFT_COMPLEX : TN_FFT_REAL,
                              o->normalized ? TN_FFT_ORTHO : TN_FFT_BACKWARD};
    if (!o->hop) o->hop = larger(frame / 4, 1);
    if (!o->window) return true;
    if (o->window->dtype == TN_F64) c->dtype = TN_C128;
    int64_t spare = frame - o->window->count;
    o->window =
        padded(s, tn_astype(s, o->window, dtype_part(c->dtype)), spare / 2, spare - spare / 2, TN_STFT_ZEROS);
    return true;
}

tn_tensor *tn_stft(tn_scope *s, tn_tensor *x, int64_t frame_length, const tn_stft_options *options) {
    stft_call c;
    if (!stft_begin(&c, s, "stft", x, frame_length, options)) return NULL;
    if (!op_require_rank(s, x, "x", 1, TN_MAX_RANK - 1)) return op_end(&c.call, NULL);
    bool is_complex = dtype_is_complex(x->dtype);
    if (is_complex && !c.o.two_sided)
        tn_fail(s, TN_ERR_DTYPE, "the spectra of %s must be two-sided", LABEL(x));
    if (x->shape[x->rank - 1] < frame_length - 2 * c.margin)
        tn_fail(s, TN_ERR_SHAPE, "%s is too short for a frame of %" PRId64 " samples", LABEL(x),
                frame_length);
    x = padded(s, tn_astype(s, x, is_complex ? c.dtype : dtype_part(c.dtype)), c.margin, c.margin,
               c.o.padding);
    tn_tensor *frames = frames_of(s, x, (framing){tn_dim(s, x, -1), frame_length, c.o.hop});
    if (c.o.window) frames = tn_multiply(s, frames, c.o.window);
    return op_end(&c.call, tn_contiguous(s, tn_matrix_transpose(s, tn_fft(s, frames, TN_AXES(-1), &c.fft))));
}

/* Returns how many samples the frames span. */
static int64_t check_spectra(tn_scope *s, const stft_call *c, const tn_tensor *spectra) {
    if (!op_require_rank(s, spectra, "spectra", 2, TN_MAX_RANK)) return 0;
    int64_t bins = c->o.two_sided ? c->frame : c->frame / 2 + 1, count = spectra->shape[spectra->rank - 1];
    if (!dtype_is_complex(spectra->dtype))
        tn_fail(s, TN_ERR_DTYPE, "spectra must be complex, got %s", LABEL(spectra));
    if (spectra->shape[spectra->rank - 2] != bins || !count)
        tn_fail(s, TN_ERR_SHAPE, "spectra must be [..., %" PRId64 ", frames] with a frame or more, got %s",
                bins, LABEL(spectra));
    if (c->o.hop > c->frame)
        tn_fail(s, TN_ERR_ARGUMENT, "a hop of %" PRId64 " leaves gaps between frames of %" PRId64, c->o.hop,
                c->frame);
    if (count > INT64_MAX / 4 / c->frame) tn_fail(s, TN_ERR_LIMIT, "%s has too many frames", LABEL(spectra));
    return scope_ok(s) ? c->frame + (count - 1) * c->o.hop : 0;
}

tn_tensor *tn_istft(tn_scope *s, tn_tensor *spectra, int64_t frame_length, const tn_stft_options *options) {
    stft_call c;
    if (!stft_begin(&c, s, "istft", spectra, frame_length, options)) return NULL;
    framing f = {check_spectra(s, &c, spectra), frame_length, c.o.hop};
    if (!scope_ok(s)) return op_end(&c.call, NULL);
    int64_t length = c.o.length ? c.o.length : f.samples - 2 * c.margin;
    int64_t covered = smaller(length, f.samples - c.margin), end = c.margin + covered;

    tn_tensor *window = c.o.window ? c.o.window : tn_ones(s, dtype_part(c.dtype), TN_SHAPE(frame_length));
    tn_tensor *squares =
        tn_broadcast_to(s, tn_square(s, window), TN_SHAPE(tn_dim(s, spectra, -1), frame_length));
    tn_tensor *envelope = tn_slice(s, overlap_add(s, squares, f), 0, c.margin, end, 1);
    if (tn_item_int(s, tn_any(s, tn_less(s, envelope, tn_float(s, 1e-11)), TN_ALL_AXES, TN_DROP_AXES)))
        tn_fail(s, TN_ERR_ARGUMENT,
                "some samples are lost, since every window over them is zero; take a shorter hop, or centred "
                "frames");

    tn_tensor *frames =
        tn_ifft(s, tn_matrix_transpose(s, tn_astype(s, spectra, c.dtype)), TN_AXES(-1), &c.fft);
    if (c.o.window) frames = tn_multiply(s, frames, window);
    tn_tensor *sums = tn_slice(s, overlap_add(s, frames, f), -1, c.margin, end, 1);
    return op_end(&c.call, padded(s, tn_divide(s, sums, envelope), 0, length - covered, TN_STFT_ZEROS));
}
