/* A feed that makes another's batches ahead of time, on a thread that lasts no longer than the epoch. */
#include "base/scope.h"
#include "batch/feed.h"
#include "os/thread.h"

#include <stdio.h>

/* What one call of the inner feed gave. It has a reference to both parts of the batch. */
typedef struct {
    numbered_batch batch;
    tn_status status;
    char message[sizeof((tn_scope *)NULL)->message];
} outcome;

typedef struct {
    feed feed;
    tn_scope *scope; /* the thread's */
    int64_t process; /* in which the thread runs; 0 if there is none, and then no mutex or condition either */
    os_thread thread;
    bool ended;
    os_mutex mutex; /* guards all below */
    os_condition changed;
    bool stopping, is_making;
    size_t first, count, capacity;
    outcome ring[];
} prefetch_feed;

static bool is_end(const outcome *made) {
    return !made->batch.entries && made->status == TN_OK;
}

static void outcome_release(const outcome *made) {
    tn_release(made->batch.entries);
    tn_release(made->batch.numbers);
}

static void make(prefetch_feed *self, outcome *made) {
    tn_scope *s = self->scope;
    tn_mark mark = tn_scope_mark(s);
    numbered_batch batch = self->feed.inner->next(s, self->feed.inner);
    made->status = tn_error(s);
    made->batch = made->status ? (numbered_batch){0}
                               : (numbered_batch){handle_retain(batch.entries), handle_retain(batch.numbers)};
    snprintf(made->message, sizeof made->message, "%s", tn_error_message(s));
    tn_error_clear(s);
    tn_scope_tidy(s, mark, TN_KEEP_NOTHING);
}

/* Waits for a free slot in the ring. NULL if told to stop. */
static outcome *await_room(prefetch_feed *self) {
    os_lock(&self->mutex);
    while (self->count == self->capacity && !self->stopping)
        os_wait(&self->changed, &self->mutex);
    outcome *slot = self->stopping ? NULL : &self->ring[(self->first + self->count) % self->capacity];
    self->is_making = slot != NULL;
    os_unlock(&self->mutex);
    return slot;
}

static void *produce(void *object) {
    prefetch_feed *self = object;
    bool ended = false;
    for (outcome *slot; !ended && (slot = await_room(self));) {
        make(self, slot);
        ended = is_end(slot);
        os_lock(&self->mutex);
        self->count++;
        self->is_making = false;
        os_wake_all(&self->changed);
        os_unlock(&self->mutex);
    }
    return NULL;
}

/* Waits until there is an outcome to take, unless `s` is cancelled first. */
static bool await_outcome(tn_scope *s, prefetch_feed *self) {
    os_lock(&self->mutex);
    while (!self->count && scope_poll(s))
        os_wait_briefly(&self->changed, &self->mutex);
    os_unlock(&self->mutex);
    return scope_ok(s);
}

static void take(prefetch_feed *self, outcome *taken) {
    os_lock(&self->mutex);
    *taken = self->ring[self->first];
    self->first = (self->first + 1) % self->capacity;
    self->count--;
    os_wake_all(&self->changed);
    os_unlock(&self->mutex);
}

static bool start(prefetch_feed *self) {
    self->mutex = (os_mutex)OS_MUTEX;
    self->changed = (os_condition)OS_CONDITION;
    self->stopping = self->is_making = false;
    if (os_thread_start(&self->thread, 0, produce, self)) self->process = os_process_id();
    return self->process != 0;
}

/* Waits for the thread, and throws away what it made. */
static void stop(prefetch_feed *self) {
    if (!self->process) return;
    os_lock(&self->mutex);
    self->stopping = true;
    os_wake_all(&self->changed);
    os_unlock(&self->mutex);
    os_thread_join(self->thread);
    self->process = 0;
    while (self->count)
        outcome_release(&self->ring[(self->first + --self->count) % self->capacity]);
}

/* A fork leaves the thread behind, and whatever it was changing half changed. None of that may be touched. */
static bool is_orphan(const prefetch_feed *self) {
    return self->process && self->process != os_process_id();
}

static bool require_own_thread(tn_scope *s, const prefetch_feed *self) {
    if (is_orphan(self))
        tn_fail(s, TN_ERR_UNSUPPORTED,
                "the process forked while this batcher was prefetching; make a new one");
    return scope_ok(s);
}

static void prefetch_destroy(void *object) {
    prefetch_feed *self = object;
    if (is_orphan(self)) return;
    tn_scope_cancel(self->scope);
    stop(self);
    tn_release(self->feed.inner);
    tn_scope_free(self->scope);
}

static numbered_batch prefetch_next(tn_scope *s, feed *base) {
    prefetch_feed *self = (prefetch_feed *)base;
    if (!require_own_thread(s, self) || self->ended) return (numbered_batch){0};
    /* Without a thread the batches are the same, only later. */
    if (!self->process && !start(self)) return base->inner->next(s, base->inner);
    if (!await_outcome(s, self) || !scope_commit(s)) return (numbered_batch){0};
    outcome taken;
    take(self, &taken);
    self->ended = is_end(&taken);
    if (self->ended) stop(self);
    if (taken.status) tn_fail(s, taken.status, "%s", taken.message);
    numbered_batch batch = {scope_share(s, taken.batch.entries), scope_share(s, taken.batch.numbers)};
    outcome_release(&taken);
    return batch;
}

/* Callbacks run one at a time, and the thread starts no batch while the mutex is held. */
static tn_list *prefetch_empty(tn_scope *s, feed *base) {
    prefetch_feed *self = (prefetch_feed *)base;
    if (!require_own_thread(s, self)) return NULL;
    if (!self->process) return base->inner->empty(s, base->inner);
    os_lock(&self->mutex);
    while (self->is_making && scope_poll(s))
        os_wait_briefly(&self->changed, &self->mutex);
    tn_list *batch = scope_ok(s) ? base->inner->empty(s, base->inner) : NULL;
    os_unlock(&self->mutex);
    return batch;
}

/* Has the thread make no more batches. If `s` is cancelled first, it goes on as before. */
static bool await_stop(tn_scope *s, prefetch_feed *self) {
    if (!self->process) return true;
    os_lock(&self->mutex);
    self->stopping = true;
    while (self->is_making && scope_poll(s))
        os_wait_briefly(&self->changed, &self->mutex);
    self->stopping = scope_ok(s);
    os_unlock(&self->mutex);
    return scope_ok(s);
}

static void prefetch_restart(tn_scope *s, feed *base) {
    prefetch_feed *self = (prefetch_feed *)base;
    if (!require_own_thread(s, self) || !await_stop(s, self)) return;
    stop(self);
    self->ended = false;
    base->inner->restart(s, base->inner);
}

feed *feed_prefetched(tn_scope *s, feed *inner, const tn_batcher_options *options) {
    size_t capacity = (size_t)options->prefetch;
    prefetch_feed *self = handle_new(s, sizeof *self, capacity * sizeof(outcome), prefetch_destroy);
    if (!self) return NULL;
    self->feed.next = prefetch_next;
    self->feed.empty = prefetch_empty;
    self->feed.restart = prefetch_restart;
    self->feed.inner = handle_retain(inner);
    self->capacity = capacity;
    self->scope = scope_new_sibling(s);
    if (!self->scope) return NULL;
    scope_detach(self->scope);
    self->scope->recording = s->recording;
    return &self->feed;
}
