/* Tokenizers: from text to token ids and back, with the results of Hugging Face's `tokenizers` package. */
#ifndef TENON_TOKENIZER_H
#define TENON_TOKENIZER_H

#include <string.h>
#include <tenon/io.h>

/** A vocabulary and its rules. It is immutable, and many threads may use it at once. */
typedef struct tn_tokenizer tn_tokenizer;

/** A streaming decoder from ids to text. Only one thread at a time may use it. */
typedef struct tn_detokenizer tn_detokenizer;

/** The tn_string of a C string. */
static inline tn_string tn_string_of(const char *string) {
    tn_string text = {string, string ? strlen(string) : 0};
    return text;
}

/**
 * Opens a `tokenizer.json`, a model folder that contains one, or a GGUF file. An unsupported step is
 * TN_ERR_UNSUPPORTED, with its name in the message. So is one that needs a library missing from the build:
 * Jansson for JSON, PCRE2 for regular expressions, or utf8proc for Unicode tables.
 */
TN_API tn_tokenizer *tn_tokenizer_open(tn_scope *s, const char *path);

/** One more than the highest id. */
TN_API int64_t tn_tokenizer_size(const tn_tokenizer *tokenizer);

/** The id of a token as the vocabulary spells it, such as "<|im_end|>"; -1 if there is none. */
TN_API int64_t tn_tokenizer_id(const tn_tokenizer *tokenizer, tn_string token);

/** The token with this id, valid as long as the tokenizer is. Its `bytes` are NULL if there is none. */
TN_API tn_string tn_tokenizer_token(const tn_tokenizer *tokenizer, int64_t id);

/*
 * The next three come from a GGUF file or a model folder. A `tokenizer.json` on its own does not have them.
 */

/** The id that begins a sequence, whether or not encoding adds it; -1 if there is none. */
TN_API int64_t tn_tokenizer_bos(const tn_tokenizer *tokenizer);

/** The ids that end a text or a turn, the tokenizer's own first. Valid as long as the tokenizer is. */
TN_API tn_ints tn_tokenizer_eos(const tn_tokenizer *tokenizer);

/** The Jinja source of the chat template, valid as long as the tokenizer is; NULL if there is none. */
TN_API const char *tn_tokenizer_chat_template(const tn_tokenizer *tokenizer);

/** For the functions that encode. */
typedef struct tn_tokenize_options {
    size_t size;
    /** Truncate to this many ids, the template's included. 0 for the file's setting; INT64_MAX for never. */
    int64_t max_length;
    bool no_template; /**< Leave out the tokens that the template adds, such as BOS, [CLS] and [SEP]. */
    bool no_padding;  /**< Ignore the length that the file pads to. */
    /**
     * Treat the text as untrusted: special and added tokens in it are encoded as ordinary characters.
     * Non-special added tokens that are whitespace are still matched.
     */
    bool literal;
    uint8_t reserved[5];
} tn_tokenize_options;

/** The ids of `text`, as i64[length] on the CPU. Text that is not valid UTF-8 is TN_ERR_FORMAT. */
TN_API tn_tensor *tn_tokenizer_encode(tn_scope *s, const tn_tokenizer *tokenizer, tn_string text,
                                      const tn_tokenize_options *options);

/** A part of a prompt. Set `literal`, as in tn_tokenize_options, for text that a user wrote. */
typedef struct tn_text_part {
    tn_string text;
    bool literal;
    uint8_t reserved[7]; /**< Zero. */
} tn_text_part;

/** As tn_tokenizer_encode of the parts joined, except that no added token may overlap a literal part. */
TN_API tn_tensor *tn_tokenizer_encode_parts(tn_scope *s, const tn_tokenizer *tokenizer,
                                            const tn_text_part *parts, size_t count,
                                            const tn_tokenize_options *options);

/**
 * Encodes many texts in parallel into "input_ids", "attention_mask" and "token_type_ids", ready for a model
 * or a batcher. Each is i64[count, length] on the CPU, padded at least to the longest row. `pairs` is NULL,
 * or holds each row's second text.
 */
TN_API tn_list *tn_tokenizer_encode_batch(tn_scope *s, const tn_tokenizer *tokenizer, const tn_string *texts,
                                          const tn_string *pairs, size_t count,
                                          const tn_tokenize_options *options);

/** For tn_tokenizer_decode and tn_detokenizer_new. */
typedef struct tn_detokenize_options {
    size_t size;
    bool keep_special; /**< Write special tokens too, instead of skipping them. */
    bool continues;    /**< The ids follow other text, so the space before their first word is kept. */
    uint8_t reserved[6];
} tn_detokenize_options;

/**
 * The text of `ids`, which are integers of rank 0 or 1. It is valid UTF-8, with U+FFFD for invalid bytes, and
 * belongs to the scope, like a tensor. A negative id is TN_ERR_INDEX. Other ids without a token are skipped,
 * because a model may have more logits than its tokenizer has tokens.
 */
TN_API tn_string tn_tokenizer_decode(tn_scope *s, const tn_tokenizer *tokenizer, tn_tensor *ids,
                                     const tn_detokenize_options *options);

/** Creates a decoder that takes one id at a time. It keeps the tokenizer alive. */
TN_API tn_detokenizer *tn_detokenizer_new(tn_scope *s, const tn_tokenizer *tokenizer,
                                          const tn_detokenize_options *options);

/**
 * The text that `id` completes, in whole characters; "" if there is none yet, and on an error. It is valid
 * until the next call with this detokenizer.
 */
TN_API tn_string tn_detokenizer_feed(tn_scope *s, tn_detokenizer *detokenizer, int64_t id);

/** Returns any text still buffered after the last id, in the same way, and resets the detokenizer. */
TN_API tn_string tn_detokenizer_finish(tn_scope *s, tn_detokenizer *detokenizer);

#endif
