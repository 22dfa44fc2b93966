/* Comparing text in any case of ASCII's letters. strcasecmp would follow the host's locale. */
#ifndef TENON_BASE_ASCII_H
#define TENON_BASE_ASCII_H

#include <stdbool.h>
#include <string.h>

static inline int ascii_lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static inline bool name_starts_with(const char *name, const char *start) {
    for (; *start && ascii_lower(*name) == ascii_lower(*start); name++)
        start++;
    return !*start;
}

static inline bool name_is(const char *name, const char *word) {
    return name_starts_with(name, word) && !name[strlen(word)];
}

/* Of the first `length` characters of `name`. */
static inline bool name_part_ends_with(const char *name, size_t length, const char *suffix) {
    size_t tail = strlen(suffix);
    return length >= tail && name_starts_with(name + length - tail, suffix);
}

static inline bool name_ends_with(const char *name, const char *suffix) {
    return name_part_ends_with(name, strlen(name), suffix);
}

#endif
