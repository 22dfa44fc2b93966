/* CSV and TSV, as people and spreadsheets save them. */
#include "io/files.h"

static tn_tensor *table(const char *text, const tn_load_options *options) {
    return tn_load_tensor(s, put_text("table.csv", text), options);
}

#ifdef TENON_HAVE_LIBCSV
TEST(every_spelling_gives_the_same_table) {
    static const char *const spellings[] = {
        "1.5,2\n-3,1234.25\n",
        "\357\273\2771.5,2\r\n-3,1234.25",
        "1.5,2\r-3,1234.25\r",
        "a;b\r\n1,5;2\r\n-3;1234,25\r\n",
        "1,5;2\n-3;1.234,25\n",
        "1,5;2\n\u22123;1\u00a0234,25\n",
        "1.5;2\n-3;1'234.25\n",
        "1.5\t2\n-3\t1,234.25\n",
        "1,5\t2\n-3\t1234,25\n",
        "1.5|2\n-3|1234.25\n",
        "# x y\n  1.5   +2\n  -3    1.23425E3\n# end\n",
        " 1.5 , 2 \n -3 , 1234.25 \n",
        "\"a, b\",\"c\nd\"\n\"1.5\",\"2\"\n\"-3\",\"1,234.25\"\n",
        "\"1,5\",2\n-3,\"1234,25\"\n",
        "sep=;\nx;y\n1,5;2\n-3;1234,25\n",
        "Results for 2024\n\nx,y\n,\n1.5,2\n\n-3,1234.25\n\n,\n\n",
        "Results, by day; final;\n;\nL\xe4nge;y\n1,5;2\n-3;1234,25\n",
        ",,\n,x,y\n,1.5,2\n,-3,1234.25\n",
        "1.5,2,\n-3,1234.25,\n",
        "1.5,2,\n-3,1234.25\n",
        "#x,y\n1.5,2\n#paused\n#7,8\n  # say,\"when\n-3,1234.25\n",
        "% sym weighted\n% 2 3 3\n1.5\t2\n#paused at 12\n-3 \t1234.25\n",
        "Title,\nx,y\n1.5,2\n-3,1234.25\n",
        "2024\nx,y\n1.5,2\n-3,1234.25\n",
    };
    for (size_t i = 0; i < LENGTH(spellings); i++) {
        tn_tensor *t = table(spellings[i], NULL);
        if (tn_count(t) != 4) fail_msg("spelling %zu: %s", i, tn_error_message(s));
        assert_tensor(t, TN_F64, TN_SHAPE(2, 2), VALUES(1.5, 2, -3, 1234.25));
    }
    assert_tensor(table("1.5, 2, 3, 4, 5\n", NULL), TN_F64, TN_SHAPE(1, 5), VALUES(1.5, 2, 3, 4, 5));
    assert_tensor(table("sep=,\nx\n1\n", NULL), TN_F64, TN_SHAPE(1, 1), VALUES(1));
    static const char *const labelled[] = {"a\tn\nRoom 101\t5\n", "a,n\nRoom 101,5\n", "a n\nRoom 5\n"};
    for (size_t i = 0; i < LENGTH(labelled); i++)
        assert_tensor(table(labelled[i], LOAD(.columns = TN_INTS(1))), TN_F64, TN_SHAPE(1, 1), VALUES(5));
    assert_tensor(table("Title,,\n,1,2\n", LOAD(.first_line = 2)), TN_F64, TN_SHAPE(1, 2), VALUES(1, 2));
    assert_tensor(table("Year,2024\nx,y,z\n1,2,3\n", NULL), TN_F64, TN_SHAPE(1, 3), VALUES(1, 2, 3));
    assert_tensor(table("Results 2024\n1.5\n2\n", NULL), TN_F64, TN_SHAPE(2, 1), VALUES(1.5, 2));
}

TEST(empty_cells_are_nan) {
    assert_tensor(table("x\n\"\"\n1\n\n\"\"\n", NULL), TN_F64, TN_SHAPE(3, 1), VALUES(NAN, 1, NAN));
    assert_tensor(table("1,,3\n,NA,nan\nTRUE,false,-Inf\n", NULL), TN_F64, TN_SHAPE(3, 3),
                  VALUES(1, NAN, 3, NAN, NAN, NAN, 1, 0, -INFINITY));
    assert_tensor(table("a\tb\n1\t\n\t2\n", NULL), TN_F64, TN_SHAPE(2, 2), VALUES(1, NAN, NAN, 2));
    assert_tensor(table("a,b,c\n1,2,\n", NULL), TN_F64, TN_SHAPE(1, 3), VALUES(1, 2, NAN));

    enum { ROWS = 300 };
    char *late = test_memory(ROWS, 4), *end = late;
    for (int row = 1; row < ROWS; row++)
        end = stpcpy(end, "1,\n");
    stpcpy(end, "1,2\n");
    assert_fails(table(late, NULL), TN_ERR_FORMAT, "line 300, column 2: '2' is in a column with no name");
    assert_tensor(tn_select(s, table(late, LOAD(.columns = TN_INTS(0, 1))), 0, ROWS - 1), TN_F64, TN_SHAPE(2),
                  VALUES(1, 2));
}

TEST(what_is_ambiguous_is_refused_until_an_option_settles_it) {
    assert_fails(table("1;2\n3;1.234\n", NULL), TN_ERR_FORMAT,
                 "line 2, column 2: '1.234' may have decimals or thousands; set the option 'decimal'");
    assert_tensor(table("3;1.234\n", LOAD(.decimal = ',')), TN_F64, TN_SHAPE(1, 2), VALUES(3, 1234));
    assert_tensor(table("3;1.125\n", LOAD(.decimal = '.')), TN_F64, TN_SHAPE(1, 2), VALUES(3, 1.125));
    assert_fails(table("3,\"1,234\"\n", NULL), TN_ERR_FORMAT, "may have decimals or thousands");

    assert_fails(table("value\n1,5\n2,25\n", NULL), TN_ERR_FORMAT, "may be decimal commas");
    assert_fails(table("value\n1.234,5\n", NULL), TN_ERR_FORMAT, "may be decimal commas");
    assert_fails(table("a,b\n1,5,2,5\n", NULL), TN_ERR_FORMAT, "may be decimal commas");
    assert_tensor(table("value\n1,5\n2\n", LOAD(.decimal = ',')), TN_F64, TN_SHAPE(2, 1), VALUES(1.5, 2));
    assert_tensor(table("value\n1,5\n", LOAD(.separator = ',')), TN_F64, TN_SHAPE(1, 2), VALUES(1, 5));

    const char *grouped = "value\n1 234\n5 678.5\n";
    assert_fails(table(grouped, NULL), TN_ERR_FORMAT, "line 2, column 1: the blanks may part cells or group");
    assert_tensor(table(grouped, LOAD(.separator = ';')), TN_F64, TN_SHAPE(2, 1), VALUES(1234, 5678.5));
    assert_tensor(table(grouped, LOAD(.separator = ' ')), TN_F64, TN_SHAPE(2, 2), VALUES(1, 234, 5, 678.5));
    assert_tensor(table("x y\n1 234\n", NULL), TN_F64, TN_SHAPE(1, 2), VALUES(1, 234));
    assert_tensor(table("Title\n1 234\n5 67\n", NULL), TN_F64, TN_SHAPE(2, 2), VALUES(1, 234, 5, 67));

    assert_fails(table("id,2023,2024\n1,2,3\n", NULL), TN_ERR_FORMAT, "set the option 'first_line' to 2");
    assert_tensor(table("id,2023,2024\n1,2,3\n", LOAD(.first_line = 2)), TN_F64, TN_SHAPE(1, 3),
                  VALUES(1, 2, 3));
    assert_fails(table("Rows,1\nx,y\n1,2\n", NULL), TN_ERR_FORMAT,
                 "line 1, column 1: the row may be a header");
    assert_fails(table(",0,1\n0,5,6\n1,7,8\n", NULL), TN_ERR_FORMAT, "'first_line' to 2");
    assert_tensor(table(",0,1\n0,5,6\n", LOAD(.first_line = 1)), TN_F64, TN_SHAPE(2, 3),
                  VALUES(NAN, 0, 1, 0, 5, 6));
}

TEST(an_empty_row_between_rows_of_data_is_kept_or_dropped_as_asked) {
    const char *text = "x,y\n,\n1,2\n,\n3,4\n\n,\n";
    assert_fails(table(text, NULL), TN_ERR_FORMAT, "line 4: the row is empty");
    assert_fails(table("1\t2\n\t\n3\t4\n", NULL), TN_ERR_FORMAT, "the option 'empty_rows'");
    assert_tensor(table(text, LOAD(.empty_rows = TN_EMPTY_ROWS_DROP)), TN_F64, TN_SHAPE(2, 2),
                  VALUES(1, 2, 3, 4));
    assert_tensor(table(text, LOAD(.empty_rows = TN_EMPTY_ROWS_KEEP)), TN_F64, TN_SHAPE(5, 2),
                  VALUES(NAN, NAN, 1, 2, NAN, NAN, 3, 4, NAN, NAN));
    assert_tensor(table("1\t2\n\t\n\t\n\t\n3\t4", LOAD(.empty_rows = TN_EMPTY_ROWS_KEEP)), TN_F64,
                  TN_SHAPE(5, 2), VALUES(1, 2, NAN, NAN, NAN, NAN, NAN, NAN, 3, 4));
    assert_fails(table(text, LOAD(.empty_rows = TN_EMPTY_ROWS_KEEP, .dtype = TN_I32)), TN_ERR_FORMAT,
                 "line 2, column 1: '' is empty");
    assert_fails(table(text, LOAD(.empty_rows = 3)), TN_ERR_ARGUMENT, "'empty_rows'");

    /* The first run ends where the first chunk of text does, and the second fills a whole chunk. */
    static const size_t runs[] = {131071, 300000};
    for (size_t i = 0; i < LENGTH(runs); i++) {
        char *far = test_memory(2 * runs[i] + 16, 1), *end = stpcpy(far, "1,2\n");
        for (size_t row = 0; row < runs[i]; row++)
            end = stpcpy(end, ",\n");
        assert_tensor(table(far, NULL), TN_F64, TN_SHAPE(1, 2), VALUES(1, 2));
        stpcpy(end, "3,4\n");
        assert_fails(table(far, NULL), TN_ERR_FORMAT, "the row is empty");
    }
}

TEST(every_row_below_the_header_is_data) {
    const tn_load_options *unlabelled = LOAD(.columns = TN_INTS(1, 2));
    assert_tensor(table("x,y\n?,?\n1,2\n", NULL), TN_F64, TN_SHAPE(2, 2), VALUES(NAN, NAN, 1, 2));
    assert_tensor(table("x,y\n#N/A,#N/A\n1,2\n", NULL), TN_F64, TN_SHAPE(2, 2), VALUES(NAN, NAN, 1, 2));
    assert_fails(table("x,y\n-,-\n1,2\n", NULL), TN_ERR_FORMAT, "line 2, column 1: '-' is not a number");
    assert_tensor(table("x,y\nlost,lost\n1,2\n", LOAD(.text_as_nan = true)), TN_F64, TN_SHAPE(2, 2),
                  VALUES(NAN, NAN, 1, 2));
    static const char *const labelled[] = {
        "name,x,y\nant,,\nbee,1,2\n",
        "Insects,,\n,x,y\nant,,\nbee,1,2\n",
        "name,x,y\nant,,\n# a note, or two\n#paused\nbee,1,2\n",
        "name,x,y,note\r\r\nant,,,lost\r\r\nbee,1,2,seen\r\r\n",
        "\"x\" \"y\"\n\"ant\" NA NA\n\"bee\" 1 2\n",
        "x\ty\nant\tNA\tNA\nbee\t1\t2\n",
    };
    for (size_t i = 0; i < LENGTH(labelled); i++)
        assert_tensor(table(labelled[i], unlabelled), TN_F64, TN_SHAPE(2, 2), VALUES(NAN, NAN, 1, 2));
}

TEST(a_first_row_that_may_be_a_header_is_never_taken_for_data) {
    static const char *const doubtful[] = {
        "site,2020,2021\nnorth,1,2\nsouth,3,4\n",
        ",2020,2021\nnorth,1,2\nsouth,3,4\n",
        ",2020,2021\n0,1,2\n1,3,4\n",
        ",2020,2021\n5,1,2\n7,3,4\n",
        ",0.1,0.5\n0,1,2\n1,3,4\n",
        "400.5,401.5,402.5,class\n0,1,2,oak\n0,3,4,elm\n",
        "-,2020,2021\n1.1.2024,1,2\n2.1.2024,3,4\n",
        "2024-01-01 10:00,5,6\n2024-01-02 10:00,1,2\n2024-01-03 10:00,3,4\n",
        "dose,0.1,0.5\nnorth,1,2\nsouth,3,4\n",
        "2019,2020,2021,site\n0,1,2,north\n0,3,4,south\n",
        "0,1,2\n1.5,1,2\n2,3,4\n",
        "0,1,2\n1,1,2\n2,3.0,4\n",
        "0;1;2\n1;1;2\n2,5;3;4\n",
    };
    for (size_t i = 0; i < LENGTH(doubtful); i++) {
        const char *advice = "set the option 'first_line' to 2 if it is a header, and to 1 if";
        assert_fails(table(doubtful[i], NULL), TN_ERR_FORMAT, advice);
        assert_fails(table(doubtful[i], LOAD(.columns = TN_INTS(1, 2))), TN_ERR_FORMAT, advice);
        assert_fails(table(doubtful[i], LOAD(.text_as_nan = true)), TN_ERR_FORMAT, advice);
        assert_tensor(table(doubtful[i], LOAD(.columns = TN_INTS(1, 2), .first_line = 2)), TN_F64,
                      TN_SHAPE(2, 2), VALUES(1, 2, 3, 4));
    }
    assert_fails(table("Sales,,\nsite,2020,2021\nnorth,1,2\n", LOAD(.columns = TN_INTS(1, 2))), TN_ERR_FORMAT,
                 "'first_line' to 3");
    assert_fails(table("ant,,\nbee,1,2\ncat,3,4\n", LOAD(.columns = TN_INTS(1, 2))), TN_ERR_FORMAT,
                 "'first_line'");
    assert_fails(table("ant,\nbee,1\n", LOAD(.columns = TN_INTS(1))), TN_ERR_FORMAT,
                 "line 1, column 1: the row may");
    assert_tensor(table("0,1\n2,3\n", NULL), TN_F64, TN_SHAPE(2, 2), VALUES(0, 1, 2, 3));
    assert_fails(table("site,2020\nnorth,1\nsite,2020\nsouth,2\n", LOAD(.columns = TN_INTS(1))),
                 TN_ERR_FORMAT, "'first_line'");
    assert_fails(table("-,-\n1,2\n", LOAD(.text_as_nan = true)), TN_ERR_FORMAT, "'first_line'");
}

TEST(a_first_row_whose_text_recurs_is_data) {
    static const char *const plain[] = {
        "M,1,2\nF,3,4\nM,5,6\n",
        "0.5,1,2,rose\n0,3,4,iris\n0,5,6,rose\n",
        "0 1 2 {}\n0 3 4 {}\n0 5 6 {}\n",
    };
    for (size_t i = 0; i < LENGTH(plain); i++)
        assert_tensor(table(plain[i], LOAD(.columns = TN_INTS(1, 2))), TN_F64, TN_SHAPE(3, 2),
                      VALUES(1, 2, 3, 4, 5, 6));
}

TEST(a_comment_that_may_be_a_labelled_row_is_skipped_or_read_as_asked) {
    const char *text = "metric,n\n# of users,7\nvisits,4\n% done,2\n";
    assert_fails(table(text, LOAD(.columns = TN_INTS(1))), TN_ERR_FORMAT,
                 "line 2 may be a comment or a row; set the option 'comment'");
    assert_fails(table("metric,n\nvisits,4\n% done,2\n", LOAD(.columns = TN_INTS(1))), TN_ERR_FORMAT,
                 "line 3");
    assert_tensor(table(text, LOAD(.columns = TN_INTS(1), .comment = '#')), TN_F64, TN_SHAPE(2, 1),
                  VALUES(4, 2));
    assert_tensor(table(text, LOAD(.columns = TN_INTS(1), .comment = '!')), TN_F64, TN_SHAPE(3, 1),
                  VALUES(7, 4, 2));
    static const char *const marked[] = {
        "colour,x,y\n#ff0000,,\n#00ff00,1,2\n",
        ",x,y\n#ff0000,,\n#00ff00,1,2\n",
        "name;x;y\n%ant;;\nbee;1;2\n",
        "name x y\n#ant\tNA NA\nbee 1 2\n",
    };
    for (size_t i = 0; i < LENGTH(marked); i++) {
        assert_fails(table(marked[i], LOAD(.columns = TN_INTS(1, 2))), TN_ERR_FORMAT, "'comment'");
        assert_tensor(table(marked[i], LOAD(.columns = TN_INTS(1, 2), .comment = '!')), TN_F64,
                      TN_SHAPE(2, 2), VALUES(NAN, NAN, 1, 2));
    }
    assert_fails(table("name,x,n\nbee,1,2\n#ant,\"a\nb\",3\n", LOAD(.columns = TN_INTS(2))), TN_ERR_FORMAT,
                 "line 3 may be a comment");
    assert_tensor(table("name n\nant 4\n# more words than cells\nbee 2\n", LOAD(.columns = TN_INTS(1))),
                  TN_F64, TN_SHAPE(2, 1), VALUES(4, 2));
    const char *noted = "# site,2020\nname,n\n# a note, or two\nant,4\n";
    assert_fails(table(noted, LOAD(.columns = TN_INTS(1))), TN_ERR_FORMAT,
                 "line 3 may be a comment or a row");
    assert_tensor(table(noted, LOAD(.columns = TN_INTS(1), .comment = '#')), TN_F64, TN_SHAPE(1, 1),
                  VALUES(4));
    assert_tensor(table("x,y\n1,2\n#7,8\n,4\n", LOAD(.columns = TN_INTS(1))), TN_F64, TN_SHAPE(2, 1),
                  VALUES(2, 4));
    assert_fails(table(text, LOAD(.comment = '-')), TN_ERR_ARGUMENT, "'comment'");
}

TEST(floats_are_saved_unlike_a_header_and_those_of_0_1_0_still_open) {
    tn_tensor *t = tensor_of(TN_F64, TN_SHAPE(2, 3), VALUES(0, 1, 2, 1.5, 2.5, 3.5));
    const char *path = temporary_path("counting.csv");
    tn_save_tensor(s, path, t, NULL);
    assert_string_equal(content_of(path).data, "0.0,1.0,2.0\n1.5,2.5,3.5\n");
    assert_same(load(path), t);
    assert_same(table("0,1,2\n1.5,2.5,3.5\n", LOAD(.first_line = 1)), t);
}

static void assert_names(const char *path, const tn_load_options *options, const char *const *names) {
    tn_file *file = tn_file_open(s, path, options);
    assert_non_null(tn_file_read(s, file, 0));
    size_t i = 0;
    for (; names[i]; i++)
        assert_string_equal(tn_file_column_name(file, i), names[i]);
    assert_null(tn_file_column_name(file, i));
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

TEST(the_names_of_columns_are_read_and_written) {
    assert_names(put_text("a.csv", "Title\n,x,y,\n,1,2,\n"), NULL, NAMES("x", "y"));
    assert_names(put_text("a.csv", "id,x,y\na,1,2\n"), LOAD(.columns = TN_INTS(2, 1)), NAMES("y", "x"));
    assert_names(put_text("a.csv", "Rows,1\nx,y\ncm,\n1,2\n"), LOAD(.first_line = 4), NAMES("x", "y"));
    assert_names(put_text("a.csv", "\"x\" \"y\"\n\"1\" 1.5 2\n\"2\" 3 4\n"), NULL, NAMES("", "x", "y"));
    assert_names(put_text("a.csv", "1,2\n"), NULL, NAMES(NULL));
    assert_names(put_text("a.csv", "# by hand\n# x,y\n1,2\n"), NULL, NAMES("x", "y"));
    assert_names(put_text("a.csv", "# x y\n1 2\n"), NULL, NAMES("x", "y"));
    assert_names(put_text("a.csv", "# x,y\n1 2\n"), LOAD(.first_line = 2), NAMES("x", "y"));
    assert_names(put_text("a.csv", "# made by hand\n1,2\n"), NULL, NAMES(NULL));
    assert_names(put_text("a.csv", "x,y,z\n1,2,\n"), LOAD(.first_line = 2), NAMES("x", "y", "z"));

    const char *const *names = NAMES("# of legs", "a,\"b\"\tc", "größe");
    tn_tensor *t = tensor_of(TN_F64, TN_SHAPE(1, 3), VALUES(1, 2, 3));
    const char *const paths[] = {temporary_path("named.csv"), temporary_path("named.tsv")};
    for (size_t i = 0; i < LENGTH(paths); i++) {
        tn_save_tensor(s, paths[i], t, SAVE(.column_names = names, .column_count = 3));
        assert_names(paths[i], NULL, names);
        assert_same(load(paths[i]), t);
    }
    assert_fails(tn_save_tensor(s, paths[0], t, SAVE(.column_names = names, .column_count = 2)), TN_ERR_SHAPE,
                 "2 names for 3 columns");
    tn_save_tensor(s, paths[0], t, SAVE(.column_names = NAMES("1", "=A1", "3rd"), .column_count = 3));
    assert_string_equal(content_of(paths[0]).data, "'1,'=A1,3rd\n1.0,2.0,3.0\n");
    assert_names(paths[0], NULL, NAMES("1", "=A1", "3rd"));
    assert_same(load(paths[0]), t);
    assert_fails(
        tn_save_tensor(s, temporary_path("a.npy"), t, SAVE(.column_names = names, .column_count = 3)),
        TN_ERR_ARGUMENT, "no place for the names");
}

TEST(text_under_any_name_is_a_table_unless_it_is_matrix_market) {
    static const char *const names[] = {"karate.edgelist", "iris.data", "table"};
    for (size_t i = 0; i < LENGTH(names); i++)
        assert_tensor(load(put_text(names[i], "% 2 3 3\n1 2\n2 3\n")), TN_F64, TN_SHAPE(2, 2),
                      VALUES(1, 2, 2, 3));
    const char *market = "%%matrixmarket matrix coordinate real general\n2 2 1\n1 2 5\n";
    assert_true(tn_file_is_sparse(tn_file_open(s, put_text("graph", market), NULL)));
    assert_true(tn_file_is_sparse(tn_file_open(s, put_text("graph.txt", market), NULL)));
}

TEST(text_is_refused_with_its_place) {
    const char *flowers = "name,x,y\niris,1,2\n\"rose,\nred\",3,4\n";
    assert_fails(table(flowers, NULL), TN_ERR_FORMAT, "table.csv: line 2, column 1: 'iris' is not a number");
    assert_fails(table(flowers, NULL), TN_ERR_FORMAT, "tn_load_table");
    assert_fails(table("a,b\nc,d\n", NULL), TN_ERR_FORMAT, "tn_load_table");
    assert_fails(table(flowers, LOAD(.text_columns = TN_INTS(0))), TN_ERR_ARGUMENT, "tn_load_table");
    assert_tensor(table("1,2\n3,4\nthe end\n", LOAD(.last_line = 2)), TN_F64, TN_SHAPE(2, 2),
                  VALUES(1, 2, 3, 4));
    assert_fails(table("1", LOAD(.first_line = 2, .last_line = 1)), TN_ERR_ARGUMENT, "'last_line'");
    assert_tensor(table(flowers, LOAD(.columns = TN_INTS(2, 1))), TN_F64, TN_SHAPE(2, 2), VALUES(2, 1, 4, 3));
    assert_tensor(table(flowers, LOAD(.text_as_nan = true)), TN_F64, TN_SHAPE(2, 3),
                  VALUES(NAN, 1, 2, NAN, 3, 4));
    assert_fails(table(flowers, LOAD(.columns = TN_INTS(1, 3))), TN_ERR_INDEX, "the columns are 0 to 2");
    static const char *const cases[][2] = {
        {"1,2\n3,4x\n", "line 2, column 2: '4x'"},
        {"1,2\n\n3\n", "line 3, column 2: the row ends"},
        {"x,y,z\n1,2\n3,4\n", "line 2, column 3: the row ends"},
        {"x,y,z\n1,2,\n3,4\n", "line 3, column 3: the row ends"},
        {"1,2\n3,4,5\n", "line 2, column 3: '5' lies past"},
        {"1,5;2\n3.5;4\n", "line 2, column 1: '3.5' has another decimal mark"},
        {"1,2\n3,\"4\n5,6\n", "line 2, column 2: the quote is never closed"},
        {"1,2\ntotal,sum\n", "line 2, column 1: 'total'"},
        {"value\n#DIV/0!\n2\n", "line 2, column 1: '#DIV/0!'"},
        {"value\nabout 1\n2\n", "line 2, column 1: 'about 1'"},
        {"5%,$6\n7%,$8\n1,2\n", "line 1, column 1: the row may be a header or data"},
        {"x,y\n", "no numbers, only text"},
        {"\n\n", "no numbers"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_fails(table(cases[i][0], NULL), TN_ERR_FORMAT, cases[i][1]);
    assert_fails(load(put_bytes("wide.csv", BYTES("\xff\xfe"
                                                  "1\0,\0"
                                                  "2\0"))),
                 TN_ERR_FORMAT, "save it as UTF-8");
    assert_fails(table("1", LOAD(.decimal = ';')), TN_ERR_ARGUMENT, "'decimal'");
    assert_fails(table("1", LOAD(.separator = '"')), TN_ERR_ARGUMENT, "'separator'");
}

TEST(integers_are_exact_or_refused) {
    assert_tensor(table("9007199254740993,-2.0,\n", LOAD(.dtype = TN_I64)), TN_I64, TN_SHAPE(1, 2),
                  VALUES(9007199254740993, -2));
    assert_tensor(table("18446744073709551615\n", LOAD(.dtype = TN_U64)), TN_U64, TN_SHAPE(1, 1),
                  VALUES(UINT64_MAX));
    assert_fails(table("1,9007199254740993\n", NULL), TN_ERR_FORMAT,
                 "column 2: '9007199254740993' is an integer that this float would change");
    assert_fails(table("1;-9 007 199 254 740 993\n", LOAD(.text_as_nan = true)), TN_ERR_FORMAT,
                 "would change");
    assert_fails(table("100000000000000000000000\n", NULL), TN_ERR_FORMAT, "would change");
    assert_fails(table("16777217\n", LOAD(.dtype = TN_F32)), TN_ERR_FORMAT, "would change");
    assert_fails(table("511\n", LOAD(.dtype = TN_BF16)), TN_ERR_FORMAT, "would change");
    assert_fails(table("1e999\n", LOAD(.text_as_nan = true)), TN_ERR_FORMAT, "too large");
    assert_tensor(table("9007199254740994,-018446744073709551616\n", NULL), TN_F64, TN_SHAPE(1, 2),
                  VALUES(0x1p53 + 2, -0x1p64));
    assert_tensor(table("512,511.0\n", LOAD(.dtype = TN_BF16)), TN_BF16, TN_SHAPE(1, 2), VALUES(512, 512));
    assert_fails(table("1,2.5\n", LOAD(.dtype = TN_I32)), TN_ERR_FORMAT, "column 2: '2.5' is not an integer");
    assert_fails(table("1,256\n", LOAD(.dtype = TN_U8)), TN_ERR_FORMAT, "column 2: '256' is not an integer");
    assert_fails(table("1,2\n3,\n", LOAD(.dtype = TN_I32)), TN_ERR_FORMAT, "line 2, column 2: '' is empty");
}

TEST(what_is_written_reads_back_exactly) {
    const char *path = temporary_path("out.tsv");
    tn_save_tensor(s, path,
                   tn_matrix_transpose(s, tensor_of(TN_F64, TN_SHAPE(2, 2), VALUES(0.1, NAN, -0.0, 1e300))),
                   NULL);
    assert_string_equal(content_of(path).data, "0.1\t-0.0\nnan\t1e+300\n");
    for (tn_dtype dtype = TN_BOOL; dtype <= TN_F64; dtype++) {
        tn_tensor *t =
            random_tensor(dtype, TN_SHAPE(dtype == TN_F64 ? 9000 : 9, 7), 0, dtype == TN_BOOL ? 2 : 100);
        tn_save_tensor(s, path, t, NULL);
        assert_same(tn_load_tensor(s, path, LOAD(.dtype = dtype)), t);
    }
    assert_fails(tn_save_tensor(s, path, tn_zeros(s, TN_F32, TN_SHAPE(0, 2)), NULL), TN_ERR_SHAPE, "empty");
}

TEST(blank_rows_leave_no_gap_between_chunks) {
    enum { ROWS = 60000 };
    char *text = test_memory(ROWS, 16), *end = text;
    for (int row = 0; row < ROWS; row++)
        end += snprintf(end, 16, "%d;1%s\n", row, row % 7 ? "" : "\n;");
    assert_same(tn_select(s, table(text, LOAD(.dtype = TN_I64, .empty_rows = TN_EMPTY_ROWS_DROP)), 1, 0),
                tn_arange(s, TN_I64, 0, ROWS, 1));
}

TEST(one_wide_row_takes_no_memory_for_many_short_ones) {
    enum { COUNT = 100000 };
    char *text = test_memory(4, COUNT + 1);
    for (size_t i = 0; i < 2 * COUNT; i++)
        memcpy(text + 2 * i, i + 1 < COUNT ? "1," : "1\n", 3);
    tn_scope *small = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 8 << 20));
    tn_load(small, put_text("wide.csv", text), NULL);
    assert_non_null(strstr(tn_error_message(small), "line 2, column 2: the row ends"));
    tn_scope_free(small);
}

RUN_TESTS(CASE(every_spelling_gives_the_same_table), CASE(empty_cells_are_nan),
          CASE(what_is_ambiguous_is_refused_until_an_option_settles_it), CASE(text_is_refused_with_its_place),
          CASE(an_empty_row_between_rows_of_data_is_kept_or_dropped_as_asked),
          CASE(every_row_below_the_header_is_data),
          CASE(a_first_row_that_may_be_a_header_is_never_taken_for_data),
          CASE(a_first_row_whose_text_recurs_is_data),
          CASE(a_comment_that_may_be_a_labelled_row_is_skipped_or_read_as_asked),
          CASE(floats_are_saved_unlike_a_header_and_those_of_0_1_0_still_open),
          CASE(the_names_of_columns_are_read_and_written),
          CASE(text_under_any_name_is_a_table_unless_it_is_matrix_market),
          CASE(integers_are_exact_or_refused), CASE(what_is_written_reads_back_exactly),
          CASE(blank_rows_leave_no_gap_between_chunks),
          CASE(one_wide_row_takes_no_memory_for_many_short_ones))
#else
TEST(the_missing_package_is_named) {
    assert_fails(table("1,2\n", NULL), TN_ERR_UNSUPPORTED, "libcsv-dev");
}

RUN_TESTS(CASE(the_missing_package_is_named))
#endif
