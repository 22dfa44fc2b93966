/* A tensor's elements as Python numbers. */
#include "binding.h"

/* Every element is read in the widest dtype of its kind. */
typedef union {
    int64_t integer;
    uint64_t natural;
    double real;
} wide_element;

static PyObject *number_from(wide_element element, tn_kind kind) {
    switch (kind) {
    case TN_KIND_BOOL: return PyBool_FromLong(element.integer != 0);
    case TN_KIND_SIGNED: return PyLong_FromLongLong(element.integer);
    case TN_KIND_UNSIGNED: return PyLong_FromUnsignedLongLong(element.natural);
    default: return PyFloat_FromDouble(element.real);
    }
}

static PyObject *lists_from(const wide_element **next, tn_kind kind, tn_ints shape) {
    if (shape.count == 0) return number_from(*(*next)++, kind);
    PyObject *list = PyList_New(shape.values[0]);
    for (Py_ssize_t i = 0; list && i < shape.values[0]; i++) {
        PyObject *item = lists_from(next, kind, (tn_ints){shape.values + 1, shape.count - 1});
        if (!item || PyList_SetItem(list, i, item) < 0) Py_CLEAR(list);
    }
    return list;
}

PyObject *give_elements(call *c, tn_tensor *t) {
    static const tn_dtype widest[] = {[TN_KIND_BOOL] = TN_I64,
                                      [TN_KIND_SIGNED] = TN_I64,
                                      [TN_KIND_UNSIGNED] = TN_U64,
                                      [TN_KIND_FLOAT] = TN_F64};
    tn_kind kind = tn_dtype_kind(tn_dtype_of(t));
    tn_scope *s = call_work(c);
    tn_tensor *wide = tn_astype(s, tn_to_device(s, t, TN_CPU), widest[kind]);
    const wide_element *next = tn_data(s, tn_contiguous(s, wide), widest[kind]);
    return call_ok(c) ? lists_from(&next, kind, tn_shape(t)) : NULL;
}
