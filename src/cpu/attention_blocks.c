/* Finding, reading and masking the blocks that attention works on. */
#include "base/arithmetic.h"
#include "cpu/attention.h"
#include "cpu/kernels/attention.h"

#include <math.h>

query_cut attention_cut(const attention *a, int64_t most_queries) {
    int64_t sharing = a->heads / a->key_heads, count = smaller(a->queries, most_queries);
    int64_t heads = smaller(sharing, most_queries / count);
    return (query_cut){heads, count, divide_up(sharing, heads) * divide_up(a->queries, count)};
}

query_block attention_block(const attention *a, query_cut cut, int64_t group, int64_t index) {
    int64_t sharing = a->heads / a->key_heads, runs = divide_up(a->queries, cut.count);
    int64_t head = index / runs * cut.heads, first = index % runs * cut.count;
    return (query_block){a,
                         group / a->key_heads,
                         group % a->key_heads * sharing + head,
                         smaller(cut.heads, sharing - head),
                         first,
                         smaller(cut.count, a->queries - first)};
}

int64_t attention_groups(const attention *a) {
    return shape_product(shape_ints(&a->batch), 0, a->batch.rank) * a->key_heads;
}

static int64_t keys_seen_by(const attention *a, int64_t query) {
    return a->causal ? larger(query + 1 + a->keys - a->queries, 0) : a->keys;
}

int64_t attention_keys_seen(const query_block *b) {
    return keys_seen_by(b->a, b->first + b->count - 1);
}

static matrix head_of(const attention *a, const tn_tensor *t, int64_t place, int64_t head) {
    int rank = a->batch.rank + 3;
    int64_t size = dtype_size(t->dtype), offset = head * tensor_broadcast_stride(t, rank - 3, rank);
    for (int axis = rank - 4; axis >= 0 && place; place /= a->batch.values[axis--])
        offset += place % a->batch.values[axis] * tensor_broadcast_stride(t, axis, rank);
    return matrix_over((block){t->data + offset * size, tensor_broadcast_stride(t, rank - 2, rank) * size,
                               tensor_broadcast_stride(t, rank - 1, rank) * size},
                       t->dtype);
}

void attention_read_queries(block to, const query_block *b, const tn_tensor *t) {
    int64_t size = t->shape[t->rank - 1];
    for (int64_t h = 0; h < b->heads; h++) {
        matrix head = head_of(b->a, t, b->place, b->head + h);
        matrix_read(block_from(to, h * b->count, 0), TN_F32, &head, b->first, 0, b->count, size);
    }
}

void attention_write_queries(const tn_tensor *t, const query_block *b, block from) {
    matrix rows = matrix_over(from, TN_F32);
    for (int64_t h = 0; h < b->heads; h++)
        matrix_read(block_from(head_of(b->a, t, b->place, b->head + h).elements, b->first, 0), t->dtype,
                    &rows, h * b->count, 0, b->count, t->shape[t->rank - 1]);
}

matrix attention_key_matrix(const query_block *b, const tn_tensor *t) {
    return head_of(b->a, t, b->place, b->head / (b->a->heads / b->a->key_heads));
}

block attention_key_rows(const matrix *m, int64_t first, int64_t count, int64_t size, float *room) {
    if (m->dtype == TN_F32 && m->elements.column_stride == sizeof(float))
        return block_from(m->elements, first, 0);
    matrix_read(floats_at(room, size, 1), TN_F32, m, first, 0, count, size);
    return floats_at(room, size, 1);
}

void attention_mask(block scores, int64_t span, const query_block *b, int64_t first, int64_t count,
                    float *room) {
    const attention *a = b->a;
    block given = block_transposed((block){(char *)room, scores.row_stride, scores.column_stride});
    for (int64_t h = 0; a->mask && h < b->heads; h++) {
        matrix head = head_of(a, a->mask, b->place, b->head + h);
        matrix_read(block_from(given, h * b->count, 0), TN_F32, &head, b->first, first, b->count, count);
    }
    if (a->mask) attention_kernels()->mask((float *)scores.data, room, span, a->mask->dtype == TN_BOOL);
    int64_t seen_by_all = larger(keys_seen_by(a, b->first) - first, 0);
    if (seen_by_all >= count) return;
    int32_t last[MOST_QUERIES] = {0};
    for (int64_t i = 0; i < b->count; i++)
        for (int64_t h = 0; h < b->heads; h++)
            last[h * b->count + i] = (int32_t)larger(keys_seen_by(a, b->first + i) - first, 0) - 1;
    if (scores.column_stride == sizeof(float)) {
        attention_kernels()->hide_later((float *)scores.data, seen_by_all, count, span / count, last);
        return;
    }
    for (int64_t j = 0; j < queries_in(b); j++)
        for (int64_t key = last[j] + 1; key < count; key++)
            *(float *)block_at(scores, key, j) = -INFINITY;
}
