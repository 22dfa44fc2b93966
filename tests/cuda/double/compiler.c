/*
 * A double of NVRTC, whose machine code is the source itself. Where the build has found the real one, each
 * source must also get through that, for sm_80 and for sm_90.
 */
#include "cuda/double/double.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { COMPILATION_FAILED = 6 };

typedef struct {
    const char *source, *name;
    int header_count;
    const char *const *headers, *const *header_names;
    char *log;
} unit;

int nvrtcCreateProgram(unit **made, const char *source, const char *name, int count,
                       const char *const *headers, const char *const *names) {
    *made = malloc(sizeof **made);
    **made = (unit){source, name, count, headers, names, NULL};
    return 0;
}

static int compile_for_real(void *real, unit *u, int count, const char *const *options) {
    int (*create)(void **, const char *, const char *, int, const char *const *, const char *const *);
    int (*compile)(void *, int, const char *const *), (*measure)(void *, size_t *), (*read)(void *, char *),
        (*destroy)(void **);
    *(void **)&create = dlsym(real, "nvrtcCreateProgram");
    *(void **)&compile = dlsym(real, "nvrtcCompileProgram");
    *(void **)&measure = dlsym(real, "nvrtcGetProgramLogSize");
    *(void **)&read = dlsym(real, "nvrtcGetProgramLog");
    *(void **)&destroy = dlsym(real, "nvrtcDestroyProgram");
    void *program;
    create(&program, u->source, u->name, u->header_count, u->headers, u->header_names);
    int status = compile(program, count, options);
    size_t size = 0;
    if (status && measure(program, &size) == 0) read(program, u->log = malloc(size));
    destroy(&program);
    return status;
}

int nvrtcCompileProgram(unit *u, int count, const char *const *options) {
    if (!*REAL_NVRTC) return 0;
    void *real = dlopen(REAL_NVRTC, RTLD_NOW);
    const char *older[16];
    if (!real || count > 16 || strcmp(options[0], "--gpu-architecture=sm_90") != 0) return COMPILATION_FAILED;
    memcpy(older, options, (size_t)count * sizeof *options);
    older[0] = "--gpu-architecture=sm_80";
    return compile_for_real(real, u, count, options) || compile_for_real(real, u, count, older)
               ? COMPILATION_FAILED
               : 0;
}

int nvrtcGetProgramLogSize(const unit *u, size_t *size) {
    *size = u->log ? strlen(u->log) + 1 : 0;
    return 0;
}

int nvrtcGetProgramLog(const unit *u, char *log) {
    memcpy(log, u->log, strlen(u->log) + 1);
    return 0;
}

int nvrtcGetCUBINSize(const unit *u, size_t *size) {
    *size = strlen(u->source) + 1;
    return 0;
}

int nvrtcGetCUBIN(const unit *u, char *code) {
    memcpy(code, u->source, strlen(u->source) + 1);
    return 0;
}

int nvrtcDestroyProgram(unit **u) {
    free((*u)->log);
    free(*u);
    return 0;
}
