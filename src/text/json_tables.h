/*
 * The vocabulary and the merges of a tokenizer.json. They are nearly all of the file, and Jansson would spend
 * several times as long on their nodes as the tokenizer does on its tables, so they are read apart.
 */
#ifndef TENON_TEXT_JSON_TABLES_H
#define TENON_TEXT_JSON_TABLES_H

#include "text/utf8.h"

typedef struct {
    tn_string text;
    int64_t id; /* -1 for what is no natural number */
} listed_token;

typedef struct {
    tn_string left, right; /* without `right`, a space in `left` separates them */
} listed_merge;

/* All lies in scratch memory. The strings may not be valid UTF-8. */
typedef struct {
    listed_token *tokens;
    listed_merge *merges;
    size_t token_count, merge_count;
} json_tables;

/*
 * Reads the model's "vocab" if that is an object and its "merges" if they are an array, and leaves them empty
 * in `text`, which ends with a NUL. Mistakes outside them are for the parser of the rest to find.
 */
json_tables json_take_tables(tn_scope *s, char *text, size_t *length);

#endif
