/* A .safetensors.index.json, whose "weight_map" gives the shard that holds each tensor. */
#include "io/array.h"

static const char *const suffixes[] = {".index.json", NULL};

#ifdef TENON_HAVE_JANSSON
#include "base/json.h"
#include "base/names.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST_INDEX = 100000000 };

typedef struct {
    handle handle;
    name_table names; /* of the shards */
    tn_file **shards;
    size_t count, capacity;
    size_t *shard_of; /* by member */
    size_t member_capacity;
} shard_set;

static void set_destroy(void *object) {
    shard_set *set = object;
    for (size_t i = 0; i < set->count; i++)
        tn_release(set->shards[i]);
    memory_free((void *)set->shards);
    memory_free(set->shard_of);
    names_free(&set->names);
}

/* The index's path is not resolved: in Hugging Face's cache it and its shards are links to other names. */
static tn_file *open_beside(tn_scope *s, const tn_file *index, const char *name) {
    if (index->descriptor == OS_NO_FILE)
        tn_fail(s, TN_ERR_UNSUPPORTED, "an index in memory has no folder for the shard '%.200s'", name);
    if (!*name || strpbrk(name, "/\\") || os_root_length(name) || strstr(name, ".."))
        tn_fail(s, TN_ERR_FORMAT, "the shard '%.200s' is not named as a file in the index's own folder",
                name);
    size_t folder = os_folder_length(index->path), size = folder + strlen(name) + 1;
    char *path = scope_scratch(s, size, 1);
    if (!path) return NULL;
    snprintf(path, size, "%.*s%s", (int)folder, index->path, name);
    os_file_status status;
    if (os_status_of_path(path, &status) && status.kind == OS_PIPE)
        tn_fail(s, TN_ERR_IO, "the shard '%.200s' is a pipe", name);
    tn_load_options options = index->options;
    options.size = sizeof options;
    options.format = TN_FILE_SAFETENSORS;
    options.content = NULL;
    return tn_file_open(s, path, &options);
}

/* The place of a shard, which is opened when it is first named. */
static size_t find_shard(tn_scope *s, const tn_file *index, shard_set *set, const char *name) {
    int64_t place = names_find(&set->names, name);
    if (place >= 0) return (size_t)place;
    tn_file *shard = open_beside(s, index, name);
    if (!shard || !memory_reserve(s, (void *)&set->shards, &set->capacity, set->count + 1, sizeof shard) ||
        !names_append(s, &set->names, name))
        return 0;
    set->shards[set->count] = handle_retain(shard);
    return set->count++;
}

static void add_member(tn_scope *s, tn_file *file, shard_set *set, size_t shard, const char *name) {
    size_t index = tn_file_count(file);
    if (!name || !*name)
        tn_fail(s, TN_ERR_FORMAT, "a tensor of '%.200s' has no name", set->names.names[shard]);
    if (!memory_reserve(s, &set->shard_of, &set->member_capacity, index + 1, sizeof *set->shard_of)) return;
    set->shard_of[index] = shard;
    tn_list_append(s, file->members, name, tn_list_get(s, set->shards[shard]->members, name));
}

static void add_listed(tn_scope *s, tn_file *file, shard_set *set, json_t *map) {
    if (!json_is_object(map)) tn_fail(s, TN_ERR_FORMAT, "the index has no object called 'weight_map'");
    const char *name;
    json_t *value;
    json_object_foreach(map, name, value) {
        if (!json_is_string(value)) tn_fail(s, TN_ERR_FORMAT, "the shard of '%.200s' is no string", name);
        size_t shard = scope_ok(s) ? find_shard(s, file, set, json_string_value(value)) : 0;
        if (!scope_ok(s)) return;
        if (tn_file_find(set->shards[shard], name) < 0)
            tn_fail(s, TN_ERR_FORMAT, "'%.200s' is not in its shard, '%.200s'", name,
                    json_string_value(value));
        add_member(s, file, set, shard, name);
    }
}

/* What a shard holds beyond the index's list is not dropped in silence. */
static void add_unlisted(tn_scope *s, tn_file *file, shard_set *set) {
    for (size_t shard = 0; shard < set->count; shard++)
        for (size_t i = 0; i < tn_file_count(set->shards[shard]) && scope_ok(s); i++) {
            const char *name = tn_file_name(set->shards[shard], i);
            int64_t index = tn_file_find(file, name);
            if (index < 0)
                add_member(s, file, set, shard, name);
            else if (set->shard_of[index] != shard)
                tn_fail(s, TN_ERR_FORMAT, "'%.200s' is in both '%.200s' and '%.200s'", name,
                        set->names.names[set->shard_of[index]], set->names.names[shard]);
        }
}

static void open_file(tn_scope *s, tn_file *file) {
    if (file->bytes > LONGEST_INDEX)
        tn_fail(s, TN_ERR_LIMIT, "the index is longer than the limit of %d bytes", LONGEST_INDEX);
    char *text = scope_scratch(s, file->bytes, 1);
    source *in = source_open(s, file);
    shard_set *set = handle_new(s, sizeof *set, 0, set_destroy);
    if (!set || !source_read(s, in, text, file->bytes, "the index")) return;
    file->state = handle_retain(set);
    json_t *root = jansson_parse_owned(s, text, (size_t)file->bytes, "the index");
    add_listed(s, file, set, json_object_get(root, "weight_map"));
    add_unlisted(s, file, set);
    if (set->count) file->metadata = handle_retain(set->shards[0]->metadata);
}

static source *locate(tn_scope *s, tn_file *file, size_t index, array_layout *layout) {
    const shard_set *set = file->state;
    tn_file *shard = set->shards[set->shard_of[index]];
    return safetensors_format.locate(s, shard, (size_t)tn_file_find(shard, tn_file_name(file, index)),
                                     layout);
}
#endif

const file_format shards_format = {
    .name = "sharded .safetensors",
    .suffixes = suffixes,
    .archive = true,
#ifdef TENON_HAVE_JANSSON
    .open = open_file,
    .locate = locate,
    .read = array_read_member,
#else
    .missing = "libjansson-dev (Debian) or jansson (Homebrew)",
#endif
};
