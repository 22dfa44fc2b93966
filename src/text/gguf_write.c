/* Writing a tokenizer as a GGUF file's metadata. */
#include "base/arithmetic.h"
#include "text/gguf.h"
#include "text/gguf_names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_ENTRIES = 20 };

typedef struct {
    tn_scope *s;
    const tn_tokenizer *t;
    int32_t rows;
    tn_typed_metadata *entries;
    size_t count;
} gguf_writer;

static void put_strings(gguf_writer *w, const char *key, const tn_string *strings, size_t count) {
    w->entries[w->count++] =
        (tn_typed_metadata){key, TN_METADATA_STRINGS, .strings = strings, .count = count};
}

static void put_string(gguf_writer *w, const char *key, const char *text) {
    tn_string *string = scope_scratch(w->s, 1, sizeof *string);
    if (string) *string = tn_string_of(text);
    w->entries[w->count++] = (tn_typed_metadata){key, TN_METADATA_STRING, .strings = string, .count = 1};
}

/* Returns where to write the numbers; NULL on failure. */
static void *put_numbers(gguf_writer *w, const char *key, tn_dtype dtype, tn_ints shape) {
    tn_tensor *numbers = tn_empty(w->s, dtype, shape);
    w->entries[w->count++] = (tn_typed_metadata){key, shape.count ? TN_METADATA_NUMBERS : TN_METADATA_NUMBER,
                                                 .numbers = numbers, .count = (size_t)tn_count(numbers)};
    return tn_data_mut(w->s, numbers, dtype);
}

static void put_flag(gguf_writer *w, const char *key, bool value) {
    bool *out = put_numbers(w, key, TN_BOOL, TN_SCALAR);
    if (out) *out = value;
}

static void put_id(gguf_writer *w, const char *key, int64_t id) {
    uint32_t *out = id == NO_TOKEN ? NULL : put_numbers(w, key, TN_U32, TN_SCALAR);
    if (out) *out = (uint32_t)id;
}

static void refuse(const gguf_writer *w, const char *what) {
    tn_fail(w->s, TN_ERR_UNSUPPORTED, "GGUF cannot express the tokenizer's %s", what);
}

static int32_t type_of(const tn_tokenizer *t, int32_t id) {
    const token_entry *entry = &t->vocabulary.tokens[id];
    if (id == t->model.unknown && t->model.byte_fallback) return TOKEN_UNKNOWN;
    if (entry->added) return entry->is_special ? TOKEN_CONTROL : TOKEN_USER_DEFINED;
    if (!entry->in_model) return TOKEN_UNUSED;
    return t->model.byte_fallback && token_as_byte(vocabulary_text(&t->vocabulary, id)) >= 0 ? TOKEN_BYTE
                                                                                             : TOKEN_NORMAL;
}

static void put_tokens(gguf_writer *w) {
    enum { NAME_BYTES = sizeof "[PAD-2147483648]" };
    tn_string *tokens = scope_scratch(w->s, w->rows, sizeof *tokens);
    char *names = scope_scratch(w->s, w->rows, NAME_BYTES);
    put_strings(w, GGML("tokens"), tokens, (size_t)w->rows);
    int32_t *types = put_numbers(w, GGML("token_type"), TN_I32, TN_SHAPE(w->rows));
    for (int32_t id = 0; types && id < w->rows; id++) {
        bool is_there = tokenizer_has(w->t, id);
        char *name = names + (size_t)id * NAME_BYTES;
        if (!is_there) snprintf(name, NAME_BYTES, "[PAD%d]", id);
        tokens[id] = is_there ? vocabulary_text(&w->t->vocabulary, id) : tn_string_of(name);
        types[id] = is_there ? type_of(w->t, id) : TOKEN_UNUSED;
        /* llama.cpp cuts a token at a NUL, and aborts if two are then the same. */
        if (*tokens[id].bytes && strlen(tokens[id].bytes) < tokens[id].length)
            refuse(w, "tokens that have a NUL within");
    }
}

static void check_added_tokens(const gguf_writer *w, const added_set *set) {
    for (size_t i = 0; i < set->count; i++)
        if (set->tokens[i].single_word || set->tokens[i].strips_left || set->tokens[i].strips_right)
            refuse(w, "added tokens with single_word, lstrip or rstrip");
}

static int compare_ranks(const void *a, const void *b) {
    uint32_t x = ((const merge_rule *)a)->rank, y = ((const merge_rule *)b)->rank;
    return (x > y) - (x < y);
}

static const merge_rule *merges_in_order(const gguf_writer *w) {
    const vocabulary *v = &w->t->vocabulary;
    merge_rule *rules = scope_scratch(w->s, v->merge_count, sizeof *rules);
    if (!rules) return NULL;
    for (size_t i = 0, count = 0; i < v->merge_slots; i++)
        if (v->merges[i].left != NO_TOKEN) rules[count++] = v->merges[i];
    qsort(rules, v->merge_count, sizeof *rules, compare_ranks);
    return rules;
}

static void put_merges(gguf_writer *w) {
    const vocabulary *v = &w->t->vocabulary;
    const merge_rule *rules = merges_in_order(w);
    uint64_t bytes = 0;
    for (size_t i = 0; rules && i < v->merge_count; i++)
        bytes += v->tokens[rules[i].merged].length + 1U;
    tn_string *merges = scope_scratch(w->s, v->merge_count, sizeof *merges);
    char *out = scope_scratch(w->s, bytes, 1);
    for (size_t i = 0; rules && out && i < v->merge_count; i++) {
        tn_string left = vocabulary_text(v, rules[i].left), right = vocabulary_text(v, rules[i].right);
        if (memchr(left.bytes, ' ', left.length)) refuse(w, "merges of tokens that hold a space");
        memcpy(out, left.bytes, left.length);
        out[left.length] = ' ';
        memcpy(out + left.length + 1, right.bytes, right.length);
        merges[i] = (tn_string){out, left.length + 1 + right.length};
        out += merges[i].length;
    }
    put_strings(w, GGML("merges"), merges, v->merge_count);
}

/* A token scores by the first merge that makes it. */
static void put_scores(gguf_writer *w) {
    static const float NEVER = -1e9F;
    const merge_rule *rules = merges_in_order(w);
    float *scores = put_numbers(w, GGML("scores"), TN_F32, TN_SHAPE(w->rows)), score = 0;
    if (!rules || !scores) return;
    for (int32_t id = 0; id < w->rows; id++)
        scores[id] = NEVER;
    for (size_t i = 0; i < w->t->vocabulary.merge_count; i++) {
        if (i && rules[i].rank != rules[i - 1].rank) score--;
        if (scores[rules[i].merged] == NEVER) scores[rules[i].merged] = score;
    }
}

static bool is_of_family(const tn_tokenizer *t, const gguf_family *family) {
    bool composes = false;
    int patterns = 0;
    for (const text_step *step = t->steps; step < t->steps + t->step_count - 1; step++) {
        if (step->kind == STEP_NORMAL_FORM && step->composed && !step->compatible)
            composes = true;
        else if (step->kind == STEP_SPLIT && step->is_pattern && step->behaviour == SPLIT_ISOLATED &&
                 patterns < MOST_PATTERNS &&
                 string_equals(step->sought, tn_string_of(family->patterns[patterns])))
            patterns++;
        else if (step->kind != STEP_ADDED_TOKENS)
            return false;
    }
    return (patterns == MOST_PATTERNS || !family->patterns[patterns]) && composes == family->composes &&
           t->model.ignore_merges == family->ignores_merges;
}

static void put_byte_level(gguf_writer *w) {
    const gguf_family *family = tokenizer_gguf_families;
    while (family->name && !is_of_family(w->t, family))
        family++;
    if (!family->name) refuse(w, "normaliser and pre-tokenizer");
    put_string(w, GGML("model"), "gpt2");
    put_string(w, GGML("pre"), family->name);
    put_merges(w);
}

/* If no token has one past its start, a split before each mark changes nothing. */
static bool has_mark_within(const vocabulary *v) {
    for (int32_t id = 0; id < v->size; id++)
        if (v->tokens[id].in_model &&
            string_find(vocabulary_text(v, id), 1, STRING(METASPACE)) < v->tokens[id].length)
            return true;
    return false;
}

static void put_sentencepiece(gguf_writer *w) {
    const tn_tokenizer *t = w->t;
    bool adds_space = false, marks_spaces = false, fits = t->model.byte_fallback && !t->model.ignore_merges;
    for (const text_step *step = t->steps; step < t->steps + t->step_count; step++) {
        bool inserts_mark = string_equals(step->inserted, STRING(METASPACE));
        if (step->kind == STEP_PREPEND && inserts_mark)
            adds_space = true;
        else if (step->kind == STEP_REPLACE && inserts_mark && string_equals(step->sought, STRING(" ")))
            marks_spaces = true;
        else if (step->kind == STEP_SPLIT && step->behaviour == SPLIT_WITH_NEXT &&
                 string_equals(step->sought, STRING(METASPACE)))
            fits &= !has_mark_within(&t->vocabulary);
        else
            fits &= step->kind == STEP_ADDED_TOKENS;
    }
    if (!fits || !marks_spaces) refuse(w, "normaliser and pre-tokenizer");
    put_string(w, GGML("model"), "llama");
    put_string(w, GGML("pre"), "default");
    put_scores(w);
    put_flag(w, GGML("add_space_prefix"), adds_space);
    put_id(w, GGML("unknown_token_id"), t->model.unknown);
}

/* The template may put one token before the text and one after it, which are then BOS and EOS. */
static void put_special_ids(gguf_writer *w) {
    static const char *const END_KEYS[] = {GGML("eos_token_id"), GGML("eot_token_id"), GGML("eom_token_id")};
    const tn_tokenizer *t = w->t;
    const id_template *form = &t->templates[0];
    bool adds_bos = form->count && form->items[0].id >= 0,
         adds_eos = form->count && form->items[form->count - 1].id >= 0;
    if (form->count != 1 + adds_bos + adds_eos || form->items[adds_bos].id != FIRST_TEXT)
        refuse(w, "template");
    put_flag(w, GGML("add_bos_token"), adds_bos);
    put_flag(w, GGML("add_eos_token"), adds_eos);
    put_id(w, GGML("bos_token_id"), adds_bos ? form->items[0].id : t->bos);
    int64_t added = adds_eos ? form->items[form->count - 1].id : NO_TOKEN;
    put_id(w, END_KEYS[0], added);
    for (size_t i = 0, keys = adds_eos; i < t->eos_count && keys < sizeof END_KEYS / sizeof *END_KEYS; i++)
        if (t->eos[i] != added) put_id(w, END_KEYS[keys++], t->eos[i]);
    if (t->padding.id) put_id(w, GGML("padding_token_id"), t->padding.id);
}

size_t tokenizer_gguf_metadata(tn_scope *s, const tn_tokenizer *tokenizer, int64_t rows,
                               tn_typed_metadata **entries) {
    if (!scope_require(s, tokenizer, "tokenizer")) return 0;
    const tn_tokenizer *t = tokenizer;
    if (rows < t->vocabulary.size || rows > MOST_TOKENS)
        tn_fail(s, TN_ERR_SHAPE, "a tokenizer of %d tokens does not suit a model of %" PRId64,
                t->vocabulary.size, rows);
    gguf_writer w = {s, t, (int32_t)rows, scope_scratch(s, MOST_ENTRIES, sizeof **entries), 0};
    if (t->model.kind != MODEL_BPE || t->model.prefix.length || t->model.suffix.length) refuse(&w, "model");
    if (!scope_ok(s)) return 0;
    tn_device device = s->device;
    s->device = TN_CPU;
    if (t->step_count && t->steps[t->step_count - 1].kind == STEP_SPELL_BYTES)
        put_byte_level(&w);
    else
        put_sentencepiece(&w);
    put_tokens(&w);
    for (size_t i = 0; i < COUNT_OF(t->added_sets); i++)
        check_added_tokens(&w, &t->added_sets[i]);
    put_special_ids(&w);
    if (t->chat_template) put_string(&w, "tokenizer.chat_template", t->chat_template);
    s->device = device;
    *entries = w.entries;
    return scope_ok(s) ? w.count : 0;
}
