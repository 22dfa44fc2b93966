/* Reading a tokenizer.json: its model, added tokens, templates, truncation and padding. */
#include "text/tokenizer.h"

#ifdef TENON_HAVE_JANSSON
#include "text/settings.h"

/* Early files do not say. */
static const char *model_type(settings_reader *r, const json_t *model) {
    if (setting(model, "type")) return setting_type(r, model, "model");
    if (setting(model, "merges")) return "BPE";
    if (json_is_array(setting(model, "vocab"))) return "Unigram";
    return setting(model, "max_input_chars_per_word") ? "WordPiece" : "WordLevel";
}

static void read_tokens(settings_reader *r, json_t *tokens, size_t added_count) {
    enum { SPARE_IDS = 1024 };
    size_t count = json_object_size(tokens), size = count;
    const char *key;
    json_t *value;
    json_object_foreach(tokens, key, value) {
        json_int_t id = json_is_integer(value) ? json_integer_value(value) : -1;
        if (id < 0 || id >= 2 * (json_int_t)count + SPARE_IDS) {
            tn_fail(r->s, TN_ERR_FORMAT, "'%.200s' has no id that suits a vocabulary of %zu tokens", key,
                    count);
            return;
        }
        if ((size_t)id >= size) size = (size_t)id + 1;
    }
    if (!vocabulary_begin(r->s, &r->t->vocabulary, size + added_count)) return;
    json_object_foreach(tokens, key, value) {
        token_entry *entry = vocabulary_add(r->s, &r->t->vocabulary, (int32_t)json_integer_value(value),
                                            settings_keep(r, tn_string_of(key)));
        if (!entry) return;
        entry->in_model = true;
    }
}

static void read_merges(settings_reader *r, const json_t *merges) {
    vocabulary_reserve_merges(r->s, &r->t->vocabulary, json_array_size(merges));
    for (size_t i = 0; i < json_array_size(merges) && scope_ok(r->s); i++) {
        const json_t *merge = json_array_get(merges, i);
        bool is_pair = json_array_size(merge) == 2;
        tn_string left = settings_text(r, is_pair ? json_array_get(merge, 0) : merge, "each merge");
        tn_string right = is_pair ? settings_text(r, json_array_get(merge, 1), "each merge") : (tn_string){0};
        if (is_pair || !string_starts_with(left, STRING("#version")))
            bpe_add_merge(r->s, r->t, left, right, i);
    }
}

static void read_bpe(settings_reader *r, const json_t *object) {
    token_model *model = &r->t->model;
    if (json_number_value(setting(object, "dropout")) != 0) settings_refuse(r, "setting", "dropout");
    model->suffix = setting_string(r, object, "end_of_word_suffix", "");
    model->byte_fallback = setting_flag(r, object, "byte_fallback", false);
    model->fuse_unknown = setting_flag(r, object, "fuse_unk", false);
    model->ignore_merges = setting_flag(r, object, "ignore_merges", false);
    if (model->byte_fallback && (model->prefix.length || model->suffix.length))
        settings_refuse(r, "setting", "byte_fallback with a prefix or a suffix");
    read_merges(r, setting_of_type(r, object, "merges", JSON_ARRAY));
    if (scope_ok(r->s)) bpe_prepare(r->t);
}

static void read_model(settings_reader *r, const json_t *object, size_t added_count) {
    token_model *model = &r->t->model;
    const char *type = model_type(r, object);
    if (strcmp(type, "WordPiece") == 0)
        model->kind = MODEL_WORDPIECE;
    else if (strcmp(type, "WordLevel") == 0)
        model->kind = MODEL_WORDLEVEL;
    else if (strcmp(type, "BPE") != 0)
        settings_refuse(r, "model", type);
    read_tokens(r, setting_of_type(r, object, "vocab", JSON_OBJECT), added_count);
    if (!scope_ok(r->s)) return;
    model->prefix =
        setting_string(r, object, "continuing_subword_prefix", model->kind == MODEL_WORDPIECE ? NULL : "");
    if (model->kind == MODEL_WORDPIECE)
        model->longest_word = setting_count(r, object, "max_input_chars_per_word", REQUIRED);
    if (model->kind == MODEL_BPE) read_bpe(r, object);
    if (model->kind == MODEL_BPE && !setting(object, "unk_token")) return;
    tn_string unknown = setting_string(r, object, "unk_token", NULL);
    model->unknown = vocabulary_find(&r->t->vocabulary, unknown);
    /* A byte-level vocabulary may name one that it never needs. */
    if (model->unknown == NO_TOKEN && !(model->kind == MODEL_BPE && r->t->decoding.bytes == BYTES_SPELT))
        tn_fail(r->s, TN_ERR_FORMAT, "the unk_token '%.*s' is not in the vocabulary", QUOTED(unknown));
}

/* The `tokenizers` package numbers new tokens on from the model's, whatever ids the file gives them. */
static void read_added_tokens(settings_reader *r, const json_t *list, int32_t next_id) {
    vocabulary *v = &r->t->vocabulary;
    for (size_t i = 0; i < json_array_size(list) && scope_poll(r->s); i++) {
        const json_t *object = json_array_get(list, i);
        tn_string text = settings_text(r, setting(object, "content"), "content");
        if (!text.length) continue;
        int32_t stated = setting_count(r, object, "id", REQUIRED), id = vocabulary_find(v, text);
        if (id == NO_TOKEN) vocabulary_add(r->s, v, id = next_id++, tokenizer_keep(r->s, r->t, text));
        if (stated != id)
            tn_fail(r->s, TN_ERR_FORMAT,
                    "the added token '%.*s' has the id %d, but the vocabulary makes it %d", QUOTED(text),
                    stated, id);
        bool is_special = setting_flag(r, object, "special", false);
        added_token token = {.id = id,
                             .normalised = setting_flag(r, object, "normalized", !is_special),
                             .single_word = setting_flag(r, object, "single_word", false),
                             .strips_left = setting_flag(r, object, "lstrip", false),
                             .strips_right = setting_flag(r, object, "rstrip", false)};
        added_append(r->s, r->t, token, is_special);
    }
    added_finish(r->s, r->t);
}

static int32_t template_id(settings_reader *r, const json_t *value) {
    if (json_is_integer(value) && tokenizer_has(r->t, json_integer_value(value)))
        return (int32_t)json_integer_value(value);
    tn_fail(r->s, TN_ERR_FORMAT, "the post-processor adds an id that has no token");
    return 0;
}

static void read_template(settings_reader *r, const json_t *object, bool pair) {
    static const char *const TEXTS[] = {"A", "B", NULL};
    const json_t *items = setting_of_type(r, object, pair ? "pair" : "single", JSON_ARRAY);
    r->t->templates[pair].count = 0;
    for (size_t i = 0; i < json_array_size(items) && scope_ok(r->s); i++) {
        const json_t *item = json_array_get(items, i), *text = setting(item, "Sequence");
        item = text ? text : setting_of_type(r, item, "SpecialToken", JSON_OBJECT);
        int32_t type = setting_count(r, item, "type_id", 0);
        if (text) {
            bool is_second = setting_choice(r, text, "id", TEXTS, REQUIRED);
            if (is_second && !pair) tn_fail(r->s, TN_ERR_FORMAT, "the template for one text has a second");
            tokenizer_add_item(r->s, r->t, pair, is_second ? SECOND_TEXT : FIRST_TEXT, type);
            continue;
        }
        const char *name = settings_text(r, setting(item, "id"), "id").bytes;
        const json_t *token = setting(setting(object, "special_tokens"), name);
        if (!token)
            tn_fail(r->s, TN_ERR_FORMAT, "the template's '%.200s' is not among its special_tokens", name);
        const json_t *ids = setting_of_type(r, token, "ids", JSON_ARRAY);
        for (size_t k = 0; k < json_array_size(ids); k++)
            tokenizer_add_item(r->s, r->t, pair, template_id(r, json_array_get(ids, k)), type);
    }
}

static void read_post_processor(settings_reader *r, const json_t *object) {
    const char *type = setting_type(r, object, "post-processor");
    if (strcmp(type, "ByteLevel") == 0) return; /* it changes only offsets */
    if (strcmp(type, "Sequence") == 0) {
        const json_t *parts = setting_of_type(r, object, "processors", JSON_ARRAY);
        for (size_t i = 0; i < json_array_size(parts) && scope_ok(r->s); i++)
            read_post_processor(r, json_array_get(parts, i));
        return;
    }
    if (r->has_template) settings_refuse(r, "post-processor", "Sequence of two templates");
    r->has_template = true;
    bool is_bert = strcmp(type, "BertProcessing") == 0;
    if (is_bert || strcmp(type, "RobertaProcessing") == 0) {
        int32_t cls = template_id(r, json_array_get(setting(object, "cls"), 1));
        int32_t sep = template_id(r, json_array_get(setting(object, "sep"), 1));
        id_template *forms = r->t->templates;
        forms[0] = forms[1] = (id_template){{{cls, 0}, {FIRST_TEXT, 0}, {sep, 0}}, 3};
        if (!is_bert) tokenizer_add_item(r->s, r->t, true, sep, 0);
        tokenizer_add_item(r->s, r->t, true, SECOND_TEXT, is_bert);
        tokenizer_add_item(r->s, r->t, true, sep, is_bert);
    } else if (strcmp(type, "TemplateProcessing") == 0) {
        read_template(r, object, false);
        read_template(r, object, true);
    } else {
        settings_refuse(r, "post-processor", type);
    }
}

static const char *const SIDES[] = {"Right", "Left", NULL};

static void read_truncation(settings_reader *r, const json_t *object) {
    static const char *const STRATEGIES[] = {"LongestFirst", "OnlyFirst", "OnlySecond", NULL};
    truncation_rule *rule = &r->t->truncation;
    /* Some files say "no limit" with a huge number. */
    bool is_huge = json_number_value(setting(object, "max_length")) > INT32_MAX;
    rule->length = is_huge ? INT64_MAX : setting_count(r, object, "max_length", REQUIRED);
    rule->strategy = setting_choice(r, object, "strategy", STRATEGIES, CUT_LONGEST);
    rule->left = setting_choice(r, object, "direction", SIDES, 0);
    if (!rule->length) tn_fail(r->s, TN_ERR_FORMAT, "texts are truncated to a length of 0");
}

static void read_padding(settings_reader *r, const json_t *object) {
    enum { LONGEST_PADDING = 1 << 24 };
    static const char *const STRATEGIES[] = {"BatchLongest", NULL};
    padding_rule *rule = &r->t->padding;
    const json_t *strategy = setting(object, "strategy");
    if (json_is_object(strategy))
        rule->length = setting_count(r, strategy, "Fixed", REQUIRED);
    else
        setting_choice(r, object, "strategy", STRATEGIES, REQUIRED);
    rule->multiple = setting_count(r, object, "pad_to_multiple_of", 0);
    rule->id = setting_count(r, object, "pad_id", REQUIRED);
    rule->type = setting_count(r, object, "pad_type_id", 0);
    rule->left = setting_choice(r, object, "direction", SIDES, 0);
    rule->is_stated = true;
    if (rule->length > LONGEST_PADDING || rule->multiple > LONGEST_PADDING)
        tn_fail(r->s, TN_ERR_LIMIT, "the padding is past the limit of %d ids", LONGEST_PADDING);
    if (!tokenizer_has(r->t, rule->id)) tn_fail(r->s, TN_ERR_FORMAT, "the pad_id %d has no token", rule->id);
}

void tokenizer_read_json(tn_scope *s, tn_tokenizer *t, const char *path) {
    settings_reader r = {.s = s, .t = t};
    const json_t *root = settings_load(&r, path), *model = setting_of_type(&r, root, "model", JSON_OBJECT);
    const json_t *added =
        setting(root, "added_tokens") ? setting_of_type(&r, root, "added_tokens", JSON_ARRAY) : NULL;
    json_read_decoder(&r, setting(root, "decoder"));
    read_model(&r, model, json_array_size(added));
    json_read_normaliser(&r, setting(root, "normalizer"));
    read_added_tokens(&r, added, (int32_t)json_object_size(setting(model, "vocab")));
    json_read_pre_tokenizer(&r, setting(root, "pre_tokenizer"));
    if (setting(root, "post_processor")) read_post_processor(&r, setting(root, "post_processor"));
    if (setting(root, "truncation")) read_truncation(&r, setting(root, "truncation"));
    if (setting(root, "padding")) read_padding(&r, setting(root, "padding"));
    if (!t->vocabulary.size) tn_fail(s, TN_ERR_FORMAT, "the vocabulary is empty");
}

#else

void tokenizer_read_json(tn_scope *s, tn_tokenizer *t, const char *path) {
    (void)t, (void)path;
    tn_fail(s, TN_ERR_UNSUPPORTED,
            "tokenizer.json needs Jansson: install libjansson-dev and build Tenon again");
}
#endif
