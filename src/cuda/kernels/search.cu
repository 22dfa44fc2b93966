/* Where each value would go in a sorted vector. */
#include "cuda/kernels/order.cuh"

KERNEL(int64_t *places, const T *sorted, const T *values, int64_t count, int64_t length,
       int64_t after_equals) {
    if (thread_number() >= count) return;
    const item mine = {widen(values[thread_number()]), after_equals ? length : -1};
    int64_t low = 0, high = length;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (precedes(item{widen(sorted[middle]), middle}, mine))
            low = middle + 1;
        else
            high = middle;
    }
    places[thread_number()] = low;
}
