/*
 * Signatures to and from text.
 *
 *   signature = [entry {"," entry}]
 *   entry     = [word ":"] dtype "[" [size {"," size}] "]"
 *   size      = digits | "?" | word
 *   word      = (letter | "_") {letter | digit | "_" | "."} | '"' {byte | '\"' | '\\' | "\x" hex hex} '"'
 */
#include "exchange/signature.h"

#include "base/builder.h"
#include "base/scope.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

/* The length of the word that needs no quotes at the start of `text`. */
static size_t bare_length(const char *text) {
    return *text && strchr(LETTERS, *text) ? strspn(text, LETTERS DIGITS ".") : 0;
}

static void print_word(builder *b, const char *word) {
    const char *quote = word[bare_length(word)] ? "\"" : "";
    builder_add(b, "%s", quote);
    for (const unsigned char *c = (const unsigned char *)word; *c; c++) {
        if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] <= 0x9f) /* a control character of two bytes */
            builder_add(b, "\\xc2\\x%02x", *++c);
        else if (*c < ' ' || *c == 0x7f)
            builder_add(b, "\\x%02x", *c);
        else
            builder_add(b, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
    }
    builder_add(b, "%s", quote);
}

static void print_entry(builder *b, const tn_signature_entry *entry) {
    if (entry->name) print_word(b, entry->name);
    builder_add(b, "%s%s[", entry->name ? ": " : "", tn_dtype_name(entry->dtype));
    for (size_t axis = 0; axis < entry->shape.count; axis++) {
        if (axis) builder_add(b, ", ");
        if (entry->shape.values[axis] != TN_ANY_SIZE)
            builder_add(b, "%" PRId64, entry->shape.values[axis]);
        else if (entry->symbols[axis])
            print_word(b, entry->symbols[axis]);
        else
            builder_add(b, "?");
    }
    builder_add(b, "]");
}

size_t signature_print(const tn_signature_entry *entries, size_t count, char *text, size_t size) {
    builder b = builder_over(text, size);
    for (size_t i = 0; i < count; i++) {
        if (i) builder_add(&b, ", ");
        print_entry(&b, &entries[i]);
    }
    return b.length;
}

typedef struct {
    tn_scope *s;
    const char *at; /* the next token, or after a failure the place to blame */
    char *words;    /* room for the words that are yet to be read, each unquoted and ended with a 0 */
} parser;

static void advance(parser *p, size_t bytes) {
    p->at += bytes;
    p->at += strspn(p->at, " \t\r\n");
}

static bool accept(parser *p, char token) {
    if (!scope_ok(p->s) || *p->at != token) return false;
    advance(p, 1);
    return true;
}

static void fail_expecting(parser *p, const char *what) {
    if (*p->at)
        tn_fail(p->s, TN_ERR_FORMAT, "expected %s, found '%.20s'", what, p->at);
    else
        tn_fail(p->s, TN_ERR_FORMAT, "expected %s, found the end", what);
}

/* The byte that the escape at hand stands for. */
static char read_escape(parser *p) {
    const char *at = p->at;
    if (at[1] == '"' || at[1] == '\\') {
        p->at += 2;
        return at[1];
    }
    char digits[3] = "";
    if (at[1] == 'x') strncat(digits, at + 2, 2);
    long byte = strspn(digits, DIGITS "abcdefABCDEF") == 2 ? strtol(digits, NULL, 16) : 0;
    if (byte)
        p->at += 4;
    else
        fail_expecting(p, "\\\", \\\\ or \\x01 to \\xff");
    return (char)byte;
}

static void read_quoted(parser *p) {
    if (*++p->at == '"') fail_expecting(p, "a character between the quotes");
    while (scope_ok(p->s) && *p->at && *p->at != '"')
        *p->words++ = (char)(*p->at == '\\' ? read_escape(p) : *p->at++);
    if (!accept(p, '"')) fail_expecting(p, "a closing quote");
}

static const char *read_word(parser *p, const char *expected) {
    const char *word = p->words;
    size_t length = bare_length(p->at);
    if (length) {
        memcpy(p->words, p->at, length);
        p->words += length;
        advance(p, length);
    } else if (*p->at == '"') {
        read_quoted(p);
    } else {
        fail_expecting(p, expected);
    }
    *p->words++ = '\0';
    return word;
}

static int64_t read_size(parser *p, const char **symbol) {
    size_t digits = strspn(p->at, DIGITS);
    if (!digits) {
        if (!accept(p, '?')) *symbol = read_word(p, "a size, a symbol or '?'");
        return TN_ANY_SIZE;
    }
    errno = 0;
    int64_t size = strtoll(p->at, NULL, 10);
    if (errno)
        tn_fail(p->s, TN_ERR_LIMIT, "the size overflows 64 bits");
    else
        advance(p, digits);
    return size;
}

/* Returns the rank. */
static size_t read_shape(parser *p, int64_t *sizes, const char **symbols) {
    if (!accept(p, '[')) fail_expecting(p, "'['");
    if (!scope_ok(p->s) || accept(p, ']')) return 0;
    size_t rank = 0;
    do {
        if (rank == TN_MAX_RANK) {
            tn_fail(p->s, TN_ERR_LIMIT, "the shape is past the limit of %d axes", TN_MAX_RANK);
            break;
        }
        sizes[rank] = read_size(p, &symbols[rank]);
        rank++;
    } while (accept(p, ','));
    if (!accept(p, ']')) fail_expecting(p, "',' or ']'");
    return rank;
}

static void read_entry(parser *p, tn_signature *signature) {
    int64_t sizes[TN_MAX_RANK];
    const char *symbols[TN_MAX_RANK] = {0};
    tn_signature_entry entry = {.shape.values = sizes, .symbols = symbols};
    const char *entry_start = p->at, *dtype_start = p->at;
    const char *word = read_word(p, "a name or a dtype");
    if (accept(p, ':')) {
        entry.name = word;
        dtype_start = p->at;
        word = read_word(p, "a dtype");
    }
    if (!scope_ok(p->s)) return;
    entry.dtype = tn_dtype_from_name(word);
    if (!entry.dtype) {
        p->at = dtype_start;
        tn_fail(p->s, TN_ERR_FORMAT, "'%.200s' is not a dtype", word);
    }
    entry.shape.count = read_shape(p, sizes, symbols);
    if (!scope_ok(p->s)) return;
    signature_append(p->s, signature, &entry);
    if (!scope_ok(p->s)) p->at = entry_start;
}

static void read_signature(parser *p, tn_signature *signature) {
    advance(p, 0);
    if (!*p->at) return;
    do
        read_entry(p, signature);
    while (accept(p, ','));
    if (*p->at) fail_expecting(p, "',' or the end");
}

tn_signature *tn_signature_parse(tn_scope *s, const char *text) {
    scope_call call;
    if (!scope_enter(&call, s, "signature_parse")) return NULL;
    if (!scope_require(s, text, "text")) return scope_leave(&call, NULL);
    /* A word's 0 takes the place of what ends it; only the last word may have nothing after it. */
    parser p = {s, text, scope_scratch(s, strlen(text) + 1, 1)};
    tn_signature *signature = signature_begin(s);
    if (signature) {
        read_signature(&p, signature);
        scope_add_context(s, "column %td", p.at - text + 1);
    }
    return scope_leave(&call, signature_end(s, signature));
}
