/* Gzip, through zlib. */
#include "io/gzip.h"

#ifdef TENON_HAVE_ZLIB
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

enum { GZIP_BUFFER = 128 << 10 };

/* zlib closes the descriptor that it is given, so it gets a copy. */
static gzFile open_stream(tn_scope *s, int descriptor, const char *mode) {
    int copy = lseek(descriptor, 0, SEEK_SET) == 0 ? fcntl(descriptor, F_DUPFD_CLOEXEC, 0) : -1;
    gzFile stream = copy < 0 ? NULL : gzdopen(copy, mode);
    if (stream) {
        gzbuffer(stream, GZIP_BUFFER);
        return stream;
    }
    fail_for_system(s, "start gzip");
    if (copy >= 0) close(copy);
    return NULL;
}

static int64_t decode(tn_scope *s, void *stream, char *out, int64_t bytes) {
    int got = gzread(stream, out, (unsigned)bytes), error;
    gzerror(stream, &error);
    if (error == Z_BUF_ERROR) tn_fail(s, TN_ERR_FORMAT, "truncated: the gzip stream ends early");
    if (error == Z_ERRNO) fail_for_system(s, "read");
    if (error == Z_MEM_ERROR) tn_fail(s, TN_ERR_MEMORY, "out of memory in zlib");
    if (error != Z_OK || got < 0) tn_fail(s, TN_ERR_FORMAT, "the gzip stream is damaged");
    return scope_ok(s) ? got : 0;
}

static void close_source(void *stream) {
    gzclose(stream);
}

void gzip_decode(tn_scope *s, source *in) {
    in->state = open_stream(s, in->file->descriptor, "rb");
    in->decode = decode;
    in->close = close_source;
    if (__builtin_mul_overflow(in->end, DEFLATE_BEST_RATIO, &in->end)) in->end = INT64_MAX;
}

static bool encode(void *stream, const char *data, size_t bytes) {
    return gzwrite(stream, data, (unsigned)bytes) > 0;
}

static bool finish(void *stream) {
    return gzclose(stream) == Z_OK;
}

void gzip_encode(tn_scope *s, sink *out) {
    out->encoder = open_stream(s, out->descriptor, "wb");
    out->encode = encode;
    out->finish = finish;
}
#else
static const char PACKAGES[] = "zlib1g-dev (Debian) or zlib (Homebrew)";

void gzip_decode(tn_scope *s, source *in) {
    (void)in;
    fail_for_package(s, "gzip", PACKAGES);
}

void gzip_encode(tn_scope *s, sink *out) {
    (void)out;
    fail_for_package(s, "gzip", PACKAGES);
}
#endif
