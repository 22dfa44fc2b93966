/* From pixels to a model's input. */
#include "binding.h"

/* One number for all channels, or one for each. Returns how many there were. */
static int64_t as_channel_values(call *c, PyObject *object, const char *name, double values[4]) {
    tn_tensor *given = tn_astype(c->s, as_tensor_for(c, object, TN_F64), TN_F64);
    int64_t count = tn_count(given);
    if (count < 1 || count > 4)
        call_raise(c, PyExc_ValueError, "%s must be 1 to 4 numbers, got %R", name, object);
    tn_read(c->s, count == 1 ? tn_broadcast_to(c->s, tn_reshape(c->s, given, TN_SCALAR), TN_SHAPE(4)) : given,
            TN_F64, values, 4 * sizeof *values);
    return count;
}

static void read_statistics(call *c, PyObject *mean, PyObject *deviation, int64_t channels,
                            tn_image_options *options) {
    int64_t means = mean == Py_None ? 1 : as_channel_values(c, mean, "mean", options->mean);
    int64_t deviations =
        deviation == Py_None ? 1 : as_channel_values(c, deviation, "deviation", options->deviation);
    if ((means != 1 && means != channels) || (deviations != 1 && deviations != channels))
        call_raise(c, PyExc_ValueError,
                   "mean and deviation need one number, or one for each of %lld channels",
                   (long long)channels);
    for (int64_t i = 0; call_ok(c) && deviation != Py_None && i < deviations; i++)
        if (options->deviation[i] == 0) call_raise(c, PyExc_ValueError, "a deviation cannot be 0");
}

FUNCTION(
    prepare_image,
    "pixels, /, size=None, *, fit='stretch', shorter_side=0, fill=0, channels=None, mean=None, "
    "deviation=None, channels_last=False, dtype=None",
    "Resizes uint8 pixels (height, width, channels) to `size`, normalises them, and puts channels first.") {
    tn_tensor *pixels = as_tensor(c, arg[0]);
    tn_image_options options = {.size = sizeof options,
                                .fit = (tn_image_fit)as_choice(c, arg[2], "fit", "stretch|crop|letterbox"),
                                .shorter_side = as_int(c, arg[3]),
                                .channels_last = as_bool(c, arg[8]),
                                .dtype = as_dtype(c, arg[9], TN_F32)};
    if (arg[1] != Py_None) {
        tn_ints size = as_ints(c, arg[1]);
        if (size.count != 2 || size.values[0] < 1 || size.values[1] < 1)
            return call_raise(c, PyExc_ValueError, "size must be (height, width), each at least 1, got %R",
                              arg[1]);
        options.height = size.values[0];
        options.width = size.values[1];
    }
    int64_t fill = as_int(c, arg[4]);
    if (fill < 0 || fill > UINT8_MAX)
        call_raise(c, PyExc_ValueError, "fill must be 0 to 255, got %R", arg[4]);
    options.fill = (uint8_t)fill;
    if (arg[5] != Py_None) options.channels = as_ints(c, arg[5]);
    int64_t channels = tn_rank(pixels) > 2 ? tn_dim(c->s, pixels, -1) : 1;
    read_statistics(c, arg[6], arg[7], options.channels.count ? (int64_t)options.channels.count : channels,
                    &options);
    call_weigh_shape(c, TN_SHAPE(options.height, options.width));
    return give_tensor(c, tn_prepare_image(call_work(c), pixels, &options));
}

TOPIC(images) {
    static PyMethodDef functions[] = {ENTRY(prepare_image), {0}};
    return PyModule_AddFunctions(module, functions);
}
