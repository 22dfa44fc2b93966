/* What scope.c needs of a scope's stack of references. */
#ifndef TENON_BASE_SLOTS_H
#define TENON_BASE_SLOTS_H

#include "base/scope.h"

/* Gives up the references from `position` on, but for one to each handle in `keep`. Cannot fail. */
void slots_sweep(tn_scope *s, size_t position, tn_handles keep);

#endif
