/* An open file, and what each format implements. */
#ifndef TENON_IO_FILE_H
#define TENON_IO_FILE_H

#include "base/contents.h"
#include "base/handle.h"
#include "base/scope.h"
#include "io/metadata.h"
#include "os/file.h"

#include <tenon/io.h>

typedef struct sink sink;
typedef struct source source;
typedef struct array_layout array_layout;

typedef struct {
    tn_dtype dtype;
    int64_t shape[2];
} sparse_outline;

/* All work on the CPU, inside a call whose end frees what they made. None need name the file in an error. */
typedef struct {
    const char *name;
    const char *const *suffixes; /* of file names, up to a NULL */
    bool archive;                /* holds many tensors, and so cannot be gzipped */
    /* The Debian and Homebrew packages that this build lacks. If set, the functions are not. */
    const char *missing;

    /* Optional. Lists an archive's members, and says whether the file is sparse. */
    void (*open)(tn_scope *s, tn_file *file);
    /* Optional, where members lie in the file as they are, row-major. The source stands at one's first byte.
     */
    source *(*locate)(tn_scope *s, tn_file *file, size_t index, array_layout *layout);
    /* With `outline`, only the result's dtype and shape count. */
    tn_tensor *(*read)(tn_scope *s, tn_file *file, size_t index, bool outline);
    sparse_outline (*outline_sparse)(tn_scope *s, tn_file *file);
    tn_sparse *(*read_sparse)(tn_scope *s, tn_file *file);
    /* Optional, for a format of rows and columns, whose `write` also takes a table. */
    tn_list *(*read_table)(tn_scope *s, tn_file *file);
    /* Optional. Gets an archive's entries all named, or else exactly one, and all metadata as typed. */
    void (*write)(tn_scope *s, sink *out, tn_list *tensors, const tn_save_options *options);
    void (*write_sparse)(tn_scope *s, sink *out, tn_sparse *matrix, const tn_save_options *options);
} file_format;

extern const file_format npy_format, npz_format, safetensors_format, mtx_format, idx_format, csv_format,
    tsv_format, gguf_format, shards_format, edges_format;

struct tn_file {
    handle handle;
    tn_file_format format;
    tn_load_options options;
    const char *path;
    os_file descriptor;
    int64_t bytes;
    const char *content; /* the bytes of the option, or of a pipe, which are then kept as that option */
    bool gzipped, sparse;
    tn_list *members;          /* their names; the tensors are the format's to use */
    metadata_table *metadata;  /* NULL if there is none */
    const char **column_names; /* one block from memory_allocate, with the strings */
    size_t column_count;
    tn_list *node_ids; /* once an edge list has been read */
    void *state;       /* a handle of the format's own, or NULL */
    void *mapping;     /* a handle, once a member has been mapped */
};

/* The format that a file with these first bytes seems to have, or TN_FILE_AUTO. A NUL follows them. */
tn_file_format format_of_content(const char *start, size_t bytes);

/* NULL, with the error, for one that is unknown or left out of this build. */
const file_format *format_find(tn_scope *s, tn_file_format format);

/* All that comes through a pipe, as u8. */
tn_tensor *pipe_drain(tn_scope *s, os_file pipe);

#define LIBCSV_PACKAGES "libcsv-dev (Debian) or libcsv (Homebrew)"
void fail_for_package(tn_scope *s, const char *job, const char *packages);

/* For a sparse file that was asked for dense tensors. */
void fail_for_sparse(tn_scope *s);

static inline void progress_report(const tn_progress *progress, int64_t done, int64_t total) {
    if (progress->report) progress->report(progress->context, done, total);
}

#endif
