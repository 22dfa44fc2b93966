/* Folds each compressed row's values by the reduction VARIANT or, past the reductions, sums their products
 * with x. */
#include "cuda/kernels/carrier.cuh"

#define MULTIPLYING (VARIANT > REDUCE_MAX)
#define KIND (MULTIPLYING ? REDUCE_SUM : VARIANT)

typedef carrier<T, VARIANT <= REDUCE_PRODUCT>::type Total;

/* A float with an exponent of its own, so that a product leaves the range only if its end does. */
struct scaled {
    double part;
    int64_t exponent;
};

static inline scaled scaled_of(double x, int64_t exponent) {
    int own = 0;
    if (x - x == 0) x = frexp(x, &own);
    return scaled{x, exponent + own};
}

static inline scaled scaled_product(scaled a, scaled b) {
    return scaled_of(a.part * b.part, a.exponent + b.exponent);
}

KERNEL(T *out, const I *pointers, const I *columns, const I *order, const T *values, const T *x,
       int64_t count, int64_t width, int64_t channels, int64_t size, int64_t spacing) {
    const team t(size, spacing);
    const int64_t piece = t.piece(), row = piece / width, across = piece - row * width,
                  channel = across % channels;
    const int64_t begin = piece < count ? pointers[row] : 0, end = piece < count ? pointers[row + 1] : 0;
    auto value_at = [&](int64_t k) { return values[(order ? order[k] : k) * channels + channel]; };

    if (KIND == REDUCE_PRODUCT && (T)0.5 != 0) {
        scaled product = {begin == end ? 0.0 : 1.0, 0};
        for (int64_t k = begin + t.member; k < end; k += size)
            product = scaled_product(product, scaled_of(value_at(k), 0));
        product = t.fold(product, [](scaled a, scaled b) { return scaled_product(a, b); });
        const int exponent = product.exponent > 4096    ? 4096
                             : product.exponent < -4096 ? -4096
                                                        : (int)product.exponent;
        if (t.member == 0 && piece < count) out[piece] = (T)ldexp(product.part, exponent);
        return;
    }

    /* Any of a row's values is as good as an identity for an extreme. */
    Total total = begin == end || KIND == REDUCE_SUM ? 0 : KIND == REDUCE_PRODUCT ? 1 : value_at(begin);
#pragma unroll 4
    for (int64_t k = begin + t.member; k < end; k += size)
        total = combine<KIND, Total>(total, MULTIPLYING ? value_at(k) * x[columns[k] * width + across]
                                                        : value_at(k));
    total = t.reduce<KIND>(total);
    if (t.member == 0 && piece < count) out[piece] = (T)total;
}
