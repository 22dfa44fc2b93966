/* Loading a library's functions. */
#include "cuda/library.h"

#include "base/arithmetic.h"
#include "base/scope.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void library_lock(void) {
    pthread_mutex_lock(&mutex);
}

void library_unlock(void) {
    pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void guard_forks(void) {
    pthread_atfork(library_lock, library_unlock, library_unlock);
}

static void load(tn_scope *s, cuda_library *library) {
    void *opened = NULL;
    for (size_t i = 0; i < COUNT_OF(library->files) && library->files[i] && !opened; i++)
        opened = dlopen(library->files[i], RTLD_NOW | RTLD_LOCAL);
    if (!opened)
        tn_fail(s, TN_ERR_UNSUPPORTED, "cannot load %s: %s (%s)", library->files[0], library->advice,
                dlerror());
    void **function = library->functions;
    for (const char *next = library->symbols; *next && scope_ok(s); next = strchr(next, ' ') + 1) {
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(next, " "), next);
        if (!(*function++ = dlsym(opened, name)))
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
