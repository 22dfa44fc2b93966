/* CSV and TSV: their rows of data, as a matrix of numbers or as cells of text. */
#include "io/text.h"

static const char *const csv_suffixes[] = {".csv", ".txt", NULL};
static const char *const tsv_suffixes[] = {".tsv", ".tab", NULL};

#ifdef TENON_HAVE_LIBCSV
#include "base/arithmetic.h"
#include "base/number.h"
#include "io/edges.h"

#include <inttypes.h>
#include <math.h>
#include <tenon/tenon.h>

#define EMPTY_ROW                                                                             \
    "line %" PRId64                                                                           \
    ": the row is empty, and may be missing values or a spacer; set the option 'empty_rows' " \
    "to 'keep' or 'drop'"

typedef struct {
    const tn_scope *s;
    table_layout layout;
    const tn_load_options *options;
    tn_dtype dtype, wide;
    text_chunks split;
    text_number *values;
    char *cells;   /* if set, the rows are copied here as text, and `values` are the cells' offsets */
    int64_t *gaps; /* for each chunk, the line of an empty row after its last row of data, or 0 */
} table;

static bool holds_ids(const table_layout *layout, int64_t column) {
    return layout->edges && (column == layout->order[0] || column == layout->order[1]);
}

/* Returns what is wrong with the cell, or NULL. */
static const char *read_cell(const table *t, const char *cell, text_number *value) {
    const table_layout *layout = &t->layout;
    bool integers = t->wide != TN_F64;
    value->f64 = NAN;
    cell_kind kind = cell_read(cell, layout->decimal, t->dtype, value);
    if (kind == CELL_EMPTY)
        return integers ? "is empty, and integers have no NaN; see the option 'dtype'" : NULL;
    if (kind == CELL_NUMBER) return NULL;
    if (integers && kind != CELL_TEXT) return "is not an integer that fits; see the option 'dtype'";
    if (kind == CELL_UNFIT)
        return isinf(value->f64)
                   ? "is too large for a float"
                   : "is an integer that this float would change; set the option 'dtype' to i64 or "
                     "u64, or give each column its own with " TABLE_READER;
    if (kind == CELL_MISSING) return NULL;
    if (cell_read(cell, layout->decimal == '.' ? ',' : '.', TN_F64, &(text_number){0}) != CELL_TEXT)
        return "has another decimal mark than the rest; see the option 'decimal'";
    if (t->options->text_as_nan && !integers) return NULL;
    if (layout->edges)
        return "is no weight; list the source, the target and any weight, from 0, in the option 'columns'";
    return "is not a number; read text with " TABLE_READER ", leave the column out with the option 'columns' "
           "(which counts from 0), set 'text_as_nan', or if the data begin further down, set 'first_line'";
}

/* `out` is NULL only for a row that is too short. */
static void read_row(const table *t, const table_rows *row, text_chunk *chunk, text_number *out) {
    int64_t width = t->layout.width;
    const char *cell = row->cells;
    int64_t offset = row->from.begin - t->layout.body.begin;
    if (t->cells) memcpy(t->cells + offset, cell, row->used);
    for (int64_t column = 0; column < row->count && !*chunk->problem;
         column++, cell = table_next_cell(cell)) {
        text_number value = {.i64 = t->cells ? offset + (cell - row->cells) : 0};
        const char *problem = NULL;
        if (column >= width && *text_skip_blanks(cell))
            problem = "lies past the last column; see the options 'separator' and 'first_line'";
        else if (holds_ids(&t->layout, column))
            problem = cell_read_id(cell, t->layout.decimal, t->options, t->cells, &value);
        else if (column < width && t->layout.chosen[column])
            problem = t->cells && !t->layout.edges ? NULL : read_cell(t, cell, &value);
        else if (!t->options->columns.count && *text_skip_blanks(cell))
            problem =
                "is in a column with no name that starts empty; list those to read in the option 'columns'";
        if (column < width && out) out[column] = value;
        if (problem)
            text_complain(chunk, "line %" PRId64 ", column %" PRId64 ": '%.40s' %s", row->from.line,
                          column + 1, cell, problem);
    }
    if (row->count < width)
        text_complain(chunk,
                      "line %" PRId64 ", column %" PRId64 ": the row ends, but the table has %" PRId64
                      " columns; see the options 'separator', 'first_line' and 'last_line'",
                      row->from.line, row->count + 1, width);
}

/* Whether read_plain_row gives what read_row would. */
static bool may_be_plain(const table *t) {
    const table_layout *layout = &t->layout;
    return !t->cells && layout->decimal == '.' && strchr(",;\t| ", layout->dialect.separator) &&
           (t->wide == TN_F64 || t->wide == t->dtype) &&
           (t->options->columns.count || layout->count == layout->width);
}

/* These return the cell's end, or NULL unless it is beyond doubt. */
static const char *take_plain_id(const char *at, int64_t nodes, text_number *id) {
    enum { SAFE_DIGITS = 18 };
    id->u64 = 0;
    const char *end = number_take_digits(at, &id->u64);
    bool plain = end > at && end - at <= (*at == '0' ? 1 : SAFE_DIGITS);
    return plain && (!nodes || id->i64 < nodes) ? end : NULL;
}

static const char *take_plain_number(const char *at, tn_dtype wide, double exact_below, text_number *value) {
    const char *end = *at > ' ' && *at <= '9' ? text_read_number(at, wide, value) : NULL;
    return end && (wide != TN_F64 || fabs(value->f64) < exact_below) ? end : NULL;
}

/* Takes the first line if it is a full row of numbers as C writes them, as most are, without cutting it up.
 */
static bool read_plain_row(const table *t, double exact_below, text_lines *rest, text_number *out) {
    char separator = t->layout.dialect.separator, tab = separator == ' ' ? '\t' : ' ';
    const char *at = rest->begin;
    for (int64_t column = 0, width = t->layout.width; column < width; column++) {
        while (*at == ' ' || *at == tab)
            at++;
        at = holds_ids(&t->layout, column) ? take_plain_id(at, t->options->nodes, out + column)
                                           : take_plain_number(at, t->wide, exact_below, out + column);
        if (!at) return false;
        if (column + 1 == width) break;
        if (*at != separator && (separator != ' ' || *at != tab)) return false;
        at++;
    }
    while (*at == ' ')
        at++;
    if (*at != '\n') return false;
    rest->begin = at + 1;
    rest->line++;
    return true;
}

/* A row that starts with "" is data among text, and in a single column, since a blank line has no cell. */
static bool is_empty(const table *t, const table_rows *row) {
    for (size_t i = 0; i < row->used; i++)
        if (row->cells[i] && row->cells[i] != ' ' && row->cells[i] != '\t') return false;
    if (t->cells && *row->from.begin == '"') return false;
    return t->layout.width > 1 || row->count > 1;
}

/* Leaves the number of rows that were read in the chunk. */
static void read_chunk(void *context, text_chunk *chunk) {
    const table *t = context;
    table_rows rows = table_rows_open(t->s, chunk->text, t->layout.dialect);
    int64_t count = 0, gap = 0, width = t->layout.width;
    if (t->layout.labelled) rows.width = width;
    bool plain = may_be_plain(t);
    double exact_below = ldexp(1, tn_dtype_digits(t->dtype));
    while (!*chunk->problem) {
        text_number *out = count < chunk->rows ? t->values + (chunk->first_row + count) * width : NULL;
        if (plain && out && !gap && rows.rest.begin < rows.rest.end && !scope_should_stop(t->s) &&
            read_plain_row(t, exact_below, &rows.rest, out)) {
            count++;
            continue;
        }
        if (!table_rows_next(&rows) || rows.doubtful) break;
        if (t->options->empty_rows != TN_EMPTY_ROWS_KEEP && is_empty(t, &rows)) {
            bool inside =
                count || chunk > t->split.chunks || (t->cells && t->layout.names && !t->layout.edges);
            if (!gap && !t->options->empty_rows && inside) gap = rows.from.line;
            continue;
        }
        if (gap) text_complain(chunk, EMPTY_ROW, gap);
        read_row(t, &rows, chunk, out);
        count++;
    }
    if (rows.doubtful) text_complain(chunk, TABLE_COMMENT_OR_ROW, rows.doubtful);
    const char *problem = rows.open_quote    ? "the quote is never closed"
                          : rows.stray_quote ? "a quote runs past the line's end, and another is out of place"
                          : rows.out_of_memory ? "out of memory for the row's cells"
                                               : NULL;
    if (problem)
        text_complain(chunk, "line %" PRId64 ", column %" PRId64 ": %s", rows.from.line, rows.count + 1,
                      problem);
    chunk->out_of_memory = rows.out_of_memory;
    table_rows_close(NULL, &rows);
    chunk->rows = count;
    t->gaps[chunk - t->split.chunks] = gap;
}

/* Gives each chunk room for no more rows than its bytes can hold, however many short lines it has. */
static text_chunks split_rows(tn_scope *s, const table_layout *layout) {
    /* Within quotes a line break does not end the row, so only a reading from the start can tell the rows. */
    text_chunks split = text_split(s, layout->body, '\0', strchr(layout->body.begin, '"'));
    split.rows = 0;
    for (text_chunk *chunk = split.chunks; chunk < split.chunks + split.count; chunk++) {
        chunk->first_row = split.rows;
        chunk->rows = smaller(chunk->rows, (chunk->text.end - chunk->text.begin) / layout->width);
        split.rows += chunk->rows;
    }
    return split;
}

/* Moves the chunks' rows together, and returns how many there are. */
static int64_t join_chunks(tn_scope *s, const table *t) {
    int64_t rows = 0, gap = 0, width = t->layout.width;
    for (int64_t i = 0; i < t->split.count && scope_poll(s); i++) {
        const text_chunk *chunk = &t->split.chunks[i];
        if (gap && chunk->rows) tn_fail(s, TN_ERR_FORMAT, EMPTY_ROW, gap);
        if (!gap) gap = t->gaps[i];
        if (chunk->first_row != rows)
            memmove(t->values + rows * width, t->values + chunk->first_row * width,
                    (size_t)(chunk->rows * width) * sizeof *t->values);
        rows += chunk->rows;
    }
    return rows;
}

static tn_tensor *keep_columns(tn_scope *s, const table *t, tn_tensor *all) {
    tn_ints columns = t->options->columns;
    if (!columns.count) return tn_contiguous(s, tn_slice(s, all, 1, t->layout.first, t->layout.end, 1));
    size_t bytes = columns.count * sizeof *columns.values;
    return tn_take(s, all, tn_borrow(s, TN_I64, TN_SHAPE((int64_t)columns.count), columns.values, bytes), 1);
}

static void keep_names(tn_scope *s, tn_file *file, const table_layout *layout) {
    if (!layout->names || file->column_names) return;
    uint64_t bytes = 0;
    for (int64_t i = 0; i < layout->count; i++)
        bytes += sizeof(char *) + strlen(layout->names[table_file_column(layout, i)]) + 1;
    if (!(file->column_names = (const char **)memory_allocate(s, bytes, 1))) return;
    char *end = (char *)(file->column_names + layout->count);
    for (int64_t i = 0; i < layout->count; i++) {
        const char *name = layout->names[table_file_column(layout, i)];
        file->column_names[file->column_count++] = memcpy(end, name, strlen(name) + 1);
        end += strlen(name) + 1;
    }
}

void table_check_options(tn_scope *s, const tn_load_options *o) {
    if (o->decimal && o->decimal != '.' && o->decimal != ',')
        tn_fail(s, TN_ERR_ARGUMENT, "the option 'decimal' must be '.' or ','");
    if (o->separator && strchr("\"\r\n.+-0123456789", o->separator))
        tn_fail(s, TN_ERR_ARGUMENT,
                "the option 'separator' cannot be a quote, a line break or part of a number");
    if (o->comment && strchr("\" \t\r\n.+-0123456789", o->comment))
        tn_fail(s, TN_ERR_ARGUMENT, "the option 'comment' cannot be a quote, a blank or part of a number");
    if (o->first_line < 0) tn_fail(s, TN_ERR_ARGUMENT, "the option 'first_line' is negative");
    if (o->last_line < 0 || (o->last_line && o->last_line < o->first_line))
        tn_fail(s, TN_ERR_ARGUMENT, "the option 'last_line' is negative, or comes before 'first_line'");
    if (o->empty_rows > TN_EMPTY_ROWS_DROP)
        tn_fail(s, TN_ERR_ARGUMENT, "the option 'empty_rows' has no such value");
}

/* All the columns of the rows of data. */
static tn_tensor *read_body(tn_scope *s, const tn_file *file, table *t, bool as_text) {
    t->split = split_rows(s, &t->layout);
    tn_tensor *all = tn_empty(s, t->wide, TN_SHAPE(t->split.rows, t->layout.width));
    if (as_text) t->cells = scope_scratch(s, t->layout.body.end - t->layout.body.begin, 1);
    t->gaps = scope_scratch(s, t->split.count, sizeof *t->gaps);
    t->values = tn_data_mut(s, all, t->wide);
    if (!text_parse(s, file, t->split, read_chunk, t)) return NULL;
    return tn_slice(s, all, 0, 0, join_chunks(s, t), 1);
}

static tn_tensor *read_rows(tn_scope *s, tn_file *file, table *t, bool as_text) {
    table_check_options(s, t->options);
    text_lines text = text_read(s, file, INT64_MAX);
    if (!scope_ok(s)) return NULL;
    t->layout = table_find_layout(s, t->options, file->format == TN_FILE_TSV ? '\t' : ',', text, as_text);
    return scope_ok(s) ? read_body(s, file, t, as_text) : NULL;
}

static tn_tensor *read_file(tn_scope *s, tn_file *file, size_t index, bool outline) {
    (void)index;
    (void)outline; /* only reading it all tells the shape */
    table t = {
        .s = s, .options = &file->options, .dtype = file->options.dtype ? file->options.dtype : TN_F64};
    t.wide = text_wide_dtype(t.dtype);
    if (t.options->text_columns.count)
        tn_fail(s, TN_ERR_ARGUMENT, "a matrix holds no text; the option 'text_columns' is for " TABLE_READER);
    tn_tensor *all = read_rows(s, file, &t, false);
    if (all) keep_names(s, file, &t.layout);
    return all ? keep_columns(s, &t, all) : NULL;
}

table_grid table_read_grid(tn_scope *s, tn_file *file) {
    table t = {.s = s, .options = &file->options, .wide = TN_I64};
    int64_t rows = tn_dim(s, read_rows(s, file, &t, true), 0);
    return (table_grid){t.layout, rows, t.values, t.cells};
}

table_grid table_read_edges(tn_scope *s, const tn_file *file, const tn_load_options *o,
                            const table_layout *layout, bool labels) {
    table t = {s, *layout, o, .dtype = o->dtype ? o->dtype : TN_F64};
    t.wide = text_wide_dtype(t.dtype);
    int64_t rows = tn_dim(s, read_body(s, file, &t, labels), 0);
    return (table_grid){t.layout, rows, t.values, t.cells};
}

const file_format csv_format = {"CSV",
                                csv_suffixes,
                                .read = read_file,
                                .read_table = table_read_columns,
                                .read_sparse = edges_read,
                                .write = table_write_csv};
const file_format tsv_format = {"TSV",
                                tsv_suffixes,
                                .read = read_file,
                                .read_table = table_read_columns,
                                .read_sparse = edges_read,
                                .write = table_write_tsv};
#else
const file_format csv_format = {"CSV", csv_suffixes, .missing = LIBCSV_PACKAGES};
const file_format tsv_format = {"TSV", tsv_suffixes, .missing = LIBCSV_PACKAGES};
#endif
