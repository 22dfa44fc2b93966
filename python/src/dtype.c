/* The DType type, with one object for each dtype. */
#include "parts.h"

typedef struct {
    PyObject head;
    tn_dtype dtype;
} dtype_instance;

static const char *const dtype_names[] = {
    [TN_BOOL] = "bool",   [TN_I8] = "int8",     [TN_I16] = "int16",     [TN_I32] = "int32",
    [TN_I64] = "int64",   [TN_U8] = "uint8",    [TN_U16] = "uint16",    [TN_U32] = "uint32",
    [TN_U64] = "uint64",  [TN_F16] = "float16", [TN_BF16] = "bfloat16", [TN_F32] = "float32",
    [TN_F64] = "float64",
};

static PyTypeObject *dtype_type;
static PyObject *instances[TN_F64 + 1];

PyObject *dtype_object(tn_dtype dtype) {
    return instances[dtype];
}

static tn_dtype dtype_in(PyObject *self) {
    return ((dtype_instance *)self)->dtype;
}

tn_dtype as_dtype(call *c, PyObject *object, tn_dtype if_none) {
    if (object == Py_None) return if_none;
    if (Py_IS_TYPE(object, dtype_type)) return dtype_in(object);
    call_raise(c, PyExc_TypeError, "expected a dtype such as tenon.float32, got %R", object);
    return 0;
}

static PyObject *dtype_repr(PyObject *self) {
    return PyUnicode_FromFormat("tenon.%s", dtype_names[dtype_in(self)]);
}

static PyObject *get_name(PyObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromString(dtype_names[dtype_in(self)]);
}

static PyObject *get_itemsize(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromSize_t(tn_dtype_size(dtype_in(self)));
}

METHOD(__reduce__, "", "A dtype is pickled by its name.") {
    return get_name(c->self, NULL);
}

int add_dtypes(PyObject *module) {
    static PyGetSetDef properties[] = {{"name", get_name, NULL, "Such as 'float32'.", NULL},
                                       {"itemsize", get_itemsize, NULL, "The bytes in one element.", NULL},
                                       {0}};
    static PyMethodDef methods[] = {METHOD_ENTRY(__reduce__), {0}};
    PyType_Slot slots[] = {SLOT(Py_tp_doc, "The type of a tensor's elements."),
                           SLOT(Py_tp_repr, dtype_repr),
                           SLOT(Py_tp_getset, properties),
                           SLOT(Py_tp_methods, methods),
                           {0}};
    PyType_Spec spec = {"tenon.DType", sizeof(dtype_instance), 0, Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    dtype_type = (PyTypeObject *)PyType_FromSpec(&spec);
    if (!dtype_type || PyModule_AddType(module, dtype_type) < 0) return -1;
    for (tn_dtype dtype = TN_BOOL; dtype <= TN_F64; dtype++) {
        instances[dtype] = PyType_GenericAlloc(dtype_type, 0);
        if (PyModule_AddObjectRef(module, dtype_names[dtype], instances[dtype]) < 0) return -1;
        ((dtype_instance *)instances[dtype])->dtype = dtype;
    }
    return 0;
}
