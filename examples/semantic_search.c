/*
 * Embeds tokenised texts with a sentence encoder, and prints those nearest to the first, which is the query.
 *
 * usage: semantic_search ENCODER.onnx TOKENS.npz [EMBEDDINGS.npy]
 * TOKENS holds the encoder's inputs as a tokeniser pads them, with a row for each text. See docs/examples.md.
 */
#include <stdio.h>
#include <tenon/tenon.h>

enum { BATCH_SIZE = 16, NEAREST = 5 };

/* The mean of each text's token vectors, without the padding, at unit length. */
static tn_list *pool(tn_scope *s, void *token_slots, tn_list *batch, tn_list *outputs) {
    tn_tensor *states = tn_list_at(s, outputs, 0); /* [texts, tokens, width] */
    tn_tensor *mask = tn_astype(s, tn_list_get(s, batch, "attention_mask"), tn_dtype_of(states));
    tn_tensor *weights = tn_divide(s, mask, tn_sum(s, mask, TN_AXES(1), TN_KEEP_AXES));
    tn_tensor *mean = tn_vecdot(s, states, tn_expand_dims(s, weights, TN_AXES(2)), -2);
    *(int64_t *)token_slots += tn_count(mask);
    return TN_LIST(s, {"embedding", tn_normalize(s, mean, 1)});
}

static tn_tensor *embed(tn_scope *s, tn_model *encoder, tn_list *tokens) {
    /* Texts of like length go together. Every column is padded, and is cut to its batch's longest. */
    tn_batcher *batches = tn_batcher_from_list(s, tokens,
                                               TN_OPTIONS(tn_batcher_options, .batch_size = BATCH_SIZE,
                                                          .keep_last = true, .mask = "attention_mask",
                                                          .pad_values = tokens, .bucket_window = INT64_MAX));
    int64_t slots = 0;
    tn_list *pooled = tn_model_run_all(s, encoder, batches,
                                       TN_OPTIONS(tn_run_all_options, .finish = pool, .context = &slots));
    double used =
        tn_item_float(s, tn_sum(s, tn_list_get(s, tokens, "attention_mask"), TN_ALL_AXES, TN_DROP_AXES));
    if (!tn_error(s)) printf("padding: %.1f%%\n", 100 * (1 - used / (double)slots));
    return tn_list_at(s, pooled, 0);
}

static void print_nearest(tn_scope *s, tn_tensor *embeddings) {
    tn_tensor *query = tn_index(s, embeddings, TN_INDEX(TN_AT(0)));
    tn_tensor *scores = tn_matmul(s, tn_slice(s, embeddings, 0, 1, TN_END, 1), query);
    int64_t count = tn_count(scores) < NEAREST ? tn_count(scores) : NEAREST;
    tn_list *best = tn_topk(s, tn_astype(s, scores, TN_F64), count, 0, TN_LARGEST);
    const double *cosines = tn_data(s, tn_list_get(s, best, "values"), TN_F64);
    const int64_t *rows = tn_data(s, tn_list_get(s, best, "indices"), TN_I64);
    for (int64_t i = 0; rows && i < count; i++)
        printf("text %lld: %.3f\n", (long long)rows[i] + 1, cosines[i]);
}

int main(int argc, char **argv) {
    if (argc < 3 || argc > 4) {
        fputs("usage: semantic_search ENCODER.onnx TOKENS.npz [EMBEDDINGS.npy]\n", stderr);
        return 2;
    }
    tn_scope *s = tn_scope_new(NULL);
    tn_model *encoder = tn_model_open(s, argv[1], NULL);
    tn_tensor *embeddings = embed(s, encoder, tn_load(s, argv[2], NULL));
    print_nearest(s, embeddings);
    if (argc == 4) tn_save_tensor(s, argv[3], embeddings, NULL);

    int status = tn_error(s) != TN_OK;
    if (status) fprintf(stderr, "%s: %s\n", argv[0], tn_error_message(s));
    tn_scope_free(s);
    return status;
}
