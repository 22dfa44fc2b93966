/* What the library is running on, and what it holds for the whole process. */
#include "binding.h"

FUNCTION(isa, "", "The instruction set of the kernels in use: baseline, avx2, avx512 or neon.") {
    return PyUnicode_FromString(tn_isa());
}

FUNCTION(isa_extensions, "",
         "The extensions of that instruction set that products use: vnni, bf16 or dotprod.") {
    PyObject *names = call_keep(c, PyUnicode_FromString(tn_isa_extensions()));
    return names ? PyUnicode_Split(names, NULL, -1) : NULL;
}

FUNCTION(threads, "", "The most threads that a call uses. TENON_THREADS sets it.") {
    return PyLong_FromLong(tn_scope_threads(c->s));
}

FUNCTION(cache_bytes, "", "The bytes of freed buffers that are being kept for reuse.") {
    return PyLong_FromSize_t(tn_cache_bytes());
}

FUNCTION(cache_trim, "bytes=0",
         "Returns freed buffers to the system until at most this many bytes are kept.") {
    size_t bytes = as_uint(c, arg[0]);
    if (call_ok(c)) tn_cache_trim(bytes);
    return give_none(c);
}

FUNCTION(cuda_count, "", "How many NVIDIA GPUs there are: 'cuda:0' and onwards.") {
    return PyLong_FromLong(tn_cuda_count());
}

FUNCTION(device_wait, "device, /", "Waits until a device has done all that it was given.") {
    tn_device device = as_device(c, arg[0], TN_CPU);
    tn_device_wait(call_long_work(c), device);
    return give_none(c);
}

TOPIC(system) {
    static PyMethodDef functions[] = {
        ENTRY(isa),        ENTRY(isa_extensions), ENTRY(threads),     ENTRY(cache_bytes),
        ENTRY(cache_trim), ENTRY(cuda_count),     ENTRY(device_wait), {0}};
    return PyModule_AddFunctions(module, functions);
}
