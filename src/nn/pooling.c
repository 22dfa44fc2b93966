/* Max and average pooling. Both separate, so each is one pass along the rows and one down the columns. */
#include "nn/window.h"
#include "ops/fusion.h"

#include <math.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/layers.h>
#include <tenon/view.h>

/* Up to this many taps are the inputs of one formula, which beats reducing along so short an axis. */
enum { FEW_TAPS = 8 };

typedef struct {
    window window;
    bool is_max;
} pooling;

static term fold_taps(fusion *f, tn_tensor *const *taps, int64_t count, operation op, double scale) {
    term folded = {0};
    for (int64_t i = 0; i < count; i++) {
        term tap = term_of(f, taps[i]);
        if (scale != 1) tap = term_binary(f, OP_multiply, tap, term_float(scale));
        folded = i ? term_binary(f, op, folded, tap) : tap;
    }
    return folded;
}

/* A sum that overflows is taken again from smaller terms, which would lose the last bits of tiny ones. */
static tn_tensor *mean_of_few(tn_scope *s, tn_tensor *const *taps, int64_t count) {
    fusion f;
    fusion_begin(&f, s);
    term sum = fold_taps(&f, taps, count, OP_add, 1), finite = term_unary(&f, OP_isfinite, sum);
    term divisor = term_where(&f, finite, term_cast(&f, term_int(count), sum.dtype),
                              term_float((double)count / FEW_TAPS));
    sum = term_where(&f, finite, sum, fold_taps(&f, taps, count, OP_add, 1.0 / FEW_TAPS));
    return fusion_map(&f, term_binary(&f, OP_divide, sum, divisor));
}

static tn_tensor *fold_windows(tn_scope *s, tn_tensor *x, const pooling *p) {
    const window *w = &p->window;
    tn_tensor *windows = window_unfold(s, window_pad(s, x, w, 1, p->is_max ? -INFINITY : 0), w),
              *taps[FEW_TAPS];
    if (w->taps > FEW_TAPS) return (p->is_max ? tn_max : tn_mean)(s, windows, TN_AXES(-1), TN_DROP_AXES);
    for (int64_t tap = 0; tap < w->taps; tap++)
        taps[tap] = tn_select(s, windows, -1, tap);
    if (!p->is_max) return mean_of_few(s, taps, w->taps);
    fusion f;
    fusion_begin(&f, s);
    return fusion_map(&f, fold_taps(&f, taps, w->taps, OP_maximum, 1));
}

/* Adds `unclaimed` to `dx` where `x` is its window's result, and zeroes it, so no later tap gets it. */
static void claim(tn_scope *s, tn_tensor *dx, tn_tensor *unclaimed, tn_tensor *x, tn_tensor *y) {
    fusion f;
    fusion_begin(&f, s);
    term value = term_of(&f, x), share = term_of(&f, unclaimed), so_far = term_of(&f, dx);
    term chosen = term_binary(&f, OP_logical_or, term_binary(&f, OP_equal, value, term_of(&f, y)),
                              term_unary(&f, OP_isnan, value));
    term updates[] = {term_binary(&f, OP_add, so_far, term_where(&f, chosen, share, term_int(0))),
                      term_where(&f, chosen, term_int(0), share)};
    fusion_store(&f, updates, (tn_tensor *[]){dx, unclaimed}, 2);
}

static void pooling_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const pooling *p = node->settings;
    const window *w = &p->window;
    tn_tensor *x = node->inputs[0], *dx = grads[0] = tn_zeros(s, dy->dtype, tn_shape(x));
    tn_tensor *shares = p->is_max ? tn_copy(s, dy) : tn_divide(s, dy, tn_int(s, w->taps));
    tn_mark mark = tn_scope_mark(s);
    for (int64_t tap = 0; tap < w->taps && dy->count && scope_ok(s); tap++) {
        window_range places = window_reach(w, tap, (window_range){0, w->places});
        if (!places.count) continue;
        tn_tensor *target = window_tap(s, dx, w, tap, places);
        tn_tensor *share = window_slice(s, shares, w->axis, places);
        if (p->is_max)
            claim(s, target, share, window_tap(s, x, w, tap, places),
                  window_slice(s, node->result, w->axis, places));
        else
            window_add(s, target, share);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

static tn_tensor *pool_along(tn_scope *s, tn_tensor *x, pooling p) {
    grad_rule rule = {pooling_backward, p.is_max ? READS_INPUT(0) | READS_RESULT : 0, &p, sizeof p, NULL};
    return record_result(s, fold_windows(s, tn_detach(s, x), &p), &x, 1, &rule);
}

static pooling pooling_over(tn_scope *s, const tn_tensor *x, int side, int64_t taps,
                            const tn_pool2d_options *o, bool is_max) {
    window settings = {.axis = x->rank - 2 + side,
                       .taps = taps,
                       .stride = o->stride[side] ? o->stride[side] : taps,
                       .padding = o->padding[side],
                       .dilation = o->dilation[side]};
    window w = window_over(s, x, settings);
    if (w.padding > taps / 2)
        tn_fail(s, TN_ERR_ARGUMENT, "the padding %" PRId64 " is more than half the window's size %" PRId64,
                w.padding, taps);
    return (pooling){w, is_max};
}

static tn_tensor *pool2d(tn_scope *s, const char *name, bool is_max, tn_tensor *x, int64_t rows,
                         int64_t columns, const tn_pool2d_options *options) {
    op_call call;
    if (!op_begin(&call, s, name, OPERANDS(x))) return NULL;
    tn_pool2d_options o;
    if (!dtype_is_float(x->dtype)) tn_fail(s, TN_ERR_DTYPE, "x must be of floats, got %s", LABEL(x));
    if (!scope_read_options(s, &o, sizeof o, options) || !op_require_rank(s, x, "x", 2, TN_MAX_RANK - 1))
        return op_end(&call, NULL);
    pooling down = pooling_over(s, x, 0, rows, &o, is_max);
    pooling across = pooling_over(s, x, 1, columns, &o, is_max);
    if (!scope_ok(s)) return op_end(&call, NULL);
    /* In this order, the first of equal maxima is the first in row-major order. */
    tn_tensor *out = pool_along(s, pool_along(s, tn_astype(s, x, dtype_working(x->dtype)), across), down);
    return op_end(&call, tn_astype(s, out, x->dtype));
}

tn_tensor *tn_max_pool2d(tn_scope *s, tn_tensor *x, int64_t rows, int64_t columns,
                         const tn_pool2d_options *options) {
    return pool2d(s, "max_pool2d", true, x, rows, columns, options);
}

tn_tensor *tn_avg_pool2d(tn_scope *s, tn_tensor *x, int64_t rows, int64_t columns,
                         const tn_pool2d_options *options) {
    return pool2d(s, "avg_pool2d", false, x, rows, columns, options);
}
