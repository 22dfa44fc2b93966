/* tenon run: a model over files. */
#include "model.h"

#include <limits.h>
#include <math.h>
#include <string.h>

static const char *next_unfilled(tn_scope *s, tn_signature *inputs, tn_list *given, const char *path) {
    for (size_t i = 0; i < tn_signature_count(inputs); i++)
        if (tn_list_find(given, tn_signature_at(inputs, i)->name) < 0)
            return tn_signature_at(inputs, i)->name;
    tn_fail(s, TN_ERR_ARGUMENT, "no input is left for %s in (%s)", path, tn_signature_text(inputs));
    return NULL;
}

/* A required or an optional input; NULL if the model has none of that name. */
static const tn_signature_entry *find_input(const tn_model *model, const char *name) {
    tn_signature *inputs = tn_model_inputs(model);
    if (tn_signature_find(inputs, name) < 0) inputs = tn_model_optional_inputs(model);
    int64_t index = tn_signature_find(inputs, name);
    return index < 0 ? NULL : tn_signature_at(inputs, (size_t)index);
}

static void give(tn_scope *s, tn_list *given, const char *name, array a) {
    if (tn_list_find(given, name) >= 0) tn_fail(s, TN_ERR_ARGUMENT, "the input '%s' is given twice", name);
    tn_list_append(s, given, name, array_dense(s, a));
}

/* An archive gives its members that are named like inputs; failing that, a file gives its only one. */
static void read_file(tn_scope *s, const char *path, const request *r, const tn_model *model,
                      tn_list *given) {
    tn_signature *inputs = tn_model_inputs(model);
    input in = input_open(s, path, &r->load);
    size_t before = tn_list_count(given);
    for (size_t i = 0; i < in.count; i++)
        if (find_input(model, input_name(&in, i))) give(s, given, input_name(&in, i), input_read(s, &in, i));
    if (tn_list_count(given) > before) return;
    if (in.count != 1)
        tn_fail(s, TN_ERR_INDEX, "no tensor in %s is named like an input in (%s); say NAME=FILE:MEMBER", path,
                tn_signature_text(inputs));
    give(s, given, next_unfilled(s, inputs, given, path), input_read(s, &in, 0));
}

static tn_list *read_inputs(tn_scope *s, const request *r, const tn_model *model) {
    tn_signature *optional = tn_model_optional_inputs(model);
    tn_list *given = tn_list_new(s);
    for (int i = 1; i < r->count; i++) {
        if (!strchr(r->operands[i], '=') || is_there(r->operands[i])) continue;
        variable named = read_variable(s, r->operands[i], &r->load);
        if (!find_input(model, named.name) && !tn_error(s))
            tn_fail(s, TN_ERR_INDEX, "the model has no input '%s'; it takes (%s)%s%s", named.name,
                    tn_signature_text(tn_model_inputs(model)),
                    tn_signature_count(optional) ? ", and optionally " : "",
                    tn_signature_count(optional) ? tn_signature_text(optional) : "");
        give(s, given, named.name, named.array);
        r->operands[i] = NULL;
    }
    for (int i = 1; i < r->count; i++)
        if (r->operands[i]) read_file(s, r->operands[i], r, model, given);
    return given;
}

/* Whether an entry's first axis can count the same samples as that of `first`, and no other axis does. */
static bool counts_samples(const tn_signature_entry *entry, const tn_signature_entry *first, bool is_input) {
    if (!entry->shape.count) return false;
    const char *symbol = first->symbols[0];
    for (size_t axis = 1; symbol && axis < entry->shape.count; axis++)
        if (entry->symbols[axis] && strcmp(entry->symbols[axis], symbol) == 0) return false;
    if (is_input && symbol && entry->symbols[0]) return strcmp(entry->symbols[0], symbol) == 0;
    return entry->shape.values[0] == first->shape.values[0] || entry->shape.values[0] == TN_ANY_SIZE;
}

static bool has_batch_axis(const tn_model *model) {
    tn_signature *inputs = tn_model_inputs(model), *outputs = tn_model_outputs(model);
    const tn_signature_entry *first = tn_signature_at(inputs, 0);
    bool has = first != NULL;
    for (size_t i = 0; has && i < tn_signature_count(inputs); i++)
        has = counts_samples(tn_signature_at(inputs, i), first, true);
    for (size_t i = 0; has && i < tn_signature_count(outputs); i++)
        has = counts_samples(tn_signature_at(outputs, i), first, false);
    return has;
}

typedef struct {
    const tn_model *model;
    bool has_samples, batched;
    tn_list *columns;   /* the inputs that are cut into batches */
    tn_list *constants; /* the optional inputs that every batch gets whole */
    int64_t done, total;
} job;

static void add_column(tn_scope *s, job *work, const tn_signature_entry *entry, tn_tensor *t) {
    t = fit_shape(s, t, entry, work->has_samples);
    tn_list_append(s, work->columns, entry->name, t);
    require_exact_cast(s, t, entry);
    const tn_signature_entry *first = tn_signature_at(tn_model_inputs(work->model), 0);
    if (!work->batched && !(work->has_samples && entry->symbols[0] && first->symbols[0])) return;
    int64_t samples = tn_dim(s, tn_list_at(s, work->columns, 0), 0);
    if (tn_dim(s, t, 0) != samples)
        tn_fail(s, TN_ERR_SHAPE, "'%s' has %" PRId64 " samples, but '%s' has %" PRId64, entry->name,
                tn_dim(s, t, 0), first->name, samples);
}

static void add_optional(tn_scope *s, job *work, const tn_signature_entry *entry, tn_tensor *t) {
    /* What has just the elements of a fixed shape is a constant, even if its first axis is the batch size. */
    double elements = 1;
    for (size_t axis = 0; axis < entry->shape.count; axis++)
        elements *= entry->shape.values[axis] == TN_ANY_SIZE ? NAN : (double)entry->shape.values[axis];
    if (work->has_samples && (double)tn_count(t) != elements &&
        counts_samples(entry, tn_signature_at(tn_model_inputs(work->model), 0), true)) {
        add_column(s, work, entry, t);
        return;
    }
    t = fit_shape(s, t, entry, false);
    require_exact_cast(s, t, entry);
    tn_list_append(s, work->constants, entry->name, tn_astype(s, t, entry->dtype));
}

static void add_inputs(tn_scope *s, job *work, tn_list *given) {
    tn_signature *inputs = tn_model_inputs(work->model), *optional = tn_model_optional_inputs(work->model);
    for (size_t i = 0; i < tn_signature_count(inputs); i++) {
        const tn_signature_entry *entry = tn_signature_at(inputs, i);
        if (tn_list_find(given, entry->name) < 0)
            tn_fail(s, TN_ERR_INDEX, "no file was given for '%s'; the model takes (%s)", entry->name,
                    tn_signature_text(inputs));
        add_column(s, work, entry, tn_list_get(s, given, entry->name));
    }
    for (size_t i = 0; i < tn_signature_count(optional); i++) {
        const tn_signature_entry *entry = tn_signature_at(optional, i);
        if (tn_list_find(given, entry->name) >= 0)
            add_optional(s, work, entry, tn_list_get(s, given, entry->name));
    }
}

/* A batch at a time, so that a mapped file is never converted whole. */
static tn_list *cast_batch(tn_scope *s, void *context, tn_list *batch, tn_generator *unused) {
    (void)unused;
    job *work = context;
    tn_list *fitted = tn_list_new(s);
    for (size_t i = 0; i < tn_list_count(batch); i++) {
        const tn_signature_entry *entry = find_input(work->model, tn_list_name(batch, i));
        if (entry)
            tn_list_append(s, fitted, entry->name, tn_astype(s, tn_list_at(s, batch, i), entry->dtype));
    }
    for (size_t i = 0; i < tn_list_count(work->constants); i++)
        tn_list_append(s, fitted, tn_list_name(work->constants, i), tn_list_at(s, work->constants, i));
    if (work->total) {
        progress_bar.report(progress_bar.context, work->done, work->total);
        work->done += tn_dim(s, tn_list_at(s, batch, 0), 0);
    }
    return fitted;
}

static tn_list *run_model(tn_scope *s, tn_model *model, tn_list *given, int64_t batch_size) {
    tn_signature *inputs = tn_model_inputs(model);
    job work = {.model = model, .columns = tn_list_new(s), .constants = tn_list_new(s)};
    if (batch_size && !has_batch_axis(model))
        tn_fail(s, TN_ERR_ARGUMENT, "--batch-size needs a first axis that all of (%s) and (%s) share",
                tn_signature_text(inputs), tn_signature_text(tn_model_outputs(model)));
    /* A vector is more often one sample than many. */
    work.has_samples = has_batch_axis(model) && (batch_size || tn_signature_at(inputs, 0)->shape.count > 1);
    /* Nothing in a signature says that the rows are independent, unless it fixes how many there are. */
    int64_t fixed = work.has_samples ? tn_signature_at(inputs, 0)->shape.values[0] : 0;
    work.batched = batch_size || fixed > 0;
    add_inputs(s, &work, given);
    work.total = work.batched ? tn_dim(s, tn_list_at(s, work.columns, 0), 0) : 0;
    /* One run needs no joining, so its outputs may have any number of rows, as a detector's do. */
    if (!batch_size && work.total == fixed) work.total = 0;
    if (!work.total) return tn_model_run(s, model, cast_batch(s, &work, work.columns, NULL));

    if (!batch_size) batch_size = fixed;
    const tn_batcher_options *options =
        TN_OPTIONS(tn_batcher_options, .batch_size = batch_size, .keep_last = true, .transform = cast_batch,
                   .context = &work);
    return tn_model_run_all(s, model, tn_batcher_from_list(s, work.columns, options), NULL);
}

static int run(tn_scope *s, const request *r) {
    if (!r->output && !r->profile) {
        tn_fail(s, TN_ERR_ARGUMENT, "run needs -o and a file for the outputs");
        return TROUBLE;
    }
    if (r->output) require_output_format(s, r->output);
    tn_model *model = open_model(s, r->operands[0], r, false);
    if (r->output && tn_signature_count(tn_model_outputs(model)) > 1 &&
        !is_archive(tn_file_format_from_path(r->output)))
        tn_fail(s, TN_ERR_ARGUMENT, "%s can hold one of the outputs (%s); choose with --keep, or use a .npz",
                r->output, tn_signature_text(tn_model_outputs(model)));
    tn_list *outputs = run_model(s, model, read_inputs(s, r, model), r->batch_size);
    if (r->profile && outputs) {
        progress_erase();
        print_profile();
    }
    if (!r->output) return FINE;
    signals_defer(s);
    tn_save(s, r->output, outputs,
            TN_OPTIONS(tn_save_options, .progress = progress_bar, .compress = r->compress));
    return FINE;
}

const command run_command = {
    .name = "run",
    .operands = "MODEL [NAME=]FILE... -o OUT",
    .summary = "Run an ONNX or Core ML model over the samples in files.",
    .fewest = 1,
    .most = INT_MAX,
    .options = "obKPz",
    .details = "A file without NAME fills the inputs that its members are named for, or else the\n"
               "next input; NAME=FILE:MEMBER picks a member. Optional inputs go only by name. An\n"
               "input is reshaped or cast only if that loses nothing and can mean only one thing.\n"
               "All samples run at once, unless --batch-size or the model fixes how many.\n"
               "Tenon runs an ONNX model itself, unless it lacks an operator or TENON_ONNXRUNTIME\n"
               "gives the path of ONNX Runtime's library. With --profile it always does, and -o\n"
               "may be left out.\n",
    .examples = "  tenon run mnist.onnx t10k-images-idx3-ubyte.gz -o scores.npy\n"
                "  tenon run encoder.onnx tokens.npz -o states.npz --batch-size 64\n"
                "  tenon run resnet.onnx images.npy --profile\n",
    .run = run,
};
