/* Other ways to look at the same elements. */
#include "binding.h"

typedef tn_tensor *view_by_ints(tn_scope *s, tn_tensor *x, tn_ints ints);

/* A view is never long work. */
static PyObject *view(call *c, view_by_ints *operation, PyObject *x, tn_ints ints) {
    return give_tensor(c, operation(c->s, as_tensor(c, x), ints));
}

FUNCTION(reshape, "x, /, shape, *, copy=None",
         "The same elements in row-major order under a shape, of which one size may be -1.") {
    copy_rule copy = as_copy_rule(c, arg[2]);
    tn_ints shape = as_ints(c, arg[1]);
    tn_tensor *x = as_array(c, arg[0], 0, Py_None, copy == COPY_ALWAYS ? COPY_ALWAYS : COPY_IF_NEEDED);
    tn_tensor *result = tn_reshape(tn_is_contiguous(x) ? c->s : call_work(c), x, shape);
    if (copy == COPY_NEVER && tn_count(result) && tn_address(result) != tn_address(x))
        call_raise(c, PyExc_ValueError, "no strides give these elements the shape %R without a copy", arg[1]);
    return give_tensor(c, result);
}

FUNCTION(permute_dims, "x, /, axes", "A view whose axis i is axis axes[i] of x.") {
    return view(c, tn_permute_dims, arg[0], as_ints(c, arg[1]));
}

FUNCTION(expand_dims, "x, /, axis=0", "A view with axes of size 1 at these positions.") {
    return view(c, tn_expand_dims, arg[0], as_ints(c, arg[1]));
}

FUNCTION(squeeze, "x, /, axis", "A view without these axes of size 1; with None, without any.") {
    return view(c, tn_squeeze, arg[0], as_axes(c, arg[1]));
}

FUNCTION(flip, "x, /, axis=None", "A view with the named axes reversed, or all.") {
    return view(c, tn_flip, arg[0], as_axes(c, arg[1]));
}

FUNCTION(broadcast_to, "x, /, shape",
         "A view that repeats x to fill a shape. It is read-only if it repeats anything.") {
    return view(c, tn_broadcast_to, arg[0], as_ints(c, arg[1]));
}

FUNCTION(matrix_transpose, "x, /", "A view with the last two axes swapped.") {
    return give_tensor(c, tn_matrix_transpose(c->s, as_tensor(c, arg[0])));
}

FUNCTION(moveaxis, "x, source, destination, /", "A view with each source axis at its destination.") {
    tn_tensor *x = as_tensor(c, arg[0]);
    tn_ints source = as_ints(c, arg[1]), destination = as_ints(c, arg[2]);
    return give_tensor(c, tn_moveaxis(c->s, x, source, destination));
}

TOPIC(views) {
    static PyMethodDef functions[] = {
        ENTRY(reshape),          ENTRY(permute_dims), ENTRY(expand_dims),
        ENTRY(squeeze),          ENTRY(flip),         ENTRY(broadcast_to),
        ENTRY(matrix_transpose), ENTRY(moveaxis),     {0},
    };
    return PyModule_AddFunctions(module, functions);
}
