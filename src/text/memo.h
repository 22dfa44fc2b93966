/* Remembering the ids of short pieces of text, since most words come again and again. */
#ifndef TENON_TEXT_MEMO_H
#define TENON_TEXT_MEMO_H

#include "base/inline.h"
#include "text/vocabulary.h"

enum { MEMO_BYTES = 15, MEMO_IDS = 4 };

typedef struct {
    uint64_t low, high; /* the bytes; the last holds their count and a tag */
} memo_key;

typedef struct {
    memo_key key;          /* zero while it is empty */
    int32_t ids[MEMO_IDS]; /* NO_TOKEN after the last */
} memo_entry;

/* Each key may be in either entry of one pair, which fills a cache line. All zero for no table. */
typedef struct {
    memo_entry *entries;
    size_t mask;
} memo_table;

/* Room for about `count` pieces, up to a limit. Its owner frees `entries`. */
static inline memo_table memo_new(tn_scope *s, size_t count) {
    enum { MOST_ENTRIES = 1 << 17 };
    size_t size = 16;
    while (size < count && size < MOST_ENTRIES)
        size *= 2;
    memo_entry *entries = memory_allocate_persistent(s, size * sizeof *entries);
    return entries ? (memo_table){memset(entries, 0, size * sizeof *entries), size - 2} : (memo_table){0};
}

/* For 1 to MEMO_BYTES bytes, with `readable` from their start on. Tags, below 16, keep uses apart. */
static ALWAYS_INLINE memo_key memo_key_of(tn_string text, size_t readable, unsigned tag) {
    static const unsigned char MASKS[32] = {255, 255, 255, 255, 255, 255, 255, 255,
                                            255, 255, 255, 255, 255, 255, 255, 255};
    char padded[16] = "";
    const char *bytes = readable >= sizeof padded ? text.bytes : memcpy(padded, text.bytes, text.length);
    const char *mask = (const char *)MASKS + sizeof padded - text.length;
    return (memo_key){eight_bytes(bytes) & eight_bytes(mask),
                      (eight_bytes(bytes + 8) & eight_bytes(mask + 8)) | (uint64_t)(tag << 4 | text.length)
                                                                             << 56};
}

static ALWAYS_INLINE memo_entry *memo_pair(const memo_table *memo, memo_key key) {
    return &memo->entries[(key.low * 0x9e3779b97f4a7c15 + key.high * 0xd6e8feb86659fd93 + (key.high >> 9)) >>
                              47 &
                          memo->mask];
}

static ALWAYS_INLINE const memo_entry *memo_find(const memo_table *memo, memo_key key) {
    const memo_entry *entry = memo_pair(memo, key);
    entry += ((entry->key.low ^ key.low) | (entry->key.high ^ key.high)) != 0;
    return (entry->key.low ^ key.low) | (entry->key.high ^ key.high) ? NULL : entry;
}

static inline void memo_add(const memo_table *memo, memo_key key, const int32_t *ids, size_t count) {
    memo_entry *pair = memo_pair(memo, key);
    pair[1] = pair[0];
    pair->key = key;
    for (size_t i = 0; i < MEMO_IDS; i++)
        pair->ids[i] = i < count ? ids[i] : NO_TOKEN;
}

#endif
