/* An open file as libzip's source of an archive. Its own makes a second temporary file, and can leak a
 * descriptor. */
#ifndef TENON_IO_ZIP_STREAM_H
#define TENON_IO_ZIP_STREAM_H

#include "io/file.h"

#include <zip.h>

/* It must outlive the archive. The descriptor is neither moved nor closed. */
typedef struct {
    os_file descriptor;
    const char *content; /* if not NULL, it is read in place of the descriptor */
    int64_t size, position;
    int error; /* the errno of a read or a write that failed, until it has been reported */
} zip_stream;

/* With ZIP_RDONLY, or ZIP_TRUNCATE for an empty file. NULL with the error in `s`. */
zip_t *zip_stream_open(tn_scope *s, zip_stream *stream, int flags);

/*
 * Reports a failure of libzip as `status`, unless the file or a lack of memory caused it. libzip leaves some
 * of the latter to errno, so clear that before calling it.
 */
void zip_stream_fail(tn_scope *s, zip_stream *stream, tn_status status, const char *what, zip_error_t *error);

#endif
