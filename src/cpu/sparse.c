/* The CPU's entries for sparse matrices: sharing rows among threads, and folding them. */
#include "cpu/kernels/sparse.h"

#include "base/arithmetic.h"
#include "base/pool.h"
#include "cpu/combine.h"
#include "cpu/cpu.h"

typedef void row_work(const void *job, int64_t begin, int64_t end);

typedef struct {
    const csr_view *a;
    row_work *work;
    const void *job;
} row_share;

/* The first row that starts at or after `cost`, where each row and each entry costs one. */
static int64_t row_at(const csr_view *a, int64_t cost) {
    int64_t low = 0, high = a->rows;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (index_get(a->pointers, middle, a->wide) + middle < cost)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void row_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const row_share *share = context;
    share->work(share->job, row_at(share->a, begin), row_at(share->a, end));
}

/* The entries in a chunk, where each brings `length` elements. */
static int64_t grain_for(int64_t length) {
    return divide_up(POOL_GRAIN, 2 + length / 8);
}

/* Chunks are cut by entries rather than by rows, whose lengths may differ by any factor. */
static void share_rows(tn_scope *s, const csr_view *a, int64_t length, row_work *work, const void *job) {
    pool_run_cancellable(s, a->rows + a->count, grain_for(length), row_task, &(row_share){a, work, job});
}

typedef struct {
    csr_view a;
    void *out;
    const void *values;
    int64_t lanes;
} fold_job;

enum { FOLD_AHEAD = 96 };

/* The number of the value at place `k`, having asked for a later one if they lie out of order. */
static ALWAYS_INLINE int64_t entry_fetching(const csr_view *a, int64_t k, const char *values,
                                            int64_t entry_bytes) {
    if (a->order)
        fetch_lines_early(values, csr_entry(a, smaller(k + FOLD_AHEAD, a->count - 1)) * entry_bytes, 1);
    return csr_entry(a, k);
}

#define FOLD(name, T, Total, combine)                                                                        \
    static ALWAYS_INLINE void name##_as(const fold_job *job, csr_view a, int64_t lanes, int64_t begin,       \
                                        int64_t end) {                                                       \
        const T *values = job->values;                                                                       \
        int64_t bytes = lanes * (int64_t)sizeof(T), start = index_get(a.pointers, begin, a.wide), stop;      \
        for (T *out = (T *)job->out + begin * lanes; begin < end; start = stop) {                            \
            stop = index_get(a.pointers, ++begin, a.wide);                                                   \
            for (int64_t lane = 0; lane < lanes; lane++) {                                                   \
                Total total =                                                                                \
                    start < stop ? values[entry_fetching(&a, start, job->values, bytes) * lanes + lane] : 0; \
                for (int64_t k = start + 1; k < stop; k++) {                                                 \
                    Total next = values[entry_fetching(&a, k, job->values, bytes) * lanes + lane];           \
                    total = combine(total, next);                                                            \
                }                                                                                            \
                *out++ = (T)total;                                                                           \
            }                                                                                                \
        }                                                                                                    \
    }                                                                                                        \
    static void name(const void *context, int64_t begin, int64_t end) {                                      \
        const fold_job *job = context;                                                                       \
        csr_view a = job->a;                                                                                 \
        if (job->lanes == 1 && !a.wide)                                                                      \
            name##_as(job, (csr_view){a.rows, a.count, false, a.pointers, NULL, a.order}, 1, begin, end);    \
        else                                                                                                 \
            name##_as(job, a, job->lanes, begin, end);                                                       \
    }

#define ARITHMETIC(name, T, Total) FOLD(sum_##name, T, Total, SUM) FOLD(product_##name, T, Total, PRODUCT)
#define EXTREMES(name, T, nan) FOLD(min_##name, T, T, MIN##nan) FOLD(max_##name, T, T, MAX##nan)

ARITHMETIC(f32, float, double)
ARITHMETIC(f64, double, double)
ARITHMETIC(u64, uint64_t, uint64_t)
EXTREMES(f32, float, _OR_NAN)
EXTREMES(f64, double, _OR_NAN)
EXTREMES(i64, int64_t, )
EXTREMES(u64, uint64_t, )

static void fold(tn_scope *s, tn_tensor *out, const csr_view *a, const tn_tensor *values, reduction kind) {
    static row_work *const folds[DTYPE_END][REDUCTION_COUNT] = {
        [TN_F32] = {sum_f32, product_f32, min_f32, max_f32},
        [TN_F64] = {sum_f64, product_f64, min_f64, max_f64},
        [TN_I64] = {sum_u64, product_u64, min_i64, max_i64},
        [TN_U64] = {sum_u64, product_u64, min_u64, max_u64},
    };
    fold_job job = {*a, out->data, values->data, out->count / a->rows};
    share_rows(s, a, job.lanes, folds[out->dtype][kind], &job);
}

static void spmm_rows(const void *context, int64_t begin, int64_t end) {
    const spmm_job *job = context;
    sparse_kernels()->spmm[job->dtype](job, begin, end);
}

static void spmm(tn_scope *s, tn_tensor *out, const csr_view *a, const tn_tensor *values,
                 const tn_tensor *x) {
    spmm_job job = {*a, out->dtype, out->data, values->data, x->data, x->shape[1], x->shape[2]};
    share_rows(s, a, job.width * job.lanes, spmm_rows, &job);
}

static void sddmm_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const sddmm_job *job = context;
    sparse_kernels()->sddmm[job->dtype](job, begin, end);
}

static void sddmm(tn_scope *s, tn_tensor *out, const coo_view *a, const tn_tensor *left,
                  const tn_tensor *right) {
    sddmm_job job = {*a, out->dtype, out->data, left->data, right->data, left->shape[1], left->shape[2]};
    pool_run_cancellable(s, a->count, grain_for(job.width * job.lanes), sddmm_task, &job);
}

const struct sparse_entries cpu_sparse = {.fold = fold, .spmm = spmm, .sddmm = sddmm};
