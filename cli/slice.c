/* The option --slice. */
#include "command.h"

#include <stdlib.h>
#include <string.h>

static bool take(const char **at, const char *token) {
    *at += strspn(*at, " ");
    bool found = strncmp(*at, token, strlen(token)) == 0;
    if (found) *at += strlen(token);
    return found;
}

static bool take_integer(const char **at, int64_t *value) {
    const char *start = *at;
    int64_t found = strtoll(start, (char **)at, 10);
    if (*at > start) *value = found;
    return *at > start;
}

static bool take_item(const char **at, tn_index_item *item) {
    *item = TN_ELLIPSIS;
    if (take(at, "...")) return true;
    *item = TN_WHOLE;
    bool has_start = take_integer(at, &item->start);
    if (!take(at, ":")) {
        item->kind = TN_INDEX_AT;
        return has_start;
    }
    take_integer(at, &item->stop);
    if (take(at, ":")) take_integer(at, &item->step);
    if (!has_start && item->step < 0) item->start = -1;
    return true;
}

static int64_t clamped(int64_t index, int64_t size) {
    if (index < 0) index = index < -size ? 0 : index + size;
    return index < size ? index : size;
}

/* A matrix keeps both its axes. */
static tn_sparse *slice_sparse(tn_scope *s, tn_sparse *a, tn_index_items items) {
    if (items.count > 2)
        tn_fail(s, TN_ERR_INDEX, "--slice has %zu items, and a matrix has 2 axes", items.count);
    for (int axis = 0; axis < (int)items.count && !tn_error(s); axis++) {
        tn_index_item item = items.values[axis];
        if (item.kind == TN_INDEX_ELLIPSIS) continue;
        int64_t size = tn_sparse_shape(a).values[axis], start = clamped(item.start, size);
        int64_t stop = item.kind == TN_INDEX_AT ? start + (start < size) : clamped(item.stop, size);
        if (item.kind == TN_INDEX_AT && (item.start >= size || item.start < -size))
            tn_fail(s, TN_ERR_INDEX, "--slice: %" PRId64 " is out of range for an axis of %" PRId64,
                    item.start, size);
        if (item.step != 1)
            tn_fail(s, TN_ERR_INDEX, "--slice takes no step for a sparse matrix; add --dense");
        a = tn_sparse_slice(s, a, axis, start, stop > start ? stop : start);
    }
    return a;
}

array slice_array(tn_scope *s, array a, const char *text) {
    if (!text) return a;
    tn_index_item items[TN_MAX_RANK + 1];
    size_t count = 0;
    const char *at = text;
    bool bracketed = take(&at, "["), good;
    do
        good = count <= TN_MAX_RANK && take_item(&at, &items[count++]);
    while (good && take(&at, ","));
    if (!good || (bracketed && !take(&at, "]")) || at[strspn(at, " ")])
        tn_fail(s, TN_ERR_ARGUMENT, "--slice '%s' is wrong at column %td; it is like '0, 2:5, ...'", text,
                at - text + 1);
    if (a.sparse) return (array){.sparse = slice_sparse(s, a.sparse, (tn_index_items){items, count})};
    return (array){.dense = tn_index(s, a.dense, (tn_index_items){items, count})};
}
