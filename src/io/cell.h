/* One cell of a spreadsheet, as people and their programs write it. */
#ifndef TENON_IO_CELL_H
#define TENON_IO_CELL_H

#include "io/text.h"

typedef enum {
    CELL_EMPTY,
    CELL_MISSING, /* a word for no value, such as NA */
    CELL_NUMBER,
    CELL_TEXT,
} cell_kind;

/* `decimal` is '.' or ',', and the other may then group thousands. Sets `*value` only for a number. */
cell_kind cell_read(const char *cell, char decimal, tn_dtype wide, text_number *value);

#endif
