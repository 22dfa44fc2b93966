/* Neighbour sampling: a graph kept in rows, and the blocks that are drawn from it around some seeds. */
#include "sparse/matrix.h"

#include <math.h>
#include <stdio.h>
#include <tenon/create.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/index.h>
#include <tenon/neighbors.h>
#include <tenon/reduce.h>
#include <tenon/view.h>

struct tn_neighbor_sampler {
    handle handle;
    /* The graph's rows, on the host, without the entries of weight 0. */
    tn_tensor *pointers, *neighbours;
    tn_tensor *values;             /* of those entries; of rank 0 if all are 1 */
    tn_tensor *weights, *ceilings; /* of the entries, and the greatest in each row; or NULL */
    tn_tensor *edge_ids;           /* or NULL */
    tn_list *features, *labels;
    bool replace;
    int64_t nodes, layers, fanouts[];
};

static void sampler_destroy(void *object) {
    tn_neighbor_sampler *self = object;
    void *held[] = {self->pointers, self->neighbours, self->values,   self->weights,
                    self->ceilings, self->edge_ids,   self->features, self->labels};
    for (size_t i = 0; i < COUNT_OF(held); i++)
        tn_release(held[i]);
}

static void check_fanouts(tn_scope *s, tn_ints fanouts) {
    if (ints_check(s, fanouts, "fanouts") && fanouts.count == 0)
        tn_fail(s, TN_ERR_ARGUMENT, "there are no fanouts; give one for each layer");
    for (size_t i = 0; scope_ok(s) && i < fanouts.count; i++)
        if (fanouts.values[i] < TN_ALL_NEIGHBORS)
            tn_fail(s, TN_ERR_ARGUMENT, "a fanout is a count, or -1 for all neighbours; got %" PRId64,
                    fanouts.values[i]);
}

/* As floats on the host. */
static tn_tensor *checked_weights(tn_scope *s, tn_tensor *weights, int64_t entries) {
    if (weights->rank != 1 || weights->count != entries)
        tn_fail(s, TN_ERR_SHAPE, "the graph has %" PRId64 " entries, but the weights are %s", entries,
                LABEL(weights));
    op_require_taken(s, weights->dtype, OP_TAKES_REAL);
    tn_dtype dtype = dtype_size(weights->dtype) <= 4 ? TN_F32 : TN_F64;
    weights = tn_astype(s, tn_to_device(s, tn_detach(s, weights), TN_CPU), dtype);
    if (!tn_count(weights)) return weights;
    double least = tn_item_float(s, tn_min(s, weights, TN_ALL_AXES, TN_DROP_AXES));
    double most = tn_item_float(s, tn_max(s, weights, TN_ALL_AXES, TN_DROP_AXES));
    if (least < 0 || !isfinite(most * (double)entries))
        tn_fail(s, TN_ERR_ARGUMENT, "weights must not be negative, and must have a finite sum; got %g",
                least < 0 ? least : most);
    return weights;
}

/* The rows of `x` at `places`, or all for NULL, in memory of their own. */
static tn_tensor *copy_of(tn_scope *s, tn_tensor *x, tn_tensor *places) {
    return places ? sparse_pick(s, x, places) : tn_copy(s, x);
}

static tn_tensor *values_to_keep(tn_scope *s, tn_tensor *values, tn_tensor *places) {
    values = tn_detach(s, values);
    bool are_ones = tn_rank(values) == 1 && tn_count(values) &&
                    tn_item_int(s, tn_all(s, tn_equal(s, values, tn_int(s, 1)), TN_ALL_AXES, TN_DROP_AXES));
    return are_ones ? tn_copy(s, tn_select(s, values, 0, 0)) : copy_of(s, values, places);
}

/* It sorts a pattern of its own, so that the caller's is not left holding the forms that this takes. */
static void keep_graph(tn_scope *s, tn_neighbor_sampler *self, tn_sparse *graph,
                       const tn_neighbor_options *o) {
    int64_t entries = tn_sparse_count(graph);
    tn_tensor *weights = o->weights ? checked_weights(s, o->weights, entries) : NULL;
    tn_tensor *drawable = weights ? tn_list_at(s, tn_nonzero(s, weights), 0) : NULL;
    tn_tensor *rows = pattern_host_array(s, graph->view, ARRAY_LINES);
    tn_tensor *columns = pattern_host_array(s, pattern_along(graph->view, 1), ARRAY_LINES);
    pattern_view g = pattern_new(s, tn_sparse_shape(graph), sparse_pick(s, rows, drawable),
                                 sparse_pick(s, columns, drawable), 0);
    tn_tensor *order = pattern_host_array(s, g, ARRAY_ORDER);
    tn_tensor *places = drawable ? sparse_pick(s, drawable, order) : order;

    self->pointers = handle_retain(pattern_host_array(s, g, ARRAY_POINTERS));
    self->neighbours = handle_retain(pattern_host_array(s, g, ARRAY_SORTED_ACROSS));
    self->values = handle_retain(values_to_keep(s, graph->values, places));
    if (o->edge_ids && scope_ok(s)) {
        tn_dtype dtype = index_dtype(graph->view.pattern->wide);
        self->edge_ids =
            handle_retain(places ? tn_astype(s, places, dtype) : tn_arange(s, dtype, 0, entries, 1));
    }
    if (weights) {
        self->weights = handle_retain(copy_of(s, weights, places));
        self->ceilings =
            handle_retain(group_fold(s, by_line(g), sparse_pick(s, weights, drawable), REDUCE_MAX));
    }
}

/* A list of its own, since the caller may append to theirs. */
static tn_list *keep_node_data(tn_scope *s, tn_list *given, const char *what, int64_t nodes) {
    tn_list *kept = tn_list_new(s);
    for (size_t i = 0; scope_ok(s) && i < tn_list_count(given); i++) {
        const char *name = tn_list_name(given, i);
        tn_tensor *x = tn_list_at(s, given, i);
        if (x && (x->rank == 0 || x->shape[0] != nodes))
            tn_fail(s, TN_ERR_SHAPE, "%s need a row for each of %" PRId64 " nodes, but '%s' is %s", what,
                    nodes, name ? name : "", LABEL(x));
        tn_list_append(s, kept, name, x);
    }
    return handle_retain(kept);
}

tn_neighbor_sampler *tn_neighbor_sampler_new(tn_scope *s, tn_sparse *graph, tn_ints fanouts,
                                             const tn_neighbor_options *options) {
    op_call call;
    if (!op_begin(&call, s, "neighbor_sampler_new", MATRIX(graph))) return NULL;
    s->device = TN_CPU;
    tn_neighbor_options o = {0};
    scope_read_options(s, &o, offsetof(tn_neighbor_options, reserved), options);
    if (graph->shape[0] != graph->shape[1])
        tn_fail(s, TN_ERR_SHAPE, "the graph must be square, got %s", SPARSE_LABEL(graph));
    check_fanouts(s, fanouts);
    tn_neighbor_sampler *self =
        handle_new(s, sizeof *self, (uint64_t)fanouts.count * sizeof(int64_t), sampler_destroy);
    if (!self) return op_end(&call, NULL);
    self->replace = o.replace;
    self->nodes = graph->shape[0];
    for (; self->layers < (int64_t)fanouts.count; self->layers++)
        self->fanouts[self->layers] = fanouts.values[self->layers];
    self->features = keep_node_data(s, o.features, "features", self->nodes);
    self->labels = keep_node_data(s, o.labels, "labels", self->nodes);
    keep_graph(s, self, graph, &o);
    /* What would fail every batch, such as a name that is taken, fails here. */
    tn_sample_neighbors(s, tn_generator_new(s, 0, 0), self, index_array_new(s, 0, true));
    return op_end(&call, self);
}

typedef struct {
    char text[48];
} part_name;

static part_name name_part(int64_t layer, const char *part) {
    part_name name;
    snprintf(name.text, sizeof name.text, "block%" PRId64 ".%s", layer, part);
    return name;
}

/* Adds the block whose rows are `nodes` to `batch`, and returns the nodes of its columns. */
static tn_tensor *add_block(tn_scope *s, tn_list *batch, const tn_neighbor_sampler *self, int64_t layer,
                            tn_tensor *nodes, uint64_t seed) {
    line_spans spans = {sparse_pick(s, self->pointers, nodes),
                        sparse_pick(s, tn_slice(s, self->pointers, 0, 1, TN_END, 1), nodes)};
    sampling draws = {.fanout = self->fanouts[layer],
                      .replace = self->replace,
                      .weights = self->weights,
                      .seed = seed,
                      .streams = nodes};
    if (self->weights) draws.ceilings = tn_astype(s, sparse_pick(s, self->ceilings, nodes), TN_F64);
    const sampling *how = draws.fanout == TN_ALL_NEIGHBORS ? NULL : &draws;
    tn_tensor *pointers = host_patterns()->pick_pointers(s, spans, how);
    tn_tensor *picks = host_patterns()->pick(s, spans, pointers, how);
    renumbering reached =
        host_patterns()->number(s, nodes, sparse_pick(s, self->neighbours, picks), self->nodes);

    tn_list_append(s, batch, name_part(layer, "pointers").text, pointers);
    tn_list_append(s, batch, name_part(layer, "indices").text, reached.lines);
    tn_list_append(s, batch, name_part(layer, "values").text,
                   self->values->rank ? sparse_pick(s, self->values, picks)
                                      : tn_copy(s, tn_broadcast_to(s, self->values, tn_shape(picks))));
    if (self->edge_ids)
        tn_list_append(s, batch, name_part(layer, "edge_ids").text,
                       tn_astype(s, sparse_pick(s, self->edge_ids, picks), TN_I64));
    return reached.origins;
}

static void add_node_data(tn_scope *s, tn_list *batch, tn_list *data, tn_tensor *nodes) {
    for (size_t i = 0; i < tn_list_count(data); i++)
        tn_list_append(s, batch, tn_list_name(data, i), sparse_pick(s, tn_list_at(s, data, i), nodes));
}

tn_list *tn_sample_neighbors(tn_scope *s, tn_generator *generator, tn_neighbor_sampler *sampler,
                             tn_tensor *seeds) {
    op_call call;
    if (!op_begin(&call, s, "sample_neighbors", OPERANDS(seeds))) return NULL;
    if (!scope_require(s, sampler, "sampler") || !sampler) return op_end(&call, NULL);
    s->device = TN_CPU;
    int64_t size = sampler->nodes;
    seeds = tn_copy(s, tn_astype(s, sparse_checked_indices(s, seeds, "seeds", &size), TN_I64));

    tn_list *batch = TN_LIST(s, {"output_nodes", seeds});
    tn_tensor *nodes = seeds;
    for (int64_t layer = sampler->layers - 1; layer >= 0 && scope_ok(s); layer--) {
        tn_mark mark = tn_scope_mark(s);
        nodes = add_block(s, batch, sampler, layer, nodes, sparse_draw_seed(s, generator));
        tn_scope_tidy(s, mark, TN_KEEP(nodes));
    }
    tn_list_append(s, batch, "input_nodes", nodes);
    add_node_data(s, batch, sampler->features, nodes);
    add_node_data(s, batch, sampler->labels, seeds);
    return op_end(&call, batch);
}

tn_sparse *tn_sampled_block(tn_scope *s, tn_list *batch, int64_t layer) {
    op_call call;
    if (!op_begin(&call, s, "sampled_block", NO_OPERANDS)) return NULL;
    if (scope_require(s, batch, "batch") && tn_list_find(batch, name_part(layer, "pointers").text) < 0)
        tn_fail(s, TN_ERR_INDEX, "the batch has no block for layer %" PRId64, layer);
    if (!scope_ok(s)) return op_end(&call, NULL);
    tn_tensor *pointers = tn_list_get(s, batch, name_part(layer, "pointers").text);
    tn_tensor *indices = tn_list_get(s, batch, name_part(layer, "indices").text);
    tn_tensor *values = tn_list_get(s, batch, name_part(layer, "values").text);
    int64_t columns = layer > 0 ? tn_count(tn_list_get(s, batch, name_part(layer - 1, "pointers").text)) - 1
                                : tn_count(tn_list_get(s, batch, "input_nodes"));
    return op_end(
        &call, tn_sparse_from_csr(s, TN_SHAPE(tn_count(pointers) - 1, columns), pointers, indices, values));
}
