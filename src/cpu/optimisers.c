/* Running an optimiser's update over a parameter. 16-bit operands go through f32 a tile at a time. */
#include "base/arithmetic.h"
#include "base/pool.h"
#include "cpu/cpu.h"
#include "cpu/kernels/update.h"
#include "cpu/prefetch.h"
#include "cpu/widen.h"

#include <stdalign.h>

enum { TILE = 512 };

typedef struct {
    const update_rule *rule;
    tn_tensor *const *targets;
    const tn_tensor *gradient;
    update_kernel *kernel;
} update_job;

static void *element_at(const tn_tensor *t, int64_t index) {
    return t ? t->data + index * dtype_size(t->dtype) : NULL;
}

static void run_kernel(const update_job *job, void *parameter, const void *gradient, int64_t at,
                       int64_t count) {
    job->kernel(job->rule, parameter, gradient, element_at(job->targets[UPDATE_MEAN], at),
                element_at(job->targets[UPDATE_SQUARE], at), count);
}

static void update_with_remainder(const update_job *job, const float *gradient, int64_t at, int64_t count) {
    alignas(LINE_BYTES) float exact[TILE], own[TILE], rounded[TILE];
    alignas(LINE_BYTES) uint16_t halves[TILE];
    tn_dtype dtype = job->targets[UPDATE_PARAMETER]->dtype;
    void *parameter = element_at(job->targets[UPDATE_PARAMETER], at);
    float *remainder = element_at(job->targets[UPDATE_REMAINDER], at);
    cast_run(own, TN_F32, parameter, dtype, count);
    formula_kernel(OP_add, TN_F32)(exact, own, remainder, remainder, remainder, count);
    cast_run(halves, dtype, exact, TN_F32, count);
    cast_run(rounded, TN_F32, halves, dtype, count);
    update_kernels()->choose_start(exact, rounded, own, count);
    run_kernel(job, exact, gradient, at, count);
    cast_run(parameter, dtype, exact, TN_F32, count);
    cast_run(own, TN_F32, parameter, dtype, count);
    formula_kernel(OP_subtract, TN_F32)(remainder, exact, own, own, own, count);
}

static void update_chunk(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const update_job *job = context;
    const tn_tensor *parameter = job->targets[UPDATE_PARAMETER], *gradient = job->gradient;
    alignas(LINE_BYTES) float buffer[TILE];
    int64_t tile = dtype_is_half(parameter->dtype) || dtype_is_half(gradient->dtype) ? TILE : end - begin;
    for (int64_t at = begin; at < end; at += tile) {
        int64_t count = smaller(tile, end - at);
        const void *slopes = widened_run(buffer, element_at(gradient, at), gradient->dtype, count);
        if (dtype_is_half(parameter->dtype))
            update_with_remainder(job, slopes, at, count);
        else
            run_kernel(job, element_at(parameter, at), slopes, at, count);
    }
}

static void update(const tn_scope *s, const update_rule *rule, tn_tensor *const targets[UPDATE_TARGETS],
                   const tn_tensor *gradient) {
    const struct update_kernels *kernels = update_kernels();
    bool wide = targets[UPDATE_PARAMETER]->dtype == TN_F64;
    update_job job = {rule, targets, gradient,
                      targets[UPDATE_SQUARE] ? kernels->adam[wide] : kernels->sgd[wide]};
    pool_run(s, gradient->count, POOL_GRAIN, update_chunk, &job);
}

const struct optimiser_entries cpu_optimisers = {update};
