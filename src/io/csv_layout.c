/* Finding a CSV file's separator, its header, its columns and its decimal mark. */
#include "base/arithmetic.h"
#include "base/scope.h"

#ifdef TENON_HAVE_LIBCSV
#include "io/csv.h"

#include <inttypes.h>
#include <stdio.h>

enum { SAMPLE_ROWS = 200, SAMPLE_BYTES = 1 << 20 };

typedef struct {
    text_lines from, after;
    int64_t cells, first, end;    /* those outside [first, end) are empty */
    int64_t values, texts, words; /* how many cells are of each kind; words are texts that could be names */
    int64_t fractions, digits;    /* of its numbers */
    int64_t text_column;          /* the first that has text */
    uint64_t label;               /* a hash of its texts and their columns */
    bool counts;                  /* its cells are 0, 1, 2 and so on */
    bool halves;                  /* they could be the two sides of decimal commas */
} row_summary;

static bool is_fraction(const char *number) {
    return strpbrk(number, ".,eE") && strpbrk(number, "0123456789");
}

static row_summary summarise(const table_rows *rows) {
    row_summary row = {
        .from = rows->from, .after = rows->rest, .cells = rows->count, .counts = true, .halves = true};
    const char *cell = rows->cells;
    for (int64_t column = 0; column < rows->count; column++, cell = table_next_cell(cell)) {
        text_number value = {.f64 = -1};
        cell_kind comma = cell_read(cell, ',', TN_F64, &value);
        cell_kind kind = comma == CELL_TEXT ? cell_read(cell, '.', TN_F64, &value) : comma;
        if (kind == CELL_UNFIT) kind = CELL_NUMBER;
        bool plain = kind == CELL_NUMBER && !cell[strspn(cell, "0123456789")];
        row.halves &= column % 2 ? plain : comma == CELL_NUMBER;
        if (kind == CELL_EMPTY) continue;
        if (!row.end) row.first = column;
        row.end = column + 1;
        row.counts &= plain && value.f64 == (double)(column - row.first);
        row.values += kind != CELL_TEXT;
        row.words += kind == CELL_TEXT && cell_is_name(cell);
        if (kind == CELL_TEXT && !row.texts++) row.text_column = column;
        for (const char *c = cell; kind == CELL_TEXT && *c; c++)
            row.label = (row.label * 257 + (unsigned char)*c) * 257 + (uint64_t)column;
        row.fractions += kind == CELL_NUMBER && is_fraction(cell);
        for (const char *c = cell; kind == CELL_NUMBER && *c; c++)
            row.digits += *c >= '0' && *c <= '9';
    }
    return row;
}

/* The first rows that are not empty, as one dialect cuts them. */
typedef struct {
    table_dialect dialect;
    row_summary *rows, *end;
    int64_t score; /* the digits of the numbers that the separator cuts out */
} sample;

static sample take_sample(tn_scope *s, text_lines text, table_dialect dialect) {
    sample m = {.dialect = dialect, .rows = scope_scratch(s, SAMPLE_ROWS, sizeof(row_summary))};
    table_rows rows = table_rows_open(s, text, dialect);
    for (m.end = m.rows; m.rows && m.end - m.rows < SAMPLE_ROWS && table_rows_next(&rows);) {
        row_summary row = summarise(&rows);
        if (row.end) *m.end++ = row;
        /* Text has blanks of its own, so "Room 101" does not show that they part cells. */
        if (row.cells > 1 && (dialect.separator != ' ' || !row.texts)) m.score += row.digits;
        if (m.end - m.rows > 2 && rows.rest.begin - m.rows[2].from.begin > SAMPLE_BYTES) break;
    }
    table_rows_close(s, &rows);
    return m;
}

static bool has_value(const sample *m) {
    const row_summary *row = m->rows;
    while (row != m->end && !row->values)
        row++;
    return row != m->end;
}

static sample best_sample(tn_scope *s, text_lines text, table_dialect usual, const tn_load_options *o) {
    sample best = take_sample(s, text, usual);
    size_t bytes = (size_t)smaller(text.end - text.begin, SAMPLE_BYTES);
    for (const char *other = o->separator ? "" : ",;\t| "; *other; other++) {
        if (*other == usual.separator || *other == o->decimal || !memchr(text.begin, *other, bytes)) continue;
        sample next = take_sample(s, text, (table_dialect){*other, usual.comment});
        bool uncut = best.end == best.rows || best.end[-1].cells == 1;
        if (next.score > best.score || (uncut && !has_value(&best) && has_value(&next))) best = next;
    }
    return best;
}

/* R writes no cell above the labels of rows. Its quotes, or tabs, tell such a header from a title. */
static bool lacks_corner(const sample *m) {
    const row_summary *row = m->rows, *next = row + 1;
    if (next == m->end || row->words != row->cells || next->end != row->cells + 1) return false;
    bool quoted = *row->from.begin == '"' && *next->from.begin == '"';
    return quoted || (m->dialect.separator == '\t' && row->cells > 1 && next->values);
}

/* Whether the row has names, and none past a table of `width` cells. */
static bool has_names(const row_summary *row, int64_t width) {
    return row->words && !row->values && row->end <= width;
}

/*
 * The header is the first row of names that reaches the data's last column, if only titles stand above it.
 * Failing that, it is the first with as many cells as the data. Among blanks, one with more is a title.
 */
static const row_summary *find_header(const sample *m, const row_summary *last, int64_t end) {
    int64_t width = last->cells;
    for (const row_summary *row = m->rows; row + 1 < m->end; row++) {
        if (has_names(row, width) && row->end >= end) {
            bool set_apart = row->after.line < row[1].from.line && has_names(row + 1, width) &&
                             row[1].end >= end && row[1].texts > last->texts;
            if (!set_apart) return row;
        }
        if (row->values && (row->values > 1 || row->end >= end || (!row->texts && row > m->rows))) break;
    }
    for (const row_summary *row = m->rows; row + 1 < m->end && row->words && !row->values; row++)
        if (row->cells >= width && (m->dialect.separator != ' ' || row->end <= width)) return row;
    return NULL;
}

/* Above the line that the options give, the header is the row of the table's width with the most names. */
static const row_summary *header_above(tn_scope *s, text_lines above, const table_layout *layout) {
    sample m = take_sample(s, above, layout->dialect);
    const row_summary *best = NULL;
    for (const row_summary *row = m.rows; row != m.end; row++)
        if (row->cells >= layout->width && row->end <= layout->width && (!best || row->words > best->words))
            best = row;
    return best;
}

/* numpy.savetxt writes its header as the last comment above the data. Sets the separator of its names. */
static const row_summary *header_in_comment(tn_scope *s, text_lines above, int64_t width,
                                            table_dialect *dialect) {
    text_lines line = {0};
    for (; above.begin < above.end; text_advance(&above))
        if (*above.begin == '#') line = above;
    if (!line.begin) return NULL;
    line.end = strchr(++line.begin, '\n') + 1;
    for (const char *other = ", ";; dialect->separator = *other++) {
        sample m = take_sample(s, line, *dialect);
        if (m.end != m.rows && m.rows->cells == width && has_names(m.rows, width)) return m.rows;
        if (!*other) return NULL;
    }
}

/* The header's first cell stands above column `first`. */
static void keep_names(tn_scope *s, tn_file *file, const table_layout *layout, table_rows row,
                       int64_t first) {
    tn_ints columns = file->options.columns;
    size_t count = columns.count ? columns.count : (size_t)(layout->end - layout->first),
           slots = count + (size_t)layout->width;
    const char **names =
        table_rows_next(&row) ? memory_allocate(s, slots * sizeof *names + row.used, 1) : NULL;
    if (names) {
        const char **all = names + count, *cell = memcpy((void *)(names + slots), row.cells, row.used);
        for (int64_t i = 0; i < layout->width; i++) {
            bool named = i >= first && i - first < row.count;
            all[i] = named ? cell : "";
            if (named) cell = table_next_cell(cell);
        }
        for (size_t i = 0; i < count; i++)
            names[i] = all[columns.count ? columns.values[i] : layout->first + (int64_t)i];
        file->column_names = names;
        file->column_count = count;
    }
    table_rows_close(s, &row);
}

static bool has_fractions(tn_scope *s, text_lines text, table_dialect dialect) {
    if (!strpbrk(text.begin, dialect.separator == ',' ? ".\"eE" : ".,eE")) return false;
    table_rows rows = table_rows_open(s, text, dialect);
    bool found = false;
    while (!found && table_rows_next(&rows))
        found = summarise(&rows).fractions;
    table_rows_close(s, &rows);
    return found;
}

/* Whether another row has this one's text, and is not just the same line again. */
static bool label_recurs(const sample *m, const row_summary *row) {
    for (const row_summary *other = row + 1; other < m->end; other++)
        if (other->label == row->label &&
            strncmp(other->from.begin, row->from.begin, (size_t)(row->after.begin - row->from.begin)) != 0)
            return true;
    return false;
}

/* Whether the first row of data, with no names above it, might itself be the header. */
static bool may_be_header(tn_scope *s, const sample *m, const row_summary *row) {
    if (row->texts) return !label_recurs(m, row);
    if (row->values < row->end - row->first) return false;
    /* pandas leaves the corner above its index empty, and numbers columns that have no names. */
    return row->first == row[1].first + 1 || (row->counts && has_fractions(s, row->after, m->dialect));
}

/* Under fewer headings than there are cells, a comma or a blank may be part of a number. */
static void check_separator(tn_scope *s, const sample *m, const row_summary *data, const tn_load_options *o) {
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
    sample whole = take_sample(s, data->from, (table_dialect){';', o->comment});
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
            if (!layout->chosen[i] || !strpbrk(cell, ".,")) continue;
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

static const bool *choose_columns(tn_scope *s, tn_ints columns, const table_layout *layout) {
    int64_t width = layout->width;
    bool *chosen = scope_scratch(s, (size_t)width, sizeof *chosen);
    for (int64_t i = 0; chosen && i < width; i++)
        chosen[i] = !columns.count && i >= layout->first && i < layout->end;
    for (size_t i = 0; chosen && i < columns.count; i++) {
        if (columns.values[i] >= 0 && columns.values[i] < width)
            chosen[columns.values[i]] = true;
        else
            tn_fail(s, TN_ERR_INDEX,
                    "the option 'columns' has %" PRId64 ", and the columns are 0 to %" PRId64,
                    columns.values[i], width - 1);
    }
    return chosen;
}

/* The first row of data in a sample that may start with titles and a header. */
static const row_summary *find_data(tn_scope *s, const sample *m, const row_summary **header) {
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
    if (!named && data + 1 == m->end && data->texts) row = *header;
    if (!row) return data;
    tn_fail(s, TN_ERR_FORMAT,
            "line %" PRId64 ", column %" PRId64 ": the row may be a header or data; set the option "
            "'first_line' to %" PRId64 " if it is a header, and to %" PRId64 " if the data begin there",
            row->from.line, row->text_column + 1, row[1].from.line, row->from.line);
    return data;
}

table_layout table_find_layout(tn_scope *s, tn_file *file, text_lines text) {
    const tn_load_options *o = &file->options;
    char separator = file->format == TN_FILE_TSV ? '\t' : ',';
    if (strncmp(text.begin, "sep=", strlen("sep=")) == 0) text_advance(&text); /* a hint for Excel */
    text_lines above = text;
    while (text.line < o->first_line && text.begin < text.end)
        text_advance(&text);
    above.end = text.begin;
    if (o->separator || separator == o->decimal) separator = (char)(o->separator ? o->separator : ';');
    sample m = best_sample(s, text, (table_dialect){separator, o->comment}, o);
    if (!has_value(&m))
        tn_fail(s, TN_ERR_FORMAT,
                "there are no numbers, only text, comments or an open quote, in the first %d rows; see the "
                "options 'separator', 'first_line' and 'comment'",
                SAMPLE_ROWS);
    if (!scope_ok(s) || m.end == m.rows) return (table_layout){0};

    bool is_short = !o->first_line && lacks_corner(&m);
    if (is_short) m.rows->end = ++m.rows->cells;
    const row_summary *header = NULL, *data = o->first_line ? m.rows : find_data(s, &m, &header);
    check_separator(s, &m, data, o);
    table_layout layout = {m.dialect, o->decimal, .body = data->from, .width = data->cells,
                           .first = INT64_MAX};
    for (const row_summary *row = data; row < m.end; row++) {
        layout.labelled |= row->texts && row->text_column == 0;
        layout.width = smaller(layout.width, row->cells);
        layout.first = smaller(layout.first, row->first);
        layout.end = larger(layout.end, smaller(row->end, data->cells));
    }
    /* Separators at the end of only some lines make no column. */
    layout.width = larger(layout.width, layout.end);
    if (o->first_line) header = header_above(s, above, &layout);
    if (header && header->texts < 2 && header->end < layout.end) header = NULL; /* a title */
    table_dialect heading = m.dialect;
    above.end = data->from.begin;
    if (!header) header = header_in_comment(s, above, layout.width, &heading);
    if (header) {
        layout.first = smaller(layout.first, header->first);
        layout.end = larger(layout.end, header->end);
        layout.width = larger(layout.width, layout.end);
    }
    /* Then the empty rows or the comments above the first row that has something count too. */
    if (layout.width == 1 || o->empty_rows == TN_EMPTY_ROWS_KEEP || layout.labelled)
        layout.body = data == m.rows ? text : data[-1].after;
    layout.chosen = choose_columns(s, o->columns, &layout);
    if (!layout.decimal && scope_ok(s)) layout.decimal = find_decimal(s, &layout);
    if (header && !file->column_names && scope_ok(s))
        keep_names(s, file, &layout, table_rows_open(s, header->from, heading), is_short);
    return layout;
}
#endif
