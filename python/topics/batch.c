/* The Batcher type. */
#include "batcher.h"

static PyTypeObject *batcher_type;

static tn_batcher *open_batcher(call *c, batcher_object *self, PyObject *source,
                                tn_batcher_options *options) {
    options->transform = self->transform ? batcher_transform : NULL;
    options->context = self;
    if (form_of(source) == FORM_DICT || offers_memory(source)) {
        self->form = form_of(source);
        return tn_batcher_from_list(c->s, as_list(c, source), options);
    }
    self->source = Py_NewRef(source);
    self->iterator = PyObject_GetIter(source);
    call_check(c);
    return tn_batcher_from_source(c->s,
                                  TN_OPTIONS(tn_source, .next = batcher_next_sample,
                                             .restart = batcher_restart_source, .context = self),
                                  options);
}

static tn_batcher_position as_position(call *c, PyObject *object) {
    tn_ints pair = as_ints(c, object);
    if (pair.count != 2) call_raise(c, PyExc_ValueError, "start must be (epoch, batch), got %R", object);
    return call_ok(c) ? (tn_batcher_position){pair.values[0], pair.values[1]} : (tn_batcher_position){0};
}

/* As many as there can be samples on their way. One that waits for longer is only named. */
static int64_t most_errors_for(const tn_batcher_options *o) {
    enum { USUAL_SHUFFLE_BUFFER = 1024 };
    double buffer = o->shuffle ? fmax((double)o->shuffle_buffer, USUAL_SHUFFLE_BUFFER) : 0;
    double batches = ((double)o->batch_size + 1) * ((double)o->prefetch + 2);
    return (int64_t)fmin(fabs(buffer + batches + (double)o->bucket_window), 0x1p62);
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
    self->errors = Py_XNewRef(call_keep(c, PyDict_New()));
    self->most_errors = most_errors_for(&options);
    self->prefetches = options.prefetch > 0;
    self->records = thread_is_recording();
    self->shard = options.shard;
    self->shard_count = options.shard_count;
    self->transform = arg[15] == Py_None ? NULL : Py_NewRef(arg[15]);
    self->base.handle = open_batcher(c, self, arg[0], &options);
    tn_retain(self->base.handle);
    return (PyObject *)self;
}

/* Without the GIL, unless this thread would need it back for each sample. */
static tn_scope *batching_scope(call *c, const batcher_object *self) {
    return self->prefetches || !(self->source || self->transform) ? call_long_work(c) : c->s;
}

/* None at the end. */
static PyObject *give_next(call *c, PyObject *object) {
    batcher_object *self = (batcher_object *)object;
    tn_batcher *batcher = as_sole_handle(c, batcher_type, object);
    if (!batcher) return NULL;
    self->started = true;
    tn_list *batch = tn_batcher_next(batching_scope(c, self), batcher);
    batcher_raise_held(c, self);
    return batch ? give_batch(c, batch, batcher_form(self)) : give_none(c);
}

METHOD(_next, "", "The next batch, or None at the end.") {
    return give_next(c, c->self);
}

static PyObject *next_batch(PyObject *self) {
    call c;
    call_begin(&c);
    PyObject *batch = call_end(&c, give_next(&c, self));
    if (batch == Py_None) Py_CLEAR(batch);
    return batch;
}

static void restart(call *c, PyObject *object) {
    batcher_object *self = (batcher_object *)object;
    tn_batcher *batcher = as_sole_handle(c, batcher_type, object);
    if (batcher) tn_batcher_restart(batching_scope(c, self), batcher);
    if (call_ok(c)) self->started = false;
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
    if (batcher && self->started) tn_batcher_restart(batching_scope(c, self), batcher);
    if (!batcher || !call_ok(c)) return NULL;
    self->started = true;
    return batcher;
}

METHOD(map, "function, /",
       "Calls a function on each batch of an epoch, and joins its results in the samples' original order.") {
    batcher_mapping job = {(batcher_object *)c->self, arg[0], FORM_TUPLE};
    tn_batcher *batcher = as_epoch(c, job.batcher);
    if (!batcher) return NULL;
    tn_list *results = tn_batcher_map(batching_scope(c, job.batcher), batcher, batcher_map_batch, &job);
    batcher_raise_held(c, job.batcher);
    return give_list(c, results, job.form);
}

tn_list *run_over_batcher(call *c, tn_model *model, PyObject *object) {
    batcher_object *self = (batcher_object *)object;
    tn_batcher *batcher = as_epoch(c, self);
    if (!batcher) return NULL;
    tn_list *outputs = tn_model_run_all(batching_scope(c, self), model, batcher, NULL);
    batcher_raise_held(c, self);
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

/* The collector calls this before it clears anything that the source or the transform might use. */
static void stop_calling(PyObject *object) {
    ((batcher_object *)object)->closing = true;
}

static int clear(PyObject *object) {
    batcher_object *self = (batcher_object *)object;
    stop_calling(object);
    Py_CLEAR(self->source);
    Py_CLEAR(self->transform);
    Py_CLEAR(self->iterator);
    Py_CLEAR(self->errors);
    Py_CLEAR(self->interrupt);
    return 0;
}

/* Closing waits for the thread that prefetches, which may be waiting for the GIL. */
static void close_batcher(PyObject *object) {
    stop_calling(object);
    PyThreadState *released = PyEval_SaveThread();
    tn_batcher_close(handle_of(object));
    PyEval_RestoreThread(released);
    clear(object);
}

METHOD(close, "", "Lets go of the source now. Batches stay valid, but asking for another is an error.") {
    if (as_sole_handle(c, batcher_type, c->self)) close_batcher(c->self);
    return give_none(c);
}

static int traverse(PyObject *object, visitproc visit, void *arg) {
    batcher_object *self = (batcher_object *)object;
    Py_VISIT(Py_TYPE(object));
    Py_VISIT(self->source);
    Py_VISIT(self->transform);
    Py_VISIT(self->iterator);
    Py_VISIT(self->errors);
    Py_VISIT(self->interrupt);
    return 0;
}

static int destroy(void *object) {
    close_batcher(object);
    tn_release(handle_of(object));
    PyObject_GC_Del(object);
    Py_DECREF(batcher_type);
    return 0;
}

/* A thread cannot wait for itself, and once Python is shutting down one that wants the GIL never returns. */
static void batcher_free(PyObject *object) {
    batcher_object *self = (batcher_object *)object;
    PyObject_GC_UnTrack(object);
    stop_calling(object);
    if (self->prefetches && !Py_IsInitialized()) return;
    if (batcher_is_on_own_thread(self))
        Py_AddPendingCall(destroy, object);
    else
        destroy(object);
}

TOPIC(batch) {
    static PyMethodDef methods[] = {METHOD_ENTRY(_next), METHOD_ENTRY(restart), METHOD_ENTRY(tell),
                                    METHOD_ENTRY(map),   METHOD_ENTRY(close),   {0}};
    PyType_Slot slots[] = {
        CONSTRUCTOR_SLOTS(Batcher),         SLOT(Py_tp_methods, methods),      SLOT(Py_tp_iter, iterate),
        SLOT(Py_tp_iternext, next_batch),   SLOT(Py_tp_traverse, traverse),    SLOT(Py_tp_clear, clear),
        SLOT(Py_tp_finalize, stop_calling), SLOT(Py_tp_dealloc, batcher_free), {0},
    };
    PyType_Spec spec = {"tenon.Batcher", sizeof(batcher_object), 0, Py_TPFLAGS_HAVE_GC, slots};
    batcher_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return batcher_type ? PyModule_AddType(module, batcher_type) : -1;
}
