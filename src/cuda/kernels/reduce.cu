/* Folds the generated `evaluate` over the reduced axes. A team takes one part of the items of one result. */
KERNEL(const arguments args, int64_t results, int64_t items, int64_t parts, int64_t size, int64_t spacing,
       uint64_t identity) {
    const team t(size, spacing);
    int64_t result = t.piece(blockIdx.x / (uint32_t)parts), part = blockIdx.x % (uint32_t)parts;
    Total total = from_bits<Total>(identity);
    char *first[OPERANDS], *at[OPERANDS];
    locate<0, KEPT_RANK>(args, result < results ? (COUNT)result : 0, args.bases, first);
    const COUNT end = result < results ? (COUNT)items : 0, step = (COUNT)(parts * size);
#pragma unroll 4
    for (COUNT item = (COUNT)(part * size + t.member); item < end; item += step) {
        locate<KEPT_RANK, RANK>(args, item, first, at);
        total = combine<REDUCTION>(total, evaluate(args, at));
    }
    total = t.reduce<REDUCTION>(total);
    if (t.member == 0 && result < results) ((Total *)first[OPERANDS - 1])[part * results] = total;
}
