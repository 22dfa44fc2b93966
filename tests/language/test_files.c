/* Opening language models whose files are odd or damaged, and saving them. */
#include "io/files.h"
#include "support/system.h"
#include "support/tiny_model.h"

#include <unistd.h>

enum { CAP = 2 << 20 };

static void check_refused(const char *path, tn_status status, const char *words) {
    tn_scope *capped = tn_scope_new(TN_OPTIONS(tn_scope_options, .memory_cap = CAP));
    assert_null(tn_model_open(capped, path, NULL));
    const char *message = tn_error_message(capped);
    if (tn_error(capped) != status || !strstr(message, words) || !strstr(message, path))
        fail_msg("expected status %d with '%s', got %d: %s", status, words, tn_error(capped), message);
    assert_null(strstr(strstr(message, path) + 1, path));
    tn_scope_free(capped);
}

static tn_tensor *logits_of(tn_model *model) {
    return tn_decoder_feed(s, tn_decoder_new(s, model), VECTOR(TN_I64, 5, 1, 7, 2, 2, 9));
}

static tn_model *opened(const char *path) {
    return tn_model_open(s, path, NULL);
}

static const char *gguf_with(tn_typed_metadata change) {
    return tiny_gguf("changed.gguf", (tiny_model){.changes = {change}});
}

TEST(metadata_that_is_absurd_inconsistent_or_not_implemented_is_refused_by_name) {
    const struct {
        const char *key;
        double value;
        tn_status status;
        const char *words; /* or NULL for the key */
    } rows[] = {
        {"llama.block_count", 0, TN_ERR_FORMAT, NULL},
        {"llama.block_count", 1.5, TN_ERR_FORMAT, NULL},
        {"llama.block_count", 1, TN_ERR_UNSUPPORTED, "blk.1.attn_norm.weight has no place"},
        {"llama.block_count", INT32_MAX, TN_ERR_FORMAT, "too few for 2147483647 layers"},
        {"llama.context_length", 1e18, TN_ERR_LIMIT, NULL},
        {"llama.embedding_length", 1 << 30, TN_ERR_LIMIT, "a head's size"},
#if TEST_HAS_64_BITS
        {"llama.feed_forward_length", INT32_MAX, TN_ERR_FORMAT, "ffn_up.weight is f32[64, 32], but"},
        {"llama.vocab_size", 1e9, TN_ERR_FORMAT, "call for f32[1000000000, 32]"},
#endif
        {"llama.attention.head_count", 0, TN_ERR_FORMAT, NULL},
        {"llama.attention.head_count_kv", 3, TN_ERR_FORMAT, "no multiple of 3 key heads"},
        {"llama.attention.key_length", 7, TN_ERR_FORMAT, "an even one"},
        {"llama.attention.value_length", 4, TN_ERR_UNSUPPORTED, NULL},
        {"llama.attention.layer_norm_rms_epsilon", NAN, TN_ERR_FORMAT, NULL},
        {"llama.attention.sliding_window", -2, TN_ERR_FORMAT, NULL},
        {"llama.attention.causal", 0, TN_ERR_UNSUPPORTED, NULL},
        {"llama.attention.clamp_kqv", 8, TN_ERR_UNSUPPORTED, NULL},
        {"llama.expert_count", 8, TN_ERR_UNSUPPORTED, NULL},
        {"llama.rope.dimension_count", 4, TN_ERR_UNSUPPORTED, NULL},
        {"llama.rope.freq_base", -1, TN_ERR_FORMAT, NULL},
        {"llama.rope.scaling.factor", INFINITY, TN_ERR_FORMAT, NULL},
        {"llama.rope.scaling.attn_factor", 2, TN_ERR_UNSUPPORTED, NULL},
        {"general.architecture", 1, TN_ERR_FORMAT, NULL},
        {"split.count", 2, TN_ERR_UNSUPPORTED, NULL},
    };
    for (size_t i = 0; i < LENGTH(rows); i++)
        check_refused(gguf_with(number_entry(rows[i].key, TN_F64, rows[i].value)), rows[i].status,
                      rows[i].words ? rows[i].words : rows[i].key);
    check_refused(gguf_with(text_entry("general.architecture", "gemma")), TN_ERR_UNSUPPORTED, "'gemma'");
    check_refused(gguf_with(text_entry("llama.rope.scaling.type", "yarn")), TN_ERR_UNSUPPORTED, "'yarn'");
    check_refused(gguf_with(text_entry("llama.block_count", "2")), TN_ERR_FORMAT,
                  "block_count is not a number");
    check_refused(gguf_with((tn_typed_metadata){.key = "llama.block_count"}), TN_ERR_FORMAT,
                  "block_count is missing");
    check_refused(gguf_with((tn_typed_metadata){"llama.attention.head_count", TN_METADATA_NUMBERS,
                                                .numbers = VECTOR(TN_U32, 4, 2)}),
                  TN_ERR_UNSUPPORTED, "head_count for each layer");
}

TEST(a_feature_that_is_switched_off_and_a_name_with_no_suffix_change_nothing) {
    tn_tensor *expected = logits_of(opened(tiny_gguf("blob", (tiny_model){0})));
    assert_same(logits_of(opened(gguf_with(number_entry("llama.expert_count", TN_U32, 0)))), expected);
    assert_same(logits_of(opened(gguf_with(text_entry("llama.tensor_data_layout", "any")))), expected);
}

static const char *gguf_holding(const char *name, tn_tensor *t) {
    return tiny_gguf("changed.gguf", (tiny_model){.tensors = TN_LIST(s, {name, t})});
}

TEST(tensors_that_are_missing_spare_or_misshapen_are_refused_by_name) {
    tn_tensor *ones = tn_ones(s, TN_F32, TN_SHAPE(TINY_WIDTH));
    check_refused(tiny_gguf("m.gguf", (tiny_model){.without = "blk.1.ffn_up.weight"}), TN_ERR_FORMAT,
                  "blk.1.ffn_up.weight is missing");
    check_refused(tiny_gguf("m.gguf", (tiny_model){.without = "token_embd.weight"}), TN_ERR_FORMAT,
                  "token_embd.weight is missing");
    check_refused(gguf_holding("blk.0.attn_q.bias", ones), TN_ERR_FORMAT, "blk.0.attn_k.bias is missing");
    check_refused(gguf_holding("blk.0.attn_sinks.weight", ones), TN_ERR_UNSUPPORTED,
                  "attn_sinks.weight has no place");
    check_refused(gguf_holding("blk.0.attn_q.weight", ones), TN_ERR_FORMAT, "is f32[32], but");
    check_refused(gguf_holding("output_norm.weight", tn_astype(s, ones, TN_I32)), TN_ERR_UNSUPPORTED,
                  "is i32");
    check_refused(gguf_holding("rope_freqs.weight", ones), TN_ERR_FORMAT, "call for f32[4]");
    check_refused(gguf_holding("rope_freqs.weight", VECTOR(TN_F32, 1, 1, 0, 1)), TN_ERR_FORMAT,
                  "a rotary factor is 0");
}

TEST(a_file_that_is_cut_off_anywhere_is_refused) {
    const char *path = tiny_gguf("cut.gguf", (tiny_model){0});
    for (int64_t length = (int64_t)content_of(path).length - 1; length > 0; length -= length / 8 + 1) {
        assert_int_equal(truncate(path, length), 0);
        check_refused(path, TN_ERR_FORMAT, "");
    }
    check_refused(temporary_path("absent.gguf"), TN_ERR_IO, "No such file");
}

static tn_model *saved_and_opened(tn_model *model, const tn_save_options *options) {
    tn_model_save_gguf(s, temporary_path("saved.gguf"), model, NULL, options);
    return opened(temporary_path("saved.gguf"));
}

TEST(a_saved_model_keeps_its_settings) {
    tn_model *model = opened(tiny_gguf(
        "m.gguf", (tiny_model){.untied = true,
                               .tensors = TN_LIST(s, {"rope_freqs.weight", VECTOR(TN_F32, 1, 2, 4, 8)}),
                               .changes = {number_entry("llama.attention.sliding_window", TN_U32, 3),
                                           number_entry("llama.rope.scaling.factor", TN_F32, 2),
                                           number_entry("tokenizer.ggml.eot_token_id", TN_U32, 10)}}));
    tn_model *again = saved_and_opened(model, NULL);
    assert_same(logits_of(again), logits_of(model));
    assert_int_equal(tn_model_context_length(again), 128);
    assert_int_equal(tn_model_eos(again).count, 2);
    assert_memory_equal(tn_model_eos(again).values, TN_INTS(TINY_IM_END, 10).values, 2 * sizeof(int64_t));
}

#if defined(TENON_HAVE_PCRE2) && defined(TENON_HAVE_UTF8PROC)
static void check_saving_with_a_tokenizer(void) {
    const char *path = tiny_gguf("m.gguf", (tiny_model){.chat_template = "{{ messages }}"});
    tn_model_save_gguf(s, path, opened(path), tn_tokenizer_open(s, path), NULL);
    tn_tokenizer *tokenizer = tn_tokenizer_open(s, path);
    assert_same(tn_tokenizer_encode(s, tokenizer, tn_string_of("cab <|im_end|>"), NULL),
                VECTOR(TN_I64, 'c', TINY_MERGED, ' ', TINY_IM_END));
    assert_string_equal(tn_tokenizer_chat_template(tokenizer), "{{ messages }}");
    assert_int_equal(tn_model_eos(opened(path)).values[0], TINY_IM_END);
    tn_model *smaller = opened(tiny_gguf("smaller.gguf", (tiny_model){.vocabulary = 10}));
    assert_int_not_equal(tn_model_save_gguf(s, path, smaller, tokenizer, NULL), TN_OK);
    tn_error_clear(s);
}
#else
static void check_saving_with_a_tokenizer(void) {
    assert_fails(tn_tokenizer_open(s, tiny_gguf("m.gguf", (tiny_model){0})), TN_ERR_UNSUPPORTED, "install");
}
#endif

TEST(a_saved_model_keeps_its_tokenizer) {
    check_saving_with_a_tokenizer();
}

TEST(only_matrices_take_the_dtype_and_none_may_overflow_it) {
    tn_model *model = opened(tiny_gguf("m.gguf", (tiny_model){0}));
    const char *path = temporary_path("saved.gguf");
    tn_model_save_gguf(s, path, model, NULL, SAVE(.dtype = TN_F16));
    tn_list *saved = tn_load(s, path, NULL);
    assert_int_equal(tn_dtype_of(tn_list_get(s, saved, "blk.0.attn_q.weight")), TN_F16);
    assert_int_equal(tn_dtype_of(tn_list_get(s, saved, "output_norm.weight")), TN_F32);
    tn_tensor *large = tn_full(s, TN_F32, TN_SHAPE(TINY_WIDTH, TINY_WIDTH), tn_float(s, 1e6));
    model = tn_model_with_parameters(s, model, TN_LIST(s, {"blk.0.attn_q.weight", large}));
    assert_fails(tn_model_save_gguf(s, path, model, NULL, SAVE(.dtype = TN_F16)), TN_ERR_ARGUMENT,
                 "attn_q.weight");
    assert_fails(tn_model_save_gguf(s, path, model, NULL, SAVE(.dtype = TN_I8)), TN_ERR_DTYPE,
                 "f32, f16 or bf16");
    assert_fails(tn_model_save_gguf(s, path, model, NULL, SAVE(.format = TN_FILE_NPZ)), TN_ERR_ARGUMENT,
                 "GGUF");
}

#ifdef TENON_HAVE_JANSSON
TEST(a_config_that_is_damaged_or_not_implemented_is_refused_by_name) {
    const struct {
        const char *architecture, *settings;
        tn_status status;
        const char *words;
    } rows[] = {
        {"gpt2", NULL, TN_ERR_UNSUPPORTED, "model_type is 'gpt2'"},
        {"llama", "\"hidden_act\": \"gelu\"", TN_ERR_UNSUPPORTED, "hidden_act is 'gelu'"},
        {"llama", "\"quantization_config\": {}", TN_ERR_UNSUPPORTED, "quantization_config"},
        {"llama", "\"is_causal\": false", TN_ERR_UNSUPPORTED, "is_causal"},
        {"llama", "\"partial_rotary_factor\": 0.5", TN_ERR_UNSUPPORTED, "partial_rotary_factor"},
        {"llama", "\"rope_scaling\": {\"type\": \"yarn\"}", TN_ERR_UNSUPPORTED,
         "rope_scaling of the type 'yarn'"},
        {"llama", "\"rope_parameters\": {\"rope_type\": \"longrope\"}", TN_ERR_UNSUPPORTED, "'longrope'"},
        {"llama", "\"rope_parameters\": {\"full_attention\": {}}", TN_ERR_UNSUPPORTED, "each type of layer"},
        {"llama", "\"rope_scaling\": {\"rope_type\": \"llama3\"}", TN_ERR_FORMAT, "factor is missing"},
        {"llama", "\"rope_scaling\": 2", TN_ERR_FORMAT, "rope_scaling is no JSON object"},
        {"llama", "\"rope_theta\": 0", TN_ERR_FORMAT, "rope_theta is 0"},
        {"llama", "\"rms_norm_eps\": \"small\"", TN_ERR_FORMAT, "config.json: rms_norm_eps is not a number"},
        {"llama", "\"rope_theta\": Infinity", TN_ERR_FORMAT, "rope_theta is not a number"},
        {"llama", "\"rope_theta\": -1000000000000000019884624838656", TN_ERR_FORMAT, "rope_theta is -1e+30"},
        {"llama", "\"eos_token_id\": [1, \"2\"]", TN_ERR_FORMAT, "eos_token_id"},
        {"llama", "\"mlp_bias\": 1", TN_ERR_FORMAT, "mlp_bias"},
        {"llama", "\"mlp_bias\": true", TN_ERR_FORMAT, "mlp.up_proj.bias is missing"},
        {"llama", "\"cut", TN_ERR_FORMAT, "config.json"},
        {"mistral", "\"sliding_window\": 0", TN_ERR_FORMAT, "sliding_window is 0"},
        {"mistral", "\"layer_types\": [\"full_attention\"]", TN_ERR_UNSUPPORTED, "layer_types"},
        {"qwen2", "\"use_sliding_window\": true, \"max_window_layers\": 1", TN_ERR_UNSUPPORTED,
         "use_sliding_window"},
        {"qwen3", "\"layer_types\": [\"sliding_attention\"]", TN_ERR_UNSUPPORTED, "layer_types"},
    };
    for (size_t i = 0; i < LENGTH(rows); i++)
        check_refused(
            tiny_folder("folder", (tiny_model){.architecture = rows[i].architecture}, rows[i].settings),
            rows[i].status, rows[i].words);
}

TEST(a_folder_that_lacks_a_file_says_which) {
    const char *folder = tiny_folder("lacking", (tiny_model){0}, NULL);
    check_refused(temporary_path("lacking/model.safetensors"), TN_ERR_FORMAT, "open the model's folder");
    assert_int_equal(truncate(temporary_path("lacking/model.safetensors"), 5000), 0);
    check_refused(folder, TN_ERR_FORMAT, "model.safetensors");
    put_text("lacking/model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
    check_refused(folder, TN_ERR_FORMAT, "lacking: model.safetensors: this is only a Git LFS pointer");
    assert_int_equal(unlink(temporary_path("lacking/model.safetensors")), 0);
    check_refused(folder, TN_ERR_IO, "neither model.safetensors nor");
    assert_int_equal(unlink(temporary_path("lacking/config.json")), 0);
    check_refused(folder, TN_ERR_IO, "no config.json");
}

TEST(a_folder_with_an_adapter_is_not_run_as_its_base_model) {
    const char *folder = tiny_folder("adapted", (tiny_model){0}, NULL);
    put_text("adapted/adapter_config.json", "{\"peft_type\": \"LORA\"}");
    check_refused(folder, TN_ERR_UNSUPPORTED, "adapter_config.json");
}

TEST(a_tied_matrix_may_have_the_name_of_the_output) {
    const char *folder = tiny_folder("tied", (tiny_model){0}, NULL);
    tn_model *usual = opened(folder);
    const char *embedding = "model.embed_tokens.weight";
    tn_tensor *matrix = tn_dequantize(s, tn_list_get(s, tn_model_parameters(s, usual), embedding));
    tn_list *weights = tn_load(s, temporary_path("tied/model.safetensors"), NULL);
    tn_list *renamed = TN_LIST(s, {"lm_head.weight", matrix});
    for (size_t i = 0; i < tn_list_count(weights); i++)
        if (strcmp(tn_list_name(weights, i), embedding) != 0)
            tn_list_append(s, renamed, tn_list_name(weights, i), tn_list_at(s, weights, i));
    tn_save(s, temporary_path("tied/model.safetensors"), renamed, NULL);
    tn_model *model = opened(folder);
    assert_same(logits_of(model), logits_of(usual));
    assert_string_equal(tn_list_name(tn_model_parameters(s, model), 0), "lm_head.weight");
    assert_same(logits_of(saved_and_opened(model, NULL)), logits_of(saved_and_opened(usual, NULL)));
}

TEST(an_output_that_the_config_ties_is_used_only_if_it_differs) {
    const char *folder = tiny_folder("both", (tiny_model){0}, NULL),
               *path = temporary_path("both/model.safetensors");
    tn_model *usual = opened(folder);
    size_t count = tn_list_count(tn_model_parameters(s, usual));
    tn_list *weights = tn_load(s, path, NULL);
    tn_tensor *copy = tn_copy(s, tn_list_get(s, weights, "model.embed_tokens.weight"));
    tn_list_append(s, weights, "lm_head.weight", copy);
    tn_save(s, path, weights, NULL);
    assert_int_equal(tn_list_count(tn_model_parameters(s, opened(folder))), count);

    tn_assign(s, copy, tn_negative(s, copy));
    tn_save(s, path, weights, NULL);
    tn_model *untied = opened(folder);
    assert_int_equal(tn_list_count(tn_model_parameters(s, untied)), count + 1);
    assert_near(logits_of(untied), tn_negative(s, logits_of(usual)), 1e-5, 1e-5);
}

TEST(a_text_ends_at_the_ids_of_both_configs) {
    const char *folder = tiny_folder("ends", (tiny_model){0}, "\"eos_token_id\": 7");
    put_text("ends/generation_config.json", "{\"eos_token_id\": [3, 7, 100000, 9]}");
    tn_ints eos = tn_model_eos(opened(folder));
    assert_int_equal(eos.count, 3);
    assert_memory_equal(eos.values, TN_INTS(7, 3, 9).values, 3 * sizeof(int64_t));
}

TEST(a_folder_saved_as_gguf_is_the_same_model_whenever_it_is_quantised) {
    const char *const architectures[] = {"llama", "qwen2", "qwen3"};
    for (size_t i = 0; i < LENGTH(architectures); i++) {
        const char *folder = tiny_folder("folder", (tiny_model){.architecture = architectures[i]}, NULL);
        tn_model *plain = opened(folder);
        assert_near(logits_of(saved_and_opened(plain, NULL)), logits_of(plain), 0, 1e-4);
        tn_model *rounded = tn_model_open(s, folder, TN_OPTIONS(tn_model_options, .quantize = TN_Q4_0));
        tn_tensor *rounded_last = logits_of(saved_and_opened(plain, SAVE(.quantize = TN_Q4_0)));
        assert_same(logits_of(saved_and_opened(rounded, NULL)), rounded_last);
        assert_near(rounded_last, logits_of(rounded), 0, 0.05);
    }
}

#define FOLDER_CASES                                                      \
    CASE(a_config_that_is_damaged_or_not_implemented_is_refused_by_name), \
        CASE(a_folder_that_lacks_a_file_says_which),                      \
        CASE(a_folder_with_an_adapter_is_not_run_as_its_base_model),      \
        CASE(a_tied_matrix_may_have_the_name_of_the_output),              \
        CASE(an_output_that_the_config_ties_is_used_only_if_it_differs),  \
        CASE(a_text_ends_at_the_ids_of_both_configs),                     \
        CASE(a_folder_saved_as_gguf_is_the_same_model_whenever_it_is_quantised)
#else
TEST(a_folder_names_the_package_that_it_needs) {
    check_refused(temporary_folder(), TN_ERR_UNSUPPORTED, "libjansson-dev");
}

#define FOLDER_CASES CASE(a_folder_names_the_package_that_it_needs)
#endif

RUN_TESTS(CASE(metadata_that_is_absurd_inconsistent_or_not_implemented_is_refused_by_name),
          CASE(a_feature_that_is_switched_off_and_a_name_with_no_suffix_change_nothing),
          CASE(tensors_that_are_missing_spare_or_misshapen_are_refused_by_name),
          CASE(a_file_that_is_cut_off_anywhere_is_refused), CASE(a_saved_model_keeps_its_settings),
          CASE(a_saved_model_keeps_its_tokenizer),
          CASE(only_matrices_take_the_dtype_and_none_may_overflow_it), FOLDER_CASES)
