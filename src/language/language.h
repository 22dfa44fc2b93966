/* How tn_model_open and tn_model_save_gguf reach language models. */
#ifndef TENON_LANGUAGE_LANGUAGE_H
#define TENON_LANGUAGE_LANGUAGE_H

#include "model/model.h"

#include <tenon/io.h>

/* Whether the model is a folder, a GGUF file, or a folder's weights, for which language_open has advice. */
bool language_recognises(const char *path, tn_tensor *content);

model_opener language_open;

/* The number of tokens. Any other model is an error. */
int64_t language_vocabulary(tn_scope *s, const tn_model *model);

/* Writes a language model as GGUF, with the `count` entries of its tokenizer, which may be NULL. */
void language_save(tn_scope *s, const char *path, const tn_model *model, const tn_typed_metadata *tokenizer,
                   size_t count, tn_save_options options);

#endif
