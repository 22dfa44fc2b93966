/* What must hold of any file that loads, whatever its format. */
#include "fuzz/fuzz.h"

static void assert_same_tensors(tn_list *got, tn_list *expected) {
    assert_ok();
    assert_int_equal(tn_list_count(got), tn_list_count(expected));
    for (size_t i = 0; i < tn_list_count(expected); i++) {
        if (tn_list_name(expected, i)) assert_string_equal(tn_list_name(got, i), tn_list_name(expected, i));
        tn_tensor *t = tn_list_at(s, got, i), *wanted = tn_list_at(s, expected, i);
        assert_int_equal(tn_encoding_of(t), tn_encoding_of(wanted));
        assert_alike(t, wanted, 0);
    }
}

static void check_dense(tn_list *loaded, const char *path, tn_load_options options) {
    tn_signature_check(s, tn_load_signature(s, path, &options), loaded);
    options.map = true;
    assert_same_tensors(tn_load(s, path, &options), loaded);

    if (tn_dtype_kind(options.dtype) == TN_KIND_COMPLEX) return; /* a CSV can be read so, but not written */
    const char *copy = temporary_path("copy");
    tn_save(s, copy, loaded, SAVE(.format = options.format));
    assert_same_tensors(tn_load(s, copy, LOAD(.format = options.format, .dtype = options.dtype)), loaded);
}

static void check_sparse(tn_sparse *loaded, tn_file_format format) {
    const char *copy = temporary_path("copy");
    /* SciPy's files can be read with f16 values, but are not written so. */
    tn_tensor *values = tn_sparse_values(s, loaded);
    if (tn_dtype_of(values) == TN_F16)
        loaded = tn_sparse_with_values(s, loaded, tn_astype(s, values, TN_F32));
    tn_sparse_save(s, copy, loaded, SAVE(.format = format));
    tn_sparse *again = tn_sparse_load(s, copy, LOAD(.format = format));
    assert_ok();
    assert_memory_equal(tn_sparse_shape(again).values, tn_sparse_shape(loaded).values, 2 * sizeof(int64_t));
    assert_int_equal(tn_sparse_count(again), tn_sparse_count(loaded));
    if (format == TN_FILE_NPZ) { /* which has the entries by rows */
        loaded = tn_sparse_coalesce(s, loaded);
        again = tn_sparse_coalesce(s, again);
    }
    assert_same(tn_sparse_row_indices(s, again), tn_sparse_row_indices(s, loaded));
    assert_same(tn_sparse_column_indices(s, again), tn_sparse_column_indices(s, loaded));
    assert_same(tn_sparse_values(s, again), tn_sparse_values(s, loaded));
}

void check_file(tn_scope *capped, bytes content, tn_load_options options) {
    const char *path = put_bytes("input", content);
    options.size = sizeof options;
    tn_file *file = tn_file_open(capped, path, &options);
    if (refused(capped, path)) return;
    tn_load_signature(capped, path, &options);
    refused(capped, path);
    if (tn_file_is_sparse(file)) {
        tn_sparse *loaded = tn_sparse_load(capped, path, &options);
        if (!refused(capped, path)) check_sparse(loaded, options.format);
    } else {
        tn_list *loaded = tn_load(capped, path, &options);
        if (!refused(capped, path)) check_dense(loaded, path, options);
    }
}

void add_saved_seed(const char *name, tn_list *tensors, const tn_save_options *options) {
    tn_save(s, temporary_path(name), tensors, options);
    assert_ok();
    add_seed(content_of(temporary_path(name)));
}
