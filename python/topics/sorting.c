/* Order: the indices of extremes, sorting, searching and sets. */
#include "binding.h"

static PyObject *find_extreme(call *c, PyObject *const *arg,
                              tn_tensor *(*operation)(tn_scope *, tn_tensor *, int, tn_axes_mode)) {
    tn_tensor *x = as_tensor(c, arg[0]);
    int64_t ones[TN_MAX_RANK];
    tn_ints kept = {ones, (size_t)tn_rank(x)};
    for (size_t i = 0; i < kept.count; i++)
        ones[i] = 1;
    int axis = as_axis_or_flatten(c, arg[1], &x);
    tn_axes_mode mode = as_axes_mode(c, arg[2]);
    tn_tensor *indices = operation(call_work(c), x, axis, mode);
    return give_tensor(c,
                       arg[1] == Py_None && mode == TN_KEEP_AXES ? tn_reshape(c->s, indices, kept) : indices);
}

FUNCTION(argmax, "x, /, axis=None, *, keepdims=False",
         "The index of the first largest element, or of the first NaN.") {
    return find_extreme(c, arg, tn_argmax);
}

FUNCTION(argmin, "x, /, axis=None, *, keepdims=False",
         "The index of the first smallest element, or of the first NaN.") {
    return find_extreme(c, arg, tn_argmin);
}

static PyObject *put_in_order(call *c, PyObject *const *arg,
                              tn_tensor *(*operation)(tn_scope *, tn_tensor *, int, tn_direction)) {
    tn_tensor *x = as_tensor(c, arg[0]);
    int axis = as_axis(c, arg[1]);
    tn_direction direction = as_bool(c, arg[2]) ? TN_DESCENDING : TN_ASCENDING;
    return give_tensor(c, operation(call_work(c), x, axis, direction));
}

FUNCTION(sort, "x, /, axis=-1, *, descending=False, stable=True",
         "The elements in order. Always stable, with NaN last.") {
    return put_in_order(c, arg, tn_sort);
}

FUNCTION(argsort, "x, /, axis=-1, *, descending=False, stable=True", "The indices that sort would take.") {
    return put_in_order(c, arg, tn_argsort);
}

FUNCTION(topk, "x, /, k, axis=-1, *, largest=True",
         "The values and indices of the k most extreme elements, in order.") {
    tn_tensor *x = as_tensor(c, arg[0]);
    int64_t k = as_int(c, arg[1]);
    int axis = as_axis(c, arg[2]);
    tn_extreme which = as_bool(c, arg[3]) ? TN_LARGEST : TN_SMALLEST;
    return give_result(c, tn_topk(call_work(c), x, k, axis, which), "TopkResult");
}

FUNCTION(searchsorted, "x1, x2, /, *, side='left', sorter=None",
         "Where to insert each of x2 into the ascending vector x1.") {
    tn_tensor *x[2];
    as_compared(c, arg, x);
    tn_side side = as_choice(c, arg[2], "side", "left|right");
    tn_tensor *sorter = arg[3] == Py_None ? NULL : as_indices(c, arg[3]);
    tn_scope *s = call_work(c);
    return give_tensor(c, tn_searchsorted(s, sorter ? tn_take(s, x[0], sorter, 0) : x[0], x[1], side));
}

FUNCTION(isin, "x1, x2, /, *, invert=False", "Whether each element of x1 equals any element of x2.") {
    tn_tensor *x[2];
    as_compared(c, arg, x);
    bool invert = as_bool(c, arg[2]);
    tn_tensor *found = tn_isin(call_work(c), x[0], x[1]);
    return give_tensor(c, invert ? tn_logical_not(c->s, found) : found);
}

FUNCTION(unique_values, "x, /", "The distinct elements, ascending. Each NaN is distinct.") {
    tn_tensor *x = as_tensor(c, arg[0]);
    return give_tensor(c, tn_unique_values(call_work(c), x));
}

FUNCTION(unique_counts, "x, /", "The distinct values and their counts.") {
    tn_tensor *x = as_tensor(c, arg[0]);
    return give_result(c, tn_unique_counts(call_work(c), x), "UniqueCountsResult");
}

FUNCTION(unique_inverse, "x, /", "The distinct values, and the index of each element among them.") {
    tn_tensor *x = as_tensor(c, arg[0]);
    return give_result(c, tn_unique_inverse(call_work(c), x), "UniqueInverseResult");
}

FUNCTION(unique_all, "x, /",
         "The distinct values, their first indices, the inverse indices and the counts.") {
    tn_tensor *x = as_tensor(c, arg[0]);
    return give_result(c, tn_unique_all(call_work(c), x), "UniqueAllResult");
}

FUNCTION(quantile, "x, q, /, axis=None, *, method='linear', keepdims=False",
         "The values at the shares `q`, from 0 to 1, of the way through the sorted elements; NaN if any is. "
         "Between two, `method` is 'linear', 'lower', 'higher', 'nearest' or 'midpoint'.") {
    tn_tensor *x = as_tensor(c, arg[0]), *q = as_beside(c, arg[1], TN_F64);
    if (!is_tensor(arg[1]) && !is_number(arg[1])) q = tn_to_device(c->s, q, tn_device_of(x));
    tn_ints axes = as_axes(c, arg[2]);
    tn_quantile_method method = as_choice(c, arg[3], "method", "linear|lower|higher|nearest|midpoint");
    tn_axes_mode mode = as_axes_mode(c, arg[4]);
    call_weigh_shape(c, TN_SHAPE(tn_count(x), tn_count(q)));
    return give_tensor(c, tn_quantile(call_work(c), x, q, axes, method, mode));
}

FUNCTION(median, "x, /, axis=None, *, keepdims=False",
         "The middle element, or the mean of the middle two; NaN if any is. Integers give float32.") {
    tn_tensor *x = as_tensor(c, arg[0]);
    tn_ints axes = as_axes(c, arg[1]);
    tn_axes_mode mode = as_axes_mode(c, arg[2]);
    return give_tensor(c, tn_median(call_work(c), x, axes, mode));
}

FUNCTION(bincount, "x, /, weights=None, minlength=0",
         "How often each number from 0 up occurs in the vector x, or the sum of its `weights`.") {
    tn_tensor *x = as_indices(c, arg[0]), *weights = arg[1] == Py_None ? NULL : as_tensor(c, arg[1]);
    int64_t min_length = as_int(c, arg[2]);
    return give_tensor(c, tn_bincount(call_long_work(c), x, weights, min_length));
}

TOPIC(sorting) {
    static PyMethodDef functions[] = {
        ENTRY(argmax),        ENTRY(argmin),        ENTRY(sort),           ENTRY(argsort),    ENTRY(topk),
        ENTRY(searchsorted),  ENTRY(isin),          ENTRY(quantile),       ENTRY(median),     ENTRY(bincount),
        ENTRY(unique_values), ENTRY(unique_counts), ENTRY(unique_inverse), ENTRY(unique_all), {0},
    };
    return PyModule_AddFunctions(module, functions);
}
