/* What the graph networks share: their data, their command line, and how they are scored. */
#ifndef EXAMPLES_GRAPH_TASK_H
#define EXAMPLES_GRAPH_TASK_H

#include "neighbours.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EPOCHS = 200, DIGITS_FOR_TRAINING = 200, DIGITS_FOR_VALIDATION = 500, MOST_CLASSES = 1 << 16 };

typedef struct {
    tn_sparse *edges;    /* [nodes, nodes], with a loop at each node */
    tn_sparse *features; /* [nodes, feature_count], each row scaled so that its magnitudes add up to 1 */
    tn_tensor *labels;   /* each node's class, counted from 0 */
    tn_tensor *training, *validation, *test; /* numbers of nodes */
    int64_t feature_count, class_count;
    long epochs;
    tn_generator *random; /* starts afresh for each seed */
} graph_task;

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

/* The path lives until the next call. */
static inline const char *path_in(tn_scope *s, const char *folder, const char *name) {
    static char path[4096];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path)
        tn_fail(s, TN_ERR_LIMIT, "the folder's name is too long");
    return path;
}

static inline tn_tensor *load_integers(tn_scope *s, const char *folder, const char *name, int64_t lowest,
                                       int64_t highest) {
    tn_tensor *t = tn_load_tensor(s, path_in(s, folder, name), NULL);
    tn_kind kind = tn_dtype_kind(tn_dtype_of(t));
    if (tn_rank(t) != 1 || tn_count(t) == 0 || (kind != TN_KIND_SIGNED && kind != TN_KIND_UNSIGNED))
        tn_fail(s, TN_ERR_FORMAT, "%s must hold a vector of one or more integers", name);
    if (tn_item_int(s, tn_min(s, t, TN_ALL_AXES, TN_DROP_AXES)) < lowest ||
        tn_item_int(s, tn_max(s, t, TN_ALL_AXES, TN_DROP_AXES)) > highest)
        tn_fail(s, TN_ERR_INDEX, "%s must hold numbers from %" PRId64 " to %" PRId64, name, lowest, highest);
    return t;
}

static inline graph_task load_folder(tn_scope *s, const char *folder) {
    const tn_load_options *as_f32 = TN_OPTIONS(tn_load_options, .dtype = TN_F32);
    graph_task task = {0};
    task.edges = tn_sparse_load(s, path_in(s, folder, "adjacency.mtx"), as_f32);
    task.features = tn_sparse_load(s, path_in(s, folder, "features.mtx"), as_f32);
    task.labels = load_integers(s, folder, "labels.npy", -1, MOST_CLASSES - 1);
    int64_t last_node = tn_count(task.labels) - 1;
    task.training = load_integers(s, folder, "train.npy", 0, last_node);
    task.validation = load_integers(s, folder, "val.npy", 0, last_node);
    task.test = load_integers(s, folder, "test.npy", 0, last_node);
    return task;
}

static inline graph_task load_digits(tn_scope *s) {
    tn_tensor *images = tn_load_tensor(s, DIGITS_FOLDER "/images.npy", NULL);
    int64_t first_test = DIGITS_FOR_TRAINING + DIGITS_FOR_VALIDATION;
    return (graph_task){.edges = neighbour_graph(s, images),
                        .features = tn_sparse_from_dense(s, tn_astype(s, images, TN_F32)),
                        .labels = tn_load_tensor(s, DIGITS_FOLDER "/labels.npy", NULL),
                        .training = tn_arange(s, TN_I64, 0, DIGITS_FOR_TRAINING, 1),
                        .validation = tn_arange(s, TN_I64, DIGITS_FOR_TRAINING, first_test, 1),
                        .test = tn_arange(s, TN_I64, first_test, tn_dim(s, images, 0), 1)};
}

/* Checks what was loaded, adds the loops and scales the features. */
static inline void prepare_task(tn_scope *s, graph_task *task) {
    if (tn_error(s)) return;
    const int64_t *edges = tn_sparse_shape(task->edges).values,
                  *features = tn_sparse_shape(task->features).values;
    int64_t nodes = tn_count(task->labels),
            highest = tn_item_int(s, tn_max(s, task->labels, TN_AXES(0), TN_DROP_AXES));
    if (edges[0] != nodes || edges[1] != nodes || features[0] != nodes)
        tn_fail(s, TN_ERR_SHAPE,
                "%" PRId64 " labels do not match a %" PRId64 " x %" PRId64 " graph with %" PRId64
                " rows of features",
                nodes, edges[0], edges[1], features[0]);
    if (tn_error(s)) return;
    task->feature_count = features[1];
    task->class_count = highest + 1;
    task->edges = tn_sparse_add(s, task->edges, tn_sparse_identity(s, TN_F32, TN_SHAPE(nodes, nodes)));

    tn_sparse *x = tn_sparse_drop_zeros(s, task->features);
    tn_tensor *totals =
        tn_sparse_sum(s, tn_sparse_with_values(s, x, tn_abs(s, tn_sparse_values(s, x))), TN_AXES(1));
    task->features = tn_sparse_divide_vector(s, x, tn_expand_dims(s, totals, TN_AXES(1)));
}

static inline void train_from_each_seed(tn_scope *s, graph_task task, graph_trainer *train, long seeds) {
    prepare_task(s, &task);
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

/* -1 unless the whole text is a number. */
static inline long number_in(const char *text) {
    char *end;
    long number = strtol(text, &end, 10);
    return *text && !*end ? number : -1;
}

/* The whole of `main`. */
static inline int run_graph_task(int argc, char **argv, graph_trainer *train) {
    static const struct option options[] = {{"device", required_argument, NULL, 'd'},
                                            {"epochs", required_argument, NULL, 'e'},
                                            {"seeds", required_argument, NULL, 's'},
                                            {0}};
    const char *device = "cpu";
    long epochs = EPOCHS, seeds = 1;
    int option;
    while ((option = getopt_long(argc, argv, "", options, NULL)) != -1 && option != '?') {
        if (option == 'd') device = optarg;
        if (option == 'e') epochs = number_in(optarg);
        if (option == 's') seeds = number_in(optarg);
    }
    bool on_gpu = strcmp(device, "cuda") == 0;
    if (option == '?' || argc > optind + 1 || epochs < 1 || seeds < 1 ||
        (!on_gpu && strcmp(device, "cpu") != 0)) {
        fprintf(stderr,
                "usage: %s [--device cpu|cuda] [--epochs N] [--seeds N] [FOLDER]\n"
                "The folder holds adjacency.mtx, features.mtx, labels.npy, train.npy, val.npy and test.npy.\n"
                "Without it, the graph joins each of the digits to those most like it.\n",
                argv[0]);
        return 2;
    }

    /* Files load onto the scope's device, and new tensors are made there. */
    tn_scope *s = tn_scope_new(TN_OPTIONS(tn_scope_options, .device = on_gpu ? TN_CUDA(0) : TN_CPU));
    graph_task task = optind < argc ? load_folder(s, argv[optind]) : load_digits(s);
    task.epochs = epochs;
    train_from_each_seed(s, task, train, seeds);
    bool failed = tn_error(s) != TN_OK;
    if (failed) fprintf(stderr, "%s: %s\n", argv[0], tn_error_message(s));
    tn_scope_free(s);
    return failed;
}

#endif
