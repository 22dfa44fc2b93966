/* Fourier transforms over some axes, one axis at a time. */
#include "backend/fourier.h"
#include "ops/axis.h"

#include <math.h>
#include <tenon/arrange.h>
#include <tenon/complex.h>
#include <tenon/elementwise.h>
#include <tenon/fft.h>
#include <tenon/system.h>

typedef enum { ALL_COMPLEX, FROM_REAL, TO_REAL } fourier_kind;

typedef struct {
    fourier_sum sum;
    fourier_kind kind;
    int axis;
} transform;

static tn_tensor *transformed(tn_scope *s, tn_tensor *x, transform t);

/* Of half a spectrum, each element but the two at its ends stands for its mirror image too. */
static tn_tensor *times_between_ends(tn_scope *s, tn_tensor *half, int axis, double factor) {
    if (!scope_ok(s)) return NULL;
    shape_buffer shape = {half->rank - axis, {half->shape[axis]}};
    for (int i = 1; i < shape.rank; i++)
        shape.values[i] = 1;
    op_call call;
    if (!op_begin_complex(&call, s, "fft", OPERANDS(half))) return NULL;
    tn_tensor *weights = tn_ones(s, dtype_part(half->dtype), shape_ints(&shape));
    tn_assign(s, tn_slice(s, weights, 0, 1, -1, 1), tn_float(s, factor));
    return op_end(&call, tn_multiply(s, half, weights));
}

/* The adjoint is the transform of the other sign. */
static void transform_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    transform t = *(const transform *)node->settings;
    t.sum.sign = -t.sum.sign;
    t.kind = t.kind == FROM_REAL ? TO_REAL : t.kind == TO_REAL ? FROM_REAL : ALL_COMPLEX;
    grads[0] = transformed(s, t.kind == TO_REAL ? times_between_ends(s, dy, t.axis, 0.5) : dy, t);
    if (t.kind == FROM_REAL) grads[0] = times_between_ends(s, grads[0], t.axis, 2);
}

static tn_tensor *run_on_host(tn_scope *s, tn_tensor *x, transform t) {
    const struct fourier_entries *host = cpu_backend.fourier;
    tn_dtype complex_dtype = dtype_complex(x->dtype), real_dtype = dtype_part(complex_dtype);
    if (t.kind == ALL_COMPLEX && x->count && host->suits_columns(x, t.axis)) {
        tn_tensor *packed = op_contiguous(s, x, complex_dtype),
                  *out = op_allocate(s, complex_dtype, tn_shape(x));
        if (out) host->columns(s, out, packed, t.axis, t.sum);
        return out;
    }
    tn_tensor *rows = axis_to_rows(s, x, t.axis, t.kind == FROM_REAL ? real_dtype : complex_dtype);
    if (!rows) return NULL;
    shape_buffer shape = shape_copy(tn_shape(rows));
    shape.values[shape.rank - 1] = t.kind == FROM_REAL ? t.sum.length / 2 + 1 : t.sum.length;
    tn_dtype dtype = t.kind == TO_REAL ? real_dtype : complex_dtype;
    tn_tensor *out = op_allocate(s, dtype, shape_ints(&shape));
    if (out && out->count) host->rows(s, out, rows, t.sum);
    return axis_from_rows(s, out, t.axis, dtype);
}

/* One recorded step, for an `x` of the right size. Only an even length may be real. */
static tn_tensor *transformed(tn_scope *s, tn_tensor *x, transform t) {
    op_call call;
    if (!op_begin_complex(&call, s, "fft", OPERANDS(x))) return NULL;
    tn_device device = s->device;
    tn_tensor *on_host = tn_to_device(s, tn_is_recorded(x) ? tn_detach(s, x) : x, TN_CPU);
    s->device = TN_CPU;
    tn_tensor *out = tn_to_device(s, on_host ? run_on_host(s, on_host, t) : NULL, device);
    return op_end(&call, op_record(&call, out, &(grad_rule){transform_backward, 0, &t, sizeof t, NULL}));
}

/* Cut, or padded with zeros. */
static tn_tensor *resized(tn_scope *s, tn_tensor *x, int axis, int64_t size) {
    if (!x) return NULL;
    if (x->shape[axis] > size) return tn_slice(s, x, axis, 0, size, 1);
    return axis_pad(s, x, axis, 0, size - x->shape[axis], 0);
}

/* A real transform of odd length is part of a complex one. */
static tn_tensor *along_axis(tn_scope *s, tn_tensor *x, transform t) {
    int64_t half = t.sum.length / 2 + 1;
    x = resized(s, x, t.axis, t.kind == TO_REAL ? half : t.sum.length);
    if (t.kind == ALL_COMPLEX || t.sum.length % 2 == 0) return transformed(s, x, t);
    transform whole = {t.sum, ALL_COMPLEX, t.axis};
    if (t.kind == FROM_REAL) return tn_contiguous(s, resized(s, transformed(s, x, whole), t.axis, half));
    tn_tensor *first = tn_real(s, tn_slice(s, x, t.axis, 0, 1, 1)),
              *rest = tn_slice(s, x, t.axis, 1, half, 1);
    x = tn_concat(s, TN_TENSORS(first, rest, tn_conj(s, tn_flip(s, rest, TN_AXES(t.axis)))), t.axis);
    return tn_contiguous(s, tn_real(s, transformed(s, x, whole)));
}

static int64_t length_along(tn_scope *s, const tn_tensor *x, transform t, int64_t asked) {
    int64_t size = x->shape[t.axis], length = asked;
    if (asked == -1) length = t.kind == TO_REAL ? 2 * (smaller(size, FOURIER_LONGEST) - 1) : size;
    if (length > FOURIER_LONGEST)
        tn_fail(s, TN_ERR_LIMIT, "a transform may have a length of up to %" PRId64, FOURIER_LONGEST);
    else if (length < 1 && asked == -1)
        tn_fail(s, TN_ERR_SHAPE, "axis %d of %s is too short to transform, unless a length is given", t.axis,
                LABEL(x));
    else if (length < 1)
        tn_fail(s, TN_ERR_ARGUMENT, "a length must be 1 or more, got %" PRId64, length);
    return length;
}

static bool check_options(tn_scope *s, const tn_fft_options *o, size_t axes) {
    if ((unsigned)o->signal > TN_FFT_HERMITIAN)
        tn_fail(s, TN_ERR_ARGUMENT, "there is no signal %d", (int)o->signal);
    if ((unsigned)o->norm > TN_FFT_FORWARD) tn_fail(s, TN_ERR_ARGUMENT, "there is no norm %d", (int)o->norm);
    if (o->lengths.count && ints_check(s, o->lengths, "lengths") && o->lengths.count != axes)
        tn_fail(s, TN_ERR_ARGUMENT, "there are %zu lengths for %zu axes", o->lengths.count, axes);
    if (o->signal != TN_FFT_COMPLEX && !axes) tn_fail(s, TN_ERR_ARGUMENT, "a real transform needs an axis");
    return scope_ok(s);
}

/* Returns how many steps there are, in the order of the axes. */
static int plan(tn_scope *s, transform *steps, const tn_tensor *x, tn_ints axes, const tn_fft_options *o,
                bool inverse) {
    int count = __builtin_popcountll(axes_resolve(s, axes, x->rank));
    if (!check_options(s, o, (size_t)count)) return 0;
    fourier_kind last = o->signal == TN_FFT_COMPLEX             ? ALL_COMPLEX
                        : (o->signal == TN_FFT_REAL) != inverse ? FROM_REAL
                                                                : TO_REAL;
    if (last == FROM_REAL && dtype_is_complex(x->dtype))
        tn_fail(s, TN_ERR_DTYPE, "x must be real for this transform, got %s", LABEL(x));
    for (int i = 0; i < count && scope_ok(s); i++) {
        transform *t = &steps[i];
        *t = (transform){.kind = i == count - 1 ? last : ALL_COMPLEX,
                         .axis = axes.values ? axis_resolve(s, axes.values[i], x->rank) : i};
        int64_t length = length_along(s, x, *t, o->lengths.count ? o->lengths.values[i] : -1);
        double divisor = o->norm == TN_FFT_ORTHO                   ? sqrt((double)length)
                         : (o->norm == TN_FFT_BACKWARD) == inverse ? (double)length
                                                                   : 1;
        t->sum = (fourier_sum){length, 1 / divisor, inverse ? 1 : -1};
    }
    return scope_ok(s) ? count : 0;
}

static tn_tensor *fourier(tn_scope *s, tn_tensor *x, tn_ints axes, const tn_fft_options *options,
                          bool inverse) {
    op_call call;
    if (!op_begin_complex(&call, s, inverse ? "ifft" : "fft", OPERANDS(x))) return NULL;
    tn_fft_options o = {0};
    transform steps[TN_MAX_RANK];
    int count = scope_read_options(s, &o, sizeof o, options) ? plan(s, steps, x, axes, &o, inverse) : 0;
    if (!count) return op_end(&call, tn_copy(s, tn_astype(s, x, dtype_complex(x->dtype))));
    /* The half is made first, or made whole last. */
    bool in_order = steps[count - 1].kind == TO_REAL;
    if (in_order) x = tn_astype(s, x, dtype_complex(x->dtype));
    for (int i = 0; i < count; i++)
        x = along_axis(s, x, steps[in_order ? i : count - 1 - i]);
    return op_end(&call, x);
}

tn_tensor *tn_fft(tn_scope *s, tn_tensor *x, tn_ints axes, const tn_fft_options *options) {
    return fourier(s, x, axes, options, false);
}

tn_tensor *tn_ifft(tn_scope *s, tn_tensor *x, tn_ints axes, const tn_fft_options *options) {
    return fourier(s, x, axes, options, true);
}
