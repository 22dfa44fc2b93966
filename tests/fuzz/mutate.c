/* Changes that libFuzzer seldom makes, since no new branch rewards a step on the way. */
#include "fuzz/fuzz.h"

#include <stdlib.h>

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static unsigned state;

static size_t below(size_t bound) {
    return (size_t)rand_r(&state) % bound;
}

/* Puts `copies` of `text` in the place of `removed` bytes, if there is room. */
static size_t splice(char *data, size_t size, size_t room, size_t at, size_t removed, bytes text,
                     size_t copies) {
    size_t added = copies * text.length;
    if (size - removed + added > room) return size;
    memmove(data + at + added, data + at + removed, size - at - removed);
    for (size_t i = 0; i < copies; i++)
        memmove(data + at + i * text.length, text.data, text.length);
    return size - removed + added;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* A random one of the runs of digits; none if there is none. */
static bytes choose_number(const char *data, size_t size) {
    bytes chosen = {0};
    for (size_t at = 0, seen = 0; at < size; at++) {
        size_t start = at;
        while (at < size && is_digit(data[at]))
            at++;
        if (at > start && below(++seen) == 0) chosen = (bytes){data + start, at - start};
    }
    return chosen;
}

/* By one at the edge of a range, or by another of the input's, which may be its bound. */
static size_t replace_number(char *data, size_t size, size_t room) {
    static const char *const edges[] = {
        "0",    "-1", "33", "256", "2147483648", "4294967296", "9223372036854775807", "18446744073709551616",
        "1e400"};
    bytes old = choose_number(data, size), other = choose_number(data, size);
    if (!old.data || !other.data) return LLVMFuzzerMutate((uint8_t *)data, size, room);
    char text[32] = "";
    if (below(2) || other.length >= sizeof text)
        snprintf(text, sizeof text, "%s", edges[below(LENGTH(edges))]);
    else
        memcpy(text, other.data, other.length);
    return splice(data, size, room, (size_t)(old.data - data), old.length, (bytes){text, strlen(text)}, 1);
}

/* Ends the input at any byte, repeats a few bytes until a list passes its limit, or replaces a number.
 */
static size_t mutate_bytes(char *data, size_t size, size_t room) {
    enum { KINDS = 12, FOR_NUMBERS = 3, LONGEST_SPAN = 4, MOST_COPIES = 300 };
    size_t kind = below(KINDS), at = size ? below(size) : 0, span = 1 + below(LONGEST_SPAN);
    if (kind == 0 && at) return at;
    if (kind == 1 && at + span <= size)
        return splice(data, size, room, at + span, 0, (bytes){data + at, span}, below(MOST_COPIES));
    if (kind >= KINDS - FOR_NUMBERS) return replace_number(data, size, room);
    return LLVMFuzzerMutate((uint8_t *)data, size, room);
}

/* Leaves `*at` past `size` if the number is cut off. */
static uint64_t take_varint(const char *data, size_t size, size_t *at) {
    uint64_t value = 0;
    for (int shift = 0; (*at)++ < size && shift < 64; shift += 7) {
        value |= (uint64_t)(data[*at - 1] & 0x7f) << shift;
        if (!(data[*at - 1] & 0x80)) break;
    }
    return value;
}

typedef struct {
    size_t length_at, start, length;
} field;

/* A random one of the fields that have a length. It starts at 0 if this is no protocol buffer, or has none.
 */
static field choose_field(const char *data, size_t size) {
    enum { VARINT = 0, WITH_LENGTH = 2, FIXED_32 = 5 };
    field chosen = {0};
    size_t at = 0, seen = 0;
    while (at < size) {
        uint64_t form = take_varint(data, size, &at) & 7;
        size_t length_at = at;
        uint64_t length = form == FIXED_32 ? 4 : take_varint(data, size, &at);
        if (form == VARINT) continue;
        if ((form != WITH_LENGTH && form != FIXED_32) || at > size || length > size - at) return (field){0};
        /* Each is chosen in proportion to its length. */
        seen += form == WITH_LENGTH ? length + 1 : 0;
        if (form == WITH_LENGTH && below(seen) <= length) chosen = (field){length_at, at, length};
        at += length;
    }
    return at == size ? chosen : (field){0};
}

/* In a protocol buffer, as ONNX is, changes something inside a field and mends the lengths around it. */
static size_t mutate(char *data, size_t size, size_t room) {
    enum { STOPS_ONE_IN = 4, LONGEST = 1 << 14 }; /* whose length takes two bytes */
    field f = choose_field(data, size);
    if (!f.start || size + 2 >= room || room > LONGEST || below(STOPS_ONE_IN) == 0)
        return mutate_bytes(data, size, room);
    char *copy = malloc(room);
    size_t length = mutate(memcpy(copy + 2, data + f.start, f.length), f.length, room - size + f.length - 2);
    copy[0] = (char)(length | 0x80);
    copy[1] = (char)(length >> 7);
    size =
        splice(data, size, room, f.length_at, f.start + f.length - f.length_at, (bytes){copy, length + 2}, 1);
    free(copy);
    return size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    state = seed;
    return mutate((char *)data, size, room);
}
