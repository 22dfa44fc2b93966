/* Running sums or products, carried in I. Each member totals a stretch of the slice, then writes it out. */
KERNEL(T *out, const T *x, int64_t slices, int64_t length, int64_t lead, int64_t inner, int64_t size) {
    __shared__ I totals[BLOCK_THREADS];
    const team t(size);
    const I identity = VARIANT == REDUCE_PRODUCT;
    const int64_t slice = t.piece(), stretch = (length + size - 1) / size, begin = t.member * stretch;
    const int64_t end = slice >= slices ? 0 : begin + stretch < length ? begin + stretch : length;
    x += slice / inner * length * inner + slice % inner;
    out += slice / inner * (length + lead) * inner + slice % inner;

    I total = identity;
    for (int64_t i = begin; i < end && size > 1; i++)
        total = combine<VARIANT>(total, (I)x[i * inner]);
    totals[threadIdx.x] = total;
    __syncthreads();
    total = identity;
    for (int before = t.member; before > 0; before--)
        total = combine<VARIANT>(total, totals[threadIdx.x - before]);
    if (lead && t.member == 0 && slice < slices) out[0] = (T)identity;
    for (int64_t i = begin; i < end; i++)
        out[(i + lead) * inner] = (T)(total = combine<VARIANT>(total, (I)x[i * inner]));
}
