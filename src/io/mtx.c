/* Matrix Market: a banner, the sizes, and a line for each entry, or for each element down the columns. */
#include "base/arithmetic.h"
#include "base/ascii.h"
#include "base/number.h"
#include "io/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <tenon/arrange.h>
#include <tenon/complex.h>
#include <tenon/sparse.h>
#include <tenon/view.h>

enum { COMMENT = '%', BANNER_WITHIN = 4 << 10, SIZES_WITHIN = 1 << 20, LONGEST_VALUE = 127, QUOTED = 60 };

typedef struct {
    bool coordinate, pattern, symmetric, skew, hermitian; /* the last two are also `symmetric` */
    tn_dtype dtype;
    int64_t shape[2], count;
    tn_dtype index_dtype;
    void *indices[2];    /* each entry's row, and its column */
    text_number *values; /* two for each complex entry */
} market_matrix;

static int quoted_length(const char *line) {
    return (int)smaller((int64_t)strcspn(line, "\n"), QUOTED);
}

static void read_banner(tn_scope *s, text_lines *text, market_matrix *m) {
    if (!scope_ok(s)) return;
    const char *start = text->begin + strspn(text->begin, "% \t\n");
    char line[128], title[24], object[24], layout[24], field[24], symmetry[24] = "general";
    snprintf(line, sizeof line, "%.*s", (int)smaller((int64_t)strcspn(start, "\n"), sizeof line), start);
    if (sscanf(line, "%23s %23s %23s %23s %23s", title, object, layout, field, symmetry) < 4 ||
        !name_is(title, "MatrixMarket")) {
        tn_fail(s, TN_ERR_FORMAT,
                "the first line must be like '%%%%MatrixMarket matrix coordinate real general'");
        return;
    }
    while (text->begin <= start)
        text_advance(text);
    m->coordinate = name_is(layout, "coordinate");
    m->pattern = m->coordinate && name_is(field, "pattern");
    m->skew = name_is(symmetry, "skew-symmetric");
    m->hermitian = name_is(symmetry, "hermitian");
    m->symmetric = m->skew || m->hermitian || name_is(symmetry, "symmetric");
    if (m->pattern || name_is(field, "real") || name_is(field, "double")) m->dtype = TN_F64;
    if (name_is(field, "integer")) m->dtype = TN_I64;
    if (name_is(field, "unsigned-integer")) m->dtype = TN_U64;
    if (name_is(field, "complex")) m->dtype = TN_C128;

    if (m->coordinate && m->dtype == TN_C128)
        tn_fail(s, TN_ERR_DTYPE, "sparse complex matrices are not supported");
    const char *wrong = NULL;
    if (!m->symmetric && !name_is(symmetry, "general")) wrong = symmetry;
    if (!m->dtype) wrong = field;
    if (!m->coordinate && !name_is(layout, "array")) wrong = layout;
    if (!name_is(object, "matrix")) wrong = object;
    if (wrong) tn_fail(s, TN_ERR_FORMAT, "'%s' is not understood in the banner '%s'", wrong, line);
}

static bool ends_word(char c) {
    return c == ' ' || c == '\t' || c == '\n';
}

/* These return where the next word starts, or NULL if `at` is NULL or has no such word. */
static inline const char *take_size(const char *at, int64_t *size) {
    enum { MOST_DIGITS = 19 };
    if (!at) return NULL;
    uint64_t value = 0;
    const char *end = number_take_digits(at, &value);
    if (end == at || value > INT64_MAX ||
        (end - at > MOST_DIGITS && end - at - (int64_t)strspn(at, "0") > MOST_DIGITS))
        return NULL;
    *size = (int64_t)value;
    return ends_word(*end) ? text_skip_blanks(end) : NULL;
}

static const char *take_value(const char *at, tn_dtype dtype, text_number *value) {
    const char *end = at && (unsigned char)*at > ' ' ? text_read_number(at, dtype, value) : NULL;
    if (end && (*end == 'D' || *end == 'd')) { /* Fortran's exponent */
        char word[LONGEST_VALUE + 1] = "";
        size_t length = strcspn(at, " \t\n");
        if (length > LONGEST_VALUE) return NULL;
        memcpy(word, at, length);
        word[end - at] = 'e';
        end = text_read_number(word, dtype, value) == word + length ? at + length : NULL;
    }
    if (end && dtype == TN_F64 && isinf(value->f64) && end[-1] <= '9') return NULL; /* too large */
    return end && ends_word(*end) ? text_skip_blanks(end) : NULL;
}

static bool ends_line(const char *at) {
    return at && (*at == '\n' || *at == COMMENT);
}

static void read_sizes(tn_scope *s, text_lines *text, market_matrix *m) {
    while (text->begin < text->end && !text_is_row(text->begin, COMMENT))
        text_advance(text);
    if (text->begin == text->end) tn_fail(s, TN_ERR_FORMAT, "truncated: no line gives the sizes");
    if (!scope_ok(s)) return;
    const char *at = take_size(take_size(text_skip_blanks(text->begin), &m->shape[0]), &m->shape[1]);
    if (!ends_line(m->coordinate ? take_size(at, &m->count) : at))
        tn_fail(s, TN_ERR_FORMAT, "line %" PRId64 ": expected the numbers of rows%s, got '%.*s'", text->line,
                m->coordinate ? ", columns and entries" : " and columns", quoted_length(text->begin),
                text->begin);
    if (m->symmetric && m->shape[0] != m->shape[1])
        tn_fail(s, TN_ERR_FORMAT, "a symmetric matrix must be square, not %" PRId64 " by %" PRId64,
                m->shape[0], m->shape[1]);
    text_advance(text);
    if (m->coordinate) return;
    m->count = tn_shape_count(s, (tn_ints){m->shape, 2});
    if (m->symmetric && scope_ok(s)) m->count = (m->count - m->shape[0]) / 2 + (m->skew ? 0 : m->shape[0]);
}

/* Returns the lines after the sizes. */
static text_lines read_header(tn_scope *s, tn_file *file, int64_t within, market_matrix *m) {
    text_lines text = text_read(s, file, within);
    read_banner(s, &text, m);
    read_sizes(s, &text, m);
    return text;
}

static const char *take_entry(const char *at, const market_matrix *m, int64_t k) {
    if (m->dtype == TN_C128)
        return take_value(take_value(at, TN_F64, &m->values[2 * k]), TN_F64, &m->values[2 * k + 1]);
    m->values[k].f64 = 1;
    return m->pattern ? at : take_value(at, m->dtype, &m->values[k]);
}

static int64_t index_at(const market_matrix *m, int axis, int64_t k) {
    return m->index_dtype == TN_I32 ? ((const int32_t *)m->indices[axis])[k]
                                    : ((const int64_t *)m->indices[axis])[k];
}

static void set_index(const market_matrix *m, int axis, int64_t k, int64_t index) {
    if (m->index_dtype == TN_I32)
        ((int32_t *)m->indices[axis])[k] = (int32_t)index;
    else
        ((int64_t *)m->indices[axis])[k] = index;
}

/* Returns the end of what it has read, or NULL. */
static const char *parse_entry(const market_matrix *m, text_chunk *chunk, text_lines line, int64_t k) {
    const char *at = text_skip_blanks(line.begin);
    int64_t row = 1, column = 1;
    if (m->coordinate) at = take_size(take_size(at, &row), &column);
    at = take_entry(at, m, k);
    if (!ends_line(at)) {
        const char *value = m->dtype == TN_F64    ? "a number that has a decimal point and fits f64"
                            : m->dtype == TN_C128 ? "two numbers that fit f64"
                                                  : "a 64-bit integer";
        text_complain(chunk, "line %" PRId64 ": expected %s%s, got '%.*s'", line.line,
                      m->coordinate ? "a row, a column and " : "", m->pattern ? "nothing more" : value,
                      quoted_length(line.begin), line.begin);
    }
    if (!m->coordinate) return at;
    if (row < 1 || row > m->shape[0] || column < 1 || column > m->shape[1])
        text_complain(chunk,
                      "line %" PRId64 ": (%" PRId64 ", %" PRId64 ") is out of range for %" PRId64
                      " by %" PRId64 ", counted from 1",
                      line.line, row, column, m->shape[0], m->shape[1]);
    set_index(m, 0, k, row - 1);
    set_index(m, 1, k, column - 1);
    return at;
}

static void parse_entries(void *context, text_chunk *chunk) {
    int64_t k = chunk->first_row;
    for (text_lines rest = chunk->text; rest.begin < rest.end && !*chunk->problem;) {
        const char *end = text_is_row(rest.begin, COMMENT) ? parse_entry(context, chunk, rest, k++) : NULL;
        if (end && *end == '\n') {
            rest.begin = end + 1;
            rest.line++;
        } else {
            text_advance(&rest);
        }
    }
}

static text_chunks split_entries(tn_scope *s, tn_file *file, market_matrix *m) {
    text_chunks split = text_split(s, read_header(s, file, INT64_MAX, m), COMMENT, false);
    if (split.rows != m->count)
        tn_fail(s, TN_ERR_FORMAT, "%sthe sizes call for %" PRId64 " entries, and %" PRId64 " lines follow",
                split.rows < m->count ? "truncated: " : "", m->count, split.rows);
    return split;
}

static text_number mirrored(const market_matrix *m, text_number value, bool is_imaginary) {
    if (!m->skew && !(m->hermitian && is_imaginary)) return value;
    return text_wide_dtype(m->dtype) == TN_F64 ? (text_number){.f64 = -value.f64}
                                               : (text_number){.u64 = -value.u64};
}

static tn_tensor *unpack_triangle(tn_scope *s, const market_matrix *m) {
    int64_t n = m->shape[0], k = 0, parts = m->dtype == TN_C128 ? 2 : 1;
    tn_tensor *t = tn_zeros(s, m->dtype, TN_SHAPE(n, n));
    text_number *elements = tn_data_mut(s, t, m->dtype);
    for (int64_t column = 0; elements && column < n && scope_poll(s); column++)
        for (int64_t row = column + m->skew; row < n; row++)
            for (int64_t part = 0; part < parts; part++, k++) {
                elements[(column * n + row) * parts + part] = mirrored(m, m->values[k], part);
                elements[(row * n + column) * parts + part] = m->values[k];
            }
    return t;
}

static tn_tensor *read_dense(tn_scope *s, tn_file *file, size_t index, bool outline) {
    (void)index;
    market_matrix m = {0};
    if (outline) {
        read_header(s, file, SIZES_WITHIN, &m);
        return array_outline(s, m.dtype, (tn_ints){m.shape, 2});
    }
    text_chunks split = split_entries(s, file, &m);
    if (m.coordinate) fail_for_sparse(s);
    tn_tensor *values = tn_empty(s, m.dtype, TN_SHAPE(m.count));
    m.values = tn_data_mut(s, values, m.dtype);
    if (!m.values || !text_parse(s, file, split, parse_entries, &m)) return NULL;
    if (m.symmetric) return unpack_triangle(s, &m);
    return tn_contiguous(s, tn_matrix_transpose(s, tn_reshape(s, values, TN_SHAPE(m.shape[1], m.shape[0]))));
}

/* Appends the other triangle. */
static void mirror_entries(tn_scope *s, market_matrix *m) {
    for (int64_t k = 0, stored = m->count; k < stored && scope_poll(s); k++) {
        int64_t row = index_at(m, 0, k), column = index_at(m, 1, k);
        if (row == column) continue;
        set_index(m, 0, m->count, column);
        set_index(m, 1, m->count, row);
        m->values[m->count++] = mirrored(m, m->values[k], false);
    }
}

static tn_sparse *read_sparse(tn_scope *s, tn_file *file) {
    market_matrix m = {0};
    text_chunks split = split_entries(s, file, &m);
    int64_t room = m.symmetric ? 2 * split.rows : split.rows;
    m.index_dtype = larger(m.shape[0], m.shape[1]) > INT32_MAX ? TN_I64 : TN_I32;
    tn_tensor *rows = tn_empty(s, m.index_dtype, TN_SHAPE(room)),
              *columns = tn_empty(s, m.index_dtype, TN_SHAPE(room));
    tn_tensor *values = tn_empty(s, m.dtype, TN_SHAPE(room));
    m.indices[0] = tn_data_mut(s, rows, m.index_dtype);
    m.indices[1] = tn_data_mut(s, columns, m.index_dtype);
    m.values = tn_data_mut(s, values, m.dtype);
    if (!m.values || !text_parse(s, file, split, parse_entries, &m)) return NULL;
    if (m.symmetric) mirror_entries(s, &m);
    return tn_sparse_from_coo(s, (tn_ints){m.shape, 2}, tn_slice(s, rows, 0, 0, m.count, 1),
                              tn_slice(s, columns, 0, 0, m.count, 1), tn_slice(s, values, 0, 0, m.count, 1));
}

static sparse_outline outline_sparse(tn_scope *s, tn_file *file) {
    market_matrix m = {0};
    read_header(s, file, SIZES_WITHIN, &m);
    return (sparse_outline){m.dtype, {m.shape[0], m.shape[1]}};
}

static void open_file(tn_scope *s, tn_file *file) {
    market_matrix m = {0};
    text_lines text = text_read(s, file, BANNER_WITHIN);
    read_banner(s, &text, &m);
    file->sparse = m.coordinate;
}

/* `count` is negative for an array. */
static void write_header(tn_scope *s, sink *out, tn_dtype dtype, tn_ints shape, int64_t count) {
    static const char *const fields[] = {
        [TN_F64] = "real", [TN_I64] = "integer", [TN_U64] = "unsigned-integer"};
    char header[192], entries[TEXT_NUMBER_ROOM] = "";
    if (count >= 0) snprintf(entries, sizeof entries, " %" PRId64, count);
    snprintf(header, sizeof header, "%%%%MatrixMarket matrix %s %s general\n%" PRId64 " %" PRId64 "%s\n",
             count < 0 ? "array" : "coordinate",
             tn_dtype_kind(dtype) == TN_KIND_COMPLEX ? "complex" : fields[text_wide_dtype(dtype)],
             shape.values[0], shape.values[1], entries);
    sink_write(s, out, header, strlen(header));
}

static void write_dense(tn_scope *s, sink *out, tn_list *tensors, const tn_save_options *options) {
    tn_tensor *t = text_as_matrix(s, tn_list_at(s, tensors, 0));
    if (!t) return;
    tn_dtype dtype = convert_dtype(t, options->dtype);
    write_header(s, out, dtype, tn_shape(t), -1);
    t = tn_matrix_transpose(s, t);
    if (tn_dtype_kind(dtype) != TN_KIND_COMPLEX) {
        text_write_table(s, out, t, 1, ' ', options);
        return;
    }
    t = convert_values(s, t, dtype);
    tn_tensor *parts = tn_stack(s, TN_TENSORS(tn_real(s, t), tn_imag(s, t)), -1);
    text_write_table(s, out, parts, 2, ' ', TN_OPTIONS(tn_save_options, .progress = options->progress));
}

static void write_sparse(tn_scope *s, sink *out, tn_sparse *matrix, const tn_save_options *options) {
    tn_tensor *rows = tn_sparse_row_indices(s, matrix), *columns = tn_sparse_column_indices(s, matrix);
    tn_tensor *values = tn_sparse_values(s, matrix);
    tn_dtype dtype = convert_dtype(values, options->dtype);
    write_header(s, out, dtype, tn_sparse_shape(matrix), tn_count(values));
    char *text = scope_scratch(s, TEXT_SLAB, 3 * TEXT_NUMBER_ROOM);
    tn_mark mark = tn_scope_mark(s);
    for (int64_t done = 0; done < tn_count(values) && scope_ok(s);) {
        const int64_t *row = text_slab_at(s, rows, TN_I64, done).data;
        const int64_t *column = text_slab_at(s, columns, TN_I64, done).data;
        array_slab slab = text_slab_at(s, values, dtype, done);
        char *end = text;
        for (int64_t k = 0; k < slab.count; k++, done++) {
            end = text_put_number(end, TN_I64, (text_number){.i64 = row[k] + 1}, ' ');
            end = text_put_number(end, TN_I64, (text_number){.i64 = column[k] + 1}, ' ');
            end = text_put_number(end, text_wide_dtype(dtype), ((const text_number *)slab.data)[k], '\n');
        }
        sink_write(s, out, text, (size_t)(end - text));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        progress_report(&options->progress, done, tn_count(values));
    }
}

const file_format mtx_format = {
    .name = "Matrix Market",
    .suffixes = (const char *const[]){".mtx", NULL},
    .open = open_file,
    .read = read_dense,
    .outline_sparse = outline_sparse,
    .read_sparse = read_sparse,
    .write = write_dense,
    .write_sparse = write_sparse,
};
