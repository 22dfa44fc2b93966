/* NVIDIA's libraries, loaded at run time so that none is needed to build Tenon or to run it on a CPU. */
#ifndef TENON_CUDA_LIBRARY_H
#define TENON_CUDA_LIBRARY_H

#include <stdatomic.h>
#include <tenon/scope.h>

typedef struct {
    const char *files[3]; /* the names to try, the newest first */
    const char *advice;   /* how to get it */
    const char *symbols;  /* each followed by a space */
    void *functions;      /* a struct with a pointer for each symbol */
    atomic_bool loaded;
} cuda_library;

/* For a table of X(result, name, (parameters)): the members of that struct, and the string of symbols. */
#define LIBRARY_MEMBER(result, name, parameters) result(*name) parameters;
#define LIBRARY_SYMBOL(result, name, parameters) #name " "

/* Fills in the functions the first time. Fails with TN_ERR_UNSUPPORTED if the library cannot be had. */
bool library_load(tn_scope *s, cuda_library *library);

/* Has library_load pass over later versions of CUDA, where it has the choice. Call with the lock held. */
void library_prefer_toolkit(int major);

/* The one lock of this back end. It covers setting things up, and calls into cuSPARSE. */
void library_lock(void);
void library_unlock(void);

#endif
