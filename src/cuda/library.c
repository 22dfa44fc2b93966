/* Loading a library's functions. */
#include "cuda/library.h"

#include "base/arithmetic.h"
#include "base/builder.h"
#include "base/scope.h"
#include "os/library.h"
#include "os/thread.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static os_mutex mutex = OS_MUTEX;
static int newest_toolkit = INT_MAX;

void library_lock(void) {
    os_lock(&mutex);
}

void library_unlock(void) {
    os_unlock(&mutex);
}

OS_ON_LOAD static void guard_forks(void) {
    os_on_fork(library_lock, library_unlock, library_unlock);
}

void library_prefer_toolkit(int major) {
    newest_toolkit = major;
}

/* Opens the first file that will load, among those whose version is or is not above the preferred one. */
static void *open_first(const cuda_library *library, bool too_new, builder *reasons) {
    for (size_t i = 0; i < COUNT_OF(library->files) && library->files[i]; i++) {
        if ((strtol(strrchr(library->files[i], '.') + 1, NULL, 10) > newest_toolkit) != too_new) continue;
        void *opened = os_library_open(library->files[i]);
        if (opened) return opened;
        builder_add(reasons, "%s%s", reasons->length ? "; " : "", os_library_error());
    }
    return NULL;
}

static void load(tn_scope *s, cuda_library *library) {
    char text[400];
    builder reasons = builder_over(text, sizeof text);
    void *opened = open_first(library, false, &reasons);
    if (!opened) opened = open_first(library, true, &reasons); /* it may still serve some of the GPUs */
    if (!opened)
        tn_fail(s, TN_ERR_UNSUPPORTED, "cannot load %s: %s (%s)", library->files[0], library->advice, text);
    void **function = library->functions;
    for (const char *next = library->symbols; *next && scope_ok(s); next = strchr(next, ' ') + 1) {
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(next, " "), next);
        if (!(*function++ = os_library_symbol(opened, name)))
            tn_fail(s, TN_ERR_UNSUPPORTED, "%s is too old to have %s: %s", library->files[0], name,
                    library->advice);
    }
    library->loaded = scope_ok(s);
}

bool library_load(tn_scope *s, cuda_library *library) {
    if (library->loaded || !scope_ok(s)) return scope_ok(s);
    library_lock();
    if (!library->loaded) load(s, library);
    library_unlock();
    return scope_ok(s);
}
