/*
 * The sparse kernels for elements of type T, whose vectors are called NAME and whose long sums are carried in
 * TOTAL. Included by sparse.c.
 */
#define OWN(suffix) JOIN(NAME, _##suffix)
#define VECTOR OWN(vector)
#define IS_FLOAT ((T)0.5 != 0)
#define IS_LONG(terms) (IS_FLOAT && (terms) > SHORT_SUM) /* a sum of integers is exact at any length */

/* The first `count` elements, which may be none or more than a vector. A whole vector is read. */
static ALWAYS_INLINE VECTOR OWN(load_masked)(const T *from, int64_t count) {
    return (VECTOR)((word_vector)OWN(load)(from) &
                    (lane_numbers() < (int32_t)count * (int32_t)(sizeof(T) / 4)));
}

/* Most rows are short enough to need no loop, whose end would be mispredicted. */
static ALWAYS_INLINE T OWN(add_run)(const T *run, int64_t count) {
    int64_t whole = count > 2L * LANES(T) ? (count - 1) & -2L * LANES(T) : 0;
    VECTOR sums = OWN(load_masked)(run + whole, count - whole) +
                  OWN(load_masked)(run + whole + LANES(T), count - whole - LANES(T));
    for (int64_t at = 0; at < whole; at += 2L * LANES(T))
        sums += OWN(load)(run + at) + OWN(load)(run + at + LANES(T));
    return OWN(total)(sums);
}

/* The same where most rows have at most FEW_TERMS, for which a wide vector's lanes take too long to add up.
 */
static ALWAYS_INLINE T OWN(add_few)(const T *run, int64_t count) {
    typedef T quad __attribute__((vector_size(4 * sizeof(T))));
    typedef int32_t quad_mask __attribute__((vector_size(sizeof(quad))));
    if (__builtin_expect(count > FEW_TERMS, false)) return OWN(add_run)(run, count);
    quad_mask terms[2], kept[2];
    UNROLL for (int64_t i = 0; i < 2; i++) {
        memcpy(&terms[i], run + 4 * i, sizeof *terms);
        memcpy(&kept[i], fading_masks + 2L * FEW_TERMS + (4 * i - count) * (int64_t)(sizeof(T) / 4),
               sizeof *kept);
    }
    quad sums = (quad)(terms[0] & kept[0]) + (quad)(terms[1] & kept[1]);
    sums += (quad){sums[2], sums[3], sums[2], sums[3]};
    return sums[0] + sums[1];
}

static ALWAYS_INLINE void OWN(multiply_entries)(T *restrict products, const spmm_job *job, const csr_view *a,
                                                int64_t first, int64_t count) {
    const T *values = job->values, *x = job->x;
    int64_t later = first + 2L * BLOCK_ENTRIES;
    __builtin_prefetch((const char *)a->columns + later * (a->wide ? 8 : 4));
    __builtin_prefetch(values + later);
    for (int64_t k = first + AHEAD; a->order && k < smaller(first + AHEAD + count, a->count); k++)
        __builtin_prefetch(values + csr_entry(a, k), 0, 2);
    for (int64_t i = 0; i < count; i++)
        products[i] = values[csr_entry(a, first + i)] * x[index_get(a->columns, first + i, a->wide)];
}

/* With short rows, the pointers, the result and, in a banded matrix, `x` are much of what is read. */
static ALWAYS_INLINE void OWN(fetch_for_few)(const spmm_job *job, const csr_view *a, int64_t row, int64_t k) {
    int64_t column = index_get(a->columns, k, a->wide), size = sizeof(T);
    prefetch_lines(a->pointers, row * (a->wide ? 8 : 4) + FETCH_AHEAD_BYTES, 1);
    prefetch_lines(job->out, row * size + FETCH_AHEAD_BYTES, 1);
    prefetch_lines(job->x, column * size + FETCH_AHEAD_BYTES, 1);
}

/* One column. A block's products are made with no thought of rows, so that nothing holds up their loads. */
static ALWAYS_INLINE void OWN(spmv_as)(const spmm_job *job, csr_view a, int64_t begin, int64_t end,
                                       bool few) {
    T *out = job->out, products[BLOCK_ENTRIES + 2 * LANES(T) + FEW_TERMS] = {0};
    TOTAL carried = 0; /* the row's sum over earlier blocks */
    int64_t k = index_get(a.pointers, begin, a.wide), last = index_get(a.pointers, end, a.wide);
    for (int64_t row = begin, done = 0; row < end;) {
        int64_t first_row = row, first = k, count = smaller(last - first, BLOCK_ENTRIES);
        int64_t whole = count & -LINE_ENTRIES;
        for (int64_t i = 0; i < whole; i += LINE_ENTRIES) {
            if (few) OWN(fetch_for_few)(job, &a, row + i / 2, first + i);
            OWN(multiply_entries)(products + i, job, &a, first + i, LINE_ENTRIES);
        }
        if (whole < count) OWN(multiply_entries)(products + whole, job, &a, first + whole, count - whole);
        for (int64_t stop; row < end && (stop = index_get(a.pointers, row + 1, a.wide)) <= first + count;
             k = stop)
            out[row++] = few ? OWN(add_few)(products + k - first, stop - k)
                             : OWN(add_run)(products + k - first, stop - k);
        if (row > first_row) {
            out[first_row] = (T)(carried + out[first_row]);
            carried = 0;
        } else if (!goes_on(job->s, done += BLOCK_ENTRIES)) {
            return;
        }
        carried += OWN(add_run)(products + k - first, first + count - k);
        k = first + count;
    }
}

static NEVER_INLINE void OWN(spmv_usual)(const spmm_job *job, int64_t begin, int64_t end) {
    csr_view a = as_usual(&job->a);
    if (IS_FLOAT && index_get(a.pointers, end, false) - index_get(a.pointers, begin, false) <=
                        (end - begin) * FEW_TERMS * 2 / 3)
        OWN(spmv_as)(job, a, begin, end, true);
    else
        OWN(spmv_as)(job, a, begin, end, false);
}

static NEVER_INLINE void OWN(spmv)(const spmm_job *job, int64_t begin, int64_t end) {
    OWN(spmv_as)(job, job->a, begin, end, false);
}

/* Some columns of `x` and of the result, which fill a few registers, the last perhaps in part. */
typedef struct {
    const T *values, *x;
    T *out;
    int64_t width, columns;
} OWN(panel);

/* Sets `sums` from places [k, stop). */
static ALWAYS_INLINE void OWN(sum_entries)(VECTOR *sums, int vectors, OWN(panel) p, csr_view a, int64_t k,
                                           int64_t stop) {
    int last = vectors - 1, last_lanes = (int)p.columns - last * LANES(T);
    int64_t ahead = stop + AHEAD <= a.count ? AHEAD : 0;
    UNROLL for (int i = 0; i < vectors; i++) sums[i] = (VECTOR){0};
    for (; k < stop; k++) {
        fetch_row(p.x + index_get(a.columns, k + ahead, a.wide) * p.width, (int64_t)last * VECTOR_BYTES + 1,
                  p.columns * (int64_t)sizeof(T));
        if (a.order) __builtin_prefetch(p.values + csr_entry(&a, k + ahead));
        const T *from = p.x + index_get(a.columns, k, a.wide) * p.width;
        VECTOR weight = OWN(splat)(p.values[csr_entry(&a, k)]);
        UNROLL for (int i = 0; i < last; i++, from += LANES(T)) {
            sums[i] = OWN(muladd)(weight, OWN(load)(from), sums[i]);
        }
        sums[last] = OWN(muladd)(weight, OWN(load_first)(from, last_lanes), sums[last]);
    }
}

/* Stops at the first long row, and returns it. */
static ALWAYS_INLINE int64_t OWN(short_rows)(int vectors, OWN(panel) p, csr_view a, int64_t row,
                                             int64_t end) {
    int last = vectors - 1;
    for (int64_t k = index_get(a.pointers, row, a.wide), stop; row < end; row++, k = stop) {
        stop = index_get(a.pointers, row + 1, a.wide);
        if (IS_LONG(stop - k)) break;
        VECTOR sums[8];
        OWN(sum_entries)(sums, vectors, p, a, k, stop);
        T *to = p.out + row * p.width;
        UNROLL for (int i = 0; i < last; i++, to += LANES(T)) OWN(store)(to, sums[i]);
        OWN(store_first)(to, sums[last], (int)p.columns - last * LANES(T));
    }
    return row;
}

static ALWAYS_INLINE void OWN(long_row)(const tn_scope *s, int vectors, OWN(panel) p, csr_view a,
                                        int64_t row) {
    int64_t start = index_get(a.pointers, row, a.wide), stop = index_get(a.pointers, row + 1, a.wide);
    T run[8 * LANES(T)];
    TOTAL totals[8 * LANES(T)];
    memset(totals, 0, (size_t)vectors * LANES(T) * sizeof *totals);
    for (int64_t k = start; k < stop && goes_on(s, k - start); k += RUN_TERMS) {
        VECTOR sums[8];
        OWN(sum_entries)(sums, vectors, p, a, k, smaller(k + RUN_TERMS, stop));
        UNROLL for (int i = 0; i < vectors; i++) OWN(store)(run + (int64_t)i * LANES(T), sums[i]);
        VECTORISE for (int i = 0; i < vectors * LANES(T); i++) totals[i] += run[i];
    }
    VECTORISE for (int i = 0; i < vectors * LANES(T); i++) run[i] = (T)totals[i];
    memcpy(p.out + row * p.width, run, (size_t)p.columns * sizeof *run);
}

/* Rows [row, end) of a panel of that many vectors. */
#define PANEL(vectors)                                                                                    \
    static NEVER_INLINE int64_t OWN(short_rows_##vectors)(const csr_view *a, const OWN(panel) * p,        \
                                                          int64_t row, int64_t end) {                     \
        return is_usual(a) ? OWN(short_rows)(vectors, *p, as_usual(a), row, end)                          \
                           : OWN(short_rows)(vectors, *p, *a, row, end);                                  \
    }                                                                                                     \
    static NEVER_INLINE void OWN(panel_##vectors)(const spmm_job *job, const OWN(panel) * p, int64_t row, \
                                                  int64_t end) {                                          \
        while ((row = OWN(short_rows_##vectors)(&job->a, p, row, end)) < end && IS_FLOAT) {               \
            if (is_usual(&job->a))                                                                        \
                OWN(long_row)(job->s, vectors, *p, as_usual(&job->a), row++);                             \
            else                                                                                          \
                OWN(long_row)(job->s, vectors, *p, job->a, row++);                                        \
        }                                                                                                 \
    }

PANEL(1)
PANEL(2)
PANEL(3)
PANEL(4)
PANEL(7)
PANEL(8)
#undef PANEL

/* sums[l] += a[l] * b[l]. Channels are few, so the steps are short. */
static ALWAYS_INLINE void OWN(add_products)(T *sums, const T *a, const T *b, int64_t channels) {
    int64_t l = 0;
    for (; l + 4 <= channels; l += 4) {
        VECTORISE for (int i = 0; i < 4; i++) sums[l + i] += a[l + i] * b[l + i];
    }
    UNROLL for (int i = 0; i < 3; i++) {
        if (l + i < channels) sums[l + i] += a[l + i] * b[l + i];
    }
}

/* Adds a run's sums to their totals, and clears them. */
static void OWN(carry)(TOTAL *totals, T *sums, int64_t count) {
    VECTORISE for (int64_t i = 0; i < count; i++) totals[i] += sums[i];
    memset(sums, 0, (size_t)count * sizeof *sums);
}

/* Elements [first, first + count) of a long row, which are of one column or else of whole ones. */
static void OWN(spmm_strip)(const spmm_job *job, int64_t row, int64_t first, int64_t count) {
    const csr_view a = job->a;
    int64_t channels = job->channels, length = job->width * channels, step = smaller(channels, count);
    const T *values = (const T *)job->values + first % channels, *x = (const T *)job->x + first;
    int64_t start = index_get(a.pointers, row, a.wide), stop = index_get(a.pointers, row + 1, a.wide);
    T *sums = (T *)job->out + row * length + first;
    TOTAL totals[STRIP] = {0};
    for (int64_t k = start; k < stop && goes_on(job->s, k - start); OWN(carry)(totals, sums, count)) {
        for (int64_t run_end = smaller(k + RUN_TERMS, stop); k < run_end; k++) {
            int64_t later = smaller(k + AHEAD, a.count - 1), bytes = count * (int64_t)sizeof(T);
            fetch_row(x + index_get(a.columns, later, a.wide) * length, bytes, bytes);
            const T *from = x + index_get(a.columns, k, a.wide) * length;
            for (int64_t at = 0; at < count; at += step)
                OWN(add_products)(sums + at, values + csr_entry(&a, k) * channels, from + at, step);
        }
    }
    for (int64_t i = 0; i < count; i++)
        sums[i] = (T)totals[i];
}

static void OWN(spmm_channels)(const spmm_job *job, int64_t begin, int64_t end) {
    const csr_view a = job->a;
    const T *values = job->values, *x = job->x;
    int64_t channels = job->channels, length = job->width * channels, bytes = length * (int64_t)sizeof(T);
    for (int64_t row = begin, k = index_get(a.pointers, begin, a.wide); row < end; row++) {
        T *sums = memset((T *)job->out + row * length, 0, (size_t)bytes);
        int64_t stop = index_get(a.pointers, row + 1, a.wide);
        if (IS_LONG(stop - k)) {
            for (int64_t first = 0, count; first < length; first += count) {
                count = channels > STRIP ? smaller(channels - first % channels, STRIP)
                                      : smaller(length - first, STRIP / channels * channels);
                OWN(spmm_strip)(job, row, first, count);
            }
            k = stop;
        }
        for (; k < stop; k++) {
            int64_t later = smaller(k + AHEAD, a.count - 1);
            fetch_row(x + index_get(a.columns, later, a.wide) * length, bytes, bytes);
            const T *weights = values + csr_entry(&a, k) * channels;
            const T *from = x + index_get(a.columns, k, a.wide) * length;
            for (int64_t at = 0; at < length; at += channels)
                OWN(add_products)(sums + at, weights, from + at, channels);
        }
    }
}

static void OWN(spmm_by_panels)(const spmm_job *job, int64_t begin, int64_t end) {
    OWN(panel) p = {.values = job->values, .width = job->width};
    for (int64_t first = 0; first < p.width; first += p.columns) {
        int64_t left = divide_up(p.width - first, LANES(T)), vectors = smaller(left, left >= 7 ? 8 : 4);
        p.x = (const T *)job->x + first;
        p.out = (T *)job->out + first;
        p.columns = smaller(p.width - first, vectors * LANES(T));
        switch (vectors) {
        case 1: OWN(panel_1)(job, &p, begin, end); break;
        case 2: OWN(panel_2)(job, &p, begin, end); break;
        case 3: OWN(panel_3)(job, &p, begin, end); break;
        case 4: OWN(panel_4)(job, &p, begin, end); break;
        case 7: OWN(panel_7)(job, &p, begin, end); break;
        default: OWN(panel_8)(job, &p, begin, end); break;
        }
    }
}

static void OWN(spmm)(const spmm_job *job, int64_t begin, int64_t end) {
    if (job->channels > 1)
        OWN(spmm_channels)(job, begin, end);
    else if (job->width > 1)
        OWN(spmm_by_panels)(job, begin, end);
    else
        (is_usual(&job->a) ? OWN(spmv_usual) : OWN(spmv))(job, begin, end);
}

/* Over `vectors` registers' worth, of which the last has `last_lanes` elements. */
static ALWAYS_INLINE T OWN(dot)(const T *a, const T *b, int64_t vectors, int last_lanes) {
    VECTOR even = {0}, odd = {0};
    for (; vectors > 2; vectors -= 2, a += 2L * LANES(T), b += 2L * LANES(T)) {
        even = OWN(muladd)(OWN(load)(a), OWN(load)(b), even);
        odd = OWN(muladd)(OWN(load)(a + LANES(T)), OWN(load)(b + LANES(T)), odd);
    }
    if (vectors == 2) even = OWN(muladd)(OWN(load)(a), OWN(load)(b), even);
    int64_t at = (vectors - 1) * LANES(T);
    return OWN(total)(
        even + OWN(muladd)(OWN(load_first)(a + at, last_lanes), OWN(load_first)(b + at, last_lanes), odd));
}

static T OWN(long_dot)(const tn_scope *s, const T *a, const T *b, int64_t length) {
    enum { RUN = RUN_TERMS * LANES(T) };
    TOTAL total = 0;
    for (int64_t at = 0; at < length && goes_on(s, at + RUN); at += RUN) {
        int64_t count = smaller(length - at, RUN), vectors = divide_up(count, LANES(T));
        total += OWN(dot)(a + at, b + at, vectors, (int)(count - (vectors - 1) * LANES(T)));
    }
    return (T)total;
}

/* One for each channel, into `sums`, which are zeros. */
static void OWN(long_dots)(const sddmm_job *job, T *sums, const T *a, const T *b) {
    for (int64_t channels = job->channels, first = 0, count; first < channels; first += count) {
        count = smaller(channels - first, STRIP);
        TOTAL totals[STRIP];
        memset(totals, 0, (size_t)count * sizeof *totals);
        for (int64_t w = 0; w < job->width && goes_on(job->s, w); OWN(carry)(totals, sums + first, count))
            for (int64_t run_end = smaller(w + RUN_TERMS, job->width); w < run_end; w++)
                OWN(add_products)(sums + first, a + w * channels + first, b + w * channels + first, count);
        for (int64_t i = 0; i < count; i++)
            sums[first + i] = (T)totals[i];
    }
}

/* For rows of that many vectors, or with 0 for several channels. Each lane of a vector is a sum by itself. */
static ALWAYS_INLINE void OWN(sample)(const sddmm_job *job, int64_t begin, int64_t end, int64_t vectors,
                                      bool wide) {
    const coo_view a = job->a;
    const T *left = job->left, *right = job->right;
    T *out = job->out;
    int64_t channels = job->channels, length = job->width * channels, bytes = length * (int64_t)sizeof(T);
    int64_t certain = vectors ? (vectors - 1) * VECTOR_BYTES + 1 : bytes;
    int64_t ahead = smaller(a.count - end, AHEAD);
    bool is_long = vectors ? IS_LONG(length) && vectors > 2L * RUN_TERMS : IS_LONG(job->width);
    for (int64_t k = begin; k < end; k++) {
        int64_t row = index_get(a.rows, k, wide), later = k + ahead;
        int64_t later_row = index_get(a.rows, later, wide);
        if ((uint64_t)(later_row - row) > AHEAD) fetch_row(left + later_row * length, certain, bytes);
        fetch_row(right + index_get(a.columns, later, wide) * length, certain, bytes);
        const T *x = left + row * length, *y = right + index_get(a.columns, k, wide) * length;
        if (vectors)
            out[k] = is_long ? OWN(long_dot)(job->s, x, y, length)
                             : OWN(dot)(x, y, vectors, (int)(length - (vectors - 1) * LANES(T)));
        else if (is_long)
            OWN(long_dots)(job, out + k * channels, x, y);
        else
            for (int64_t at = 0; at < length; at += channels)
                OWN(add_products)(out + k * channels, x + at, y + at, channels);
    }
}

#define SAMPLE(vectors)                                                                                \
    static NEVER_INLINE void OWN(sample_##vectors)(const sddmm_job *job, int64_t begin, int64_t end) { \
        OWN(sample)(job, begin, end, vectors, false);                                                  \
    }

SAMPLE(1)
SAMPLE(2)
SAMPLE(4)
SAMPLE(8)
#undef SAMPLE

static void OWN(sddmm)(const sddmm_job *job, int64_t begin, int64_t end) {
    int64_t vectors = job->channels > 1 ? 0 : divide_up(job->width, LANES(T));
    if (vectors == 0)
        memset((T *)job->out + begin * job->channels, 0, (size_t)((end - begin) * job->channels) * sizeof(T));
    switch (job->a.wide ? 0 : vectors) {
    case 1: OWN(sample_1)(job, begin, end); break;
    case 2: OWN(sample_2)(job, begin, end); break;
    case 4: OWN(sample_4)(job, begin, end); break;
    case 8: OWN(sample_8)(job, begin, end); break;
    default: OWN(sample)(job, begin, end, vectors, job->a.wide); break;
    }
}

#undef IS_LONG
#undef IS_FLOAT
#undef TOTAL
#undef VECTOR
#undef OWN
#undef T
#undef NAME
