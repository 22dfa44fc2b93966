/* Chat: from a conversation to the prompt that a model was trained to answer. */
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
    bool no_thinking; /**< Ask for an answer with no reasoning first, in a format that can, as Qwen 3's. */
    uint8_t reserved[7];
} tn_chat_options;

/**
 * The prompt for the assistant's next turn, as i64[length] on the CPU. The messages are a system one, which
 * may be left out, and then the user's and the assistant's in turn, ending with the user's. Their content
 * stays text, even where it spells a control token.
 *
 * The format is recognised from tn_tokenizer_chat_template, which is not run: ChatML as SmolLM and Qwen have
 * it, Llama 2's, Llama 3's or Mistral's. Any other, or none, is TN_ERR_UNSUPPORTED.
 */
TN_API tn_tensor *tn_tokenizer_encode_chat(tn_scope *s, const tn_tokenizer *tokenizer,
                                           const tn_chat_message *messages, size_t count,
                                           const tn_chat_options *options);

#endif
