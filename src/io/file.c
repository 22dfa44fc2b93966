/* Opening a file, and asking what it holds. */
#include "base/ascii.h"
#include "io/array.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>

static void file_destroy(void *object) {
    tn_file *file = object;
    tn_release(file->members);
    tn_release(file->state);
    tn_release(file->node_ids);
    tn_release(file->mapping);
    tn_release(file->metadata);
    tn_release(file->options.content);
    memory_free((void *)file->column_names);
    memory_free((void *)file->options.columns.values);
    memory_free((void *)file->options.text_columns.values);
    if (file->descriptor != OS_NO_FILE) os_close(file->descriptor);
}

static tn_ints copy_option(tn_scope *s, tn_ints ints, const char *name) {
    bool given = ints.count && scope_require(s, ints.values, name);
    int64_t *copy = given ? memory_allocate(s, ints.count, sizeof *copy) : NULL;
    return copy ? (tn_ints){memcpy(copy, ints.values, ints.count * sizeof *copy), ints.count} : (tn_ints){0};
}

static tn_file *file_new(tn_scope *s, const char *path, const tn_load_options *options) {
    tn_load_options o = {0};
    if (!scope_read_options(s, &o, offsetof(tn_load_options, reserved), options)) return NULL;
    if (o.dtype && !tn_dtype_size(o.dtype)) tn_fail(s, TN_ERR_DTYPE, "there is no dtype %d", (int)o.dtype);
    size_t path_size = strlen(path) + 1, member_size = o.member ? strlen(o.member) + 1 : 0;
    tn_file *file = handle_new(s, sizeof *file, path_size + member_size, file_destroy);
    if (!file) return NULL;
    file->descriptor = OS_NO_FILE;
    file->path = memcpy(file + 1, path, path_size);
    if (o.member) o.member = memcpy((char *)(file + 1) + path_size, o.member, member_size);
    o.columns = copy_option(s, o.columns, "the option 'columns'");
    o.text_columns = copy_option(s, o.text_columns, "the option 'text_columns'");
    handle_retain(o.content);
    file->options = o;
    file->members = handle_retain(tn_list_new(s));
    return scope_ok(s) ? file : NULL;
}

static void open_descriptor(tn_scope *s, tn_file *file) {
    os_file_status status;
    file->descriptor = os_open(file->path);
    if (file->descriptor == OS_NO_FILE && errno == EINVAL)
        tn_fail(s, TN_ERR_IO,
                "cannot open the file: its name has a character that the system does not allow");
    else if (file->descriptor == OS_NO_FILE || !os_status_of_file(file->descriptor, &status))
        fail_for_system(s, "open the file");
    else if (status.kind == OS_PIPE)
        file->options.content = handle_retain(pipe_drain(s, file->descriptor));
    else if (status.kind == OS_REGULAR)
        file->bytes = status.bytes;
    else
        tn_fail(s, TN_ERR_IO, "cannot read %s", status.kind == OS_FOLDER ? "a folder" : "a device");
    if (file->options.content) file->options.map = false;
}

static bool find_bytes(tn_scope *s, tn_file *file) {
    if (!file->options.content) open_descriptor(s, file);
    if (file->options.content) {
        file->content = contents_given(s, file->options.content);
        file->bytes = tn_count(file->options.content);
    }
    if (!file->bytes) tn_fail(s, TN_ERR_FORMAT, "the file is empty");
    return scope_ok(s);
}

static const file_format *identify(tn_scope *s, tn_file *file) {
    char start[64] = "";
    source_read_some(s, source_open(s, file), start, sizeof start - 1);
    if (name_starts_with(start, "version https://git-lfs"))
        tn_fail(s, TN_ERR_FORMAT, "this is only a Git LFS pointer; 'git lfs pull' fetches the file");
    file->gzipped = memcmp(start, "\x1f\x8b\x08", 3) == 0;
    file->format = file->options.format ? file->options.format : tn_file_format_from_path(file->path);
    bool guessed = !file->format;
    /* As a table, Matrix Market would gain its line of sizes for a row. */
    if (guessed || (file->format == TN_FILE_CSV && !file->options.format)) {
        int64_t got = source_read_some(s, source_open(s, file), start, sizeof start - 1);
        start[got] = '\0';
        tn_file_format found = format_of_content(start, (size_t)got);
        if (guessed || found == TN_FILE_MTX) file->format = found;
    }
    const file_format *format = format_find(s, file->format);
    if (guessed && file->format == TN_FILE_CSV)
        scope_add_context(s, "text of no known format is read as a table");
    /* A .safetensors file starts with a length, which can look like gzip's mark. */
    if (format && format->archive) file->gzipped &= name_ends_with(file->path, ".gz");
    if (format && format->archive && file->gzipped)
        tn_fail(s, TN_ERR_UNSUPPORTED, "a gzipped %s file must be unpacked first", format->name);
    return scope_ok(s) ? format : NULL;
}

tn_file *tn_file_open(tn_scope *s, const char *path, const tn_load_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "file_open")) return NULL;
    if (!scope_require(s, path, "path")) return scope_leave(&call, NULL);
    s->device = TN_CPU;
    tn_file *file = file_new(s, path, options);
    const file_format *format = file && find_bytes(s, file) ? identify(s, file) : NULL;
    if (format && !format->archive) tn_list_append(s, file->members, NULL, tn_bool(s, false));
    if (format && format->open && scope_ok(s)) format->open(s, file);
    scope_add_context(s, "%s", path);
    return scope_leave(&call, file);
}

tn_file_format tn_file_format_of(const tn_file *file) {
    return file ? file->format : TN_FILE_AUTO;
}

bool tn_file_is_sparse(const tn_file *file) {
    return file && file->sparse;
}

size_t tn_file_count(const tn_file *file) {
    return file ? tn_list_count(file->members) : 0;
}

const char *tn_file_name(const tn_file *file, size_t index) {
    return file ? tn_list_name(file->members, index) : NULL;
}

int64_t tn_file_find(const tn_file *file, const char *name) {
    return file ? tn_list_find(file->members, name) : -1;
}

const char *tn_file_column_name(const tn_file *file, size_t index) {
    return file && index < file->column_count ? file->column_names[index] : NULL;
}
