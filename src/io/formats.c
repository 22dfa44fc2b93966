/* The table of formats, and telling which one a file has. */
#include "base/arithmetic.h"
#include "base/ascii.h"
#include "io/file.h"

#include <string.h>

static const file_format *const formats[] = {
    [TN_FILE_NPY] = &npy_format,
    [TN_FILE_NPZ] = &npz_format,
    [TN_FILE_SAFETENSORS] = &safetensors_format,
    [TN_FILE_MTX] = &mtx_format,
    [TN_FILE_IDX] = &idx_format,
    [TN_FILE_CSV] = &csv_format,
    [TN_FILE_TSV] = &tsv_format,
    [TN_FILE_GGUF] = &gguf_format,
    [TN_FILE_SAFETENSORS_INDEX] = &shards_format,
    [TN_FILE_EDGES] = &edges_format,
};

tn_file_format tn_file_format_from_path(const char *path) {
    if (!path) return TN_FILE_AUTO;
    size_t length = strlen(path) - (name_ends_with(path, ".gz") ? strlen(".gz") : 0);
    for (size_t format = TN_FILE_NPY; format < COUNT_OF(formats); format++)
        for (const char *const *suffix = formats[format]->suffixes; *suffix; suffix++)
            if (name_part_ends_with(path, length, *suffix)) return (tn_file_format)format;
    return TN_FILE_AUTO;
}

tn_file_format format_of_content(const char *start, size_t bytes) {
    static const struct {
        tn_file_format format;
        size_t offset, length;
        const char *magic;
    } signs[] = {
        {TN_FILE_NPY, 0, 6, "\x93NUMPY"}, {TN_FILE_NPZ, 0, 4, "PK\3\4"},
        {TN_FILE_GGUF, 0, 4, "GGUF"},     {TN_FILE_SAFETENSORS, 4, 6, "\0\0\0\0{\""},
        {TN_FILE_IDX, 0, 2, "\0\0"},
    };
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (signs[i].offset + signs[i].length <= bytes &&
            memcmp(start + signs[i].offset, signs[i].magic, signs[i].length) == 0)
            return signs[i].format;
    if (strlen(start) < bytes) return TN_FILE_AUTO;
    const char *word = start + strspn(start, "\xef\xbb\xbf% \t\r\n");
    return name_starts_with(word, "MatrixMarket") ? TN_FILE_MTX : TN_FILE_CSV;
}

const file_format *format_find(tn_scope *s, tn_file_format format) {
    if (format == TN_FILE_AUTO)
        tn_fail(s, TN_ERR_FORMAT,
                "the format is unknown; end the name in .npy, .npz, .safetensors, .gguf, .mtx, .idx, .csv or "
                ".tsv, "
                "or set the option 'format'");
    else if ((size_t)format >= COUNT_OF(formats))
        tn_fail(s, TN_ERR_ARGUMENT, "there is no format %d", (int)format);
    else if (formats[format]->missing)
        fail_for_package(s, formats[format]->name, formats[format]->missing);
    return scope_ok(s) ? formats[format] : NULL;
}

void fail_for_package(tn_scope *s, const char *job, const char *packages) {
    tn_fail(s, TN_ERR_UNSUPPORTED, "this build has no %s; install %s and build Tenon again", job, packages);
}

void fail_for_sparse(tn_scope *s) {
    tn_fail(s, TN_ERR_FORMAT, "the file holds a sparse matrix; load it as one");
}
