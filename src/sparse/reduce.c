/* Reductions over the stored entries, and reductions that count the zeros too. */
#include "ops/reduce.h"
#include "sparse/matrix.h"

#include <tenon/axis.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/view.h>

typedef tn_tensor *dense_reduction(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode);
typedef tn_tensor *line_reduction(tn_scope *s, grouping lines, tn_tensor *values);

static tn_tensor *reduce(tn_scope *s, const char *name, tn_sparse *a, tn_ints axes, dense_reduction *of_all,
                         line_reduction *of_lines) {
    op_call call;
    if (!op_begin(&call, s, name, MATRIX(a))) return NULL;
    axis_set reduced = axes_resolve(s, axes, 2);
    if (!reduced) tn_fail(s, TN_ERR_SHAPE, "needs an axis to reduce, or all of them");
    if (axis_in(reduced, 0) && axis_in(reduced, 1))
        return op_end(&call, of_all(s, a->values, TN_AXES(0), TN_DROP_AXES));
    return op_end(&call, of_lines(s, by_line(pattern_along(a->view, axis_in(reduced, 0))), a->values));
}

static tn_tensor *line_sums(tn_scope *s, grouping lines, tn_tensor *values) {
    return tn_astype(s, group_fold(s, lines, values, REDUCE_SUM), dtype_summed(values->dtype));
}

static tn_tensor *line_products(tn_scope *s, grouping lines, tn_tensor *values) {
    return tn_astype(s, group_fold(s, lines, values, REDUCE_PRODUCT), dtype_summed(values->dtype));
}

static tn_tensor *line_minima(tn_scope *s, grouping lines, tn_tensor *values) {
    return tn_astype(s, group_fold(s, lines, values, REDUCE_MIN), values->dtype);
}

static tn_tensor *line_maxima(tn_scope *s, grouping lines, tn_tensor *values) {
    return tn_astype(s, group_fold(s, lines, values, REDUCE_MAX), values->dtype);
}

static void mean_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    const grouping *lines = node->settings;
    tn_tensor *shares = tn_divide(s, tn_astype(s, dy, TN_F64), group_sizes(s, *lines, dy->rank));
    grads[0] = group_spread(s, *lines, tn_astype(s, shares, dy->dtype));
}

/* In f64, where only a sum of f64 can overflow when its mean does not. That is taken again, scaled down. */
static tn_tensor *line_means(tn_scope *s, grouping lines, tn_tensor *values) {
    tn_tensor *plain = tn_astype(s, tn_detach(s, values), TN_F64),
              *counts = group_sizes(s, lines, values->rank);
    tn_tensor *means = tn_divide(s, group_fold(s, lines, plain, REDUCE_SUM), counts);
    if (values->dtype == TN_F64 && reduce_may_have_overflowed(means)) {
        tn_tensor *sums = group_fold(s, lines, tn_multiply(s, plain, tn_float(s, REDUCE_SHRINK)), REDUCE_SUM);
        reduce_fix_overflow(s, means, tn_divide(s, sums, counts), 1);
    }
    grad_rule rule = {mean_backward, 0, &lines, sizeof lines, lines.view.pattern};
    return record_result(s, tn_astype(s, means, dtype_real(values->dtype)), &values, 1, &rule);
}

tn_tensor *tn_sparse_sum(tn_scope *s, tn_sparse *a, tn_ints axes) {
    return reduce(s, "sparse_sum", a, axes, tn_sum, line_sums);
}

tn_tensor *tn_sparse_prod(tn_scope *s, tn_sparse *a, tn_ints axes) {
    return reduce(s, "sparse_prod", a, axes, tn_prod, line_products);
}

tn_tensor *tn_sparse_min(tn_scope *s, tn_sparse *a, tn_ints axes) {
    return reduce(s, "sparse_min", a, axes, tn_min, line_minima);
}

tn_tensor *tn_sparse_max(tn_scope *s, tn_sparse *a, tn_ints axes) {
    return reduce(s, "sparse_max", a, axes, tn_max, line_maxima);
}

tn_tensor *tn_sparse_mean(tn_scope *s, tn_sparse *a, tn_ints axes) {
    return reduce(s, "sparse_mean", a, axes, tn_mean, line_means);
}

/* How many elements, stored or not, each result of a reduction stands for. */
static double elements_reduced(tn_scope *s, const tn_sparse *a, tn_ints axes) {
    axis_set reduced = axes_resolve(s, axes, 2);
    return (axis_in(reduced, 0) ? (double)a->shape[0] : 1) * (axis_in(reduced, 1) ? (double)a->shape[1] : 1);
}

static tn_tensor *extreme_with_zeros(tn_scope *s, const char *name, tn_sparse *a, tn_ints axes,
                                     bool greatest) {
    op_call call;
    if (!op_begin(&call, s, name, MATRIX(a))) return NULL;
    double elements = elements_reduced(s, a, axes);
    if (elements == 0) tn_fail(s, TN_ERR_SHAPE, "%s has no elements along the axes", SPARSE_LABEL(a));
    if (tn_sparse_has_duplicates(s, a)) a = tn_sparse_coalesce(s, a);
    if (!scope_ok(s)) return op_end(&call, NULL);
    tn_tensor *zero = tn_zeros(s, a->values->dtype, TN_SCALAR);
    axis_set reduced = axes_resolve(s, axes, 2);
    bool whole = axis_in(reduced, 0) && axis_in(reduced, 1);
    if (whole && !tn_sparse_count(a))
        return op_end(&call, tn_astype(s, tn_sparse_sum(s, a, axes), a->values->dtype));
    tn_tensor *stored = (greatest ? tn_sparse_max : tn_sparse_min)(s, a, axes);
    tn_tensor *counts =
        whole ? tn_full(s, TN_I64, TN_SCALAR, tn_int(s, tn_sparse_count(a)))
              : group_sizes(s, by_line(pattern_along(a->view, axis_in(reduced, 0))), a->values->rank);
    tn_tensor *has_gaps = tn_less(s, tn_astype(s, counts, TN_F64), tn_float(s, elements));
    tn_tensor *beaten = (greatest ? tn_less : tn_greater)(s, stored, zero);
    return op_end(&call, tn_where(s, tn_logical_and(s, has_gaps, beaten), zero, stored));
}

tn_tensor *tn_sparse_min_with_zeros(tn_scope *s, tn_sparse *a, tn_ints axes) {
    return extreme_with_zeros(s, "sparse_min_with_zeros", a, axes, false);
}

tn_tensor *tn_sparse_max_with_zeros(tn_scope *s, tn_sparse *a, tn_ints axes) {
    return extreme_with_zeros(s, "sparse_max_with_zeros", a, axes, true);
}

tn_tensor *tn_sparse_mean_with_zeros(tn_scope *s, tn_sparse *a, tn_ints axes) {
    op_call call;
    if (!op_begin(&call, s, "sparse_mean_with_zeros", MATRIX(a))) return NULL;
    tn_dtype dtype = a->values->dtype;
    tn_tensor *elements = tn_float(s, elements_reduced(s, a, axes));
    /* Only floats add up alike whether or not their duplicates are summed first. */
    if (!dtype_is_float(dtype) && tn_sparse_has_duplicates(s, a)) a = tn_sparse_coalesce(s, a);
    tn_tensor *values = tn_astype(s, sparse_operand(a), TN_F64);
    tn_tensor *means = tn_divide(s, tn_sparse_sum(s, tn_sparse_with_values(s, a, values), axes), elements);
    if (dtype == TN_F64 && reduce_may_have_overflowed(means)) {
        tn_tensor *shrunk = tn_multiply(s, tn_detach(s, values), tn_float(s, REDUCE_SHRINK));
        tn_tensor *sums = tn_sparse_sum(s, tn_sparse_with_values(s, a, shrunk), axes);
        reduce_fix_overflow(s, means, tn_divide(s, sums, elements), 1);
    }
    return op_end(&call, tn_astype(s, means, dtype_real(dtype)));
}

/* Where each row of a coalesced matrix first lacks an entry. Up to there, its kth entry is in column k. */
static tn_tensor *first_gaps(tn_scope *s, grouping rows, tn_tensor *columns) {
    tn_tensor *starts = group_spread(s, rows, pattern_array(s, rows.view, ARRAY_POINTERS));
    tn_tensor *ranks = tn_subtract(s, tn_arange(s, TN_I64, 0, tn_count(columns), 1), starts);
    return tn_astype(s, group_fold(s, rows, tn_equal(s, ranks, columns), REDUCE_SUM), TN_I64);
}

static tn_tensor *place_of_extreme(tn_scope *s, const char *name, tn_sparse *a, int axis, bool greatest) {
    op_call call;
    if (!op_begin(&call, s, name, MATRIX(a))) return NULL;
    sparse_require_scalar_values(s, a);
    pattern_view along = pattern_along(a->view, axis_resolve(s, axis, 2) == 0);
    a = tn_sparse_coalesce(s, sparse_new(s, along, tn_detach(s, a->values)));
    tn_tensor *extremes = extreme_with_zeros(s, name, a, TN_AXES(1), greatest);
    if (!extremes) return op_end(&call, NULL);
    grouping rows = by_line(a->view);
    tn_tensor *columns = tn_astype(s, tn_sparse_column_indices(s, a), TN_I64);
    tn_tensor *is_extreme =
        tn_logical_or(s, tn_equal(s, a->values, group_spread(s, rows, extremes)), tn_isnan(s, a->values));
    tn_tensor *stored =
        group_fold(s, rows, tn_where(s, is_extreme, columns, tn_int(s, INT64_MAX)), REDUCE_MIN);
    tn_tensor *or_missing = tn_minimum(s, stored, first_gaps(s, rows, columns));
    return op_end(&call, tn_where(s, tn_astype(s, extremes, TN_BOOL), stored, or_missing));
}

tn_tensor *tn_sparse_argmax(tn_scope *s, tn_sparse *a, int axis) {
    return place_of_extreme(s, "sparse_argmax", a, axis, true);
}

tn_tensor *tn_sparse_argmin(tn_scope *s, tn_sparse *a, int axis) {
    return place_of_extreme(s, "sparse_argmin", a, axis, false);
}
