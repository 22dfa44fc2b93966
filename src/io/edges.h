/* Edge lists: tables with a row for each entry of a square sparse matrix. docs/files.md has the rules. */
#ifndef TENON_IO_EDGES_H
#define TENON_IO_EDGES_H

#include "io/csv.h"

tn_sparse *edges_read(tn_scope *s, tn_file *file);

/*
 * The layout's columns are the source, the target and any weight. `options` gain what was found out, and the
 * rows are to be read by them.
 */
table_layout edges_find_layout(tn_scope *s, tn_load_options *options, text_lines text);

/* Whether the header calls the layout's first two columns the source and the target. */
bool edges_names_ends(const table_layout *layout);

/*
 * Overwrites with blanks the comments that follow numbers, as in "1 2 # note". Only a file that begins with
 * such numbers has them: under a header, among text or with the option `columns`, the mark may belong to a
 * cell.
 */
void edges_erase_comments(tn_scope *s, text_lines text, const tn_load_options *options);

/* Among ids that are text, fails for a comment that may be an edge, as "#news bo" may. */
void edges_check_comments(tn_scope *s, text_lines text, const table_layout *layout);

/* Whether the line ends in a dict of attributes, as NetworkX writes them. */
bool edges_has_attributes(const char *line);

/* Overwrites each line's dict with its weight, which is 1 if it has none. */
void edges_reduce_attributes(tn_scope *s, const tn_file *file, text_lines *text);

#endif
