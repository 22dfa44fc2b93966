/* Reading the options of a program that may have been built against another version. */
#include "base/scope.h"

#include <string.h>
#include <tenon/system.h>

enum { LARGEST_OPTIONS = 4096 };

bool scope_read_options(tn_scope *s, void *ours, size_t size, const void *theirs) {
    memset(ours, 0, size);
    if (!theirs) return scope_ok(s);
    size_t their_size = *(const size_t *)theirs;
    if (their_size < sizeof(size_t) || their_size > LARGEST_OPTIONS || their_size % sizeof(size_t)) {
        tn_fail(s, TN_ERR_ARGUMENT, "the options give their size as %zu; make them with TN_OPTIONS",
                their_size);
        return false;
    }
    memcpy(ours, theirs, their_size < size ? their_size : size);
    for (size_t i = size; i < their_size; i++)
        if (((const char *)theirs)[i])
            tn_fail(s, TN_ERR_UNSUPPORTED, "the option at byte %zu is unknown to Tenon %s", i, TN_VERSION);
    return scope_ok(s);
}
