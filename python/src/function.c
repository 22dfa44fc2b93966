/* Matching a call's arguments to a function's parameters. tenon/_binder.py has Python do the hard cases. */
#include "binding.h"

enum { MOST_PARAMETERS = 24 };

static PyObject *run(function *f, PyObject *self, PyObject *const *arg) {
    call c;
    call_begin(&c);
    c.self = self;
    return call_end(&c, f->body(&c, arg));
}

static bool make_binder(function *f) {
    PyObject *module = PyImport_ImportModule("tenon._binder"), *binder;
    PyObject *made = module ? PyObject_CallMethod(module, "make_binder", "ss", f->name, f->parameters) : NULL;
    /* The import may have let another thread get here first. */
    if (made && !f->binder && PyArg_ParseTuple(made, "On", &binder, &f->plain)) f->binder = Py_NewRef(binder);
    Py_XDECREF(made);
    Py_XDECREF(module);
    return made && f->binder;
}

PyObject *function_call_tuple(function *f, PyObject *self, PyObject *args, PyObject *keywords) {
    if (!f->binder && !make_binder(f)) return NULL;
    PyObject *bound = PyObject_Call(f->binder, args, keywords), *arg[MOST_PARAMETERS];
    if (!bound) return NULL;
    for (Py_ssize_t i = 0; i < Py_SIZE(bound) && i < MOST_PARAMETERS; i++)
        arg[i] = PyTuple_GetItem(bound, i);
    PyObject *result = run(f, self, arg);
    Py_DECREF(bound);
    return result;
}

PyObject *function_call(function *f, PyObject *self, PyObject *const *args, Py_ssize_t count,
                        PyObject *names) {
    if (count == f->plain && !names) return run(f, self, args);
    PyObject *tuple = PyTuple_New(count), *keywords = names ? PyDict_New() : NULL;
    bool ok = tuple && (keywords || !names);
    for (Py_ssize_t i = 0; ok && i < count; i++)
        PyTuple_SetItem(tuple, i, Py_NewRef(args[i]));
    for (Py_ssize_t i = 0; ok && names && i < Py_SIZE(names); i++)
        ok = PyDict_SetItem(keywords, PyTuple_GetItem(names, i), args[count + i]) == 0;
    PyObject *result = ok ? function_call_tuple(f, self, tuple, keywords) : NULL;
    Py_XDECREF(tuple);
    Py_XDECREF(keywords);
    return result;
}
