/*
 * The dot products of one dtype. dots.c includes this with T as the sums' type, VECTOR(x) as the prefix of their
 * vectors and NAME(x) as its own. Rows of 16-bit floats also give their dtype as HALF.
 */
#ifdef HALF
#define STORED uint16_t
#define LOAD(from) f32_load_from(from, HALF)
#define LOAD_FIRST(from, count) f32_load_first_from(from, count, HALF)
#else
#define STORED T
#define LOAD VECTOR(load)
#define LOAD_FIRST VECTOR(load_first)
#endif

/* Two sums for each row hide the latency of the additions. */
static ALWAYS_INLINE void NAME(dot)(const tile *t, int64_t row, int rows, int64_t column, int64_t ahead) {
    const T *b = (const T *)block_at(t->b, 0, column);
    const STORED *a[DOT_ROWS];
    VECTOR(vector) even[DOT_ROWS], odd[DOT_ROWS];
    UNROLL for (int i = 0; i < rows; i++) {
        a[i] = (const STORED *)block_at(t->a, row + i, 0);
        even[i] = odd[i] = VECTOR(splat)(0);
    }
    int64_t k = 0, depth = t->depth;
    for (; k + 2L * LANES(T) <= depth; k += 2L * LANES(T)) {
        UNROLL for (int i = 0; i < rows; i++) {
            fetch_lines(a[i] + k, ahead, 2L * LANES(T) * (int64_t)sizeof(STORED));
            even[i] = VECTOR(muladd)(LOAD(a[i] + k), VECTOR(load)(b + k), even[i]);
            odd[i] = VECTOR(muladd)(LOAD(a[i] + k + LANES(T)), VECTOR(load)(b + k + LANES(T)), odd[i]);
        }
    }
    if (k + LANES(T) <= depth) {
        UNROLL for (int i = 0; i < rows; i++) even[i] = VECTOR(muladd)(LOAD(a[i] + k), VECTOR(load)(b + k), even[i]);
        k += LANES(T);
    }
    const int part = (int)(depth - k);
    UNROLL for (int i = 0; i < rows; i++) {
        if (part) odd[i] = VECTOR(muladd)(LOAD_FIRST(a[i] + k, part), VECTOR(load_first)(b + k, part), odd[i]);
        T *to = (T *)block_at(t->out, row + i, column), total = VECTOR(total)(even[i] + odd[i]);
        *to = t->add ? *to + total : total;
    }
}

static void NAME(dots)(const tile *given) {
    const tile t = *given;
    int64_t row = 0, ahead = bytes_ahead(t.a.row_stride, t.depth * (int64_t)sizeof(STORED));
    for (; row + DOT_ROWS <= t.rows; row += DOT_ROWS)
        for (int64_t column = 0; column < t.columns; column++)
            NAME(dot)(&t, row, DOT_ROWS, column, ahead);
    for (; row < t.rows; row++)
        for (int64_t column = 0; column < t.columns; column++)
            NAME(dot)(&t, row, 1, column, ahead);
}

#undef T
#undef VECTOR
#undef NAME
#undef HALF
#undef STORED
#undef LOAD
#undef LOAD_FIRST
