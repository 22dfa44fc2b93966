/* The exception that stands for each of the library's errors. */
#include "parts.h"

#include <string.h>

PyObject *axis_error;

/* Python tells apart two causes that have no status of their own. */
static PyObject *exception_for(tn_status status, const char *message) {
    switch (status) {
    case TN_ERR_SHAPE: return strstr(message, "out of range for rank") ? axis_error : PyExc_ValueError;
    case TN_ERR_DTYPE: return strstr(message, "does not fit in") ? PyExc_OverflowError : PyExc_TypeError;
    case TN_ERR_ARGUMENT:
    case TN_ERR_READ_ONLY:
    case TN_ERR_LIMIT:
    case TN_ERR_FORMAT: return PyExc_ValueError;
    case TN_ERR_INDEX: return PyExc_IndexError;
    case TN_ERR_MEMORY: return PyExc_MemoryError;
    case TN_ERR_IO: return PyExc_OSError;
    case TN_ERR_UNSUPPORTED: return PyExc_NotImplementedError;
    default: return PyExc_RuntimeError;
    }
}

/* The errno whose text ends the message, or 0. Python has a kind of OSError for each common one. */
static int system_error_in(const char *message) {
    enum { LAST_ERRNO = 150 };
    const char *colon = strrchr(message, ':');
    for (int number = 1; colon && colon[1] && number <= LAST_ERRNO; number++)
        if (strcmp(colon + 2, strerror(number)) == 0) return number;
    return 0;
}

void raise_for(const tn_scope *s) {
    if (tn_error(s) == TN_ERR_CANCELLED) {
        /* Python's handler has seen the signal too, and must not raise a second time. */
        if (PyErr_CheckSignals() == 0) PyErr_SetNone(PyExc_KeyboardInterrupt);
        return;
    }
    int number = tn_error(s) == TN_ERR_IO ? system_error_in(tn_error_message(s)) : 0;
    /* Unlike PyErr_SetString, this copes with a message that is not UTF-8, as a path may make it. */
    PyObject *text = PyUnicode_FromFormat("%s", tn_error_message(s));
    if (!text) return;
    PyObject *type = exception_for(tn_error(s), tn_error_message(s));
    PyObject *error =
        number ? PyObject_CallFunction(type, "iN", number, text) : PyObject_CallFunction(type, "N", text);
    if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
}

int add_errors(PyObject *module) {
    PyObject *bases = PyTuple_Pack(2, PyExc_ValueError, PyExc_IndexError);
    if (!bases) return -1;
    axis_error = PyErr_NewExceptionWithDoc("tenon.AxisError", "An axis is out of range.", bases, NULL);
    Py_DECREF(bases);
    return PyModule_AddObjectRef(module, "AxisError", axis_error);
}
