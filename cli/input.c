/* Reading dense and sparse arrays from the files that the command line names. */
#include "command.h"

#include <string.h>

input input_open(tn_scope *s, const char *path, const tn_load_options *options) {
    tn_file *file = tn_file_open(s, path, options);
    tn_file_format format = tn_file_format_of(file);
    if (format == TN_FILE_NPY || (is_archive(format) && format != TN_FILE_NPZ)) watch_add(path);
    return (input){path, options->skip_unsupported, file,
                   .count = tn_file_is_sparse(file) ? 1 : tn_file_count(file)};
}

static bool has_categories(const input *in) {
    for (size_t i = 0; i < in->count; i++) {
        const char *suffix = strrchr(input_name(in, i), '.');
        if (suffix && strcmp(suffix, ".categories") == 0) return true;
    }
    return false;
}

void input_find_table(tn_scope *s, input *in, bool wanted) {
    if (tn_error(s)) return;
    bool is_text = is_table(tn_file_format_of(in->file));
    if (!wanted && is_text) {
        in->matrix = tn_file_read(s, in->file, 0);
        if (tn_error(s) != TN_ERR_FORMAT) return;
        tn_error_clear(s);
    }
    if (!wanted && !is_text && !has_categories(in)) return;
    in->table = tn_file_read_table(s, in->file);
    if (in->table) in->count = tn_list_count(in->table);
    if (wanted || in->table || tn_error(s) == TN_ERR_CANCELLED) return;
    tn_status status = tn_error(s);
    const char *message = tn_error_message(s);
    if (!is_text) {
        tn_error_clear(s); /* it is an archive like any other */
    } else if (strstr(message, "'text_as_nan'")) {
        tn_error_clear(s);
        tn_fail(s, status, "%s; with 'text_as_nan', add --table to keep the columns of text", message);
    }
}

const char *input_name(const input *in, size_t index) {
    if (in->table) return tn_list_name(in->table, index);
    const char *name = tn_file_is_sparse(in->file) ? NULL : tn_file_name(in->file, index);
    return name ? name : "";
}

int64_t input_find(const input *in, const char *name) {
    if (in->table) return tn_list_find(in->table, name);
    return tn_file_is_sparse(in->file) ? -1 : tn_file_find(in->file, name);
}

size_t input_require(tn_scope *s, const input *in, const char *name) {
    int64_t index = in->table ? tn_list_find(in->table, name) : tn_file_find(in->file, name);
    if (index < 0)
        tn_fail(s, TN_ERR_INDEX, "there is no '%s' in %s ('tenon info%s' lists its tensors)", name, in->path,
                in->table ? " --table" : "");
    return (size_t)index;
}

static array read_dense(tn_scope *s, const input *in, size_t index) {
    if (in->table) return (array){.dense = tn_list_at(s, in->table, index)};
    if (in->matrix) return (array){.dense = in->matrix};
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *t = tn_file_read(s, in->file, index);
    if (tn_encoding_of(t) && !in->keep_encoded) t = tn_dequantize(s, t);
    tn_scope_tidy(s, mark, TN_KEEP(t));
    return (array){.dense = t};
}

array input_read(tn_scope *s, const input *in, size_t index) {
    if (tn_file_is_sparse(in->file)) return (array){.sparse = tn_file_read_sparse(s, in->file)};
    return read_dense(s, in, index);
}

array input_read_named(tn_scope *s, const input *in, const char *name) {
    if (!name && in->count != 1)
        tn_fail(s, TN_ERR_ARGUMENT, "%s holds %zu tensors; name one ('tenon info' lists them)", in->path,
                in->count);
    if (!name) return input_read(s, in, 0);
    return read_dense(s, in, input_require(s, in, name));
}

bool input_lacks_kind(const tn_scope *s, const input *in) {
    tn_status lacking = tn_file_format_of(in->file) == TN_FILE_GGUF ? TN_ERR_UNSUPPORTED : TN_ERR_DTYPE;
    return tn_error(s) == lacking && *input_name(in, 0);
}

bool input_skipped(tn_scope *s, const input *in) {
    bool skipped = in->skip_unsupported && input_lacks_kind(s, in);
    if (skipped) tn_error_clear(s);
    return skipped;
}

array read_one(tn_scope *s, const char *path, const char *name, const tn_load_options *options) {
    tn_load_options one = *options;
    one.member = name;
    input in = input_open(s, path, &one);
    if (name && is_table(tn_file_format_of(in.file))) input_find_table(s, &in, true);
    if (in.table && tn_list_categories(in.table, input_require(s, &in, name)).strings)
        tn_fail(s, TN_ERR_DTYPE, "the column '%s' of %s is text", name, path);
    return input_read_named(s, &in, name);
}

bool is_there(const char *path) {
    return os_status_of_path(path, &(os_file_status){0});
}

/* The one before MEMBER in FILE:MEMBER, which is not a drive's, nor part of the name of a file that is there.
 */
static char *member_colon(char *path) {
    return is_there(path) ? NULL : strchr(path + os_root_length(path), ':');
}

variable read_variable(tn_scope *s, char *text, const tn_load_options *options) {
    char *equals = strchr(text, '=');
    if (!equals || equals == text) {
        tn_fail(s, TN_ERR_ARGUMENT, "'%s' is not like NAME=FILE or NAME=FILE:MEMBER", text);
        return (variable){0};
    }
    *equals = '\0';
    char *path = equals + 1, *colon = member_colon(path);
    if (colon) *colon = '\0';
    return (variable){text, read_one(s, path, colon ? colon + 1 : NULL, options)};
}
