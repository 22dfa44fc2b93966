/* CSV: the walk over its cells, and what is worked out about a file before its numbers are read. */
#ifndef TENON_IO_CSV_H
#define TENON_IO_CSV_H

#include "io/cell.h"

/* A walk over the cells of some lines. The callbacks' own state follows it in a larger struct. */
typedef struct table_walk table_walk;
struct table_walk {
    char separator;
    void (*cell)(table_walk *walk, const char *text);
    void (*row)(table_walk *walk); /* after its cells; there is none for a comment */
    text_lines rest;               /* from the line on which the row starts */
    int64_t column;                /* from 0; for `row`, the number of cells */
    bool stopped;                  /* for a callback to set */
    bool in_comment, row_ended;
};

typedef enum { WALK_DONE, WALK_OPEN_QUOTE, WALK_NO_MEMORY } walk_result;

/* Safe on any thread. */
walk_result table_walk_over(table_walk *walk, text_lines text);

/* The columns that are to be read. */
typedef struct {
    const bool *marks; /* NULL for all */
    int64_t count;
} column_set;

static inline bool column_is_in(column_set set, int64_t column) {
    return !set.marks || (column < set.count && set.marks[column]);
}

typedef struct {
    char separator, decimal;
    column_set chosen;
    text_lines body;              /* from the first row of numbers */
    int64_t width;                /* the cells in a row; any more must be empty */
    int64_t first_used, end_used; /* the columns that the header and the first rows span */
} table_layout;

/* `separator` is the one to take if the file shows none. */
table_layout table_find_layout(tn_scope *s, text_lines text, char separator, const tn_load_options *options);

#endif
