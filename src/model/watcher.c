/* A thread that polls the scopes of calls that are inside a runtime. */
#include "model/watcher.h"

#include "base/handle.h"
#include "base/pool.h"
#include "base/scope.h"
#include "base/wait.h"

#include <unistd.h>

struct watcher {
    handle handle;
    pid_t process; /* in which the thread runs; 0 if it could not start */
    pthread_t thread;
    pthread_mutex_t mutex; /* guards all below */
    pthread_cond_t changed;
    watched_call *calls;
    bool is_awake, was_used, is_ending;
};

static void *watch(void *object) {
    watcher *self = object;
    pthread_mutex_lock(&self->mutex);
    while (!self->is_ending) {
        for (const watched_call *call = self->calls; call; call = call->next)
            if (scope_should_stop(call->s)) call->stop(call);
        /* It stays awake through a stream of short calls, so that they need not wake it. */
        self->is_awake = self->calls || self->was_used;
        self->was_used = false;
        if (self->is_awake)
            wait_briefly(&self->changed, &self->mutex);
        else
            pthread_cond_wait(&self->changed, &self->mutex);
    }
    pthread_mutex_unlock(&self->mutex);
    return NULL;
}

/* A fork leaves the thread behind, and perhaps the mutex locked. */
static bool is_running(const watcher *self) {
    return self->process == getpid();
}

static void watcher_destroy(void *object) {
    watcher *self = object;
    if (!is_running(self)) return;
    pthread_mutex_lock(&self->mutex);
    self->is_ending = true;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->mutex);
    pthread_join(self->thread, NULL);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->mutex);
}

watcher *watcher_new(tn_scope *s) {
    watcher *self = handle_new(s, sizeof *self, 0, watcher_destroy);
    if (!self) return NULL;
    self->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    self->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    if (pool_start_thread(&self->thread, NULL, watch, self)) self->process = getpid();
    return self;
}

void watcher_begin(watcher *self, watched_call *call) {
    call->is_listed = is_running(self);
    if (!call->is_listed) return;
    pthread_mutex_lock(&self->mutex);
    call->next = self->calls;
    self->calls = call;
    self->was_used = true;
    if (!self->is_awake) pthread_cond_signal(&self->changed);
    self->is_awake = true;
    pthread_mutex_unlock(&self->mutex);
}

void watcher_end(watcher *self, watched_call *call) {
    if (call->is_listed) {
        pthread_mutex_lock(&self->mutex);
        watched_call **link = &self->calls;
        while (*link != call)
            link = &(*link)->next;
        *link = call->next;
        pthread_mutex_unlock(&self->mutex);
    }
    scope_poll(call->s);
}
