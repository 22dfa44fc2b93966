/* Drawing random numbers on the pool's threads. */
#include "backend/random.h"

#include "base/pool.h"
#include "cpu/cpu.h"
#include "cpu/kernels/draw.h"

enum { BLOCKS_IN_A_CHUNK = POOL_GRAIN / 8 };

typedef struct {
    char *out;
    philox_place from;
    draw_kernel *kernel;
    uint64_t low, span;
} draw_job;

static philox_place ahead(philox_place from, int64_t blocks) {
    from.block += (uint64_t)blocks;
    return from;
}

static void draw_floats(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const draw_job *job = context;
    job->kernel(job->out + begin * DRAW_BLOCK_BYTES, ahead(job->from, begin), end - begin);
}

static void fill(tn_scope *s, tn_tensor *out, philox_place from, draw_kernel *kernel) {
    int64_t blocks = (int64_t)tn_bytes(out) / DRAW_BLOCK_BYTES;
    pool_run_cancellable(s, blocks, BLOCKS_IN_A_CHUNK, draw_floats,
                         &(draw_job){out->data, from, kernel, 0, 0});
    double last[DRAW_BLOCK_BYTES / sizeof(double)];
    kernel(last, ahead(from, blocks), 1);
    memcpy(out->data + blocks * DRAW_BLOCK_BYTES, last, tn_bytes(out) % DRAW_BLOCK_BYTES);
}

static void uniform(tn_scope *s, tn_tensor *out, philox_place from) {
    fill(s, out, from, out->dtype == TN_F32 ? draw_kernels()->uniform_f32 : draw_kernels()->uniform_f64);
}

static void normal(tn_scope *s, tn_tensor *out, philox_place from) {
    fill(s, out, from, out->dtype == TN_F32 ? draw_kernels()->normal_f32 : draw_kernels()->normal_f64);
}

static void draw_integers(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const draw_job *job = context;
    draw_kernels()->integer((uint64_t *)job->out + begin, ahead(job->from, begin), end - begin, job->low,
                            job->span);
}

static void integer(tn_scope *s, tn_tensor *out, philox_place from, int64_t low, uint64_t span) {
    draw_job job = {out->data, from, NULL, (uint64_t)low, span};
    pool_run_cancellable(s, out->count, BLOCKS_IN_A_CHUNK, draw_integers, &job);
}

const struct random_entries cpu_random = {uniform, normal, integer};
