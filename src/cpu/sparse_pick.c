/* Picking the entries of some lines: all of them, or some drawn at random. */
#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/sparse.h"

#include <math.h>
#include <string.h>

/* A line's run of sorted entries, and how many of them are to be taken. */
typedef struct {
    int64_t start, length, taken;
} span;

static span span_at(line_spans spans, int64_t i) {
    bool wide = spans.starts->dtype == TN_I64;
    int64_t start = index_get(spans.starts->data, i, wide), stop = index_get(spans.stops->data, i, wide);
    return (span){start, stop - start, stop - start};
}

/* Whether a loop should go on to its turn `k`. It looks at the scope only now and then. */
static bool goes_on(tn_scope *s, int64_t k) {
    return (k + 1) % POOL_GRAIN || scope_poll(s);
}

/* `uniform` is in [0, 1). */
static int64_t below(double uniform, int64_t bound) {
    return smaller((int64_t)(uniform * (double)bound), bound - 1);
}

/* Floyd's method, which takes one step for each draw however long the line. `marks` are all clear. */
static void draw_distinct(tn_scope *s, bool *marks, span line, const double *uniforms, int64_t *picks) {
    for (int64_t k = 0; k < line.taken; k++) {
        if (!goes_on(s, k)) return;
        int64_t newest = line.length - line.taken + k, pick = below(uniforms[k], newest + 1);
        picks[k] = marks[pick] ? newest : pick;
        marks[picks[k]] = true;
    }
    for (int64_t k = 0; k < line.taken; k++) {
        marks[picks[k]] = false;
        picks[k] += line.start;
    }
}

static double weight_at(const sampling *how, int64_t place) {
    const tn_tensor *weights = how->weights, *order = how->order;
    int64_t at =
        (order ? index_get(order->data, place, order->dtype == TN_I64) : place) * weights->strides[0];
    return weights->dtype == TN_F32 ? ((const float *)index_data(weights))[at]
                                    : ((const double *)index_data(weights))[at];
}

/* Node `n` of the tree is the sum of nodes 2n and 2n + 1, and the leaves start at the line's length. */
static void draw_weighted(tn_scope *s, const sampling *how, double *tree, span line, const double *uniforms,
                          int64_t *picks) {
    for (int64_t node = 2 * line.length - 1; node > 0; node--) {
        if (!goes_on(s, node)) return;
        tree[node] = node < line.length ? tree[2 * node] + tree[2 * node + 1]
                                        : weight_at(how, line.start + node - line.length);
    }
    for (int64_t k = 0; k < line.taken && goes_on(s, k); k++) {
        int64_t node = 1;
        for (double rest = uniforms[k] * tree[1]; node < line.length;) {
            node *= 2;
            if (rest >= tree[node] && tree[node + 1] > 0) rest -= tree[node++];
        }
        picks[k] = line.start + node - line.length;
        if (how->replace) continue;
        for (tree[node] = 0; (node /= 2);)
            tree[node] = tree[2 * node] + tree[2 * node + 1];
    }
}

static void draw(tn_scope *s, const sampling *how, void *room, span line, const double *uniforms,
                 int64_t *picks) {
    if (how->weights)
        draw_weighted(s, how, room, line, uniforms, picks);
    else if (!how->replace)
        draw_distinct(s, room, line, uniforms, picks);
    else
        for (int64_t k = 0; k < line.taken && goes_on(s, k); k++)
            picks[k] = line.start + below(uniforms[k], line.length);
}

/* How many of a line's entries can be drawn. */
static int64_t candidates(tn_scope *s, const sampling *how, span line) {
    if (!how->weights) return line.length;
    int64_t count = 0;
    double total = 0;
    for (int64_t k = 0; k < line.length && goes_on(s, k); k++) {
        double weight = weight_at(how, line.start + k);
        if (weight < 0 || !isfinite(total += weight))
            tn_fail(s, TN_ERR_ARGUMENT, "weights must not be negative, and must have a finite sum; got %g",
                    weight);
        count += weight > 0;
    }
    return count;
}

/* Whether to go on after a line. A short one has not looked at the scope, so one in so many of those does. */
static bool goes_on_to_line(tn_scope *s, int64_t i) {
    return i % 64 ? scope_ok(s) : scope_poll(s);
}

tn_tensor *cpu_allot(tn_scope *s, line_spans spans, const sampling *how) {
    tn_tensor *out = index_array_new(s, tn_count(spans.starts) + 1, true);
    int64_t *pointers = index_data(out);
    if (!pointers) return NULL;
    pointers[0] = 0;
    for (int64_t i = 0; i < spans.starts->count && goes_on_to_line(s, i); i++) {
        span line = span_at(spans, i);
        if (how) {
            int64_t available = candidates(s, how, line);
            line.taken = how->replace && available ? how->fanout : smaller(how->fanout, available);
        }
        if (__builtin_add_overflow(pointers[i], line.taken, &pointers[i + 1]))
            tn_fail(s, TN_ERR_LIMIT, "the number of entries selected is past 63 bits");
    }
    return scope_ok(s) ? out : NULL;
}

/* For the longest line: a cleared mark for each entry, or a tree of weights. */
static void *room_for_draws(tn_scope *s, line_spans spans, const sampling *how) {
    int64_t longest = 0;
    for (int64_t i = 0; i < spans.starts->count; i++)
        longest = larger(longest, span_at(spans, i).length);
    void *room = scope_scratch(s, (size_t)longest, how->weights ? 2 * sizeof(double) : sizeof(bool));
    return room ? memset(room, 0, (size_t)longest) : NULL;
}

tn_tensor *cpu_pick(tn_scope *s, line_spans spans, const tn_tensor *pointers, const sampling *how,
                    const tn_tensor *uniforms) {
    if (!scope_ok(s)) return NULL;
    const int64_t *at = index_data(pointers);
    tn_tensor *out = index_array_new(s, at[spans.starts->count], true);
    void *room = how ? room_for_draws(s, spans, how) : NULL;
    if (!out) return NULL;
    for (int64_t i = 0; i < spans.starts->count && goes_on_to_line(s, i); i++) {
        span line = span_at(spans, i);
        line.taken = at[i + 1] - at[i];
        int64_t *picks = (int64_t *)out->data + at[i];
        if (how)
            draw(s, how, room, line, (const double *)index_data(uniforms) + at[i], picks);
        else if (line.length < POOL_GRAIN || scope_poll(s))
            for (int64_t k = 0; k < line.length; k++)
                picks[k] = line.start + k;
    }
    return scope_ok(s) ? out : NULL;
}
