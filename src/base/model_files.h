/* The files that a tokenizer or a language model comes from: a GGUF file, or a Hugging Face folder. */
#ifndef TENON_BASE_MODEL_FILES_H
#define TENON_BASE_MODEL_FILES_H

#include <tenon/scope.h>

bool model_path_is_folder(const char *path);

/* By its name, or else by its first bytes. */
bool model_path_is_gguf(const char *path);

/* The path of one of a folder's files, as scratch; NULL if there is no such file, and on failure. */
const char *model_file_find(tn_scope *s, const char *folder, const char *name);

#ifdef TENON_HAVE_JANSSON
#include "base/json.h"

/* jansson_parse_owned of a file's text, which may start with a byte-order mark. */
json_t *model_json_parse(tn_scope *s, char *text, size_t length);

/*
 * The same for a file of settings, which may hold what Python writes and Jansson refuses. An integer too long
 * for 64 bits becomes a real, and NaN and the infinities become empty strings. Errors name the path.
 */
json_t *model_config_load(tn_scope *s, const char *path);
#endif

#endif
