/* Wrapping an input as zip and gzip do. A mutated checksum is always wrong, and would hide what lies behind
 * it. */
#ifndef TENON_TESTS_FUZZ_PACKING_H
#define TENON_TESTS_FUZZ_PACKING_H

#include "fuzz/fuzz.h"

typedef struct {
    char *data;
    size_t length, room;
} buffer;

static inline buffer buffer_new(size_t room) {
    return (buffer){test_memory(room, 1), 0, room};
}

static inline bytes buffer_bytes(buffer b) {
    return (bytes){b.data, b.length};
}

static inline void append(buffer *b, bytes more) {
    assert_true(more.length <= b->room - b->length);
    memcpy(b->data + b->length, more.data, more.length);
    b->length += more.length;
}

/* Little-endian, as the tests' machines are. */
static inline void append_number(buffer *b, uint64_t value, size_t size) {
    append(b, (bytes){(const char *)&value, size});
}

/* As one final block of deflate that is not compressed. */
enum { DEFLATE_OVERHEAD = 5 };
static inline void append_deflated(buffer *b, bytes content) {
    append_number(b, 1, 1);
    append_number(b, content.length, 2);
    append_number(b, ~content.length, 2);
    append(b, content);
}

static inline uint32_t checksum(bytes content) {
    static uint32_t table[256];
    for (uint32_t byte = 0; !table[255]; byte++) {
        uint32_t entry = byte;
        for (int bit = 0; bit < 8; bit++)
            entry = entry >> 1 ^ (entry & 1) * 0xedb88320;
        table[byte] = entry;
    }
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < content.length; i++)
        crc = crc >> 8 ^ table[(uint8_t)(crc ^ (uint8_t)content.data[i])];
    return ~crc;
}

#endif
