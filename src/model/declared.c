/* Signatures from what a model file declares, some of which may not be tensors. */
#include "base/scope.h"
#include "model/model.h"
#include "os/file.h"

#include <errno.h>
#include <string.h>

bool model_file_exists(tn_scope *s, const char *path) {
    if (!os_may_read(path)) tn_fail(s, TN_ERR_IO, "%s", strerror(errno));
    return scope_ok(s);
}

const char *model_refusal(const tn_scope *s) {
    const char *colon = strstr(s->message, ": ");
    return colon ? colon + 2 : s->message;
}

tn_signature *model_input_signature(tn_scope *s, const tn_signature_entry *entries, size_t count) {
    for (size_t i = 0; scope_ok(s) && i < count; i++)
        if (!entries[i].dtype)
            tn_fail(s, TN_ERR_UNSUPPORTED, "the input '%.200s' is not a tensor of numbers", entries[i].name);
    return tn_signature_of(s, entries, count);
}

static tn_signature *tensors_among(tn_scope *s, const tn_signature_entry *entries, size_t count) {
    tn_signature_entry *tensors = scope_scratch(s, count, sizeof *tensors);
    size_t kept = 0;
    for (size_t i = 0; scope_ok(s) && i < count; i++)
        if (entries[i].dtype) tensors[kept++] = entries[i];
    return tn_signature_of(s, tensors, kept);
}

/* `count` if there is none. */
static size_t find(const tn_signature_entry *entries, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(entries[i].name, name) == 0) return i;
    return count;
}

tn_signature *model_output_signature(tn_scope *s, const tn_signature_entry *entries, size_t count,
                                     const tn_model_options *options) {
    tn_signature *tensors = tensors_among(s, entries, count);
    if (options->skip_unsupported && !options->output_count) return tensors;
    size_t wanted = options->output_count ? options->output_count : count;
    tn_signature_entry *chosen = scope_scratch(s, wanted, sizeof *chosen);
    for (size_t i = 0; scope_ok(s) && i < wanted; i++) {
        size_t index = options->output_count ? find(entries, count, options->outputs[i]) : i;
        const tn_signature_entry *entry = &entries[index];
        if (options->output_count && index == count)
            tn_fail(s, TN_ERR_INDEX, "there is no output '%.200s' among (%s)", options->outputs[i],
                    tn_signature_text(tensors));
        else if (!entry->dtype)
            tn_fail(
                s, TN_ERR_UNSUPPORTED,
                "the output '%.200s' is not a tensor of numbers; choose with the option 'outputs' from (%s)",
                entry->name, tn_signature_text(tensors));
        else
            chosen[i] = *entry;
    }
    return tn_signature_of(s, chosen, wanted);
}
