/* The fully connected layer. */
#include "ops/call.h"

#include <tenon/elementwise.h>
#include <tenon/layers.h>
#include <tenon/products.h>
#include <tenon/view.h>

static tn_tensor *as_rows(tn_scope *s, tn_tensor *t) {
    return tn_reshape(s, t, TN_SHAPE(shape_product(tn_shape(t), 0, t->rank - 1), t->shape[t->rank - 1]));
}

/* Through matmul's own rule, the weight's gradient would come out transposed and need a copy. */
static void linear_backward(tn_scope *s, const grad_node *node, tn_tensor *dy, tn_tensor *grads[]) {
    if (grad_wanted(node, 0)) grads[0] = tn_matmul(s, dy, node->inputs[1]);
    if (grad_wanted(node, 1))
        grads[1] = tn_matmul(s, tn_matrix_transpose(s, as_rows(s, dy)), as_rows(s, node->inputs[0]));
    grads[2] = dy;
}

tn_tensor *tn_linear(tn_scope *s, tn_tensor *x, tn_tensor *weight, tn_tensor *bias) {
    op_call call;
    if (!op_begin(&call, s, "linear", OPERANDS(x, weight, bias))) return NULL;
    if (!op_require_rank(s, x, "x", 1, TN_MAX_RANK) || !op_require_rank(s, weight, "weight", 2, 2))
        return op_end(&call, NULL);
    if (x->shape[x->rank - 1] != weight->shape[1])
        tn_fail(s, TN_ERR_SHAPE, "the weight %s is [outputs, inputs], and does not take %s", LABEL(weight),
                LABEL(x));
    if (!shape_equal(tn_shape(bias), TN_SHAPE(weight->shape[0])))
        tn_fail(s, TN_ERR_SHAPE, "the bias %s does not match the outputs of the weight %s", LABEL(bias),
                LABEL(weight));
    tn_tensor *out = tn_add(s, tn_matmul(s, x, tn_matrix_transpose(s, weight)), bias);
    uint64_t reads = (weight->node ? READS_INPUT(0) : 0) | (x->node ? READS_INPUT(1) : 0);
    return op_end(&call, op_record(&call, out, &(grad_rule){.backward = linear_backward, .reads = reads}));
}
