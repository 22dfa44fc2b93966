/* Opening a tokenizer: telling its kind of file, and reading what else a model's folder says of it. */
#include "base/contents.h"
#include "base/model_files.h"
#include "text/tokenizer.h"

static void read_json(tn_scope *s, tn_tokenizer *t, const char *path) {
    if (!scope_ok(s)) return;
    tokenizer_read_json(s, t, path);
    scope_add_context(s, "%s", path);
}

#ifdef TENON_HAVE_JANSSON
#include "text/settings.h"

static int32_t named_token(settings_reader *r, const json_t *config, const char *key) {
    const json_t *value = setting(config, key);
    if (!value) return NO_TOKEN;
    tn_string text = settings_text(r, json_is_object(value) ? setting(value, "content") : value, key);
    int32_t id = vocabulary_find(&r->t->vocabulary, text);
    if (id == NO_TOKEN && text.length && strcmp(key, "pad_token") != 0)
        tn_fail(r->s, TN_ERR_FORMAT, "the %s '%.*s' is not in the vocabulary", key, QUOTED(text));
    return id;
}

static void offer_padding(tn_tokenizer *t, int32_t id) {
    if (id == NO_TOKEN || t->padding.is_stated) return;
    t->padding.id = id;
    t->padding.is_stated = true;
}

static void read_tokenizer_config(settings_reader *r, const char *path) {
    const json_t *config = path ? model_config_load(r->s, path) : NULL,
                 *chat = setting(config, "chat_template");
    if (!config) return;
    r->t->bos = named_token(r, config, "bos_token");
    tokenizer_add_eos(r->s, r->t, named_token(r, config, "eos_token"));
    offer_padding(r->t, named_token(r, config, "pad_token"));
    for (size_t i = 0; i < json_array_size(chat); i++) {
        const char *name = json_string_value(setting(json_array_get(chat, i), "name"));
        if (name && strcmp(name, "default") == 0) chat = setting(json_array_get(chat, i), "template");
    }
    if (chat && !json_is_array(chat))
        tokenizer_set_chat_template(r->s, r->t, settings_text(r, chat, "chat_template"));
    scope_add_context(r->s, "%s", path);
}

static int32_t numbered_token(const settings_reader *r, const json_t *id) {
    bool is_there = json_is_integer(id) && tokenizer_has(r->t, json_integer_value(id));
    return is_there ? (int32_t)json_integer_value(id) : NO_TOKEN;
}

/* The model's ids fill in what the tokenizer leaves unsaid, and its turns may end with further tokens. */
static void read_model_config(settings_reader *r, const char *path) {
    const json_t *config = path ? model_config_load(r->s, path) : NULL,
                 *eos = setting(config, "eos_token_id");
    if (r->t->bos == NO_TOKEN) r->t->bos = numbered_token(r, setting(config, "bos_token_id"));
    offer_padding(r->t, numbered_token(r, setting(config, "pad_token_id")));
    for (size_t i = 0; i < (json_is_array(eos) ? json_array_size(eos) : 1); i++)
        tokenizer_add_eos(r->s, r->t, numbered_token(r, json_is_array(eos) ? json_array_get(eos, i) : eos));
}

static void read_chat_template(tn_scope *s, tn_tokenizer *t, const char *path) {
    if (!path) return;
    tn_string text;
    text.bytes = contents_read(s, path, &text.length);
    tokenizer_set_chat_template(s, t, text);
    scope_add_context(s, "%s", path);
}

static void read_configs(tn_scope *s, tn_tokenizer *t, const char *folder) {
    settings_reader r = {.s = s, .t = t};
    read_tokenizer_config(&r, model_file_find(s, folder, "tokenizer_config.json"));
    read_model_config(&r, model_file_find(s, folder, "generation_config.json"));
    read_model_config(&r, model_file_find(s, folder, "config.json"));
    read_chat_template(s, t, model_file_find(s, folder, "chat_template.jinja"));
    if (t->chat_template) tokenizer_add_usual_ends(s, t, t->chat_template);
}
#endif

static void read_path(tn_scope *s, tn_tokenizer *t, const char *path) {
    if (model_path_is_folder(path)) {
        const char *json = model_file_find(s, path, "tokenizer.json");
        if (!json)
            tn_fail(s, TN_ERR_IO,
                    "%s: the folder has no tokenizer.json; the transformers package can save one from a "
                    "tokenizer's other files",
                    path);
        read_json(s, t, json);
#ifdef TENON_HAVE_JANSSON
        read_configs(s, t, path);
#endif
    } else if (model_path_is_gguf(path)) {
        const tn_file *file = tn_file_open(s, path, TN_OPTIONS(tn_load_options, .format = TN_FILE_GGUF));
        if (!file) return;
        tokenizer_read_gguf(s, t, file);
        scope_add_context(s, "%s", path);
    } else {
        read_json(s, t, path);
    }
}

tn_tokenizer *tn_tokenizer_open(tn_scope *s, const char *path) {
    scope_call call;
    if (!scope_enter(&call, s, "tokenizer_open")) return NULL;
    s->device = TN_CPU;
    tn_tokenizer *t = scope_require(s, path, "path") ? tokenizer_new(s) : NULL;
    if (t) {
        read_path(s, t, path);
        tokenizer_finish(s, t);
    }
    return scope_leave(&call, t);
}
