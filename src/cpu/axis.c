/* The CPU back end's work along one axis: searches, running results and softmax. */
#include "cpu/kernels/axis.h"

#include "base/arithmetic.h"
#include "base/pool.h"
#include "cpu/cpu.h"
#include "cpu/kernels/fold.h"
#include "cpu/kernels/keys.h"
#include "cpu/sort.h"

#include <string.h>

typedef struct {
    tn_tensor *places;
    const tn_tensor *sorted, *values;
    bool after_equals;
} search_job;

static void search_values(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const search_job *job = context;
    tn_dtype dtype = job->sorted->dtype;
    key_kernels()->by_dtype[dtype].search((int64_t *)job->places->data + begin, job->sorted->data,
                                          job->sorted->count, job->values->data + begin * dtype_size(dtype),
                                          end - begin, job->after_equals);
}

static void cpu_search(tn_scope *s, tn_tensor *places, const tn_tensor *sorted, const tn_tensor *values,
                       bool after_equals) {
    search_job job = {places, sorted, values, after_equals};
    pool_run_cancellable(s, values->count, POOL_GRAIN / 16, search_values, &job);
}

/* The operands as [outer, length, inner]. A task scans one strip of the inner axis. */
typedef struct {
    scan_kernel *kernel;
    char *out;
    const char *x;
    int64_t size, length, inner, strips;
    bool initial;
} scan_job;

static void scan_strips(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const scan_job *job = context;
    for (int64_t task = begin; task < end; task++) {
        int64_t outer = task / job->strips, first = task % job->strips * SCAN_WIDTH;
        char *out = job->out + (outer * (job->length + job->initial) * job->inner + first) * job->size;
        const char *x = job->length ? job->x + (outer * job->length * job->inner + first) * job->size : NULL;
        job->kernel(out, x, job->length, job->inner, smaller(SCAN_WIDTH, job->inner - first), job->initial);
    }
}

static void cpu_scan(tn_scope *s, tn_tensor *out, const tn_tensor *x, int axis, reduction kind) {
    int64_t inner = shape_product(tn_shape(x), axis + 1, x->rank);
    scan_job job = {.kernel = axis_kernels()->scans[kind][x->dtype],
                    .out = out->data,
                    .x = x->data,
                    .size = dtype_size(x->dtype),
                    .length = x->shape[axis],
                    .inner = inner,
                    .strips = divide_up(inner, SCAN_WIDTH),
                    .initial = out->shape[axis] > x->shape[axis]};
    pool_run_cancellable(s, shape_product(tn_shape(x), 0, axis) * job.strips,
                         divide_up(POOL_GRAIN, out->shape[axis] * smaller(inner, SCAN_WIDTH)), scan_strips,
                         &job);
}

/* Rows go through every step a tile at a time, so that each is fetched from memory once. */
enum { TILE_ELEMENTS = 2048, TILE_ROWS = 256 };

typedef struct {
    tn_tensor *out;
    const tn_tensor *x;
    int64_t columns;
    bool logarithm;
} softmax_job;

static void softmax_tile(const softmax_job *job, int64_t first, int64_t rows) {
    tn_dtype dtype = job->x->dtype;
    const softmax_steps *steps = &axis_kernels()->softmax[dtype];
    int64_t columns = job->columns, size = dtype_size(dtype), row_bytes = columns * size;
    const char *x = job->x->data + first * row_bytes;
    char *out = job->out->data + first * row_bytes;
    element maxima[TILE_ROWS + 1], lowest = reduction_identity(REDUCE_MAX, dtype);
    double sums[TILE_ROWS];
    for (int64_t row = 0; row < rows; row++) {
        memcpy((char *)maxima + row * size, &lowest, sizeof lowest);
        sums[row] = 0;
    }
    fold_kernels()->folds[REDUCE_MAX][dtype].across(maxima, x, row_bytes, rows, columns);
    steps->exponentiate(out, x, maxima, rows, columns);
    fold_kernels()->folds[REDUCE_SUM][dtype].across(sums, out, row_bytes, rows, columns);
    if (job->logarithm)
        steps->shift(out, x, maxima, sums, rows, columns);
    else
        steps->scale(out, sums, rows, columns);
}

static void softmax_rows(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const softmax_job *job = context;
    int64_t rows = smaller(divide_up(TILE_ELEMENTS, job->columns), TILE_ROWS);
    for (int64_t first = begin; first < end; first += rows)
        softmax_tile(job, first, smaller(rows, end - first));
}

static void cpu_softmax(tn_scope *s, tn_tensor *out, const tn_tensor *x, bool logarithm) {
    softmax_job job = {out, x, x->shape[x->rank - 1], logarithm};
    pool_run_cancellable(s, x->count / job.columns, divide_up(POOL_GRAIN, job.columns), softmax_rows, &job);
}

const struct axis_entries cpu_axis = {
    .argsort = cpu_argsort,
    .sort = cpu_sort,
    .search = cpu_search,
    .scan = cpu_scan,
    .softmax = cpu_softmax,
};
