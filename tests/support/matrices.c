/* Making sparse matrices for tests, and reading them back. */
#include "support/matrices.h"

entry_list entries_of(tn_sparse *a) {
    tn_tensor *values = tn_sparse_values(s, a);
    assert_ok();
    const int64_t *shape = tn_sparse_shape(a).values;
    return (entry_list){.rows = shape[0],
                        .columns = shape[1],
                        .count = tn_sparse_count(a),
                        .channels = tn_rank(values) == 2 ? tn_dim(s, values, 1) : 1,
                        .row = values_of(tn_sparse_row_indices(s, a)),
                        .column = values_of(tn_sparse_column_indices(s, a)),
                        .values = values_of(values)};
}

static tn_tensor *vector_of(tn_dtype dtype, numbers values) {
    return tensor_of(dtype, TN_SHAPE((int64_t)values.count), values);
}

tn_sparse *matrix_of(tn_dtype dtype, tn_ints shape, numbers rows, numbers columns, numbers values) {
    return tn_sparse_from_coo(s, shape, vector_of(TN_I64, rows), vector_of(TN_I64, columns),
                              vector_of(dtype, values));
}

tn_tensor *random_whole(tn_dtype dtype, tn_ints shape) {
    bool is_signed = tn_dtype_kind(dtype) == TN_KIND_SIGNED || tn_dtype_kind(dtype) == TN_KIND_FLOAT;
    tn_tensor *whole = random_tensor(TN_I8, shape, is_signed ? -3 : 0, dtype == TN_BOOL ? 2 : 4);
    return tensor_of(dtype, shape, (numbers){values_of(whole), (size_t)tn_count(whole)});
}

tn_sparse *random_matrix(tn_dtype dtype, int64_t rows, int64_t columns, int64_t count, int64_t channels) {
    number *row = test_memory((size_t)count, sizeof *row),
           *column = test_memory((size_t)count, sizeof *column);
    for (int64_t k = 0; k < count; k++) {
        row[k] = random_below(1 + random_below(1 + random_below(rows)));
        column[k] = random_below(columns);
    }
    return tn_sparse_from_coo(s, TN_SHAPE(rows, columns), vector_of(TN_I64, (numbers){row, (size_t)count}),
                              vector_of(TN_I64, (numbers){column, (size_t)count}),
                              random_whole(dtype, channels ? TN_SHAPE(count, channels) : TN_SHAPE(count)));
}

static number *added_up(tn_sparse *a, bool counting) {
    entry_list e = entries_of(a);
    number *dense = test_memory((size_t)(e.rows * e.columns * e.channels), sizeof *dense);
    for (int64_t k = 0; k < e.count; k++)
        for (int64_t channel = 0; channel < e.channels; channel++)
            dense[(int64_t)(e.row[k] * e.columns + e.column[k]) * e.channels + channel] +=
                counting ? 1 : e.values[k * e.channels + channel];
    return dense;
}

number *summed_densely(tn_sparse *a) {
    return added_up(a, false);
}

number *stored_densely(tn_sparse *a) {
    return added_up(a, true);
}

bool is_coalesced(tn_sparse *a) {
    entry_list e = entries_of(a);
    for (int64_t k = 1; k < e.count; k++)
        if (e.row[k] < e.row[k - 1] || (e.row[k] == e.row[k - 1] && e.column[k] <= e.column[k - 1]))
            return false;
    return true;
}

void check_matrix(tn_sparse *a, tn_dtype dtype, tn_ints shape, numbers rows, numbers columns, numbers values,
                  const char *file, int line) {
    check_ok(file, line);
    _assert_memory_equal(tn_sparse_shape(a).values, shape.values, 2 * sizeof(int64_t), file, line);
    tn_dtype indices = shape.values[0] > INT32_MAX || shape.values[1] > INT32_MAX ? TN_I64 : TN_I32;
    int64_t count = (int64_t)rows.count;
    check_tensor(tn_sparse_row_indices(s, a), indices, TN_SHAPE(count), rows, 0, 0, file, line);
    check_tensor(tn_sparse_column_indices(s, a), indices, TN_SHAPE(count), columns, 0, 0, file, line);
    tn_ints values_shape =
        values.count == rows.count ? TN_SHAPE(count) : TN_SHAPE(count, (int64_t)values.count / count);
    check_tensor(tn_sparse_values(s, a), dtype, values_shape, values, 0, 0, file, line);
}
