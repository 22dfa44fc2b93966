/* A dot product of two rows for each position and channel. Runs of terms are added in T, and their sums in
 * Total. */
#include "cuda/kernels/carrier.cuh"

typedef carrier<T>::type Total;
enum { RUN_TERMS = 32 };

KERNEL(T *out, const I *rows, const I *columns, const T *left, const T *right, int64_t count, int64_t width,
       int64_t channels, int64_t size) {
    const team t(size);
    const int64_t piece = t.piece(), k = piece / channels, channel = piece - k * channels;
    Total total = 0;
    for (int64_t w = t.member; w < width && piece < count;) {
        T run = 0;
        for (int term = 0; term < RUN_TERMS && w < width; term++, w += size)
            run += left[(rows[k] * width + w) * channels + channel] *
                   right[(columns[k] * width + w) * channels + channel];
        total += run;
    }
    total = t.reduce<REDUCE_SUM>(total);
    if (t.member == 0 && piece < count) out[piece] = (T)total;
}
