/* Kernels for the products of sparse matrices. Each does items [begin, end) of the entry of its name. */
#ifndef TENON_CPU_KERNELS_SPARSE_H
#define TENON_CPU_KERNELS_SPARSE_H

#include "backend/sparse.h"
#include "cpu/isa.h"

typedef struct {
    csr_view a;
    tn_dtype dtype;
    void *out;
    const void *values, *x;
    int64_t width, lanes;
} spmm_job;

typedef struct {
    coo_view a;
    tn_dtype dtype;
    void *out;
    const void *left, *right;
    int64_t width, lanes;
} sddmm_job;

struct sparse_kernels {
    void (*spmm[DTYPE_END])(const spmm_job *job, int64_t begin, int64_t end);   /* rows */
    void (*sddmm[DTYPE_END])(const sddmm_job *job, int64_t begin, int64_t end); /* entries */
};

DECLARE_KERNELS(struct sparse_kernels, sparse_kernels)

#endif
