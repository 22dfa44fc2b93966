/* The steps of a quicksort of keys of KEY_BITS bits. */
#define K JOIN(JOIN(int, KEY_BITS), _t)
#define K_MAX JOIN(JOIN(INT, KEY_BITS), _MAX)
#define NAME(word) JOIN(JOIN(i, KEY_BITS), _##word)
#define V NAME(vector)
#define WIDTH (VECTOR_BYTES * 8 / KEY_BITS)

#include "cpu/kernels/quicksort_vector.inc"

/* Orders each vector with the one whose number differs from its own in the bits of `partner`. */
static ALWAYS_INLINE void NAME(order_rows)(V v[], int rows, int partner) {
    UNROLL for (int row = 0; row < rows; row++) {
        if (row < (row ^ partner)) NAME(order)(&v[row], &v[row ^ partner]);
    }
}

/* Sorts each run of `length` down a column, if it is bitonic. */
static ALWAYS_INLINE void NAME(merge_rows)(V v[], int rows, int length) {
    UNROLL for (int step = 3; step >= 0; step--) {
        if (1 << step < length) NAME(order_rows)(v, rows, 1 << step);
    }
}

/* Merges the sorted runs that fill `half` columns each, two by two. */
static ALWAYS_INLINE void NAME(merge_columns)(V v[], int rows, int half) {
    UNROLL for (int row = 0; row < (rows + 1) / 2; row++) {
        V a = v[row], b = v[rows - 1 - row];
        v[row] = NAME(keep)(a, NAME(exchange)(b, 2 * half - 1), half);
        v[rows - 1 - row] = NAME(keep)(b, NAME(exchange)(a, 2 * half - 1), half);
    }
    ACROSS_LANES for (int step = half / 2; step > 0; step /= 2) {
        UNROLL for (int row = 0; row < rows; row++) v[row] =
            NAME(keep)(v[row], NAME(exchange)(v[row], step), step);
    }
    NAME(merge_rows)(v, rows, rows);
}

/*
 * Batcher's bitonic network. It sorts down the columns, so that most steps compare whole vectors and move
 * nothing between lanes, and transposes at the end.
 */
static ALWAYS_INLINE void NAME(network)(V v[], int rows) {
    UNROLL for (int step = 0; step < 4; step++) {
        if (1 << step >= rows) continue;
        NAME(order_rows)(v, rows, (2 << step) - 1);
        NAME(merge_rows)(v, rows, 1 << step);
    }
    ACROSS_LANES for (int half = 1; half < WIDTH; half *= 2) NAME(merge_columns)(v, rows, half);
    KEEP_LOOP for (int done = 1; done < rows; done *= 2) {
        V zipped[MOST_ROWS];
        UNROLL for (int row = 0; row < rows / 2; row++)
            NAME(zip)(&zipped[row + row], v[row], v[row + rows / 2]);
        UNROLL for (int row = 0; row < rows; row++) v[row] = zipped[row];
    }
}

/* The first half of the rows is read whole. */
static ALWAYS_INLINE void NAME(sort_rows)(K *keys, int64_t count, int rows) {
    V v[MOST_ROWS];
    UNROLL for (int64_t row = 0; row < rows; row++) v[row] =
        row < rows / 2 ? NAME(load)(keys + row * WIDTH) : NAME(load_padded)(keys, row * WIDTH, count);
    NAME(network)(v, rows);
    UNROLL for (int64_t row = 0; row < rows; row++) {
        if (row < rows / 2)
            NAME(store)(keys + row * WIDTH, v[row]);
        else
            NAME(store_padded)(keys, row * WIDTH, count, v[row]);
    }
}

static void NAME(sort_few)(void *keys, int64_t count) {
    K padded[MOST_ROWS * WIDTH], *at = keys;
    if (!HAS_MASKS) {
        UNROLL for (int64_t row = 0; row < MOST_ROWS; row++)
            NAME(store)(padded + row * WIDTH, NAME(splat)(K_MAX));
        at = memcpy(padded, keys, (size_t)count * sizeof(K));
    }
    if (count <= WIDTH)
        NAME(sort_rows)(at, count, 1);
    else if (FEWEST_ROWS <= 2 && count <= 2L * WIDTH)
        NAME(sort_rows)(at, count, 2);
    else if (FEWEST_ROWS <= 4 && count <= 4L * WIDTH)
        NAME(sort_rows)(at, count, 4);
    else if (count <= 8L * WIDTH || MOST_ROWS == 8)
        NAME(sort_rows)(at, count, 8);
    else
        NAME(sort_rows)(at, count, MOST_ROWS);
    if (!HAS_MASKS) memcpy(keys, padded, (size_t)count * sizeof(K));
}

static ALWAYS_INLINE V NAME(median)(V a, V b, V c) {
    NAME(order)(&a, &b);
    NAME(order)(&b, &c);
    NAME(order)(&a, &b);
    return b;
}

/* Each lane takes a median of three medians of three. */
static bool NAME(sample)(int64_t *median, const void *keys, int64_t count) {
    int64_t step = (count - WIDTH) / 8;
    V v[3];
    UNROLL for (int i = 0; i < 3; i++) {
        const K *at = (const K *)keys + i * step;
        v[i] = NAME(median)(NAME(load)(at), NAME(load)(at + 3 * step), NAME(load)(at + 6 * step));
    }
    v[0] = NAME(median)(v[0], v[1], v[2]);
    NAME(network)(v, 1);
    *median = v[0][WIDTH / 2];
    return v[0][0] == v[0][WIDTH - 1];
}

/*
 * A block from each end is set aside, which leaves room to write. Reading from the end that has less room
 * keeps a block's worth at both.
 */
static int64_t NAME(partition)(const tn_scope *s, void *keys, int64_t count, int64_t pivot) {
    enum { BLOCK = BLOCK_ROWS * WIDTH };
    K *left = keys, *right = left + count, aside[3 * BLOCK];
    const K *unread = left + BLOCK, *unread_end = right - BLOCK;
    UNROLL for (int at = 0; at < BLOCK; at += WIDTH) {
        NAME(store)(aside + at, NAME(load)(left + at));
        NAME(store)(aside + BLOCK + at, NAME(load)(unread_end + at));
    }
    for (int64_t blocks = count / BLOCK - 2; blocks > 0; blocks--) {
        if (blocks % (POLL_KEYS / BLOCK) == 0 && scope_should_stop(s)) return 0;
        bool from_left = unread - left <= BLOCK;
        const K *from = from_left ? unread : unread_end - BLOCK;
        unread += from_left ? BLOCK : 0;
        unread_end -= from_left ? 0 : BLOCK;
        V v[BLOCK_ROWS];
        UNROLL for (int64_t row = 0; row < BLOCK_ROWS; row++) v[row] = NAME(load)(from + row * WIDTH);
        UNROLL for (int row = 0; row < BLOCK_ROWS; row++) NAME(part)(&left, &right, v[row], WIDTH, (K)pivot);
    }
    UNROLL for (int at = 0; at < BLOCK; at += WIDTH)
        NAME(store)(aside + 2L * BLOCK + at, NAME(load)(unread + at));
    /* The odd keys go first, so that the last vector fills the last gap exactly. */
    int64_t odd = count % WIDTH, whole = right - left - odd;
    NAME(part)(&left, &right, NAME(load)(aside + whole), (int)odd, (K)pivot);
    KEEP_LOOP for (int64_t at = 0; at < whole; at += WIDTH)
        NAME(part)(&left, &right, NAME(load)(aside + at), WIDTH, (K)pivot);
    return left - (K *)keys;
}

static key_bounds NAME(bounds)(const tn_scope *s, const void *from, int64_t count) {
    const K *keys = from;
    V low = NAME(splat)(keys[0]), high = low;
    /* The last vector overlaps the one before. Keys too few for a vector are taken one by one. */
    for (int64_t at = 0; at < count; at += count < WIDTH ? 1 : WIDTH) {
        if ((at + WIDTH) % POLL_KEYS == 0 && scope_should_stop(s)) return (key_bounds){0, 0};
        V v = count < WIDTH ? NAME(splat)(keys[at]) : NAME(load)(keys + smaller(at, count - WIDTH)), copy = v;
        NAME(order)(&low, &v);
        NAME(order)(&copy, &high);
    }
    ACROSS_LANES for (int step = 1; step < WIDTH; step *= 2) {
        V lower = NAME(exchange)(low, step), higher = NAME(exchange)(high, step);
        NAME(order)(&low, &lower);
        NAME(order)(&higher, &high);
    }
    return (key_bounds){low[0], high[0]};
}

/* A run may spill over, where the next ones will be written. */
static void NAME(repeat)(void *keys, int64_t count, int64_t low, const uint32_t *counts) {
    for (int64_t i = 0, start = 0; start < count; start += counts[i++]) {
        V v = NAME(splat)((K)(low + i));
        for (int64_t at = start; at < start + counts[i]; at += WIDTH)
            NAME(store_some)((K *)keys + at, v, count - at);
    }
}

static unsigned NAME(encode)(void *keys, const void *x, int64_t count, const key_coding *c) {
    const K flip = (K)c->flip, magnitude = (K)c->magnitude, infinity = (K)c->infinity;
    V nans = {0}, negative_zeros = {0};
    for (int64_t at = 0; at < count; at += WIDTH) {
        V v = NAME(load_some)((const K *)x + at, count - at), key = v ^ flip;
        if (magnitude) {
            V size = v & magnitude, sign = v >> (KEY_BITS - 1), nan = (infinity - size) >> (KEY_BITS - 1);
            key = (((size ^ sign) - sign) ^ flip) & ~nan;
            key |= nan & (K_MAX - 1); /* whose complement can be negated */
            nans |= nan;
            negative_zeros |= sign & (size - 1);
        }
        NAME(store_some)((K *)keys + at, key, count - at);
    }
    return (vector_has_bits((u64_vector)(negative_zeros >> (KEY_BITS - 1))) ? LOST_ZERO : 0) |
           (vector_has_bits((u64_vector)nans) ? LOST_NAN : 0);
}

static void NAME(decode)(void *x, const void *keys, int64_t count, const key_coding *c) {
    const K flip = (K)c->flip, magnitude = (K)c->magnitude;
    for (int64_t at = 0; at < count; at += WIDTH) {
        V v = NAME(load_some)((const K *)keys + at, count - at) ^ flip;
        if (magnitude) {
            V sign = v >> (KEY_BITS - 1);
            v = ((v ^ sign) - sign) | (sign & ~magnitude);
        }
        NAME(store_some)((K *)x + at, v, count - at);
    }
}

#undef K
#undef K_MAX
#undef NAME
#undef V
#undef WIDTH
