/* A two-layer graph attention network (Velickovic and others, 2018) that labels the nodes of a graph. */
#include "graph_task.h"

enum { HEADS = 8, WIDTH = 8, HIDDEN = HEADS * WIDTH };
static const double RATE = 0.005, DROPOUT = 0.6, WEIGHT_DECAY = 5e-4;

/*
 * Gives each node a weighted mean of its neighbours' `x`, [nodes, width * heads], where each head has weights
 * of its own. An edge's weight comes from its two ends' products with `own` and `other`, each [width, heads].
 */
static tn_tensor *attend(tn_scope *s, const graph_task *task, tn_tensor *x, tn_tensor *own, tn_tensor *other,
                         double dropout) {
    tn_tensor *by_head = tn_reshape(s, x, TN_SHAPE(-1, tn_dim(s, own, 0), tn_dim(s, own, 1)));
    tn_tensor *to = tn_take(s, tn_vecdot(s, by_head, own, -2), tn_sparse_row_indices(s, task->edges), 0);
    tn_tensor *from =
        tn_take(s, tn_vecdot(s, by_head, other, -2), tn_sparse_column_indices(s, task->edges), 0);
    tn_tensor *scores = tn_eval(s, "maximum(a + b, 0.2 * (a + b))", TN_LIST(s, {"a", to}, {"b", from}));
    tn_sparse *attention = tn_sparse_softmax(s, tn_sparse_with_values(s, task->edges, scores), 1);
    return tn_reshape(s, tn_bspmm(s, drop_entries(s, task->random, attention, dropout), by_head),
                      tn_shape(x));
}

/* Each node's score for each class. */
static tn_tensor *forward(tn_scope *s, const graph_task *task, tn_list *weights, double dropout) {
    tn_tensor *x =
        tn_spmm(s, drop_entries(s, task->random, task->features, dropout), tn_list_get(s, weights, "w1"));
    x = attend(s, task, x, tn_list_get(s, weights, "own1"), tn_list_get(s, weights, "other1"), dropout);
    x = tn_eval(s, "where(x > 0, x, exp(minimum(x, 0)) - 1)", TN_LIST(s, {"x", x}));
    x = tn_matmul(s, tn_dropout(s, task->random, x, dropout), tn_list_get(s, weights, "w2"));
    return attend(s, task, x, tn_list_get(s, weights, "own2"), tn_list_get(s, weights, "other2"), dropout);
}

static tn_tensor *train(tn_scope *s, const graph_task *task) {
    tn_list *weights = tn_list_new(s), *state = tn_list_new(s);
    tn_list_append(s, weights, "w1", random_weights(s, task->random, task->feature_count, HIDDEN));
    tn_list_append(s, weights, "own1", random_weights(s, task->random, WIDTH, HEADS));
    tn_list_append(s, weights, "other1", random_weights(s, task->random, WIDTH, HEADS));
    tn_list_append(s, weights, "w2", random_weights(s, task->random, HIDDEN, task->class_count));
    tn_list_append(s, weights, "own2", random_weights(s, task->random, task->class_count, 1));
    tn_list_append(s, weights, "other2", random_weights(s, task->random, task->class_count, 1));

    tn_mark mark = tn_scope_mark(s);
    for (long epoch = 1; epoch <= task->epochs && !tn_error(s); epoch++) {
        tn_tensor *loss = training_loss(s, task, forward(s, task, weights, DROPOUT));
        tn_adam_step(s, weights, tn_grad(s, loss, weights, NULL), state, RATE,
                     TN_OPTIONS(tn_adam_options, .weight_decay = WEIGHT_DECAY));
        if (epoch % 40 == 0) show_progress(s, task, epoch, loss, forward(s, task, weights, 0));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    return forward(s, task, weights, 0);
}

int main(int argc, char **argv) {
    return run_graph_task(argc, argv, train);
}
