/* Quantiles and the median. */
#include "ops/axis.h"
#include "ops/reduce.h"

#include <math.h>
#include <tenon/arrange.h>
#include <tenon/elementwise.h>
#include <tenon/index.h>
#include <tenon/sort.h>

/* A matrix with a row for each result, which holds the elements behind it. */
static tn_tensor *as_rows(tn_scope *s, const reduce_call *r) {
    shape_buffer order = {0};
    for (int reduced = 0; reduced < 2; reduced++)
        for (int axis = 0; axis < r->x->rank; axis++)
            if (axis_in(r->axes, axis) == reduced) order.values[order.rank++] = axis;
    return tn_reshape(s, tn_permute_dims(s, r->x, shape_ints(&order)),
                      TN_SHAPE(shape_product(shape_ints(&r->shape), 0, r->shape.rank), r->count));
}

typedef struct {
    double least, most;
} share_range;

/* Checks `q` too. */
static share_range range_of_shares(tn_scope *s, tn_tensor *q) {
    q = tn_detach(s, q);
    double least = tn_item_float(s, tn_min(s, q, TN_ALL_AXES, TN_DROP_AXES));
    double most = tn_item_float(s, tn_max(s, q, TN_ALL_AXES, TN_DROP_AXES));
    if (!(least >= 0 && most <= 1))
        tn_fail(s, TN_ERR_ARGUMENT, "q must be from 0 to 1, got %s",
                isnan(least) ? "NaN"
                : least < 0  ? "less"
                             : "more");
    return scope_ok(s) ? (share_range){least, most} : (share_range){0, 0};
}

typedef struct {
    tn_tensor *sorted; /* each row's elements from place `first` of its order, as far as any q reaches */
    int64_t first;
    tn_tensor *least; /* a column: each row's first NaN, if it has one; NULL for integers */
} ranking;

static ranking ranked(tn_scope *s, tn_tensor *rows, tn_tensor *q) {
    int64_t last = tn_dim(s, rows, 1) - 1;
    share_range shares = range_of_shares(s, q);
    int64_t first = smaller((int64_t)(shares.least * (double)last), last);
    int64_t end = smaller((int64_t)ceil(shares.most * (double)last), last) + 1;
    ranking r = {axis_sorted(s, rows, 1, first, end - first, false), first, NULL};
    if (r.sorted && dtype_is_float(rows->dtype))
        r.least = tn_take_along_axis(s, rows, tn_argmin(s, rows, 1, TN_KEEP_AXES), 1);
    return r;
}

/* The elements of each row at these whole `places` in its order, or its first NaN. */
static tn_tensor *elements_at(tn_scope *s, const ranking *r, tn_tensor *places) {
    places = tn_subtract(s, tn_astype(s, places, TN_I64), tn_int(s, r->first));
    tn_tensor *elements = tn_take(s, r->sorted, places, 1);
    return r->least ? tn_where(s, tn_isnan(s, r->least), r->least, elements) : elements;
}

/* From the nearer end, so that rounding never passes the other. Infinities need the weighted sum. */
static tn_tensor *between(tn_scope *s, tn_tensor *low, tn_tensor *high, tn_tensor *fraction) {
    fusion f;
    fusion_begin(&f, s);
    term a = term_cast(&f, term_of(&f, low), TN_F64), b = term_cast(&f, term_of(&f, high), TN_F64);
    term t = term_of(&f, fraction), rest = term_binary(&f, OP_subtract, term_int(1), t);
    term gap = term_binary(&f, OP_subtract, b, a);
    term near = term_where(&f, term_binary(&f, OP_less, t, term_float(0.5)),
                           term_binary(&f, OP_add, a, term_binary(&f, OP_multiply, gap, t)),
                           term_binary(&f, OP_subtract, b, term_binary(&f, OP_multiply, gap, rest)));
    term weighted =
        term_binary(&f, OP_add, term_binary(&f, OP_multiply, a, rest), term_binary(&f, OP_multiply, b, t));
    term far = term_where(&f, term_binary(&f, OP_equal, a, b), a, weighted);
    return fusion_map(&f, term_where(&f, term_unary(&f, OP_isfinite, gap), near, far));
}

/* A column for each of the vector `q`. */
static tn_tensor *row_quantiles(tn_scope *s, tn_tensor *rows, tn_tensor *q, tn_quantile_method method) {
    if (!tn_count(q)) return tn_add(s, tn_slice(s, rows, 1, 0, 0, 1), q);
    if (!tn_dim(s, rows, 1))
        rows = tn_pad(s, tn_astype(s, rows, TN_F32), TN_INTS(0, 0), TN_INTS(0, 1), tn_float(s, NAN));
    int64_t last = tn_dim(s, rows, 1) - 1;
    ranking r = ranked(s, rows, q);
    tn_tensor *place = tn_multiply(s, q, tn_int(s, last)), *fixed = tn_detach(s, place);
    if (method == TN_QUANTILE_NEAREST) return elements_at(s, &r, tn_round(s, fixed));
    tn_tensor *below = tn_floor(s, fixed), *above = tn_ceil(s, fixed);
    if (method == TN_QUANTILE_LOWER) return elements_at(s, &r, below);
    if (method == TN_QUANTILE_HIGHER) return elements_at(s, &r, above);
    return between(s, elements_at(s, &r, below), elements_at(s, &r, above),
                   method == TN_QUANTILE_LINEAR ? tn_subtract(s, place, below)
                                                : tn_astype(s, tn_float(s, 0.5), TN_F64));
}

static tn_tensor *quantiles(reduce_call *r, tn_tensor *q, tn_quantile_method method) {
    tn_scope *s = r->call.scope.s;
    bool interpolates = method == TN_QUANTILE_LINEAR || method == TN_QUANTILE_MIDPOINT;
    if ((unsigned)method > TN_QUANTILE_MIDPOINT)
        tn_fail(s, TN_ERR_ARGUMENT, "there is no method %d", (int)method);
    if (!r->count && !interpolates)
        tn_fail(s, TN_ERR_SHAPE, "an empty axis of %s has no element to pick", LABEL(r->x));
    if (!op_require_result_rank(s, tn_rank(q) + r->shape.rank)) return op_end(&r->call, NULL);

    tn_dtype dtype = interpolates ? dtype_real(r->x->dtype) : r->x->dtype;
    tn_tensor *columns =
        row_quantiles(s, as_rows(s, r), tn_reshape(s, tn_astype(s, q, TN_F64), TN_SHAPE(-1)), method);
    shape_buffer shape = shape_copy(tn_shape(q));
    for (int axis = 0; axis < r->shape.rank; axis++)
        shape.values[shape.rank++] = r->shape.values[axis];
    tn_tensor *out = tn_contiguous(s, tn_astype(s, tn_matrix_transpose(s, columns), dtype));
    return op_end(&r->call, tn_reshape(s, out, shape_ints(&shape)));
}

tn_tensor *tn_quantile(tn_scope *s, tn_tensor *x, tn_tensor *q, tn_ints axes, tn_quantile_method method,
                       tn_axes_mode mode) {
    op_call call;
    if (!op_begin(&call, s, "quantile", OPERANDS(x, q))) return NULL;
    reduce_call r;
    if (!reduce_begin(&r, s, "quantile", op_strong(s, x), axes, mode)) return op_end(&call, NULL);
    return op_end(&call, quantiles(&r, q, method));
}

tn_tensor *tn_median(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode) {
    reduce_call r;
    if (!reduce_begin(&r, s, "median", x, axes, mode)) return NULL;
    return quantiles(&r, tn_float(s, 0.5), TN_QUANTILE_LINEAR);
}
