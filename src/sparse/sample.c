/* Neighbour sampling: drawing entries of some lines at random. */
#include "sparse/select.h"

#include <math.h>
#include <string.h>
#include <tenon/grad.h>

typedef struct {
    bool replace;
    csr_view lines;           /* for its order alone */
    const tn_tensor *weights; /* on the host, or NULL */
    void *scratch;            /* for the longest line: a cleared mark for each entry, or a tree of weights */
} sampler;

/* `uniform` is in [0, 1). */
static int64_t below(double uniform, int64_t bound) {
    return smaller((int64_t)(uniform * (double)bound), bound - 1);
}

/* Floyd's method, which takes one step for each draw however long the line. */
static void draw_distinct(bool *marks, span line, const double *uniforms, int64_t *picks) {
    for (int64_t k = 0; k < line.taken; k++) {
        int64_t newest = line.length - line.taken + k, pick = below(uniforms[k], newest + 1);
        picks[k] = marks[pick] ? newest : pick;
        marks[picks[k]] = true;
    }
    for (int64_t k = 0; k < line.taken; k++)
        marks[picks[k]] = false;
}

static double weight_at(const sampler *how, int64_t place) {
    const tn_tensor *weights = how->weights;
    int64_t at = csr_entry(&how->lines, place) * weights->strides[0];
    return weights->dtype == TN_F32 ? ((const float *)index_data(weights))[at]
                                    : ((const double *)index_data(weights))[at];
}

/* Node `n` of the tree is the sum of nodes 2n and 2n + 1, and the leaves start at the line's length. */
static void draw_weighted(const sampler *how, span line, const double *uniforms, int64_t *picks) {
    double *tree = how->scratch;
    for (int64_t node = 2 * line.length - 1; node > 0; node--)
        tree[node] = node < line.length ? tree[2 * node] + tree[2 * node + 1]
                                        : weight_at(how, line.start + node - line.length);
    for (int64_t k = 0; k < line.taken; k++) {
        int64_t node = 1;
        for (double rest = uniforms[k] * tree[1]; node < line.length;) {
            node *= 2;
            if (rest >= tree[node] && tree[node + 1] > 0) rest -= tree[node++];
        }
        picks[k] = node - line.length;
        if (how->replace) continue;
        for (tree[node] = 0; (node /= 2);)
            tree[node] = tree[2 * node] + tree[2 * node + 1];
    }
}

static void draw(const sampler *how, span line, const double *uniforms, int64_t *picks) {
    if (how->weights)
        draw_weighted(how, line, uniforms, picks);
    else if (!how->replace)
        draw_distinct(how->scratch, line, uniforms, picks);
    else
        for (int64_t k = 0; k < line.taken; k++)
            picks[k] = below(uniforms[k], line.length);
    for (int64_t k = 0; k < line.taken; k++)
        picks[k] += line.start;
}

/* How many of a line's entries can be drawn. */
static int64_t candidates(tn_scope *s, const sampler *how, span line) {
    if (!how->weights) return line.length;
    int64_t count = 0;
    double total = 0;
    for (int64_t place = line.start; place < line.start + line.length; place++) {
        double weight = weight_at(how, place);
        if (weight < 0 || !isfinite(total += weight))
            tn_fail(s, TN_ERR_ARGUMENT, "weights must not be negative, and must have a finite sum; got %g",
                    weight);
        count += weight > 0;
    }
    return count;
}

/* Settles how much to take of each line. Returns the length of the longest. */
static int64_t plan(tn_scope *s, const sampler *how, const selection *chosen, int64_t fanout) {
    int64_t longest = 0;
    for (span *line = chosen->spans; line < chosen->spans + chosen->count && scope_ok(s); line++) {
        int64_t available = candidates(s, how, *line);
        line->taken = how->replace && available ? fanout : smaller(fanout, available);
        longest = larger(longest, line->length);
    }
    return longest;
}

tn_sparse *tn_sparse_sample(tn_scope *s, tn_generator *generator, tn_sparse *a, tn_tensor *indices, int axis,
                            int64_t fanout, const tn_sparse_sample_options *options) {
    op_call call;
    if (!op_begin(&call, s, "sparse_sample", MATRIX(a))) return NULL;
    tn_sparse_sample_options o = {0};
    scope_read_options(s, &o, offsetof(tn_sparse_sample_options, reserved), options);
    if (fanout < 0) tn_fail(s, TN_ERR_ARGUMENT, "the fanout is negative: %" PRId64, fanout);
    if (o.weighted && s->device != TN_CPU) backend_lacks_kernel(s);
    selection chosen;
    if (!scope_require(s, generator, "generator") || !selection_begin(s, &chosen, a, indices, axis))
        return op_end(&call, NULL);

    s->device = TN_CPU;
    sampler how = {.replace = o.replace, .lines.wide = chosen.grid.pattern->wide};
    how.lines.order = index_data(grid_host_array(s, chosen.grid, ARRAY_ORDER));
    if (o.weighted && sparse_require_scalar_values(s, a))
        how.weights = tn_astype(s, tn_detach(s, a->values), a->values->dtype == TN_F32 ? TN_F32 : TN_F64);
    size_t longest = (size_t)plan(s, &how, &chosen, fanout);
    how.scratch = scope_scratch(s, longest, o.weighted ? 2 * sizeof(double) : sizeof(bool));
    int64_t *picks = selection_allocate(s, &chosen);
    const double *uniforms =
        index_data(tn_random_uniform(s, generator, TN_F64, tn_shape(chosen.picks), 0, 1));
    if (!uniforms) return op_end(&call, NULL);
    memset(how.scratch, 0, longest);
    for (int64_t i = 0, at = 0; i < chosen.count; at += chosen.spans[i++].taken)
        draw(&how, chosen.spans[i], uniforms + at, picks + at);
    return op_end(&call, selection_end(s, &chosen));
}
