/* Loading: one member, all of them, or only their dtypes and shapes. */
#include "io/array.h"
#include "io/table.h"

#include <string.h>
#include <tenon/sparse.h>

/* The dtype in which a member is given, if its own is that of `t`. */
static tn_dtype given_dtype(const tn_file *file, size_t index, const tn_tensor *t) {
    const char *name = tn_file_name(file, index), *member = file->options.member;
    bool singled_out = !name || (member && strcmp(member, name) == 0);
    return (singled_out ? convert_dtype : convert_member_dtype)(t, file->options.dtype);
}

static void add_member_context(tn_scope *s, const tn_file *file, size_t index) {
    if (tn_file_name(file, index)) scope_add_context(s, "member '%.200s'", tn_file_name(file, index));
    scope_add_context(s, "%s", file->path);
}

static tn_tensor *read_member(tn_scope *s, tn_file *file, size_t index, bool outline) {
    scope_call call;
    if (!scope_enter(&call, s, "file_read")) return NULL;
    s->device = TN_CPU;
    tn_tensor *t = format_find(s, file->format)->read(s, file, index, outline);
    tn_dtype dtype = given_dtype(file, index, t);
    if (outline)
        t = array_outline(s, dtype, tn_shape(t));
    else if (!tn_encoding_of(t) || file->options.dtype)
        t = tn_to_device(s, convert_values(s, t, dtype), call.outer_device);
    add_member_context(s, file, index);
    return scope_leave(&call, t);
}

static bool require_member(tn_scope *s, const tn_file *file, size_t index) {
    if (scope_require(s, file, "file") && index >= tn_file_count(file))
        tn_fail(s, TN_ERR_INDEX, "%s: index %zu is out of range for %zu members", file->path, index,
                tn_file_count(file));
    return file && scope_ok(s);
}

tn_tensor *tn_file_read(tn_scope *s, tn_file *file, size_t index) {
    scope_call call;
    if (!scope_enter(&call, s, "file_read")) return NULL;
    return scope_leave(&call, require_member(s, file, index) ? read_member(s, file, index, false) : NULL);
}

/* NULL on failure, and for a format that has no `locate`. */
static source *locate_member(tn_scope *s, tn_file *file, size_t index, array_layout *layout) {
    const file_format *format = format_find(s, file->format);
    if (!format || !format->locate) return NULL;
    source *in = format->locate(s, file, index, layout);
    add_member_context(s, file, index);
    return in;
}

tn_tensor *tn_file_read_encoded(tn_scope *s, tn_file *file, size_t index, tn_encoding encoding) {
    scope_call call;
    if (!scope_enter(&call, s, "file_read_encoded")) return NULL;
    if (!require_member(s, file, index)) return scope_leave(&call, NULL);
    s->device = TN_CPU;
    array_layout layout;
    source *in = locate_member(s, file, index, &layout);
    tn_dtype dtype = file->options.dtype;
    bool by_rows = in && tn_dtype_kind(layout.dtype) == TN_KIND_FLOAT &&
                   (!dtype || tn_dtype_kind(dtype) == TN_KIND_FLOAT);
    tn_tensor *t = by_rows ? NULL : read_member(s, file, index, false);
    if (!scope_ok(s)) return scope_leave(&call, NULL);
    if (by_rows)
        t = array_read_encoded(s, in, &layout, dtype, encoding);
    else
        t = encoding == TN_PACKED ? tn_pack(s, t) : tn_quantize(s, t, encoding);
    add_member_context(s, file, index);
    return scope_leave(&call, t);
}

static tn_encoding given_encoding(tn_scope *s, tn_file *file, size_t index) {
    array_layout layout;
    return !file->options.dtype && locate_member(s, file, index, &layout) ? layout.encoding : TN_UNENCODED;
}

tn_member_info tn_file_member(tn_scope *s, tn_file *file, size_t index) {
    scope_call call;
    if (!scope_enter(&call, s, "file_member")) return (tn_member_info){0};
    tn_encoding encoding = require_member(s, file, index) ? given_encoding(s, file, index) : TN_UNENCODED;
    tn_tensor *outline = scope_leave(&call, scope_ok(s) ? read_member(s, file, index, true) : NULL);
    return outline ? (tn_member_info){tn_shape(outline), tn_dtype_of(outline), encoding}
                   : (tn_member_info){0};
}

/* Forgets the error if it is that a member is of a kind that the options skip. */
static void skip_if_unsupported(tn_scope *s, const tn_file *file, size_t index) {
    tn_status lacking = file->format == TN_FILE_GGUF ? TN_ERR_UNSUPPORTED : TN_ERR_DTYPE;
    if (tn_error(s) == lacking && file->options.skip_unsupported && tn_file_name(file, index))
        tn_error_clear(s);
}

static tn_list *read_all(tn_scope *s, tn_file *file, bool outline) {
    tn_list *list = tn_list_new(s);
    tn_mark mark = tn_scope_mark(s);
    for (size_t i = 0; i < tn_file_count(file) && scope_ok(s); i++) {
        tn_list_append(s, list, tn_file_name(file, i), read_member(s, file, i, outline));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        skip_if_unsupported(s, file, i);
    }
    return list;
}

/* So that an archive that is too large is refused before its first member is read. */
static void require_room(tn_scope *s, tn_file *file) {
    tn_mark mark = tn_scope_mark(s);
    bool mapped = file->options.map && format_find(s, file->format)->locate;
    uint64_t total = 0;
    for (size_t i = 0; i < tn_file_count(file) && scope_ok(s); i++) {
        tn_member_info member = tn_file_member(s, file, i);
        size_t bytes = member.encoding ? tn_encoded_bytes(s, member.encoding, member.shape)
                       : mapped        ? 0
                                : (size_t)tn_shape_count(s, member.shape) * tn_dtype_size(member.dtype);
        if (__builtin_add_overflow(total, bytes, &total)) total = UINT64_MAX;
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        skip_if_unsupported(s, file, i);
    }
    if (!scope_ok(s) || !total) return;
    memory_account *account = memory_charge(s, total);
    if (account) memory_refund(account, (size_t)total);
    scope_add_context(s, "%s", file->path);
}

static tn_list *read_chosen(tn_scope *s, tn_file *file, bool outline) {
    if (!file || !scope_ok(s)) return NULL;
    const char *member = file->options.member;
    if (member) {
        tn_list_get(s, file->members, member);
        scope_add_context(s, "%s", file->path);
        size_t index = (size_t)tn_list_find(file->members, member);
        return TN_LIST(s, {member, read_member(s, file, index, outline)});
    }
    if (file->sparse) {
        fail_for_sparse(s);
        scope_add_context(s, "%s", file->path);
    }
    if (!outline && tn_file_count(file) > 1 && scope_ok(s)) require_room(s, file);
    return read_all(s, file, outline);
}

tn_list *tn_load(tn_scope *s, const char *path, const tn_load_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "load")) return NULL;
    return scope_leave(&call, read_chosen(s, tn_file_open(s, path, options), false));
}

tn_tensor *tn_load_tensor(tn_scope *s, const char *path, const tn_load_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "load_tensor")) return NULL;
    tn_file *file = tn_file_open(s, path, options);
    if (file && !file->sparse && !file->options.member && tn_file_count(file) != 1)
        tn_fail(s, TN_ERR_ARGUMENT, "%s: the file holds %zu tensors; name one with the option 'member'", path,
                tn_file_count(file));
    if (file && !file->sparse && !file->options.member) file->options.member = tn_file_name(file, 0);
    return scope_leave(&call, tn_list_at(s, read_chosen(s, file, false), 0));
}

static tn_list *read_columns(tn_scope *s, tn_file *file) {
    const file_format *format = format_find(s, file->format);
    if (!format) return NULL;
    if (file->sparse || (!format->archive && !format->read_table)) {
        tn_fail(s, TN_ERR_FORMAT, "%s: the file holds one array, and no table", file->path);
        return NULL;
    }
    /* The codes and the strings are to stay as they are. */
    tn_dtype dtype = file->options.dtype;
    file->options.dtype = 0;
    if (format->archive) require_room(s, file);
    tn_list *members = format->archive ? read_all(s, file, false) : NULL;
    file->options.dtype = dtype;
    if (!scope_ok(s)) return NULL;
    tn_list *columns = format->archive ? table_unpack(s, members, dtype) : format->read_table(s, file);
    scope_add_context(s, "%s", file->path);
    return columns;
}

tn_list *tn_file_read_table(tn_scope *s, tn_file *file) {
    scope_call call;
    if (!scope_enter(&call, s, "file_read_table")) return NULL;
    if (!scope_require(s, file, "file") || !file) return scope_leave(&call, NULL);
    s->device = TN_CPU;
    tn_list *columns = read_columns(s, file);
    return scope_leave(&call, call.outer_device == TN_CPU ? columns
                                                          : tn_list_to_device(s, columns, call.outer_device));
}

tn_list *tn_load_table(tn_scope *s, const char *path, const tn_load_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "load_table")) return NULL;
    tn_file *file = tn_file_open(s, path, options);
    if (file && file->options.member)
        tn_fail(s, TN_ERR_ARGUMENT, "a table is read whole, or by the option 'columns', and has no 'member'");
    return scope_leave(&call, tn_file_read_table(s, file));
}

tn_sparse *tn_file_read_sparse(tn_scope *s, tn_file *file) {
    scope_call call;
    if (!scope_enter(&call, s, "file_read_sparse")) return NULL;
    if (!scope_require(s, file, "file")) return scope_leave(&call, NULL);
    s->device = TN_CPU;
    const file_format *format = format_find(s, file->format);
    bool edges = format && format->read_sparse == edges_format.read_sparse && format->read_sparse;
    if (!file->sparse && !edges)
        tn_fail(s, TN_ERR_FORMAT, "the file holds dense tensors, and no sparse matrix");
    if (!edges && (file->options.undirected || file->options.nodes || file->options.renumber))
        tn_fail(s, TN_ERR_ARGUMENT, "the options 'undirected', 'nodes' and 'renumber' are for edge lists");
    tn_sparse *matrix = format && format->read_sparse && scope_ok(s) ? format->read_sparse(s, file) : NULL;
    tn_tensor *values = tn_sparse_values(s, matrix);
    values = convert_values(s, values, convert_dtype(values, file->options.dtype));
    convert_check_sums(s, matrix, file->options.dtype);
    matrix = tn_sparse_with_values(s, matrix, tn_to_device(s, values, call.outer_device));
    scope_add_context(s, "%s", file->path);
    return scope_leave(&call, matrix);
}

tn_sparse *tn_sparse_load(tn_scope *s, const char *path, const tn_load_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "sparse_load")) return NULL;
    return scope_leave(&call, tn_file_read_sparse(s, tn_file_open(s, path, options)));
}

static tn_signature *sparse_signature(tn_scope *s, tn_file *file) {
    sparse_outline outline = format_find(s, file->format)->outline_sparse(s, file);
    tn_dtype dtype = file->options.dtype ? file->options.dtype : outline.dtype;
    tn_signature *signature =
        tn_signature_of(s, &(tn_signature_entry){.shape = {outline.shape, 2}, .dtype = dtype}, 1);
    scope_add_context(s, "%s", file->path);
    return signature;
}

tn_signature *tn_load_signature(tn_scope *s, const char *path, const tn_load_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "load_signature")) return NULL;
    s->device = TN_CPU;
    tn_file *file = tn_file_open(s, path, options);
    if (file && file->sparse && !file->options.member) return scope_leave(&call, sparse_signature(s, file));
    return scope_leave(&call, tn_list_signature(s, read_chosen(s, file, true)));
}
