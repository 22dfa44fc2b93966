/* tenon show: the elements themselves. */
#include "command.h"

enum { MOST_ENTRIES = 40, EDGE_ENTRIES = 10 };

static void print_entries(tn_scope *s, tn_sparse *a, bool all) {
    tn_tensor *rows = tn_sparse_row_indices(s, a);
    tn_tensor *columns = tn_sparse_column_indices(s, a);
    tn_tensor *values = tn_sparse_values(s, a);
    if (!values) return;
    int64_t count = tn_count(values);
    printf("sparse %s%s, %" PRId64 " stored\n", tn_dtype_name(tn_dtype_of(values)),
           ints_label(tn_sparse_shape(a)).text, count);
    tn_mark mark = tn_scope_mark(s);
    for (int64_t k = 0; k < count && !tn_error(s); k++) {
        if (k == EDGE_ENTRIES && count > MOST_ENTRIES && !all) {
            puts("...");
            k = count - EDGE_ENTRIES;
        }
        tn_ints index =
            TN_INTS(tn_item_int(s, tn_select(s, rows, 0, k)), tn_item_int(s, tn_select(s, columns, 0, k)));
        printf("%-16s %s\n", ints_label(index).text, value_label(s, tn_select(s, values, 0, k)).text);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
}

void print_array(tn_scope *s, array a, bool all) {
    progress_erase();
    if (a.sparse)
        print_entries(s, a.sparse, all);
    else
        tn_print(s, a.dense, stdout, all ? TN_OPTIONS(tn_print_options, .max_elements = INT32_MAX) : NULL);
}

static void show(tn_scope *s, const request *r, const char *name, array a) {
    a = slice_array(s, r->dense ? (array){.dense = array_dense(s, a)} : a, r->slice);
    if (*name && !tn_error(s)) {
        print_name(name);
        fputs(": ", stdout);
    }
    print_array(s, a, r->all);
}

static int run(tn_scope *s, const request *r) {
    tn_load_options load = r->load;
    const char *name = load.member = r->count == 2 ? r->operands[1] : NULL;
    input in = input_open(s, r->operands[0], &load);
    in.keep_encoded = !r->slice;
    const tn_typed_metadata *entry = tn_file_typed_metadata(in.file, name);
    if (entry && tn_file_find(in.file, name) < 0) {
        print_metadata(s, r, entry);
        return FINE;
    }
    input_find_table(s, &in, r->table || (name && is_table(tn_file_format_of(in.file))));
    if (tn_error(s)) return TROUBLE;
    if (in.table) {
        if (name) input_require(s, &in, name);
        print_table(s, r, in.table, name);
        return FINE;
    }
    if (name) {
        show(s, r, "", input_read_named(s, &in, name));
        return FINE;
    }
    int status = FINE;
    tn_mark mark = tn_scope_mark(s);
    for (size_t i = 0; i < in.count; i++) {
        array a = input_read(s, &in, i);
        if (!input_skipped(s, &in)) show(s, r, input_name(&in, i), a);
        watch_check(s);
        if (tn_error(s) == TN_ERR_IO) break;
        if (report_error(s)) status = TROUBLE;
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    return status;
}

const command show_command = {
    .name = "show",
    .operands = "FILE [NAME]",
    .summary = "Print the elements of a tensor, or the entries of a sparse matrix.",
    .fewest = 1,
    .most = 2,
    .options = "sADkBX",
    .details = "Without NAME, every tensor in the file is shown. Indices count from 0.\n"
               "NAME may also be a key of the file's metadata, whose value is printed in full.\n"
               "A table with text is shown in rows, which --slice picks; NAME picks a column.\n",
    .examples = "  tenon show model.safetensors fc1.weight --slice '0, :8'\n  tenon show graph.mtx --dense "
                "--slice ':5, :5'\n",
    .run = run,
};
