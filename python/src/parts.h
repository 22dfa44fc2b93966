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

/* From numbers or tensors in nested sequences. `dtype` may be 0. */
tn_tensor *import_nested(call *c, PyObject *object, tn_dtype dtype);

/* Whether `object` is no number, and offers its elements by the buffer protocol, by DLPack or by __array__.
 */
bool offers_memory(PyObject *object);

typedef tn_tensor *binary_operation(tn_scope *s, tn_tensor *a, tn_tensor *b);

/* Converts two operands and applies an element-wise operation to them. */
tn_tensor *apply_binary(call *c, binary_operation *operation, PyObject *a, PyObject *b);

/* The same for a matrix product. */
tn_tensor *apply_product(call *c, binary_operation *operation, PyObject *a, PyObject *b);

/* Weighs the shape that `count` tensors broadcast to, which can be far larger than any of them. */
void weigh_broadcast(call *c, tn_tensor *const *tensors, size_t count);

#endif
