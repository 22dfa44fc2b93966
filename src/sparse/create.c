/* Making sparse matrices from the caller's indices and values. */
#include "base/pool.h"
#include "sparse/lookup.h"

#include <stdlib.h>
#include <tenon/arrange.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/view.h>

/* Sizes that are to be inferred are -1. A matrix is never laid out in full, so their product is no concern.
 */
static bool read_shape(tn_scope *s, tn_ints shape, int64_t sizes[2]) {
    sizes[0] = sizes[1] = -1;
    if (!ints_check(s, shape, "shape") || shape.count == 0) return scope_ok(s);
    if (shape.count != 2 || shape.values[0] < 0 || shape.values[1] < 0) {
        tn_fail(s, TN_ERR_SHAPE, "the shape must be two sizes that are not negative, got %s",
                SHAPE_LABEL(shape));
        return false;
    }
    sizes[0] = shape.values[0];
    sizes[1] = shape.values[1];
    return true;
}

static bool require_values(tn_scope *s, const tn_tensor *values, int64_t count) {
    if (op_require_rank(s, values, "values", 1, 2) && values->shape[0] != count)
        tn_fail(s, TN_ERR_SHAPE, "there are %" PRId64 " entries, but the values are %s", count,
                LABEL(values));
    return scope_ok(s);
}

/* A copy that the caller cannot spoil, in the dtype that a pattern of these sizes keeps. */
static tn_tensor *kept(tn_scope *s, tn_tensor *indices, const int64_t sizes[2], int64_t count) {
    tn_dtype dtype = index_dtype(index_needs_wide(sizes[0], sizes[1], count));
    return tn_dtype_of(indices) == dtype ? tn_copy(s, indices) : tn_astype(s, indices, dtype);
}

tn_sparse *tn_sparse_from_coo(tn_scope *s, tn_ints shape, tn_tensor *row, tn_tensor *col, tn_tensor *values) {
    op_call call;
    if (!op_begin(&call, s, "sparse_from_coo", OPERANDS(values))) return NULL;
    int64_t sizes[2], count = tn_count(row);
    read_shape(s, shape, sizes);
    row = sparse_checked_indices(s, row, "row", &sizes[0]);
    col = sparse_checked_indices(s, col, "col", &sizes[1]);
    if (tn_count(col) != count)
        tn_fail(s, TN_ERR_SHAPE, "row and col differ in length: %s and %s", LABEL(row), LABEL(col));
    require_values(s, values, count);
    pattern_view g =
        pattern_new(s, (tn_ints){sizes, 2}, kept(s, row, sizes, count), kept(s, col, sizes, count), 0);
    return op_end(&call, sparse_new(s, g, values));
}

/* Returns them on the host. A negative `*size` is set to their number of lines. */
static tn_tensor *checked_pointers(tn_scope *s, tn_tensor *pointers, int64_t count, int64_t *size) {
    int64_t past = -1;
    pointers = sparse_checked_indices(s, pointers, "pointers", &past);
    if (*size < 0) *size = larger(tn_count(pointers) - 1, 0);
    if (tn_count(pointers) - 1 != *size)
        tn_fail(s, TN_ERR_SHAPE, "pointers must be one longer than the size %" PRId64 ", got %s", *size,
                LABEL(pointers));
    tn_tensor *falls = tn_less(s, tn_slice(s, pointers, 0, 1, TN_END, 1), tn_slice(s, pointers, 0, 0, -1, 1));
    if (tn_item_int(s, tn_any(s, falls, TN_ALL_AXES, TN_DROP_AXES)))
        tn_fail(s, TN_ERR_INDEX, "pointers must never fall");
    int64_t first = tn_item_int(s, tn_select(s, pointers, 0, 0));
    if (first != 0 || past - 1 != count)
        tn_fail(s, TN_ERR_INDEX,
                "pointers must run from 0 to the %" PRId64 " entries, got %" PRId64 " to %" PRId64, count,
                first, past - 1);
    return pointers;
}

static tn_sparse *from_compressed(tn_scope *s, const char *name, int axis, tn_ints shape, tn_tensor *pointers,
                                  tn_tensor *across, tn_tensor *values) {
    op_call call;
    if (!op_begin(&call, s, name, OPERANDS(values))) return NULL;
    int64_t sizes[2], count = tn_count(across);
    read_shape(s, shape, sizes);
    across = sparse_checked_indices(s, across, axis ? "row" : "col", &sizes[!axis]);
    pointers = checked_pointers(s, pointers, count, &sizes[axis]);
    require_values(s, values, count);
    pattern_view g = pattern_from_pointers(s, TN_SHAPE(sizes[axis], sizes[!axis]),
                                           kept(s, pointers, sizes, count), kept(s, across, sizes, count), 0);
    return op_end(&call, sparse_new(s, pattern_along(g, axis), values));
}

tn_sparse *tn_sparse_from_csr(tn_scope *s, tn_ints shape, tn_tensor *pointers, tn_tensor *col,
                              tn_tensor *values) {
    return from_compressed(s, "sparse_from_csr", 0, shape, pointers, col, values);
}

tn_sparse *tn_sparse_from_csc(tn_scope *s, tn_ints shape, tn_tensor *pointers, tn_tensor *row,
                              tn_tensor *values) {
    return from_compressed(s, "sparse_from_csc", 1, shape, pointers, row, values);
}

tn_sparse *tn_sparse_from_diagonal(tn_scope *s, tn_ints shape, tn_tensor *values) {
    op_call call;
    if (!op_begin(&call, s, "sparse_from_diagonal", OPERANDS(values))) return NULL;
    int64_t sizes[2];
    if (read_shape(s, shape, sizes) && sizes[0] < 0 && op_require_rank(s, values, "values", 1, 2))
        sizes[0] = sizes[1] = values->shape[0];
    int64_t count = smaller(sizes[0], sizes[1]);
    require_values(s, values, count);
    s->device = TN_CPU;
    tn_tensor *lines = tn_arange(s, index_dtype(index_needs_wide(sizes[0], sizes[1], count)), 0, count, 1);
    return op_end(&call,
                  sparse_new(s, pattern_new(s, (tn_ints){sizes, 2}, lines, lines, FACTS_COALESCED), values));
}

/* What `given` puts along a diagonal of `length`: one number all the way, or the first of its own. */
static tn_tensor *diagonal_values(tn_scope *s, tn_tensor *given, int64_t offset, int64_t length) {
    if (!op_require_rank(s, given, "each diagonal", 0, 2)) return NULL;
    if (given->rank == 0) return tn_broadcast_to(s, given, TN_SHAPE(length));
    shape_buffer shape = sparse_values_shape(given, length);
    if (given->shape[0] == 1) return tn_broadcast_to(s, given, shape_ints(&shape));
    if (given->shape[0] < length)
        tn_fail(s, TN_ERR_SHAPE, "diagonal %" PRId64 " has %" PRId64 " positions, but its values are %s",
                offset, length, LABEL(given));
    return tn_slice(s, given, 0, 0, length, 1);
}

typedef struct {
    diagonal_run run;
    int64_t first; /* of its values */
} placed_diagonal;

static int by_offset(const void *first, const void *second) {
    const diagonal_run *a = first, *b = second;
    return (a->column - a->row > b->column - b->row) - (a->column - a->row < b->column - b->row);
}

/* Neighbouring rows that all meet the same diagonals. */
typedef struct {
    const placed_diagonal *diagonals;
    int64_t count, row, entry; /* the last two are its first */
    void *rows, *columns, *picks;
    bool wide;
} band;

static ALWAYS_INLINE void fill_rows(band b, int64_t begin, int64_t end, bool wide) {
    for (int64_t row = b.row + begin, at = b.entry + begin * b.count; row < b.row + end; row++)
        for (const placed_diagonal *d = b.diagonals; d < b.diagonals + b.count; d++, at++) {
            int64_t column = d->run.column + (row - d->run.row), pick = d->first + (row - d->run.row);
            index_set(b.rows, at, row, wide);
            index_set(b.columns, at, column, wide);
            index_set(b.picks, at, pick, wide);
        }
}

static void fill_band(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const band *b = context;
    if (b->wide)
        fill_rows(*b, begin, end, true);
    else
        fill_rows(*b, begin, end, false);
}

static int64_t row_after(const placed_diagonal *d) {
    return d->run.row + d->run.length;
}

/* Takes the entries of diagonals, none of them empty, row by row. */
static tn_sparse *interleaved(tn_scope *s, const int64_t sizes[2], placed_diagonal *d, size_t count,
                              tn_tensor *values) {
    qsort(d, count, sizeof *d, by_offset);
    for (size_t i = 1; i < count; i++)
        if (!by_offset(&d[i - 1], &d[i])) tn_fail(s, TN_ERR_ARGUMENT, "an offset is repeated");
    int64_t entries = values->shape[0];
    bool wide = index_needs_wide(sizes[0], sizes[1], entries);
    tn_tensor *rows = index_array_new(s, entries, wide), *columns = index_array_new(s, entries, wide),
              *picks = index_array_new(s, entries, wide);
    band b = {
        .rows = index_data(rows), .columns = index_data(columns), .picks = index_data(picks), .wide = wide};
    /* A row meets the diagonals from `low` up to `high`. Going down, the rightmost start first and end first.
     */
    for (size_t low = count, high = count; b.entry < entries && scope_ok(s);) {
        while (high > low && row_after(&d[high - 1]) == b.row)
            high--;
        if (low == high) b.row = d[low - 1].run.row;
        while (low && d[low - 1].run.row == b.row)
            low--;
        int64_t height = smaller(row_after(&d[high - 1]), low ? d[low - 1].run.row : sizes[0]) - b.row;
        b.diagonals = d + low;
        b.count = (int64_t)(high - low);
        pool_run_cancellable(s, height, divide_up(POOL_GRAIN, b.count), fill_band, &b);
        b.row += height;
        b.entry += height * b.count;
    }
    return sparse_new(s, pattern_new(s, (tn_ints){sizes, 2}, rows, columns, FACTS_COALESCED),
                      count > 1 ? sparse_pick(s, values, picks) : values);
}

tn_sparse *tn_sparse_from_diagonals(tn_scope *s, tn_ints shape, tn_tensors diagonals, tn_ints offsets) {
    op_call call;
    if (!op_begin(&call, s, "sparse_from_diagonals", (op_operands){diagonals.values, diagonals.count, NULL}))
        return NULL;
    if (offsets.count) scope_require(s, offsets.values, "offsets");
    if (diagonals.count == 0 || diagonals.count != offsets.count)
        tn_fail(s, TN_ERR_ARGUMENT, "needs one or more diagonals and an offset for each, got %zu and %zu",
                diagonals.count, offsets.count);
    int64_t sizes[2];
    if (!read_shape(s, shape, sizes)) return op_end(&call, NULL);
    if (sizes[0] < 0) {
        const tn_tensor *first = diagonals.values[0];
        if (first->rank == 0) tn_fail(s, TN_ERR_SHAPE, "a diagonal that is one number needs a shape");
        if (offsets.values[0] == INT64_MIN || __builtin_add_overflow(first->rank ? first->shape[0] : 0,
                                                                     magnitude(offsets.values[0]), &sizes[0]))
            tn_fail(s, TN_ERR_LIMIT, "the size of the matrix is past 63 bits");
        sizes[1] = sizes[0];
    }
    size_t count = diagonals.count;
    tn_dtype dtype = op_promote(s, call.operands);
    tn_tensor **values = scope_scratch(s, count, sizeof *values);
    placed_diagonal *placed = scope_scratch(s, count, sizeof *placed);
    int64_t entries = 0;
    size_t inside = 0;
    for (size_t i = 0; i < count && scope_ok(s); i++) {
        diagonal_run run = diagonal_run_of(sizes[0], sizes[1], offsets.values[i]);
        values[i] = diagonal_values(s, op_strong(s, tn_astype(s, diagonals.values[i], dtype)),
                                    offsets.values[i], run.length);
        if (run.length) placed[inside++] = (placed_diagonal){run, entries};
        if (__builtin_add_overflow(entries, run.length, &entries))
            tn_fail(s, TN_ERR_LIMIT, "the number of entries is past 63 bits");
    }
    tn_tensor *all = tn_concat(s, (tn_tensors){values, count}, 0);
    return op_end(&call, all ? interleaved(s, sizes, placed, inside, all) : NULL);
}

tn_sparse *tn_sparse_identity(tn_scope *s, tn_dtype dtype, tn_ints shape) {
    op_call call;
    if (!op_begin(&call, s, "sparse_identity", NO_OPERANDS)) return NULL;
    if (ints_check(s, shape, "shape") && shape.count != 2 && shape.count != 3)
        tn_fail(s, TN_ERR_SHAPE, "the shape must have two or three sizes, got %s", SHAPE_LABEL(shape));
    int64_t sizes[2];
    if (!read_shape(s, (tn_ints){shape.values, 2}, sizes)) return op_end(&call, NULL);
    int64_t values_shape[] = {smaller(sizes[0], sizes[1]), shape.values[shape.count - 1]};
    tn_tensor *ones = tn_ones(s, dtype, (tn_ints){values_shape, shape.count - 1});
    return op_end(&call, tn_sparse_from_diagonal(s, (tn_ints){sizes, 2}, ones));
}

tn_sparse *tn_sparse_with_values(tn_scope *s, tn_sparse *a, tn_tensor *values) {
    op_call call;
    if (!op_begin(&call, s, "sparse_with_values", OPERANDS(values))) return NULL;
    if (!scope_require(s, a, "a") || !require_values(s, values, tn_sparse_count(a)))
        return op_end(&call, NULL);
    return op_end(&call, sparse_new(s, a->view, values));
}
