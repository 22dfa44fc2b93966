/* Choosing the runtime for a file. */
#include "base/scope.h"
#include "model/model.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { BUILT_IN = 3, MOST_REGISTERED = 16 };

/* Places are claimed by raising the count, and published by storing the runtime, so nothing is locked. */
static struct {
    char suffix[32];
    tn_runtime *_Atomic open;
} runtimes[BUILT_IN + MOST_REGISTERED] = {
    {".mlmodel", coreml_open}, {".mlmodelc", coreml_open}, {".mlpackage", coreml_open}};
static atomic_size_t runtime_count = BUILT_IN;

tn_status tn_runtime_register(tn_scope *s, const char *suffix, tn_runtime *runtime) {
    scope_call call;
    if (!scope_enter(&call, s, "runtime_register")) return tn_error(s);
    if (!runtime) tn_fail(s, TN_ERR_ARGUMENT, "runtime is NULL");
    if (scope_require(s, suffix, "suffix") && strlen(suffix) >= sizeof runtimes[0].suffix)
        tn_fail(s, TN_ERR_LIMIT, "the suffix is longer than %zu bytes", sizeof runtimes[0].suffix - 1);
    if (!scope_ok(s)) return scope_finish(&call);

    size_t place = atomic_fetch_add(&runtime_count, 1);
    if (place < BUILT_IN + MOST_REGISTERED) {
        snprintf(runtimes[place].suffix, sizeof runtimes[place].suffix, "%s", suffix);
        runtimes[place].open = runtime;
    } else {
        tn_fail(s, TN_ERR_LIMIT, "%d runtimes are registered already", MOST_REGISTERED);
    }
    return scope_finish(&call);
}

static tn_runtime *runtime_for(const char *path) {
    size_t length = strlen(path);
    while (length && path[length - 1] == '/') /* some models are folders */
        length--;
    for (size_t i = BUILT_IN + MOST_REGISTERED; i-- > 0;) {
        tn_runtime *open = runtimes[i].open;
        if (!open) continue;
        size_t ending = strlen(runtimes[i].suffix);
        if (ending <= length && memcmp(path + length - ending, runtimes[i].suffix, ending) == 0) return open;
    }
    return onnx_open;
}

static bool check_options(tn_scope *s, const tn_model_options *o) {
    if (o->threads < 0) tn_fail(s, TN_ERR_ARGUMENT, "threads is negative: %d", o->threads);
    for (size_t i = 0; i < o->output_count && scope_require(s, (const void *)o->outputs, "outputs"); i++)
        scope_require(s, o->outputs[i], "the name of an output");
    return scope_ok(s);
}

bool model_file_exists(tn_scope *s, const char *path) {
    if (access(path, R_OK) != 0) tn_fail(s, TN_ERR_IO, "%s", strerror(errno));
    return scope_ok(s);
}

tn_model *tn_model_open(tn_scope *s, const char *path, const tn_model_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "model_open")) return NULL;
    tn_model_options o = {0};
    if (!scope_require(s, path, "path") ||
        !scope_read_options(s, &o, offsetof(tn_model_options, reserved), options) || !check_options(s, &o))
        return scope_leave(&call, NULL);
    tn_model *model = runtime_for(path)(s, path, &o);
    if (!model) tn_fail(s, TN_ERR_BACKEND, "the runtime gave no model");
    scope_add_context(s, "%s", path);
    return scope_leave(&call, model);
}
