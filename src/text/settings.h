/* Typed reading of a tokenizer's JSON. A setting that is null counts as left out. */
#ifndef TENON_TEXT_SETTINGS_H
#define TENON_TEXT_SETTINGS_H

#include "base/json.h"
#include "text/tokenizer.h"

typedef struct {
    tn_scope *s;
    tn_tokenizer *t;
    bool has_nuls; /* which were hidden from Jansson */
    bool is_fused; /* the decoders so far have joined the tokens into one text */
    bool has_template;
} settings_reader;

/* A tokenizer.json, whose NULs settings_keep can give back. Errors lack the path. */
json_t *settings_load(settings_reader *r, const char *path);

/* One of the JSON's strings, as the file meant it, for as long as the tokenizer lasts. */
tn_string settings_keep(settings_reader *r, tn_string text);

/* The same for a value that must be a string. `what` names it. Without NULs this is no copy, and does not
 * last. */
tn_string settings_text(settings_reader *r, const json_t *value, const char *what);

/* NULL if it is left out. */
json_t *setting(const json_t *object, const char *key);

/* Each of these fails if the setting is of another type. A fallback of REQUIRED, or NULL, means that there is
 * none. */
enum { REQUIRED = -1 };
json_t *setting_of_type(settings_reader *r, const json_t *object, const char *key, json_type type);
bool setting_flag(settings_reader *r, const json_t *object, const char *key, int fallback);
int32_t setting_count(settings_reader *r, const json_t *object, const char *key, int32_t fallback);
tn_string setting_string(settings_reader *r, const json_t *object, const char *key, const char *fallback);
tn_string setting_character(settings_reader *r, const json_t *object, const char *key);

/* The place of the setting among `choices`, which end with NULL. */
int setting_choice(settings_reader *r, const json_t *object, const char *key, const char *const *choices,
                   int fallback);

/* The "type" of a part such as "normalizer"; "" on failure. */
const char *setting_type(settings_reader *r, const json_t *object, const char *part);

void settings_refuse(settings_reader *r, const char *part, const char *type);

/* json_steps.c. Each takes NULL for a part that is left out. */
void json_read_normaliser(settings_reader *r, const json_t *object);
void json_read_pre_tokenizer(settings_reader *r, const json_t *object);
void json_read_decoder(settings_reader *r, const json_t *object);

#endif
