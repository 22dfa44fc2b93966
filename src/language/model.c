/* A transformer as a tn_model. */
#include "base/model_files.h"
#include "base/scope.h"
#include "language/language.h"
#include "language/transformer.h"
#include "language/weights.h"

#include <inttypes.h>
#include <string.h>
#include <tenon/tenon.h>

static void transformer_destroy(void *object) {
    transformer *t = object;
    tn_release(t->settings.rope_factors);
    tn_release(t->parameters);
    tn_release(t->frequencies);
    tn_release(t->add_residual);
    tn_release(t->gated);
}

static transformer *transformer_new(tn_scope *s, const language_settings *settings, tn_list *parameters) {
    size_t count;
    const language_weight *weights = language_weights(s, settings, &count);
    transformer *t =
        handle_new(s, sizeof *t + (size_t)settings->depth * sizeof *t->layers, 0, transformer_destroy);
    if (!t) return NULL;
    t->settings = *settings;
    handle_retain(settings->rope_factors);
    t->parameters = handle_retain(parameters);
    t->frequencies = handle_retain(language_frequencies(s, settings));
    t->add_residual = handle_retain(tn_expression_compile(s, "y + z"));
    t->gated = handle_retain(tn_expression_compile(s, "silu(y) * z"));
    for (size_t i = 0; i < count; i++)
        *(tn_tensor **)((char *)t + weights[i].offset) = tn_list_at(s, parameters, i);
    if (!t->unembedding) t->unembedding = t->embedding;
    return t;
}

int transformer_limit_threads(tn_scope *s, const transformer *t) {
    int threads = s->threads;
    if (t->threads && t->threads < tn_scope_threads(s)) s->threads = t->threads;
    return threads;
}

bool transformer_check_length(tn_scope *s, const transformer *t, int64_t length, int64_t count) {
    if (count > t->settings.context_length - length)
        tn_fail(s, TN_ERR_LIMIT, "%" PRIu64 " tokens are more than the context length of %" PRId64,
                (uint64_t)length + (uint64_t)count, t->settings.context_length);
    return scope_ok(s);
}

bool transformer_check_ids(tn_scope *s, const transformer *t, tn_tensor *ids) {
    const int64_t *id = tn_data(s, ids, TN_I64);
    for (int64_t i = 0; i < tn_count(ids) && scope_ok(s); i++)
        if (id[i] < 0 || id[i] >= t->settings.vocabulary)
            tn_fail(s, TN_ERR_INDEX, "the id %" PRId64 " is outside the vocabulary of %" PRId64, id[i],
                    t->settings.vocabulary);
    return scope_ok(s);
}

static void run(tn_scope *s, void *context, tn_tensor *const *inputs, tn_tensor **outputs) {
    const transformer *t = context;
    tn_tensor *ids = inputs[0];
    if (!transformer_check_length(s, t, 0, tn_dim(s, ids, 1)) || !transformer_check_ids(s, t, ids)) return;
    int threads = transformer_limit_threads(s, t);
    outputs[0] = transformer_logits(s, t, transformer_states(s, t, ids, NULL, 0));
    s->threads = threads;
}

/* A new list, since the caller may append to it. */
static tn_list *parameters_of(tn_scope *s, void *context) {
    tn_list *own = ((const transformer *)context)->parameters, *list = tn_list_new(s);
    for (size_t i = 0; i < tn_list_count(own); i++)
        tn_list_append(s, list, tn_list_name(own, i), tn_list_at(s, own, i));
    return list;
}

static tn_model *with_parameters(tn_scope *s, void *context, tn_list *given);

static tn_model *model_over(tn_scope *s, const language_settings *settings, tn_list *parameters,
                            const tn_model_options *options) {
    tn_signature_entry logits = {.name = "logits",
                                 .shape = TN_SHAPE(TN_ANY_SIZE, TN_ANY_SIZE, settings->vocabulary),
                                 .symbols = (const char *[]){"batch", "length", NULL},
                                 .dtype = TN_F32};
    tn_signature *inputs = tn_signature_parse(s, "input_ids: i64[batch, length]");
    tn_signature *outputs = model_output_signature(s, &logits, 1, options);
    transformer *t = transformer_new(s, settings, parameters);
    tn_model *model =
        tn_model_new(s, inputs, outputs,
                     TN_OPTIONS(tn_runner, .run = run, .release = tn_release, .context = handle_retain(t)));
    if (!t || !model) return NULL;
    t->threads = options->threads;
    model->runtime = "tenon";
    model->parameters = parameters_of;
    model->with_parameters = with_parameters;
    return model;
}

static tn_model *with_parameters(tn_scope *s, void *context, tn_list *given) {
    const transformer *t = context;
    s->device = TN_CPU;
    tn_list *parameters = tn_list_new(s);
    for (size_t i = 0; i < tn_list_count(t->parameters) && scope_ok(s); i++) {
        const char *name = tn_list_name(t->parameters, i);
        tn_tensor *w = tn_list_get(s, tn_list_find(given, name) < 0 ? t->parameters : given, name);
        bool as_is = tn_is_recorded(w) || w == tn_list_at(s, t->parameters, i);
        tn_list_append(s, parameters, name, as_is ? w : language_freeze(s, w));
    }
    return model_over(s, &t->settings, parameters, TN_OPTIONS(tn_model_options, .threads = t->threads));
}

static bool is_folder(const char *path, const tn_tensor *content) {
    return !content && model_path_is_folder(path);
}

static bool is_gguf(const char *path, tn_tensor *content) {
    if (!content) return model_path_is_gguf(path);
    return tn_file_format_from_path(path) == TN_FILE_GGUF ||
           (tn_bytes(content) >= 4 && memcmp(tn_address(content), "GGUF", 4) == 0);
}

static bool is_only_weights(const char *path, const tn_tensor *content) {
    tn_file_format format = tn_file_format_from_path(path);
    return (format == TN_FILE_SAFETENSORS || format == TN_FILE_SAFETENSORS_INDEX) &&
           !is_folder(path, content);
}

bool language_recognises(const char *path, tn_tensor *content) {
    return is_folder(path, content) || is_gguf(path, content) || is_only_weights(path, content);
}

/* The file's readers name their path, and tn_model_open is about to name the model's. */
static void drop_path_from_error(tn_scope *s, const char *path) {
    tn_status status = tn_error(s);
    const char *message = model_refusal(s);
    if (!status || strncmp(message, path, strlen(path)) != 0) return;
    message += strlen(path);
    if (*message != ':' && *message != '/') return;
    tn_error_clear(s);
    tn_fail(s, status, "%s", message + strspn(message, ":/ "));
}

tn_model *language_open(tn_scope *s, void *context, const char *path, const tn_model_options *options) {
    (void)context;
    s->device = TN_CPU;
    if (options->skip_rewrites || options->profiler.report)
        tn_fail(s, TN_ERR_UNSUPPORTED, "a language model cannot honour the option '%s'",
                options->skip_rewrites ? "skip_rewrites" : "profiler");
    if (is_only_weights(path, options->content))
        tn_fail(s, TN_ERR_FORMAT,
                "this holds only weights; open the model's folder, which has its config.json");
    /* An encoding that cannot be made is refused even if no matrix would be given it. */
    if (options->quantize) tn_quantize(s, tn_zeros(s, TN_F32, TN_SHAPE(256)), options->quantize);
    language_settings settings = {0};
    tn_file *file = is_folder(path, options->content)
                        ? language_read_folder(s, path, &settings)
                        : language_read_gguf(s, path, options->content, &settings);
    tn_list *parameters = scope_ok(s) ? language_read_weights(s, file, &settings, options->quantize) : NULL;
    drop_path_from_error(s, path);
    return scope_ok(s) ? model_over(s, &settings, parameters, options) : NULL;
}

transformer *transformer_of(const tn_model *model) {
    return model && model->runner.run == run ? model->runner.context : NULL;
}

transformer *transformer_required(tn_scope *s, const tn_model *model) {
    if (scope_require(s, model, "model") && !transformer_of(model))
        tn_fail(s, TN_ERR_ARGUMENT, "this is no language model from a GGUF file or a Hugging Face folder");
    return scope_ok(s) ? transformer_of(model) : NULL;
}

int64_t language_vocabulary(tn_scope *s, const tn_model *model) {
    const transformer *t = transformer_required(s, model);
    return t ? t->settings.vocabulary : 0;
}

int64_t tn_model_context_length(const tn_model *model) {
    const transformer *t = transformer_of(model);
    return t ? t->settings.context_length : 0;
}

tn_ints tn_model_eos(const tn_model *model) {
    const transformer *t = transformer_of(model);
    return t ? (tn_ints){t->settings.eos, t->settings.eos_count} : (tn_ints){NULL, 0};
}
