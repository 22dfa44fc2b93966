/* Saving a language model as the GGUF file that llama.cpp expects. */
#include "base/arithmetic.h"
#include "base/scope.h"
#include "language/language.h"
#include "language/metadata.h"
#include "language/transformer.h"
#include "language/weights.h"

#include <string.h>
#include <tenon/tenon.h>

/* In each head, moves rows i and i + size / 2 to 2 i and 2 i + 1. */
static tn_tensor *interleave_rows(tn_scope *s, tn_tensor *rows, int64_t head_size) {
    tn_tensor *halves = tn_reshape(s, rows, TN_SHAPE(tn_dim(s, rows, 0) / head_size, 2, head_size / 2, -1));
    return tn_reshape(s, tn_contiguous(s, tn_permute_dims(s, halves, TN_AXES(0, 2, 1, 3))), tn_shape(rows));
}

/* A quantised weight's blocks are moved, so that it is not rounded again. */
static tn_tensor *interleaved(tn_scope *s, tn_tensor *weight, int64_t head_size) {
    tn_encoding encoding = tn_encoding_of(weight);
    if (encoding == TN_UNENCODED || encoding == TN_PACKED)
        return interleave_rows(s, tn_dequantize(s, weight), head_size);
    size_t bytes = tn_encoded_bytes(s, encoding, tn_shape(weight));
    tn_tensor *blocks = tn_empty(s, TN_U8, TN_SHAPE((int64_t)bytes));
    tn_read_blocks(s, weight, tn_data_mut(s, blocks, TN_U8), bytes);
    blocks = interleave_rows(s, tn_reshape(s, blocks, TN_SHAPE(tn_dim(s, weight, 0), -1)), head_size);
    return tn_from_blocks(s, encoding, tn_shape(weight), tn_data(s, blocks, TN_U8), bytes);
}

static tn_list *tensors_of(tn_scope *s, const transformer *t) {
    const language_settings *c = &t->settings;
    bool reorders =
        language_interleaves(c->architecture, FROM_GGUF) && !language_interleaves(c->architecture, c->origin);
    size_t count;
    const language_weight *weights = language_weights(s, c, &count);
    tn_list *tensors = tn_list_new(s);
    if (c->rope_factors) tn_list_append(s, tensors, LANGUAGE_ROPE_FACTORS, c->rope_factors);
    tn_mark mark = tn_scope_mark(s);
    for (size_t i = 0; i < count && scope_ok(s); i++) {
        tn_tensor *weight = tn_list_at(s, t->parameters, i);
        /* A variable may have any float dtype, and llama.cpp takes only some. */
        if (tn_rank(weight) == 1 || tn_dtype_of(weight) == TN_F64) weight = tn_astype(s, weight, TN_F32);
        if (reorders && weights[i].rotated) weight = interleaved(s, weight, c->head_size);
        tn_list_append(s, tensors, weights[i].names[FROM_GGUF], weight);
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    return tensors;
}

enum { MOST_OWN_ENTRIES = KEY_COUNT + 8 };

typedef struct {
    tn_typed_metadata *entries;
    size_t count;
} metadata;

static void add_number(tn_scope *s, metadata *m, const char *key, tn_dtype dtype, double value) {
    tn_tensor *number = tn_astype(s, tn_from_data(s, TN_F64, TN_SCALAR, &value, sizeof value), dtype);
    m->entries[m->count++] = (tn_typed_metadata){.key = key, .type = TN_METADATA_NUMBER, .numbers = number};
}

static void add_size(tn_scope *s, metadata *m, const char *key, int64_t value) {
    add_number(s, m, key, TN_U32, (double)value);
}

static void add_text(tn_scope *s, metadata *m, const char *key, const char *text) {
    tn_string *string = scope_scratch(s, 1, sizeof *string);
    if (string) *string = tn_string_of(text);
    m->entries[m->count++] = (tn_typed_metadata){.key = key, .type = TN_METADATA_STRING, .strings = string};
}

static void add_all(metadata *m, const tn_typed_metadata *entries, size_t count) {
    for (size_t i = 0; i < count; i++)
        m->entries[m->count++] = entries[i];
}

static void add_settings(tn_scope *s, metadata *m, const language_settings *c, const language_keys *keys) {
    add_text(s, m, "general.architecture", language_architecture_name(c->architecture));
    add_size(s, m, "general.quantization_version", 2);
    add_size(s, m, keys->of[KEY_VOCABULARY], c->vocabulary);
    add_size(s, m, keys->of[KEY_WIDTH], c->width);
    add_size(s, m, keys->of[KEY_MLP_WIDTH], c->mlp_width);
    add_size(s, m, keys->of[KEY_DEPTH], c->depth);
    add_size(s, m, keys->of[KEY_CONTEXT_LENGTH], c->context_length);
    add_size(s, m, keys->of[KEY_HEADS], c->heads);
    add_size(s, m, keys->of[KEY_KEY_HEADS], c->key_heads);
    add_size(s, m, keys->of[KEY_HEAD_SIZE], c->head_size);
    add_size(s, m, keys->of[KEY_VALUE_SIZE], c->head_size);
    if (c->window) add_size(s, m, keys->of[KEY_WINDOW], c->window);
    add_number(s, m, keys->of[KEY_EPSILON], TN_F32, c->epsilon);
    add_size(s, m, keys->of[KEY_ROPE_SIZE], c->head_size);
    add_number(s, m, keys->of[KEY_ROPE_BASE], TN_F32, c->rope_base);
    if (c->rope_scale == 1) return;
    add_text(s, m, keys->of[KEY_ROPE_SCALING], "linear");
    add_number(s, m, keys->of[KEY_ROPE_SCALE], TN_F32, c->rope_scale);
}

/* -1 if there is none. */
static int64_t id_at(tn_scope *s, const metadata *m, const char *key) {
    for (size_t i = 0; i < m->count; i++)
        if (strcmp(m->entries[i].key, key) == 0) return tn_item_int(s, m->entries[i].numbers);
    return -1;
}

/* Gives the model's ids that the tokenizer did not name to the keys that it left free. */
static void add_eos(tn_scope *s, metadata *m, const language_settings *c) {
    for (size_t i = 0; i < c->eos_count; i++) {
        const char *free_key = NULL;
        bool named = false;
        for (size_t k = COUNT_OF(LANGUAGE_EOS_KEYS); k-- > 0;) {
            int64_t id = id_at(s, m, LANGUAGE_EOS_KEYS[k]);
            if (id < 0) free_key = LANGUAGE_EOS_KEYS[k];
            named |= id == c->eos[i];
        }
        if (free_key && !named) add_size(s, m, free_key, c->eos[i]);
    }
}

static bool check(tn_scope *s, const language_settings *c, const tn_save_options *o) {
    if (o->format && o->format != TN_FILE_GGUF) tn_fail(s, TN_ERR_ARGUMENT, "the format must be GGUF");
    if (o->dtype && o->dtype != TN_F32 && o->dtype != TN_F16 && o->dtype != TN_BF16)
        tn_fail(s, TN_ERR_DTYPE, "a model's matrices are saved as f32, f16 or bf16");
    if (o->typed_metadata_count) scope_require(s, o->typed_metadata, "typed_metadata");
    if (o->typed_metadata_count > MOST_SIZE) tn_fail(s, TN_ERR_LIMIT, "there is too much metadata");
    if (c->architecture != LLAMA && (c->rope_factors || c->has[OUTPUT_BIAS]))
        tn_fail(s, TN_ERR_UNSUPPORTED, "GGUF's %s has no %s", language_architecture_name(c->architecture),
                c->rope_factors ? "rope of the type llama3" : "attention_bias");
    return scope_ok(s);
}

void language_save(tn_scope *s, const char *path, const tn_model *model, const tn_typed_metadata *tokenizer,
                   size_t count, tn_save_options o) {
    const transformer *t = transformer_of(model);
    const language_settings *c = &t->settings;
    if (!check(s, c, &o)) return;
    metadata m = {scope_scratch(s, MOST_OWN_ENTRIES + count + o.typed_metadata_count, sizeof *m.entries), 0};
    if (!m.entries) return;
    language_keys keys = language_keys_for(c->architecture);
    add_settings(s, &m, c, &keys);
    add_all(&m, tokenizer, count);
    if (!tokenizer) add_text(s, &m, "tokenizer.ggml.model", "none");
    add_eos(s, &m, c);
    add_all(&m, o.typed_metadata, o.typed_metadata_count);

    tn_list *tensors = tensors_of(s, t);
    o.size = sizeof o;
    o.format = TN_FILE_GGUF;
    o.typed_metadata = m.entries;
    o.typed_metadata_count = m.count;
    tn_save(s, path, tensors, &o);
}
