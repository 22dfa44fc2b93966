/* A CSV file's layout: where its data begin, its columns and their names, and its decimal mark. */
#include "base/arithmetic.h"
#include "base/scope.h"

#ifdef TENON_HAVE_LIBCSV
#include "io/csv_sample.h"

#include <inttypes.h>
#include <stdio.h>

/* The header's first cell stands above column `first`. */
static const char *const *read_names(tn_scope *s, table_rows row, int64_t first, int64_t width) {
    const char **names =
        table_rows_next(&row) ? scope_scratch(s, (uint64_t)width * sizeof *names + row.used, 1) : NULL;
    const char *cell = names ? memcpy((void *)(names + width), row.cells, row.used) : NULL;
    for (int64_t i = 0; names && i < width; i++) {
        bool named = i >= first && i - first < row.count;
        names[i] = named ? cell_text(cell, true) : "";
        if (named) cell = table_next_cell(cell);
    }
    table_rows_close(s, &row);
    return names;
}

/* Under fewer headings than there are cells, a comma or a blank may be part of a number. */
static void check_separator(tn_scope *s, const table_sample *m, const row_summary *data,
                            const tn_load_options *o) {
    if (o->separator || data == m->rows || data[-1].cells == data->cells) return;
    bool commas = m->dialect.separator == ',' && !o->decimal && data->cells == 2 * data[-1].cells;
    for (const row_summary *row = data; row < m->end; row++)
        commas &= row->halves;
    if (commas)
        tn_fail(s, TN_ERR_FORMAT,
                "line %" PRId64 ", column 1: with two cells under each heading, the commas may be decimal "
                "commas; set the option 'separator' or 'decimal' to ','",
                data->from.line);
    if (m->dialect.separator != ' ') return;
    table_sample whole = table_take_sample(s, data->from, (table_dialect){';', .comment = o->comment});
    for (const row_summary *row = whole.rows; row != whole.end; row++)
        if (row->texts) return;
    if (whole.rows == whole.end) return; /* quotes part the cells */
    tn_fail(s, TN_ERR_FORMAT,
            "line %" PRId64 ", column 1: the blanks may part cells or group thousands; set the option "
            "'separator' to ' ' for cells, or to ';' for thousands",
            data->from.line);
}

/* The first cell that is a number under only one decimal mark settles it. */
static char find_decimal(tn_scope *s, const table_layout *layout) {
    char separator = layout->dialect.separator, decimal = 0, doubt[100] = "";
    if (separator != ';' && !strchr(layout->body.begin, separator == ',' ? '"' : ',')) return '.';
    if (!strpbrk(layout->body.begin, ".,")) return '.';
    table_rows rows = table_rows_open(s, layout->body, layout->dialect);
    while (!decimal && table_rows_next(&rows)) {
        const char *cell = rows.cells;
        for (int64_t i = 0; i < smaller(rows.count, layout->width) && !decimal;
             i++, cell = table_next_cell(cell)) {
            if (!layout->chosen[i] || layout->textual[i] || !strpbrk(cell, ".,")) continue;
            text_number value;
            bool point = cell_read(cell, '.', TN_F64, &value) != CELL_TEXT;
            bool comma = cell_read(cell, ',', TN_F64, &value) != CELL_TEXT;
            if (point != comma) decimal = point ? '.' : ',';
            /* Only among semicolons is 1.234 likely to be thousands. */
            if (point && comma && !*doubt && (separator == ';' || strchr(cell, ',')))
                snprintf(doubt, sizeof doubt, "line %" PRId64 ", column %" PRId64 ": '%.40s'", rows.from.line,
                         i + 1, cell);
        }
    }
    table_rows_close(s, &rows);
    if (!decimal && *doubt)
        tn_fail(s, TN_ERR_FORMAT, "%s may have decimals or thousands; set the option 'decimal' to '.' or ','",
                doubt);
    return (char)(decimal ? decimal : '.');
}

static bool *mark_columns(tn_scope *s, tn_ints columns, const char *option, int64_t width) {
    bool *marked = scope_scratch(s, width, sizeof *marked);
    if (marked) memset(marked, 0, (size_t)width * sizeof *marked);
    for (size_t i = 0; marked && i < columns.count; i++) {
        if (columns.values[i] >= 0 && columns.values[i] < width)
            marked[columns.values[i]] = true;
        else
            tn_fail(s, TN_ERR_INDEX, "the option '%s' has %" PRId64 ", and the columns are 0 to %" PRId64,
                    option, columns.values[i], width - 1);
    }
    return marked;
}

static void choose_columns(tn_scope *s, const tn_load_options *o, table_layout *layout) {
    bool *chosen = mark_columns(s, o->columns, "columns", layout->width);
    for (int64_t i = layout->first; chosen && !o->columns.count && i < layout->end; i++)
        chosen[i] = true;
    layout->chosen = chosen;
    layout->order = o->columns.values;
    layout->count = o->columns.count ? (int64_t)o->columns.count : layout->end - layout->first;
    layout->textual = mark_columns(s, o->text_columns, "text_columns", layout->width);
}

/* A header such as "#,name" or "% done,site" would be skipped, and a row of data taken for it. */
static void check_comment(tn_scope *s, text_lines text, const table_sample *m) {
    text_lines line = {0};
    for (; text.begin < m->rows->from.begin; text_advance(&text))
        line = text;
    table_dialect dialect = m->dialect;
    dialect.trusts_prose = dialect.separator == ' ';
    if (line.begin && m->rows->cells > 1) table_check_comment(s, line, dialect, m->rows->cells);
}

static text_lines without_hint(text_lines text) {
    if (text.line == 1 && strncmp(text.begin, "sep=", strlen("sep=")) == 0) text_advance(&text); /* Excel's */
    return text;
}

text_lines table_chosen_lines(text_lines text, const tn_load_options *o) {
    text = without_hint(text);
    while (text.line < o->first_line && text.begin < text.end)
        text_advance(&text);
    text_lines after = text;
    while (after.line <= o->last_line && after.begin < after.end)
        text_advance(&after);
    if (o->last_line) text.end = after.begin;
    return text;
}

/* The columns that the rows of data span. */
static table_layout measure_rows(const table_sample *m, const row_summary *data) {
    bool only_header = data == m->end;
    data -= only_header;
    table_layout layout = {m->dialect, .body = data->from, .width = data->cells, .first = INT64_MAX,
                           .labelled = only_header};
    for (const row_summary *row = data; row < m->end; row++) {
        layout.labelled |= row->texts && row->text_column == 0;
        layout.width = smaller(layout.width, row->cells);
        layout.first = smaller(layout.first, row->first);
        layout.end = larger(layout.end, smaller(row->end, data->cells));
    }
    /* Separators at the end of only some lines make no column. */
    layout.width = larger(layout.width, layout.end);
    return layout;
}

table_layout table_find_layout(tn_scope *s, const tn_load_options *o, char usual, text_lines text,
                               bool with_text) {
    text_lines above = without_hint(text);
    text = table_chosen_lines(text, o);
    above.end = text.begin;
    table_sample m = table_best_sample(s, text, usual, o, with_text);
    if (with_text && m.end == m.rows)
        tn_fail(
            s, TN_ERR_FORMAT,
            "there are no cells, only comments or an open quote; see the options 'first_line' and 'comment'");
    if (!with_text && !table_has_value(&m))
        tn_fail(s, TN_ERR_FORMAT,
                "there are no numbers, only text, comments or an open quote, in the first %d rows; read text "
                "with " TABLE_READER ", or see the "
                "options 'separator', 'first_line' and 'comment'",
                TABLE_SAMPLE_ROWS);
    if (!scope_ok(s) || m.end == m.rows) return (table_layout){0};

    bool is_short = !o->first_line && table_lacks_corner(&m);
    if (is_short) m.rows->end = ++m.rows->cells;
    if (with_text && !o->first_line && !m.rows->values &&
        (!table_has_value(&m) || m.rows->texts == m.rows[1].texts))
        check_comment(s, text, &m);
    const row_summary *header = NULL, *data = m.rows;
    if (!o->first_line)
        data = table_has_value(&m) ? table_find_data(s, &m, &header, with_text)
                                   : table_find_text(s, &m, &header);
    if (data < m.end) check_separator(s, &m, data, o);
    table_layout layout = measure_rows(&m, data);
    if (o->first_line) header = table_header_above(s, above, &layout);
    if (header && header->texts < 2 && header->end < layout.end) header = NULL; /* a title */
    table_dialect heading = m.dialect;
    above.end = layout.body.begin;
    if (!header) header = table_header_in_comment(s, above, layout.width, &heading);
    if (header) {
        layout.first = smaller(layout.first, header->first);
        layout.end = larger(layout.end, header->end);
        layout.width = larger(layout.width, layout.end);
    }
    /* Then the empty rows or the comments above the first row that has something count too. */
    if (layout.width == 1 || o->empty_rows == TN_EMPTY_ROWS_KEEP || layout.labelled ||
        (with_text && data > m.rows))
        layout.body = data == m.rows ? text : data[-1].after;
    choose_columns(s, o, &layout);
    layout.decimal = o->decimal;
    if (!layout.decimal && scope_ok(s)) layout.decimal = find_decimal(s, &layout);
    if (header && scope_ok(s))
        layout.names = read_names(s, table_rows_open(s, header->from, heading), is_short, layout.width);
    return layout;
}
#endif
