/* What transformer.c runs on: SmolLM2's weights from its safetensors file, and the command line. */
#ifndef EXAMPLES_TRANSFORMER_H
#define EXAMPLES_TRANSFORMER_H

#include "program.h"

#include <time.h>

enum { HEAD_SIZE = 64, MOST_LAYERS = 64, MOST_TOKENS = 8192 };

typedef struct {
    tn_tensor *attention_norm, *query, *key, *value, *output, *mlp_norm, *gate, *up, *down;
    tn_tensor *keys, *values; /* the cache: [key heads, context, HEAD_SIZE] */
} layer;

typedef struct {
    tn_tensor *embedding, *norm;
    layer layers[MOST_LAYERS];
    int depth;
    int64_t length; /* the tokens in the cache */
    tn_expression *add_residual, *gated;
} transformer;

typedef struct {
    tn_file *file;
    const char *format;
    char prefix[32], name[96];
} reader;

static inline int64_t find(reader *r, const char *name) {
    snprintf(r->name, sizeof r->name, "%s%s.weight", r->prefix, name);
    return tn_file_find(r->file, r->name);
}

/* Reads one weight and keeps only its form for products, so that the model is never in memory twice. */
static inline tn_tensor *weight(tn_scope *s, reader *r, const char *name) {
    int64_t index = find(r, name);
    if (index < 0) tn_fail(s, TN_ERR_FORMAT, "the model has no %s", r->name);
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *w = tn_file_read(s, r->file, (size_t)index);
    tn_encoding encoding = tn_encoding_from_name(r->format);
    if (tn_rank(w) == 2)
        w = encoding ? tn_quantize(s, w, encoding)
                     : tn_pack(s, tn_astype(s, w, tn_dtype_from_name(r->format)));
    tn_scope_tidy(s, mark, TN_KEEP(w));
    tn_cache_trim(0);
    return w;
}

static inline void load_layer(tn_scope *s, reader *r, layer *l, int64_t context) {
    l->attention_norm = weight(s, r, "input_layernorm");
    l->query = weight(s, r, "self_attn.q_proj");
    l->key = weight(s, r, "self_attn.k_proj");
    l->value = weight(s, r, "self_attn.v_proj");
    l->output = weight(s, r, "self_attn.o_proj");
    l->mlp_norm = weight(s, r, "post_attention_layernorm");
    l->gate = weight(s, r, "mlp.gate_proj");
    l->up = weight(s, r, "mlp.up_proj");
    l->down = weight(s, r, "mlp.down_proj");
    l->keys = tn_empty(s, TN_F32, TN_SHAPE(tn_dim(s, l->key, 0) / HEAD_SIZE, context, HEAD_SIZE));
    l->values = tn_empty(s, TN_F32, tn_shape(l->keys));
}

/* The cache has room for `context` tokens. */
static inline transformer load(tn_scope *s, const char *path, const char *format, int64_t context) {
    reader r = {.file = tn_file_open(s, path, NULL), .format = format, .prefix = "model."};
    transformer t = {0};
    t.embedding = weight(s, &r, "embed_tokens");
    t.norm = weight(s, &r, "norm");
    for (; t.depth < MOST_LAYERS; t.depth++) {
        snprintf(r.prefix, sizeof r.prefix, "model.layers.%d.", t.depth);
        if (find(&r, "input_layernorm") < 0) break;
        load_layer(s, &r, &t.layers[t.depth], context);
    }
    return t;
}

typedef struct {
    const char *path, *format;
    long count;
    tn_tensor *prompt;
} request;

/* Returns whether the arguments make sense. */
static inline bool read_request(tn_scope *s, request *r, int argc, char **argv) {
    if (argc < 5) return false;
    *r = (request){argv[1], argv[2], 0, tn_empty(s, TN_I64, TN_SHAPE(argc - 4))};
    int64_t *ids = tn_data_mut(s, r->prompt, TN_I64);
    for (int i = 4; ids && i < argc; i++) {
        long id;
        if (!read_number(&(number_option){"ID", &id, 0}, argv[i])) return false;
        ids[i - 4] = id;
    }
    return read_number(&(number_option){"COUNT", &r->count, 1}, argv[3]) && r->count <= MOST_TOKENS &&
           (tn_dtype_from_name(r->format) || tn_encoding_from_name(r->format));
}

static inline int refuse_usage(tn_scope *s) {
    fputs("usage: transformer model.safetensors bf16|f32|q8_0|q4_0 COUNT ID...\n", stderr);
    tn_scope_free(s);
    return BAD_USAGE;
}

static inline double seconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

#endif
