/*
 * Fine-tunes a language model on a text file, and saves it as GGUF. Only its vectors are trained, which are
 * the norms' weights and any biases. The matrices stay quantised, and gradients flow through them.
 */
#include "program.h"
#include "texts.h"

/* A window's tokens each predict the next. One window in HELD_OUT is only for judging the model. */
enum { WINDOW = 64, BATCH_SIZE = 4, HELD_OUT = 10 };
static const double RATE = 0.01;

/* The text's ids, as [windows, WINDOW + 1]. */
static tn_tensor *read_windows(tn_scope *s, tn_tokenizer *tokenizer, const char *path) {
    tn_tensor *ids =
        tn_tokenizer_encode(s, tokenizer, read_text(s, path),
                            TN_OPTIONS(tn_tokenize_options, .max_length = INT64_MAX, .literal = true));
    int64_t count = tn_count(ids) / (WINDOW + 1);
    if (count < 2)
        tn_fail(s, TN_ERR_SHAPE, "%s has %" PRId64 " tokens, and needs %d", path, tn_count(ids),
                2 * (WINDOW + 1));
    return tn_reshape(s, tn_slice(s, ids, 0, 0, count * (WINDOW + 1), 1), TN_SHAPE(count, WINDOW + 1));
}

static tn_batcher *batches_of(tn_scope *s, tn_tensor *windows) {
    tn_list *columns = TN_LIST(s, {"ids", tn_slice(s, windows, 1, 0, -1, 1)},
                               {"next", tn_slice(s, windows, 1, 1, TN_END, 1)});
    return tn_batcher_from_list(
        s, columns,
        TN_OPTIONS(tn_batcher_options, .batch_size = BATCH_SIZE, .keep_last = true, .shuffle = true));
}

/* A model's own parameters are read-only, so these are copies. */
static tn_list *vectors_of(tn_scope *s, tn_model *model) {
    tn_list *parameters = tn_model_parameters(s, model), *vectors = tn_list_new(s);
    for (size_t i = 0; i < tn_list_count(parameters); i++) {
        tn_tensor *p = tn_list_at(s, parameters, i);
        if (tn_rank(p) == 1) tn_list_append(s, vectors, tn_list_name(parameters, i), tn_copy(s, p));
    }
    return vectors;
}

static tn_tensor *loss_of(tn_scope *s, tn_model *model, tn_list *batch) {
    tn_list *outputs = tn_model_run(s, model, TN_LIST(s, {"input_ids", tn_list_get(s, batch, "ids")}));
    return tn_cross_entropy(s, tn_list_get(s, outputs, "logits"), tn_list_get(s, batch, "next"));
}

static void train_epoch(tn_scope *s, tn_model *model, tn_list *variables, tn_list *state,
                        tn_batcher *batches) {
    tn_mark mark = tn_scope_mark(s);
    for (tn_list *batch; (batch = tn_batcher_next(s, batches)); tn_scope_tidy(s, mark, TN_KEEP_NOTHING))
        tn_adam_step(s, variables, tn_grad(s, loss_of(s, model, batch), variables, NULL), state, RATE, NULL);
    tn_batcher_restart(s, batches);
}

static double mean_loss(tn_scope *s, tn_model *model, tn_batcher *batches) {
    bool was_recording = tn_set_recording(s, false);
    double total = 0, tokens = 0;
    tn_mark mark = tn_scope_mark(s);
    for (tn_list *batch; (batch = tn_batcher_next(s, batches)); tn_scope_tidy(s, mark, TN_KEEP_NOTHING)) {
        double count = (double)tn_count(tn_list_get(s, batch, "next"));
        total += count * tn_item_float(s, loss_of(s, model, batch));
        tokens += count;
    }
    tn_batcher_restart(s, batches);
    tn_set_recording(s, was_recording);
    return total / tokens;
}

int main(int argc, char **argv) {
    long epochs = 1;
    command_line line = {.numbers = {{"epochs", &epochs, 1}}};
    if (!read_command_line(&line, argc, argv) || line.operand_count != 3 || line.device != TN_CPU)
        return usage("tune_language_model [--epochs N] MODEL TEXT OUT.gguf");
    tn_scope *s = tn_scope_new(NULL);
    tn_tokenizer *tokenizer = tn_tokenizer_open(s, line.operands[0]);
    tn_tensor *windows = read_windows(s, tokenizer, line.operands[1]);
    int64_t cut = tn_dim(s, windows, 0) * (HELD_OUT - 1) / HELD_OUT;
    tn_batcher *training = batches_of(s, tn_slice(s, windows, 0, 0, cut, 1));
    tn_batcher *held_out = batches_of(s, tn_slice(s, windows, 0, cut, TN_END, 1));

    tn_model *base = tn_model_open(s, line.operands[0], TN_OPTIONS(tn_model_options, .quantize = TN_Q8_0));
    tn_list *variables = tn_variables(s, vectors_of(s, base)), *state = tn_list_new(s);
    tn_model *model = tn_model_with_parameters(s, base, variables);
    for (long epoch = 0; epoch <= epochs && !tn_error(s); epoch++) {
        if (epoch) train_epoch(s, model, variables, state, training);
        double loss = mean_loss(s, model, held_out);
        if (!tn_error(s)) printf("epoch %ld: held-out loss %.4f\n", epoch, loss);
    }
    tn_model_save_gguf(s, line.operands[2], model, tokenizer, NULL);
    return finish(s, argv[0]);
}
