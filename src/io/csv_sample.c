/* Summarising a CSV file's first rows, and choosing the separator that cuts them best. */
#include "base/arithmetic.h"
#include "base/scope.h"

#ifdef TENON_HAVE_LIBCSV
#include "io/csv_sample.h"

#include <math.h>

enum { SAMPLE_BYTES = 1 << 20, FIRST_YEAR = 1700, LAST_YEAR = 2200 };

static bool is_fraction(const char *number) {
    return strpbrk(number, ".,eE") && strpbrk(number, "0123456789");
}

static uint64_t hash_label(const char *cell, int64_t column) {
    uint64_t hash = (uint64_t)column + 1;
    for (; *cell; cell++)
        hash = hash * 257 + (unsigned char)*cell;
    return hash;
}

row_summary table_summarise(const table_rows *rows) {
    row_summary row = {
        .from = rows->from, .after = rows->rest, .cells = rows->count, .counts = true, .halves = true};
    const char *cell = rows->cells;
    double year = NAN;
    for (int64_t column = 0; column < rows->count; column++, cell = table_next_cell(cell)) {
        text_number value = {.f64 = -1};
        cell_kind comma = cell_read(cell, ',', TN_F64, &value);
        cell_kind kind = comma == CELL_TEXT ? cell_read(cell, '.', TN_F64, &value) : comma;
        if (kind == CELL_UNFIT) kind = CELL_NUMBER;
        bool plain = kind == CELL_NUMBER && !cell[strspn(cell, "0123456789")];
        row.halves &= column % 2 ? plain : comma == CELL_NUMBER;
        row.years += plain && value.f64 == year + 1;
        year = plain && value.f64 >= FIRST_YEAR && value.f64 <= LAST_YEAR ? value.f64 : NAN;
        if (kind == CELL_EMPTY) continue;
        for (const char *c = cell; (c = strchr(c, '"')); c++)
            row.quotes++;
        if (!row.end) row.first = column;
        row.end = column + 1;
        row.counts &= plain && value.f64 == (double)(column - row.first);
        row.values += kind != CELL_TEXT;
        row.words += kind == CELL_TEXT && cell_is_name(cell);
        if (kind == CELL_TEXT) row.labels[1] = hash_label(cell, column);
        if (kind == CELL_TEXT && !row.texts++) {
            row.text_column = column;
            row.labels[0] = row.labels[1];
        }
        row.fractions += kind == CELL_NUMBER && is_fraction(cell);
        for (const char *c = cell; kind == CELL_NUMBER && *c; c++)
            row.digits += *c >= '0' && *c <= '9';
    }
    return row;
}

table_sample table_take_sample(tn_scope *s, text_lines text, table_dialect dialect) {
    table_sample m = {.dialect = dialect, .rows = scope_scratch(s, TABLE_SAMPLE_ROWS, sizeof(row_summary))};
    table_rows rows = table_rows_open(s, text, dialect);
    for (m.end = m.rows; m.rows && m.end - m.rows < TABLE_SAMPLE_ROWS && table_rows_next(&rows);) {
        row_summary row = table_summarise(&rows);
        if (row.end) *m.end++ = row;
        /* Text has blanks of its own, so "Room 101" does not show that they part cells. */
        if (row.cells > 1 && (dialect.separator != ' ' || !row.texts)) m.score += row.digits;
        if (m.end - m.rows > 2 && rows.rest.begin - m.rows[2].from.begin > SAMPLE_BYTES) break;
    }
    table_rows_close(s, &rows);
    return m;
}

bool table_has_value(const table_sample *m) {
    const row_summary *row = m->rows;
    while (row != m->end && !row->values)
        row++;
    return row != m->end;
}

bool table_lacks_corner(const table_sample *m) {
    const row_summary *row = m->rows, *next = row + 1;
    if (next == m->end || row->words != row->cells || next->end != row->cells + 1) return false;
    bool quoted = *row->from.begin == '"' && *next->from.begin == '"';
    return quoted || (m->dialect.separator == '\t' && row->cells > 1 && next->values);
}

/* The rows that the separator cuts into one number of cells, if they are most; otherwise 0. */
static int64_t count_even_rows(const table_sample *m) {
    int64_t count = m->end - m->rows, most = 0;
    for (const row_summary *row = m->rows; row != m->end && 2 * most <= count; row++) {
        int64_t even = 0;
        for (const row_summary *other = row; other != m->end; other++)
            even += other->cells == row->cells && row->cells > 1;
        most = larger(most, even);
    }
    if (most) most += table_lacks_corner(m);
    /* Text has blanks of its own, so they must cut the header too, and set numbers apart. */
    if (m->dialect.separator == ' ' && (most < count || !table_has_value(m))) return 0;
    return 2 * most > count ? most : 0;
}

static int64_t count_quotes(const table_sample *m) {
    int64_t quotes = 0;
    for (const row_summary *row = m->rows; row != m->end; row++)
        quotes += row->quotes;
    return quotes;
}

static bool cuts_better(const table_sample *next, const table_sample *best, bool with_text) {
    if (with_text) {
        /* The wrong separator leaves quotes in the middle of cells. */
        int64_t even = count_even_rows(best), gain = count_even_rows(next) - even;
        int64_t strays = count_quotes(next) - count_quotes(best);
        if (gain) return gain > 0;
        if (even && strays) return strays < 0;
        if (next->dialect.separator == ' ') return next->score > best->score;
    }
    bool uncut = best->end == best->rows || best->end[-1].cells == 1;
    return next->score > best->score || (uncut && !table_has_value(best) && table_has_value(next));
}

table_sample table_best_sample(tn_scope *s, text_lines text, char separator, const tn_load_options *o,
                               bool with_text) {
    if (o->separator || separator == o->decimal) separator = (char)(o->separator ? o->separator : ';');
    table_dialect usual = {separator, .comment = o->comment};
    table_sample best = table_take_sample(s, text, usual);
    size_t bytes = (size_t)smaller(text.end - text.begin, SAMPLE_BYTES);
    for (const char *other = o->separator ? "" : ",;\t| "; *other; other++) {
        if (*other == usual.separator || *other == o->decimal || !memchr(text.begin, *other, bytes)) continue;
        table_sample next = table_take_sample(s, text, (table_dialect){*other, .comment = usual.comment});
        if (cuts_better(&next, &best, with_text)) best = next;
    }
    return best;
}

char table_find_separator(tn_scope *s, const tn_load_options *o, char usual, text_lines chosen) {
    return table_best_sample(s, chosen, usual, o, true).dialect.separator;
}
#endif
