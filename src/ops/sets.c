/* Searching sorted elements, membership, and distinct elements. All stand on the stable sort. */
#include "backend/axis.h"
#include "ops/call.h"

#include <tenon/arrange.h>
#include <tenon/axis.h>
#include <tenon/complex.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/index.h>
#include <tenon/sort.h>
#include <tenon/view.h>

static tn_tensor *search(tn_scope *s, tn_tensor *sorted, tn_tensor *values, tn_dtype dtype, tn_side side) {
    tn_tensor *places = op_allocate(s, TN_I64, tn_shape(values));
    sorted = op_contiguous(s, sorted, dtype);
    values = op_contiguous(s, values, dtype);
    const struct axis_entries *device = backend_axis(s);
    if (device && places->count) device->search(s, places, sorted, values, side == TN_RIGHT);
    return places;
}

/*
 * No dtype need hold both operands. Each value is rounded to that of `sorted`, so that no element lies
 * between the two, and the way in which it moved says on which side of that number it belongs.
 */
static tn_tensor *search_rounded(tn_scope *s, tn_tensor *sorted, tn_tensor *values, tn_side side) {
    tn_dtype dtype = sorted->dtype == TN_BOOL ? TN_U8 : sorted->dtype;
    tn_tensor *near = tn_astype(s, values, dtype);
    sorted = op_contiguous(s, sorted, dtype);
    tn_tensor *left = search(s, sorted, near, dtype, TN_LEFT),
              *right = search(s, sorted, near, dtype, TN_RIGHT);
    tn_tensor *places = side == TN_LEFT ? tn_where(s, tn_less(s, near, values), right, left)
                                        : tn_where(s, tn_greater(s, near, values), left, right);
    return dtype_is_float(dtype) ? places
                                 : tn_where(s, tn_isnan(s, values), tn_int(s, tn_count(sorted)), places);
}

tn_tensor *tn_searchsorted(tn_scope *s, tn_tensor *sorted, tn_tensor *values, tn_side side) {
    op_call call;
    if (!op_begin(&call, s, "searchsorted", OPERANDS(sorted, values))) return NULL;
    op_require_rank(s, sorted, "sorted", 1, 1);
    if (side != TN_LEFT && side != TN_RIGHT)
        tn_fail(s, TN_ERR_ARGUMENT, "%d is neither TN_LEFT nor TN_RIGHT", (int)side);
    tn_dtype dtype = op_promote(s, call.operands);
    if (dtype_is_float(dtype) && (sorted->dtype != values->dtype || tensor_is_weak(values)))
        return op_end(&call, search_rounded(s, sorted, values, side));
    return op_end(&call, search(s, sorted, values, dtype, side));
}

static tn_tensor *flattened(tn_scope *s, tn_tensor *x) {
    return tn_reshape(s, x, TN_SHAPE(tn_count(x)));
}

/* Complex numbers cannot be searched for, so both sets are numbered together. */
static tn_tensor *complex_isin(tn_scope *s, tn_tensor *x, tn_tensor *members, tn_dtype dtype) {
    tn_tensor *first = flattened(s, tn_astype(s, x, dtype));
    tn_tensor *both = tn_concat(s, TN_TENSORS(first, flattened(s, members)), 0);
    tn_tensor *numbers = tn_list_at(s, tn_unique_inverse(s, both), 1);
    tn_tensor *own = tn_reshape(s, tn_slice(s, numbers, 0, 0, x->count, 1), tn_shape(x));
    return tn_isin(s, own, tn_slice(s, numbers, 0, x->count, TN_END, 1));
}

tn_tensor *tn_isin(tn_scope *s, tn_tensor *x, tn_tensor *members) {
    op_call call;
    if (!op_begin_complex(&call, s, "isin", OPERANDS(x, members))) return NULL;
    tn_dtype dtype = op_promote(s, call.operands);
    if (tensor_is_weak(members)) return op_end(&call, tn_equal(s, x, members));
    if (members->count == 0) return op_end(&call, tn_zeros(s, TN_BOOL, tn_shape(x)));
    if (dtype_is_complex(dtype)) return op_end(&call, complex_isin(s, x, members, dtype));
    tn_tensor *sorted = tn_sort(s, flattened(s, members), 0, TN_ASCENDING);
    /* Leaving the last member out of the search makes every place an index of some member. */
    tn_tensor *places = tn_searchsorted(s, tn_slice(s, sorted, 0, 0, -1, 1), x, TN_LEFT);
    return op_end(&call, tn_equal(s, tn_take(s, sorted, places, 0), x));
}

enum { WITH_INDICES = 1, WITH_INVERSE = 2, WITH_COUNTS = 4 };

/* For each sorted element, whether a run of equal ones starts there; and one more true for the end. */
static tn_tensor *run_edges(tn_scope *s, tn_tensor *sorted) {
    tn_tensor *edges = tn_ones(s, TN_BOOL, TN_SHAPE(tn_count(sorted) + 1));
    tn_tensor *later = tn_slice(s, sorted, 0, 1, TN_END, 1), *earlier = tn_slice(s, sorted, 0, 0, -1, 1);
    tn_assign(s, tn_slice(s, edges, 0, 1, -1, 1), tn_not_equal(s, later, earlier));
    return edges;
}

/* Numbers the runs from 0, and sends each element's number back to where the element came from. */
static tn_tensor *run_numbers(tn_scope *s, tn_tensor *edges, tn_tensor *order) {
    tn_tensor *ends_so_far = tn_cumulative_sum(s, tn_slice(s, edges, 0, 1, TN_END, 1), 0, true);
    tn_tensor *numbers = tn_slice(s, ends_so_far, 0, 0, -1, 1);
    return tn_scatter_add(s, tn_zeros(s, TN_I64, tn_shape(order)), order, numbers, 0);
}

/* Complex numbers go by their real parts, and then by their imaginary ones. */
static tn_tensor *ascending_order(tn_scope *s, tn_tensor *flat) {
    if (!dtype_is_complex(tn_dtype_of(flat))) return tn_argsort(s, flat, 0, TN_ASCENDING);
    tn_tensor *order = ascending_order(s, tn_imag(s, flat));
    return tn_take(s, order, ascending_order(s, tn_take(s, tn_real(s, flat), order, 0)), 0);
}

typedef struct {
    int64_t least, count;
} integer_range;

/* The range of a long tensor of integers, if a table over it would be small; otherwise an empty one. */
static integer_range small_range(tn_scope *s, tn_tensor *x) {
    if (!dtype_is_integer(x->dtype) || x->dtype == TN_U64 || x->count < 4096) return (integer_range){0};
    int64_t least = tn_item_int(s, tn_min(s, x, TN_ALL_AXES, TN_DROP_AXES));
    uint64_t span = (uint64_t)tn_item_int(s, tn_max(s, x, TN_ALL_AXES, TN_DROP_AXES)) - (uint64_t)least;
    return (integer_range){least, span < (uint64_t)x->count ? (int64_t)span + 1 : 0};
}

/* The index of each element of `flat` among its distinct `values`, from a table over their range. */
static tn_tensor *looked_up(tn_scope *s, tn_tensor *flat, tn_tensor *values, integer_range range) {
    tn_tensor *least = tn_int(s, range.least);
    tn_tensor *numbers = tn_arange(s, TN_I64, 0, tn_count(values), 1);
    tn_tensor *table = tn_scatter_add(s, tn_zeros(s, TN_I64, TN_SHAPE(range.count)),
                                      tn_subtract(s, tn_astype(s, values, TN_I64), least), numbers, 0);
    return tn_take(s, table, tn_subtract(s, tn_astype(s, flat, TN_I64), least), 0);
}

static tn_list *unique(tn_scope *s, const char *name, tn_tensor *x, unsigned parts) {
    op_call call;
    if (!op_begin_complex(&call, s, name, OPERANDS(x))) return NULL;
    integer_range range = parts & WITH_INVERSE ? small_range(s, x) : (integer_range){0};
    bool needs_order =
        parts & WITH_INDICES || (parts & WITH_INVERSE && !range.count) || dtype_is_complex(x->dtype);
    tn_tensor *flat = flattened(s, x), *order = needs_order ? ascending_order(s, flat) : NULL;
    tn_tensor *sorted = needs_order ? tn_take(s, flat, order, 0) : tn_sort(s, flat, 0, TN_ASCENDING);
    tn_tensor *edges = run_edges(s, sorted), *bounds = tn_list_at(s, tn_nonzero(s, edges), 0);
    tn_tensor *starts = tn_slice(s, bounds, 0, 0, -1, 1);
    tn_tensor *values = tn_take(s, sorted, starts, 0);
    tn_list *found = TN_LIST(s, {"values", values});
    if (parts & WITH_INDICES) tn_list_append(s, found, "indices", tn_take(s, order, starts, 0));
    if (parts & WITH_INVERSE) {
        tn_tensor *inverse = range.count ? looked_up(s, flat, values, range) : run_numbers(s, edges, order);
        tn_list_append(s, found, "inverse_indices", tn_reshape(s, inverse, tn_shape(x)));
    }
    if (parts & WITH_COUNTS) tn_list_append(s, found, "counts", tn_diff(s, bounds, 0, 1));
    return op_end(&call, found);
}

tn_tensor *tn_unique_values(tn_scope *s, tn_tensor *x) {
    op_call call;
    if (!op_begin_complex(&call, s, "unique_values", OPERANDS(x))) return NULL;
    return op_end(&call, tn_list_at(s, unique(s, "unique_values", x, 0), 0));
}

tn_list *tn_unique_all(tn_scope *s, tn_tensor *x) {
    return unique(s, "unique_all", x, WITH_INDICES | WITH_INVERSE | WITH_COUNTS);
}

tn_list *tn_unique_counts(tn_scope *s, tn_tensor *x) {
    return unique(s, "unique_counts", x, WITH_COUNTS);
}

tn_list *tn_unique_inverse(tn_scope *s, tn_tensor *x) {
    return unique(s, "unique_inverse", x, WITH_INVERSE);
}
