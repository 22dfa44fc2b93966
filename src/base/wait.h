/* Waiting for another thread while also polling for a cancellation, which wakes nobody. */
#ifndef TENON_BASE_WAIT_H
#define TENON_BASE_WAIT_H

#include <pthread.h>
#include <time.h>

/* pthread_cond_wait, for a twentieth of a second at most. */
static inline void wait_briefly(pthread_cond_t *condition, pthread_mutex_t *mutex) {
    enum { SECOND = 1000 * 1000 * 1000 };
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += SECOND / 20;
    until.tv_sec += until.tv_nsec / SECOND;
    until.tv_nsec %= SECOND;
    pthread_cond_timedwait(condition, mutex, &until);
}

#endif
