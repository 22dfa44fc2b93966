/* Labels a whole collection from a few examples of each class, by spreading them over its neighbour graph. */
#include "neighbours.h"
#include "program.h"

#include <stdio.h>
#include <time.h>

enum { EXAMPLES_OF_EACH_CLASS = 5, STEPS = 30 };

static const char USAGE[] = "usage: label_propagation [--device cpu|cuda] [IMAGES LABELS]\n"
                            "The files hold a sample and a label for each place on their first axis.\n"
                            "Without them, it labels the digits in examples/data/digits.\n";

/* Each sample's class, numbered from 0 whatever values the labels have. */
static tn_tensor *number_classes(tn_scope *s, tn_tensor *labels, int64_t *class_count) {
    tn_tensor *on_host = tn_to_device(s, tn_reshape(s, labels, TN_SHAPE(-1)), TN_CPU);
    tn_list *unique = tn_unique_inverse(s, on_host);
    *class_count = tn_count(tn_list_get(s, unique, "values"));
    return tn_to_device(s, tn_list_get(s, unique, "inverse_indices"), tn_device_of(labels));
}

/* The one-hot rows of the first few samples of each class. All the other rows are zero. */
static tn_tensor *first_examples(tn_scope *s, tn_tensor *classes, int64_t class_count) {
    tn_tensor *member = tn_one_hot(s, TN_BOOL, classes, class_count);
    tn_tensor *early =
        tn_less_equal(s, tn_cumulative_sum(s, member, 0, false), tn_int(s, EXAMPLES_OF_EACH_CLASS));
    return tn_astype(s, tn_logical_and(s, member, early), TN_F32);
}

/* Spreads the known rows of `examples` over the graph, and returns each sample's likeliest class. */
static tn_tensor *spread(tn_scope *s, tn_sparse *graph, tn_tensor *known, tn_tensor *examples) {
    tn_tensor *scores = examples;
    tn_mark mark = tn_scope_mark(s);
    for (int step = 0; step < STEPS; step++) {
        scores = tn_where_rows(s, known, examples, tn_spmm(s, graph, scores));
        tn_scope_tidy(s, mark, TN_KEEP(scores));
    }
    return tn_argmax(s, scores, 1, TN_DROP_AXES);
}

static int64_t count_true(tn_scope *s, tn_tensor *mask) {
    return tn_item_int(s, tn_count_nonzero(s, mask, TN_ALL_AXES, TN_DROP_AXES));
}

static double seconds_now(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void label_collection(tn_scope *s, const char *images_path, const char *labels_path) {
    tn_tensor *images = tn_load_tensor(s, images_path, NULL), *labels = tn_load_tensor(s, labels_path, NULL);
    int64_t count = tn_dim(s, images, 0), class_count = 0;
    if (tn_count(labels) != count)
        tn_fail(s, TN_ERR_SHAPE, "%s has %" PRId64 " samples, but %s has %" PRId64 " labels", images_path,
                count, labels_path, tn_count(labels));

    double start = seconds_now();
    tn_tensor *classes = number_classes(s, labels, &class_count);
    if (class_count * EXAMPLES_OF_EACH_CLASS >= count)
        tn_fail(s, TN_ERR_ARGUMENT, "%s has too many classes: %" PRId64 " among %" PRId64 " samples",
                labels_path, class_count, count);
    tn_tensor *examples = first_examples(s, classes, class_count);
    tn_tensor *known = tn_any(s, examples, TN_AXES(1), TN_DROP_AXES), *unknown = tn_logical_not(s, known);
    tn_tensor *guesses = spread(s, normalise_by_degree(s, neighbour_graph(s, images)), known, examples);
    int64_t right = count_true(s, tn_logical_and(s, unknown, tn_equal(s, guesses, classes)));
    int64_t total = count_true(s, unknown);
    if (tn_error(s)) return;

    printf("%" PRId64 "/%" PRId64 " unlabelled samples right (%.2f%%)\n", right, total,
           100.0 * (double)right / (double)total);
    printf("time: %.1f ms, instruction set: %s, threads: %d\n", 1000 * (seconds_now() - start), tn_isa(),
           tn_scope_threads(s));
}

int main(int argc, char **argv) {
    command_line line = {0};
    if (!read_command_line(&line, argc, argv) || (line.operand_count != 0 && line.operand_count != 2)) {
        fputs(USAGE, stderr);
        return BAD_USAGE;
    }

    /* Files load onto the scope's device, and new tensors are made there. */
    tn_scope *s = tn_scope_new(TN_OPTIONS(tn_scope_options, .device = line.device));
    if (line.operand_count)
        label_collection(s, line.operands[0], line.operands[1]);
    else
        label_collection(s, DIGITS_FOLDER "/images.npy", DIGITS_FOLDER "/labels.npy");
    return finish(s, argv[0]);
}
