/* Lists of tensors, with a hash table over their names. */
#include "base/handle.h"
#include "base/scope.h"

#include <stdio.h>
#include <string.h>
#include <tenon/list.h>

typedef struct {
    char *name;
    tn_tensor *tensor;
} list_entry;

struct tn_list {
    handle handle;
    list_entry *entries;
    size_t count, capacity;
    size_t *buckets;     /* each an entry's place plus one, or 0; open addressing, at most half full */
    size_t bucket_count; /* a power of two */
};

static void list_destroy(void *object) {
    tn_list *list = object;
    for (size_t i = 0; i < list->count; i++) {
        memory_free(list->entries[i].name);
        tn_release(list->entries[i].tensor);
    }
    memory_free(list->entries);
    memory_free(list->buckets);
}

/* The bucket that holds `name`, or the empty one where it would go. */
static size_t *bucket_for(const tn_list *list, const char *name) {
    /* FNV-1a, started from the list's address so that a file cannot choose names that all collide. */
    uint64_t hash = (uintptr_t)list;
    for (const char *c = name; *c; c++)
        hash = (hash ^ (unsigned char)*c) * 0x100000001b3;
    for (size_t i = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15 >> 24;; i++) {
        size_t *bucket = &list->buckets[i & (list->bucket_count - 1)];
        if (!*bucket || strcmp(list->entries[*bucket - 1].name, name) == 0) return bucket;
    }
}

static bool make_room_for_a_name(tn_scope *s, tn_list *list) {
    if (2 * (list->count + 1) <= list->bucket_count) return true;
    size_t count = 8;
    while (count < 4 * list->count)
        count *= 2;
    size_t *buckets = memory_allocate(s, count, sizeof *buckets);
    if (!buckets) return false;
    memory_free(list->buckets);
    list->buckets = memset(buckets, 0, count * sizeof *buckets);
    list->bucket_count = count;
    for (size_t i = 0; i < list->count; i++)
        if (list->entries[i].name) *bucket_for(list, list->entries[i].name) = i + 1;
    return true;
}

static void append(tn_scope *s, tn_list *list, const char *name, tn_tensor *tensor) {
    bool named = name && *name;
    if (!tensor)
        tn_fail(s, TN_ERR_ARGUMENT, "the tensor of entry %zu ('%s') is NULL", list->count, named ? name : "");
    if (tn_list_find(list, name) >= 0)
        tn_fail(s, TN_ERR_ARGUMENT, "the name '%s' is in the list already", name);
    if (!scope_ok(s) ||
        !memory_reserve(s, &list->entries, &list->capacity, list->count + 1, sizeof(list_entry)))
        return;
    char *copy = NULL;
    if (named) {
        size_t bytes = strlen(name) + 1;
        if (!make_room_for_a_name(s, list) || !(copy = memory_allocate(s, bytes, 1))) return;
        *bucket_for(list, memcpy(copy, name, bytes)) = list->count + 1;
    }
    list->entries[list->count++] = (list_entry){copy, handle_retain(tensor)};
}

tn_list *tn_list_new(tn_scope *s) {
    return tn_list_of(s, NULL, 0);
}

tn_list *tn_list_of(tn_scope *s, const tn_entry *entries, size_t count) {
    scope_call call;
    if (!scope_enter(&call, s, "list_of")) return NULL;
    tn_list *list = handle_new(s, sizeof *list, 0, list_destroy);
    for (size_t i = 0; i < count && scope_require(s, entries, "entries"); i++)
        append(s, list, entries[i].name, entries[i].tensor);
    return scope_leave(&call, list);
}

tn_status tn_list_append(tn_scope *s, tn_list *list, const char *name, tn_tensor *tensor) {
    scope_call call;
    if (!scope_enter(&call, s, "list_append")) return tn_error(s);
    if (scope_require(s, list, "list")) append(s, list, name, tensor);
    return scope_finish(&call);
}

size_t tn_list_count(const tn_list *list) {
    return list ? list->count : 0;
}

const char *tn_list_name(const tn_list *list, size_t index) {
    return index < tn_list_count(list) ? list->entries[index].name : NULL;
}

int64_t tn_list_find(const tn_list *list, const char *name) {
    return list && name && list->buckets ? (int64_t)*bucket_for(list, name) - 1 : -1;
}

static void fail_for_name(tn_scope *s, const tn_list *list, const char *name) {
    char names[400] = "no names";
    size_t used = 0;
    for (size_t i = 0; i < list->count && used < sizeof names; i++)
        if (list->entries[i].name)
            used += (size_t)snprintf(names + used, sizeof names - used, "%s'%s'", used ? ", " : "",
                                     list->entries[i].name);
    tn_fail(s, TN_ERR_INDEX, "there is no '%.200s'; the list has %s%s", name, names,
            used < sizeof names ? "" : "...");
}

tn_tensor *tn_list_get(tn_scope *s, tn_list *list, const char *name) {
    scope_call call;
    if (!scope_enter(&call, s, "list_get")) return NULL;
    int64_t index = tn_list_find(list, name);
    if (scope_require(s, list, "list") && scope_require(s, name, "name") && index < 0)
        fail_for_name(s, list, name);
    return scope_leave(&call, index < 0 ? NULL : list->entries[index].tensor);
}

tn_tensor *tn_list_at(tn_scope *s, tn_list *list, size_t index) {
    scope_call call;
    if (!scope_enter(&call, s, "list_at")) return NULL;
    if (scope_require(s, list, "list") && index >= list->count)
        tn_fail(s, TN_ERR_INDEX, "index %zu is out of range for a list of %zu", index, list->count);
    return scope_leave(&call, index < tn_list_count(list) ? list->entries[index].tensor : NULL);
}
