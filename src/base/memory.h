/* Counted memory: every block is charged to the account of the scope that asked for it, until it is freed. */
#ifndef TENON_BASE_MEMORY_H
#define TENON_BASE_MEMORY_H

#include <tenon/scope.h>

enum { MEMORY_ALIGNMENT = 64 };

/* An account lives until its last scope has closed it and its last block has been freed. */
typedef struct memory_account memory_account;

memory_account *memory_account_open(tn_allocator allocator, size_t cap);
memory_account *memory_account_share(memory_account *account);
void memory_account_close(memory_account *account);
size_t memory_account_bytes(const memory_account *account);

/*
 * Fails with TN_ERR_LIMIT if this build's pointers cannot span so many bytes. Sizes come here, and to every
 * function that allocates, in 64 bits: a cast to size_t on the way would wrap where that has 32.
 */
bool memory_require_addressable(tn_scope *s, uint64_t bytes);

/* Charges the scope for memory that comes from elsewhere, such as a GPU. Returns the account to refund. */
memory_account *memory_charge(tn_scope *s, uint64_t wanted);
void memory_refund(memory_account *account, size_t bytes);

/* An aligned, uninitialised block of `count` items, or NULL with the error in `s`. */
void *memory_allocate(tn_scope *s, uint64_t count, uint64_t size);

/* The same for a block that will last and be read often. Unless the caller gave an allocator, it is on huge
 * pages. */
void *memory_allocate_persistent(tn_scope *s, uint64_t bytes);

/* The same without a scope to tell, for making one. */
void *memory_allocate_from(memory_account *account, size_t bytes);

/* Makes room for `needed` items in `*array`, which may be NULL. On failure the array is as it was. */
bool memory_reserve(tn_scope *s, void *array, size_t *capacity, uint64_t needed, size_t size);

/* From any thread. NULL is ignored. */
void memory_free(void *block);

#endif
