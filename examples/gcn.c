/* A two-layer graph convolutional network (Kipf and Welling, 2017) that labels the nodes of a graph. */
#include "graph_task.h"

enum { HIDDEN = 16 };
static const double RATE = 0.01, DROPOUT = 0.5, WEIGHT_DECAY = 5e-4;

/* Each node's score for each class. `smoothing` averages over a node's neighbours. */
static tn_tensor *forward(tn_scope *s, const graph_task *task, tn_sparse *smoothing, tn_list *weights,
                          double dropout) {
    tn_sparse *x = drop_entries(s, task->random, task->features, dropout);
    tn_tensor *hidden = tn_relu(s, tn_spmm(s, smoothing, tn_spmm(s, x, tn_list_get(s, weights, "first"))));
    hidden = tn_dropout(s, task->random, hidden, dropout);
    return tn_spmm(s, smoothing, tn_matmul(s, hidden, tn_list_get(s, weights, "second")));
}

static tn_tensor *train(tn_scope *s, const graph_task *task) {
    tn_sparse *smoothing = normalise_by_degree(s, task->edges);
    tn_tensor *first = random_weights(s, task->random, task->feature_count, HIDDEN);
    tn_tensor *second = random_weights(s, task->random, HIDDEN, task->class_count);
    tn_list *weights = TN_LIST(s, {"first", first}, {"second", second}), *state = tn_list_new(s);

    tn_mark mark = tn_scope_mark(s);
    for (long epoch = 1; epoch <= task->epochs && !tn_error(s); epoch++) {
        tn_tensor *loss = training_loss(s, task, forward(s, task, smoothing, weights, DROPOUT));
        /* Only the first layer decays, so that goes into the loss rather than the optimiser's options. */
        tn_tensor *size = tn_sum(s, tn_square(s, first), TN_ALL_AXES, TN_DROP_AXES);
        tn_tensor *objective = tn_add(s, loss, tn_multiply(s, size, tn_float(s, WEIGHT_DECAY / 2)));
        tn_adam_step(s, weights, tn_grad(s, objective, weights, NULL), state, RATE, NULL);
        if (epoch % 40 == 0) show_progress(s, task, epoch, loss, forward(s, task, smoothing, weights, 0));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    return forward(s, task, smoothing, weights, 0);
}

int main(int argc, char **argv) {
    return run_graph_task(argc, argv, train);
}
