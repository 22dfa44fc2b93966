/*
 * The forward pass of attention for a few queries, as when a token is generated. Vectors run along the keys'
 * rows. There may be fewer key heads than threads, so the keys are cut into parts, whose results are merged.
 */
#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/attention.h"
#include "cpu/fetch.h"
#include "cpu/kernels/attention.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    ROW_KEYS = 64, /* in a block */
    PART_KEYS = 256,
    MOST_PARTS = 256,
    TASK_ELEMENTS = 8192, /* of keys and values, that are worth another thread */
};

typedef struct {
    const tn_scope *s;
    const attention *a;
    query_cut cut;
    int64_t queries, parts, part_keys;
    float *room;
    float *results; /* of each part of each group */
} rows_job;

static int64_t room_floats(const rows_job *job) {
    int64_t size = round_up(job->a->size, 16);
    return job->queries * (size + 2L * ROW_KEYS) + ROW_KEYS * larger(size, job->a->value_size);
}

static int64_t result_floats(const rows_job *job) {
    return round_up(job->queries * (job->a->value_size + 2), 16);
}

/* That of one query; those of the next follow it. */
static running_softmax result_of(const rows_job *job, int64_t task, int64_t query) {
    int64_t size = job->a->value_size;
    float *values = job->results + task * result_floats(job), *maxima = values + job->queries * size;
    return (running_softmax){maxima + query, maxima + job->queries + query, values + query * size, size};
}

static void score(block scores, const matrix *k, int64_t first, int64_t count, const rows_job *job,
                  block queries, float *room) {
    int64_t size = job->a->size;
    bool in_place = k->elements.column_stride == dtype_size(k->dtype);
    block keys =
        in_place ? block_from(k->elements, first, 0) : attention_key_rows(k, first, count, size, room);
    dot_kernels()->by_dtype[in_place ? k->dtype : TN_F32](
        &(tile){scores, keys, block_turned(queries), count, size, job->queries, false});
}

static void attend_part(const rows_job *job, int64_t task, float *room) {
    const attention *a = job->a;
    tiles with = tiles_for(TN_F32);
    query_block b = attention_block(a, job->cut, task / job->parts, 0);
    running_softmax r = result_of(job, task, 0);
    memset(r.values, 0, (size_t)result_floats(job) * sizeof *r.values);
    for (int64_t j = 0; j < job->queries; j++)
        r.maxima[j] = -FLT_MAX;
    block queries = floats_at(take_floats(&room, job->queries * a->size), a->size, 1);
    attention_read_queries(queries, &b, a->q);
    attention_kernels()->scale((float *)queries.data, job->queries * a->size, (float)a->scale);
    int64_t span = job->queries * ROW_KEYS;
    float *weights = take_floats(&room, span), *mask = take_floats(&room, span);
    if (a->mask) memset(weights, 0, 2 * (size_t)span * sizeof *weights);

    matrix k = attention_key_matrix(&b, a->k), v = attention_key_matrix(&b, a->v);
    block scores = floats_at(weights, 1, ROW_KEYS), values = floats_at(r.values, a->value_size, 1);
    int64_t begin = task % job->parts * job->part_keys, end = smaller(begin + job->part_keys, a->keys);
    for (int64_t first = begin; first < end && !scope_should_stop(job->s); first += ROW_KEYS) {
        int64_t count = smaller(ROW_KEYS, end - first);
        for (int64_t key = first; key < first + count; key++)
            fetch_lines_early(block_at(v.elements, key, 0), 0, a->value_size * dtype_size(v.dtype));
        score(scores, &k, first, count, job, queries, room);
        attention_mask(scores, span, &b, first, count, mask);
        for (int64_t j = 0; j < job->queries; j++)
            attention_kernels()->weigh_row(weights + j * ROW_KEYS, count, result_of(job, task, j));
        block rows = attention_key_rows(&v, first, count, a->value_size, room);
        tiles_multiply(
            &with, &(tile){values, block_turned(scores), rows, job->queries, count, a->value_size, true}, 0);
    }
}

static void attend_parts(void *context, int64_t begin, int64_t end, int worker) {
    const rows_job *job = context;
    for (int64_t task = begin; task < end; task++)
        attend_part(job, task, job->room + worker * room_floats(job));
}

/* Leaves a query's result in its first part, with the factor in the place of the sum. */
static void merge(const rows_job *job, int64_t first_task, int64_t query) {
    running_softmax total = result_of(job, first_task, query);
    for (int64_t task = first_task + 1; task < first_task + job->parts; task++) {
        running_softmax part = result_of(job, task, query);
        float maximum = fmaxf(*total.maxima, *part.maxima);
        float old = expf(*total.maxima - maximum), added = expf(*part.maxima - maximum);
        *total.maxima = maximum;
        *total.sums = *total.sums * old + *part.sums * added;
        for (int64_t i = 0; i < total.value_size; i++)
            total.values[i] = total.values[i] * old + part.values[i] * added;
    }
    float factor = *total.sums = *total.sums == 0 ? 0 : 1 / *total.sums;
    for (int64_t i = 0; i < total.value_size; i++)
        total.values[i] *= factor;
}

void attention_forward_by_rows(tn_scope *s, const attention *a, tn_tensor *out, tn_tensor *statistics) {
    rows_job job = {.s = s, .a = a, .cut = attention_cut(a, MOST_QUERIES)};
    job.queries = job.cut.heads * job.cut.count;
    job.part_keys =
        round_up(divide_up(a->keys, smaller(divide_up(a->keys, PART_KEYS), MOST_PARTS)), ROW_KEYS);
    job.parts = divide_up(a->keys, job.part_keys);
    int64_t groups = attention_groups(a), tasks = groups * job.parts;
    job.room = scope_scratch(s, (size_t)(tn_scope_threads(s) * room_floats(&job)), sizeof(float));
    job.results = scope_scratch(s, (size_t)tasks, (size_t)result_floats(&job) * sizeof(float));
    int64_t elements = smaller(a->keys, PART_KEYS) * (a->size + a->value_size);
    if (!pool_run_cancellable(s, tasks, divide_up(TASK_ELEMENTS, elements), attend_parts, &job)) return;
    for (int64_t group = 0; group < groups && scope_poll(s); group++) {
        for (int64_t j = 0; j < job.queries; j++)
            merge(&job, group * job.parts, j);
        query_block b = attention_block(a, job.cut, group, 0);
        running_softmax r = result_of(&job, group * job.parts, 0);
        attention_write_queries(out, &b, floats_at(r.values, a->value_size, 1));
        if (statistics) attention_write_queries(statistics, &b, floats_at(r.maxima, 1, job.queries));
    }
}
