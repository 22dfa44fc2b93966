/* Reading a cell: decimal commas, grouped thousands, and the words that stand for values. */
#include "io/cell.h"

#include "base/arithmetic.h"

#include <strings.h>

enum { LONGEST_RESPELLED = 400, GROUP = 3 };

static const char DIGITS[] = "0123456789";

static size_t length_if_next(const char *at, const char *token) {
    return strncmp(at, token, strlen(token)) == 0 ? strlen(token) : 0;
}

/* The length of the mark at `at`, if it is one that groups thousands and a whole group follows. */
static size_t group_mark(const char *at, char decimal) {
    static const char *const marks[] = {" ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99"};
    size_t length = *at == (decimal == '.' ? ',' : '.');
    for (size_t i = 0; i < COUNT_OF(marks) && !length; i++)
        length = length_if_next(at, marks[i]);
    return length && strspn(at + length, DIGITS) == GROUP ? length : 0;
}

/* Spells what may be a number as C does. */
static bool respell(const char *at, char decimal, char out[LONGEST_RESPELLED + 1]) {
    if (strlen(at) > LONGEST_RESPELLED) return false;
    size_t minus = length_if_next(at, "\xe2\x88\x92") + (*at == '-');
    if (minus) *out++ = '-';
    at += minus ? minus : *at == '+';
    size_t digits = strspn(at, DIGITS), mark;
    if (digits && digits <= GROUP && *at != '0')
        for (; (mark = group_mark(at + digits, decimal)); digits = GROUP) {
            out = (char *)memcpy(out, at, digits) + digits;
            at += digits + mark;
        }
    for (; *at; at++) {
        if (*at == '.' && decimal != '.') return false;
        *out++ = (char)(*at == decimal ? '.' : *at);
    }
    *out = '\0';
    return true;
}

static bool read_whole(const char *text, tn_dtype wide, text_number *value) {
    text_number found;
    const char *end = text_read_number(text, wide, &found);
    if (!end || *text_skip_blanks(end)) return false;
    *value = found;
    return true;
}

cell_kind cell_read(const char *cell, char decimal, tn_dtype wide, text_number *value) {
    static const struct {
        const char *word, *number;
    } words[] = {{"NA", NULL}, {"N/A", NULL}, {"#N/A", NULL}, {"NULL", NULL}, {"TRUE", "1"}, {"FALSE", "0"}};

    cell = text_skip_blanks(cell);
    if (!*cell) return CELL_EMPTY;
    if (decimal == '.' && read_whole(cell, wide, value)) return CELL_NUMBER;
    char plain[LONGEST_RESPELLED + 1];
    if (respell(cell, decimal, plain) && read_whole(plain, wide, value)) return CELL_NUMBER;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(cell, words[i].word) == 0)
            return words[i].number && read_whole(words[i].number, wide, value) ? CELL_NUMBER : CELL_MISSING;
    return CELL_TEXT;
}
