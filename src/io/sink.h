/* A file being written. It grows under another name, and replaces the old one only when it is whole. */
#ifndef TENON_IO_SINK_H
#define TENON_IO_SINK_H

#include "io/file.h"

/* A handle. Freeing it before sink_commit removes what was written. */
struct sink {
    handle handle;
    char *path;      /* with symbolic links followed */
    char *temporary; /* where the bytes go meanwhile */
    bool created;    /* and not yet renamed */
    size_t unflushed;
    os_file descriptor;
    /* If set, the bytes pass through these. */
    void *encoder;
    bool (*encode)(void *encoder, const char *data, size_t bytes);
    bool (*finish)(void *encoder);
};

sink *sink_open(tn_scope *s, const char *path, bool gzipped);

/* Unbuffered. Does nothing in a failed scope. */
bool sink_write(tn_scope *s, sink *out, const void *data, size_t bytes);

/* Counts bytes that are about to be written, and flushes now and then, so that no wait for the disk is long.
 */
bool sink_pace(tn_scope *s, sink *out, size_t bytes);

/* The last point at which a save can be cancelled. */
void sink_commit(tn_scope *s, sink *out);

#endif
