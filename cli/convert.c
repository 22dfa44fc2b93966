/* tenon convert: from one format to another. */
#include "command.h"

#include <stdlib.h>

static void convert_archive(tn_scope *s, const input *in, const char *path, tn_save_options options) {
    size_t count = 0;
    while (tn_file_format_from_path(path) == TN_FILE_SAFETENSORS && tn_file_metadata(in->file, count).key)
        count++;
    tn_metadata *lines = calloc(count + 1, sizeof *lines);
    for (size_t i = 0; lines && i < count; i++)
        lines[i] = tn_file_metadata(in->file, i);
    options.metadata = lines;
    options.metadata_count = count;
    tn_save(s, path, tn_load(s, in->path, in->options), &options);
    free(lines);
}

static int run(tn_scope *s, const request *r) {
    const char *from = r->operands[0], *to = r->operands[1];
    if (r->dense && r->sparse) tn_fail(s, TN_ERR_ARGUMENT, "--dense and --sparse exclude each other");
    require_output_format(s, to);
    tn_save_options save = {
        .size = sizeof save, .progress = progress_bar, .dtype = r->load.dtype, .compress = r->compress};
    tn_load_options load = r->load;
    load.member = r->count == 3 ? r->operands[2] : NULL;
    input in = input_open(s, from, &load);
    /* Saving converts a piece at a time. But a table's integers are exact only if they are read as such. */
    if (!input_is_table(&in)) load.dtype = 0;

    if (!tn_file_is_sparse(in.file) && !r->sparse) {
        tn_file_format format = tn_file_format_from_path(to);
        if (in.count != 1 && !load.member && format != TN_FILE_NPZ && format != TN_FILE_SAFETENSORS)
            tn_fail(s, TN_ERR_ARGUMENT,
                    "%s holds %zu tensors, and %s can hold one; name it after the two files", from, in.count,
                    to);
        convert_archive(s, &in, to, save);
        return FINE;
    }
    array a = read_one(s, from, load.member, &load);
    if (r->dense) a = (array){.dense = array_dense(s, a)};
    if (r->sparse && a.dense)
        tn_sparse_save(s, to, tn_sparse_from_dense(s, a.dense), &save);
    else if (r->sparse)
        tn_sparse_save(s, to, a.sparse, &save);
    else
        save_array(s, to, a, &save);
    return FINE;
}

const command convert_command = {
    .name = "convert",
    .operands = "IN OUT [NAME]",
    .summary = "Save a file's tensors in the format that another name's extension gives.",
    .fewest = 2,
    .most = 3,
    .options = "zDSk",
    .details = "With NAME, only that tensor is saved. A sparse matrix stays sparse in .mtx and in\n"
               ".npz, which takes SciPy's layout, and becomes dense in the other formats.\n",
    .examples = "  tenon convert weights.npz weights.safetensors --dtype bf16\n"
                "  tenon convert graph.mtx graph.npz --compress\n  tenon convert model.safetensors bias.csv "
                "fc1.bias\n",
    .run = run,
};
