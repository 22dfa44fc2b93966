/* Atomic saving: write beside the file, flush to the disk, and rename. */
#include "io/sink.h"

#include "base/arithmetic.h"
#include "io/gzip.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_WRITE = 8 << 20, LARGEST_ENCODING = 256 << 10, MOST_UNFLUSHED = 64 << 20, PERMISSIONS = 0777 };

static void sink_destroy(void *object) {
    sink *out = object;
    if (out->encoder) out->finish(out->encoder);
    if (out->descriptor >= 0) close(out->descriptor);
    if (out->created) unlink(out->temporary);
}

/* The permissions of the file to be replaced, or -1 if there is none. A rename alone would ignore them. */
static int check_old_file(tn_scope *s, const char *path) {
    struct stat old;
    if (stat(path, &old) != 0) return -1;
    if (!S_ISREG(old.st_mode))
        tn_fail(s, TN_ERR_IO, "cannot replace %s", S_ISDIR(old.st_mode) ? "a folder" : "a pipe or a device");
    if (access(path, W_OK) != 0) fail_for_system(s, "write");
    return (int)(old.st_mode & PERMISSIONS);
}

static void create_temporary(tn_scope *s, sink *out, int permissions) {
    static atomic_uint serial;
    const char *slash = strrchr(out->path, '/');
    int folder_length = slash ? (int)(slash + 1 - out->path) : 0;
    do {
        snprintf(out->temporary, 2 * PATH_MAX, "%.*s.tenon-%ld-%u.part", folder_length, out->path,
                 (long)getpid(), atomic_fetch_add(&serial, 1));
        out->descriptor =
            open(out->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, permissions < 0 ? 0666 : 0600);
    } while (out->descriptor < 0 && errno == EEXIST);
    out->created = out->descriptor >= 0;
    if (!out->created) fail_for_system(s, "create the file");
    /* Some file systems keep no permissions, which is no reason to fail. */
    if (out->created && permissions >= 0) fchmod(out->descriptor, (mode_t)permissions);
}

sink *sink_open(tn_scope *s, const char *path, bool gzipped) {
    if (strlen(path) >= PATH_MAX) tn_fail(s, TN_ERR_LIMIT, "the path is longer than %d bytes", PATH_MAX - 1);
    int permissions = check_old_file(s, path);
    sink *out = handle_new(s, sizeof *out, 3 * PATH_MAX, sink_destroy);
    if (!out) return NULL;
    out->path = (char *)(out + 1);
    out->temporary = out->path + PATH_MAX;
    if (!realpath(path, out->path)) memcpy(out->path, path, strlen(path) + 1);
    create_temporary(s, out, permissions);
    if (gzipped && scope_ok(s)) gzip_encode(s, out);
    return scope_ok(s) ? out : NULL;
}

bool sink_pace(tn_scope *s, sink *out, size_t bytes) {
    if (scope_poll(s) && out->unflushed >= MOST_UNFLUSHED) {
        if (fsync(out->descriptor) != 0) fail_for_system(s, "write");
        out->unflushed = 0;
    }
    out->unflushed += bytes;
    return scope_ok(s);
}

bool sink_write(tn_scope *s, sink *out, const void *data, size_t bytes) {
    for (size_t done = 0; done < bytes && scope_ok(s);) {
        const char *next = (const char *)data + done;
        ssize_t step = smaller((int64_t)(bytes - done), out->encoder ? LARGEST_ENCODING : LARGEST_WRITE);
        if (!sink_pace(s, out, (size_t)step)) break;
        if (!out->encoder)
            step = write(out->descriptor, next, (size_t)step);
        else if (!out->encode(out->encoder, next, (size_t)step))
            step = -1;
        if (step >= 0)
            done += (size_t)step;
        else if (errno != EINTR || out->encoder)
            fail_for_system(s, "write");
    }
    return scope_ok(s);
}

void sink_commit(tn_scope *s, sink *out) {
    if (!scope_poll(s)) return;
    bool written = !out->encoder || out->finish(out->encoder);
    out->encoder = NULL;
    if (written && fsync(out->descriptor) == 0) {
        written = close(out->descriptor) == 0;
        out->descriptor = -1;
    }
    if (!written || out->descriptor >= 0) fail_for_system(s, "write");
    if (!scope_commit(s)) return;
    out->created = rename(out->temporary, out->path) != 0;
    if (out->created) fail_for_system(s, "put the file in place");
}
