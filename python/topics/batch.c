/* The Batcher type. */
#include "parts.h"

typedef struct {
    handle_object base;
    PyObject *source,
        *iterator;   /* both NULL over columns; the iterator is made for an epoch's first sample */
    PyObject *error; /* the first exception that a sample of this batch raised */
    list_form form;
    bool started; /* whether this epoch has been asked for a batch */
} batcher_object;

static PyTypeObject *batcher_type;

/* Moves the exception that is set into `self`, and fails `s`. An interrupt outranks an earlier error. */
static void hold_error(tn_scope *s, batcher_object *self) {
    bool interrupt = !PyErr_ExceptionMatches(PyExc_Exception);
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback) PyException_SetTraceback(value, traceback);
    if (interrupt) Py_CLEAR(self->error);
    if (!self->error) self->error = Py_NewRef(value);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    tn_fail(s, TN_ERR_BACKEND, "the source raised this");
}

static bool is_interrupt(PyObject *error) {
    return error && !PyErr_GivenExceptionMatches(error, PyExc_Exception);
}

/* Runs with the GIL: batching over Python samples never gives it up. */
static tn_list *next_sample(tn_scope *s, void *context) {
    batcher_object *self = context;
    if (is_interrupt(self->error)) {
        tn_fail(s, TN_ERR_BACKEND, "interrupted");
        return NULL;
    }
    call c;
    call_begin(&c);
    if (!self->iterator) self->iterator = PyObject_GetIter(self->source);
    PyObject *sample = call_keep(&c, self->iterator ? PyIter_Next(self->iterator) : NULL);
    tn_list *list = NULL;
    if (sample) {
        /* A Python list is a sample's elements, as it is for asarray. */
        self->form = PyList_Check(sample) ? FORM_TENSOR : form_of(sample);
        tn_list *entries =
            as_list(&c, self->form == FORM_TENSOR ? call_keep(&c, PyTuple_Pack(1, sample)) : sample);
        list = tn_list_new(s);
        for (size_t i = 0; call_ok(&c) && i < tn_list_count(entries); i++)
            tn_list_append(s, list, tn_list_name(entries, i), tn_list_at(s, entries, i));
    }
    if (call_finish(&c) == 0) return list;
    hold_error(s, self);
    return NULL;
}

static void restart_source(tn_scope *Py_UNUSED(s), void *context) {
    Py_CLEAR(((batcher_object *)context)->iterator);
}

static tn_batcher *open_batcher(call *c, batcher_object *self, PyObject *source,
                                const tn_batcher_options *options) {
    if (PyDict_Check(source) || offers_memory(source)) {
        self->form = form_of(source);
        return tn_batcher_from_list(c->s, as_list(c, source), options);
    }
    self->source = Py_NewRef(source);
    self->iterator = PyObject_GetIter(source);
    call_check(c);
    return tn_batcher_from_source(
        c->s, TN_OPTIONS(tn_source, .next = next_sample, .restart = restart_source, .context = self),
        options);
}

CONSTRUCTOR(
    Batcher, "source, batch_size=16, keep_last=False, shuffle=False, seed=0",
    "Batches over a dict of columns, one tensor, or an iterable of samples. Each loop over it is an epoch.") {
    tn_batcher_options options = {.size = sizeof options,
                                  .batch_size = as_int(c, arg[1]),
                                  .seed = as_uint(c, arg[4]),
                                  .keep_last = as_bool(c, arg[2]),
                                  .shuffle = as_bool(c, arg[3])};
    if (options.batch_size < 1)
        call_raise(c, PyExc_ValueError, "batch_size must be at least 1, got %R", arg[1]);
    batcher_object *self = call_ok(c) ? (batcher_object *)PyType_GenericAlloc(batcher_type, 0) : NULL;
    if (!self) return NULL;
    self->base.handle = open_batcher(c, self, arg[0], &options);
    tn_retain(self->base.handle);
    return (PyObject *)self;
}

/* Raises a sample's own exception if that is what failed the batch, with the sample's number as a note. */
static void raise_held_error(call *c, batcher_object *self) {
    PyObject *error = self->error ? call_keep(c, self->error) : NULL;
    self->error = NULL;
    if (!error || (tn_error(c->s) != TN_ERR_BACKEND && !is_interrupt(error))) return;
    if (call_keep(c, PyObject_CallMethod(error, "add_note", "s", tn_error_message(c->s))))
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
}

/* None at the end. */
static PyObject *give_batch(call *c, PyObject *object) {
    batcher_object *self = (batcher_object *)object;
    tn_batcher *batcher = as_sole_handle(c, batcher_type, object);
    if (!batcher) return NULL;
    self->started = true;
    if (!self->source) call_weigh(c, LONG_WORK);
    tn_list *batch = tn_batcher_next(call_work(c), batcher);
    if (!call_ok(c)) raise_held_error(c, self);
    return batch ? give_list(c, batch, self->form) : give_none(c);
}

METHOD(_next, "", "The next batch, or None at the end.") {
    return give_batch(c, c->self);
}

static PyObject *next_batch(PyObject *self) {
    call c;
    call_begin(&c);
    PyObject *batch = call_end(&c, give_batch(&c, self));
    if (batch == Py_None) Py_CLEAR(batch);
    return batch;
}

static void restart(call *c, PyObject *self) {
    if (tn_batcher_restart(c->s, as_sole_handle(c, batcher_type, self)) == TN_OK)
        ((batcher_object *)self)->started = false;
}

METHOD(restart, "", "Starts the next epoch, from anywhere in this one.") {
    restart(c, c->self);
    return give_none(c);
}

/* The iterator is another object, so that a loop over it goes on where it stands and does not restart. */
static PyObject *iterate(PyObject *self) {
    call c;
    call_begin(&c);
    if (((batcher_object *)self)->started) restart(&c, self);
    PyObject *next = call_ok(&c) ? call_keep(&c, PyObject_GetAttrString(self, "_next")) : NULL;
    return call_end(&c, next ? PyCallIter_New(next, Py_None) : NULL);
}

static int clear(PyObject *object) {
    batcher_object *self = (batcher_object *)object;
    tn_batcher_close(self->base.handle);
    Py_CLEAR(self->source);
    Py_CLEAR(self->iterator);
    Py_CLEAR(self->error);
    return 0;
}

METHOD(close, "", "Lets go of the source now. Batches stay valid, but asking for another is an error.") {
    if (as_sole_handle(c, batcher_type, c->self)) clear(c->self);
    return give_none(c);
}

static int traverse(PyObject *object, visitproc visit, void *arg) {
    batcher_object *self = (batcher_object *)object;
    Py_VISIT(Py_TYPE(object));
    Py_VISIT(self->source);
    Py_VISIT(self->iterator);
    Py_VISIT(self->error);
    return 0;
}

static void batcher_free(PyObject *self) {
    PyObject_GC_UnTrack(self);
    clear(self);
    tn_release(handle_of(self));
    PyObject_GC_Del(self);
    Py_DECREF(batcher_type);
}

TOPIC(batch) {
    static PyMethodDef methods[] = {METHOD_ENTRY(_next), METHOD_ENTRY(restart), METHOD_ENTRY(close), {0}};
    PyType_Slot slots[] = {
        CONSTRUCTOR_SLOTS(Batcher),        SLOT(Py_tp_methods, methods),
        SLOT(Py_tp_iter, iterate),         SLOT(Py_tp_iternext, next_batch),
        SLOT(Py_tp_traverse, traverse),    SLOT(Py_tp_clear, clear),
        SLOT(Py_tp_dealloc, batcher_free), {0},
    };
    PyType_Spec spec = {"tenon.Batcher", sizeof(batcher_object), 0, Py_TPFLAGS_HAVE_GC, slots};
    batcher_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return batcher_type ? PyModule_AddType(module, batcher_type) : -1;
}
