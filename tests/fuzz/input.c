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

bytes take_until(bytes *input, const char *mark) {
    const char *found = memmem(input->data, input->length, mark, strlen(mark));
    bytes taken = {input->data, found ? (size_t)(found - input->data) : input->length};
    size_t passed = taken.length + (found ? strlen(mark) : 0);
    *input = (bytes){input->data + passed, input->length - passed};
    return taken;
}

tn_tensor *small_tensor(tn_dtype dtype) {
    return tn_astype(s, random_tensor(TN_U8, TN_SHAPE(2, 3), 0, 9), dtype);
}

tn_tensor *comparable(tn_tensor *t) {
    tn_dtype dtype = tn_dtype_of(t);
    if (dtype == TN_F8_E4M3 || dtype == TN_F8_E5M2) return tn_astype(s, tn_detach(s, t), TN_F32);
    if (tn_dtype_kind(dtype) != TN_KIND_COMPLEX) return t;
    tn_tensor *flat = tn_reshape(s, t, TN_SHAPE(tn_count(t)));
    return tn_concat(s, TN_TENSORS(tn_real(s, flat), tn_imag(s, flat)), 0);
}

void assert_alike(tn_tensor *got, tn_tensor *expected, double tolerance) {
    assert_ok();
    assert_int_equal(tn_dtype_of(got), tn_dtype_of(expected));
    assert_int_equal(tn_rank(got), tn_rank(expected));
    for (int axis = 0; axis < tn_rank(got); axis++)
        assert_int_equal(tn_dim(s, got, axis), tn_dim(s, expected, axis));
    if (tn_count(got)) assert_near(comparable(got), comparable(expected), tolerance, tolerance);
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
