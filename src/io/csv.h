/* CSV: its rows, and what is worked out about a file before they are read. docs/tables.md has the rules. */
#ifndef TENON_IO_CSV_H
#define TENON_IO_CSV_H

#include "io/cell.h"

#include <csv.h>
#include <inttypes.h>

#define TABLE_READER "tn_load_table (load_table in Python)"
#define TABLE_COMMENT_OR_ROW                                                               \
    "line %" PRId64 " may be a comment or a row; set the option 'comment' to its mark to " \
    "skip it, or to another to read it"

enum { TABLE_SAMPLE_ROWS = 200 }; /* by which a layout is found */

typedef struct {
    char separator;
    char comment;      /* the option's, which leaves no doubt */
    bool trusts_prose; /* marks before a space leave none either */
} table_dialect;

/* The rows of some lines, one at a time, without blank lines and comments. May be used on any thread. */
typedef struct {
    text_lines from, rest; /* from the present row on, and after it */
    char *cells;           /* `count` strings, end to end, that fill `used` bytes */
    int64_t count;
    size_t used, room;
    int64_t width, doubtful; /* if the caller sets the first, the line of a comment that may be such a row */
    bool ended, open_quote, stray_quote, out_of_memory;
    const tn_scope *s;
    table_dialect dialect;
    struct csv_parser parser;
} table_rows;

table_rows table_rows_open(const tn_scope *s, text_lines text, table_dialect dialect);

/* False at the end, at an open or a stray quote, for lack of memory, or once the scope is cancelled. */
bool table_rows_next(table_rows *rows);

/* With `s` NULL, on another thread; otherwise it fails the scope if the rows stopped short, but at a quote.
 */
void table_rows_close(tn_scope *s, table_rows *rows);

/* Fails if the first of the lines is a comment that may be a row of `width` cells. */
void table_check_comment(tn_scope *s, text_lines text, table_dialect dialect, int64_t width);

static inline const char *table_next_cell(const char *cell) {
    return cell + strlen(cell) + 1;
}

typedef struct {
    table_dialect dialect;
    char decimal;
    text_lines body;          /* from the first row of data */
    int64_t width;            /* the cells in a row; any more must be empty */
    int64_t first, end;       /* the columns that the header and the first rows span */
    bool labelled;            /* the first column holds text, which may start as a comment does */
    const bool *chosen;       /* for each column, whether it is to be read */
    const bool *textual;      /* and whether the options say that it is text */
    const char *const *names; /* of each column; NULL if there is no header */
    int64_t count;            /* the columns of the result */
    const int64_t *order;     /* NULL if they are those from `first` on */
    bool edges;               /* the first two of them hold the ids of nodes */
} table_layout;

/* Where a column of the result lies in the file. */
static inline int64_t table_file_column(const table_layout *layout, int64_t column) {
    return layout->order ? layout->order[column] : layout->first + column;
}

void table_check_options(tn_scope *s, const tn_load_options *options);

/* Those from `first_line` to `last_line`. */
text_lines table_chosen_lines(text_lines text, const tn_load_options *options);

/* The one that table_find_layout would take for chosen lines that may hold text. */
char table_find_separator(tn_scope *s, const tn_load_options *options, char usual, text_lines chosen);

/* `with_text` says that cells may hold text, so that there need be no number to go by. */
table_layout table_find_layout(tn_scope *s, const tn_load_options *options, char usual, text_lines text,
                               bool with_text);

/* Every row of data, as text. */
typedef struct {
    table_layout layout;
    int64_t rows;
    const text_number *places; /* row-major: each cell's offset in `cells` */
    const char *cells;         /* a row starts at the offset that it has in the layout's body */
} table_grid;

table_grid table_read_grid(tn_scope *s, tn_file *file);

/* Of edges. The places hold the weights themselves, and the ids too, as i64, unless they are `labels`. */
table_grid table_read_edges(tn_scope *s, const tn_file *file, const tn_load_options *options,
                            const table_layout *layout, bool labels);

tn_list *table_read_columns(tn_scope *s, tn_file *file);

void table_write_csv(tn_scope *s, sink *out, tn_list *tensors, const tn_save_options *options);
void table_write_tsv(tn_scope *s, sink *out, tn_list *tensors, const tn_save_options *options);

#endif
