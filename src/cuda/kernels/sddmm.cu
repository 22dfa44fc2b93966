/* A dot product of two rows for each position and lane. */
KERNEL(T *out, const I *rows, const I *columns, const T *left, const T *right, int64_t count, int64_t width,
       int64_t lanes, int64_t size) {
    const team t(size);
    const int64_t piece = t.piece(), k = piece / lanes, lane = piece - k * lanes;
    T total = 0;
    for (int64_t w = t.member; w < width && piece < count; w += size)
        total += left[(rows[k] * width + w) * lanes + lane] * right[(columns[k] * width + w) * lanes + lane];
    total = t.reduce<REDUCE_SUM>(total);
    if (t.member == 0 && piece < count) out[piece] = total;
}
