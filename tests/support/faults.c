/* The one fault that is set, and an allocator that obeys it. */
#include "support/faults.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

static fault current;
static atomic_int armed; /* the kind, or 0 */
static atomic_long steps, bytes_out;
static long tried;

void fault_begin(fault f) {
    current = f;
    steps = 0;
    armed = f.kind;
}

bool fault_next(fault *f) {
    if (f->nth && steps < f->nth) {
        if (f->lasting || f->kind == CANCELLATION) return false; /* which lasts by itself */
        *f = (fault){f->kind, 0, true};
    }
    f->nth++;
    fault_begin(*f);
    return true;
}

bool fault_end(void) {
    armed = 0;
    tried += steps >= current.nth;
    return steps >= current.nth;
}

/* malloc calls this, even before a sanitizer has set up its shadow memory. */
__attribute__((no_sanitize("address", "undefined"))) bool fault_strikes(fault_kind kind) {
    if (armed != (int)kind) return false;
    long step = ++steps;
    return step == current.nth || (current.lasting && step > current.nth);
}

const char *fault_text(void) {
    static const char *const names[] = {"", "allocation", "malloc", "file call", "thread", "poll"};
    static char text[64];
    snprintf(text, sizeof text, "failing %s %ld%s", names[current.kind], current.nth,
             current.lasting ? " and all after" : "");
    return text;
}

long faults_tried(void) {
    long count = tried;
    tried = 0;
    assert_true(count > 0);
    return count;
}

static void *ledger_allocate(void *context, size_t bytes) {
    (void)context;
    char *memory = fault_strikes(SCOPE_ALLOCATION) ? NULL : malloc(bytes + 1);
    if (!memory) return NULL;
    bytes_out += (long)bytes;
    return memory + 1;
}

static void ledger_release(void *context, void *memory, size_t bytes) {
    (void)context;
    bytes_out -= (long)bytes;
    free((char *)memory - 1);
}

const tn_allocator ledger = {ledger_allocate, ledger_release, NULL};

tn_scope *ledger_scope(void) {
    return tn_scope_new(TN_OPTIONS(tn_scope_options, .allocator = ledger));
}

long ledger_bytes(void) {
    return bytes_out;
}
