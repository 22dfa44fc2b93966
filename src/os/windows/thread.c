/* Threads, locks and clocks, by Win32. */
#include "os/thread.h"

#include "os/windows/win32.h"

#include <process.h>
#include <stdlib.h>

enum { BILLION = 1000000000, USUAL_STACK_BYTES = 8 << 20 };

_Static_assert(sizeof(os_mutex) == sizeof(SRWLOCK) && sizeof(os_condition) == sizeof(CONDITION_VARIABLE),
               "one stands for the other");

/* Handles, with their threads and callbacks, may outlive the plug-in that brought the library in. */
OS_ON_LOAD static void stay_loaded(void) {
    static const char here = 0;
    win32_module_at(&here, GET_MODULE_HANDLE_EX_FLAG_PIN);
}

typedef struct {
    void *(*run)(void *);
    void *context;
} thread_start;

static unsigned __stdcall run_thread(void *given) {
    thread_start e = *(thread_start *)given;
    free(given);
    e.run(e.context);
    return 0;
}

bool os_thread_start(os_thread *thread, size_t stack_bytes, void *(*run)(void *), void *context) {
    thread_start *e = malloc(sizeof *e);
    if (!e) return false;
    *e = (thread_start){run, context};
    *thread = (HANDLE)_beginthreadex(NULL, stack_bytes ? (unsigned)stack_bytes : USUAL_STACK_BYTES,
                                     run_thread, e, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (!*thread) free(e);
    return *thread != NULL;
}

void os_thread_join(os_thread thread) {
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

void os_yield(void) {
    SwitchToThread();
}

void os_lock(os_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

bool os_try_lock(os_mutex *mutex) {
    return TryAcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void os_unlock(os_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void os_wait(os_condition *condition, os_mutex *mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

void os_wait_briefly(os_condition *condition, os_mutex *mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, 1000 / 20, 0);
}

void os_wake_all(os_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}

int64_t os_nanoseconds(void) {
    LARGE_INTEGER ticks, frequency;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&frequency);
    int64_t now = ticks.QuadPart, each_second = frequency.QuadPart;
    return now / each_second * BILLION + now % each_second * BILLION / each_second;
}

int64_t os_process_id(void) {
    return GetCurrentProcessId();
}

void os_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    (void)before, (void)in_parent, (void)in_child;
}
