/* The CPU back end's entry for argmax, top-k and sorting. */
#ifndef TENON_CPU_ARGSORT_H
#define TENON_CPU_ARGSORT_H

#include "backend/lanes.h"

void cpu_argsort(tn_scope *s, tn_tensor *indices, const tn_tensor *x, lane_order order);

#endif
