/* Saving: what every format has in common. */
#include "base/ascii.h"
#include "io/array.h"
#include "io/convert.h"
#include "io/sink.h"
#include "io/table.h"

#include <stdio.h>
#include <string.h>
#include <tenon/encoding.h>
#include <tenon/sparse.h>

static const file_format *choose_format(tn_scope *s, const char *path, const tn_save_options *o) {
    tn_file_format chosen = o->format ? o->format : tn_file_format_from_path(path);
    const file_format *format = format_find(s, chosen);
    if (!format) return NULL;
    if (o->dtype && !tn_dtype_size(o->dtype)) tn_fail(s, TN_ERR_DTYPE, "there is no dtype %d", (int)o->dtype);
    if (format->archive && name_ends_with(path, ".gz"))
        tn_fail(s, TN_ERR_UNSUPPORTED, "a %s file cannot be gzipped", format->name);
    if (!format->write)
        tn_fail(s, TN_ERR_UNSUPPORTED, "%s is only read; save as one file of another format", format->name);
    if ((o->metadata_count || o->typed_metadata_count) && chosen != TN_FILE_SAFETENSORS &&
        chosen != TN_FILE_GGUF)
        tn_fail(s, TN_ERR_ARGUMENT, "%s has no place for metadata; save as .safetensors or .gguf",
                format->name);
    if (o->quantize && chosen != TN_FILE_GGUF)
        tn_fail(s, TN_ERR_ARGUMENT,
                "the option 'quantize' is for .gguf, which alone holds quantised tensors");
    /* An encoding that nothing can be rounded to is refused even if no tensor would get it. */
    if (o->quantize) tn_quantize(s, tn_empty(s, TN_F32, TN_SHAPE(0, 0)), o->quantize);
    if (o->column_count && chosen != TN_FILE_CSV && chosen != TN_FILE_TSV)
        tn_fail(s, TN_ERR_ARGUMENT, "%s has no place for the names of columns; save as .csv or .tsv",
                format->name);
    if (o->compress && chosen != TN_FILE_NPZ && !name_ends_with(path, ".gz"))
        tn_fail(s, TN_ERR_ARGUMENT, "the option 'compress' is for .npz, or for a name that ends in .gz");
    return scope_ok(s) ? format : NULL;
}

static tn_list *as_members(tn_scope *s, tn_list *tensors) {
    tn_list *named = tn_list_new(s);
    for (size_t i = 0; i < tn_list_count(tensors); i++) {
        char numbered[32];
        snprintf(numbered, sizeof numbered, "arr_%zu", i);
        const char *name = tn_list_name(tensors, i);
        tn_list_append(s, named, name ? name : numbered, tn_list_at(s, tensors, i));
        table_pack_categories(s, named, tn_list_categories(tensors, i));
    }
    return named;
}

static tn_list *list_for(tn_scope *s, const file_format *format, tn_list *tensors, tn_dtype dtype) {
    /* A tensor on its own is converted whatever its kind, which an archive's member is not. */
    if (format->archive && tn_list_count(tensors) == 1 && !tn_list_name(tensors, 0)) {
        tn_tensor *t = tn_list_at(s, tensors, 0);
        if (dtype && convert_member_dtype(t, dtype) != dtype)
            tensors = TN_LIST(s, {NULL, convert_values(s, t, dtype)});
    }
    if (format->archive) return as_members(s, tensors);
    if (format->read_table && table_is_columns(tensors)) return tensors;
    if (tn_list_count(tensors) != 1)
        tn_fail(s, TN_ERR_ARGUMENT, "%s holds one tensor, and the list has %zu; save as .npz or .safetensors",
                format->name, tn_list_count(tensors));
    if (tn_list_categories(tensors, 0).strings)
        tn_fail(s, TN_ERR_ARGUMENT, "%s has no place for text; save as .csv, .npz or .safetensors",
                format->name);
    tn_tensor *t = tn_list_at(s, tensors, 0);
    return TN_LIST(s, {tn_list_name(tensors, 0), tn_encoding_of(t) ? tn_dequantize(s, t) : t});
}

static void check_matrix(tn_scope *s, const file_format *format, tn_sparse *matrix, tn_dtype dtype) {
    if (!format->write_sparse)
        tn_fail(s, TN_ERR_UNSUPPORTED, "%s holds no sparse matrix; save as .mtx or .npz, or make it dense",
                format->name);
    if (tn_rank(tn_sparse_values(s, matrix)) != 1)
        tn_fail(s, TN_ERR_SHAPE, "%s holds one value for each entry, and the matrix has vectors",
                format->name);
    convert_check_sums(s, matrix, dtype);
}

/* Writes `matrix`, or if that is NULL, `tensors`. */
static void write_file(tn_scope *s, const char *path, tn_list *tensors, tn_sparse *matrix,
                       const tn_save_options *options) {
    s->device = TN_CPU;
    tn_save_options o = {0};
    if (!scope_read_options(s, &o, sizeof o, options)) return;
    if (memcmp(o.reserved, (uint8_t[sizeof o.reserved]){0}, sizeof o.reserved) != 0)
        tn_fail(s, TN_ERR_UNSUPPORTED, "an option in the place of 'reserved' is unknown to Tenon %s",
                TN_VERSION);
    const file_format *format = choose_format(s, path, &o);
    if (!format) return;
    metadata_merge_options(s, &o);
    if (matrix)
        check_matrix(s, format, matrix, o.dtype);
    else
        tensors = list_for(s, format, tensors, o.dtype);

    sink *out = sink_open(s, path, name_ends_with(path, ".gz"));
    if (out && matrix && format->write_sparse) format->write_sparse(s, out, matrix, &o);
    if (out && !matrix) format->write(s, out, tensors, &o);
    sink_commit(s, out);
}

static tn_status save(tn_scope *s, const char *name, const char *path, tn_list *tensors, tn_sparse *matrix,
                      const tn_save_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, name)) return tn_error(s);
    if (!scope_require(s, path, "path")) return scope_finish(&call);
    if (!tensors && !matrix) tn_fail(s, TN_ERR_ARGUMENT, "what is to be saved is NULL");
    write_file(s, path, tensors, matrix, options);
    scope_add_context(s, "%s", path);
    return scope_finish(&call);
}

tn_status tn_save(tn_scope *s, const char *path, tn_list *tensors, const tn_save_options *options) {
    return save(s, "save", path, tensors, NULL, options);
}

tn_status tn_save_tensor(tn_scope *s, const char *path, tn_tensor *t, const tn_save_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "save_tensor")) return tn_error(s);
    scope_require(s, t, "the tensor");
    tn_save(s, path, TN_LIST(s, {NULL, t}), options);
    return scope_finish(&call);
}

tn_status tn_sparse_save(tn_scope *s, const char *path, tn_sparse *matrix, const tn_save_options *options) {
    return save(s, "sparse_save", path, NULL, matrix, options);
}

tn_status tn_save_bytes(tn_scope *s, const char *path, const void *data, size_t bytes) {
    scope_call call;
    if (!scope_enter(&call, s, "save_bytes")) return tn_error(s);
    if (!scope_require(s, path, "path") || (bytes && !scope_require(s, data, "data")))
        return scope_finish(&call);
    sink *out = sink_open(s, path, false);
    sink_write(s, out, data, bytes);
    sink_commit(s, out);
    scope_add_context(s, "%s", path);
    return scope_finish(&call);
}
