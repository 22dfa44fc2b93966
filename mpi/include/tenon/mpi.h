/*
 * libtenon-mpi: lists across the ranks of a communicator.
 *
 * Every rank must make the same calls in the same order, even one whose scope has failed. If a rank has
 * failed, or the ranks' calls or lists differ, all of them get an error, and none waits for ever. Results are
 * unrecorded, and on the device of the tensor that they stand for.
 *
 * Tenon has threads, which never call MPI, so start MPI with MPI_THREAD_FUNNELED or more. A failure of MPI
 * itself is TN_ERR_BACKEND, whatever error handler the communicator has.
 */
#ifndef TENON_MPI_H
#define TENON_MPI_H

#include <mpi.h>
#include <tenon/batch.h>

/** The list of rank `root`. The others give a list of the same signature, whose values are not used. */
TN_API tn_list *tn_mpi_broadcast(tn_scope *s, tn_list *list, int root, MPI_Comm communicator);

/** How tn_mpi_all_reduce combines the ranks' values. */
typedef enum tn_mpi_reduction { TN_MPI_SUM = 0, TN_MPI_MEAN = 1 } tn_mpi_reduction;

/** Each entry's sum or mean over the ranks, in the dtype that tn_sum or tn_mean gives. */
TN_API tn_list *tn_mpi_all_reduce(tn_scope *s, tn_list *list, tn_mpi_reduction reduction,
                                  MPI_Comm communicator);

/**
 * Each entry of every rank, in the order of the ranks, joined along the first axis, whose size alone may
 * differ between them. Scalars become a vector. The result may take up to 16 GiB.
 */
TN_API tn_list *tn_mpi_all_gather(tn_scope *s, tn_list *list, MPI_Comm communicator);

/**
 * Cuts the ranks' epochs to the shortest: as tn_batcher_next, but NULL on every rank as soon as any has no
 * batch. To use every sample instead, go on until a sum of the ranks' row counts is 0.
 */
TN_API tn_list *tn_mpi_batcher_next(tn_scope *s, tn_batcher *batcher, MPI_Comm communicator);

#endif
