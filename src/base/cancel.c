/* Asking a scope's work to stop, and finding out that somebody has. */
#include "base/scope.h"

_Static_assert(ATOMIC_BOOL_LOCK_FREE == 2, "a signal handler sets the flag");

void tn_scope_cancel(tn_scope *s) {
    if (s) atomic_store(&s->cancelled, true);
}

void tn_scope_resume(tn_scope *s) {
    if (!s) return;
    atomic_store(&s->cancelled, false);
    if (s->status == TN_ERR_CANCELLED) tn_error_clear(s);
}

bool scope_should_stop(const tn_scope *s) {
    if (s->committed) return false;
    if (atomic_load_explicit(&s->stopping, memory_order_relaxed)) return true;
    for (const tn_scope *asked = s; asked; asked = asked->parent) {
        if (!atomic_load_explicit(&asked->cancelled, memory_order_relaxed)) continue;
        /* Work is about to be skipped, so the call must fail even if a parent is resumed before it polls. */
        atomic_store_explicit(&((tn_scope *)s)->stopping, true, memory_order_relaxed);
        return true;
    }
    return false;
}

void scope_stop(tn_scope *s) {
    atomic_store_explicit(&s->stopping, false, memory_order_relaxed);
    tn_fail(s, TN_ERR_CANCELLED, "cancelled");
}
