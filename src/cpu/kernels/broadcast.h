/* The commonest formulas, where one operand is a single element that meets a whole run of the other. */
#ifndef TENON_CPU_KERNELS_BROADCAST_H
#define TENON_CPU_KERNELS_BROADCAST_H

#include "cpu/kernels/map.h"

struct broadcast_kernels {
    /* The f32 kernel whose operand number `single` is that element, or NULL. */
    map_kernel *(*find)(operation op, int single);
};

DECLARE_KERNELS(struct broadcast_kernels, broadcast_kernels)

#endif
