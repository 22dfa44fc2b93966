/* SciPy's sparse matrices: a .npz with "format", "shape", "data", and the indices of that format. */
#include "io/npz.h"

#ifdef TENON_HAVE_LIBZIP
#include "base/arithmetic.h"

#include <inttypes.h>
#include <string.h>
#include <tenon/tenon.h>

/* CSR takes memory for each row, so a matrix with far more rows than entries is saved as COO. */
enum { FEW_ROWS = 1 << 16, MOST_ROWS_PER_ENTRY = 16, FORMAT_LETTERS = 3 };

static bool has(const tn_file *file, const char *name) {
    return tn_list_find(file->members, name) >= 0;
}

bool scipy_is_sparse(const tn_file *file) {
    return has(file, "format") && has(file, "shape") && has(file, "data") &&
           (has(file, "indptr") || has(file, "row") || has(file, "coords") || has(file, "offsets"));
}

static source *open_member(tn_scope *s, tn_file *file, const char *name) {
    if (!has(file, name)) tn_fail(s, TN_ERR_FORMAT, "a sparse matrix needs it, and it is missing");
    return npz_open_member(s, file, (size_t)tn_list_find(file->members, name));
}

static tn_tensor *member(tn_scope *s, tn_file *file, const char *name, int rank) {
    if (!scope_ok(s)) return NULL;
    tn_tensor *t = npy_read(s, open_member(s, file, name), false);
    if (tn_rank(t) != rank) tn_fail(s, TN_ERR_FORMAT, "has %d axes, and needs %d", tn_rank(t), rank);
    scope_add_context(s, "member '%s'", name);
    return t;
}

static tn_tensor *integers(tn_scope *s, tn_file *file, const char *name, int rank) {
    tn_tensor *t = member(s, file, name, rank);
    if (tn_dtype_kind(tn_dtype_of(t)) >= TN_KIND_FLOAT)
        tn_fail(s, TN_ERR_FORMAT, "member '%s' holds floats, and needs integers", name);
    return t;
}

/* Stored as bytes, or as UTF-32 in either byte order. */
static void read_format(tn_scope *s, tn_file *file, char format[FORMAT_LETTERS + 1]) {
    source *in = open_member(s, file, "format");
    array_layout layout;
    npy_type type;
    char bytes[4 * FORMAT_LETTERS];
    int64_t got =
        in && npy_read_header(s, in, &layout, &type) ? source_read_some(s, in, bytes, sizeof bytes) : 0;
    for (int64_t i = 0, length = 0; i < got && length < FORMAT_LETTERS; i++)
        if (bytes[i]) format[length++] = bytes[i];
    scope_add_context(s, "member 'format'");
}

static tn_sparse *read_coo(tn_scope *s, tn_file *file, tn_ints shape) {
    tn_tensor *coords = has(file, "coords") ? integers(s, file, "coords", 2) : NULL;
    tn_tensor *rows = coords ? tn_select(s, coords, 0, 0) : integers(s, file, "row", 1);
    tn_tensor *columns = coords ? tn_select(s, coords, 0, 1) : integers(s, file, "col", 1);
    return tn_sparse_from_coo(s, shape, rows, columns, member(s, file, "data", 1));
}

/* data[d, j] is at (j - offsets[d], j). Zeros, and what falls outside the matrix, are padding. */
static tn_sparse *read_dia(tn_scope *s, tn_file *file, tn_ints shape) {
    tn_tensor *offsets = tn_astype(s, integers(s, file, "offsets", 1), TN_I64);
    tn_tensor *data = tn_slice(s, member(s, file, "data", 2), 1, 0, shape.values[1], 1);
    if (tn_dim(s, data, 0) != tn_count(offsets))
        tn_fail(s, TN_ERR_FORMAT, "there are %" PRId64 " offsets for %" PRId64 " diagonals",
                tn_count(offsets), tn_dim(s, data, 0));
    tn_sparse *stored = tn_sparse_from_dense(s, data);
    tn_tensor *columns = tn_sparse_column_indices(s, stored);
    tn_tensor *rows = tn_subtract(s, columns, tn_take(s, offsets, tn_sparse_row_indices(s, stored), 0));
    tn_tensor *inside = tn_logical_and(s, tn_greater_equal(s, rows, tn_int(s, 0)),
                                       tn_less(s, rows, tn_int(s, shape.values[0])));
    tn_tensor *kept = tn_list_at(s, tn_nonzero(s, inside), 0);
    return tn_sparse_from_coo(s, shape, tn_take(s, rows, kept, 0), tn_take(s, columns, kept, 0),
                              tn_take(s, tn_sparse_values(s, stored), kept, 0));
}

/* The row (axis 1) or column (axis 2) of each element of `data`, given that of each block. */
static tn_tensor *spread_over_blocks(tn_scope *s, tn_tensor *indices, tn_tensor *data, int axis) {
    int64_t size = tn_dim(s, data, axis);
    tn_tensor *first = tn_multiply(s, tn_astype(s, indices, TN_I64), tn_int(s, size));
    tn_tensor *within = tn_arange(s, TN_I64, 0, tn_count(data) ? size : 1, 1);
    tn_tensor *all =
        tn_add(s, tn_expand_dims(s, first, TN_AXES(1, 2)), tn_expand_dims(s, within, TN_AXES(2 - axis)));
    return tn_reshape(s, tn_broadcast_to(s, all, tn_shape(data)), TN_SHAPE(tn_count(data)));
}

static tn_sparse *read_bsr(tn_scope *s, tn_file *file, tn_ints shape) {
    tn_tensor *data = member(s, file, "data", 3);
    int64_t height = tn_dim(s, data, 1), width = tn_dim(s, data, 2);
    if (!height || !width || shape.values[0] % height || shape.values[1] % width) {
        tn_fail(s, TN_ERR_FORMAT, "blocks of %" PRId64 " by %" PRId64 " do not tile the matrix", height,
                width);
        return NULL;
    }
    tn_sparse *blocks = tn_sparse_from_csr(s, TN_SHAPE(shape.values[0] / height, shape.values[1] / width),
                                           integers(s, file, "indptr", 1), integers(s, file, "indices", 1),
                                           tn_select(s, tn_select(s, data, 2, 0), 1, 0));
    return tn_sparse_from_coo(s, shape, spread_over_blocks(s, tn_sparse_row_indices(s, blocks), data, 1),
                              spread_over_blocks(s, tn_sparse_column_indices(s, blocks), data, 2),
                              tn_reshape(s, data, TN_SHAPE(tn_count(data))));
}

sparse_outline scipy_outline(tn_scope *s, tn_file *file) {
    sparse_outline outline = {tn_dtype_of(npy_read(s, open_member(s, file, "data"), true)), {0, 0}};
    scope_add_context(s, "member 'data'");
    tn_tensor *sizes = tn_astype(s, integers(s, file, "shape", 1), TN_I64);
    if (tn_count(sizes) != 2)
        tn_fail(s, TN_ERR_UNSUPPORTED, "the sparse array has %" PRId64 " axes, and a matrix has 2",
                tn_count(sizes));
    tn_read(s, sizes, TN_I64, outline.shape, sizeof outline.shape);
    if (outline.shape[0] < 0 || outline.shape[1] < 0)
        tn_fail(s, TN_ERR_FORMAT, "the shape has a negative size");
    return outline;
}

tn_sparse *scipy_read(tn_scope *s, tn_file *file) {
    sparse_outline outline = scipy_outline(s, file);
    tn_ints shape = {outline.shape, 2};
    char format[FORMAT_LETTERS + 1] = "";
    if (scope_ok(s)) read_format(s, file, format);
    if (!scope_ok(s)) return NULL;

    if (strcmp(format, "coo") == 0) return read_coo(s, file, shape);
    if (strcmp(format, "dia") == 0) return read_dia(s, file, shape);
    if (strcmp(format, "bsr") == 0) return read_bsr(s, file, shape);
    bool by_rows = strcmp(format, "csr") == 0;
    if (!by_rows && strcmp(format, "csc") != 0)
        tn_fail(s, TN_ERR_FORMAT, "the sparse format '%s' is none of csr, csc, coo, dia and bsr", format);
    return (by_rows ? tn_sparse_from_csr : tn_sparse_from_csc)(s, shape, integers(s, file, "indptr", 1),
                                                               integers(s, file, "indices", 1),
                                                               member(s, file, "data", 1));
}

void scipy_write(tn_scope *s, sink *out, tn_sparse *matrix, const tn_save_options *options) {
    tn_tensor *values = tn_sparse_values(s, matrix);
    tn_dtype dtype = convert_dtype(values, options->dtype);
    if (tn_dtype_kind(dtype) == TN_KIND_FLOAT && tn_dtype_size(dtype) <= 2)
        tn_fail(s, TN_ERR_DTYPE, "SciPy's matrices have no %s; set the option 'dtype' to f32",
                tn_dtype_name(dtype));
    tn_ints shape = tn_sparse_shape(matrix);
    bool csr = shape.values[0] <= larger(FEW_ROWS, MOST_ROWS_PER_ENTRY * tn_sparse_count(matrix));
    tn_list *members = TN_LIST(
        s, {"format", tn_borrow(s, TN_U8, TN_SHAPE(FORMAT_LETTERS), csr ? "csr" : "coo", FORMAT_LETTERS)},
        {"shape", tn_borrow(s, TN_I64, TN_SHAPE(2), shape.values, 2 * sizeof(int64_t))},
        {"_is_array", tn_bool(s, true)});
    if (csr) {
        tn_list *parts = tn_sparse_to_csr(s, matrix);
        tn_list_append(s, members, "indptr", tn_list_get(s, parts, "pointers"));
        tn_list_append(s, members, "indices", tn_list_get(s, parts, "indices"));
        values = tn_list_get(s, parts, "values");
    } else {
        tn_list_append(s, members, "row", tn_sparse_row_indices(s, matrix));
        tn_list_append(s, members, "col", tn_sparse_column_indices(s, matrix));
    }
    tn_list_append(s, members, "data", convert_values(s, values, dtype));
    npz_write(s, out, members, "format",
              TN_OPTIONS(tn_save_options, .progress = options->progress, .compress = options->compress));
}
#endif
