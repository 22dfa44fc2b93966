/* Sharing the rows of a normalisation between threads. */
#include "cpu/kernels/norm.h"

#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/layers.h"
#include "cpu/prefetch.h"
#include "cpu/widen.h"

#include <stdalign.h>
#include <string.h>

enum {
    LINE_FLOATS = LINE_BYTES / sizeof(float),
    STACK_FLOATS = 8192,          /* a small call's buffers cost no allocation */
    STREAM_FROM_BYTES = 12 << 20, /* an output this large would only push its inputs out of the cache */
    MOST_PARTS = 32,              /* each part has sums of its own, */
    FEWEST_PART_ROWS = 8,         /* which should take less memory than its rows */
    RECENT_ROWS = 64,             /* the most that are added up in f32 */
};

/* Each worker's buffers, of one row each. */
enum {
    BUFFER_X,
    FORWARD_BUFFERS,
    BUFFER_DY = FORWARD_BUFFERS,
    BUFFER_RECENT,
    BACKWARD_BUFFERS = BUFFER_RECENT + 2
};

typedef struct {
    norm_plan plan;
    row_operand x, dy;
    const tn_tensor *out; /* NULL if only the sums are wanted */
    int64_t grain;
    float *buffers;
    int64_t buffer_floats, worker_floats;
    double *totals; /* [parts, 2, width], or NULL */
} norm_job;

static bool is_narrow(const tn_tensor *t) {
    return t && t->dtype != TN_F32;
}

static bool prepare(tn_scope *s, norm_job *job, const norm_operands *n, int buffers, float *stack) {
    /* Workers are numbered below the count of chunks. */
    int64_t workers = job->grain < n->rows ? smaller(tn_scope_threads(s), divide_up(n->rows, job->grain)) : 1;
    int64_t floats = job->buffer_floats = round_up(n->width, LINE_FLOATS);
    int64_t shared = (is_narrow(n->weight) + is_narrow(n->bias)) * floats;
    job->worker_floats = buffers * floats;
    int64_t all = shared + workers * job->worker_floats;
    float *memory = all <= STACK_FLOATS ? stack : scope_scratch(s, all, sizeof(float));
    if (!memory) return false;
    job->buffers = memory + shared;
    job->x = n->x;
    job->plan =
        (norm_plan){.width = n->width, .epsilon = n->epsilon, .centres = n->centres, .ahead = n->x.stride};
    job->plan.streams = job->out && job->out->dtype == TN_F32 && n->width % LINE_FLOATS == 0 &&
                        tn_bytes(job->out) >= STREAM_FROM_BYTES;
    if (n->weight) job->plan.weight = widened_run(memory, n->weight->data, n->weight->dtype, n->width);
    if (n->bias)
        job->plan.bias =
            widened_run(memory + is_narrow(n->weight) * floats, n->bias->data, n->bias->dtype, n->width);
    return true;
}

static float *buffer_of(const norm_job *job, int worker, int buffer) {
    return job->buffers + worker * job->worker_floats + buffer * job->buffer_floats;
}

static const float *read_row(const norm_job *job, row_operand from, int64_t row, float *buffer) {
    return widened_run(buffer, from.data + row * from.stride, from.dtype, job->plan.width);
}

/* Where a kernel is to write a row of the output, and then bringing it there. */
static float *place_for(const norm_job *job, int64_t row, float *buffer) {
    return job->out && !is_narrow(job->out) ? (float *)job->out->data + row * job->plan.width : buffer;
}

static void finish_row(const norm_job *job, int64_t row, const float *buffer) {
    int64_t width = job->plan.width;
    if (is_narrow(job->out))
        cast_run((uint16_t *)job->out->data + row * width, job->out->dtype, buffer, TN_F32, width);
}

static void forward_rows(void *context, int64_t begin, int64_t end, int worker) {
    const norm_job *job = context;
    const struct norm_kernels *kernels = norm_kernels();
    float *buffer = buffer_of(job, worker, BUFFER_X);
    for (int64_t row = begin; row < end; row++) {
        kernels->forward(&job->plan, place_for(job, row, buffer), read_row(job, job->x, row, buffer));
        finish_row(job, row, buffer);
    }
}

void cpu_norm(tn_scope *s, tn_tensor *out, const norm_operands *n) {
    alignas(LINE_BYTES) float stack[STACK_FLOATS];
    norm_job job = {.out = out, .grain = divide_up(POOL_GRAIN, n->width)};
    if (prepare(s, &job, n, dtype_is_half(n->x.dtype) ? FORWARD_BUFFERS : 0, stack))
        pool_run_cancellable(s, n->rows, job.grain, forward_rows, &job);
}

/* A chunk is one part, so the order of every sum is fixed by the shape. */
static void backward_rows(void *context, int64_t begin, int64_t end, int worker) {
    const norm_job *job = context;
    const struct norm_kernels *kernels = norm_kernels();
    int64_t width = job->plan.width;
    float *buffer = buffer_of(job, worker, BUFFER_X);
    norm_sums sums = {buffer_of(job, worker, BUFFER_RECENT), NULL};
    if (job->totals) {
        sums.totals =
            memset(job->totals + begin / job->grain * 2 * width, 0, 2 * (size_t)width * sizeof(double));
        memset(sums.recent, 0, 2 * (size_t)width * sizeof(float));
    }
    for (int64_t row = begin; row < end; row++) {
        kernels->backward(&job->plan, place_for(job, row, buffer), job->totals ? &sums : NULL,
                          read_row(job, job->x, row, buffer),
                          read_row(job, job->dy, row, buffer_of(job, worker, BUFFER_DY)));
        finish_row(job, row, buffer);
        if (job->totals && (row + 1 == end || (row + 1 - begin) % RECENT_ROWS == 0))
            kernels->settle(&sums, width);
    }
}

static void add_parts(tn_tensor *out, const double *totals, int64_t parts) {
    memcpy(out->data, totals, tn_bytes(out));
    map_kernel *add = formula_kernel(OP_add, TN_F64);
    for (int64_t part = 1; part < parts; part++) {
        const double *next = totals + part * 2 * out->count;
        add(out->data, out->data, next, next, next, out->count);
    }
}

void cpu_norm_gradients(tn_scope *s, tn_tensor *dx, tn_tensor *dweight, tn_tensor *dbias,
                        const norm_operands *n, row_operand dy) {
    alignas(LINE_BYTES) float stack[STACK_FLOATS];
    norm_job job = {.out = dx, .dy = dy, .grain = divide_up(2L * POOL_GRAIN, n->width)};
    if (dweight || dbias)
        job.grain = larger(job.grain, larger(divide_up(n->rows, MOST_PARTS), FEWEST_PART_ROWS));
    int64_t parts = divide_up(n->rows, job.grain);
    if (dweight || dbias) job.totals = scope_scratch(s, 2 * parts, (uint64_t)n->width * sizeof(double));
    if (!prepare(s, &job, n, BACKWARD_BUFFERS, stack) ||
        !pool_run_cancellable(s, n->rows, job.grain, backward_rows, &job) || !job.totals)
        return;
    if (dweight) add_parts(dweight, job.totals, parts);
    if (dbias) add_parts(dbias, job.totals + n->width, parts);
}
