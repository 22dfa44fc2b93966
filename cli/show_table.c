/* A table's rows, aligned under its columns' names. */
#include "command.h"

#include <limits.h>

enum { MOST_SHOWN = 40, EDGE_SHOWN = 10, WIDEST_TEXT = 40, WIDEST_PADDING = 100, HEADINGS = 2 };

typedef struct {
    const char *name;
    tn_tensor *values;
    tn_categories categories;
    int width;
} column;

typedef struct {
    column *columns; /* the first holds the rows' numbers */
    int64_t count, rows;
    bool all;
} view;

/* Whether "..." stands in the place of this one of `count`, and of the others in the middle. */
static bool starts_gap(const view *v, int64_t index, int64_t count) {
    return !v->all && count > MOST_SHOWN && index == EDGE_SHOWN;
}

static int64_t next_index(const view *v, int64_t index, int64_t count) {
    return starts_gap(v, index, count) ? count - EDGE_SHOWN : index + 1;
}

/* The names and the dtypes are the rows before the first. */
static const char *cell_text(tn_scope *s, const view *v, int64_t row, int64_t index, label *number) {
    const column *c = &v->columns[index];
    if (starts_gap(v, row, v->rows) || starts_gap(v, index, v->count)) return "...";
    if (row == -HEADINGS || (row < 0 && !index)) return c->name;
    if (row < 0) return c->categories.strings ? "text" : tn_dtype_name(tn_dtype_of(c->values));
    tn_tensor *value = tn_select(s, v->columns->values, 0, row);
    if (index) value = tn_select(s, c->values, 0, tn_item_int(s, value));
    if (value && c->categories.strings) return c->categories.strings[tn_item_int(s, value)];
    *number = value_label(s, value);
    return number->text;
}

static void print_row(tn_scope *s, view *v, int64_t row, bool only_measure) {
    int owed = 0; /* blanks, which no line ends in */
    for (int64_t index = 0; index < v->count && !tn_error(s); index = next_index(v, index, v->count)) {
        column *c = &v->columns[index];
        label number;
        int width;
        tn_string text =
            text_start(cell_text(s, v, row, index, &number), v->all ? INT_MAX : WIDEST_TEXT, &width);
        const char *more = text.bytes[text.length] ? "..." : "";
        if (*more) width += 3;
        if (width > c->width && width <= WIDEST_PADDING) c->width = width;
        if (only_measure) continue;
        int padding = width < c->width ? c->width - width : 0;
        if (!c->categories.strings) owed += padding;
        if (text.length) {
            printf("%*s", owed, "");
            owed = 0;
        }
        print_plain(text.bytes, text.length);
        fputs(more, stdout);
        owed += 2 + (c->categories.strings ? padding : 0);
    }
    if (!only_measure) putchar('\n');
}

void print_table(tn_scope *s, const request *r, tn_list *table, const char *name) {
    int64_t count = name ? 1 : (int64_t)tn_list_count(table);
    view v = {items_of(s, (size_t)count + 1, sizeof(column)), count + 1, .all = r->all};
    if (!v.columns || !count) return;
    for (int64_t i = 0; i < count; i++) {
        size_t index = (size_t)(name ? tn_list_find(table, name) : i);
        v.columns[i + 1] = (column){tn_list_name(table, index), tn_list_at(s, table, index),
                                    tn_list_categories(table, index), 0};
    }
    tn_tensor *rows = tn_arange(s, TN_I64, 0, tn_count(v.columns[1].values), 1);
    rows = tn_reshape(s, slice_array(s, (array){.dense = rows}, r->slice).dense, TN_SHAPE(-1));
    v.columns[0] = (column){.name = "", .values = rows};
    v.rows = tn_count(rows);
    tn_mark mark = tn_scope_mark(s);
    for (int pass = 0; pass < 2; pass++)
        for (int64_t row = -HEADINGS; row < v.rows && !tn_error(s); row = next_index(&v, row, v.rows)) {
            print_row(s, &v, row, pass == 0);
            tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        }
}
