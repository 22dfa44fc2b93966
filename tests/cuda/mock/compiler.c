/*
 * A mock of NVRTC, of version TOOLKIT, whose code is the source itself under a line that names its target.
 * Where the build has found the real one, each source must also get through that, for sm_80 and for sm_90.
 */
#include "cuda/mock/mock.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { INVALID_OPTION = 5, COMPILATION_FAILED = 6 };

#if TOOLKIT == 12
static const int architectures[] = {50, 60, 70, 75, 80, 86, 89, 90};
#else
static const int architectures[] = {75, 80, 86, 89, 90, 100, 120};
#endif

int nvrtcVersion(int *major, int *minor) {
    *major = TOOLKIT;
    *minor = 4;
    return 0;
}

int nvrtcGetNumSupportedArchs(int *count) {
    *count = sizeof architectures / sizeof *architectures;
    return 0;
}

int nvrtcGetSupportedArchs(int *all) {
    memcpy(all, architectures, sizeof architectures);
    return 0;
}

typedef struct {
    const char *source, *name;
    int header_count;
    const char *const *headers, *const *header_names;
    char *log;
    char heading[32];
} unit;

int nvrtcCreateProgram(unit **made, const char *source, const char *name, int count,
                       const char *const *headers, const char *const *names) {
    *made = malloc(sizeof **made);
    **made = (unit){source, name, count, headers, names, NULL, ""};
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
    const char *target = strchr(options[0], '=') + 1;
    for (size_t i = 0; i < sizeof architectures / sizeof *architectures; i++)
        if (strtol(strchr(target, '_') + 1, NULL, 10) == architectures[i])
            snprintf(u->heading, sizeof u->heading, "// %s %d\n", target, TOOLKIT);
    if (!*u->heading) return INVALID_OPTION;
    if (!*REAL_NVRTC || strcmp(target, "sm_90") != 0) return 0;
    void *real = dlopen(REAL_NVRTC, RTLD_NOW);
    const char *older[16];
    if (!real || count > 16) return COMPILATION_FAILED;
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

int nvrtcGetPTXSize(const unit *u, size_t *size) {
    *size = strlen(u->heading) + strlen(u->source) + 1;
    return 0;
}

int nvrtcGetPTX(const unit *u, char *code) {
    memcpy(stpcpy(code, u->heading), u->source, strlen(u->source) + 1);
    return 0;
}

/* There is no machine code for a virtual architecture. */
int nvrtcGetCUBINSize(const unit *u, size_t *size) {
    *size = 0;
    return strstr(u->heading, "compute_") ? 0 : nvrtcGetPTXSize(u, size);
}

int nvrtcGetCUBIN(const unit *u, char *code) {
    return nvrtcGetPTX(u, code);
}

int nvrtcDestroyProgram(unit **u) {
    free((*u)->log);
    free(*u);
    return 0;
}
