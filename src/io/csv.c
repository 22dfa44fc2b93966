/* CSV and TSV, through libcsv: a table of numbers as a matrix. */
#include "io/csv.h"

static const char *const csv_endings[] = {".csv", ".txt", NULL};
static const char *const tsv_endings[] = {".tsv", ".tab", NULL};

#ifdef TENON_HAVE_LIBCSV
#include "base/arithmetic.h"

#include <csv.h>
#include <inttypes.h>
#include <math.h>
#include <tenon/tenon.h>

enum { CELL_BUFFER_STEP = 64 << 10 };

static void pass_cell(void *text, size_t length, void *context) {
    table_walk *walk = context;
    const char *cell = text;
    if (walk->column == 0 && cell[0] == '#' && (cell[1] == ' ' || !cell[1])) walk->in_comment = true;
    if (walk->in_comment || (walk->separator == ' ' && length == 0)) return;
    walk->cell(walk, cell);
    walk->column++;
}

static void pass_row(int terminator, void *context) {
    (void)terminator;
    table_walk *walk = context;
    if (!walk->in_comment && walk->row) walk->row(walk);
    walk->column = 0;
    walk->in_comment = false;
    walk->row_ended = true;
}

walk_result table_walk_over(table_walk *walk, text_lines text) {
    struct csv_parser parser;
    csv_init(&parser, CSV_APPEND_NULL | CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)walk->separator);
    csv_set_blk_size(&parser, CELL_BUFFER_STEP);
    bool taken = true;
    walk->row_ended = true;
    /* A line at a time, so that each row knows its line. */
    while (text.begin < text.end && taken && !walk->stopped) {
        if (walk->row_ended) walk->rest = text;
        walk->row_ended = false;
        const char *line = text.begin;
        text_advance(&text);
        size_t length = (size_t)(text.begin - line);
        taken = csv_parse(&parser, line, length, pass_cell, pass_row, walk) == length;
    }
    csv_free(&parser);
    if (!taken) return WALK_NO_MEMORY;
    return walk->row_ended || walk->stopped ? WALK_DONE : WALK_OPEN_QUOTE;
}

typedef struct {
    table_layout layout;
    const tn_load_options *options;
    tn_dtype wide;
    text_number *values;
    atomic_bool *filled; /* for each column, whether any row has something in it */
} table;

/* Reads one chunk's rows. */
typedef struct {
    table_walk walk;
    const table *table;
    text_chunk *chunk;
    int64_t rows;
    int64_t first_empty; /* in this row, from 1; 0 if there is none */
    bool row_filled;
} row_reader;

static void complain_of_cell(row_reader *reader, int64_t column, const char *text, const char *problem) {
    text_complain(reader->chunk, "line %" PRId64 ", column %" PRId64 ": '%.40s' %s", reader->walk.rest.line,
                  column + 1, text, problem);
    reader->walk.stopped = true;
}

static const char *what_is_wrong(const table *t, const char *text) {
    text_number value;
    if (cell_read(text, t->layout.decimal, TN_F64, &value) != CELL_TEXT)
        return "is not an integer that fits; set the option 'dtype' to a float";
    if (cell_read(text, t->layout.decimal == '.' ? ',' : '.', TN_F64, &value) == CELL_NUMBER)
        return "has another decimal mark than the rest; see the option 'decimal'";
    return "is not a number; leave the column out with the option 'columns' (which counts from 0), or set "
           "'text_as_nan'";
}

static bool fits(tn_dtype dtype, text_number value) {
    size_t bits = 8 * tn_dtype_size(dtype);
    if (bits == 64) return true;
    int64_t count = dtype == TN_BOOL ? 2 : INT64_C(1) << bits;
    int64_t lowest = tn_dtype_kind(dtype) == TN_KIND_SIGNED ? -count / 2 : 0;
    return value.i64 >= lowest && value.i64 < lowest + count;
}

static void read_cell(table_walk *walk, const char *text) {
    row_reader *reader = (row_reader *)walk;
    const table *t = reader->table;
    int64_t column = walk->column, width = t->layout.width;
    bool empty = !*text_skip_blanks(text);
    reader->row_filled |= !empty;
    if (column >= width && !empty)
        complain_of_cell(reader, column, text,
                         "lies past the last column; see the options 'separator' and 'first_line'");
    if (column >= width || !column_is_in(t->layout.chosen, column)) return;
    if (!empty && !atomic_load_explicit(&t->filled[column], memory_order_relaxed)) t->filled[column] = true;

    text_number value = {.f64 = NAN};
    cell_kind kind = cell_read(text, t->layout.decimal, t->wide, &value);
    bool good = t->wide == TN_F64 ? kind != CELL_TEXT || t->options->text_as_nan
                                  : kind == CELL_NUMBER && fits(t->options->dtype, value);
    if (!good && !empty) complain_of_cell(reader, column, text, what_is_wrong(t, text));
    bool margin =
        !t->options->columns.count && (column < t->layout.first_used || column >= t->layout.end_used);
    if (t->wide != TN_F64 && !margin && empty && !reader->first_empty) reader->first_empty = column + 1;
    if (t->wide != TN_F64 && margin && !empty)
        complain_of_cell(reader, column, text,
                         "is below empty cells, and integers have no NaN; see the option 'dtype'");
    if (reader->rows < reader->chunk->rows)
        t->values[(reader->chunk->first_row + reader->rows) * width + column] = value;
}

static void end_row(table_walk *walk) {
    row_reader *reader = (row_reader *)walk;
    const table *t = reader->table;
    /* In a single column, a blank line has no cell, and "" has an empty one. */
    reader->row_filled |= t->layout.width == 1 && walk->column == 1;
    if (reader->row_filled && walk->column < t->layout.width) {
        text_complain(reader->chunk,
                      "line %" PRId64 ", column %" PRId64 ": the row ends, but line %" PRId64 " has %" PRId64
                      " cells; see the options 'separator' and 'first_line'",
                      walk->rest.line, walk->column + 1, t->layout.body.line, t->layout.width);
        walk->stopped = true;
    }
    if (reader->row_filled && reader->first_empty)
        complain_of_cell(reader, reader->first_empty - 1, "",
                         "is empty, and integers have no NaN; see the option 'dtype'");
    reader->rows += reader->row_filled;
    reader->row_filled = false;
    reader->first_empty = 0;
}

/* Leaves the number of rows that were not blank in the chunk. */
static void read_chunk(void *context, text_chunk *chunk) {
    const table *t = context;
    row_reader reader = {.walk = {.separator = t->layout.separator, .cell = read_cell, .row = end_row},
                         .table = t,
                         .chunk = chunk};
    walk_result result = table_walk_over(&reader.walk, chunk->text);
    chunk->out_of_memory = result == WALK_NO_MEMORY && !*chunk->problem;
    if (result != WALK_DONE)
        text_complain(chunk, "line %" PRId64 ", column %" PRId64 ": %s", reader.walk.rest.line,
                      reader.walk.column + 1,
                      result == WALK_OPEN_QUOTE ? "the quote is never closed" : "out of memory in libcsv");
    chunk->rows = reader.rows;
}

/* Gives each chunk room for no more rows than its bytes can hold, however many short lines it has. */
static text_chunks split_rows(tn_scope *s, const table_layout *layout) {
    /* Within quotes a line break does not end the row, so only a reading from the start can tell the rows. */
    bool quoted = strchr(layout->body.begin, '"');
    text_chunks split = text_split(s, layout->body, '\0', quoted);
    split.rows = 0;
    for (text_chunk *chunk = split.chunks; chunk < split.chunks + split.count; chunk++) {
        chunk->first_row = split.rows;
        chunk->rows = smaller(chunk->rows, (chunk->text.end - chunk->text.begin) / layout->width);
        split.rows += chunk->rows;
    }
    return split;
}

/* Closes the gaps that blank rows left, and returns the number of rows. */
static int64_t close_gaps(const table *t, text_chunks split) {
    int64_t rows = 0, width = t->layout.width;
    for (const text_chunk *chunk = split.chunks; chunk < split.chunks + split.count; chunk++) {
        if (chunk->first_row != rows)
            memmove(t->values + rows * width, t->values + chunk->first_row * width,
                    (size_t)(chunk->rows * width) * sizeof *t->values);
        rows += chunk->rows;
    }
    return rows;
}

static void check_columns(tn_scope *s, tn_ints columns, int64_t width) {
    for (size_t i = 0; i < columns.count; i++)
        if (columns.values[i] < 0 || columns.values[i] >= width)
            tn_fail(s, TN_ERR_INDEX,
                    "the option 'columns' has %" PRId64 ", and the columns are 0 to %" PRId64,
                    columns.values[i], width - 1);
}

/* The chosen columns, or else all but the empty margins around a table. */
static tn_tensor *keep_columns(tn_scope *s, const table *t, tn_tensor *all) {
    tn_ints columns = t->options->columns;
    if (columns.count)
        return tn_take(s, all,
                       tn_borrow(s, TN_I64, TN_SHAPE((int64_t)columns.count), columns.values,
                                 columns.count * sizeof *columns.values),
                       1);
    int64_t first = 0, end = t->layout.width;
    while (end > t->layout.end_used && !t->filled[end - 1])
        end--;
    while (first < smaller(end, t->layout.first_used) && !t->filled[first])
        first++;
    return tn_contiguous(s, tn_slice(s, all, 1, first, end, 1));
}

static void check_options(tn_scope *s, const tn_load_options *o) {
    if (o->decimal && o->decimal != '.' && o->decimal != ',')
        tn_fail(s, TN_ERR_ARGUMENT, "the option 'decimal' must be '.' or ','");
    if (o->separator && strchr("\"\r\n.+-0123456789", o->separator))
        tn_fail(s, TN_ERR_ARGUMENT,
                "the option 'separator' cannot be a quote, a line break or part of a number");
    if (o->first_line < 0) tn_fail(s, TN_ERR_ARGUMENT, "the option 'first_line' is negative");
}

static tn_tensor *read_file(tn_scope *s, tn_file *file, size_t index, bool outline) {
    (void)index;
    (void)outline; /* only reading it all tells the shape */
    table t = {.options = &file->options,
               .wide = text_wide_dtype(file->options.dtype ? file->options.dtype : TN_F64)};
    check_options(s, t.options);
    text_lines text = text_read(s, file, INT64_MAX);
    if (!scope_ok(s)) return NULL;
    t.layout = table_find_layout(s, text, file->format == TN_FILE_TSV ? '\t' : ',', t.options);
    check_columns(s, t.options->columns, t.layout.width);
    if (!scope_ok(s)) return NULL;

    text_chunks split = split_rows(s, &t.layout);
    tn_tensor *all = tn_empty(s, t.wide, TN_SHAPE(split.rows, t.layout.width));
    t.filled = tn_data_mut(s, tn_zeros(s, TN_BOOL, TN_SHAPE(t.layout.width)), TN_BOOL);
    t.values = tn_data_mut(s, all, t.wide);
    if (!t.values || !text_parse(s, file, split, read_chunk, &t)) return NULL;
    return keep_columns(s, &t, tn_slice(s, all, 0, 0, close_gaps(&t, split), 1));
}

static void write_table(tn_scope *s, sink *out, tn_list *tensors, char separator,
                        const tn_save_options *options) {
    tn_tensor *t = text_as_matrix(s, tn_list_at(s, tensors, 0));
    if (tn_count(t) == 0)
        tn_fail(s, TN_ERR_SHAPE, "a table cannot keep the shape of an empty tensor; save as .npy");
    text_write_table(s, out, t, tn_dim(s, t, 1), separator, options);
}

static void write_csv(tn_scope *s, sink *out, tn_list *tensors, const tn_save_options *options) {
    write_table(s, out, tensors, ',', options);
}

static void write_tsv(tn_scope *s, sink *out, tn_list *tensors, const tn_save_options *options) {
    write_table(s, out, tensors, '\t', options);
}

const file_format csv_format = {"CSV", csv_endings, .read = read_file, .write = write_csv};
const file_format tsv_format = {"TSV", tsv_endings, .read = read_file, .write = write_tsv};
#else
static const char PACKAGES[] = "libcsv-dev (Debian) or libcsv (Homebrew)";

const file_format csv_format = {"CSV", csv_endings, .missing = PACKAGES};
const file_format tsv_format = {"TSV", tsv_endings, .missing = PACKAGES};
#endif
