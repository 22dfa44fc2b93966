/* Running one input, and what must hold of any. */
#include "fuzz/fuzz.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { MEMORY_CAP = 1 << 20, BLOCK_OVERHEAD = 128 };

typedef struct {
    atomic_size_t bytes, blocks;
    atomic_bool passed_cap;
} ledger;

static void *allocate(void *context, size_t size) {
    ledger *held = context;
    held->blocks++;
    held->bytes += size;
    if (held->bytes > MEMORY_CAP + BLOCK_OVERHEAD * held->blocks) held->passed_cap = true;
    return malloc(size);
}

static void release(void *context, void *memory, size_t size) {
    ledger *held = context;
    held->bytes -= size;
    held->blocks--;
    free(memory);
}

void run_input(bytes input) {
    static ledger held;
    tn_scope *outer = s;
    s = tn_scope_new(NULL);
    tn_scope *capped = tn_scope_new(
        TN_OPTIONS(tn_scope_options, .memory_cap = MEMORY_CAP, .allocator = {allocate, release, &held}));
    fuzz(capped, input);
    assert_ok();
    assert_string_equal(tn_error_message(capped), "");
    tn_scope_free(capped);
    tn_scope_free(s);
    s = outer;
    assert_false(held.passed_cap);
    assert_int_equal(held.bytes, 0);
}

int choose(bytes *input, int bound) {
    if (input->length == 0) return 0;
    input->length--;
    return (unsigned char)*input->data++ % bound;
}

const char *as_text(bytes input) {
    size_t length = strnlen(input.data, input.length);
    return memcpy(test_memory(length + 1, 1), input.data, length);
}

bool refused(tn_scope *scope, const char *words) {
    if (tn_error(scope) == TN_OK) return false;
    const char *message = tn_error_message(scope);
    if (!strstr(message, words)) fail_msg("'%s' is missing from: %s", words, message);
    for (const char *c = message; *c; c++)
        assert_true((unsigned char)*c >= ' ' && *c != '\x7f');
    tn_error_clear(scope);
    return true;
}
