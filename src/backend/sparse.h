/*
 * The entries for sparse matrices. They see plain arrays on the scope's present device, whose indices are
 * known to be in range. Tensors are contiguous, and those of one call share a dtype. `out` is not empty, and
 * is written in full; the others may be empty. The same operands must give the same bits.
 */
#ifndef TENON_BACKEND_SPARSE_H
#define TENON_BACKEND_SPARSE_H

#include "backend/program.h"

#include <float.h>

/* A sum of more floats than this could drift if it were taken term by term in their own dtype. */
enum { SHORT_SUM = 256 };

/* How many entries, as they lie, have their least and greatest line noted together. */
enum { SPAN_ENTRIES = 16384 };

/* Compressed rows. Row `r` holds the places `k` from pointers[r] up to pointers[r + 1]. */
typedef struct {
    int64_t rows, count;  /* pointers[0] is 0, and pointers[rows] is `count` */
    bool wide;            /* the arrays are of int64_t rather than int32_t */
    const void *pointers; /* [rows + 1] */
    const void *columns;  /* [count]; in any order within a row, and may repeat */
    const void *order;    /* [count]: place `k` has value number order[k]; NULL where that is always `k` */
} csr_view;

/* Positions in any order. */
typedef struct {
    int64_t count;
    bool wide;
    const void *rows, *columns; /* [count] */
} coo_view;

/* Compressed rows whose values are in the rows' own order. */
typedef struct {
    csr_view rows;
    int64_t columns;
    const tn_tensor *values;
    bool distinct; /* it is known that no position repeats */
} csr_matrix;

typedef struct {
    tn_tensor *pointers, *columns, *values;
} csr_arrays;

/* `dots` is the sddmm of `left` and `right`. `weights` is [count, channels], and the others have those or
 * one.
 */
typedef struct {
    const tn_tensor *weights, *dots, *left, *right;
} weighted_dots;

/* What meets in a term: an entry's value, and the same element of its column's row of x and of its result. */
typedef enum { ROLE_VALUES, ROLE_X, ROLE_RESULT, TERM_ROLES } term_role;

/* `given` are the operands and the result of `extremes`. A term has won if it equals its result or is NaN. */
typedef struct {
    term_role role;
    const tn_tensor *given[TERM_ROLES], *factors[TERM_ROLES];
} winning_terms;

/* Of f32 or f64. A product that is less than this, or infinite, though no factor is 0, is out of range. */
static inline double least_normal(tn_dtype dtype) {
    return dtype == TN_F32 ? FLT_MIN : DBL_MIN;
}

struct sparse_entries {
    /*
     * out[r, l] folds values[order[k], l] over the places of row `r`, and is 0 if there are none, whatever
     * the kind. `columns` is not read. The dtype is f32, f64, i64 or u64. Sums and products of f32 are
     * carried in f64, and a product's exponent apart. An extreme is NaN if any value is.
     */
    void (*fold)(tn_scope *s, tn_tensor *out, const csr_view *a, const tn_tensor *values, reduction kind);

    /*
     * out[r, w, l] is the sum of values[order[k], l] * x[columns[k], w, l] over the places of row `r`. The
     * tensors have exactly these ranks, and most often one channel. The dtype is f32, f64 or i64, which
     * wraps. A sum of more than SHORT_SUM floats is carried in f64, except that a back end with
     * `needs_short_rows` is never given such a row.
     */
    void (*spmm)(tn_scope *s, tn_tensor *out, const csr_view *a, const tn_tensor *values, const tn_tensor *x);
    bool needs_short_rows;

    /*
     * spmm with one column and one channel, for entries in any order. `spans` has the least and the greatest
     * row of each SPAN_ENTRIES of them. NULL where compressed rows serve better.
     */
    void (*scatter_spmv)(tn_scope *s, tn_tensor *out, const coo_view *a, const tn_tensor *spans,
                         const tn_tensor *values, const tn_tensor *x);

    /* out[k, l] is the sum of left[rows[k], w, l] * right[columns[k], w, l] over `w`. Otherwise as for spmm.
     */
    void (*sddmm)(tn_scope *s, tn_tensor *out, const coo_view *a, const tn_tensor *left,
                  const tn_tensor *right);

    /* out = weights * dots, in f32 or f64. Where a dot has left the range, its terms are weighted first. */
    void (*weigh)(tn_scope *s, tn_tensor *out, const coo_view *a, const weighted_dots *of);

    /*
     * Adds to `out` the spmm whose values are those of the products u * v that are out of range, multiplying
     * in an order that keeps the range. Both are [count, channels], of f32 or f64. If `x` has one channel, it
     * serves all.
     */
    void (*add_out_of_range)(tn_scope *s, tn_tensor *out, const csr_view *a, const tn_tensor *u,
                             const tn_tensor *v, const tn_tensor *x);

    /*
     * out[r, w] is the greatest or least of values[order[k]] * x[columns[k], w] over the places of row `r`: 0
     * if there are none, and NaN if any is. The dtypes are those of `fold`. NULL, as is the next, where the
     * device has no such kernel.
     */
    void (*extremes)(tn_scope *s, tn_tensor *out, const csr_view *a, const tn_tensor *values,
                     const tn_tensor *x, reduction kind);

    /*
     * Each element of `out`, which has the shape of the role's tensor, sums the products of the other two
     * factors over the winning terms that it takes part in. For ROLE_X, `a` is the transpose. For ROLE_RESULT
     * both factors may be NULL, to count the winners. Of f32 or f64, and long sums are carried as in spmm.
     */
    void (*sum_winners)(tn_scope *s, tn_tensor *out, const csr_view *a, const winning_terms *terms);

    /*
     * The product, coalesced, with i64 pointers; all NULL on failure. Otherwise as for spmm, but any factor
     * may be empty. NULL where the device has no such kernel.
     */
    csr_arrays (*spspmm)(tn_scope *s, const csr_matrix *a, const csr_matrix *b);

    /* Its gradient at the values of `a`, in stored order, from the one at the result. All are of f64. */
    void (*spspmm_gradient)(tn_scope *s, tn_tensor *da, const csr_view *a, const csr_matrix *b,
                            const csr_matrix *dc);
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
