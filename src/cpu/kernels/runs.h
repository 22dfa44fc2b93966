/*
 * The one-row forms of the kernels in copy.h, for hot loops. A block passes through the stack, and reading it
 * back can wait for every earlier store.
 */
#ifndef TENON_CPU_KERNELS_RUNS_H
#define TENON_CPU_KERNELS_RUNS_H

#include "cpu/isa.h"
#include "tensor/dtype.h"

#include <stddef.h>

/* The steps count elements. */
typedef void run_copy_kernel(void *to, int64_t to_step, const void *from, int64_t from_step, int64_t count);

struct run_kernels {
    run_copy_kernel *copy[DTYPE_SIZE_END]; /* by the size of an element, up to 8 */
    void (*stream)(char *to, const char *from, size_t bytes);
};

DECLARE_KERNELS(struct run_kernels, run_kernels)

#endif
