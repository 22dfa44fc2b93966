/* Safetensors: the length of a JSON header, the header, and the tensors' elements without gaps. */
#include "base/arithmetic.h"
#include "io/array.h"

static const char *const suffixes[] = {".safetensors", NULL};

#ifdef TENON_HAVE_JANSSON
#include "base/json.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_HEADER = 100000000, WIDEST_ELEMENT = 8 };

static const char METADATA[] = "__metadata__";

typedef struct {
    handle handle;
    json_t *root;
    int64_t data_start;
} json_header;

static void header_destroy(void *object) {
    json_decref(((json_header *)object)->root);
}

/* What the header says of one tensor. */
typedef struct {
    const char *name, *type;
    json_t *shape;
    json_int_t begin, end;
} entry;

static entry find_entry(tn_scope *s, const json_header *header, const char *name) {
    entry e = {.name = name};
    json_error_t error;
    errno = 0;
    bool malformed = json_unpack_ex(json_object_get(header->root, name), &error, 0, "{s:s, s:o, s:[II!]}",
                                    "dtype", &e.type, "shape", &e.shape, "data_offsets", &e.begin, &e.end);
    if (malformed)
        jansson_fail(s, TN_ERR_FORMAT, "'%.200s' needs a dtype, a shape and two data_offsets: %s", name,
                     error.text);
    else if (e.begin < 0 || e.end < e.begin)
        tn_fail(s, TN_ERR_FORMAT, "'%.200s' has the offsets %lld to %lld", name, e.begin, e.end);
    return e;
}

static json_header *read_header(tn_scope *s, source *in) {
    uint64_t length;
    if (!source_read(s, in, &length, sizeof length, "the header's length")) return NULL;
    if (length > LONGEST_HEADER)
        tn_fail(s, TN_ERR_FORMAT,
                "not a .safetensors file: its header would take %" PRIu64 " bytes, past the limit of %d",
                length, LONGEST_HEADER);
    source_holds(s, in, (int64_t)length, "the header");
    char *text = scope_scratch(s, length, 1);
    json_header *header = handle_new(s, sizeof *header, 0, header_destroy);
    if (!header || !source_read(s, in, text, (int64_t)length, "the header")) return NULL;
    header->root = jansson_parse_object(s, text, length, "the header");
    header->data_start = in->position;
    return scope_ok(s) ? header : NULL;
}

static void read_metadata(tn_scope *s, tn_file *file, json_t *lines) {
    if (!json_is_object(lines) && !json_is_null(lines))
        tn_fail(s, TN_ERR_FORMAT, "the metadata is no JSON object");
    file->metadata = handle_retain(metadata_new(s, json_object_size(lines)));
    const char *key;
    json_t *value;
    json_object_foreach(lines, key, value) {
        if (!json_is_string(value)) tn_fail(s, TN_ERR_FORMAT, "the metadata '%.200s' is no string", key);
        metadata_add_string(s, file->metadata, key, json_string_value(value));
    }
    metadata_sort(s, file->metadata);
}

static int by_offsets(const void *left, const void *right) {
    const entry *a = left, *b = right;
    if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static void check_offsets(tn_scope *s, source *in, entry *entries, size_t count) {
    qsort(entries, count, sizeof *entries, by_offsets);
    int64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        if (entries[i].begin < end)
            tn_fail(s, TN_ERR_FORMAT, "the offsets of '%.200s' and '%.200s' overlap", entries[i - 1].name,
                    entries[i].name);
        if (entries[i].begin > end)
            tn_fail(s, TN_ERR_FORMAT, "the offsets leave a gap before '%.200s'", entries[i].name);
        end = entries[i].end;
    }
    if (!source_holds(s, in, end, "the data")) return;
    in->position += end;
    source_require_end(s, in);
}

static void open_file(tn_scope *s, tn_file *file) {
    source *in = source_open(s, file);
    json_header *header = in ? read_header(s, in) : NULL;
    if (!header) return;
    file->state = handle_retain(header);
    entry *entries = scope_scratch(s, json_object_size(header->root), sizeof *entries);
    tn_tensor *unused = tn_bool(s, false);
    const char *name;
    json_t *value;
    json_object_foreach(header->root, name, value) {
        if (!scope_ok(s)) return;
        if (strcmp(name, METADATA) == 0) {
            read_metadata(s, file, value);
            continue;
        }
        entries[tn_file_count(file)] = find_entry(s, header, name);
        tn_list_append(s, file->members, name, unused);
    }
    if (scope_ok(s)) check_offsets(s, in, entries, tn_file_count(file));
}

static array_layout layout_of(tn_scope *s, const entry *e) {
    array_layout layout = {.dtype = tn_dtype_from_name(e->type)};
    if (!layout.dtype)
        tn_fail(s, TN_ERR_DTYPE, "arrays of this dtype are not supported (the dtype is %.32s)", e->type);
    bool good = json_is_array(e->shape);
    for (size_t axis = 0; axis < json_array_size(e->shape) && good && scope_ok(s); axis++) {
        json_t *size = json_array_get(e->shape, axis);
        good = json_is_integer(size) && json_integer_value(size) >= 0;
        array_add_axis(s, &layout, json_integer_value(size));
    }
    if (!good) tn_fail(s, TN_ERR_FORMAT, "the shape is no list of sizes");
    return layout;
}

static source *locate(tn_scope *s, tn_file *file, size_t index, array_layout *layout) {
    const json_header *header = file->state;
    entry e = find_entry(s, header, tn_file_name(file, index) ? tn_file_name(file, index) : "");
    if (!scope_ok(s)) return NULL;
    *layout = layout_of(s, &e);
    size_t bytes = tn_bytes(array_outline(s, layout->dtype, array_shape(layout)));
    if (bytes != (uint64_t)(e.end - e.begin))
        tn_fail(s, TN_ERR_FORMAT, "the shape takes %zu bytes, and the offsets span %lld", bytes,
                e.end - e.begin);
    source *in = source_open(s, file);
    if (in) in->position = header->data_start + e.begin;
    return in;
}

static void describe_metadata(tn_scope *s, json_t *root, const tn_save_options *options) {
    json_t *lines = json_object();
    if (json_object_set_new(root, METADATA, lines)) tn_fail(s, TN_ERR_MEMORY, "out of memory in Jansson");
    for (size_t i = 0; i < options->typed_metadata_count && scope_ok(s); i++) {
        const tn_typed_metadata *line = &options->typed_metadata[i];
        if (line->type != TN_METADATA_STRING) {
            tn_fail(s, TN_ERR_ARGUMENT, "the metadata '%.200s' is no string; save as .gguf", line->key);
            return;
        }
        tn_string value = *line->strings;
        errno = 0;
        if (json_object_set_new(lines, line->key,
                                json_stringn(value.length ? value.bytes : "", value.length)))
            jansson_fail(s, TN_ERR_ARGUMENT, "line %zu of the metadata is not UTF-8", i);
    }
}

static json_t *describe_tensor(const tn_tensor *t, tn_dtype dtype, json_int_t begin, json_int_t end) {
    json_t *shape = json_array();
    int failures = 0;
    for (int axis = 0; axis < tn_rank(t); axis++)
        failures += json_array_append_new(shape, json_integer(tn_shape(t).values[axis]));
    char type[16]; /* the dtype's own name, in capitals whatever the locale */
    snprintf(type, sizeof type, "%s", tn_dtype_name(dtype));
    for (char *letter = type; *letter; letter++)
        if (*letter >= 'a') *letter = (char)(*letter - 'a' + 'A');
    json_t *described =
        json_pack("{s:s, s:o, s:[II]}", "dtype", type, "shape", shape, "data_offsets", begin, end);
    if (failures) json_decref(described);
    return failures ? NULL : described;
}

/* The header keeps the list's order. The data has the widest elements first, so that all can be mapped. */
static void describe_tensors(tn_scope *s, json_t *root, tn_list *tensors, const tn_save_options *options) {
    int64_t next[WIDEST_ELEMENT + 1] = {0}; /* for each size of element, the offset of its next tensor */
    for (size_t i = 0; i < tn_list_count(tensors); i++) {
        tn_tensor *t = tn_list_at(s, tensors, i);
        size_t size = tn_dtype_size(convert_member_dtype(t, options->dtype));
        if (size > WIDEST_ELEMENT) {
            tn_fail(s, TN_ERR_DTYPE,
                    "safetensors has no c128; save as .npz, or set the option 'dtype' to c64");
            return;
        }
        int64_t bytes;
        bool overflow = __builtin_mul_overflow(tn_count(t), size, &bytes);
        for (size_t narrower = 0; narrower < size; narrower++)
            overflow |= __builtin_add_overflow(next[narrower], bytes, &next[narrower]);
        if (overflow) tn_fail(s, TN_ERR_LIMIT, "the size of the file overflows 64 bits");
    }
    for (size_t i = 0; i < tn_list_count(tensors); i++) {
        const char *name = tn_list_name(tensors, i);
        tn_tensor *t = tn_list_at(s, tensors, i);
        if (!t) return;
        tn_dtype dtype = convert_member_dtype(t, options->dtype);
        int64_t size = (int64_t)tn_dtype_size(dtype), begin = next[size];
        next[size] += tn_count(t) * size;
        if (strcmp(name, METADATA) == 0) tn_fail(s, TN_ERR_ARGUMENT, "the name '%s' is reserved", METADATA);
        errno = 0;
        if (json_object_set_new(root, name, describe_tensor(t, dtype, begin, next[size])))
            jansson_fail(s, TN_ERR_ARGUMENT, "the name of entry %zu is not UTF-8", i);
    }
}

static void write_header(tn_scope *s, sink *out, const json_t *root) {
    size_t used = json_dumpb(root, NULL, 0, JSON_COMPACT);
    uint64_t length = (uint64_t)round_up((int64_t)used, WIDEST_ELEMENT);
    if (length > LONGEST_HEADER)
        tn_fail(s, TN_ERR_LIMIT, "the header takes %" PRIu64 " bytes, past the limit of %d", length,
                LONGEST_HEADER);
    char *text = scope_scratch(s, length, 1);
    if (text && (!used || json_dumpb(root, memset(text, ' ', length), used, JSON_COMPACT) != used))
        tn_fail(s, TN_ERR_MEMORY, "out of memory in Jansson");
    sink_write(s, out, &length, sizeof length);
    sink_write(s, out, text, length);
}

static void write_file(tn_scope *s, sink *out, tn_list *tensors, const tn_save_options *options) {
    json_t *root = json_object();
    if (!root) tn_fail(s, TN_ERR_MEMORY, "out of memory in Jansson");
    if (options->typed_metadata_count) describe_metadata(s, root, options);
    describe_tensors(s, root, tensors, options);
    write_header(s, out, root);
    json_decref(root);
    for (size_t size = WIDEST_ELEMENT; size > 0; size /= 2)
        for (size_t i = 0; i < tn_list_count(tensors); i++) {
            tn_tensor *t = tn_list_at(s, tensors, i);
            tn_dtype dtype = convert_member_dtype(t, options->dtype);
            if (!t || tn_dtype_size(dtype) != size) continue;
            array_write(s, out, t, dtype, false, &options->progress);
            scope_add_context(s, "member '%.200s'", tn_list_name(tensors, i));
        }
}
#endif

const file_format safetensors_format = {
    .name = ".safetensors",
    .suffixes = suffixes,
    .archive = true,
#ifdef TENON_HAVE_JANSSON
    .open = open_file,
    .locate = locate,
    .read = array_read_member,
    .write = write_file,
#else
    .missing = "libjansson-dev (Debian) or jansson (Homebrew)",
#endif
};
