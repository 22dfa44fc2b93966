/*
 * The kernels of a quantised encoding. Its file defines:
 *
 *     ENCODING              its name in the table of encodings
 *     HALVES, HALVES_LAST   as in struct encoding_kernels, and so REORDER if it needs one
 *     BITS, ZERO            of a level, and the level that stands for zero
 *     GROUPS, HAS_MINIMUM   as in weight_step
 *     unpack                which gives a step of a block
 *     ENCODE_BLOCK          if it can be quantised to
 *
 * A step of weights is unpacked once, and strips of activations pass over it. Its
 * integer sums are exact, so every variant gives the same bits for a row, alone or among others.
 */
enum {
    FILE_BLOCK_BYTES = JOIN(BYTES_IN_, ENCODING),
    BLOCK_BYTES = FILE_BLOCK_BYTES * PANEL,
    STEPS = JOIN(ELEMENTS_IN_, ENCODING) / STEP,
    /* The first step of a block may read from its end. */
    AHEAD_BYTES = BLOCK_BYTES > (int)PANEL_AHEAD_BYTES ? BLOCK_BYTES : PANEL_AHEAD_BYTES,
    GROUP_QUADS = QUADS / GROUPS,
};

static void decode(float *to, const char *panel, int64_t first, int64_t count) {
    for (int64_t step = first / STEP; step * STEP < first + count; step++, to += (int64_t)STEP * PANEL)
        for (int64_t v = 0; v < TILE_VECTORS; v++) {
            weight_step w;
            unpack(&w, blocks_at(panel + step / STEPS * BLOCK_BYTES, HALVES, v), (int)(step % STEPS));
            for (int64_t quad = 0; quad < QUADS; quad++) {
                UNROLL for (int64_t i = 0; i < 4; i++) {
                    u32_vector level = (w.levels[quad] >> 8 * i & 0xff) - ZERO;
                    f32_vector value = w.scales[quad / GROUP_QUADS] * as_floats(level);
                    f32_store(to + (4 * quad + i) * PANEL + v * WIDTH, HAS_MINIMUM ? value + w.minimum : value);
                }
            }
        }
}

static ALWAYS_INLINE u32_vector quad_of(const int8_step *x, int64_t quad) {
    uint32_t bytes;
    memcpy(&bytes, x->values + 4 * quad, sizeof bytes);
    return u32_splat(bytes);
}

enum { STRIP_ROWS = 4 }; /* of activations, whose sums are in registers together */

/* Sums of (level - ZERO) * activation, for some rows of activations and each vector of the panel. */
typedef i32_vector exact_sums[STRIP_ROWS][TILE_VECTORS];

/* Over a group, by the processor's dot product. */
static ALWAYS_INLINE void sum_by_dots(exact_sums sums, const weight_step *w, const int8_step *x, int rows, int group) {
    const bool centred = DOT_QUADS_IS_SIGNED && BITS == 8;
    EACH_SUM(rows) sums[row][v] = i32_splat(ZERO != 0 && !centred ? x[row].starts[group] : 0);
    UNROLL for (int quad = group * GROUP_QUADS; quad < (group + 1) * GROUP_QUADS; quad++) {
        EACH_SUM(rows) {
            u32_vector levels = w[v].levels[quad] ^ (centred ? 0x80808080 : 0);
            sums[row][v] = dot_quads(sums[row][v], levels, quad_of(&x[row], quad));
        }
    }
}

/* The same in 16 bits, which are widened as seldom as the levels' size allows. */
static ALWAYS_INLINE void sum_by_pairs(exact_sums sums, const weight_step *w, const int8_step *x, int rows, int group) {
    enum { FITTING = INT16_MAX / (2 * INT8_MAX * ((1 << BITS) - 1)), RUN = FITTING > 0 ? FITTING : 1 };
    UNROLL for (int first = group * GROUP_QUADS; first < (group + 1) * GROUP_QUADS; first += RUN) {
        i16_vector pairs[STRIP_ROWS][TILE_VECTORS];
        UNROLL for (int quad = first; quad < first + RUN; quad++) {
            EACH_SUM(rows) {
                i16_vector products = dot_byte_pairs(w[v].levels[quad], quad_of(&x[row], quad));
                pairs[row][v] = quad == first ? products : pairs[row][v] + products;
                KEEP_IN_ORDER(pairs[row][v]);
            }
        }
        EACH_SUM(rows) {
            i32_vector before = first % GROUP_QUADS ? sums[row][v] : i32_splat(ZERO != 0 ? x[row].starts[group] : 0);
            sums[row][v] = before + add_pairs(pairs[row][v]);
        }
    }
}

/* Levels of 8 bits would overflow a pair, so their magnitudes multiply activations that take their signs. */
static ALWAYS_INLINE void sum_by_magnitudes(exact_sums sums, const weight_step *w, const int8_step *x, int rows) {
    UNROLL for (int quad = 0; quad < QUADS; quad++) {
        EACH_SUM(rows) {
            u32_vector centred = w[v].levels[quad] ^ 0x80808080;
            u32_vector factors = with_signs_of(quad_of(&x[row], quad), centred);
            i32_vector products = add_pairs(dot_byte_pairs(with_signs_of(centred, centred), factors));
            sums[row][v] = quad ? sums[row][v] + products : products;
            KEEP_IN_ORDER(sums[row][v]);
        }
    }
}

static ALWAYS_INLINE void add_strip(f32_vector totals[][TILE_VECTORS], const weight_step *w, const int8_step *x, int rows,
                                   bool dots) {
    UNROLL for (int group = 0; group < GROUPS; group++) {
        exact_sums sums;
        if (dots)
            sum_by_dots(sums, w, x, rows, group);
        else if (BITS == 8)
            sum_by_magnitudes(sums, w, x, rows);
        else
            sum_by_pairs(sums, w, x, rows, group);
        EACH_SUM(rows) {
            f32_vector total = f32_muladd(as_floats((u32_vector)sums[row][v]), w[v].scales[group] * x[row].scale, totals[row][v]);
            totals[row][v] = HAS_MINIMUM ? f32_muladd(w[v].minimum, f32_splat(x[row].sum), total) : total;
        }
    }
}

static ALWAYS_INLINE void add_step(f32_vector totals[][TILE_VECTORS], const char *start, int step, const int8_step *x,
                                   int64_t rows, bool dots) {
    prefetch_lines(start, AHEAD_BYTES + (int64_t)step * BLOCK_BYTES / STEPS, BLOCK_BYTES / STEPS);
    weight_step w[TILE_VECTORS];
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) unpack(&w[v], blocks_at(start, HALVES, v), step);
    int64_t row = 0;
    for (; row + STRIP_ROWS <= rows; row += STRIP_ROWS)
        add_strip(totals + row, w, x + row, STRIP_ROWS, dots);
    for (; row < rows; row++)
        add_strip(totals + row, w, x + row, 1, dots);
}

/* One row has nothing to share the unpacking with, so its steps are unrolled, which makes their shifts constants. */
static ALWAYS_INLINE void multiply_row(const panel_product *p, panel_group g, bool dots) {
    const int64_t panel_bytes = p->blocks * BLOCK_BYTES;
    f32_vector totals[PANEL_STREAMS][TILE_VECTORS] = {{{0}}};
    const int8_step *x = p->activations;
    for (int64_t at = 0; at < panel_bytes; at += BLOCK_BYTES, x += STEPS)
        for (int i = 0; i < g.count; i++) {
            __asm__ volatile("" : "+r"(x)); /* GCC would copy a block's activations to the stack first */
            const char *start = p->panels + (g.first + i * g.gap) * panel_bytes + at;
            UNROLL for (int step = 0; step < STEPS; step++) add_step(&totals[i], start, step, x + step, 1, dots);
        }
    for (int i = 0; i < g.count; i++)
        store_results(p, 0, g.first + i * g.gap, totals[i]);
}

static ALWAYS_INLINE void multiply_rows(const panel_product *p, int64_t panel, bool dots) {
    const int64_t rows = p->rows;
    const char *start = p->panels + panel * p->blocks * BLOCK_BYTES;
    f32_vector totals[PANEL_ROWS][TILE_VECTORS];
    memset(totals, 0, (size_t)rows * sizeof *totals);
    const int8_step *x = p->activations;
    for (int64_t step = 0, steps = p->blocks * STEPS; step < steps; step++, x += rows)
        add_step(totals, start + step / STEPS * BLOCK_BYTES, (int)(step % STEPS), x, rows, dots);
    for (int64_t row = 0; row < rows; row++)
        store_results(p, row, panel, totals[row]);
}

static ALWAYS_INLINE void multiply(const panel_product *p, bool dots) {
    for (int64_t turn = 0; p->rows == 1 && panels_at_turn(p, turn).count; turn++)
        multiply_row(p, panels_at_turn(p, turn), dots);
    for (int64_t panel = 0; p->rows > 1 && panel * PANEL < p->columns; panel++)
        multiply_rows(p, panel, dots);
}

static void multiply_by_pairs(const panel_product *p) {
    multiply(p, false);
}

#if HAS_DOT_QUADS
static void multiply_by_dots(const panel_product *p) {
    multiply(p, true);
}
#endif

#ifdef ENCODE_BLOCK
static void encode(uint8_t *to, const float *values, int64_t count) {
    for (int64_t at = 0; at < count; at += (int64_t)STEPS * STEP, to += FILE_BLOCK_BYTES)
        ENCODE_BLOCK(to, values + at, BITS);
}
#endif

const struct encoding_kernels KERNEL_TABLE(JOIN(ENCODING, _encoding)) = {
    .halves = HALVES,
    .halves_last = HALVES_LAST,
    .decode = decode,
    .zero = ZERO,
    .groups = GROUPS,
    .multiply[false] = multiply_by_pairs,
#if HAS_DOT_QUADS
    .multiply[true] = multiply_by_dots,
#endif
#ifdef REORDER
    .reorder = REORDER,
#endif
#ifdef ENCODE_BLOCK
    .encode = encode,
#endif
};
