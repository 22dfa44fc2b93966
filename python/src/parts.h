/* How the files that make up the Tensor type and the extension find each other. Topics need none of this. */
#ifndef TENON_PYTHON_PARTS_H
#define TENON_PYTHON_PARTS_H

#include "binding.h"

/* Each returns 0, or -1 with an exception. */
int add_errors(PyObject *module);
int add_dtypes(PyObject *module);
int add_tensor_type(PyObject *module);
int add_dlpack(PyObject *module);

enum { MOST_SLOTS = 96 }; /* more than Python has kinds of */
extern const PyType_Slot operator_slots[], index_slots[], buffer_slots[];

/* Copies `from` to `to`, without the slot of zeros that ends it. Returns the place after the last. */
PyType_Slot *slots_append(PyType_Slot *to, const PyType_Slot *from);

/* Raises the exception that stands for the scope's error. */
void raise_for(const tn_scope *s);

/* Each shares memory where it can, and sets `*copied` where it could not. */
tn_tensor *import_buffer(call *c, PyObject *object, bool *copied);
tn_tensor *import_dlpack(call *c, PyObject *object, PyObject *device, copy_rule copy);

/* From numbers or tensors in nested sequences. Without a `dtype`, floats are `real`, or else f32. */
tn_tensor *import_nested(call *c, PyObject *object, tn_dtype dtype, tn_dtype real);

#endif
