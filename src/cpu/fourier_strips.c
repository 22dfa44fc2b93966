/* Running a planned Fourier transform: rows or columns go through the kernels a few strips at a time. */
#include "base/arithmetic.h"
#include "base/pool.h"
#include "cpu/fourier.h"

enum { COLUMN_BYTES = 256 }; /* of neighbouring columns, which are fetched together */

/* The transforms of the rows of some blocks. */
typedef struct {
    const fourier_plan *plan;
    const strip_plan *strip;
    fourier_batch batch;
    int64_t blocks, to_stride, from_stride;
    bool twiddles;
    const fourier_extra *extra;
    int64_t bundle, bundles; /* the rows that are taken at once, and how many such make a block */
    int64_t worker_bytes;
    char *memory;
} sweep;

static void sweep_bundles(void *context, int64_t begin, int64_t end, int worker) {
    const sweep *w = context;
    const root_table *c = &w->plan->roots;
    const fourier_steps *steps = fourier_steps_for(c->size);
    const fourier_extra *extra = w->extra;
    int64_t row_bytes = w->strip->pitch * c->size;
    char *strips = w->memory + worker * w->worker_bytes, *by_strip = strips + w->bundle * row_bytes;
    for (int64_t i = begin; i < end; i++) {
        int64_t first = i % w->bundles * w->bundle, rows = smaller(w->bundle, w->batch.rows - first);
        block to = block_from(w->batch.to, first, 0), from = block_from(w->batch.from, first, 0);
        to.data += i / w->bundles * w->to_stride;
        from.data += i / w->bundles * w->from_stride;
        if (extra && extra->before) {
            extra->run(extra->context, to, from, rows);
            from = to;
        }
        steps->gather(strips, from, rows, w->strip);
        for (int64_t row = 0; row < rows; row += steps->lanes) {
            steps->transform(strips + row * row_bytes, w->strip);
            if (!w->twiddles) continue;
            root_table_fill(c, by_strip, w->strip->length, (first + row) * (c->order / w->plan->length));
            steps->twiddle(strips + row * row_bytes, w->plan->by_lane, by_strip, w->strip);
        }
        steps->scatter(to, strips, rows, w->batch.scale, w->strip);
        if (extra && !extra->before) extra->run(extra->context, to, to, rows);
    }
}

static void run_sweep(tn_scope *s, sweep w) {
    int64_t size = w.plan->roots.size, lanes = fourier_steps_for(size)->lanes;
    w.bundle = w.batch.from.column_stride == size ? lanes : COLUMN_BYTES / size;
    w.bundles = divide_up(w.batch.rows, w.bundle);
    w.worker_bytes = round_up((w.bundle + 1) * w.strip->pitch * size, MEMORY_ALIGNMENT);
    int64_t count = w.blocks * w.bundles, grain = divide_up(POOL_GRAIN / 2, w.bundle * w.strip->length);
    w.memory = memory_allocate(s, smaller(tn_scope_threads(s), divide_up(count, grain)), w.worker_bytes);
    pool_run_cancellable(s, count, grain, sweep_bundles, &w);
    memory_free(w.memory);
}

/* The columns of a matrix that is so wide, as the rows of a block. */
static block columns_of(void *data, int64_t width, int64_t size) {
    return (block){data, size, width * size};
}

/*
 * A long row is read as a matrix. Its columns are transformed, twiddled and stored as rows; transforming the
 * columns of that leaves the result in order.
 */
void fourier_run(tn_scope *s, const fourier_plan *plan, fourier_batch batch, const fourier_extra *extra) {
    int64_t height = plan->first.length, width = plan->second.length, size = plan->roots.size;
    if (!width) {
        run_sweep(s, (sweep){plan, &plan->first, batch, .blocks = 1, .extra = extra});
        return;
    }
    block turned = columns_of(batch.to.data, height, size);
    fourier_batch first = {block_transposed(turned), columns_of(batch.from.data, width, size), width, 1};
    fourier_batch second = {turned, turned, height, batch.scale};
    int64_t stride = batch.to.row_stride;
    run_sweep(
        s, (sweep){plan, &plan->first, first, batch.rows, stride, batch.from.row_stride, .twiddles = true});
    run_sweep(s, (sweep){plan, &plan->second, second, batch.rows, stride, .from_stride = stride});
}

void fourier_run_columns(tn_scope *s, const fourier_plan *plan, void *to, void *from, int64_t matrices,
                         int64_t columns, double scale) {
    int64_t size = plan->roots.size, stride = plan->length * columns * size;
    fourier_batch batch = {columns_of(to, columns, size), columns_of(from, columns, size), columns, scale};
    run_sweep(s, (sweep){plan, &plan->first, batch, matrices, stride, .from_stride = stride});
}
