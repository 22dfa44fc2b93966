/* Signatures: the names, dtypes and shapes that some tensors have, or must have. */
#include "binding.h"

static PyTypeObject *signature_type;

PyObject *give_signature(call *c, tn_signature *signature) {
    return give_handle(c, signature_type, signature);
}

CONSTRUCTOR(Signature, "text, /", "Describes tensors by text such as 'ids: i64[batch, seq], scale: f32[]'.") {
    return give_signature(c, tn_signature_parse(c->s, as_text(c, arg[0])));
}

FUNCTION(list_signature, "tensors, /",
         "The names, dtypes and shapes of a dict or a tuple of tensors, or of one.") {
    return give_signature(c, tn_list_signature(c->s, as_list(c, arg[0])));
}

METHOD(check, "tensors, /",
       "Raises unless the tensors fit, in order, with each symbol at one size throughout.") {
    tn_signature_check(c->s, handle_of(c->self), as_list(c, arg[0]));
    return give_none(c);
}

METHOD(zeros, "**sizes",
       "Zeroed tensors that fit, given each symbol's size: a dict if any has a name, or else a tuple.") {
    tn_signature *signature = handle_of(c->self);
    list_form form = FORM_TUPLE;
    for (size_t i = 0; i < tn_signature_count(signature); i++)
        if (tn_signature_at(signature, i)->name) form = FORM_DICT;
    tn_list *sizes = as_list(c, arg[0]);
    return give_list(c, tn_signature_zeros(call_long_work(c), signature, sizes), form);
}

static Py_ssize_t entry_count(PyObject *self) {
    return (Py_ssize_t)tn_signature_count(handle_of(self));
}

static PyObject *size_or_symbol(const tn_signature_entry *entry, size_t axis) {
    if (entry->shape.values[axis] != TN_ANY_SIZE) return PyLong_FromLongLong(entry->shape.values[axis]);
    return Py_BuildValue("z", entry->symbols[axis]);
}

/* The name or None, the dtype, and a shape of sizes, symbols and None. */
static PyObject *entry_at(PyObject *self, Py_ssize_t index) {
    const tn_signature_entry *entry = tn_signature_at(handle_of(self), (size_t)index);
    if (!entry) return PyErr_Format(PyExc_IndexError, "the signature has %zd entries", entry_count(self));
    PyObject *shape = PyTuple_New((Py_ssize_t)entry->shape.count);
    for (size_t axis = 0; shape && axis < entry->shape.count; axis++) {
        PyObject *size = size_or_symbol(entry, axis);
        if (!size || PyTuple_SetItem(shape, (Py_ssize_t)axis, size) < 0) Py_CLEAR(shape);
    }
    return shape ? Py_BuildValue("zON", entry->name, dtype_object(entry->dtype), shape) : NULL;
}

static PyObject *signature_str(PyObject *self) {
    return PyUnicode_FromFormat("%s", tn_signature_text(handle_of(self)));
}

static PyObject *signature_repr(PyObject *self) {
    PyObject *text = signature_str(self);
    PyObject *repr = text ? PyUnicode_FromFormat("tenon.Signature(%R)", text) : NULL;
    Py_XDECREF(text);
    return repr;
}

TOPIC(signature) {
    static PyMethodDef functions[] = {ENTRY(list_signature), {0}};
    static PyMethodDef methods[] = {METHOD_ENTRY(check), METHOD_ENTRY(zeros), {0}};
    PyType_Slot slots[] = {
        CONSTRUCTOR_SLOTS(Signature),     SLOT(Py_tp_methods, methods),
        SLOT(Py_sq_length, entry_count),  SLOT(Py_sq_item, entry_at),
        SLOT(Py_tp_iter, PySeqIter_New),  SLOT(Py_tp_str, signature_str),
        SLOT(Py_tp_repr, signature_repr), {0},
    };
    signature_type = handle_type(module, "tenon.Signature", slots);
    return signature_type ? PyModule_AddFunctions(module, functions) : -1;
}
