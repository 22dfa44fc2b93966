/* The names of a table's columns: keeping those that were read, and writing them. */
#include "base/scope.h"

#ifdef TENON_HAVE_LIBCSV
#include "io/csv.h"

#include <inttypes.h>

void table_keep_names(tn_scope *s, tn_file *file, const table_layout *layout, int64_t first, int64_t end) {
    if (!layout->header.begin || file->column_names) return;
    tn_ints columns = file->options.columns;
    size_t count = columns.count ? columns.count : (size_t)(end - first);
    table_rows row = table_rows_open(s, layout->header, layout->dialect);
    size_t *starts = table_rows_next(&row) ? scope_scratch(s, (size_t)layout->width, sizeof *starts) : NULL;
    const char **names = starts ? memory_allocate(s, count * sizeof *names + row.used, 1) : NULL;
    if (names) {
        const char *text = memcpy((void *)(names + count), row.cells, row.used), *cell = text;
        for (int64_t i = 0; i < layout->width; i++) {
            bool has_name = i >= layout->header_is_short && cell < text + row.used;
            starts[i] = has_name ? (size_t)(cell - text) : row.used - 1;
            if (has_name) cell = table_next_cell(cell);
        }
        for (size_t i = 0; i < count; i++)
            names[i] = text + starts[columns.count ? columns.values[i] : first + (int64_t)i];
        file->column_names = names;
        file->column_count = count;
    }
    table_rows_close(s, &row);
}

/* In a single column, blanks could be taken for the separator. */
static bool needs_quotes(const char *name, bool alone) {
    return strpbrk(name, alone ? "\",;|\t\r\n " : "\",;|\t\r\n") ||
           (*name && (strchr("#% ", *name) || name[strlen(name) - 1] == ' '));
}

void table_write_header(tn_scope *s, sink *out, int64_t width, char separator,
                        const tn_save_options *options) {
    size_t count = options->column_count, room = 0;
    if (!count || !scope_require(s, options->column_names, "the option 'column_names'")) return;
    if (count != (size_t)width)
        tn_fail(s, TN_ERR_SHAPE, "there are %zu names for %" PRId64 " columns", count, width);
    bool named = false;
    for (size_t i = 0; i < count && scope_require(s, options->column_names[i], "a column's name"); i++) {
        named |= cell_is_name(options->column_names[i]);
        room += 2 * strlen(options->column_names[i]) + sizeof "\"\"";
    }
    if (!named)
        tn_fail(s, TN_ERR_FORMAT, "the columns' names are all numbers, and would be read back as data");
    char *line = scope_scratch(s, room, 1);
    size_t used = 0;
    for (size_t i = 0; line && i < count; i++) {
        const char *name = options->column_names[i];
        size_t length = strlen(name);
        if (needs_quotes(name, count == 1))
            length = csv_write(line + used, room - used, name, length);
        else
            memcpy(line + used, name, length + 1);
        used += length;
        line[used++] = (char)(i + 1 < count ? separator : '\n');
    }
    sink_write(s, out, line, used);
}
#endif
