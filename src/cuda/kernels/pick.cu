/* The first few of each row. Each pass finds the first that comes after the one before. */
#include "cuda/kernels/order.cuh"

static inline item earlier(item a, item b) {
    return b.place < 0 || (a.place >= 0 && precedes(a, b)) ? a : b;
}

KERNEL(int64_t *places, const T *x, int64_t rows, int64_t length, int64_t picks, int64_t size) {
    const team t(size);
    const int64_t row = t.piece(), end = row < rows ? length : 0;
    item previous = {0, -1};
    for (int64_t pick = 0; pick < picks; pick++) {
        item best = {0, -1};
        for (int64_t i = t.member; i < end; i += size) {
            item next = {widen(x[row * length + i]), i};
            if (pick == 0 || precedes(previous, next)) best = earlier(best, next);
        }
        previous = t.fold(best, [](item a, item b) { return earlier(a, b); });
        if (t.member == 0 && end) places[row * picks + pick] = previous.place;
    }
}
