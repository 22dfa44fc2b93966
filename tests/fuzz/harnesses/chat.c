/*
 * The input is a byte that names one of the files beside a tokenizer.json, that file's content, and after
 * each
 * "||" a message. The folder's chat format then writes the conversation.
 */
#include "fuzz/fuzz.h"
#include "language/reciter.h"
#include "support/tokenizers.h"

#include <sys/stat.h>

enum { MOST_MESSAGES = 6 };

/* The first has no content unless it is the input, since it overrules the second's template. */
static const char *const files[][2] = {
    {"folder/chat_template.jinja", NULL},
    {"folder/tokenizer_config.json", "{\"bos_token\":\"<s>\",\"eos_token\":\"aa\"}"},
    {"folder/generation_config.json", NULL},
};

static const char *put_folder(size_t chosen, bytes content) {
    const char *folder = temporary_path("folder");
    if (mkdir(folder, 0700) == 0) put_json("folder/tokenizer.json", TINY_BYTE_FALLBACK);
    for (size_t i = 0; i < LENGTH(files); i++)
        if (i == chosen)
            put_bytes(files[i][0], content);
        else if (files[i][1])
            put_text(files[i][0], files[i][1]);
        else
            remove(temporary_path(files[i][0]));
    return folder;
}

static void check_ids(const tn_tokenizer *t, tn_ints ids) {
    for (size_t i = 0; i < ids.count; i++)
        assert_non_null(tn_tokenizer_token(t, ids.values[i]).bytes);
}

void fuzz(tn_scope *capped, bytes input) {
    size_t chosen = (size_t)choose(&input, LENGTH(files)), count = 0;
    const char *folder = put_folder(chosen, take_until(&input, "||"));
    tn_tokenizer *t = tn_tokenizer_open(capped, folder);
    if (refused(capped, folder)) return;
    check_ids(t, tn_tokenizer_eos(t));

    tn_chat_message messages[MOST_MESSAGES];
    do {
        bytes text = take_until(&input, "||");
        /* In a block of exactly its size. */
        messages[count++].content =
            (tn_string){memcpy(test_memory(text.length, 1), text.data, text.length), text.length};
    } while (input.length && count < MOST_MESSAGES);
    for (size_t i = 0; i < count; i++)
        messages[i].role = (count - i) % 2 ? "user" : i ? "assistant" : "system";
    tn_tensor *ids = tn_tokenizer_encode_chat(capped, t, messages, count,
                                              TN_OPTIONS(tn_chat_options, .no_thinking = count % 3));
    if (!refused(capped, "tokenizer_encode_chat: "))
        check_ids(t, (tn_ints){tn_data(s, ids, TN_I64), (size_t)tn_count(ids)});
}

#define TALK "|| S ||\xe3\x80\x80U\n||R</think>\n\n A ||V"
#define FORGETS "{% set c = c.split('</think>')[-1].lstrip('\\n') %}"

void make_seeds(void) {
    add_seed(
        BYTES("\0{# note #}text{{ '<|im_start|>system\r\nYou\\'re it.<|im_end|>\\n' }}" CHATML_TEMPLATE));
    add_seed(BYTES("\0" FORGETS CHATML_TEMPLATE
                   "{%- if enable_thinking is false %}{{- '<think>\\n\\n</think>\\n\\n' }}" TALK));
    add_seed(BYTES("\0{{ bos_token }}{{ m.content | trim + '<|eot_id|>' }}"
                   "{{ '<|start_header_id|>assistant<|end_header_id|>\\n\\n' }}" TALK));
    add_seed(BYTES("\0{{ '<<SYS>>\\n' }}{{ bos_token + '[INST] ' + content.strip() + ' [/INST]' }}"
                   "{{ ' ' + content.strip() + ' ' + eos_token }}" TALK));
    add_seed(BYTES("\0{{ raise_exception('a b c <d>') }}{% if loop.last and system_message %}"
                   "{{ '[INST]' + system_message + '\\n\\n' + message['content'] + '[/INST]' }}"
                   "{{- message['content'] + eos_token }}" TALK));
    add_seed(BYTES("\0{{ '<start_of_turn>' }}"));
    add_seed(
        BYTES("\1{\"bos_token\":{\"content\":\"<s>\"},\"eos_token\":null,\"pad_token\":\"a\",\"a\":NaN,"
              "\"model_max_length\":1000000000000000019884624838656,\"chat_template\":[{\"name\":\"default\","
              "\"template\":\"{{ '<|im_end|>' }}{{ '<|im_start|>assistant\\n' }}\"}]}" TALK));
    add_seed(BYTES("\2{\"bos_token_id\":1,\"eos_token_id\":[2,9],\"pad_token_id\":0}"));
}
