/* Finding entries by their position, in time that does not depend on how many others there are. */
#ifndef TENON_SPARSE_LOOKUP_H
#define TENON_SPARSE_LOOKUP_H

#include "base/inline.h"
#include "ops/diagonal.h"
#include "sparse/matrix.h"

/* The places of an array from `start` up to `stop`. */
typedef struct {
    int64_t start, stop;
} span;

/* The first place of a sorted span that holds at least `value`, or its end. It has no branch to mispredict.
 */
static inline int64_t span_search(const void *array, bool wide, span in, int64_t value) {
    int64_t at = in.start;
    for (int64_t length = in.stop - in.start; length; length /= 2)
        at += (length - length / 2) & -(int64_t)(index_get(array, at + length / 2, wide) < value);
    return at;
}

/* The part of a sorted span that holds the numbers from `low` up to `high`. */
static inline span span_between(const void *array, bool wide, span in, int64_t low, int64_t high) {
    in.start = span_search(array, wide, in, low);
    return (span){in.start, span_search(array, wide, in, high)};
}

/* A pattern's sorted entries, on the host. */
typedef struct {
    const void *starts; /* the pointers; or if they would be out of proportion, each entry's line */
    const void *across, *order;
    int64_t count;
    bool wide, has_pointers;
} line_table;

/* Returns whether the scope is still good. */
bool line_table_open(tn_scope *s, pattern_view g, line_table *t);

static inline span line_table_find(const line_table *t, int64_t line) {
    if (!t->has_pointers) return span_between(t->starts, t->wide, (span){0, t->count}, line, line + 1);
    return (span){index_get(t->starts, line, t->wide), index_get(t->starts, line + 1, t->wide)};
}

/* Lines that are picked by index lie anywhere in memory, so loops ask for the one this far ahead. */
enum { LINES_AHEAD = 8 };

/* Inlined by force, or GCC finds that it has no effect and drops the call. */
static ALWAYS_INLINE void line_table_prefetch(const line_table *t, int64_t line, const void *array,
                                              bool wide) {
    if (!t->has_pointers || !array) return;
    span entries = line_table_find(t, line);
    int64_t size = wide ? 8 : 4;
    __builtin_prefetch((const char *)array + size * entries.start);
    __builtin_prefetch((const char *)array + size * (entries.start + (entries.stop - entries.start) / 2));
    __builtin_prefetch((const char *)array + size * entries.stop);
}

/* The place in stored order of sorted entry `k`. */
static inline int64_t line_table_entry(const line_table *t, int64_t k) {
    return t->order ? index_get(t->order, k, t->wide) : k;
}

/* An axis whose lines need no sorting, or else rows. */
int lookup_axis(tn_scope *s, pattern_view g);

/* `place` along an axis of `a`, counted from the end if negative, and checked. */
int64_t lookup_place(tn_scope *s, const tn_sparse *a, int axis, int64_t place);

/* The same for integers of any shape and device. Returns them packed, as i64 on the host. */
tn_tensor *lookup_places(tn_scope *s, const tn_sparse *a, int axis, tn_tensor *places);

#endif
