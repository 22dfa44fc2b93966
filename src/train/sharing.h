/* Parameters, gradients and state that share memory. */
#ifndef TENON_TRAIN_SHARING_H
#define TENON_TRAIN_SHARING_H

#include "train/step.h"

/* Gives each element of the parameters its whole gradient, and a tied parameter one entry that has it. */
void sharing_tie(step_call *step, tn_list *parameters, tn_list *gradients);

/* Copies whatever the step could write before it has read it. */
void sharing_isolate(step_call *step);

#endif
