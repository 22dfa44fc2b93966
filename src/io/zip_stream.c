/* Serving libzip's requests from a descriptor. */
#include "base/arithmetic.h"

#ifdef TENON_HAVE_LIBZIP
#include "io/zip_stream.h"

#include <errno.h>
#include <string.h>

static int64_t transfer(zip_stream *stream, char *data, int64_t bytes, bool writing) {
    int64_t done;
    if (stream->content) {
        done = smaller(bytes, stream->size - stream->position);
        memcpy(data, stream->content + stream->position, (size_t)done);
    } else if (writing) {
        done = os_write_at(stream->descriptor, data, bytes, stream->position) ? bytes : -1;
    } else {
        done = os_read_at(stream->descriptor, data, bytes, stream->position);
    }
    if (done < 0) {
        stream->error = errno;
        return -1;
    }
    stream->position += done;
    if (writing) stream->size = larger(stream->size, stream->position);
    return done;
}

static zip_int64_t seek(zip_stream *stream, void *request, zip_uint64_t bytes) {
    int64_t position = zip_source_seek_compute_offset((uint64_t)stream->position, (uint64_t)stream->size,
                                                      request, bytes, NULL);
    if (position < 0) return -1;
    stream->position = position;
    return 0;
}

static zip_int64_t serve(void *context, void *data, zip_uint64_t bytes, zip_source_cmd_t command) {
    zip_stream *stream = context;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT:
        ((zip_stat_t *)data)->size = (uint64_t)stream->size;
        ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_OPEN:
    case ZIP_SOURCE_BEGIN_WRITE: stream->position = 0; return 0;
    case ZIP_SOURCE_READ:
    case ZIP_SOURCE_WRITE: return transfer(stream, data, (int64_t)bytes, command == ZIP_SOURCE_WRITE);
    case ZIP_SOURCE_SEEK:
    case ZIP_SOURCE_SEEK_WRITE: return seek(stream, data, bytes);
    case ZIP_SOURCE_TELL:
    case ZIP_SOURCE_TELL_WRITE: return stream->position;
    case ZIP_SOURCE_ERROR: return zip_error_to_data(&(zip_error_t){.zip_err = ZIP_ER_INCONS}, data, bytes);
    default: return 0;
    }
}

void zip_stream_fail(tn_scope *s, zip_stream *stream, tn_status status, const char *what,
                     zip_error_t *error) {
    if (stream->error) {
        errno = stream->error;
        stream->error = 0;
        fail_for_system(s, status == TN_ERR_FORMAT ? "read" : "write");
    } else if (errno == ENOMEM || zip_error_code_zip(error) == ZIP_ER_MEMORY) {
        tn_fail(s, TN_ERR_MEMORY, "out of memory in libzip");
    } else {
        const char *cause = zip_error_strerror(error);
        tn_fail(s, status, "%s: %s", what, cause ? cause : "no reason is given");
    }
}

zip_t *zip_stream_open(tn_scope *s, zip_stream *stream, int flags) {
    zip_error_t error;
    zip_error_init(&error);
    errno = 0;
    zip_source_t *bytes = zip_source_function_create(serve, stream, &error);
    zip_t *zip = bytes ? zip_open_from_source(bytes, flags, &error) : NULL;
    if (!zip && flags == ZIP_RDONLY)
        zip_stream_fail(s, stream, TN_ERR_FORMAT, "truncated, or not a .npz file", &error);
    else if (!zip)
        zip_stream_fail(s, stream, TN_ERR_IO, "cannot start the archive", &error);
    if (!zip) zip_source_free(bytes);
    zip_error_fini(&error);
    return zip;
}
#endif
