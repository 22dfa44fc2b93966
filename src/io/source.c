/* Reading a file's bytes, on all threads when they need no decoding. */
#include "io/source.h"

#include "base/arithmetic.h"
#include "base/pool.h"
#include "io/gzip.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

enum { BYTES_PER_TASK = 2 << 20, BYTES_PER_DECODING = 8 << 20, BYTES_PER_REPORT = 64 << 20 };

static void source_destroy(void *object) {
    source *in = object;
    if (in->state) in->close(in->state);
}

source *source_open_raw(tn_scope *s, tn_file *file) {
    source *in = handle_new(s, sizeof *in, 0, source_destroy);
    if (!in) return NULL;
    in->file = file;
    in->end = file->bytes;
    return in;
}

source *source_open(tn_scope *s, tn_file *file) {
    source *in = source_open_raw(s, file);
    if (in && file->gzipped) gzip_decode(s, in);
    return scope_ok(s) ? in : NULL;
}

typedef struct {
    const source *in;
    char *out;
    atomic_int error; /* an errno, or -1 for an early end */
} plain_read;

static void read_range(void *context, int64_t begin, int64_t end, int worker) {
    (void)worker;
    plain_read *job = context;
    if (job->error) return;
    int64_t got =
        os_read_at(job->in->file->descriptor, job->out + begin, end - begin, job->in->position + begin);
    if (got < end - begin) job->error = got < 0 ? errno : -1;
}

static int64_t read_plain(tn_scope *s, const source *in, char *out, int64_t bytes) {
    plain_read job = {in, out, 0};
    bytes = smaller(bytes, in->end - in->position);
    if (in->file->content)
        memcpy(out, in->file->content + in->position, (size_t)bytes);
    else if (!pool_run_cancellable(s, bytes, BYTES_PER_TASK, read_range, &job))
        return 0;
    if (!job.error) return bytes;
    if (job.error < 0) tn_fail(s, TN_ERR_IO, "the file was cut short while it was being read");
    errno = job.error;
    fail_for_system(s, "read");
    return 0;
}

int64_t source_read_some(tn_scope *s, source *in, void *out, int64_t bytes) {
    int64_t done = 0;
    while (done < bytes && scope_poll(s)) {
        char *next = (char *)out + done;
        int64_t wanted = smaller(bytes - done, in->decode ? BYTES_PER_DECODING : BYTES_PER_REPORT);
        int64_t got = in->decode ? in->decode(s, in->state, next, wanted) : read_plain(s, in, next, wanted);
        if (got == 0) break;
        done += got;
        in->position += got;
        if (bytes > BYTES_PER_REPORT) progress_report(&in->file->options.progress, done, bytes);
    }
    return done;
}

static void fail_for_truncation(tn_scope *s, const char *what, int64_t needed, const char *only,
                                int64_t left) {
    tn_fail(s, TN_ERR_FORMAT, "truncated: %s takes %" PRId64 " bytes, and %s %" PRId64 " are left", what,
            needed, only, left);
}

bool source_holds(tn_scope *s, const source *in, int64_t bytes, const char *what) {
    if (!scope_ok(s)) return false;
    int64_t left = in->end - in->position;
    if (bytes > left) fail_for_truncation(s, what, bytes, in->file->gzipped ? "at most" : "only", left);
    return scope_ok(s);
}

bool source_read(tn_scope *s, source *in, void *out, int64_t bytes, const char *what) {
    int64_t got = source_read_some(s, in, out, bytes);
    if (got < bytes) fail_for_truncation(s, what, bytes, "only", got);
    return scope_ok(s);
}

bool source_require_end(tn_scope *s, source *in) {
    char extra;
    if (source_read_some(s, in, &extra, 1))
        tn_fail(s, TN_ERR_FORMAT, "there is more data than the header describes");
    return scope_ok(s);
}
