/* Typed reading of a tokenizer's JSON. */
#include "text/tokenizer.h"

#ifdef TENON_HAVE_JANSSON
#include "base/ascii.h"
#include "base/contents.h"
#include "base/model_files.h"
#include "text/settings.h"

/* Some vocabularies have a token for NUL, which Jansson refuses in a key. A noncharacter stands in for it. */
#define STAND_IN "\xef\xb7\x90"

static void hide_nuls(settings_reader *r, char *text, size_t length) {
    static const char DIGITS[4] = {'F', 'D', 'D', '0'};
    bool has_stand_in = false;
    for (char *c = text; (c = memchr(c, '\\', length - (size_t)(c - text))) && c[1]; c += 2) {
        has_stand_in |= name_starts_with(c + 1, "uFDD0");
        if (strncmp(c + 1, "u0000", strlen("u0000")) != 0) continue;
        memcpy(c + 2, DIGITS, sizeof DIGITS);
        r->has_nuls = true;
    }
    if (r->has_nuls && (has_stand_in || strstr(text, STAND_IN)))
        tn_fail(r->s, TN_ERR_UNSUPPORTED, "a tokenizer that has both U+0000 and U+FDD0 is not supported");
}

json_t *settings_load(settings_reader *r, const char *path) {
    size_t length;
    char *text = contents_read(r->s, path, &length);
    if (text) hide_nuls(r, text, length);
    return model_json_parse(r->s, text, length);
}

static bool hides_a_nul(const settings_reader *r, tn_string text) {
    return r->has_nuls && string_find(text, 0, STRING(STAND_IN)) < text.length;
}

tn_string settings_keep(settings_reader *r, tn_string text) {
    tn_string kept = tokenizer_keep(r->s, r->t, text);
    if (!hides_a_nul(r, kept)) return kept;
    char *out = (char *)kept.bytes;
    for (size_t at = 0; at < text.length;) {
        bool is_nul = string_starts_with(string_slice(text, at, text.length), STRING(STAND_IN));
        *out++ = (char)(is_nul ? 0 : text.bytes[at]);
        at += is_nul ? strlen(STAND_IN) : 1;
    }
    *out = '\0';
    return (tn_string){kept.bytes, (size_t)(out - kept.bytes)};
}

tn_string settings_text(settings_reader *r, const json_t *value, const char *what) {
    if (!json_is_string(value)) {
        tn_fail(r->s, TN_ERR_FORMAT, "'%s' must be a string", what);
        return STRING("");
    }
    tn_string text = {json_string_value(value), json_string_length(value)};
    return hides_a_nul(r, text) ? settings_keep(r, text) : text;
}

json_t *setting(const json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

json_t *setting_of_type(settings_reader *r, const json_t *object, const char *key, json_type type) {
    json_t *value = setting(object, key);
    if (value && json_typeof(value) == type) return value;
    tn_fail(r->s, TN_ERR_FORMAT, "'%.200s' must be %s", key, type == JSON_OBJECT ? "an object" : "an array");
    return NULL;
}

bool setting_flag(settings_reader *r, const json_t *object, const char *key, int fallback) {
    const json_t *value = setting(object, key);
    if (!value && fallback != REQUIRED) return fallback;
    if (!json_is_boolean(value)) tn_fail(r->s, TN_ERR_FORMAT, "'%s' must be true or false", key);
    return json_is_true(value);
}

int32_t setting_count(settings_reader *r, const json_t *object, const char *key, int32_t fallback) {
    const json_t *value = setting(object, key);
    if (!value && fallback != REQUIRED) return fallback;
    json_int_t count = json_integer_value(value);
    if (json_is_integer(value) && count >= 0 && count <= INT32_MAX) return (int32_t)count;
    tn_fail(r->s, TN_ERR_FORMAT, "'%s' must be an integer from 0 to %d", key, INT32_MAX);
    return 0;
}

tn_string setting_string(settings_reader *r, const json_t *object, const char *key, const char *fallback) {
    const json_t *value = setting(object, key);
    if (!value && fallback) return tn_string_of(fallback);
    tn_string text = settings_text(r, value, key);
    int most = strcmp(key, "Regex") == 0 ? LONGEST_PATTERN : LONGEST_SETTING;
    if (text.length > (size_t)most)
        tn_fail(r->s, TN_ERR_LIMIT, "'%s' is past the limit of %d bytes", key, most);
    return tokenizer_keep(r->s, r->t, text);
}

tn_string setting_character(settings_reader *r, const json_t *object, const char *key) {
    tn_string text = setting_string(r, object, key, NULL);
    bool is_whole;
    if (!text.length || utf8_scan(text, &is_whole) != text.length)
        tn_fail(r->s, TN_ERR_FORMAT, "'%s' must be one character", key);
    return text;
}

int setting_choice(settings_reader *r, const json_t *object, const char *key, const char *const *choices,
                   int fallback) {
    const json_t *value = setting(object, key);
    if (!value && fallback != REQUIRED) return fallback;
    tn_string text = settings_text(r, value, key);
    for (int i = 0; choices[i]; i++)
        if (string_equals(text, tn_string_of(choices[i]))) return i;
    settings_refuse(r, key, text.bytes);
    return 0;
}

const char *setting_type(settings_reader *r, const json_t *object, const char *part) {
    const char *type = json_string_value(setting(object, "type"));
    if (!type) tn_fail(r->s, TN_ERR_FORMAT, "a %s must be an object with a 'type'", part);
    return type && scope_ok(r->s) ? type : "";
}

void settings_refuse(settings_reader *r, const char *part, const char *type) {
    tn_fail(r->s, TN_ERR_UNSUPPORTED, "the %s '%.200s' is not supported", part, type);
}
#endif
