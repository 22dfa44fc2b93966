/*
 * Patterns: the positions of a matrix's entries, and the forms of them that are cached on first need.
 *
 * A line is a row (axis 0) or a column (axis 1). Sorted by an axis, entries run line by line, then along the
 * line, then in stored order. Patterns are made and sorted on the host; other devices get a copy of each
 * array once. All that is cached is charged to the scope that made the pattern, whose allocator is bound to
 * outlive it.
 */
#ifndef TENON_SPARSE_PATTERN_H
#define TENON_SPARSE_PATTERN_H

#include "backend/patterns.h"
#include "ops/call.h"

/* The arrays that a pattern has for each axis. */
typedef enum {
    ARRAY_LINES,         /* each entry's line, in stored order */
    ARRAY_SORTED_LINES,  /* the same, sorted */
    ARRAY_SORTED_ACROSS, /* each sorted entry's line of the other axis */
    ARRAY_ORDER,         /* each sorted entry's place in stored order; NULL if that is sorted already */
    ARRAY_POINTERS,      /* where each line starts among the sorted entries, and where the last one ends */
    ARRAY_RUNS,          /* the same for each distinct position */
    ARRAY_RUN_OF,        /* each entry's run, in stored order */
    ARRAY_PIECES,        /* the pointers, with more between them so that no piece is longer than SHORT_SUM */
    ARRAY_LINE_PIECES,   /* where each line starts among those pieces, and where the last one ends */
    ARRAY_SPANS,         /* the least and the greatest line of each SPAN_ENTRIES, in stored order */
    ARRAY_KINDS
} array_kind;

/* A pattern's arrays on one device. */
typedef struct device_cache {
    tn_device device;
    _Atomic(void *) arrays[2][ARRAY_KINDS];
    _Atomic(struct device_cache *) next;
} device_cache;

typedef struct {
    handle handle;
    int64_t shape[2], count;
    bool wide;       /* every array is of i64 rather than i32 */
    bool compressed; /* it was made from row pointers */
    memory_account *account;
    atomic_uint facts[2];
    _Atomic(void *) coalesced[2];
    device_cache host;
} pattern;

/* A pattern seen along one axis, as if its lines were rows. That is all there is to a transpose. */
typedef struct {
    pattern *pattern; /* NULL after a failure */
    int axis;
} pattern_view;

static inline pattern_view pattern_along(pattern_view g, int axis) {
    return (pattern_view){g.pattern, g.axis ^ axis};
}

static inline int64_t pattern_size(pattern_view g, int axis) {
    return g.pattern->shape[g.axis ^ axis];
}

/* Takes host arrays that are in range and that nothing will write again. Converts them if need be. */
pattern_view pattern_new(tn_scope *s, tn_ints shape, tn_tensor *rows, tn_tensor *columns, unsigned facts);

/* The same from checked pointers. */
pattern_view pattern_from_pointers(tn_scope *s, tn_ints shape, tn_tensor *pointers, tn_tensor *columns,
                                   unsigned facts);

/* An array on the scope's present device, or on the host. It is read-only, and lives as long as the pattern.
 */
tn_tensor *pattern_array(tn_scope *s, pattern_view g, array_kind kind);
tn_tensor *pattern_host_array(tn_scope *s, pattern_view g, array_kind kind);

/* All are false on failure. Grouped entries lie line by line, though perhaps not sorted along each. */
bool pattern_is_grouped(tn_scope *s, pattern_view g);
bool pattern_is_sorted(tn_scope *s, pattern_view g);
bool pattern_has_duplicates(tn_scope *s, pattern_view g);

/* Whether some line has more than SHORT_SUM entries; false on failure. */
bool pattern_has_long_lines(tn_scope *s, pattern_view g);

/* The distinct positions, sorted. It lives as long as the pattern. */
pattern_view pattern_coalesced(tn_scope *s, pattern_view g);

/*
 * The values of those positions, by carrying plain ones through the sort. NULL on failure, and where picking
 * and folding them serves better.
 */
tn_tensor *pattern_coalesce_carrying(tn_scope *s, pattern_view g, tn_tensor *values);

/* Whether two views of one shape have the same positions in the same order; false on failure. */
bool pattern_same_positions(tn_scope *s, pattern_view a, pattern_view b);

/* Whether there are so many more lines than entries that anything kept for each line is out of proportion. */
static inline bool pattern_is_mostly_empty(pattern_view g) {
    return pattern_size(g, 0) / 16 > g.pattern->count + 1024;
}

/* The lines renumbered as by tn_sparse_compact. `leading` is checked and on the host. Either may be NULL. */
pattern_view pattern_compacted(tn_scope *s, pattern_view g, tn_tensor *leading, tn_tensor **origins);

/* For the back end of the scope's present device. */
csr_view pattern_csr(tn_scope *s, pattern_view g);
coo_view pattern_coo(tn_scope *s, pattern_view g);

/* pattern_csr for work that takes a row's entries in any order. On the host, grouped ones are left as they
 * lie.
 */
csr_view pattern_rows(tn_scope *s, pattern_view g);

#endif
