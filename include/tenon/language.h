/*
 * Language models: decoder-only transformers of the Llama family, which tn_model_open reads from a GGUF file
 * or a Hugging Face folder. They map `input_ids: i64[batch, length]` to `logits: f32[batch, length,
 * vocabulary]`, on the CPU. Functions here that take a scope reject any other model with TN_ERR_ARGUMENT.
 */
#ifndef TENON_LANGUAGE_H
#define TENON_LANGUAGE_H

#include <tenon/io.h>
#include <tenon/model.h>
#include <tenon/tokenizer.h>

/** The maximum number of tokens in a sequence; 0 for NULL or a model that is not a language model. */
TN_API int64_t tn_model_context_length(const tn_model *model);

/**
 * The end-of-text and end-of-turn ids in the model's files, valid as long as the model is. Empty for NULL or
 * a model that is not a language model.
 */
TN_API tn_ints tn_model_eos(const tn_model *model);

/**
 * Writes a language model and its tokenizer as a GGUF file that llama.cpp can run. If `tokenizer` is NULL,
 * the file has no vocabulary. The options are those of tn_save, but `dtype` and `quantize` apply only to
 * matrices: vectors are always f32.
 */
TN_API tn_status tn_model_save_gguf(tn_scope *s, const char *path, tn_model *model,
                                    const tn_tokenizer *tokenizer, const tn_save_options *options);

/**
 * A token sequence and its key-value cache. Only one thread at a time may use it, but any number of decoders
 * may share a model.
 */
typedef struct tn_decoder tn_decoder;

/**
 * A decoder with an empty sequence. It keeps the model alive. Its cache is f16 if the model is quantised, and
 * otherwise f32. The cache grows as needed, and counts against the memory of the scope that feeds it.
 */
TN_API tn_decoder *tn_decoder_new(tn_scope *s, tn_model *model);

/**
 * Appends `ids`, one or more integers of rank 0 or 1, and returns the next token's logits as f32[vocabulary],
 * with no gradient. An id outside the vocabulary is TN_ERR_INDEX, and exceeding tn_model_context_length is
 * TN_ERR_LIMIT. A failed or cancelled call leaves the sequence unchanged.
 */
TN_API tn_tensor *tn_decoder_feed(tn_scope *s, tn_decoder *decoder, tn_tensor *ids);

/** The number of tokens in the sequence; 0 for NULL. */
TN_API int64_t tn_decoder_length(const tn_decoder *decoder);

/** Keeps only the first `length` tokens. A negative length, or one beyond the sequence, is TN_ERR_INDEX. */
TN_API tn_status tn_decoder_truncate(tn_scope *s, tn_decoder *decoder, int64_t length);

#endif
