/* Pooling along one axis, and its gradient, as formulas over views of the taps. */
#include "nn/pooling.h"
#include "ops/reduce.h"

#include <math.h>
#include <tenon/axis.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/index.h>
#include <tenon/sort.h>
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
static tn_tensor *mean_of_few(tn_scope *s, tn_tensor *const *taps, int64_t count, tn_tensor *divisors) {
    fusion f;
    fusion_begin(&f, s);
    term sum = fold_taps(&f, taps, count, OP_add, 1), finite = term_unary(&f, OP_isfinite, sum);
    term divisor = divisors ? term_of(&f, divisors) : term_cast(&f, term_int(count), sum.dtype);
    term lesser = divisors ? term_binary(&f, OP_divide, divisor, term_int(FEW_TAPS))
                           : term_float((double)count / FEW_TAPS);
    sum = term_where(&f, finite, sum, fold_taps(&f, taps, count, OP_add, 1.0 / FEW_TAPS));
    return fusion_map(&f, term_binary(&f, OP_divide, sum, term_where(&f, finite, divisor, lesser)));
}

static tn_tensor *mean_of_many(tn_scope *s, tn_tensor *windows, int64_t taps, tn_tensor *divisors) {
    if (!divisors || !scope_ok(s)) return tn_mean(s, windows, TN_AXES(-1), TN_DROP_AXES);
    fusion f;
    fusion_begin(&f, s);
    tn_tensor *means = reduce_mean(&f, term_of(&f, windows), (axis_set)1 << (windows->rank - 1));
    tn_tensor *factors = tn_divide(s, tn_int(s, taps), tn_astype(s, divisors, TN_F64));
    return tn_astype(s, tn_multiply(s, tn_select(s, means, -1, 0), factors), windows->dtype);
}

static tn_tensor *fold_windows(tn_scope *s, tn_tensor *x, const pooling *p, tn_tensor *divisors) {
    const window *w = &p->window;
    tn_tensor *windows = window_unfold(s, window_pad(s, x, w, p->is_max ? -INFINITY : 0), w), *taps[FEW_TAPS];
    if (w->taps > FEW_TAPS)
        return p->is_max ? tn_max(s, windows, TN_AXES(-1), TN_DROP_AXES)
                         : mean_of_many(s, windows, w->taps, divisors);
    for (int64_t tap = 0; tap < w->taps; tap++)
        taps[tap] = tn_select(s, windows, -1, tap);
    if (!p->is_max) return mean_of_few(s, taps, w->taps, divisors);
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
    tn_tensor *shares =
        p->is_max ? tn_copy(s, dy) : tn_divide(s, dy, node->held ? node->held : tn_int(s, w->taps));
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
            fusion_add(s, target, share);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

/* Copies the windows out, with their taps along the axis after that of their places. */
static tn_tensor *pooling_composite(tn_scope *s, const grad_node *node, tn_tensor *const *inputs) {
    const pooling *p = node->settings;
    const window *w = &p->window;
    tn_tensor *padded = window_pad(s, inputs[0], w, p->is_max ? -INFINITY : 0);
    window along = *w;
    along.axis = 0;
    tn_tensor *indices = window_unfold(s, tn_arange(s, TN_I64, 0, tn_dim(s, padded, w->axis), 1), &along);
    tn_tensor *windows = tn_take(s, padded, indices, w->axis);
    tn_ints taps = TN_AXES(w->axis + 1);
    if (!p->is_max)
        return tn_divide(s, tn_sum(s, windows, taps, TN_DROP_AXES),
                         node->held ? node->held : tn_int(s, w->taps));
    /* The padding comes first in a window that holds only -inf, but is never chosen. */
    tn_tensor *skipped =
        tn_count_nonzero(s, tn_less(s, indices, tn_int(s, w->padding)), TN_AXES(1), TN_KEEP_AXES);
    while (skipped && skipped->rank < tn_rank(windows) - w->axis)
        skipped = tn_expand_dims(s, skipped, TN_AXES(-1));
    tn_tensor *first = tn_maximum(s, tn_argmax(s, windows, w->axis + 1, TN_KEEP_AXES), skipped);
    return tn_squeeze(s, tn_take_along_axis(s, windows, first, w->axis + 1), taps);
}

tn_tensor *pooling_along(tn_scope *s, tn_tensor *x, const window *w, bool is_max, tn_tensor *divisors) {
    pooling p = {*w, is_max};
    grad_rule rule = {pooling_backward, is_max ? READS_INPUT(0) | READS_RESULT : 0, &p, sizeof p, divisors};
    return record_composite(s, fold_windows(s, tn_detach(s, x), &p, divisors), &x, 1, &rule,
                            pooling_composite);
}
