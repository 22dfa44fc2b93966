/* Laying a tensor out as text: what to show, each number's digits, and the brackets and columns. */
#include "base/number.h"
#include "ops/call.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tenon/index.h>
#include <tenon/print.h>

enum { F64_DIGITS = 17, MOST_INDENT = 1000 };

typedef struct {
    char text[64];
} cell;

typedef struct {
    tn_print_options options;
    const tn_tensor *tensor;
    shape_buffer shown;  /* an axis that is shorter here has its middle left out */
    const cell *next;    /* in row-major order */
    int64_t whole, rest; /* the widths before the decimal point, and from it on */
    FILE *stream;        /* NULL to write to `out` */
    char *out;
    size_t size, length;
    int64_t column;
    bool refused;
} printer;

static bool read_options(tn_scope *s, tn_print_options *o, const tn_print_options *given) {
    if (!scope_read_options(s, o, offsetof(tn_print_options, reserved), given)) return false;
    if (o->max_elements < 0 || o->edge_items < 0 || o->line_width < 0 || o->precision < 0 || o->indent < 0)
        tn_fail(s, TN_ERR_ARGUMENT, "an option is negative");
    if (o->indent > MOST_INDENT) tn_fail(s, TN_ERR_LIMIT, "the indent is past the limit of %d", MOST_INDENT);
    const tn_print_options *defaults = TN_OPTIONS(tn_print_options, );
    if (!o->preset && !o->max_elements) o->max_elements = defaults->max_elements;
    if (!o->preset && !o->edge_items) o->edge_items = defaults->edge_items;
    if (!o->line_width) o->line_width = 80;
    if (!o->precision || o->precision > F64_DIGITS) o->precision = F64_DIGITS;
    return scope_ok(s);
}

/* The edges of many axes multiply up, so outer axes shrink further: to their two ends, and then to one. */
static shape_buffer shown_shape(const tn_tensor *t, const tn_print_options *o) {
    shape_buffer shape = shape_copy(tn_shape(t));
    for (int axis = 0; axis < t->rank && t->count > o->max_elements; axis++)
        shape.values[axis] = smaller(shape.values[axis], 2 * (int64_t)o->edge_items);
    for (int64_t most = 2; most >= 1; most--)
        for (int axis = 0;
             axis < t->rank - 2 && shape_product(shape_ints(&shape), 0, t->rank) > o->max_elements; axis++)
            shape.values[axis] = smaller(shape.values[axis], most);
    return shape;
}

/* Gathers only what is shown. The tail of each axis is reached by negative indices. */
static tn_tensor *shown_elements(tn_scope *s, tn_tensor *t, const shape_buffer *shown) {
    t = tn_dequantize(s, t);
    if (!t || shape_equal(tn_shape(t), shape_ints(shown))) return t;
    tn_index_item items[TN_MAX_RANK];
    for (int axis = 0; axis < t->rank; axis++) {
        int64_t count = shown->values[axis], *places = scope_scratch(s, count, sizeof *places);
        for (int64_t i = 0; places && i < count; i++)
            places[i] = i < divide_up(count, 2) ? i : i - count;
        shape_buffer line = {t->rank, {0}};
        for (int other = 0; other < t->rank; other++)
            line.values[other] = other == axis ? count : 1;
        items[axis] =
            TN_BY(tn_from_data(s, TN_I64, shape_ints(&line), places, (size_t)count * sizeof *places));
    }
    return tn_index(s, t, (tn_index_items){items, (size_t)t->rank});
}

static uint64_t bits_in(tn_scope *s, double value, tn_dtype dtype) {
    return scalar_to_element(s, (scalar){TN_F32, .real = value}, dtype).u64;
}

/* Rounds to more and more digits until they read back. Very large and small numbers keep the exponent. */
static void spell_float(tn_scope *s, cell *c, double value, tn_dtype dtype, int precision) {
    if (!isfinite(value)) {
        number_format(c->text, sizeof c->text, "%s", isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return;
    }
    int decimals = 0;
    double rounded;
    for (;; decimals++) {
        number_format(c->text, sizeof c->text, "%.*e", decimals, value);
        rounded = number_parse(c->text, NULL);
        if (decimals + 1 == precision || bits_in(s, rounded, dtype) == bits_in(s, value, dtype)) break;
    }
    long exponent = strtol(strchr(c->text, 'e') + 1, NULL, 10);
    if (exponent >= -4 && exponent < 16)
        number_format(c->text, sizeof c->text, "%.*f", (int)larger(decimals - exponent, 1), rounded);
}

/* As Python reads it: 1.0-2.5j. */
static void spell_complex(tn_scope *s, cell *c, const element parts[2], tn_dtype part, int precision) {
    cell real, imaginary;
    spell_float(s, &real, parts[0].f64, part, precision);
    spell_float(s, &imaginary, parts[1].f64, part, precision);
    number_format(c->text, sizeof c->text, "%.30s%s%.30sj", real.text, imaginary.text[0] == '-' ? "" : "+",
                  imaginary.text);
}

static int64_t whole_width(const cell *c) {
    return (int64_t)strcspn(c->text, ".");
}

static bool spell_cells(tn_scope *s, printer *p, tn_tensor *shown) {
    tn_dtype dtype = p->tensor->dtype, wide = dtype_is_float(dtype) ? TN_F64 : dtype_summed(dtype);
    if (dtype_is_complex(dtype)) wide = TN_C128;
    const element *values = tn_data(s, tn_to_device(s, op_contiguous(s, shown, wide), TN_CPU), wide);
    cell *cells = scope_scratch(s, tn_count(shown), sizeof *cells);
    for (int64_t i = 0; cells && i < shown->count; i++) {
        cell *c = &cells[i];
        if (dtype == TN_BOOL)
            number_format(c->text, sizeof c->text, "%s", values[i].u64 ? "true" : "false");
        else if (wide == TN_I64)
            number_format(c->text, sizeof c->text, "%" PRId64, (int64_t)values[i].u64);
        else if (wide == TN_U64)
            number_format(c->text, sizeof c->text, "%" PRIu64, values[i].u64);
        else if (wide == TN_C128)
            spell_complex(s, c, &values[2 * i], dtype_part(dtype), p->options.precision);
        else
            spell_float(s, c, values[i].f64, dtype, p->options.precision);
        p->whole = larger(p->whole, whole_width(c));
        p->rest = larger(p->rest, (int64_t)strlen(c->text) - whole_width(c));
    }
    p->next = cells;
    return cells != NULL;
}

static void put(printer *p, const char *text) {
    for (; *text; text++, p->length++) {
        if (p->stream) p->refused |= putc(*text, p->stream) == EOF;
        if (p->length + 1 < p->size) p->out[p->length] = *text;
        p->column = *text == '\n' ? 0 : p->column + 1;
    }
}

static void put_spaces(printer *p, int64_t count) {
    while (count-- > 0)
        put(p, " ");
}

static void put_cell(printer *p) {
    const cell *c = p->next++;
    int64_t end = p->column + p->whole + p->rest;
    put_spaces(p, p->whole - whole_width(c));
    put(p, c->text);
    put_spaces(p, end - p->column);
}

/* What comes between two items of `axis`. A row wraps unless `width` and the closing brackets fit. */
static void put_separator(printer *p, int axis, int64_t width) {
    int rank = p->shown.rank;
    if (axis == rank - 1 && p->column + 2 + width + rank + 1 <= p->options.line_width) {
        put(p, ", ");
        return;
    }
    put(p, axis < rank - 2 ? ",\n\n" : ",\n");
    put_spaces(p, p->options.indent + axis + 1);
}

static void put_axis(printer *p, int axis) {
    if (axis == p->shown.rank) {
        put_cell(p);
        return;
    }
    int64_t count = p->shown.values[axis];
    put(p, count ? "[" : "[...");
    for (int64_t i = 0; i < count; i++) {
        if (i) put_separator(p, axis, p->whole + p->rest);
        put_axis(p, axis + 1);
        if (count == p->tensor->shape[axis] || i + 1 != divide_up(count, 2)) continue;
        put_separator(p, axis, 3);
        put(p, "...");
    }
    put(p, "]");
}

static void put_tensor(tn_scope *s, printer *p, tn_tensor *t, const tn_print_options *options) {
    if (!read_options(s, &p->options, options)) return;
    p->tensor = t;
    p->shown = shown_shape(t, &p->options);
    p->column = p->options.indent;
    if (t->count && !spell_cells(s, p, shown_elements(s, tensor_alias(s, t), &p->shown))) return;
    if (!p->options.bare) {
        put(p, LABEL(t));
        if (tensor_encoding(t)) {
            put(p, " as ");
            put(p, tensor_encoding(t)->name);
        }
        if (tn_device_of(t) != TN_CPU) {
            put(p, " on ");
            put(p, DEVICE_LABEL(tn_device_of(t)));
        }
        put(p, "\n");
        put_spaces(p, p->options.indent);
    }
    if (t->count)
        put_axis(p, 0);
    else
        put(p, "[]");
}

size_t tn_format(tn_scope *s, tn_tensor *t, char *out, size_t bytes, const tn_print_options *options) {
    if (out && bytes) out[0] = '\0';
    op_call call;
    if (!op_begin_taking(&call, s, "format", OPERANDS(t), 1, OP_TAKES_ANY)) return 0;
    printer p = {.out = out, .size = bytes};
    if (!bytes || scope_require(s, out, "out")) put_tensor(s, &p, t, options);
    if (out && bytes) out[p.length < bytes ? p.length : bytes - 1] = '\0';
    return op_finish(&call) ? 0 : p.length;
}

tn_status tn_print(tn_scope *s, tn_tensor *t, FILE *stream, const tn_print_options *options) {
    op_call call;
    if (!op_begin_taking(&call, s, "print", OPERANDS(t), 1, OP_TAKES_ANY)) return tn_error(s);
    printer p = {.stream = stream};
    if (scope_require(s, stream, "stream")) put_tensor(s, &p, t, options);
    if (scope_ok(s)) put(&p, "\n");
    if (p.refused) tn_fail(s, TN_ERR_IO, "the stream refused the text");
    return op_finish(&call);
}
