/* Attention. */
#include "binding.h"

FUNCTION(
    attention, "q, k, v, /, *, mask=None, causal=False, scale=None",
    "softmax(q @ k.mT * scale + mask) @ v, over (..., heads, length, size). k and v may have fewer heads.") {
    tn_tensor *x[3];
    as_operands(c, arg, 3, x);
    tn_attention_options options = {.size = sizeof options, .causal = as_bool(c, arg[4])};
    if (arg[3] != Py_None) options.mask = as_beside(c, arg[3], tn_dtype_of(x[0]));
    if (arg[5] != Py_None) options.scale = as_double(c, arg[5]);
    /* The library would take a scale of 0 as its default. */
    if (arg[5] != Py_None && options.scale == 0) x[0] = tn_multiply(c->s, x[0], tn_int(c->s, 0));
    call_weigh_shape(c, TN_SHAPE(tn_count(x[0]), tn_count(x[1])));
    return give_tensor(c, tn_attention(call_work(c), x[0], x[1], x[2], &options));
}

TOPIC(attention) {
    static PyMethodDef functions[] = {ENTRY(attention), {0}};
    return PyModule_AddFunctions(module, functions);
}
