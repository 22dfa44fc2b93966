/* Working out one of a pattern's arrays from others, on the host. Each does nothing in a failed scope. */
#ifndef TENON_SPARSE_ARRAYS_H
#define TENON_SPARSE_ARRAYS_H

#include "sparse/pattern.h"

/* The FACT_ bits of positions as they lie. FACT_DISTINCT says only that no neighbours are equal. */
unsigned arrays_survey(tn_scope *s, const tn_tensor *lines, const tn_tensor *across);

/* For arrays of one length and dtype. */
bool arrays_equal(tn_scope *s, const tn_tensor *first, const tn_tensor *second);

/* From sorted lines to pointers for `size` of them, and back. */
tn_tensor *arrays_compress(tn_scope *s, const tn_tensor *lines, int64_t size);
tn_tensor *arrays_expand(tn_scope *s, const tn_tensor *pointers, int64_t count);

/* Where each run of one position starts among sorted positions, and where the last one ends. */
tn_tensor *arrays_runs(tn_scope *s, const tn_tensor *lines, const tn_tensor *across);

/* The array whose element order[k] is values[k]; `values` itself if `order` is NULL. */
tn_tensor *arrays_unsort(tn_scope *s, tn_tensor *values, const tn_tensor *order);

/* Positions, each with an element of 4 or 8 bytes that goes where it goes. */
typedef struct {
    tn_tensor *lines, *across, *cargo;
} entry_arrays;

typedef struct {
    int64_t size, across_size; /* the positions lie below these; without the second, `across` is ignored */
    bool sorted_across;        /* already, so that sorting by line is enough */
    bool sums;                 /* leave one entry for each position, with the sum of the cargoes */
    tn_scope *cargo_owner;     /* another scope, in which the sorted cargo is made */
} sort_plan;

/*
 * A stable sort. Without a cargo, each entry carries its own number. Only positions of i32 may be given one,
 * and only a given one has an owner or can be summed.
 */
entry_arrays arrays_sort(tn_scope *s, entry_arrays in, sort_plan plan);

#endif
