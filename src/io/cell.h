/* One cell of a spreadsheet, as people and their programs write it. */
#ifndef TENON_IO_CELL_H
#define TENON_IO_CELL_H

#include "io/text.h"

typedef enum {
    CELL_EMPTY,
    CELL_MISSING, /* a word for no value, such as NA */
    CELL_NUMBER,
    CELL_UNFIT, /* a number that overflows, or an integer that the dtype would change, or a fraction for an
                   integer */
    CELL_TEXT,
} cell_kind;

/*
 * `decimal` is '.' or ',', and the other may then group thousands. Sets `*value`, as the text_wide_dtype of
 * `dtype`, only for a number.
 */
cell_kind cell_read(const char *cell, char decimal, tn_dtype dtype, text_number *value);

/* Whether the cell could name a column: it is text, and no spoilt number such as "12%". */
bool cell_is_name(const char *cell);

/* Whether the text starts with what a spreadsheet puts for a failed formula, such as #N/A or #DIV/0!. */
bool cell_is_error_code(const char *text);

#endif
