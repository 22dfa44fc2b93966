/* Accounts, and the blocks that are charged to them. */
#include "base/memory.h"

#include "base/arena.h"
#include "base/cache.h"
#include "base/poison.h"
#include "base/scope.h"
#include "os/pages.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

struct memory_account {
    atomic_size_t balance; /* the bytes charged, plus one while it is open: also its reference count */
    atomic_size_t scopes;
    size_t cap;
    tn_allocator allocator;
    void *start; /* as the allocator gave it, which need not be aligned */
};

enum { ACCOUNT_BYTES = sizeof(memory_account) + alignof(memory_account) - 1 };

/* Stands just before each block. */
typedef struct {
    memory_account *account;
    const tn_allocator *allocator;
    void *start;
    size_t bytes;
} block_header;

enum { OVERHEAD = sizeof(block_header) + MEMORY_ALIGNMENT - 1 };

/* More than any machine has, and so little that sums of sizes cannot wrap. */
static const uint64_t LARGEST_BLOCK = UINT64_C(1) << 52;

memory_account *memory_account_open(tn_allocator allocator, size_t cap) {
    char *start = allocator.allocate(allocator.context, ACCOUNT_BYTES);
    if (!start) return NULL;
    memory_account *account = (void *)(start + -(uintptr_t)start % alignof(memory_account));
    *account = (memory_account){1, 1, cap ? cap : SIZE_MAX, allocator, start};
    return account;
}

memory_account *memory_account_share(memory_account *account) {
    atomic_fetch_add(&account->scopes, 1);
    return account;
}

void memory_account_close(memory_account *account) {
    if (atomic_fetch_sub(&account->scopes, 1) == 1) memory_refund(account, 1);
}

size_t memory_account_bytes(const memory_account *account) {
    return atomic_load(&account->balance) - 1;
}

void memory_refund(memory_account *account, size_t bytes) {
    if (atomic_fetch_sub_explicit(&account->balance, bytes, memory_order_acq_rel) == bytes)
        account->allocator.release(account->allocator.context, account->start, ACCOUNT_BYTES);
}

static void fail_for(tn_scope *s, uint64_t bytes) {
    tn_fail(s, TN_ERR_MEMORY, "out of memory: cannot allocate %" PRIu64 " bytes", bytes);
}

bool memory_require_addressable(tn_scope *s, uint64_t bytes) {
    if (sizeof(size_t) < sizeof bytes && bytes > PTRDIFF_MAX)
        tn_fail(s, TN_ERR_LIMIT, "%" PRIu64 " bytes are past the limit of a 32-bit build, which is 2 GiB",
                bytes);
    return scope_ok(s);
}

memory_account *memory_charge(tn_scope *s, uint64_t wanted) {
    if (!scope_poll(s) || !memory_require_addressable(s, wanted)) return NULL;
    if (wanted > LARGEST_BLOCK) {
        fail_for(s, wanted);
        return NULL;
    }
    memory_account *account = s->account;
    size_t bytes = (size_t)wanted;
    size_t held = atomic_fetch_add_explicit(&account->balance, bytes, memory_order_relaxed) - 1;
    if (held + wanted <= account->cap) return account;
    memory_refund(account, bytes);
    tn_fail(s, TN_ERR_MEMORY, "%zu more bytes would pass the scope's memory cap of %zu, with %zu in use",
            bytes, account->cap, held);
    return NULL;
}

/* Takes a block that has been charged already, and refunds it if there is none to be had. */
static void *take_block(memory_account *account, const tn_allocator *allocator, size_t bytes) {
    char *start = allocator->allocate(allocator->context, bytes + OVERHEAD);
    if (!start) {
        memory_refund(account, bytes);
        return NULL;
    }
    char *block = start + OVERHEAD - ((uintptr_t)start + OVERHEAD) % MEMORY_ALIGNMENT;
    ((block_header *)(void *)block)[-1] = (block_header){account, allocator, start, bytes};
    ASAN_POISON_MEMORY_REGION(block + bytes, (size_t)(start + OVERHEAD - block));
    return block;
}

void *memory_allocate(tn_scope *s, uint64_t count, uint64_t size) {
    uint64_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes)) {
        tn_fail(s, TN_ERR_LIMIT, "the size of %" PRIu64 " items of %" PRIu64 " bytes overflows", count, size);
        return NULL;
    }
    bytes += bytes == 0; /* an empty block must hold its account open too */
    memory_account *account = memory_charge(s, bytes);
    if (!account) return NULL;
    void *block = take_block(account, &account->allocator, (size_t)bytes);
    if (!block) fail_for(s, bytes);
    return block;
}

void *memory_allocate_persistent(tn_scope *s, uint64_t bytes) {
    if (!scope_ok(s) || !OS_RELEASES_PARTS || bytes < ARENA_SMALLEST ||
        s->account->allocator.allocate != cache_allocator.allocate)
        return memory_allocate(s, bytes, 1);
    memory_account *account = memory_charge(s, bytes);
    void *block = account ? take_block(account, &arena_allocator, (size_t)bytes) : NULL;
    if (!block) fail_for(s, bytes);
    return block;
}

void *memory_allocate_from(memory_account *account, size_t bytes) {
    atomic_fetch_add(&account->balance, bytes);
    return take_block(account, &account->allocator, bytes);
}

bool memory_reserve(tn_scope *s, void *array, size_t *capacity, uint64_t needed, size_t size) {
    if (needed <= *capacity) return true;
    uint64_t doubled = 2 * (uint64_t)*capacity, grown = needed > doubled ? needed : doubled;
    void *old, *block = memory_allocate(s, grown, size);
    if (!block) return false;
    memcpy(&old, array, sizeof old);
    if (old) memcpy(block, old, *capacity * size);
    memory_free(old);
    memcpy(array, &block, sizeof block);
    *capacity = (size_t)grown;
    return true;
}

void memory_free(void *block) {
    if (!block) return;
    block_header header = ((block_header *)block)[-1];
    const tn_allocator *allocator = header.allocator;
    ASAN_UNPOISON_MEMORY_REGION(header.start, header.bytes + OVERHEAD);
    allocator->release(allocator->context, header.start, header.bytes + OVERHEAD);
    memory_refund(header.account, header.bytes);
}
