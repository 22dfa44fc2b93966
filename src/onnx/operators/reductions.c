/* Reductions over axes, and running results along one. */
#include "onnx/operators/family.h"

/* The largest of nothing is the lowest value that there is, and the smallest the highest. */
static tn_tensor *extreme_of(onnx_call *c, tn_tensor *x, tn_ints axes, tn_axes_mode mode, tn_extreme which) {
    tn_scope *s = c->s;
    if (tn_count(x)) return (which == TN_LARGEST ? tn_max : tn_min)(s, x, axes, mode);
    tn_tensor *value = onnx_extreme(c, tn_dtype_of(x), which == TN_LARGEST ? TN_SMALLEST : TN_LARGEST);
    return tn_full(s, tn_dtype_of(x), tn_shape(tn_any(s, x, axes, mode)), value);
}

enum { SUM, MEAN, PRODUCT, MAXIMUM, MINIMUM, L1, L2, SUM_OF_SQUARES, LOG_SUM, LOG_SUM_EXP };

static tn_tensor *reduce_over(onnx_call *c, tn_ints axes, tn_axes_mode mode) {
    tn_scope *s = c->s;
    tn_tensor *x = c->inputs[0], *real = x;
    int variant = c->op->variant;
    if (!onnx_is_float(x) && (variant == MEAN || variant == L2 || variant >= LOG_SUM))
        real = tn_astype(s, x, TN_F64);
    switch (variant) {
    case SUM: return tn_sum(s, x, axes, mode);
    case MEAN: return (tn_count(x) ? tn_mean : tn_sum)(s, real, axes, mode);
    case PRODUCT: return tn_prod(s, x, axes, mode);
    case MAXIMUM: return extreme_of(c, x, axes, mode, TN_LARGEST);
    case MINIMUM: return extreme_of(c, x, axes, mode, TN_SMALLEST);
    case L1: return tn_sum(s, tn_abs(s, x), axes, mode);
    case L2: return tn_sqrt(s, tn_sum(s, tn_square(s, real), axes, mode));
    case SUM_OF_SQUARES: return tn_sum(s, tn_square(s, x), axes, mode);
    case LOG_SUM: return tn_log(s, tn_sum(s, real, axes, mode));
    default: return tn_logsumexp(s, real, axes, mode);
    }
}

static tn_axes_mode axes_mode(onnx_call *c) {
    return onnx_int(c, "keepdims", 1) ? TN_KEEP_AXES : TN_DROP_AXES;
}

static tn_tensor *reduce(onnx_call *c) {
    tn_ints axes = onnx_ints_or_input(c, "axes", 1);
    if (!tn_rank(c->inputs[0]) || (!axes.count && !onnx_int(c, "noop_with_empty_axes", 0)))
        axes = TN_ALL_AXES;
    else
        axes = onnx_axis_set(c, axes);
    return tn_astype(c->s, reduce_over(c, axes, axes_mode(c)), tn_dtype_of(c->inputs[0]));
}

static tn_tensor *index_of_extreme(onnx_call *c) {
    tn_scope *s = c->s;
    int axis = onnx_axis_attribute(c, 0);
    bool last = onnx_int(c, "select_last_index", 0);
    tn_tensor *x = last ? tn_flip(s, c->inputs[0], TN_AXES(axis)) : c->inputs[0];
    tn_tensor *index = (c->op->variant == MAXIMUM ? tn_argmax : tn_argmin)(s, x, axis, axes_mode(c));
    return last ? tn_subtract(s, tn_int(s, tn_dim(s, x, axis) - 1), index) : index;
}

static tn_tensor *accumulate(onnx_call *c) {
    tn_scope *s = c->s;
    tn_tensor *x = c->inputs[0];
    int axis = onnx_axis(c, tn_item_int(s, c->inputs[1]), tn_rank(x));
    bool exclusive = onnx_int(c, "exclusive", 0);
    tn_ints flipped = onnx_int(c, "reverse", 0) ? TN_AXES(axis) : TN_SCALAR;
    tn_tensor *y = (c->op->variant == SUM ? tn_cumulative_sum : tn_cumulative_prod)(s, tn_flip(s, x, flipped),
                                                                                    axis, exclusive);
    y = tn_slice(s, y, axis, 0, tn_dim(s, x, axis), 1);
    return tn_astype(s, tn_flip(s, y, flipped), tn_dtype_of(x));
}

/* After each step an element covers twice as many of those before it. */
static tn_tensor *accumulate_logarithms(onnx_call *c) {
    tn_scope *s = c->s;
    tn_tensor *y = c->inputs[0];
    int axis = onnx_axis_attribute(c, 0);
    tn_mark mark = tn_scope_mark(s);
    for (int64_t step = 1; tn_count(y) && step < tn_dim(s, y, axis); step *= 2) {
        tn_tensor *later =
            tn_logaddexp(s, tn_slice(s, y, axis, 0, -step, 1), tn_slice(s, y, axis, step, TN_END, 1));
        y = tn_concat(s, TN_TENSORS(tn_slice(s, y, axis, 0, step, 1), later), axis);
        tn_scope_tidy(s, mark, TN_KEEP(y));
    }
    return y;
}

#define AXES "axes keepdims noop_with_empty_axes"

const onnx_operator onnx_reductions[] = {
    {"ReduceSum", 1, 1, 2, reduce, AXES, .variant = SUM},
    {"ReduceMean", 1, 1, 2, reduce, AXES, .variant = MEAN},
    {"ReduceProd", 1, 1, 2, reduce, AXES, .variant = PRODUCT},
    {"ReduceMax", 1, 1, 2, reduce, AXES, .variant = MAXIMUM},
    {"ReduceMin", 1, 1, 2, reduce, AXES, .variant = MINIMUM},
    {"ReduceL1", 1, 1, 2, reduce, AXES, .variant = L1},
    {"ReduceL2", 1, 1, 2, reduce, AXES, .widens = true, .variant = L2},
    {"ReduceSumSquare", 1, 1, 2, reduce, AXES, .widens = true, .variant = SUM_OF_SQUARES},
    {"ReduceLogSum", 1, 1, 2, reduce, AXES, .widens = true, .variant = LOG_SUM},
    {"ReduceLogSumExp", 1, 1, 2, reduce, AXES, .variant = LOG_SUM_EXP},
    {"ArgMax", 1, 1, 1, index_of_extreme, "axis keepdims select_last_index", .variant = MAXIMUM},
    {"ArgMin", 1, 1, 1, index_of_extreme, "axis keepdims select_last_index", .variant = MINIMUM},
    {"CumSum", 11, 2, 2, accumulate, "exclusive reverse", .variant = SUM},
    {"CumProd", 26, 2, 2, accumulate, "exclusive reverse", .variant = PRODUCT},
    {"LogCumSumExp", 29, 1, 1, accumulate_logarithms, "axis", .widens = true},
    {0}};
