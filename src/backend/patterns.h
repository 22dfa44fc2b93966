/*
 * The entries that work on the positions of sparse matrices. Only the host has them. The size of a result
 * depends on the positions, so each entry makes its own, and does nothing in a failed scope. An array is a
 * contiguous vector of i32 or i64, and those of one call share a dtype unless the entry says otherwise.
 */
#ifndef TENON_BACKEND_PATTERNS_H
#define TENON_BACKEND_PATTERNS_H

#include "backend/backend.h"
#include "backend/sparse.h"

/* How entries lie, seen along an axis. 0 is for not known. Grouped ones lie line by line, in any order there.
 */
enum { FACT_KNOWN = 1, FACT_SORTED = 2, FACT_DISTINCT = 4, FACT_GROUPED = 8 };
enum { FACTS_COALESCED = FACT_KNOWN | FACT_SORTED | FACT_DISTINCT | FACT_GROUPED };

/* Positions, each with an element of 4 or 8 bytes that goes where it goes. */
typedef struct {
    tn_tensor *lines, *across, *payload;
} entry_arrays;

typedef struct {
    int64_t size, across_size; /* the positions lie below these; without the second, `across` is ignored */
    bool sorted_across;        /* already, so that sorting by line is enough */
    bool sums;                 /* leave one entry for each position, with the sum of the payloads */
    tn_scope *payload_owner;   /* another scope, in which the sorted payload is made */
} sort_plan;

/* A coalesced matrix. Its row pointers may be NULL, and so may its values: packed scalars of 4 or 8 bytes. */
typedef struct {
    coo_view positions;
    const tn_tensor *pointers, *values;
} merge_side;

/*
 * The positions of a merge, with their values or else with links. For a union, links give each of a side's
 * entries its place in the result; for an intersection, each place its entry.
 */
typedef struct {
    tn_tensor *rows, *columns, *values, *links[2];
} merged_entries;

/* Some lines: the run of sorted entries from starts[i] up to stops[i], for each i. */
typedef struct {
    const tn_tensor *starts, *stops;
} line_spans;

/* How to draw entries of a line at random. */
typedef struct {
    int64_t fanout;
    bool replace;
    const tn_tensor *weights; /* f32 or f64 with any stride, in stored order; NULL for equal ones */
    const tn_tensor *order;   /* each sorted entry's place among those; NULL if that is its own */
    /* An f64 for each span that none of its weights exceeds, if those are known to be finite and above 0. */
    const tn_tensor *ceilings;
    uint64_t seed;            /* each span draws from a stream of this */
    const tn_tensor *streams; /* the i64 number of each one's; NULL for 0, 1, 2 */
} sampling;

/* Lines under new numbers, and the old number of each new one, as i64. */
typedef struct {
    tn_tensor *lines, *origins;
} renumbering;

struct pattern_entries {
    /* The FACT_ bits of positions as they lie. FACT_DISTINCT says only that no neighbours are equal. */
    unsigned (*survey)(tn_scope *s, const tn_tensor *lines, const tn_tensor *across);

    /* For arrays of one length. */
    bool (*equal)(tn_scope *s, const tn_tensor *first, const tn_tensor *second);

    /* From sorted lines to pointers for `size` of them, and back. */
    tn_tensor *(*compress)(tn_scope *s, const tn_tensor *lines, int64_t size);
    tn_tensor *(*expand)(tn_scope *s, const tn_tensor *pointers, int64_t count);

    /* The least and the greatest of each SPAN_ENTRIES lines, in pairs. */
    tn_tensor *(*spans)(tn_scope *s, const tn_tensor *lines);

    /* Where each run of one position starts among sorted positions, and where the last one ends. */
    tn_tensor *(*runs)(tn_scope *s, const tn_tensor *lines, const tn_tensor *across);

    /* The array whose element order[k] is values[k]; `values` itself if `order` is NULL. */
    tn_tensor *(*unsort)(tn_scope *s, tn_tensor *values, const tn_tensor *order);

    /*
     * A stable sort, of positions whose two sizes take fewer than 64 bits together. Without a payload, each
     * entry carries its own number. Only a given payload has an owner or can be summed, as `fold` would.
     */
    entry_arrays (*sort)(tn_scope *s, entry_arrays in, sort_plan plan);

    /*
     * Adds or subtracts two coalesced matrices on the union of their positions, or multiplies them on the
     * intersection. If both have pointers, the result's `rows` are pointers too. Unless both have values, it
     * has links.
     */
    merged_entries (*merge)(tn_scope *s, operation op, const merge_side sides[2], int64_t columns);

    /* The i64 pointers of a matrix made of these lines: whole if `how` is NULL, or else sampled. */
    tn_tensor *(*pick_pointers)(tn_scope *s, line_spans spans, const sampling *how);

    /* The sorted entry that each of its entries is, as i64. */
    tn_tensor *(*pick)(tn_scope *s, line_spans spans, const tn_tensor *pointers, const sampling *how);

    /*
     * Numbers the i64 `leading` by their places, and then the other `lines` as they first occur. All lie
     * below `size`, but time and memory follow only their count.
     */
    renumbering (*number)(tn_scope *s, const tn_tensor *leading, const tn_tensor *lines, int64_t size);

    /* For each node, as i64, the lowest one that the edges connect it to. */
    tn_tensor *(*components)(tn_scope *s, const coo_view *edges, int64_t nodes);

    /*
     * Each node's distance from `source` as f64, or infinity: in edges, or by `weights`, which are f32 or
     * f64, in the rows' own order, and neither negative nor NaN.
     */
    tn_tensor *(*hops)(tn_scope *s, const csr_view *a, int64_t source);
    tn_tensor *(*distances)(tn_scope *s, const csr_view *a, const tn_tensor *weights, int64_t source);
};

static inline const struct pattern_entries *host_patterns(void) {
    return cpu_backend.patterns;
}

static inline tn_dtype index_dtype(bool wide) {
    return wide ? TN_I64 : TN_I32;
}

static inline bool index_needs_wide(int64_t rows, int64_t columns, int64_t count) {
    return rows > INT32_MAX || columns > INT32_MAX || count > INT32_MAX;
}

/* The bits in a number below `size`. */
static inline int index_bits(int64_t size) {
    return size > 1 ? 64 - __builtin_clzll((uint64_t)size - 1) : 0;
}

/* The elements of an array; NULL for NULL. */
static inline void *index_data(const tn_tensor *array) {
    return array ? array->data : NULL;
}

/* Uninitialised and on the host, whatever the scope's device. */
tn_tensor *host_vector_new(tn_scope *s, tn_dtype dtype, int64_t count);

static inline tn_tensor *index_array_new(tn_scope *s, int64_t count, bool wide) {
    return host_vector_new(s, index_dtype(wide), count);
}

/* The first place in a sorted host array that holds at least `value`. */
int64_t index_search(const tn_tensor *sorted, int64_t value);

#endif
