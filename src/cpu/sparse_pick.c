/* Picking the entries of some lines: all of them, or some drawn at random. */
#include "backend/philox.h"
#include "base/arithmetic.h"
#include "base/pool.h"
#include "base/scope.h"
#include "cpu/sparse.h"

#include <math.h>
#include <string.h>

enum { ENTRIES_PER_TRY = 8 }; /* a tree takes in about this many in the time of one try by rejection */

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

/* The drawing of one line's entries. */
typedef struct {
    tn_scope *s;
    const sampling *how;
    span line;
    int64_t *picks, count; /* the places in the line that have been drawn */
    philox_place stream;
    double uniforms[2];
    int unused;    /* of those */
    int64_t *seen; /* a hash set of the picks, with -1 in its empty slots */
    int seen_bits;
    double *tree;
} drawing;

/* In [0, 1). */
static double next_uniform(drawing *d) {
    if (!d->unused) {
        philox_uniform_f64(philox(d->stream, 0), d->uniforms);
        d->stream.block++;
        d->unused = 2;
    }
    return d->uniforms[--d->unused];
}

static int64_t next_below(drawing *d, int64_t bound) {
    return smaller((int64_t)(next_uniform(d) * (double)bound), bound - 1);
}

static bool wants_more(const drawing *d) {
    return d->count < d->line.taken && goes_on(d->s, d->count);
}

/* Takes `place`, unless it has been taken and may not be again. */
static bool take(drawing *d, int64_t place) {
    if (!d->how->replace) {
        uint64_t slot = hash_slot(place, d->seen_bits), mask = ((uint64_t)1 << d->seen_bits) - 1;
        for (; d->seen[slot] >= 0; slot = (slot + 1) & mask)
            if (d->seen[slot] == place) return false;
        d->seen[slot] = place;
    }
    d->picks[d->count++] = place;
    return true;
}

/* Without replacement this is Floyd's method, which takes one step for each draw however long the line. */
static void draw_evenly(drawing *d) {
    while (wants_more(d)) {
        int64_t bound = d->line.length - (d->how->replace ? 0 : d->line.taken - d->count - 1);
        if (!take(d, next_below(d, bound))) take(d, bound - 1);
    }
}

static double weight_at(const sampling *how, int64_t place) {
    const tn_tensor *weights = how->weights, *order = how->order;
    int64_t at =
        (order ? index_get(order->data, place, order->dtype == TN_I64) : place) * weights->strides[0];
    return weights->dtype == TN_F32 ? ((const float *)index_data(weights))[at]
                                    : ((const double *)index_data(weights))[at];
}

/* Needs no pass over a long line. Very uneven weights make it slow, so it stops before it costs as much. */
static void draw_by_rejection(drawing *d, double ceiling) {
    for (int64_t tries = d->line.length / ENTRIES_PER_TRY;
         tries-- && wants_more(d) && goes_on(d->s, tries);) {
        int64_t place = next_below(d, d->line.length);
        if (next_uniform(d) * ceiling < weight_at(d->how, d->line.start + place)) take(d, place);
    }
}

static void remove_leaf(double *tree, int64_t node) {
    for (tree[node] = 0; (node /= 2);)
        tree[node] = tree[2 * node] + tree[2 * node + 1];
}

/* Node `n` of the tree is the sum of nodes 2n and 2n + 1, and the leaves start at the line's length. */
static void draw_from_tree(drawing *d) {
    double *tree = d->tree;
    int64_t leaves = d->line.length;
    for (int64_t node = 2 * leaves - 1; node > 0; node--) {
        if (!goes_on(d->s, node)) return;
        tree[node] = node < leaves ? tree[2 * node] + tree[2 * node + 1]
                                   : weight_at(d->how, d->line.start + node - leaves);
    }
    for (int64_t k = 0; k < d->count && !d->how->replace; k++)
        remove_leaf(tree, leaves + d->picks[k]);
    while (wants_more(d)) {
        int64_t node = 1;
        for (double rest = next_uniform(d) * tree[1]; node < leaves;) {
            node *= 2;
            if (rest >= tree[node] && tree[node + 1] > 0) rest -= tree[node++];
        }
        d->picks[d->count++] = node - leaves;
        if (!d->how->replace) remove_leaf(tree, node);
    }
}

/* For span `i`, whose line and picks are set. */
static void draw(drawing *d, int64_t i) {
    const sampling *how = d->how;
    d->stream =
        (philox_place){how->seed, (uint64_t)(how->streams ? index_get(how->streams->data, i, true) : i), 0};
    d->count = d->unused = 0;
    if (!how->replace) {
        d->seen_bits = hash_bits(d->line.taken);
        memset(d->seen, -1, sizeof *d->seen << d->seen_bits);
    }
    if (!how->weights) draw_evenly(d);
    if (how->ceilings) draw_by_rejection(d, ((const double *)index_data(how->ceilings))[i]);
    if (how->weights && d->count < d->line.taken) draw_from_tree(d);
    for (int64_t k = 0; k < d->count; k++)
        d->picks[k] += d->line.start;
}

/* How many of a line's entries can be drawn. */
static int64_t candidates(tn_scope *s, const sampling *how, span line) {
    if (!how->weights || how->ceilings) return line.length;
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

tn_tensor *cpu_pick_pointers(tn_scope *s, line_spans spans, const sampling *how) {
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

/* With room for the longest line. */
static drawing drawing_new(tn_scope *s, line_spans spans, const sampling *how) {
    drawing d = {.s = s, .how = how};
    int64_t longest = 0;
    for (int64_t i = 0; i < spans.starts->count; i++)
        longest = larger(longest, span_at(spans, i).length);
    if (!how->replace)
        d.seen = scope_scratch(s, (uint64_t)1 << hash_bits(smaller(how->fanout, longest)), sizeof *d.seen);
    if (how->weights) d.tree = scope_scratch(s, longest, 2 * sizeof *d.tree);
    return d;
}

tn_tensor *cpu_pick(tn_scope *s, line_spans spans, const tn_tensor *pointers, const sampling *how) {
    if (!scope_ok(s)) return NULL;
    const int64_t *at = index_data(pointers);
    tn_tensor *out = index_array_new(s, at[spans.starts->count], true);
    drawing d = how ? drawing_new(s, spans, how) : (drawing){0};
    if (!out) return NULL;
    for (int64_t i = 0; i < spans.starts->count && goes_on_to_line(s, i); i++) {
        d.line = span_at(spans, i);
        d.line.taken = at[i + 1] - at[i];
        d.picks = (int64_t *)out->data + at[i];
        if (how && (how->replace || d.line.taken < d.line.length))
            draw(&d, i);
        else if (d.line.length < POOL_GRAIN || scope_poll(s))
            for (int64_t k = 0; k < d.line.length; k++)
                d.picks[k] = d.line.start + k;
    }
    return scope_ok(s) ? out : NULL;
}
