/* Sorting integer keys in place, on one thread or on all. */
#ifndef TENON_CPU_QUICKSORT_H
#define TENON_CPU_QUICKSORT_H

#include "base/pool.h"
#include "cpu/kernels/quicksort.h"

enum { LONG_ROW = 4 * POOL_GRAIN }; /* is worth sharing between threads */

typedef struct {
    tn_scope *s; /* once it is cancelled, keys may be left holding anything */
    const quicksort_steps *steps;
    bool shared; /* the threads share each row, rather than take one each */
} sorter;

sorter sorter_for(tn_scope *s, const quicksort_steps *steps, int64_t rows, int64_t length);

/* Short rows are best taken this far apart: a load would wait for the masked store of the row before. */
int64_t sorter_stride(const sorter *by, int64_t rows, int64_t length);

/* Each is pool_run_cancellable where the threads divide that work, and otherwise runs it here. */
bool sorter_along_row(const sorter *by, int64_t count, int64_t grain, pool_task *task, void *context);
bool sorter_over_rows(const sorter *by, int64_t count, int64_t grain, pool_task *task, void *context);

/* Gives places [first, end) the keys that belong there, with the lesser before them and the greater after. */
void quicksort(const sorter *by, void *keys, int64_t count, int64_t first, int64_t end);

#endif
