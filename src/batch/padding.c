/* Which columns are padded as a mask says, and which only happen to be as wide. */
#include "base/arithmetic.h"
#include "base/scope.h"
#include "batch/feed.h"

#include <tenon/tenon.h>

enum { CHUNK_ELEMENTS = 1 << 20 }; /* bounds the temporaries of a column that is mapped from a file */

static bool any(tn_scope *s, tn_tensor *flags) {
    return tn_item_int(s, tn_any(s, flags, TN_ALL_AXES, TN_DROP_AXES));
}

static tn_tensor *differs(tn_scope *s, tn_tensor *a, tn_tensor *b) {
    return tn_logical_and(s, tn_not_equal(s, a, b), tn_logical_or(s, tn_equal(s, a, a), tn_equal(s, b, b)));
}

/* Whether each row is zeros but for a single 1, which a sample with no label lacks. */
static bool is_one_hot(tn_scope *s, tn_tensor *rows) {
    if (tn_rank(rows) != 2) return false;
    tn_tensor *hot = tn_astype(s, rows, TN_BOOL);
    tn_tensor *counts = tn_count_nonzero(s, hot, TN_AXES(1), TN_DROP_AXES);
    return !any(s, tn_greater(s, counts, tn_int(s, 1))) && !any(s, tn_not_equal(s, rows, hot));
}

bool padding_fills(tn_scope *s, tn_tensor *column, tn_tensor *lengths) {
    int64_t samples = tn_dim(s, column, 0), width = tn_dim(s, column, 1);
    if (!tn_count(column)) return true;
    lengths = tn_to_device(s, lengths, tn_device_of(column));
    int64_t shortest = tn_item_int(s, tn_argmin(s, lengths, 0, TN_DROP_AXES));
    tn_tensor *filler = tn_select(s, tn_select(s, column, 0, shortest), 0, width - 1);
    tn_tensor *indices = tn_to_device(s, tn_arange(s, TN_I64, 0, width, 1), tn_device_of(column));
    bool is_uniform = true, one_hot = true, is_mask = true, is_zero = true;
    /* Whatever pads them. A count that never reaches 2 could be flags. */
    bool are_positions = tn_rank(column) == 2 && any(s, tn_greater(s, lengths, tn_int(s, 2)));
    int64_t step = larger(CHUNK_ELEMENTS / (tn_count(column) / samples), 1);
    tn_mark mark = tn_scope_mark(s);
    for (int64_t start = 0; scope_ok(s) && (is_uniform || are_positions) && start < samples; start += step) {
        tn_tensor *rows = tn_slice(s, column, 0, start, start + step, 1);
        tn_tensor *ends = tn_expand_dims(s, tn_slice(s, lengths, 0, start, start + step, 1), TN_AXES(1));
        tn_tensor *is_padding = tn_greater_equal(s, indices, ends), *is_odd = differs(s, rows, filler);
        while (tn_rank(is_odd) > 2)
            is_odd = tn_any(s, is_odd, TN_AXES(-1), TN_DROP_AXES);
        is_uniform = is_uniform && !any(s, tn_logical_and(s, is_padding, is_odd));
        are_positions = are_positions &&
                        !any(s, tn_logical_not(s, tn_logical_or(s, is_padding, tn_equal(s, rows, indices))));
        one_hot = one_hot && is_one_hot(s, rows);
        is_zero = is_zero && !any(s, rows);
        is_mask = is_mask && one_hot && !any(s, tn_equal(s, is_padding, tn_astype(s, rows, TN_BOOL)));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    return are_positions || (is_uniform && (!one_hot || is_mask || is_zero));
}
