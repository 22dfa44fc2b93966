/* Splitting a tensor into views along an axis. */
#include "ops/call.h"

#include <tenon/arrange.h>
#include <tenon/view.h>

enum { MOST_SLICES = 1 << 24 }; /* a broadcast axis may be any length, but each view takes memory */

tn_list *tn_unstack(tn_scope *s, tn_tensor *x, int axis) {
    op_call call;
    if (!op_begin_any(&call, s, "unstack", OPERANDS(x))) return NULL;
    int64_t count = tn_dim(s, x, axis);
    if (count > MOST_SLICES)
        tn_fail(s, TN_ERR_LIMIT, "axis %d of %s is past the limit of %d slices", axis, LABEL(x), MOST_SLICES);
    tn_list *slices = tn_list_new(s);
    for (int64_t i = 0; i < count && scope_ok(s); i++)
        tn_list_append(s, slices, NULL, tn_select(s, x, axis, i));
    return op_end(&call, slices);
}

tn_list *tn_split(tn_scope *s, tn_tensor *x, int64_t sections, int axis) {
    op_call call;
    if (!op_begin_any(&call, s, "split", OPERANDS(x))) return NULL;
    int64_t length = tn_dim(s, x, axis);
    if (sections < 1)
        tn_fail(s, TN_ERR_ARGUMENT, "sections is %" PRId64 ", but must be 1 or more", sections);
    else if (length % sections)
        tn_fail(s, TN_ERR_SHAPE, "axis %d of %s does not divide into %" PRId64 " equal parts", axis, LABEL(x),
                sections);
    else if (sections > MOST_SLICES)
        tn_fail(s, TN_ERR_LIMIT, "%" PRId64 " parts are past the limit of %d", sections, MOST_SLICES);
    tn_list *parts = tn_list_new(s);
    for (int64_t i = 0; i < sections && scope_ok(s); i++)
        tn_list_append(s, parts, NULL,
                       tn_slice(s, x, axis, length / sections * i, length / sections * (i + 1), 1));
    return op_end(&call, parts);
}

tn_list *tn_split_at(tn_scope *s, tn_tensor *x, tn_ints indices, int axis) {
    op_call call;
    if (!op_begin_any(&call, s, "split_at", OPERANDS(x))) return NULL;
    if (indices.count) scope_require(s, indices.values, "indices");
    if (indices.count >= MOST_SLICES)
        tn_fail(s, TN_ERR_LIMIT, "%zu indices are past the limit of %d parts", indices.count, MOST_SLICES);
    tn_list *parts = tn_list_new(s);
    for (size_t i = 0; i <= indices.count && scope_ok(s); i++) {
        int64_t start = i ? indices.values[i - 1] : 0, stop = i < indices.count ? indices.values[i] : TN_END;
        tn_list_append(s, parts, NULL, tn_slice(s, x, axis, start, stop, 1));
    }
    return op_end(&call, parts);
}
