/* An edge list's comments: those that end a line, as in "1 2 # note", and those that may be edges. */
#include "base/scope.h"

#ifdef TENON_HAVE_LIBCSV
#include "io/edges.h"

/* Where the numbers that start a line end, if there are at least two; otherwise NULL. */
static const char *after_numbers(const char *line, const char *separators) {
    const char *end = line;
    int count = 0;
    for (;; count++) {
        const char *number = end + strspn(end, separators);
        if (!strspn(number, "0123456789+-.")) break;
        end = number + strspn(number, "0123456789+-.eE");
    }
    return count > 1 ? end : NULL;
}

static bool starts_comment(const char *at, char mark) {
    const char *found = text_skip_blanks(at);
    return found != at && *found == mark && strchr(" \t\n", found[1]);
}

void edges_erase_comments(tn_scope *s, text_lines text, const tn_load_options *o) {
    char mark = (char)(o->comment ? o->comment : '#');
    /* Ids that are text may hold blanks, unless blanks separate them. */
    const char *separators = !o->renumber ? " \t,;|" : o->separator && o->separator != ' ' ? "" : " ";
    if (o->columns.count) return;
    while (text.begin < text.end && !(text_is_row(text.begin, mark) && text_is_row(text.begin, '%')))
        text_advance(&text);
    const char *end = text.begin < text.end ? after_numbers(text.begin, separators) : NULL;
    if (!end || (*text_skip_blanks(end) != '\n' && !starts_comment(end, mark))) return;
    const char *next = NULL;
    for (; text.begin < text.end && scope_poll(s); text_advance(&text)) {
        if (!next || next < text.begin) next = memchr(text.begin, mark, (size_t)(text.end - text.begin));
        if (!next) return;
        const char *line_end = memchr(text.begin, '\n', (size_t)(text.end - text.begin));
        end = next < line_end ? after_numbers(text.begin, separators) : NULL;
        if (!end || !starts_comment(end, mark)) continue;
        memset((char *)end, ' ', (size_t)(line_end - end));
        memset((char *)end + text.verbatim, ' ', (size_t)(line_end - end));
    }
}

void edges_check_comments(tn_scope *s, text_lines text, const table_layout *layout) {
    bool below_header = !edges_names_ends(layout);
    table_dialect dialect = layout->dialect;
    dialect.trusts_prose = true;
    for (; text.begin < text.end && scope_poll(s); text_advance(&text)) {
        const char *start = text_skip_blanks(text.begin);
        if (*start != '#' && *start != '%')
            below_header |= *start != '\n';
        else if (below_header)
            table_check_comment(s, text, dialect, layout->width);
    }
}
#endif
