/* The sparse kernels for elements of type T, whose vectors are called NAME. Included by sparse.c. */
#define OWN(suffix) JOIN(NAME, _##suffix)
#define VECTOR OWN(vector)

/* The first `count` elements, which may be none or more than a vector. A whole vector is read. */
static ALWAYS_INLINE VECTOR OWN(load_masked)(const T *from, int64_t count) {
    return (VECTOR)((word_vector)OWN(load)(from) &
                    (lane_numbers() < (int32_t)count * (int32_t)(sizeof(T) / 4)));
}

/* Most rows are short enough to need no loop, whose end would be mispredicted. */
static ALWAYS_INLINE VECTOR OWN(add_run)(VECTOR sums, const T *run, int64_t count) {
    for (; count > 2L * LANES(T); count -= 2L * LANES(T), run += 2L * LANES(T))
        sums += OWN(load)(run) + OWN(load)(run + LANES(T));
    return sums + (OWN(load_masked)(run, count) + OWN(load_masked)(run + LANES(T), count - LANES(T)));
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

/* One column. A block's products are made with no thought of rows, so that nothing holds up their loads. */
static ALWAYS_INLINE void OWN(spmv)(const spmm_job *job, csr_view a, int64_t begin, int64_t end) {
    T *out = job->out, products[BLOCK_ENTRIES + 2 * LANES(T)] = {0};
    VECTOR sums = {0};
    int64_t k = index_get(a.pointers, begin, a.wide), last = index_get(a.pointers, end, a.wide);
    for (int64_t row = begin; row < end;) {
        int64_t first = k, count = smaller(last - first, BLOCK_ENTRIES);
        int64_t i = 0;
        for (; i + LINE_ENTRIES <= count; i += LINE_ENTRIES)
            OWN(multiply_entries)(products + i, job, &a, first + i, LINE_ENTRIES);
        OWN(multiply_entries)(products + i, job, &a, first + i, count - i);
        for (int64_t stop; row < end && (stop = index_get(a.pointers, row + 1, a.wide)) <= first + count;
             k = stop) {
            out[row++] = OWN(total)(OWN(add_run)(sums, products + k - first, stop - k));
            sums = (VECTOR){0};
        }
        sums = OWN(add_run)(sums, products + k - first, first + count - k);
        k = first + count;
    }
}

/* As many columns from `first` as fit `vectors` registers, the last perhaps in part. Returns how many. */
static ALWAYS_INLINE int64_t OWN(panel)(const spmm_job *job, csr_view a, int64_t begin, int64_t end,
                                        int64_t first, int vectors) {
    const T *values = job->values, *x = (const T *)job->x + first;
    int64_t width = job->width, columns = smaller(width - first, (int64_t)vectors * LANES(T));
    int last = vectors - 1, last_lanes = (int)columns - last * LANES(T);
    for (int64_t row = begin, k = index_get(a.pointers, begin, a.wide); row < end; row++) {
        VECTOR sums[8];
        UNROLL for (int i = 0; i < vectors; i++) sums[i] = (VECTOR){0};
        for (int64_t stop = index_get(a.pointers, row + 1, a.wide); k < stop; k++) {
            int64_t later = smaller(k + AHEAD, a.count - 1);
            fetch_row(x + index_get(a.columns, later, a.wide) * width, (int64_t)last * VECTOR_BYTES + 1,
                      columns * (int64_t)sizeof(T));
            if (a.order) __builtin_prefetch(values + csr_entry(&a, later));
            const T *from = x + index_get(a.columns, k, a.wide) * width;
            VECTOR weight = OWN(splat)(values[csr_entry(&a, k)]);
            UNROLL for (int i = 0; i < last; i++, from += LANES(T)) {
                sums[i] = OWN(muladd)(weight, OWN(load)(from), sums[i]);
            }
            sums[last] = OWN(muladd)(weight, OWN(load_first)(from, last_lanes), sums[last]);
        }
        T *to = (T *)job->out + row * width + first;
        UNROLL for (int i = 0; i < last; i++, to += LANES(T)) OWN(store)(to, sums[i]);
        OWN(store_first)(to, sums[last], last_lanes);
    }
    return columns;
}

/* sums[l] += a[l] * b[l]. Lanes are few, so the steps are short. */
static ALWAYS_INLINE void OWN(add_products)(T *sums, const T *a, const T *b, int64_t lanes) {
    int64_t l = 0;
    for (; l + 4 <= lanes; l += 4) {
        VECTORISE for (int i = 0; i < 4; i++) sums[l + i] += a[l + i] * b[l + i];
    }
    UNROLL for (int i = 0; i < 3; i++) {
        if (l + i < lanes) sums[l + i] += a[l + i] * b[l + i];
    }
}

static void OWN(spmm_lanes)(const spmm_job *job, int64_t begin, int64_t end) {
    const csr_view a = job->a;
    const T *values = job->values, *x = job->x;
    int64_t lanes = job->lanes, length = job->width * lanes, bytes = length * (int64_t)sizeof(T);
    for (int64_t row = begin, k = index_get(a.pointers, begin, a.wide); row < end; row++) {
        T *sums = memset((T *)job->out + row * length, 0, (size_t)bytes);
        for (int64_t stop = index_get(a.pointers, row + 1, a.wide); k < stop; k++) {
            int64_t later = smaller(k + AHEAD, a.count - 1);
            fetch_row(x + index_get(a.columns, later, a.wide) * length, bytes, bytes);
            const T *weights = values + csr_entry(&a, k) * lanes;
            const T *from = x + index_get(a.columns, k, a.wide) * length;
            for (int64_t at = 0; at < length; at += lanes)
                OWN(add_products)(sums + at, weights, from + at, lanes);
        }
    }
}

static ALWAYS_INLINE void OWN(spmm_one_lane)(const spmm_job *job, csr_view a, int64_t begin, int64_t end) {
    if (job->width == 1) {
        OWN(spmv)(job, a, begin, end);
        return;
    }
    for (int64_t first = 0; first < job->width;) {
        switch (smaller(divide_up(job->width - first, LANES(T)), 8)) {
        case 1: first += OWN(panel)(job, a, begin, end, first, 1); break;
        case 2: first += OWN(panel)(job, a, begin, end, first, 2); break;
        case 3: first += OWN(panel)(job, a, begin, end, first, 3); break;
        case 8: first += OWN(panel)(job, a, begin, end, first, 8); break;
        default: first += OWN(panel)(job, a, begin, end, first, 4); break;
        }
    }
}

/* Compiled apart for the usual matrix, which is sorted and has narrow indices. */
static void OWN(spmm)(const spmm_job *job, int64_t begin, int64_t end) {
    const csr_view *a = &job->a;
    if (job->lanes > 1)
        OWN(spmm_lanes)(job, begin, end);
    else if (a->wide || a->order)
        OWN(spmm_one_lane)(job, *a, begin, end);
    else
        OWN(spmm_one_lane)(job, (csr_view){a->rows, a->count, false, a->pointers, a->columns, NULL}, begin,
                           end);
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

/* For rows of that many vectors, or with 0 for several lanes. */
static ALWAYS_INLINE void OWN(sample)(const sddmm_job *job, int64_t begin, int64_t end, int64_t vectors,
                                      bool wide) {
    const coo_view a = job->a;
    const T *left = job->left, *right = job->right;
    T *out = job->out;
    int64_t lanes = job->lanes, length = job->width * lanes, bytes = length * (int64_t)sizeof(T);
    int64_t certain = vectors ? (vectors - 1) * VECTOR_BYTES + 1 : bytes;
    for (int64_t k = begin; k < end; k++) {
        int64_t row = index_get(a.rows, k, wide), later = smaller(k + AHEAD, a.count - 1);
        int64_t later_row = index_get(a.rows, later, wide);
        if (later_row > row + AHEAD || later_row < row) fetch_row(left + later_row * length, certain, bytes);
        fetch_row(right + index_get(a.columns, later, wide) * length, certain, bytes);
        const T *x = left + row * length, *y = right + index_get(a.columns, k, wide) * length;
        if (vectors) out[k] = OWN(dot)(x, y, vectors, (int)(length - (vectors - 1) * LANES(T)));
        for (int64_t at = 0; !vectors && at < length; at += lanes)
            OWN(add_products)(out + k * lanes, x + at, y + at, lanes);
    }
}

static void OWN(sddmm)(const sddmm_job *job, int64_t begin, int64_t end) {
    int64_t vectors = job->lanes > 1 ? 0 : divide_up(job->width, LANES(T));
    if (vectors == 0)
        memset((T *)job->out + begin * job->lanes, 0, (size_t)((end - begin) * job->lanes) * sizeof(T));
    switch (job->a.wide ? 0 : vectors) {
    case 1: OWN(sample)(job, begin, end, 1, false); break;
    case 2: OWN(sample)(job, begin, end, 2, false); break;
    case 4: OWN(sample)(job, begin, end, 4, false); break;
    case 8: OWN(sample)(job, begin, end, 8, false); break;
    default: OWN(sample)(job, begin, end, vectors, job->a.wide); break;
    }
}

#undef VECTOR
#undef OWN
#undef T
#undef NAME
