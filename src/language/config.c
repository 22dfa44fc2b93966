/* A language model's settings from a Hugging Face folder, as versions 4 and 5 of `transformers` read them. */
#include "base/scope.h"
#include "language/settings.h"

#ifdef TENON_HAVE_JANSSON
#include "base/arithmetic.h"
#include "base/model_files.h"
#include "language/weights.h"

#include <string.h>

/* As a fallback: the key must be there. */
static const double NEEDED = -1;

typedef struct {
    const char *model_type;
    language_architecture architecture;
    bool reads_attention_bias, reads_mlp_bias;
    double context_length, head_size, window; /* what a config that lacks the key means; 0 for none */
} family;

static const family FAMILIES[] = {
    {"llama", LLAMA, .context_length = 2048, .reads_attention_bias = true, .reads_mlp_bias = true},
    {"mistral", LLAMA, .context_length = 131072, .window = 4096},
    {"qwen2", QWEN2, .context_length = 32768},
    {"qwen3", QWEN3, .context_length = 32768, .head_size = 128, .reads_attention_bias = true},
};

/* NULL for null, too. */
static json_t *value_at(json_t *object, const char *key) {
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

static double number_at(tn_scope *s, json_t *object, const char *key, double fallback) {
    json_t *value = value_at(object, key);
    if (!value && fallback == NEEDED) tn_fail(s, TN_ERR_FORMAT, "%s is missing", key);
    if (value && !json_is_number(value)) tn_fail(s, TN_ERR_FORMAT, "%s is not a number", key);
    return value ? json_number_value(value) : fallback;
}

static int64_t size_at(tn_scope *s, json_t *object, const char *key, double fallback) {
    return language_size(s, key, number_at(s, object, key, fallback));
}

static double positive_at(tn_scope *s, json_t *object, const char *key, double fallback) {
    return language_positive(s, key, number_at(s, object, key, fallback));
}

static bool flag_at(tn_scope *s, json_t *object, const char *key, bool fallback) {
    json_t *value = value_at(object, key);
    if (value && !json_is_boolean(value)) tn_fail(s, TN_ERR_FORMAT, "%s is neither true nor false", key);
    return value ? json_is_true(value) : fallback;
}

static const char *text_at(tn_scope *s, json_t *object, const char *key, const char *fallback) {
    json_t *value = value_at(object, key);
    if (value && !json_is_string(value)) tn_fail(s, TN_ERR_FORMAT, "%s is not a string", key);
    return json_is_string(value) ? json_string_value(value) : fallback;
}

static const family *read_family(tn_scope *s, json_t *config) {
    const char *type = text_at(s, config, "model_type", "");
    for (size_t i = 0; i < COUNT_OF(FAMILIES); i++)
        if (strcmp(type, FAMILIES[i].model_type) == 0) return &FAMILIES[i];
    if (!*type) tn_fail(s, TN_ERR_FORMAT, "model_type is missing");
    tn_fail(s, TN_ERR_UNSUPPORTED, "model_type is '%.100s', and Tenon runs llama, mistral, qwen2 and qwen3",
            type);
    return NULL;
}

static void refuse_unimplemented(tn_scope *s, json_t *config) {
    static const char *const KEYS[] = {"quantization_config", "quantization", "per_layer_config"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (value_at(config, KEYS[i])) tn_fail(s, TN_ERR_UNSUPPORTED, "%s is not implemented", KEYS[i]);
    const char *activation = text_at(s, config, "hidden_act", "silu");
    if (strcmp(activation, "silu") != 0 && strcmp(activation, "swish") != 0)
        tn_fail(s, TN_ERR_UNSUPPORTED, "hidden_act is '%.100s', and only silu is implemented", activation);
    if (!flag_at(s, config, "is_causal", true))
        tn_fail(s, TN_ERR_UNSUPPORTED, "is_causal is false, and only causal attention is implemented");
}

static void read_sizes(tn_scope *s, json_t *config, const family *f, language_settings *out) {
    out->vocabulary = size_at(s, config, "vocab_size", NEEDED);
    out->width = size_at(s, config, "hidden_size", NEEDED);
    out->mlp_width = size_at(s, config, "intermediate_size", NEEDED);
    out->depth = size_at(s, config, "num_hidden_layers", NEEDED);
    out->heads = size_at(s, config, "num_attention_heads", NEEDED);
    out->key_heads = size_at(s, config, "num_key_value_heads", (double)out->heads);
    int64_t share = out->width / out->heads;
    out->head_size = size_at(s, config, "head_dim", f->head_size > 0 ? f->head_size : (double)share);
    out->context_length = size_at(s, config, "max_position_embeddings", f->context_length);
    out->epsilon = positive_at(s, config, "rms_norm_eps", 1e-6);
}

static void read_groups(tn_scope *s, json_t *config, const family *f, language_settings *out) {
    out->has[CORE_WEIGHTS] = true;
    out->has[UNTIED_OUTPUT] = !flag_at(s, config, "tie_word_embeddings", false);
    out->has[OUTPUT_BIAS] = f->reads_attention_bias && flag_at(s, config, "attention_bias", false);
    out->has[QKV_BIASES] = out->has[OUTPUT_BIAS] || f->architecture == QWEN2;
    out->has[MLP_BIASES] = f->reads_mlp_bias && flag_at(s, config, "mlp_bias", false);
    out->has[HEAD_NORMS] = f->architecture == QWEN3;
}

/* A Mistral has one window for all its layers, or none if the key is null. */
static void read_window(tn_scope *s, json_t *config, const family *f, language_settings *out) {
    bool windowed = !json_is_null(json_object_get(config, "sliding_window"));
    if (windowed && f->window > 0) out->window = size_at(s, config, "sliding_window", f->window);
    if (windowed && f->architecture != LLAMA && flag_at(s, config, "use_sliding_window", false) &&
        number_at(s, config, "max_window_layers", 28) < (double)out->depth)
        tn_fail(s, TN_ERR_UNSUPPORTED, "use_sliding_window is not implemented");

    const char *expected = out->window ? "sliding_attention" : "full_attention";
    json_t *types = value_at(config, "layer_types");
    for (size_t i = 0; i < json_array_size(types); i++) {
        const char *type = json_string_value(json_array_get(types, i));
        if (!type || strcmp(type, expected) != 0)
            tn_fail(s, TN_ERR_UNSUPPORTED, "layer_types other than '%s' are not implemented", expected);
    }
}

/* Llama 3 slows the pairs that turn seldom in its original context, leaves the quick ones, and blends. */
static tn_tensor *llama3_factors(tn_scope *s, json_t *config, json_t *rope, const language_settings *plain) {
    static const double TURN = 6.283185307179586;
    static const char ORIGINAL[] = "original_max_position_embeddings";
    double factor = positive_at(s, rope, "factor", NEEDED);
    double low = positive_at(s, rope, "low_freq_factor", NEEDED);
    double high = positive_at(s, rope, "high_freq_factor", NEEDED);
    double original =
        positive_at(s, config, ORIGINAL, number_at(s, rope, ORIGINAL, (double)plain->context_length));
    if (high < low) tn_fail(s, TN_ERR_FORMAT, "high_freq_factor is below low_freq_factor");

    tn_tensor *factors = language_frequencies(s, plain);
    double *each = tn_data_mut(s, factors, TN_F64);
    for (int64_t i = 0; each && i < tn_count(factors); i++) {
        double turns = original * each[i] / TURN;
        double kept = turns <= low ? 0 : turns >= high ? 1 : (turns - low) / (high - low);
        each[i] = 1 / (kept + (1 - kept) / factor);
    }
    return tn_astype(s, factors, TN_F32);
}

/* Version 4 writes rope_theta and rope_scaling, and version 5 puts both in rope_parameters. */
static void read_rope(tn_scope *s, json_t *config, language_settings *out) {
    const char *key = value_at(config, "rope_scaling") ? "rope_scaling" : "rope_parameters";
    json_t *rope = value_at(config, key);
    if (rope && !json_is_object(rope)) tn_fail(s, TN_ERR_FORMAT, "%s is no JSON object", key);
    if (value_at(rope, "full_attention") || value_at(rope, "sliding_attention"))
        tn_fail(s, TN_ERR_UNSUPPORTED, "%s for each type of layer are not implemented", key);
    if (number_at(s, rope, "partial_rotary_factor", number_at(s, config, "partial_rotary_factor", 1)) != 1)
        tn_fail(s, TN_ERR_UNSUPPORTED, "a partial_rotary_factor other than 1 is not implemented");
    out->rope_base = positive_at(s, rope, "rope_theta", number_at(s, config, "rope_theta", 10000));
    out->rope_scale = 1;

    /* "dynamic" departs from the default only past the context length, where no sequence goes. */
    const char *type = text_at(s, rope, "rope_type", text_at(s, rope, "type", "default"));
    if (strcmp(type, "linear") == 0)
        out->rope_scale = positive_at(s, rope, "factor", NEEDED);
    else if (strcmp(type, "llama3") == 0)
        out->rope_factors = llama3_factors(s, config, rope, out);
    else if (strcmp(type, "default") != 0 && strcmp(type, "dynamic") != 0)
        tn_fail(s, TN_ERR_UNSUPPORTED, "%s of the type '%.100s' is not implemented", key, type);
}

static void read_eos(tn_scope *s, json_t *config, language_settings *out) {
    json_t *ids = value_at(config, "eos_token_id");
    size_t count = json_is_array(ids) ? json_array_size(ids) : ids != NULL;
    for (size_t i = 0; i < count && scope_ok(s); i++) {
        json_t *id = json_is_array(ids) ? json_array_get(ids, i) : ids;
        if (!json_is_integer(id))
            tn_fail(s, TN_ERR_FORMAT, "eos_token_id is not an integer or a list of them");
        language_add_eos(s, out, json_number_value(id));
    }
}

static void read_config(tn_scope *s, json_t *config, language_settings *out) {
    const family *f = read_family(s, config);
    if (!f) return;
    out->origin = FROM_FOLDER;
    out->architecture = f->architecture;
    refuse_unimplemented(s, config);
    read_sizes(s, config, f, out);
    if (!language_check_heads(s, out)) return;
    read_groups(s, config, f, out);
    read_window(s, config, f, out);
    read_rope(s, config, out);
    read_eos(s, config, out);
}

/* Returns whether the file is there. */
static bool read_file(tn_scope *s, const char *folder, const char *name, language_settings *out,
                      void (*read)(tn_scope *s, json_t *config, language_settings *out)) {
    const char *path = model_file_find(s, folder, name);
    if (!path) return false;
    json_t *config = model_config_load(s, path);
    if (!config) return true;
    read(s, config, out);
    if (!scope_ok(s)) scope_add_context(s, "%s", name);
    return true;
}

tn_file *language_read_folder(tn_scope *s, const char *path, language_settings *settings) {
    /* `transformers` would apply it, so the weights beside it are not the model that is meant. */
    if (model_file_find(s, path, "adapter_config.json"))
        tn_fail(s, TN_ERR_UNSUPPORTED,
                "the folder has an adapter_config.json, and adapters such as LoRA are not implemented; merge "
                "it into the weights with PEFT's merge_and_unload and save them in a new folder, or move "
                "that file away to run the base model");
    if (!read_file(s, path, "config.json", settings, read_config))
        tn_fail(s, TN_ERR_IO, "the folder has no config.json");
    read_file(s, path, "generation_config.json", settings, read_eos);
    const char *weights = model_file_find(s, path, "model.safetensors");
    if (!weights) weights = model_file_find(s, path, "model.safetensors.index.json");
    if (!weights)
        tn_fail(s, TN_ERR_IO, "the folder has neither model.safetensors nor model.safetensors.index.json");
    tn_file *file = tn_file_open(s, weights, NULL);
    language_infer_tying(s, file, weights, settings);
    return file;
}

#else

tn_file *language_read_folder(tn_scope *s, const char *path, language_settings *settings) {
    (void)path, (void)settings;
    tn_fail(s, TN_ERR_UNSUPPORTED,
            "this build has no reader of a model's folder; install libjansson-dev (Debian) or jansson "
            "(Homebrew) and build Tenon again");
    return NULL;
}

#endif
