/* Kernels that move a two-dimensional block of elements. */
#ifndef TENON_CPU_KERNELS_COPY_H
#define TENON_CPU_KERNELS_COPY_H

#include "cpu/isa.h"

#include <stdint.h>

typedef struct {
    char *data;
    int64_t row_stride, column_stride; /* in bytes */
} block;

typedef void copy_kernel(block to, block from, int64_t rows, int64_t columns);

struct copy_kernels {
    copy_kernel *copy[9]; /* by the size of an element; any strides */
    copy_kernel *stream;  /* contiguous rows, written past the cache */
    void (*finish_streaming)(void);
};

DECLARE_KERNELS(struct copy_kernels, copy_kernels)

#endif
