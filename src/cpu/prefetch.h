/* Asking memory ahead for what will be needed. Any address may be asked for: nothing is read. */
#ifndef TENON_CPU_PREFETCH_H
#define TENON_CPU_PREFETCH_H

#include "base/inline.h"

#include <stdint.h>

enum { LINE_BYTES = 64, LINE_ENTRIES = LINE_BYTES / 4 /* narrow indices */, FETCH_AHEAD_BYTES = 2048 };

/* Before a loop whose turns are so short that counting them is much of the work. */
#define UNROLL_4 _Pragma("GCC unroll 4")

/* For a function that a hot loop would otherwise have to share its registers with. */
#define NEVER_INLINE __attribute__((noinline))

static ALWAYS_INLINE void prefetch_lines(const void *base, int64_t offset, int64_t bytes) {
    _Pragma("GCC unroll 8") for (int64_t at = offset; at < offset + bytes; at += LINE_BYTES)
        __builtin_prefetch((const char *)base + at);
}

/* Only into the second-level cache, which can have more requests under way. */
static ALWAYS_INLINE void prefetch_lines_l2(const void *base, int64_t offset, int64_t bytes) {
    _Pragma("GCC unroll 8") for (int64_t at = offset; at < offset + bytes; at += LINE_BYTES)
        __builtin_prefetch((const char *)base + at, 0, 2);
}

#endif
