/* What ranks settle before any data moves, so that they all go on or all fail. */
#ifndef TENON_MPI_AGREEMENT_H
#define TENON_MPI_AGREEMENT_H

#include <tenon/mpi.h>
#include <tenon/tenon.h>

typedef struct {
    tn_scope *s;
    const char *name;
    MPI_Comm communicator;
    int rank, size;
    tn_mark mark;
    bool was_recording;
    MPI_Errhandler own_handler; /* the communicator's, while Tenon's stands in for it */
} mpi_call;

/* Works in a failed scope too. Returns false, with nothing to end, only if there is no MPI to use. */
bool mpi_begin(mpi_call *call, tn_scope *s, const char *name, MPI_Comm communicator);

/* Leaves only `result` in the scope, and returns it; or NULL if the call failed. */
tn_list *mpi_end(mpi_call *call, tn_list *result);

/* Turns the result of an MPI function into the scope's error. */
void mpi_check(mpi_call *call, int result);

/*
 * Collective, and comes before any other message of the call. Returns whether every rank's scope is good and
 * all gave the same call and `terms`, which may be NULL in a failed scope. `ready` may be NULL; otherwise it
 * stays true only if it is on every rank.
 */
bool mpi_agree(mpi_call *call, const char *terms, bool *ready);

/* Zeroed host memory that goes when the call ends. NULL on failure. */
void *mpi_memory(mpi_call *call, size_t count, size_t size);

#endif
