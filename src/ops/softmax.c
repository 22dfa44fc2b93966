/* Softmax and its relatives. Each takes the largest element away first, so that no exponential overflows. */
#include "ops/axis.h"
#include "ops/reduce.h"

#include <tenon/axis.h>
#include <tenon/elementwise.h>

typedef struct {
    int axis;
    bool logarithm;
} softmax_settings;

/* With p the probabilities, the gradient is w - p * sum(w), where w is p * dy, or dy for the logarithms. */
typedef struct {
    tn_tensor *y, *dy, *sums[2];
    bool logarithm;
} softmax_gradient;

/* w, less p times each of the first `rounds` sums. */
static term projected(fusion *f, const softmax_gradient *g, int rounds) {
    term p = term_of(f, g->y), w = term_of(f, g->dy);
    if (g->logarithm)
        p = term_unary(f, OP_exp, p);
    else
        w = term_binary(f, OP_multiply, w, p);
    for (int round = 0; round < rounds; round++)
        w = term_binary(f, OP_subtract, w, term_binary(f, OP_multiply, p, term_of(f, g->sums[round])));
    return w;
}

static void softmax_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const softmax_settings *settings = node->settings;
    softmax_gradient g = {node->result, dy, {NULL, NULL}, settings->logarithm};
    if (!g.y)
        g.y = (g.logarithm ? tn_log_softmax : tn_softmax)(s, tn_astype(s, node->inputs[0], TN_F32),
                                                          settings->axis);
    fusion f;
    /* Where p rounds to 1 the first round cancels to 0. The gradient sums to 0, so the second finds what it
     * lost. */
    for (int round = 0; round < 2; round++) {
        fusion_begin(&f, s);
        g.sums[round] =
            fusion_reduce(&f, projected(&f, &g, round), REDUCE_SUM, (axis_set)1 << settings->axis);
        g.sums[round] = tn_astype(s, g.sums[round], tn_dtype_of(g.y));
    }
    fusion_begin(&f, s);
    grads[0] = fusion_sum_to(&f, projected(&f, &g, 2), node->inputs[0]);
}

/* Only the gaps between elements count, and f32 would lose those of large integers. */
static tn_dtype dtype_for_gaps(tn_dtype dtype) {
    return dtype_table[dtype].digits > dtype_table[TN_F32].digits ? TN_F64 : TN_F32;
}

static tn_tensor *softmax(tn_scope *s, const char *name, tn_tensor *x, int axis, bool logarithm) {
    op_call call;
    if (!op_begin(&call, s, name, OPERANDS(x))) return NULL;
    softmax_settings settings = {axis_resolve(s, axis, x->rank), logarithm};
    tn_tensor *rows = axis_to_rows(s, x, settings.axis, dtype_for_gaps(x->dtype));
    tn_tensor *out = op_allocate(s, dtype_for_gaps(x->dtype), tn_shape(rows));
    const struct axis_entries *device = backend_axis(s);
    if (device && out->count) device->softmax(s, out, rows, logarithm);
    /* A 16-bit result is too coarse for its own gradient. */
    grad_rule rule = {softmax_backward, dtype_is_half(x->dtype) ? READS_INPUT(0) : READS_RESULT, &settings,
                      sizeof settings, NULL};
    return op_end(&call,
                  op_record(&call, axis_from_rows(s, out, settings.axis, dtype_real(x->dtype)), &rule));
}

tn_tensor *tn_softmax(tn_scope *s, tn_tensor *x, int axis) {
    return softmax(s, "softmax", x, axis, false);
}

tn_tensor *tn_log_softmax(tn_scope *s, tn_tensor *x, int axis) {
    return softmax(s, "log_softmax", x, axis, true);
}

/* Made of reductions, which take any axes in any layout and share even one long row between threads. */
tn_tensor *tn_logsumexp(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode) {
    reduce_call r;
    if (!reduce_begin(&r, s, "logsumexp", x, axes, mode)) return NULL;
    tn_dtype dtype = dtype_real(x->dtype), working = dtype_for_gaps(x->dtype);
    tn_tensor *largest = reduce_fold(s, x, working, REDUCE_MAX, r.axes);
    tn_tensor *shift = tn_where(s, tn_isfinite(s, largest), largest, tn_int(s, 0));
    fusion f;
    fusion_begin(&f, s);
    term gap = term_binary(&f, OP_subtract, term_cast(&f, term_of(&f, x), working), term_of(&f, shift));
    tn_tensor *total = fusion_reduce(&f, term_unary(&f, OP_exp, gap), REDUCE_SUM, r.axes);
    return reduce_end(&r, tn_add(s, tn_log(s, total), shift), dtype);
}
