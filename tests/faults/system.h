/*
 * A program that is linked with system.c has its own malloc, write, pthread_create and so on. They obey the
 * fault that is set, for Tenon and for the libraries under it alike, and otherwise do as usual.
 */
#ifndef TENON_TESTS_FAULTS_SYSTEM_H
#define TENON_TESTS_FAULTS_SYSTEM_H

#include "support/faults.h"

/* What becomes of a FILE_CALL that is struck. */
typedef enum {
    FAILS,       /* with EIO */
    KILLS,       /* the process, with SIGKILL */
    INTERRUPTED, /* a read or a write gives EINTR, and any other call is spared */
    CUT_SHORT    /* a read or a write moves only half of its bytes */
} file_fate;

extern file_fate struck_file_call;

/* Whether an allocation that succeeds leaves ENOMEM in errno, as glibc's does when its heap cannot grow in
 * place. */
extern bool allocations_leave_errno;

#endif
