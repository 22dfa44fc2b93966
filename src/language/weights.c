/* The table of a language model's weights, and reading them from its file. */
#include "language/weights.h"

#include "base/arithmetic.h"
#include "base/scope.h"
#include "language/metadata.h"
#include "language/transformer.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <tenon/tenon.h>

typedef enum { NO_AXIS, VOCABULARY, WIDTH, MLP_WIDTH, HEAD, QUERIES, KEYS, AXIS_COUNT } axis;

typedef struct {
    const char *names[ORIGIN_COUNT];
    size_t offset;
    axis rows, columns;
    weight_group group;
    bool rotated;
} role;

#define OUTER(field) .offset = offsetof(transformer, field)
#define INNER(field) .offset = offsetof(transformer_layer, field)

enum { EMBEDDING, NORM, UNEMBEDDING };

static const role OUTER_ROLES[] = {
    [EMBEDDING] = {{"model.embed_tokens.weight", "token_embd.weight"}, OUTER(embedding), VOCABULARY, WIDTH},
    [NORM] = {{"model.norm.weight", "output_norm.weight"}, OUTER(norm), WIDTH},
    [UNEMBEDDING] =
        {{"lm_head.weight", "output.weight"}, OUTER(unembedding), VOCABULARY, WIDTH, UNTIED_OUTPUT},
};

static const role LAYER_ROLES[] = {
    {{"input_layernorm.weight", "attn_norm.weight"}, INNER(attention_norm), WIDTH},
    {{"self_attn.k_proj.weight", "attn_k.weight"}, INNER(key.weight), KEYS, WIDTH, .rotated = true},
    {{"self_attn.k_proj.bias", "attn_k.bias"}, INNER(key.bias), KEYS, NO_AXIS, QKV_BIASES, true},
    {{"self_attn.k_norm.weight", "attn_k_norm.weight"}, INNER(key_norm), HEAD, NO_AXIS, HEAD_NORMS},
    {{"self_attn.v_proj.weight", "attn_v.weight"}, INNER(value.weight), KEYS, WIDTH},
    {{"self_attn.v_proj.bias", "attn_v.bias"}, INNER(value.bias), KEYS, NO_AXIS, QKV_BIASES},
    {{"self_attn.q_proj.weight", "attn_q.weight"}, INNER(query.weight), QUERIES, WIDTH, .rotated = true},
    {{"self_attn.q_proj.bias", "attn_q.bias"}, INNER(query.bias), QUERIES, NO_AXIS, QKV_BIASES, true},
    {{"self_attn.q_norm.weight", "attn_q_norm.weight"}, INNER(query_norm), HEAD, NO_AXIS, HEAD_NORMS},
    {{"self_attn.o_proj.weight", "attn_output.weight"}, INNER(output.weight), WIDTH, QUERIES},
    {{"self_attn.o_proj.bias", "attn_output.bias"}, INNER(output.bias), WIDTH, NO_AXIS, OUTPUT_BIAS},
    {{"post_attention_layernorm.weight", "ffn_norm.weight"}, INNER(mlp_norm), WIDTH},
    {{"mlp.up_proj.weight", "ffn_up.weight"}, INNER(up.weight), MLP_WIDTH, WIDTH},
    {{"mlp.up_proj.bias", "ffn_up.bias"}, INNER(up.bias), MLP_WIDTH, NO_AXIS, MLP_BIASES},
    {{"mlp.gate_proj.weight", "ffn_gate.weight"}, INNER(gate.weight), MLP_WIDTH, WIDTH},
    {{"mlp.gate_proj.bias", "ffn_gate.bias"}, INNER(gate.bias), MLP_WIDTH, NO_AXIS, MLP_BIASES},
    {{"mlp.down_proj.weight", "ffn_down.weight"}, INNER(down.weight), WIDTH, MLP_WIDTH},
    {{"mlp.down_proj.bias", "ffn_down.bias"}, INNER(down.bias), WIDTH, NO_AXIS, MLP_BIASES},
};

enum { NO_LAYER = -1 };

static language_weight weight_for(const language_settings *c, const role *r, int64_t layer) {
    static const char *const LAYERS[ORIGIN_COUNT] = {[FROM_FOLDER] = "model.layers", [FROM_GGUF] = "blk"};
    const int64_t sizes[AXIS_COUNT] = {
        [VOCABULARY] = c->vocabulary,        [WIDTH] = c->width,
        [MLP_WIDTH] = c->mlp_width,          [HEAD] = c->head_size,
        [QUERIES] = c->heads * c->head_size, [KEYS] = c->key_heads * c->head_size};
    language_weight w = {.shape = {sizes[r->rows], sizes[r->columns]},
                         .rank = r->columns == NO_AXIS ? 1 : 2,
                         .offset = r->offset,
                         .rotated = r->rotated};
    if (layer != NO_LAYER)
        w.offset += offsetof(transformer, layers) + (size_t)layer * sizeof(transformer_layer);
    for (int i = 0; i < ORIGIN_COUNT; i++)
        if (layer == NO_LAYER)
            snprintf(w.names[i], sizeof w.names[i], "%s", r->names[i]);
        else
            snprintf(w.names[i], sizeof w.names[i], "%s.%d.%s", LAYERS[i], (int)layer, r->names[i]);
    if (c->tied_as_output && r == &OUTER_ROLES[EMBEDDING])
        snprintf(w.names[FROM_FOLDER], sizeof w.names[FROM_FOLDER], "%s",
                 OUTER_ROLES[UNEMBEDDING].names[FROM_FOLDER]);
    return w;
}

const language_weight *language_weights(tn_scope *s, const language_settings *settings, size_t *count) {
    size_t most = COUNT_OF(OUTER_ROLES) + (size_t)settings->depth * COUNT_OF(LAYER_ROLES);
    language_weight *weights = scope_scratch(s, most, sizeof *weights);
    *count = 0;
    for (int64_t layer = NO_LAYER; weights && layer < settings->depth; layer++) {
        const role *roles = layer == NO_LAYER ? OUTER_ROLES : LAYER_ROLES;
        for (size_t i = 0; i < (layer == NO_LAYER ? COUNT_OF(OUTER_ROLES) : COUNT_OF(LAYER_ROLES)); i++)
            if (settings->has[roles[i].group]) weights[(*count)++] = weight_for(settings, &roles[i], layer);
    }
    return weights;
}

static size_t find_member(tn_scope *s, tn_file *file, const char *name) {
    int64_t index = tn_file_find(file, name);
    if (index < 0) tn_fail(s, TN_ERR_FORMAT, "the tensor %s is missing", name);
    return index < 0 ? 0 : (size_t)index;
}

static const char *describe(tn_scope *s, tn_dtype dtype, tn_ints shape) {
    return tn_signature_text(tn_signature_of(s, &(tn_signature_entry){.shape = shape, .dtype = dtype}, 1));
}

size_t language_find_weight(tn_scope *s, tn_file *file, const char *name, tn_ints shape) {
    size_t index = find_member(s, file, name);
    tn_member_info m = tn_file_member(s, file, index);
    if (!scope_ok(s)) return 0;
    if (m.dtype != TN_F32 && m.dtype != TN_F16 && m.dtype != TN_BF16)
        tn_fail(s, TN_ERR_UNSUPPORTED,
                "the tensor %s is %s, but a weight must be f32, f16, bf16 or quantised", name,
                tn_dtype_name(m.dtype));
    if (m.shape.count != shape.count ||
        memcmp(m.shape.values, shape.values, shape.count * sizeof(int64_t)) != 0)
        tn_fail(s, TN_ERR_FORMAT, "the tensor %s is %s, but the model's settings call for %s", name,
                describe(s, m.dtype, m.shape), describe(s, m.dtype, shape));
    return index;
}

static void infer_groups(tn_file *file, language_settings *settings, const role *roles, size_t count,
                         int layer) {
    for (size_t i = 0; i < count; i++)
        if (tn_file_find(file, weight_for(settings, &roles[i], layer).names[FROM_GGUF]) >= 0)
            settings->has[roles[i].group] = true;
}

void language_infer_from_weights(tn_scope *s, tn_file *file, language_settings *settings) {
    tn_ints shape =
        tn_file_member(s, file, find_member(s, file, OUTER_ROLES[EMBEDDING].names[FROM_GGUF])).shape;
    settings->vocabulary = shape.count ? shape.values[0] : 1;
    infer_groups(file, settings, OUTER_ROLES, COUNT_OF(OUTER_ROLES), NO_LAYER);
    infer_groups(file, settings, LAYER_ROLES, COUNT_OF(LAYER_ROLES), 0);
}

void language_infer_tying(tn_scope *s, tn_file *file, const char *path, language_settings *settings) {
    const char *embedding = OUTER_ROLES[EMBEDDING].names[FROM_FOLDER];
    const char *output = OUTER_ROLES[UNEMBEDDING].names[FROM_FOLDER];
    if (settings->has[UNTIED_OUTPUT] || tn_file_find(file, output) < 0) return;
    settings->tied_as_output = tn_file_find(file, embedding) < 0;
    if (settings->tied_as_output) return;
    tn_mark mark = tn_scope_mark(s);
    tn_file *mapped = tn_file_open(s, path, TN_OPTIONS(tn_load_options, .map = true));
    tn_tensor *a = tn_file_read(s, mapped, find_member(s, mapped, embedding));
    tn_tensor *b = tn_file_read(s, mapped, find_member(s, mapped, output));
    bool same = scope_ok(s) && tn_dtype_of(a) == tn_dtype_of(b) && tn_bytes(a) == tn_bytes(b) &&
                (!tn_bytes(a) || memcmp(tn_address(a), tn_address(b), tn_bytes(a)) == 0);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    settings->has[UNTIED_OUTPUT] = !same;
}

/* Rope's tables are settings, and a folder may keep a copy of an output that its config ties. */
static bool is_spare(const language_settings *settings, const char *name) {
    if (settings->origin == FROM_GGUF) return strcmp(name, LANGUAGE_ROPE_FACTORS) == 0;
    return strcmp(name, OUTER_ROLES[UNEMBEDDING].names[FROM_FOLDER]) == 0 ||
           strstr(name, ".rotary_emb.inv_freq");
}

/* A tensor that goes unused belongs to some other model, whose results would differ. */
static void check_members(tn_scope *s, tn_file *file, const language_settings *settings,
                          const language_weight *weights, size_t count) {
    bool *used = scope_scratch(s, tn_file_count(file), sizeof *used);
    if (!used) return;
    memset(used, 0, tn_file_count(file) * sizeof *used);
    for (const language_weight *w = weights; w < weights + count && scope_ok(s); w++)
        used[language_find_weight(s, file, w->names[settings->origin], (tn_ints){w->shape, w->rank})] = true;
    for (size_t i = 0; i < tn_file_count(file) && scope_ok(s); i++) {
        const char *name = tn_file_name(file, i) ? tn_file_name(file, i) : "with no name";
        if (!used[i] && !is_spare(settings, name))
            tn_fail(s, TN_ERR_UNSUPPORTED, "the tensor %.200s has no place in the model", name);
    }
}

tn_tensor *language_freeze(tn_scope *s, tn_tensor *weight) {
    if (tn_encoding_of(weight) && tn_rank(weight) == 2) return weight;
    weight = tn_to_device(s, tn_dequantize(s, weight), TN_CPU);
    if (tn_rank(weight) == 2)
        return tn_pack(s, tn_dtype_of(weight) == TN_F64 ? tn_astype(s, weight, TN_F32) : weight);
    tn_tensor *copy = tn_copy(s, tn_astype(s, weight, TN_F32));
    void *data = tn_data_mut(s, copy, TN_F32);
    return tn_wrap(s, TN_F32, tn_shape(copy), data, tn_bytes(copy),
                   TN_OPTIONS(tn_wrap_options, .release = tn_release, .context = handle_retain(copy),
                              .read_only = true));
}

/* As in tn_save, a matrix whose rows are no whole blocks is not quantised. */
static tn_tensor *read_weight(tn_scope *s, tn_file *file, size_t index, tn_encoding quantize) {
    enum { BLOCK = 32 }; /* of every encoding that tn_quantize makes */
    tn_ints shape = tn_file_member(s, file, index).shape;
    if (shape.count != 2) return language_freeze(s, tn_file_read(s, file, index));
    return tn_file_read_encoded(s, file, index,
                                quantize && shape.values[1] % BLOCK == 0 ? quantize : TN_PACKED);
}

tn_list *language_read_weights(tn_scope *s, tn_file *file, const language_settings *settings,
                               tn_encoding quantize) {
    enum { FEWEST_IN_A_LAYER = 9 };
    if ((size_t)settings->depth > tn_file_count(file) / FEWEST_IN_A_LAYER)
        tn_fail(s, TN_ERR_FORMAT, "%zu tensors are too few for %" PRId64 " layers", tn_file_count(file),
                settings->depth);
    size_t count;
    const language_weight *weights = language_weights(s, settings, &count);
    check_members(s, file, settings, weights, count);

    tn_list *parameters = tn_list_new(s);
    tn_mark mark = tn_scope_mark(s);
    for (size_t i = 0; i < count && scope_ok(s); i++) {
        const char *name = weights[i].names[settings->origin];
        tn_list_append(s, parameters, name, read_weight(s, file, find_member(s, file, name), quantize));
        tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
    }
    return parameters;
}
