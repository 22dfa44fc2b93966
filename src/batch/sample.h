/* A source's samples between their reading and their batch. */
#ifndef TENON_BATCH_SAMPLE_H
#define TENON_BATCH_SAMPLE_H

#include "base/handle.h"

#include <tenon/list.h>

/* Why a sample could not be read. A handle. */
typedef struct {
    handle handle;
    tn_status status;
    char message[];
} sample_failure;

/* It has either entries or a failure, and takes a slot in a batch all the same. */
typedef struct {
    tn_list *entries;
    sample_failure *failure;
    int64_t number;
} numbered_sample;

/* The error of `failed`, as a handle of `s`. */
sample_failure *sample_failure_of(tn_scope *s, const tn_scope *failed);

/* Samples that wait between calls. All zero when empty. It has a reference to each. */
typedef struct {
    numbered_sample *samples;
    size_t count, capacity;
} sample_buffer;

void sample_buffer_put(tn_scope *s, sample_buffer *to, numbered_sample sample);

/* Moves a sample to the scope, and the last one to its index. */
numbered_sample sample_buffer_take(tn_scope *s, sample_buffer *from, size_t index);

/* Lets go of `count` samples from `index` on. The others keep their order. */
void sample_buffer_drop(sample_buffer *from, size_t index, size_t count);

void sample_buffer_clear(sample_buffer *self);

#endif
