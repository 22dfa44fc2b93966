/* Tokenizers that are saved in a model's GGUF file, and opened from there. */
#include "support/tiny_model.h"
#include "text/checks.h"

enum { ROWS = 20 };

static tn_status save_with(const tn_tokenizer *t) {
    assert_non_null(t);
    tn_model *model =
        tn_model_open(s, tiny_gguf("bare.gguf", (tiny_model){.depth = 1, .vocabulary = ROWS}), NULL);
    return tn_model_save_gguf(s, temporary_path("saved.gguf"), model, t, NULL);
}

static tn_tokenizer *there_and_back(const tn_tokenizer *t) {
    save_with(t);
    return tn_tokenizer_open(s, temporary_path("saved.gguf"));
}

TEST(scores_keep_their_order_and_padding_is_never_shown) {
    tn_tokenizer *t = there_and_back(tn_tokenizer_open(s, tiny_sentencepiece()));
    assert_ids(t, "abc ab</s>" E_ACUTE "x", 1, 11, 10, 5, 9, 2, 5, 3, 4, 0);
    assert_int_equal(tn_tokenizer_size(t), ROWS);
    assert_text(tn_tokenizer_decode(s, t, IDS(6, ROWS - 1, 7), NULL), "ab");
    assert_string_equal(tn_tokenizer_chat_template(t), "[INST]");
}

TEST(json_is_saved_where_gguf_has_a_name_for_its_rules) {
#ifdef HAVE_EVERY_TOKENIZER
    tn_tokenizer *t = there_and_back(open_json("{'model': {'vocab': {'a': 0, 'b': 1, '1': 2, 'ab': 3, 'ba': "
                                               "4, '11': 5}, 'merges': ['b a', 'a b', '1 1']},"
                                               " 'added_tokens': [{'id': 6, 'content': 'bb'}], "
                                               "'pre_tokenizer': {'type': 'Sequence', 'pretokenizers': ["
                                               "   {'type': 'Digits', 'individual_digits': true}, {'type': "
                                               "'ByteLevel', 'add_prefix_space': false}]}}"));
    assert_ids(t, "aba11bb", 0, 4, 2, 2, 6);
    t = there_and_back(open_json(
        "{'model': {'vocab': {'a': 0, '" MARK "': 1, '" MARK "a': 2, 'aa': 3}, 'merges': ['a a', '" MARK
        " a'],"
        " 'byte_fallback': true}, 'pre_tokenizer': {'type': 'Metaspace', 'replacement': '" MARK "'}}"));
    assert_ids(t, "aa a", 1, 3, 2);
    assert_fails(save_with(open_json(TINY_BYTE_LEVEL)), TN_ERR_UNSUPPORTED, "normaliser and pre-tokenizer");
    assert_fails(save_with(open_json(TINY_BYTE_FALLBACK)), TN_ERR_UNSUPPORTED,
                 "normaliser and pre-tokenizer");
    t = open_json("{'model': {'vocab': {'a': 0, 'a\\u0000': 1}, 'merges': []}, 'pre_tokenizer': {'type': "
                  "'ByteLevel', 'add_prefix_space': false}}");
    assert_fails(save_with(t), TN_ERR_UNSUPPORTED, "NUL");
    t = open_json("{'model': {'vocab': {'a': 0}, 'merges': []}, 'pre_tokenizer': {'type': 'ByteLevel', "
                  "'add_prefix_space': false}, 'added_tokens': [{'id': 1, 'content': 'b', 'rstrip': true}]}");
    assert_fails(save_with(t), TN_ERR_UNSUPPORTED, "rstrip");
    assert_fails(save_with(open_json(TINY_WORDPIECE)), TN_ERR_UNSUPPORTED, "tokenizer's model");
#else
    assert_fails(open_json(TINY_BYTE_LEVEL), TN_ERR_UNSUPPORTED, "install");
#endif
}

RUN_TESTS(CASE(scores_keep_their_order_and_padding_is_never_shown),
          CASE(json_is_saved_where_gguf_has_a_name_for_its_rules))
