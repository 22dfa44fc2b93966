/* A scope's stack of references: adding to it, finding a handle among very many, and sweeping it. */
#include "base/slots.h"

#include "base/handle.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_SLOTS = 16,
    FEW_SLOTS = 64, /* are searched one by one */
    FEW_KEPT = 16,
};

/* Set in a slot's serial, during a sweep, if the slot stays. */
static const uint64_t STAYS = (uint64_t)1 << 63;

/*
 * A hash table over the lowest `count` slots, made when a search first goes deep. Each chain runs from newer
 * slots to older, so the top slot leaves in one step. A link is a position plus one, or 0 at the end.
 */
typedef struct scope_index {
    size_t count, capacity; /* the second is a power of two */
    size_t links[];         /* `capacity` from slots, and as many from buckets */
} scope_index;

bool scope_reserve(tn_scope *s) {
    if (!scope_ok(s)) return false;
    if (s->count < s->capacity) return true;
    return memory_reserve(s, &s->slots, &s->capacity, s->count + FIRST_SLOTS, sizeof *s->slots);
}

void *scope_share(tn_scope *s, void *object) {
    if (!object || !scope_reserve(s)) return NULL;
    scope_push(s, handle_retain(object));
    return object;
}

static size_t *bucket_for(scope_index *index, const void *object) {
    uint64_t hash = (uintptr_t)object * 0x9e3779b97f4a7c15;
    return &index->links[index->capacity + (hash >> (64 - __builtin_ctzll(index->capacity)))];
}

/* The link that leads to the slot at `position`, or would if it were in its chain. */
static size_t *link_to(tn_scope *s, size_t position) {
    size_t *link = bucket_for(s->index, s->slots[position].object);
    while (*link > position + 1)
        link = &s->index->links[*link - 1];
    return link;
}

static void link_slot(tn_scope *s, size_t position) {
    size_t *link = link_to(s, position);
    s->index->links[position] = *link;
    *link = position + 1;
}

static void unlink_slot(tn_scope *s, size_t position) {
    *link_to(s, position) = s->index->links[position];
}

static void unindex_from(tn_scope *s, size_t position) {
    while (s->index && s->index->count > position)
        unlink_slot(s, --s->index->count);
}

static bool index_all(tn_scope *s) {
    if (!s->index || s->index->capacity < s->count) {
        size_t capacity = FEW_SLOTS;
        while (capacity < s->count)
            capacity *= 2;
        size_t bytes = sizeof(scope_index) + 2 * capacity * sizeof(size_t);
        scope_index *index = memory_allocate(s, bytes, 1);
        if (!index) return false;
        memory_free(s->index);
        s->index = memset(index, 0, bytes);
        index->capacity = capacity;
    }
    while (s->index->count < s->count)
        link_slot(s, s->index->count++);
    return true;
}

scope_slot *scope_find(tn_scope *s, const void *object) {
    for (size_t depth = 1; depth <= s->count && depth <= FEW_SLOTS; depth++)
        if (s->slots[s->count - depth].object == object) return &s->slots[s->count - depth];
    if (s->count <= FEW_SLOTS || !index_all(s)) return NULL;
    for (size_t link = *bucket_for(s->index, object); link; link = s->index->links[link - 1])
        if (s->slots[link - 1].object == object) return &s->slots[link - 1];
    return NULL;
}

void scope_replace(tn_scope *s, scope_slot *slot) {
    size_t position = (size_t)(slot - s->slots);
    unindex_from(s, --s->count);
    bool indexed = s->index && position < s->index->count;
    void *old = slot->object;
    if (indexed) unlink_slot(s, position);
    slot->object = s->slots[s->count].object;
    if (indexed) link_slot(s, position);
    tn_release(old);
}

static int by_age(const void *first, const void *second) {
    uint64_t a = ((const scope_slot *)first)->serial & ~STAYS,
             b = ((const scope_slot *)second)->serial & ~STAYS;
    return (a > b) - (a < b);
}

static int by_address(const void *first, const void *second) {
    uintptr_t a = (uintptr_t)((const scope_slot *)first)->object,
              b = (uintptr_t)((const scope_slot *)second)->object;
    return a == b ? by_age(first, second) : (a > b) - (a < b);
}

/* Each of these two marks the oldest slot of every kept handle. */
static void mark_few(scope_slot *slots, size_t count, tn_handles keep) {
    for (size_t k = 0; k < keep.count; k++) {
        size_t i = 0;
        while (i < count && slots[i].object != keep.values[k])
            i++;
        if (i < count) slots[i].serial |= STAYS;
    }
}

/* By sorting, since a tidy must work when there is no memory for an index. */
static void mark_many(scope_slot *slots, size_t count, tn_handles keep) {
    qsort(slots, count, sizeof *slots, by_address);
    for (size_t k = 0; k < keep.count; k++) {
        size_t low = 0, high = count;
        while (low < high) {
            size_t middle = low + (high - low) / 2;
            if ((uintptr_t)slots[middle].object < (uintptr_t)keep.values[k])
                low = middle + 1;
            else
                high = middle;
        }
        if (low < count && slots[low].object == keep.values[k]) slots[low].serial |= STAYS;
    }
    qsort(slots, count, sizeof *slots, by_age);
}

void slots_sweep(tn_scope *s, size_t position, tn_handles keep) {
    size_t end = s->count, kept = position;
    if (position == end) return;
    unindex_from(s, position);
    if (keep.count <= FEW_KEPT)
        mark_few(s->slots + position, end - position, keep);
    else
        mark_many(s->slots + position, end - position, keep);
    for (size_t i = position; i < end; i++) {
        if (s->slots[i].serial & STAYS)
            s->slots[kept++] = (scope_slot){s->slots[i].object, ++s->serial};
        else
            tn_release(s->slots[i].object);
    }
    s->count = kept;
}
