/* What optimisers share: matching parameters with their gradients and their state, before any is written. */
#ifndef TENON_TRAIN_STEP_H
#define TENON_TRAIN_STEP_H

#include "ops/call.h"

#include <tenon/list.h>

enum { STEP_MOST_MOMENTS = 2 };

/* What an optimiser keeps between steps. */
typedef struct {
    const char *moments[STEP_MOST_MOMENTS]; /* for each parameter, named "<parameter>.<moment>" */
    size_t moment_count;
    bool counts_steps; /* in an i64 scalar named "step" */
} state_layout;

typedef struct {
    tn_tensor *parameter, *gradient;
    tn_tensor *moments[STEP_MOST_MOMENTS]; /* in the parameter's working dtype */
} step_entry;

typedef struct {
    op_call call;
    bool was_recording;
    step_entry *entries;
    size_t count;
    tn_tensor *counter; /* NULL unless steps are counted and there are parameters */
} step_call;

/* Starts an operation in which nothing is recorded. If it returns false there is nothing to end. */
bool step_begin(step_call *step, tn_scope *s, const char *name);

/*
 * Checks the lists against each other, fills an empty `state` with zeros, and moves the operation to their
 * device. If it returns true, every parameter and all the state have passed op_begin_write.
 */
bool step_prepare(step_call *step, tn_list *parameters, tn_list *gradients, tn_list *state,
                  const state_layout *layout);

tn_status step_finish(step_call *step);

#endif
