/* One parameter's part of an optimiser's step. */
#ifndef TENON_TRAIN_UPDATE_H
#define TENON_TRAIN_UPDATE_H

#include "train/step.h"

/* Writes the entry's targets, which have passed op_begin_write, in one pass. A `dry_run` writes nothing. */
void update_entry(tn_scope *s, const update_rule *rule, const step_entry *e, bool dry_run);

#endif
