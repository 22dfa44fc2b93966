/* Selecting lines of a matrix, whole or in part. The bookkeeping is done on the host. */
#ifndef TENON_SPARSE_SELECT_H
#define TENON_SPARSE_SELECT_H

#include "sparse/matrix.h"

/* A line's run of sorted entries, and how many of them are to be taken. */
typedef struct {
    int64_t start, length, taken;
} span;

typedef struct {
    const tn_sparse *a;
    int axis;
    grid grid; /* that of `a`, along the axis */
    int64_t count;
    span *spans;
    tn_tensor *pointers,
        *picks; /* of i64: the result's lines, and the sorted entry that each of its entries is */
} selection;

/* Checks `indices` and the axis, and finds the spans, each to be taken whole. False on failure. */
bool selection_begin(tn_scope *s, selection *chosen, const tn_sparse *a, tn_tensor *indices, int axis);

/* Sets the pointers from what is to be taken. Returns the picks, for the caller to fill in; NULL on failure.
 */
int64_t *selection_allocate(tn_scope *s, selection *chosen);

tn_sparse *selection_end(tn_scope *s, const selection *chosen);

#endif
