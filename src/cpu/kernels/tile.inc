/*
 * The tile kernels of one dtype. tile.c includes this with T as its type and NAME(x) as its prefix. Operands that
 * are not plain Ts also give VECTOR(x), the prefix of their vectors, and their own FACTOR and MULADD.
 */
#ifndef VECTOR
#define VECTOR NAME
#define FACTOR(address) NAME(splat)(*(const T *)(address))
#define MULADD NAME(muladd)
#endif

/* `rows` and `vectors` are constants, so the loops over them unroll and the sums live in registers. */
static ALWAYS_INLINE void NAME(multiply)(const tile *t, int rows, int vectors) {
    const int width = vectors ? vectors : 1, part = (int)t->columns;
    const block a = t->a, b = t->b, out = t->out;
    VECTOR(vector) sums[TILE_ROWS][TILE_VECTORS];
    UNROLL for (int i = 0; i < rows; i++) {
        UNROLL for (int64_t j = 0; j < width; j++) {
            sums[i][j] = VECTOR(splat)(0);
            __builtin_prefetch(out.data + i * out.row_stride + j * VECTOR_BYTES, 1);
        }
    }
    for (int64_t k = 0, depth = t->depth; k < depth; k++) {
        const char *a_column = a.data + k * a.column_stride;
        const T *b_row = (const T *)(b.data + k * b.row_stride);
        VECTOR(vector) across[TILE_VECTORS];
        UNROLL for (int64_t j = 0; j < width; j++) {
            across[j] = vectors ? VECTOR(load)(b_row + j * LANES(T)) : VECTOR(load_first)(b_row, part);
        }
        UNROLL for (int i = 0; i < rows; i++) {
            VECTOR(vector) factor = FACTOR(a_column + i * a.row_stride);
            UNROLL for (int j = 0; j < width; j++) sums[i][j] = MULADD(factor, across[j], sums[i][j]);
            keep_order();
        }
    }
    const bool add = t->add;
    UNROLL for (int i = 0; i < rows; i++) {
        UNROLL for (int64_t j = 0; j < width; j++) {
            T *to = (T *)(out.data + i * out.row_stride) + j * LANES(T);
            if (add) sums[i][j] += vectors ? VECTOR(load)(to) : VECTOR(load_first)(to, part);
            if (vectors)
                VECTOR(store)(to, sums[i][j]);
            else
                VECTOR(store_first)(to, sums[i][j], part);
        }
    }
}

static void NAME(row)(const tile *t) {
    const block a = t->a, b = t->b;
    for (int64_t j = 0, depth = t->depth; j < t->columns; j += (int64_t)ROW_VECTORS * LANES(T)) {
        VECTOR(vector) sums[ROW_VECTORS] = {{0}};
        for (int64_t k = 0; k < depth; k++) {
            VECTOR(vector) factor = FACTOR(a.data + k * a.column_stride);
            const T *b_row = (const T *)(b.data + k * b.row_stride) + j;
            UNROLL for (int64_t v = 0; v < ROW_VECTORS; v++) sums[v] = MULADD(factor, VECTOR(load)(b_row + v * LANES(T)), sums[v]);
        }
        UNROLL for (int64_t v = 0; v < ROW_VECTORS; v++) {
            T *to = (T *)t->out.data + j + v * LANES(T);
            VECTOR(store)(to, t->add ? sums[v] + VECTOR(load)(to) : sums[v]);
        }
    }
}

FOR_EACH_TILE(DEFINE_TILE)

static const tile_set NAME(tiles) = {{FOR_EACH_TILE(LIST_TILE)}, NAME(row)};

#undef T
#undef NAME
#undef VECTOR
#undef FACTOR
#undef MULADD
