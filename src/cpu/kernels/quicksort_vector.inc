/* What quicksort.inc does to single vectors of keys, in each instruction set. */
#define AVX512(operation) JOIN(_mm512_##operation##_epi, KEY_BITS)
#define MASK JOIN(__mmask, JOIN(MASK_LANES_, KEY_BITS))
#define MASK_LANES_32 16
#define MASK_LANES_64 8

static ALWAYS_INLINE V NAME(lane_numbers)(void) {
    V numbers = {0};
    UNROLL for (int i = 0; i < WIDTH; i++) numbers[i] = i;
    return numbers;
}

/* As many of `count` keys as a vector holds. */
static ALWAYS_INLINE V NAME(load_some)(const K *from, int64_t count) {
    return __builtin_expect(count >= WIDTH, 1) ? NAME(load)(from) : NAME(load_first)(from, (int)count);
}

static ALWAYS_INLINE void NAME(store_some)(K *to, V v, int64_t count) {
    if (__builtin_expect(count >= WIDTH, 1))
        NAME(store)(to, v);
    else
        NAME(store_first)(to, v, (int)count);
}

/* The vector at `at` of `count` keys that go on with the greatest. Without masks, they must really do so. */
static ALWAYS_INLINE V NAME(load_padded)(const K *keys, int64_t at, int64_t count) {
#ifdef __AVX512F__
    MASK there =
        JOIN(AVX512(cmplt), _mask)((__m512i)NAME(lane_numbers)(), (__m512i)NAME(splat)((K)(count - at)));
    return (V)AVX512(mask_loadu)((__m512i)NAME(splat)(K_MAX), there, keys + smaller(at, count));
#else
    (void)count;
    return NAME(load)(keys + at);
#endif
}

static ALWAYS_INLINE void NAME(store_padded)(K *keys, int64_t at, int64_t count, V v) {
#ifdef __AVX512F__
    MASK there =
        JOIN(AVX512(cmplt), _mask)((__m512i)NAME(lane_numbers)(), (__m512i)NAME(splat)((K)(count - at)));
    AVX512(mask_storeu)(keys + smaller(at, count), there, (__m512i)v);
#else
    (void)count;
    NAME(store)(keys + at, v);
#endif
}

static ALWAYS_INLINE V NAME(exceeds)(V a, V b) {
#if defined(__SSE2__) && !defined(__AVX2__) && KEY_BITS == 64
    /* These processors cannot compare 64 bits. This is the sign of b - a, mended where that overflows. */
    V difference = (V)((u64_vector)b - (u64_vector)a);
    return (difference ^ ((a ^ b) & (difference ^ b))) >> 63;
#else
    return a > b;
#endif
}

/* Leaves the lesser of each lane in `a`, and the greater in `b`. */
static ALWAYS_INLINE void NAME(order)(V *a, V *b) {
    V x = *a, y = *b;
#if defined(__AVX512F__)
    *a = (V)AVX512(min)((__m512i)x, (__m512i)y);
    *b = (V)AVX512(max)((__m512i)x, (__m512i)y);
#elif defined(__AVX2__) && KEY_BITS == 32
    *a = (V)_mm256_min_epi32((__m256i)x, (__m256i)y);
    *b = (V)_mm256_max_epi32((__m256i)x, (__m256i)y);
#else
    V change = (x ^ y) & NAME(exceeds)(x, y);
    *a = x ^ change;
    *b = y ^ change;
#endif
}

/* The greater in the lanes whose numbers have `bit`, and the lesser in the others. */
static ALWAYS_INLINE V NAME(keep)(V a, V b, int bit) {
#ifdef __AVX512F__
    MASK upper = JOIN(AVX512(test), _mask)((__m512i)NAME(lane_numbers)(), (__m512i)NAME(splat)(bit));
    return (V)AVX512(mask_max)(AVX512(min)((__m512i)a, (__m512i)b), upper, (__m512i)a, (__m512i)b);
#else
    V upper = (NAME(lane_numbers)() & bit) != 0;
    return a ^ ((a ^ b) & (NAME(exceeds)(a, b) ^ upper));
#endif
}

/* Swaps the lanes whose numbers differ in `bits`. */
static ALWAYS_INLINE V NAME(exchange)(V v, int bits) {
    return (V)words_pick((word_vector)v, lane_numbers() ^ bits * (KEY_BITS / 32));
}

/* Two vectors that take lanes from `a` and `b` in turn. */
static ALWAYS_INLINE void NAME(zip)(V out[2], V a, V b) {
#if WIDTH == 16
    out[0] = VECTOR_SHUFFLE(V, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    out[1] = VECTOR_SHUFFLE(V, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
#elif WIDTH == 8
    out[0] = VECTOR_SHUFFLE(V, a, b, 0, 8, 1, 9, 2, 10, 3, 11);
    out[1] = VECTOR_SHUFFLE(V, a, b, 4, 12, 5, 13, 6, 14, 7, 15);
#elif WIDTH == 4
    out[0] = VECTOR_SHUFFLE(V, a, b, 0, 4, 1, 5);
    out[1] = VECTOR_SHUFFLE(V, a, b, 2, 6, 3, 7);
#else
    out[0] = VECTOR_SHUFFLE(V, a, b, 0, 2);
    out[1] = VECTOR_SHUFFLE(V, a, b, 1, 3);
#endif
}

/*
 * Of the first `count` keys, adds those above `pivot` below `right`, and the others at `left`. It may write a
 * whole vector at each.
 */
static ALWAYS_INLINE void NAME(part)(K **left, K **right, V v, int count, K pivot) {
#if VECTOR_BYTES == 16
    /* So few lanes cost more to permute than to move one by one. */
    K *low = *left, *high = *right;
    int64_t kept = 0;
    UNROLL for (int i = 0; i < WIDTH; i++) {
        if (i >= count) continue;
        low[kept] = high[kept - i - 1] = v[i];
        kept += v[i] <= pivot;
    }
    *left = low + kept;
    *right = high + kept - count;
#else
#ifdef __AVX512F__
    MASK high =
        JOIN(AVX512(mask_cmpgt), _mask)((MASK)((1U << count) - 1), (__m512i)v, (__m512i)NAME(splat)(pivot));
    int64_t above = mask_count(high);
    /* The form that zeroes the other lanes waits for its register's old value on AMD's processors. */
    V last = NAME(exchange)((V)AVX512(mask_compress)((__m512i)v, high, (__m512i)v), WIDTH - 1);
    v = (V)AVX512(mask_compress)((__m512i)last, (MASK)~high, (__m512i)v);
#else
    unsigned high = words_signs((word_vector)(v > pivot)) & ((1U << count * (KEY_BITS / 32)) - 1);
    int64_t above = mask_count(high) / (KEY_BITS / 32);
    v = (V)words_pack((word_vector)v, high ^ 0xff);
#endif
    NAME(store)(*left, v);
    NAME(store)(*right - WIDTH, v);
    *left += count - above;
    *right -= above;
#endif
}

#undef AVX512
#undef MASK
