/*
 * Bluestein's transform of any length n. With the chirp c[j] = exp(sign pi i j^2 / n), the result is c times
 * the convolution of x c with conj(c), which is done by transforms of a convenient length.
 */
#include "base/arithmetic.h"
#include "base/pool.h"
#include "cpu/fourier.h"

#include <string.h>

enum { SLAB_NUMBERS = 1 << 16 }; /* short rows go through all the steps in groups that stay in the cache */

/* The least of a few small odd numbers times a power of two. */
static int64_t convenient_length(int64_t least) {
    static const int odd[] = {1, 3, 5, 9, 15, 25, 45, 75};
    int64_t best = INT64_MAX;
    for (size_t i = 0; i < COUNT_OF(odd); i++) {
        int64_t length = odd[i];
        while (length < least)
            length *= 2;
        best = smaller(best, length);
    }
    return best;
}

typedef struct {
    root_table roots; /* of order 2 n */
    char *chirp;      /* from c[0] up, and from c[-1] down at the end */
    int64_t padded;
} chirp_job;

static void fill_chirp(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const chirp_job job = *(const chirp_job *)context;
    int64_t order = job.roots.order, size = job.roots.size;
    int64_t square = (int64_t)((uint64_t)begin * (uint64_t)begin % (uint64_t)order);
    for (int64_t j = begin; j < end; j++) {
        complex_f64 z = root_table_at(&job.roots, square);
        complex_store(job.chirp + j * size, z, size);
        if (j) complex_store(job.chirp + (job.padded - j) * size, z, size);
        square += 2 * j + 1;
        square -= square < order ? 0 : order;
    }
}

/* Each row of `to` becomes `count` products with the factors, and then zeros up to `width`. */
typedef struct {
    block to, from;
    const char *factors;
    int64_t count, width;
    bool conjugate;
} product_job;

static void multiply_part(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const product_job *job = context;
    int64_t size = job->to.column_stride;
    while (begin < end) {
        int64_t row = begin / job->width, first = begin % job->width;
        int64_t stop = smaller(job->width, first + end - begin),
                zeros = larger(first, smaller(stop, job->count));
        if (first < zeros)
            fourier_steps_for(size)->multiply(block_at(job->to, row, first), block_at(job->from, row, first),
                                              job->factors + first * size, zeros - first, job->conjugate);
        memset(block_at(job->to, row, zeros), 0, (size_t)((stop - zeros) * size));
        begin += stop - first;
    }
}

static void multiply_rows(tn_scope *s, int64_t rows, product_job job) {
    pool_run_cancellable(s, rows * job.width, POOL_GRAIN, multiply_part, &job);
}

void fourier_run_chirp(tn_scope *s, const root_table *c, int64_t length, fourier_batch batch) {
    int64_t size = c->size, padded = convenient_length(2 * length - 1), bytes = padded * size;
    int64_t slab = 1;
    while (slab * padded < SLAB_NUMBERS)
        slab *= 2;
    slab = smaller(slab, batch.rows);
    chirp_job job = {.chirp = scope_scratch(s, 2 + 2 * slab, bytes), .padded = padded};
    root_table around;
    fourier_plan plan;
    if (!root_table_make(s, &job.roots, 2 * length, c->sign, size) ||
        !root_table_make(s, &around, padded, -1, size) || !fourier_plan_make(s, &plan, &around, padded))
        return;
    block chirp = {job.chirp, bytes, size}, filter = block_from(chirp, 1, 0);
    block signal = block_from(chirp, 2, 0), spectrum = block_from(signal, slab, 0);
    memset(block_at(chirp, 0, length), 0, (size_t)((padded - 2 * length + 1) * size));
    pool_run_cancellable(s, length, POOL_GRAIN / 4, fill_chirp, &job);
    /* The way back is the same transform between two conjugations, and the filter holds its own already. */
    fourier_run(s, &plan, (fourier_batch){filter, chirp, 1, 1 / (double)padded}, NULL);
    for (int64_t first = 0; first < batch.rows && scope_ok(s); first += slab) {
        int64_t rows = smaller(slab, batch.rows - first);
        block to = block_from(batch.to, first, 0), from = block_from(batch.from, first, 0);
        multiply_rows(s, rows, (product_job){signal, from, chirp.data, length, padded, false});
        fourier_run(s, &plan, (fourier_batch){spectrum, signal, rows, 1}, NULL);
        multiply_rows(s, rows, (product_job){spectrum, spectrum, filter.data, padded, padded, true});
        fourier_run(s, &plan, (fourier_batch){signal, spectrum, rows, batch.scale}, NULL);
        multiply_rows(s, rows, (product_job){to, signal, chirp.data, length, length, true});
    }
}
