/* Components and shortest paths, on a bare handle. tenon/_sparse_paths.py wraps them. */
#include "binding.h"

FUNCTION(connected_components, "a, /", "") {
    tn_sparse *a = as_sparse(c, arg[0]);
    return give_tensor(c, tn_sparse_connected_components(call_work(c), a));
}

FUNCTION(shortest_paths, "a, source, unweighted, /", "") {
    tn_sparse *a = as_sparse(c, arg[0]);
    int64_t source = as_int(c, arg[1]);
    tn_sparse_paths_options o = {.size = sizeof o, .unweighted = as_bool(c, arg[2])};
    return give_tensor(c, tn_sparse_shortest_paths(call_work(c), a, source, &o));
}

TOPIC(paths) {
    static PyMethodDef functions[] = {ENTRY(connected_components), ENTRY(shortest_paths), {0}};
    return PyModule_AddFunctions(module, functions);
}
