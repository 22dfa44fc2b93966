/* Rows large enough for the kernels to take working memory and to share the work between threads. */
#include "support/cases.h"

enum { ROWS = 500, COLUMNS = 300, ENTRIES = ROWS * COLUMNS, NODES = 2000 };

/* Whole numbers below `bound`, from an input. */
static tn_tensor *places(tn_tensor *x, int64_t bound) {
    tn_tensor *spread = tn_multiply(s, tn_reshape(s, tn_detach(s, x), TN_SHAPE(-1)), tn_int(s, 1 << 20));
    return tn_remainder(s, tn_astype(s, spread, TN_I64), tn_int(s, bound));
}

static tn_sparse *graph(tn_tensor *x) {
    return tn_sparse_from_coo(s, TN_SHAPE(NODES, NODES - 1), places(x, NODES), places(x, NODES - 1), x);
}

static tn_tensor *merged(tn_tensor *const *in) {
    return tn_sparse_values(s, tn_sparse_add(s, graph(in[0]), graph(in[1])));
}

static tn_tensor *squared_graph(tn_tensor *const *in) {
    tn_sparse *a = graph(in[0]);
    return tn_sparse_values(s, tn_spspmm(s, a, tn_sparse_transpose(s, a)));
}

static tn_tensor *drawn_neighbours(tn_tensor *const *in) {
    const tn_sparse_sample_options *options = TN_OPTIONS(tn_sparse_sample_options, .weighted = true);
    return tn_sparse_values(s, tn_sparse_sample(s, tn_generator_new(s, 1, 0), graph(tn_abs(s, in[0])),
                                                places(in[1], NODES), 0, 3, options));
}

/* One row, so that its sums are long. */
static tn_tensor *hub_products(tn_tensor *const *in) {
    tn_sparse *hub = tn_sparse_from_coo(s, TN_SHAPE(1, NODES), places(in[0], 1), places(in[0], NODES), in[0]);
    return tn_spmm(s, tn_spspmm(s, hub, graph(in[0])), in[1]);
}

RUN(fused, tn_eval(s, "tanh(a * b)", TN_LIST(s, {"a", in[0]}, {"b", tn_matrix_transpose(s, in[1])})))
RUN(total, tn_sum(s, in[0], TN_ALL_AXES, TN_DROP_AXES))
RUN(down_columns, tn_max(s, in[0], TN_AXES(0), TN_DROP_AXES))
RUN(product, tn_matmul(s, in[0], in[1]))
RUN(convolved, tn_conv2d(s, in[0], in[1], NULL))
RUN(normalised, tn_layer_norm(s, in[0], in[1], in[1], 1e-5))
RUN(rotated, tn_rope(s, in[0], tn_arange(s, TN_I64, 0, ROWS, 1), NULL))
RUN(softmax, tn_softmax(s, in[0], 1))
RUN(running, tn_cumulative_sum(s, in[0], 0, false))
RUN(sorted, tn_argsort(s, in[0], 0, TN_ASCENDING))
RUN(middle, tn_median(s, tn_detach(s, in[0]), TN_ALL_AXES, TN_DROP_AXES))
RUN(in_order, tn_sort(s, tn_detach(s, in[0]), -1, TN_DESCENDING))
RUN(best, tn_list_get(s, tn_topk(s, in[0], 10, -1, TN_LARGEST), "indices"))
RUN(taken, tn_take(s, in[0], places(in[1], ROWS), 0))
RUN(scattered, tn_scatter_add(s, in[0], places(in[1], ROWS), in[0], 0))
RUN(positive, tn_list_at(s, tn_nonzero(s, tn_relu(s, in[0])), 0))
RUN(drawn, tn_random_normal(s, tn_generator_new(s, 1, 0), TN_F32, TN_SHAPE(ENTRIES), 0, 1))
RUN(resized, tn_prepare_image(s, tn_astype(s, in[0], TN_U8),
                              TN_OPTIONS(tn_image_options, .height = 224, .width = 224)))
static tn_sparse *square_graph(tn_tensor *x) {
    return tn_sparse_from_coo(s, TN_SHAPE(NODES, NODES), places(x, NODES), places(x, NODES - 1),
                              tn_abs(s, x));
}

RUN(components, tn_sparse_connected_components(s, square_graph(in[0])))
RUN(distances, tn_sparse_shortest_paths(s, square_graph(in[0]), 1, NULL))
RUN(spread, tn_spmm(s, graph(in[0]), in[1]))
RUN(sampled, tn_sparse_values(s, tn_sddmm(s, graph(in[0]), in[1], tn_matrix_transpose(s, in[2]))))

CASES(large) = {
    ROW(eval, fused, INPUT(ROWS, COLUMNS), INPUT(COLUMNS, ROWS)),
    ROW(sum, total, INPUT(ENTRIES)),
    ROW(max, down_columns, INPUT(ROWS, COLUMNS)),
    ROW(matmul, product, INPUT(150, COLUMNS), INPUT(COLUMNS, 130)),
    ROW(matmul, product, INPUT(ROWS, COLUMNS), INPUT(COLUMNS)),
    ROW(conv2d, convolved, INPUT(4, 8, 32, 32), INPUT(8, 8, 3, 3)),
    ROW(layer_norm, normalised, INPUT(ROWS, COLUMNS), INPUT(COLUMNS)),
    ROW(rope, rotated, INPUT(4, ROWS, 64)),
    ROW(softmax, softmax, INPUT(ROWS, COLUMNS)),
    ROW(cumulative_sum, running, INPUT(ROWS, COLUMNS)),
    CONSTANT_ROW(argsort, "gives no floats", sorted, INPUT(ENTRIES)),
    CONSTANT_ROW(sort, "argsort finds its gradient", in_order, INPUT(ENTRIES)),
    CONSTANT_ROW(median, "argsort finds its gradient", middle, INPUT(ENTRIES)),
    CONSTANT_ROW(topk, "gives no floats", best, INPUT(ROWS, COLUMNS)),
    CONSTANT_ROW(topk, "gives no floats", best, INPUT(ENTRIES)),
    ROW(take, taken, INPUT(ROWS, COLUMNS), INPUT(ROWS)),
    ROW(scatter_add, scattered, INPUT(ROWS, COLUMNS), INPUT(ROWS)),
    CONSTANT_ROW(nonzero, "gives indices", positive, INPUT(ENTRIES)),
    CONSTANT_ROW(random_normal, "takes no tensor", drawn, INPUT(1)),
    CONSTANT_ROW(prepare_image, "pixels are integers", resized, INPUT_BETWEEN(0, 255, COLUMNS, COLUMNS, 3)),
    ROW(spmm, spread, INPUT(ENTRIES / 2), INPUT(NODES - 1, 8)),
    CONSTANT_ROW(sddmm, "spmm's gradient covers it", sampled, INPUT(NODES * 10), INPUT(NODES, 16),
                 INPUT(NODES - 1, 16)),
    CONSTANT_ROW(sparse_connected_components, "gives no floats", components, INPUT(ENTRIES / 2)),
    CONSTANT_ROW(sparse_shortest_paths, "is not recorded", distances, INPUT(ENTRIES / 2)),
    CONSTANT_ROW(sparse_add, "take's gradient covers it", merged, INPUT(ENTRIES / 2), INPUT(ENTRIES / 2)),
    CONSTANT_ROW(spspmm, "take's gradient covers it", squared_graph, INPUT(NODES * 4)),
    CONSTANT_ROW(sparse_sample, "take's gradient covers it", drawn_neighbours, INPUT(NODES * 4), INPUT(200)),
    CONSTANT_ROW(spspmm, "take's gradient covers it", hub_products, INPUT(NODES), INPUT(NODES - 1, 2)),
    {0},
};
