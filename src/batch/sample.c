/* Holding samples, whether they were read or failed. */
#include "batch/sample.h"

#include "base/scope.h"

#include <string.h>

sample_failure *sample_failure_of(tn_scope *s, const tn_scope *failed) {
    size_t bytes = strlen(tn_error_message(failed)) + 1;
    sample_failure *failure = handle_new(s, sizeof *failure, bytes, NULL);
    if (!failure) return NULL;
    failure->status = tn_error(failed);
    memcpy(failure->message, tn_error_message(failed), bytes);
    return failure;
}

static void *handle_in(numbered_sample sample) {
    return sample.entries ? (void *)sample.entries : sample.failure;
}

void sample_buffer_put(tn_scope *s, sample_buffer *to, numbered_sample sample) {
    if (!scope_ok(s) || !memory_reserve(s, &to->samples, &to->capacity, to->count + 1, sizeof sample)) return;
    tn_retain(handle_in(sample));
    to->samples[to->count++] = sample;
}

numbered_sample sample_buffer_take(tn_scope *s, sample_buffer *from, size_t index) {
    numbered_sample sample = from->samples[index];
    from->samples[index] = from->samples[--from->count];
    bool shared = scope_share(s, handle_in(sample));
    tn_release(handle_in(sample));
    return shared ? sample : (numbered_sample){0};
}

void sample_buffer_drop(sample_buffer *from, size_t index, size_t count) {
    for (size_t i = index; i < index + count; i++)
        tn_release(handle_in(from->samples[i]));
    from->count -= count;
    for (size_t i = index; i < from->count; i++)
        from->samples[i] = from->samples[i + count];
}

void sample_buffer_clear(sample_buffer *self) {
    sample_buffer_drop(self, 0, self->count);
    memory_free(self->samples);
    *self = (sample_buffer){0};
}
