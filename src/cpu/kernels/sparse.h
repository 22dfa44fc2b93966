/* Kernels for the products of sparse matrices. Each does items [begin, end) of the entry of its name. */
#ifndef TENON_CPU_KERNELS_SPARSE_H
#define TENON_CPU_KERNELS_SPARSE_H

#include "backend/sparse.h"
#include "cpu/isa.h"

#include <math.h>

typedef struct {
    const tn_scope *s;
    csr_view a;
    tn_dtype dtype;
    void *out;
    const void *values, *x;
    int64_t width, channels;
} spmm_job;

typedef struct {
    const tn_scope *s;
    coo_view a;
    tn_dtype dtype;
    void *out;
    const void *left, *right;
    int64_t width, channels;
} sddmm_job;

/* Whether a dot product of this size has lost what a weight of that size might bring back into range. */
#define DOT_OUT_OF_RANGE(dot, weight, least) ((!((dot) < INFINITY)) | (((dot) < (least)) & ((weight) > 1)))

struct sparse_kernels {
    void (*spmm[DTYPE_END])(const spmm_job *job, int64_t begin, int64_t end);   /* rows */
    void (*sddmm[DTYPE_END])(const sddmm_job *job, int64_t begin, int64_t end); /* entries */

    /* Both for floats. The first multiplies, and returns whether no dot is out of range. */
    bool (*weigh[DTYPE_END])(void *out, const void *weights, const void *dots, int64_t count);
    bool (*any_out_of_range[DTYPE_END])(const void *u, const void *v, int64_t count); /* of their products */
};

DECLARE_KERNELS(struct sparse_kernels, sparse_kernels)

#endif
