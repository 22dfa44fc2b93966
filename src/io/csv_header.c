/* Telling a CSV file's header from its titles and its data. */
#include "base/arithmetic.h"
#include "base/scope.h"

#ifdef TENON_HAVE_LIBCSV
#include "io/csv_sample.h"

/* Whether the row has names, and none past a table of `width` cells. */
static bool has_names(const row_summary *row, int64_t width) {
    return row->words && !row->values && row->end <= width;
}

/*
 * The header is the first row of names that reaches the data's last column, if only titles stand above it.
 * Failing that, it is the first with as many cells as the data. Among blanks, one with more is a title.
 */
static const row_summary *find_header(const table_sample *m, const row_summary *last, int64_t end) {
    int64_t width = last->cells;
    for (const row_summary *row = m->rows; row + 1 < m->end; row++) {
        if (has_names(row, width) && row->end >= end) {
            bool set_apart = row->after.line < row[1].from.line && *row->after.begin != '"' && last->digits &&
                             has_names(row + 1, width) && row[1].end >= end && row[1].texts > last->texts;
            if (!set_apart) return row;
        }
        if (row->values && (row->values > 1 || row->end >= end || (!row->texts && row > m->rows))) break;
    }
    for (const row_summary *row = m->rows; row + 1 < m->end && row->words && !row->values; row++)
        if (row->cells >= width && (m->dialect.separator != ' ' || row->end <= width)) return row;
    return NULL;
}

const row_summary *table_header_above(tn_scope *s, text_lines above, const table_layout *layout) {
    table_sample m = table_take_sample(s, above, layout->dialect);
    const row_summary *best = NULL;
    for (const row_summary *row = m.rows; row != m.end; row++)
        if (row->cells >= layout->width && row->end <= layout->width && (!best || row->words > best->words))
            best = row;
    return best;
}

const row_summary *table_header_in_comment(tn_scope *s, text_lines above, int64_t width,
                                           table_dialect *dialect) {
    text_lines line = {0};
    for (; above.begin < above.end; text_advance(&above))
        if (*above.begin == '#') line = above;
    if (!line.begin) return NULL;
    line.end = strchr(++line.begin, '\n') + 1;
    for (const char *other = ", ";; dialect->separator = *other++) {
        table_sample m = table_take_sample(s, line, *dialect);
        if (m.end != m.rows && m.rows->cells == width && has_names(m.rows, width)) return m.rows;
        if (!*other) return NULL;
    }
}

static bool has_fractions(tn_scope *s, text_lines text, table_dialect dialect) {
    if (!strpbrk(text.begin, dialect.separator == ',' ? ".\"eE" : ".,eE")) return false;
    table_rows rows = table_rows_open(s, text, dialect);
    bool found = false;
    while (!found && table_rows_next(&rows))
        found = table_summarise(&rows).fractions;
    table_rows_close(s, &rows);
    return found;
}

/* Whether another row has this one's first or last text, and is not just the same line again. */
static bool label_recurs(const table_sample *m, const row_summary *row) {
    for (const row_summary *other = row + 1; other < m->end; other++)
        if ((other->labels[0] == row->labels[0] || other->labels[1] == row->labels[1]) &&
            strncmp(other->from.begin, row->from.begin, (size_t)(row->after.begin - row->from.begin)) != 0)
            return true;
    return false;
}

/* Whether the first row of data, with no names above it, might itself be the header. */
static bool may_be_header(tn_scope *s, const table_sample *m, const row_summary *row) {
    if (row->texts) return !label_recurs(m, row);
    if (row->values < row->end - row->first) return false;
    /* pandas leaves the corner above its index empty, and numbers columns that have no names. */
    return row->first == row[1].first + 1 || (row->counts && has_fractions(s, row->after, m->dialect));
}

/* Whether such a row has a run of years beside its words, or several words above nothing but numbers. */
static bool heads_columns(const table_sample *m, const row_summary *row) {
    if (row->words && row->years > 1 && !row[1].years) return true;
    for (const row_summary *other = row + 1; other < m->end; other++)
        if (other->texts || other->cells != row->cells) return false;
    return row->words > 1 && !row->fractions;
}

static void fail_for_header(tn_scope *s, const row_summary *row, bool with_text) {
    tn_fail(s, TN_ERR_FORMAT,
            "line %" PRId64 ", column %" PRId64 ": the row may be a header or data; set the option "
            "'first_line' to %" PRId64 " if it is a header, and to %" PRId64 " if the data begin there%s",
            row->from.line, row->text_column + 1, row[1].from.line, row->from.line,
            !with_text && row[1].texts ? "; text is read by " TABLE_READER : "");
}

const row_summary *table_find_data(tn_scope *s, const table_sample *m, const row_summary **header,
                                   bool with_text) {
    const row_summary *last = m->end - 1, *data = m->rows;
    while (!last->values)
        last--;
    int64_t end = 0;
    for (const row_summary *row = m->rows; row <= last; row++)
        if (row->values && row->end <= last->cells) end = larger(end, row->end);
    *header = find_header(m, last, end);
    if (*header) data = *header + 1;
    while (!*header && data->words && !data->values)
        data++;
    /* Only the index goes without a name. */
    bool named = *header && (*header)->end >= end && (*header)->texts + 1 >= data->values + data->texts;
    const row_summary *row = NULL;
    if (!named && data + 1 < m->end && may_be_header(s, m, data)) row = data;
    if (with_text && row && heads_columns(m, row)) {
        *header = row;
        return row + 1;
    }
    if (!named && data + 1 == m->end && data->texts) row = *header;
    if (row) fail_for_header(s, row, with_text);
    return data;
}

const row_summary *table_find_text(tn_scope *s, const table_sample *m, const row_summary **header) {
    const row_summary *first = *header = m->rows, *full = first;
    bool first_recurs = false, last_recurs = false;
    for (const row_summary *row = first + 1; row < m->end; row++) {
        if (row->end > full->end) full = row;
        first_recurs |= row->labels[0] == first->labels[0] && *first->from.begin != '"';
        last_recurs |= row->labels[1] == first->labels[1];
    }
    if (full > first)
        tn_fail(s, TN_ERR_FORMAT,
                "line %" PRId64 " has fewer cells than line %" PRId64
                ", and may be a title or the header; set the "
                "option 'first_line' to the line at which the data begin, or see 'separator'",
                first->from.line, full->from.line);
    if (first + 1 < m->end && ((first_recurs && last_recurs) || !first->words))
        fail_for_header(s, first, true);
    return first + 1;
}
#endif
