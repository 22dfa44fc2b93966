/* Finding a CSV file's separator, its header, its columns and its decimal mark. */
#include "base/arithmetic.h"
#include "base/scope.h"

#ifdef TENON_HAVE_LIBCSV
#include "io/csv.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { SAMPLE_BYTES = 1 << 20, FIRST_YEAR = 1700, LAST_YEAR = 2200 };

typedef struct {
    text_lines from, after;
    int64_t cells, first, end;    /* those outside [first, end) are empty */
    int64_t values, texts, words; /* how many cells are of each kind; words are texts that could be names */
    int64_t fractions, digits;    /* of its numbers */
    int64_t text_column;          /* the first that has text */
    int64_t quotes;               /* its cells that have one */
    int64_t years;                /* its cells that hold the year after their neighbour's */
    uint64_t labels[2];           /* hashes of its first and last texts, with their columns */
    bool counts;                  /* its cells are 0, 1, 2 and so on */
    bool halves;                  /* they could be the two sides of decimal commas */
} row_summary;

static bool is_fraction(const char *number) {
    return strpbrk(number, ".,eE") && strpbrk(number, "0123456789");
}

static uint64_t hash_label(const char *cell, int64_t column) {
    uint64_t hash = (uint64_t)column + 1;
    for (; *cell; cell++)
        hash = hash * 257 + (unsigned char)*cell;
    return hash;
}

static row_summary summarise(const table_rows *rows) {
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
        row.quotes += strchr(cell, '"') != NULL;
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

/* The first rows that are not empty, as one dialect cuts them. */
typedef struct {
    table_dialect dialect;
    row_summary *rows, *end;
    int64_t score; /* the digits of the numbers that the separator cuts out */
} sample;

static sample take_sample(tn_scope *s, text_lines text, table_dialect dialect) {
    sample m = {.dialect = dialect, .rows = scope_scratch(s, TABLE_SAMPLE_ROWS, sizeof(row_summary))};
    table_rows rows = table_rows_open(s, text, dialect);
    for (m.end = m.rows; m.rows && m.end - m.rows < TABLE_SAMPLE_ROWS && table_rows_next(&rows);) {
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

/* R writes no cell above the labels of rows. Its quotes, or tabs, tell such a header from a title. */
static bool lacks_corner(const sample *m) {
    const row_summary *row = m->rows, *next = row + 1;
    if (next == m->end || row->words != row->cells || next->end != row->cells + 1) return false;
    bool quoted = *row->from.begin == '"' && *next->from.begin == '"';
    return quoted || (m->dialect.separator == '\t' && row->cells > 1 && next->values);
}

/* The rows that the separator cuts into one number of cells, if they are most; otherwise 0. */
static int64_t count_even_rows(const sample *m) {
    int64_t count = m->end - m->rows, most = 0;
    for (const row_summary *row = m->rows; row != m->end && 2 * most <= count; row++) {
        int64_t even = 0;
        for (const row_summary *other = row; other != m->end; other++)
            even += other->cells == row->cells && row->cells > 1;
        most = larger(most, even);
    }
    if (most) most += lacks_corner(m);
    /* Text has blanks of its own, so they must cut the header too, and set numbers apart. */
    if (m->dialect.separator == ' ' && (most < count || !has_value(m))) return 0;
    return 2 * most > count ? most : 0;
}

static int64_t count_quotes(const sample *m) {
    int64_t quotes = 0;
    for (const row_summary *row = m->rows; row != m->end; row++)
        quotes += row->quotes;
    return quotes;
}

static bool cuts_better(const sample *next, const sample *best, bool with_text) {
    if (with_text) {
        /* The wrong separator leaves quotes in the middle of cells. */
        int64_t even = count_even_rows(best), gain = count_even_rows(next) - even;
        int64_t strays = count_quotes(next) - count_quotes(best);
        if (gain) return gain > 0;
        if (even && strays) return strays < 0;
        if (next->dialect.separator == ' ') return next->score > best->score;
    }
    bool uncut = best->end == best->rows || best->end[-1].cells == 1;
    return next->score > best->score || (uncut && !has_value(best) && has_value(next));
}

static sample best_sample(tn_scope *s, text_lines text, char separator, const tn_load_options *o,
                          bool with_text) {
    if (o->separator || separator == o->decimal) separator = (char)(o->separator ? o->separator : ';');
    table_dialect usual = {separator, .comment = o->comment};
    sample best = take_sample(s, text, usual);
    size_t bytes = (size_t)smaller(text.end - text.begin, SAMPLE_BYTES);
    for (const char *other = o->separator ? "" : ",;\t| "; *other; other++) {
        if (*other == usual.separator || *other == o->decimal || !memchr(text.begin, *other, bytes)) continue;
        sample next = take_sample(s, text, (table_dialect){*other, .comment = usual.comment});
        if (cuts_better(&next, &best, with_text)) best = next;
    }
    return best;
}

char table_find_separator(tn_scope *s, const tn_load_options *o, char usual, text_lines chosen) {
    return best_sample(s, chosen, usual, o, true).dialect.separator;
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

static bool has_fractions(tn_scope *s, text_lines text, table_dialect dialect) {
    if (!strpbrk(text.begin, dialect.separator == ',' ? ".\"eE" : ".,eE")) return false;
    table_rows rows = table_rows_open(s, text, dialect);
    bool found = false;
    while (!found && table_rows_next(&rows))
        found = summarise(&rows).fractions;
    table_rows_close(s, &rows);
    return found;
}

/* Whether another row has this one's first or last text, and is not just the same line again. */
static bool label_recurs(const sample *m, const row_summary *row) {
    for (const row_summary *other = row + 1; other < m->end; other++)
        if ((other->labels[0] == row->labels[0] || other->labels[1] == row->labels[1]) &&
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

/* Whether such a row has a run of years beside its words, or several words above nothing but numbers. */
static bool heads_columns(const sample *m, const row_summary *row) {
    if (row->words && row->years > 1 && !row[1].years) return true;
    for (const row_summary *other = row + 1; other < m->end; other++)
        if (other->texts || other->cells != row->cells) return false;
    return row->words > 1 && !row->fractions;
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
    sample whole = take_sample(s, data->from, (table_dialect){';', .comment = o->comment});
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

static void fail_for_header(tn_scope *s, const row_summary *row, bool with_text) {
    tn_fail(s, TN_ERR_FORMAT,
            "line %" PRId64 ", column %" PRId64 ": the row may be a header or data; set the option "
            "'first_line' to %" PRId64 " if it is a header, and to %" PRId64 " if the data begin there%s",
            row->from.line, row->text_column + 1, row[1].from.line, row->from.line,
            !with_text && row[1].texts ? "; text is read by " TABLE_READER : "");
}

/* The first row of data in a sample that may start with titles and a header. */
static const row_summary *find_data(tn_scope *s, const sample *m, const row_summary **header,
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

/* With no number to go by, the first row is the header, unless it is like the others or may be a title. */
static const row_summary *find_text(tn_scope *s, const sample *m, const row_summary **header) {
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

/* A header such as "#,name" or "% done,site" would be skipped, and a row of data taken for it. */
static void check_comment(tn_scope *s, text_lines text, const sample *m) {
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
static table_layout measure_rows(const sample *m, const row_summary *data) {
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
    sample m = best_sample(s, text, usual, o, with_text);
    if (with_text && m.end == m.rows)
        tn_fail(
            s, TN_ERR_FORMAT,
            "there are no cells, only comments or an open quote; see the options 'first_line' and 'comment'");
    if (!with_text && !has_value(&m))
        tn_fail(s, TN_ERR_FORMAT,
                "there are no numbers, only text, comments or an open quote, in the first %d rows; read text "
                "with " TABLE_READER ", or see the "
                "options 'separator', 'first_line' and 'comment'",
                TABLE_SAMPLE_ROWS);
    if (!scope_ok(s) || m.end == m.rows) return (table_layout){0};

    bool is_short = !o->first_line && lacks_corner(&m);
    if (is_short) m.rows->end = ++m.rows->cells;
    if (with_text && !o->first_line && !m.rows->values &&
        (!has_value(&m) || m.rows->texts == m.rows[1].texts))
        check_comment(s, text, &m);
    const row_summary *header = NULL, *data = m.rows;
    if (!o->first_line)
        data = has_value(&m) ? find_data(s, &m, &header, with_text) : find_text(s, &m, &header);
    if (data < m.end) check_separator(s, &m, data, o);
    table_layout layout = measure_rows(&m, data);
    if (o->first_line) header = header_above(s, above, &layout);
    if (header && header->texts < 2 && header->end < layout.end) header = NULL; /* a title */
    table_dialect heading = m.dialect;
    above.end = layout.body.begin;
    if (!header) header = header_in_comment(s, above, layout.width, &heading);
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
