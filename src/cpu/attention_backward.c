/*
 * The backward pass of attention, which works each block of weights out again from the statistics. A task is
 * a key head, so it alone adds to that head's gradients, and in one order.
 */
#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/attention.h"
#include "cpu/kernels/attention.h"

#include <string.h>

typedef struct {
    const tn_scope *s;
    const attention *a;
    const tn_tensor *out, *statistics, *dy;
    tn_tensor *const *grads;
    query_cut cut;
    float *room;
} backward_job;

/* A block's queries and gradients, each with a row for a query and with a column for one. */
typedef struct {
    int64_t width;
    block q_rows, q_columns, dy_rows, dy_columns, dq_columns;
    float *maxima, *factors, *centres, *mask;
} query_side;

static int64_t room_floats(const attention *a) {
    int64_t size = round_up(a->size, 16), value_size = round_up(a->value_size, 16);
    return (3 * (size + value_size + 1 + BLOCK_KEYS)) * MOST_QUERIES + (size + value_size) * BLOCK_KEYS;
}

static query_side read_side(const backward_job *job, const query_block *b, int64_t width, float **room) {
    const attention *a = job->a;
    float *start = *room;
    query_side side = {.width = width};
    side.q_columns = floats_at(take_floats(room, a->size * width), width, 1);
    side.dq_columns = floats_at(take_floats(room, a->size * width), width, 1);
    float *dy = take_floats(room, a->value_size * width), *y = take_floats(room, a->value_size * width);
    side.dy_columns = floats_at(dy, width, 1);
    side.maxima = take_floats(room, width);
    side.factors = take_floats(room, width);
    side.centres = take_floats(room, width);
    side.mask = take_floats(room, a->mask ? BLOCK_KEYS * width : 0);
    memset(start, 0, (size_t)(*room - start) * sizeof *start);
    side.q_rows = floats_at(take_floats(room, a->size * width), a->size, 1);
    side.dy_rows = floats_at(take_floats(room, a->value_size * width), a->value_size, 1);

    attention_read_queries(side.q_rows, b, a->q);
    attention_read_queries(block_transposed(side.q_columns), b, a->q);
    attention_kernels()->scale((float *)side.q_rows.data, a->size * queries_in(b), (float)a->scale);
    attention_kernels()->scale((float *)side.q_columns.data, a->size * width, (float)a->scale);
    attention_read_queries(side.dy_rows, b, job->dy);
    attention_read_queries(block_transposed(side.dy_columns), b, job->dy);
    attention_read_queries(floats_at(y, 1, width), b, job->out);
    attention_read_queries(floats_at(side.maxima, 1, side.factors - side.maxima), b, job->statistics);
    for (int64_t i = 0; i < a->value_size; i++)
        for (int64_t j = 0; j < width; j++)
            side.centres[j] += dy[i * width + j] * y[i * width + j];
    return side;
}

static void differentiate_block(const backward_job *job, const query_block *b, float *room) {
    const attention *a = job->a;
    tiles with = tiles_for(TN_F32);
    int64_t queries = queries_in(b), width = round_up(queries, with.lanes), seen = attention_keys_seen(b);
    query_side side = read_side(job, b, width, &room);
    float *weights = take_floats(&room, BLOCK_KEYS * width),
          *gradients = take_floats(&room, BLOCK_KEYS * width);
    float *key_room = take_floats(&room, BLOCK_KEYS * a->size);
    block p = floats_at(weights, width, 1), ds = floats_at(gradients, width, 1);
    matrix k = attention_key_matrix(b, a->k), v = attention_key_matrix(b, a->v);
    block dk = attention_key_matrix(b, job->grads[1]).elements,
          dv = attention_key_matrix(b, job->grads[2]).elements;
    for (int64_t first = 0; first < seen && !scope_should_stop(job->s); first += BLOCK_KEYS) {
        int64_t count = smaller(BLOCK_KEYS, seen - first);
        block keys = attention_key_rows(&k, first, count, a->size, key_room);
        block values = attention_key_rows(&v, first, count, a->value_size, room);
        tiles_multiply(&with, &(tile){p, keys, side.q_columns, count, a->size, width, false}, 0);
        attention_mask(p, count * width, b, first, count, side.mask);
        tiles_multiply(&with, &(tile){ds, values, side.dy_columns, count, a->value_size, width, false}, 0);
        attention_kernels()->differentiate(weights, gradients, count, width, side.maxima, side.factors,
                                           side.centres);
        tiles_multiply(
            &with, &(tile){block_from(dv, first, 0), p, side.dy_rows, count, queries, a->value_size, true},
            0);
        tiles_multiply(&with,
                       &(tile){block_from(dk, first, 0), ds, side.q_rows, count, queries, a->size, true}, 0);
        tiles_multiply(&with,
                       &(tile){side.dq_columns, block_transposed(keys), ds, a->size, count, width, true}, 0);
    }
    attention_kernels()->scale((float *)side.dq_columns.data, a->size * width, (float)a->scale);
    attention_write_queries(job->grads[0], b, block_transposed(side.dq_columns));
}

static void differentiate_groups(void *context, int64_t begin, int64_t end, int worker) {
    const backward_job *job = context;
    for (int64_t group = begin; group < end; group++)
        for (int64_t index = 0; index < job->cut.blocks && !scope_should_stop(job->s); index++) {
            query_block b = attention_block(job->a, job->cut, group, index);
            differentiate_block(job, &b, job->room + worker * room_floats(job->a));
        }
}

void attention_backward(tn_scope *s, const attention *a, const tn_tensor *out, const tn_tensor *statistics,
                        const tn_tensor *dy, tn_tensor *const grads[3]) {
    backward_job job = {s, a, out, statistics, dy, grads, attention_cut(a, MOST_QUERIES), NULL};
    job.room = scope_scratch(s, tn_scope_threads(s) * room_floats(a), sizeof(float));
    pool_run_cancellable(s, attention_groups(a), 1, differentiate_groups, &job);
}
