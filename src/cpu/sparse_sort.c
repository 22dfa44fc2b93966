/*
 * Sorting the entries of a sparse matrix. The one pass over memory that packs them into items also puts each
 * in the bucket of its top bits. A bucket then fits the cache, where the radix sort takes it.
 */
#include "cpu/kernels/sparse_sort.h"

#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/sparse.h"

#include <string.h>

enum { BUCKET_ITEMS = 16384, BUCKET_BITS = 10, CHUNK_ITEMS = 65536 };

typedef struct {
    const tn_scope *s;
    entry_coding coding;
    sort_plan plan;
    int64_t buckets;
    int64_t *cursors;       /* [chunks, buckets] */
    int64_t *starts, *kept; /* [buckets + 1]: where each starts among the items, and in the result */
    char *items, *spare;
    int64_t spare_per_worker; /* or 0, if each bucket has its own */
} sort_job;

static int64_t *cursors_at(const sort_job *job, int64_t entry) {
    return job->cursors + entry / CHUNK_ITEMS * job->buckets;
}

static char *items_of(const sort_job *job, int64_t bucket) {
    return job->items + job->starts[bucket] * item_bytes(job->coding.wide.item);
}

static void count_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const sort_job *job = context;
    int64_t *counts = memset(cursors_at(job, begin), 0, (size_t)job->buckets * sizeof *counts);
    entry_kernels()->count(&job->coding, counts, begin, end);
}

static void pack_task(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const sort_job *job = context;
    entry_kernels()->pack(&job->coding, job->items, cursors_at(job, begin), begin, end);
}

/* Summed items go back to the bucket, since their place in the result is not yet known. */
static void sort_task(void *context, int64_t bucket, int64_t end, int worker) {
    (void)end;
    const sort_job *job = context;
    const entry_coding *c = &job->coding;
    int64_t start = job->starts[bucket], count = job->starts[bucket + 1] - start;
    int64_t spare_at = job->spare_per_worker ? worker * job->spare_per_worker : start;
    radix_array p = {.s = job->s,
                     .items = items_of(job, bucket),
                     .spare = job->spare + spare_at * item_bytes(c->wide.item),
                     .count = count,
                     .wide = c->wide.item,
                     .sorted_bits = job->plan.sorted_across ? c->across_bits : 0,
                     .key_bits = c->key_bits};
    char *sorted = radix_sort(&p);
    if (scope_should_stop(job->s)) return;
    if (job->plan.sums)
        job->kept[bucket + 1] =
            entry_kernels()->sum_runs(c, p.items, sorted, sorted == p.items ? p.spare : p.items, count);
    else
        entry_kernels()->unpack(c, sorted, bucket, start, start + count);
}

static void unpack_task(void *context, int64_t bucket, int64_t end, int worker) {
    (void)end, (void)worker;
    const sort_job *job = context;
    entry_kernels()->unpack(&job->coding, items_of(job, bucket), bucket, job->kept[bucket],
                            job->kept[bucket + 1]);
}

/* Turns counts into places. Returns the size of the largest bucket. */
static int64_t place_buckets(const sort_job *job, int64_t chunks) {
    int64_t place = job->starts[0] = 0, largest = 0;
    for (int64_t bucket = 0; bucket < job->buckets; bucket++) {
        for (int64_t chunk = 0; chunk < chunks; chunk++) {
            int64_t *cursor = &job->cursors[chunk * job->buckets + bucket], count = *cursor;
            *cursor = place;
            place += count;
        }
        job->starts[bucket + 1] = place;
        largest = larger(largest, place - job->starts[bucket]);
    }
    return largest;
}

static bool pack(tn_scope *s, sort_job *job) {
    int64_t count = job->coding.in.lines->count, chunks = divide_up(count, CHUNK_ITEMS);
    int64_t threads = tn_scope_threads(s);
    size_t bytes = (size_t)item_bytes(job->coding.wide.item), bounds = (size_t)job->buckets + 1;
    job->cursors = scope_scratch(s, chunks * job->buckets, sizeof *job->cursors);
    job->starts = scope_scratch(s, bounds, sizeof *job->starts);
    job->kept = job->plan.sums ? scope_scratch(s, bounds, sizeof *job->kept) : job->starts;
    job->items = scope_scratch(s, (uint64_t)count + PACK_AHEAD, bytes);
    if (!pool_run_cancellable(s, count, CHUNK_ITEMS, count_task, job)) return false;
    int64_t largest = place_buckets(job, chunks);
    job->spare_per_worker = largest * threads <= count ? largest : 0;
    job->spare = scope_scratch(s, smaller(largest * threads, count), bytes);
    return pool_run_cancellable(s, count, CHUNK_ITEMS, pack_task, job);
}

static bool allocate_result(tn_scope *s, sort_job *job, int64_t count) {
    entry_coding *c = &job->coding;
    c->out.lines = index_array_new(s, count, c->wide.index);
    c->out.across = index_array_new(s, count, c->wide.index);
    c->out.payload = job->plan.payload_owner
                         ? host_vector_new(job->plan.payload_owner, c->in.payload->dtype, count)
                         : index_array_new(s, count, c->wide.index);
    return scope_ok(s) && c->out.payload;
}

static bool sort_buckets(tn_scope *s, sort_job *job) {
    if (!job->plan.sums && !allocate_result(s, job, job->coding.in.lines->count)) return false;
    if (!pool_run_cancellable(s, job->buckets, 1, sort_task, job)) return false;
    if (!job->plan.sums) return true;
    job->kept[0] = 0;
    for (int64_t bucket = 0; bucket < job->buckets; bucket++)
        job->kept[bucket + 1] += job->kept[bucket];
    return allocate_result(s, job, job->kept[job->buckets]) &&
           pool_run_cancellable(s, job->buckets, 1, unpack_task, job);
}

entry_arrays cpu_sort_entries(tn_scope *s, entry_arrays in, sort_plan plan) {
    if (!scope_ok(s)) return (entry_arrays){0};
    sort_job job = {.s = s, .coding = {.in = in, .across_bits = index_bits(plan.across_size)}, .plan = plan};
    entry_coding *c = &job.coding;
    int64_t bucket_bits = smaller(index_bits(in.lines->count / BUCKET_ITEMS), BUCKET_BITS);
    int shift = (int)larger(index_bits(plan.size) - bucket_bits, 0);
    job.buckets = (larger(plan.size - 1, 0) >> shift) + 1;
    c->key_bits = c->across_bits + shift;
    c->wide.index = in.lines->dtype == TN_I64;
    c->wide.payload = in.payload ? dtype_size(in.payload->dtype) == 8 : c->wide.index;
    c->wide.item = c->wide.index || c->wide.payload || c->key_bits > 32;

    tn_mark mark = tn_scope_mark(s);
    entry_arrays out = pack(s, &job) && sort_buckets(s, &job) ? c->out : (entry_arrays){0};
    tn_scope_tidy(s, mark, TN_KEEP(out.lines, out.across, plan.payload_owner ? NULL : out.payload));
    return out;
}
