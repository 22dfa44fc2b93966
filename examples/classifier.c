/* Trains a network with one hidden layer to classify images, and scores it on others that it has not seen. */
#include "classifier.h"

/* Returns the mean of the batches' losses. */
static double train_epoch(tn_scope *s, tn_list *network, tn_list *state, tn_batcher *batcher,
                          double brightest) {
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *total = tn_float(s, 0);
    int steps = 0;
    for (tn_list *batch; (batch = tn_batcher_next(s, batcher)); steps++) {
        tn_tensor *loss =
            tn_cross_entropy(s, forward(s, network, batch, brightest), tn_list_get(s, batch, "label"));
        tn_adam_step(s, network, tn_grad(s, loss, network, NULL), state, RATE, NULL);
        total = tn_add(s, total, tn_detach(s, loss));
        tn_scope_tidy(s, mark, TN_KEEP(total));
    }
    tn_batcher_restart(s, batcher);
    return tn_item_float(s, total) / steps;
}

static void train(tn_scope *s, dataset data, long epochs, uint64_t seed) {
    tn_list *network = new_network(s, tn_dim(s, tn_list_get(s, data.training, "image"), 1), seed);
    tn_list *state = tn_list_new(s);
    tn_batcher *batcher = tn_batcher_from_list(s, data.training,
                                               TN_OPTIONS(tn_batcher_options, .batch_size = BATCH,
                                                          .seed = seed, .keep_last = true, .shuffle = true));
    tn_mark mark = tn_scope_mark(s);
    for (long epoch = 0; epoch < epochs; epoch++) {
        double loss = train_epoch(s, network, state, batcher, data.brightest);
        double share = accuracy(s, network, &data);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        if (tn_error(s)) return;
        report(s, epoch, epochs, loss, share);
    }
}

int main(int argc, char **argv) {
    settings chosen;
    if (!read_settings(&chosen, argc, argv)) {
        fputs(USAGE, stderr);
        return BAD_USAGE;
    }

    /* Files load onto the scope's device, and new tensors are made there. */
    tn_scope *s = tn_scope_new(TN_OPTIONS(tn_scope_options, .device = chosen.device));
    train(s, load_dataset(s, chosen.folder), chosen.epochs, (uint64_t)chosen.seed);
    return finish(s, argv[0]);
}
