/* The classifier on several processes: each takes a shard of every batch, and they average gradients. */
#include "classifier.h"

#include <tenon/mpi.h>

/* Returns the mean of the batches' losses, over all ranks. */
static double train_epoch(tn_scope *s, tn_list *network, tn_list *state, tn_batcher *batcher,
                          double brightest) {
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *total = tn_float(s, 0);
    int steps = 0;
    for (tn_list *batch; (batch = tn_mpi_batcher_next(s, batcher, MPI_COMM_WORLD)); steps++) {
        tn_tensor *loss =
            tn_cross_entropy(s, forward(s, network, batch, brightest), tn_list_get(s, batch, "label"));
        tn_list *gradients =
            tn_mpi_all_reduce(s, tn_grad(s, loss, network, NULL), TN_MPI_MEAN, MPI_COMM_WORLD);
        tn_adam_step(s, network, gradients, state, RATE, NULL);
        total = tn_add(s, total, tn_detach(s, loss));
        tn_scope_tidy(s, mark, TN_KEEP(total));
    }
    tn_batcher_restart(s, batcher);
    tn_list *mean = tn_mpi_all_reduce(s, TN_LIST(s, {"loss", total}), TN_MPI_MEAN, MPI_COMM_WORLD);
    return tn_item_float(s, tn_list_get(s, mean, "loss")) / steps;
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
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    settings chosen;
    if (!read_settings(&chosen, argc, argv)) {
        if (rank == 0) fputs(USAGE, stderr);
        MPI_Finalize();
        return BAD_USAGE;
    }

    tn_scope *s = tn_scope_new(TN_OPTIONS(tn_scope_options, .device = chosen.device));
    train(s, load_dataset(s, chosen.folder), chosen.epochs, (uint64_t)chosen.seed, rank, ranks);
    if (tn_error(s)) {
        fprintf(stderr, "classifier_mpi: rank %d: %s\n", rank, tn_error_message(s));
        MPI_Abort(MPI_COMM_WORLD, 1); /* the others may be waiting for this rank's next call */
    }
    tn_scope_free(s);
    MPI_Finalize();
    return 0;
}
