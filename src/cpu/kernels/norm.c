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

static ALWAYS_INLINE void store(float *to, f32_vector v, int count, bool streams) {
    if (count < WIDTH)
        f32_store_first(to, v, count);
    else if (streams)
        vector_stream(to, (u64_vector)v);
    else
        f32_store(to, v);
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

static ALWAYS_INLINE f32_vector normalised(const float *x, int count, statistics t) {
    return (load(x, count) - t.pivot - t.rest) * t.scale;
}

static ALWAYS_INLINE void write_lanes(norm_plan p, float *y, const float *x, statistics t, int64_t at,
                                      int count) {
    f32_vector v = normalised(x + at, count, t);
    if (p.bias)
        v = f32_muladd(v, p.weight ? load(p.weight + at, count) : f32_splat(1), load(p.bias + at, count));
    else if (p.weight)
        v *= load(p.weight + at, count);
    store(y + at, v, count, p.streams);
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
        fetch_lines(x + at, p.ahead, CHAINS * VECTOR_BYTES);
        UNROLL for (int k = 0; k < CHAINS; k++) write_lanes(p, y, x, t, at + k * WIDTH, WIDTH);
    }
    for (; at < p.width; at += WIDTH)
        write_lanes(p, y, x, t, at, (int)smaller(WIDTH, p.width - at));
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
    sums->slope = f32_muladd(g, normalised(x + at, count, t), sums->slope);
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

static ALWAYS_INLINE void backward_lanes(norm_plan p, float *dx, float *recent, const float *x,
                                         const float *dy, statistics t, projection along, int64_t at,
                                         int count) {
    f32_vector u = normalised(x + at, count, t), d = load(dy + at, count);
    f32_vector g = p.weight ? d * load(p.weight + at, count) : d;
    store(dx + at, f32_muladd(u, f32_splat(-along.slope), g - along.drift) * t.scale, count, p.streams);
    if (!recent) return;
    store(recent + at, f32_muladd(d, u, load(recent + at, count)), count, false);
    if (p.centres) store(recent + p.width + at, d + load(recent + p.width + at, count), count, false);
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
        fetch_lines(x + at, p.ahead, CHAINS * VECTOR_BYTES);
        fetch_lines(dy + at, p.ahead, CHAINS * VECTOR_BYTES);
        UNROLL for (int k = 0; k < CHAINS; k++)
            backward_lanes(p, dx, recent, x, dy, t, along, at + k * WIDTH, WIDTH);
    }
    for (; at < p.width; at += WIDTH)
        backward_lanes(p, dx, recent, x, dy, t, along, at, (int)smaller(WIDTH, p.width - at));
    if (p.streams) vector_finish_streaming();
}

static void settle(const norm_sums *sums, int64_t width) {
    float *recent = sums->recent;
    double *totals = sums->totals;
    VECTORISE for (int64_t i = 0; i < 2 * width; i++) totals[i] += recent[i], recent[i] = 0;
}

const struct norm_kernels KERNEL_TABLE(norm_kernels) = {forward, backward, settle};
