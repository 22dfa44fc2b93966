/* A whole file in memory. */
#include "base/contents.h"

#include "base/scope.h"
#include "os/file.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

void fail_for_system(tn_scope *s, const char *action) {
    tn_fail(s, errno == ENOMEM ? TN_ERR_MEMORY : TN_ERR_IO, "cannot %s: %s", action, strerror(errno));
}

char *contents_read(tn_scope *s, const char *path, size_t *length) {
    *length = 0;
    if (!scope_ok(s)) return NULL;
    os_file_status status = {0};
    os_file file = os_open(path);
    if (file == OS_NO_FILE || !os_status_of_file(file, &status))
        fail_for_system(s, "open the file");
    else if (status.kind != OS_REGULAR)
        tn_fail(s, TN_ERR_IO, "not a regular file");
    else if (status.bytes > LONGEST_CONTENTS)
        tn_fail(s, TN_ERR_LIMIT, "the file has %" PRId64 " bytes, past the limit of %d", status.bytes,
                LONGEST_CONTENTS);
    char *text = scope_scratch(s, (uint64_t)status.bytes + 1, 1);
    int64_t got = text ? os_read_at(file, text, status.bytes, 0) : 0;
    if (got < 0) fail_for_system(s, "read the file");
    if (file != OS_NO_FILE) os_close(file);
    if (!text || got < 0) return NULL;
    text[got] = '\0';
    *length = (size_t)got;
    return text;
}

const void *contents_given(tn_scope *s, tn_tensor *content) {
    if (!scope_ok(s)) return NULL;
    const void *bytes = tn_data(s, content, TN_U8);
    scope_add_context(s, "the option 'content'");
    return bytes;
}
