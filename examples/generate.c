/* Prints a language model's answer to a question. MODEL is a GGUF file or a Hugging Face folder. */
#include "program.h"

enum { MOST_TOKENS = 256 };

int main(int argc, char **argv) {
    if (argc != 3) return usage("generate MODEL QUESTION");
    tn_scope *s = tn_scope_new(NULL);
    tn_model *model = tn_model_open(s, argv[1], NULL);
    tn_tokenizer *tokenizer = tn_tokenizer_open(s, argv[1]);
    tn_decoder *decoder = tn_decoder_new(s, model);
    tn_detokenizer *text = tn_detokenizer_new(s, tokenizer, NULL);
    tn_generator *random = tn_generator_new(s, 0, 0);
    tn_ints eos = tn_tokenizer_eos(tokenizer);
    tn_tensor *ends =
        tn_from_data(s, TN_I64, TN_SHAPE((int64_t)eos.count), eos.values, eos.count * sizeof(int64_t));

    tn_mark mark = tn_scope_mark(s);
    tn_tensor *ids =
        tn_tokenizer_encode_chat(s, tokenizer, &(tn_chat_message){"user", tn_string_of(argv[2])}, 1, NULL);
    for (int i = 0; i < MOST_TOKENS; i++) {
        tn_tensor *logits = tn_decoder_feed(s, decoder, ids);
        ids = tn_sample(s, random, logits, TN_OPTIONS(tn_sample_options, .temperature = 0.7, .min_p = 0.05));
        if (tn_item_int(s, tn_isin(s, ids, ends)) || tn_error(s)) break;
        fputs(tn_detokenizer_feed(s, text, tn_item_int(s, ids)).bytes, stdout);
        fflush(stdout);
        tn_scope_tidy(s, mark, TN_KEEP(ids));
    }
    tn_string rest = tn_detokenizer_finish(s, text);
    if (!tn_error(s)) puts(rest.bytes);
    return finish(s, argv[0]);
}
