/* Scopes: who owns a result, and where an error goes. */
#ifndef TENON_SCOPE_H
#define TENON_SCOPE_H

#include <tenon/core.h>

/** What kind of failure a scope holds. Later versions may add kinds. */
typedef enum tn_status {
    TN_OK = 0,
    TN_ERR_ARGUMENT = 1,     /**< A NULL, or a value that makes no sense. */
    TN_ERR_SHAPE = 2,        /**< Shapes, axes or byte counts that do not match. */
    TN_ERR_DTYPE = 3,        /**< A dtype that the operation does not take. */
    TN_ERR_INDEX = 4,        /**< An index out of range, or a name that is not there. */
    TN_ERR_READ_ONLY = 5,    /**< A write to something that cannot be written. */
    TN_ERR_MEMORY = 6,       /**< The system has no memory left, or the scope's cap is reached. */
    TN_ERR_LIMIT = 7,        /**< Past one of Tenon's stated limits, such as the rank or a 64-bit size. */
    TN_ERR_FORMAT = 8,       /**< Text or a file that does not parse. */
    TN_ERR_IO = 9,           /**< The system refused a read or a write. */
    TN_ERR_UNSUPPORTED = 10, /**< Valid, but not in this build or on this device. */
    TN_ERR_BACKEND = 11,     /**< A driver or a model runtime failed. */
    TN_ERR_CANCELLED = 12    /**< The scope was cancelled; see tn_scope_cancel. */
} tn_status;

/** Where a tensor's elements live: TN_CPU, or TN_CUDA(n) for NVIDIA GPU number n. */
typedef int32_t tn_device;
#define TN_CPU 0
#define TN_CUDA(number) (1 + (number))

/**
 * A source of host memory. `allocate` returns NULL when it has none, and need not align; `release` is told
 * the size that was asked for. Both functions may be called from any thread, and until the last handle made
 * in the scope has been freed.
 */
typedef struct tn_allocator {
    void *(*allocate)(void *context, size_t bytes);
    void (*release)(void *context, void *memory, size_t bytes);
    void *context;
} tn_allocator;

/** For tn_scope_new. */
typedef struct tn_scope_options {
    size_t size;
    size_t memory_cap;      /**< The most bytes that the scope's work may hold at once; 0 for no cap. */
    tn_allocator allocator; /**< All zero for the system's memory, behind the buffer cache. */
    int32_t threads;        /**< The most threads that a call may use; 0 for the whole pool. */
    tn_device device;       /**< Where new tensors are made. */
} tn_scope_options;

/**
 * Makes a scope. Returns NULL only when out of memory, and every function reads a NULL scope as that error,
 * so it needs no check of its own. Bad options give a scope that has failed with the reason.
 */
TN_API tn_scope *tn_scope_new(const tn_scope_options *options);

/** Frees the scope and releases every handle that it owns. NULL is ignored. */
TN_API void tn_scope_free(tn_scope *s);

/** The bytes now charged to the scope: its handles and storage, including retained ones. */
TN_API size_t tn_scope_bytes(const tn_scope *s);

/** The most threads that a call in this scope uses. */
TN_API int tn_scope_threads(const tn_scope *s);

/**
 * Asks the scope's work to stop: the call in progress, and every later one, fails with TN_ERR_CANCELLED until
 * tn_scope_resume. So do calls in the scopes that it passes to callbacks, except a batcher's source, which
 * might lose a sample. A call that has begun to write in place, such as an assignment or an optimiser's step,
 * finishes first. May be called from any thread and from a signal handler, until the scope is freed. NULL is
 * ignored.
 */
TN_API void tn_scope_cancel(tn_scope *s);

/**
 * Withdraws a cancellation, and forgets the error if it is TN_ERR_CANCELLED, so that the scope works again.
 * For the thread that uses the scope, between calls. NULL is ignored.
 */
TN_API void tn_scope_resume(tn_scope *s);

/** A point in a scope's work. It is a plain value that needs no freeing, and its contents are private. */
typedef struct tn_mark {
    uint64_t opaque[3];
} tn_mark;

/** A borrowed array of handles of any type. */
typedef struct tn_handles {
    const void *const *values;
    size_t count;
} tn_handles;

/** The handles that tn_scope_tidy keeps: one or more, or none. */
#define TN_KEEP(...) TN_RUN_(tn_handles, const void *, __VA_ARGS__)
#define TN_KEEP_NOTHING TN_EMPTY_RUN_(tn_handles, 0)

/** Marks the current point, for any number of calls to tn_scope_tidy. Works in a failed scope. */
TN_API tn_mark tn_scope_mark(tn_scope *s);

/**
 * Releases every handle created since `mark`, except those in `keep`. A later call releases those too, unless
 * it keeps them again. Works in a failed scope, and ignores NULLs in `keep`. Going back to a mark invalidates
 * later marks. An invalid mark, or one from another scope, is an error.
 */
TN_API void tn_scope_tidy(tn_scope *s, tn_mark mark, tn_handles keep);

/** Makes any handle outlive its scope, until a matching tn_release. NULL is ignored. */
TN_API void tn_retain(void *handle);

/** Undoes one tn_retain, from any thread. NULL is ignored. */
TN_API void tn_release(void *handle);

/** TN_OK, or the first failure since the scope was made or cleared. */
TN_API tn_status tn_error(const tn_scope *s);

/** What failed and why, on one line; "" if nothing has. Valid until the scope is cleared or freed. */
TN_API const char *tn_error_message(const tn_scope *s);

/** Forgets the error, so that calls in the scope work again. It does not undo a cancellation. */
TN_API void tn_error_clear(tn_scope *s);

/**
 * Reports an error with a printf-style message, unless one is already held, and returns the status that the
 * scope then holds, never TN_OK. Control characters become '?', and the message is cut at 1023 bytes.
 */
TN_API tn_status tn_fail(tn_scope *s, tn_status status, const char *format, ...) TN_PRINTF_(3, 4);

#endif
