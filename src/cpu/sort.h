/* The CPU back end's entries for sorting, top-k and argmax. */
#ifndef TENON_CPU_SORT_H
#define TENON_CPU_SORT_H

#include "backend/axis.h"

void cpu_sort(tn_scope *s, tn_tensor *out, const tn_tensor *x, int64_t first, bool descending);
void cpu_argsort(tn_scope *s, tn_tensor *indices, const tn_tensor *x, sort_order order);

#endif
