/* Folds the generated `evaluate` over the reduced axes. A team takes one part of the items of one result. */
KERNEL(const arguments args, int64_t results, int64_t items, int64_t parts, int64_t size, int64_t spacing,
       uint64_t identity) {
    const team t(size, spacing);
    int64_t result = t.piece(blockIdx.x / (uint32_t)parts), part = blockIdx.x % (uint32_t)parts;
    Total total = from_bits<Total>(identity);
    char *first[OPERANDS], *at[OPERANDS];
    locate<0, KEPT_RANK>(args, result < results ? (COUNT)result : 0, args.bases, first);
    const COUNT end = result < results ? (COUNT)items : 0, step = (COUNT)(parts * size);
    auto value_of = [&](COUNT item) {
        locate<KEPT_RANK, RANK>(args, item, first, at);
        return evaluate(args, at);
    };
    /* It takes many loads in flight to keep memory busy. */
    const int AT_ONCE = 8;
    COUNT item = (COUNT)(part * size + t.member);
    for (; item + (AT_ONCE - 1) * step < end; item += AT_ONCE * step) {
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            total = combine<REDUCTION>(total, value_of(item + i * step));
    }
    for (; item < end; item += step)
        total = combine<REDUCTION>(total, value_of(item));
    total = t.reduce<REDUCTION>(total);
    if (t.member == 0 && result < results) ((Total *)first[OPERANDS - 1])[part * results] = total;
}
