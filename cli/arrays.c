/* Dense and sparse arrays alike: reading them, saving them, and going through their values. */
#include "command.h"

#include <string.h>
#include <unistd.h>

input input_open(tn_scope *s, const char *path, const tn_load_options *options) {
    tn_file *file = tn_file_open(s, path, options);
    return (input){path, options, file, tn_file_is_sparse(file) ? 1 : tn_file_count(file)};
}

const char *input_name(const input *in, size_t index) {
    const char *name = tn_file_is_sparse(in->file) ? NULL : tn_file_name(in->file, index);
    return name ? name : "";
}

int64_t input_find(const input *in, const char *name) {
    return tn_file_is_sparse(in->file) ? -1 : tn_file_find(in->file, name);
}

array input_read(tn_scope *s, const input *in, size_t index) {
    if (tn_file_is_sparse(in->file)) return (array){.sparse = tn_sparse_load(s, in->path, in->options)};
    return (array){.dense = tn_file_read(s, in->file, index)};
}

bool input_is_table(const input *in) {
    return tn_file_format_of(in->file) == TN_FILE_CSV || tn_file_format_of(in->file) == TN_FILE_TSV;
}

bool input_skipped(tn_scope *s, const input *in) {
    bool skipped = tn_error(s) == TN_ERR_DTYPE && in->options->skip_unsupported && *input_name(in, 0);
    if (skipped) tn_error_clear(s);
    return skipped;
}

array read_one(tn_scope *s, const char *path, const char *name, const tn_load_options *options) {
    if (name) {
        tn_load_options one = *options;
        one.member = name;
        return (array){.dense = tn_load_tensor(s, path, &one)};
    }
    input in = input_open(s, path, options);
    if (in.count != 1)
        tn_fail(s, TN_ERR_ARGUMENT, "%s holds %zu tensors; name one ('tenon info' lists them)", path,
                in.count);
    return input_read(s, &in, 0);
}

void require_output_format(tn_scope *s, const char *path) {
    if (!tn_file_format_from_path(path))
        tn_fail(
            s, TN_ERR_ARGUMENT,
            "the format of %s is unknown; end the name in .npy, .npz, .safetensors, .mtx, .idx, .csv or .tsv",
            path);
}

variable read_variable(tn_scope *s, char *text, const tn_load_options *options) {
    char *equals = strchr(text, '=');
    if (!equals || equals == text) {
        tn_fail(s, TN_ERR_ARGUMENT, "'%s' is not like NAME=FILE or NAME=FILE:MEMBER", text);
        return (variable){0};
    }
    *equals = '\0';
    char *path = equals + 1, *colon = access(path, F_OK) == 0 ? NULL : strchr(path, ':');
    if (colon) *colon = '\0';
    return (variable){text, read_one(s, path, colon ? colon + 1 : NULL, options)};
}

void save_array(tn_scope *s, const char *path, array a, const tn_save_options *options) {
    tn_file_format format = tn_file_format_from_path(path);
    if (a.sparse && (format == TN_FILE_MTX || format == TN_FILE_NPZ))
        tn_sparse_save(s, path, a.sparse, options);
    else
        tn_save_tensor(s, path, array_dense(s, a), options);
}

tn_ints array_shape(array a) {
    return a.sparse ? tn_sparse_shape(a.sparse) : tn_shape(a.dense);
}

bool same_shape(array a, array b) {
    tn_ints left = array_shape(a), right = array_shape(b);
    return left.count == right.count &&
           (!left.count || memcmp(left.values, right.values, left.count * sizeof *left.values) == 0);
}

tn_sparse *sparse_on_union(tn_scope *s, tn_sparse *a, tn_sparse *other) {
    tn_tensor *values = tn_sparse_values(s, a);
    tn_dtype dtype = tn_dtype_of(values), summed = dtype == TN_BOOL ? TN_I64 : dtype;
    tn_tensor *zeros = tn_zeros(s, summed, TN_SHAPE(tn_sparse_count(other)));
    tn_sparse *sum = tn_sparse_add(s, tn_sparse_with_values(s, a, tn_astype(s, values, summed)),
                                   tn_sparse_with_values(s, other, zeros));
    return tn_sparse_with_values(s, sum, tn_astype(s, tn_sparse_values(s, sum), dtype));
}

tn_tensor *array_dense(tn_scope *s, array a) {
    return a.sparse ? tn_sparse_to_dense(s, a.sparse) : a.dense;
}

tn_tensor *array_values(tn_scope *s, array a) {
    return a.sparse ? tn_sparse_values(s, a.sparse) : tn_reshape(s, a.dense, TN_SHAPE(tn_count(a.dense)));
}

tn_tensor *piece_at(tn_scope *s, tn_tensor *vector, int64_t first) {
    progress_bar.report(progress_bar.context, first, tn_count(vector));
    return tn_slice(s, vector, 0, first, first + PIECE, 1);
}
