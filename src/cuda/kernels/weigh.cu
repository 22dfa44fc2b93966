/* Each weight times its dot product, which is worked out again if it has left the range. */
#include "cuda/kernels/range.cuh"

KERNEL(T *out, const I *rows, const I *columns, const T *weights, const T *dots, const T *left,
       const T *right, int64_t count, int64_t width, int64_t channels, int64_t dot_channels) {
    const int64_t i = thread_number(), k = i / channels, channel = i % dot_channels;
    if (i >= count) return;
    const T weight = weights[i], dot = dots[k * dot_channels + channel];
    out[i] = weight * dot;
    if (dot == dot && !is_infinite(dot) && !(is_tiny(dot) && (weight > 1 || weight < -1))) return;
    double total = 0;
    for (int64_t w = 0; w < width; w++)
        total += product_of_three(left[(rows[k] * width + w) * dot_channels + channel],
                                  right[(columns[k] * width + w) * dot_channels + channel], weight);
    out[i] = (T)total;
}
