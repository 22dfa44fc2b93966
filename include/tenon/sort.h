/*
 * Order: the indices of extremes, sorting, quantiles, searching and sets. 8-bit floats are refused, and
 * complex numbers have no order. Every index is i64. Integers and floats are compared exactly. The two zeros
 * are equal, and of equal elements the one at the lower index comes first. A value's gradient goes to the
 * element that was picked.
 */
#ifndef TENON_SORT_H
#define TENON_SORT_H

#include <tenon/list.h>
#include <tenon/reduce.h>

/**
 * The index of the largest or smallest element along `axis`, or of the first NaN. An empty axis is an error.
 */
TN_API tn_tensor *tn_argmax(tn_scope *s, tn_tensor *x, int axis, tn_axes_mode mode);
TN_API tn_tensor *tn_argmin(tn_scope *s, tn_tensor *x, int axis, tn_axes_mode mode);

/** Which end of the order tn_topk takes. */
typedef enum tn_extreme { TN_LARGEST = 0, TN_SMALLEST = 1 } tn_extreme;

/**
 * The `k` largest or smallest elements along `axis`, the most extreme first, as a list of "values" and
 * "indices". NaN counts as larger than any number. `k` is from 0 to the length of the axis.
 */
TN_API tn_list *tn_topk(tn_scope *s, tn_tensor *x, int64_t k, int axis, tn_extreme which);

/** Which way a sort runs. */
typedef enum tn_direction { TN_ASCENDING = 0, TN_DESCENDING = 1 } tn_direction;

/** The elements in order along `axis`, or their indices. Stable, with NaN last, in either direction. */
TN_API tn_tensor *tn_sort(tn_scope *s, tn_tensor *x, int axis, tn_direction direction);
TN_API tn_tensor *tn_argsort(tn_scope *s, tn_tensor *x, int axis, tn_direction direction);

/** What tn_quantile gives for a place between two elements. These are NumPy's methods of the same names. */
typedef enum tn_quantile_method {
    TN_QUANTILE_LINEAR = 0,  /**< Interpolates. */
    TN_QUANTILE_LOWER = 1,   /**< The lower element. */
    TN_QUANTILE_HIGHER = 2,  /**< The higher element. */
    TN_QUANTILE_NEAREST = 3, /**< The nearer; half way, the one at the even place. */
    TN_QUANTILE_MIDPOINT = 4 /**< Their mean. */
} tn_quantile_method;

/**
 * The value at place q (n - 1) among the n sorted elements along `axes`, or NaN if one is. `q` is from 0 to
 * 1, and its axes come first in the result. The methods that pick an element keep the dtype, and refuse an
 * empty axis. The others have the dtype of tn_mean, and give NaN for it.
 */
TN_API tn_tensor *tn_quantile(tn_scope *s, tn_tensor *x, tn_tensor *q, tn_ints axes,
                              tn_quantile_method method, tn_axes_mode mode);

/** The linear tn_quantile at 0.5: of an even count, the mean of the middle two. */
TN_API tn_tensor *tn_median(tn_scope *s, tn_tensor *x, tn_ints axes, tn_axes_mode mode);

/** Where among its equals tn_searchsorted puts a value. */
typedef enum tn_side { TN_LEFT = 0, TN_RIGHT = 1 } tn_side;

/**
 * For each of `values`, the index at which to insert it into the ascending vector `sorted`: to the left or
 * right of its equals. The order of `sorted` is not checked; if it is wrong, the indices are merely in range.
 */
TN_API tn_tensor *tn_searchsorted(tn_scope *s, tn_tensor *sorted, tn_tensor *values, tn_side side);

/** Whether each element of `x` equals any element of `members`, which may have any shape. NaN never does. */
TN_API tn_tensor *tn_isin(tn_scope *s, tn_tensor *x, tn_tensor *members);

/** The distinct elements of `x`, as an ascending vector. Each NaN is distinct. */
TN_API tn_tensor *tn_unique_values(tn_scope *s, tn_tensor *x);

/**
 * A list of the "values" that tn_unique_values gives; the "indices" at which they first occur in `x`, in
 * row-major order; the "inverse_indices" of each element of `x` among them, in the shape of `x`; and their
 * "counts".
 */
TN_API tn_list *tn_unique_all(tn_scope *s, tn_tensor *x);

/** As tn_unique_all, with only "values" and "counts". */
TN_API tn_list *tn_unique_counts(tn_scope *s, tn_tensor *x);

/** As tn_unique_all, with only "values" and "inverse_indices". */
TN_API tn_list *tn_unique_inverse(tn_scope *s, tn_tensor *x);

/**
 * How often each number from 0 to the largest occurs in `x`, a vector of integers or bool with none negative.
 * Zeros pad the result to `min_length`. `weights` may be NULL; if not it has the shape of `x`, and is added
 * up instead, to the dtype of tn_sum.
 */
TN_API tn_tensor *tn_bincount(tn_scope *s, tn_tensor *x, tn_tensor *weights, int64_t min_length);

#endif
