/* The Batcher type. */
#include "parts.h"

typedef struct {
    handle_object base;
    PyObject *source,
        *iterator;   /* both NULL over columns; the iterator is made for an epoch's first sample */
    PyObject *error; /* the first exception that a sample of this batch raised */
    PyObject *transform;
    list_form form, batch_form; /* of the samples, and of what the transform last returned */
    int64_t pulled, shard, shard_count;
    int64_t slots; /* the samples of which only the first failure is reported */
    bool started;  /* whether this epoch has been asked for a batch */
} batcher_object;

static PyTypeObject *batcher_type;

/* Moves the exception that is set into `self`, and fails `s`. An interrupt outranks an earlier error. */
static void hold_error(tn_scope *s, batcher_object *self, const char *culprit) {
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
    tn_fail(s, TN_ERR_BACKEND, "%s raised this", culprit);
}

static bool is_interrupt(PyObject *error) {
    return error && !PyErr_GivenExceptionMatches(error, PyExc_Exception);
}

/* Ends a callback's call, and moves its result to the callback's scope. */
static tn_list *hand_over(call *c, tn_scope *s, tn_list *entries) {
    tn_list *list = entries ? tn_list_new(s) : NULL;
    for (size_t i = 0; call_ok(c) && i < tn_list_count(entries); i++)
        tn_list_append(s, list, tn_list_name(entries, i), tn_list_at(s, entries, i));
    return call_finish(c) == 0 ? list : NULL;
}

/* Like every callback, it runs with the GIL: a batcher that calls Python never gives that up. */
static tn_list *next_sample(tn_scope *s, void *context) {
    batcher_object *self = context;
    int64_t number = self->pulled++;
    bool other_shard = number % self->shard_count != self->shard;
    if (is_interrupt(self->error)) {
        tn_fail(s, TN_ERR_BACKEND, "interrupted");
        return NULL;
    }
    /* An error that is still held when a batch begins is from one that `start` passed over. */
    if (!other_shard && number / self->shard_count % self->slots == 0) Py_CLEAR(self->error);
    call c;
    call_begin(&c);
    if (!self->iterator) self->iterator = PyObject_GetIter(self->source);
    PyObject *sample = call_keep(&c, self->iterator ? PyIter_Next(self->iterator) : NULL);
    tn_list *entries = NULL;
    if (sample) {
        /* A Python list is a sample's elements, as it is for asarray. */
        self->form = PyList_Check(sample) ? FORM_TENSOR : form_of(sample);
        entries = as_list(&c, self->form == FORM_TENSOR ? call_keep(&c, PyTuple_Pack(1, sample)) : sample);
    }
    entries = hand_over(&c, s, entries);
    if (!PyErr_Occurred()) return entries;
    if (other_shard && PyErr_ExceptionMatches(PyExc_Exception)) {
        PyErr_Clear();
        tn_fail(s, TN_ERR_BACKEND, "its own shard reports this");
    } else
        hold_error(s, self, "the source");
    return NULL;
}

static void restart_source(tn_scope *Py_UNUSED(s), void *context) {
    batcher_object *self = context;
    self->pulled = 0;
    Py_CLEAR(self->iterator);
}

/* A lone tensor that has gained a mask is a pair. */
static PyObject *give_in_form(call *c, tn_list *batch, list_form form) {
    return give_list(c, batch, form == FORM_TENSOR && tn_list_count(batch) != 1 ? FORM_TUPLE : form);
}

/* Calls `callable` on a batch, and on `random` if there is one. `form` becomes that of the result. */
static tn_list *apply(tn_scope *s, batcher_object *self, PyObject *callable, tn_list *batch,
                      tn_generator *random, list_form *form) {
    call c;
    call_begin(&c);
    PyObject *given = call_keep(&c, give_in_form(&c, batch, *form));
    PyObject *generator = random ? call_keep(&c, give_generator(&c, random)) : NULL;
    PyObject *result =
        call_ok(&c) ? call_keep(&c, PyObject_CallFunctionObjArgs(callable, given, generator, NULL)) : NULL;
    if (result) *form = form_of(result);
    tn_list *entries = hand_over(&c, s, as_list(&c, result));
    if (PyErr_Occurred()) hold_error(s, self, "the function");
    return entries;
}

static tn_list *transform_batch(tn_scope *s, void *context, tn_list *batch, tn_generator *random) {
    batcher_object *self = context;
    self->batch_form = self->form;
    return apply(s, self, self->transform, batch, random, &self->batch_form);
}

static list_form form_of_batches(const batcher_object *self) {
    return self->transform ? self->batch_form : self->form;
}

static tn_batcher *open_batcher(call *c, batcher_object *self, PyObject *source,
                                tn_batcher_options *options) {
    bool columns = PyDict_Check(source) || offers_memory(source);
    if (options->prefetch && (!columns || self->transform))
        return call_raise(c, PyExc_ValueError,
                          "prefetch cannot run Python code, so it needs columns and no transform");
    options->transform = self->transform ? transform_batch : NULL;
    options->context = self;
    if (columns) {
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

static tn_batcher_position as_position(call *c, PyObject *object) {
    tn_ints pair = as_ints(c, object);
    if (pair.count != 2) call_raise(c, PyExc_ValueError, "start must be (epoch, batch), got %R", object);
    return call_ok(c) ? (tn_batcher_position){pair.values[0], pair.values[1]} : (tn_batcher_position){0};
}

CONSTRUCTOR(
    Batcher,
    "source, batch_size=16, keep_last=False, shuffle=False, seed=0, *, pad=False, mask=None, "
    "mask_dtype=None, pad_values=None, bucket_window=0, shuffle_buffer=0, shard=0, shard_count=1, "
    "start=(0, 0), prefetch=0, transform=None",
    "Batches over a dict of columns, one tensor, or an iterable of samples. Each loop over it is an epoch.") {
    tn_batcher_options options = {.size = sizeof options,
                                  .batch_size = as_int(c, arg[1]),
                                  .keep_last = as_bool(c, arg[2]),
                                  .shuffle = as_bool(c, arg[3]),
                                  .seed = as_uint(c, arg[4]),
                                  .pad = as_bool(c, arg[5]),
                                  .mask = arg[6] == Py_None ? NULL : as_text(c, arg[6]),
                                  .mask_dtype = as_dtype(c, arg[7], TN_BOOL),
                                  .pad_values = arg[8] == Py_None ? NULL : as_list(c, arg[8]),
                                  .bucket_window = as_int(c, arg[9]),
                                  .shuffle_buffer = as_int(c, arg[10]),
                                  .shard = as_int(c, arg[11]),
                                  .shard_count = as_int(c, arg[12]),
                                  .start = as_position(c, arg[13]),
                                  .prefetch = as_int(c, arg[14])};
    if (options.batch_size < 1)
        call_raise(c, PyExc_ValueError, "batch_size must be at least 1, got %R", arg[1]);
    if (options.shard_count < 1)
        call_raise(c, PyExc_ValueError, "shard_count must be at least 1, got %R", arg[12]);
    batcher_object *self = call_ok(c) ? (batcher_object *)PyType_GenericAlloc(batcher_type, 0) : NULL;
    if (!self) return NULL;
    self->slots = options.shuffle || options.bucket_window ? 1 : options.batch_size;
    self->shard = options.shard;
    self->shard_count = options.shard_count;
    self->transform = arg[15] == Py_None ? NULL : Py_NewRef(arg[15]);
    self->base.handle = open_batcher(c, self, arg[0], &options);
    tn_retain(self->base.handle);
    return (PyObject *)self;
}

/* Raises a callback's own exception if that is what failed the call, with where it did as a note. */
static void raise_held_error(call *c, batcher_object *self) {
    bool failed = !call_ok(c);
    PyObject *error = self->error ? call_keep(c, self->error) : NULL;
    self->error = NULL;
    if (!error || !failed || (tn_error(c->s) != TN_ERR_BACKEND && !is_interrupt(error))) return;
    if (call_keep(c, PyObject_CallMethod(error, "add_note", "s", tn_error_message(c->s))))
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
}

/* The scope to take batches in, without the GIL unless they come by way of Python. */
static tn_scope *batching_scope(call *c, batcher_object *self) {
    self->started = true;
    if (self->source || self->transform) return c->s;
    call_weigh(c, LONG_WORK);
    return call_work(c);
}

/* None at the end. */
static PyObject *give_batch(call *c, PyObject *object) {
    batcher_object *self = (batcher_object *)object;
    tn_batcher *batcher = as_sole_handle(c, batcher_type, object);
    if (!batcher) return NULL;
    tn_list *batch = tn_batcher_next(batching_scope(c, self), batcher);
    raise_held_error(c, self);
    return batch ? give_in_form(c, batch, form_of_batches(self)) : give_none(c);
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

METHOD(tell, "", "The epoch, and the batches handed out in it: the `start` from which to resume.") {
    tn_batcher_position position = tn_batcher_tell(as_sole_handle(c, batcher_type, c->self));
    return give_ints(c, TN_INTS(position.epoch, position.batch));
}

/* Takes sole use of the batcher, at the start of an epoch. */
static tn_batcher *as_epoch(call *c, batcher_object *self) {
    tn_batcher *batcher = as_sole_handle(c, batcher_type, (PyObject *)self);
    if (batcher && self->started) tn_batcher_restart(c->s, batcher);
    return batcher;
}

typedef struct {
    batcher_object *batcher;
    PyObject *callable;
    list_form form;
} mapping;

static tn_list *map_batch(tn_scope *s, void *context, tn_list *batch) {
    mapping *job = context;
    job->form = form_of_batches(job->batcher);
    return apply(s, job->batcher, job->callable, batch, NULL, &job->form);
}

METHOD(map, "function, /",
       "Calls a function on each batch of an epoch, and joins its results in the samples' original order.") {
    mapping job = {(batcher_object *)c->self, arg[0], FORM_TUPLE};
    tn_batcher *batcher = as_epoch(c, job.batcher);
    if (!batcher) return NULL;
    job.batcher->started = true;
    tn_list *results = tn_batcher_map(c->s, batcher, map_batch, &job);
    raise_held_error(c, job.batcher);
    return give_list(c, results, job.form);
}

tn_list *run_over_batcher(call *c, tn_model *model, PyObject *object) {
    batcher_object *self = (batcher_object *)object;
    tn_batcher *batcher = as_epoch(c, self);
    if (!batcher) return NULL;
    tn_list *outputs = tn_model_run_all(batching_scope(c, self), model, batcher, NULL);
    raise_held_error(c, self);
    return outputs;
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
    Py_CLEAR(self->transform);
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
    Py_VISIT(self->transform);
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
    static PyMethodDef methods[] = {METHOD_ENTRY(_next), METHOD_ENTRY(restart), METHOD_ENTRY(tell),
                                    METHOD_ENTRY(map),   METHOD_ENTRY(close),   {0}};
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
