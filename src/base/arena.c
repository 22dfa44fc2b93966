/*
 * Blocks side by side on huge pages, which are read a quarter faster than small ones, and which few weights
 * would fill alone. A block is cut from the front of a long mapping, and its own pages go back to the system.
 */
#include "base/arena.h"

#include "base/arithmetic.h"
#include "os/pages.h"
#include "os/thread.h"

#include <stdatomic.h>

enum { MAPPING_BYTES = 64 << 20 };

/* Stands at the start of what is left of the mapping. A thread takes it out while it cuts, so there is no
 * lock. */
typedef struct {
    size_t bytes;
} unused_pages;

static unused_pages *_Atomic rest;

static void release_unused(unused_pages *r) {
    if (r) os_pages_release(r, r->bytes);
}

OS_ON_UNLOAD static void release_rest(void) {
    release_unused(atomic_exchange(&rest, NULL));
}

static size_t in_whole_pages(size_t bytes) {
    return (size_t)round_up((int64_t)bytes, os_page_bytes());
}

static void *arena_allocate(void *context, size_t wanted) {
    (void)context;
    size_t bytes = in_whole_pages(wanted);
    if (bytes > MAPPING_BYTES / 4) return os_pages_allocate(bytes);
    unused_pages *r = atomic_exchange(&rest, NULL);
    if (!r || r->bytes <= bytes) {
        release_unused(r);
        r = os_pages_allocate(MAPPING_BYTES);
        if (!r) return os_pages_allocate(bytes);
        r->bytes = MAPPING_BYTES;
    }
    unused_pages *next = (unused_pages *)((char *)r + bytes);
    next->bytes = r->bytes - bytes;
    release_unused(atomic_exchange(&rest, next));
    return r;
}

static void arena_release(void *context, void *memory, size_t bytes) {
    (void)context;
    os_pages_release(memory, in_whole_pages(bytes));
}

const tn_allocator arena_allocator = {arena_allocate, arena_release, NULL};
