/* Working out a CSV file's separator, its decimal mark, and where its numbers begin. */
#include "io/csv.h"

#ifdef TENON_HAVE_LIBCSV
#include "base/arithmetic.h"

#include <inttypes.h>
#include <stdio.h>

enum { SAMPLE_ROWS = 200, SAMPLE_BYTES = 1 << 20, QUOTED = 40 };

/* What one row holds, in the columns that are to be read. */
typedef struct {
    text_lines from;
    text_lines lone_empty; /* the first line of only "" since the row before, if there is one */
    int64_t cells, first_filled, end_filled;
    int64_t values, texts;             /* how many cells are of each kind */
    int64_t halves;                    /* the cells that could be either side of a decimal comma */
    int64_t labels;                    /* the cells that hold their own column's number, less one */
    int64_t like_numbers, with_digits; /* of the texts, those such as "12%", and such as "about 12" */
    int64_t text_column;
    char text[QUOTED + 1]; /* the first */
} row_summary;

/* The first rows that are not blank, as one separator cuts them. */
typedef struct {
    table_walk walk;
    const tn_load_options *options;
    column_set chosen;
    const char *start;
    row_summary *rows, row;
    int64_t count;
    int64_t score, row_score; /* the bytes that read as numbers */
    bool ambiguous_cell;      /* a number in this row might as well be several */
} sample;

static column_set choose_columns(tn_scope *s, tn_ints columns, text_lines text) {
    int64_t count = 0, most = text.end - text.begin; /* no row has more cells than the file has bytes */
    for (size_t i = 0; i < columns.count; i++)
        count = larger(count, smaller(columns.values[i], most) + 1);
    bool *marks = columns.count ? scope_scratch(s, (size_t)count, sizeof *marks) : NULL;
    if (!marks) return (column_set){0};
    memset(marks, 0, (size_t)count);
    for (size_t i = 0; i < columns.count; i++)
        if (columns.values[i] >= 0 && columns.values[i] < count) marks[columns.values[i]] = true;
    return (column_set){marks, count};
}

/* A number with a unit or in other digits, or a spreadsheet's error such as #DIV/0!. */
static bool is_like_number(const char *text) {
    static const char FULL_WIDTH[] = "\xef\xbc";
    if (*text == '#') return strpbrk(text, "!?");
    text += strspn(text, "+-.<>~($");
    return (*text >= '0' && *text <= '9') || strncmp(text, FULL_WIDTH, strlen(FULL_WIDTH)) == 0;
}

static void sample_cell(table_walk *walk, const char *text) {
    sample *m = (sample *)walk;
    row_summary *row = &m->row;
    text_number value;
    cell_kind kind = cell_read(text, m->options->decimal == ',' ? ',' : '.', TN_F64, &value);
    if (kind == CELL_TEXT && !m->options->decimal) kind = cell_read(text, ',', TN_F64, &value);
    if (kind == CELL_EMPTY) return;
    if (!row->end_filled) row->first_filled = walk->column;
    row->end_filled = walk->column + 1;
    if (kind != CELL_TEXT) {
        /* "2," is a number with a decimal comma, and more likely a cell and its separator. */
        size_t length = strlen(text);
        m->row_score += (int64_t)length - (text[length - 1] == ',');
        m->ambiguous_cell = strpbrk(text, ", ");
    }
    if (!column_is_in(m->chosen, walk->column)) return;
    row->values += kind != CELL_TEXT;
    row->labels += kind == CELL_NUMBER && value.f64 == (double)(walk->column - 1);
    row->halves += walk->column == 0 ? cell_read(text, ',', TN_F64, &value) == CELL_NUMBER
                                     : text[strspn(text, "0123456789")] == '\0';
    if (kind != CELL_TEXT) return;
    bool like_number = is_like_number(text);
    row->like_numbers += like_number;
    row->with_digits += like_number || strpbrk(text, "0123456789");
    if (row->texts++ == 0) {
        row->text_column = walk->column;
        snprintf(row->text, sizeof row->text, "%s", text);
    }
}

static void sample_row(table_walk *walk) {
    sample *m = (sample *)walk;
    m->row.from = walk->rest;
    m->row.cells = walk->column;
    if (m->row.end_filled) m->rows[m->count++] = m->row;
    /* "1,5" alone on a line is two cells, unless the options say otherwise. */
    bool counts = walk->column > 1 || !m->ambiguous_cell || m->options->decimal == ',';
    /* Nor does "Results 2024" show that blanks part the cells. */
    if (counts && (walk->separator != ' ' || !m->row.texts || m->row.values > m->row.texts))
        m->score += m->row_score;
    walk->stopped = m->count == SAMPLE_ROWS || (m->score && walk->rest.begin - m->start > SAMPLE_BYTES);
    text_lines lone_empty = m->row.lone_empty.begin || walk->column != 1 ? m->row.lone_empty : walk->rest;
    m->row = (row_summary){.lone_empty = m->row.end_filled ? (text_lines){0} : lone_empty};
    m->row_score = 0;
}

static sample take_sample(tn_scope *s, text_lines text, char separator, column_set chosen,
                          const tn_load_options *options) {
    sample m = {.walk = {.separator = separator, .cell = sample_cell, .row = sample_row},
                .options = options,
                .chosen = chosen,
                .start = text.begin};
    m.rows = scope_scratch(s, SAMPLE_ROWS, sizeof *m.rows);
    if (m.rows && table_walk_over(&m.walk, text) == WALK_NO_MEMORY)
        tn_fail(s, TN_ERR_MEMORY, "out of memory in libcsv");
    return m;
}

static bool contains(text_lines text, char c) {
    return memchr(text.begin, c, (size_t)(text.end - text.begin));
}

/* Whether the rows of numbers are all as wide, and yet do not all start in one column. */
static bool is_staggered(const sample *m) {
    const row_summary *first = NULL;
    bool staggered = false;
    for (const row_summary *row = m->rows; row < m->rows + m->count; row++) {
        if (row->texts) continue;
        if (!first) first = row;
        if (row->cells != first->cells) return false;
        staggered |= row->first_filled != first->first_filled;
    }
    return staggered;
}

/* Under another separator a tab is a blank, so rows of one number among empty cells score as well there. */
static bool reads_better(const sample *m, const sample *best) {
    if (m->score != best->score) return m->score > best->score;
    return m->walk.separator == '\t' && is_staggered(m);
}

/* The separator is the one under which most of the text reads as numbers. */
static sample best_sample(tn_scope *s, text_lines text, char usual, const tn_load_options *options) {
    column_set chosen = choose_columns(s, options->columns, text);
    if (options->separator) return take_sample(s, text, options->separator, chosen, options);
    if (usual == options->decimal) usual = ';';
    sample best = take_sample(s, text, usual, chosen, options);
    text_lines start = {text.begin, text.begin + smaller(text.end - text.begin, SAMPLE_BYTES), 0};
    for (const char *other = ",;\t| "; *other; other++) {
        if (*other == usual || *other == options->decimal || !contains(start, *other)) continue;
        sample next = take_sample(s, text, *other, chosen, options);
        if (reads_better(&next, &best)) best = next;
    }
    return best;
}

static int64_t filled(const row_summary *row) {
    return row->values + row->texts;
}

/* Whether the row of text before the numbers may be their first row, spoilt, rather than their header. */
static bool may_be_data(const sample *m, int64_t index) {
    const row_summary *row = &m->rows[index];
    if (row->texts != filled(row + 1)) return false;
    bool under_header = index > 0 && row[-1].texts == row->texts && row[-1].from.line + 1 == row->from.line;
    return (under_header ? row->with_digits : row->like_numbers) == row->texts;
}

/*
 * Rows of nothing but text come before the numbers. So does a title with a number in it, if a header that is
 * wider follows.
 */
static int64_t first_row_of_numbers(const sample *m) {
    int64_t first = 0, widest_title = 0;
    for (int64_t i = 0; i < m->count; i++) {
        const row_summary *row = &m->rows[i];
        bool above_header =
            i == first && i + 1 < m->count && row->values == 1 && !row[1].values && row[1].texts > 1;
        if (row->values && !row->texts && !above_header) break;
        if (row->values)
            widest_title = larger(widest_title, filled(row));
        else if (i == first || row->texts > widest_title)
            first = i + 1;
    }
    while (first > 0 && first < m->count && may_be_data(m, first - 1))
        first--;
    return first;
}

static void refuse_as_header(tn_scope *s, const row_summary *row) {
    tn_fail(s, TN_ERR_FORMAT,
            "line %" PRId64 ", column %" PRId64 ": '%s' is text among numbers; if the line is a header, set "
            "the option 'first_line' to %" PRId64 ", and if it is data, set 'text_as_nan'",
            row->from.line, row->text_column + 1, row->text, row[1].from.line);
}

/* Text over a row of numbers may be a header: one that has numbers in it, or one under a title that has. */
static void check_headers(tn_scope *s, const sample *m, int64_t first) {
    for (int64_t i = first; i + 1 < m->count; i++) {
        const row_summary *row = &m->rows[i];
        if (row->texts && !row[1].texts &&
            (i == first || (row->texts > 1 && !row->values && !row->with_digits)))
            refuse_as_header(s, row);
    }
}

static void check_start(tn_scope *s, const sample *m, int64_t first) {
    const row_summary *row = &m->rows[first], *next = first + 1 < m->count ? row + 1 : NULL;
    if (!m->options->text_as_nan) check_headers(s, m, first);

    /* pandas heads columns that have no names with ",0,1,2". */
    if (first == 0 && next && next->first_filled == 0 && row->first_filled == 1 &&
        row->labels == row->cells - 1)
        tn_fail(s, TN_ERR_FORMAT,
                "line %" PRId64
                ", column 1: these may be the columns' numbers; set the option 'first_line' to %" PRId64
                " if so, and otherwise to %" PRId64,
                row->from.line, next->from.line, row->from.line);

    bool pairs = m->walk.separator == ',' && !m->options->separator && !m->options->decimal;
    int64_t headings = first > 0 ? row[-1].cells : 0;
    for (int64_t i = first; i < m->count; i++)
        pairs &= m->rows[i].cells <= 2 * headings && m->rows[i].halves == m->rows[i].cells;
    if (pairs && row->cells == 2 * headings)
        tn_fail(s, TN_ERR_FORMAT,
                "line %" PRId64
                ", column 1: with two cells under each heading, the commas may be decimal commas; "
                "set the option 'separator' or 'decimal' to ','",
                row->from.line);
}

/* Under a heading that does not have a word for each, blanks between digits may group thousands. */
static void check_blanks(tn_scope *s, const sample *m, int64_t first) {
    const row_summary *row = &m->rows[first];
    if (m->walk.separator != ' ' || m->options->separator || first == 0 || row[-1].cells == row->cells)
        return;
    sample whole = take_sample(s, row->from, ';', (column_set){0}, m->options);
    for (int64_t i = 0; i < whole.count; i++)
        if (whole.rows[i].texts) return;
    tn_fail(s, TN_ERR_FORMAT,
            "line %" PRId64 ", column 1: the blanks may part cells or group thousands; set the option "
            "'separator' to ' ' for cells, or to ';' for thousands",
            row->from.line);
}

/* The search for a cell that is a number under one decimal mark only. */
typedef struct {
    table_walk walk;
    column_set chosen;
    char decimal;
    int64_t line, column; /* of the first cell that has one value under each */
    char text[QUOTED + 1];
} decimal_search;

static void weigh_cell(table_walk *walk, const char *text) {
    decimal_search *search = (decimal_search *)walk;
    if (walk->stopped || !strpbrk(text, ".,") || !column_is_in(search->chosen, walk->column)) return;
    text_number value;
    bool point = cell_read(text, '.', TN_F64, &value) == CELL_NUMBER;
    bool comma = cell_read(text, ',', TN_F64, &value) == CELL_NUMBER;
    /* Only among semicolons is 1.234 likely to be thousands. */
    if (point && comma && walk->separator != ';' && !strchr(text, ',')) return;
    if (point != comma) {
        search->decimal = point ? '.' : ',';
        walk->stopped = true;
    } else if (point && !search->line) {
        search->line = walk->rest.line;
        search->column = walk->column + 1;
        snprintf(search->text, sizeof search->text, "%s", text);
    }
}

static char find_decimal(tn_scope *s, text_lines body, char separator, column_set chosen) {
    if (separator != ';' && !contains(body, separator == ',' ? '"' : ',')) return '.';
    if (!contains(body, '.') && !contains(body, ',')) return '.';
    decimal_search search = {.walk = {.separator = separator, .cell = weigh_cell}, .chosen = chosen};
    if (table_walk_over(&search.walk, body) == WALK_NO_MEMORY)
        tn_fail(s, TN_ERR_MEMORY, "out of memory in libcsv");
    if (!search.decimal && search.line)
        tn_fail(s, TN_ERR_FORMAT,
                "line %" PRId64 ", column %" PRId64 ": '%s' may have decimals or thousands; set the option "
                "'decimal' to '.' or ','",
                search.line, search.column, search.text);
    return (char)(search.decimal ? search.decimal : '.');
}

table_layout table_find_layout(tn_scope *s, text_lines text, char separator, const tn_load_options *options) {
    while (text.line < options->first_line && text.begin < text.end)
        text_advance(&text);
    sample m = best_sample(s, text, separator, options);
    int64_t first = options->first_line ? 0 : first_row_of_numbers(&m);
    if (first == SAMPLE_ROWS)
        tn_fail(s, TN_ERR_FORMAT, "the first %d rows hold no numbers; set the option 'first_line'",
                SAMPLE_ROWS);
    if (first == m.count && first)
        tn_fail(s, TN_ERR_FORMAT,
                "there are no numbers, only text: line %" PRId64 ", column %" PRId64 " is '%s'",
                m.rows[first - 1].from.line, m.rows[first - 1].text_column + 1, m.rows[first - 1].text);
    if (first == m.count) tn_fail(s, TN_ERR_FORMAT, "there are no numbers, or a quote is never closed");
    if (!scope_ok(s)) return (table_layout){0};
    if (!options->first_line) check_start(s, &m, first);
    check_blanks(s, &m, first);

    const row_summary *row = &m.rows[first], *header = first ? row - 1 : NULL;
    table_layout layout = {m.walk.separator, options->decimal, m.chosen, row->from, row->cells, INT64_MAX, 0};
    for (int64_t i = first; i < m.count; i++) {
        layout.width = smaller(layout.width, m.rows[i].cells);
        layout.first_used = smaller(layout.first_used, m.rows[i].first_filled);
        layout.end_used = larger(layout.end_used, smaller(m.rows[i].end_filled, row->cells));
    }
    /* Separators at the end of only some lines make no column. */
    layout.width = larger(layout.width, layout.end_used);
    if (header && header->texts > 1 && header->end_filled <= layout.width) {
        layout.first_used = smaller(layout.first_used, header->first_filled);
        layout.end_used = larger(layout.end_used, header->end_filled);
    }
    if (layout.width == 1 && row->lone_empty.begin) layout.body = row->lone_empty;
    if (!layout.decimal) layout.decimal = find_decimal(s, layout.body, layout.separator, layout.chosen);
    return layout;
}
#endif
