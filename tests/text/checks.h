/* What the tests of tokenizers share. */
#ifndef TENON_TESTS_TEXT_CHECKS_H
#define TENON_TESTS_TEXT_CHECKS_H

#include "support/tokenizers.h"

#define ENCODE(...) TN_OPTIONS(tn_tokenize_options, __VA_ARGS__)
#define DECODE(...) TN_OPTIONS(tn_detokenize_options, __VA_ARGS__)
#define IDS(...) VECTOR(TN_I64, __VA_ARGS__)
#define INVALID "\xef\xbf\xbd"

#define assert_ids(t, literal, ...) \
    assert_same(tn_tokenizer_encode(s, t, TEXT(literal), NULL), IDS(__VA_ARGS__))

#define assert_text(text, literal) check_text(text, TEXT(literal), __FILE__, __LINE__)

static inline void check_text(tn_string text, tn_string expected, const char *file, int line) {
    check_ok(file, line);
    _assert_string_equal(text.bytes, expected.bytes, file, line);
    _assert_int_equal(text.length, expected.length, file, line);
}

static inline tn_tokenizer *open_json(const char *json) {
    return tn_tokenizer_open(s, put_json("tokenizer.json", json));
}

#endif
