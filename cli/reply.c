/* Continuing a prompt, a token at a time. */
#include "generate.h"

static bool contains(tn_ints ids, int64_t id) {
    for (size_t i = 0; i < ids.count; i++)
        if (ids.values[i] == id) return true;
    return false;
}

/* Cuts the cache back to what `prompt` starts with, and gives the rest, which is never nothing. */
static tn_tensor *uncached_part(tn_scope *s, session *g, tn_tensor *prompt) {
    const int64_t *wanted = tn_data(s, prompt, TN_I64), *cached = (const void *)g->ids.bytes;
    if (!wanted) return NULL;
    int64_t shared = 0;
    while (shared < tn_decoder_length(g->decoder) && shared < tn_count(prompt) - 1 &&
           wanted[shared] == cached[shared])
        shared++;
    if (tn_decoder_truncate(s, g->decoder, shared) == TN_OK) g->ids.length = (size_t)shared * sizeof *cached;
    return tn_slice(s, prompt, 0, shared, TN_END, 1);
}

/* Feeds `ids`, and draws the next. */
static tn_tensor *advance(tn_scope *s, session *g, tn_tensor *ids, int64_t *tokens, double *seconds) {
    double start = clock_seconds();
    const int64_t *values = tn_data(s, ids, TN_I64);
    if (values) buffer_add(s, &g->ids, values, tn_bytes(ids));
    tn_tensor *next = tn_sample(s, g->generator, tn_decoder_feed(s, g->decoder, ids), &g->request->sampling);
    if (!next) return NULL;
    *tokens += tn_count(ids);
    *seconds += clock_seconds() - start;
    return next;
}

/* A terminal would obey control characters. A file or a pipe gets the text exactly. */
static void emit(tn_scope *s, tn_string piece, buffer *text) {
    if (os_is_terminal(stdout))
        print_lines(piece);
    else
        fwrite(piece.bytes, 1, piece.length, stdout);
    fflush(stdout);
    buffer_add(s, text, piece.bytes, piece.length);
}

void print_reply(tn_scope *s, session *g, tn_tensor *prompt, buffer *text) {
    const request *r = g->request;
    int64_t context = tn_model_context_length(g->model);
    if (tn_count(prompt) > context)
        tn_fail(s, TN_ERR_LIMIT, "the prompt has %" PRId64 " tokens, and the model's context holds %" PRId64,
                tn_count(prompt), context);
    tn_detokenizer *detokenizer =
        tn_detokenizer_new(s, g->tokenizer, TN_OPTIONS(tn_detokenize_options, .continues = !r->chat));
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *next = advance(s, g, uncached_part(s, g, prompt), &g->prompt_tokens, &g->prompt_seconds);
    if (!next) return;

    bool is_full = false;
    for (int64_t written = 1; next; written++) {
        int64_t id = tn_item_int(s, next);
        if (contains(tn_model_eos(g->model), id) || contains(tn_tokenizer_eos(g->tokenizer), id)) break;
        emit(s, tn_detokenizer_feed(s, detokenizer, id), text);
        g->generated_tokens++;
        if (written == r->max_tokens || ferror(stdout)) break;
        is_full = tn_decoder_length(g->decoder) == context;
        if (is_full) break;
        next = advance(s, g, next, &g->steps, &g->step_seconds);
        tn_scope_tidy(s, mark, TN_KEEP(next));
    }
    emit(s, tn_detokenizer_finish(s, detokenizer), text);
    putchar('\n');
    fflush(stdout);
    if (is_full)
        fprintf(stderr, "tenon: the context of %" PRId64 " tokens is full, so the text is cut short\n",
                context);
}

static void print_rate(const char *what, int64_t tokens, int64_t timed, double seconds) {
    fprintf(stderr, "%s: %" PRId64 " token%s", what, tokens, tokens == 1 ? "" : "s");
    if (timed && seconds > 0) fprintf(stderr, ", %.1f a second", (double)timed / seconds);
}

void print_rates(const session *g) {
    if (!g->prompt_tokens) return;
    print_rate("prompt", g->prompt_tokens, g->prompt_tokens, g->prompt_seconds);
    print_rate("; generated", g->generated_tokens, g->steps, g->step_seconds);
    if (g->request->sampling.temperature > 0) fprintf(stderr, "; seed: %" PRIu64, g->request->seed);
    fputc('\n', stderr);
}
