/* A harness under libFuzzer. The first argument that is not a flag is the corpus, which gets the seeds. */
#include "fuzz/fuzz.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

static const char *corpus;

void add_seed(bytes input) {
    static int count;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/seed-%d", corpus, count++);
    put_file(path, &input, 1);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    setenv("CMOCKA_TEST_ABORT", "1", true); /* outside a test, cmocka would exit without its message */
    for (int i = 1; i < *argc && !corpus; i++)
        if (*(*argv)[i] != '-') corpus = (*argv)[i];
    struct stat status;
    if (!corpus || stat(corpus, &status) != 0 || !S_ISDIR(status.st_mode)) return 0;
    scope_setup(NULL);
    make_seeds();
    return scope_teardown(NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    run_input((bytes){(const char *)data, size});
    return 0;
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

static size_t replace_number(char *data, size_t size, size_t room, size_t at, size_t choice) {
    static const char *const edges[] = {"0",
                                        "1",
                                        "-1",
                                        "2",
                                        "3",
                                        "33",
                                        "256",
                                        "2147483648",
                                        "4294967296",
                                        "9223372036854775807",
                                        "18446744073709551616",
                                        "1e400"};
    const char *edge = edges[choice % LENGTH(edges)];
    while (at < size && !is_digit(data[at]))
        at++;
    size_t end = at;
    while (end < size && is_digit(data[end]))
        end++;
    return end > at ? splice(data, size, room, at, end - at, (bytes){edge, strlen(edge)}, 1) : size;
}

/*
 * Adds what libFuzzer seldom does, since no new branch rewards a step on the way: to end the input at any
 * byte, to repeat a few bytes until a list passes its limit, and to put a number at the edge of a range.
 */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    enum { KINDS = 12, LONGEST_SPAN = 4, MOST_COPIES = 300 };
    size_t kind = (size_t)rand_r(&seed) % KINDS, at = size ? (size_t)rand_r(&seed) % size : 0;
    size_t span = 1 + (size_t)rand_r(&seed) % LONGEST_SPAN, choice = (size_t)rand_r(&seed);
    char *text = (char *)data;
    if (kind == 0 && at) return at;
    if (kind == 1 && at + span <= size)
        return splice(text, size, room, at + span, 0, (bytes){text + at, span}, choice % MOST_COPIES);
    if (kind == 2 && size) return replace_number(text, size, room, at, choice);
    return LLVMFuzzerMutate(data, size, room);
}
