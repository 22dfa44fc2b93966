/* The C library's functions, made to fail. */
#undef _FORTIFY_SOURCE
#include "faults/system.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

file_fate struck_file_call;
bool allocations_leave_errno;

static bool out_of_memory(void) {
    bool struck = fault_strikes(SYSTEM_ALLOCATION);
    if (struck || allocations_leave_errno) errno = ENOMEM;
    return struck;
}

/* `bytes` is NULL unless the call moves some. */
static bool file_call_fails(size_t *bytes) {
    if (!fault_strikes(FILE_CALL)) return false;
    if (struck_file_call == KILLS) raise(SIGKILL);
    if (struck_file_call == CUT_SHORT && bytes) *bytes -= *bytes / 2;
    if (struck_file_call == CUT_SHORT || (struck_file_call == INTERRUPTED && !bytes)) return false;
    errno = struck_file_call == INTERRUPTED ? EINTR : EIO;
    return true;
}

/* `body` may call the C library's own as `usual`. */
#define REPLACE(type, name, parameters, body)                     \
    __attribute__((visibility("default"))) type name parameters { \
        static type(*usual) parameters;                           \
        if (!usual) *(void **)&usual = dlsym(RTLD_NEXT, #name);   \
        return body;                                              \
    }

/* The C library's headers give the parameters reserved names. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
/* clang-format off */
REPLACE(void *, malloc, (size_t bytes), out_of_memory() ? NULL : usual(bytes))
REPLACE(void *, calloc, (size_t count, size_t size), out_of_memory() ? NULL : usual(count, size))
REPLACE(void *, realloc, (void *block, size_t bytes), out_of_memory() ? NULL : usual(block, bytes))
REPLACE(void *, mmap, (void *at, size_t bytes, int access, int flags, int file, off_t offset),
        out_of_memory() ? MAP_FAILED : usual(at, bytes, access, flags, file, offset))

REPLACE(int, pthread_create, (pthread_t *thread, const pthread_attr_t *how, void *(*run)(void *), void *context),
        fault_strikes(THREAD_START) ? EAGAIN : usual(thread, how, run, context))

REPLACE(ssize_t, write, (int file, const void *data, size_t bytes),
        file_call_fails(&bytes) ? -1 : usual(file, data, bytes))
REPLACE(ssize_t, read, (int file, void *out, size_t bytes), file_call_fails(&bytes) ? -1 : usual(file, out, bytes))
REPLACE(ssize_t, pread, (int file, void *out, size_t bytes, off_t offset),
        file_call_fails(&bytes) ? -1 : usual(file, out, bytes, offset))
REPLACE(ssize_t, pwrite, (int file, const void *data, size_t bytes, off_t offset),
        file_call_fails(&bytes) ? -1 : usual(file, data, bytes, offset))
REPLACE(int, fsync, (int file), file_call_fails(NULL) ? -1 : usual(file))
REPLACE(int, fchmod, (int file, mode_t mode), file_call_fails(NULL) ? -1 : usual(file, mode))
REPLACE(int, rename, (const char *from, const char *to), file_call_fails(NULL) ? -1 : usual(from, to))
/* A close that fails has closed the file all the same. */
REPLACE(int, close, (int file), usual(file) != 0 || file_call_fails(NULL) ? -1 : 0)

__attribute__((visibility("default"))) int open(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return file_call_fails(NULL) ? -1 : openat(AT_FDCWD, path, flags, mode);
}
/* clang-format on */
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
