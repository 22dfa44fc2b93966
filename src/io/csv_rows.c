/* Cutting text into rows of cells, through libcsv. */
#include "base/scope.h"

#ifdef TENON_HAVE_LIBCSV
#include "io/csv.h"

#include <stdlib.h>

enum { CELL_BUFFER_STEP = 64 << 10, PARSER_OPTIONS = CSV_APPEND_NULL | CSV_REPALL_NL };

static void add_cell(void *text, size_t length, void *context) {
    table_rows *rows = context;
    if (rows->dialect.separator == ' ' && length == 0) return;
    size_t needed = rows->used + length + 1;
    if (needed > rows->room) {
        char *cells = realloc(rows->cells, 2 * needed);
        rows->out_of_memory |= !cells;
        if (!cells) return;
        rows->cells = cells;
        rows->room = 2 * needed;
    }
    memcpy(rows->cells + rows->used, text, length + 1);
    rows->used = needed;
    rows->count++;
}

static void end_row(int terminator, void *context) {
    (void)terminator;
    ((table_rows *)context)->ended = true;
}

static void parse(table_rows *rows, const char *text, size_t length) {
    if (csv_parse(&rows->parser, text, length, add_cell, end_row, rows) == length) return;
    rows->stray_quote |= csv_error(&rows->parser) == CSV_EPARSE;
    rows->out_of_memory |= !rows->stray_quote;
}

static void parse_line(table_rows *rows) {
    const char *at = rows->rest.begin, *tab;
    text_advance(&rows->rest);
    for (; rows->dialect.separator == ' ' && (tab = memchr(at, '\t', (size_t)(rows->rest.begin - at)));
         at = tab + 1) {
        parse(rows, at, (size_t)(tab - at));
        parse(rows, " ", 1);
    }
    parse(rows, at + rows->rest.verbatim, (size_t)(rows->rest.begin - at));
}

static bool is_comment(const char *line, table_dialect dialect) {
    line = dialect.separator == '\t' ? line + strspn(line, " ") : text_skip_blanks(line);
    if (dialect.comment) return *line == dialect.comment;
    return (*line == '#' || *line == '%') && !cell_is_error_code(line);
}

/* Passes over a comment, and returns whether it has the cells of a row, as "#ff0000,7" may. */
static bool skip_comment(table_rows *rows) {
    const char *marks = text_skip_blanks(rows->rest.begin);
    char after = marks[strspn(marks, "#%")];
    bool is_prose = rows->dialect.trusts_prose && (after == ' ' || after == '\n');
    if (!rows->width || rows->dialect.comment || is_prose) {
        text_advance(&rows->rest);
        return false;
    }
    csv_set_opts(&rows->parser, PARSER_OPTIONS);
    rows->ended = false;
    parse_line(rows);
    bool fits = rows->count >= rows->width || !rows->ended; /* within quotes, it would go on */
    const char *cell = rows->cells;
    for (int64_t i = 0; i < rows->count; i++, cell = table_next_cell(cell))
        fits &= i < rows->width || !*text_skip_blanks(cell);
    csv_fini(&rows->parser, NULL, NULL, NULL);
    rows->used = 0;
    rows->count = 0;
    rows->ended = true;
    return fits && !rows->out_of_memory;
}

table_rows table_rows_open(const tn_scope *s, text_lines text, table_dialect dialect) {
    table_rows rows = {.rest = text, .s = s, .dialect = dialect};
    csv_init(&rows.parser, PARSER_OPTIONS);
    csv_set_delim(&rows.parser, (unsigned char)dialect.separator);
    csv_set_blk_size(&rows.parser, CELL_BUFFER_STEP);
    return rows;
}

bool table_rows_next(table_rows *rows) {
    rows->used = 0;
    rows->count = 0;
    rows->ended = true;
    while (!rows->ended || !rows->count) {
        rows->open_quote = !rows->ended && rows->rest.begin == rows->rest.end;
        if (rows->rest.begin == rows->rest.end || scope_should_stop(rows->s)) return false;
        if (rows->ended && is_comment(rows->rest.begin, rows->dialect)) {
            int64_t line = rows->rest.line;
            if (skip_comment(rows) && !rows->doubtful) rows->doubtful = line;
            if (rows->out_of_memory) return false;
            continue;
        }
        if (rows->ended) rows->from = rows->rest;
        /* A quote that was left open would swallow the rows up to the next one, which is then out of place.
         */
        csv_set_opts(&rows->parser, (unsigned char)(PARSER_OPTIONS | (rows->ended ? 0 : CSV_STRICT)));
        rows->ended = false;
        parse_line(rows);
        if (rows->out_of_memory || rows->stray_quote) return false;
    }
    return true;
}

void table_rows_close(tn_scope *s, table_rows *rows) {
    csv_free(&rows->parser);
    free(rows->cells);
    if (scope_poll(s) && rows->out_of_memory) tn_fail(s, TN_ERR_MEMORY, "out of memory for a row's cells");
}

void table_check_comment(tn_scope *s, text_lines text, table_dialect dialect, int64_t width) {
    text_lines after = text;
    text_advance(&after);
    text.end = after.begin;
    table_rows rows = table_rows_open(s, text, dialect);
    rows.width = width;
    table_rows_next(&rows);
    table_rows_close(s, &rows);
    if (rows.doubtful) tn_fail(s, TN_ERR_FORMAT, TABLE_COMMENT_OR_ROW, rows.doubtful);
}
#endif
