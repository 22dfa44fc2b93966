/* The process's one pool of threads. */
#ifndef TENON_BASE_POOL_H
#define TENON_BASE_POOL_H

#include <tenon/scope.h>

enum {
    POOL_MOST_THREADS = 256,
    POOL_GRAIN = 16384, /* a chunk worth handing to another thread, in cheap element operations */
};

/* Does items [begin, end). `worker` is below tn_scope_threads, and no two tasks have it at once. */
typedef void pool_task(void *context, int64_t begin, int64_t end, int worker);

/*
 * Cuts [0, count) into chunks of `grain` items and runs `task` on each, in any order. The cuts do not depend
 * on the number of threads, and all take the caller's floating-point mode, so results do not either. Tasks
 * must not touch the scope or wait for one another. While the pool serves another caller, this one works
 * alone.
 */
void pool_run(const tn_scope *s, int64_t count, int64_t grain, pool_task *task, void *context);

/*
 * The same for work that may be long, but it hands out no more chunks once the scope is cancelled, and none
 * if it has failed. Returns whether the scope is still good: if not, trust nothing that tasks were to write.
 */
bool pool_run_cancellable(tn_scope *s, int64_t count, int64_t grain, pool_task *task, void *context);

/* The threads that can work at once, the caller included: TENON_THREADS, or one for each processor. */
int pool_size(void);

#endif
