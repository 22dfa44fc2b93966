/* Keeping a file's metadata, finding an entry, and checking what is to be saved. */
#include "io/metadata.h"

#include "base/arithmetic.h"
#include "base/builder.h"
#include "base/poison.h"
#include "io/file.h"

#include <stdlib.h>
#include <string.h>
#include <tenon/print.h>

enum { SMALLEST_CHUNK = 1 << 10, LARGEST_CHUNK = 1 << 20, SUMMARY_BYTES = 48 };

/* A vocabulary has too many strings to give each a block of its own. */
typedef struct chunk {
    _Alignas(int64_t) struct chunk *older;
    size_t used, bytes;
} chunk;

typedef struct {
    tn_typed_metadata typed;
    const char *text;
    size_t sorted; /* which line would stand here if they were in the order of their keys */
} line;

struct metadata_table {
    handle handle;
    chunk *newest;
    tn_list *tensors;
    size_t count;
    line lines[];
};

static void table_destroy(void *object) {
    metadata_table *table = object;
    tn_release(table->tensors);
    for (chunk *c = table->newest, *older; c; c = older) {
        older = c->older;
        memory_free(c);
    }
}

metadata_table *metadata_new(tn_scope *s, size_t count) {
    metadata_table *table = handle_new(s, sizeof *table, (uint64_t)count * sizeof(line), table_destroy);
    if (table) table->tensors = handle_retain(tn_list_new(s));
    return scope_ok(s) ? table : NULL;
}

void *metadata_memory(tn_scope *s, metadata_table *table, size_t bytes) {
    if (!scope_ok(s)) return NULL;
    size_t padded = (size_t)round_up((int64_t)bytes, sizeof(int64_t));
    chunk *c = table->newest;
    if (!c || padded > c->bytes - c->used) {
        int64_t usual = c ? smaller(2 * (int64_t)c->bytes, LARGEST_CHUNK) : SMALLEST_CHUNK;
        size_t room = (size_t)larger(usual, (int64_t)padded);
        c = memory_allocate(s, sizeof *c + room, 1);
        if (!c) return NULL;
        *c = (chunk){table->newest, 0, room};
        table->newest = c;
        ASAN_POISON_MEMORY_REGION(c + 1, room);
    }
    char *start = (char *)(c + 1) + c->used;
    ASAN_UNPOISON_MEMORY_REGION(start, bytes);
    c->used += padded;
    return start;
}

tn_tensor *metadata_numbers(tn_scope *s, metadata_table *table, tn_dtype dtype, tn_ints shape, void **data) {
    tn_mark mark = tn_scope_mark(s);
    size_t bytes = (size_t)tn_shape_count(s, shape) * tn_dtype_size(dtype);
    *data = memory_allocate(s, bytes, 1);
    tn_tensor *t =
        tn_wrap(s, dtype, shape, *data, bytes,
                TN_OPTIONS(tn_wrap_options, .read_only = true, .release = memory_free, .context = *data));
    tn_list_append(s, table->tensors, NULL, t);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    return scope_ok(s) ? t : NULL;
}

static const char *without_nul(tn_scope *s, metadata_table *table, tn_string string) {
    static const char REPLACEMENT[3] = {'\xef', '\xbf', '\xbd'};
    if (strlen(string.bytes) == string.length) return string.bytes;
    char *text = metadata_memory(s, table, string.length * sizeof REPLACEMENT + 1), *end = text;
    if (!text) return NULL;
    for (size_t i = 0; i < string.length; i++) {
        size_t bytes = string.bytes[i] ? 1 : sizeof REPLACEMENT;
        memcpy(end, string.bytes[i] ? string.bytes + i : REPLACEMENT, bytes);
        end += bytes;
    }
    *end = '\0';
    return text;
}

static const char *text_of(tn_scope *s, metadata_table *table, const tn_typed_metadata *entry) {
    if (entry->type == TN_METADATA_STRING) return without_nul(s, table, *entry->strings);
    char *text = metadata_memory(s, table, SUMMARY_BYTES);
    if (!text) return NULL;
    if (entry->type == TN_METADATA_NUMBER) {
        tn_format(s, entry->numbers, text, SUMMARY_BYTES, TN_OPTIONS(tn_print_options, .bare = true));
        return text;
    }
    const char *item = entry->type == TN_METADATA_STRINGS  ? "string"
                       : entry->type == TN_METADATA_ARRAYS ? "array"
                                                           : tn_dtype_name(tn_dtype_of(entry->numbers));
    builder b = builder_over(text, SUMMARY_BYTES);
    builder_add(&b, "%s[%zu]", item, entry->count);
    return text;
}

void metadata_add(tn_scope *s, metadata_table *table, tn_typed_metadata entry) {
    const char *text = scope_ok(s) ? text_of(s, table, &entry) : NULL;
    if (text) table->lines[table->count++] = (line){entry, text, 0};
}

void metadata_add_string(tn_scope *s, metadata_table *table, const char *key, const char *value) {
    tn_string *string = metadata_memory(s, table, sizeof *string);
    if (!string) return;
    *string = (tn_string){value, strlen(value)};
    metadata_add(s, table, (tn_typed_metadata){key, TN_METADATA_STRING, .strings = string, .count = 1});
}

typedef struct {
    const char *key;
    size_t position;
} keyed_index;

static int by_key(const void *left, const void *right) {
    return strcmp(((const keyed_index *)left)->key, ((const keyed_index *)right)->key);
}

void metadata_sort(tn_scope *s, metadata_table *table) {
    keyed_index *keys = table ? scope_scratch(s, table->count, sizeof *keys) : NULL;
    if (!keys) return;
    for (size_t i = 0; i < table->count; i++)
        keys[i] = (keyed_index){table->lines[i].typed.key, i};
    qsort(keys, table->count, sizeof *keys, by_key);
    for (size_t i = 0; i < table->count; i++) {
        table->lines[i].sorted = keys[i].position;
        if (i && by_key(&keys[i - 1], &keys[i]) == 0)
            tn_fail(s, TN_ERR_FORMAT, "the metadata has the key '%.200s' twice", keys[i].key);
    }
}

const tn_typed_metadata *tn_file_typed_metadata(const tn_file *file, const char *key) {
    const metadata_table *table = file ? file->metadata : NULL;
    for (size_t low = 0, high = table && key ? table->count : 0; low < high;) {
        size_t middle = low + (high - low) / 2;
        const tn_typed_metadata *entry = &table->lines[table->lines[middle].sorted].typed;
        int order = strcmp(key, entry->key);
        if (order == 0) return entry;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

tn_metadata tn_file_metadata(const tn_file *file, size_t index) {
    if (!file || !file->metadata || index >= file->metadata->count) return (tn_metadata){0};
    const line *found = &file->metadata->lines[index];
    return (tn_metadata){found->typed.key, found->text};
}

/* `values` counts those seen so far, which bounds the work even if arrays are shared or form a cycle. */
static void check_value(tn_scope *s, const tn_typed_metadata *value, int depth, size_t *values) {
    bool scalar = value->type == TN_METADATA_NUMBER || value->type == TN_METADATA_STRING;
    if (depth >= METADATA_DEEPEST && !scalar)
        tn_fail(s, TN_ERR_LIMIT, "arrays are nested more than %d deep", METADATA_DEEPEST);
    if (++*values > METADATA_MOST_VALUES)
        tn_fail(s, TN_ERR_LIMIT, "there are more than %d entries and arrays", METADATA_MOST_VALUES);
    if (depth && scalar) tn_fail(s, TN_ERR_ARGUMENT, "an array of arrays holds something else");
    if (value->reserved) tn_fail(s, TN_ERR_UNSUPPORTED, "'reserved' is not zero");
    size_t count = scalar ? 1 : value->count;
    if (value->type == TN_METADATA_NUMBER || value->type == TN_METADATA_NUMBERS) {
        if (scope_require(s, value->numbers, "'numbers'") && tn_rank(value->numbers) != !scalar)
            tn_fail(s, TN_ERR_SHAPE, "'numbers' must have rank %d, got %d", !scalar, tn_rank(value->numbers));
    } else if (value->type == TN_METADATA_STRING || value->type == TN_METADATA_STRINGS) {
        for (size_t i = 0; i < count && scope_require(s, value->strings, "'strings'"); i++)
            if (value->strings[i].length) scope_require(s, value->strings[i].bytes, "a string");
    } else if (value->type == TN_METADATA_ARRAYS) {
        for (size_t i = 0; i < count && scope_require(s, value->arrays, "'arrays'"); i++)
            check_value(s, &value->arrays[i], depth + 1, values);
    } else {
        tn_fail(s, TN_ERR_ARGUMENT, "there is no type of metadata %d", (int)value->type);
    }
}

void metadata_merge_options(tn_scope *s, tn_save_options *o) {
    size_t plain = o->metadata_count, count = plain + o->typed_metadata_count, values = 0;
    if (!plain && !o->typed_metadata_count) return;
    if (plain) scope_require(s, o->metadata, "the metadata");
    if (o->typed_metadata_count) scope_require(s, o->typed_metadata, "the typed metadata");
    tn_string *strings = scope_scratch(s, plain, sizeof *strings);
    tn_typed_metadata *all = scope_scratch(s, count < plain ? SIZE_MAX : count, sizeof *all);
    for (size_t i = 0; i < count && scope_ok(s); i++) {
        const char *text = i < plain ? o->metadata[i].value : "";
        if (i < plain) strings[i] = (tn_string){text, text ? strlen(text) : 0};
        all[i] = i < plain
                     ? (tn_typed_metadata){o->metadata[i].key, TN_METADATA_STRING, .strings = strings + i}
                     : o->typed_metadata[i - plain];
        if (!all[i].key || !text) {
            tn_fail(s, TN_ERR_ARGUMENT, "line %zu of the metadata is NULL", i);
            return;
        }
        check_value(s, &all[i], 0, &values);
        scope_add_context(s, "the metadata '%.200s'", all[i].key);
    }
    o->metadata_count = 0;
    o->typed_metadata = all;
    o->typed_metadata_count = scope_ok(s) ? count : 0;
}
