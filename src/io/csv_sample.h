/* A CSV file's first rows in summary, from which its layout is found. */
#ifndef TENON_IO_CSV_SAMPLE_H
#define TENON_IO_CSV_SAMPLE_H

#include "io/csv.h"

typedef struct {
    text_lines from, after;
    int64_t cells, first, end;    /* those outside [first, end) are empty */
    int64_t values, texts, words; /* how many cells are of each kind; words are texts that could be names */
    int64_t fractions, digits;    /* of its numbers */
    int64_t text_column;          /* the first that has text */
    int64_t quotes;               /* the quotation marks that are left in its cells */
    int64_t years;                /* its cells that hold the year after their neighbour's */
    uint64_t labels[2];           /* hashes of its first and last texts, with their columns */
    bool counts;                  /* its cells are 0, 1, 2 and so on */
    bool halves;                  /* they could be the two sides of decimal commas */
} row_summary;

/* The first rows that are not empty, as one dialect cuts them. */
typedef struct {
    table_dialect dialect;
    row_summary *rows, *end;
    int64_t score; /* the digits of the numbers that the separator cuts out */
} table_sample;

/* csv_sample.c */

row_summary table_summarise(const table_rows *rows);

table_sample table_take_sample(tn_scope *s, text_lines text, table_dialect dialect);

bool table_has_value(const table_sample *m);

/* R writes no cell above the labels of rows. Its quotes, or tabs, tell such a header from a title. */
bool table_lacks_corner(const table_sample *m);

table_sample table_best_sample(tn_scope *s, text_lines text, char separator, const tn_load_options *o,
                               bool with_text);

/* csv_header.c */

/* Above the line that the options give, the header is the row of the table's width with the most names. */
const row_summary *table_header_above(tn_scope *s, text_lines above, const table_layout *layout);

/* numpy.savetxt writes its header as the last comment above the data. Sets the separator of its names. */
const row_summary *table_header_in_comment(tn_scope *s, text_lines above, int64_t width,
                                           table_dialect *dialect);

/* The first row of data in a sample that may start with titles and a header. */
const row_summary *table_find_data(tn_scope *s, const table_sample *m, const row_summary **header,
                                   bool with_text);

/* With no number to go by, the first row is the header, unless it is like the others or may be a title. */
const row_summary *table_find_text(tn_scope *s, const table_sample *m, const row_summary **header);

#endif
