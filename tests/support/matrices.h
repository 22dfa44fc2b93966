/* Sparse matrices for tests, and what they should equal, by plain loops. */
#ifndef TENON_TESTS_MATRICES_H
#define TENON_TESTS_MATRICES_H

#include "support/testing.h"

/* A matrix as plain arrays, which live like test_memory. */
typedef struct {
    int64_t rows, columns, count, channels;
    const number *row, *column, *values;
} entry_list;

entry_list entries_of(tn_sparse *a);

/* A matrix with scalar values. */
tn_sparse *matrix_of(tn_dtype dtype, tn_ints shape, numbers rows, numbers columns, numbers values);

/*
 * Small whole numbers, which every sum and product here holds exactly, at positions in no order that may
 * repeat. The first rows are much the fullest. `channels` is 0 for scalar values.
 */
tn_sparse *random_matrix(tn_dtype dtype, int64_t rows, int64_t columns, int64_t count, int64_t channels);

/* Whole numbers like those. */
tn_tensor *random_whole(tn_dtype dtype, tn_ints shape);

/* [rows, columns, channels] in row-major order, with duplicates summed. */
number *summed_densely(tn_sparse *a);

/* The same layout, with how often each position is stored. */
number *stored_densely(tn_sparse *a);

/* Whether the positions rise strictly, in row-major order. */
bool is_coalesced(tn_sparse *a);

/* Exactly these entries, in this order. */
#define assert_matrix(a, dtype, shape, rows, columns, values) \
    check_matrix(a, dtype, shape, rows, columns, values, __FILE__, __LINE__)

void check_matrix(tn_sparse *a, tn_dtype dtype, tn_ints shape, numbers rows, numbers columns, numbers values,
                  const char *file, int line);

#endif
