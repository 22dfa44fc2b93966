/* The CPU's entries for Fourier transforms. A real row is transformed as a complex one of half its length. */
#include "cpu/fourier.h"

#include "backend/fourier.h"
#include "base/arithmetic.h"
#include "base/pool.h"
#include "cpu/cpu.h"

enum { MIRROR_RUN = FOURIER_LONGEST_STRIP / 2 };

/* The step between a real row's spectrum, and that of its even elements plus i times its odd ones. */
typedef struct {
    const root_table *table;
    void *roots; /* for one run, from root 1 on */
    int64_t half, runs;
    bool to_real;
    block to, from;
} mirror_job;

static void mirror_run(const mirror_job *job, char *to, const char *from, int64_t run) {
    int64_t size = job->table->size, half = job->half, before = run * MIRROR_RUN;
    complex_f64 root = root_table_at(job->table, before), factor;
    complex_store(&factor, job->to_real ? (complex_f64){-root.im, root.re} : (complex_f64){root.im, -root.re},
                  size);
    fourier_steps_for(size)->mirror(to, from, half, before + 1, smaller(before + MIRROR_RUN, half / 2) + 1,
                                    job->roots, &factor);
    if (run) return;
    complex_f64 first = complex_load(from, size);
    if (job->to_real) {
        double last = complex_load(from + half * size, size).re;
        complex_store(to, (complex_f64){first.re + last, first.re - last}, size);
    } else {
        complex_store(to, (complex_f64){2 * (first.re + first.im), 0}, size);
        complex_store(to + half * size, (complex_f64){2 * (first.re - first.im), 0}, size);
    }
}

static void mirror_short_rows(const void *context, block to, block from, int64_t rows) {
    for (int64_t row = 0; row < rows; row++)
        mirror_run(context, block_at(to, row, 0), block_at(from, row, 0), 0);
}

static void mirror_runs(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const mirror_job *job = context;
    for (int64_t i = begin; i < end; i++)
        mirror_run(job, block_at(job->to, i / job->runs, 0), block_at(job->from, i / job->runs, 0),
                   i % job->runs);
}

static void mirror_rows(tn_scope *s, mirror_job job, block to, block from, int64_t rows) {
    job.to = to, job.from = from;
    pool_run_cancellable(s, rows * job.runs, divide_up(POOL_GRAIN, job.half / job.runs), mirror_runs, &job);
}

static bool is_short(int64_t length) {
    return length <= FOURIER_LONGEST_STRIP && fourier_is_smooth(length);
}

static void complex_rows(tn_scope *s, const root_table *c, int64_t length, fourier_batch batch,
                         const fourier_extra *extra) {
    fourier_plan plan;
    if (!fourier_is_smooth(length))
        fourier_run_chirp(s, c, length, batch);
    else if (fourier_plan_make(s, &plan, c, length))
        fourier_run(s, &plan, batch, extra);
}

static void real_rows(tn_scope *s, const root_table *c, fourier_batch batch, bool to_real) {
    int64_t half = c->order / 2, count = smaller(half / 2, MIRROR_RUN) + 1;
    char *roots = scope_scratch(s, count, c->size);
    if (!roots) return;
    root_table_fill(c, roots, count, 1);
    mirror_job job = {c, roots + c->size, half, larger(1, divide_up(half / 2, MIRROR_RUN)),
                      .to_real = to_real};
    if (!to_real) batch.scale /= 2;
    if (is_short(half)) {
        complex_rows(s, c, half, batch, &(fourier_extra){mirror_short_rows, &job, to_real});
    } else if (to_real) {
        block mirrored = {scope_scratch(s, batch.rows * half, c->size), half * c->size, c->size};
        mirror_rows(s, job, mirrored, batch.from, batch.rows);
        batch.from = mirrored;
        complex_rows(s, c, half, batch, NULL);
    } else {
        complex_rows(s, c, half, batch, NULL);
        mirror_rows(s, job, batch.to, batch.to, batch.rows);
    }
}

static block rows_of(const tn_tensor *t, int64_t size) {
    return (block){t->data, t->shape[t->rank - 1] * dtype_size(t->dtype), size};
}

static void cpu_fourier_rows(tn_scope *s, tn_tensor *out, const tn_tensor *x, fourier_sum sum) {
    int64_t size = larger(dtype_size(out->dtype), dtype_size(x->dtype));
    fourier_batch batch = {rows_of(out, size), rows_of(x, size), x->count / x->shape[x->rank - 1], sum.scale};
    root_table c;
    if (!root_table_make(s, &c, sum.length, sum.sign, size)) return;
    if (out->dtype == x->dtype)
        complex_rows(s, &c, sum.length, batch, NULL);
    else
        real_rows(s, &c, batch, dtype_size(out->dtype) < size);
}

static bool suits_columns(const tn_tensor *x, int axis) {
    return is_short(x->shape[axis]) && shape_product(tn_shape(x), axis + 1, x->rank) >= 4;
}

static void cpu_fourier_columns(tn_scope *s, tn_tensor *out, const tn_tensor *x, int axis, fourier_sum sum) {
    root_table c;
    fourier_plan plan;
    if (root_table_make(s, &c, sum.length, sum.sign, dtype_size(x->dtype)) &&
        fourier_plan_make(s, &plan, &c, sum.length))
        fourier_run_columns(s, &plan, out->data, x->data, shape_product(tn_shape(x), 0, axis),
                            shape_product(tn_shape(x), axis + 1, x->rank), sum.scale);
}

const struct fourier_entries cpu_fourier = {cpu_fourier_rows, cpu_fourier_columns, suits_columns};
