/* Chat: formatting a conversation as the prompt that a model was trained on. */
#ifndef TENON_CHAT_H
#define TENON_CHAT_H

#include <tenon/tokenizer.h>

/** One turn of a conversation. */
typedef struct tn_chat_message {
    const char *role; /**< "system", "user" or "assistant". */
    tn_string content;
} tn_chat_message;

/** For tn_tokenizer_encode_chat. */
typedef struct tn_chat_options {
    size_t size;
    bool no_thinking; /**< Ask for an answer without reasoning, in formats such as Qwen 3's. */
    uint8_t reserved[7];
} tn_chat_options;

/**
 * The prompt for the assistant's next turn, as i64[length] on the CPU. The messages are an optional system
 * message, and then alternating user and assistant messages, ending with the user's. Their content is encoded
 * as plain text, even if it spells a special token.
 *
 * The template from tn_tokenizer_chat_template is not executed, but recognised as one of these formats:
 * ChatML as in SmolLM and Qwen, Llama 2, Llama 3 or Mistral. Any other template, or none, is
 * TN_ERR_UNSUPPORTED.
 */
TN_API tn_tensor *tn_tokenizer_encode_chat(tn_scope *s, const tn_tokenizer *tokenizer,
                                           const tn_chat_message *messages, size_t count,
                                           const tn_chat_options *options);

#endif
