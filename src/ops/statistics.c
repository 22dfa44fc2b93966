/*
 * Means, spreads and lengths, worked out in f64. Only the squares of f64 can leave that range, so each group
 * of those is first scaled by a power of two, which rounds nothing.
 */
#include "ops/reduce.h"
#include "ops/wide.h"

#include <math.h>
#include <tenon/axis.h>
#include <tenon/complex.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>

tn_tensor *tn_mean(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode) {
    reduce_call r;
    if (!reduce_begin_complex(&r, s, "mean", x, axes, mode)) return NULL;
    fusion f;
    fusion_begin(&f, s);
    return reduce_end(&r, reduce_mean(&f, term_of(&f, r.x), r.axes), dtype_real(x->dtype));
}

/* What brings the largest element of each group near to 1. NULL, which stands for 1, unless `x` is f64. */
static tn_tensor *scale_of(tn_scope *s, tn_tensor *x, axis_set axes) {
    if (tn_dtype_of(x) != TN_F64) return NULL;
    fusion f;
    fusion_begin(&f, s);
    tn_tensor *largest = fusion_reduce(&f, term_unary(&f, OP_abs, term_of(&f, x)), REDUCE_MAX, axes);
    fusion_begin(&f, s);
    term size = term_of(&f, largest), exponent = term_unary(&f, OP_exponent, size);
    exponent = term_clip(&f, exponent, term_int(-1022), term_int(1022));
    term scale = term_binary(&f, OP_ldexp, term_int(1), term_unary(&f, OP_negative, exponent));
    return fusion_map(&f, term_where(&f, term_binary(&f, OP_greater, size, term_int(0)), scale, term_int(1)));
}

static term scaled(fusion *f, tn_tensor *x, tn_tensor *scale) {
    term value = term_of(f, x);
    return scale ? term_binary(f, OP_multiply, value, term_of(f, scale)) : value;
}

static tn_tensor *unscaled(tn_scope *s, tn_tensor *x, tn_tensor *scale) {
    return scale ? tn_divide(s, x, scale) : x;
}

static tn_tensor *sum_of_squares(fusion *f, term x, axis_set axes) {
    return fusion_reduce(f, term_unary(f, OP_square, term_cast(f, x, TN_F64)), REDUCE_SUM, axes);
}

/*
 * The gaps between the scaled elements and their mean. 64-bit elements are measured from the first of their
 * group, since rounding their mean, or themselves, to f64 could swamp the spread.
 */
typedef struct {
    tn_tensor *x, *scale, *origin, *mean;
} gaps;

static term gap_term(fusion *f, const gaps *g) {
    term gap = scaled(f, g->x, g->scale);
    if (g->origin) gap = term_difference(f, gap, term_of(f, g->origin));
    return g->mean ? term_binary(f, OP_subtract, gap, term_of(f, g->mean)) : gap;
}

static gaps gaps_of(tn_scope *s, tn_tensor *x, axis_set axes) {
    gaps g = {x, NULL, NULL, NULL};
    if (g.x && g.x->count && dtype_size(g.x->dtype) == 8) {
        shape_buffer firsts = shape_reduced(s, tn_shape(g.x), axes, TN_KEEP_AXES);
        g.scale = scale_of(s, g.x, axes);
        g.origin = tensor_view(s, g.x, shape_ints(&firsts), g.x->strides, 0);
        if (g.scale) g.origin = tn_multiply(s, g.origin, g.scale);
    }
    fusion f;
    fusion_begin(&f, s);
    g.mean = reduce_mean(&f, gap_term(&f, &g), axes);
    return g;
}

typedef struct {
    double divisor;
    axis_set axes;
    bool is_root;
} spread_settings;

static tn_tensor *scaled_variance(tn_scope *s, const gaps *g, const spread_settings *settings) {
    fusion f;
    fusion_begin(&f, s);
    return tn_divide(s, sum_of_squares(&f, gap_term(&f, g), settings->axes), tn_float(s, settings->divisor));
}

static tn_tensor *spread_composite(tn_scope *s, const grad_node *node, tn_tensor *const *inputs) {
    const spread_settings *settings = node->settings;
    gaps g = gaps_of(s, tn_astype(s, inputs[0], TN_F64), settings->axes);
    tn_tensor *size = scaled_variance(s, &g, settings);
    if (!settings->is_root) return unscaled(s, unscaled(s, size, g.scale), g.scale);
    /* The root has no slope at 0, and is taken to be flat there. */
    tn_tensor *zero = tn_int(s, 0), *is_zero = tn_equal(s, size, zero);
    return unscaled(s, tn_where(s, is_zero, zero, tn_sqrt(s, tn_where(s, is_zero, tn_int(s, 1), size))),
                    g.scale);
}

/* The record holds the scaled result and the mean, and for f64 the scale and the origin. */
static void spread_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const spread_settings *settings = node->settings;
    tn_tensor *held[4] = {NULL};
    for (size_t i = 0; i < tn_list_count(node->held); i++)
        held[i] = tn_list_at(s, node->held, i);
    gaps g = {node->inputs[0], held[2], held[3], held[1]};

    tn_tensor *zero = tn_int(s, 0), *root = held[0];
    wide factor = g.scale ? wide_of(s, dy) : (wide){dy, NULL};
    factor.fraction =
        tn_divide(s, factor.fraction, tn_float(s, settings->divisor / (settings->is_root ? 1 : 2)));
    if (settings->is_root)
        factor.fraction = tn_where(s, tn_equal(s, root, zero), zero, tn_divide(s, factor.fraction, root));
    else if (g.scale)
        factor = wide_over(s, factor, wide_of(s, g.scale));
    fusion f;
    fusion_begin(&f, s);
    term gradient = gap_term(&f, &g);
    gradient = term_binary(&f, OP_multiply, gradient, term_of(&f, factor.fraction));
    if (g.scale) gradient = term_binary(&f, OP_ldexp, gradient, term_of(&f, factor.exponent));
    grads[0] = fusion_sum_to(&f, gradient, g.x);
}

/* Two passes, so that a large mean does not swamp a small spread. */
static tn_tensor *spread(tn_scope *s, tn_tensor *x, tn_ints axes, double correction, tn_axes_mode mode,
                         bool is_root) {
    reduce_call r;
    if (!reduce_begin_complex(&r, s, is_root ? "std" : "var", x, axes, mode)) return NULL;
    if (dtype_is_complex(x->dtype)) {
        tn_tensor *real = spread(s, tn_real(s, x), axes, correction, mode, is_root);
        tn_tensor *imaginary = spread(s, tn_imag(s, x), axes, correction, mode, is_root);
        return op_end(&r.call, (is_root ? tn_hypot : tn_add)(s, real, imaginary));
    }
    double divisor = (double)r.count - correction;
    spread_settings settings = {divisor > 0 ? divisor : NAN, r.axes, is_root};
    gaps g = gaps_of(s, tn_detach(s, r.x), r.axes);
    tn_tensor *size = scaled_variance(s, &g, &settings);
    if (is_root) size = tn_sqrt(s, size);
    tn_tensor *out = unscaled(s, is_root ? size : unscaled(s, size, g.scale), g.scale);
    if (record_needed(s, &x, 1)) {
        tn_entry held[] = {{NULL, tn_copy(s, size)}, {NULL, g.mean}, {NULL, g.scale}, {NULL, g.origin}};
        grad_rule rule = {spread_backward, READS_INPUT(0), &settings, sizeof settings,
                          tn_list_of(s, held, g.scale ? 4 : 2)};
        out = record_composite(s, out, &x, 1, &rule, spread_composite);
    }
    return reduce_end(&r, out, dtype_real(x->dtype));
}

tn_tensor *tn_var(tn_scope *s, tn_tensor *x, tn_ints axes, double correction, tn_axes_mode mode) {
    return spread(s, x, axes, correction, mode, false);
}

tn_tensor *tn_std(tn_scope *s, tn_tensor *x, tn_ints axes, double correction, tn_axes_mode mode) {
    return spread(s, x, axes, correction, mode, true);
}

/* Vectors, with the length of each once it is scaled. That of a zero vector is taken as 1. */
typedef struct {
    tn_tensor *x, *scale, *length;
} vectors;

static vectors vectors_of(tn_scope *s, tn_tensor *x, axis_set axes) {
    tn_tensor *scale = scale_of(s, x, axes);
    fusion f;
    fusion_begin(&f, s);
    tn_tensor *squares = sum_of_squares(&f, scaled(&f, x, scale), axes);
    fusion_begin(&f, s);
    term square = term_of(&f, squares), is_zero = term_binary(&f, OP_equal, square, term_int(0));
    return (vectors){x, scale,
                     fusion_map(&f, term_unary(&f, OP_sqrt, term_where(&f, is_zero, term_int(1), square)))};
}

static term unit_term(fusion *f, const vectors *v) {
    term value = scaled(f, v->x, v->scale);
    return term_binary(f, OP_divide, value, term_of(f, v->length));
}

/* (dy - y * sum(y * dy)) / length */
static void normalize_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    axis_set axes = *(const axis_set *)node->settings;
    vectors v = vectors_of(s, node->inputs[0], axes);
    tn_tensor *dy_scale = scale_of(s, dy, axes);
    fusion f;
    fusion_begin(&f, s);
    term y = unit_term(&f, &v);
    tn_tensor *along =
        fusion_reduce(&f, term_binary(&f, OP_multiply, y, scaled(&f, dy, dy_scale)), REDUCE_SUM, axes);
    fusion_begin(&f, s);
    y = unit_term(&f, &v);
    term projected = term_binary(&f, OP_multiply, y, term_of(&f, along));
    term across = term_binary(&f, OP_subtract, scaled(&f, dy, dy_scale), projected);
    term gradient = term_binary(&f, OP_divide, across, term_of(&f, v.length));
    if (v.scale) {
        tn_tensor *exponent = wide_over(s, wide_of(s, v.scale), wide_of(s, dy_scale)).exponent;
        gradient = term_binary(&f, OP_ldexp, gradient, term_of(&f, exponent));
    }
    grads[0] = fusion_sum_to(&f, gradient, v.x);
}

tn_tensor *tn_normalize(tn_scope *s, tn_tensor *x, int axis) {
    reduce_call r;
    if (!reduce_begin(&r, s, "normalize", x, TN_AXES(axis), TN_KEEP_AXES)) return NULL;
    /* Empty slices can be too many to have a length each. */
    if (!x->count) return op_end(&r.call, tn_copy(s, tn_astype(s, x, dtype_real(x->dtype))));
    vectors v = vectors_of(s, tn_detach(s, x), r.axes);
    fusion f;
    fusion_begin(&f, s);
    tn_tensor *out = fusion_map(&f, term_cast(&f, unit_term(&f, &v), dtype_real(x->dtype)));
    grad_rule rule = {normalize_backward, READS_INPUT(0), &r.axes, sizeof r.axes, NULL};
    return op_end(&r.call, op_record(&r.call, out, &rule));
}
