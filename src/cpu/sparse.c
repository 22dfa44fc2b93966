/* The CPU's entries for sparse matrices: sharing rows among threads, and folding them. */
#include "cpu/kernels/sparse.h"

#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/combine.h"
#include "cpu/cpu.h"
#include "cpu/kernels/sparse_extremes.h"
#include "cpu/sparse.h"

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
void cpu_share_rows(tn_scope *s, const csr_view *a, int64_t length, row_work *work, const void *job) {
    pool_run_cancellable(s, a->rows + a->count, grain_for(length), row_task, &(row_share){a, work, job});
}

typedef struct {
    const tn_scope *s;
    csr_view a;
    void *out;
    const void *values;
    int64_t channels;
} fold_job;

enum { FOLD_AHEAD = 96, LONG_FOLD = 1 << 20 };

/* The number of the value at place `k`, having asked for a later one if they lie out of order. */
static ALWAYS_INLINE int64_t entry_fetching(const csr_view *a, int64_t k, const char *values,
                                            int64_t entry_bytes) {
    if (a->order)
        prefetch_lines_l2(values, csr_entry(a, smaller(k + FOLD_AHEAD, a->count - 1)) * entry_bytes, 1);
    return csr_entry(a, k);
}

/* A float with an exponent of its own, so that a product leaves the range only if its end does. */
typedef struct {
    double part;
    int64_t exponent;
} scaled;

static ALWAYS_INLINE scaled scaled_of(double x) {
    return (scaled){x, 0};
}

static ALWAYS_INLINE scaled scaled_product(scaled a, scaled b) {
    double product = a.part * b.part;
    int first = 0, second = 0;
    if (!isnormal(product) && isfinite(a.part) && isfinite(b.part) && a.part != 0 && b.part != 0)
        product = frexp(a.part, &first) * frexp(b.part, &second);
    return (scaled){product, a.exponent + b.exponent + first + second};
}

static ALWAYS_INLINE double scaled_value(scaled x) {
    return x.exponent ? ldexp(x.part, (int)larger(smaller(x.exponent, 4096), -4096)) : x.part;
}

/* A long row is folded by halves, so the error of its sum grows only as the logarithm of its length. */
#define FOLD(name, T, Total, total_of, combine, value_of)                                                    \
    static ALWAYS_INLINE Total name##_short(const T *values, const csr_view *a, int64_t channels, int64_t k, \
                                            int64_t stop) {                                                  \
        const char *base = (const char *)values;                                                             \
        int64_t bytes = channels * (int64_t)sizeof(T);                                                       \
        Total total = total_of(values[entry_fetching(a, k, base, bytes) * channels]);                        \
        while (++k < stop) {                                                                                 \
            Total next = total_of(values[entry_fetching(a, k, base, bytes) * channels]);                     \
            total = combine(total, next);                                                                    \
        }                                                                                                    \
        return total;                                                                                        \
    }                                                                                                        \
    static Total name##_long(const fold_job *job, const T *values, int64_t start, int64_t stop) {            \
        if (stop - start > LONG_FOLD && scope_should_stop(job->s)) stop = start + 1;                         \
        const csr_view a = job->a;                                                                           \
        if (stop - start <= SHORT_SUM) return name##_short(values, &a, job->channels, start, stop);          \
        int64_t middle = start + (stop - start) / 2;                                                         \
        Total first = name##_long(job, values, start, middle),                                               \
              second = name##_long(job, values, middle, stop);                                               \
        return combine(first, second);                                                                       \
    }                                                                                                        \
    static ALWAYS_INLINE void name##_as(const fold_job *job, csr_view a, int64_t channels, int64_t begin,    \
                                        int64_t end) {                                                       \
        const T *values = job->values;                                                                       \
        int64_t start = index_get(a.pointers, begin, a.wide), stop;                                          \
        for (T *out = (T *)job->out + begin * channels; begin < end; start = stop) {                         \
            stop = index_get(a.pointers, ++begin, a.wide);                                                   \
            for (int64_t channel = 0; channel < channels; channel++)                                         \
                *out++ = start == stop                                                                       \
                             ? 0                                                                             \
                             : (T)value_of(stop - start <= SHORT_SUM                                         \
                                               ? name##_short(values + channel, &a, channels, start, stop)   \
                                               : name##_long(job, values + channel, start, stop));           \
        }                                                                                                    \
    }                                                                                                        \
    static void name(const void *context, int64_t begin, int64_t end) {                                      \
        const fold_job *job = context;                                                                       \
        csr_view a = job->a;                                                                                 \
        if (job->channels == 1 && !a.wide)                                                                   \
            name##_as(job, (csr_view){a.rows, a.count, false, a.pointers, NULL, a.order}, 1, begin, end);    \
        else                                                                                                 \
            name##_as(job, a, job->channels, begin, end);                                                    \
    }

#define PLAIN_FOLD(name, T, Total, combine) FOLD(name, T, Total, , combine, )
#define FLOAT_FOLDS(name, T)               \
    PLAIN_FOLD(sum_##name, T, double, SUM) \
    FOLD(product_##name, T, scaled, scaled_of, scaled_product, scaled_value)
#define EXTREMES(name, T, nan) PLAIN_FOLD(min_##name, T, T, MIN##nan) PLAIN_FOLD(max_##name, T, T, MAX##nan)

FLOAT_FOLDS(f32, float)
FLOAT_FOLDS(f64, double)
PLAIN_FOLD(sum_u64, uint64_t, uint64_t, SUM)
PLAIN_FOLD(product_u64, uint64_t, uint64_t, PRODUCT)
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
    fold_job job = {s, *a, out->data, values->data, out->count / a->rows};
    cpu_share_rows(s, a, job.channels, folds[out->dtype][kind], &job);
}

static void spmm_rows(const void *context, int64_t begin, int64_t end) {
    const spmm_job *job = context;
    sparse_kernels()->spmm[job->dtype](job, begin, end);
}

static void spmm(tn_scope *s, tn_tensor *out, const csr_view *a, const tn_tensor *values,
                 const tn_tensor *x) {
    spmm_job job = {s, *a, out->dtype, out->data, values->data, x->data, x->shape[1], x->shape[2]};
    cpu_share_rows(s, a, job.width * job.channels, spmm_rows, &job);
}

static void sddmm_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const sddmm_job *job = context;
    sparse_kernels()->sddmm[job->dtype](job, begin, end);
}

static void sddmm(tn_scope *s, tn_tensor *out, const coo_view *a, const tn_tensor *left,
                  const tn_tensor *right) {
    sddmm_job job = {s, *a, out->dtype, out->data, left->data, right->data, left->shape[1], left->shape[2]};
    pool_run_cancellable(s, a->count, grain_for(job.width * job.channels), sddmm_task, &job);
}

static void extremes(tn_scope *s, tn_tensor *out, const csr_view *a, const tn_tensor *values,
                     const tn_tensor *x, reduction kind) {
    extremes_job job = {s, *a, out->dtype, out->data, values->data, x->data, x->shape[1], kind == REDUCE_MIN};
    cpu_share_rows(s, a, job.width, extremes_kernels()->extremes[out->dtype], &job);
}

static void sum_winners(tn_scope *s, tn_tensor *out, const csr_view *a, const winning_terms *terms) {
    cpu_share_rows(s, a, terms->given[ROLE_X]->shape[1], extremes_kernels()->sum_winners[out->dtype],
                   &(winners_job){s, *a, out, terms});
}

const struct sparse_entries cpu_sparse = {.fold = fold,
                                          .spmm = spmm,
                                          .scatter_spmv = cpu_scatter_spmv,
                                          .sddmm = sddmm,
                                          .weigh = cpu_weigh,
                                          .add_out_of_range = cpu_add_out_of_range,
                                          .extremes = extremes,
                                          .sum_winners = sum_winners,
                                          .spspmm = cpu_spspmm,
                                          .spspmm_gradient = cpu_spspmm_gradient};
