/* The updates for one type T. NAME(f), LIBM(f) and VECTOR(f) name its f here, in the C library and in vector.h. */

typedef struct {
    T beta1, beta2, gain1, gain2, decay, shrinkage, stride, offset, least;
} NAME(factors);

static NAME(factors) NAME(factors_of)(const update_rule *rule) {
    bool wide = _Generic((T)0, double : true, default : false);
    return (NAME(factors)){.beta1 = (T)rule->beta1,
                           .beta2 = (T)rule->beta2,
                           .gain1 = (T)(1 - rule->beta1),
                           .gain2 = (T)(1 - rule->beta2),
                           .decay = (T)rule->decay,
                           .shrinkage = (T)rule->shrinkage,
                           .stride =
                               rule->stride[wide] ? *(const T *)rule->stride[wide]->data : (T)rule->rate,
                           .offset = rule->offset[wide] ? *(const T *)rule->offset[wide]->data : 0,
                           .least = (T)update_least_square(rule, wide ? TN_F64 : TN_F32)};
}

/* x + factor * p, or for a factor of 0 just x, even beside an infinite p. */
static ALWAYS_INLINE T NAME(plus_share)(T x, T factor, T p) {
    T sum = x + factor * p;
    return factor != 0 ? sum : x;
}

static void NAME(sgd)(const update_rule *rule, void *parameter, const void *gradient, void *mean,
                      void *square, int64_t count) {
    (void)square;
    const NAME(factors) f = NAME(factors_of)(rule);
    T *p = parameter, *velocity = mean;
    const T *g = gradient;
    bool nesterov = rule->nesterov;
    if (!velocity) {
        VECTORISE for (int64_t i = 0; i < count; i++) p[i] -=
            f.stride * NAME(plus_share)(g[i], f.decay, p[i]);
        return;
    }
    VECTORISE for (int64_t i = 0; i < count; i++) {
        T slope = NAME(plus_share)(g[i], f.decay, p[i]), v = velocity[i] = f.beta1 * velocity[i] + slope;
        T ahead = f.beta1 * v + slope;
        p[i] -= f.stride * (nesterov ? ahead : v);
    }
}

static ALWAYS_INLINE bool NAME(in_range)(NAME(factors) f, T square) {
    return (square >= f.least) & (square < (T)INFINITY);
}

static ALWAYS_INLINE void NAME(descend)(NAME(factors) f, T *p, T *mean, T slope, T root) {
    *mean = f.beta1 * *mean + f.gain1 * slope;
    *p -= NAME(plus_share)(*mean / (root + f.offset) * f.stride, f.shrinkage, *p);
}

/* Returns false, having written nothing, if a mean square is out of range before or after. */
static ALWAYS_INLINE bool NAME(adam_block)(NAME(factors) f, T p[], const T g[], T mean[], T square[]) {
    T slopes[BLOCK], next[BLOCK];
    u64_vector out_of_range = {0};
    UNROLL for (int i = 0; i < BLOCK; i += LANES(T)) {
        VECTOR(vector) slope = VECTOR(load)(g + i), before = VECTOR(load)(square + i);
        if (f.decay != 0) slope += f.decay * VECTOR(load)(p + i);
        VECTOR(vector) after = f.beta2 * before + f.gain2 * (slope * slope);
        VECTOR(store)(slopes + i, slope);
        VECTOR(store)(next + i, after);
        out_of_range |= ~(u64_vector)(((before >= 0) & (after >= f.least) & (after < (T)INFINITY)) | ((before == 0) & (slope == 0)));
    }
    if (vector_has_bits(out_of_range)) return false;
    VECTORISE for (int i = 0; i < BLOCK; i++)
        NAME(descend)(f, p + i, mean + i, slopes[i], LIBM(sqrt)(square[i] = next[i]));
    return true;
}

/* The root of the next mean square, which is stored. */
static T NAME(next_root)(NAME(factors) f, const update_rule *rule, T *square, T slope) {
    T next = f.beta2 * *square + f.gain2 * (slope * slope);
    if (*square >= 0 && NAME(in_range)(f, next)) return LIBM(sqrt)(*square = next);
    T before = *square < 0 ? -*square : LIBM(sqrt)(*square);
    T root = LIBM(hypot)((T)sqrt(rule->beta2) * before, (T)sqrt(1 - rule->beta2) * slope);
    *square = NAME(in_range)(f, root * root) ? root * root : 0 - root;
    return root;
}

static void NAME(adam)(const update_rule *rule, void *parameter, const void *gradient, void *means,
                       void *squares, int64_t count) {
    const NAME(factors) f = NAME(factors_of)(rule);
    T *p = parameter, *mean = means, *square = squares;
    const T *g = gradient;
    for (int64_t at = 0; at < count; at += BLOCK) {
        const T *streams[] = {p, g, mean, square};
        UNROLL for (int k = 0; k < 4; k++) prefetch_lines(streams[k] + at, STREAM_AHEAD_BYTES, BLOCK * sizeof(T));
        if (at + BLOCK <= count && NAME(adam_block)(f, p + at, g + at, mean + at, square + at)) continue;
        for (int64_t i = at; i < smaller(at + BLOCK, count); i++) {
            T slope = NAME(plus_share)(g[i], f.decay, p[i]);
            NAME(descend)(f, p + i, mean + i, slope, NAME(next_root)(f, rule, square + i, slope));
        }
    }
}

#undef T
#undef NAME
#undef LIBM
#undef VECTOR
