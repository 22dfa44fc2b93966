/* The CPU back end's entry for argmax, top-k and sorting. */
#ifndef TENON_CPU_ARGSORT_H
#define TENON_CPU_ARGSORT_H

#include "backend/axis.h"

void cpu_argsort(tn_scope *s, tn_tensor *indices, const tn_tensor *x, sort_order order);

#endif
