/* The input is a language model: a config.json if it starts with a brace, and otherwise a GGUF file's header.
 */
#include "fuzz/fuzz.h"
#include "support/tiny_model.h"

#include <limits.h>

static const tiny_model SMALLEST = {.depth = 1, .vocabulary = 3};

/* The weights are always the same. Those after a header are of a byte that is a sound number in any dtype. */
static const char *put_model(bytes input) {
#ifdef TENON_HAVE_JANSSON
    static char folder[PATH_MAX];
    if (input.length && input.data[0] == '{') {
        if (!*folder) snprintf(folder, sizeof folder, "%s", tiny_folder("folder", SMALLEST, NULL));
        put_bytes("folder/config.json", input);
        return folder;
    }
#endif
    static char weights[8192];
    bytes parts[] = {input, {memset(weights, 0x3c, sizeof weights), sizeof weights}};
    return put_parts("input.gguf", parts, LENGTH(parts));
}

/* Whatever opens must run, as far as its context goes. */
void fuzz(tn_scope *capped, bytes input) {
    const char *path = put_model(input);
    tn_model *model = tn_model_open(capped, path, NULL);
    if (refused(capped, path)) return;
    int64_t vocabulary = tn_signature_at(tn_model_outputs(model), 0)->shape.values[2];
    for (size_t i = 0; i < tn_model_eos(model).count; i++)
        assert_in_range(tn_model_eos(model).values[i], 0, vocabulary - 1);
    int64_t length = tn_model_context_length(model) < 3 ? tn_model_context_length(model) : 3;
    tn_tensor *ids = tn_full(s, TN_I64, TN_SHAPE(length), tn_int(s, vocabulary - 1));
    assert_int_equal(tn_count(tn_decoder_feed(s, tn_decoder_new(s, model), ids)), vocabulary);
    assert_ok();
}

static void add_gguf_seed(tiny_model model) {
    model.depth = SMALLEST.depth;
    model.vocabulary = SMALLEST.vocabulary;
    const char *path = tiny_gguf("seed.gguf", model);
    tn_model_save_gguf(s, path, tn_model_open(s, path, NULL), NULL, SAVE(.quantize = TN_Q4_0));
    tn_file *file = tn_file_open(s, path, NULL);
    const char *last = tn_file_name(file, tn_file_count(file) - 1);
    bytes header = content_of(path), rest = header;
    enum { AFTER_NAME = 32 }; /* the rank, two sizes, the type and the offset */
    header.length = take_until(&rest, last).length + strlen(last) + AFTER_NAME;
    assert_non_null(tn_model_open(s, put_model(header), NULL));
    add_seed(header);
}

void make_seeds(void) {
    add_gguf_seed((tiny_model){.architecture = "qwen2", .untied = true});
    add_gguf_seed((tiny_model){.architecture = "qwen3"});
    add_gguf_seed((tiny_model){.tensors = TN_LIST(s, {"rope_freqs.weight", VECTOR(TN_F32, 1, 2, 4, 8)}),
                               .changes = {number_entry("llama.attention.sliding_window", TN_U32, 2),
                                           number_entry("llama.rope.scaling.factor", TN_F32, 2),
                                           number_entry("tokenizer.ggml.eos_token_id", TN_U32, 1)}});
#ifdef TENON_HAVE_JANSSON
    static const char *const SETTINGS[][2] = {
        {"llama",
         "\"rope_theta\": 5e5, \"rms_norm_eps\": 1e-5, \"eos_token_id\": [1, 2], \"rope_scaling\": "
         "{\"rope_type\": \"llama3\", \"factor\": 8, \"low_freq_factor\": 1, \"high_freq_factor\": 4, "
         "\"original_max_position_embeddings\": 64}"},
        {"llama", "\"rope_parameters\": {\"type\": \"linear\", \"factor\": 2}, \"attention_bias\": false"},
        {"mistral",
         "\"sliding_window\": 2, \"hidden_act\": \"silu\", \"layer_types\": [\"sliding_attention\"]"},
        {"qwen2", "\"use_sliding_window\": true, \"max_window_layers\": 1, \"eos_token_id\": 0"},
    };
    for (size_t i = 0; i < LENGTH(SETTINGS); i++) {
        tiny_model model = SMALLEST;
        model.architecture = SETTINGS[i][0];
        tiny_folder("seed", model, SETTINGS[i][1]);
        add_seed(content_of(temporary_path("seed/config.json")));
    }
#endif
}
