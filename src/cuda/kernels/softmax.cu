/* Softmax of each row, or with VARIANT its logarithm. */
KERNEL(T *out, const T *x, int64_t rows, int64_t length, int64_t size) {
    const team t(size);
    const int64_t first = t.piece() * length + t.member,
                  end = t.piece() < rows ? (t.piece() + 1) * length : 0;
    T largest = -INFINITY;
    for (int64_t i = first; i < end; i += size)
        largest = combine<REDUCE_MAX>(largest, x[i]);
    largest = t.reduce<REDUCE_MAX>(largest);
    double sum = 0;
    for (int64_t i = first; i < end; i += size)
        sum += exp_of(x[i] - largest);
    sum = t.reduce<REDUCE_SUM>(sum);
    const T last = (T)(VARIANT ? log(sum) : 1 / sum);
    for (int64_t i = first; i < end; i += size)
        out[i] = VARIANT ? x[i] - largest - last : exp_of(x[i] - largest) * last;
}
