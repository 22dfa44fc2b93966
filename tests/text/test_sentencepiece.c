/* Tokenizers from GGUF, of which SentencePiece's needs no optional library, and the calls that all share. */
#include "text/checks.h"

POOL_THREADS(3)

enum { MODEL, TOKENS, TYPES, SCORES, LAST };

static tn_tokenizer *tiny(void) {
    return tn_tokenizer_open(s, tiny_sentencepiece());
}

static tn_tokenizer *open_metadata(const tn_typed_metadata *entries, size_t count) {
    const char *path = temporary_path("no extension");
    tn_save(s, path, tn_list_new(s),
            TN_OPTIONS(tn_save_options, .format = TN_FILE_GGUF, .typed_metadata = entries,
                       .typed_metadata_count = count));
    assert_ok();
    return tn_tokenizer_open(s, path);
}

static tn_tokenizer *tiny_with(int place, tn_typed_metadata entry) {
    tn_typed_metadata *entries = tiny_sentencepiece_metadata();
    if (!entry.key) entry.key = entries[place].key;
    entries[place] = entry;
    return open_metadata(entries, TINY_SENTENCEPIECE_ENTRIES);
}

#define NUMBER(key, dtype, value) \
    ((tn_typed_metadata){key, TN_METADATA_NUMBER, .numbers = tensor_of(dtype, TN_SCALAR, VALUES(value))})
#define NUMBERS(tensor) ((tn_typed_metadata){.type = TN_METADATA_NUMBERS, .numbers = tensor})
#define STRING(key, literal) \
    ((tn_typed_metadata){key, TN_METADATA_STRING, .strings = (tn_string[]){TEXT(literal)}})
#define STRINGS(key, array) \
    ((tn_typed_metadata){key, TN_METADATA_STRINGS, .strings = array, .count = LENGTH(array)})

TEST(the_highest_score_merges_first) {
    tn_tokenizer *t = tiny();
    assert_ids(t, "abc", 1, 11, 10);
    assert_ids(t, "ab a", 1, 5, 9, 11);
    assert_ids(t, "", 1);
}

TEST(a_character_falls_back_to_its_bytes_and_then_to_one_unknown_for_a_run) {
    assert_ids(tiny(), E_ACUTE "cxyc", 1, 5, 3, 4, 8, 0, 8);
}

TEST(the_file_says_what_is_added_and_what_ends_a_text) {
    tn_tokenizer *t = tiny_with(LAST, NUMBER("tokenizer.ggml.eot_token_id", TN_U32, 14));
    assert_int_equal(tn_tokenizer_bos(t), 1);
    assert_int_equal(tn_tokenizer_eos(t).count, 2);
    assert_memory_equal(tn_tokenizer_eos(t).values, TN_INTS(2, 14).values, 2 * sizeof(int64_t));
    assert_null(tn_tokenizer_chat_template(t));
    assert_string_equal(tn_tokenizer_chat_template(tiny()), "[INST]");
    assert_ids(tiny_with(LAST, NUMBER("tokenizer.ggml.add_bos_token", TN_BOOL, 0)), "a", 11);
    assert_ids(tiny_with(LAST, NUMBER("tokenizer.ggml.add_eos_token", TN_BOOL, 1)), "a", 1, 11, 2);
    assert_ids(tiny_with(LAST, NUMBER("tokenizer.ggml.add_space_prefix", TN_BOOL, 0)), "a", 1, 6);
}

static tn_tensor *chat_of_two_turns(tn_typed_metadata *entries, const char *source) {
    entries[LAST].strings = (tn_string[]){tn_string_of(source)};
    const tn_chat_message talk[] = {{"user", TEXT("a")}, {"assistant", TEXT("a")}, {"user", TEXT(" a")}};
    return tn_tokenizer_encode_chat(s, open_metadata(entries, TINY_SENTENCEPIECE_ENTRIES), talk, LENGTH(talk),
                                    NULL);
}

#define MISTRAL(place, open, close, filter)                                                                 \
    "{{ bos_token }}{% if loop." place " and system_message %}{{ '" open                                    \
    "' + system_message + '\\n\\n' + message['content'] + '" close "' }}{{ ' ' + message['content']" filter \
    " + eos_token }}"

TEST(a_chat_has_one_space_after_a_control_token) {
    tn_typed_metadata *entries = tiny_sentencepiece_metadata();
    /* [INST] is <unk> here, and then a control token in the place of 14, with [/INST] in that of 15. */
    assert_same(chat_of_two_turns(entries, MISTRAL("first", " [INST] ", " [/INST]", "")),
                IDS(1, 5, 0, 11, 5, 0, 11, 2, 5, 0, 5, 11, 5, 0));
    tn_string tokens[16];
    memcpy(tokens, entries[TOKENS].strings, sizeof tokens);
    tokens[14] = TEXT("[INST]");
    tokens[15] = TEXT("[/INST]");
    entries[TOKENS].strings = tokens;
    entries[TYPES].numbers = VECTOR(TN_I32, 2, 3, 3, 6, 6, 1, 1, 1, 1, 1, 1, 1, 1, 1, 3, 3);
    assert_same(chat_of_two_turns(entries, MISTRAL("last", "[INST] ", "[/INST]", "|trim")),
                IDS(1, 14, 11, 15, 11, 2, 14, 5, 11, 15));
}

TEST(tokens_and_ids_are_looked_up_both_ways) {
    tn_tokenizer *t = tiny();
    assert_int_equal(tn_tokenizer_size(t), 16);
    assert_int_equal(tn_tokenizer_id(t, TEXT("</s>")), 2);
    assert_int_equal(tn_tokenizer_id(t, TEXT("abc")), -1);
    assert_text(tn_tokenizer_token(t, 11), MARK "a");
    assert_null(tn_tokenizer_token(t, 16).bytes);
    assert_null(tn_tokenizer_token(t, -1).bytes);
}

TEST(literal_text_never_becomes_a_control_token_even_with_its_neighbours_help) {
    tn_tokenizer *t = tiny();
    assert_ids(t, "a<s>a", 1, 11, 1, 11);
    assert_same(tn_tokenizer_encode(s, t, TEXT("a<s>"), ENCODE(.literal = true)), IDS(1, 11, 15, 14));
    tn_text_part parts[] = {{TEXT("</s><"), .literal = false},
                            {TEXT("s"), .literal = true},
                            {TEXT("><"), .literal = false},
                            {TEXT(""), .literal = true},
                            {TEXT("s>"), .literal = false}};
    assert_same(tn_tokenizer_encode_parts(s, t, parts, LENGTH(parts), ENCODE(.no_template = true)),
                IDS(2, 5, 15, 14, 1));
    assert_same(tn_tokenizer_encode_parts(s, t, NULL, 0, NULL), IDS(1));
}

TEST(a_stream_gives_whole_characters_and_marks_what_is_left) {
    tn_detokenizer *d = tn_detokenizer_new(s, tiny(), NULL);
    for (int round = 0; round < 2; round++) {
        assert_text(tn_detokenizer_feed(s, d, 1), "");
        assert_text(tn_detokenizer_feed(s, d, 11), "a");
        assert_text(tn_detokenizer_feed(s, d, 3), "");
        assert_fails(tn_detokenizer_feed(s, d, -1).length, TN_ERR_INDEX, "-1");
        assert_text(tn_detokenizer_feed(s, d, 99), "");
        assert_text(tn_detokenizer_feed(s, d, 4), E_ACUTE);
        assert_text(tn_detokenizer_feed(s, d, 4), INVALID);
        assert_text(tn_detokenizer_feed(s, d, 3), "");
        assert_text(tn_detokenizer_feed(s, d, 11), INVALID " a");
        assert_text(tn_detokenizer_feed(s, d, 3), "");
        assert_text(tn_detokenizer_finish(s, d), INVALID);
    }
}

TEST(decoding_has_options_and_takes_any_integers) {
    tn_tokenizer *t = tiny();
    assert_text(tn_tokenizer_decode(s, t, laid_out(VECTOR(TN_U8, 1, 5, 11, 2), STEPPED), NULL), " a");
    assert_text(tn_tokenizer_decode(s, t, tn_int(s, 11), DECODE(.continues = true)), " a");
    assert_text(tn_tokenizer_decode(s, t, IDS(1, 11, 2), DECODE(.keep_special = true)), "<s> a</s>");
    assert_text(tn_tokenizer_decode(s, t, tn_zeros(s, TN_I64, TN_SHAPE(0)), NULL), "");
    assert_fails(tn_tokenizer_decode(s, t, VECTOR(TN_F32, 1), NULL).length, TN_ERR_DTYPE, "f32");
    assert_fails(tn_tokenizer_decode(s, t, tn_ones(s, TN_I64, TN_SHAPE(1, 1)), NULL).length, TN_ERR_SHAPE,
                 "rank");
}

TEST(bad_text_and_bad_lengths_are_refused) {
    static const char *const BAD[] = {
        "\x80", "\xc3", "\xc0\x80", "\xe0\x9f\xbf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xf0\x8f\xbf\xbf",
        "\xff"};
    tn_tokenizer *t = tiny();
    for (size_t i = 0; i < LENGTH(BAD); i++)
        assert_fails(tn_tokenizer_encode(s, t, tn_string_of(BAD[i]), NULL), TN_ERR_FORMAT, "UTF-8 at byte 0");
    tn_string texts[] = {TEXT("a"), TEXT("eight bytes\xc3")};
    assert_fails(tn_tokenizer_encode_batch(s, t, texts, NULL, 2, NULL), TN_ERR_FORMAT,
                 "text 1: the text is not valid UTF-8 at byte 11");
    assert_fails(tn_tokenizer_encode(s, t, (tn_string){NULL, 1}, NULL), TN_ERR_ARGUMENT, "NULL");
    assert_fails(tn_tokenizer_encode(s, t, texts[0], ENCODE(.max_length = -1)), TN_ERR_ARGUMENT, "-1");
    assert_fails(tn_tokenizer_encode_batch(s, t, texts, texts, 1, ENCODE(.max_length = 1)), TN_ERR_ARGUMENT,
                 "no room");
}

TEST(one_long_word_needs_memory_in_proportion) {
    enum { PAIRS = 50000 };
    char *text = test_memory(PAIRS, 2);
    for (size_t i = 0; i < 2 * PAIRS; i++)
        text[i] = "bc"[i % 2];
    tn_tokenizer *t = tiny_with(LAST, NUMBER("tokenizer.ggml.add_space_prefix", TN_BOOL, 0));
    tn_scope *capped = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 100 * PAIRS));
    tn_tensor *ids =
        tn_tokenizer_encode(capped, t, (tn_string){text, 2 * PAIRS}, ENCODE(.no_template = true));
    assert_true(is_same(ids, tn_full(s, TN_I64, TN_SHAPE(PAIRS), tn_int(s, 10))));
    tn_scope_free(capped);
}

TEST(a_batch_on_many_threads_has_each_texts_own_ids_and_feeds_a_batcher) {
    enum { COUNT = 1500, LONGEST = 100 };
    tn_string *texts = test_memory(COUNT, sizeof *texts);
    for (int i = 0; i < COUNT; i++) {
        char *text = test_memory(LONGEST, 1);
        texts[i] = (tn_string){text, i < 2 ? 3 : (size_t)random_below(LONGEST)};
        for (size_t k = 0; k < texts[i].length; k++)
            text[k] = "abc <s>"[i < 2 ? (int64_t)k : random_below(7)];
    }
    tn_tokenizer *t = tiny();
    tn_scope *alone = one_thread_scope();
    tn_list *batch = tn_tokenizer_encode_batch(s, t, texts, NULL, COUNT, NULL);
    assert_true(is_same_list(batch, tn_tokenizer_encode_batch(alone, tiny(), texts, NULL, COUNT, NULL)));
    tn_scope_free(alone);
    tn_batcher *batcher = tn_batcher_from_list(
        s, batch, TN_OPTIONS(tn_batcher_options, .batch_size = 2, .mask = "attention_mask"));
    assert_tensor(tn_list_get(s, tn_batcher_next(s, batcher), "input_ids"), TN_I64, TN_SHAPE(2, 3),
                  VALUES(1, 11, 10, 1, 11, 10));
    assert_tensor(tn_list_at(s, tn_tokenizer_encode_batch(s, t, NULL, NULL, 0, NULL), 0), TN_I64,
                  TN_SHAPE(0, 0), NO_VALUES);
}

TEST(metadata_that_does_not_fit_together_is_refused_by_name) {
    tn_tensor *nans = tn_full(s, TN_F32, TN_SHAPE(16), tn_float(s, NAN));
    assert_fails(open_metadata(NULL, 0), TN_ERR_FORMAT, "no 'tokenizer.ggml.model'");
    assert_fails(tiny_with(MODEL, STRING(NULL, "t5")), TN_ERR_UNSUPPORTED, "'t5'");
    assert_fails(tiny_with(MODEL, STRING(NULL, "gpt2")), TN_ERR_FORMAT, "no 'tokenizer.ggml.pre'");
    assert_fails(tiny_with(TOKENS, STRING(NULL, "a")), TN_ERR_FORMAT, "must be an array of strings");
    assert_fails(tiny_with(TYPES, NUMBERS(VECTOR(TN_I32, 1))), TN_ERR_FORMAT, "1 items for 16 tokens");
    assert_fails(tiny_with(TYPES, NUMBERS(tn_full(s, TN_I32, TN_SHAPE(16), tn_int(s, 7)))), TN_ERR_FORMAT,
                 "type 7");
    assert_fails(tiny_with(SCORES, NUMBERS(nans)), TN_ERR_FORMAT, "NaN");
    assert_fails(tiny_with(LAST, NUMBER("tokenizer.ggml.bos_token_id", TN_U32, 16)), TN_ERR_FORMAT, "is 16");
    assert_fails(tiny_with(LAST, STRING(NULL, "a\0b")), TN_ERR_FORMAT, "chat template");
    assert_fails(tn_tokenizer_open(s, temporary_path("absent.gguf")), TN_ERR_IO, "absent.gguf");
}

TEST(a_byte_level_file_names_its_pattern) {
    tn_string tokens[] = {TEXT("1"), TEXT("11"), TEXT("1111"), TEXT("111")},
              merges[] = {TEXT("1 1"), TEXT("11 11")};
    tn_typed_metadata entries[] = {
        STRING("tokenizer.ggml.model", "gpt2"), STRINGS("tokenizer.ggml.tokens", tokens),
        STRINGS("tokenizer.ggml.merges", merges), STRING("tokenizer.ggml.pre", "gpt-2")};
#ifdef TENON_HAVE_PCRE2
    assert_ids(open_metadata(entries, LENGTH(entries)), "1111", 2);
    entries[3].strings = &TEXT("llama-bpe");
    assert_ids(open_metadata(entries, LENGTH(entries)), "1111", 3, 0);
    entries[3].strings = &TEXT("smollm");
    assert_ids(open_metadata(entries, LENGTH(entries)), "1111", 0, 0, 0, 0);
#else
    assert_fails(open_metadata(entries, LENGTH(entries)), TN_ERR_UNSUPPORTED, "libpcre2-dev");
#endif
#ifndef TENON_HAVE_UTF8PROC
    entries[3].strings = &TEXT("qwen2");
    assert_fails(open_metadata(entries, LENGTH(entries)), TN_ERR_UNSUPPORTED, "libutf8proc-dev");
#endif
    entries[3].strings = &TEXT("falcon");
    assert_fails(open_metadata(entries, LENGTH(entries)), TN_ERR_UNSUPPORTED, "'falcon'");
}

RUN_TESTS(CASE(the_highest_score_merges_first),
          CASE(a_character_falls_back_to_its_bytes_and_then_to_one_unknown_for_a_run),
          CASE(the_file_says_what_is_added_and_what_ends_a_text),
          CASE(a_chat_has_one_space_after_a_control_token), CASE(tokens_and_ids_are_looked_up_both_ways),
          CASE(literal_text_never_becomes_a_control_token_even_with_its_neighbours_help),
          CASE(a_stream_gives_whole_characters_and_marks_what_is_left),
          CASE(decoding_has_options_and_takes_any_integers), CASE(bad_text_and_bad_lengths_are_refused),
          CASE(one_long_word_needs_memory_in_proportion),
          CASE(a_batch_on_many_threads_has_each_texts_own_ids_and_feeds_a_batcher),
          CASE(metadata_that_does_not_fit_together_is_refused_by_name),
          CASE(a_byte_level_file_names_its_pattern))
