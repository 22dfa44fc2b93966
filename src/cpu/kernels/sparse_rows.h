/* What the kernels share that follow a sparse row's entries to the rows of a dense matrix. */
#ifndef TENON_CPU_KERNELS_SPARSE_ROWS_H
#define TENON_CPU_KERNELS_SPARSE_ROWS_H

#include "base/arithmetic.h"
#include "base/scope.h"
#include "cpu/prefetch.h"

enum {
    RUN_TERMS = 32,      /* of a long sum, that are added in their own dtype before they join its total */
    STRIP = 256,         /* long sums that are carried at once */
    LONG_WORK = 1 << 16, /* terms between two looks at the scope; a multiple of those above */
    AHEAD = 64,          /* how many entries on a dense row is asked for, before it is needed */
    FETCH_BYTES = 512    /* past this much of a row, the processor's own prefetching has caught on */
};

/* A row of `bytes`. The compiler knows of `certain` of them, and the rest are less than a vector. */
static ALWAYS_INLINE void fetch_row(const void *row, int64_t certain, int64_t bytes) {
    prefetch_lines_l2(row, 0, smaller(certain, FETCH_BYTES));
    if (((uintptr_t)row | (uintptr_t)bytes) % LINE_BYTES)
        __builtin_prefetch((const char *)row + bytes - 1, 0, 2);
}

/* Whether a long row should go on, after `done` of its terms. */
static ALWAYS_INLINE bool goes_on(const tn_scope *s, int64_t done) {
    return done % LONG_WORK || !scope_should_stop(s);
}

#endif
