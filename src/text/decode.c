/* From ids to text, one id at a time. */
#include "base/arithmetic.h"
#include "text/tokenizer.h"

#include <inttypes.h>

/* All that one id leaves for the next. */
typedef struct {
    char held[UTF8_LONGEST]; /* the start of a character */
    size_t held_count;
    bool has_begun;     /* a token has been seen */
    bool in_first_run;  /* and all have been bytes */
    int64_t strippable; /* how many characters may yet be stripped */
} decoding_state;

struct tn_detokenizer {
    handle handle;
    const tn_tokenizer *tokenizer;
    tn_detokenize_options options;
    decoding_state state;
    text_buffer token, spare, out;
};

static void detokenizer_destroy(void *object) {
    tn_detokenizer *d = object;
    tn_release((void *)d->tokenizer);
    memory_free(d->token.bytes);
    memory_free(d->spare.bytes);
    memory_free(d->out.bytes);
}

static void restart(tn_detokenizer *d) {
    bool continues = d->options.continues;
    d->state = (decoding_state){.has_begun = continues,
                                .in_first_run = !continues,
                                .strippable = continues ? 0 : d->tokenizer->decoding.strip_count};
}

static tn_detokenizer *detokenizer_new(tn_scope *s, const tn_tokenizer *tokenizer,
                                       const tn_detokenize_options *options) {
    if (!scope_require(s, tokenizer, "tokenizer")) return NULL;
    tn_detokenizer *d = handle_new(s, sizeof *d, 0, detokenizer_destroy);
    if (!d || !scope_read_options(s, &d->options, offsetof(tn_detokenize_options, reserved), options))
        return NULL;
    d->tokenizer = handle_retain((void *)tokenizer);
    restart(d);
    return d;
}

static void append_replacing(tn_scope *s, text_buffer *out, tn_string text, tn_string sought,
                             tn_string inserted) {
    size_t done = 0;
    for (size_t at; sought.length && (at = string_find(text, done, sought)) < text.length;
         done = at + sought.length) {
        text_append(s, out, string_slice(text, done, at));
        text_append(s, out, inserted);
    }
    text_append(s, out, string_slice(text, done, text.length));
}

/* Moves what has been written to `spare` into `token`. */
static void take_spare(tn_detokenizer *d) {
    text_buffer old = d->token;
    d->token = d->spare;
    d->spare = old;
    d->spare.length = 0;
}

/* WordPiece takes back the space before punctuation and English contractions. */
static void clean_up(tn_scope *s, tn_detokenizer *d) {
    static const char *const CHANGES[][2] = {
        {" .", "."},   {" ?", "?"},           {" !", "!"},   {" ,", ","},     {" ' ", "'"},   {" n't", "n't"},
        {" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
    for (size_t i = 0; i < COUNT_OF(CHANGES); i++) {
        tn_string sought = tn_string_of(CHANGES[i][0]);
        if (string_find(text_of(&d->token), 0, sought) == d->token.length) continue;
        append_replacing(s, &d->spare, text_of(&d->token), sought, tn_string_of(CHANGES[i][1]));
        take_spare(d);
    }
}

/* A token with any character that spells no byte stands for itself. */
static void append_spelt_bytes(tn_scope *s, text_buffer *out, tn_string token) {
    char *bytes = text_room(s, out, token.length);
    size_t count = 0;
    for (size_t at = 0; bytes && at < token.length;) {
        int byte = character_to_byte(utf8_next(token.bytes, &at));
        if (byte < 0) {
            text_append(s, out, token);
            return;
        }
        bytes[count++] = (char)byte;
    }
    out->length += count;
}

static tn_string inserted_by(const decoding_rule *rule, bool is_first) {
    return is_first && rule->drops_first ? STRING("") : rule->inserted;
}

/* Leaves in `token` the bytes that were held back, and then this token's. Returns whether it is one byte. */
static bool spell(tn_scope *s, tn_detokenizer *d, tn_string text) {
    const decoding_rule *rule = &d->tokenizer->decoding;
    d->token.length = d->spare.length = 0;
    if (rule->spaces_words && d->state.has_begun) {
        if (rule->prefix.bytes && string_starts_with(text, rule->prefix))
            text = string_slice(text, rule->prefix.length, text.length);
        else
            text_append(s, &d->token, STRING(" "));
    }
    append_replacing(s, &d->token, text, rule->sought, inserted_by(rule, !d->state.has_begun));
    if (rule->cleans_up) clean_up(s, d);
    if (rule->bytes == BYTES_NONE || !scope_ok(s)) return false;
    text = text_of(&d->token);
    int byte = rule->bytes == BYTES_FALLBACK ? token_as_byte(text) : -1;
    text_append(s, &d->spare, (tn_string){d->state.held, d->state.held_count});
    if (rule->bytes == BYTES_SPELT)
        append_spelt_bytes(s, &d->spare, text);
    else
        text_append(s, &d->spare, byte < 0 ? text : (tn_string){&(char){(char)byte}, 1});
    take_spare(d);
    return byte >= 0;
}

/* For bytes that make no character: one mark for them all, but one each if each was a token. */
static void append_invalid(tn_scope *s, tn_detokenizer *d, size_t count) {
    for (size_t i = 0; i < (d->tokenizer->decoding.bytes == BYTES_FALLBACK ? count : count > 0); i++)
        text_append_character(s, &d->out, REPLACEMENT_CHARACTER);
}

static void append_characters(tn_scope *s, tn_detokenizer *d, tn_string bytes, tn_string sought) {
    d->state.held_count = 0;
    while (bytes.length) {
        size_t valid = utf8_valid_length(bytes);
        append_replacing(s, &d->out, string_slice(bytes, 0, valid), sought,
                         inserted_by(&d->tokenizer->decoding, d->state.in_first_run));
        bytes = string_slice(bytes, valid, bytes.length);
        if (!bytes.length) return;
        bool is_whole;
        size_t begun = utf8_scan(bytes, &is_whole);
        if (begun == bytes.length) {
            memcpy(d->state.held, bytes.bytes, begun);
            d->state.held_count = begun;
            return;
        }
        begun += !begun;
        append_invalid(s, d, begun);
        bytes = string_slice(bytes, begun, bytes.length);
    }
}

/* Strips what has been written from `start` on, while the text is still at its beginning. */
static void strip_start(tn_detokenizer *d, size_t start) {
    size_t kept = start;
    for (size_t at = start; d->state.strippable && at < d->out.length;) {
        bool goes = utf8_next(d->out.bytes, &at) == d->tokenizer->decoding.stripped;
        d->state.strippable = goes ? d->state.strippable - 1 : 0;
        if (goes) kept = at;
    }
    if (kept == start) return;
    memmove(d->out.bytes + start, d->out.bytes + kept, d->out.length - kept);
    d->out.length -= kept - start;
}

static void append_id(tn_scope *s, tn_detokenizer *d, int64_t id) {
    const tn_tokenizer *t = d->tokenizer;
    if (id < 0) tn_fail(s, TN_ERR_INDEX, "the id %" PRId64 " is negative", id);
    if (!tokenizer_has(t, id)) return;
    const token_entry *entry = &t->vocabulary.tokens[id];
    if (entry->is_special && !d->options.keep_special) return;
    bool is_byte = spell(s, d,
                         entry->added ? t->added[entry->added - 1].spelling
                                      : vocabulary_text(&t->vocabulary, (int32_t)id));
    size_t start = d->out.length;
    d->state.in_first_run &= is_byte;
    d->state.has_begun = true;
    append_characters(s, d, text_of(&d->token),
                      is_byte && t->decoding.replaces_bytes ? t->decoding.sought : STRING(""));
    strip_start(d, start);
}

/* What has been written; "" on failure. */
static tn_string written(tn_scope *s, tn_detokenizer *d) {
    if (!scope_ok(s) || !d->out.length) return STRING("");
    d->out.bytes[d->out.length] = '\0';
    return text_of(&d->out);
}

tn_detokenizer *tn_detokenizer_new(tn_scope *s, const tn_tokenizer *tokenizer,
                                   const tn_detokenize_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "detokenizer_new")) return NULL;
    return scope_leave(&call, detokenizer_new(s, tokenizer, options));
}

tn_string tn_detokenizer_feed(tn_scope *s, tn_detokenizer *detokenizer, int64_t id) {
    scope_call call;
    if (!scope_enter(&call, s, "detokenizer_feed")) return STRING("");
    if (scope_require(s, detokenizer, "detokenizer")) {
        decoding_state before = detokenizer->state;
        detokenizer->out.length = 0;
        append_id(s, detokenizer, id);
        if (!scope_ok(s)) detokenizer->state = before;
    }
    scope_finish(&call);
    return written(s, detokenizer);
}

tn_string tn_detokenizer_finish(tn_scope *s, tn_detokenizer *detokenizer) {
    scope_call call;
    if (!scope_enter(&call, s, "detokenizer_finish")) return STRING("");
    if (scope_require(s, detokenizer, "detokenizer")) {
        detokenizer->out.length = 0;
        append_invalid(s, detokenizer, detokenizer->state.held_count);
        if (scope_ok(s)) restart(detokenizer);
    }
    scope_finish(&call);
    return written(s, detokenizer);
}

static const int64_t *ids_of(tn_scope *s, tn_tensor *ids) {
    if (!scope_require(s, ids, "ids")) return NULL;
    tn_kind kind = tn_dtype_kind(tn_dtype_of(ids));
    if (kind != TN_KIND_SIGNED && kind != TN_KIND_UNSIGNED)
        tn_fail(s, TN_ERR_DTYPE, "ids are integers, not %s", tn_dtype_name(tn_dtype_of(ids)));
    if (tn_rank(ids) > 1) tn_fail(s, TN_ERR_SHAPE, "ids have rank 0 or 1, not %d", tn_rank(ids));
    return tn_data(s, tn_contiguous(s, tn_astype(s, tn_to_device(s, ids, TN_CPU), TN_I64)), TN_I64);
}

tn_string tn_tokenizer_decode(tn_scope *s, const tn_tokenizer *tokenizer, tn_tensor *ids,
                              const tn_detokenize_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "tokenizer_decode")) return STRING("");
    const int64_t *values = ids_of(s, ids);
    tn_detokenizer *d = detokenizer_new(s, tokenizer, options);
    for (int64_t i = 0, count = tn_count(ids); d && i < count && scope_poll(s); i++)
        append_id(s, d, values[i]);
    if (d) append_invalid(s, d, d->state.held_count);
    /* The detokenizer stays in the scope, as the owner of the text. */
    d = scope_leave(&call, d);
    return d ? written(s, d) : STRING("");
}
