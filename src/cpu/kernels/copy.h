/* Kernels that move a two-dimensional block of elements. */
#ifndef TENON_CPU_KERNELS_COPY_H
#define TENON_CPU_KERNELS_COPY_H

#include "cpu/isa.h"
#include "tensor/dtype.h"

#include <stdint.h>

typedef struct {
    char *data;
    int64_t row_stride, column_stride; /* in bytes */
} block;

static inline char *block_at(block b, int64_t row, int64_t column) {
    return b.data + row * b.row_stride + column * b.column_stride;
}

/* The part of a block that has this element as its first. */
static inline block block_from(block b, int64_t row, int64_t column) {
    return (block){block_at(b, row, column), b.row_stride, b.column_stride};
}

static inline block block_transposed(block b) {
    return (block){b.data, b.column_stride, b.row_stride};
}

typedef void copy_kernel(block to, block from, int64_t rows, int64_t columns);

struct copy_kernels {
    copy_kernel *copy[DTYPE_SIZE_END]; /* by the size of an element; any strides */
    copy_kernel *stream;               /* contiguous rows, written past the cache */
    void (*finish_streaming)(void);
};

DECLARE_KERNELS(struct copy_kernels, copy_kernels)

#endif
