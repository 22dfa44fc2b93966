/* Arrays of positions on the host. */
#include "backend/patterns.h"

#include "base/scope.h"

tn_tensor *host_vector_new(tn_scope *s, tn_dtype dtype, int64_t count) {
    if (!scope_ok(s) || shape_check(s, TN_SHAPE(count), dtype_size(dtype)) < 0) return NULL;
    storage *memory = storage_new(s, (size_t)(count * dtype_size(dtype)));
    return memory ? tensor_over(s, memory, memory->data, dtype, TN_SHAPE(count), NULL) : NULL;
}

int64_t index_search(const tn_tensor *sorted, int64_t value) {
    int64_t low = 0, high = sorted->count;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (index_get(sorted->data, middle, sorted->dtype == TN_I64) < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
