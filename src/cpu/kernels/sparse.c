/* Sparse times dense, and dense times dense at sparse positions, for each dtype. */
#include "cpu/kernels/sparse.h"

#include "base/arithmetic.h"
#include "cpu/kernels/permute.h"

enum {
    BLOCK_ENTRIES = 256, /* whose products with a vector are made together */
    LINE_ENTRIES = LINE_BYTES / 4,
    AHEAD = 64,       /* how many entries on a dense row is asked for, before it is needed */
    FETCH_BYTES = 512 /* past this much of a row, the processor's own prefetching has caught on */
};

/* A row of `bytes`. The compiler knows of `certain` of them, and the rest are less than a vector. */
static ALWAYS_INLINE void fetch_row(const void *row, int64_t certain, int64_t bytes) {
    fetch_lines_early(row, 0, smaller(certain, FETCH_BYTES));
    if (((uintptr_t)row | (uintptr_t)bytes) % LINE_BYTES) fetch_lines_early(row, bytes - 1, 1);
}

#define NAME f32
#define T float
#include "cpu/kernels/sparse.inc"

#define NAME f64
#define T double
#include "cpu/kernels/sparse.inc"

#define NAME u64
#define T uint64_t
#include "cpu/kernels/sparse.inc"

const struct sparse_kernels KERNEL_TABLE(sparse_kernels) = {
    .spmm = {[TN_F32] = f32_spmm, [TN_F64] = f64_spmm, [TN_I64] = u64_spmm},
    .sddmm = {[TN_F32] = f32_sddmm, [TN_F64] = f64_sddmm, [TN_I64] = u64_sddmm},
};
