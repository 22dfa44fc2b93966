/* The extension tenon._core, and the module that it makes for each topic. */
#include "parts.h"
#include "topics.h"

#define DECLARE_TOPIC(name) int topic_##name(PyObject *module);
TOPICS(DECLARE_TOPIC)

static int add_topic(const char *name, int (*fill)(PyObject *module)) {
    PyObject *module = PyImport_AddModule(name);
    return module ? fill(module) : -1;
}

static int add_everything(PyObject *module) {
    static const struct {
        const char *name;
        int (*fill)(PyObject *module);
    } topics[] = {
#define TOPIC_ROW(name) {"tenon._" #name, topic_##name},
        TOPICS(TOPIC_ROW)};
    if (PyModule_AddStringConstant(module, "__version__", tn_version()) < 0 || add_errors(module) < 0 ||
        add_dtypes(module) < 0 || add_tensor_type(module) < 0 || add_dlpack(module) < 0 ||
        interrupt_prepare() < 0)
        return -1;
    for (size_t i = 0; i < sizeof topics / sizeof *topics; i++)
        if (add_topic(topics[i].name, topics[i].fill) < 0) return -1;
    return 0;
}

PyMODINIT_FUNC PyInit__core(void);
PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tenon._core",
                                     .m_doc = "Tensors and dtypes.", .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && add_everything(module) < 0) Py_CLEAR(module);
    return module;
}
