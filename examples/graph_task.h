/* How a graph network is trained, scored and run as a program, whatever its layers. */
#ifndef EXAMPLES_GRAPH_TASK_H
#define EXAMPLES_GRAPH_TASK_H

#include "graph_data.h"

enum { EPOCHS = 200 };

/* Trains a network from scratch, and returns each node's score for each class. */
typedef tn_tensor *graph_trainer(tn_scope *s, const graph_task *task);

/* A variable, drawn so that a layer keeps the size of its signal (Glorot and Bengio, 2010). */
static inline tn_tensor *random_weights(tn_scope *s, tn_generator *random, int64_t inputs, int64_t outputs) {
    double bound = sqrt(6 / ((double)inputs + (double)outputs));
    return tn_variable(s, tn_random_uniform(s, random, TN_F32, TN_SHAPE(inputs, outputs), -bound, bound));
}

static inline tn_sparse *drop_entries(tn_scope *s, tn_generator *random, tn_sparse *a, double probability) {
    return tn_sparse_with_values(s, a, tn_dropout(s, random, tn_sparse_values(s, a), probability));
}

static inline tn_tensor *training_loss(tn_scope *s, const graph_task *task, tn_tensor *scores) {
    return tn_cross_entropy(s, tn_take(s, scores, task->training, 0),
                            tn_take(s, task->labels, task->training, 0));
}

static inline double percent_right(tn_scope *s, const graph_task *task, tn_tensor *scores, tn_tensor *nodes) {
    tn_tensor *right = tn_equal(s, tn_argmax(s, scores, 1, TN_DROP_AXES), task->labels);
    return 100 * tn_item_float(s, tn_mean(s, tn_take(s, right, nodes, 0), TN_ALL_AXES, TN_DROP_AXES));
}

static inline void show_progress(tn_scope *s, const graph_task *task, long epoch, tn_tensor *loss,
                                 tn_tensor *scores) {
    double value = tn_item_float(s, loss), percent = percent_right(s, task, scores, task->validation);
    if (tn_error(s)) return;
    printf("  epoch %3ld: loss %.4f, validation accuracy %.1f%%\n", epoch, value, percent);
    fflush(stdout);
}

static inline void train_from_each_seed(tn_scope *s, graph_task task, graph_trainer *train, long seeds) {
    double total = 0;
    tn_mark mark = tn_scope_mark(s);
    for (long seed = 0; seed < seeds; seed++) {
        task.random = tn_generator_new(s, (uint64_t)seed, 0);
        double percent = percent_right(s, &task, train(s, &task), task.test);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
        if (tn_error(s)) return;
        printf("seed %ld: test accuracy %.1f%%\n", seed, percent);
        total += percent;
    }
    if (seeds > 1) printf("mean of %ld seeds: test accuracy %.2f%%\n", seeds, total / (double)seeds);
}

/* The whole of `main`. */
static inline int run_graph_task(int argc, char **argv, graph_trainer *train) {
    long epochs = EPOCHS, seeds = 1;
    command_line line = {.numbers = {{"epochs", &epochs, 1}, {"seeds", &seeds, 1}}};
    if (!read_command_line(&line, argc, argv) || line.operand_count > 1) {
        fprintf(stderr,
                "usage: %s [--device cpu|cuda] [--epochs N] [--seeds N] [FOLDER]\n"
                "The folder holds adjacency.mtx, features.mtx, labels.npy, train.npy, val.npy and test.npy.\n"
                "Without it, the graph joins each of the digits to those most like it.\n",
                argv[0]);
        return BAD_USAGE;
    }

    /* Files load onto the scope's device, and new tensors are made there. */
    tn_scope *s = tn_scope_new(TN_OPTIONS(tn_scope_options, .device = line.device));
    graph_task task = load_task(s, line.operands[0]);
    task.epochs = epochs;
    train_from_each_seed(s, task, train, seeds);
    return finish(s, argv[0]);
}

#endif
