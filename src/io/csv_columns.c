/* A CSV file as named columns, each with the dtype that its cells need. */
#include "base/scope.h"

#ifdef TENON_HAVE_LIBCSV
#include "base/arithmetic.h"
#include "base/ascii.h"
#include "base/names.h"
#include "base/pool.h"
#include "base/utf8.h"
#include "io/csv.h"
#include "io/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <tenon/tenon.h>

enum {
    FEWEST_AT_ONCE = 16, /* columns */
    RARE = 10,           /* text in one cell of this many may be a slip */
    FEW_LABELS = 8,      /* fewer that recur, such as "1 min" and "15 min", are the levels of a factor */
    SUFFIX_ROOM = 32,
};

typedef struct {
    int64_t file_column; /* among the file's columns */
    text_number *values; /* of the text_wide_dtype of `dtype` */
    tn_dtype dtype;      /* 0 for text */
    const char *problem; /* of the cell in `row` */
    int64_t row;
} column;

typedef struct {
    const tn_scope *s;
    const tn_load_options *options;
    table_grid grid;
    column *columns; /* those that are being read */
} reader;

static const char *cell_at(const reader *r, int64_t row, int64_t file_column) {
    return r->grid.cells + r->grid.places[row * r->grid.layout.width + file_column].i64;
}

static int64_t line_of(const reader *r, int64_t row) {
    text_lines text = r->grid.layout.body;
    const char *start = text.begin + (cell_at(r, row, 0) - r->grid.cells);
    while (text.begin < start)
        text_advance(&text);
    return text.line;
}

/* What a column's cells are, when they are read as f64. */
typedef struct {
    int64_t numbers, fractions, booleans, missing, texts;
    int64_t misspelt; /* texts that are numbers under the other decimal mark */
    int64_t measures; /* texts that are numbers with the first one's unit */
    const char *unit;
    int64_t text_row, unfit_row;  /* the first of each kind, or -1 */
    const char *seen[FEW_LABELS]; /* the first texts that differ */
    int distinct;
    bool padded, large; /* an integer is like 007, or past those that f64 holds all of */
} cell_counts;

static void count_text(cell_counts *c, const char *cell, int64_t row, char decimal) {
    if (!c->texts++) {
        c->text_row = row;
        c->unit = cell_unit(cell);
    }
    const char *unit = c->unit && c->measures + 1 == c->texts ? cell_unit(cell) : NULL;
    c->measures += unit && strcmp(unit, c->unit) == 0;
    if (c->misspelt + 1 == c->texts)
        c->misspelt += strpbrk(cell, ".,") &&
                       cell_read(cell, decimal == '.' ? ',' : '.', TN_F64, &(text_number){0}) != CELL_TEXT;
    for (int i = 0; i < c->distinct; i++)
        if (c->distinct == FEW_LABELS || strcmp(cell, c->seen[i]) == 0) return;
    c->seen[c->distinct++] = cell;
}

static void count_number(cell_counts *c, const char *cell, double value, char decimal) {
    if (ascii_lower(*cell) == 't' || ascii_lower(*cell) == 'f') {
        c->booleans++;
        return;
    }
    bool whole = isfinite(value) && !strpbrk(cell, decimal == '.' ? ".eE" : ",eE");
    c->numbers++;
    c->fractions += !whole;
    c->padded |= whole && *cell == '0' && strspn(cell, "0123456789") > 2;
    c->large |= fabs(value) >= 0x1p53;
}

static cell_counts count_cells(const reader *r, column *col) {
    cell_counts c = {.text_row = -1, .unfit_row = -1};
    char decimal = r->grid.layout.decimal;
    for (int64_t row = 0; row < r->grid.rows && !scope_should_stop(r->s); row++) {
        const char *cell = text_skip_blanks(cell_at(r, row, col->file_column));
        text_number value = {.f64 = NAN};
        /* Hexadecimal is for addresses and hashes, which f64 would round. */
        cell_kind kind = strpbrk(cell, "xX") ? CELL_TEXT : cell_read(cell, decimal, TN_F64, &value);
        col->values[row] = value;
        if (kind == CELL_UNFIT && c.unfit_row < 0) c.unfit_row = row;
        if (kind == CELL_TEXT)
            count_text(&c, cell, row, decimal);
        else if (isnan(value.f64))
            c.missing++;
        else
            count_number(&c, cell, value.f64, decimal);
        /* The rest could no longer make it anything but text. */
        if (c.distinct > 2 && larger(c.misspelt, c.measures) < c.texts &&
            c.texts > r->grid.rows - r->grid.rows / RARE)
            break;
    }
    return c;
}

/* Whether the text is more like slips or marks for no value than like the labels of a ticket or a part. */
static bool is_stray(const cell_counts *c) {
    bool mark = c->distinct == 1 && !c->seen[0][strspn(c->seen[0], "-.*_/\u2013\u2014")];
    int64_t cells = c->numbers + c->texts;
    if (RARE * c->fractions > cells || RARE * c->texts <= cells) return true;
    return c->numbers >= c->texts ? c->distinct <= 2 : c->numbers && mark;
}

static bool read_integers(const reader *r, column *col, tn_dtype dtype) {
    col->dtype = dtype;
    for (int64_t row = 0; row < r->grid.rows && !scope_should_stop(r->s); row++)
        if (cell_read(cell_at(r, row, col->file_column), r->grid.layout.decimal, dtype, &col->values[row]) !=
            CELL_NUMBER)
            return false;
    return true;
}

static void read_numbers(const reader *r, column *col, const cell_counts *c) {
    bool whole = r->grid.rows && !c->fractions && !c->missing && !c->texts;
    col->dtype = !whole ? TN_F64 : c->numbers ? TN_I64 : TN_BOOL;
    if (whole && !c->large) {
        for (int64_t row = 0; row < r->grid.rows; row++)
            col->values[row].i64 = (int64_t)col->values[row].f64;
        return;
    }
    if (whole) {
        if (read_integers(r, col, TN_I64) || read_integers(r, col, TN_U64)) return;
        col->dtype = TN_F64;
        count_cells(r, col);
    }
    if (c->unfit_row < 0) return;
    col->row = c->unfit_row;
    col->problem =
        isinf(col->values[col->row].f64) ? "is too large for a float"
        : whole ? "is an integer that f64 would change, and neither i64 nor u64 holds the column"
                : "is an integer that f64 would change, and the column has fractions or missing values";
}

static void read_column(const reader *r, column *col) {
    if (r->grid.layout.textual[col->file_column]) return;
    cell_counts c = count_cells(r, col);
    col->row = c.text_row;
    if (c.texts && c.misspelt == c.texts)
        col->problem = "has another decimal mark than the rest; see the option 'decimal'";
    else if (r->options->text_as_nan ? !c.texts || c.numbers >= c.texts || is_stray(&c)
                                     : !c.texts && (!c.padded || c.fractions))
        read_numbers(r, col, &c);
    else if (c.texts && is_stray(&c))
        col->problem =
            "is text among numbers; set the option 'text_as_nan' to read it as NaN, or 'first_line' or "
            "'last_line' if the row is not data";
    else if (c.distinct > 2 && c.measures == c.texts &&
             (c.distinct == FEW_LABELS || c.distinct > c.texts / 2))
        col->problem =
            "and the cells below it are numbers with a unit; to read them as numbers, save them without it";
}

static void read_columns(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const reader *r = context;
    for (int64_t i = begin; i < end; i++)
        read_column(r, &r->columns[i]);
}

static bool is_utf8(const char *text) {
    return utf8_is_valid((tn_string){text, strlen(text)});
}

static void append_text(tn_scope *s, const reader *r, tn_list *table, const char *name, int64_t file_column) {
    table_text *cells = scope_scratch(s, r->grid.rows, sizeof *cells);
    for (int64_t row = 0; row < r->grid.rows && scope_poll(s); row++) {
        cells[row] = (table_text){cell_text(cell_at(r, row, file_column), false), row};
        if (!is_utf8(cells[row].text))
            tn_fail(s, TN_ERR_FORMAT,
                    "line %" PRId64 ", column %" PRId64 ": the text is not UTF-8; save the file as UTF-8",
                    line_of(r, row), file_column + 1);
    }
    table_append_text(s, table, name, cells, r->grid.rows);
}

static bool ends_in_total(const reader *r) {
    static const char *const words[] = {"total", "totals", "total:", "sum", "grand total"};
    if (r->options->last_line || r->grid.rows < 3) return false;
    const char *label = cell_at(r, r->grid.rows - 1, r->grid.layout.first);
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        found |= name_is(label, words[i]);
    return found;
}

/* A total may be of figures that have since been rounded. */
static void refuse_total(tn_scope *s, const reader *r, const column *col) {
    double sum = 0, last = 0;
    for (int64_t row = 0; row < r->grid.rows; row++) {
        if (isfinite(last)) sum += last;
        last = col->dtype == TN_F64 ? col->values[row].f64 : (double)col->values[row].i64;
    }
    if (!(fabs(last - sum) < 0.01 * fabs(sum))) return;
    int64_t line = line_of(r, r->grid.rows - 1);
    tn_fail(s, TN_ERR_FORMAT,
            "line %" PRId64 ": the row may be the total of the others; set the option 'last_line' to %" PRId64
            " to leave it out, or to %" PRId64 " to read it",
            line, line - 1, line);
}

static void append_column(tn_scope *s, const reader *r, tn_list *table, const char *name, const column *col) {
    if (col->problem)
        tn_fail(s, TN_ERR_FORMAT,
                "line %" PRId64 ", column %" PRId64 ": '%.40s' %s; if the column is text, add %" PRId64
                " to the option 'text_columns'",
                line_of(r, col->row), col->file_column + 1, cell_at(r, col->row, col->file_column),
                col->problem, col->file_column);
    if (!col->dtype) {
        append_text(s, r, table, name, col->file_column);
        return;
    }
    if (ends_in_total(r)) refuse_total(s, r, col);
    tn_tensor *values = tn_from_data(s, text_wide_dtype(col->dtype), TN_SHAPE(r->grid.rows), col->values,
                                     (size_t)r->grid.rows * sizeof *col->values);
    table_append(s, table, name, tn_astype(s, values, col->dtype), (tn_categories){0}, r->options->dtype);
}

/* The header's names, which no made-up one may take. */
typedef struct {
    handle handle;
    name_table given;  /* each at its first file_column */
    int64_t repeats[]; /* of the name at each file_column, so far */
} header;

static void header_destroy(void *object) {
    names_free(&((header *)object)->given);
}

static header *header_new(tn_scope *s, const table_layout *layout) {
    header *h = handle_new(s, sizeof *h, (uint64_t)layout->count * sizeof(int64_t), header_destroy);
    for (int64_t i = 0; i < layout->count && scope_ok(s); i++) {
        const char *name = layout->names ? layout->names[table_file_column(layout, i)] : NULL;
        if (name && !is_utf8(name))
            tn_fail(s, TN_ERR_FORMAT, "the header is not UTF-8; save the file as UTF-8");
        names_append(s, &h->given, names_find(&h->given, name) < 0 ? name : NULL);
        h->repeats[i] = 0;
    }
    return h;
}

/* A second "x" is "x.1", as in pandas. */
static const char *unique_name(tn_scope *s, header *h, const tn_list *table, const char *given,
                               int64_t file_column) {
    int64_t index = (int64_t)tn_list_count(table), first = names_find(&h->given, given);
    if (first == index) return given;
    char numbered[SUFFIX_ROOM];
    snprintf(numbered, sizeof numbered, "column_%" PRId64, file_column);
    const char *stem = given && *given ? given : numbered;
    size_t size = strlen(stem) + SUFFIX_ROOM;
    char *name = scope_scratch(s, size, 1);
    if (!name) return NULL;
    snprintf(name, size, "%s", stem);
    while (names_find(&h->given, name) >= 0 || tn_list_find(table, name) >= 0)
        snprintf(name, size, "%s.%" PRId64, stem, ++h->repeats[first < 0 ? index : first]);
    return name;
}

tn_list *table_read_columns(tn_scope *s, tn_file *file) {
    reader r = {.s = s, .options = &file->options, .grid = table_read_grid(s, file)};
    if (!scope_ok(s)) return NULL;
    const table_layout *layout = &r.grid.layout;
    int64_t count = layout->count, rows = r.grid.rows, grain = divide_up(POOL_GRAIN, rows + 1);
    int64_t at_once = smaller(count, FEWEST_AT_ONCE * grain);
    header *h = header_new(s, layout);
    text_number *values = scope_scratch(s, at_once * rows, sizeof *values);
    r.columns = scope_scratch(s, at_once, sizeof *r.columns);
    tn_list *table = tn_list_new(s);
    tn_mark mark = tn_scope_mark(s);
    for (int64_t done = 0; done < count && scope_ok(s); done += at_once) {
        at_once = smaller(at_once, count - done);
        for (int64_t i = 0; i < at_once; i++)
            r.columns[i] =
                (column){.file_column = table_file_column(layout, done + i), .values = values + i * rows};
        pool_run_cancellable(s, at_once, grain, read_columns, &r);
        for (int64_t i = 0; i < at_once && scope_ok(s); i++) {
            const char *given = layout->names ? layout->names[r.columns[i].file_column] : NULL;
            append_column(s, &r, table, unique_name(s, h, table, given, r.columns[i].file_column),
                          &r.columns[i]);
            tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        }
    }
    return table;
}
#endif
