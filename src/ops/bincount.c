/* Counting how often each small integer occurs. */
#include "ops/call.h"

#include <tenon/index.h>
#include <tenon/sort.h>
#include <tenon/view.h>

enum { PIECES = 8, FEWEST_IN_A_PIECE = 8192 };

/* Checks the labels. */
static int64_t bins_needed(tn_scope *s, tn_tensor *x) {
    if (!tn_count(x)) return 0;
    int64_t least = tn_item_int(s, tn_min(s, x, TN_ALL_AXES, TN_DROP_AXES));
    int64_t most = tn_item_int(s, tn_max(s, x, TN_ALL_AXES, TN_DROP_AXES));
    if (least < 0) tn_fail(s, TN_ERR_ARGUMENT, "x holds %" PRId64 ", but must not be negative", least);
    if (most == INT64_MAX) tn_fail(s, TN_ERR_LIMIT, "the number of bins overflows 64 bits");
    return scope_ok(s) ? most + 1 : 0;
}

/* Threads can count a piece each, which pays if the bins are few. */
static tn_tensor *counts(tn_scope *s, tn_tensor *x, int64_t bins) {
    int64_t length = tn_count(x) / PIECES;
    tn_tensor *one = tn_int(s, 1);
    if (length < FEWEST_IN_A_PIECE || bins > length / 8)
        return tn_scatter_add(s, tn_zeros(s, TN_I64, TN_SHAPE(bins)), x, one, 0);
    tn_tensor *pieces = tn_reshape(s, tn_slice(s, x, 0, 0, PIECES * length, 1), TN_SHAPE(PIECES, length));
    tn_tensor *each =
        tn_scatter_add_along_axis(s, tn_zeros(s, TN_I64, TN_SHAPE(PIECES, bins)), pieces, one, 1);
    return tn_scatter_add(s, tn_sum(s, each, TN_AXES(0), TN_DROP_AXES),
                          tn_slice(s, x, 0, PIECES * length, TN_END, 1), one, 0);
}

tn_tensor *tn_bincount(tn_scope *s, tn_tensor *x, tn_tensor *weights, int64_t min_length) {
    op_call call;
    if (!op_begin_complex(&call, s, "bincount", weights ? OPERANDS(x, weights) : OPERANDS(x))) return NULL;
    if (x->dtype != TN_BOOL && !dtype_is_integer(x->dtype))
        tn_fail(s, TN_ERR_DTYPE, "x must be integers, got %s", LABEL(x));
    op_require_rank(s, x, "x", 1, 1);
    if (weights && !shape_equal(tn_shape(weights), tn_shape(x)))
        tn_fail(s, TN_ERR_SHAPE, "the weights %s differ in shape from x, %s", LABEL(weights), LABEL(x));
    if (min_length < 0)
        tn_fail(s, TN_ERR_ARGUMENT, "the least length is %" PRId64 ", but must be 0 or more", min_length);
    if (x->dtype == TN_BOOL) x = tn_astype(s, x, TN_U8);
    int64_t bins = larger(bins_needed(s, x), min_length);
    if (!weights) return op_end(&call, counts(s, x, bins));
    tn_tensor *zeros = tn_zeros(s, dtype_summed(weights->dtype), TN_SHAPE(bins));
    return op_end(&call, tn_scatter_add(s, zeros, x, weights, 0));
}
