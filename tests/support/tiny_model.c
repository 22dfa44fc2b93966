/* Writing tiny language models, with names and keys that are spelt out apart from the library's tables. */
#include "support/tiny_model.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { QUERIES = TINY_HEADS * TINY_HEAD_SIZE, KEYS = TINY_KEY_HEADS * TINY_HEAD_SIZE, MOST_ENTRIES = 24 };

static const struct {
    const char *in_gguf, *in_folder;
    int64_t rows, columns;
    const char *only_in;
} LAYER[] = {
    {"attn_norm.weight", "input_layernorm.weight", TINY_WIDTH, 0, NULL},
    {"attn_q.weight", "self_attn.q_proj.weight", QUERIES, TINY_WIDTH, NULL},
    {"attn_k.weight", "self_attn.k_proj.weight", KEYS, TINY_WIDTH, NULL},
    {"attn_v.weight", "self_attn.v_proj.weight", KEYS, TINY_WIDTH, NULL},
    {"attn_q.bias", "self_attn.q_proj.bias", QUERIES, 0, "qwen2"},
    {"attn_k.bias", "self_attn.k_proj.bias", KEYS, 0, "qwen2"},
    {"attn_v.bias", "self_attn.v_proj.bias", KEYS, 0, "qwen2"},
    {"attn_q_norm.weight", "self_attn.q_norm.weight", TINY_HEAD_SIZE, 0, "qwen3"},
    {"attn_k_norm.weight", "self_attn.k_norm.weight", TINY_HEAD_SIZE, 0, "qwen3"},
    {"attn_output.weight", "self_attn.o_proj.weight", TINY_WIDTH, QUERIES, NULL},
    {"ffn_norm.weight", "post_attention_layernorm.weight", TINY_WIDTH, 0, NULL},
    {"ffn_gate.weight", "mlp.gate_proj.weight", TINY_MLP_WIDTH, TINY_WIDTH, NULL},
    {"ffn_up.weight", "mlp.up_proj.weight", TINY_MLP_WIDTH, TINY_WIDTH, NULL},
    {"ffn_down.weight", "mlp.down_proj.weight", TINY_WIDTH, TINY_MLP_WIDTH, NULL},
};

static tiny_model with_defaults(tiny_model m) {
    if (!m.architecture) m.architecture = "llama";
    if (!m.depth) m.depth = 2;
    if (!m.context_length) m.context_length = 128;
    return m;
}

static int64_t vocabulary_of(const tiny_model *m) {
    return m->vocabulary ? m->vocabulary : TINY_VOCABULARY;
}

typedef struct {
    const tiny_model *model;
    tn_generator *generator;
    tn_list *list;
} weights;

static void add_weight(weights *w, const char *name, int64_t rows, int64_t columns) {
    tn_tensor *t = columns ? tn_random_uniform(s, w->generator, TN_F32, TN_SHAPE(rows, columns), -0.4, 0.4)
                           : tn_random_uniform(s, w->generator, TN_F32, TN_SHAPE(rows), 0.5, 1.5);
    bool left_out = w->model->without && strcmp(name, w->model->without) == 0;
    if (!left_out && tn_list_find(w->model->tensors, name) < 0) tn_list_append(s, w->list, name, t);
}

static tn_list *weights_of(const tiny_model *m, bool gguf) {
    weights w = {m, tn_generator_new(s, 1, 0), tn_list_new(s)};
    add_weight(&w, gguf ? "token_embd.weight" : "model.embed_tokens.weight", vocabulary_of(m), TINY_WIDTH);
    add_weight(&w, gguf ? "output_norm.weight" : "model.norm.weight", TINY_WIDTH, 0);
    if (m->untied) add_weight(&w, gguf ? "output.weight" : "lm_head.weight", vocabulary_of(m), TINY_WIDTH);
    for (int layer = 0; layer < m->depth; layer++)
        for (size_t i = 0; i < LENGTH(LAYER); i++) {
            if (LAYER[i].only_in && strcmp(LAYER[i].only_in, m->architecture) != 0) continue;
            char name[96];
            snprintf(name, sizeof name, "%s.%d.%s", gguf ? "blk" : "model.layers", layer,
                     gguf ? LAYER[i].in_gguf : LAYER[i].in_folder);
            add_weight(&w, name, LAYER[i].rows, LAYER[i].columns);
        }
    for (size_t i = 0; i < tn_list_count(m->tensors); i++)
        tn_list_append(s, w.list, tn_list_name(m->tensors, i), tn_list_at(s, m->tensors, i));
    return w.list;
}

tn_typed_metadata number_entry(const char *key, tn_dtype dtype, double value) {
    return (tn_typed_metadata){key, TN_METADATA_NUMBER,
                               .numbers = tensor_of(dtype, TN_SCALAR, VALUES(value))};
}

tn_typed_metadata text_entry(const char *key, const char *text) {
    tn_string *string = test_memory(1, sizeof *string);
    *string = (tn_string){text, strlen(text)};
    return (tn_typed_metadata){key, TN_METADATA_STRING, .strings = string, .count = 1};
}

typedef struct {
    tn_typed_metadata entries[MOST_ENTRIES];
    size_t count;
} metadata;

static void put(metadata *all, tn_typed_metadata entry) {
    size_t i = 0;
    while (i < all->count && strcmp(all->entries[i].key, entry.key) != 0)
        i++;
    if (i < all->count) all->entries[i] = all->entries[--all->count];
    assert_true(all->count < MOST_ENTRIES);
    if (entry.type) all->entries[all->count++] = entry;
}

static void put_setting(metadata *all, const tiny_model *m, const char *suffix, tn_dtype dtype,
                        double value) {
    enum { ROOM = 96 };
    char *key = test_memory(ROOM, 1);
    snprintf(key, ROOM, "%s.%s", m->architecture, suffix);
    put(all, number_entry(key, dtype, value));
}

/* GPT-2's alphabet: a printable byte is the character of its own number, and the others count on from 256. */
static tn_string *tokens_of_bytes(void) {
    tn_string *tokens = test_memory(TINY_VOCABULARY, sizeof *tokens);
    char *text = test_memory(256, 2);
    for (int byte = 0, next = 256; byte < 256; byte++, text += 2) {
        int c = (byte > ' ' && byte < 127) || (byte > 160 && byte != 173) ? byte : next++;
        text[0] = (char)(c < 128 ? c : 0xC0 | c >> 6);
        text[1] = (char)(0x80 | (c & 63));
        tokens[byte] = (tn_string){text, c < 128 ? 1 : 2};
    }
    return tokens;
}

static void put_tokenizer(metadata *all, const tiny_model *m) {
    enum { NORMAL = 1, CONTROL = 3 };
    static const char *const MORE[] = {"ab", "<|endoftext|>", "<|im_start|>", "<|im_end|>"};
    static const tn_string MERGE = {"a b", 3};
    tn_string *tokens = tokens_of_bytes();
    int32_t types[TINY_VOCABULARY];
    for (int id = 0; id < TINY_VOCABULARY; id++) {
        if (id >= TINY_MERGED)
            tokens[id] = (tn_string){MORE[id - TINY_MERGED], strlen(MORE[id - TINY_MERGED])};
        types[id] = id > TINY_MERGED ? CONTROL : NORMAL;
    }
    put(all, text_entry("tokenizer.ggml.model", "gpt2"));
    put(all, text_entry("tokenizer.ggml.pre", "smollm"));
    put(all, (tn_typed_metadata){"tokenizer.ggml.tokens", TN_METADATA_STRINGS, .strings = tokens,
                                 .count = TINY_VOCABULARY});
    put(all, (tn_typed_metadata){
                 "tokenizer.ggml.token_type", TN_METADATA_NUMBERS,
                 .numbers = tn_from_data(s, TN_I32, TN_SHAPE(TINY_VOCABULARY), types, sizeof types)});
    put(all,
        (tn_typed_metadata){"tokenizer.ggml.merges", TN_METADATA_STRINGS, .strings = &MERGE, .count = 1});
    put(all, number_entry("tokenizer.ggml.bos_token_id", TN_U32, TINY_END_OF_TEXT));
    put(all, number_entry("tokenizer.ggml.eos_token_id", TN_U32, TINY_IM_END));
    put(all, number_entry("tokenizer.ggml.add_bos_token", TN_BOOL, false));
    if (m->chat_template) put(all, text_entry("tokenizer.chat_template", m->chat_template));
}

const char *tiny_gguf(const char *name, tiny_model model) {
    tiny_model m = with_defaults(model);
    metadata all = {.count = 0};
    put(&all, text_entry("general.architecture", m.architecture));
    put_setting(&all, &m, "context_length", TN_U32, (double)m.context_length);
    put_setting(&all, &m, "embedding_length", TN_U32, TINY_WIDTH);
    put_setting(&all, &m, "feed_forward_length", TN_U32, TINY_MLP_WIDTH);
    put_setting(&all, &m, "block_count", TN_U32, (double)m.depth);
    put_setting(&all, &m, "attention.head_count", TN_U32, TINY_HEADS);
    put_setting(&all, &m, "attention.head_count_kv", TN_U32, TINY_KEY_HEADS);
    put_setting(&all, &m, "attention.layer_norm_rms_epsilon", TN_F32, 1e-6);
    if (!m.vocabulary) put_tokenizer(&all, &m);
    for (size_t i = 0; i < LENGTH(m.changes) && m.changes[i].key; i++)
        put(&all, m.changes[i]);
    const char *path = temporary_path(name);
    tn_save(s, path, weights_of(&m, true),
            TN_OPTIONS(tn_save_options, .format = TN_FILE_GGUF, .typed_metadata = all.entries,
                       .typed_metadata_count = all.count));
    assert_ok();
    return path;
}

const char *tiny_folder(const char *name, tiny_model model, const char *settings) {
    tiny_model m = with_defaults(model);
    const char *folder = temporary_path(name);
    mkdir(folder, 0700);
    char path[1024], config[2048];
    int length = snprintf(
        config, sizeof config,
        "{\"model_type\": \"%s\", \"vocab_size\": %d, \"hidden_size\": %d, \"intermediate_size\": %d, "
        "\"num_hidden_layers\": %d, \"num_attention_heads\": %d, \"num_key_value_heads\": %d, \"head_dim\": "
        "%d, "
        "\"max_position_embeddings\": %d, \"tie_word_embeddings\": %s%s%s}",
        m.architecture, (int)vocabulary_of(&m), TINY_WIDTH, TINY_MLP_WIDTH, (int)m.depth, TINY_HEADS,
        TINY_KEY_HEADS, TINY_HEAD_SIZE, (int)m.context_length, m.untied ? "false" : "true",
        settings ? ", " : "", settings ? settings : "");
    assert_in_range(length, 1, sizeof config - 1);
    snprintf(path, sizeof path, "%s/config.json", folder);
    tn_save_bytes(s, path, config, (size_t)length);
    snprintf(path, sizeof path, "%s/model.safetensors", folder);
    tn_save(s, path, weights_of(&m, false), NULL);
    assert_ok();
    return folder;
}
