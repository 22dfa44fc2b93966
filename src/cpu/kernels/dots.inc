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

/* Adds a vector of depth from `k` on, or only `part` of one. */
static ALWAYS_INLINE void NAME(add)(VECTOR(vector) sums[DOT_ROWS][DOT_COLUMNS], const tile *t, int rows, int columns,
                                    int64_t k, int part) {
    VECTOR(vector) down[DOT_COLUMNS];
    UNROLL for (int j = 0; j < columns; j++) {
        const T *b = (const T *)block_at(t->b, 0, j) + k;
        down[j] = part ? VECTOR(load_first)(b, part) : VECTOR(load)(b);
    }
    UNROLL for (int i = 0; i < rows; i++) {
        const STORED *a = (const STORED *)block_at(t->a, i, 0) + k;
        VECTOR(vector) across = part ? LOAD_FIRST(a, part) : LOAD(a);
        UNROLL for (int j = 0; j < columns; j++) sums[i][j] = VECTOR(muladd)(across, down[j], sums[i][j]);
    }
}

/* The first `rows` and `columns`. One column needs two sums for each row, to hide the additions' latency. */
static ALWAYS_INLINE void NAME(dot)(const tile *t, int rows, int columns, int64_t ahead) {
    VECTOR(vector) even[DOT_ROWS][DOT_COLUMNS], odd[DOT_ROWS][DOT_COLUMNS];
    UNROLL for (int i = 0; i < rows; i++) {
        UNROLL for (int j = 0; j < columns; j++) even[i][j] = odd[i][j] = VECTOR(splat)(0);
    }
    int64_t k = 0;
    for (; k + 2L * LANES(T) <= t->depth; k += 2L * LANES(T)) {
        UNROLL for (int i = 0; i < rows; i++) {
            prefetch_lines((const STORED *)block_at(t->a, i, 0) + k, ahead, 2L * LANES(T) * (int64_t)sizeof(STORED));
        }
        NAME(add)(even, t, rows, columns, k, 0);
        NAME(add)(columns == 1 ? odd : even, t, rows, columns, k + LANES(T), 0);
    }
    for (; k < t->depth; k += LANES(T))
        NAME(add)(even, t, rows, columns, k, (int)smaller(t->depth - k, LANES(T)));
    UNROLL for (int i = 0; i < rows; i++) {
        UNROLL for (int j = 0; j < columns; j++) {
            T *to = (T *)block_at(t->out, i, j), total = VECTOR(total)(columns == 1 ? even[i][j] + odd[i][j] : even[i][j]);
            *to = t->add ? *to + total : total;
        }
    }
}

static ALWAYS_INLINE void NAME(dot_rows)(tile t, int rows, int64_t ahead) {
    for (int64_t columns; t.columns; t.columns -= columns) {
        columns = t.columns == DOT_COLUMNS + 1 ? 2 : smaller(t.columns, DOT_COLUMNS);
        if (columns == 1) NAME(dot)(&t, rows, 1, ahead);
        if (columns == 2) NAME(dot)(&t, rows, 2, ahead);
        if (columns == DOT_COLUMNS) NAME(dot)(&t, rows, DOT_COLUMNS, ahead);
        t.b = block_from(t.b, 0, columns);
        t.out = block_from(t.out, 0, columns);
    }
}

/* The rows are read as runs side by side, and then the few that are over. */
static void NAME(dots)(const tile *t) {
    int64_t run = t->rows / DOT_ROWS, ahead = bytes_ahead(t->a.row_stride, t->depth * (int64_t)sizeof(STORED));
    for (int64_t row = 0; row < run; row++)
        NAME(dot_rows)(rows_from(*t, row, run), DOT_ROWS, ahead);
    for (int64_t row = run * DOT_ROWS; row < t->rows; row++)
        NAME(dot_rows)(rows_from(*t, row, 1), 1, ahead);
}

#undef T
#undef VECTOR
#undef NAME
#undef HALF
#undef STORED
#undef LOAD
#undef LOAD_FIRST
