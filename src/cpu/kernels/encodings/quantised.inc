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
 * A step of weights is unpacked into registers once, and all the rows of activations pass over it. Its
 * integer sums are exact, so every variant gives the same bits for a row, alone or among others.
 */
enum {
    FILE_BLOCK_BYTES = JOIN(BYTES_IN_, ENCODING),
    BLOCK_BYTES = FILE_BLOCK_BYTES * PANEL,
    STEPS = JOIN(ELEMENTS_IN_, ENCODING) / STEP,
    GROUP_QUADS = QUADS / GROUPS,
    HELD = VECTOR_REGISTERS / 16, /* the vectors of rows whose steps fit in the registers at once */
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

/* The sum of (level - ZERO) * activation over a group, by the processor's dot product. */
static ALWAYS_INLINE i32_vector group_by_dots(const weight_step *w, const int8_step *x, int group) {
    const bool centred = DOT_QUADS_IS_SIGNED && BITS == 8;
    i32_vector sums = i32_splat(ZERO && !centred ? x->starts[group] : 0);
    UNROLL for (int quad = group * GROUP_QUADS; quad < (group + 1) * GROUP_QUADS; quad++) {
        sums = dot_quads(sums, w->levels[quad] ^ (centred ? 0x80808080 : 0), quad_of(x, quad));
    }
    return sums;
}

/* The same in 16 bits, widened as seldom as the levels' size allows. */
static ALWAYS_INLINE i32_vector group_by_pairs(const weight_step *w, const int8_step *x, int group) {
    enum { FITTING = INT16_MAX / (2 * INT8_MAX * ((1 << BITS) - 1)), RUN = FITTING ? FITTING : 1 };
    i32_vector sums = i32_splat(ZERO ? x->starts[group] : 0);
    UNROLL for (int first = group * GROUP_QUADS; first < (group + 1) * GROUP_QUADS; first += RUN) {
        i16_vector pairs = {0};
        UNROLL for (int quad = first; quad < first + RUN; quad++) {
            pairs += dot_byte_pairs(w->levels[quad], quad_of(x, quad));
        }
        sums += add_pairs(pairs);
    }
    return sums;
}

/* Levels of 8 bits would overflow a pair, so their magnitudes multiply activations that take their signs. */
static ALWAYS_INLINE i32_vector step_by_magnitudes(const weight_step *w, const int8_step *x) {
    i32_vector sums = {0};
    UNROLL for (int quad = 0; quad < QUADS; quad++) {
        u32_vector centred = w->levels[quad] ^ 0x80808080;
        sums += add_pairs(dot_byte_pairs(with_signs_of(centred, centred), with_signs_of(quad_of(x, quad), centred)));
    }
    return sums;
}

static ALWAYS_INLINE f32_vector add_step(f32_vector sum, const weight_step *w, const int8_step *x, bool dots) {
    UNROLL for (int group = 0; group < GROUPS; group++) {
        i32_vector exact = dots        ? group_by_dots(w, x, group)
                           : BITS == 8 ? step_by_magnitudes(w, x)
                                       : group_by_pairs(w, x, group);
        sum = f32_muladd(as_floats((u32_vector)exact), w->scales[group] * x->scale, sum);
    }
    return HAS_MINIMUM ? f32_muladd(w->minimum, f32_splat(x->sum), sum) : sum;
}

static ALWAYS_INLINE void add_panel(f32_vector sums[][TILE_VECTORS], const char *panel, int64_t row_blocks,
                                    const int8_step *x, int64_t rows, bool dots) {
    for (const char *start = panel; start < panel + row_blocks * BLOCK_BYTES; start += BLOCK_BYTES)
        for (int step = 0; step < STEPS; step++, x += rows) {
            fetch_lines(start, PANEL_AHEAD_BYTES + (int64_t)step * BLOCK_BYTES / STEPS, BLOCK_BYTES / STEPS);
            UNROLL for (int first = 0; first < TILE_VECTORS; first += HELD) {
                weight_step w[HELD];
                UNROLL for (int v = 0; v < HELD; v++) unpack(&w[v], blocks_at(start, HALVES, first + v), step);
                for (int64_t row = 0; row < rows; row++) {
                    f32_vector *sum = &sums[row][first];
                    UNROLL for (int v = 0; v < HELD; v++) sum[v] = add_step(sum[v], &w[v], &x[row], dots);
                }
            }
        }
}

static ALWAYS_INLINE void multiply(const panel_product *p, bool dots) {
    const char *panel = p->panels;
    for (int64_t column = 0; column < p->columns; column += PANEL, panel += p->blocks * BLOCK_BYTES) {
        if (p->rows == 1) {
            f32_vector sums[1][TILE_VECTORS] = {{{0}}};
            add_panel(sums, panel, p->blocks, p->activations, 1, dots);
            store_results(block_at(p->out, 0, column), sums[0], p->columns - column);
            continue;
        }
        f32_vector sums[QUANTISED_ROWS][TILE_VECTORS];
        memset(sums, 0, (size_t)p->rows * sizeof *sums);
        add_panel(sums, panel, p->blocks, p->activations, p->rows, dots);
        for (int64_t row = 0; row < p->rows; row++)
            store_results(block_at(p->out, row, column), sums[row], p->columns - column);
    }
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
