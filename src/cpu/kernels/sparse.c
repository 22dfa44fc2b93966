/* Sparse times dense, and dense times dense at sparse positions, for each dtype. */
#include "cpu/kernels/sparse.h"

#include "base/arithmetic.h"
#include "cpu/kernels/vector.h"

enum {
    AHEAD = 32,       /* how many entries on a dense row is asked for, before it is needed */
    FETCH_BYTES = 512 /* past this much of a row, the processor's own prefetching has caught on */
};

static ALWAYS_INLINE void fetch(const void *row, int64_t bytes) {
    fetch_lines_early(row, 0, smaller(bytes, FETCH_BYTES));
    if (bytes % LINE_BYTES) __builtin_prefetch((const char *)row + bytes - 1);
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
