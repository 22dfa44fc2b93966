/* Normalising a row. It is worked on in f32, unless its sums show that f32 is too narrow for it. */
#include "cpu/kernels/norm.h"

#include "base/arithmetic.h"
#include "cpu/kernels/vector.h"

#include <math.h>

enum {
    WIDTH = LANES(float),
    CHAINS = 4,          /* of additions, side by side to hide their latency */
    RUN = 128 * WIDTH,   /* the most elements that are added up in f32 */
    CENTRING_PASSES = 3, /* enough to reach a constant row's value exactly */
};

/* The normalised row is (x - pivot - rest) * scale, where the first two together are the mean. */
typedef struct {
    float pivot, rest, scale;
} statistics;

typedef struct {
    double mean, scale;
} wide_statistics;

/* `count` lanes, from one to all. Where it is the constant WIDTH, the choice costs nothing. */
static ALWAYS_INLINE f32_vector load(const float *from, int count) {
    return count == WIDTH ? f32_load(from) : f32_load_first(from, count);
}

static ALWAYS_INLINE void store(float *to, f32_vector v, int count) {
    if (count == WIDTH)
        f32_store(to, v);
    else
        f32_store_first(to, v, count);
}

/* A part of a row: CHAINS whole vectors, which share each choice that is made, or the lanes of one. */
typedef struct {
    int64_t at;
    int vectors, lanes;
} piece;

static ALWAYS_INLINE piece last_piece(int64_t at, int64_t width) {
    return (piece){at, 1, (int)smaller(WIDTH, width - at)};
}

static ALWAYS_INLINE f32_vector load_from(const float *row, piece c, int k) {
    return load(row + c.at + (int64_t)k * WIDTH, c.lanes);
}

static ALWAYS_INLINE void store_piece(float *row, piece c, const f32_vector v[], bool streams) {
    if (streams && c.lanes == WIDTH)
        UNROLL for (int64_t k = 0; k < c.vectors; k++)
            vector_stream(row + c.at + k * WIDTH, (u64_vector)v[k]);
    else
        UNROLL for (int64_t k = 0; k < c.vectors; k++) store(row + c.at + k * WIDTH, v[k], c.lanes);
}

static ALWAYS_INLINE double total_of(const f32_vector chains[CHAINS]) {
    return f32_total((chains[0] + chains[1]) + (chains[2] + chains[3]));
}

/* The sums of x - pivot and of its square. */
static ALWAYS_INLINE void add_gaps(const float *x, int64_t width, bool centres, float pivot, double sums[2]) {
    for (int64_t at = 0; at < width;) {
        int64_t end = smaller(at + RUN, width);
        f32_vector gaps[CHAINS] = {{0}}, squares[CHAINS] = {{0}};
        for (; at + CHAINS * WIDTH <= end; at += CHAINS * WIDTH) {
            UNROLL for (int k = 0; k < CHAINS; k++) {
                f32_vector gap = f32_load(x + at + k * WIDTH);
                if (centres) gap -= pivot, gaps[k] += gap;
                squares[k] = f32_muladd(gap, gap, squares[k]);
            }
        }
        for (; at < end; at += WIDTH) {
            int count = (int)smaller(WIDTH, end - at);
            f32_vector gap = load(x + at, count);
            if (centres) {
                f32_vector pivots = f32_splat(pivot);
                gap -= load((const float *)&pivots, count), gaps[0] += gap;
            }
            squares[0] = f32_muladd(gap, gap, squares[0]);
        }
        if (centres) sums[0] += total_of(gaps);
        sums[1] += total_of(squares);
    }
}

/*
 * One pass gives the variance accurately if the pivot is within a deviation of the mean. Zero usually is, and
 * otherwise the pass has found a better one. Returns false if the row needs f64.
 */
static bool measure(const norm_plan *p, const float *x, statistics *t) {
    double share = 1 / (double)p->width;
    float pivot = 0;
    for (int pass = 0; pass < CENTRING_PASSES; pass++) {
        double sums[2] = {0, 0};
        if (p->centres)
            add_gaps(x, p->width, true, pivot, sums);
        else
            add_gaps(x, p->width, false, 0, sums);
        double rest = sums[0] * share, variance = sums[1] * share - rest * rest;
        if (rest * rest <= variance) {
            variance += p->epsilon;
            *t = (statistics){pivot, (float)rest, (float)(1 / sqrt(variance))};
            return variance >= 0x1p-90 && variance <= 0x1p126;
        }
        pivot += (float)rest;
    }
    return false;
}

static wide_statistics measure_wide(const norm_plan *p, const float *x) {
    double mean = 0, squares = 0;
    for (int64_t i = 0; p->centres && i < p->width; i++)
        mean += x[i];
    mean /= (double)p->width;
    for (int64_t i = 0; i < p->width; i++)
        squares += (x[i] - mean) * (x[i] - mean);
    return (wide_statistics){mean, 1 / sqrt(squares / (double)p->width + p->epsilon)};
}

static ALWAYS_INLINE void normalise(f32_vector u[], const float *x, piece c, statistics t) {
    UNROLL for (int k = 0; k < c.vectors; k++) u[k] = (load_from(x, c, k) - t.pivot - t.rest) * t.scale;
}

static ALWAYS_INLINE void forward_piece(norm_plan p, float *y, const float *x, statistics t, piece c) {
    f32_vector v[CHAINS];
    normalise(v, x, c, t);
    if (p.weight && p.bias)
        UNROLL for (int k = 0; k < c.vectors; k++) v[k] =
            f32_muladd(v[k], load_from(p.weight, c, k), load_from(p.bias, c, k));
    else if (p.weight)
        UNROLL for (int k = 0; k < c.vectors; k++) v[k] *= load_from(p.weight, c, k);
    else if (p.bias)
        UNROLL for (int k = 0; k < c.vectors; k++) v[k] += load_from(p.bias, c, k);
    store_piece(y, c, v, p.streams);
}

static void forward(const norm_plan *plan, float *y, const float *x) {
    const norm_plan p = *plan;
    statistics t;
    if (!measure(plan, x, &t)) {
        wide_statistics w = measure_wide(plan, x);
        for (int64_t i = 0; i < p.width; i++)
            y[i] = (float)((x[i] - w.mean) * w.scale * (p.weight ? p.weight[i] : 1) +
                           (p.bias ? p.bias[i] : -0.0));
        return;
    }
    int64_t at = 0;
    for (; at + CHAINS * WIDTH <= p.width; at += CHAINS * WIDTH) {
        prefetch_lines(x + at, p.ahead, CHAINS * VECTOR_BYTES);
        forward_piece(p, y, x, t, (piece){at, CHAINS, WIDTH});
    }
    for (; at < p.width; at += WIDTH)
        forward_piece(p, y, x, t, last_piece(at, p.width));
    if (p.streams) vector_finish_streaming();
}

/* With u the normalised row and g = dy * weight, the gradient is (g - drift - u * slope) * scale. */
typedef struct {
    float drift, slope;
} projection;

typedef struct {
    f32_vector drift, slope, size;
} projection_sums;

static ALWAYS_INLINE void project_lanes(norm_plan p, projection_sums *sums, const float *x, const float *dy,
                                        statistics t, int64_t at, int count) {
    f32_vector d = load(dy + at, count), g = p.weight ? d * load(p.weight + at, count) : d;
    sums->drift += g;
    f32_vector u;
    normalise(&u, x, (piece){at, 1, count}, t);
    sums->slope = f32_muladd(g, u, sums->slope);
    sums->size += f32_muladd(g, g, d * d);
}

/* Returns false if the gradient is large enough to overflow on the way. */
static bool project(const norm_plan *plan, const float *x, const float *dy, statistics t, projection *found) {
    const norm_plan p = *plan;
    double drift = 0, slope = 0, size = 0;
    for (int64_t at = 0; at < p.width;) {
        int64_t end = smaller(at + RUN, p.width);
        projection_sums even = {{0}, {0}, {0}}, odd = even;
        for (; at + 2 * WIDTH <= end; at += 2 * WIDTH) {
            project_lanes(p, &even, x, dy, t, at, WIDTH);
            project_lanes(p, &odd, x, dy, t, at + WIDTH, WIDTH);
        }
        for (; at < end; at += WIDTH)
            project_lanes(p, &even, x, dy, t, at, (int)smaller(WIDTH, end - at));
        drift += f32_total(even.drift + odd.drift);
        slope += f32_total(even.slope + odd.slope);
        size += f32_total(even.size + odd.size);
    }
    *found = (projection){p.centres ? (float)(drift / (double)p.width) : 0, (float)(slope / (double)p.width)};
    return isfinite(size + slope);
}

static void backward_wide(const norm_plan *p, float *dx, double *totals, const float *x, const float *dy) {
    wide_statistics t = measure_wide(p, x);
    double drift = 0, slope = 0;
    for (int64_t i = 0; i < p->width; i++) {
        double g = (double)dy[i] * (p->weight ? p->weight[i] : 1);
        drift += g;
        slope += g * (x[i] - t.mean) * t.scale;
    }
    drift = p->centres ? drift / (double)p->width : 0;
    slope /= (double)p->width;
    for (int64_t i = 0; i < p->width; i++) {
        double g = (double)dy[i] * (p->weight ? p->weight[i] : 1), u = (x[i] - t.mean) * t.scale;
        if (totals) totals[i] += dy[i] * u, totals[p->width + i] += dy[i];
        dx[i] = (float)((g - drift - u * slope) * t.scale);
    }
}

static ALWAYS_INLINE void backward_piece(norm_plan p, float *dx, float *recent, const float *x,
                                         const float *dy, statistics t, projection along, piece c) {
    f32_vector u[CHAINS], g[CHAINS], sums[CHAINS];
    normalise(u, x, c, t);
    UNROLL for (int k = 0; k < c.vectors; k++) g[k] = load_from(dy, c, k);
    if (recent) {
        UNROLL for (int k = 0; k < c.vectors; k++) sums[k] = f32_muladd(g[k], u[k], load_from(recent, c, k));
        store_piece(recent, c, sums, false);
    }
    if (recent && p.centres) {
        UNROLL for (int k = 0; k < c.vectors; k++) sums[k] = g[k] + load_from(recent + p.width, c, k);
        store_piece(recent + p.width, c, sums, false);
    }
    if (p.weight) UNROLL for (int k = 0; k < c.vectors; k++) g[k] *= load_from(p.weight, c, k);
    UNROLL for (int k = 0; k < c.vectors; k++) g[k] =
        f32_muladd(u[k], f32_splat(-along.slope), g[k] - along.drift) * t.scale;
    store_piece(dx, c, g, p.streams);
}

static void backward(const norm_plan *plan, float *dx, const norm_sums *sums, const float *x,
                     const float *dy) {
    const norm_plan p = *plan;
    statistics t;
    projection along;
    /* A larger scale would magnify what dy * weight loses to underflow. */
    if (!measure(plan, x, &t) || t.scale > 0x1p22F || !project(plan, x, dy, t, &along)) {
        backward_wide(plan, dx, sums ? sums->totals : NULL, x, dy);
        return;
    }
    float *recent = sums ? sums->recent : NULL;
    int64_t at = 0;
    for (; at + CHAINS * WIDTH <= p.width; at += CHAINS * WIDTH) {
        prefetch_lines(x + at, p.ahead, CHAINS * VECTOR_BYTES);
        prefetch_lines(dy + at, p.ahead, CHAINS * VECTOR_BYTES);
        backward_piece(p, dx, recent, x, dy, t, along, (piece){at, CHAINS, WIDTH});
    }
    for (; at < p.width; at += WIDTH)
        backward_piece(p, dx, recent, x, dy, t, along, last_piece(at, p.width));
    if (p.streams) vector_finish_streaming();
}

static void settle(const norm_sums *sums, int64_t width) {
    float *recent = sums->recent;
    double *totals = sums->totals;
    VECTORISE for (int64_t i = 0; i < 2 * width; i++) totals[i] += recent[i], recent[i] = 0;
}

const struct norm_kernels KERNEL_TABLE(norm_kernels) = {forward, backward, settle};
