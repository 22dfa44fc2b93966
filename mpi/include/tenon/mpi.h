/*
 * libtenon-mpi: collective operations on lists of tensors, and tensors partitioned across ranks.
 *
 * Every rank must make the same calls in the same order, even if its scope has an error. If any rank has
 * failed, or the ranks' calls or lists differ, every rank gets an error instead of waiting forever. Each
 * result is on the device of the corresponding input, and has no gradient. Once Tenon has used
 * MPI_COMM_WORLD, a rank that calls MPI_Finalize counts as failed in any later call on that communicator.
 *
 * Initialise MPI with at least MPI_THREAD_FUNNELED: Tenon has worker threads, though they never call MPI. A
 * failure in MPI itself is TN_ERR_BACKEND, whatever the communicator's error handler.
 */
#ifndef TENON_MPI_H
#define TENON_MPI_H

#include <mpi.h>
#include <tenon/batch.h>

/** The list of rank `root`. The others give a list of the same signature, whose values are not used. */
TN_API tn_list *tn_mpi_broadcast(tn_scope *s, tn_list *list, int root, MPI_Comm communicator);

/** How tn_mpi_all_reduce combines the ranks' values. */
typedef enum tn_mpi_reduction {
    TN_MPI_SUM = 0,
    TN_MPI_MEAN = 1 /**< Each rank counts the same, whatever the size of its batch. */
} tn_mpi_reduction;

/**
 * Each entry's sum or mean over the ranks, in the dtype that tn_sum or tn_mean would give. After
 * tn_mpi_batcher_next gives any rank an empty batch, a mean is an error for the rest of that step, unless
 * tn_mpi_weighted_mean is called first. A NaN from that rank is an error until its next non-empty batch.
 */
TN_API tn_list *tn_mpi_all_reduce(tn_scope *s, tn_list *list, tn_mpi_reduction reduction,
                                  MPI_Comm communicator);

/**
 * Like tn_mpi_all_reduce with TN_MPI_MEAN, but weights each rank by `weight`, such as its batch size. The
 * values of a rank with weight 0 are ignored, including the NaN mean loss of an empty batch. A negative or
 * non-finite weight is an error, and so is a total of 0.
 */
TN_API tn_list *tn_mpi_weighted_mean(tn_scope *s, tn_list *list, double weight, MPI_Comm communicator);

/**
 * Each entry concatenated in rank order along the first axis, the only axis whose size may differ between
 * ranks. Scalars become a vector. The result may take up to 16 GiB.
 */
TN_API tn_list *tn_mpi_all_gather(tn_scope *s, tn_list *list, MPI_Comm communicator);

/**
 * Like tn_batcher_next, but the epoch ends on all ranks together. With `keep_last` it continues while any
 * rank has a batch, and the others get one from tn_batcher_empty_batch, so no sample is dropped. Pass the
 * batch size to tn_mpi_weighted_mean as the weight. Without `keep_last`, the epoch ends as soon as any rank
 * runs out.
 */
TN_API tn_list *tn_mpi_batcher_next(tn_scope *s, tn_batcher *batcher, MPI_Comm communicator);

/** A tensor whose rows are distributed over the ranks. It belongs to no scope, and must be closed. */
typedef struct tn_mpi_partition tn_mpi_partition;

/**
 * A partition of all the ranks' `rows`, ordered as by tn_mpi_all_gather but not moved. Contiguous rows in
 * host memory, such as a mapped file's, are retained and not copied. While the partition is open, do not
 * modify them or free the communicator. A row may take up to 1 GiB. Returns NULL on all ranks or on none.
 */
TN_API tn_mpi_partition *tn_mpi_partition_open(tn_scope *s, tn_tensor *rows, MPI_Comm communicator);

/**
 * The rows at `ids`, like tn_take along the first axis, on the scope's device. This is not a collective call:
 * a rank may make it at any time, and the others learn of a failure only at its next collective call. A rank
 * serves its rows only while it waits in MPI, so a fetch may wait for the owners. Under MPI_THREAD_FUNNELED
 * it is an error on any thread but the main one, such as a batcher's prefetch thread.
 */
TN_API tn_tensor *tn_mpi_fetch(tn_scope *s, tn_mpi_partition *partition, tn_tensor *ids);

/**
 * Serves rows until every rank has called it, and then frees the partition. It works even if the scope has an
 * error. Meanwhile, any different collective call by another rank fails. MPI_Finalize closes a partition that
 * is still open in the same way. Does nothing for NULL.
 */
TN_API tn_status tn_mpi_partition_close(tn_scope *s, tn_mpi_partition *partition);

#endif
