/* Making tensors that follow a pattern. */
#include "binding.h"

/* Reads the `dtype` and `device` that stand side by side in `arg`, and moves the call to that device. */
static tn_dtype placed(call *c, PyObject *const *arg, tn_dtype dtype, tn_device device) {
    call_on(c, as_device(c, arg[1], device));
    return as_dtype(c, arg[0], dtype);
}

typedef tn_tensor *filler(tn_scope *s, tn_dtype dtype, tn_ints shape);

static PyObject *fill(call *c, filler *operation, tn_dtype dtype, tn_ints shape) {
    call_weigh_shape(c, shape);
    return give_tensor(c, operation(call_work(c), dtype, shape));
}

#define FILLERS(name, contents)                                                                          \
    FUNCTION(name, "shape, *, dtype=None, device=None", "A new tensor of " contents ".") {               \
        tn_dtype dtype = placed(c, arg + 1, TN_F32, TN_CPU);                                             \
        return fill(c, tn_##name, dtype, as_ints(c, arg[0]));                                            \
    }                                                                                                    \
    FUNCTION(name##_like, "x, /, *, dtype=None, device=None", "A new tensor like x, of " contents ".") { \
        tn_tensor *x = as_tensor(c, arg[0]);                                                             \
        return fill(c, tn_##name, placed(c, arg + 1, tn_dtype_of(x), tn_device_of(x)), tn_shape(x));     \
    }
FILLERS(empty, "unspecified elements")
FILLERS(zeros, "zeros")
FILLERS(ones, "ones")

/* `arg` is the value, the dtype and the device. */
static PyObject *fill_with(call *c, PyObject *const *arg, tn_ints shape, tn_dtype dtype, tn_device device) {
    device = as_device(c, arg[2], device);
    dtype = as_dtype(c, arg[1], dtype);
    tn_tensor *value = as_tensor_for(c, arg[0], dtype);
    call_on(c, device);
    call_weigh_shape(c, shape);
    bool weak = is_number(arg[0]);
    tn_scope *s = call_work(c);
    if (!weak) value = tn_to_device(s, value, device);
    return give_tensor(c, tn_full(s, dtype ? dtype : tn_dtype_of(value), shape, value));
}

FUNCTION(full, "shape, fill_value, *, dtype=None, device=None", "A new tensor filled with a value.") {
    return fill_with(c, arg + 1, as_ints(c, arg[0]), 0, TN_CPU);
}

FUNCTION(full_like, "x, /, fill_value, *, dtype=None, device=None",
         "A new tensor like x, filled with a value.") {
    tn_tensor *x = as_tensor(c, arg[0]);
    return fill_with(c, arg + 1, tn_shape(x), tn_dtype_of(x), tn_device_of(x));
}

TOPIC(creation) {
    static PyMethodDef functions[] = {
        ENTRY(empty),      ENTRY(zeros),     ENTRY(ones),      ENTRY(full), ENTRY(empty_like),
        ENTRY(zeros_like), ENTRY(ones_like), ENTRY(full_like), {0},
    };
    return PyModule_AddFunctions(module, functions);
}
