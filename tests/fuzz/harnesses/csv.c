/* The input is five bytes that choose the options, and then a CSV file. */
#include "fuzz/fuzz.h"

#define DEFAULTS "\0\0\0\0\0"

static const char **names_of(const tn_list *table) {
    const char **names = (const char **)test_memory(tn_list_count(table), sizeof *names);
    for (size_t i = 0; i < tn_list_count(table); i++)
        names[i] = tn_list_name(table, i);
    return names;
}

/* The columns of text whose cells are all empty, which a file cannot tell from missing numbers. */
static tn_ints blank_columns(const tn_list *table) {
    int64_t *places = test_memory(tn_list_count(table), sizeof *places);
    size_t count = 0;
    for (size_t i = 0; i < tn_list_count(table); i++) {
        tn_categories strings = tn_list_categories(table, i);
        if (strings.count == 1 && !**strings.strings) places[count++] = (int64_t)i;
    }
    return (tn_ints){places, count};
}

/* A table that is saved comes back the same. */
static void check_table(tn_scope *capped, bytes content, tn_load_options options) {
    const char *path = put_bytes("input", content), *copy = temporary_path("copy");
    options.size = sizeof options;
    tn_list *table = tn_load_table(capped, path, &options);
    if (refused(capped, path) || tn_dtype_kind(options.dtype) == TN_KIND_COMPLEX) return;
    tn_save(s, copy, table,
            SAVE(.format = options.format, .column_names = names_of(table),
                 .column_count = tn_list_count(table)));
    tn_list *again = tn_load_table(s, copy,
                                   LOAD(.format = options.format, .dtype = options.dtype,
                                        .last_line = INT64_MAX, .text_columns = blank_columns(table)));
    assert_ok();
    assert_int_equal(tn_list_count(again), tn_list_count(table));
    for (size_t i = 0; i < tn_list_count(table); i++) {
        assert_string_equal(tn_list_name(again, i), tn_list_name(table, i));
        tn_tensor *column = tn_list_at(s, table, i), *back = tn_list_at(s, again, i);
        assert_int_equal(tn_count(back), tn_count(column));
        tn_categories strings = tn_list_categories(table, i);
        if (!tn_count(column)) continue; /* no cell shows a dtype */
        assert_alike(back, column, 0);
        assert_int_equal(tn_list_categories(again, i).count, strings.count);
        for (size_t k = 0; k < strings.count; k++)
            assert_string_equal(tn_list_categories(again, i).strings[k], strings.strings[k]);
    }
}

void fuzz(tn_scope *capped, bytes input) {
    static const int64_t columns[] = {1, 0, 1, 3, INT64_MAX, -1};
    tn_load_options options = {0};
    int flags = choose(&input, 256);
    options.format = flags & 1 ? TN_FILE_TSV : TN_FILE_CSV;
    options.text_as_nan = flags & 2;
    options.first_line = flags >> 2 & 3;
    options.empty_rows = (uint8_t)(flags >> 4 & 3);
    options.comment = flags & 64 ? '#' : 0;
    options.dtype = (tn_dtype)choose(&input, LAST_DTYPE + 1);
    options.separator = "\0,;\t |e"[choose(&input, 7)];
    options.decimal = "\0.,"[choose(&input, 3)];
    options.columns = (tn_ints){columns, choose(&input, LENGTH(columns) + 1)};
    check_file(capped, input, options);
    if (flags & 128) options.text_columns = (tn_ints){columns + 1, 1};
    check_table(capped, input, options);
}

void make_seeds(void) {
    add_seed(BYTES(DEFAULTS "a,b,c\n1,2.5,-3e2\nNA,,TRUE\n#N/A,inf,NULL\n"));
    add_seed(
        BYTES(DEFAULTS "\xef\xbb\xbfResults 2024\r\n\r\nx;y\r\n1.234,5;1 234\r\n# note\r\n-0,5;1'234\r\n"));
    add_seed(BYTES(DEFAULTS "\"a\nb\",\"c\"\"\"\r\"1,234.5\",\"2\"\r"));
    add_seed(BYTES(DEFAULTS "  1  2 3\n4 5   6 \n"));
    add_seed(BYTES(DEFAULTS "|x|y|\n|1\xc2\xa0"
                            "234|\xe2\x88\x92"
                            "2|\n"));
    add_seed(BYTES(DEFAULTS ",0,1\n0,12%,#DIV/0!\n"));
    add_seed(BYTES("\40\0\0\0\0"
                   "% note\nname,x\n#a,9007199254740993\n,\n#paused\nb,?\n"));
    add_seed(BYTES(DEFAULTS "w,w,,'2020\r\n'=1+1,007,\"a\r\nb\",1\r\nNA,?,\xc3\xa9,2\r\nTotal,$5,,4\r\n"));
    add_seed(BYTES("\200\0\0\0\0"
                   "who;where\n1;New York\n2;\"1,2\"\n"));
    add_seed(BYTES(DEFAULTS "x\n\"\"\n1,5\n"));
    add_seed(BYTES("\1\5\0\0\0"
                   "9223372036854775807\t-9223372036854775808\n1e3\t2.0\n"));
    add_seed(BYTES("\12\0\2\2\2"
                   "skipped\n1,5;text;3\n4;5;6\n"));
}
