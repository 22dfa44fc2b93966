/* Edge lists, as their sources write them. */
#include "io/files.h"
#include "support/matrices.h"

#ifdef TENON_HAVE_LIBCSV
POOL_THREADS(3)

static tn_sparse *edges(const char *text, const tn_load_options *options) {
    return tn_sparse_load(s, put_text("graph.txt", text), options);
}

TEST(a_graph_without_weights_is_read_in_every_spelling) {
    static const char *const texts[] = {
        "0 1\n3 1\n0 1\n",
        "# Nodes: 3 Edges: 3\r\n# FromNodeId\tToNodeId\r\n0\t1\r\n3\t1\r\n0\t1\r\n",
        "% asym unweighted\n% 3 4 4\n0 1 \n3 1 \n\n0 1 ",
        "0,1\n3,1\n0,1\n",
        "  0   1\n\t3\t1\n0 \t1\n",
        "\xef\xbb\xbf\"a\",\"b\"\n\"0\",\"1\"\n\"3\",\"1\"\n\"0\",\"1\"\n",
        "sep=;\nMy graph;\nTarget;Source\n1;0\n1;3\n1;0\n;\n",
        ",src,dst\n0,0,1\n1,3,1\n2,0,1\n",
        "0 1 {}\n3 1 {'colour': \"it's {\", 'x': {'weight': 9}}\r\n0 1 {}\n",
        "0.000000000000000000e+00 1.000000000000000000e+00\n3.0 1.0\n000 001\n",
    };
    for (size_t i = 0; i < LENGTH(texts); i++)
        assert_matrix(edges(texts[i], NULL), TN_F64, TN_SHAPE(4, 4), VALUES(0, 3, 0), VALUES(1, 1, 1),
                      VALUES(1, 1, 1));
}

TEST(weights_are_read_in_every_spelling) {
    static const char *const texts[] = {
        "0 1 2\n2 0 -0.5\n2 2 1\n",
        "a,b,length\n0,1,2\n2,0,-5e-1\n2,2,1\n",
        "from;to;km\n0;1;2\n2;0;-0,5\n2;2;1\n",
        "Weight,Type,Source,Target\n2,Directed,0,1\n-.5,Directed,2,0\n1,Directed,2,2\n",
        "0 1 {'weight': 2}\n2 0 {'p': (1, 2), 'weight': np.float64(-0.5), 'q': 'a\\'b'}\n2 2 {}\n",
        "0,1,{'weight': 2, 'a': 1}\n2,0,{'weight': -0.5}\n2,2,{'a': 3}\n",
    };
    for (size_t i = 0; i < LENGTH(texts); i++)
        assert_matrix(edges(texts[i], NULL), TN_F64, TN_SHAPE(3, 3), VALUES(0, 2, 2), VALUES(1, 0, 2),
                      VALUES(2, -0.5, 1));
}

TEST(options_pick_the_columns_the_size_the_dtype_and_both_directions) {
    const char *text = "1 2 5 1700000000\n2 2 9007199254740993 1700000001\n";
    assert_fails(edges(text, NULL), TN_ERR_FORMAT, "which of the 4 columns");
    assert_matrix(edges(text, LOAD(.columns = TN_INTS(1, 0), .nodes = 9, .dtype = TN_F32)), TN_F32,
                  TN_SHAPE(9, 9), VALUES(2, 2), VALUES(1, 2), VALUES(1, 1));
    assert_fails(edges(text, LOAD(.columns = TN_INTS(0, 1, 2))), TN_ERR_FORMAT, "line 2, column 3");
    assert_matrix(edges(text, LOAD(.columns = TN_INTS(0, 1, 2), .dtype = TN_I64, .undirected = true)), TN_I64,
                  TN_SHAPE(3, 3), VALUES(1, 2, 2), VALUES(2, 2, 1), VALUES(5, 9007199254740993, 5));
    assert_matrix(edges("source,target\n", LOAD(.nodes = 2)), TN_F64, TN_SHAPE(2, 2), NO_VALUES, NO_VALUES,
                  NO_VALUES);
    assert_matrix(edges("9007199254740993 0\n", LOAD(.nodes = INT64_MAX)), TN_F64,
                  TN_SHAPE(INT64_MAX, INT64_MAX), VALUES(9007199254740993), VALUES(0), VALUES(1));
}

static tn_list *assert_renumbered(const char *text, numbers rows, numbers columns, numbers values) {
    tn_file *file = tn_file_open(s, put_text("graph.txt", text), LOAD(.renumber = true));
    assert_int_equal(tn_list_count(tn_file_node_ids(s, file)), 0);
    assert_matrix(tn_file_read_sparse(s, file), TN_F64, TN_SHAPE(3, 3), rows, columns, values);
    return tn_file_node_ids(s, file);
}

TEST(renumbering_sorts_integers_by_value_and_keeps_other_ids_as_text) {
    tn_list *ids =
        assert_renumbered("9223372036854775807 -4\n10 -4\n", VALUES(2, 1), VALUES(0, 0), VALUES(1, 1));
    assert_tensor(tn_list_get(s, ids, "id"), TN_I64, TN_SHAPE(3), VALUES(-4, 10, INT64_MAX));
    static const char *const files[][4] = {
        {"bob al\ncy bob\n", "al", "bob", "cy"},
        {"source,target\n\"b, c\",a b\nd,\"b, c\"\n", "a b", "b, c", "d"},
        {"b, c\ta, b\nd, e\tb, c\n", "a, b", "b, c", "d, e"},
        {"7 007\n8 7\n", "007", "7", "8"},
        {"116374117927631468606 1\n2 116374117927631468606\n", "1", "116374117927631468606", "2"},
        {"NA 0x10 {}\nTRUE NA {}\n", "0x10", "NA", "TRUE"},
    };
    for (size_t i = 0; i < LENGTH(files); i++) {
        ids = assert_renumbered(files[i][0], VALUES(1, 2), VALUES(0, 1), VALUES(1, 1));
        assert_int_equal(tn_list_categories(ids, 0).count, 3);
        for (int k = 0; k < 3; k++)
            assert_string_equal(tn_list_categories(ids, 0).strings[k], files[i][k + 1]);
    }
    assert_renumbered("a a 0.5\nb c 2\n", VALUES(0, 1), VALUES(0, 2), VALUES(0.5, 2));
    assert_renumbered("u v 0.5\nv w 2\n", VALUES(0, 1), VALUES(1, 2), VALUES(0.5, 2));
    assert_renumbered("u v weight\nu v 0.5\nv w 2\n", VALUES(0, 1), VALUES(1, 2), VALUES(0.5, 2));
    assert_renumbered("one two w\na a 0.5\nb c 2\n", VALUES(0, 1), VALUES(0, 2), VALUES(0.5, 2));
}

TEST(what_is_wrong_or_in_doubt_is_named) {
    static const char *const files[][2] = {
        {"0 1\n2\n", "line 2"},
        {"0\n1\n", "a source and a target"},
        {"0,1\n2,\n", "line 2, column 2: '' is empty"},
        {"0 1\n2 -1\n", "line 2, column 2: '-1' is no index of a node"},
        {"0 1\n2.5 1\n", "'2.5' is no index"},
        {"al bob\nbob cy\n",
         "line 1, column 1: 'al' is no index of a node; if the ids are labels, set the option 'renumber'"},
        {"0 1\n1 99999999999999999999\n", "'renumber'"},
        {"0 1\n1 4000000000\n", "the ids reach 4000000000 in only 2 edges"},
        {"0 1\n1 2 0.5\n", "line 2, column 3"},
        {"s,t,kind\n0,1,friend\n", "'friend' is no weight"},
        {"id,source,target\n7,0,1\n", "the option 'columns'"},
        {"id,a,b\n7,0,1\n", "which of the 3 columns"},
        {"src,dst,Timestamp\n0,1,1700000000\n", "which of the 3 columns"},
        {"0 1 {}\n1 2 {'weight': None}\n", "line 2, column 3: 'None' is no weight"},
        {"0 1 {}\n1 2 {'weight': 2\n", "line 2, column 3"},
        {"# nothing\n", "only comments"},
    };
    for (size_t i = 0; i < LENGTH(files); i++)
        assert_fails(edges(files[i][0], NULL), TN_ERR_FORMAT, files[i][1]);
    assert_fails(edges("0 1\n1 2\n", LOAD(.nodes = 2)), TN_ERR_FORMAT, "line 2, column 2: '2' is not below");
    assert_fails(edges("gene partner\nA B\n", LOAD(.renumber = true)), TN_ERR_FORMAT, "a header or an edge");
    assert_fails(edges("u v\nv w\n", LOAD(.renumber = true)), TN_ERR_FORMAT, "a header or an edge");
    assert_int_equal(tn_sparse_count(edges("gene partner\nA B\n", LOAD(.renumber = true, .first_line = 2))),
                     1);
    static const char *const tags[] = {"#news al\nal bo\nbo al\n", "1 al\n2 al\n#news al\n",
                                       "al,bo\nbo,al\n%5,al\n"};
    for (size_t i = 0; i < LENGTH(tags); i++) {
        assert_fails(edges(tags[i], LOAD(.renumber = true)), TN_ERR_FORMAT, "may be a comment or a row");
        assert_int_equal(tn_sparse_count(edges(tags[i], LOAD(.renumber = true, .comment = '!'))), 3);
    }
    assert_int_equal(
        tn_sparse_count(edges("# friends\n#source target\nal bo\nbo al\n", LOAD(.renumber = true))), 2);
    assert_fails(edges("a b\nb \xe9\n", LOAD(.renumber = true)), TN_ERR_FORMAT, "UTF-8");
    assert_fails(edges("0 1\n", LOAD(.columns = TN_INTS(0))), TN_ERR_ARGUMENT, "two or three");
    assert_fails(edges("0 1\n", LOAD(.columns = TN_INTS(0, 2))), TN_ERR_INDEX, "'columns' has 2");
    assert_fails(edges("0 1\n", LOAD(.nodes = 3, .renumber = true)), TN_ERR_ARGUMENT, "exclude");
    const char *market = "%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n";
    assert_fails(edges(market, LOAD(.format = TN_FILE_EDGES)), TN_ERR_FORMAT, "Matrix Market");
    assert_fails(edges(market, LOAD(.undirected = true)), TN_ERR_ARGUMENT, "for edge lists");
}

TEST(a_comment_may_follow_an_edge_of_numbers) {
    static const char *const plain[] = {
        "# a graph\n0 1 # a, b\n3 1\n0 1 # c\n",
        "0 1 # a; \"b\r\n3 1 # c; d\r\n0 1 #\r\n",
        "0\t1\t# a\n3\t1\n0\t1 # b\n",
        "0,1\n3, 1 # a\n0,1\n",
        "0 1 {} # a\n3 1 {'colour': 'a # b'} # c\n0 1 {}\n",
    };
    for (size_t i = 0; i < LENGTH(plain); i++)
        assert_matrix(edges(plain[i], NULL), TN_F64, TN_SHAPE(4, 4), VALUES(0, 3, 0), VALUES(1, 1, 1),
                      VALUES(1, 1, 1));
    assert_renumbered("5 5 0.5 # x\n6 7 2e0 # y\n", VALUES(0, 1), VALUES(0, 2), VALUES(0.5, 2));
    assert_int_equal(tn_sparse_count(edges("0 1 ! a\n1 0\n", LOAD(.comment = '!'))), 2);
    assert_fails(edges("source,target\n0,1 # a\n", NULL), TN_ERR_FORMAT, "1 # a");
}

TEST(a_cell_keeps_its_mark) {
    static const char *const files[][2] = {{"b #a\nc b\n", "#a"},
                                           {"b C#\nc b\n", "C#"},
                                           {"b,Room #5\nc,b\n", "Room #5"},
                                           {"source,target\nb,1 2 # 5\nc,b\n", "1 2 # 5"},
                                           {"b,\"a # 5\"\nc,b\n", "a # 5"}};
    for (size_t i = 0; i < LENGTH(files); i++) {
        tn_list *ids = assert_renumbered(files[i][0], VALUES(1, 2), VALUES(0, 1), VALUES(1, 1));
        assert_string_equal(tn_list_categories(ids, 0).strings[0], files[i][1]);
    }
    static const char *const weighted[] = {
        "source target colour weight\n0 1 #ff0000 7\n1 0 #00ff00 8\n",
        "source\ttarget\tlabel\tweight\n0\t1\t# of calls\t7\n1\t0\t# of texts\t8\n",
        "source,target,label,weight\n0,1,\"x\n1,2 # y\",7\n1,0,z,8\n",
    };
    for (size_t i = 0; i < LENGTH(weighted); i++)
        assert_matrix(edges(weighted[i], NULL), TN_F64, TN_SHAPE(2, 2), VALUES(0, 1), VALUES(1, 0),
                      VALUES(7, 8));
    assert_matrix(edges("0,1,#N/A\n1,0,#N/A\n", NULL), TN_F64, TN_SHAPE(2, 2), VALUES(0, 1), VALUES(1, 0),
                  VALUES(NAN, NAN));
}

TEST(an_edge_that_starts_with_a_mark_is_never_dropped) {
    static const char *const files[] = {"source\ttarget\nal\tbo\n##ing\tal\n", "##ing al\nal bo\nbo al\n",
                                        "#\tal\nal\tbo\nbo\tal\n", "source,target\nal,bo\n# x,cy\n"};
    for (size_t i = 0; i < LENGTH(files); i++)
        assert_fails(edges(files[i], LOAD(.renumber = true)), TN_ERR_FORMAT, "may be a comment");
}

TEST(only_the_format_makes_the_file_sparse_to_every_reader) {
    const char *path = put_text("graph.edges", "0 1\n4 2\n");
    assert_tensor(load(path), TN_F64, TN_SHAPE(2, 2), VALUES(0, 1, 4, 2));
    const tn_load_options *options = LOAD(.format = TN_FILE_EDGES);
    assert_true(tn_file_is_sparse(tn_file_open(s, path, options)));
    assert_string_equal(tn_signature_text(tn_load_signature(s, path, options)), "f64[5, 5]");
    assert_fails(tn_load(s, path, options), TN_ERR_FORMAT, "sparse");
    assert_fails(tn_file_read(s, tn_file_open(s, path, options), 0), TN_ERR_FORMAT, "sparse");
    assert_fails(tn_sparse_save(s, path, tn_sparse_load(s, path, NULL), SAVE(.format = TN_FILE_EDGES)),
                 TN_ERR_UNSUPPORTED, "only read");
}

TEST(a_file_of_many_chunks_keeps_its_order_and_its_line_numbers) {
    enum { EDGES = 80000, ROOM = 40 };
    tn_tensor *ends = random_tensor(TN_I32, TN_SHAPE(2, EDGES), 0, 1e6);
    const number *id = values_of(ends);
    char *text = test_memory(EDGES + 1, ROOM), *end = text;
    for (int k = 0; k < EDGES; k++)
        end += snprintf(end, ROOM, "%d\t%d\t%d\n%s", (int)id[k], (int)id[EDGES + k], k,
                        k % 1000 ? "" : "# more\n");
    tn_sparse *a = edges(text, NULL);
    assert_same(tn_sparse_row_indices(s, a), tn_select(s, ends, 0, 0));
    assert_same(tn_sparse_column_indices(s, a), tn_select(s, ends, 0, 1));
    assert_same(tn_sparse_values(s, a), tn_arange(s, TN_F64, 0, EDGES, 1));
    snprintf(end, ROOM, "1\tx\t2\n");
    assert_fails(edges(text, NULL), TN_ERR_FORMAT, "line 80081, column 2");
}

RUN_TESTS(CASE(a_graph_without_weights_is_read_in_every_spelling), CASE(weights_are_read_in_every_spelling),
          CASE(options_pick_the_columns_the_size_the_dtype_and_both_directions),
          CASE(renumbering_sorts_integers_by_value_and_keeps_other_ids_as_text),
          CASE(what_is_wrong_or_in_doubt_is_named), CASE(a_comment_may_follow_an_edge_of_numbers),
          CASE(a_cell_keeps_its_mark), CASE(an_edge_that_starts_with_a_mark_is_never_dropped),
          CASE(only_the_format_makes_the_file_sparse_to_every_reader),
          CASE(a_file_of_many_chunks_keeps_its_order_and_its_line_numbers))
#else
TEST(without_libcsv_the_package_is_named) {
    assert_fails(tn_sparse_load(s, put_text("graph.txt", "0 1\n"), NULL), TN_ERR_UNSUPPORTED, "libcsv");
    assert_fails(tn_sparse_load(s, put_text("graph", "0 1\n"), LOAD(.format = TN_FILE_EDGES)),
                 TN_ERR_UNSUPPORTED, "libcsv");
}

RUN_TESTS(CASE(without_libcsv_the_package_is_named))
#endif
