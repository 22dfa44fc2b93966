/* The inside of a sparse matrix, and what its operations share. */
#ifndef TENON_SPARSE_MATRIX_H
#define TENON_SPARSE_MATRIX_H

#include "sparse/pattern.h"

#include <tenon/sparse.h>

struct tn_sparse {
    handle handle;
    pattern_view view;
    int64_t shape[2];
    tn_tensor *values;
};

/* For values that fit the pattern. */
tn_sparse *sparse_new(tn_scope *s, pattern_view g, tn_tensor *values);

/* A matrix takes part in op_begin as its values. */
static inline tn_tensor *sparse_operand(const tn_sparse *a) {
    return a ? a->values : NULL;
}

#define NAMED_OPERANDS(names, ...) \
    ((op_operands){(tn_tensor *const[]){__VA_ARGS__}, COUNT_OF(((tn_tensor *const[]){__VA_ARGS__})), names})
#define MATRIX(a) NAMED_OPERANDS(#a, sparse_operand(a))
#define MATRICES(a, b) NAMED_OPERANDS(#a ", " #b, sparse_operand(a), sparse_operand(b))
#define MATRIX_AND(a, ...) NAMED_OPERANDS(#a ", " #__VA_ARGS__, sparse_operand(a), __VA_ARGS__)

/* The shape of the dense form: rows, columns, and channels if the values are vectors. */
shape_buffer sparse_dense_shape(const tn_sparse *a);

/* That with the dtype, as in "f32[4, 5]", for a message. Lives to the end of the statement. */
shape_label sparse_describe(const tn_sparse *a);
#define SPARSE_LABEL(a) (sparse_describe(a).text)

/* The shape of `count` values like these. */
shape_buffer sparse_values_shape(const tn_tensor *values, int64_t count);

/* Each returns whether the scope is still good. */
bool sparse_require_scalar_values(tn_scope *s, const tn_sparse *a);
bool sparse_require_alike(tn_scope *s, const tn_sparse *a, const tn_sparse *b); /* in shape and channels */

/*
 * Checks that `indices` is a vector of integers below `*size`, and returns it on the host. A negative `*size`
 * is set to the least that serves.
 */
tn_tensor *sparse_checked_indices(tn_scope *s, tn_tensor *indices, const char *name, int64_t *size);

/* The rows of `x` that `picks` names, which are in range and on any device; all of them for NULL. Recorded.
 */
tn_tensor *sparse_pick(tn_scope *s, tn_tensor *x, tn_tensor *picks);

/* The seed of a `sampling`. */
static inline uint64_t sparse_draw_seed(tn_scope *s, tn_generator *generator) {
    return (uint64_t)tn_item_int(s, tn_random_integer(s, generator, TN_I64, TN_SCALAR, 0, INT64_MAX));
}

/* Whether loops over positions may move these along too: packed scalars of 4 or 8 bytes, on the host, and
 * unrecorded. */
static inline bool sparse_values_are_plain(const tn_scope *s, tn_tensor *values) {
    return scope_ok(s) && s->device == TN_CPU && values->rank == 1 && values->contiguous &&
           dtype_size(values->dtype) >= 4 && !record_needed(s, &values, 1);
}

/* The dtype in which products of `dtype` are worked out. */
static inline tn_dtype sparse_product_dtype(tn_dtype dtype) {
    return dtype_is_float(dtype) ? dtype_working(dtype) : TN_I64;
}

/* A division of a pattern's entries into groups. */
typedef struct {
    pattern_view view;
    array_kind pointers, members;
} grouping;

static inline grouping by_line(pattern_view g) {
    return (grouping){g, ARRAY_POINTERS, ARRAY_LINES};
}

static inline grouping by_position(pattern_view g) {
    return (grouping){g, ARRAY_RUNS, ARRAY_RUN_OF};
}

/* A result for each group, which is 0 if it is empty. It is of f32, f64, i64 or u64, and is recorded. */
tn_tensor *group_fold(tn_scope *s, grouping groups, tn_tensor *values, reduction kind);

/* For each entry, its group's row of `x`. Recorded. */
tn_tensor *group_spread(tn_scope *s, grouping groups, tn_tensor *x);

/* The two in turn: for each entry, the fold of its group. `groups` points to a grouping. */
tn_tensor *group_fold_each(tn_scope *s, const void *groups, tn_tensor *values, reduction kind);

/* How many entries each group has, but at least 1, in a shape that broadcasts to `rank` axes of results. */
tn_tensor *group_sizes(tn_scope *s, grouping groups, int rank);

/* tn_sparse_coalesce, with the values converted to `dtype` first. */
tn_sparse *sparse_coalesced(tn_scope *s, const tn_sparse *a, tn_dtype dtype);

#endif
