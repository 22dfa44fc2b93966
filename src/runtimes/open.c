/* Choosing the runtime for a file. */
#include "base/contents.h"
#include "base/scope.h"
#include "language/language.h"
#include "onnx/runtime.h"
#include "os/file.h"
#include "runtimes/onnxruntime_library.h"
#include "runtimes/runtimes.h"

#include <stdio.h>
#include <string.h>

enum { BUILT_IN = 4, MOST_REGISTERED = 16 };

/* Slots are claimed by raising the count, and published by storing `open`, so nothing is locked. */
static struct {
    char suffix[32];
    model_opener *_Atomic open;
    void *context;
} runtimes[BUILT_IN + MOST_REGISTERED] = {{".mlmodel", coreml_open, NULL},
                                          {".mlmodelc", coreml_open, NULL},
                                          {".mlpackage", coreml_open, NULL},
                                          {".ort", onnxruntime_open, NULL}};
static atomic_size_t runtime_count = BUILT_IN;

tn_status tn_runtime_register(tn_scope *s, const char *suffix, const tn_runtime *runtime) {
    scope_call call;
    if (!scope_enter(&call, s, "runtime_register")) return tn_error(s);
    tn_runtime own;
    scope_require(s, runtime, "runtime");
    scope_read_options(s, &own, sizeof own, runtime);
    if (!own.open) tn_fail(s, TN_ERR_ARGUMENT, "the runtime has no open function");
    if (scope_require(s, suffix, "suffix") && strlen(suffix) >= sizeof runtimes[0].suffix)
        tn_fail(s, TN_ERR_LIMIT, "the suffix is longer than %zu bytes", sizeof runtimes[0].suffix - 1);
    if (!scope_ok(s)) return scope_finish(&call);

    size_t index = atomic_fetch_add(&runtime_count, 1);
    if (index < BUILT_IN + MOST_REGISTERED) {
        snprintf(runtimes[index].suffix, sizeof runtimes[index].suffix, "%s", suffix);
        runtimes[index].context = own.context;
        runtimes[index].open = own.open;
    } else {
        tn_fail(s, TN_ERR_LIMIT, "%d runtimes are registered already", MOST_REGISTERED);
    }
    return scope_finish(&call);
}

bool runtime_accepts(tn_scope *s, const char *runtime, const tn_model_options *options) {
    const char *option = options->quantize          ? "quantize"
                         : options->skip_rewrites   ? "skip_rewrites"
                         : options->profiler.report ? "profiler"
                                                    : NULL;
    if (option) tn_fail(s, TN_ERR_UNSUPPORTED, "%s cannot honour the option '%s'", runtime, option);
    return scope_ok(s);
}

/* Tries ONNX Runtime on a model that Tenon's own runtime has just refused. If it fails too, says why both
 * did. */
static tn_model *fall_back(tn_scope *s, void *context, const char *path, const tn_model_options *o) {
    char first[sizeof s->message];
    snprintf(first, sizeof first, "%s", model_refusal(s));
    tn_error_clear(s);
    tn_model *model = onnxruntime_open(s, context, path, o);
    if (model || s->status == TN_ERR_MEMORY || s->status == TN_ERR_CANCELLED) return model;
    char second[sizeof s->message];
    snprintf(second, sizeof second, "%s", model_refusal(s));
    bool is_news = !strstr(first, second);
    tn_error_clear(s);
    tn_fail(s, TN_ERR_UNSUPPORTED, "%s%s%s", first, is_news ? "; and " : "", is_news ? second : "");
    return NULL;
}

static tn_model *open_onnx(tn_scope *s, void *context, const char *path, const tn_model_options *o) {
    if (o->content) return onnx_open(s, context, path, o);
    if (!o->runtime && ort_named_library(o)) return onnxruntime_open(s, context, path, o);
    tn_model *model = onnx_open(s, context, path, o);
    return !o->runtime && s->status == TN_ERR_UNSUPPORTED ? fall_back(s, context, path, o) : model;
}

/* Tenon's own runtime for the file, or else ONNX Runtime if the options allow that. */
static tn_model *open_by_content(tn_scope *s, void *context, const char *path, const tn_model_options *o) {
    if (language_recognises(path, o->content)) return language_open(s, context, path, o);
    return open_onnx(s, context, path, o);
}

static tn_runtime runtime_named(tn_scope *s, const char *name) {
    if (strcmp(name, "tenon") == 0) return (tn_runtime){.open = open_by_content};
    if (strcmp(name, "onnxruntime") == 0) return (tn_runtime){.open = onnxruntime_open};
    if (strcmp(name, "coreml") == 0) return (tn_runtime){.open = coreml_open};
    tn_fail(s, TN_ERR_ARGUMENT, "the runtime must be 'tenon', 'onnxruntime' or 'coreml', not '%.200s'", name);
    return (tn_runtime){0};
}

static tn_runtime runtime_for(const char *path) {
    size_t length = strlen(path);
    while (length && strchr(os_separators, path[length - 1])) /* some models are folders */
        length--;
    for (size_t i = BUILT_IN + MOST_REGISTERED; i-- > 0;) {
        model_opener *open = runtimes[i].open;
        if (!open) continue;
        size_t suffix_length = strlen(runtimes[i].suffix);
        if (suffix_length <= length &&
            memcmp(path + length - suffix_length, runtimes[i].suffix, suffix_length) == 0)
            return (tn_runtime){.open = open, .context = runtimes[i].context};
    }
    return (tn_runtime){.open = open_by_content};
}

static bool check_options(tn_scope *s, const tn_model_options *o) {
    if (memcmp(o->reserved, (uint8_t[sizeof o->reserved]){0}, sizeof o->reserved) != 0 ||
        memcmp(o->reserved_, (uint8_t[sizeof o->reserved_]){0}, sizeof o->reserved_) != 0)
        tn_fail(s, TN_ERR_UNSUPPORTED, "an option in the place of 'reserved' is unknown to Tenon %s",
                TN_VERSION);
    if (o->threads < 0) tn_fail(s, TN_ERR_ARGUMENT, "threads is negative: %d", o->threads);
    for (size_t i = 0; i < o->output_count && scope_require(s, (const void *)o->outputs, "outputs"); i++)
        scope_require(s, o->outputs[i], "the name of an output");
    if (o->content) contents_given(s, o->content);
    return scope_ok(s);
}

tn_model *tn_model_open(tn_scope *s, const char *path, const tn_model_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "model_open")) return NULL;
    tn_model_options o = {0};
    if (!scope_require(s, path, "path") || !scope_read_options(s, &o, sizeof o, options) ||
        !check_options(s, &o))
        return scope_leave(&call, NULL);
    o.size = sizeof o; /* a runtime built against later headers must not read past ours */
    tn_runtime runtime = o.runtime ? runtime_named(s, o.runtime) : runtime_for(path);
    /* One that was registered before there was such an option would open the path instead. */
    if (o.content && runtime.open != open_by_content)
        tn_fail(s, TN_ERR_UNSUPPORTED, "only Tenon's own runtime takes the option 'content'");
    if (!scope_ok(s) || !runtime.open) return scope_leave(&call, NULL);
    tn_model *model = runtime.open(s, runtime.context, path, &o);
    if (!model) tn_fail(s, TN_ERR_BACKEND, "the runtime gave no model");
    scope_add_context(s, "%s", path);
    return scope_leave(&call, model);
}
