/* Neighbour sampling: mini-batches for training a network on a large graph. */
#ifndef TENON_NEIGHBORS_H
#define TENON_NEIGHBORS_H

#include <tenon/sparse.h>

/** A graph and its sampling settings. Many threads may use it at once. */
typedef struct tn_neighbor_sampler tn_neighbor_sampler;

/** A fan-out that takes every neighbour. */
#define TN_ALL_NEIGHBORS (-1)

/** For tn_neighbor_sampler_new. */
typedef struct tn_neighbor_options {
    size_t size;
    /**
     * Named tensors with one row per node. They are shared, not copied, and may be memory-mapped. A batch
     * gets the rows of its input nodes from `features`, and those of its output nodes from `labels`.
     */
    tn_list *features, *labels;
    /**
     * A finite, non-negative sampling weight for each entry of the graph, in stored order. An entry of weight
     * 0 is never drawn. By default all entries are equally likely.
     */
    tn_tensor *weights;
    bool replace;  /**< Sample with replacement: a node with neighbours gets exactly the fan-out. */
    bool edge_ids; /**< Add "edge_ids" to each block: each entry's index in the graph, as i64. */
    uint8_t reserved[6];
} tn_neighbor_options;

/**
 * Creates a sampler. Row `i` of the square matrix `graph` lists the neighbours that node `i` receives from.
 * `fanouts` gives the most neighbours to draw for a node in each layer, starting with the input layer. The
 * sampler does not keep the matrix. It stores an index for each entry and each node, and a detached copy of
 * the values unless they are all 1.
 */
TN_API tn_neighbor_sampler *tn_neighbor_sampler_new(tn_scope *s, tn_sparse *graph, tn_ints fanouts,
                                                    const tn_neighbor_options *options);

/**
 * Samples the neighbourhood of `seeds`, a vector of node ids. A batcher with the option `sampler` calls this
 * for each batch. The result has these entries:
 *
 * - "output_nodes": the seeds, as i64. They may repeat.
 * - "input_nodes": the i64 ids of all the nodes reached. Each layer's output nodes come first among its input
 *   nodes, so the seeds are first of all. No other node occurs twice.
 * - "block0.pointers", "block0.indices", "block0.values" and so on for each layer; see tn_sampled_block.
 * - The sampler's features and labels, under their own names.
 *
 * Node ids and indices are on the host. A node's neighbours depend only on the generator, the layer and the
 * node, not on the other seeds or the number of threads. Time is proportional to the size of the result.
 */
TN_API tn_list *tn_sample_neighbors(tn_scope *s, tn_generator *generator, tn_neighbor_sampler *sampler,
                                    tn_tensor *seeds);

/**
 * One layer's edges from a sampled batch, as a matrix [output nodes, input nodes] with the graph's values.
 * Row or column `k` is the node `input_nodes[k]`. Layer 0 is the input layer, and the last layer's output
 * nodes are the seeds.
 */
TN_API tn_sparse *tn_sampled_block(tn_scope *s, tn_list *batch, int64_t layer);

#endif
