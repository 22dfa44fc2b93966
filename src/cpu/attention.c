/*
 * The forward pass of attention. Queries are transposed once, so that a lane of a vector is a query: the
 * softmax runs down columns with no sum across a vector, and keys and values are read where they lie.
 */
#include "cpu/attention.h"

#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/cpu.h"
#include "cpu/kernels/attention.h"

#include <float.h>
#include <string.h>

enum {
    TASK_WORK = 1 << 17, /* multiplications that are worth another thread */
    FEW_QUERIES = 12,    /* to a key head, up to which reading the keys is most of the work */
};

typedef struct {
    const tn_scope *s;
    const attention *a;
    tn_tensor *out, *statistics;
    query_cut cut;
    float *room;
} forward_job;

static int64_t room_floats(const attention *a) {
    int64_t size = round_up(a->size, 16), value_size = round_up(a->value_size, 16);
    return (size + value_size + 2 + 2L * BLOCK_KEYS) * MOST_QUERIES + larger(size, value_size) * BLOCK_KEYS;
}

static void finish(const forward_job *job, const query_block *b, running_softmax r, int64_t width) {
    for (int64_t j = 0; j < width; j++)
        r.sums[j] = r.sums[j] == 0 ? 0 : 1 / r.sums[j];
    attention_kernels()->scale_columns(r.values, r.value_size, width, r.sums);
    attention_write_queries(job->out, b, floats_at(r.values, 1, width));
    if (job->statistics)
        attention_write_queries(job->statistics, b, floats_at(r.maxima, 1, r.sums - r.maxima));
}

static void attend(const forward_job *job, const query_block *b, float *room) {
    const attention *a = job->a;
    tiles with = tiles_for(TN_F32);
    int64_t width = round_up(queries_in(b), with.lanes), seen = attention_keys_seen(b);
    float *queries = take_floats(&room, a->size * width);
    running_softmax r = {take_floats(&room, width), take_floats(&room, width), NULL, a->value_size};
    r.values = take_floats(&room, a->value_size * width);
    float *mask = take_floats(&room, a->mask ? BLOCK_KEYS * width : 0);
    memset(queries, 0, (size_t)(room - queries) * sizeof *room);
    for (int64_t j = 0; j < width; j++)
        r.maxima[j] = -FLT_MAX;
    float *weights = take_floats(&room, BLOCK_KEYS * width);
    attention_read_queries(floats_at(queries, 1, width), b, a->q);
    attention_kernels()->scale(queries, a->size * width, (float)a->scale);

    matrix k = attention_key_matrix(b, a->k), v = attention_key_matrix(b, a->v);
    block scores = floats_at(weights, width, 1), values = floats_at(r.values, width, 1);
    for (int64_t first = 0; first < seen && !scope_should_stop(job->s); first += BLOCK_KEYS) {
        int64_t count = smaller(BLOCK_KEYS, seen - first);
        block keys = attention_key_rows(&k, first, count, a->size, room);
        tiles_multiply(&with,
                       &(tile){scores, keys, floats_at(queries, width, 1), count, a->size, width, false}, 0);
        attention_mask(scores, count * width, b, first, count, mask);
        attention_kernels()->weigh_columns(weights, count, width, r);
        block columns = block_transposed(attention_key_rows(&v, first, count, a->value_size, room));
        tiles_multiply(&with, &(tile){values, columns, scores, a->value_size, count, width, true}, 0);
    }
    finish(job, b, r, width);
}

/* A head's last queries, which see the most keys, go first, so that the threads end on short tasks. */
static void attend_blocks(void *context, int64_t begin, int64_t end, int worker) {
    const forward_job *job = context;
    for (int64_t task = begin, blocks = job->cut.blocks; task < end; task++) {
        query_block b = attention_block(job->a, job->cut, task / blocks, blocks - 1 - task % blocks);
        attend(job, &b, job->room + worker * room_floats(job->a));
    }
}

static void forward(tn_scope *s, const attention *a, tn_tensor *out, tn_tensor *statistics) {
    tiles with = tiles_for(TN_F32);
    if (a->queries * (a->heads / a->key_heads) <= FEW_QUERIES) {
        attention_forward_by_rows(s, a, out, statistics);
        return;
    }
    /* Narrow blocks waste less above the diagonal, and wide ones read the keys less often. */
    int64_t most =
        a->causal && a->keys <= 8L * MOST_QUERIES ? larger(with.panel, MOST_QUERIES / 2) : MOST_QUERIES;
    forward_job job = {s, a, out, statistics, attention_cut(a, most), NULL};
    job.room = scope_scratch(s, tn_scope_threads(s) * room_floats(a), sizeof(float));
    int64_t work = job.cut.heads * job.cut.count * smaller(a->keys, TASK_WORK) * (a->size + a->value_size);
    pool_run_cancellable(s, attention_groups(a) * job.cut.blocks, divide_up(TASK_WORK, work), attend_blocks,
                         &job);
}

const struct attention_entries cpu_attention = {forward, attention_backward};
