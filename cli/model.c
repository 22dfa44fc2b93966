/* Opening the model that the command line names. */
#include "model.h"

#include <string.h>

bool is_model_path(const char *path) {
    static const char *const suffixes[] = {".onnx", ".ort", ".mlmodel", ".mlmodelc", ".mlpackage"};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < sizeof suffixes / sizeof *suffixes; i++) {
        size_t length = strlen(suffixes[i]);
        if (strncmp(dot, suffixes[i], length) == 0 && !dot[length + strspn(dot + length, os_separators)])
            return true;
    }
    return false;
}

tn_model *open_model(tn_scope *s, const char *path, const request *r, bool skip_unsupported) {
    return tn_model_open(s, path,
                         TN_OPTIONS(tn_model_options, .outputs = r->kept, .output_count = r->kept_count,
                                    .skip_unsupported = skip_unsupported,
                                    .runtime = r->profile ? "tenon" : NULL,
                                    .profiler = r->profile ? operator_timer : (tn_profiler){0}));
}
