/*
 * Sparse matrices: a shared, immutable pattern of positions, and an ordinary tensor with a value for each.
 *
 * Values have shape [entries], or [entries, channels] for a vector at each position, which is worked on
 * channel by channel. Entries keep the order they were given in and may repeat a position, and a stored zero
 * stays stored. Dtypes promote as dense ones do, and gradients flow through the values. A matrix is on its
 * values' device. Long sums accumulate in f64, so that they do not drift. Forms of a pattern that are cached
 * on first use are charged to the scope that made it.
 */
#ifndef TENON_SPARSE_H
#define TENON_SPARSE_H

#include <tenon/index.h>
#include <tenon/list.h>
#include <tenon/random.h>

/** As a matrix's shape: the smallest that holds its indices. */
#define TN_INFER_SHAPE TN_SCALAR

/**
 * Entry `k` is at (row[k], col[k]). Indices of any integer dtype are checked and copied; values are shared.
 */
TN_API tn_sparse *tn_sparse_from_coo(tn_scope *s, tn_ints shape, tn_tensor *row, tn_tensor *col,
                                     tn_tensor *values);

/**
 * As tn_sparse_from_coo, compressed: row `i` (csr) or column `i` (csc) has the entries from pointers[i] up to
 * pointers[i + 1].
 */
TN_API tn_sparse *tn_sparse_from_csr(tn_scope *s, tn_ints shape, tn_tensor *pointers, tn_tensor *col,
                                     tn_tensor *values);
TN_API tn_sparse *tn_sparse_from_csc(tn_scope *s, tn_ints shape, tn_tensor *pointers, tn_tensor *row,
                                     tn_tensor *values);

/** The positions of `x`, [rows, columns] or [rows, columns, channels], that are not all zero, row-major. */
TN_API tn_sparse *tn_sparse_from_dense(tn_scope *s, tn_tensor *x);

/** `values` along the main diagonal, which they must fill. An inferred shape is square. */
TN_API tn_sparse *tn_sparse_from_diagonal(tn_scope *s, tn_ints shape, tn_tensor *values);

/**
 * Each of `diagonals` along the diagonal that its offset names, above the main one if that is positive. One
 * value fills a diagonal, and values past its end are left out. The result is row-major. An inferred shape is
 * square, and holds the first diagonal exactly.
 */
TN_API tn_sparse *tn_sparse_from_diagonals(tn_scope *s, tn_ints shape, tn_tensors diagonals, tn_ints offsets);

/**
 * Ones along the main diagonal of `shape`: [rows, columns], or [rows, columns, channels] for vector values.
 */
TN_API tn_sparse *tn_sparse_identity(tn_scope *s, tn_dtype dtype, tn_ints shape);

/** The pattern of `a`, shared, with other values of any dtype and channels, and on any device. */
TN_API tn_sparse *tn_sparse_with_values(tn_scope *s, tn_sparse *a, tn_tensor *values);

/** `a` with its values on `device`. The pattern is copied there once, on first use. */
TN_API tn_sparse *tn_sparse_to_device(tn_scope *s, tn_sparse *a, tn_device device);

/** [rows, columns], valid as long as the matrix; empty for NULL. */
TN_API tn_ints tn_sparse_shape(const tn_sparse *a);

/** The number of stored entries; 0 for NULL. */
TN_API int64_t tn_sparse_count(const tn_sparse *a);

/** The matrix's own tensor of values. */
TN_API tn_tensor *tn_sparse_values(tn_scope *s, tn_sparse *a);

/** Each entry's row or column: read-only, and i32 where the shape and the count fit it, else i64. */
TN_API tn_tensor *tn_sparse_row_indices(tn_scope *s, tn_sparse *a);
TN_API tn_tensor *tn_sparse_column_indices(tn_scope *s, tn_sparse *a);

/**
 * A list of "pointers", "indices" and "values", sorted within each row or column. Duplicates stay, in stored
 * order.
 */
TN_API tn_list *tn_sparse_to_csr(tn_scope *s, tn_sparse *a);
TN_API tn_list *tn_sparse_to_csc(tn_scope *s, tn_sparse *a);

/** A tensor of [rows, columns] or [rows, columns, channels]. Duplicates are summed. */
TN_API tn_tensor *tn_sparse_to_dense(tn_scope *s, tn_sparse *a);

/** Whether two entries share a position; false on failure. */
TN_API bool tn_sparse_has_duplicates(tn_scope *s, tn_sparse *a);

/** One entry for each position, row-major, with duplicates summed. */
TN_API tn_sparse *tn_sparse_coalesce(tn_scope *s, tn_sparse *a);

/** Swaps rows and columns. The entries keep their order, and nothing is copied. */
TN_API tn_sparse *tn_sparse_transpose(tn_scope *s, tn_sparse *a);

/**
 * Sum and difference, on the union of the positions, row-major, with duplicates summed. Shapes and channels
 * must match.
 */
TN_API tn_sparse *tn_sparse_add(tn_scope *s, tn_sparse *a, tn_sparse *b);
TN_API tn_sparse *tn_sparse_subtract(tn_scope *s, tn_sparse *a, tn_sparse *b);

/** The product of each entry, on the positions that both have, row-major, with duplicates summed first. */
TN_API tn_sparse *tn_sparse_multiply(tn_scope *s, tn_sparse *a, tn_sparse *b);

/**
 * The quotient of each entry. The two must have the same positions, in any order, and no duplicates. The
 * result has the pattern of `a`.
 */
TN_API tn_sparse *tn_sparse_divide(tn_scope *s, tn_sparse *a, tn_sparse *b);

/**
 * Arithmetic on each stored entry separately. `number` has rank 0, and the result shares the pattern of `a`.
 */
TN_API tn_sparse *tn_sparse_multiply_scalar(tn_scope *s, tn_sparse *a, tn_tensor *number);
TN_API tn_sparse *tn_sparse_divide_scalar(tn_scope *s, tn_sparse *a, tn_tensor *number);
TN_API tn_sparse *tn_sparse_pow_scalar(tn_scope *s, tn_sparse *a, tn_tensor *number);
TN_API tn_sparse *tn_sparse_negative(tn_scope *s, tn_sparse *a);

/**
 * Arithmetic on each stored entry with a number for each row, where `v` is [rows, 1], or for each column,
 * where it is [columns] or [1, columns]. For vector values, [rows, 1, channels] and [1, columns, channels]
 * give each channel its own.
 */
TN_API tn_sparse *tn_sparse_add_vector(tn_scope *s, tn_sparse *a, tn_tensor *v);
TN_API tn_sparse *tn_sparse_subtract_vector(tn_scope *s, tn_sparse *a, tn_tensor *v);
TN_API tn_sparse *tn_sparse_multiply_vector(tn_scope *s, tn_sparse *a, tn_tensor *v);
TN_API tn_sparse *tn_sparse_divide_vector(tn_scope *s, tn_sparse *a, tn_tensor *v);

/**
 * An element-wise formula, as for tn_eval, of the matrices that it calls `a` and `b`: "abs(a)", "a > limit",
 * "maximum(a, b)". `numbers` names tensors of rank 0; it and `b` may be NULL. Duplicates are summed first.
 * Without `b`, and if `a` has no duplicates, the result shares its pattern. Otherwise it is on the union of
 * the positions, row-major. A formula that is not zero where nothing is stored, such as "exp(a)", is
 * TN_ERR_ARGUMENT.
 */
TN_API tn_sparse *tn_sparse_eval(tn_scope *s, const char *expression, tn_sparse *a, tn_sparse *b,
                                 tn_list *numbers);

/** The inverse of a square matrix that stores each position of its diagonal once, and no other. */
TN_API tn_sparse *tn_sparse_invert_diagonal(tn_scope *s, tn_sparse *a);

/**
 * Reductions of the stored entries, treating duplicates separately, in the dtypes that the dense ones give.
 * TN_AXES(1) gives a result for each row and TN_AXES(0) for each column, which is 0 where there are no
 * entries. TN_ALL_AXES gives the dense reduction of all the values. Channels stay, as the last axis.
 */
TN_API tn_tensor *tn_sparse_sum(tn_scope *s, tn_sparse *a, tn_ints axes);
TN_API tn_tensor *tn_sparse_prod(tn_scope *s, tn_sparse *a, tn_ints axes);
TN_API tn_tensor *tn_sparse_min(tn_scope *s, tn_sparse *a, tn_ints axes);
TN_API tn_tensor *tn_sparse_max(tn_scope *s, tn_sparse *a, tn_ints axes);
TN_API tn_tensor *tn_sparse_mean(tn_scope *s, tn_sparse *a, tn_ints axes);

/**
 * The same reductions of the dense form, as in SciPy: duplicates are summed first, and a position that is not
 * stored counts as 0, which takes no share of a gradient.
 */
TN_API tn_tensor *tn_sparse_min_with_zeros(tn_scope *s, tn_sparse *a, tn_ints axes);
TN_API tn_tensor *tn_sparse_max_with_zeros(tn_scope *s, tn_sparse *a, tn_ints axes);
TN_API tn_tensor *tn_sparse_mean_with_zeros(tn_scope *s, tn_sparse *a, tn_ints axes);

/** tn_argmax and tn_argmin of the dense form, for scalar values. Axis 1 gives a column for each row. */
TN_API tn_tensor *tn_sparse_argmax(tn_scope *s, tn_sparse *a, int axis);
TN_API tn_tensor *tn_sparse_argmin(tn_scope *s, tn_sparse *a, int axis);

/** Softmax over the stored entries of each row with axis 1, or of each column with axis 0. */
TN_API tn_sparse *tn_sparse_softmax(tn_scope *s, tn_sparse *a, int axis);

/** `a`, with scalar values, times `x` of [columns] or [columns, width]. */
TN_API tn_tensor *tn_spmm(tn_scope *s, tn_sparse *a, tn_tensor *x);

/** How the terms of a row, or the nodes of a graph, become one. */
typedef enum tn_aggregation {
    TN_AGGREGATE_SUM = 0,
    TN_AGGREGATE_MEAN = 1,
    TN_AGGREGATE_MAX = 2,
    TN_AGGREGATE_MIN = 3
} tn_aggregation;

/**
 * For each row of `a`, aggregates value * x[column] over its stored entries, treating duplicates separately.
 * The values are scalars, `x` is [columns, ...] and the result [rows, ...]. An empty row gives 0, an extreme
 * is NaN if any term is, and tied extremes share the gradient. Memory never grows as entries times features.
 */
TN_API tn_tensor *tn_sparse_aggregate(tn_scope *s, tn_sparse *a, tn_tensor *x, tn_aggregation how);

/**
 * Aggregates the rows of `x`, [nodes, ...], over each graph of a block-diagonal batch, to [graphs, ...]. The
 * vector `sizes` has each graph's number of nodes. An empty graph gives 0. Dtypes are as in dense reductions.
 */
TN_API tn_tensor *tn_sparse_pool(tn_scope *s, tn_tensor *x, tn_tensor *sizes, tn_aggregation how);

/** `x` of [..., rows] times `a`, with scalar values. The result is [..., columns]. */
TN_API tn_tensor *tn_matmul_sparse(tn_scope *s, tn_tensor *x, tn_sparse *a);

/** tn_spmm for each channel: `x` is [columns, width, channels], and the result [rows, width, channels]. */
TN_API tn_tensor *tn_bspmm(tn_scope *s, tn_sparse *a, tn_tensor *x);

/**
 * Multiplies each entry of `a` by the element at its position of the product of `left`, [rows, depth], and
 * `right`, [depth, columns]. Two vectors stand for their outer product. Fastest if `right` is a transposed
 * view.
 */
TN_API tn_sparse *tn_sddmm(tn_scope *s, tn_sparse *a, tn_tensor *left, tn_tensor *right);

/**
 * tn_sddmm for each channel, from [rows, depth, channels] and [depth, columns, channels]. `a` may have scalar
 * values.
 */
TN_API tn_sparse *tn_bsddmm(tn_scope *s, tn_sparse *a, tn_tensor *left, tn_tensor *right);

/**
 * The product of two matrices with scalar values: row-major, with one entry at each position that has any
 * term.
 */
TN_API tn_sparse *tn_spspmm(tn_scope *s, tn_sparse *a, tn_sparse *b);

/**
 * The entries that lie in some rows and some columns. Each item is TN_WHOLE, TN_RANGE, TN_AT, which leaves an
 * axis of size 1, or TN_BY with a vector of integers or a mask. Indices count from the end if negative, and
 * may repeat. Duplicates stay, and the order of the entries is not promised. Once the pattern has its sorted
 * form, the time is proportional to the selected rows or columns and their entries.
 */
TN_API tn_sparse *tn_sparse_submatrix(tn_scope *s, tn_sparse *a, tn_index_item rows, tn_index_item columns);

/**
 * The element of the dense form at each (rows[k], columns[k]). The indices broadcast, and count from the end
 * if negative. Channels stay, as the last axis.
 */
TN_API tn_tensor *tn_sparse_elements(tn_scope *s, tn_sparse *a, tn_tensor *rows, tn_tensor *columns);

/** The elements on the diagonal that is `offset` above the main one; none if that lies outside the matrix. */
TN_API tn_tensor *tn_sparse_diagonal(tn_scope *s, tn_sparse *a, int64_t offset);

/** The entries on and below (tril) or above (triu) a diagonal, numbered likewise. They keep their order. */
TN_API tn_sparse *tn_sparse_tril(tn_scope *s, tn_sparse *a, int64_t diagonal);
TN_API tn_sparse *tn_sparse_triu(tn_scope *s, tn_sparse *a, int64_t diagonal);

/** The rows (axis 0) or columns (axis 1) that the vector `indices` names, in its order. They may repeat. */
TN_API tn_sparse *tn_sparse_take(tn_scope *s, tn_sparse *a, tn_tensor *indices, int axis);

/** The rows or columns from `start` up to `stop`, which must lie within the matrix. */
TN_API tn_sparse *tn_sparse_slice(tn_scope *s, tn_sparse *a, int axis, int64_t start, int64_t stop);

/**
 * For each node of the graph with the square adjacency matrix `a`, the lowest node of its weakly connected
 * component, as i64. Every stored entry is an edge, whatever its value.
 */
TN_API tn_tensor *tn_sparse_connected_components(tn_scope *s, tn_sparse *a);

/** For tn_sparse_shortest_paths. */
typedef struct tn_sparse_paths_options {
    size_t size;
    bool unweighted; /**< Count each edge as 1, and read no values. */
    uint8_t reserved[7];
} tn_sparse_paths_options;

/**
 * Each node's distance from `source` in the graph with the square adjacency matrix `a`, or infinity if it is
 * not reached: f64, and unrecorded. Every stored entry is an edge from its row to its column, so a zero costs
 * nothing, and of duplicates the lightest counts. A weight that is negative or NaN is TN_ERR_ARGUMENT.
 */
TN_API tn_tensor *tn_sparse_shortest_paths(tn_scope *s, tn_sparse *a, int64_t source,
                                           const tn_sparse_paths_options *options);

/** For tn_sparse_sample. */
typedef struct tn_sparse_sample_options {
    size_t size;
    bool replace;  /**< Draw with replacement, exactly `fanout` times from each row that has entries. */
    bool weighted; /**< Draw in proportion to the values: scalar, finite, not negative and on the host. */
    uint8_t reserved[6];
} tn_sparse_sample_options;

/** tn_sparse_take, but with at most `fanout` entries of each row or column, drawn at random. */
TN_API tn_sparse *tn_sparse_sample(tn_scope *s, tn_generator *generator, tn_sparse *a, tn_tensor *indices,
                                   int axis, int64_t fanout, const tn_sparse_sample_options *options);

/**
 * Renumbers the rows or columns: first the distinct ones in the vector `leading`, which may be empty, then
 * the others that have entries, in order. Sets `*origins` to the old number of each, as i64: a tensor of the
 * scope's, or NULL on failure. Values are shared.
 */
TN_API tn_sparse *tn_sparse_compact(tn_scope *s, tn_sparse *a, tn_tensor *leading, int axis,
                                    tn_tensor **origins);

/** `a` without the entries that are zero in every channel. The others keep their order. */
TN_API tn_sparse *tn_sparse_drop_zeros(tn_scope *s, tn_sparse *a);

/** One or more matrices along the diagonal of a larger one, as when graphs are batched. */
TN_API tn_sparse *tn_sparse_block_diagonal(tn_scope *s, tn_sparse *const *blocks, size_t count);

/** One or more matrices above one another (axis 0) or side by side (axis 1). Entries keep their order. */
TN_API tn_sparse *tn_sparse_concat(tn_scope *s, tn_sparse *const *blocks, size_t count, int axis);

/** The Kronecker product: for each entry of `a` in turn, a block that is `b` times that entry. */
TN_API tn_sparse *tn_sparse_kron(tn_scope *s, tn_sparse *a, tn_sparse *b);

#endif
