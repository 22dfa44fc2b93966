/* Writing a matrix as CSV or TSV, under the names of its columns. */
#include "base/scope.h"

#ifdef TENON_HAVE_LIBCSV
#include "io/csv.h"

#include <inttypes.h>
#include <tenon/tenon.h>

/* In a single column, blanks could be taken for the separator. */
static bool needs_quotes(const char *name, bool alone) {
    return strpbrk(name, alone ? "\",;|\t\r\n " : "\",;|\t\r\n") ||
           (*name && (strchr("#% ", *name) || name[strlen(name) - 1] == ' '));
}

static void write_header(tn_scope *s, sink *out, int64_t width, char separator,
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

static void write_table(tn_scope *s, sink *out, tn_list *tensors, char separator,
                        const tn_save_options *options) {
    tn_tensor *t = text_as_matrix(s, tn_list_at(s, tensors, 0));
    if (tn_count(t) == 0)
        tn_fail(s, TN_ERR_SHAPE, "a table cannot keep the shape of an empty tensor; save as .npy");
    write_header(s, out, tn_dim(s, t, 1), separator, options);
    text_write_table(s, out, t, tn_dim(s, t, 1), separator, options);
}

void table_write_csv(tn_scope *s, sink *out, tn_list *tensors, const tn_save_options *options) {
    write_table(s, out, tensors, ',', options);
}

void table_write_tsv(tn_scope *s, sink *out, tn_list *tensors, const tn_save_options *options) {
    write_table(s, out, tensors, '\t', options);
}
#endif
