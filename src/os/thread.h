/* Threads and their locks, the clock, and the process that they belong to. */
#ifndef TENON_OS_THREAD_H
#define TENON_OS_THREAD_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef pthread_t os_thread;

/*
 * Starts a thread that takes none of the host's signals, only those of its own faults. `stack_bytes` is 0 for
 * the system's default. Returns whether it started; callers must manage without.
 */
bool os_thread_start(os_thread *thread, size_t stack_bytes, void *(*run)(void *), void *context);
void os_thread_join(os_thread thread);

/* Lets another thread have the processor. */
void os_yield(void);

/* Mutexes and conditions start as these values, and need no freeing. */
typedef pthread_mutex_t os_mutex;
typedef pthread_cond_t os_condition;
#define OS_MUTEX PTHREAD_MUTEX_INITIALIZER
#define OS_CONDITION PTHREAD_COND_INITIALIZER

void os_lock(os_mutex *mutex);
bool os_try_lock(os_mutex *mutex);
void os_unlock(os_mutex *mutex);

/* Each gives up the mutex while it waits, and may return before it is woken. The second, for a loop that also
 * polls, returns after a twentieth of a second at most. */
void os_wait(os_condition *condition, os_mutex *mutex);
void os_wait_briefly(os_condition *condition, os_mutex *mutex);
void os_wake_all(os_condition *condition);

/* On a clock that never goes back. */
int64_t os_nanoseconds(void);

/* Never 0, and not the same in the child of a fork. */
int64_t os_process_id(void);

/* Has the functions called around every fork, where the system has such a thing. Any may be NULL. */
void os_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

/* Mark a function to run when the library is loaded, and when it is unloaded or the process exits. */
#define OS_ON_LOAD __attribute__((constructor))
#ifdef __APPLE__
#define OS_ON_UNLOAD __attribute__((destructor))
#else
#define OS_ON_UNLOAD __attribute__((destructor(101))) /* after those of a plug-in that holds the library */
#endif

/* How many processors the affinity mask and the CPU quota allow. */
int64_t os_processors(void);

/* Whether they are of 64-bit Arm with its dot product of bytes, which only the system can tell. */
bool os_has_arm_dot_product(void);

#endif
