/* Reading a pipe to its end, since the formats go back and forth in a file. */
#include "io/file.h"

#include <errno.h>

enum { LEAST_ROOM = 64 << 10, MILLISECONDS_BETWEEN_POLLS = 100 };

void file_drain_pipe(tn_scope *s, tn_file *file) {
    size_t capacity = 0;
    /* Until a named pipe's writer has come, a read gives 0 as it does at the end. */
    for (bool has_had_writer = false; scope_poll(s);) {
        size_t used = (size_t)file->bytes;
        if (!memory_reserve(s, &file->content, &capacity, used + LEAST_ROOM, 1)) return;
        int64_t got = os_read_pipe(file->descriptor, file->content + used, (int64_t)(capacity - used));
        if (got == 0 && (has_had_writer || used)) return;
        if (got > 0)
            file->bytes += got;
        else if (got < 0 && errno != EAGAIN)
            fail_for_system(s, "read");
        else
            has_had_writer = os_await_pipe(file->descriptor, MILLISECONDS_BETWEEN_POLLS);
    }
}
