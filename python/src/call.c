/* One call from Python: its scope, its temporaries, the GIL, and its first error. */
#include "parts.h"

/*
 * A scope that is used again and again. The GIL guards the idle ones. A call takes one for itself, since
 * another thread or a finaliser may call in before it ends.
 */
typedef struct workspace {
    tn_scope *s;
    tn_mark empty;
    struct workspace *next;
} workspace;

static workspace *idle;

typedef struct kept {
    struct kept *next;
    PyObject *object;
    max_align_t memory[];
} kept;

static workspace *workspace_new(void) {
    workspace *made = PyMem_Malloc(sizeof *made);
    tn_scope *s = made ? tn_scope_new(NULL) : NULL;
    if (!s) {
        PyMem_Free(made);
        return NULL;
    }
    *made = (workspace){s, tn_scope_mark(s), NULL};
    return made;
}

static _Thread_local bool recording = true;

bool thread_is_recording(void) {
    return recording;
}

bool thread_set_recording(bool on) {
    bool before = recording;
    recording = on;
    return before;
}

void refuse_record(call *c, const tn_tensor *t, PyObject *exception, const char *what) {
    if (drops_record(t))
        call_raise(c, exception,
                   "no gradient can follow a recorded tensor into %s; detach it, or switch recording off",
                   what);
}

void call_begin(call *c) {
    workspace *taken = idle ? idle : workspace_new();
    if (taken) idle = taken->next;
    *c = (call){.s = taken ? taken->s : NULL, .workspace = taken};
    tn_set_recording(c->s, recording);
}

bool call_ok(call *c) {
    if (c->released) PyEval_RestoreThread(c->released);
    c->released = NULL;
    if (c->is_watched) interrupt_unwatch(c);
    return tn_error(c->s) == TN_OK;
}

static void free_temporaries(call *c) {
    if (c->sole) c->sole->in_use = 0;
    if (c->device_scope) tn_scope_free(c->device_scope);
    if (c->workspace) {
        tn_scope_tidy(c->workspace->s, c->workspace->empty, TN_KEEP_NOTHING);
        c->workspace->next = idle;
        idle = c->workspace;
    }
    for (kept *item = c->kept, *next; item; item = next) {
        next = item->next;
        Py_XDECREF(item->object);
        PyMem_Free(item);
    }
}

PyObject *call_end(call *c, PyObject *result) {
    if (call_ok(c) && result) {
        free_temporaries(c);
        return result;
    }
    if (!PyErr_Occurred()) raise_for(c->s);
    /* Freeing may run another library's deleter, and that Python code, which must find no exception. */
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    Py_XDECREF(result);
    tn_error_clear(c->s);
    free_temporaries(c);
    PyErr_Restore(type, value, traceback);
    return NULL;
}

int call_finish(call *c) {
    PyObject *none = call_end(c, give_none(c));
    Py_XDECREF(none);
    return none ? 0 : -1;
}

bool call_check(call *c) {
    if (call_ok(c) && PyErr_Occurred()) tn_fail(c->s, TN_ERR_ARGUMENT, "Python raised an exception");
    return call_ok(c);
}

void *call_raise(call *c, PyObject *exception, const char *format, ...) {
    if (!call_ok(c)) return NULL;
    va_list values;
    va_start(values, format);
    PyErr_FormatV(exception, format, values);
    va_end(values);
    call_check(c);
    return NULL;
}

static kept *keep(call *c, PyObject *object, size_t bytes) {
    kept *item = PyMem_Malloc(sizeof *item + bytes);
    if (!item) {
        Py_XDECREF(object);
        return call_raise(c, PyExc_MemoryError, "cannot allocate %zu bytes", bytes);
    }
    item->next = c->kept;
    item->object = object;
    return c->kept = item;
}

PyObject *call_keep(call *c, PyObject *object) {
    if (!object) call_check(c);
    return object && keep(c, object, 0) ? object : NULL;
}

void *call_memory(call *c, size_t count, size_t size) {
    if (!call_ok(c)) return NULL;
    if (count > PY_SSIZE_T_MAX / size)
        return call_raise(c, PyExc_MemoryError, "cannot allocate %zu items of %zu bytes", count, size);
    kept *item = keep(c, NULL, count * size);
    return item ? item->memory : NULL;
}

void call_on(call *c, tn_device device) {
    if (device == TN_CPU || c->device_scope || !call_ok(c)) return;
    c->s = c->device_scope = tn_scope_new(TN_OPTIONS(tn_scope_options, .device = device));
    tn_set_recording(c->s, recording);
    c->is_long = true;
}

void call_weigh(call *c, int64_t elements) {
    c->is_long |= elements >= LONG_WORK;
}

static double elements_in(tn_ints shape) {
    double elements = 1;
    for (size_t axis = 0; shape.values && axis < shape.count; axis++)
        elements *= (double)shape.values[axis];
    return elements;
}

void call_weigh_shape(call *c, tn_ints shape) {
    c->is_long |= elements_in(shape) >= LONG_WORK;
}

void call_weigh_all(call *c, tn_ints shape) {
    call_weigh_shape(c, shape);
    c->is_brief = elements_in(shape) < BRIEF_WORK;
}

tn_scope *call_python_work(call *c) {
    if (!call_ok(c)) return c->s;
    interrupt_watch(c);
    /* Ctrl-C may have come while the arguments were converted. */
    if (c->is_watched && PyErr_CheckSignals() < 0) call_check(c);
    return c->s;
}

tn_scope *call_work(call *c) {
    if (c->is_long && !c->released && tn_error(c->is_brief ? c->s : call_python_work(c)) == TN_OK)
        c->released = PyEval_SaveThread();
    return c->s;
}

tn_scope *call_long_work(call *c) {
    c->is_long = true;
    c->is_brief = false;
    return call_work(c);
}
