/* Taking the vocabulary and the merges out of the text of a tokenizer.json. */
#include "text/json_tables.h"

#include "base/ascii.h"

typedef struct {
    tn_scope *s;
    char *at;
    char *out; /* for the next string */
} scanner;

static char peek(scanner *in) {
    while (*in->at == ' ' || *in->at == '\n' || *in->at == '\r' || *in->at == '\t')
        in->at++;
    return *in->at;
}

static bool accept(scanner *in, char c) {
    if (peek(in) != c) return false;
    in->at++;
    return true;
}

/* Moves to the comma or bracket after a value, or to the end. Returns how many items the value may have. */
static size_t skip_value(scanner *in) {
    size_t items = 1, depth = 0;
    char *at = in->at;
    for (; *at && (depth || (*at != ',' && *at != '}' && *at != ']')); at++) {
        if (*at == '"') {
            for (at++; *at && *at != '"'; at++)
                at += *at == '\\' && at[1];
            if (!*at) break;
        }
        items += *at == ',' && depth == 1;
        depth += *at == '{' || *at == '[';
        depth -= *at == '}' || *at == ']';
    }
    in->at = at;
    return items;
}

/* The number of a \u escape, or -1. */
static int32_t read_code_unit(scanner *in) {
    if (in->at[0] != '\\' || in->at[1] != 'u') return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        int c = ascii_lower(in->at[i]);
        if ((c < '0' || c > '9') && (c < 'a' || c > 'f')) return -1;
        unit = unit * 16 + (c <= '9' ? c - '0' : c - 'a' + 10);
    }
    in->at += 6;
    return unit;
}

/* The character of an escape, or -1. */
static int32_t read_escape(scanner *in) {
    static const char LETTERS[] = "\"\\/bfnrt", MEANINGS[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(LETTERS, in->at[1], sizeof LETTERS - 1);
    if (letter) {
        in->at += 2;
        return MEANINGS[letter - LETTERS];
    }
    int32_t high = read_code_unit(in);
    if (high < 0xd800 || high > 0xdfff) return high;
    int32_t low = read_code_unit(in);
    if (high >= 0xdc00 || low < 0xdc00 || low > 0xdfff) return -1;
    return 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
}

static bool read_string(scanner *in, tn_string *string) {
    if (!accept(in, '"')) return false;
    char *out = in->out;
    for (;;) {
        char *at = in->at;
        while (*at != '"' && *at != '\\' && (unsigned char)*at >= ' ')
            *out++ = *at++;
        in->at = at;
        int32_t c = *at == '\\' ? read_escape(in) : -1;
        if (c >= 0)
            out += utf8_write(out, c);
        else if (*at == '"')
            break;
        else
            return false;
    }
    *string = (tn_string){in->out, (size_t)(out - in->out)};
    in->out = out;
    in->at++;
    return true;
}

static int64_t read_id(scanner *in) {
    int64_t id = 0;
    peek(in);
    const char *first = in->at;
    for (; *in->at >= '0' && *in->at <= '9' && id <= INT32_MAX; in->at++)
        id = id * 10 + (*in->at - '0');
    bool is_natural = in->at == first + 1 || (in->at > first && *first != '0');
    if (is_natural && (peek(in) == ',' || *in->at == '}')) return id;
    skip_value(in);
    return -1;
}

static bool read_token(scanner *in, json_tables *tables) {
    listed_token token;
    if (!read_string(in, &token.text) || !accept(in, ':')) return false;
    token.id = read_id(in);
    tables->tokens[tables->token_count++] = token;
    return true;
}

static bool read_merge(scanner *in, json_tables *tables) {
    listed_merge merge = {0};
    bool is_pair = accept(in, '[');
    if (!read_string(in, &merge.left) ||
        (is_pair && !(accept(in, ',') && read_string(in, &merge.right) && accept(in, ']'))))
        return false;
    tables->merges[tables->merge_count++] = merge;
    return true;
}

/* Reads the table that `in` is at, and moves the text after it up to its opening bracket. */
static void take_table(scanner *in, json_tables *tables, char **end) {
    bool has_tokens = *in->at == '{';
    char *inside = in->at + 1, closing = has_tokens ? '}' : ']';
    size_t most = skip_value(in);
    void *items = scope_scratch(in->s, most, has_tokens ? sizeof(listed_token) : sizeof(listed_merge));
    if (!items) return;
    if (has_tokens)
        tables->tokens = items;
    else
        tables->merges = items;
    in->at = inside;
    bool good = true;
    for (size_t i = 0; good && i < most && peek(in) != closing && scope_poll(in->s); i++)
        good = (!i || accept(in, ',')) && (has_tokens ? read_token : read_merge)(in, tables);
    if (!good || peek(in) != closing)
        tn_fail(in->s, TN_ERR_FORMAT, "the file is cut off or malformed after %zu %s",
                has_tokens ? tables->token_count : tables->merge_count,
                has_tokens ? "tokens: each must be a string with an id"
                           : "merges: each must be a string or a pair");
    memmove(inside, in->at, (size_t)(*end - in->at) + 1);
    *end -= in->at - inside;
    in->at = inside + 1;
}

/* Moves to the value of an object's first member, or its next. `before` is the mark that precedes that. */
static bool next_member(scanner *in, char before, tn_string *key) {
    return scope_ok(in->s) && accept(in, before) && read_string(in, key) && accept(in, ':');
}

json_tables json_take_tables(tn_scope *s, char *text, size_t *length) {
    json_tables tables = {0};
    /* No string is longer than its JSON. */
    scanner in = {s, strchr(text, '{'), scope_scratch(s, *length, 1)};
    if (!in.at) return tables;
    tn_string key;
    bool found = next_member(&in, '{', &key);
    for (; found && !string_equals(key, STRING("model")); found = next_member(&in, ',', &key))
        skip_value(&in);
    char *end = text + *length;
    for (char before = '{'; found && next_member(&in, before, &key); before = ',') {
        if ((string_equals(key, STRING("vocab")) && peek(&in) == '{' && !tables.tokens) ||
            (string_equals(key, STRING("merges")) && peek(&in) == '[' && !tables.merges))
            take_table(&in, &tables, &end);
        else
            skip_value(&in);
    }
    *length = (size_t)(end - text);
    return tables;
}
