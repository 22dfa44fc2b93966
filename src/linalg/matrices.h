/* Shapes of batches of matrices, and the algebra that their gradients are written in. All of it is recorded.
 */
#ifndef TENON_LINALG_MATRICES_H
#define TENON_LINALG_MATRICES_H

#include "ops/call.h"

#include <tenon/complex.h>
#include <tenon/elementwise.h>
#include <tenon/grad.h>
#include <tenon/linalg.h>
#include <tenon/products.h>
#include <tenon/view.h>

bool matrices_require(tn_scope *s, const tn_tensor *x, const char *name);
bool matrices_require_square(tn_scope *s, const tn_tensor *x, const char *name);

/* These three take matrices that have passed. */

static inline int64_t matrices_rows(const tn_tensor *x) {
    return x->shape[x->rank - 2];
}

static inline int64_t matrices_columns(const tn_tensor *x) {
    return x->shape[x->rank - 1];
}

static inline tn_ints matrices_batch(const tn_tensor *x) {
    return (tn_ints){x->shape, (size_t)x->rank - 2};
}

/* A batch's axes followed by up to two more. Lives to the end of the block. */
shape_buffer matrices_shape(tn_ints batch, tn_ints last);
#define BATCH_OF(batch, ...) shape_ints((shape_buffer[]){matrices_shape(batch, TN_SHAPE(__VA_ARGS__))})

/* A batch of identities, with memory of its own. */
tn_tensor *matrices_identity(tn_scope *s, tn_dtype dtype, tn_ints batch, int64_t side);

/* Each of these two is `x` itself if that is real. */
tn_tensor *matrices_conj(tn_scope *s, tn_tensor *x);
tn_tensor *matrices_real(tn_scope *s, tn_tensor *x);

/* The conjugate transpose. */
tn_tensor *matrices_adjoint(tn_scope *s, tn_tensor *x);

/* (x + x^H) / 2. */
tn_tensor *matrices_hermitian_part(tn_scope *s, tn_tensor *x);

/* Vectors [..., n] as matrices [..., 1, n] or [..., n, 1]. */
tn_tensor *matrices_row(tn_scope *s, tn_tensor *v);
tn_tensor *matrices_column(tn_scope *s, tn_tensor *v);

/* Square matrices of `on` along the diagonal and `off` elsewhere, which broadcast. */
tn_tensor *matrices_by_diagonal(tn_scope *s, int64_t side, tn_tensor *on, tn_tensor *off);

/* a / b, but 0 / 0 is 0: a vector that the loss does not use may belong to a repeated or zero value. */
tn_tensor *matrices_quotient(tn_scope *s, tn_tensor *a, tn_tensor *b);

/* k[i, j] / (values[j] - values[i]) off the diagonal, and zero on it. */
tn_tensor *matrices_over_gaps(tn_scope *s, tn_tensor *k, tn_tensor *values);

/* a b^H as the gradient of `like`. For a single matrix it is summed over the batch as it is made. */
tn_tensor *matrices_outer_gradient(tn_scope *s, tn_tensor *a, tn_tensor *b, const tn_tensor *like);

#endif
