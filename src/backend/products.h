/* The back-end entries for products of dense matrices. */
#ifndef TENON_BACKEND_PRODUCTS_H
#define TENON_BACKEND_PRODUCTS_H

#include "backend/backend.h"

/* The first matrix of a batch, on the device. Strides are in elements, and may be zero or negative. */
typedef struct {
    char *data;
    int64_t row_stride, column_stride; /* for `a` and `b`, 1 along an axis of size 1 */
} product_matrix;

/* An axis of the batch, and the elements from one matrix to the next along it: 0 where one is broadcast. */
typedef struct {
    int64_t size, a_stride, b_stride, out_stride;
} product_axis;

/* out[m, n] = a[m, k] b[k, n], at each place in a batch. No size is 0. */
typedef struct {
    tn_dtype dtype; /* of all three: f32, f64, or an integer of 32 or 64 bits, which wraps */
    bool paired; /* the dtype is f32, but each element of `a` and `b` is two bf16 that follow each other along
                    k */
    int64_t m, n, k;
    product_matrix a, b;
    product_matrix out; /* its column stride is 1 and its row stride at least n; it overlaps nothing */
    int batch_rank;     /* axes are merged where they can be, so this is mostly 0 or 1 */
    product_axis batch[TN_MAX_RANK]; /* the slowest first */
} product;

struct product_entries {
    /* Writes every element of `out`, whatever it held. */
    void (*matmul)(tn_scope *s, const product *p);
    /* Whether `matmul` takes a paired product, and is the faster for it. May be NULL. */
    bool (*takes_pairs)(void);
};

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
