/* How the files that make up the Tensor type and the extension find each other. Topics need none of this. */
#ifndef TENON_PYTHON_PARTS_H
#define TENON_PYTHON_PARTS_H

#include "binding.h"

/* Each returns 0, or -1 with an exception. */
int add_errors(PyObject *module);
int add_dtypes(PyObject *module);
int add_tensor_type(PyObject *module);
int add_dlpack(PyObject *module);
int interrupt_prepare(void);

enum { MOST_SLOTS = 96 }; /* more than Python has kinds of */
extern const PyType_Slot operator_slots[], index_slots[], buffer_slots[];

/* Copies `from` to `to`, without the slot of zeros that ends it. Returns the place after the last. */
PyType_Slot *slots_append(PyType_Slot *to, const PyType_Slot *from);

/* Between the two, Ctrl-C cancels the call's scope if this is the main thread. Both need the GIL. */
void interrupt_watch(call *c);
void interrupt_unwatch(call *c);

/* Raises the exception that stands for the scope's error. */
void raise_for(const tn_scope *s);

typedef struct {
    bool is_volatile; /* asked for: see tn_wrap_options */
    bool copied;      /* answered: the memory could not be shared */
} import_terms;

/* Each shares memory where it can. */
tn_tensor *import_buffer(call *c, PyObject *object, import_terms *terms);
tn_tensor *import_dlpack(call *c, PyObject *object, PyObject *device, copy_rule copy, import_terms *terms);

/* Raises if `object` is one of NumPy's masked arrays, and hides an element. */
bool refuse_masked(call *c, PyObject *object);

/* From numbers or tensors in nested sequences. Without a `dtype`, floats are `real`, or else f32. */
tn_tensor *import_nested(call *c, PyObject *object, tn_dtype dtype, tn_dtype real);

#endif
