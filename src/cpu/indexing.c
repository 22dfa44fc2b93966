/* Moving elements by index, on the pool's threads. */
#include "backend/indexing.h"

#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/cpu.h"
#include "cpu/kernels/indexed.h"
#include "cpu/loop.h"
#include "cpu/prefetch.h"

enum { TILE_BYTES = 32 << 10, TILES_PER_POLL = 64, MASK_CHUNK = 4 * POOL_GRAIN };

typedef struct {
    const tn_tensor *out, *indices;
    int64_t size, stride;
    atomic_bool outside;
} locate_job;

static bool locate_run(const locate_job *job, int64_t begin, int64_t count) {
    tn_dtype dtype = job->indices->dtype;
    return indexed_kernels()->locate[dtype]((int64_t *)job->out->data + begin,
                                            job->indices->data + begin * dtype_size(dtype), count, job->size,
                                            job->stride);
}

static void locate_chunk(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    locate_job *job = context;
    if (!locate_run(job, begin, end - begin)) atomic_store(&job->outside, true);
}

static int64_t locate(tn_scope *s, tn_tensor *out, tn_tensor *indices, int64_t size, int64_t stride) {
    locate_job job = {out, indices, size, stride, false};
    if (!pool_run_cancellable(s, out->count, POOL_GRAIN, locate_chunk, &job) || !atomic_load(&job.outside))
        return -1;
    int64_t first = 0;
    while (first + 1 < out->count && locate_run(&job, first, 1))
        first++;
    return first;
}

enum { ORIGIN, OFFSETS, VALUES };

/* The strided loop walks the three operands, in tiles that keep row-major order. */
typedef struct {
    const tn_scope *scope;
    program operands;
    loop loop;
    indexed_kernel *kernel;
    int64_t tiles, tiles_in_item;
    uint32_t parts;
} move_job;

static void plan(const tn_scope *s, move_job *job, tn_tensor *origin, tn_tensor *offsets, tn_tensor *values) {
    loop *l = &job->loop;
    nest_in_order(&l->nest, &job->operands, (tn_tensor *[]){origin, offsets, values}, 3);
    loop_open(l, &job->operands);
    int64_t elements = TILE_BYTES / dtype_size(values->dtype);
    int64_t columns = smaller(l->nest.axes[l->nest.rank - 1].size, elements);
    job->tiles = loop_cut(l, l->nest.rank - 2, l->nest.rank - 1, elements / columns, columns);
    job->tiles_in_item = 1;
    job->scope = s;
}

static void move_tiles(const move_job *job, int64_t begin, int64_t end, uint32_t part, uint32_t parts) {
    loop_cursor c;
    loop_start(&c, &job->loop);
    loop_seek(&c, begin);
    for (int64_t tile = begin; tile < end; tile++) {
        if (tile > begin) loop_advance(&c);
        if ((tile - begin + 1) % TILES_PER_POLL == 0 && scope_should_stop(job->scope)) return;
        job->kernel(&(indexed_block){loop_block(&c, ORIGIN), loop_block(&c, OFFSETS), loop_block(&c, VALUES),
                                     c.rows, c.columns, part, parts});
    }
}

static void move_items(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const move_job *job = context;
    move_tiles(job, begin * job->tiles_in_item, end * job->tiles_in_item, 0, 1);
}

static void run_items(tn_scope *s, move_job *job) {
    int64_t elements = job->tiles_in_item * job->loop.tile_rows * job->loop.tile_columns;
    pool_run_cancellable(s, job->tiles / job->tiles_in_item, divide_up(POOL_GRAIN, elements), move_items,
                         job);
}

static void gather(tn_scope *s, tn_tensor *out, tn_tensor *origin, tn_tensor *offsets) {
    cpu_page_in(s, origin, offsets);
    move_job job;
    plan(s, &job, origin, offsets, out);
    job.kernel = indexed_kernels()->gather[dtype_size(out->dtype)];
    run_items(s, &job);
}

static indexed_kernel *scatter_kernel(tn_dtype to, tn_dtype from, scatter_mode mode) {
    const struct indexed_kernels *kernels = indexed_kernels();
    if (mode == SCATTER_SET) return kernels->store[dtype_size(to)];
    if (dtype_is_integer(to)) return kernels->add_integers[dtype_size(to)];
    if (to == TN_F32) return kernels->add_f32;
    return from == TN_F32 ? kernels->add_f32_to_f64 : kernels->add_f64;
}

static void move_parts(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const move_job *job = context;
    for (int64_t part = begin; part < end; part++)
        move_tiles(job, 0, job->tiles, (uint32_t)part, job->parts);
}

/* All that goes to one element is left to one thread, in order, so the number of threads cannot show. */
static void scatter(tn_scope *s, tn_tensor *origin, tn_tensor *offsets, tn_tensor *values,
                    scatter_mode mode) {
    move_job job;
    plan(s, &job, origin, offsets, values);
    job.kernel = scatter_kernel(origin->dtype, values->dtype, mode);
    const loop *l = &job.loop;
    if (l->nest.axes[0].strides[ORIGIN] != 0) {
        job.tiles_in_item = job.tiles / l->nest.axes[0].size;
        run_items(s, &job);
        return;
    }
    bool whole_lines =
        l->columns.strides[OFFSETS] == 0 && l->columns.size * dtype_size(origin->dtype) >= LINE_BYTES;
    job.parts =
        whole_lines ? (uint32_t)smaller(tn_scope_threads(s), divide_up(origin->count, POOL_GRAIN)) : 1;
    pool_run_cancellable(s, job.parts, 1, move_parts, &job);
}

typedef struct {
    const uint8_t *mask;
    int64_t *out;
    int64_t *starts; /* where each chunk's places go, and then the total */
} nonzero_job;

static void count_chunk(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const nonzero_job *job = context;
    job->starts[begin / MASK_CHUNK + 1] = indexed_kernels()->count_true(job->mask + begin, end - begin);
}

/* Every place is written, and kept only if it is true, so there is no branch to guess. */
static void list_chunk(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const nonzero_job job = *(const nonzero_job *)context;
    int64_t next = job.starts[begin / MASK_CHUNK], last = job.starts[begin / MASK_CHUNK + 1];
    for (int64_t place = begin; place < end && next < last; place++) {
        job.out[next] = place;
        next += job.mask[place] != 0;
    }
}

static void nonzero(tn_scope *s, tn_tensor *out, tn_tensor *mask) {
    int64_t chunks = divide_up(mask->count, MASK_CHUNK);
    nonzero_job job = {(const uint8_t *)mask->data, (int64_t *)out->data,
                       scope_scratch(s, (uint64_t)chunks + 1, sizeof(int64_t))};
    if (!job.starts) return;
    if (!pool_run_cancellable(s, mask->count, MASK_CHUNK, count_chunk, &job)) return;
    job.starts[0] = 0;
    for (int64_t chunk = 0; chunk < chunks; chunk++)
        job.starts[chunk + 1] += job.starts[chunk];
    pool_run_cancellable(s, mask->count, MASK_CHUNK, list_chunk, &job);
}

typedef struct {
    const tn_tensor *out;
    element start, step;
} iota_job;

static void iota_chunk(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const iota_job job = *(const iota_job *)context;
    void *out = job.out->data;
    if (job.out->dtype == TN_F64)
        for (int64_t i = begin; i < end; i++)
            ((double *)out)[i] = job.start.f64 + (double)i * job.step.f64;
    else
        for (int64_t i = begin; i < end; i++)
            ((uint64_t *)out)[i] = job.start.u64 + (uint64_t)i * job.step.u64;
}

static void iota(tn_scope *s, tn_tensor *out, element start, element step) {
    pool_run_cancellable(s, out->count, POOL_GRAIN, iota_chunk, &(iota_job){out, start, step});
}

const struct index_entries cpu_indexing = {locate, gather, scatter, nonzero, iota};
