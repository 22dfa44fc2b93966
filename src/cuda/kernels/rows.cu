/* Folds each compressed row's values by the reduction VARIANT or, past the reductions, sums their products
 * with x. */
#define MULTIPLYING (VARIANT > REDUCE_MAX)
#define KIND (MULTIPLYING ? REDUCE_SUM : VARIANT)

template <typename V, bool WIDEN> struct carrier { typedef V type; };
template <> struct carrier<float, true> { typedef double type; };
typedef carrier<T, VARIANT <= REDUCE_PRODUCT>::type Total;

KERNEL(T *out, const I *pointers, const I *columns, const I *order, const T *values, const T *x,
       int64_t count, int64_t width, int64_t lanes, int64_t size, int64_t spacing) {
    const team t(size, spacing);
    const int64_t piece = t.piece(), row = piece / width, across = piece - row * width, lane = across % lanes;
    const int64_t begin = piece < count ? pointers[row] : 0, end = piece < count ? pointers[row + 1] : 0;
    auto value_at = [&](int64_t k) { return values[(order ? order[k] : k) * lanes + lane]; };

    /* Any of a row's values is as good as an identity for an extreme. */
    Total total = begin == end || KIND == REDUCE_SUM ? 0 : KIND == REDUCE_PRODUCT ? 1 : value_at(begin);
#pragma unroll 4
    for (int64_t k = begin + t.member; k < end; k += size)
        total = combine<KIND, Total>(total, MULTIPLYING ? value_at(k) * x[columns[k] * width + across]
                                                        : value_at(k));
    total = t.reduce<KIND>(total);
    if (t.member == 0 && piece < count) out[piece] = (T)total;
}
