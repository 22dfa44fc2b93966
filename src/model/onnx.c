/* Models run by ONNX Runtime. */
#include "base/arithmetic.h"
#include "base/scope.h"
#include "model/model.h"
#include "model/onnx_library.h"

#include <string.h>
#include <unistd.h>

/* Shared by the model and by each output, whose memory is the session's. */
typedef struct {
    handle handle;
    onnx_api api;
    pid_t process; /* in which the session's threads run */
    OrtEnv *environment;
    OrtSession *session;
    OrtMemoryInfo *host_memory;
    tn_signature *inputs, *outputs;
    const char **names; /* of the inputs and then the outputs; the text is the signatures' */
    bool *shapeless;
} onnx_session;

static void session_destroy(void *object) {
    onnx_session *self = object;
    /* A forked child would wait for ever for the threads that it left behind. */
    if (self->process == getpid()) {
        if (self->session) self->api.ReleaseSession(self->session);
        if (self->host_memory) self->api.ReleaseMemoryInfo(self->host_memory);
        if (self->environment) self->api.ReleaseEnv(self->environment);
    }
    tn_release(self->inputs);
    tn_release(self->outputs);
    memory_free((void *)self->names);
    memory_free(self->shapeless);
}

#define ELEMENT_TYPE(dtype, name, value) [dtype] = (value),
static const unsigned element_types[] = {ONNX_DTYPES(ELEMENT_TYPE)};

/* 0 for strings, complex numbers and the like. */
static tn_dtype dtype_for(unsigned element_type) {
    for (size_t dtype = 0; dtype < COUNT_OF(element_types); dtype++)
        if (element_types[dtype] == element_type) return (tn_dtype)dtype;
    return 0;
}

static tn_ints read_shape(tn_scope *s, const onnx_api *api, const OrtTensorTypeAndShapeInfo *info,
                          int64_t sizes[TN_MAX_RANK]) {
    size_t rank = 0;
    if (onnx_check(s, api, api->GetDimensionsCount(info, &rank)) && rank > TN_MAX_RANK)
        tn_fail(s, TN_ERR_LIMIT, "rank %zu is more than %d", rank, TN_MAX_RANK);
    bool read = scope_ok(s) && onnx_check(s, api, api->GetDimensions(info, sizes, rank));
    return (tn_ints){sizes, read ? rank : 0};
}

static OrtValue *lend(tn_scope *s, const onnx_session *self, const tn_tensor *t) {
    OrtValue *value = NULL;
    tn_ints shape = tn_shape(t);
    onnx_check(s, &self->api,
               self->api.CreateTensorWithDataAsOrtValue(self->host_memory, (void *)tn_address(t), tn_bytes(t),
                                                        shape.values, shape.count,
                                                        element_types[tn_dtype_of(t)], &value));
    return value;
}

typedef struct {
    handle handle;
    onnx_session *owner;
    OrtValue *value;
} onnx_output;

static void output_destroy(void *object) {
    onnx_output *output = object;
    output->owner->api.ReleaseValue(output->value);
    tn_release(output->owner);
}

/* A tensor over `*value`, which it takes over unless memory runs out first. */
static tn_tensor *adopt(tn_scope *s, onnx_session *self, OrtValue **value, tn_dtype dtype) {
    const onnx_api *api = &self->api;
    onnx_output *output = handle_new(s, sizeof *output, 0, output_destroy);
    if (!output) return NULL;
    output->owner = handle_retain(self);
    output->value = *value;
    *value = NULL;

    OrtTensorTypeAndShapeInfo *info;
    if (!onnx_check(s, api, api->GetTensorTypeAndShape(output->value, &info))) return NULL;
    int64_t sizes[TN_MAX_RANK];
    tn_ints shape = read_shape(s, api, info, sizes);
    api->ReleaseTensorTypeAndShapeInfo(info);
    void *data = NULL;
    onnx_check(s, api, api->GetTensorMutableData(output->value, &data));
    return tn_wrap(s, dtype, shape, data, 0,
                   TN_OPTIONS(tn_wrap_options, .unsized = true, .release = tn_release,
                              .context = handle_retain(output)));
}

static void run_once(tn_scope *s, onnx_session *self, tn_tensor *const *inputs, tn_tensor **outputs) {
    size_t in = tn_signature_count(self->inputs), out = tn_signature_count(self->outputs);
    OrtValue **values = scope_scratch(s, in + out, sizeof(OrtValue *));
    if (!values) return;
    for (size_t i = 0; i < in; i++)
        values[i] = lend(s, self, inputs[i]);
    for (size_t i = 0; i < out; i++)
        values[in + i] = outputs[i] ? lend(s, self, outputs[i]) : NULL;
    if (scope_ok(s))
        onnx_check(s, &self->api,
                   self->api.Run(self->session, NULL, self->names, (const OrtValue *const *)values, in,
                                 self->names + in, out, values + in));
    for (size_t i = 0; scope_ok(s) && i < out; i++)
        if (!outputs[i])
            outputs[i] = adopt(s, self, &values[in + i], tn_signature_at(self->outputs, i)->dtype);
    for (size_t i = 0; i < in + out; i++)
        if (values[i]) self->api.ReleaseValue(values[i]);
}

/* For a small output of a known shape, a tensor to write into costs less than asking about the runtime's. */
static tn_tensor *room_for(tn_scope *s, const tn_signature_entry *entry) {
    enum { SMALL = 4096 };
    int64_t count = 1;
    for (size_t axis = 0; axis < entry->shape.count; axis++) {
        if (entry->shape.values[axis] <= 0) return NULL;
        count *= entry->shape.values[axis];
    }
    return entry->shape.count && count <= SMALL ? tn_empty(s, entry->dtype, entry->shape) : NULL;
}

static void run(tn_scope *s, void *context, tn_tensor *const *inputs, tn_tensor **outputs) {
    onnx_session *self = context;
    size_t count = tn_signature_count(self->outputs);
    bool offered = false;
    for (size_t i = 0; i < count; i++) {
        const tn_signature_entry *entry = tn_signature_at(self->outputs, i);
        /* It would not write a tensor offered for an output that is one of the inputs. */
        if (tn_signature_find(self->inputs, entry->name) >= 0)
            outputs[i] = NULL;
        else if (!outputs[i])
            outputs[i] = room_for(s, entry);
        offered |= outputs[i] != NULL;
    }
    run_once(s, self, inputs, outputs);
    if (!offered || tn_error(s) != TN_ERR_BACKEND) return;
    /* An offered tensor may be of the wrong shape. Only a run without it can tell, and give the right one. */
    tn_error_clear(s);
    memset((void *)outputs, 0, count * sizeof(tn_tensor *));
    run_once(s, self, inputs, outputs);
}

/* An input or output as the file declares it. The entry's dtype is 0 unless Tenon can hold it. */
typedef struct {
    tn_signature_entry entry;
    int64_t sizes[TN_MAX_RANK];
    const char *symbols[TN_MAX_RANK];
    bool shapeless;
} port;

/* A copy that lasts until the call ends. */
static const char *text_copy(tn_scope *s, const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = scope_scratch(s, size, 1);
    return copy ? memcpy(copy, text, size) : NULL;
}

static void read_type(tn_scope *s, const onnx_api *api, const OrtTypeInfo *type, port *p) {
    unsigned kind, element_type;
    const OrtTensorTypeAndShapeInfo *info;
    if (!onnx_check(s, api, api->GetOnnxTypeFromTypeInfo(type, &kind)) || kind != ONNX_TYPE_TENSOR ||
        !onnx_check(s, api, api->CastTypeInfoToTensorInfo(type, &info)) ||
        !onnx_check(s, api, api->GetTensorElementType(info, &element_type)))
        return;
    p->entry.dtype = dtype_for(element_type);
    p->entry.shape = read_shape(s, api, info, p->sizes);
    p->entry.symbols = p->symbols;
    p->shapeless = api->TensorTypeAndShape_HasShape && !api->TensorTypeAndShape_HasShape(info);
    if (!onnx_check(s, api, api->GetSymbolicDimensions(info, p->symbols, p->entry.shape.count))) return;
    for (size_t axis = 0; axis < p->entry.shape.count; axis++) {
        if (p->sizes[axis] < 0) p->sizes[axis] = TN_ANY_SIZE;
        /* Some exporters write "?" on every open axis, and do not mean that they are equal. */
        bool named = p->sizes[axis] < 0 && strcmp(p->symbols[axis], "?") != 0;
        p->symbols[axis] = named ? text_copy(s, p->symbols[axis]) : NULL;
    }
}

typedef struct {
    port *values;
    size_t count;
} ports;

static ports read_ports(tn_scope *s, const onnx_session *self, bool of_inputs) {
    const onnx_api *api = &self->api;
    size_t count = 0;
    OrtAllocator *allocator = NULL;
    onnx_check(s, api,
               (of_inputs ? api->SessionGetInputCount : api->SessionGetOutputCount)(self->session, &count));
    onnx_check(s, api, api->GetAllocatorWithDefaultOptions(&allocator));
    port *all = scope_scratch(s, count, sizeof *all);
    for (size_t i = 0; scope_ok(s) && i < count; i++) {
        char *name;
        OrtTypeInfo *type;
        if (!onnx_check(s, api,
                        (of_inputs ? api->SessionGetInputName : api->SessionGetOutputName)(self->session, i,
                                                                                           allocator, &name)))
            break;
        all[i] = (port){.entry.name = text_copy(s, name)};
        if (!onnx_check(s, api, api->AllocatorFree(allocator, name)) ||
            !onnx_check(s, api,
                        (of_inputs ? api->SessionGetInputTypeInfo
                                   : api->SessionGetOutputTypeInfo)(self->session, i, &type)))
            break;
        read_type(s, api, type, &all[i]);
        api->ReleaseTypeInfo(type);
    }
    return (ports){all, scope_ok(s) ? count : 0};
}

static tn_signature_entry *entries_of(tn_scope *s, ports all) {
    tn_signature_entry *entries = scope_scratch(s, all.count, sizeof *entries);
    for (size_t i = 0; entries && i < all.count; i++)
        entries[i] = all.values[i].entry;
    return entries;
}

static void read_signatures(tn_scope *s, onnx_session *self, const tn_model_options *options) {
    ports inputs = read_ports(s, self, true), outputs = read_ports(s, self, false);
    self->inputs = handle_retain(model_input_signature(s, entries_of(s, inputs), inputs.count));
    self->outputs = handle_retain(model_output_signature(s, entries_of(s, outputs), outputs.count, options));

    size_t output_count = tn_signature_count(self->outputs);
    self->names = memory_allocate(s, inputs.count + output_count, sizeof *self->names);
    self->shapeless = memory_allocate(s, inputs.count, sizeof *self->shapeless);
    if (!scope_ok(s)) return;
    for (size_t i = 0; i < inputs.count; i++) {
        self->names[i] = tn_signature_at(self->inputs, i)->name;
        self->shapeless[i] = inputs.values[i].shapeless;
    }
    for (size_t i = 0; i < output_count; i++)
        self->names[inputs.count + i] = tn_signature_at(self->outputs, i)->name;
}

static bool start_session(tn_scope *s, onnx_session *self, const char *path, int threads) {
    const onnx_api *api = &self->api;
    OrtSessionOptions *options;
    self->process = getpid();
    if (!onnx_check(s, api, api->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "tenon", &self->environment)) ||
        !onnx_check(s, api, api->DisableTelemetryEvents(self->environment)) ||
        !onnx_check(s, api,
                    api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &self->host_memory)) ||
        !onnx_check(s, api, api->CreateSessionOptions(&options)))
        return false;
    onnx_check(s, api, api->SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_FATAL));
    onnx_check(s, api, api->SetIntraOpNumThreads(options, threads));
    /* Or its threads spin between runs, on the cores that Tenon's own work needs. */
    onnx_check(s, api, api->AddSessionConfigEntry(options, "session.force_spinning_stop", "1"));
    if (scope_ok(s)) onnx_check(s, api, api->CreateSession(self->environment, path, options, &self->session));
    api->ReleaseSessionOptions(options);
    return scope_ok(s);
}

tn_model *onnx_open(tn_scope *s, void *context, const char *path, const tn_model_options *options) {
    (void)context;
    if (!model_file_exists(s, path)) return NULL;
    onnx_session *self = handle_new(s, sizeof *self, 0, session_destroy);
    if (!self || !onnx_load(s, options->library, &self->api) ||
        !start_session(s, self, path, options->threads ? options->threads : tn_scope_threads(s)))
        return NULL;
    read_signatures(s, self, options);
    tn_model *model = tn_model_new(
        s, self->inputs, self->outputs,
        TN_OPTIONS(tn_runner, .run = run, .release = tn_release, .context = handle_retain(self)));
    if (!model) return NULL;
    model->outputs_are_hints = true;
    if (memchr(self->shapeless, true, tn_signature_count(self->inputs))) model->shapeless = self->shapeless;
    return model;
}
