/* A team looks through a row for products that have left the range, and adds their terms if it finds any. */
#include "cuda/kernels/range.cuh"

KERNEL(T *out, const I *pointers, const I *columns, const I *order, const T *u, const T *v, const T *x,
       int64_t rows, int64_t length, int64_t channels, int64_t x_channels, int64_t size) {
    const team t(size);
    const int64_t row = t.piece(), begin = row < rows ? pointers[row] : 0,
                  end = row < rows ? pointers[row + 1] : 0;
    auto first_at = [&](int64_t k) { return (order ? order[k] : k) * channels; };
    int found = 0;
    for (int64_t k = begin + t.member; k < end; k += size)
        for (int64_t i = first_at(k); i < first_at(k) + channels; i++)
            found |= product_out_of_range(u[i], v[i]);
    if (!t.reduce<REDUCE_MAX>(found)) return;
    for (int64_t at = t.member; at < length; at += size) {
        double total = out[row * length + at];
        for (int64_t k = begin; k < end; k++)
            for (int64_t i = first_at(k) + at % x_channels; i < first_at(k) + channels; i += x_channels)
                if (product_out_of_range(u[i], v[i]))
                    total += product_of_three(u[i], v[i], x[columns[k] * length + at]);
        out[row * length + at] = (T)total;
    }
}
