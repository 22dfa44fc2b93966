/* The tile kernels of one dtype. tile.c includes this with T as its type and NAME(x) as its prefix. */

/* `rows` and `vectors` are constants, so the loops over them unroll and the sums live in registers. */
static ALWAYS_INLINE void NAME(multiply)(const tile *t, int rows, int vectors) {
    const int width = vectors ? vectors : 1, words = (int)((size_t)t->columns * sizeof(T) / 4);
    const block a = t->a, b = t->b, out = t->out;
    NAME(vector) sums[TILE_ROWS][VECTORS];
    UNROLL for (int i = 0; i < rows; i++) {
        UNROLL for (int64_t j = 0; j < width; j++) {
            sums[i][j] = NAME(splat)(0);
            __builtin_prefetch(out.data + i * out.row_stride + j * VECTOR_BYTES, 1);
        }
    }
    for (int64_t k = 0, depth = t->depth; k < depth; k++) {
        const char *a_column = a.data + k * a.column_stride;
        const T *b_row = (const T *)(b.data + k * b.row_stride);
        NAME(vector) across[VECTORS];
        UNROLL for (int64_t j = 0; j < width; j++) {
            across[j] = vectors ? NAME(load)(b_row + j * LANES(T)) : (NAME(vector))load_words(b_row, words);
        }
        UNROLL for (int i = 0; i < rows; i++) {
            NAME(vector) factor = NAME(splat)(*(const T *)(a_column + i * a.row_stride));
            UNROLL for (int j = 0; j < width; j++) sums[i][j] = NAME(muladd)(factor, across[j], sums[i][j]);
            keep_order();
        }
    }
    const bool add = t->add;
    UNROLL for (int i = 0; i < rows; i++) {
        UNROLL for (int64_t j = 0; j < width; j++) {
            T *to = (T *)(out.data + i * out.row_stride) + j * LANES(T);
            if (add) sums[i][j] += vectors ? NAME(load)(to) : (NAME(vector))load_words(to, words);
            if (vectors)
                NAME(store)(to, sums[i][j]);
            else
                store_words(to, (u32_vector)sums[i][j], words);
        }
    }
}

static ALWAYS_INLINE T NAME(total)(NAME(vector) v) {
    typedef T piece __attribute__((vector_size(16)));
    piece pieces[VECTOR_BYTES / 16];
    memcpy(pieces, &v, sizeof v);
    UNROLL for (int i = 1; i < VECTOR_BYTES / 16; i++) pieces[0] += pieces[i];
    T total = pieces[0][0];
    UNROLL for (int i = 1; i < (int)(16 / sizeof(T)); i++) total += pieces[0][i];
    return total;
}

/* Two sums for each row hide the latency of the additions. */
static ALWAYS_INLINE void NAME(dot)(const tile *t, int rows) {
    const T *b = (const T *)t->b.data, *a[DOT_ROWS];
    NAME(vector) even[DOT_ROWS], odd[DOT_ROWS];
    UNROLL for (int i = 0; i < rows; i++) {
        a[i] = (const T *)(t->a.data + i * t->a.row_stride);
        even[i] = odd[i] = NAME(splat)(0);
    }
    int64_t k = 0, depth = t->depth;
    for (; k + 2L * LANES(T) <= depth; k += 2L * LANES(T)) {
        UNROLL for (int i = 0; i < rows; i++) {
            even[i] = NAME(muladd)(NAME(load)(a[i] + k), NAME(load)(b + k), even[i]);
            odd[i] = NAME(muladd)(NAME(load)(a[i] + k + LANES(T)), NAME(load)(b + k + LANES(T)), odd[i]);
        }
    }
    if (k + LANES(T) <= depth) {
        UNROLL for (int i = 0; i < rows; i++) {
            even[i] = NAME(muladd)(NAME(load)(a[i] + k), NAME(load)(b + k), even[i]);
        }
        k += LANES(T);
    }
    const int words = (int)((size_t)(depth - k) * sizeof(T) / 4);
    UNROLL for (int i = 0; i < rows; i++) {
        if (words)
            odd[i] = NAME(muladd)((NAME(vector))load_words(a[i] + k, words),
                                  (NAME(vector))load_words(b + k, words), odd[i]);
        T *to = (T *)(t->out.data + i * t->out.row_stride), total = NAME(total)(even[i] + odd[i]);
        *to = t->add ? *to + total : total;
    }
}

static void NAME(dot_one)(const tile *t) {
    NAME(dot)(t, 1);
}

static void NAME(dot_many)(const tile *t) {
    NAME(dot)(t, DOT_ROWS);
}

FOR_EACH_TILE(DEFINE_TILE)

static const tile_set NAME(tiles) = {{FOR_EACH_TILE(LIST_TILE)}, {NAME(dot_one), NAME(dot_many)}};

#undef T
#undef NAME
