/* The sparse kernels for elements of type T, whose vectors are called NAME. Included by sparse.c. */
#define OWN(suffix) JOIN(NAME, _##suffix)
#define VECTOR OWN(vector)

/* One column. Four sums hide the latency of adding. */
static ALWAYS_INLINE void OWN(spmv)(const spmm_job *job, csr_view a, int64_t begin, int64_t end) {
    const T *values = job->values, *x = job->x;
    T *out = job->out;
    for (int64_t row = begin, k = index_get(a.pointers, begin, a.wide); row < end; row++) {
        int64_t stop = index_get(a.pointers, row + 1, a.wide);
        T sums[4] = {0};
        __builtin_prefetch((const char *)a.columns + (k + 256) * (a.wide ? 8 : 4));
        __builtin_prefetch(values + k + 256);
        for (; k + 4 <= stop; k += 4) {
            UNROLL for (int i = 0; i < 4; i++) {
                sums[i] += values[csr_entry(&a, k + i)] * x[index_get(a.columns, k + i, a.wide)];
            }
        }
        for (; k < stop; k++)
            sums[0] += values[csr_entry(&a, k)] * x[index_get(a.columns, k, a.wide)];
        out[row] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
}

/* As many columns from `first` as fit `vectors` registers, the last perhaps in part. Returns how many. */
static ALWAYS_INLINE int64_t OWN(panel)(const spmm_job *job, int64_t begin, int64_t end, int64_t first,
                                        int vectors) {
    const csr_view a = job->a;
    const T *values = job->values, *x = (const T *)job->x + first;
    int64_t width = job->width, columns = smaller(width - first, (int64_t)vectors * LANES(T));
    int last = vectors - 1, last_lanes = (int)columns - last * LANES(T);
    for (int64_t row = begin, k = index_get(a.pointers, begin, a.wide); row < end; row++) {
        VECTOR sums[8];
        UNROLL for (int i = 0; i < vectors; i++) sums[i] = (VECTOR){0};
        for (int64_t stop = index_get(a.pointers, row + 1, a.wide); k < stop; k++) {
            int64_t later = smaller(k + AHEAD, a.count - 1);
            fetch(x + index_get(a.columns, later, a.wide) * width, columns * (int64_t)sizeof(T));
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
    int64_t lanes = job->lanes, length = job->width * lanes;
    for (int64_t row = begin, k = index_get(a.pointers, begin, a.wide); row < end; row++) {
        T *sums = memset((T *)job->out + row * length, 0, (size_t)length * sizeof(T));
        for (int64_t stop = index_get(a.pointers, row + 1, a.wide); k < stop; k++) {
            int64_t later = smaller(k + AHEAD, a.count - 1);
            fetch(x + index_get(a.columns, later, a.wide) * length, length * (int64_t)sizeof(T));
            const T *weights = values + csr_entry(&a, k) * lanes;
            const T *from = x + index_get(a.columns, k, a.wide) * length;
            for (int64_t at = 0; at < length; at += lanes)
                OWN(add_products)(sums + at, weights, from + at, lanes);
        }
    }
}

static void OWN(spmm)(const spmm_job *job, int64_t begin, int64_t end) {
    const csr_view *a = &job->a;
    if (job->lanes > 1) {
        OWN(spmm_lanes)(job, begin, end);
    } else if (job->width == 1 && !a->wide && !a->order) {
        OWN(spmv)(job, (csr_view){.pointers = a->pointers, .columns = a->columns}, begin, end);
    } else if (job->width == 1) {
        OWN(spmv)(job, *a, begin, end);
    } else {
        for (int64_t first = 0; first < job->width;) {
            switch (smaller(divide_up(job->width - first, LANES(T)), 8)) {
            case 1: first += OWN(panel)(job, begin, end, first, 1); break;
            case 2: first += OWN(panel)(job, begin, end, first, 2); break;
            case 3: first += OWN(panel)(job, begin, end, first, 3); break;
            case 8: first += OWN(panel)(job, begin, end, first, 8); break;
            default: first += OWN(panel)(job, begin, end, first, 4); break;
            }
        }
    }
}

static ALWAYS_INLINE T OWN(dot)(const T *a, const T *b, int64_t count) {
    VECTOR even = {0}, odd = {0};
    int64_t at = 0;
    for (; at + 2L * LANES(T) <= count; at += 2L * LANES(T)) {
        even = OWN(muladd)(OWN(load)(a + at), OWN(load)(b + at), even);
        odd = OWN(muladd)(OWN(load)(a + at + LANES(T)), OWN(load)(b + at + LANES(T)), odd);
    }
    for (; at < count; at += LANES(T)) {
        int part = (int)smaller(count - at, LANES(T));
        even = OWN(muladd)(OWN(load_first)(a + at, part), OWN(load_first)(b + at, part), even);
    }
    return OWN(total)(even + odd);
}

static void OWN(sddmm)(const sddmm_job *job, int64_t begin, int64_t end) {
    const coo_view a = job->a;
    const T *left = job->left, *right = job->right;
    T *out = job->out;
    int64_t lanes = job->lanes, length = job->width * lanes, bytes = length * (int64_t)sizeof(T);
    if (lanes > 1) memset(out + begin * lanes, 0, (size_t)((end - begin) * lanes) * sizeof(T));
    for (int64_t k = begin; k < end; k++) {
        int64_t row = index_get(a.rows, k, a.wide), later = smaller(k + AHEAD, a.count - 1);
        int64_t later_row = index_get(a.rows, later, a.wide);
        if (later_row > row + AHEAD || later_row < row) fetch(left + later_row * length, bytes);
        fetch(right + index_get(a.columns, later, a.wide) * length, bytes);
        const T *x = left + row * length, *y = right + index_get(a.columns, k, a.wide) * length;
        if (lanes == 1) {
            out[k] = OWN(dot)(x, y, length);
            continue;
        }
        for (int64_t at = 0; at < length; at += lanes)
            OWN(add_products)(out + k * lanes, x + at, y + at, lanes);
    }
}

#undef VECTOR
#undef OWN
#undef T
#undef NAME
