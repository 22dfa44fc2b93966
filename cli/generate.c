/* tenon generate: text from a language model. */
#include "generate.h"

#include <string.h>

/* Any other file would be refused as a bad tokenizer.json, or as a bad ONNX model. */
static void require_model_path(tn_scope *s, const char *path) {
    os_file_status file;
    bool is_folder_or_pipe = os_status_of_path(path, &file) && file.kind != OS_REGULAR;
    if (tn_error(s) || is_folder_or_pipe || tn_file_format_from_path(path) == TN_FILE_GGUF) return;
    tn_mark mark = tn_scope_mark(s);
    tn_file_open(s, path, TN_OPTIONS(tn_load_options, .format = TN_FILE_GGUF));
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    tn_status status = tn_error(s);
    if (status != TN_ERR_IO && status != TN_ERR_FORMAT) return;
    const char *reason = tn_error_message(s);
    tn_error_clear(s);
    tn_fail(s, status, "%s; MODEL is a GGUF file, or the folder that a Hugging Face model was downloaded to",
            reason);
}

static session session_open(tn_scope *s, const request *r) {
    const char *path = r->operands[0];
    require_model_path(s, path);
    watch_add(path);
    session g = {.request = r, .tokenizer = tn_tokenizer_open(s, path)};
    /* A format that is refused should not wait for the weights, or for someone to type. */
    if (r->chat) chat_prompt(s, &g, &(tn_string){"", 0}, 1);
    g.model = tn_model_open(s, path, TN_OPTIONS(tn_model_options, .quantize = r->quantize));
    /* Nothing reads the file again, so a conversation outlasts any change to it. */
    watch_check(s);
    watch_forget();
    g.decoder = tn_decoder_new(s, g.model);
    g.generator = tn_generator_new(s, r->seed, 0);
    return g;
}

static tn_tensor *plain_prompt(tn_scope *s, const session *g, tn_string text) {
    tn_tensor *ids = tn_tokenizer_encode(
        s, g->tokenizer, text, TN_OPTIONS(tn_tokenize_options, .max_length = INT64_MAX, .no_padding = true));
    if (tn_count(ids)) return ids;
    int64_t bos = tn_tokenizer_bos(g->tokenizer);
    if (bos < 0)
        tn_fail(s, TN_ERR_ARGUMENT, "the prompt is empty, and the model has no BOS token to start from");
    return tn_full(s, TN_I64, TN_SHAPE(1), tn_int(s, bos));
}

static void complete(tn_scope *s, session *g, const char *operand) {
    buffer piped = {0}, reply = {0};
    tn_string text = tn_string_of(operand);
    if (strcmp(operand, "-") == 0)
        text = buffer_read(s, &piped, EOF) ? (tn_string){piped.bytes, piped.length} : tn_string_of("");
    tn_tensor *prompt = g->request->chat ? chat_prompt(s, g, &text, 1) : plain_prompt(s, g, text);
    signals_defer(s);
    print_reply(s, g, prompt, &reply);
    buffer_free(&piped);
    buffer_free(&reply);
}

static int generate(tn_scope *s, const request *r) {
    if (!r->chat && r->count < 2)
        tn_fail(s, TN_ERR_ARGUMENT, "generate needs a PROMPT, or --chat for a conversation");
    if (!r->chat && (r->system || r->no_thinking))
        tn_fail(s, TN_ERR_ARGUMENT, "%s needs --chat", r->system ? "--system" : "--no-thinking");
    session g = session_open(s, r);
    int status = FINE;
    if (r->count == 2)
        complete(s, &g, r->operands[1]);
    else
        status = converse(s, &g);
    print_rates(&g);
    buffer_free(&g.ids);
    return status;
}

const command generate_command = {
    .name = "generate",
    .operands = "MODEL [PROMPT]",
    .summary = "Continue a text with a language model, or chat with one.",
    .fewest = 1,
    .most = 2,
    .options = "HYWMTULNEq",
    .reads_no_arrays = true,
    .details = "MODEL is a GGUF file or a Hugging Face folder of the Llama family. A PROMPT of '-' is\n"
               "read from standard input. With --chat and no PROMPT, each line there is a message:\n"
               "Ctrl-C stops a reply, and Ctrl-D ends the conversation. The rates and the seed go\n"
               "to standard error.\n",
    .examples = "  tenon generate smol.gguf 'A mortise and tenon joint is' --max-tokens 50\n"
                "  tenon generate SmolLM2-135M-Instruct --chat --quantize q8_0\n",
    .run = generate,
};
