/* Sparse times dense, and dense times dense at sparse positions, for each dtype. */
#include "cpu/kernels/sparse.h"

#include "cpu/kernels/permute.h"
#include "cpu/kernels/sparse_rows.h"

enum {
    BLOCK_ENTRIES = 256, /* whose products with a vector are made together */
    FEW_TERMS = 8,
};

/* Read from some words before its middle, this keeps as many. */
static const int32_t fading_masks[4 * FEW_TERMS] = {-1, -1, -1, -1, -1, -1, -1, -1,
                                                    -1, -1, -1, -1, -1, -1, -1, -1};

/* The usual matrix is sorted and has narrow indices. Kernels are compiled for it once more, by this view. */
static ALWAYS_INLINE bool is_usual(const csr_view *a) {
    return !a->wide && !a->order;
}

static ALWAYS_INLINE csr_view as_usual(const csr_view *a) {
    return (csr_view){a->rows, a->count, false, a->pointers, a->columns, NULL};
}

#define NAME f32
#define T float
#define TOTAL double
#include "cpu/kernels/sparse.inc"

#define NAME f64
#define T double
#define TOTAL double
#include "cpu/kernels/sparse.inc"

#define NAME u64
#define T uint64_t
#define TOTAL uint64_t
#include "cpu/kernels/sparse.inc"

#define RANGE_CHECKS(name, T, Bits, size_of, least)                                                 \
    static bool name##_weigh(void *out, const void *weights, const void *dots, int64_t count) {     \
        Bits out_of_range = 0;                                                                      \
        for (int64_t i = 0; i < count; i++) {                                                       \
            T weight = ((const T *)weights)[i], dot = ((const T *)dots)[i];                         \
            ((T *)out)[i] = weight * dot;                                                           \
            out_of_range |= -(Bits)DOT_OUT_OF_RANGE(size_of(dot), size_of(weight), least);          \
        }                                                                                           \
        return !out_of_range;                                                                       \
    }                                                                                               \
    static bool name##_any_out_of_range(const void *u, const void *v, int64_t count) {              \
        Bits out_of_range = 0;                                                                      \
        for (int64_t i = 0; i < count; i++) {                                                       \
            T a = ((const T *)u)[i], b = ((const T *)v)[i], size = size_of(a * b);                  \
            out_of_range |= -(Bits)(((size < (least)) | (size == INFINITY)) & (a != 0) & (b != 0)); \
        }                                                                                           \
        return out_of_range;                                                                        \
    }

RANGE_CHECKS(f32, float, int32_t, fabsf, FLT_MIN)
RANGE_CHECKS(f64, double, int64_t, fabs, DBL_MIN)

const struct sparse_kernels KERNEL_TABLE(sparse_kernels) = {
    .spmm = {[TN_F32] = f32_spmm, [TN_F64] = f64_spmm, [TN_I64] = u64_spmm},
    .sddmm = {[TN_F32] = f32_sddmm, [TN_F64] = f64_sddmm, [TN_I64] = u64_sddmm},
    .weigh = {[TN_F32] = f32_weigh, [TN_F64] = f64_weigh},
    .any_out_of_range = {[TN_F32] = f32_any_out_of_range, [TN_F64] = f64_any_out_of_range},
};
