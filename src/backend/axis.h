/*
 * Entries that work along one axis. A slice is the run of elements along it, with every other index fixed.
 * All operands are contiguous and apart from each other, and no output is empty.
 */
#ifndef TENON_BACKEND_AXIS_H
#define TENON_BACKEND_AXIS_H

#include "backend/backend.h"

/* A total order on a dtype. The two zeros are equal, and so are all NaNs, and all true values of bool. */
typedef struct {
    bool descending;
    bool nan_first; /* otherwise last, whichever the direction */
} sort_order;

struct axis_entries {
    /*
     * `x` is [..., n] of any dtype, and `indices` is i64[..., k] with k <= n. Gives the places of the first k
     * elements of each slice in `order`, in that order; of equal elements the lower place comes first. With
     * k = 1 this is argmax or argmin, and with k = n a stable argsort.
     */
    void (*argsort)(tn_scope *s, tn_tensor *indices, const tn_tensor *x, sort_order order);

    /*
     * May be NULL. `x` is [..., n] and `out` is [..., k] of the same dtype. Gives the elements at places
     * [first, first + k) of a stable sort along the last axis, with NaN last.
     */
    void (*sort)(tn_scope *s, tn_tensor *out, const tn_tensor *x, int64_t first, bool descending);

    /*
     * `sorted` is a vector, perhaps empty, that ascends with NaN last. `values` is of the same dtype, and
     * `places` is i64 of its shape. Counts the elements that come before each value, and with `after_equals`
     * those equal to it too. If `sorted` is out of order, each count is still from 0 to its length.
     */
    void (*search)(tn_scope *s, tn_tensor *places, const tn_tensor *sorted, const tn_tensor *values,
                   bool after_equals);

    /*
     * Running results of REDUCE_SUM or REDUCE_PRODUCT along `axis`. Both tensors are of one dtype: f32 or
     * f64, carried in f64, or i64 or u64, which wrap. `out` has the shape of `x`, or is one longer along
     * `axis`, and each slice then starts with the identity; `x` may then be empty.
     */
    void (*scan)(tn_scope *s, tn_tensor *out, const tn_tensor *x, int axis, reduction kind);

    /*
     * Along the last axis, in f32 or f64; both tensors have one shape and dtype. With d = x - max(x), gives
     * exp(d) / sum(exp(d)), or with `logarithm` d - log(sum(exp(d))). Infinities get no special care.
     */
    void (*softmax)(tn_scope *s, tn_tensor *out, const tn_tensor *x, bool logarithm);
};

#endif
