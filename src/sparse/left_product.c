/* Dense times sparse, which is the transpose of sparse times dense. */
#include "sparse/matrix.h"

#include <tenon/view.h>

tn_tensor *tn_matmul_sparse(tn_scope *s, tn_tensor *x, tn_sparse *a) {
    op_call call;
    if (!op_begin(&call, s, "matmul_sparse", NAMED_OPERANDS("x, a", x, sparse_operand(a)))) return NULL;
    if (!sparse_require_scalar_values(s, a) || !op_require_rank(s, x, "x", 1, TN_MAX_RANK))
        return op_end(&call, NULL);
    int last = x->rank - 1;
    if (x->shape[last] != a->shape[0])
        tn_fail(s, TN_ERR_SHAPE, "inner sizes differ: %s and %s", LABEL(x), SPARSE_LABEL(a));
    tn_tensor *vectors = tn_reshape(s, x, TN_SHAPE(shape_product(tn_shape(x), 0, last), a->shape[0]));
    tn_tensor *transposed = tn_spmm(s, tn_sparse_transpose(s, a), tn_matrix_transpose(s, vectors));
    shape_buffer shape = shape_copy(tn_shape(x));
    shape.values[last] = a->shape[1];
    return op_end(&call,
                  tn_reshape(s, tn_contiguous(s, tn_matrix_transpose(s, transposed)), shape_ints(&shape)));
}
