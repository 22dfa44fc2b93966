/* Filling and searching a vocabulary's tables. */
#include "text/vocabulary.h"

static void *allocate_filled(tn_scope *s, size_t count, size_t size, int byte) {
    void *block = memory_allocate_persistent(s, (uint64_t)count * size);
    return block ? memset(block, byte, count * size) : NULL;
}

static size_t slots_for(size_t count) {
    size_t slots = 16;
    while (slots < 2 * count)
        slots *= 2;
    return slots;
}

bool vocabulary_begin(tn_scope *s, vocabulary *v, size_t size) {
    if (size > MOST_TOKENS)
        tn_fail(s, TN_ERR_LIMIT, "%zu tokens are past the limit of %d", size, MOST_TOKENS);
    if (!scope_ok(s)) return false;
    v->tokens = allocate_filled(s, size, sizeof *v->tokens, 0);
    v->slot_count = slots_for(size);
    v->slots = allocate_filled(s, v->slot_count, sizeof *v->slots, NO_TOKEN);
    v->seed = hash_mix((uintptr_t)v->slots);
    return vocabulary_reserve_merges(s, v, 0);
}

void vocabulary_free(vocabulary *v) {
    memory_free(v->tokens);
    memory_free(v->slots);
    memory_free(v->merges);
}

static uint32_t hash_of(const vocabulary *v, tn_string text) {
    uint64_t hash = v->seed + text.length, word;
    size_t at = 0;
    for (; at + sizeof word <= text.length; at += sizeof word) {
        memcpy(&word, text.bytes + at, sizeof word);
        hash = hash_mix(hash ^ word);
    }
    for (word = 0; at < text.length; at++)
        word = word << 8 | (unsigned char)text.bytes[at];
    return (uint32_t)hash_mix(hash ^ word);
}

static token_slot *slot_for(const vocabulary *v, tn_string text, uint32_t hash) {
    for (size_t i = hash;; i++) {
        token_slot *slot = &v->slots[i & (v->slot_count - 1)];
        if (slot->id == NO_TOKEN || (slot->hash == hash && string_equals(vocabulary_text(v, slot->id), text)))
            return slot;
    }
}

token_entry *vocabulary_add(tn_scope *s, vocabulary *v, int32_t id, tn_string text) {
    if (!scope_poll(s)) return NULL;
    if (text.length > LONGEST_TOKEN)
        tn_fail(s, TN_ERR_LIMIT, "token %d has %zu bytes, past the limit of %d", id, text.length,
                LONGEST_TOKEN);
    else if (!utf8_is_valid(text))
        tn_fail(s, TN_ERR_FORMAT, "token %d is not valid UTF-8", id);
    else if (v->tokens[id].bytes)
        tn_fail(s, TN_ERR_FORMAT, "'%.*s' and '%.*s' both have the id %d", QUOTED(vocabulary_text(v, id)),
                QUOTED(text), id);
    if (!scope_ok(s)) return NULL;
    uint32_t hash = hash_of(v, text);
    token_slot *slot = slot_for(v, text, hash);
    v->has_twins |= slot->id != NO_TOKEN;
    *slot = (token_slot){hash, id};
    v->tokens[id] = (token_entry){.bytes = text.bytes, .length = (uint16_t)text.length};
    if (id >= v->size) v->size = id + 1;
    if (text.length > v->longest) v->longest = text.length;
    return &v->tokens[id];
}

int32_t vocabulary_find(const vocabulary *v, tn_string text) {
    return text.length > v->longest ? NO_TOKEN : slot_for(v, text, hash_of(v, text))->id;
}

static void insert_merge(vocabulary *v, merge_rule rule) {
    uint64_t hash = hash_pair(v, rule.left, rule.right);
    merge_rule *slot = vocabulary_merge(v, hash, rule.left, rule.right);
    v->merge_hints[hash & (v->merge_slots - 1)] |= (uint8_t)(1 << (hash >> 61));
    v->merge_count += slot->left == NO_TOKEN;
    *slot = rule;
}

bool vocabulary_reserve_merges(tn_scope *s, vocabulary *v, size_t count) {
    if (v->merges && 2 * count <= v->merge_slots) return scope_ok(s);
    size_t slots = slots_for(count), old_slots = v->merges ? v->merge_slots : 0;
    merge_rule *old = v->merges, *fresh = allocate_filled(s, slots, sizeof *fresh + 1, NO_TOKEN);
    if (!fresh) return false;
    v->merges = fresh;
    v->merge_hints = memset(fresh + slots, 0, slots);
    v->merge_slots = slots;
    v->merge_count = 0;
    for (size_t i = 0; i < old_slots; i++)
        if (old[i].left != NO_TOKEN) insert_merge(v, old[i]);
    memory_free(old);
    return true;
}

void vocabulary_add_merge(tn_scope *s, vocabulary *v, merge_rule rule) {
    if (scope_poll(s) && vocabulary_reserve_merges(s, v, v->merge_count + 1)) insert_merge(v, rule);
}

static int hex_digit(char c) {
    return c >= '0' && c <= '9' ? c - '0' : c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

int token_as_byte(tn_string text) {
    if (text.length != 6 || !string_starts_with(text, STRING("<0x")) || text.bytes[5] != '>') return -1;
    int high = hex_digit(text.bytes[3]), low = hex_digit(text.bytes[4]);
    return high < 0 || low < 0 ? -1 : high * 16 + low;
}
