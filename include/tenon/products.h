/*
 * Products of dense tensors. Operands are integers or floats of any layout, and promote to the dtype that
 * tn_result_type gives. Integers wrap, and 16-bit floats accumulate in f32 and are rounded once. A weight may
 * be a matrix that is encoded; see <tenon/encoding.h>.
 */
#ifndef TENON_PRODUCTS_H
#define TENON_PRODUCTS_H

#include <tenon/expr.h>

/**
 * [..., m, k] times [..., k, n] gives [..., m, n]; the leading axes broadcast. A vector stands for one row as
 * `a` and for one column as `b`, and the result lacks that axis. Rank 0 is an error.
 */
TN_API tn_tensor *tn_matmul(tn_scope *s, tn_tensor *a, tn_tensor *b);

/**
 * Sums products over the axes `a_axes` of `a`, paired in order with `b_axes` of `b`, which have the same
 * sizes. The result has the other axes of `a`, and then those of `b`. With no axes it is the outer product.
 */
TN_API tn_tensor *tn_tensordot(tn_scope *s, tn_tensor *a, tn_tensor *b, tn_ints a_axes, tn_ints b_axes);

/**
 * The dot products of the vectors along `axis`, which is counted in each operand separately, so use a
 * negative one if their ranks differ. That axis has one size in both, and the others broadcast. A complex `a`
 * is conjugated.
 */
TN_API tn_tensor *tn_vecdot(tn_scope *s, tn_tensor *a, tn_tensor *b, int axis);

/**
 * Sums of products in NumPy's notation, such as "bij,bjk->bik". An operand has a letter for each axis, and
 * may have one "..." for the rest. Axes with one letter broadcast, or within an operand give its diagonal.
 * Letters that the result lacks are summed. With no "->" it has the "..." and then, in ASCII order, the
 * letters that occur once. Takes 1 to 64 operands, which may be bool but not encoded, and multiplies them in
 * a cheap order. An equation that does not parse is TN_ERR_FORMAT.
 */
TN_API tn_tensor *tn_einsum(tn_scope *s, const char *equation, tn_tensors operands);

/** x weight^T + bias, for `x` [..., inputs], `weight` [outputs, inputs] and `bias` [outputs] or NULL. */
TN_API tn_tensor *tn_linear(tn_scope *s, tn_tensor *x, tn_tensor *weight, tn_tensor *bias);

/** For tn_linear_with. */
typedef struct tn_linear_options {
    size_t size;
    tn_tensor *bias; /**< [outputs]; by default none. */
    /**
     * An element-wise formula such as "gelu(y) + residual", in which `y` is the product with its bias. It
     * runs on each tile of the product before that is rounded and stored, and does not change the result's
     * dtype.
     */
    tn_expression *epilogue;
    tn_list *operands; /**< The other tensors that the epilogue names. They broadcast to the result. */
} tn_linear_options;

/** As tn_linear, with the element-wise work that follows it done in the same pass. */
TN_API tn_tensor *tn_linear_with(tn_scope *s, tn_tensor *x, tn_tensor *weight,
                                 const tn_linear_options *options);

#endif
