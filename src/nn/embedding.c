/* Looking rows up by their ids. */
#include "nn/embedding.h"

#include "ops/encoding.h"

#include <tenon/index.h>
#include <tenon/layers.h>

void embedding_refuse_negative(tn_scope *s, tn_tensor *indices, const char *name) {
    if (!dtype_is_signed(indices->dtype) || indices->count == 0) return;
    int64_t lowest = tn_item_int(s, tn_min(s, indices, TN_ALL_AXES, TN_DROP_AXES));
    if (lowest < 0) tn_fail(s, TN_ERR_INDEX, "%s must not be negative, got %" PRId64, name, lowest);
}

tn_tensor *tn_embedding(tn_scope *s, tn_tensor *table, tn_tensor *ids) {
    op_call call;
    if (!op_begin_with_weights(&call, s, "embedding", OPERANDS(table, ids), 1)) return NULL;
    op_require_rank(s, table, "table", 2, 2);
    embedding_refuse_negative(s, ids, "ids");
    return op_end(&call,
                  tensor_encoding(table) ? encoding_take_rows(s, table, ids) : tn_take(s, table, ids, 0));
}
