/* The data, the network and the arguments that classifier.c and mpi/classifier_mpi.c share. */
#ifndef CLASSIFIER_H
#define CLASSIFIER_H

#include "program.h"

#include <math.h>

enum { HIDDEN = 256, CLASSES = 10, BATCH = 128, EPOCHS = 5, DIGITS_FOR_TRAINING = 1400 };
static const double RATE = 0.001;

static const char USAGE[] = "usage: classifier [--device cpu|cuda] [--epochs N] [--seed N] [FOLDER]\n"
                            "The folder holds the four gzipped IDX files of Fashion-MNIST or MNIST.\n"
                            "Without it, the images are the digits in examples/data/digits.\n";

/* Each list has the columns "image", with a row of pixels for each sample, and "label". */
typedef struct {
    tn_list *training, *test;
    double brightest;
} dataset;

static inline tn_list *samples_of(tn_scope *s, tn_tensor *images, tn_tensor *labels) {
    return TN_LIST(s, {"image", tn_reshape(s, images, TN_SHAPE(tn_dim(s, images, 0), -1))},
                   {"label", labels});
}

static inline dataset load_mnist(tn_scope *s, const char *folder) {
    tn_tensor *images = load_from(s, folder, "train-images-idx3-ubyte.gz");
    tn_list *training = samples_of(s, images, load_from(s, folder, "train-labels-idx1-ubyte.gz"));
    images = load_from(s, folder, "t10k-images-idx3-ubyte.gz");
    return (dataset){training, samples_of(s, images, load_from(s, folder, "t10k-labels-idx1-ubyte.gz")), 255};
}

static inline dataset load_digits(tn_scope *s) {
    tn_tensor *images = load_from(s, DIGITS_FOLDER, "images.npy");
    tn_tensor *labels = load_from(s, DIGITS_FOLDER, "labels.npy");
    int64_t cut = DIGITS_FOR_TRAINING;
    return (dataset){
        samples_of(s, tn_slice(s, images, 0, 0, cut, 1), tn_slice(s, labels, 0, 0, cut, 1)),
        samples_of(s, tn_slice(s, images, 0, cut, TN_END, 1), tn_slice(s, labels, 0, cut, TN_END, 1)), 16};
}

static inline dataset load_dataset(tn_scope *s, const char *folder) {
    return folder ? load_mnist(s, folder) : load_digits(s);
}

static inline tn_tensor *random_variable(tn_scope *s, tn_generator *random, tn_ints shape, int64_t inputs) {
    double bound = 1 / sqrt((double)inputs);
    return tn_variable(s, tn_random_uniform(s, random, TN_F32, shape, -bound, bound));
}

static inline tn_list *new_network(tn_scope *s, int64_t pixels, uint64_t seed) {
    tn_generator *random = tn_generator_new(s, seed, 0);
    tn_list *network = tn_list_new(s);
    tn_list_append(s, network, "hidden.weight", random_variable(s, random, TN_SHAPE(HIDDEN, pixels), pixels));
    tn_list_append(s, network, "hidden.bias", random_variable(s, random, TN_SHAPE(HIDDEN), pixels));
    tn_list_append(s, network, "output.weight",
                   random_variable(s, random, TN_SHAPE(CLASSES, HIDDEN), HIDDEN));
    tn_list_append(s, network, "output.bias", random_variable(s, random, TN_SHAPE(CLASSES), HIDDEN));
    return network;
}

/* Each sample's score for each class. Pixels stay bytes until here, which makes a batch cheap to gather. */
static inline tn_tensor *forward(tn_scope *s, tn_list *network, tn_list *batch, double brightest) {
    tn_tensor *x = tn_multiply(s, tn_list_get(s, batch, "image"), tn_float(s, 1 / brightest));
    x = tn_linear(s, x, tn_list_get(s, network, "hidden.weight"), tn_list_get(s, network, "hidden.bias"));
    return tn_linear(s, tn_relu(s, x), tn_list_get(s, network, "output.weight"),
                     tn_list_get(s, network, "output.bias"));
}

/* The share of the test samples whose label gets the highest score. */
static inline double accuracy(tn_scope *s, tn_list *network, const dataset *data) {
    bool was_recording = tn_set_recording(s, false);
    tn_tensor *guesses = tn_argmax(s, forward(s, network, data->test, data->brightest), 1, TN_DROP_AXES);
    tn_set_recording(s, was_recording);
    tn_tensor *right = tn_equal(s, guesses, tn_list_get(s, data->test, "label"));
    return tn_item_float(s, tn_mean(s, right, TN_ALL_AXES, TN_DROP_AXES));
}

static inline void report(tn_scope *s, long epoch, long epochs, double loss, double share) {
    printf("epoch %ld of %ld: loss %.4f, test accuracy %.2f%%, holding %zu bytes\n", epoch + 1, epochs, loss,
           100 * share, tn_scope_bytes(s));
    fflush(stdout);
}

typedef struct {
    const char *folder; /* NULL for the digits */
    long epochs, seed;
    tn_device device;
} settings;

/* Returns whether the arguments make sense. */
static inline bool read_settings(settings *chosen, int argc, char **argv) {
    *chosen = (settings){.epochs = EPOCHS};
    command_line line = {.numbers = {{"epochs", &chosen->epochs, 1}, {"seed", &chosen->seed, 0}}};
    if (!read_command_line(&line, argc, argv)) return false;
    chosen->folder = line.operands[0];
    chosen->device = line.device;
    return line.operand_count <= 1;
}

#endif
