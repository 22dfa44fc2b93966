/* Running a model over every batch of a batcher. */
#include "base/arithmetic.h"
#include "base/scope.h"

#include <inttypes.h>
#include <tenon/tenon.h>

typedef struct {
    tn_model *model;
    tn_run_all_options options;
} job;

/* The number of samples that the model insists on, or 0. */
static int64_t fixed_batch_size(const tn_model *model) {
    tn_signature *inputs = tn_model_inputs(model);
    for (size_t i = 0; i < tn_signature_count(inputs); i++) {
        tn_ints shape = tn_signature_at(inputs, i)->shape;
        if (shape.count && shape.values[0] > 0) return shape.values[0];
    }
    return 0;
}

/* Whether a batch's entry is an optional input that has no row for each sample, such as a scale. */
static bool is_constant(const tn_model *model, const char *name, tn_ints given, int64_t samples,
                        int64_t size) {
    tn_signature *optional = tn_model_optional_inputs(model);
    int64_t index = tn_signature_find(optional, name);
    if (index < 0) return false;
    tn_ints wanted = tn_signature_at(optional, (size_t)index)->shape;
    if (!given.count || given.values[0] != samples) return true;
    return wanted.count && wanted.values[0] != size && wanted.values[0] != TN_ANY_SIZE;
}

/* Repeating a real sample, unlike adding zeros, gives the model nothing that it could refuse. */
static tn_list *piece_of(tn_scope *s, const tn_model *model, tn_list *batch, int64_t start, int64_t size) {
    int64_t samples = tn_dim(s, tn_list_at(s, batch, 0), 0);
    tn_list *piece = tn_list_new(s);
    for (size_t i = 0; scope_ok(s) && i < tn_list_count(batch); i++) {
        tn_tensor *whole = tn_list_at(s, batch, i);
        if (is_constant(model, tn_list_name(batch, i), tn_shape(whole), samples, size)) {
            tn_list_append(s, piece, tn_list_name(batch, i), whole);
            continue;
        }
        tn_tensor *part = tn_slice(s, whole, 0, start, TN_END, 1);
        int64_t left = tn_dim(s, part, 0);
        if (left < size) {
            tn_tensor *rows = tn_minimum(s, tn_arange(s, TN_I64, 0, size, 1), tn_int(s, left - 1));
            part = tn_take(s, part, tn_to_device(s, rows, tn_device_of(part)), 0);
        }
        tn_list_append(s, piece, tn_list_name(batch, i), tn_slice(s, part, 0, 0, size, 1));
    }
    return piece;
}

static tn_list *run_in_pieces(tn_scope *s, tn_model *model, tn_list *batch, int64_t size) {
    int64_t samples = tn_dim(s, tn_list_at(s, batch, 0), 0);
    int64_t count = divide_up(samples, size);
    tn_list **runs = scope_scratch(s, count, sizeof *runs);
    tn_tensor **parts = scope_scratch(s, count, sizeof *parts);
    for (int64_t k = 0; scope_ok(s) && k < count; k++)
        runs[k] = tn_model_run(s, model, piece_of(s, model, batch, k * size, size));

    tn_signature *signature = tn_model_outputs(model);
    tn_list *outputs = tn_list_new(s);
    for (size_t i = 0; scope_ok(s) && i < tn_signature_count(signature); i++) {
        for (int64_t k = 0; scope_ok(s) && k < count; k++) {
            parts[k] = tn_list_at(s, runs[k], i);
            if (tn_rank(parts[k]) == 0 || tn_dim(s, parts[k], 0) != size)
                tn_fail(s, TN_ERR_SHAPE, "output %zu of (%s) needs a row for each of %" PRId64 " samples", i,
                        tn_signature_text(signature), size);
        }
        tn_tensor *joined = tn_concat(s, (tn_tensors){parts, (size_t)count}, 0);
        tn_list_append(s, outputs, tn_signature_at(signature, i)->name,
                       tn_slice(s, joined, 0, 0, samples, 1));
    }
    return outputs;
}

static tn_list *run_batch(tn_scope *s, void *context, tn_list *batch) {
    const job *work = context;
    int64_t size = fixed_batch_size(work->model);
    tn_list *outputs =
        size ? run_in_pieces(s, work->model, batch, size) : tn_model_run(s, work->model, batch);
    if (!scope_ok(s) || !work->options.finish) return outputs;
    return work->options.finish(s, work->options.context, batch, outputs);
}

tn_list *tn_model_run_all(tn_scope *s, tn_model *model, tn_batcher *batcher,
                          const tn_run_all_options *options) {
    scope_call call;
    if (!scope_enter(&call, s, "model_run_all")) return NULL;
    job work = {.model = model};
    scope_require(s, model, "model");
    scope_read_options(s, &work.options, sizeof work.options, options);
    return scope_leave(&call, tn_batcher_map(s, batcher, run_batch, &work));
}
