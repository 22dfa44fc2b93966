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

typedef struct {
    tn_tensor *lines, *across, *order;
} sorted_arrays;

/* A stable sort of positions that lie below the two sizes. An `across_size` of 1 sorts by line alone. */
sorted_arrays arrays_sort(tn_scope *s, const tn_tensor *lines, int64_t size, const tn_tensor *across,
                          int64_t across_size);

#endif
