/*
 * Generates tokens with SmolLM2, a decoder-only transformer, always taking the likeliest.
 *
 * usage: transformer model.safetensors bf16|f32|q8_0|q4_0 COUNT ID...
 * Holds the weights as asked, and prints the COUNT ids that follow those given. See docs/examples.md.
 */
#include <stdio.h>
#include <stdlib.h>
#include <tenon/tenon.h>
#include <time.h>

enum { HEAD_SIZE = 64, MOST_LAYERS = 64 };
static const double EPSILON = 1e-5, ROPE_BASE = 100000;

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

/* [tokens, heads * HEAD_SIZE] as [heads, tokens, HEAD_SIZE] */
static tn_tensor *split_heads(tn_scope *s, tn_tensor *x) {
    return tn_permute_dims(s, tn_reshape(s, x, TN_SHAPE(tn_dim(s, x, 0), -1, HEAD_SIZE)), TN_AXES(1, 0, 2));
}

/* Appends `x` to the first `length` tokens of a cache, and gives them all. */
static tn_tensor *cached(tn_scope *s, tn_tensor *cache, int64_t length, tn_tensor *x) {
    int64_t end = length + tn_dim(s, x, 1);
    tn_assign(s, tn_slice(s, cache, 1, length, end, 1), x);
    return tn_slice(s, cache, 1, 0, end, 1);
}

/* A linear layer and then `epilogue` on it and `z`, in one pass. */
static tn_tensor *linear_then(tn_scope *s, tn_tensor *x, tn_tensor *weight, tn_expression *epilogue,
                              tn_tensor *z) {
    return tn_linear_with(
        s, x, weight, TN_OPTIONS(tn_linear_options, .epilogue = epilogue, .operands = TN_LIST(s, {"z", z})));
}

static tn_tensor *block(tn_scope *s, const transformer *t, const layer *l, tn_tensor *x,
                        tn_tensor *positions) {
    const tn_rope_options *rope = TN_OPTIONS(tn_rope_options, .base = ROPE_BASE);
    tn_tensor *h = tn_rms_norm(s, x, l->attention_norm, EPSILON);
    tn_tensor *q = tn_rope(s, split_heads(s, tn_linear(s, h, l->query, NULL)), positions, rope);
    tn_tensor *k = tn_rope(s, split_heads(s, tn_linear(s, h, l->key, NULL)), positions, rope);
    tn_tensor *v = split_heads(s, tn_linear(s, h, l->value, NULL));
    tn_tensor *heads =
        tn_attention(s, q, cached(s, l->keys, t->length, k), cached(s, l->values, t->length, v),
                     TN_OPTIONS(tn_attention_options, .causal = true));
    tn_tensor *joined = tn_reshape(s, tn_permute_dims(s, heads, TN_AXES(1, 0, 2)), tn_shape(x));
    x = linear_then(s, joined, l->output, t->add_residual, x);

    h = tn_rms_norm(s, x, l->mlp_norm, EPSILON);
    h = linear_then(s, h, l->gate, t->gated, tn_linear(s, h, l->up, NULL));
    return linear_then(s, h, l->down, t->add_residual, x);
}

/* Adds `ids` to the cache, and gives the likeliest to follow them. */
static tn_tensor *next_token(tn_scope *s, transformer *t, tn_tensor *ids) {
    tn_tensor *positions = tn_arange(s, TN_I64, (double)t->length, (double)(t->length + tn_count(ids)), 1);
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *x = tn_astype(s, tn_embedding(s, t->embedding, ids), TN_F32);
    for (int i = 0; i < t->depth; i++) {
        x = block(s, t, &t->layers[i], x, positions);
        tn_scope_tidy(s, mark, TN_KEEP(x));
    }
    t->length += tn_count(ids);
    tn_tensor *last = tn_rms_norm(s, tn_slice(s, x, 0, -1, TN_END, 1), t->norm, EPSILON);
    return tn_argmax(s, tn_linear(s, last, t->embedding, NULL), 1, TN_DROP_AXES);
}

typedef struct {
    tn_file *file;
    const char *format;
    char prefix[32];
} reader;

/* Reads one weight and keeps only its form for products, so that the model is never in memory twice. */
static tn_tensor *weight(tn_scope *s, const reader *r, const char *name) {
    char full[96];
    snprintf(full, sizeof full, "%s%s.weight", r->prefix, name);
    if (tn_file_find(r->file, full) < 0) tn_fail(s, TN_ERR_FORMAT, "the model has no %s", full);
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *w = tn_file_read(s, r->file, (size_t)tn_file_find(r->file, full));
    tn_encoding encoding = tn_encoding_from_name(r->format);
    if (tn_rank(w) == 2)
        w = encoding ? tn_quantize(s, w, encoding)
                     : tn_pack(s, tn_astype(s, w, tn_dtype_from_name(r->format)));
    tn_scope_tidy(s, mark, TN_KEEP(w));
    tn_cache_trim(0);
    return w;
}

static void load(tn_scope *s, transformer *t, const char *path, const char *format, int64_t context) {
    reader r = {tn_file_open(s, path, NULL), format, "model."};
    t->embedding = weight(s, &r, "embed_tokens");
    t->norm = weight(s, &r, "norm");
    for (; t->depth < MOST_LAYERS && 9 * t->depth + 2 < (int)tn_file_count(r.file); t->depth++) {
        snprintf(r.prefix, sizeof r.prefix, "model.layers.%d.", t->depth);
        layer *l = &t->layers[t->depth];
        *l = (layer){weight(s, &r, "input_layernorm"),
                     weight(s, &r, "self_attn.q_proj"),
                     weight(s, &r, "self_attn.k_proj"),
                     weight(s, &r, "self_attn.v_proj"),
                     weight(s, &r, "self_attn.o_proj"),
                     weight(s, &r, "post_attention_layernorm"),
                     weight(s, &r, "mlp.gate_proj"),
                     weight(s, &r, "mlp.up_proj"),
                     weight(s, &r, "mlp.down_proj"),
                     NULL,
                     NULL};
        l->keys = tn_empty(s, TN_F32, TN_SHAPE(tn_dim(s, l->key, 0) / HEAD_SIZE, context, HEAD_SIZE));
        l->values = tn_empty(s, TN_F32, tn_shape(l->keys));
    }
    t->add_residual = tn_expression_compile(s, "y + z");
    t->gated = tn_expression_compile(s, "silu(y) * z");
}

static double seconds(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int main(int argc, char **argv) {
    long count = argc > 4 ? strtol(argv[3], NULL, 10) : 0;
    if (count < 2 || count > 8192 || !(tn_dtype_from_name(argv[2]) || tn_encoding_from_name(argv[2]))) {
        fputs("usage: transformer model.safetensors bf16|f32|q8_0|q4_0 COUNT ID...\n", stderr);
        return 2;
    }
    tn_scope *s = tn_scope_new(NULL);
    transformer t = {0};
    load(s, &t, argv[1], argv[2], argc - 4 + count);
    tn_mark mark = tn_scope_mark(s);
    tn_tensor *ids = tn_empty(s, TN_I64, TN_SHAPE(argc - 4));
    int64_t *prompt = tn_data_mut(s, ids, TN_I64);
    for (int i = 4; prompt && i < argc; i++)
        prompt[i - 4] = strtoll(argv[i], NULL, 10);

    double start = seconds(), first = 0;
    for (long i = 0; i < count && (ids = next_token(s, &t, ids)); i++) {
        printf("%lld%c", (long long)tn_item_int(s, ids), i + 1 < count ? ' ' : '\n');
        tn_scope_tidy(s, mark, TN_KEEP(ids));
        if (i == 0) first = seconds();
    }
    int status = tn_error(s) != TN_OK;
    if (status)
        fprintf(stderr, "%s: %s\n", argv[0], tn_error_message(s));
    else
        fprintf(stderr, "tokens a second: %.0f in the prompt, %.1f generated\n", (argc - 4) / (first - start),
                (double)(count - 1) / (seconds() - first));
    tn_scope_free(s);
    return status;
}
