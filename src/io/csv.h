/* CSV: its rows, and what is worked out about a file before they are read. docs/files.md has the rules. */
#ifndef TENON_IO_CSV_H
#define TENON_IO_CSV_H

#include "io/cell.h"

#include <csv.h>

typedef struct {
    char separator;
    char comment; /* the option's, which leaves no doubt */
} table_dialect;

/* The rows of some lines, one at a time, without blank lines and comments. May be used on any thread. */
typedef struct {
    text_lines from, rest; /* from the present row on, and after it */
    char *cells;           /* `count` strings, end to end, that fill `used` bytes */
    int64_t count;
    size_t used, room;
    int64_t width, doubtful; /* if the caller sets the first, the line of a comment that may be such a row */
    bool ended, open_quote, out_of_memory;
    const tn_scope *s;
    table_dialect dialect;
    struct csv_parser parser;
} table_rows;

table_rows table_rows_open(const tn_scope *s, text_lines text, table_dialect dialect);

/* False at the end, at an open quote, for lack of memory, or once the scope is cancelled. */
bool table_rows_next(table_rows *rows);

/* With `s` NULL, on another thread; otherwise it fails the scope if the rows stopped short, but at a quote.
 */
void table_rows_close(tn_scope *s, table_rows *rows);

static inline const char *table_next_cell(const char *cell) {
    return cell + strlen(cell) + 1;
}

typedef struct {
    table_dialect dialect;
    char decimal;
    text_lines body;    /* from the first row of data */
    int64_t width;      /* the cells in a row; any more must be empty */
    int64_t first, end; /* the columns that the header and the first rows span */
    bool labelled;      /* the first column holds text, which may start as a comment does */
    const bool *chosen; /* for each column, whether it is to be read */
} table_layout;

/* Also gives the file the names of the columns that are to be read. */
table_layout table_find_layout(tn_scope *s, tn_file *file, text_lines text);

void table_write_csv(tn_scope *s, sink *out, tn_list *tensors, const tn_save_options *options);
void table_write_tsv(tn_scope *s, sink *out, tn_list *tensors, const tn_save_options *options);

#endif
