/* Tokenizers from tokenizer.json and from folders. tests/python/ compares each step with the peer's. */
#include "text/patterns.h" /* first, since its parameters would shadow the tests' scope */

#include "text/checks.h"

#ifdef HAVE_EVERY_TOKENIZER
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define PQR "'vocab': {'p': 0, 'q': 1, 'r': 2, 'pq': 3, 'pqr': 4}, 'merges': ['p q']"
#define WITH(parts) "{'model': {" PQR "}, " parts "}"
#define SPLIT_BY(pattern) \
    WITH("'pre_tokenizer': {'type': 'Split', 'behavior': 'Removed', 'pattern': {'Regex': '" pattern "'}}")

TEST(byte_level_leaves_the_last_space_of_a_run_to_the_next_word) {
    tn_tokenizer *t = open_json(TINY_BYTE_LEVEL);
    assert_ids(t, "ab   ab11<e>", 3, 5, 4, 6, 6, 12);
    assert_ids(t, "e\xcc\x81", 7, 8);
    assert_text(tn_tokenizer_decode(s, t, IDS(3, 5, 7, 12, 8, 7), NULL), "ab  " E_ACUTE INVALID);
}

TEST(ignore_merges_takes_a_whole_word_from_the_vocabulary) {
    assert_ids(open_json("{'model': {" PQR ", 'ignore_merges': true}}"), "pqr", 4);
    assert_ids(open_json("{'model': {" PQR "}}"), "pqr", 3, 2);
}

TEST(wordpiece_takes_the_longest_pieces_or_gives_up_the_whole_word) {
    tn_tokenizer *t = open_json(TINY_WORDPIECE);
    assert_ids(t, "ABb\x01" E_ACUTE ".a\xe4\xb8\xad", 2, 5, 6, 7, 8, 4, 9, 3);
    assert_ids(t, "abx abbbbbb", 2, 1, 1, 3);
    assert_text(tn_tokenizer_decode(s, t, IDS(2, 5, 6, 4, 8, 3, 0), NULL), "abb a.");
}

TEST(pairs_are_truncated_wrapped_and_padded) {
    tn_tokenizer *t = open_json(TINY_WORDPIECE);
    tn_string texts[] = {TEXT("a"), TEXT("a a a a")}, pairs[] = {TEXT("."), TEXT("..")};
    tn_list *batch = tn_tokenizer_encode_batch(s, t, texts, pairs, 2, ENCODE(.max_length = 6));
    tn_ints shape = TN_SHAPE(2, 6);
    assert_tensor(tn_list_get(s, batch, "input_ids"), TN_I64, shape,
                  VALUES(2, 4, 3, 8, 3, 0, 2, 4, 4, 3, 8, 3));
    assert_tensor(tn_list_get(s, batch, "attention_mask"), TN_I64, shape,
                  VALUES(1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1));
    assert_tensor(tn_list_get(s, batch, "token_type_ids"), TN_I64, shape,
                  VALUES(0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 1, 1));
    assert_ids(t, "...........", 2, 8, 8, 8, 8, 8, 8, 8, 8, 3, 0, 0);
    assert_int_equal(tn_count(tn_tokenizer_encode(s, t, TEXT("..........."),
                                                  ENCODE(.max_length = INT64_MAX, .no_padding = true))),
                     13);
}

TEST(a_vocabulary_may_hold_nul_beside_the_replacement_character) {
    tn_tokenizer *t = open_json(TINY_BYTE_FALLBACK);
    assert_ids(t, "a\0" INVALID E_ACUTE "  aa a<s>a ", 1, 6, 7, 8, 2, 3, 9, 5, 1, 5);
    assert_text(tn_tokenizer_decode(s, t, IDS(6, 7, 8), NULL), "a\0" INVALID);
}

TEST(neither_a_normaliser_nor_the_model_makes_a_control_token_of_literal_text) {
    tn_tokenizer *t = open_json(
        "{'model': {" PQR ", 'ignore_merges': true}, 'normalizer': {'type': 'Lowercase'}, 'added_tokens': ["
        "{'id': 3, 'content': 'pq', 'special': true, 'normalized': true},"
        "{'id': 4, 'content': 'pqr', 'special': true}, {'id': 5, 'content': '  '}]}");
    assert_ids(t, "PQ", 3);
    assert_same(tn_tokenizer_encode(s, t, TEXT("PQ  pqr"), ENCODE(.literal = true)), IDS(0, 1, 5, 0, 1, 2));
    tn_text_part parts[] = {
        {TEXT("\xc4\xb0PQ"), .literal = true}, {TEXT("PQP"), .literal = false}, {TEXT("Q"), .literal = true}};
    assert_same(tn_tokenizer_encode_parts(s, t, parts, LENGTH(parts), NULL), IDS(0, 1, 3, 0, 1));
}

TEST(what_is_remembered_of_a_word_does_not_reach_literal_text) {
    tn_tokenizer *t =
        open_json(WITH("'pre_tokenizer': {'type': 'WhitespaceSplit'}, 'normalizer': {'type': 'Lowercase'},"
                       "'added_tokens': [{'id': 3, 'content': 'pq', 'special': true}]"));
    assert_ids(t, "PQ PQ", 3, 3);
    assert_same(tn_tokenizer_encode(s, t, TEXT("PQ PQ"), ENCODE(.literal = true)), IDS(0, 1, 0, 1));
}

TEST(a_folder_says_what_begins_and_ends_a_text_and_how_to_chat) {
    put_json("tokenizer.json", TINY_WORDPIECE);
    put_json("config.json", "{'bos_token_id': 4, 'eos_token_id': 5}");
    tn_tokenizer *t = tn_tokenizer_open(s, temporary_folder());
    assert_true(tn_tokenizer_bos(t) == 4 && tn_tokenizer_eos(t).count == 1 &&
                tn_tokenizer_eos(t).values[0] == 5);
    put_json("generation_config.json", "{'eos_token_id': [8, 3, 1000]}");
    put_json("tokenizer_config.json",
             "{'bos_token': {'content': '[CLS]'}, 'eos_token': '[SEP]', 'chat_template': ["
             "{'name': 'tools', 'template': 'no'}, {'name': 'default', 'template': 'yes'}]}");
    t = tn_tokenizer_open(s, temporary_folder());
    assert_true(tn_tokenizer_bos(t) == 2 && tn_tokenizer_eos(t).count == 3);
    assert_memory_equal(tn_tokenizer_eos(t).values, TN_INTS(3, 8, 5).values, 3 * sizeof(int64_t));
    assert_string_equal(tn_tokenizer_chat_template(t), "yes");
    put_json("chat_template.jinja", "newer");
    assert_string_equal(tn_tokenizer_chat_template(tn_tokenizer_open(s, temporary_folder())), "newer");
    put_json("tokenizer_config.json", "{'eos_token': '</s>'}");
    assert_fails(tn_tokenizer_open(s, temporary_folder()), TN_ERR_FORMAT,
                 "tokenizer_config.json: the eos_token '</s>'");
    assert_int_equal(remove(temporary_path("tokenizer.json")), 0);
    assert_fails(tn_tokenizer_open(s, temporary_folder()), TN_ERR_IO, "tokenizer.json");
}

TEST(a_folder_pads_with_the_models_id_and_ends_a_turn_where_its_template_does) {
    assert_int_equal(mkdir(temporary_path("tuned"), 0700), 0);
    put_json("tuned/tokenizer.json",
             WITH("'added_tokens': [{'id': 5, 'content': '<|im_end|>', 'special': true},"
                  "{'id': 6, 'content': '<|eot_id|>', 'special': true}]"));
    put_json("tuned/config.json", "{'eos_token_id': 2, 'pad_token_id': 1}");
    put_json("tuned/chat_template.jinja", "{{ m.content + '<|im_end|>' }}");
    tn_tokenizer *t = tn_tokenizer_open(s, temporary_path("tuned"));
    assert_int_equal(tn_tokenizer_eos(t).count, 2);
    assert_memory_equal(tn_tokenizer_eos(t).values, TN_INTS(2, 5).values, 2 * sizeof(int64_t));
    tn_list *batch = tn_tokenizer_encode_batch(s, t, (tn_string[]){TEXT("r"), TEXT("rr")}, NULL, 2, NULL);
    assert_tensor(tn_list_get(s, batch, "input_ids"), TN_I64, TN_SHAPE(2, 2), VALUES(2, 1, 2, 2));
}

TEST(a_folder_may_hold_what_python_and_editors_write) {
    assert_int_equal(mkdir(temporary_path("edited"), 0700), 0);
    put_json("edited/tokenizer.json", "\xef\xbb\xbf{'model': {" PQR "}}\r\n");
    put_json("edited/tokenizer_config.json",
             "\xef\xbb\xbf{'model_max_length': 1000000000000000019884624838656, 'limits':[NaN,-Infinity, "
             "Infinity,-9999999999999999999,0.10000000000000000555], 'eos_token': 'r',"
             "'chat_template': '\\' NaN 1000000000000000019884624838656'}");
    tn_tokenizer *t = tn_tokenizer_open(s, temporary_path("edited"));
    assert_ids(t, "pqr", 3, 2);
    assert_int_equal(tn_tokenizer_eos(t).values[0], 2);
    assert_string_equal(tn_tokenizer_chat_template(t), "\" NaN 1000000000000000019884624838656");
    assert_fails(open_json(" "), TN_ERR_FORMAT, "the file is empty");
    assert_fails(open_json("{'model': ["), TN_ERR_FORMAT, "cut off");
    assert_fails(open_json("version https://git-lfs.github.com/spec/v1"), TN_ERR_FORMAT, "Git LFS pointer");
}

TEST(what_is_unknown_or_inconsistent_is_refused_by_name) {
    static const struct {
        const char *json;
        tn_status status;
        const char *words;
    } rows[] = {
        {"{'model': {'type': 'Unigram'}}", TN_ERR_UNSUPPORTED, "model 'Unigram'"},
        {"{'model': {" PQR ", 'dropout': 0.1}}", TN_ERR_UNSUPPORTED, "dropout"},
        {WITH("'normalizer': {'type': 'Precompiled'}"), TN_ERR_UNSUPPORTED, "normalizer 'Precompiled'"},
        {WITH("'pre_tokenizer': {'type': 'UnicodeScripts'}"), TN_ERR_UNSUPPORTED, "'UnicodeScripts'"},
        {WITH("'pre_tokenizer': {'type': 'Punctuation', 'behavior': 'Odd'}"), TN_ERR_UNSUPPORTED, "'Odd'"},
        {WITH("'post_processor': {'type': 'New'}"), TN_ERR_UNSUPPORTED, "post-processor 'New'"},
        {WITH("'decoder': {'type': 'CTC'}"), TN_ERR_UNSUPPORTED, "decoder 'CTC'"},
        {WITH("'decoder': {'type': 'Strip', 'content': ' ', 'start': 1}"), TN_ERR_UNSUPPORTED, "'Strip'"},
        {SPLIT_BY("\\\\h"), TN_ERR_UNSUPPORTED, "'\\h'"},
        {SPLIT_BY("[p&&q]"), TN_ERR_UNSUPPORTED, "'&&'"},
        {SPLIT_BY("p{1,3}+"), TN_ERR_UNSUPPORTED, "'}+'"},
        {SPLIT_BY("(?m:.)"), TN_ERR_UNSUPPORTED, "'(?m:'"},
        {SPLIT_BY("(p"), TN_ERR_FORMAT, "does not compile"},
        {SPLIT_BY(""), TN_ERR_FORMAT, "empty"},
        {"{}", TN_ERR_FORMAT, "'model' must be an object"},
        {"{'model': {'vocab': {}, 'merges': []}}", TN_ERR_FORMAT, "empty"},
        {"{'model': {'vocab': {'p': 2000000000}, 'merges': []}}", TN_ERR_FORMAT, "'p' has no id"},
        {"{'model': {'vocab': {'p': 0, 'q': 0}, 'merges': []}}", TN_ERR_FORMAT, "both have the id 0"},
        {"{'model': {'vocab': {'p': 0}, 'merges': ['p p']}}", TN_ERR_FORMAT, "needs 'pp'"},
        {"{'model': {'vocab': {'p': 0}, 'merges': ['p']}}", TN_ERR_FORMAT, "no pair"},
        {"{'model': {'vocab': {'p': 0}, 'merges': [1]}}", TN_ERR_FORMAT, "must be a string"},
        {"{'model': {" PQR ", 'unk_token': 'u'}}", TN_ERR_FORMAT, "unk_token 'u'"},
        {WITH("'added_tokens': [{'id': 9, 'content': 'z'}]"), TN_ERR_FORMAT, "'z' has the id 9"},
        {WITH("'normalizer': 'NFC'"), TN_ERR_FORMAT, "'type'"},
        {WITH("'post_processor': {'type': 'BertProcessing', 'cls': ['c', 5]}"), TN_ERR_FORMAT, "no token"},
        {WITH("'padding': {'strategy': {'Fixed': 2000000000}, 'pad_id': 0}"), TN_ERR_LIMIT, "padding"},
    };
    for (size_t i = 0; i < LENGTH(rows); i++)
        assert_fails(open_json(rows[i].json), rows[i].status, rows[i].words);
}

TEST(a_file_that_is_cut_off_anywhere_is_refused) {
    const char *path = put_json("cut.json", TINY_BYTE_FALLBACK);
    for (off_t length = (off_t)strlen(TINY_BYTE_FALLBACK) - 1; length >= 0; length--) {
        assert_int_equal(truncate(path, length), 0);
        assert_fails(tn_tokenizer_open(s, path), TN_ERR_FORMAT, "cut.json");
    }
}

static char *repeated(const char *start, const char *part, size_t count, const char *end) {
    char *text = test_memory(strlen(start) + count * strlen(part) + strlen(end) + 1, 1),
         *next = stpcpy(text, start);
    for (size_t i = 0; i < count; i++)
        next = stpcpy(next, part);
    stpcpy(next, end);
    return text;
}

TEST(a_file_of_absurd_size_is_refused_before_it_is_parsed) {
    const char *path = put_json("large.json", repeated("{'model': [", "{},", 10000, "{}]}"));
    tn_scope *capped = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = 1 << 20));
    assert_null(tn_tokenizer_open(capped, path));
    assert_int_equal(tn_error(capped), TN_ERR_MEMORY);
    tn_scope_free(capped);
    assert_int_equal(truncate(path, 100000001), 0);
    assert_fails(tn_tokenizer_open(s, path), TN_ERR_LIMIT, "100000001 bytes");
    assert_fails(open_json(repeated("{'model': {'merges': [], 'vocab': {'", "p", 4097, "': 0}}}")),
                 TN_ERR_LIMIT, "4097 bytes");
}

TEST(steps_cannot_be_made_to_run_away) {
    static const char START[] = "{'model': {" PQR "}, 'normalizer': {'type': 'Sequence', 'normalizers': [";
    static const char DOUBLING[] = "{'type': 'Replace', 'pattern': {'String': 'p'}, 'content': 'pp'},";
    tn_tokenizer *t = open_json(repeated(START, DOUBLING, 31, "{'type': 'NFC'}]}}"));
    assert_fails(tn_tokenizer_encode(s, t, TEXT("p"), NULL), TN_ERR_LIMIT, "times as long");
    assert_fails(open_json(repeated(START, DOUBLING, 32, "{'type': 'NFC'}]}}")), TN_ERR_LIMIT, "32 steps");
    t = open_json(SPLIT_BY("(p|pp)+(?!p)(?<!p)"));
    assert_fails(tn_tokenizer_encode(s, t, tn_string_of(repeated("", "p", 100, "")), NULL), TN_ERR_LIMIT,
                 "pattern");
}

TEST(a_group_may_repeat_for_longer_than_the_jit_has_stack) {
    tn_string text = tn_string_of(repeated("r", "pq", 20000, "r"));
    assert_same(tn_tokenizer_encode(s, open_json(SPLIT_BY("(p|q)+")), text, NULL), IDS(2, 2));
}

/* A word's last character has an id of its own, so the ids show where the pattern splits. */
static tn_tokenizer *splitting_by(const char *pattern, const char *alphabet) {
    char json[2048],
        *at = json + sprintf(json, "{'model': {'end_of_word_suffix': '$', 'merges': [], 'vocab': {");
    for (int i = 0; alphabet[i]; i++)
        at += sprintf(at, "%s'\\u%04x': %d, '\\u%04x$': %d", i ? ", " : "", alphabet[i], 2 * i, alphabet[i],
                      2 * i + 1);
    at +=
        sprintf(at, "}}, 'pre_tokenizer': {'type': 'Split', 'behavior': 'Isolated', 'pattern': {'Regex': '");
    for (; *pattern; pattern++)
        at += sprintf(at, "\\u%04x", *pattern);
    sprintf(at, "'}}}");
    return open_json(json);
}

TEST(the_usual_patterns_split_as_pcre2_does) {
    static const char alphabet[] = "sLlre'12.! \t\r\n";
    /* In a group, a pattern is no longer one of those that have a scanner. */
    const char *const patterns[][2] = {{GPT2_PATTERN, "(?:" GPT2_PATTERN ")"},
                                       {LLAMA3_PATTERN, "(?:" LLAMA3_PATTERN ")"},
                                       {QWEN2_PATTERN, "(?:" QWEN2_PATTERN ")"}};
    char text[20000];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = alphabet[random_below(sizeof alphabet - 1)];
    tn_string whole = {text, sizeof text};
    for (size_t i = 0; i < LENGTH(patterns); i++) {
        tn_tokenizer *scanned = splitting_by(patterns[i][0], alphabet);
        assert_ids(scanned, "re! ll", 6, 9, 19, 20, 4, 5);
        assert_same(tn_tokenizer_encode(s, scanned, whole, NULL),
                    tn_tokenizer_encode(s, splitting_by(patterns[i][1], alphabet), whole, NULL));
    }
}

RUN_TESTS(CASE(the_usual_patterns_split_as_pcre2_does),
          CASE(byte_level_leaves_the_last_space_of_a_run_to_the_next_word),
          CASE(ignore_merges_takes_a_whole_word_from_the_vocabulary),
          CASE(wordpiece_takes_the_longest_pieces_or_gives_up_the_whole_word),
          CASE(pairs_are_truncated_wrapped_and_padded),
          CASE(a_vocabulary_may_hold_nul_beside_the_replacement_character),
          CASE(neither_a_normaliser_nor_the_model_makes_a_control_token_of_literal_text),
          CASE(what_is_remembered_of_a_word_does_not_reach_literal_text),
          CASE(a_folder_says_what_begins_and_ends_a_text_and_how_to_chat),
          CASE(a_folder_pads_with_the_models_id_and_ends_a_turn_where_its_template_does),
          CASE(a_folder_may_hold_what_python_and_editors_write),
          CASE(what_is_unknown_or_inconsistent_is_refused_by_name),
          CASE(a_file_that_is_cut_off_anywhere_is_refused),
          CASE(a_file_of_absurd_size_is_refused_before_it_is_parsed), CASE(steps_cannot_be_made_to_run_away),
          CASE(a_group_may_repeat_for_longer_than_the_jit_has_stack))
#else
TEST(a_build_without_a_library_names_its_package) {
    assert_fails(open_json(TINY_BYTE_LEVEL), TN_ERR_UNSUPPORTED, "-dev and build Tenon again");
}

RUN_TESTS(CASE(a_build_without_a_library_names_its_package))
#endif
