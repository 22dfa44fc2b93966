/* The classifier on several processes: each takes a shard of every batch, and they add up gradients. */
#include "classifier.h"

#include <tenon/mpi.h>

static double sum_over_ranks(tn_scope *s, tn_tensor *x) {
    tn_list *sums = tn_mpi_all_reduce(s, TN_LIST(s, {"x", x}), TN_MPI_SUM, MPI_COMM_WORLD);
    return tn_item_float(s, tn_list_get(s, sums, "x"));
}

static tn_list *zeros_like(tn_scope *s, tn_list *network) {
    tn_list *zeros = tn_list_new(s);
    for (size_t i = 0; i < tn_list_count(network); i++)
        tn_list_append(s, zeros, tn_list_name(network, i), tn_zeros_like(s, tn_list_at(s, network, i)));
    return zeros;
}

/* Returns the mean of the batches' losses. Each sample weighs the same, however unevenly the shards end. */
static double train_epoch(tn_scope *s, tn_list *network, tn_list *state, tn_batcher *batcher,
                          double brightest) {
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *total = tn_zeros(s, TN_F32, TN_SCALAR);
    int steps = 0;
    for (;; steps++) {
        tn_list *batch = tn_batcher_next(s, batcher), *gradients;
        tn_tensor *labels = batch ? tn_list_get(s, batch, "label") : NULL;
        double rows = (double)tn_count(labels), all_rows = sum_over_ranks(s, tn_float(s, rows));
        if (all_rows == 0) break;
        if (batch) {
            tn_tensor *loss = tn_cross_entropy(s, forward(s, network, batch, brightest), labels);
            loss = tn_multiply(s, loss, tn_float(s, rows / all_rows));
            gradients = tn_grad(s, loss, network, NULL);
            total = tn_add(s, total, tn_detach(s, loss));
        } else {
            gradients = zeros_like(s, network);
        }
        tn_adam_step(s, network, tn_mpi_all_reduce(s, gradients, TN_MPI_SUM, MPI_COMM_WORLD), state, RATE,
                     NULL);
        tn_scope_tidy(s, mark, TN_KEEP(total));
    }
    tn_batcher_restart(s, batcher);
    return sum_over_ranks(s, total) / steps;
}

static void train(tn_scope *s, dataset data, long epochs, uint64_t seed, int rank, int ranks) {
    /* One seed gives all ranks the same first weights, and the same order to take their shards from. */
    tn_list *network = new_network(s, tn_dim(s, tn_list_get(s, data.training, "image"), 1), seed);
    tn_list *state = tn_list_new(s);
    tn_batcher *batcher = tn_batcher_from_list(
        s, data.training,
        TN_OPTIONS(tn_batcher_options, .batch_size = (BATCH + ranks - 1) / ranks, .seed = seed,
                   .keep_last = true, .shuffle = true, .shard = rank, .shard_count = ranks));
    tn_mark mark = tn_scope_mark(s);
    for (long epoch = 0; epoch < epochs; epoch++) {
        double loss = train_epoch(s, network, state, batcher, data.brightest);
        double share = rank == 0 ? accuracy(s, network, &data) : 0;
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        if (tn_error(s)) return;
        if (rank == 0) report(s, epoch, epochs, loss, share);
    }
}

int main(int argc, char **argv) {
    int rank, ranks, threading;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    settings chosen;
    if (!read_settings(&chosen, argc, argv)) {
        if (rank == 0) fputs(USAGE, stderr);
        MPI_Finalize();
        return BAD_USAGE;
    }

    if (chosen.device != TN_CPU && tn_cuda_count() > 0) chosen.device = TN_CUDA(rank % tn_cuda_count());
    int threads = threading < MPI_THREAD_FUNNELED ? 1 : 0;
    tn_scope *s = tn_scope_new(TN_OPTIONS(tn_scope_options, .threads = threads, .device = chosen.device));
    train(s, load_dataset(s, chosen.folder), chosen.epochs, (uint64_t)chosen.seed, rank, ranks);
    if (tn_error(s)) {
        fprintf(stderr, "classifier_mpi: rank %d: %s\n", rank, tn_error_message(s));
        MPI_Abort(MPI_COMM_WORLD, 1); /* the others may be waiting for this rank's next call */
    }
    tn_scope_free(s);
    MPI_Finalize();
    return 0;
}
