/*
 * Generates tokens with SmolLM2, a decoder-only transformer, always taking the likeliest.
 *
 * usage: transformer model.safetensors bf16|f32|q8_0|q4_0 COUNT ID...
 * Holds the weights as asked, and prints the COUNT ids that follow those given. See docs/examples.md.
 */
#include "transformer.h"

static const double EPSILON = 1e-5, ROPE_BASE = 100000;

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

int main(int argc, char **argv) {
    tn_scope *s = tn_scope_new(NULL);
    request r;
    if (!read_request(s, &r, argc, argv)) return refuse_usage(s);
    transformer t = load(s, r.path, r.format, tn_count(r.prompt) + r.count);
    t.add_residual = tn_expression_compile(s, "y + z");
    t.gated = tn_expression_compile(s, "silu(y) * z");

    tn_mark mark = tn_scope_mark(s);
    double start = seconds();
    tn_tensor *id = next_token(s, &t, r.prompt);
    double first = seconds();
    for (long printed = 1; id && printed < r.count; printed++) {
        printf("%" PRId64 " ", tn_item_int(s, id));
        id = next_token(s, &t, id);
        tn_scope_tidy(s, mark, TN_KEEP(id));
    }
    if (id) {
        printf("%" PRId64 "\n", tn_item_int(s, id));
        fprintf(stderr, "tokens a second: %.0f in the prompt, %.1f generated\n",
                (double)tn_count(r.prompt) / (first - start), (double)(r.count - 1) / (seconds() - first));
    }
    return finish(s, argv[0]);
}
