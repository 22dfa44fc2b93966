/*
 * A matrix times a vector, for entries in no order of rows. Sorting them would leave each value to be fetched
 * from a place of its own, so they are read as they lie, and each is added to its row's total.
 *
 * The entries are cut into parts by the pattern alone. Each part has its own totals, for just the span of
 * rows that it touches, and those are added up in the order of the parts.
 */
#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/prefetch.h"
#include "cpu/sparse.h"

#include <string.h>

enum { MOST_PARTS = 64, GATHERED_ROWS = 1024 };

typedef struct {
    int64_t low, high; /* its rows, with `high` past the last */
    int64_t first;     /* of its totals */
} part;

typedef struct {
    const tn_scope *s;
    coo_view a;
    tn_tensor *out;
    const void *values, *x;
    void *totals; /* f64, or u64 for integers */
    int64_t part_count, part_entries;
    part parts[MOST_PARTS];
} scatter_job;

/* Cuts the entries into at most `wanted` parts. Returns how many totals they need. */
static int64_t cut(scatter_job *job, const tn_tensor *spans, int64_t wanted) {
    int64_t blocks = spans->count / 2, step = larger(divide_up(blocks, wanted), 1), totals = 0;
    job->part_count = divide_up(blocks, step);
    job->part_entries = step * SPAN_ENTRIES;
    for (int64_t i = 0; i < job->part_count; i++) {
        part p = {INT64_MAX, 0, totals};
        for (int64_t block = i * step; block < smaller((i + 1) * step, blocks); block++) {
            p.low = smaller(p.low, index_get(spans->data, 2 * block, job->a.wide));
            p.high = larger(p.high, index_get(spans->data, 2 * block + 1, job->a.wide) + 1);
        }
        job->parts[i] = p;
        totals += p.high - p.low;
    }
    return totals;
}

/* Asks for LINE_ENTRIES elements of `size` bytes, some way past number `k`. */
static ALWAYS_INLINE void fetch_entries(const void *array, int64_t k, int64_t size) {
    prefetch_lines(array, k * size + FETCH_AHEAD_BYTES, LINE_ENTRIES * size);
}

#define SCATTER(name, T, Total)                                                                           \
    static ALWAYS_INLINE void name##_add(const scatter_job *job, part p, int64_t k, int64_t stop,         \
                                         bool wide) {                                                     \
        const T *values = job->values, *x = job->x;                                                       \
        const void *rows = job->a.rows, *columns = job->a.columns;                                        \
        Total *totals = (Total *)job->totals + p.first;                                                   \
        for (; k + LINE_ENTRIES <= stop; k += LINE_ENTRIES) {                                             \
            fetch_entries(rows, k, wide ? 8 : 4);                                                         \
            fetch_entries(columns, k, wide ? 8 : 4);                                                      \
            fetch_entries(values, k, sizeof(T));                                                          \
            UNROLL_4 for (int64_t i = k; i < k + LINE_ENTRIES; i++)                                       \
                totals[index_get(rows, i, wide) - p.low] += values[i] * x[index_get(columns, i, wide)];   \
        }                                                                                                 \
        for (; k < stop; k++)                                                                             \
            totals[index_get(rows, k, wide) - p.low] += values[k] * x[index_get(columns, k, wide)];       \
    }                                                                                                     \
    static void name##_scatter(void *context, int64_t begin, int64_t end, int worker) {                   \
        (void)worker;                                                                                     \
        const scatter_job *job = context;                                                                 \
        part p = job->parts[begin / job->part_entries];                                                   \
        memset((Total *)job->totals + p.first, 0, (size_t)(p.high - p.low) * sizeof(Total));              \
        for (int64_t k = begin; k < end && !scope_should_stop(job->s); k += SPAN_ENTRIES) {               \
            if (job->a.wide)                                                                              \
                name##_add(job, p, k, smaller(k + SPAN_ENTRIES, end), true);                              \
            else                                                                                          \
                name##_add(job, p, k, smaller(k + SPAN_ENTRIES, end), false);                             \
        }                                                                                                 \
    }                                                                                                     \
    static void name##_gather(void *context, int64_t begin, int64_t end, int worker) {                    \
        (void)worker;                                                                                     \
        const scatter_job *job = context;                                                                 \
        for (int64_t low = begin, high; low < end; low = high) {                                          \
            high = smaller(low + GATHERED_ROWS, end);                                                     \
            Total sums[GATHERED_ROWS];                                                                    \
            memset(sums, 0, (size_t)(high - low) * sizeof *sums);                                         \
            for (const part *p = job->parts; p < job->parts + job->part_count; p++) {                     \
                const Total *totals = (const Total *)job->totals + p->first;                              \
                for (int64_t row = larger(low, p->low), stop = smaller(high, p->high); row < stop; row++) \
                    sums[row - low] += totals[row - p->low];                                              \
            }                                                                                             \
            T *out = (T *)job->out->data;                                                                 \
            for (int64_t row = low; row < high; row++)                                                    \
                out[row] = (T)sums[row - low];                                                            \
        }                                                                                                 \
    }

SCATTER(f32, float, double)
SCATTER(f64, double, double)
SCATTER(u64, uint64_t, uint64_t)

void cpu_scatter_spmv(tn_scope *s, tn_tensor *out, const coo_view *a, const tn_tensor *spans,
                      const tn_tensor *values, const tn_tensor *x) {
    static pool_task *const tasks[DTYPE_END][2] = {[TN_F32] = {f32_scatter, f32_gather},
                                                   [TN_F64] = {f64_scatter, f64_gather},
                                                   [TN_I64] = {u64_scatter, u64_gather}};
    scatter_job job = {.s = s, .a = *a, .out = out, .values = values->data, .x = x->data};
    /* As many parts as leave the totals a small share of the work. One part always fits. */
    int64_t wanted = MOST_PARTS, totals;
    while ((totals = cut(&job, spans, wanted)) > out->count + a->count / 4)
        wanted /= 2;
    tn_mark mark = tn_scope_mark(s);
    job.totals = scope_scratch(s, totals, sizeof(double));
    pool_run_cancellable(s, a->count, job.part_entries, tasks[out->dtype][0], &job);
    pool_run_cancellable(s, out->count, POOL_GRAIN, tasks[out->dtype][1], &job);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}
