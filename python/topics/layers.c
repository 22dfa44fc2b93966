/* The layers of networks, and losses. */
#include "binding.h"

/* One integer for the height and the width, or one for each. The library would take a 0 as its default. */
static void as_pair(call *c, PyObject *object, const char *name, int lowest, int64_t pair[2]) {
    tn_ints given = as_ints(c, object);
    if (given.count != 1 && given.count != 2)
        call_raise(c, PyExc_ValueError, "%s must be an integer or a pair of them, got %R", name, object);
    for (size_t side = 0; side < 2 && call_ok(c); side++)
        if ((pair[side] = given.values[given.count == 2 ? side : 0]) < lowest)
            call_raise(c, PyExc_ValueError, "%s must be %d or more, got %R", name, lowest, object);
}

FUNCTION(conv2d, "x, weight, /, bias=None, *, stride=1, padding=0, dilation=1, groups=1",
         "Slides a weight (outputs, channels / groups, rows, columns) over images (batch, channels, height, "
         "width).") {
    tn_tensor *x[3] = {0};
    as_operands(c, arg, arg[2] == Py_None ? 2 : 3, x);
    tn_conv2d_options options = {.size = sizeof options, .bias = x[2], .groups = as_int(c, arg[6])};
    as_pair(c, arg[3], "stride", 1, options.stride);
    as_pair(c, arg[4], "padding", 0, options.padding);
    as_pair(c, arg[5], "dilation", 1, options.dilation);
    if (options.groups < 1) call_raise(c, PyExc_ValueError, "groups must be 1 or more, got %R", arg[6]);
    return give_tensor(c, tn_conv2d(call_long_work(c), x[0], x[1], &options));
}

static PyObject *pool(call *c, PyObject *const *arg,
                      tn_tensor *(*operation)(tn_scope *, tn_tensor *, int64_t, int64_t,
                                              const tn_pool2d_options *)) {
    tn_tensor *x = as_tensor(c, arg[0]);
    tn_pool2d_options options = {.size = sizeof options};
    int64_t window[2] = {0, 0};
    as_pair(c, arg[1], "window", 1, window);
    if (arg[2] != Py_None) as_pair(c, arg[2], "stride", 1, options.stride);
    as_pair(c, arg[3], "padding", 0, options.padding);
    as_pair(c, arg[4], "dilation", 1, options.dilation);
    return give_tensor(c, operation(call_work(c), x, window[0], window[1], &options));
}

FUNCTION(max_pool2d, "x, /, window, *, stride=None, padding=0, dilation=1",
         "The largest in each window over the last two axes. By default the windows abut.") {
    return pool(c, arg, tn_max_pool2d);
}

FUNCTION(avg_pool2d, "x, /, window, *, stride=None, padding=0, dilation=1",
         "The mean of each window over the last two axes, with padding counted as zeros.") {
    return pool(c, arg, tn_avg_pool2d);
}

FUNCTION(embedding, "table, ids, /", "The rows of the matrix `table` that the integers `ids` name.") {
    tn_tensor *table = as_tensor(c, arg[0]), *ids = as_indices(c, arg[1]);
    return give_tensor(c, tn_embedding(call_work(c), table, ids));
}

/* Converts up to three operands that meet one another. After the first, None gives NULL. */
static void as_optional_operands(call *c, PyObject *const *objects, size_t count, tn_tensor **tensors) {
    PyObject *given[3];
    tn_tensor *converted[3];
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || objects[i] != Py_None) given[found++] = objects[i];
    as_operands(c, given, found, converted);
    for (size_t i = 0, next = 0; i < count; i++)
        tensors[i] = i == 0 || objects[i] != Py_None ? converted[next++] : NULL;
}

FUNCTION(layer_norm, "x, /, weight=None, bias=None, *, epsilon=1e-05",
         "Gives `x` mean 0 and variance 1 over as many last axes as `weight` has, or one, then scales and "
         "shifts it.") {
    tn_tensor *x[3];
    as_optional_operands(c, arg, 3, x);
    double epsilon = as_double(c, arg[3]);
    return give_tensor(c, tn_layer_norm(call_work(c), x[0], x[1], x[2], epsilon));
}

FUNCTION(
    rms_norm, "x, /, weight=None, *, epsilon=1e-05",
    "Divides `x` by its root mean square over as many last axes as `weight` has, or one, then scales it.") {
    tn_tensor *x[2];
    as_optional_operands(c, arg, 2, x);
    double epsilon = as_double(c, arg[2]);
    return give_tensor(c, tn_rms_norm(call_work(c), x[0], x[1], epsilon));
}

FUNCTION(rope, "x, positions, /, *, base=10000, frequencies=None, interleaved=False",
         "Rotary position embedding of the last axis. `positions` broadcasts to the other axes, and "
         "`frequencies` replaces those of `base`.") {
    tn_tensor *x = as_tensor(c, arg[0]), *positions = as_beside(c, arg[1], TN_F64);
    tn_rope_options options = {.size = sizeof options, .base = as_double(c, arg[2])};
    if (arg[3] != Py_None) options.frequencies = as_beside(c, arg[3], TN_F64);
    options.interleaved = as_bool(c, arg[4]);
    if (options.base == 0) call_raise(c, PyExc_ValueError, "base must be above 0, got %R", arg[2]);
    return give_tensor(c, tn_rope(call_work(c), x, positions, &options));
}

FUNCTION(
    cross_entropy, "logits, targets, /",
    "The mean of -log softmax(logits)[class] along the last axis. Targets are classes, or probabilities.") {
    return give_tensor(c, apply_binary(c, tn_cross_entropy, arg[0], arg[1]));
}

FUNCTION(mean_squared_error, "predictions, targets, /",
         "The mean of (predictions - targets)**2, for equal shapes.") {
    return give_tensor(c, apply_binary(c, tn_mean_squared_error, arg[0], arg[1]));
}

TOPIC(layers) {
    static PyMethodDef functions[] = {ENTRY(conv2d),
                                      ENTRY(max_pool2d),
                                      ENTRY(avg_pool2d),
                                      ENTRY(embedding),
                                      ENTRY(layer_norm),
                                      ENTRY(rms_norm),
                                      ENTRY(rope),
                                      ENTRY(cross_entropy),
                                      ENTRY(mean_squared_error),
                                      {0}};
    return PyModule_AddFunctions(module, functions);
}
