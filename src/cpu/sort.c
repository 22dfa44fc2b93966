/*
 * Sorting the elements themselves: they become integer keys, which are sorted and turned back. Stability
 * shows only among a float's zeros and among its NaNs, so those are then copied from the input in their
 * order.
 */
#include "cpu/sort.h"

#include "base/arithmetic.h"
#include "base/inline.h"
#include "base/scope.h"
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
    atomic_bool lossy;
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
    if (job->by.steps->encode(keys, job->size < 4 ? keys : x, count, &job->coding))
        atomic_store_explicit(&c->lossy, true, memory_order_relaxed);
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

static ALWAYS_INLINE bool goes_on(const sort_job *job, int64_t i) {
    return (i + 1) % LONG_ROW || !scope_should_stop(job->by.s);
}

/* Fills places [at, end) of a sorted row with the elements of `x` whose magnitudes are within `b`. */
static ALWAYS_INLINE void copy_equals(const sort_job *job, char *out, const char *x, int64_t at, int64_t end,
                                      key_bounds b, int64_t size) {
    int64_t length = job->length, mask = job->coding.magnitude;
    at -= job->first;
    end = smaller(end - job->first, job->wanted);
    if (end <= 0) return;
    for (int64_t i = 0; i < length && at < end && goes_on(job, i); i++) {
        memcpy(out + larger(at, 0) * size, x + i * size, (size_t)size);
        at += (uint64_t)((bits_at(x, i, size) & mask) - b.low) <= (uint64_t)(b.high - b.low);
    }
}

static ALWAYS_INLINE void restore_as(const sort_job *job, char *out, const char *x, int64_t size) {
    int64_t length = job->length, mask = job->coding.magnitude, infinity = job->coding.infinity;
    int64_t zeros = 0, nans = 0, negatives = 0;
    for (int64_t i = 0; i < length && goes_on(job, i); i++) {
        int64_t bits = bits_at(x, i, size);
        zeros += (bits & mask) == 0;
        nans += (bits & mask) > infinity;
        negatives += (uint64_t)bits - (uint64_t)~mask - 1 < (uint64_t)infinity;
    }
    int64_t before = job->descending ? length - nans - zeros - negatives : negatives;
    copy_equals(job, out, x, before, before + zeros, (key_bounds){0, 0}, size);
    copy_equals(job, out, x, length - nans, length, (key_bounds){infinity + 1, mask}, size);
}

static void restore_zeros_and_nans(const sort_job *job, char *out, const char *x) {
    if (job->size == 2)
        restore_as(job, out, x, 2);
    else if (job->size == 4)
        restore_as(job, out, x, 4);
    else
        restore_as(job, out, x, 8);
}

static void sort_batch(const sort_job *job, int64_t first_row, int64_t rows, int worker) {
    int64_t key_size = job->by.steps->size, key_bytes = job->length * key_size;
    int64_t x_bytes = job->length * job->size, out_bytes = job->wanted * job->size;
    char *out = job->out + first_row * out_bytes;
    char *keys = job->keys ? job->keys + worker * job->batch * key_bytes : out;
    conversion c = {job, job->x + first_row * x_bytes, keys, out, false};
    if (!sorter_along_row(&job->by, rows * job->length, POOL_GRAIN, encode, &c)) return;
    /* Short rows are taken in strides: a load would have to wait for the masked store of the row before. */
    int64_t stride = smaller(divide_up(job->by.steps->few, job->length), rows);
    for (int64_t start = 0; start < stride; start++)
        for (int64_t row = start; row < rows; row += stride)
            quicksort(&job->by, keys + row * key_bytes, job->length, job->first, job->first + job->wanted);
    int64_t runs = job->wanted < job->length ? rows : 1;
    for (int64_t run = 0; run < runs; run++) {
        c.keys = keys + run * key_bytes + job->first * key_size;
        c.out = out + run * out_bytes;
        if (!sorter_along_row(&job->by, rows / runs * job->wanted, POOL_GRAIN, decode, &c)) return;
    }
    for (int64_t row = 0; row < rows && c.lossy; row++)
        restore_zeros_and_nans(job, out + row * out_bytes, c.x + row * x_bytes);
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
