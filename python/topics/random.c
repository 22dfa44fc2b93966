/* Random numbers, from an explicit generator. */
#include "binding.h"

static PyTypeObject *generator_type;

tn_generator *as_generator(call *c, PyObject *object) {
    return as_sole_handle(c, generator_type, object);
}

PyObject *give_generator(call *c, tn_generator *generator) {
    return give_handle(c, generator_type, generator);
}

CONSTRUCTOR(
    Generator, "seed=0, stream=0, block=0",
    "A position in a stream of random numbers, which each draw moves on. A copy or a pickle keeps it.") {
    tn_generator_position position = {as_uint(c, arg[0]), as_uint(c, arg[1]), as_uint(c, arg[2])};
    return give_generator(c, tn_generator_at(c->s, position));
}

/* The arguments that would make a generator where this one stands. */
static PyObject *give_position(call *c, PyObject *generator) {
    tn_generator_position at = tn_generator_tell(as_generator(c, generator));
    return call_ok(c) ? Py_BuildValue("KKK", at.seed, at.stream, at.block) : NULL;
}

METHOD(__reduce__, "", "For pickle and copy.") {
    return Py_BuildValue("ON", generator_type, give_position(c, c->self));
}

static PyObject *generator_repr(PyObject *self) {
    call c;
    call_begin(&c);
    PyObject *position = call_keep(&c, give_position(&c, self));
    return call_end(&c, position ? PyUnicode_FromFormat("tenon.Generator%R", position) : NULL);
}

/* What the draws share. `arg` is the generator, the shape, two parameters, the dtype and the device. */
typedef struct {
    tn_generator *generator;
    tn_dtype dtype;
    tn_ints shape;
} draw;

static draw as_draw(call *c, PyObject *const *arg, tn_dtype usual) {
    call_on(c, as_device(c, arg[5], TN_CPU));
    draw d = {as_generator(c, arg[0]), as_dtype(c, arg[4], usual), as_ints(c, arg[1])};
    call_weigh_shape(c, d.shape);
    return d;
}

FUNCTION(random_uniform, "generator, shape, low=0.0, high=1.0, *, dtype=None, device=None",
         "Floats spread evenly over [low, high).") {
    draw d = as_draw(c, arg, TN_F32);
    double low = as_double(c, arg[2]), high = as_double(c, arg[3]);
    return give_tensor(c, tn_random_uniform(call_work(c), d.generator, d.dtype, d.shape, low, high));
}

FUNCTION(random_normal, "generator, shape, mean=0.0, deviation=1.0, *, dtype=None, device=None",
         "Floats from a normal distribution.") {
    draw d = as_draw(c, arg, TN_F32);
    double mean = as_double(c, arg[2]), deviation = as_double(c, arg[3]);
    return give_tensor(c, tn_random_normal(call_work(c), d.generator, d.dtype, d.shape, mean, deviation));
}

FUNCTION(random_integer, "generator, shape, low, high, *, dtype=None, device=None",
         "Integers in [low, high), each as likely.") {
    draw d = as_draw(c, arg, TN_I64);
    int64_t low = as_int(c, arg[2]), high = as_int(c, arg[3]);
    return give_tensor(c, tn_random_integer(call_work(c), d.generator, d.dtype, d.shape, low, high));
}

FUNCTION(random_permutation, "generator, count, *, device=None",
         "The numbers from 0 to count - 1, in a random order.") {
    call_on(c, as_device(c, arg[2], TN_CPU));
    tn_generator *generator = as_generator(c, arg[0]);
    int64_t count = as_int(c, arg[1]);
    call_weigh(c, count);
    return give_tensor(c, tn_random_permutation(call_work(c), generator, count));
}

FUNCTION(random_categorical, "generator, weights, shape=()",
         "Draws classes, with replacement, in proportion to the last axis of `weights`: `shape` of them for "
         "each row.") {
    tn_generator *generator = as_generator(c, arg[0]);
    tn_tensor *weights = as_beside(c, arg[1], TN_F64);
    tn_ints shape = as_ints(c, arg[2]);
    return give_tensor(c, tn_random_categorical(call_long_work(c), generator, weights, shape));
}

FUNCTION(dropout, "generator, x, probability",
         "Zeroes each float with this probability, and scales the rest by 1 / (1 - probability).") {
    tn_generator *generator = as_generator(c, arg[0]);
    tn_tensor *x = as_tensor(c, arg[1]);
    double probability = as_double(c, arg[2]);
    return give_tensor(c, tn_dropout(call_work(c), generator, x, probability));
}

TOPIC(random) {
    static PyMethodDef functions[] = {
        ENTRY(random_uniform),
        ENTRY(random_normal),
        ENTRY(random_integer),
        ENTRY(random_permutation),
        ENTRY(random_categorical),
        ENTRY(dropout),
        {0},
    };
    static PyMethodDef methods[] = {METHOD_ENTRY(__reduce__), {0}};
    PyType_Slot slots[] = {
        CONSTRUCTOR_SLOTS(Generator), SLOT(Py_tp_methods, methods), SLOT(Py_tp_repr, generator_repr), {0}};
    generator_type = handle_type(module, "tenon.Generator", slots);
    return generator_type ? PyModule_AddFunctions(module, functions) : -1;
}
