/* Convolution and its transpose. */
#include "binding.h"

#define SETTINGS                                                                               \
    "x, weight, /, bias=None, *, stride=1, padding=0, dilation=1, groups=1, extra_padding=0, " \
    "channels_last=False, epilogue=None, operands=None"

/* The indices of the parameters. Those that only some functions have come last. */
enum { BIAS = 2, STRIDE, PADDING, DILATION, GROUPS, EXTRA_PADDING, CHANNELS_LAST, EPILOGUE, OPERANDS, OWN };

/* As as_pair. With one dimension it takes one integer, which may be in a sequence. */
static void as_sides(call *c, int dimensions, PyObject *object, const char *name, int lowest,
                     int64_t pair[2]) {
    if (dimensions == 1 && as_ints(c, object).count != 1)
        call_raise(c, PyExc_ValueError, "%s must be one integer, got %R", name, object);
    as_pair(c, object, name, lowest, pair);
}

static PyObject *convolve(call *c, PyObject *const *arg, int dimensions, bool transposed) {
    tn_tensor *x[3] = {0};
    as_operands(c, arg, arg[BIAS] == Py_None ? 2 : 3, x);
    tn_conv2d_options o = {.size = sizeof o, .bias = x[BIAS], .groups = as_int(c, arg[GROUPS])};
    as_sides(c, dimensions, arg[STRIDE], "stride", 1, o.stride);
    as_sides(c, dimensions, arg[PADDING], "padding", 0, o.padding);
    as_sides(c, dimensions, arg[DILATION], "dilation", 1, o.dilation);
    as_sides(c, dimensions, arg[EXTRA_PADDING], "extra_padding", -INT32_MAX, o.extra_padding);
    if (transposed) as_sides(c, dimensions, arg[OWN], "output_padding", 0, o.output_padding);
    if (o.groups < 1) call_raise(c, PyExc_ValueError, "groups must be 1 or more, got %R", arg[GROUPS]);
    o.channels_last = as_bool(c, arg[CHANNELS_LAST]);
    as_epilogue(c, arg[EPILOGUE], arg[OPERANDS], &o.epilogue, &o.operands);
    if (dimensions == 2) {
        o.direct = as_bool(c, arg[OWN + transposed]);
        return give_tensor(c,
                           (transposed ? tn_conv_transpose2d : tn_conv2d)(call_long_work(c), x[0], x[1], &o));
    }
    tn_conv1d_options line = {.size = sizeof line,
                              .bias = o.bias,
                              .stride = o.stride[0],
                              .padding = o.padding[0],
                              .dilation = o.dilation[0],
                              .groups = o.groups,
                              .extra_padding = o.extra_padding[0],
                              .output_padding = o.output_padding[0],
                              .epilogue = o.epilogue,
                              .operands = o.operands,
                              .channels_last = o.channels_last};
    return give_tensor(c,
                       (transposed ? tn_conv_transpose1d : tn_conv1d)(call_long_work(c), x[0], x[1], &line));
}

FUNCTION(conv1d, SETTINGS,
         "Slides a weight (outputs, channels / groups, taps) over (batch, channels, length).") {
    return convolve(c, arg, 1, false);
}

FUNCTION(conv2d, SETTINGS ", direct=False",
         "Slides a weight (outputs, channels / groups, rows, columns) over images (batch, channels, height, "
         "width).") {
    return convolve(c, arg, 2, false);
}

FUNCTION(conv_transpose1d, SETTINGS ", output_padding=0",
         "The transpose of conv1d, for a weight (channels, outputs / groups, taps).") {
    return convolve(c, arg, 1, true);
}

FUNCTION(conv_transpose2d, SETTINGS ", output_padding=0, direct=False",
         "The transpose of conv2d, for a weight (channels, outputs / groups, rows, columns).") {
    return convolve(c, arg, 2, true);
}

TOPIC(convolution) {
    static PyMethodDef functions[] = {
        ENTRY(conv1d), ENTRY(conv2d), ENTRY(conv_transpose1d), ENTRY(conv_transpose2d), {0}};
    return PyModule_AddFunctions(module, functions);
}
