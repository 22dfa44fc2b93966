/*
 * The entries for sparse matrices. They see plain arrays on the scope's present device, whose indices are
 * known to be in range. Tensors are contiguous, and those of one call share a dtype. `out` is not empty, and
 * is written in full; the others may be empty. The same operands must give the same bits.
 */
#ifndef TENON_BACKEND_SPARSE_H
#define TENON_BACKEND_SPARSE_H

#include "backend/program.h"

/* Compressed rows. Row `r` holds the places `k` from pointers[r] up to pointers[r + 1]. */
typedef struct {
    int64_t rows, count;  /* pointers[0] is 0, and pointers[rows] is `count` */
    bool wide;            /* the arrays are of int64_t rather than int32_t */
    const void *pointers; /* [rows + 1] */
    const void *columns;  /* [count]; may repeat within a row */
    const void *order;    /* [count]: place `k` has value number order[k]; NULL where that is always `k` */
} csr_view;

/* Positions in any order. */
typedef struct {
    int64_t count;
    bool wide;
    const void *rows, *columns; /* [count] */
} coo_view;

struct sparse_entries {
    /*
     * out[r, l] folds values[order[k], l] over the places of row `r`, and is 0 if there are none, whatever
     * the kind. `columns` is not read. The dtype is f32, f64, i64 or u64. Sums and products of f32 are
     * carried in f64. An extreme is NaN if any value is.
     */
    void (*fold)(tn_scope *s, tn_tensor *out, const csr_view *a, const tn_tensor *values, reduction kind);

    /*
     * out[r, w, l] is the sum of values[order[k], l] * x[columns[k], w, l] over the places of row `r`. The
     * tensors have exactly these ranks, and most often one lane. The dtype is f32, f64 or i64, which wraps.
     */
    void (*spmm)(tn_scope *s, tn_tensor *out, const csr_view *a, const tn_tensor *values, const tn_tensor *x);

    /* out[k, l] is the sum of left[rows[k], w, l] * right[columns[k], w, l] over `w`. Otherwise as for spmm.
     */
    void (*sddmm)(tn_scope *s, tn_tensor *out, const coo_view *a, const tn_tensor *left,
                  const tn_tensor *right);
};

/* For arrays in host memory. Where `wide` is not a constant, the branch on it is always predicted. */

static inline int64_t index_get(const void *array, int64_t at, bool wide) {
    return wide ? ((const int64_t *)array)[at] : ((const int32_t *)array)[at];
}

static inline void index_set(void *array, int64_t at, int64_t value, bool wide) {
    if (wide)
        ((int64_t *)array)[at] = value;
    else
        ((int32_t *)array)[at] = (int32_t)value;
}

/* The number of the value at place `k`. */
static inline int64_t csr_entry(const csr_view *a, int64_t k) {
    return a->order ? index_get(a->order, k, a->wide) : k;
}

#endif
