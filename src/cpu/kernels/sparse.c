/* Sparse times dense, and dense times dense at sparse positions, for each dtype. */
#include "cpu/kernels/sparse.h"

#include "base/arithmetic.h"
#include "base/scope.h"
#include "cpu/kernels/permute.h"

enum {
    BLOCK_ENTRIES = 256, /* whose products with a vector are made together */
    RUN_TERMS = 32,      /* of a long sum, that are added in their own dtype before they join its total */
    STRIP = 256,         /* long sums with several lanes that are carried at once */
    LONG_WORK = 1 << 16, /* terms between two looks at the scope; a multiple of those above */
    LINE_ENTRIES = LINE_BYTES / 4,
    AHEAD = 64,       /* how many entries on a dense row is asked for, before it is needed */
    FETCH_BYTES = 512 /* past this much of a row, the processor's own prefetching has caught on */
};

/* A row of `bytes`. The compiler knows of `certain` of them, and the rest are less than a vector. */
static ALWAYS_INLINE void fetch_row(const void *row, int64_t certain, int64_t bytes) {
    fetch_lines_early(row, 0, smaller(certain, FETCH_BYTES));
    if (((uintptr_t)row | (uintptr_t)bytes) % LINE_BYTES)
        __builtin_prefetch((const char *)row + bytes - 1, 0, 2);
}

/* The usual matrix is sorted and has narrow indices. Kernels are compiled for it once more, by this view. */
static ALWAYS_INLINE bool is_usual(const csr_view *a) {
    return !a->wide && !a->order;
}

static ALWAYS_INLINE csr_view as_usual(const csr_view *a) {
    return (csr_view){a->rows, a->count, false, a->pointers, a->columns, NULL};
}

/* Whether a long sum should go on, after `done` of its terms. */
static ALWAYS_INLINE bool goes_on(const tn_scope *s, int64_t done) {
    return done % LONG_WORK || !scope_should_stop(s);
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

#define RANGE_CHECKS(name, T, Bits, size_of, least)                                             \
    static bool name##_weigh(void *out, const void *weights, const void *dots, int64_t count) { \
        Bits strays = 0;                                                                        \
        for (int64_t i = 0; i < count; i++) {                                                   \
            T weight = ((const T *)weights)[i], dot = ((const T *)dots)[i];                     \
            ((T *)out)[i] = weight * dot;                                                       \
            strays |= -(Bits)DOT_STRAYS(size_of(dot), size_of(weight), least);                  \
        }                                                                                       \
        return !strays;                                                                         \
    }                                                                                           \
    static bool name##_any_strays(const void *u, const void *v, int64_t count) {                \
        Bits strays = 0;                                                                        \
        for (int64_t i = 0; i < count; i++) {                                                   \
            T a = ((const T *)u)[i], b = ((const T *)v)[i], size = size_of(a * b);              \
            strays |= -(Bits)(((size < (least)) | (size == INFINITY)) & (a != 0) & (b != 0));   \
        }                                                                                       \
        return strays;                                                                          \
    }

RANGE_CHECKS(f32, float, int32_t, fabsf, FLT_MIN)
RANGE_CHECKS(f64, double, int64_t, fabs, DBL_MIN)

const struct sparse_kernels KERNEL_TABLE(sparse_kernels) = {
    .spmm = {[TN_F32] = f32_spmm, [TN_F64] = f64_spmm, [TN_I64] = u64_spmm},
    .sddmm = {[TN_F32] = f32_sddmm, [TN_F64] = f64_sddmm, [TN_I64] = u64_sddmm},
    .weigh = {[TN_F32] = f32_weigh, [TN_F64] = f64_weigh},
    .any_strays = {[TN_F32] = f32_any_strays, [TN_F64] = f64_any_strays},
};
