/* Kernels for sparse times sparse. Each does rows [begin, end) of the result. */
#ifndef TENON_CPU_KERNELS_SPARSE_PRODUCT_H
#define TENON_CPU_KERNELS_SPARSE_PRODUCT_H

#include "backend/sparse.h"
#include "cpu/isa.h"
#include "cpu/kernels/bit_tree.h"

typedef struct {
    const tn_scope *s;
    csr_view a, b;
    tn_dtype dtype;                  /* f32, f64 or i64; 0 while counting */
    const void *a_values, *b_values; /* in sorted order */
    int64_t width;                   /* the columns of `b` */
    bool b_is_distinct;
    int64_t *pointers; /* these four are the result's */
    void *columns, *values;
    bool wide;
} spspmm_job;

/* Whether more than SHORT_SUM terms might meet in one entry of a row of the result. */
static inline bool spspmm_sums_may_be_long(const spspmm_job *job, int64_t row) {
    const csr_view *a = &job->a;
    return !job->b_is_distinct ||
           index_get(a->pointers, row + 1, a->wide) - index_get(a->pointers, row, a->wide) > SHORT_SUM;
}

/*
 * A worker's `room` has bit_tree_room(width) words, which are zeros before its first rows of each kernel. To
 * fill f32 it has one more for each entry of the longest row whose sums may be long.
 */
typedef void spspmm_kernel(const spspmm_job *job, int64_t begin, int64_t end, uint64_t *room);

struct spspmm_kernels {
    spspmm_kernel *count; /* sets pointers[row + 1] to the row's length */
    spspmm_kernel *fill;
};

DECLARE_KERNELS(struct spspmm_kernels, spspmm_kernels)

#endif
