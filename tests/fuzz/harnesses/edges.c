/* The input is four bytes that choose the options, and then an edge list. */
#include "fuzz/fuzz.h"

#define DEFAULTS "\0\0\0\0"
#define RENUMBERED "\1\0\0\0"

/* Every node that is numbered has an id, and ids rise. */
static void check_ids(tn_list *table, int64_t nodes) {
    tn_tensor *ids = tn_list_get(s, table, "id");
    assert_int_equal(tn_count(ids), nodes);
    const number *id = values_of(ids);
    tn_categories labels = tn_list_categories(table, 0);
    for (int64_t i = 1; i < nodes; i++)
        assert_true(labels.strings ? strcmp(labels.strings[i - 1], labels.strings[i]) < 0
                                   : id[i - 1] < id[i]);
}

void fuzz(tn_scope *capped, bytes input) {
    static const int64_t columns[] = {1, 0, 3}, sizes[] = {0, 0, 5, INT64_MAX};
    tn_load_options options = {.size = sizeof options, .format = TN_FILE_EDGES};
    int flags = choose(&input, 16);
    options.renumber = flags & 1;
    options.undirected = flags & 2;
    options.nodes = sizes[flags / 4];
    options.dtype = (tn_dtype)choose(&input, LAST_DTYPE + 1);
    options.columns = (tn_ints){columns, (size_t)choose(&input, LENGTH(columns) + 1)};
    options.first_line = choose(&input, 4);

    const char *path = put_bytes("input", input), *copy = temporary_path("copy.mtx");
    tn_file *file = tn_file_open(capped, path, &options);
    tn_sparse *a = tn_file_read_sparse(capped, file);
    if (refused(capped, path)) return;
    int64_t nodes = tn_sparse_shape(a).values[0];
    assert_int_equal(tn_sparse_shape(a).values[1], nodes);
    if (options.renumber) check_ids(tn_file_node_ids(s, file), nodes);

    tn_sparse_save(s, copy, a, NULL);
    tn_sparse *again = tn_sparse_load(s, copy, NULL);
    assert_same(tn_sparse_row_indices(s, again), tn_sparse_row_indices(s, a));
    assert_same(tn_sparse_column_indices(s, again), tn_sparse_column_indices(s, a));
    if (options.undirected && nodes && nodes < 1000)
        assert_same(
            tn_sparse_shortest_paths(s, a, 0, TN_OPTIONS(tn_sparse_paths_options, .unweighted = true)),
            tn_sparse_shortest_paths(s, tn_sparse_transpose(s, a), 0,
                                     TN_OPTIONS(tn_sparse_paths_options, .unweighted = true)));
}

void make_seeds(void) {
    add_seed(BYTES(DEFAULTS "# Nodes: 3\r\n# FromNodeId\tToNodeId\r\n0\t1\r\n2\t1\r\n"));
    add_seed(BYTES(DEFAULTS ",Weight,Target,Source\n0,1.5e3,1,\"2\"\n1,,0,0\n"));
    add_seed(BYTES(DEFAULTS "sep=;\nTitle\nfrom;to;km\n0;1;2,5\n;;\n"));
    add_seed(BYTES("\2\14\0\0"
                   "0 1 {}\n1 2 {'a': [\"}\", '\\''], 'weight': np.float64(0.5)}\n"));
    add_seed(BYTES("\14\5\3\0"
                   "9223372036854775806 0 x 7\n4294967296 1 x -9223372036854775808\n"));
    add_seed(BYTES(RENUMBERED "al bob 1\nbob \"c d\" 2\n007 '7 3\n"));
    add_seed(BYTES(RENUMBERED "src|dst\n-5|9223372036854775807\n1e3|-5\n"));
}
