/* From a collection of samples to the graph that joins each to those most like it. */
#ifndef EXAMPLES_NEIGHBOURS_H
#define EXAMPLES_NEIGHBOURS_H

#include <inttypes.h>
#include <math.h>
#include <tenon/tenon.h>

enum { NEIGHBOURS = 10, NEIGHBOUR_BATCH = 256 };

/* Each sample, of any shape and dtype, as an f32 row of length 1. The product of two is their cosine. */
static inline tn_tensor *unit_rows(tn_scope *s, tn_tensor *samples) {
    tn_tensor *rows = tn_reshape(s, samples, TN_SHAPE(tn_dim(s, samples, 0), -1));
    return tn_normalize(s, tn_astype(s, rows, TN_F32), 1);
}

/* For each row of a batch, the numbers of its nearest others among `rows`. */
static inline tn_tensor *nearest_others(tn_scope *s, tn_list *batch, tn_tensor *rows) {
    tn_tensor *cosines = tn_matmul(s, tn_list_get(s, batch, "row"), tn_matrix_transpose(s, rows));
    tn_tensor *each = tn_arange(s, TN_I64, 0, tn_dim(s, cosines, 0), 1);
    tn_tensor *itself = tn_list_get(s, batch, "number");
    tn_index_assign(s, cosines, TN_INDEX(TN_BY(each), TN_BY(itself)), tn_float(s, -INFINITY));
    return tn_list_get(s, tn_topk(s, cosines, NEIGHBOURS, 1, TN_LARGEST), "indices");
}

/* A + A^T, where row i of A has a 1 for each of the nearest others of sample i, by cosine. */
static inline tn_sparse *neighbour_graph(tn_scope *s, tn_tensor *samples) {
    int64_t count = tn_dim(s, samples, 0);
    if (count <= NEIGHBOURS)
        tn_fail(s, TN_ERR_SHAPE, "%" PRId64 " samples are too few to have %d neighbours each", count,
                NEIGHBOURS);
    tn_tensor *rows = unit_rows(s, samples), *numbers = tn_arange(s, TN_I64, 0, count, 1);
    tn_tensor *nearest = tn_empty(s, TN_I64, TN_SHAPE(count, NEIGHBOURS));

    /* Batches keep all count x count cosines from being in memory at once. Each is a view of its columns. */
    tn_list *columns = TN_LIST(s, {"row", rows}, {"number", numbers}, {"nearest", nearest});
    tn_batcher *batcher = tn_batcher_from_list(
        s, columns, TN_OPTIONS(tn_batcher_options, .batch_size = NEIGHBOUR_BATCH, .keep_last = true));
    tn_mark mark = tn_scope_mark(s);
    for (tn_list *batch; (batch = tn_batcher_next(s, batcher));) {
        tn_assign(s, tn_list_get(s, batch, "nearest"), nearest_others(s, batch, rows));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }

    tn_tensor *from = tn_repeat(s, numbers, tn_int(s, NEIGHBOURS), 0);
    tn_tensor *to = tn_reshape(s, nearest, TN_SHAPE(-1));
    tn_sparse *a = tn_sparse_from_coo(s, TN_SHAPE(count, count), from, to, tn_ones(s, TN_F32, tn_shape(to)));
    return tn_sparse_add(s, a, tn_sparse_transpose(s, a));
}

/* D^-1/2 W D^-1/2, where the diagonal D holds the sums of the rows of W. */
static inline tn_sparse *normalise_by_degree(tn_scope *s, tn_sparse *w) {
    tn_tensor *scale = tn_reciprocal(s, tn_sqrt(s, tn_sparse_sum(s, w, TN_AXES(1))));
    tn_sparse *by_row = tn_sparse_multiply_vector(s, w, tn_expand_dims(s, scale, TN_AXES(1)));
    return tn_sparse_multiply_vector(s, by_row, scale);
}

#endif
