/* The Tensor type as a container: indexing, length and iteration. */
#include "parts.h"

static tn_index_item as_range(call *c, PyObject *slice) {
    Py_ssize_t start = 0, stop = 0, step = 1;
    if (PySlice_Unpack(slice, &start, &stop, &step) < 0) call_check(c);
    /* Python's greatest stop lies past the last element, where TN_END would follow a negative step. */
    return TN_RANGE(start, stop == TN_END ? stop - 1 : stop, step);
}

static tn_index_item as_item(call *c, PyObject *object) {
    if (PySlice_Check(object)) return as_range(c, object);
    if (object == Py_None) return TN_NEW_AXIS;
    if (object == Py_Ellipsis) return TN_ELLIPSIS;
    if (PyBool_Check(object)) return TN_BY(as_tensor(c, object));
    if (PyIndex_Check(object) && !is_container(object)) {
        Py_ssize_t place = PyNumber_AsSsize_t(object, PyExc_IndexError);
        if (place == -1) call_check(c);
        return TN_AT(place);
    }
    tn_tensor *indices = is_tensor_like(object) ? as_indices(c, object) : NULL;
    if (!indices || tn_dtype_kind(tn_dtype_of(indices)) == TN_KIND_FLOAT)
        call_raise(c, PyExc_IndexError, "an index is an integer, a slice, None, ..., or integers or bools");
    return TN_BY(indices);
}

static tn_index_items as_items(call *c, PyObject *key) {
    bool several = PyTuple_Check(key);
    size_t count = several ? (size_t)Py_SIZE(key) : 1;
    tn_index_item *items = call_memory(c, count, sizeof *items);
    for (size_t i = 0; i < count && call_ok(c); i++)
        items[i] = as_item(c, several ? PyTuple_GetItem(key, (Py_ssize_t)i) : key);
    return call_ok(c) ? (tn_index_items){items, count} : (tn_index_items){0};
}

static bool gives_view(tn_index_items items) {
    for (size_t i = 0; i < items.count; i++)
        if (items.values[i].kind == TN_INDEX_BY) return false;
    return true;
}

static PyObject *get_item(PyObject *self, PyObject *key) {
    call c;
    call_begin(&c);
    tn_tensor *x = as_tensor(&c, self);
    tn_index_items items = as_items(&c, key);
    return call_end(&c, give_tensor(&c, tn_index(gives_view(items) ? c.s : call_work(&c), x, items)));
}

/* A sequence's integers must fit the target, as a single one must. Its floats are left to be refused. */
static tn_tensor *as_assigned(call *c, PyObject *value, tn_dtype dtype) {
    tn_tensor *source = as_beside(c, value, dtype);
    bool to_integers = dtype != TN_BOOL && tn_dtype_kind(dtype) != TN_KIND_FLOAT;
    bool has_floats = tn_count(source) && tn_dtype_kind(tn_dtype_of(source)) == TN_KIND_FLOAT;
    bool sequence = PyList_Check(value) || PyTuple_Check(value);
    return sequence && to_integers && !has_floats && dtype != tn_dtype_of(source)
               ? as_tensor_for(c, value, dtype)
               : source;
}

static int set_item(PyObject *self, PyObject *key, PyObject *value) {
    if (!value) {
        PyErr_SetString(PyExc_TypeError, "a tensor's elements cannot be deleted");
        return -1;
    }
    call c;
    call_begin(&c);
    tn_tensor *target = handle_of(self), *source = as_assigned(&c, value, tn_dtype_of(target));
    tn_index_items items = as_items(&c, key);
    if (gives_view(items)) {
        target = tn_index(c.s, target, items);
        items.count = 0;
    }
    call_weigh(&c, tn_count(target));
    tn_index_assign(call_work(&c), target, items, source);
    return call_finish(&c);
}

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
    SLOT(Py_mp_subscript, get_item), SLOT(Py_mp_ass_subscript, set_item), SLOT(Py_sq_length, length),
    SLOT(Py_sq_item, item_at),       SLOT(Py_tp_iter, iterate),           {0},
};
