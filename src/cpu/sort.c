/*
 * Sorting the elements themselves: they become integer keys, which are sorted and turned back. Stability
 * shows only among a float's zeros and among its NaNs, so those are then copied from the input in their
 * order.
 */
#include "cpu/sort.h"

#include "base/arithmetic.h"
#include "base/scope.h"
#include "cpu/prefetch.h"
#include "cpu/quicksort.h"

#include <string.h>

enum { BATCH = 4096 }; /* short rows become keys together, about so many elements at once */

typedef struct {
    sorter by;
    key_coding coding;
    bool descending;
    const char *x;
    char *out;
    int64_t size, length, first, wanted;
    int64_t batch; /* in rows */
    char *keys;    /* for each worker, a batch; NULL if the keys are sorted in `out` */
} sort_job;

static key_coding coding_of(tn_dtype dtype, int64_t key_size, bool descending) {
    key_coding c = {.flip = -(int64_t)descending};
    if (dtype_is_float(dtype)) {
        c.magnitude = INT64_MAX >> (64 - 8 * dtype_size(dtype));
        c.infinity = dtype == TN_F16    ? 0x7c00
                     : dtype == TN_BF16 ? 0x7f80
                     : dtype == TN_F32  ? 0x7f800000
                                        : 0x7ff0000000000000;
    } else if (!dtype_is_signed(dtype)) {
        c.flip ^= key_size == 4 ? INT32_MIN : INT64_MIN;
    }
    return c;
}

typedef struct {
    const sort_job *job;
    const char *x;
    char *keys, *out;
    atomic_uint lost;
} conversion;

static void encode(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    conversion *c = context;
    const sort_job *job = c->job;
    const void *x = c->x + begin * job->size;
    void *keys = c->keys + begin * job->by.steps->size;
    int64_t count = end - begin;
    if (job->size == 1)
        for (int64_t i = 0; i < count; i++)
            ((int32_t *)keys)[i] = (int32_t)((const int8_t *)x)[i];
    if (job->size == 2)
        for (int64_t i = 0; i < count; i++)
            ((int32_t *)keys)[i] = ((const int16_t *)x)[i];
    unsigned lost = job->by.steps->encode(keys, job->size < 4 ? keys : x, count, &job->coding);
    if (lost) atomic_fetch_or_explicit(&c->lost, lost, memory_order_relaxed);
}

static void decode(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const conversion *c = context;
    const sort_job *job = c->job;
    void *out = c->out + begin * job->size, *keys = c->keys + begin * job->by.steps->size;
    int64_t count = end - begin;
    if (out == keys && !job->coding.flip && !job->coding.magnitude) return;
    job->by.steps->decode(job->size < 4 ? keys : out, keys, count, &job->coding);
    if (job->size == 1)
        for (int64_t i = 0; i < count; i++)
            ((int8_t *)out)[i] = (int8_t)((const int32_t *)keys)[i];
    if (job->size == 2)
        for (int64_t i = 0; i < count; i++)
            ((int16_t *)out)[i] = (int16_t)((const int32_t *)keys)[i];
}

static ALWAYS_INLINE int64_t bits_at(const char *x, int64_t i, int64_t size) {
    return size == 2   ? ((const int16_t *)x)[i]
           : size == 4 ? ((const int32_t *)x)[i]
                       : ((const int64_t *)x)[i];
}

/* The runs of a sorted row of floats. */
typedef enum { BEFORE_ZEROS, ZEROS, AFTER_ZEROS, NANS } run_kind;

static run_kind kind_at(const sort_job *job, const char *x, int64_t i) {
    int64_t bits = bits_at(x, i, job->size), size = bits & job->coding.magnitude;
    if (size == 0 || size > job->coding.infinity) return size ? NANS : ZEROS;
    return (bits < 0) != job->descending ? BEFORE_ZEROS : AFTER_ZEROS;
}

static int64_t start_of_run(const sort_job *job, const char *sorted, run_kind kind) {
    int64_t start = 0;
    for (int64_t open = job->wanted; open > 0; open /= 2) {
        int64_t step = open - open / 2;
        start += step & -(int64_t)(kind_at(job, sorted, start + step - 1) < kind);
    }
    return start;
}

/* Fills `count` places with the first of `length` elements that are of one kind. */
static ALWAYS_INLINE void copy_run(const sort_job *job, char *out, int64_t count, const char *x,
                                   int64_t length, run_kind kind, int64_t size) {
    uint64_t mask = (uint64_t)job->coding.magnitude,
             least = kind == NANS ? (uint64_t)job->coding.infinity + 1 : 0;
    uint64_t range = kind == NANS ? mask - least : 0;
    for (int64_t i = 0, at = 0; i < length && at < count && !(i && scope_should_stop(job->by.s));) {
        for (int64_t stop = smaller(i + POLL_KEYS, length); i < stop && at < count; i++) {
            int64_t bits = bits_at(x, i, size);
            memcpy(out + at * size, x + i * size, (size_t)size);
            at += ((uint64_t)bits & mask) - least <= range;
        }
    }
}

static bool goes_on(const sort_job *job, int64_t i) {
    return i < job->length && ((i + 1) % POLL_KEYS || !scope_should_stop(job->by.s));
}

/* How many elements of `x` to pass over, when their run starts before the places wanted. */
static int64_t elements_to_skip(const sort_job *job, const char *x, run_kind kind) {
    int64_t place = 0, skipped = 0;
    for (int64_t i = 0; goes_on(job, i); i++)
        place += kind_at(job, x, i) < kind;
    for (; place < job->first && goes_on(job, skipped); skipped++)
        place += kind_at(job, x, skipped) == kind;
    return skipped;
}

static NEVER_INLINE void restore_run(const sort_job *job, char *out, const char *x, run_kind kind) {
    int64_t end = kind == NANS ? job->wanted : start_of_run(job, out, AFTER_ZEROS), size = job->size;
    if (end == 0 || kind_at(job, out, end - 1) != kind) return;
    int64_t at = start_of_run(job, out, kind);
    int64_t skipped = at == 0 && job->first > 0 ? elements_to_skip(job, x, kind) : 0;
    out += at * size;
    x += skipped * size;
    if (size == 2)
        copy_run(job, out, end - at, x, job->length - skipped, kind, 2);
    else if (size == 4)
        copy_run(job, out, end - at, x, job->length - skipped, kind, 4);
    else
        copy_run(job, out, end - at, x, job->length - skipped, kind, 8);
}

static void sort_batch(const sort_job *job, int64_t first_row, int64_t rows, int worker) {
    int64_t key_size = job->by.steps->size, key_bytes = job->length * key_size;
    int64_t x_bytes = job->length * job->size, out_bytes = job->wanted * job->size;
    char *out = job->out + first_row * out_bytes;
    char *keys = job->keys ? job->keys + worker * job->batch * key_bytes : out;
    conversion c = {job, job->x + first_row * x_bytes, keys, out, 0};
    if (!sorter_along_row(&job->by, rows * job->length, POOL_GRAIN, encode, &c)) return;
    int64_t stride = sorter_stride(&job->by, rows, job->length);
    for (int64_t start = 0; start < stride; start++)
        for (int64_t row = start; row < rows; row += stride)
            quicksort(&job->by, keys + row * key_bytes, job->length, job->first, job->first + job->wanted);
    int64_t runs = job->wanted < job->length ? rows : 1;
    for (int64_t run = 0; run < runs; run++) {
        c.keys = keys + run * key_bytes + job->first * key_size;
        c.out = out + run * out_bytes;
        if (!sorter_along_row(&job->by, rows / runs * job->wanted, POOL_GRAIN, decode, &c)) return;
    }
    for (int64_t row = 0; row < rows && c.lost; row++) {
        if (c.lost & LOST_ZERO) restore_run(job, out + row * out_bytes, c.x + row * x_bytes, ZEROS);
        if (c.lost & LOST_NAN) restore_run(job, out + row * out_bytes, c.x + row * x_bytes, NANS);
    }
}

static void sort_rows(void *context, int64_t begin, int64_t end, int worker) {
    const sort_job *job = context;
    for (int64_t row = begin; row < end; row += job->batch)
        sort_batch(job, row, smaller(job->batch, end - row), worker);
}

void cpu_sort(tn_scope *s, tn_tensor *out, const tn_tensor *x, int64_t first, bool descending) {
    int64_t size = dtype_size(x->dtype), length = x->shape[x->rank - 1], rows = x->count / length;
    const quicksort_steps *steps = size > 4 ? &quicksort_kernels()->wide : &quicksort_kernels()->narrow;
    sort_job job = {.by = sorter_for(s, steps, rows, length),
                    .coding = coding_of(x->dtype, steps->size, descending),
                    .descending = descending,
                    .x = x->data,
                    .out = out->data,
                    .size = size,
                    .length = length,
                    .first = first,
                    .wanted = out->shape[x->rank - 1],
                    .batch = smaller(divide_up(BATCH, length), rows)};
    if (size < steps->size || job.wanted < length) {
        int64_t workers = job.by.shared ? 1 : tn_scope_threads(s);
        job.keys = scope_scratch(s, workers * job.batch * length, steps->size);
        if (!job.keys) return;
    }
    sorter_over_rows(&job.by, rows, divide_up(POOL_GRAIN, length), sort_rows, &job);
}
