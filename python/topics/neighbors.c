/* Neighbour sampling, on a bare handle. tenon/_neighbor_sampler.py wraps it. */
#include "batcher.h"

static PyTypeObject *sampler_type;

tn_neighbor_sampler *as_neighbor_sampler(call *c, PyObject *object) {
    return as_handle(c, sampler_type, object);
}

CONSTRUCTOR(Sampler, "graph, fanouts, features, labels, weights, replace, edge_ids, /", "") {
    tn_sparse *graph = as_sparse(c, arg[0]);
    tn_ints fanouts = as_ints(c, arg[1]);
    tn_neighbor_options options = {.size = sizeof options,
                                   .features = as_list(c, arg[2]),
                                   .labels = as_list(c, arg[3]),
                                   .weights = arg[4] == Py_None ? NULL : as_tensor(c, arg[4]),
                                   .replace = as_bool(c, arg[5]),
                                   .edge_ids = as_bool(c, arg[6])};
    return give_handle(c, sampler_type, tn_neighbor_sampler_new(call_work(c), graph, fanouts, &options));
}

METHOD(sample, "generator, seeds, /", "") {
    tn_neighbor_sampler *sampler = as_neighbor_sampler(c, c->self);
    tn_generator *generator = as_generator(c, arg[0]);
    tn_tensor *seeds = as_indices(c, arg[1]);
    return give_list(c, tn_sample_neighbors(call_long_work(c), generator, sampler, seeds), FORM_DICT);
}

FUNCTION(sampled_block, "batch, layer, /", "") {
    tn_list *batch = as_list(c, arg[0]);
    int64_t layer = as_int(c, arg[1]);
    return give_sparse(c, tn_sampled_block(call_work(c), batch, layer));
}

TOPIC(neighbors) {
    static PyMethodDef functions[] = {ENTRY(sampled_block), {0}}, methods[] = {METHOD_ENTRY(sample), {0}};
    PyType_Slot slots[] = {CONSTRUCTOR_SLOTS(Sampler), SLOT(Py_tp_methods, methods), {0}};
    sampler_type = handle_type(module, "tenon._neighbors.Sampler", slots);
    return sampler_type ? PyModule_AddFunctions(module, functions) : -1;
}
