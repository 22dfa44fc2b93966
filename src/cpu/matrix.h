/* A matrix of any dtype, strides or encoding, and reading blocks of it as another dtype. */
#ifndef TENON_CPU_MATRIX_H
#define TENON_CPU_MATRIX_H

#include "backend/products.h"
#include "cpu/kernels/encoding.h"

typedef struct {
    block elements; /* of an encoded one, only `data` counts */
    tn_dtype dtype;
    bool transposed; /* as in product_matrix */
    const encoding_info *encoding;
    int64_t row_blocks; /* in a row of the encoded weight */
} matrix;

const struct encoding_kernels *encoding_kernels_for(const encoding_info *encoding);

/* The rows of an encoded weight that share a panel. */
int64_t encoding_panel(void);

matrix matrix_of(product_matrix m, int64_t rows, int64_t columns);

static inline matrix matrix_over(block elements, tn_dtype dtype) {
    return (matrix){.elements = elements, .dtype = dtype};
}

static inline matrix matrix_transposed(matrix m) {
    m.elements = block_transposed(m.elements);
    m.transposed = !m.transposed;
    return m;
}

/* The bytes in a panel of an encoded matrix. */
static inline int64_t matrix_panel_bytes(const matrix *m) {
    return m->row_blocks * m->encoding->block_bytes * encoding_panel();
}

/* Writes to `to` the `rows` and `columns` of `m` from its element [row, column] on, cast to `dtype`. */
void matrix_read(block to, tn_dtype dtype, const matrix *m, int64_t row, int64_t column, int64_t rows,
                 int64_t columns);

#endif
