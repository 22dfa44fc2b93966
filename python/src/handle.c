/* Python objects that hold one of the library's handles. */
#include "parts.h"

#include <structmember.h>

static void handle_object_free(PyObject *self) {
    PyObject *type = (PyObject *)Py_TYPE(self);
    if (((handle_object *)self)->weak_references) PyObject_ClearWeakRefs(self);
    tn_release(handle_of(self));
    PyObject_Free(self);
    Py_DECREF(type);
}

PyType_Slot *slots_append(PyType_Slot *to, const PyType_Slot *from) {
    while (from->slot)
        *to++ = *from++;
    return to;
}

PyTypeObject *handle_type(PyObject *module, const char *name, const PyType_Slot *slots) {
    static PyMemberDef members[] = {
        {"__weaklistoffset__", T_PYSSIZET, offsetof(handle_object, weak_references), READONLY, NULL}, {0}};
    PyType_Slot all[MOST_SLOTS] = {SLOT(Py_tp_dealloc, handle_object_free), SLOT(Py_tp_members, members)};
    slots_append(all + 2, slots);
    PyType_Spec spec = {name, sizeof(handle_object), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION, all};
    for (; slots->slot; slots++)
        if (slots->slot == Py_tp_new) spec.flags = Py_TPFLAGS_DEFAULT;
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(&spec);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

int handle_type_extend(PyTypeObject *type, PyMethodDef *methods) {
    for (; methods->ml_name; methods++) {
        PyObject *method = PyDescr_NewMethod(type, methods);
        int status = method ? PyObject_SetAttrString((PyObject *)type, methods->ml_name, method) : -1;
        Py_XDECREF(method);
        if (status < 0) return -1;
    }
    return 0;
}

void *as_handle(call *c, PyTypeObject *type, PyObject *object) {
    if (!call_ok(c)) return NULL;
    if (Py_IS_TYPE(object, type)) return handle_of(object);
    return call_raise(c, PyExc_TypeError, "expected %S, got %S", type, Py_TYPE(object));
}

void *as_sole_handle(call *c, PyTypeObject *type, PyObject *object) {
    if (!as_handle(c, type, object)) return NULL;
    handle_object *holder = (handle_object *)object;
    if (holder->in_use == process_generation())
        return call_raise(c, PyExc_RuntimeError, "this %S is in use by another call", type);
    holder->in_use = process_generation();
    c->sole = holder;
    return holder->handle;
}

PyObject *give_handle(call *c, PyTypeObject *type, void *handle) {
    if (!call_ok(c)) return NULL;
    handle_object *made = PyObject_Malloc(sizeof *made);
    if (!made) return call_raise(c, PyExc_MemoryError, "cannot allocate a %S", type);
    tn_retain(handle);
    *made = (handle_object){.handle = handle};
    return PyObject_Init((PyObject *)made, type);
}
