/* Merges neighbouring sorted runs of places. Each finds where it goes by a search of the other run. */
#include "cuda/kernels/order.cuh"

KERNEL(int64_t *to, const int64_t *from, const T *x, int64_t count, int64_t length, int64_t run) {
    if (thread_number() >= count) return;
    const int64_t i = thread_number() % length, row = thread_number() - i;
    auto item_at = [&](int64_t k) {
        int64_t place = run == 1 ? k : from[row + k];
        return item{widen(x[row + place]), place};
    };
    const item mine = item_at(i);
    const int64_t own = i / run * run, other = own ^ run;
    int64_t low = other, high = other + run < length ? other + run : length;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (precedes(item_at(middle), mine))
            low = middle + 1;
        else
            high = middle;
    }
    to[row + (own & ~run) + (i - own) + (low - other)] = mine.place;
}
