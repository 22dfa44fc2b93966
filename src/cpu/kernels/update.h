/* Kernels for an optimiser's step. They round as the composite in src/train/update.c does. */
#ifndef TENON_CPU_KERNELS_UPDATE_H
#define TENON_CPU_KERNELS_UPDATE_H

#include "backend/optimisers.h"
#include "cpu/isa.h"

/* Runs of f32 or of f64. Without momentum SGD has no `mean`, and it never has a `square`. */
typedef void update_kernel(const update_rule *rule, void *parameter, const void *gradient, void *mean,
                           void *square, int64_t count);

struct update_kernels {
    update_kernel *sgd[2], *adam[2]; /* by whether the dtype is f64 */
    /* Keeps each sum of a 16-bit parameter and its remainder that rounds to the parameter; else takes that.
     */
    void (*choose_start)(float *sums, const float *rounded_sums, const float *parameter, int64_t count);
};

DECLARE_KERNELS(struct update_kernels, update_kernels)

#endif
