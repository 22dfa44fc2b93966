/* A language model's settings from a GGUF file, as llama.cpp reads them. */
#include "language/metadata.h"

#include "base/arithmetic.h"
#include "base/scope.h"
#include "language/weights.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *const LANGUAGE_EOS_KEYS[3] = {"tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id",
                                          "tokenizer.ggml.eom_token_id"};

/* As a fallback: the key must be there. */
static const double NEEDED = -1;

language_keys language_keys_for(language_architecture architecture) {
    static const char *const SUFFIXES[KEY_COUNT] = {
        [KEY_VOCABULARY] = "vocab_size",
        [KEY_WIDTH] = "embedding_length",
        [KEY_MLP_WIDTH] = "feed_forward_length",
        [KEY_DEPTH] = "block_count",
        [KEY_CONTEXT_LENGTH] = "context_length",
        [KEY_HEADS] = "attention.head_count",
        [KEY_KEY_HEADS] = "attention.head_count_kv",
        [KEY_HEAD_SIZE] = "attention.key_length",
        [KEY_VALUE_SIZE] = "attention.value_length",
        [KEY_WINDOW] = "attention.sliding_window",
        [KEY_EPSILON] = "attention.layer_norm_rms_epsilon",
        [KEY_CAUSAL] = "attention.causal",
        [KEY_ROPE_SIZE] = "rope.dimension_count",
        [KEY_ROPE_BASE] = "rope.freq_base",
        [KEY_ROPE_SCALING] = "rope.scaling.type",
        [KEY_ROPE_SCALE] = "rope.scaling.factor",
        [KEY_OLD_ROPE_SCALE] = "rope.scale_linear",
        [KEY_ROPE_GAIN] = "rope.scaling.attn_factor",
        [KEY_ROPE_ORIGINAL_LENGTH] = "rope.scaling.original_context_length",
        [KEY_ROPE_FINETUNED] = "rope.scaling.finetuned",
        [KEY_LAYER_NORM_EPSILON] = "attention.layer_norm_epsilon",
        [KEY_LAYOUT] = "tensor_data_layout",
    };
    language_keys keys;
    for (int k = 0; k < KEY_COUNT; k++)
        snprintf(keys.of[k], sizeof keys.of[k], "%s.%s", language_architecture_name(architecture),
                 SUFFIXES[k]);
    return keys;
}

static double number_at(tn_scope *s, tn_file *file, const char *key, double fallback) {
    const tn_typed_metadata *entry = tn_file_typed_metadata(file, key);
    if (!entry && fallback == NEEDED) tn_fail(s, TN_ERR_FORMAT, "%s is missing", key);
    if (entry && entry->type == TN_METADATA_NUMBERS)
        tn_fail(s, TN_ERR_UNSUPPORTED, "%s for each layer is not implemented", key);
    if (entry && !entry->numbers) tn_fail(s, TN_ERR_FORMAT, "%s is not a number", key);
    return entry ? tn_item_float(s, entry->numbers) : fallback;
}

static int64_t size_at(tn_scope *s, tn_file *file, const char *key, double fallback) {
    return language_size(s, key, number_at(s, file, key, fallback));
}

static double positive_at(tn_scope *s, tn_file *file, const char *key, double fallback) {
    return language_positive(s, key, number_at(s, file, key, fallback));
}

static const char *text_at(tn_scope *s, tn_file *file, const char *key, const char *fallback) {
    const tn_typed_metadata *entry = tn_file_typed_metadata(file, key);
    if (entry && entry->type == TN_METADATA_STRING) return entry->strings->bytes;
    if (entry) tn_fail(s, TN_ERR_FORMAT, "%s is not a string", key);
    return fallback;
}

static void require_value(tn_scope *s, tn_file *file, const char *key, int64_t implemented) {
    double value = number_at(s, file, key, (double)implemented);
    if (value != (double)implemented)
        tn_fail(s, TN_ERR_UNSUPPORTED, "%s is %g, and only %" PRId64 " is implemented", key, value,
                implemented);
}

static language_architecture read_architecture(tn_scope *s, tn_file *file) {
    const char *name = text_at(s, file, "general.architecture", "");
    for (language_architecture a = LLAMA; a < ARCHITECTURE_COUNT; a++)
        if (strcmp(name, language_architecture_name(a)) == 0) return a;
    if (!*name) tn_fail(s, TN_ERR_FORMAT, "general.architecture is missing, so this is no language model");
    tn_fail(s, TN_ERR_UNSUPPORTED, "general.architecture is '%.100s', and Tenon runs llama, qwen2 and qwen3",
            name);
    return LLAMA;
}

/* Any other key of the architecture's may change the result, unless it is 0, which switches a feature off. */
static void refuse_unknown_keys(tn_scope *s, tn_file *file, const language_keys *keys) {
    size_t prefix = strcspn(keys->of[0], ".") + 1;
    for (size_t i = 0; scope_poll(s) && tn_file_metadata(file, i).key; i++) {
        tn_metadata line = tn_file_metadata(file, i);
        bool harmless = strncmp(line.key, keys->of[0], prefix) != 0;
        for (int k = 0; k < KEY_COUNT && !harmless; k++)
            harmless = strcmp(line.key, keys->of[k]) == 0;
        if (harmless) continue;
        const tn_typed_metadata *entry = tn_file_typed_metadata(file, line.key);
        if (!entry || entry->type != TN_METADATA_NUMBER || tn_item_float(s, entry->numbers) != 0)
            tn_fail(s, TN_ERR_UNSUPPORTED, "%.200s is %.100s, which is not implemented", line.key,
                    line.value);
    }
}

static void read_sizes(tn_scope *s, tn_file *file, const language_keys *keys, language_settings *out) {
    out->width = size_at(s, file, keys->of[KEY_WIDTH], NEEDED);
    out->mlp_width = size_at(s, file, keys->of[KEY_MLP_WIDTH], NEEDED);
    out->depth = size_at(s, file, keys->of[KEY_DEPTH], NEEDED);
    out->context_length = size_at(s, file, keys->of[KEY_CONTEXT_LENGTH], NEEDED);
    out->heads = size_at(s, file, keys->of[KEY_HEADS], NEEDED);
    out->key_heads = size_at(s, file, keys->of[KEY_KEY_HEADS], (double)out->heads);
    int64_t share = out->width / out->heads;
    out->head_size = size_at(s, file, keys->of[KEY_HEAD_SIZE], (double)share);
    out->epsilon = positive_at(s, file, keys->of[KEY_EPSILON], NEEDED);
    if (number_at(s, file, keys->of[KEY_WINDOW], 0) != 0)
        out->window = size_at(s, file, keys->of[KEY_WINDOW], NEEDED);
    require_value(s, file, keys->of[KEY_VALUE_SIZE], out->head_size);
    require_value(s, file, keys->of[KEY_CAUSAL], true);
}

static void read_rope(tn_scope *s, tn_file *file, const language_keys *keys, language_settings *out) {
    const char *scaling = text_at(s, file, keys->of[KEY_ROPE_SCALING], "linear");
    bool linear = strcmp(scaling, "linear") == 0;
    if (!linear && strcmp(scaling, "none") != 0)
        tn_fail(s, TN_ERR_UNSUPPORTED, "%s is '%.100s', which is not implemented", keys->of[KEY_ROPE_SCALING],
                scaling);
    double scale =
        number_at(s, file, keys->of[KEY_ROPE_SCALE], number_at(s, file, keys->of[KEY_OLD_ROPE_SCALE], 0));
    out->rope_scale = linear && scale != 0 ? language_positive(s, keys->of[KEY_ROPE_SCALE], scale) : 1;
    out->rope_base = positive_at(s, file, keys->of[KEY_ROPE_BASE], 10000);
    require_value(s, file, keys->of[KEY_ROPE_SIZE], out->head_size);
    require_value(s, file, keys->of[KEY_ROPE_GAIN], 1);

    if (tn_file_find(file, LANGUAGE_ROPE_FACTORS) < 0) return;
    size_t member = language_find_weight(s, file, LANGUAGE_ROPE_FACTORS, TN_SHAPE(out->head_size / 2));
    out->rope_factors = tn_astype(s, tn_file_read(s, file, member), TN_F32);
}

tn_file *language_read_gguf(tn_scope *s, const char *path, tn_tensor *content, language_settings *settings) {
    tn_file *file =
        tn_file_open(s, path, TN_OPTIONS(tn_load_options, .format = TN_FILE_GGUF, .content = content));
    if (number_at(s, file, "split.count", 1) > 1)
        tn_fail(s, TN_ERR_UNSUPPORTED, "split.count is above 1; merge the parts with llama-gguf-split");
    settings->origin = FROM_GGUF;
    settings->architecture = read_architecture(s, file);
    language_keys keys = language_keys_for(settings->architecture);
    read_sizes(s, file, &keys, settings);
    if (!language_check_heads(s, settings)) return NULL;
    read_rope(s, file, &keys, settings);
    refuse_unknown_keys(s, file, &keys);

    language_infer_from_weights(s, file, settings);
    settings->has[HEAD_NORMS] = settings->architecture == QWEN3;
    settings->vocabulary = size_at(s, file, keys.of[KEY_VOCABULARY], (double)settings->vocabulary);
    for (size_t i = 0; i < COUNT_OF(LANGUAGE_EOS_KEYS); i++)
        language_add_eos(s, settings, number_at(s, file, LANGUAGE_EOS_KEYS[i], MOST_SIZE));
    return file;
}
