/* The back-end entries for products of dense matrices. */
#ifndef TENON_BACKEND_PRODUCTS_H
#define TENON_BACKEND_PRODUCTS_H

#include "backend/backend.h"

/* The first matrix of a batch, on the device. Strides are in elements, and may be zero or negative. */
typedef struct {
    char *data;
    int64_t row_stride, column_stride; /* for `a` and `b`, 1 along an axis of size 1 */
    tn_dtype dtype;
    bool transposed; /* it is the transpose of the encoded weight at `data` */
    const encoding_info *encoding;
} product_matrix;

/* Element-wise work on a product without a batch. Its one output is the product's. */
typedef struct {
    const program *program;
    product_matrix
        inputs[PROGRAM_INPUTS]; /* each broadcast to [m, n]; one without data stands for the sums */
} product_epilogue;

/* An axis of the batch, and the elements from one matrix to the next along it: 0 where one is broadcast. */
typedef struct {
    int64_t size, a_stride, b_stride, out_stride;
} product_axis;

/* out[m, n] = a[m, k] b[k, n], at each place in a batch. No size is 0. */
typedef struct {
    tn_dtype dtype;                   /* of the sums: f32, f64, or an integer of 32 or 64 bits, which wraps */
    const product_epilogue *epilogue; /* NULL just to cast the sums */
    int64_t m, n, k;
    product_matrix a, b;
    product_matrix out; /* its column stride is 1 and its row stride at least n; it overlaps nothing */
    int batch_rank;     /* axes are merged where they can be, so this is mostly 0 or 1 */
    product_axis batch[TN_MAX_RANK]; /* the slowest first */
} product;

struct product_entries {
    /* Writes every element of `out`, whatever it held. */
    void (*matmul)(tn_scope *s, const product *p);
    /* Whether it takes an epilogue, and matrices of other dtypes than the sums'. */
    bool converts;
    /* NULL where the device has no encoded weights. */
    const struct encoding_entries *encodings;
};

/* A weight here has any rank from 1, and is a matrix whose rows are its storage's `encoded_row` long. */
struct encoding_entries {
    /* Whether `encode` takes floats for this encoding. */
    bool (*can_round_to)(const encoding_info *encoding);
    /* How many rows are encoded together. */
    int64_t (*panel)(void);
    /* The storage of a weight with rows of `length` elements, which `encode` has yet to fill. */
    storage *(*allocate)(tn_scope *s, const encoding_info *encoding, int64_t rows, int64_t length);
    /*
     * Fills in whole panels, or the last rows, from row `first` on. `source` is a matrix of their floats, or
     * a contiguous one of u8 with each row's blocks in a file's order. Fails if a scale or a value to be
     * quantised is not finite.
     */
    void (*encode)(tn_scope *s, storage *weight, int64_t first, const tn_tensor *source);
    /* Writes the rows that `picked` names, or all if it is NULL, to the contiguous `out`, of any dtype. */
    void (*decode)(tn_scope *s, tn_tensor *out, const tn_tensor *weight, const int64_t *picked);
    /* Writes the blocks in a file's order. */
    void (*read_blocks)(tn_scope *s, uint8_t *out, const tn_tensor *weight);
};

/* How a BLAS sees a matrix, which must be contiguous one way. `leading` is 0 if it cannot. */
typedef struct {
    bool transposed;
    int leading;
} blas_layout;

static inline blas_layout product_blas_layout(product_matrix m, int64_t rows, int64_t columns) {
    int64_t row_step = rows == 1 ? columns : m.row_stride;
    int64_t column_step = columns == 1 ? rows : m.column_stride;
    if (m.column_stride == 1 && row_step >= columns && row_step <= INT32_MAX)
        return (blas_layout){false, (int)row_step};
    if (m.row_stride == 1 && column_step >= rows && column_step <= INT32_MAX)
        return (blas_layout){true, (int)column_step};
    return (blas_layout){false, 0};
}

/* Whether all three matrices are ordinary ones of the sums' dtype, with nothing to follow. */
static inline bool product_is_plain(const product *p) {
    return p->a.dtype == p->dtype && p->b.dtype == p->dtype && p->out.dtype == p->dtype && !p->a.encoding &&
           !p->b.encoding && !p->epilogue;
}

static inline int64_t product_batch_count(const product *p) {
    int64_t count = 1;
    for (int axis = 0; axis < p->batch_rank; axis++)
        count *= p->batch[axis].size;
    return count;
}

/* The elements from the first matrices to those at one place in the batch. */
typedef struct {
    int64_t a, b, out;
} product_offsets;

static inline product_offsets product_locate(const product *p, int64_t place) {
    product_offsets offsets = {0, 0, 0};
    for (int axis = p->batch_rank - 1; axis >= 0; axis--) {
        const product_axis *along = &p->batch[axis];
        int64_t index = axis ? place % along->size : place;
        if (axis) place /= along->size;
        offsets.a += index * along->a_stride;
        offsets.b += index * along->b_stride;
        offsets.out += index * along->out_stride;
    }
    return offsets;
}

#endif
