/* The input is five bytes that choose the options, and then a CSV file. */
#include "fuzz/fuzz.h"

#define DEFAULTS "\0\0\0\0\0"

void fuzz(tn_scope *capped, bytes input) {
    static const int64_t columns[] = {1, 0, 1, 3, INT64_MAX, -1};
    tn_load_options options = {0};
    int flags = choose(&input, 256);
    options.format = flags & 1 ? TN_FILE_TSV : TN_FILE_CSV;
    options.text_as_nan = flags & 2;
    options.first_line = flags >> 2 & 3;
    options.empty_rows = (uint8_t)(flags >> 4 & 3);
    options.comment = flags & 64 ? '#' : 0;
    options.dtype = (tn_dtype)choose(&input, TN_F64 + 1);
    options.separator = "\0,;\t |e"[choose(&input, 7)];
    options.decimal = "\0.,"[choose(&input, 3)];
    options.columns = (tn_ints){columns, choose(&input, LENGTH(columns) + 1)};
    check_file(capped, input, options);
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
    add_seed(BYTES(DEFAULTS "x\n\"\"\n1,5\n"));
    add_seed(BYTES("\1\5\0\0\0"
                   "9223372036854775807\t-9223372036854775808\n1e3\t2.0\n"));
    add_seed(BYTES("\12\0\2\2\2"
                   "skipped\n1,5;text;3\n4;5;6\n"));
}
