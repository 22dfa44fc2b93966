/* The Tensor type as a container. */
#include "parts.h"

static Py_ssize_t length(PyObject *self) {
    tn_ints shape = tn_shape(handle_of(self));
    if (shape.count) return shape.values[0];
    PyErr_SetString(PyExc_TypeError, "a tensor of rank 0 has no length");
    return -1;
}

static PyObject *item_at(PyObject *self, Py_ssize_t index) {
    call c;
    call_begin(&c);
    return call_end(&c, give_tensor(&c, tn_select(c.s, handle_of(self), 0, index)));
}

static PyObject *iterate(PyObject *self) {
    return length(self) < 0 ? NULL : PySeqIter_New(self);
}

const PyType_Slot index_slots[] = {
    SLOT(Py_sq_length, length), SLOT(Py_sq_item, item_at), SLOT(Py_tp_iter, iterate), {0}};
