/* Finding ONNX Runtime's library, and passing on its errors. */
#include "runtimes/onnxruntime_library.h"

#include "base/arithmetic.h"
#include "base/builder.h"
#include "base/scope.h"
#include "os/library.h"

#include <stdlib.h>
#include <string.h>

static const char *const usual_names[] = OS_LIBRARY_NAMES("onnxruntime", "1");

const char *ort_named_library(const tn_model_options *options) {
    const char *named =
        options->library && *options->library ? options->library : getenv("TENON_ONNXRUNTIME");
    return named && *named ? named : NULL;
}

static void *open_library(tn_scope *s, const tn_model_options *options) {
    const char *chosen = ort_named_library(options);
    if (!chosen) chosen = options->fallback_library;
    bool is_chosen = chosen && *chosen;
    char text[600];
    builder reasons = builder_over(text, sizeof text);
    for (size_t i = 0; i < (is_chosen ? 1 : COUNT_OF(usual_names)); i++) {
        void *library = os_library_open(is_chosen ? chosen : usual_names[i]);
        if (library) return library;
        /* Each counts: one file may be there and lack a dependency, while the next is not there at all. */
        builder_add(&reasons, "%s%.400s", i ? "; " : "", os_library_error());
    }
    tn_fail(s, TN_ERR_UNSUPPORTED,
            "cannot load ONNX Runtime (%s); get it with `pip install onnxruntime` or from "
            "onnxruntime.ai, and set TENON_ONNXRUNTIME to the path of its libonnxruntime",
            text);
    return NULL;
}

/* Asking for too new a version makes the library print, so its own, "1.<version>.x", is read first. */
static uint32_t version_to_ask_for(const ort_api_base *base) {
    char *rest;
    long major = strtol(base->GetVersionString(), &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    if (major > 1 || minor >= ORT_WANTED_VERSION) return ORT_WANTED_VERSION;
    return minor >= ORT_NEEDED_VERSION ? (uint32_t)minor : 0;
}

bool ort_load(tn_scope *s, const tn_model_options *options, ort_api *api) {
    void *opened = open_library(s, options);
    if (!opened) return false;
    const ort_api_base *(*get_base)(void);
    *(void **)&get_base = os_library_symbol(opened, "OrtGetApiBase");
    if (!get_base) {
        tn_fail(s, TN_ERR_UNSUPPORTED, "the library given as ONNX Runtime is not that: %s",
                os_library_error());
        os_library_close(opened);
        return false;
    }
    uint32_t version = version_to_ask_for(get_base());
    void *const *table = version ? (void *const *)get_base()->GetApi(version) : NULL;
    if (!table) {
        tn_fail(s, TN_ERR_UNSUPPORTED, "ONNX Runtime %s is too old: Tenon needs 1.%d",
                get_base()->GetVersionString(), ORT_NEEDED_VERSION);
        return false;
    }
#define FILL(since, place, result, name, parameters) \
    *(void **)&api->name = version >= (since) ? table[place] : NULL;
    ORT_FUNCTIONS(FILL)
    return true;
}

static tn_status status_for(unsigned code) {
    switch (code) {
    case ORT_NO_SUCHFILE: return TN_ERR_IO;
    case ORT_INVALID_PROTOBUF:
    case ORT_INVALID_GRAPH: return TN_ERR_FORMAT;
    case ORT_NOT_IMPLEMENTED: return TN_ERR_UNSUPPORTED;
    default: return TN_ERR_BACKEND;
    }
}

bool ort_check(tn_scope *s, const ort_api *api, OrtStatus *status) {
    if (!status) return scope_ok(s);
    const char *message = api->GetErrorMessage(status);
    size_t length = strnlen(message, sizeof s->message);
    while (length && message[length - 1] == '\n')
        length--;
    tn_fail(s, status_for(api->GetErrorCode(status)), "ONNX Runtime: %.*s", (int)length, message);
    api->ReleaseStatus(status);
    return false;
}
